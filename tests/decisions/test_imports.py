"""What the columns of a table of picks are taken to mean."""

import csv
import json
from datetime import UTC, date, datetime

import pytest

from reflection_assets.config.settings import ImportSettings
from reflection_assets.decisions.imports.picks import read_picks
from reflection_assets.errors import InputError


@pytest.fixture
def read(tmp_path):
    def read(*lines, **chosen):
        (tmp_path / "picks.csv").write_text("\n".join(lines) + "\n", encoding="utf-8")
        return read_picks(tmp_path / "picks.csv", ImportSettings(**chosen), "picks.csv")

    return read


@pytest.fixture
def read_column(read):
    """Buys of NVDA that differ in one column."""

    def read_column(header, *cells, **chosen):
        fixed = {"date": "2024-03-04", "ticker": "NVDA", "rating": "Buy"}
        fixed.pop(header, None)
        return read(
            ",".join([*fixed, header]), *(",".join([*fixed.values(), cell]) for cell in cells), **chosen
        )

    return read_column


def column(picks, name):
    return picks.rows[name].to_pylist()


def test_day_and_month_are_never_guessed(read_column):
    with pytest.raises(InputError, match=r"row 2: date '03/04/2024' .* imports\.day_first"):
        read_column("date", "03/04/2024", "04/03/2024")
    assert column(read_column("date", "03/04/2024", "25/03/2024"), "date")[0] == date(2024, 4, 3)
    assert column(read_column("date", "03/04/2024", "3/25/2024"), "date")[0] == date(2024, 3, 4)
    assert column(read_column("date", "03/04/2024", day_first=True), "date") == [date(2024, 4, 3)]
    assert column(read_column("date", "03/04/2024", day_first=False), "date") == [date(2024, 3, 4)]


def test_a_file_with_both_orders(read_column):
    with pytest.raises(InputError, match=r"day first, but .* month first"):
        read_column("date", "25/03/2024", "03/26/2024")
    picks = read_column("date", "25/03/2024", "03/26/2024", day_first=True)
    assert (column(picks, "date"), [row.row for row in picks.rejected]) == ([date(2024, 3, 25)], [3])


def test_a_file_that_disproves_the_setting_says_so(read_column):
    picks = read_column("date", "03/04/2024", "03/25/2024", day_first=True)
    assert column(picks, "date")[0] == date(2024, 3, 4)
    assert "in spite of imports.day_first" in picks.warnings[0]


def test_a_time_gives_the_date_at_the_exchange(read):
    picks = read(
        "date,ticker,rating", "2024-03-04T23:30Z,NVDA,Buy", "2024-03-04T23:30Z,7203.T,Buy", "2024-03-04,A,Buy"
    )
    assert column(picks, "decision_id") == ["2024-03-04:NVDA", "2024-03-05:7203.T", "2024-03-04:A"]
    assert column(picks, "time") == [datetime(2024, 3, 4, 23, 30, tzinfo=UTC)] * 2 + [None]
    assert picks.warnings == []


def test_a_time_with_no_offset(read_column):
    local, utc = (read_column("date", "2024-03-05 01:00", timezone=zone) for zone in [None, "UTC"])
    assert column(local, "time") == [datetime(2024, 3, 5, 6, tzinfo=UTC)]
    assert "imports.timezone" in local.warnings[0]
    assert (column(utc, "date"), utc.warnings) == ([date(2024, 3, 4)], [])


def test_midnight_throughout_is_a_bare_date(read_column):
    picks = read_column("date", "2024-03-04 00:00:00+00:00", "2024-03-05 00:00:00", timezone="UTC")
    assert column(picks, "date") == [date(2024, 3, 4), date(2024, 3, 5)]
    assert column(picks, "time") == [None, None]


def test_a_separate_time_column(read_column):
    picks = read_column("Time", "5:00 PM", "22:00 UTC", "2024-03-04 17:00", "", "late", "2025-01-01 10:00")
    assert column(picks, "time") == [datetime(2024, 3, 4, 22, tzinfo=UTC)] * 3 + [None] * 3
    assert "row 6: Time 'late' (and 1 more)" in picks.warnings[0]


def test_bad_rows_are_rejected_and_the_rest_go_on(read):
    picks = read(
        "date,ticker,rating,holding days,exit date",
        "2024-02-30,A,Buy,,",
        ",B,Buy,,",
        "2024-03-04,N/A,Buy,,",
        "2024-03-04,Big Company,Buy,,",
        "2024-03-04,C,Buy,2.5,",
        "2024-03-04,D,Buy,,2024-03-01",
        "1024-03-04,E,Buy,,",
        ",F,,,",
        "2024-03-04,TOTAL,Buy,10d,open",
    )
    assert (column(picks, "ticker"), column(picks, "holding_days")) == (["TOTAL"], [10])
    causes = ["not a date", "date is missing", "ticker is missing", "not a ticker", "whole number", "before"]
    causes += ["not a date", "date is missing"]
    assert [row.row for row in picks.rejected] == list(range(2, 10))
    assert all(cause in row.cause for cause, row in zip(causes, picks.rejected, strict=True))
    assert picks.rejected[0].content.startswith("2024-02-30, A, Buy")


def test_a_file_of_bad_rows_only(read):
    picks = read("date,ticker,rating,conviction,note", "soon,?,Buy,8,x")
    assert (len(picks.rows), len(picks.rejected)) == (0, 1)


def test_an_unreadable_rating_is_review(read_column):
    picks = read_column("rating", "Outperform", "Mixed", "", default_rating="Buy")
    assert column(picks, "rating") == ["Overweight", "REVIEW", "REVIEW"]
    assert column(picks, "rating_as_typed") == ["Outperform", "Mixed", None]
    assert "row 3: rating 'Mixed' (and 1 more)" in picks.warnings[0]


def test_look_alike_columns_go_to_extra(read):
    picks = read(
        "rating_id,GradeDate,ticker,fromGrade,toGrade,action,priorPriceTarget,Stop %,Why",
        '7,2024-03-04,NVDA,Sell,Buy,up,90,5,"a ""b""\tc"',
    )
    assert (column(picks, "rating"), column(picks, "target"), column(picks, "stop")) == (
        ["Buy"],
        [None],
        [None],
    )
    assert json.loads(column(picks, "extra")[0]) == {
        **{"rating_id": "7", "fromGrade": "Sell", "action": "up"},
        **{"priorPriceTarget": "90", "Stop %": "5", "Why": 'a "b"\tc'},
    }


def test_brackets_that_change_the_meaning_count(read):
    picks = read("date,ticker,Rating (prior),New Rating", "2024-03-04,NVDA,Sell,Buy")
    assert column(picks, "rating") == ["Buy"]


def test_a_files_own_words_for_ratings(read):
    lines = ["date,ticker,rating", "2024-03-04,A,Bullish", "2024-03-04,B,0", "2024-03-04,C,Hold"]
    picks = read(*lines, ratings={"bullish": "long", 0: "Sell"})
    assert (column(picks, "rating"), picks.warnings) == (["Buy", "Sell", "Hold"], [])


def test_action_is_the_rating_only_if_it_holds_ratings(read):
    assert column(read("date,ticker,action", "2024-03-04,NVDA,sell"), "rating") == ["Sell"]
    with pytest.raises(InputError, match=r"no rating column.*imports\.default_rating"):
        read("date,ticker,action", "2024-03-04,NVDA,reit")
    assert column(read("date,ticker", "2024-03-04,NVDA", default_rating="long"), "rating") == ["Buy"]


@pytest.mark.parametrize(
    "lines",
    [
        ["Date,Ticker,Shares Bought,Shares Sold", "2024-03-04,NVDA,5,"],
        ["Date,Symbol,Quantity", "2024-03-04,NVDA,5", "2024-03-08,NVDA,-5"],
        ["Date,Symbol,Buy Price,Sell Price", "2024-03-04,NVDA,850,", "2024-03-08,NVDA,,875"],
    ],
)
def test_a_ledger_without_prices_or_quantities_is_refused_even_with_a_default_rating(read, lines):
    with pytest.raises(InputError, match="ledger of fills"):
        read(*lines, default_rating="Buy")


def test_exit_is_a_target_only_without_an_exit_date(read, read_column):
    assert column(read_column("Exit", "120"), "target") == [120]
    closed = read("date,ticker,side,qty,entry,exit,exit date", "2024-03-04,NVDA,Buy,5,100,120,2024-03-08")
    assert (column(closed, "target"), column(closed, "exit_price")) == ([None], [120])


def test_an_unreadable_fill_rejects_its_row(read):
    picks = read("date,ticker,rating,entry,exit_price,exit_date", "2024-03-04,A,Buy,100,tbd,2024-03-08")
    assert [row.cause for row in picks.rejected] == ["exit_price 'tbd' is not a price"]


def test_a_level_that_is_absent_or_unreadable(read_column):
    picks = read_column("target", "0", "#N/A", "100-120", "-5", "120")
    assert column(picks, "target") == [None, None, None, None, 120]
    assert column(picks, "extra") == [None, None, '{"target": "100-120"}', '{"target": "-5"}', None]
    assert "row 4: target '100-120' (and 1 more)" in picks.warnings[0]


@pytest.mark.parametrize(
    ("header", "cells", "expected"),
    [
        ("conviction", ["0.8", "1", ""], [0.8, 1, None]),
        ("conviction", ["8", "1", "70%", "3/5"], [0.8, 0.1, 0.7, 0.6]),
        ("conviction", ["80", "65", "5"], [0.8, 0.65, 0.05]),
        ("Conviction (1-5)", ["4", "1"], [0.8, 0.2]),
        ("Confidence %", ["8", "4"], [0.08, 0.04]),
    ],
)
def test_the_column_decides_the_scale_of_conviction(read_column, header, cells, expected):
    picks = read_column(header, *cells)
    assert (column(picks, "conviction"), picks.warnings) == (expected, [])


@pytest.mark.parametrize("cells", [["4", "2"], ["0.8", "8"], ["8", "7", "15"]])
def test_an_unclear_scale_is_not_guessed(read_column, cells):
    picks = read_column("conviction", *cells)
    assert column(picks, "conviction") == [None] * len(cells)
    assert "unclear scale" in picks.warnings[0]


def test_regimes_and_lessons(read_column):
    assert column(read_column("Regime", "Trending", "bull", ""), "regime") == ["trending", None, None]
    assert column(read_column("lessons_shown", '"L-1, L-2 L-3"', ""), "lessons_shown") == [
        ["L-1", "L-2", "L-3"],
        None,
    ]


@pytest.mark.parametrize("columns", [{"ticker": "wkn name"}, {"WKN Name": "Ticker"}])
def test_the_users_own_headers(read, columns):
    picks = read("date,code,WKN_Name,rating", "2024-03-04,17,NVDA,Buy", columns=columns)
    assert (column(picks, "ticker"), column(picks, "extra")) == (["NVDA"], ['{"code": "17"}'])


def test_faulty_headers_and_settings(read, read_column):
    with pytest.raises(InputError, match=r"imports\.columns: 'tickr' .* Did you mean ticker"):
        read_column("x", "1", columns={"tickr": "x"})
    with pytest.raises(InputError, match=r"imports\.default_rating: 'Maybe'"):
        read_column("x", "1", default_rating="Maybe")
    with pytest.raises(InputError, match="2 different columns headed 'rating'"):
        read_column("Rating", "Sell")
    with pytest.raises(InputError, match=r"no ticker column.*imports\.columns"):
        read("date,company,rating", "2024-03-04,Nvidia,Buy")


def read_real(real_data, name, **chosen):
    return read_picks(real_data / "picks" / name, ImportSettings(**chosen), name)


def test_real_analyst_ratings(real_data):
    picks = read_real(real_data, "analyst_ratings.csv")
    with (real_data / "picks" / "analyst_ratings.csv").open(encoding="utf-8") as file:
        typed = [
            f"{row['rating_date']}:{row['ticker']}:{row['analyst_firm']}" for row in csv.DictReader(file)
        ]
    assert len(typed) == 27_214
    assert (column(picks, "decision_id"), picks.rejected, picks.warnings) == (typed, [], [])


def test_real_upgrades(real_data):
    six = read_real(real_data, "upgrades_downgrades_6tickers.csv", timezone="UTC")
    unread = [row["rating_as_typed"] for row in six.rows.to_pylist() if row["rating"] == "REVIEW"]
    assert (len(six.rows), len(unread), set(unread)) == (4165, 7, {None, "Mixed"})
    assert column(six, "time")[0] == datetime(2025, 1, 31, 19, 45, 59, tzinfo=UTC)
    google = read_real(real_data, "upgrades_downgrades_GOOGL.csv")
    assert (len(google.rows), column(google, "target")[0]) == (921, 300)
    assert 0 not in column(google, "target")
    assert "imports.timezone" in google.warnings[0]


def test_real_files_that_need_a_word(real_data):
    for name, cause in {
        "journal_without_ratings.csv": r"imports\.default_rating",
        "broker_calls_without_tickers.csv": "no ticker column",
    }.items():
        with pytest.raises(InputError, match=cause):
            read_real(real_data, name)
    first = read_real(real_data, "journal_without_ratings.csv", default_rating="Buy").rows.to_pylist()[0]
    assert (first["entry"], first["stop"], first["target"]) == (282.55, 262.77, 341.89)
