"""The same key with other content: kept aside and reported, until it is told to win."""

import json
import shutil

import pytest

from reflection_assets import DecisionLog
from reflection_assets.decisions import intake
from reflection_assets.decisions.rejections import open_rejections
from reflection_assets.decisions.step import update_decisions
from reflection_assets.pipeline.runs import run_core
from tests.support.commands import column, command, drop, entry, pick, rising_home, write_log
from tests.support.homes import stored_bytes, table, write_picks

KEY = "2024-03-04:NVDA"
WAYS = ["file", "inbox", "log", "picker"]


def bring(home, way, rating):
    """Hands in a pick, and returns the files that a run must name for it."""
    if way == "file":
        return [write_picks(home.root / f"{rating}.csv", [pick(rating=rating, text="Why.")])]
    if way == "inbox":
        drop(home, f"{rating}.csv", [pick(rating=rating, text="Why.")])
    elif way == "log":
        before = home.log_path.read_text() if home.log_path.exists() else ""
        write_log(home, before + entry(f"2024-03-04 | NVDA | {rating} | pending", "Why."))
    else:
        DecisionLog(home).store_decision("NVDA", "2024-03-04", "Why.", rating=rating)
    return []


def counted(summary):
    assert summary["read"] == summary["stored"] + summary["already_known"] + summary["rejected"]
    return summary


@pytest.mark.parametrize("first", WAYS[:3])
@pytest.mark.parametrize("second", WAYS)
@pytest.mark.slow
def test_other_content_waits_until_it_replaces_the_stored_one_for_good(tmp_path, first, second):
    home = rising_home(tmp_path)
    run_core(home, bring(home, first, "Sell"))
    named = bring(home, second, "Buy")
    assert counted(update_decisions(home, named))["rejected"] == 1
    assert (column(home, "rating"), open_rejections(home).num_rows) == ({KEY: "Sell"}, 1)

    assert counted(run_core(home, named, replace=True)["decision_entries"])["stored"] == 1
    assert (column(home, "rating"), column(home, "won", "realized_returns")) == ({KEY: "Buy"}, {KEY: True})
    logged = [(found["rating"], found["pending"]) for found in DecisionLog(home).load_entries()]
    assert logged == ([("Buy", False)] if "log" in (first, second) else [])
    assert "Sell" in [json.loads(lost)["rating"] for lost in table(tmp_path, "rejected_rows")["content"]]

    before = stored_bytes(tmp_path)
    shutil.rmtree(tmp_path / "data/state")
    for files, replace in ((named, False), (named, True), ([], True)):
        counted(update_decisions(home, files, replace=replace))
        assert (open_rejections(home).num_rows, stored_bytes(tmp_path)) == (0, before)


def test_every_row_of_a_file_is_accounted_for_and_a_second_run_changes_nothing(tmp_path):
    home = rising_home(tmp_path)
    rows = [pick(), pick(), pick(rating="Sell"), pick("AAPL"), pick(date="soon"), pick(source="Ann")]
    file = write_picks(tmp_path / "picks.csv", rows)
    counts = {"rows": 3, "read": 6, "stored": 3, "already_known": 1, "rejected": 2}
    assert run_core(home, [file])["decision_entries"] == counts
    before = stored_bytes(tmp_path)
    assert run_core(home, [file])["decision_entries"] == counts | {"stored": 0, "already_known": 4}
    assert stored_bytes(tmp_path) == before
    write_picks(file, rows[:2])
    update_decisions(home, [file])
    assert open_rejections(home).num_rows == 0


def test_a_picker_that_repeats_itself_is_kept_aside_once(tmp_path):
    home = rising_home(tmp_path)
    log = DecisionLog(home)
    stored = [log.store_decision("NVDA", "2024-03-04", text) for text in ("Buy", "Sell", "Sell", "Buy ")]
    assert stored == [True, False, False, False]
    assert home.kept_aside_path.read_text() == entry("2024-03-04 | NVDA | Sell | pending", "Sell")


@pytest.mark.parametrize("first", WAYS[:3])
@pytest.mark.slow
def test_add_replaces_a_decision_and_what_was_learned_from_it(tmp_path, first):
    home = rising_home(tmp_path)
    run_core(home, bring(home, first, "Sell"))
    add = ("add", "NVDA", "Buy", "Second thoughts.", "--date", "2024-03-04", "--replace")
    assert "in place of" in command(tmp_path, *add).out
    assert "already stored" in command(tmp_path, *add).out
    run_core(home, replace=True)
    assert (column(home, "text"), open_rejections(home).num_rows) == ({KEY: "Second thoughts."}, 0)
    assert "Sell" not in command(tmp_path, "context", "NVDA").out


def test_an_inbox_file_can_be_changed_back(tmp_path):
    home = rising_home(tmp_path)
    for rating in ("Buy", "Sell", "Buy"):
        drop(home, "picks.csv", [pick(rating=rating)])
        update_decisions(home, replace=True)
        assert column(home, "rating") == {KEY: rating}


def test_a_replacement_that_a_crash_cut_short_is_finished_by_the_same_command(tmp_path, monkeypatch):
    home = rising_home(tmp_path)
    bring(home, "log", "Sell")
    named = bring(home, "file", "Buy")
    with monkeypatch.context() as crashing, pytest.raises(ZeroDivisionError):
        crashing.setattr(intake, "show_winners", lambda *args: 1 / 0)
        update_decisions(home, named, replace=True)
    update_decisions(home, named, replace=True)
    update_decisions(home)
    assert [found["rating"] for found in DecisionLog(home).load_entries()] == ["Buy"]
    assert open_rejections(home).num_rows == 0


def test_a_conflict_says_what_differs(tmp_path):
    home = rising_home(tmp_path)
    rows = [pick(), pick(rating="Sell"), pick(date="2024-03-04T10:00:00-05:00")]
    run_core(home, [write_picks(tmp_path / "picks.csv", rows)])
    causes = table(tmp_path, "rejected_rows").cause
    assert causes.str.extract(r"another (\w+);")[0].tolist() == ["rating", "time"]
