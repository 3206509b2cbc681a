"""Alpha compares like with like: the same kind of asset, the same hours, and dividends in both or neither."""

import numpy as np
import pandas as pd
import pytest
from pytest import approx

from reflection_assets import DecisionLog, replay
from reflection_assets.calls.frame import load_calls
from reflection_assets.domain.benchmarks import is_price_index
from reflection_assets.home import Home
from reflection_assets.lessons.evidence import evidence_of
from reflection_assets.pipeline.runs import run_core
from reflection_assets.reports.groups.horizons import at_horizon
from tests.support.homes import make_home, random_walk, sessions, table, write_picks, write_prices
from tests.support.loop import measured, outcome

HOURS = "the benchmark's closes do not span its hours"


@pytest.fixture
def root(tmp_path):
    """Each session SPY gains 1 and BTC 0.1, from 100."""
    write_prices(tmp_path, "SPY", range(100, 170))
    write_prices(tmp_path, "BTC-USD", [100 + day / 10 for day in range(70)])
    return tmp_path


def test_a_home_without_settings_takes_no_rising_market_for_skill(root):
    write_prices(root, "AAA", [100] + [101] * 29)
    picks = write_picks(root / "picks.csv", [{"date": "2024-03-04", "ticker": "AAA", "rating": "Buy"}])
    run_core(Home.open(root, prices="prices"), [picks])
    row = table(root, "realized_returns").iloc[0]
    assert not (root / "config.yaml").exists()
    assert (row.raw_return, row.alpha, row.won) == (approx(0.01), approx(-0.04), False)


def test_a_coin_is_measured_against_bitcoin(root):
    write_prices(root, "ETH-USD", [100] + [102] * 29)
    row = outcome(root, ticker="ETH/USDT")
    assert (row.benchmark, row.alpha, row.won) == ("BTC-USD", approx(0.015), True)
    assert (row.alpha_21d, row.benchmark_return_21d) == (approx(-0.001), approx(0.021))


@pytest.mark.parametrize("ticker", ["BTC-USD", "BTC-EUR", "ETH-EUR", "ETH-BTC", "SPY", "EURUSD=X"])
def test_what_no_benchmark_fits_is_judged_by_its_return(root, ticker):
    write_prices(root, ticker, [100] + [100.4] * 29)
    rows = measured(root, {"ticker": ticker}, {"ticker": ticker, "rating": "Sell", "source": "b"})
    assert rows.won.tolist() == [True, False]
    assert rows.return_21d.tolist() == approx([0.004] * 2)
    assert rows[["alpha", "alpha_21d", "benchmark_return"]].isna().all(axis=None)
    assert set(rows.no_alpha) == {"its return judges it"}
    assert not table(root, "reflections").text.str.contains("alpha").any()


def test_it_needs_no_prices_of_a_benchmark(tmp_path):
    write_prices(tmp_path, "BTC-EUR", range(100, 110))
    log = DecisionLog(make_home(tmp_path, "2024-03-12"))
    for day in ("2024-03-04", "2024-03-11"):
        log.store_decision("BTC-EUR", day, "Rating: Buy")
    log.resolve("BTC-EUR")
    assert table(tmp_path, "realized_returns").status.tolist() == ["resolved", "pending"]


@pytest.mark.parametrize("chosen", [{"crypto": "SPY"}, {"BTC-USD": "SPY"}])
def test_a_setting_still_gives_bitcoin_a_benchmark(root, chosen):
    row = outcome(root, None, {"returns": {"benchmarks": chosen}}, ticker="BTC-USD")
    assert row.alpha == approx(0.005 - 0.04)


def test_a_hold_of_bitcoin_that_stayed_flat_was_a_good_one(root):
    outcome(root, ticker="BTC-USD", rating="Hold")
    home = Home.open(root)
    assert evidence_of(home, load_calls(home))["good"].to_list() == [True]


@pytest.mark.slow
def test_a_replay_scores_bitcoin_by_its_return(root):
    make_home(root)
    dates = {"start": "2024-03-05", "end": "2024-03-05"}
    result = replay(lambda brief: "Rating: Buy", root, tickers=["BTC-USD"], quiet=True, **dates)
    assert result.score_with == approx(100.6 / 100.1 - 1)


def test_a_coins_beta_is_on_bitcoin_and_follows_its_prices(tmp_path):
    bitcoin = np.array(random_walk(1, 150))
    moves = np.append(0, np.diff(bitcoin) / bitcoin[:-1])
    write_prices(tmp_path, "SPY", random_walk(2, 150))
    write_prices(tmp_path, "ETH-USD", 100 * np.cumprod(1 + 2 * moves))
    outcome(tmp_path, ticker="ETH-USD", date="2024-07-20")
    write_prices(tmp_path, "BTC-USD", bitcoin)
    outcome(tmp_path, ticker="ETH-USD", date="2024-07-20")
    assert table(tmp_path, "market_contexts").beta.tolist() == approx([2])


@pytest.mark.parametrize(
    ("ticker", "entered", "exited", "has_alpha"),
    [
        ("ETH-USD", "2024-03-04T23:15Z", "2024-03-05T04:00Z", False),
        ("ETH-USD", "2024-03-04T12:00Z", "2024-03-06T12:00Z", False),
        ("ETH-USD", "2024-03-04T00:30Z", "2024-03-05T20:00Z", False),
        ("ETH-USD", "2024-03-04T23:15Z", "2024-03-05T23:00Z", True),
        ("ETH-USD", "2024-03-04T12:00Z", "2024-03-07T12:00Z", True),
        ("ETH-USD", "2024-03-04", "2024-03-05", True),
        ("AAA", "2024-03-08T15:55-05:00", "2024-03-11T09:35-04:00", False),  # a weekend is no trading time
        ("AAA", "2024-03-04T09:35-05:00", "2024-03-05T15:55-05:00", False),
        ("AAA", "2024-03-04T15:55-05:00", "2024-03-05T15:55-05:00", True),
        ("AAA", "2024-03-04T15:55-05:00", "2024-03-05T19:00-05:00", True),
        ("AAA", "2024-03-04T10:00-05:00", "2024-03-06T11:00-05:00", False),
        ("AAA", "2024-03-04T10:00-05:00", "2024-03-08T15:00-05:00", True),
    ],
)
def test_a_trade_has_an_alpha_only_if_the_closes_span_its_hours(root, ticker, entered, exited, has_alpha):
    row = outcome(root, ticker=ticker, date=entered, exit_date=exited, entry=100, exit_price=103, size=2)
    assert (row.pnl, row.won) == (approx(6), True)
    assert (pd.notna(row.alpha), pd.notna(row.benchmark_return)) == (has_alpha, has_alpha)
    assert (row.no_alpha == HOURS) != has_alpha


def test_a_night_has_no_alpha_against_a_stock_index_either(root):
    trade = {"date": "2024-03-04T23:15Z", "exit_date": "2024-03-05T04:00Z", "entry": 100, "exit_price": 103}
    row = outcome(root, None, {"returns": {"benchmarks": {"crypto": "SPY"}}}, ticker="ETH-USD", **trade)
    assert (row.raw_return, row.no_alpha) == (approx(0.03), HOURS)


# A price that stands still at 100, but for a dividend of 2 on the third session.
QUOTED = [100, 100] + [98] * 68
ADJUSTED = [98] * 70
DIVIDENDS = [0, 0, 2] + [0] * 67


@pytest.mark.parametrize(
    ("ticker", "index", "alpha"),
    [
        ("AAA.L", "^FTSE", -0.02),
        ("AAA.MI", "FTSEMIB.MI", -0.02),
        ("AAA", "^GSPC", -0.02),
        ("AAA.DE", "^GDAXI", 0),
        ("AAA.SA", "^BVSP", 0),
        ("AAA.NZ", "^NZ50", 0),
        ("AAA", "^SP500TR", 0),
        ("AAA.L", "ISF.L", 0),
    ],
)
def test_dividends_count_only_against_a_benchmark_that_has_them(tmp_path, ticker, index, alpha):
    write_prices(tmp_path, ticker, QUOTED, adj_close=ADJUSTED)
    write_prices(tmp_path, index, [100] * 70)
    row = outcome(tmp_path, None, {"returns": {"benchmarks": {ticker: index}}}, ticker=ticker)
    assert [row.alpha, row.alpha_21d, row.alpha_63d] == approx([alpha] * 3)
    assert [row.raw_return, row.return_63d, row.alpha_1d] == [0, 0, 0]


def test_the_shanghai_index_is_one_and_a_shenzhen_stock_of_the_same_number_is_not():
    assert [is_price_index(name) for name in ("000001.SS", "000001.SZ", "600519.SS")] == [True, False, False]


def test_listed_dividends_are_taken_out_of_a_files_only_close(tmp_path):
    later = 1 - 9.8 / 98  # a second dividend, which scales all that comes before it
    closes = [close * later for close in ADJUSTED]
    write_prices(tmp_path, "AAA.L", closes, dividends=[*DIVIDENDS[:69], 9.8])
    write_prices(tmp_path, "^FTSE", [100] * 70)
    row = outcome(tmp_path, ticker="AAA.L")
    assert (row.raw_return, row.alpha) == (0, approx(-0.02))


@pytest.mark.parametrize(
    "columns",
    [{"close": ADJUSTED}, {"close": [196, 196] + [98] * 68, "adj_close": ADJUSTED}],
    ids=["one close and no dividends", "a split that only the close shows"],
)
def test_no_dividend_is_made_up(tmp_path, columns):
    write_prices(tmp_path, "AAA.L", columns.pop("close"), **columns)
    write_prices(tmp_path, "^FTSE", [100] * 70)
    assert outcome(tmp_path, ticker="AAA.L").alpha == 0


def test_fills_and_price_indexes_stand_against_a_funds_price(tmp_path):
    write_prices(tmp_path, "SPY", QUOTED, adj_close=ADJUSTED)
    write_prices(tmp_path, "AAA", QUOTED, adj_close=ADJUSTED)
    write_prices(tmp_path, "^NDX", QUOTED)
    trade = {"source": "b", "entry": 100, "exit_price": 98, "exit_date": "2024-03-11"}
    rows = measured(tmp_path, {}, trade, {"ticker": "^NDX"})
    assert rows.benchmark_return.tolist() == approx([0, -0.02, -0.02])
    assert [*rows.alpha, *rows.alpha_21d] == approx([0] * 6)


def test_alpha_after_beta_leaves_the_dividend_out_too(tmp_path):
    """The stock's price is half as lively as its index, and falls by its dividend."""
    index = np.array(random_walk(1, 160))
    adjusted = 100 * np.cumprod(1 + np.append(0, np.diff(index) / index[:-1]) / 2)
    quoted = adjusted / np.where(np.arange(160) < 133, 0.98, 1)
    write_prices(tmp_path, "AAA.L", quoted, adj_close=adjusted)
    write_prices(tmp_path, "^FTSE", index)
    outcome(tmp_path, ticker="AAA.L", date=str(sessions("2024-03-04", 131, "AAA.L")[-1]))
    home = Home.open(tmp_path)
    for held in (5, 21):
        expected = quoted[130 + held] / quoted[130] - 1 - (index[130 + held] / index[130] - 1) / 2
        assert at_horizon(load_calls(home), home.settings, held)["alpha_after_beta"].to_list() == approx(
            [expected]
        )


def write_adjusted(root, ticker, closes):
    write_prices(root, ticker, closes)
    path = root / "prices" / f"{ticker}.csv"
    path.write_text(path.read_text().replace("Close", "Adj Close"))


def write_as_yfinance_does(root, ticker, closes):
    write_prices(root, ticker, closes)
    path = root / "prices" / f"{ticker}.csv"
    path.write_text(path.read_text().replace("Date,Close", f"Price,Close\nTicker,{ticker}\nDate,"))


@pytest.mark.parametrize("write", [write_adjusted, write_as_yfinance_does])
def test_a_pick_with_only_adjusted_closes_waits_for_the_others_against_a_price_index(tmp_path, write):
    write(tmp_path, "AAA.L", ADJUSTED)
    write(tmp_path, "^FTSE", [100] * 70)
    row = outcome(tmp_path, ticker="AAA.L")
    assert row.reason == "dividends on one side"
    assert row.detail == "the only closes of AAA.L have dividends in them, and the index ^FTSE has none"
    write_prices(tmp_path, "AAA.L", QUOTED, adj_close=ADJUSTED)
    assert outcome(tmp_path, ticker="AAA.L").alpha == approx(-0.02)


def test_only_adjusted_closes_are_enough_for_a_pick_against_a_fund(tmp_path):
    write_adjusted(tmp_path, "AAA", [100] + [102] * 9)
    write_adjusted(tmp_path, "SPY", [100] + [101] * 9)
    assert outcome(tmp_path).alpha == approx(0.01)


HELD_OVER_THE_DIVIDEND = {"entry": 100, "exit_price": 98, "exit_date": "2024-03-11", "size": 10}


@pytest.mark.parametrize(
    ("changes", "alpha"),
    [
        ({}, 0),
        ({"rating": "Sell"}, 0),
        ({"date": "2024-03-05T18:00+01:00", "exit_date": "2024-03-11T17:30+01:00"}, 0),  # after the close
        ({"date": "2024-03-06"}, -0.02),  # bought on the day on which it went ex
    ],
)
def test_a_trade_gets_its_dividends_against_an_index_that_reinvests_them(tmp_path, changes, alpha):
    write_prices(tmp_path, "AAA.DE", QUOTED, adj_close=ADJUSTED)
    write_prices(tmp_path, "^GDAXI", [100] * 70)
    row = outcome(tmp_path, ticker="AAA.DE", **HELD_OVER_THE_DIVIDEND | changes)
    assert (row.raw_return, abs(row.pnl), row.alpha) == approx((-0.02, 20, alpha), abs=1e-12)


@pytest.mark.parametrize(("ticker", "benchmark"), [("AAA.DE", "^GDAXI"), ("AAA", "SPY")])
def test_a_trade_whose_dividends_are_unknown_has_no_alpha_there(tmp_path, caplog, ticker, benchmark):
    write_adjusted(tmp_path, ticker, ADJUSTED)
    write_adjusted(tmp_path, benchmark, [100] * 70)
    row = outcome(tmp_path, ticker=ticker, **HELD_OVER_THE_DIVIDEND)
    assert (row.pnl, pd.isna(row.alpha), pd.isna(row.benchmark_return)) == (approx(-20), True, True)
    assert row.no_alpha == "its benchmark has dividends, and its own are not known"
    assert "both Close and Adj Close" in caplog.text


def test_coins_pay_no_dividends_however_their_closes_are_headed(tmp_path):
    write_as_yfinance_does(tmp_path, "ETH-USD", QUOTED)
    write_as_yfinance_does(tmp_path, "BTC-USD", [100] * 70)
    assert outcome(tmp_path, ticker="ETH-USD", **HELD_OVER_THE_DIVIDEND).alpha == approx(-0.02)


def test_older_bars_with_both_closes_do_not_vouch_for_later_adjusted_ones(tmp_path):
    write_prices(tmp_path, "^FTSE", [100] * 70)
    write_prices(tmp_path, "AAA.L", [98] * 10, adj_close=[98] * 10)
    assert outcome(tmp_path, ticker="AAA.L").alpha == 0
    later = "".join(f"{day},98\n" for day in sessions("2024-03-13", 40, "AAA.L"))
    (tmp_path / "prices" / "AAA.L.csv").write_text(f"Date,Adj Close\n{later}")
    rows = measured(tmp_path, {"ticker": "AAA.L"}, {"ticker": "AAA.L", "date": "2024-04-08"})
    assert (rows.alpha[0], rows.reason[1]) == (0, "dividends on one side")
