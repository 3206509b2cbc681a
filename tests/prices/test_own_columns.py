"""A file's own columns must agree with each other, and quoted levels with the bars."""

import itertools
import json
from datetime import date, timedelta
from types import SimpleNamespace

import pandas as pd
import pytest
from pytest import approx

from reflection_assets import ReviewAgent
from reflection_assets.domain.calendars import calendar_of
from reflection_assets.domain.clock import day_number
from tests.support import fake_yahoo
from tests.support.homes import random_walk, table, write_prices
from tests.support.loop import measured, outcome

RISING = list(range(100, 112))
FILLS = {"exit_date": "2024-03-11"}


@pytest.fixture
def root(tmp_path):
    write_prices(tmp_path, "SPY", [100] * 40)
    return tmp_path


def test_bars_as_traded_are_adjusted_for_a_later_split(root):
    closes = [300, 297, 294, 288, 285, 282, 94, 94]
    adjusted = [close / 3 for close in closes[:6]] + closes[6:]
    write_prices(
        root, "AAA", closes, adj_close=adjusted, high=closes, low=closes, stock_splits=[1] * 6 + [3, 1]
    )
    assert outcome(root, entry=300, target=345, stop=292).first_hit == "stop"
    assert table(root, "price_histories").query("ticker == 'AAA'").close.iloc[0] == 100


@pytest.mark.parametrize(
    "levels", [{"target": 1.2, "stop": 0.9}, {"target": 1200, "stop": 950}, {"entry": 50, "target": 104}]
)
def test_levels_on_another_scale_hit_nothing(root, levels):
    write_prices(root, "AAA", RISING, stock_splits=[0] * 12)
    assert pd.isna(outcome(root, **levels).first_hit)


@pytest.mark.parametrize(("entry", "exit_price"), [(2, 3), (2, 2.1), (400, 600)])
def test_fills_that_are_no_prices_of_the_stock_are_suspect(root, entry, exit_price):
    write_prices(root, "AAA", RISING)
    assert outcome(root, entry=entry, exit_price=exit_price, **FILLS).reason == "suspect prices"


@pytest.mark.parametrize(
    ("entry", "exit_price", "splits"),
    [(100, 105, 1.5), (150, 105, 1.5), (1000, 1050, None)],
    ids=["restated", "as traded", "unlisted"],
)
def test_fills_around_a_split(root, entry, exit_price, splits):
    write_prices(root, "AAA", RISING, **({"stock_splits": [0, 0, 0, splits] + [0] * 8} if splits else {}))
    assert outcome(root, entry=entry, exit_price=exit_price, **FILLS).raw_return == approx(0.05)


@pytest.mark.parametrize(("jump", "split"), [(2, 0.5), (1 / 7, 10)])
def test_a_jump_that_a_split_some_weeks_off_explains(root, jump, split):
    write_prices(root, "AAA", [10] * 3 + [10 * jump] * 17, stock_splits=[0] * 15 + [split] + [0] * 4)
    assert outcome(root).reason == "suspect prices"


@pytest.mark.parametrize(
    "columns",
    [
        {"adj_close": [*RISING[:5], 1260, *RISING[6:]]},
        {"adj_close": [close - 99.5 for close in RISING]},
        {
            "adj_close": [close * 0.6 for close in RISING[:3]] + RISING[3:],
            "dividends": [0, 0, 0, 41] + [0] * 8,
        },
        {"high": [*RISING[:5], 105, *RISING[6:]], "low": RISING, "close": [*RISING[:5], 210, *RISING[6:]]},
    ],
    ids=["spike", "subtracted", "a dividend that the price never paid", "outside its range"],
)
def test_columns_that_contradict_each_other(root, columns):
    write_prices(root, "AAA", columns.pop("close", RISING), **columns)
    assert outcome(root).reason == "suspect prices"


def test_a_true_special_dividend_resolves(root):
    write_prices(
        root, "AAA", [100, 100, 60, 60, 60, 63], adj_close=[60] * 5 + [63], dividends=[0, 0, 40, 0, 0, 0]
    )
    assert outcome(root).raw_return == approx(0.05)


@pytest.mark.parametrize("days", [7, 30])
def test_bars_that_are_not_daily_measure_nothing(root, days):
    lines = [f"{date(2024, 3, 4) + timedelta(days * number)},{100 - number}" for number in range(-3, 6)]
    (root / "prices/AAA.csv").write_text("\n".join(["Date,Close", *lines]))
    assert "not daily" in outcome(root).detail


def test_an_exit_with_an_offset_has_its_exchanges_date(root):
    write_prices(root, "AAA", [100, 101, 102, 103, 90])
    row = outcome(root, date="2024-03-05T03:00:00+08:00", exit_date="2024-03-08T03:00:00+08:00")
    assert (str(row.exit_date), row.raw_return) == ("2024-03-07", approx(0.03))


def test_a_day_that_a_stock_and_its_home_index_skip_was_a_closure(tmp_path):
    write_prices(tmp_path, "BBCA.JK", [100, 101, None, 102, 103, 104, 105], "2024-07-01")
    days = pd.read_csv(tmp_path / "prices/BBCA.JK.csv").assign(Close=100)
    days.to_csv(tmp_path / "prices/^JKSE.csv", index=False)
    row = outcome(tmp_path, ticker="BBCA.JK", date="2024-07-01")
    assert (str(row.exit_date), row.holding_days, row.raw_return) == ("2024-07-09", 5, approx(0.05))


@pytest.mark.parametrize(
    ("file", "ticker"), [("acme_us_d", "ACME"), ("XYZ_B", "XYZ.B"), ("ACME (1)", "ACME")]
)
def test_a_vendors_file_name(root, file, ticker):
    write_prices(root, "AAA", RISING)
    (root / "prices/AAA.csv").rename(root / f"prices/{file}.csv")
    assert outcome(root, ticker=ticker).raw_return == approx(0.05)


def test_a_file_that_may_be_meant_is_named(root):
    write_prices(root, "AAA_2019_2024", RISING)
    assert "AAA_2019_2024" in outcome(root).detail


def test_a_yahoo_bar_waits_an_hour_for_the_closing_auction(tmp_path, monkeypatch):
    yahoo = fake_yahoo.serving(monkeypatch)
    yahoo.bodies = {name: fake_yahoo.chart(name, RISING[:6]) for name in ("AAA", "SPY")}
    bell = calendar_of("AAA").closes[day_number(date(2024, 3, 11))]
    statuses = []
    for minutes in (45, 61):
        monkeypatch.setattr(
            "reflection_assets.prices.feed.time", SimpleNamespace(time=lambda at=bell + 60 * minutes: at)
        )
        statuses.append(outcome(tmp_path, settings={"prices": {"source": "yahoo"}}).status)
    assert statuses == ["pending", "resolved"]


def test_a_failed_first_look_up_is_a_feed_error(tmp_path, monkeypatch):
    yahoo = fake_yahoo.serving(monkeypatch)
    yahoo.bodies = {name: fake_yahoo.chart(name, RISING) for name in ("NEW", "SPY")}
    failure = {"chart": {"result": None, "error": {"code": "Internal Server Error", "description": "Oops"}}}
    yahoo.failures["NEW"] = itertools.repeat((500, json.dumps(failure)))
    settings = {"prices": {"source": "yahoo"}}
    assert outcome(tmp_path, None, settings, ticker="NEW").reason == "feed error"
    del yahoo.failures["NEW"]
    assert outcome(tmp_path, None, settings, ticker="NEW").raw_return == approx(0.05)


@pytest.mark.parametrize("is_literal", [False, True])
def test_overlapping_calls_on_one_stock_prove_nothing(tmp_path, is_literal):
    for ticker, drift in {"AAA": 1.003, "SPY": 1}.items():
        write_prices(
            tmp_path,
            ticker,
            [close * drift**day for day, close in enumerate(random_walk(1, 340))],
            "2023-01-03",
        )
    days = pd.read_csv(tmp_path / "prices/AAA.csv").Date[125:267]
    review = {"offer_unproven_lessons": is_literal, "win_measure": "alpha"}
    measured(tmp_path, *({"date": day, "holding_days": 63} for day in days), review_agent=review)
    lines = [line for line in ReviewAgent(tmp_path).vft_section("AAA").splitlines() if line.startswith("- ")]
    assert lines
    assert all(
        any(caveat in line for caveat in ("no edge shown", "could be chance", "thin evidence"))
        for line in lines
    )
