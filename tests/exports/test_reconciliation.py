"""Our P&L equals the file's, or the trade is pending with the cause."""

import io

import pandas as pd
import pytest

from reflection_assets import InputError
from reflection_assets.pipeline.checks import overdue_picks, reconciliation
from reflection_assets.reports.statements import statements_of
from tests.exports.samples import mt4_statement
from tests.support.commands import command
from tests.support.exports import imported, profits, totals
from tests.support.homes import make_home, table

UNRECONCILED = "does not reconcile"
INCOMPLETE = "ledger incomplete"
LEDGER = """
Date,Symbol,Side,Quantity,Price,Commission,Net Amount
2024-03-04,ACME,Buy,10,100.00,1,-1001.00
2024-03-05,ACME,Sell,10,110.00,1,1099.00
2024-03-06,ACME,Buy,20,100.00,1,-2001.00
2024-03-06,BOLT,Buy,30,10.00,1,-301.00
2024-03-07,ACME,Sell,20,101.00,1,2019.00
2024-03-08,BOLT,Sell,30,11.00,1,329.00
"""
JOURNAL = """
Entry Time,Exit Time,Symbol,Side,Quantity,Entry Price,Exit Price,Fees,P&L
2024-03-04 10:00,2024-03-04 11:00,ACME,Long,10,100.00,102.00,1,19.00
2024-03-05 10:00,2024-03-05 11:00,ACME,Short,30,100.00,101.00,1,-31.00
2024-03-06 10:00,2024-03-06 11:00,ACME,Long,20,100.00,104.00,1,79.00
"""


def test_a_fill_that_disagrees_holds_back_its_trade_alone_until_it_is_mended(tmp_path):
    home = make_home(tmp_path)
    results = imported(home, LEDGER.replace("1099.00", "1199.00"), name="fills.csv")

    assert profits(results) == [UNRECONCILED, 18, 28]
    assert "row 3: Net Amount states 1,199.00, and its prices give 1,099.00" in results["detail"][0]
    assert (reconciliation(home).faults, overdue_picks(home).faults) == (1, 0)
    assert profits(imported(home, LEDGER, name="fills.csv")) == [98, 18, 28]
    assert "3 trades, +144.00 USD: equal to the statement" in reconciliation(home).message


@pytest.mark.parametrize("typo", [("79.00", "179.00"), ("104.00", "140.00")])
def test_a_journals_trade_that_disagrees_is_held_back_until_it_is_mended(tmp_path, typo):
    home = make_home(tmp_path)
    assert profits(imported(home, JOURNAL.replace(*typo), name="journal.csv")) == [19, -31, UNRECONCILED]
    assert profits(imported(home, JOURNAL, name="journal.csv")) == [19, -31, 79]


def test_within_the_rounding_of_a_price_the_files_own_money_counts(tmp_path):
    ledger = "Date,Symbol,Side,Quantity,Price,Fees,Amount\n2024-03-04,ACME,Buy,1000,10.00,0,-10003.10\n"
    ledger += "2024-03-05,ACME,Sell,1000,10.01,0,10008.00"
    assert profits(imported(make_home(tmp_path), ledger)) == [4.9]


def test_a_stated_profit_that_the_fills_do_not_give(tmp_path):
    ledger = """
Time,Symbol,Side,Quantity,Price,Realized P/L
2024-03-04 10:00,ACME,Buy,10,100,0
2024-03-04 11:00,ACME,Sell,10,110,100
2024-03-05 10:00,ACME,Buy,10,100,0
2024-03-05 11:00,ACME,Sell,10,110,97.5
"""
    results = imported(make_home(tmp_path), ledger)
    assert profits(results) == [100, UNRECONCILED]
    assert "a profit of 97.50 on this position, and its fills give 100.00" in results["detail"][1]


def test_a_broker_that_takes_the_mean_cost_agrees_while_the_position_is_open(tmp_path):
    ledger = """
Time,Symbol,Side,Quantity,Price,Realized P/L
2024-03-04 10:00,ACME,Buy,10,100,0
2024-03-04 11:00,ACME,Buy,10,110,0
2024-03-05 11:00,ACME,Sell,10,120,150
"""
    assert profits(imported(make_home(tmp_path), ledger)) == [200, "trade still open"]


def test_rows_that_add_up_to_more_than_the_total_row(tmp_path):
    ledger = """
Kind,Time,Symbol,Quantity,Price,Realized P/L
Order,2024-03-04 10:00,ACME,10,100,0
Execution,2024-03-04 10:00,ACME,10,100,0
Order,2024-03-05 10:00,ACME,-10,110,100
Execution,2024-03-05 10:00,ACME,-10,110,100
Total,,,0,,100
"""
    assert set(profits(imported(make_home(tmp_path), ledger))) == {UNRECONCILED}


def test_a_statement_whose_trades_miss_its_total_or_contradict_their_move(tmp_path):
    results = imported(make_home(tmp_path / "a"), mt4_statement(total="1 000"), name="statement.htm")
    assert profits(results) == [UNRECONCILED, UNRECONCILED, "trade still open"]
    assert "a total of 1,000.00, and its rows add up to 1,970.00" in results["detail"][0]
    results = imported(make_home(tmp_path / "b"), mt4_statement("-4 030", "-3 000"), name="statement.htm")
    assert profits(results)[:2] == [UNRECONCILED, -950]


@pytest.mark.parametrize(
    "fault",
    [
        ("Buy,20,100.00", "Buy,twenty,100.00"),
        ("ACME,Buy,20", "ACME,Exchanged,20"),
        ("2024-03-06,ACME", "6th,ACME"),
        ("-2001.00", "-2,001.00"),
    ],
)
def test_an_unreadable_row_holds_back_its_book_from_there_on_and_no_other(tmp_path, fault):
    later = "2024-03-11,ACME,Buy,5,100.00,1,-501.00\n2024-03-12,ACME,Sell,5,102.00,1,509.00"
    ledger = (
        LEDGER.replace("2024-03-05,ACME,Sell", "2024-03-04,ACME,Sell").replace(
            "2024-03-06,ACME,Buy,20", "2024-03-05,BOLT,Dividend,,,,3\n2024-03-06,ACME,Buy,20"
        )
        + later
    )
    home = make_home(tmp_path)
    assert profits(imported(home, ledger.replace(*fault), name="fills.csv")) == [98, 28, INCOMPLETE]
    assert profits(imported(home, ledger, name="mended.csv")) == [98, 18, 28, 8]


def test_unknown_fees_are_null_and_the_total_says_so(tmp_path):
    home = make_home(tmp_path)
    without_costs = pd.read_csv(io.StringIO(LEDGER)).iloc[:, :5].to_csv(index=False)
    imported(make_home(tmp_path, imports={"kind": "fills"}), without_costs, name="fills.csv")

    assert table(tmp_path, "decision_entries")["fees"].isna().all()
    line = "fills.csv: 3 trades, +150.00 USD before fees: the file has nothing to check against."
    assert [statement.line() for statement in statements_of(home)] == [line]


@pytest.mark.slow
def test_the_run_and_the_site_end_with_the_statement(tmp_path):
    make_home(tmp_path)
    (tmp_path / "<b>statement.htm").write_text(mt4_statement())
    done = command(tmp_path, "run", tmp_path / "<b>statement.htm")

    line = "2 trades, +1,970 JPY: equal to the statement. 1 still open."
    page = (tmp_path / "logs/site/index.html").read_text()
    assert "format: MetaTrader 4" in done.err
    assert line in " ".join(done.out.split())
    assert line in page
    assert "&lt;b&gt;statement.htm" in page


CONTRACTS = pd.DataFrame(
    [
        ("2024-03-04 10:00", "ACME240419P00020000", "Buy", 2, 1.5, 100, 1.3, 0.04, -301.34, 0),
        ("2024-03-05 10:00", "ACME240419P00020000", "Sell", 2, 2.0, 100, 1.3, 0.06, 398.64, 97.3),
        ("2024-03-06 10:00", "FDXM4", "Buy", 1, 18000, 5, 2, 0.5, -2.5, 0),
        ("2024-03-06 11:00", "FDXM4", "Sell", 1, 18010, 5, 2, 0.5, 47.5, 45),
        ("2024-03-07 10:00", "BOLT", "Buy", 300, 10, 1, 1, 0.1, -3001.1, 0),
        ("2024-03-08 10:00", "BOLT", "Sell", 300, 9, 1, 1, 0.2, 2698.8, -302.3),
    ],
    columns=[
        "Time",
        "Symbol",
        "Side",
        "Qty",
        "Price",
        "Multiplier",
        "Commission",
        "Exchange Fees",
        "Net Cash",
        "Realized P/L",
    ],
)


@pytest.mark.parametrize("dropped", [None, "Multiplier", "Commission", "Exchange Fees"])
@pytest.mark.parametrize(
    "renamed", [{}, {"Net Cash": "Betrag"}, {"Commission": "Kosten", "Multiplier": "Faktor"}]
)
def test_an_unknown_format_that_lacks_a_column_is_right_or_pending(tmp_path, dropped, renamed):
    ledger = CONTRACTS.drop(columns=dropped or []).rename(columns=renamed)
    results = profits(imported(make_home(tmp_path), ledger.to_csv(index=False)))
    for result, right in zip(results, [97.3, 45, -302.3], strict=True):
        assert result in (right, UNRECONCILED, "no multiplier")
    if not renamed and dropped in (None, "Multiplier"):
        assert results == [97.3, 45, -302.3]


def test_a_running_balance_shows_the_fees(tmp_path):
    ledger = """
Date,Symbol,Action,Quantity,Price,Balance
2024-03-01,,Deposit,,,5000
2024-03-04,ACME,Buy,10,100,3998
2024-03-05,ACME,Sell,10,110,5096
"""
    assert profits(imported(make_home(tmp_path), ledger)) == [96]


@pytest.mark.parametrize(
    "own",
    [
        {"Return": [0.02, -0.01, 0.04]},
        {"R": [2, -1, 4]},
        {"Pips": [200, -100, 400]},
        {"Worst": [-3, -40, -1]},
    ],
)
def test_a_column_of_the_users_own_is_not_taken_for_a_profit(tmp_path, own):
    journal = pd.read_csv(io.StringIO(JOURNAL)).drop(columns=["P&L", "Fees"]).assign(**own)
    assert profits(imported(make_home(tmp_path), journal.to_csv(index=False))) == [20, -30, 80]


def test_a_lot_whose_profit_is_in_another_currency_is_pending(tmp_path):
    journal = """
Entry Time,Exit Time,Symbol,Side,Size,Entry Price,Exit Price,Profit
2024-03-04 10:00,2024-03-04 11:00,EURUSD,Long,0.1,1.08,1.082,2987
2024-03-05 10:00,2024-03-05 11:00,EURUSD,Long,0.1,1.08,1.079,-1502
"""
    assert profits(imported(make_home(tmp_path / "a"), journal)) == ["no multiplier"] * 2
    in_dollars = journal.replace("2987", "20").replace("-1502", "-10")
    assert totals(imported(make_home(tmp_path / "b"), in_dollars)) == {"USD": 10}


def test_a_known_export_without_its_prices_is_refused(tmp_path):
    with pytest.raises(InputError, match=r"looks like an export of Tradovate.*Avg Fill Price"):
        imported(
            make_home(tmp_path),
            "Order ID,B/S,Contract,Product,Timestamp,Quantity\n1,Buy,ESH4,ES,03/04/2024,1",
        )


BARE_JOURNAL = pd.DataFrame(
    {
        "Ticker": ["ACME", "BOLT", "CORE", "DUAL"],
        "Side": ["Long", "Long", "Short", "Long"],
        "Entry Date": ["2024-03-04", "2024-03-05", "2024-03-06", "2024-03-07"],
        "Entry Price": [170, 400, 90, 200],
        "Exit Date": "2024-03-14",
        "Exit Price": [175, 390, 85, 210],
        "Shares": [100, 10, 50, 20],
    }
)


@pytest.mark.parametrize("stated", [[2, -1, 1.5, 2], [5, -10, 5, 10]], ids=["in R", "for one share"])
def test_a_profit_column_that_holds_no_money_gives_no_multiplier(tmp_path, stated):
    results = imported(make_home(tmp_path), BARE_JOURNAL.assign(PnL=stated).to_csv(index=False))
    assert profits(results) == [UNRECONCILED] * 4


@pytest.mark.parametrize(
    "own",
    [
        {"PnL (R)": [2, -1, 1.5, 2]},
        {"P&L (EUR)": [460, -92, 230, 184]},
        {"Total P&L": [500, 400, 650, 850]},
        {"Gain at 1d": [450, -130, 220, 170]},
        {"Tax": [125, 0, 62.5, 50]},
        {"Brokerage": "Schwab"},
        {"Hedge": "ACME240315P00165000"},
    ],
    ids=lambda own: next(iter(own)),
)
def test_a_journals_other_figures_leave_its_results_alone(tmp_path, own):
    results = imported(make_home(tmp_path), BARE_JOURNAL.assign(**own).to_csv(index=False))
    assert profits(results) == [500, -100, 250, 200]


@pytest.mark.parametrize(
    ("header", "bought", "sold"),
    [
        ("Market Value", 17100, 17400),
        ("Proceeds", 0, 17500),
        ("Gain/Loss", 300, 500),
        ("Status", "New", "Closed"),
    ],
)
def test_a_ledgers_other_columns_leave_its_result_alone(tmp_path, header, bought, sold):
    ledger = f"""
Date,Ticker,Action,Shares,Price,{header}
2024-03-04,ACME,Buy,100,170,{bought}
2024-03-08,ACME,Sell,100,175,{sold}
"""
    assert profits(imported(make_home(tmp_path), ledger)) == [500]


@pytest.mark.parametrize("header", ["Realized PnL", "Gewinn"])
def test_a_ledgers_profits_show_that_a_bare_root_is_a_future(tmp_path, header):
    ledger = f"""
Date,Symbol,Side,Qty,Price,{header}
2024-03-04,ES,Buy,1,5000,
2024-03-08,ES,Sell,1,5010,500
2024-03-11,ES,Buy,1,5000,
2024-03-12,ES,Sell,1,4995,-250
"""
    assert profits(imported(make_home(tmp_path), ledger)) == [500, -250]
