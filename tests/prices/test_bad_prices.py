import shutil

import pandas as pd
import pytest
from pytest import approx

from reflection_assets import DecisionLog
from reflection_assets.home import Home
from reflection_assets.pipeline.checks import suspect_prices
from tests.support.homes import make_home, table, write_prices
from tests.support.loop import measured, outcome, rerun
from tests.support.steps import update_prices


@pytest.fixture
def root(tmp_path):
    write_prices(tmp_path, "SPY", [100] * 30)
    return tmp_path


@pytest.mark.parametrize(
    "closes",
    [[612.2, 609.6, 5.854, 5.9, 5.9, 5.9], [6.1, 6.1, 590, 590, 590, 590], [612, 6.1, 612, 612, 612, 612]],
)
def test_a_change_of_unit_is_suspect(root, closes):
    write_prices(root, "AAA", closes)
    row = outcome(root)
    assert (row.reason, pd.isna(row.raw_return)) == ("suspect prices", True)


def test_a_split_that_was_not_applied_is_suspect(root):
    write_prices(root, "AAA", [20960, 20710, 4206, 4161, 4275, 4182], stock_splits=[0, 0, 0, 5, 0, 0])
    assert outcome(root).reason == "suspect prices"


def test_a_split_on_a_row_without_a_close_still_counts(root):
    write_prices(root, "AAA", [200, 200, 100, "", 100, 100], stock_splits=[0, 0, 0, 2, 0, 0])
    assert outcome(root).reason == "suspect prices"


def test_a_real_crash_is_not_suspect(root):
    write_prices(root, "AAA", [100, 100, 20, 19, 18, 20], stock_splits=[0] * 6)
    assert outcome(root).raw_return == approx(-0.8)


@pytest.mark.parametrize("after", [51, 24.5, 10.2, 990])
@pytest.mark.parametrize("is_trade", [False, True])
def test_a_jump_by_a_whole_ratio_may_be_a_split_where_the_source_lists_none(root, after, is_trade):
    write_prices(root, "AAA", [100, 100, *[after] * 4])
    fills = {"entry": 100, "exit_price": after, "exit_date": "2024-03-11"} if is_trade else {}
    row = outcome(root, **fills)
    assert (row.reason, "vouched: {AAA: [2024-03-06]}" in row.detail) == ("suspect prices", True)
    vouched = {"prices": {"vouched": {"AAA": ["2024-03-06"]}}}
    assert outcome(root, None, vouched, **fills).raw_return == approx(after / 100 - 1)


@pytest.mark.parametrize(
    ("ticker", "after", "has_both_closes"), [("AAA", 40, False), ("AAA", 50, True), ("BTC-USD", 50, False)]
)
def test_any_other_fall_is_a_crash(root, ticker, after, has_both_closes):
    closes = [100, 100, *[after] * 4]
    write_prices(root, ticker, closes, **({"adj_close": closes} if has_both_closes else {}))
    assert outcome(root, ticker=ticker).raw_return == approx(after / 100 - 1)


def test_a_suspect_benchmark_holds_the_pick_too(root):
    write_prices(root, "AAA", [100] * 6)
    write_prices(root, "SPY", [500, 500, 5, 5, 5, 5])
    assert outcome(root).detail.startswith("SPY's close or fill on 2024-03-06")


def test_a_user_can_vouch_for_a_move(root):
    write_prices(root, "AAA", [100, 100, 1, 1, 1, 1])
    assert outcome(root).reason == "suspect prices"
    assert outcome(root, settings={"prices": {"vouched": {"aaa": ["2024-03-06"]}}}).raw_return == approx(
        -0.99
    )


def test_a_split_listed_late_withdraws_the_number_from_tables_log_and_lessons(root):
    log = DecisionLog(make_home(root))
    log.store_decision("AAA", "2024-03-04", "Rating: Buy")
    closes = [100, 100, 100, 100, 100, 20]
    write_prices(root, "AAA", closes, stock_splits=[0] * 6)
    assert log.resolve("AAA")[0]["raw_return"] == approx(-0.8)

    write_prices(root, "AAA", [*closes, 20], stock_splits=[0] * 6 + [5])
    assert rerun(root)["realized_returns"]["restated"] == 1
    assert [entry["pending"] for entry in log.load_entries()] == [True]
    assert log.get_past_context("AAA") == ""
    assert table(root, "lessons").empty


def test_a_corrected_close_is_restated_reported_and_learned_anew(root, caplog):
    log = DecisionLog(make_home(root))
    log.store_decision("AAA", "2024-03-04", "Rating: Buy")
    write_prices(root, "AAA", [100] * 5 + [110])
    rerun(root)
    write_prices(root, "AAA", [100] * 5 + [90])
    rerun(root)
    assert "2024-03-04:AAA from +10.00% to -10.00%" in caplog.text
    (entry,) = log.load_entries()
    assert entry["raw_return"] == approx(-0.1)
    assert "-10.0%" in entry["reflection"]
    assert table(root, "lessons").lesson_type.tolist() == ["negative"]


def test_a_rolling_file_keeps_the_old_bars_on_its_new_scale(root):
    write_prices(root, "AAA", [400, 404, 408, 412])
    outcome(root)
    write_prices(root, "AAA", [None, None, 102, 103, 104, 105])
    assert outcome(root).raw_return == approx(0.05)


@pytest.mark.parametrize(
    "later", [[None] * 4 + [104, 105], [None] * 3 + [103, 104, 105], [None, None, 102, 300, 104, 105]]
)
def test_deliveries_that_cannot_be_compared_are_not_trusted(root, later):
    write_prices(root, "AAA", [400, 404, 408, 412])
    outcome(root)
    write_prices(root, "AAA", later)
    assert outcome(root).reason == "suspect prices"


@pytest.mark.parametrize(
    ("name", "ticker", "index", "faults"),
    [
        ("4063-T-1d-bad-stock-split", "4063.T", "^N225", ["2023-03-29"]),
        ("AET-L-1d-100x-error", "AET.L", "^FTSE", ["2022-05-09", "2022-05-20"]),
        ("ALPHA-PA-1d-bad-stock-split", "ALPHA.PA", "^FCHI", ["2023-05-08", "2023-05-09"]),
    ],
)
def test_no_pick_resolves_across_a_real_fault(tmp_path, real_data, name, ticker, index, faults):
    results = {}
    for twin in ("", "-fixed"):
        root, source = tmp_path / f"home{twin}", real_data / "prices" / "faulty" / f"{name}{twin}.csv"
        days = sorted(pd.read_csv(source).Date.str[:10])
        write_prices(root, index, [100] * 60, days[0])
        shutil.copy(source, root / "prices" / f"{ticker}.csv")
        results[twin] = measured(root, *({"ticker": ticker, "date": day} for day in days[:-5]))
    faulty, repaired = results.values()
    assert (repaired.status == "resolved").all()
    crosses = repaired.apply(
        lambda row: any(str(row.entry_date) < day <= str(row.exit_date) for day in faults), axis=1
    )
    assert crosses.any()
    assert (faulty.reason[crosses] == "suspect prices").all()
    assert faulty.raw_return[~crosses].tolist() == approx(repaired.raw_return[~crosses].tolist(), abs=1e-6)


def test_nothing_in_the_us_prices_is_flagged(tmp_path, real_data):
    rows = measured(
        tmp_path, {"ticker": "CNC", "date": "2025-06-30"}, prices={"source": str(real_data / "prices" / "us")}
    )
    assert rows.raw_return[0] < -0.35
    assert suspect_prices(Home.open(tmp_path)).faults == 0


def test_indian_special_sessions_count_and_missing_index_days_are_not_filled(tmp_path, real_data):
    picks = [{"ticker": "INFY.NS", "date": day} for day in ("2017-10-12", "2017-12-22", "2019-10-18")]
    rows = measured(tmp_path, *picks, prices={"source": str(real_data / "prices" / "india")})
    assert str(rows.exit_date[0]) == "2017-10-19"  # the Diwali session, which the calendar lacks
    assert rows.detail[1:].tolist() == [
        f"the benchmark ^NSEI has no bar on {day}" for day in ("2018-01-01", "2019-10-27")
    ]


@pytest.mark.parametrize(
    ("ticker", "entry", "exit_price"), [("AAA", 400, 100), ("AAA", 612, 6.12), ("NOBARS", 612, 6.12)]
)
def test_fills_on_two_scales_are_suspect_until_vouched_for(root, ticker, entry, exit_price):
    write_prices(root, "AAA", [100] * 6)
    pick = {"ticker": ticker, "exit_date": "2024-03-08", "entry": entry, "exit_price": exit_price}
    assert outcome(root, **pick).reason == "suspect prices"
    vouched = {"prices": {"vouched": {ticker: ["2024-03-08"]}}}
    assert outcome(root, None, vouched, **pick).raw_return == approx(exit_price / entry - 1)


def test_a_refresh_forgets_a_bar_that_the_file_withdrew(root):
    write_prices(root, "AAA", [100] * 5 + [55])
    outcome(root)
    write_prices(root, "AAA", [100] * 5)
    update_prices(Home.open(root), refresh=True)
    assert outcome(root).reason == "exit bar missing"


def test_a_refresh_from_a_file_without_a_usable_close_keeps_the_stored_history(root):
    write_prices(root, "AAA", [100] * 5 + [110])
    outcome(root)
    write_prices(root, "AAA", [0] * 6)
    update_prices(Home.open(root), refresh=True)
    assert table(root, "price_histories").query("ticker == 'AAA'").close.tolist() == [100] * 5 + [110]
