"""A file that can be read in two ways gives the right result or a message, and never a guess."""

from datetime import date, datetime

import openpyxl
import pytest

from reflection_assets import InputError
from reflection_assets.decisions.step import update_decisions
from tests.support.exports import imported, profits, trades
from tests.support.homes import make_home, table

LEDGER = "Date,Symbol,Side,Qty,Price"
CRUDE = f"{LEDGER}\n2024-03-04,CL,Buy,2,78.5\n2024-03-05,CL,Sell,2,79"


@pytest.mark.parametrize(
    ("other", "results"),
    [
        ("", ["no multiplier"]),
        ("2024-03-06,ES,Buy,1,5000\n2024-03-07,KO,Buy,1,60", ["no multiplier", *["trade still open"] * 2]),
        ("2024-03-06,KC,Buy,1,180", ["no multiplier"] * 2),
        ("2024-03-06,KO,Buy,1,60", [1, "trade still open"]),
        ("2024-03-06,CLK4,Buy,1,78", [1, "trade still open"]),
    ],
)
def test_a_root_that_is_a_stock_too_is_one_only_among_stocks(tmp_path, other, results):
    assert profits(imported(make_home(tmp_path), f"{CRUDE}\n{other}")) == results


def test_either_advice_settles_such_a_root(tmp_path):
    for folder in ("future", "stock"):
        (detail,) = imported(make_home(tmp_path / folder), CRUDE, name="own.csv").detail
        assert "whether CL is the future or the stock" in detail
    as_future = imported(make_home(tmp_path / "future"), CRUDE.replace("CL", "/CL"), name="own.csv")
    as_stock = imported(make_home(tmp_path / "stock"), CRUDE.replace("CL", "NYSE:CL"), name="own.csv")
    assert (profits(as_future), profits(as_stock)) == ([1000], [1])


@pytest.mark.parametrize(("old", "new"), [("Qty", "Shares"), ("CL", "ZM"), (",2,", ",2.5,")])
def test_a_root_that_is_plainly_a_stock_is_not_held_back(tmp_path, old, new):
    assert imported(make_home(tmp_path), CRUDE.replace(old, new)).status.tolist() == ["resolved"]


@pytest.mark.parametrize(("column", "cells"), [("Amount", (-157, 158)), ("Exchange", ("NYSE", "NYSE"))])
def test_so_does_another_column(tmp_path, column, cells):
    lines = (f"{line},{cell}" for line, cell in zip(CRUDE.splitlines(), (column, *cells), strict=True))
    assert profits(imported(make_home(tmp_path), "\n".join(lines))) == [1]


@pytest.mark.parametrize(
    ("ticker", "header", "fee", "counts"),
    [
        ("AAPL", "Fee", "€4.90", False),
        ("AAPL", "Fee", "4.90 EUR", False),
        ("AAPL", "Fee (EUR)", "4.90", False),
        ("7203.T", "Fee", "$4.90", False),
        ("AAPL", "Fee", "¥4.90", False),
        ("AAPL", "Fee", "HK$4.90", False),
        ("0700.HK", "Fee", "US$4.90", False),
        ("7203.T", "Fee", "¥4.90", True),
        ("AAPL", "Fee", "$4.90", True),
        ("RY.TO", "Fee", "$4.90", True),
        ("SAP.DE", "Fee", "€4.90", True),
        ("SAP.DE", "Fee (EUR)", "4.90", True),
    ],
)
def test_a_fee_counts_only_in_the_currency_of_the_price(tmp_path, caplog, ticker, header, fee, counts):
    ledger = f"{LEDGER},{header}\n2024-03-04,{ticker},Buy,10,100,{fee}\n2024-03-05,{ticker},Sell,10,110,{fee}"
    results = imported(make_home(tmp_path), ledger)
    assert (profits(results), results.fees.notna().all()) == ([90.2 if counts else 100], counts)
    assert ("in another currency" in caplog.text) != counts


@pytest.mark.parametrize(
    ("ticker", "unit", "fee", "pnl", "currency"),
    [("SAP", " EUR", "4.90 EUR", 90.2, "EUR"), ("VOD.L", "", "£0.25", 0.5, "GBP")],
)
def test_the_marks_in_the_cells_give_the_currency(tmp_path, ticker, unit, fee, pnl, currency):
    fills = (f"2024-03-04,{ticker},Buy,10,100{unit},{fee}", f"2024-03-05,{ticker},Sell,10,110{unit},{fee}")
    results = imported(make_home(tmp_path), "\n".join([f"{LEDGER},Fee", *fills]))
    assert (profits(results), results.currency[0]) == ([pnl], currency)


DAYS = [date(2024, month, day) for month in (3, 4, 5) for day in (1, 8, 15, 22)]


def fills_on(days):
    return [[day, "AAA", ["Buy", "Sell"][number % 2], 10, 100 + number] for number, day in enumerate(days)]


def as_csv(rows):
    return "\n".join([LEDGER, *(",".join(map(str, row)) for row in rows)])


def misread(day, spelling):
    """What a spreadsheet that expects the other order makes of a date."""
    return datetime(day.year, day.day, day.month) if day.day <= 12 else f"{day:{spelling}}"


def save_workbook(path, rows, header=LEDGER):
    workbook = openpyxl.Workbook()
    for row in [header.split(","), *rows]:
        workbook.active.append(row)
    workbook.save(path)
    return path


@pytest.mark.parametrize("spelling", ["%d/%m/%Y", "%m/%d/%Y"])
@pytest.mark.parametrize("order", [1, -1])
def test_dates_that_a_spreadsheet_has_swapped_are_read_as_they_were(tmp_path, spelling, order):
    home = make_home(tmp_path)
    rows = fills_on([misread(day, spelling) for day in DAYS])[::order]
    update_decisions(home, [save_workbook(tmp_path / "copy.xlsx", rows)])
    assert sorted(table(tmp_path, "fills").date) == DAYS
    assert profits(imported(home, as_csv(fills_on(DAYS)))) == [10] * 6


def test_they_are_refused_where_the_order_of_the_rows_proves_nothing(tmp_path):
    rows = fills_on([misread(day, "%d/%m/%Y") for day in DAYS])
    path = save_workbook(tmp_path / "copy.xlsx", [*rows[::2], *rows[1::2]])
    with pytest.raises(InputError, match=r"copy.xlsx.*row 2.*day and month swapped"):
        update_decisions(make_home(tmp_path), [path])


def test_a_file_that_only_mixes_two_spellings_keeps_its_dates(tmp_path):
    typed = [day if day.day <= 12 else f"{day:%d/%m/%Y}" for day in DAYS]
    imported(make_home(tmp_path), as_csv(fills_on(typed)))
    assert sorted(table(tmp_path, "fills").date) == DAYS


JOURNAL = "Symbol,Side,Qty,Entry Price,Exit Price,Entry Date,Exit Date\nAAA,Long,10,100,101,{},{}"


@pytest.mark.parametrize("text", [JOURNAL.format, lambda *days: as_csv(fills_on(days))])
def test_a_copy_with_every_date_swapped_doubles_nothing(tmp_path, text):
    home = make_home(tmp_path)
    imported(home, text("2024-03-04", "2024-03-08"), name="own.csv")
    with pytest.raises(
        InputError, match=r"copy.csv, row 2: its AAA of 2024-04-03 is stored already, from own.csv"
    ):
        imported(home, text("2024-04-03", "2024-08-03"), name="copy.csv")
    assert profits(trades(home)) == [10]
    assert profits(imported(home, text("2024-04-04", "2024-04-08"))) == [10, 10]


def test_the_exits_are_swapped_back_with_the_entries(tmp_path):
    exits = [date(2024, 6, 12 - number % 5) for number in range(len(DAYS))]
    rows = [
        ["AAA", "Long", 10, 100, 101, misread(entered, "%d/%m/%Y"), misread(exited, "%d/%m/%Y")]
        for entered, exited in zip(DAYS, exits, strict=True)
    ]
    home = make_home(tmp_path)
    update_decisions(home, [save_workbook(tmp_path / "copy.xlsx", rows, JOURNAL.splitlines()[0])])
    stored = trades(home)
    assert (stored.date.tolist(), stored.exit_date.tolist()) == (DAYS, exits)


def test_a_file_that_grew_until_its_swap_shows_doubles_nothing(tmp_path):
    days = [date(2024, 3, day) for day in (4, 5, 6, 7, 14, 15, 18, 19)]
    rows = fills_on([misread(day, "%d/%m/%Y") for day in days])
    home = make_home(tmp_path)
    update_decisions(home, [save_workbook(tmp_path / "own.xlsx", rows[:4])])
    with pytest.raises(InputError, match=r"remove --file own.xlsx"):
        update_decisions(home, [save_workbook(tmp_path / "own.xlsx", rows)])
    assert profits(trades(home)) == [10, 10]


def test_one_purchase_a_month_later_and_a_few_typed_dates_are_no_swap(tmp_path):
    home = make_home(tmp_path)
    purchases = (f"{LEDGER}\n{day},SWVXX,Buy,500,1" for day in ("2024-01-02", "2024-02-01"))
    assert len(imported(home, *purchases)) == 2
    picks = "date,ticker,rating\n2024-05-02,A,Buy\n03/15/2024,B,Buy\n04/22/2024,C,Buy"
    assert imported(home, picks).date.max() == date(2024, 5, 2)


def test_a_side_in_full_width_letters_is_read(tmp_path):
    assert profits(imported(make_home(tmp_path), as_csv(fills_on(DAYS[:2])).replace("Buy", "Ｂｕｙ"))) == [10]
