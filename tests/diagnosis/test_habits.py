import pandas as pd
import pytest
from pytest import approx

from reflection_assets import ReviewAgent
from reflection_assets.pipeline.runs import run_core
from tests.diagnosis.traders import HABITS, measured, named, points_of, trader
from tests.support.homes import make_home


@pytest.mark.slow
@pytest.mark.parametrize("habit", HABITS)
def test_a_planted_habit_is_named(tmp_path, prices, habit):
    assert sum(habit in found for found in named(tmp_path, prices, range(5), habit)) >= 4


@pytest.mark.slow
def test_coin_flippers_seldom_get_a_habit_or_a_rule(tmp_path, prices):
    assert sum(map(bool, named(tmp_path, prices, range(30)))) <= 3


@pytest.mark.slow
def test_random_entries_do_not_add_to_losers_just_because_winners_are_sold(tmp_path, prices):
    found = named(tmp_path, prices, range(8), sides=[1], tickers=4, target=0.03)
    assert sum("holds_losers" in one for one in found) >= 7
    assert sum("adds_to_losers" in one for one in found) <= 1


def test_a_habit_is_no_difference_between_pickers(tmp_path, prices):
    quick_winner = [
        row | {"exit_price": row["entry"] * (1.01 if n % 5 else 0.99)}
        for n, row in enumerate(trader(prices, 1, sides=[1], mean_hold=2, count=150))
    ]
    slow_loser = [
        row | {"exit_price": row["entry"] * (0.99 if n % 5 else 1.01)}
        for n, row in enumerate(trader(prices, 2, sides=[1], mean_hold=12, count=150))
    ]
    pooled = points_of(measured(tmp_path, prices, quick_winner + slow_loser))["holds_losers"]
    assert pooled["figures"]["loser_seconds"] > 2 * pooled["figures"]["winner_seconds"]
    assert not pooled["shown"]


def comparable(rows):
    return [
        {name: approx(value) if isinstance(value, float | dict) else value for name, value in row.items()}
        for row in rows
    ]


@pytest.mark.parametrize("is_cut", [False, True], ids=["clock stopped", "files end"])
def test_as_of_a_date_it_equals_that_of_a_home_that_stopped_there(tmp_path, prices, is_cut):
    rows = trader(prices, 3, "holds_losers")
    day = rows[200]["date"]
    whole = measured(tmp_path / "whole", prices, rows)
    if is_cut:
        still_open = {"exit_date": None, "exit_price": None}
        rows = [row | (still_open if row["exit_date"] >= day else {}) for row in rows if row["date"] <= day]
        bars = pd.read_parquet(prices)
        bars[bars["date"].astype(str) < day].to_parquet(prices := tmp_path / "bars.parquet")
    stopped = measured(tmp_path / "stopped", prices, rows, as_of=day)
    then = ReviewAgent(whole).diagnose(as_of=day)
    assert then == comparable(ReviewAgent(stopped).diagnose())
    assert {row["name"] for row in then if row["amount"]} >= {"open_positions", "stop", "holds_losers"}
    assert then != ReviewAgent(whole).diagnose()


def real(root, real_data, prices, file, **settings):
    home = make_home(root, prices={"source": str(real_data / "prices" / prices)}, **settings)
    run_core(home, [real_data / file])
    return home


def test_it_names_the_four_investors_with_a_published_disposition_effect(tmp_path, real_data):
    rows = ReviewAgent(
        real(tmp_path, real_data, "retail10_daily.csv", "trades/retail10_fills.csv")
    ).diagnose()
    holders = {row["account"] for row in rows if row["name"] == "holds_losers" and row["shown"]}
    assert holders == {"46Z68", "8ZQ32", "62NQ8", "44382"}


def test_the_fx_trader_holds_losers_and_needs_to_win_81_percent(tmp_path, real_data):
    points = points_of(real(tmp_path, real_data, "fx_daily.csv", "exports/mt4_statement.htm"))
    assert points["holds_losers"]["shown"]
    assert "won 75% of the time, but need to win 81% to break even" in points["payoff"]["text"]
    assert points["bridge"]["amount"] == approx(-348_604)


def test_an_agents_backtest_cites_the_future(tmp_path, real_data):
    leaks = points_of(real(tmp_path, real_data, "us", "picks/tradingagents_runs.csv"))["cites_the_future"]
    assert leaks["calls"] == 10
    assert "In 1 case the date is a quarter" in leaks["text"]
    assert {"2022-01-01:AAPL", "2024-11-01:JPM", "2024-12-01:XOM"} < set(leaks["decision_ids"])


def test_the_llm_lab_gets_its_turnover_and_concentration(tmp_path, real_data):
    points = points_of(real(tmp_path, real_data, "us", "trades/llm_lab_fills.csv"))
    assert [points[name]["shown"] for name in ("costs", "concentration", "cites_the_future")] == [
        True,
        True,
        False,
    ]
    assert points["costs"]["figures"]["turnover"] == approx(9_509_108)
