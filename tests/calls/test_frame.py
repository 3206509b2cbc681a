"""The frame of calls, from real runs."""

import multiprocessing
import warnings
from datetime import timedelta

import pytest
from pytest import approx

from reflection_assets import DecisionLog, ReviewAgent
from reflection_assets.calls.frame import as_of, is_evidence, load_calls, read_frame
from reflection_assets.calls.stored import with_stored
from reflection_assets.decisions.step import update_decisions
from reflection_assets.errors import ReflectionError
from reflection_assets.pipeline.runs import run_core
from tests.review import tables
from tests.support.commands import command, pick, rising_home
from tests.support.homes import table, write_picks


@pytest.fixture
def home(tmp_path):
    home = rising_home(tmp_path)
    rows = [
        pick(source="Ann", holding_days=10),
        pick(source="Bo"),
        pick(rating="Sell", source="Cy"),
        pick("GONE"),
    ]
    run_core(home, [write_picks(tmp_path / "picks.csv", rows)])
    return home


def by_source(calls, *columns):
    return {source: tuple(values) for source, *values in calls.select("source", *columns).iter_rows()}


def test_each_decision_stands_beside_its_result_and_its_reflection(home):
    calls = with_stored(home, load_calls(home), ["stated_holding_days", "author"])
    assert by_source(calls, "stated_holding_days", "holding_days", "signed_alpha", "author") == {
        "Ann": (10, 10, approx(0.10), "rules"),
        "Bo": (None, 5, approx(0.05), "rules"),
        "Cy": (None, 5, approx(-0.05), "rules"),
        "": (None, None, None, None),
    }


def test_of_the_same_move_only_the_first_known_call_is_evidence(home):
    calls = load_calls(home)
    assert set(calls.filter(is_evidence(calls))["source"]) == {"Bo", "Cy"}


def test_a_replaced_decision_does_not_inherit_the_result_of_the_old_one(home):
    turned = write_picks(home.root / "turned.csv", [pick(rating="Sell", source="Bo")])
    update_decisions(home, [turned], replace=True)
    assert by_source(load_calls(home), "won")["Bo"] == (None,)


def test_as_of_hides_later_decisions_and_makes_later_results_pending(home):
    calls = load_calls(home)
    closed_at = by_source(calls, "known_at")["Bo"][0]
    assert as_of(calls, calls["decided_at"].min() - 1).is_empty()
    assert as_of(calls, closed_at - 1).select("won", "gain", "alpha").null_count().row(0) == (4, 4, 4)
    assert by_source(as_of(calls, closed_at), "won") == {
        "Ann": (None,),
        "Bo": (True,),
        "Cy": (False,),
        "": (None,),
    }


def test_as_of_hides_the_benchmarks_close_that_a_trades_alpha_waits_for(tmp_path):
    trade = tables.pick(0, is_trade=True, benchmark_return=0.002)
    trade["alpha_known_at"] = trade["known_at"] + timedelta(hours=1)
    calls = load_calls(tables.review_home(tmp_path, [trade]))
    at_the_exit = as_of(calls, calls["known_at"][0])
    assert at_the_exit["won"].to_list() == [True]
    assert at_the_exit.select("alpha", "signed_alpha", "benchmark_return").row(0) == (None, None, None)
    assert as_of(calls, calls["alpha_known_at"][0]).equals(calls)


def test_a_result_is_a_trades_return_after_fees_or_a_picks_alpha(tmp_path):
    moved = {"alpha": 0.02, "raw_return": 0.05}
    trade = moved | {"is_trade": True, "entry": 100.0, "currency": "EUR"}
    picks = [
        tables.pick(0) | trade | {"size": 10.0, "pnl": 48.0},
        tables.pick(1) | trade | {"size": 1000.0, "pnl": 4800.0},
        tables.pick(2) | trade,
        tables.pick(3, rating="Sell") | moved,
        tables.pick(4) | moved | {"alpha": None},
    ]
    calls = load_calls(tables.review_home(tmp_path, picks))
    assert calls["result"].to_list() == approx([0.048, 0.048, 0.05, -0.02, 0.05])
    assert calls["gain"].to_list() == approx([48, 4800, 0.05, -0.02, 0.05])
    assert calls["unit"].to_list() == ["EUR", "EUR", "return", "alpha", "return"]
    assert load_calls(tables.review_home(tmp_path, win_measure="return"))["result"][3] == approx(-0.05)


def test_an_alias_joins_a_source_in_every_table_and_in_the_memory(tmp_path):
    review = {"weekly_reflection_enabled": True}
    rising_home(tmp_path, "2024-04-01", imports={"aliases": {"KB": "KeyBanc"}}, review_agent=review)
    rows = [pick(source="KB"), pick("AAPL", source="Keybanc"), pick("MSFT", source="KeyBanc")]
    command(tmp_path, "run", write_picks(tmp_path / "picks.csv", rows))
    cards = table(tmp_path, "scorecards").query("group_by == 'source'")
    assert cards[["group", "scored"]].values.tolist() == [["KeyBanc", 3]]
    assert set(table(tmp_path, "leaderboards").query("dimension == 'source'").value) == {"KeyBanc"}
    weeks = table(tmp_path, "weekly_reports")
    assert {group["name"] for groups in weeks.by_source for group in groups} == {"KeyBanc"}
    sections = [ReviewAgent(tmp_path).vft_section("NVDA", source=name) for name in ("KB", "keybanc", "Other")]
    assert sections[0] == sections[1] != sections[2]
    assert "Past analyses of AAPL" in DecisionLog(tmp_path).get_past_context("AAPL", source="KB")


def load_in_child(load, home, outcomes):
    try:
        load(home)
        outcomes.put("loaded")
    except ReflectionError as error:
        outcomes.put(str(error))


@pytest.mark.parametrize("load", [load_calls, read_frame])
def test_a_forked_child_is_told_to_spawn_and_does_not_hang(home, load):
    load_calls(home)
    forks = multiprocessing.get_context("fork")
    outcomes = forks.Queue()
    child = forks.Process(target=load_in_child, args=(load, home, outcomes), daemon=True)
    with warnings.catch_warnings(action="ignore"):
        child.start()
    assert 'get_context("spawn")' in outcomes.get(timeout=30)
