import json
from datetime import date
from itertools import repeat

import pytest
from curl_cffi.requests.exceptions import Timeout
from pytest import approx

from reflection_assets import DataFeedError, DecisionLog, InputError
from reflection_assets.home import Home
from reflection_assets.prices.yahoo.client import fetch
from tests.support import fake_anthropic, fake_yahoo
from tests.support.fake_yahoo import TOO_MANY, chart
from tests.support.homes import make_home, stored_bytes, table
from tests.support.loop import measured, outcome, rerun
from tests.support.steps import update_prices

YAHOO = {"prices": {"source": "yahoo"}}
RISING = list(range(100, 140))


@pytest.fixture
def yahoo(monkeypatch):
    fake = fake_yahoo.serving(monkeypatch)
    fake.bodies |= {"SPY": chart("SPY", [100] * 40), "AAA": chart("AAA", RISING), "BBB": chart("BBB", RISING)}
    return fake


def recorded(real_data, name):
    return json.loads((real_data / "yahoo" / f"chart_{name}.json").read_text())


@pytest.mark.slow
def test_one_fetch_per_ticker_one_call_per_entry_and_none_on_a_rerun(tmp_path, yahoo, monkeypatch):
    log = DecisionLog(make_home(tmp_path, **YAHOO))
    for ticker, day in (("AAA", "2024-03-04"), ("AAA", "2024-03-05"), ("BBB", "2024-03-04")):
        log.store_decision(ticker, day, "Rating: Buy\nIt is cheap.")
    with fake_anthropic.serving(monkeypatch) as claude:
        rerun(tmp_path)
        before = stored_bytes(tmp_path)
        rerun(tmp_path)
    assert (yahoo.fetched, len(claude.requests)) == (["AAA", "BBB", "SPY"], 3)
    assert stored_bytes(tmp_path) == before
    assert not log.get_pending_entries()


def test_the_loop_on_a_recorded_reply_with_a_split_and_a_dividend(tmp_path, yahoo, real_data, monkeypatch):
    body = recorded(real_data, "AAPL-2020-08-31-to-2020-11-07")
    yahoo.bodies |= {"AAPL": body, "SPY": chart("SPY", [100] * 49, "2020-08-31")}
    adjusted = body["chart"]["result"][0]["indicators"]["adjclose"][0]["adjclose"]
    with fake_anthropic.serving(monkeypatch) as claude:
        for _ in range(2):
            rows = measured(
                tmp_path,
                *(
                    {"ticker": "AAPL", "date": day, "thesis": "Cheap."}
                    for day in ("2020-08-31", "2020-10-30")
                ),
                **YAHOO,
            )
    assert rows.raw_return.tolist() == approx(
        [adjusted[5] / adjusted[0] - 1, adjusted[-1] / adjusted[-6] - 1]
    )
    assert (yahoo.fetched, len(claude.requests)) == (["AAPL", "SPY"], 2)
    bars = table(tmp_path, "price_histories").query("ticker == 'AAPL'")
    assert (bars.splits.max(), bars.dividends.max(), set(bars.currency)) == (4, 0.205, {"USD"})


@pytest.mark.parametrize(
    ("ticker", "name", "as_of", "first", "last", "currency"),
    [
        ("ALL.AX", "ALL.AX", "2022-01-13T02:00Z", "2021-10-13", "2022-01-12", "AUD"),
        ("AAPL", "AAPL", "2025-10-29T15:00Z", "2025-04-30", "2025-10-28", "USD"),
        ("GS2C.DE", "GS2C.DE", "2025-10-29T17:00Z", "2025-10-23", "2025-10-29", "EUR"),
        ("WSU.DE", "WSU.DE-2023-08-04-to-2023-08-09", None, "2023-08-04", "2023-08-08", "EUR"),
        ("OCDO.L", "OCDO.L-2020-01-01-to-2020-01-03", None, "2020-01-02", "2020-01-02", "GBp"),
        ("BTC-USD", "BTC-USD-2020-01-01-to-2020-01-03", None, "2020-01-01", "2020-01-03", "USD"),
    ],
)
def test_recorded_bars_get_their_exchanges_dates(
    tmp_path, yahoo, real_data, ticker, name, as_of, first, last, currency
):
    yahoo.bodies[ticker] = recorded(real_data, name)
    outcome(tmp_path, as_of, YAHOO, ticker=ticker, date=first)
    bars = table(tmp_path, "price_histories").query("ticker == @ticker")
    assert (str(bars.date.min()), str(bars.date.max()), set(bars.currency)) == (first, last, {currency})


def test_a_tokyo_bar_keeps_its_own_date(tmp_path, yahoo):
    yahoo.bodies |= {"7203.T": chart("7203.T", RISING), "^N225": chart("^N225", [100] * 40)}
    row = outcome(tmp_path, None, YAHOO, ticker="7203.T")
    assert (row.entry_date, row.raw_return) == (date(2024, 3, 4), approx(0.05))


def test_an_unfinished_bar_is_never_stored(tmp_path, yahoo):
    yahoo.bodies["AAA"] = chart("AAA", [*RISING[:5], 150])
    assert outcome(tmp_path, "2024-03-11T11:00-04:00", YAHOO).status == "pending"
    yahoo.bodies["AAA"] = chart("AAA", RISING)
    assert outcome(tmp_path, "2024-03-12", YAHOO).raw_return == approx(0.05)


def test_a_split_that_rescales_the_next_fetch(tmp_path, yahoo):
    quoted = [500.0] * 20 + [500, 496, 476, 490, 510, 520]
    yahoo.bodies["AAA"] = chart("AAA", quoted[:23])
    picks = [{"date": "2024-03-04", "holding_days": "25"}, {"date": "2024-04-02", "stop": 480, "target": 600}]
    measured(tmp_path, *picks, as_of="2024-04-05", **YAHOO)
    yahoo.bodies["AAA"] = chart("AAA", [close / 4 for close in quoted], splits={24: 4})
    yahoo.fetches.clear()
    rows = measured(tmp_path, *picks, as_of="2024-04-10", **YAHOO)
    assert rows.raw_return.tolist() == approx([0.04, 0.04])
    assert rows.first_hit[1] == "stop"
    assert all(date.fromtimestamp(start) > date(2024, 3, 15) for _, start in yahoo.fetches)


def test_levels_are_judged_alike_before_a_later_split_is_known(tmp_path, yahoo):
    yahoo.bodies["AAA"] = chart("AAA", [125, 124, 123, 122, 126, 130, 130, 130], splits={7: 4})
    assert outcome(tmp_path, "2024-03-12", YAHOO, stop=480, target=600).first_hit == "neither"
    assert outcome(tmp_path, None, YAHOO, stop=480, target=600).first_hit == "neither"


def test_an_overlap_that_disagrees_brings_the_whole_history(tmp_path, yahoo):
    outcome(tmp_path, "2024-04-10", YAHOO)
    corrected = [close * (1 + number % 7 / 50) for number, close in enumerate(RISING)]
    yahoo.bodies["AAA"] = chart("AAA", corrected)
    assert outcome(tmp_path, None, YAHOO).raw_return == approx(corrected[5] / corrected[0] - 1)
    assert not table(tmp_path, "price_histories").unchecked_join.any()


def test_a_refresh_picks_up_an_old_correction(tmp_path, yahoo):
    outcome(tmp_path, None, YAHOO)
    yahoo.bodies["AAA"] = chart("AAA", [*RISING[:5], 90, *RISING[6:]])
    assert outcome(tmp_path, None, YAHOO).raw_return == approx(0.05)
    update_prices(Home.open(tmp_path), refresh=True)
    assert outcome(tmp_path, None, YAHOO).raw_return == approx(-0.10)


def test_a_late_bar_is_asked_for_again_and_a_dead_ticker_soon_is_not(tmp_path, yahoo):
    yahoo.bodies["AAA"] = chart("AAA", RISING[:5])
    picks = [{}, {"ticker": "GONE"}]
    assert measured(tmp_path, *picks, **YAHOO).reason.tolist() == ["exit bar missing", "no prices"]
    yahoo.bodies["AAA"] = chart("AAA", RISING)
    assert measured(tmp_path, *picks, **YAHOO).status[0] == "resolved"
    fetched = [rerun(tmp_path)["price_histories"]["tickers_fetched"] for _ in range(3)]
    assert fetched == [1, 0, 0]
    with pytest.raises(DataFeedError, match="no prices for GONE"):
        DecisionLog(tmp_path).resolve("GONE")


def test_a_rate_limit_that_passes(tmp_path, yahoo):
    yahoo.failures["AAA"] = repeat(TOO_MANY, 4)  # yfinance sends each request twice
    assert outcome(tmp_path, None, YAHOO).raw_return == approx(0.05)


@pytest.mark.parametrize(
    "failure",
    [
        TOO_MANY,
        (200, "<html>Will be right back</html>"),
        (502, "<html>Bad gateway</html>"),
        (401, json.dumps({"finance": {"result": None, "error": {"code": "Unauthorized"}}})),
        (
            500,
            json.dumps({"chart": {"result": None, "error": {"code": "x", "description": "Internal error"}}}),
        ),
        Timeout("timed out"),
    ],
)
@pytest.mark.slow
def test_a_lasting_failure_holds_one_ticker_and_is_retried(tmp_path, yahoo, failure):
    yahoo.failures["AAA"] = repeat(failure)
    rows = measured(tmp_path, {}, {"ticker": "BBB"}, **YAHOO)
    assert rows.reason.fillna("").tolist() == ["feed error", ""]
    yahoo.failures.clear()
    yahoo.fetches.clear()
    assert rerun(tmp_path)["realized_returns"]["pending"] == 0
    assert yahoo.fetched == ["AAA"]


@pytest.mark.parametrize("stored_before", [False, True])
def test_when_everything_comes_back_empty_the_feed_is_down(tmp_path, yahoo, stored_before):
    picks = [{}, {"ticker": "BBB"}]
    if stored_before:
        measured(tmp_path, *picks, as_of="2024-03-07", **YAHOO)
    yahoo.bodies.clear()
    with pytest.raises(DataFeedError, match="not even the benchmark"):
        measured(tmp_path, *picks, **YAHOO)
    assert table(tmp_path, "realized_returns").reason.tolist() == ["feed error"] * 2


@pytest.mark.slow
def test_an_outage_midway_keeps_what_arrived_and_stops_asking(tmp_path, yahoo):
    tickers = [f"T{number}" for number in range(40)]
    budget = iter([None] * 20)

    class Dying:
        def __next__(self):
            return next(budget, Timeout("timed out"))

    for ticker in tickers:
        yahoo.bodies[ticker], yahoo.failures[ticker] = chart(ticker, RISING), Dying()
    settings = {"prices": {"source": "yahoo", "max_concurrency": 2}}
    resolved = (
        measured(tmp_path, *({"ticker": ticker} for ticker in tickers), **settings).status == "resolved"
    ).sum()
    assert 8 <= resolved <= 10
    assert len(yahoo.fetches) < 25
    assert yahoo.most_at_once <= 2
    yahoo.failures.clear()
    assert rerun(tmp_path)["price_histories"]["tickers_fetched"] == 40 - resolved


@pytest.mark.parametrize("ticker", ["../AAA", "AAA?range=max", "US0378331005"])
def test_only_a_ticker_goes_into_a_url(yahoo, ticker):
    with pytest.raises(InputError):
        fetch(ticker, date(2024, 1, 1))
    assert not yahoo.fetches


def test_a_refresh_as_of_an_earlier_date_keeps_one_scale(tmp_path, yahoo):
    yahoo.bodies["AAA"] = chart("AAA", [100] * 30, splits={20: 4})
    outcome(tmp_path, None, YAHOO)
    before = table(tmp_path, "price_histories")
    update_prices(Home.open(tmp_path, as_of="2024-03-20"), refresh=True)
    assert table(tmp_path, "price_histories").equals(before)


def test_a_coin_whose_symbol_yahoo_gives_to_another_is_asked_for_by_its_number(tmp_path, yahoo):
    yahoo.bodies |= {name: chart(name, [100] * 40) for name in ("SUI-USD", "BTC-USD")}
    yahoo.bodies["SUI20947-USD"] = chart("SUI20947-USD", RISING)
    row = outcome(tmp_path, None, YAHOO, ticker="SUI/USDT")
    assert (row.ticker, row.raw_return) == ("SUI-USD", approx(0.05))
