"""Entries that arrive resolved, and logs that other programs wrote."""

import pytest

from reflection_assets import DecisionLog, InputError
from reflection_assets.decisions.step import update_decisions
from reflection_assets.pipeline.checks import disagreeing_tags
from reflection_assets.pipeline.runs import run_core
from tests.support.commands import column, entry, rising_home, write_log
from tests.support.fake_anthropic import serving
from tests.support.homes import make_home, table

KEY = "2024-03-04:NVDA"
ARRIVED = entry("2024-03-04 | NVDA | Buy | +4.0% | +2.0% | 2d", reflection="Theirs.")
LATE = ARRIVED.replace("2d]", "2d | resolved:2024-03-20]")


def test_an_arrival_is_in_context_at_once_and_is_never_rewritten_or_paid_for(tmp_path, monkeypatch):
    home = rising_home(tmp_path)
    write_log(home, LATE)
    before = DecisionLog(home).get_past_context("NVDA")
    assert before.endswith("| +4.0% | +2.0% | 2d]\n\nDECISION:\nDemand is strong.\n\nREFLECTION:\nTheirs.")
    with serving(monkeypatch) as claude:
        run_core(home, upgrade=True)
    assert (home.log_path.read_text(), claude.requests) == (LATE, [])
    assert DecisionLog(home).get_past_context("NVDA") == before
    [measured] = table(tmp_path, "realized_returns").itertuples()
    assert (measured.holding_days, measured.raw_return) == (2, pytest.approx(0.04))
    assert (column(home, "author", "reflections"), disagreeing_tags(home).faults) == ({KEY: "imported"}, 0)


@pytest.mark.parametrize(
    ("content", "last_hidden", "first_shown"),
    [(ARRIVED, "2024-03-06", "2024-03-07"), (LATE, "2024-03-20", "2024-03-21")],
)
def test_an_arrival_is_not_shown_before_it_was_known(tmp_path, content, last_hidden, first_shown):
    home = rising_home(tmp_path)
    write_log(home, content)
    log = DecisionLog(home)
    for _ in ("before a run", "after it"):
        for ticker in ("NVDA", "AAPL"):
            assert log.get_past_context(ticker, as_of=last_hidden) == ""
            assert "Theirs." in log.get_past_context(ticker, as_of=first_shown)
        run_core(home)


def test_an_arrival_without_prices_is_in_no_statistic(tmp_path):
    home = rising_home(tmp_path)
    write_log(home, ARRIVED.replace("NVDA", "ACME"))
    summary = run_core(home)
    assert (summary["realized_returns"]["resolved"], summary["lessons"]["rows"]) == (0, 0)
    assert "Theirs." in DecisionLog(home).get_past_context("ACME")


@pytest.mark.parametrize("is_live", [True, False])
def test_a_tag_at_odds_with_the_prices_is_listed_until_it_is_corrected(tmp_path, is_live):
    home = rising_home(tmp_path)
    write_log(home, "")
    file, named = (home.log_path, []) if is_live else (tmp_path / "old.md", [tmp_path / "old.md"])
    file.write_text(ARRIVED.replace("+4.0%", "+40.0%"))
    run_core(home, named)
    assert disagreeing_tags(home).examples == [
        {"decision_id": KEY, "tag": "+40.0% | +2.0%", "measured": "+4.0% | +2.0%"}
    ]
    file.write_text(ARRIVED)
    run_core(home, named)
    assert disagreeing_tags(home).faults == 0


def test_a_pick_that_its_picker_resolves_later_takes_that_reflection(tmp_path):
    home, file = rising_home(tmp_path), tmp_path / "theirs.md"
    for content, author in ((entry(), "rules"), (ARRIVED, "imported")):
        file.write_text(content)
        run_core(home, [file])
        assert column(home, "author", "reflections") == {KEY: author}


@pytest.mark.parametrize("from_file", [True, False])
def test_an_arrival_that_replaces_another_keeps_the_day_it_became_known(tmp_path, from_file):
    home, file = rising_home(tmp_path), tmp_path / "new.md"
    file.write_text(LATE)
    write_log(home, entry(text="An older thesis.") + ("" if from_file else LATE))
    run_core(home, [file] if from_file else [], replace=True)
    run_core(home)
    log = DecisionLog(home)
    assert [found["reflection"] for found in log.load_entries()] == ["Theirs."]
    assert log.get_past_context("NVDA", as_of="2024-03-20") == ""
    assert from_file or home.log_path.read_text() == LATE


@pytest.mark.parametrize(
    "tag", ["2024-03-04 | NVDA | Buy | +0.0% | n/a | 0d", "2099-12-31 | NVDA | Buy | +1% | +1% | 2520d"]
)
def test_the_farthest_tags_stop_neither_a_run_nor_a_context(tmp_path, tag):
    home = rising_home(tmp_path)
    write_log(home, entry(tag, reflection="Theirs."))
    assert DecisionLog(home).get_past_context("NVDA", as_of="2024-03-04") == ""
    assert run_core(home)["reflections"]["rows"] == 1


@pytest.mark.parametrize(
    ("name", "stored", "rejected", "resolved"),
    [("one_resolved", 1, 0, 1), ("chinese_weekend_dates", 5, 0, 0), ("duplicates_and_crypto", 11, 1, 1)],
)
@pytest.mark.parametrize("is_live", [True, False])
def test_real_logs_load_and_stay_as_they_are(tmp_path, real_data, name, stored, rejected, resolved, is_live):
    home, file = rising_home(tmp_path), real_data / "logs" / f"{name}.md"
    write_log(home, live := file.read_bytes() if is_live else b"")
    summary = run_core(home, [] if is_live else [file])
    counts = summary["decision_entries"]
    assert (counts["stored"], counts["rejected"], summary["reflections"]["rows"]) == (
        stored,
        rejected,
        resolved,
    )
    assert all(f"DECISION:\n{text}\n\n" in file.read_text("utf-8") for text in column(home, "text").values())
    assert home.log_path.read_bytes() == live


def test_a_file_that_only_has_a_logs_name_is_refused(tmp_path, real_data):
    home, file = make_home(tmp_path), real_data / "logs/not_a_decision_log.md"
    with pytest.raises(InputError, match="not a decision log"):
        update_decisions(home, [file])
    write_log(home, file.read_bytes())
    assert update_decisions(home)["rejected"] == 1
