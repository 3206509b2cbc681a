"""A source may keep another coin or company under a trade's ticker."""

import pandas as pd
import pytest
from pytest import approx

from tests.support.homes import random_walk, table, write_prices
from tests.support.loop import outcome

FROM_BARS = ["alpha", "return_1d", "alpha_21d", "worst_move", "best_move", "first_hit", "target_reached"]
TRADE = {"date": "2024-09-09", "exit_date": "2024-09-13", "size": 100}


@pytest.fixture
def root(tmp_path):
    for benchmark in ("SPY", "BTC-USD"):
        write_prices(tmp_path, benchmark, random_walk(1, 230))
    return tmp_path


def write_bars(root, ticker, price, count=230, lists_splits=True):
    closes = [price * (1 + day % 3 / 100) for day in range(count)]
    splits = {"stock_splits": [0] * count} if lists_splits else {}
    write_prices(root, ticker, closes, high=closes, low=closes, **splits)


@pytest.mark.parametrize(
    ("ticker", "price", "exit_price"),
    [("SUI-USD", 0.0003, 2.2), ("SUI-USD", 0.0003, 5), ("SUI-USD", 900, 1), ("AAA", 0.3, 2.2)],
)
def test_the_fills_keep_their_result_and_nothing_comes_from_the_bars(root, caplog, ticker, price, exit_price):
    write_bars(root, ticker, price)
    row = outcome(root, ticker=ticker, entry=2, exit_price=exit_price, stop=1.5, **TRADE)
    assert (row.pnl, row.won) == (approx(100 * (exit_price - 2)), exit_price > 2)
    assert row.r_multiple == approx((exit_price - 2) / 0.5)
    assert row[FROM_BARS].isna().all()
    assert row.no_alpha == "the stored prices are another listing's"
    assert f"prices of {ticker} are far from its fills" in caplog.text
    market = table(root, "market_contexts").iloc[0]
    assert (market.regime, market[["rsi", "run_up_5", "beta"]].isna().all()) == ("unknown", True)


@pytest.mark.parametrize("ticker", ["SUI-USD", "AAA"])
def test_the_listings_own_bars_give_all_of_that(root, ticker):
    write_bars(root, ticker, 2)
    row = outcome(root, ticker=ticker, entry=2, exit_price=2.1, stop=1.5, target=3, **TRADE)
    assert row[FROM_BARS].notna().all()
    assert pd.notna(table(root, "market_contexts").rsi[0])


def test_a_coin_that_is_less_than_three_times_off_is_another_one_too(root):
    write_bars(root, "SUI-USD", 1.2)
    row = outcome(root, ticker="SUI-USD", entry=2, exit_price=3.2, **TRADE)
    assert (row.pnl, pd.isna(row.alpha)) == (approx(120), True)


def test_the_result_does_not_wait_for_the_exits_bar(root):
    write_bars(root, "SUI-USD", 0.0003)
    trade = TRADE | {"exit_date": "2024-09-13T10:00Z"}
    assert outcome(root, "2024-09-13T11:00Z", ticker="SUI-USD", entry=2, exit_price=2.2, **trade).won


@pytest.mark.parametrize(
    ("ticker", "price", "lists_splits", "entry", "exit_price"),
    [
        pytest.param("SUI-USD", 0.0003, True, 2, 21, id="a slipped point, on another coin's bars"),
        pytest.param("SUI-USD", 2, True, 2, 4.1, id="one fill mistyped, on the coin's own bars"),
        pytest.param("AAA", 0.3, True, 4, 2, id="a split, on another company's bars"),
        pytest.param("AAA", 20, False, 300, 230, id="an unlisted split between the fills, and a later one"),
        pytest.param("AAA", 100, True, 2, 2.1, id="an option's premiums"),
    ],
)
def test_fills_that_may_be_wrong_are_still_held_back(root, ticker, price, lists_splits, entry, exit_price):
    write_bars(root, ticker, price, lists_splits=lists_splits)
    trade = {"ticker": ticker, "entry": entry, "exit_price": exit_price, **TRADE}
    assert outcome(root, **trade).reason == "suspect prices"
    vouched = {"prices": {"vouched": {ticker: ["2024-09-13"]}}}
    assert outcome(root, None, vouched, **trade).pnl == approx(100 * (exit_price - entry))


@pytest.mark.parametrize("entry", [2, 20], ids=["restated", "as traded"])
def test_a_later_split_makes_no_namesake(root, entry):
    write_prices(root, "AAA", [2 + day % 3 / 50 for day in range(230)], stock_splits=[0] * 229 + [10])
    assert pd.notna(outcome(root, entry=entry, exit_price=entry * 1.05, **TRADE).alpha)
    assert pd.notna(table(root, "market_contexts").rsi[0])


def test_a_pick_of_a_coin_is_not_measured_on_prices_that_its_entry_belies(root):
    write_bars(root, "SUI-USD", 0.0003)
    row = outcome(root, ticker="SUI-USD", entry=2)
    assert row.reason == "suspect prices"
    assert "far from the stated entry, and may be another coin's" in row.detail
    vouched = {"prices": {"vouched": {"SUI-USD": ["2024-03-04"]}}}
    assert outcome(root, None, vouched, ticker="SUI-USD", entry=2).raw_return == approx(0.02)
