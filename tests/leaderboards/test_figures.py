import json

import numpy as np
import pandas as pd
import pytest
import statsmodels.api as sm
from pytest import approx

from reflection_assets.pipeline.runs import refresh_site, run_core
from reflection_assets.reports.groups.lookup import read_leaderboard
from tests.review.tables import pick as measured_pick
from tests.review.tables import review_home
from tests.support.commands import command, pick, rising_home
from tests.support.homes import make_home, sessions, table, write_picks, write_prices
from tests.support.markets import TICKERS, write_market
from tests.support.steps import update_leaderboards


def run(home, picks):
    run_core(home, [write_picks(home.root / "picks.csv", picks)])
    refresh_site(home)
    return home


@pytest.fixture(scope="module")
def market(tmp_path_factory):
    """A home, and its calls with figures that plain pandas and statsmodels give."""
    root = tmp_path_factory.mktemp("market")
    write_market(root, 3, length=400)
    closes = pd.DataFrame(
        {name: pd.read_csv(root / "prices" / f"{name}.csv").Close for name in [*TICKERS, "SPY"]}
    )
    days, rng = sessions("2023-01-03", 400), np.random.default_rng(0)
    calls = pd.DataFrame(
        {"place": rng.choice(range(130, 390), 150, replace=False), "ticker": rng.choice(TICKERS, 150)}
    )
    calls["date"] = [days[place] for place in calls.place]
    calls["rating"] = rng.choice(["Buy", "Sell"], 150)
    calls["source"] = rng.choice(["Ann", "Bo"], 150)
    home = run(make_home(root, returns={"cost_bps": 20}), calls.drop(columns="place"))
    calls["side"] = np.where(calls.rating == "Buy", 1, -1)
    for horizon in (1, 5, 21, 63):
        ahead = closes.shift(-horizon) / closes - 1
        calls[f"stock_{horizon}"] = [ahead.at[call.place, call.ticker] for call in calls.itertuples()]
        calls[f"market_{horizon}"] = ahead.SPY[calls.place].to_numpy()
    daily = closes.pct_change()
    windows = ((daily.iloc[call.place - 120 : call.place], call.ticker) for call in calls.itertuples())
    calls["beta"] = [
        sm.OLS(past[name], sm.add_constant(past.SPY)).fit().params["SPY"] for past, name in windows
    ]
    return home, calls


@pytest.mark.parametrize("horizon", [1, 5, 21, 63])
def test_each_horizon_agrees_with_pandas_and_statsmodels(market, horizon):
    home, calls = market
    stock, benchmark = calls[f"stock_{horizon}"], calls[f"market_{horizon}"]
    calls = calls.assign(
        alpha=calls.side * (stock - benchmark), after_beta=calls.side * (stock - calls.beta * benchmark)
    ).dropna(subset="alpha")
    rows = read_leaderboard(home, horizon=horizon)
    assert len(rows) == 2
    for row in rows:
        own = calls[calls.source == row["value"]]
        assert (row["calls"], row["mean_alpha"]) == (len(own), approx(own.alpha.mean()))
        assert row["short_alpha"] == approx(own.alpha[own.side < 0].mean())
        assert row["alpha_after_beta"] == approx(own.after_beta.mean(), abs=1e-7)
        assert row["alpha_after_costs"] == approx(own.alpha.mean() - 0.002)


def test_beta_is_that_of_the_sessions_before_the_decision(market):
    home, calls = market
    ours = table(home.root, "market_contexts").set_index("decision_id").beta
    ids = [f"{call.date}:{call.ticker}:{call.source}" for call in calls.itertuples()]
    assert ours[ids].tolist() == approx(calls.beta.tolist(), abs=1e-6)


def test_spellings_and_aliases_are_one_source(tmp_path):
    names = ["JP Morgan", "JPMorgan", "jp  morgan", "JP Morgan", "BofA", "Bank of America"]
    picks = [pick(date=day, source=name) for day, name in zip(sessions("2024-03-04", 6), names, strict=True)]
    home = run(rising_home(tmp_path, imports={"aliases": {"bofa": "Bank of America"}}), picks)
    assert {row["value"]: row["calls"] for row in read_leaderboard(home)} == {
        "JP Morgan": 4,
        "Bank of America": 2,
    }


def test_targets_say_how_often_and_how_soon(tmp_path):
    home = rising_home(tmp_path)
    for ticker in ("NVDA", "AAPL"):  # only prices that list their splits can be set against a quoted target
        write_prices(tmp_path, ticker, [100 + 2 * day for day in range(40)], stock_splits=[0] * 40)
    run(home, [pick(target=104), pick("AAPL", target=120), pick("MSFT")])
    figures = {
        horizon: [
            read_leaderboard(home, "all", horizon)[0][name]
            for name in ("targets", "target_rate", "sessions_to_target")
        ]
        for horizon in (5, 21)
    }
    assert figures == {5: [2, 0.5, 2], 21: [2, 1, 6]}


def test_trades_have_money_and_currencies_are_never_added(tmp_path):
    trade = {"entry": 100, "size": 10, "exit_date": "2024-03-06"}
    picks = [
        pick(source="Ann", exit_price=106, currency="USD", **trade),
        pick("AAPL", source="Ann", exit_price=98, currency="USD", **trade),
        pick("MSFT", source="Bo", exit_price=101, currency="EUR", **trade),
    ]
    home = run(rising_home(tmp_path), picks)
    ann = next(row for row in read_leaderboard(home) if row["value"] == "Ann")
    assert (ann["pnl"], ann["profit_factor"], ann["expectancy"]) == (
        [{"currency": "USD", "amount": 40}],
        3,
        20,
    )
    (overall,) = read_leaderboard(home, "all")
    assert (len(overall["pnl"]), overall["profit_factor"]) == (2, None)


def trades_of(root, source, held, gain, places, **stated):
    """Longs of the benchmark's twin, entered at the close, that gain this share over it while held."""
    days = sessions("2023-01-03", 400)
    closes = pd.read_csv(root / "prices/SPY.csv").Close
    write_prices(root, "TWIN", closes.tolist(), "2023-01-03")
    trades = []
    for place in places:
        trade = pick("TWIN", date=days[place], source=source, entry=closes[place], size=10, **stated)
        exit_price = closes[place + held] * (1 + gain + place % 3 / 1000)
        trades.append(trade | {"exit_date": days[place + held], "exit_price": exit_price})
    return trades


def test_a_row_with_many_day_trades_is_judged_by_return_and_others_by_alpha(tmp_path):
    write_market(tmp_path, 3, length=400)
    swings = trades_of(tmp_path, "Swing", 3, 0.01, range(130, 330, 2))
    scalps = trades_of(tmp_path, "Scalper", 0, -0.03, range(130, 310, 2))
    home = run(make_home(tmp_path), swings + scalps)
    rows = [*read_leaderboard(home), *read_leaderboard(home, "all")]
    assert [(row["value"], row["measure"], row["verdict"]) for row in rows] == [
        ("Swing", "alpha", "skill"),
        ("Scalper", "return", "harm"),
        ("all", "return", rows[2]["verdict"]),
    ]
    assert rows[2]["verdict"] != "skill"
    assert {(row["measure"], row["mean_alpha"]) for row in read_leaderboard(home, horizon=21)} == {
        ("alpha", 0)
    }


@pytest.mark.parametrize(
    ("left_open", "verdict"), [(range(131, 231, 2), "could be luck"), ([131, 329], "skill")]
)
@pytest.mark.slow
def test_trades_that_are_left_open_take_away_the_verdict(tmp_path, left_open, verdict):
    write_market(tmp_path, 3, length=400)
    closed = trades_of(tmp_path, "Ann", 3, 0.03, range(130, 330, 2))
    still_open = [
        trade | {"exit_date": None, "exit_price": None}
        for trade in trades_of(tmp_path, "Ann", 3, 0, left_open)
    ]
    home = run(
        make_home(tmp_path), [*closed, *still_open, *trades_of(tmp_path, "Bo", 3, 0.02, range(130, 330, 2))]
    )
    rows = {row["value"]: row for row in read_leaderboard(home)}
    assert (rows["Ann"]["verdict"], rows["Bo"]["verdict"]) == (verdict, "skill")
    assert rows["Ann"]["rank"] == (1 if verdict == "skill" else None)
    assert ("too many are still open" in (tmp_path / "logs/site/index.html").read_text()) == (
        verdict != "skill"
    )


def test_an_alpha_that_fees_eat_is_not_called_an_edge_without_a_word(tmp_path):
    write_market(tmp_path, 3, length=400)
    run(make_home(tmp_path), trades_of(tmp_path, "Ann", 3, 0.01, range(130, 330, 2), fees=100))
    overview = (tmp_path / "logs/site/index.html").read_text()
    assert "Costs take all of it" in overview
    assert "There is an edge: as held (before costs only)" in overview


def test_the_command_splits_by_columns_sectors_and_rating_changes(tmp_path):
    (tmp_path / "sectors.csv").write_text("ticker,Sector\nNVDA,Chips\nAAPL,Phones\n")
    picks = [
        pick(rating="Hold", setup="dip"),
        pick(date="2024-03-05", setup="dip"),
        pick(date="2024-03-06", setup="breakout"),
        pick("AAPL", setup="dip"),
    ]
    run(rising_home(tmp_path, reference={"tickers": "sectors.csv"}), picks)

    def calls_by(name):
        return {
            row["value"]: row["calls"]
            for row in command(tmp_path, "leaderboard", "--by", name, "--json").json
        }

    assert calls_by("setup") == {"dip": 2, "breakout": 1}
    assert calls_by("sector") == {"Chips": 2, "Phones": 1}
    assert calls_by("rating_change") == {"upgrade": 1, "repeat": 1, "first call": 1}
    assert "No source can be judged yet" in command(tmp_path, "leaderboard").out
    assert "Choose from: all, source" in command(tmp_path, "leaderboard", "--by", "mood", expect=2).err
    assert "Choose from 1, 5, 21, 63" in command(tmp_path, "leaderboard", "--horizon", 7, expect=2).err


def test_a_sign_for_a_missing_value_in_a_reference_file_is_no_group(tmp_path):
    (tmp_path / "sectors.csv").write_text("ticker,Sector\nNVDA,Chips\nAAPL,Phones\nMSFT,N/A\n")
    review_home(tmp_path, [measured_pick(0, ticker) for ticker in ("NVDA", "AAPL", "MSFT")])
    home = make_home(tmp_path, reference={"tickers": "sectors.csv"})
    update_leaderboards(home)
    assert {row["value"] for row in read_leaderboard(home, "Sector")} == {"Chips", "Phones"}


def test_columns_and_values_that_look_like_patterns_are_only_text(tmp_path):
    picks = [
        measured_pick(day, source=name, extra=json.dumps({"*": name, "^x.*$": name, "all": name}))
        for day, name in enumerate(["*", "^.*$"])
    ]
    home = review_home(tmp_path, picks)
    update_leaderboards(home)
    for dimension in ("source", "*", "^x.*$", "own.all"):
        assert {row["value"] for row in read_leaderboard(home, dimension)} == {"*", "^.*$"}
