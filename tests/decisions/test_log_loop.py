"""The live log from a stored pick to its reflection, however an editor saved it."""

import pytest

from reflection_assets import DecisionLog, ModelError
from reflection_assets.decisions.rejections import open_rejections
from reflection_assets.decisions.step import update_decisions
from reflection_assets.home import Home
from reflection_assets.pipeline.runs import run_core
from tests.support.commands import TICKERS, column, entry, rising_home, write_log
from tests.support.fake_anthropic import error, serving
from tests.support.homes import make_home, random_walk, stored_bytes, write_prices

THESIS = "Café’s demand – strong.\n\nConviction: 8/10"
SAVED_AS = {
    "crlf": lambda text: text.replace("\n", "\r\n").encode(),
    "bom": lambda text: text.encode("utf-8-sig"),
    "notepad": lambda text: text.replace("\n", "\r\n").encode("utf-16"),
    "utf16 without a mark": lambda text: text.encode("utf-16-be"),
    "cp1252": lambda text: text.encode("cp1252"),
    "no last newline": lambda text: text.rstrip().encode(),
    "letter case": lambda text: (
        text.replace("NVDA | Buy | pending", "nvda|BUY|Pending")
        .replace("DECISION", "Decision")
        .replace("ENTRY_END", "entry_end")
        .encode()
    ),
}


def test_storing_again_gives_one_entry(tmp_path):
    log = DecisionLog(rising_home(tmp_path))
    assert log.store_decision("AAPL", "2024-03-04", "Buy")
    assert not log.store_decision("aapl ", "2024-03-04", "Buy")
    assert len(log.resolve("AAPL")) == 1
    before = stored_bytes(tmp_path)
    assert not log.store_decision("AAPL", "2024-03-04", "Buy")
    assert (len(log.load_entries()), log.get_pending_entries(), stored_bytes(tmp_path)) == (1, [], before)


@pytest.mark.parametrize("saved", SAVED_AS.values(), ids=SAVED_AS)
@pytest.mark.slow
def test_a_live_log_resolves_and_grows_however_it_was_saved(tmp_path, saved):
    home = rising_home(tmp_path)
    write_log(home, saved("# Renée’s picks\n\n" + entry(text=THESIS)))
    log = DecisionLog(home)
    assert [found["decision"] for found in log.resolve("NVDA")] == [THESIS]
    assert log.store_decision("AAPL", "2024-03-04", "卖出")
    assert [(found["decision"], found["alpha"]) for found in log.load_entries()] == [
        (THESIS, 0.05),
        ("卖出", None),
    ]
    assert home.log_path.read_text("utf-8-sig").startswith("# Renée’s picks\n")
    assert update_decisions(home)["rejected"] == 0


@pytest.mark.parametrize("saved", SAVED_AS.values(), ids=SAVED_AS)
def test_a_log_is_imported_however_it_was_saved_and_left_as_it_is(tmp_path, saved):
    home, file = make_home(tmp_path), tmp_path / "OLD.MD"
    file.write_bytes(data := saved(entry(text=THESIS)))
    assert update_decisions(home, [file])["stored"] == 1
    assert [*column(home, "text").items(), *column(home, "conviction").values()] == [
        ("2024-03-04:NVDA", THESIS),
        0.8,
    ]
    assert file.read_bytes() == data


@pytest.mark.parametrize("text", ["Odd", "Even"])
def test_what_a_picker_appends_to_a_utf16_log_is_read(tmp_path, text):
    home = rising_home(tmp_path)
    write_log(home, entry().encode("utf-16") + entry("2024-03-04 | AAPL | Buy | pending", text).encode())
    run_core(home)
    assert [(found["decision"], found["alpha"]) for found in DecisionLog(home).load_entries()] == [
        ("Demand is strong.", 0.05),
        (text, 0.05),
    ]


def test_broken_utf16_is_kept_before_it_is_converted(tmp_path):
    home = make_home(tmp_path)
    write_log(home, broken := entry().encode("utf-16") + b"!")
    assert DecisionLog(home).store_decision("AAPL", "2024-03-04", "Buy")
    assert home.log_path.with_name("decision_log.md.utf16").read_bytes() == broken
    assert len(DecisionLog(home).load_entries()) == 2


def test_a_log_in_which_no_entry_can_be_read_is_reported(tmp_path):
    home = make_home(tmp_path)
    write_log(home, entry().replace("\n", " "))
    update_decisions(home)
    assert ["not a decision log" in cause for cause in open_rejections(home)["cause"].to_pylist()] == [True]


def test_text_between_entries_survives_resolving_and_rotation(tmp_path):
    home = rising_home(tmp_path, decision_log={"max_entries": 1})
    notes = ["# Picks\n\n", "Ask Ann. [see | the | table]\n\n", entry("soon | X | Buy | pending"), "The end"]
    write_log(home, notes[0] + entry() + notes[1] + notes[2] + entry().replace("03-04", "03-05") + notes[3])
    run_core(home)
    [reflection] = [found["reflection"] for found in DecisionLog(home).load_entries()]
    resolved = entry("2024-03-05 | NVDA | Buy | +9.8% | +4.9% | 5d", reflection=reflection)
    assert home.log_path.read_text() == "".join([*notes[:3], resolved, notes[3]])


def test_rotation_keeps_the_newest_by_date_and_every_pending_one(tmp_path):
    for seed, ticker in enumerate(["NVDA", "SPY"]):
        write_prices(tmp_path, ticker, random_walk(seed, 130), "2024-01-02")
    home = make_home(tmp_path, decision_log={"max_entries": 3})
    log, days = DecisionLog(home), ["2024-06-03", "2024-05-01", "2024-04-01", "2024-03-01", "2024-02-01"]
    log.store_decision("AAPL", "2024-01-02", "Buy")
    for day in days:
        log.store_decision("NVDA", day, "Buy")
        log.resolve("NVDA")
    assert [found["date"] for found in log.load_entries()] == ["2024-01-02", *days[:3]]
    assert sorted(column(home, "text", "reflections")) == [f"{day}:NVDA" for day in reversed(days)]
    assert "[2024-02-01 | NVDA" in log.get_past_context("NVDA")
    assert not log.store_decision("NVDA", "2024-02-01", "Buy")


def test_a_corrected_price_rewrites_our_tag_but_not_a_persons_edit(tmp_path):
    home = rising_home(tmp_path)
    log = DecisionLog(home)
    for ticker in ("NVDA", "AAPL"):
        log.store_decision(ticker, "2024-03-04", "Buy")
    run_core(home)
    ours = log.load_entries()[0]["reflection"]
    write_log(home, home.log_path.read_text().replace(ours, "It was luck."))
    for ticker in ("NVDA", "AAPL"):
        write_prices(tmp_path, ticker, [100, 102, 104, 106, 108, 112])
    run_core(home)
    edited, restated = log.load_entries()
    assert (edited["reflection"], edited["raw_return"], restated["raw_return"]) == ("It was luck.", 0.1, 0.12)
    assert column(home, "author", "reflections") == {
        "2024-03-04:NVDA": "imported",
        "2024-03-04:AAPL": "rules",
    }
    assert "It was luck." in log.get_past_context("NVDA")


def test_an_edited_thesis_is_reported_and_its_entry_left_as_typed(tmp_path):
    home = rising_home(tmp_path)
    write_log(home, entry())
    run_core(home)
    write_log(home, edited := home.log_path.read_text().replace("strong", "very strong"))
    assert run_core(home)["decision_entries"]["rejected"] == 1
    assert home.log_path.read_text() == edited


def test_the_log_keeps_the_replies_that_came_before_a_failure(tmp_path, monkeypatch):
    home = rising_home(tmp_path, llm={"max_concurrency": 1})
    log = DecisionLog(home)
    for ticker in TICKERS:
        log.store_decision(ticker, "2024-03-04", "Rating: Buy")
    with serving(monkeypatch) as claude:
        claude.script(None, None, error(401))
        with pytest.raises(ModelError):
            run_core(home)
        assert len(log.get_pending_entries()) == 1
        run_core(home)
    assert (len(claude.requests), log.get_pending_entries()) == (4, [])


def test_a_real_pick_gets_the_tag_that_its_authors_measured(tmp_path, real_data):
    prices = tmp_path / "prices"
    prices.mkdir()
    for name in ("NVDA.csv", "SPY.csv"):
        (prices / name).write_bytes((real_data / "prices/us" / name).read_bytes())
    home = Home.open(tmp_path, prices=prices)
    DecisionLog(home).store_decision("NVDA", "2024-05-10", "Rating: Overweight")
    DecisionLog(home).resolve("NVDA")
    theirs = (real_data / "logs/one_resolved.md").read_text("utf-8").splitlines()[0]
    ours = home.log_path.read_text().splitlines()[0]
    assert ours == theirs == "[2024-05-10 | NVDA | Overweight | +2.9% | +1.2% | 5d]"
