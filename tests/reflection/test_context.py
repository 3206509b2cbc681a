"""The block of past analyses: its layout, its order, its moment and its size."""

from datetime import date

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from reflection_assets import DecisionLog
from reflection_assets.decisions.log.format import Outcome
from reflection_assets.memory.past_context import write_context
from reflection_assets.memory.past_index import Analysis
from reflection_assets.pipeline.runs import run_core
from tests.support.commands import entry, rising_home, write_log
from tests.support.homes import make_home, random_walk, write_prices

SAME = (
    "Past analyses of NVDA (most recent first):\n\n[2024-05-15 | NVDA | Buy | +5.2% | +1.8% | 5d]\n\n"
    "DECISION:\nDemand is strong.\n\nREFLECTION:\nIt was."
)
CROSS = "Recent cross-ticker lessons:\n\n[2024-05-20 | AAPL | Sell | -2.0%]\nIt fell."


def test_the_layout_has_no_heading_for_an_empty_section(tmp_path):
    home = make_home(tmp_path)
    log = DecisionLog(home)
    assert log.get_past_context("NVDA") == ""
    write_log(
        home,
        entry("2024-05-15 | NVDA | Buy | +5.2% | +1.8% | 5d", reflection="It was.")
        + entry("2024-05-20 | AAPL | Sell | -2.0% | -3.0% | 5d", reflection="It fell.")
        + entry("2024-05-21 | NVDA | Buy | pending"),
    )
    assert log.get_past_context("nvda") == f"{SAME}\n\n{CROSS}"
    assert (log.get_past_context("NVDA", n_cross=0), log.get_past_context("NVDA", n_same=0)) == (SAME, CROSS)


@pytest.mark.parametrize("asked_about", ["NVDA", "AAPL"])
def test_an_outcome_is_in_no_context_until_its_exit_has_closed(tmp_path, asked_about):
    log = DecisionLog(rising_home(tmp_path))
    log.store_decision("NVDA", "2024-03-04", "Buy")
    log.resolve("NVDA")
    for as_of in ("2024-03-08", "2024-03-11", "2024-03-11T09:00-04:00", "2024-03-11T15:59"):
        assert log.get_past_context(asked_about, as_of=as_of) == ""
    for as_of in ("2024-03-11T16:00-04:00", "2024-03-12", None):
        assert "[2024-03-04 | NVDA | Buy | +10.0%" in log.get_past_context(asked_about, as_of=as_of)


def test_the_newest_decision_is_first_whenever_it_was_stored(tmp_path):
    for seed, ticker in enumerate(["NVDA", "SPY"]):
        write_prices(tmp_path, ticker, random_walk(seed, 1100), "2020-01-02")
    home = make_home(tmp_path)
    log, days = DecisionLog(home), ["2024-03-04", "2020-03-04", "2022-03-04", "2022-03-07"]
    for day in days:
        log.store_decision("NVDA", day, "Buy")
    run_core(home)
    for ticker, shown in (("NVDA", 4), ("AAPL", 3)):
        tags = [line[1:11] for line in log.get_past_context(ticker).splitlines() if line.startswith("[")]
        assert tags == sorted(days, reverse=True)[:shown]


def test_a_long_thesis_is_shortened_for_the_block_alone(tmp_path):
    log = DecisionLog(rising_home(tmp_path, decision_log={"max_context_chars": 2000}))
    thesis = "Rating: Buy\n" + "Because. " * 5000 + "So buy."
    log.store_decision("NVDA", "2024-03-04", thesis)
    [resolved] = log.resolve("NVDA")
    block = log.get_past_context("NVDA")
    assert len(block) == 2000 and "DECISION:\nRating: Buy" in block and "[… shortened …]" in block
    assert block.endswith(f"So buy.\n\nREFLECTION:\n{resolved['reflection']}")
    assert log.load_entries()[0]["decision"] == thesis


def analysis(thesis, reflection):
    return Analysis("", date(2024, 3, 4), "NVDA", "Buy", "t" * thesis, Outcome(0.1, 0, 5, "r" * reflection))


lengths = st.integers(0, 100) | st.integers(0, 50_000)


@settings(derandomize=True, database=None, deadline=None)
@given(
    st.lists(st.builds(analysis, lengths, lengths), min_size=1, max_size=40),
    st.lists(st.builds(analysis, st.just(0), lengths), max_size=40),
    st.integers(1000, 40_000),
)
def test_the_block_keeps_to_its_budget(same, cross, budget):
    block = write_context("NVDA", same, cross, budget)
    assert len(block) <= budget
    assert "[2024-03-04 | NVDA | Buy | +10.0% | +0.0% | 5d]" in block


def test_the_context_holds_five_analyses_and_three_other_reflections(tmp_path):
    days = [f"2024-03-{day:02d}" for day in range(4, 11)]
    resolved = [
        entry(
            f"{day} | {ticker} | Buy | +1.0% | +0.5% | 5d", f"Thesis on {ticker}.", f"Lesson from {ticker}."
        )
        for day in days
        for ticker in ("NVDA", "AAPL")
    ]
    write_log(make_home(tmp_path), "".join(resolved))
    texts = ("Thesis on NVDA.", "Lesson from NVDA.", "Thesis on AAPL.", "Lesson from AAPL.")
    assert list(map(DecisionLog(tmp_path).get_past_context("NVDA").count, texts)) == [5, 5, 0, 3]
    make_home(tmp_path, decision_log={"same_ticker": 2, "cross_ticker": 1})
    assert list(map(DecisionLog(tmp_path).get_past_context("NVDA").count, texts)) == [2, 2, 0, 1]
