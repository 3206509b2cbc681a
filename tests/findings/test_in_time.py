"""Findings are followed and retired, and a backfill equals running live."""

import pandas as pd
import pytest

from reflection_assets.findings import sample
from reflection_assets.home import Home
from reflection_assets.pipeline.runs import run_core
from tests.findings.journals import day_trader, learned, planted, stated
from tests.support.commands import command
from tests.support.homes import assert_same_tables, make_home, table, write_picks
from tests.support.steps import update_findings

TABLES = ("findings", "finding_events", "finding_searches", "finding_calls")


def test_the_figures_are_those_of_the_calls(tmp_path, prices):
    trades = day_trader(prices, 3, 800)
    trades = [trade | {"mood": "revenge"} if trade["_habit"] else trade for trade in trades]
    learned(tmp_path, prices, trades, findings={"ignore": ["minutes_after_loss"]})
    (finding,) = table(tmp_path, "findings").query("retired_on.isna()").to_dict("records")
    calls = table(tmp_path, "realized_returns").merge(
        table(tmp_path, "decision_entries")[["decision_id", "extra", "time"]]
    )
    under = calls[calls.extra.str.contains("revenge")]
    since = under[under.time >= table(tmp_path, "finding_events").known_at.min()]

    assert (finding["calls"], finding["wins"]) == (len(under), under.won.sum())
    assert (finding["calls_since"], finding["wins_since"]) == (len(since), since.won.sum())
    assert (finding["cost"], finding["cost_unit"]) == (pytest.approx(-under.pnl.sum()), "USD")
    assert finding["others_win_rate"] == pytest.approx(calls.drop(under.index).won.mean(), abs=0.005)
    assert finding["cost_since"] == pytest.approx(-since.pnl.sum())
    assert f"The {len(under)} such trades lost {-under.pnl.sum():,.0f} USD" in finding["text"]
    explained = command(tmp_path, "findings", finding["finding_id"], "--json").json
    assert {call["decision_id"] for call in explained["decisions"]} == set(under.decision_id)
    assert "There is no finding" in command(tmp_path, "findings", "F-000000", expect=2).err


def test_a_habit_that_stops_is_retired_and_stays_so(tmp_path, prices):
    calls = planted(prices, 2, "tag", 2000, stops_at=900)
    learned(tmp_path, prices, calls)
    (before,) = command(tmp_path, "findings", "--as-of", calls[900]["date"], "--json").json
    (after,) = command(tmp_path, "findings", "--json").json

    assert before["retired_on"] is None
    assert after["finding_id"] == before["finding_id"]
    assert calls[900]["date"] < after["retired_on"] < calls[1600]["date"]
    assert after["retired_because"] == "later calls stopped bearing it out"
    assert "No evidence" in command(tmp_path, "check", "T1", "Buy", "--field", "mood=revenge").out


@pytest.mark.parametrize("most_searched", [30_000, 500], ids=["all calls", "a sample"])
def test_a_backfill_equals_running_live(tmp_path, prices, monkeypatch, most_searched):
    monkeypatch.setattr(sample, "MOST_SEARCHED", most_searched)
    monkeypatch.setattr(sample, "_CALLS_AT_A_TIME", most_searched)
    calls = planted(prices, 4, "number", 900)
    backfill = learned(tmp_path / "backfill", prices, calls)
    live = make_home(tmp_path / "live", prices={"source": str(prices)}, returns={"extra_horizons": []})
    seen = []
    for day in [*(calls[number]["date"] for number in (200, 555, 556, 790)), "2024-01-01"]:
        made = [stated(call) for call in calls if call["date"] < day]
        run_core(Home.open(live.root, as_of=day), [write_picks(live.root / "calls.csv", made)])
        seen.append(command(live.root, "findings", "--json").json)
        assert seen[-1] == command(backfill.root, "findings", "--as-of", day, "--json").json

    assert_same_tables(backfill.root, live.root, *TABLES)
    assert (seen[0], len({found[0]["finding_id"] for found in seen[-2:]})) == ([], 1)
    (threshold,) = seen[-1][0]["conditions"]
    assert seen[-1][0]["calls"] == sum(call["risk"] >= float(threshold["value"]) for call in calls)


def test_a_search_is_redone_only_if_its_calls_changed(tmp_path, prices):
    calls = planted(prices, 0, "tag", 300)
    home = learned(tmp_path, prices, calls)
    searches = len(table(tmp_path, "finding_searches"))

    def searches_after(call):
        file = write_picks(tmp_path / "more.csv", [stated(call) | {"source": "late"}])
        return run_core(home, [file])["findings"]["searches_run"]

    assert update_findings(home)["searches_run"] == 0
    assert searches_after(calls[-1]) <= 1
    assert searches_after(calls[0]) >= searches - 1


def test_a_lost_table_is_rebuilt(tmp_path, prices):
    home = learned(tmp_path, prices, planted(prices, 0, "tag", 700))
    events = table(tmp_path, "finding_events")
    (tmp_path / "data/warehouse/finding_events/all.parquet").unlink()
    update_findings(home)
    assert len(events)
    pd.testing.assert_frame_equal(table(tmp_path, "finding_events"), events)
