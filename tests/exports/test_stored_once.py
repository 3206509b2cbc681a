"""One fill or trade is stored once, however it comes again."""

import sqlite3
from contextlib import closing

import numpy as np
import pandas as pd
import pytest

from reflection_assets.decisions.ledger.books import Books
from reflection_assets.decisions.rejections import open_rejections
from reflection_assets.decisions.step import update_decisions
from reflection_assets.storage.tables import StoredTable
from tests.support.commands import command
from tests.support.exports import imported, profits, totals, trades
from tests.support.homes import make_home, table

LEDGER = pd.DataFrame(
    {
        "Time": ["2024-03-04 09:40:11", "2024-03-04 10:10:42"],
        "Symbol": "ACME",
        "Side": ["Buy", "Sell"],
        "Quantity": 100,
        "Price": [20.123456789012, 25.123456789012],
        "Commission": 1,
        "Order ID": ["0012345678901234567", "0012345678901239999"],
    }
)
JOURNAL = pd.DataFrame(
    {
        "Entry Time": ["2024-03-04 09:40:11"],
        "Exit Time": "2024-03-04 10:10:42",
        "Symbol": "ACME",
        "Side": "Long",
    }
).assign(**{"Quantity": 100, "Entry Price": 20, "Exit Price": 25, "Commission": 2})


def csv(rows):
    return rows.to_csv(index=False)


def with_times(rows, spelling):
    return rows.assign(
        **{name: pd.to_datetime(rows[name]).dt.strftime(spelling) for name in rows if "Time" in name}
    )


AGAIN = {
    "no seconds": lambda rows: with_times(rows, "%d %b %Y %H:%M"),
    "dates only": lambda rows: with_times(rows, "%Y-%m-%d"),
    "an account": lambda rows: rows.assign(Account="Main"),
    "a currency": lambda rows: rows.assign(Currency="USD"),
    "no fees": lambda rows: rows.drop(columns="Commission"),
    "pasted twice": lambda rows: pd.concat([rows, rows]),
    "fewer digits": lambda rows: rows.round(8),
    "ids in a cell": lambda rows: rows.assign(
        **{"Order ID": ["12345678901234500", "12345678901239900"][: len(rows)]}
    ),
    "rounded ids": lambda rows: rows.assign(**{"Order ID": "1.23457E+16"}),
}


@pytest.mark.parametrize("order", [1, -1])
@pytest.mark.parametrize("way", AGAIN)
@pytest.mark.parametrize("rows", [LEDGER, JOURNAL], ids=["ledger", "journal"])
def test_the_same_trade_in_another_export(tmp_path, rows, way, order):
    home = make_home(tmp_path)
    first, second = [csv(rows), csv(AGAIN[way](rows))][::order]
    ids = imported(home, first)["decision_id"].tolist()
    results = imported(home, second)
    assert (profits(results), results["decision_id"].tolist()) == ([498], ids)
    assert not len(open_rejections(home))


def test_equal_fills_that_stand_together_are_so_many_and_a_pasted_block_without_ids_waits(tmp_path):
    bare = LEDGER.drop(columns="Order ID")
    assert profits(imported(make_home(tmp_path / "a"), csv(bare.iloc[[0, 0, 1, 1]]))) == [498, 498]
    assert profits(imported(home := make_home(tmp_path / "b"), csv(bare.iloc[[0, 1, 0, 1]]))) == [498]
    assert [row["row"] for row in open_rejections(home).to_pylist()] == [4, 5]


def test_a_pasted_block_that_had_ended_between_equal_fills(tmp_path):
    rows = LEDGER.iloc[[0, 1, 0, 1, 1]].assign(Quantity=[200, 100, 200, 100, 100], Commission=0)
    assert profits(imported(make_home(tmp_path), csv(rows))) == [1000]


def test_fills_that_differ_only_in_their_ids_wait(tmp_path):
    renumbered = LEDGER.assign(**{"Order ID": [1, 2]})
    assert profits(imported(home := make_home(tmp_path), csv(LEDGER), csv(renumbered))) == [498]
    assert "another id" in open_rejections(home)["cause"][0].as_py()


@pytest.mark.parametrize("order", [1, -1])
@pytest.mark.parametrize("has_ids", [True, False])
def test_an_order_that_was_still_filling(tmp_path, has_ids, order):
    head = "Time,Symbol,Side,Filled Qty,Price,Status,Order ID\n"
    part = head + f"2024-03-04 10:00:05,ACME,Buy,40,20,Partially Filled,{'7' * has_ids}"
    whole = head + f"2024-03-04 10:07:31,ACME,Buy,100,20.01,Filled,{'7' * has_ids}"
    assert imported(make_home(tmp_path), *[part, whole][::order])["size"].tolist() == [100]


@pytest.mark.parametrize("rows", [LEDGER, LEDGER.drop(columns="Order ID")], ids=["ids", "no ids"])
def test_a_new_export_corrects_a_price(tmp_path, rows):
    corrected = csv(rows.assign(Price=[rows["Price"][0], 26.123456789012]))
    assert profits(imported(home := make_home(tmp_path), csv(rows), corrected)) == [498]
    assert profits(imported(home, corrected, replace=True)) == [598]


def test_exports_that_part_within_a_second_hold_two_fills(tmp_path):
    rows = LEDGER.drop(columns="Order ID").iloc[[0, 1, 1]].assign(Quantity=[100, 50, 50], Price=[20, 25, 26])
    assert profits(imported(make_home(tmp_path), csv(rows[:2]), csv(rows[2:]))) == [547]


@pytest.mark.parametrize("order", [1, -1])
def test_one_export_lists_an_order_and_another_its_executions(tmp_path, order):
    orders = LEDGER.assign(Price=[20, 25])
    executions = orders.iloc[[0, 0, 1]].assign(
        Quantity=[50, 50, 100], Price=[19.9, 20.1, 25], Commission=[0.5, 0.5, 1]
    )
    assert profits(imported(make_home(tmp_path), *[csv(orders), csv(executions)][::order])) == [498]


def test_a_file_that_lists_an_order_while_it_fills_and_when_it_is_whole(tmp_path):
    rows = """
Time,Symbol,Side,Filled Qty,Price,Status,Order ID
2024-03-04 10:00:05,ACME,Buy,40,20,Partially Filled,7
2024-03-04 10:07:31,ACME,Buy,100,20.5,Filled,7
2024-03-05 10:00:00,ACME,Sell,100,25,Filled,8
"""
    assert profits(imported(make_home(tmp_path), rows)) == [450]


PAIRS = """symbol,buyFillId,sellFillId,qty,buyPrice,sellPrice,pnl,boughtTimestamp,soldTimestamp
MNQH4,11,10,1,18016.25,18010.75,$(11.00),03/14/2024 16:06:50,03/14/2024 16:06:03
MNQH4,12,10,2,18016.50,18010.75,$(23.00),03/14/2024 16:06:50,03/14/2024 16:06:03
""".splitlines()


@pytest.mark.parametrize("exports", [[[1, 2]], [[2], [1, 2]], [[1], [2]], [[1, 2, 1, 2]]])
def test_an_entry_that_a_broker_lists_once_for_each_exit(tmp_path, exports):
    texts = ["\n".join(PAIRS[row] for row in [0, *rows]) for rows in exports]
    assert sorted(profits(imported(make_home(tmp_path), *texts))) == [-23, -11]


PARTS = [
    "Ticker,Side,Entry Date,Entry Price,Exit Date,Exit Price,Shares",
    "ACME,Long,2024-03-04,170,2024-03-08,175,50",
    "ACME,Long,2024-03-04,170,2024-03-12,180,50",
]


@pytest.mark.parametrize("saves", [[[1, 2]], [[2, 1, 2]], [[1], [1, 2]], [[2], [1, 2]], [[1, 2], [2, 1]]])
def test_a_journals_position_that_was_closed_in_parts(tmp_path, saves):
    home = make_home(tmp_path)
    texts = ["\n".join(PARTS[row] for row in [0, *rows]) for rows in saves]
    assert sorted(profits(imported(home, *texts, name="journal.csv"))) == [250, 500]
    assert not len(open_rejections(home))


def test_a_journals_changed_exit_is_a_correction_and_no_further_part(tmp_path):
    before, after = (f"{PARTS[0]}\n{row}" for row in PARTS[1:])
    assert profits(imported(home := make_home(tmp_path), before, after, name="journal.csv")) == [250]
    assert profits(imported(home, after, name="journal.csv", replace=True)) == [500]


def test_a_file_that_is_overwritten_with_other_fills_keeps_the_earlier_ones(tmp_path):
    head = "Date,Symbol,Side,Quantity,Price\n"
    first = head + "2024-03-04,ACME,Buy,10,100\n2024-03-05,ACME,Sell,10,105"
    second = head + "2024-03-04,BOLT,Buy,10,100\n2024-03-08,BOLT,Sell,10,90"
    assert profits(imported(make_home(tmp_path), first, second, name="today.csv")) == [50, -100]


@pytest.mark.parametrize("logged_on", ["2024-03-04", "2024-03-03"])
def test_a_logged_trade_that_was_filled_in_two_orders_counts_once(tmp_path, logged_on):
    home = make_home(tmp_path)
    command(tmp_path, "add", "ACME", "Buy", "A gap.", "--date", logged_on, "--entry", 20, "--size", 100)
    command(tmp_path, "close", "ACME", 25, "--exit-date", "2024-03-05")
    rows = """
Time,Symbol,Side,Quantity,Price,Order ID
2024-03-04 10:00:15,ACME,Buy,60,20,1
2024-03-04 10:05:15,ACME,Buy,40,20.02,2
2024-03-05 10:00:00,ACME,Sell,100,25,3
"""
    results = imported(home, rows)
    assert totals(results) == {"USD": 499.2}
    assert results["text"].str.endswith("A gap.").sum() == 1


def test_a_later_export_adds_columns_and_a_commission_that_was_zero(tmp_path):
    first, later = LEDGER.assign(Commission=0, Setup="gap"), LEDGER.assign(Mood="calm")
    results = imported(make_home(tmp_path), csv(first), csv(later))
    assert (profits(results), results["extra"].item()) == ([498], '{"Setup": "gap", "Mood": "calm"}')


@pytest.mark.parametrize("order", [1, -1])
def test_an_export_of_rebates_alone_gives_the_same_in_any_order(tmp_path, order):
    whole = LEDGER.assign(Commission=[2, -0.4])
    assert profits(imported(make_home(tmp_path), *[csv(whole), csv(whole[1:])][::order])) == [498.4]


def test_an_account_is_one_in_any_case_and_where_an_earlier_export_names_none(tmp_path):
    spelled = LEDGER.assign(Account=["Main", "MAIN"])
    assert profits(imported(make_home(tmp_path / "a"), csv(spelled[:1]), csv(spelled[1:]))) == [498]
    other = LEDGER.assign(Symbol="BOLT")
    exports = [
        pd.concat([LEDGER[:1], other[1:].assign(Side="Buy")]),
        pd.concat([LEDGER[1:], other[1:].assign(Side="Buy")]).assign(Account="Main"),
    ]
    assert profits(imported(make_home(tmp_path / "b"), *map(csv, exports))) == [498, "trade still open"]


@pytest.mark.parametrize("rows", [LEDGER, JOURNAL], ids=["ledger", "journal"])
def test_a_ticker_that_is_mended_in_its_file(tmp_path, rows):
    typed = [csv(rows.assign(Symbol=ticker)) for ticker in ("APPL", "AAPL")]
    results = imported(make_home(tmp_path), *typed, name="trades.csv")
    assert results[["ticker", "pnl"]].values.tolist() == [["AAPL", pytest.approx(498)]]


@pytest.mark.parametrize("ledger_first", [False, True])
@pytest.mark.parametrize("known_by", [["--trade-id", "0012345678901234567"], []])
def test_a_trade_that_was_logged_by_hand_keeps_its_thesis_and_takes_the_exports_figures(
    tmp_path, known_by, ledger_first
):
    home = make_home(tmp_path)
    if ledger_first:
        imported(home, csv(LEDGER), name="fills.csv")
    words = ["--date", "2024-03-04", "--entry", 20.1, "--size", 100, "--field", "setup=gap", "--source", "me"]
    command(tmp_path, "add", "ACME", "Buy", "A gap.", *words, *known_by)
    if not ledger_first:
        command(tmp_path, "close", "ACME", 25, "--exit-date", "2024-03-04")
    results = imported(home, csv(LEDGER), name="fills.csv")

    assert results[["source", "extra"]].values.tolist() == [["me", '{"setup": "gap"}']]
    assert results["text"].item().endswith("A gap.")
    assert (profits(results), len(open_rejections(home))) == ([498], 0)
    command(tmp_path, "remove", "--file", "fills.csv")
    assert profits(trades(home)) == ["trade still open" if ledger_first else 490]
    assert not len(open_rejections(home))


def test_a_sale_closes_the_lot_that_was_closed_by_hand(tmp_path):
    head = "Time,Symbol,Side,Quantity,Price\n"
    home = make_home(tmp_path)
    imported(home, head + "2024-03-04 10:00,ACME,Buy,10,100\n2024-03-05 10:00,ACME,Buy,10,105")
    command(tmp_path, "close", "ACME", 110, "--entry", 105, "--exit-date", "2024-03-06")
    assert profits(imported(home, head + "2024-03-06 10:00,ACME,Sell,10,110.5")) == ["trade still open", 55]
    assert profits(imported(home, head + "2024-03-07 10:00,ACME,Sell,10,120")) == [200, 55]


def test_a_bots_open_trade_is_followed_when_it_averages_down(tmp_path):
    def database(name, amount, rate, close_date=None, close_rate=None, profit=None):
        with closing(sqlite3.connect(tmp_path / name)) as bot:
            row = {"id": 1, "pair": "ETH/USDT", "strategy": "Dips", "open_date": "2024-03-04 10:00:00"}
            row |= {"amount": amount, "open_rate": rate, "is_open": not close_date, "close_date": close_date}
            pd.DataFrame([row | {"close_rate": close_rate, "close_profit_abs": profit}]).to_sql("trades", bot)
        update_decisions(home, [tmp_path / name])
        return trades(home)

    home = make_home(tmp_path)
    database("1.sqlite", 1, 2000)
    assert database("2.sqlite", 2, 1950)[["size", "entry"]].values.tolist() == [[2, 1950]]
    assert profits(database("3.sqlite", 3, 1900, "2024-03-05 10:00:00", 2000, 295)) == [295]
    assert profits(database("4.sqlite", 2, 1950)) == [295]
    assert not len(open_rejections(home))


class Killed(BaseException):
    pass


def dying_at(monkeypatch, number):
    """Lets so many parts be written."""
    write_part, writes = StoredTable.write_part, iter(range(number))

    def write_or_die(self, part, rows):
        if next(writes, None) is None:
            raise Killed
        return write_part(self, part, rows)

    monkeypatch.setattr(StoredTable, "write_part", write_or_die)


THREE_BOOKS = csv(
    pd.concat([LEDGER.assign(Symbol=ticker) for ticker in ("ACME", "BOLT", "NVDA")]).sort_values("Time")
)


@pytest.mark.parametrize("writes", range(6))
def test_the_next_run_finishes_an_import_or_a_removal_that_was_killed(tmp_path, monkeypatch, writes):
    home = make_home(tmp_path)
    with monkeypatch.context() as patch, pytest.raises(Killed):
        dying_at(patch, writes)
        imported(home, THREE_BOOKS, name="fills.csv")
    update_decisions(home)
    assert profits(trades(home)) == [498] * 3

    with monkeypatch.context() as patch, pytest.raises(Killed):
        dying_at(patch, writes)
        command(tmp_path, "remove", "--file", "fills.csv")
    update_decisions(home)
    assert (len(trades(home)), Books(home).buckets()) == (0, [])


MULTIPLIERS = {
    "ACME": 1,
    "BOLT": 1,
    "ACME240419P00020000": 100,
    "ACME240419C00025000": 100,
    "MESM4": 5,
    "CLK4": 1000,
}


def flat_book(random):
    """Each instrument is scaled in and out, reversed, and ends flat. Some fills share a minute."""
    fills = []
    for symbol, multiplier in MULTIPLIERS.items():
        units = random.choice([-3, -2, -1, 1, 2, 3], random.integers(2, 9))
        units = np.append(units, -units.sum())
        seconds = np.cumsum(random.choice([1, 20, 4000, 90_000], len(units)))
        for second, size in zip(seconds, units[units != 0], strict=False):
            price = round(random.uniform(19, 21), 2)
            fee = round(random.uniform(0, 2), 2)
            time = pd.Timestamp("2024-03-13 10:00") + pd.Timedelta(seconds=second)
            cash = round(-size * price * multiplier - fee, 2)
            fills.append((time, symbol, "Buy" if size > 0 else "Sell", abs(size), price, fee, cash))
    names = ["Time", "Symbol", "Side", "Quantity", "Price", "Commission", "Net Amount"]
    book = pd.DataFrame(fills, columns=names).sort_values("Time", ignore_index=True)
    return book.assign(**{"Order ID": book.index + 9_007_199_254_740_993})


def saved_by_a_spreadsheet(rows):
    saved = with_times(rows, "%m/%d/%Y %H:%M").assign(**{"Order ID": "9,0072E+15"})
    return saved.to_csv(index=False, sep=";", decimal=",")


@pytest.mark.slow
@pytest.mark.parametrize("seed", range(20))
def test_a_flat_book_makes_its_cash_flow_in_any_order_and_after_a_spreadsheet(tmp_path, seed):
    random = np.random.default_rng(seed)
    book = flat_book(random)
    cash_flow = {"USD": book["Net Amount"].sum()}
    stated = book.drop(columns="Net Amount") if seed % 2 else book
    first, second = sorted(random.integers(1, len(book), 2))
    cuts = [stated[: first + 5], stated[first : second + 5], stated[second:]]
    exports = [*map(csv, cuts), saved_by_a_spreadsheet(cuts[random.integers(3)])]
    if seed % 4 < 2:
        del exports[exports.index(csv(cuts[1]))]
        exports.append(saved_by_a_spreadsheet(cuts[1]))

    assert totals(imported(make_home(tmp_path / "whole"), csv(stated))) == cash_flow
    results = imported(make_home(tmp_path / "cut"), *random.permutation(exports))
    assert (totals(results), set(results["status"])) == (cash_flow, {"resolved"})
    assert len(table(tmp_path / "cut", "fills")) == len(book)
