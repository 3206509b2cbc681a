"""27,214 real analyst ratings on real prices, against a calculation that shares no code with ours."""

import csv
from bisect import bisect_left
from functools import cache

import pytest
from pytest import approx

from reflection_assets.domain.clock import cutoff, seconds
from reflection_assets.pipeline.runs import run_core
from tests.support.homes import EVERY_SWITCH, make_home, stored_bytes, table
from tests.support.markets import current_context


@pytest.fixture(scope="module")
def home(tmp_path_factory, real_data):
    prices = {"source": str(real_data / "prices" / "us")}
    made = make_home(tmp_path_factory.mktemp("ratings"), prices=prices, review_agent=EVERY_SWITCH)
    run_core(made, [real_data / "picks" / "analyst_ratings.csv"])
    return made


def test_every_return_equals_a_row_by_row_calculation(home, real_data):
    @cache
    def closes(ticker):
        path = real_data / "prices" / "us" / f"{ticker}.csv"
        rows = csv.DictReader(path.read_text().splitlines()) if path.exists() else []
        by_day = {row["Date"]: float(row["Close"]) for row in rows}
        return by_day, sorted(by_day)

    expected = {}
    for row in csv.DictReader((real_data / "picks" / "analyst_ratings.csv").read_text("utf-8").splitlines()):
        (stock, days), spy = closes(row["ticker"]), closes("SPY")[0]
        entry = bisect_left(days, row["rating_date"])
        if entry + 5 < len(days) and row["rating_date"] >= "2016-12-31":
            first, last = days[entry], days[entry + 5]
            raw = stock[last] / stock[first] - 1
            key = (row["rating_date"], row["ticker"], row["analyst_firm"])
            expected[key] = (raw, raw - (spy[last] / spy[first] - 1))

    rows = table(home.root, "realized_returns")
    resolved, pending = rows[rows.status == "resolved"], rows[rows.status == "pending"]
    assert (len(rows), len(resolved), len(expected)) == (27_214, 20_761, 20_761)
    wanted = [expected[str(row.date), row.ticker, row.source] for row in resolved.itertuples()]
    assert resolved.raw_return.tolist() == approx([raw for raw, _ in wanted], abs=1e-9)
    assert resolved.alpha.tolist() == approx([alpha for _, alpha in wanted], abs=1e-9)
    assert set(pending.reason) == {"no prices", "entry bar missing", "exit bar missing"}
    assert pending.raw_return.isna().all()
    assert len(table(home.root, "reflections")) == 20_761


def test_a_second_run_changes_nothing(home, real_data):
    before = stored_bytes(home.root)
    assert (
        run_core(home, [real_data / "picks" / "analyst_ratings.csv"])["decision_entries"]["already_known"]
        == 27_214
    )
    assert stored_bytes(home.root) == before


@pytest.mark.parametrize(
    ("day", "regime"), [("2020-03-16", "volatile"), ("2023-12-19", "trending"), ("2023-04-28", "ranging")]
)
def test_spys_regime_after_the_close(home, day, regime):
    found = current_context(home, "SPY", seconds(cutoff(f"{day}T16:00", "America/New_York")))
    assert (str(found.bar_date), found.regime) == (day, regime)


def test_the_lessons_are_few_distinct_and_balanced(home):
    lessons = table(home.root, "lessons").query("active")
    assert 50 < len(lessons) <= 200
    assert lessons.text.is_unique
    assert (lessons.lesson_type == "positive").sum() <= 0.7 * (lessons.lesson_type != "unknown").sum()
