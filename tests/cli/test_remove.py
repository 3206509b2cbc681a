"""`remove`: what goes leaves no trace in a prompt, stays gone, and can be brought back."""

import shlex
import shutil

import pytest

from reflection_assets import DecisionLog, ReviewAgent
from reflection_assets.decisions.step import update_decisions
from reflection_assets.pipeline.runs import run_core
from tests.support.commands import column, command, drop, entry, pick, rising_home, write_log
from tests.support.fake_anthropic import serving
from tests.support.homes import assert_same_tables, stored_bytes, table, write_picks

LEARNED = ("realized_returns", "reflections", "lesson_events", "lessons")


def backup_of(done):
    return shlex.split(done.out.splitlines()[-1])[-1]


def test_a_removed_pick_leaves_the_tables_as_if_it_had_never_been(tmp_path):
    home, never = rising_home(tmp_path / "home"), rising_home(tmp_path / "never")
    kept = entry("2024-03-05 | AAPL | Sell | pending")
    arrived = entry("2024-03-06 | NVDA | Buy | +1.0% | +1.0% | 2d", reflection="Theirs.")
    write_log(home, entry() + kept + arrived)
    write_log(never, kept)
    log, agent = DecisionLog(home), ReviewAgent(home)
    log.store_decision("NVDA", "2024-03-04", "Sell")
    run_core(home)
    run_core(never)
    assert "NVDA" in log.get_past_context("MSFT") and "Buys" in agent.vft_section("MSFT")

    assert "Removed 2 decisions" in command(home.root, "remove", "nvda").out
    for _ in ("at once", "after a run"):
        assert_same_tables(never.root, home.root, "decision_entries", *LEARNED)
        assert log.get_past_context("NVDA") == DecisionLog(never).get_past_context("NVDA")
        assert agent.vft_section("MSFT") == ReviewAgent(never).vft_section("MSFT")
        assert home.log_path.read_text() == never.log_path.read_text()
        run_core(home)
    assert log.store_decision("NVDA", "2024-03-04", "Hold")


def test_the_backup_brings_back_reflections_and_real_exits_at_no_cost(tmp_path, monkeypatch):
    home = rising_home(tmp_path / "home")
    arrived = entry("2024-03-06 | NVDA | Buy | +1.0% | n/a | 2d | resolved:2024-03-20", reflection="Theirs.")
    write_log(home, entry() + entry().replace("03-04", "03-05") + arrived)
    ReviewAgent(home).record_close("NVDA", "2024-03-05", "2024-03-07", 100, 90)
    with serving(monkeypatch) as claude:
        run_core(home)
        before = shutil.copytree(home.root, tmp_path / "before")
        backup = backup_of(command(home.root, "remove", "NVDA"))
        assert table(home.root, "reflections").empty
        run_core(home, [home.path(backup)])
    assert_same_tables(before, home.root, *LEARNED)
    assert len(claude.requests) == 2


def test_a_removed_pick_stays_out_although_its_file_is_still_in_the_inbox(tmp_path):
    home = rising_home(tmp_path)
    drop(home, "picks.csv", [pick(), pick("AAPL")])
    command(tmp_path, "remove", "NVDA")
    drop(home, "picks.csv", [pick(), pick("AAPL"), pick("MSFT")])
    assert update_decisions(home) == {"rows": 2, "read": 3, "stored": 1, "already_known": 2, "rejected": 0}
    drop(home, "picks.csv", [pick(rating="Sell")])
    update_decisions(home)
    assert column(home, "rating")["2024-03-04:NVDA"] == "Sell"


def test_an_import_is_undone_by_its_file_and_can_be_dropped_in_again(tmp_path):
    home = rising_home(tmp_path)
    named = write_picks(tmp_path / "old" / "named.csv", [pick("AAPL"), pick(date="soon")])
    dropped = drop(home, "dropped.csv", [pick()])
    update_decisions(home, [named])
    named.unlink()
    command(tmp_path, "remove", "--file", "named.csv")
    assert (list(column(home, "rating")), command(tmp_path, "status", "--json").json["rejected"]) == (
        ["2024-03-04:NVDA"],
        0,
    )
    backup = home.path(backup_of(command(tmp_path, "remove", "--file", dropped)))
    assert (dropped.exists(), column(home, "rating")) == (False, {})
    (backup.parent / "inbox" / dropped.name).rename(dropped)
    assert update_decisions(home)["stored"] == 1


@pytest.mark.parametrize(
    ("words", "left"),
    [
        (["--source", " Ann  Lee"], ["2024-03-04:NVDA", "2024-03-05:NVDA"]),
        (["NVDA", "--source", ""], ["2024-03-04:NVDA:Ann Lee"]),
        (["--date", "2024-03-04"], ["2024-03-05:NVDA"]),
    ],
)
def test_a_date_or_a_source_narrows_what_goes(tmp_path, words, left):
    home = rising_home(tmp_path)
    drop(home, "picks.csv", [pick(), pick(source="Ann Lee"), pick(date="2024-03-05")])
    command(tmp_path, "remove", *words)
    assert list(column(home, "rating")) == left


@pytest.mark.parametrize("words", [[], ["AAPL"], ["NVDA", "--file", "picks.csv"], ["--file", "other.csv"]])
def test_a_request_that_matches_nothing_or_is_unclear_removes_nothing(tmp_path, words):
    home = rising_home(tmp_path)
    update_decisions(home, [drop(home, "picks.csv", [pick()])])
    before = stored_bytes(tmp_path)
    assert command(tmp_path, "remove", *words, expect=2).err.startswith("Error: ")
    assert stored_bytes(tmp_path) == before
