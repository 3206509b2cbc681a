import os
import shutil
import time
from datetime import date, datetime

import pandas as pd
import pytest
from pytest import approx

from reflection_assets import DataFeedError, DecisionLog
from tests.support import fake_anthropic
from tests.support.homes import assert_same_tables, make_home, table, write_prices
from tests.support.loop import measured, outcome, rerun

RISING = list(range(100, 130))
FLAT = [100] * 30
NUMBERS = ["raw_return", "benchmark_return", "alpha", "won", "entry_price", "exit_price", "return_1d"]


@pytest.fixture
def root(tmp_path):
    write_prices(tmp_path, "SPY", FLAT)
    return tmp_path


def assert_pending(row, reason):
    assert (row.status, row.reason) == ("pending", reason)
    assert row[NUMBERS].isna().all()


def test_a_part_window_is_pending_and_costs_nothing_until_it_is_whole(root, monkeypatch):
    with fake_anthropic.serving(monkeypatch) as claude:
        write_prices(root, "AAA", [100, 98])
        assert_pending(outcome(root, "2024-03-06", thesis="Cheap."), "window still open")
        assert_pending(outcome(root, thesis="Cheap."), "exit bar missing")
        assert not claude.requests

        write_prices(root, "AAA", [100, 98, 101, 104, 107, 110])
        row = outcome(root, thesis="Cheap.")
        assert (row.raw_return, row.holding_days, len(claude.requests)) == (approx(0.10), 5, 1)


def test_a_gap_inside_the_window_does_not_move_the_exit(root):
    write_prices(root, "SPY", RISING)
    write_prices(root, "AAA", [100, 101, None, None, *RISING[4:]])
    row = outcome(root)
    assert (row.exit_date, row.alpha, row.won) == (date(2024, 3, 11), 0, False)


def test_crypto_exits_on_a_saturday_against_fridays_benchmark(root):
    write_prices(root, "SPY", RISING)
    write_prices(root, "BTC-USD", FLAT)
    row = outcome(root, None, {"returns": {"benchmarks": {"crypto": "SPY"}}}, ticker="BTCUSD")
    assert (row.exit_date, row.alpha) == (date(2024, 3, 9), approx(-0.04))


@pytest.mark.parametrize(
    ("picked", "entry", "exit_"),
    [
        ("2024-03-25", "2024-03-25", "2024-04-02"),
        ("2024-03-09", "2024-03-11", "2024-03-18"),
        ("2024-03-29", "2024-04-01", "2024-04-08"),
    ],
)
def test_weekends_and_holidays_are_no_sessions(root, picked, entry, exit_):
    write_prices(root, "AAA", RISING)
    row = outcome(root, date=picked)
    assert (str(row.entry_date), str(row.exit_date)) == (entry, exit_)


@pytest.mark.parametrize(
    ("picked", "rule", "expected"),
    [
        ("2024-03-04T17:00:00-05:00", "same_close", 0),
        ("2024-03-04T16:00:00-05:00", "same_close", 0),
        ("2024-03-04T15:59:00-05:00", "same_close", 0.1),
        ("2024-03-05T02:00:00+00:00", "same_close", 0),
        ("2024-03-04", "next_close", 0),
    ],
)
def test_a_pick_cannot_enter_at_a_close_that_has_passed(root, picked, rule, expected):
    write_prices(root, "AAA", [100] + [110] * 10)
    assert outcome(root, settings={"returns": {"entry": rule}}, date=picked).raw_return == approx(expected)


@pytest.mark.parametrize("close", ["NaN", 0, -3, ""])
def test_an_unusable_exit_close_gives_no_number_and_no_lesson(root, close):
    write_prices(root, "AAA", [*RISING[:5], close, *RISING[6:]])
    assert_pending(outcome(root), "exit bar missing")
    assert table(root, "lessons").empty
    assert table(root, "reflections").empty


def test_todays_bar_counts_only_after_the_close(root):
    write_prices(root, "AAA", RISING[:6])
    assert_pending(outcome(root, "2024-03-11T11:00-04:00"), "window still open")
    assert table(root, "price_histories").date.max() == date(2024, 3, 8)
    assert outcome(root, "2024-03-11T16:00-04:00").raw_return == approx(0.05)


def test_a_file_saved_during_a_session_never_gives_that_sessions_close(root):
    write_prices(root, "AAA", RISING[:6])
    saved = datetime.fromisoformat("2024-03-11T11:00-04:00").timestamp()
    os.utime(root / "prices" / "AAA.csv", (saved, saved))
    assert_pending(outcome(root), "exit bar missing")


def test_a_dividend_is_no_loss(root):
    write_prices(root, "AAA", [100, 100, 98, 98, 98, 98], adj_close=[98] * 6, dividends=[0, 0, 2, 0, 0, 0])
    assert outcome(root).raw_return == 0


def test_a_file_without_adjusted_closes_is_taken_as_adjusted(root):
    write_prices(root, "AAA", [100, 100, 98, 98, 98, 98], dividends=[0, 0, 2, 0, 0, 0])
    assert outcome(root).raw_return == approx(-0.02)


def test_a_history_has_ended_only_if_other_stocks_go_on(root):
    write_prices(root, "AAA", [100, 50, 10])
    assert_pending(outcome(root), "exit bar missing")
    write_prices(root, "BBB", FLAT)
    assert_pending(outcome(root), "history ended")


def test_an_old_pick_does_not_borrow_the_first_bar(root):
    write_prices(root, "AAA", RISING)
    row = outcome(root, date="2012-03-05")
    assert_pending(row, "no prices")
    assert row.detail == "AAA's prices start on 2024-03-04"


def test_one_ticker_without_data_leaves_the_others_alone(root):
    write_prices(root, "AAA", RISING)
    (root / "prices" / "CCC.csv").write_text("not,prices\n1,2\n")
    rows = measured(root, {}, {"ticker": "BBB"}, {"ticker": "CCC"})
    assert rows.reason.fillna("").tolist() == ["", "no prices", "feed error"]
    for ticker in ("BBB", "CCC"):
        with pytest.raises(DataFeedError, match=ticker):
            DecisionLog(root).resolve(ticker)


def test_a_benchmark_bar_that_is_missing_on_an_open_day_is_not_filled(root):
    write_prices(root, "AAA", RISING)
    write_prices(root, "SPY", [*FLAT[:5], None, *FLAT[6:]])
    row = outcome(root)
    assert_pending(row, "exit bar missing")
    assert row.detail == "the benchmark SPY has no bar on 2024-03-11"


def test_a_suffix_picks_its_benchmark(root):
    write_prices(root, "RELIANCE.NS", [100] + [103] * 9)
    write_prices(root, "^NSEI", [100] + [101] * 9)
    write_prices(root, "SPY", [100] + [98] * 9)
    assert outcome(root, ticker="RELIANCE.NS").alpha == approx(0.02)
    overridden = {"returns": {"benchmarks": {".ns": "SPY"}}}
    assert outcome(root, settings=overridden, ticker="RELIANCE.NS").alpha == approx(0.05)


def test_an_outcome_is_known_once_the_benchmark_has_closed_too(root):
    write_prices(root, "7203.T", RISING)
    settings = {"returns": {"benchmarks": {".T": "SPY"}}}
    assert_pending(outcome(root, "2024-03-11T12:00Z", settings, ticker="7203.T"), "window still open")
    assert outcome(root, None, settings, ticker="7203.T").known_at == pd.Timestamp("2024-03-11T20:00Z")


def test_an_unknown_suffix_warns_and_counts_its_own_bars(root, caplog):
    write_prices(root, "AAA.ZZ", [100, None, 101, 102, 103, 104, 105, 106])
    row = outcome(root, ticker="AAA.ZZ")
    assert (row.benchmark, row.exit_date, row.raw_return) == ("SPY", date(2024, 3, 12), approx(0.05))
    assert "returns.benchmarks" in caplog.text


def test_a_real_bar_on_a_day_that_the_calendar_lacks_is_a_session(root):
    for ticker in ("AAA", "SPY"):
        write_prices(root, ticker, RISING)
        with (root / "prices" / f"{ticker}.csv").open("a") as file:
            file.write("2024-03-09,120\n")
    row = outcome(root)
    assert (row.exit_date, row.raw_return) == (date(2024, 3, 9), approx(0.2))


def test_beyond_a_calendars_ends_the_bars_are_the_sessions(root):
    for ticker in ("INFY.NS", "^NSEI"):  # the Mumbai calendar starts in 1997
        write_prices(root, ticker, [100, 101, None, 102, 103, 104, 105, 106], start="1995-03-06")
    assert outcome(root, ticker="INFY.NS", date="1995-03-06").exit_date == date(1995, 3, 14)


@pytest.mark.parametrize(
    ("measure", "won"),
    [("return", [True, True, None, False, False, None]), ("alpha", [False, False, None, True, True, None])],
)
def test_only_won_follows_the_call(root, measure, won):
    write_prices(root, "AAA", RISING)
    write_prices(root, "SPY", range(100, 160, 2))
    ratings = ["Buy", "Overweight", "Hold", "Underweight", "Sell", "Who knows"]
    picks = [{"rating": rating, "source": f"firm {number}"} for number, rating in enumerate(ratings)]
    rows = measured(root, *picks, review_agent={"win_measure": measure})
    assert rows.won.tolist() == won
    assert rows.raw_return.tolist() == approx([0.05] * 6)
    assert rows.alpha.tolist() == approx([-0.05] * 6)


def test_a_decision_may_bring_its_own_period_exit_or_fills(root):
    write_prices(root, "AAA", RISING)
    write_prices(root, "SPY", RISING)
    rows = measured(
        root,
        {"source": "a", "holding_days": "2"},
        {"source": "b", "exit_date": "2024-03-07"},
        {"source": "c", "exit_date": "2024-03-07", "entry": 50, "exit_price": 45},
    )
    assert rows.holding_days.tolist() == [2, 3, 3]
    assert rows.raw_return.tolist() == approx([0.02, 0.03, -0.10])
    assert rows.alpha.tolist() == approx([0, 0, -0.13])


def test_fills_on_both_sides_of_a_split_are_brought_to_one_scale(root):
    write_prices(root, "AAA", RISING[:6], stock_splits=[0, 0, 4, 0, 0, 0])
    assert outcome(root, exit_date="2024-03-08", entry=400, exit_price=104).raw_return == approx(0.04)


def test_a_longer_horizon_is_null_until_it_closes(root):
    write_prices(root, "AAA", RISING)
    early = outcome(root, "2024-03-20")
    assert (early.return_1d, pd.isna(early.return_21d)) == (approx(0.01), True)
    rerun(root)
    late = table(root, "realized_returns").iloc[0]
    assert (late.return_21d, late.alpha_21d, pd.isna(late.return_63d)) == (approx(0.21), approx(0.21), True)


@pytest.mark.parametrize(
    ("pick", "hit"),
    [
        ({"target": 103, "stop": 90}, "target"),
        ({"target": 110, "stop": 96}, "stop"),
        ({"target": 110, "stop": 90}, "neither"),
        ({"target": 101.5, "stop": 99.5}, "both"),
        ({"rating": "Sell", "target": 96, "stop": 110}, "target"),
        ({"rating": "Sell", "target": 96, "stop": 103}, "stop"),
    ],
)
def test_which_level_was_hit_first(root, pick, hit):
    closes = [100, 101, 103, 99, 97, 100]
    highs, lows = [close + 1 for close in closes], [close - 2 for close in closes]
    write_prices(root, "AAA", closes, high=highs, low=lows, stock_splits=[0] * 6)
    assert outcome(root, **pick).first_hit == hit


def test_levels_are_not_judged_where_the_source_lists_no_splits(root):
    write_prices(root, "AAA", RISING)
    assert pd.isna(outcome(root, target=102).first_hit)


def test_the_machines_timezone_changes_nothing(tmp_path, monkeypatch):
    for zone in ("Asia/Tokyo", "UTC"):
        monkeypatch.setenv("TZ", zone)
        time.tzset()
        root = tmp_path / zone[:3]
        write_prices(root, "SPY", FLAT)
        write_prices(root, "AAA", RISING)
        DecisionLog(make_home(root)).store_decision("AAA", datetime(2024, 3, 5, 17), "Rating: Buy")
        assert (
            measured(root, {}, {"date": "2024-03-06"}, as_of="2024-03-14").status.tolist().count("resolved")
            == 3
        )
    monkeypatch.undo()
    time.tzset()
    assert_same_tables(tmp_path / "Asi", tmp_path / "UTC")


def test_an_earlier_as_of_rewinds_the_tables_and_loses_nothing(root):
    write_prices(root, "AAA", RISING)
    log = DecisionLog(make_home(root))
    log.store_decision("AAA", "2024-03-04", "Rating: Buy")
    rerun(root)
    resolved, reflections = log.load_entries(), table(root, "reflections")
    rerun(root, "2024-03-08")
    assert_pending(table(root, "realized_returns").iloc[0], "window still open")
    assert table(root, "lessons").empty
    assert log.load_entries() == resolved
    rerun(root)
    assert table(root, "reflections").equals(reflections)


def test_without_a_calendar_a_long_gap_is_no_holiday(root):
    write_prices(root, "AAA.ZZ", [100, 101, 102, *[None] * 15, *range(200, 210)])
    assert measured(
        root, {"ticker": "AAA.ZZ"}, {"ticker": "AAA.ZZ", "date": "2024-03-12"}
    ).reason.tolist() == ["exit bar missing", "entry bar missing"]


def test_an_exit_in_the_entry_session_needs_fills_and_is_not_known_before_the_decision(root):
    write_prices(root, "AAA", RISING)
    evening = {"date": "2024-03-04T17:00:00-05:00", "exit_date": "2024-03-04"}
    rows = measured(
        root, {**evening, "source": "a"}, {**evening, "source": "b", "entry": 100, "exit_price": 102}
    )
    assert_pending(rows.iloc[0], "exit bar missing")
    assert rows.raw_return[1] == approx(0.02)
    assert DecisionLog(root).get_past_context("AAA", as_of="2024-03-04T16:30") == ""


def test_an_exit_price_alone_is_no_fill_and_says_so(root, caplog):
    write_prices(root, "AAA", RISING)
    assert outcome(root, exit_date="2024-03-07", exit_price=150).raw_return == approx(0.03)
    assert "has an exit price but no entry" in caplog.text


def test_counts_do_not_outlive_the_tables(root):
    write_prices(root, "AAA", RISING)
    outcome(root)
    shutil.rmtree(root / "data" / "warehouse")
    assert rerun(root)["realized_returns"]["rows"] == 0


def test_another_release_computes_everything_anew(root, monkeypatch):
    write_prices(root, "AAA", RISING)
    outcome(root)
    assert rerun(root)["price_histories"]["files_read"] == 0
    monkeypatch.setattr("reflection_assets.storage.state._release", lambda: ["later", "later"])
    assert rerun(root)["price_histories"]["files_read"] == 2


def test_a_longer_holding_period_takes_the_old_tag_back(root):
    write_prices(root, "AAA", RISING)
    log = DecisionLog(make_home(root))
    log.store_decision("AAA", "2024-03-04", "Rating: Buy")
    log.resolve("AAA")
    make_home(root, returns={"holding_days": 2500})
    rerun(root)
    assert len(log.get_pending_entries()) == 1
