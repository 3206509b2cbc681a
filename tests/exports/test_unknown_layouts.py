"""Files of no declared format, as other brokers and traders' own sheets write them."""

import pytest

from reflection_assets import InputError
from tests.support.exports import imported, profits, totals
from tests.support.homes import make_home


def round_trip(headers, bought, sold):
    return f"Time,Side,{headers}\n2024-03-18 10:00,Buy,{bought}\n2024-03-19 10:00,Sell,{sold}"


@pytest.mark.parametrize(
    ("symbol", "result"),
    [
        *((symbol, 500) for symbol in ("ES", "@ES", "ES=F", "ESM2024", "ESM24_FUT_CME", "ESM24.CME")),
        ("MNQ Jun21'24", 20),
        ("FDAXM4", "no multiplier"),
        *(
            (symbol, 1000)
            for symbol in ("ACME19Apr24C20.00", "ACME Apr 19 '24 $20 Put", "ACME Apr 19 2024 20 Call")
        ),
    ],
)
def test_a_contract_is_not_taken_for_a_stock(tmp_path, symbol, result):
    ledger = round_trip("Symbol,Qty,Price", f"{symbol},1,5000", f"{symbol},1,5010")
    assert profits(imported(make_home(tmp_path), ledger)) == [result]


@pytest.mark.parametrize(
    ("headers", "bought", "sold", "total"),
    [
        ("Symbol,Qty,Price", "ES,10,60", "ES,10,65", {"USD": 50}),
        ("Symbol,Asset Type,Qty,Price", "CL,Future,1,67", "CL,Future,1,68", {"USD": 1000}),
        ("Symbol,Security Type,Qty,Price", "ACME,Option,3,2", "ACME,Option,3,2.6", {}),
        ("Symbol,Qty,Price,Executed Price", "ACME,100,12,11.95", "ACME,100,12.5,12.6", {"USD": 65}),
        ("Symbol,Qty,Executed Quantity,Price", "ACME,100,60,12", "ACME,100,60,13", {"USD": 60}),
        ("Symbol,Qty,Price,Brokerage", "ACME,100,20,9.5", "ACME,100,21,9.5", {"USD": 81}),
        ("Symbol,Qty,Price,GST,SEBI Charges", "ACME.NS,10,20,2,1", "ACME.NS,10,21,2,1", {"INR": 4}),
        ("Symbol,Qty,Price,Commission,Exchange Fee (bps)", "ACME,10,20,1,59", "ACME,10,21,1,59", {"USD": 8}),
        ("Symbol,Qty,Price,Brokerage,STT,Charges", "ACME.NS,10,20,2,1,3", "ACME.NS,10,21,2,1,3", {"INR": 4}),
        (
            "Symbol,Qty,Price,Commission (inc GST),GST",
            "ACME.AX,100,45,22,2",
            "ACME.AX,100,46,22,2",
            {"AUD": 56},
        ),
        ("Symbol,Qty,Price,Brokerage,Tax", "ACME,100,20,401k,15%", "ACME,100,21,401k,15%", {"USD": 100}),
        ("Symbol,Qty,Price,Exchange", "ACME,10,20,NSE", "ACME,10,21,BSE", {"INR": 10}),
        ("Symbol,Qty,Price,Exchange", "ACME,10,20,TSX", "ACME,10,21,", {"CAD": 10}),
        ("Symbol,Qty,Price,Currency", "CSAN3,100,18,BRL", "CSAN3,100,19,BRL", {"BRL": 100}),
        ("Symbol,Asset Type,Qty,Price", "BTC,Futures,0.5,40000", "BTC,Futures,0.5,41000", {"USD": 500}),
        ("Symbol,Qty,Price", "JP225,0.1,40000", "JP225,0.1,40100", {}),
        ("Symbol,Lots,Lot Size,Price", "NIFTY24MARFUT,2,75,22000", "NIFTY24MARFUT,2,75,22010", {"INR": 1500}),
        ("Symbol,Lots,Price", "NIFTY24MARFUT,2,22000", "NIFTY24MARFUT,2,22010", {}),
        ("Symbol,Qty,Price,,Fees,", "ACME,10,20,AUD,5,EUR", "ACME,10,25,AUD,5,EUR", {"AUD": 50}),
        ("Pair,Qty,Price,Fee", "LTCBTC,10,0.007,0.01", "LTCBTC,9.99,0.008,0", {"BTC": 0.00992}),
        ("Pair,Qty,Price,Fee", "BTC/USD,0.01,80000,-2", "BTC/USD,0.01,83000,-2", {"USD": 26}),
        ("Symbol,Qty,Price,Fee (GBP)", "ACME.L,1000,70,10", "ACME.L,1000,71,10", {"GBP": -10}),
        ("Symbol,Qty,Price (p),Fee (£)", "ACME,1000,70,10", "ACME,1000,71,10", {"GBP": -10}),
        ("Symbol,Qty,Price,Currency,Fee (EUR)", "ACME,10,20,USD,2", "ACME,10,25,USD,2", {"USD": 50}),
        ("Code,Market,Qty,Price", "ACME,ASX,10,20", "ACME,ASX,10,25", {"AUD": 50}),
        ("Market,Volume,Price,Fee", "KRW-BTC,0.01,90000000,0", "KRW-BTC,0.01,93000000,0", {"KRW": 30000}),
        ("Symbol,Qty,Price", "NIFTY24MARFUT,75,22000", "NIFTY24MARFUT,75,22010", {"INR": 750}),
        ("ISIN,Qty,Price,Currency", "DE0000000001,2,250,EUR", "DE0000000001,2,260,EUR", {"EUR": 20}),
    ],
)
def test_what_a_ledgers_columns_say_of_its_money(tmp_path, headers, bought, sold, total):
    results = imported(make_home(tmp_path), round_trip(headers, bought, sold))
    assert (len(results), totals(results.dropna(subset="pnl"))) == (1, total)


@pytest.mark.parametrize(
    ("first", "second", "result"),
    [
        ("Sold Short", "Bought To Cover", -100),
        ("BUY - MARKET", "Sell Trailing Stop", 100),
        ("DRIP", "Sell", 100),
    ],
)
def test_other_words_for_a_side(tmp_path, first, second, result):
    ledger = f"Date,Symbol,Action,Qty,Price,Fee\n2024-03-18,ACME,{first},100,20,0\n2024-03-19,ACME,{second},100,21,0"
    assert profits(imported(make_home(tmp_path), ledger)) == [result]


@pytest.mark.parametrize(
    ("header", "skipped", "filled"), [("Status", "Busted", "Filled"), ("Event", "Accept", "Execute")]
)
def test_rows_that_are_no_fills(tmp_path, header, skipped, filled):
    ledger = f"""
Time,Symbol,B/S,Qty,Price,{header}
2024-03-18 10:00,ACME,Buy,100,38,{skipped}
2024-03-18 10:02,ACME,Buy,100,37.9,{filled}
2024-03-19 10:00,ACME,Sell,100,39,{filled}
"""
    assert profits(imported(make_home(tmp_path), ledger)) == [110]


def test_the_filled_part_of_an_order_counts_beside_its_quantity(tmp_path):
    ledger = """
Time,Symbol,Side,Status,Quantity,Executed,Price
2024-03-18 10:00,ACME,Buy,Cancelled,15,1,20
2024-03-18 10:02,ACME,Buy,Filled,14,14,20
2024-03-19 10:00,ACME,Sell,Filled,15,15,21
"""
    assert profits(imported(make_home(tmp_path), ledger)) == [1, 14]


def test_the_markets_volume_is_no_size(tmp_path):
    journal = (
        "Date,Ticker,Side,Entry,Exit,Exit Date,Volume,Fees\n2024-03-18,ACME,Long,20,21,2024-03-20,52000000,1"
    )
    assert imported(make_home(tmp_path), journal)["size"].isna().all()


def test_a_realised_profit_shows_that_the_first_purchase_closed_an_older_short(tmp_path):
    ledger = """
Time,Symbol,Side,Price,Qty,Realized PnL
2024-03-16 12:00,ACME,Buy,18,10,-25
2024-03-17 12:00,ACME,Buy,19,10,0
2024-03-20 12:00,ACME,Sell,20,10,10
"""
    assert profits(imported(make_home(tmp_path), ledger)) == [10]


def test_orders_above_their_executions_are_refused(tmp_path):
    orders = round_trip("Symbol,Qty,Price,Status", "ACME,100,20,Filled", "ACME,100,21,Filled")
    executions = round_trip("Symbol,Qty,Price,Commission", "ACME,100,19.9,1", "ACME,100,21.1,1")
    with pytest.raises(InputError, match="a second table begins here"):
        imported(make_home(tmp_path), f"{orders}\n\nExecutions\n{executions}")


@pytest.mark.parametrize(
    ("headers", "cells", "result"),
    [
        ("Side,Qty,Buy Price,Sell Price", "Short,4,240,250", 40),
        ("Side,Qty,Entry Price,Exit Price,P&L", "Short,4,240,250,40", "does not reconcile"),
        ("Side,Qty,Buy Price,Sell Price,P&L", "Short,4,240,250,-40", -40),
        ("Side,Qty,Entry,Exit,Strike,Option Type,Expiry", "Long,50,100,110,2150,CE,2024-03-28", 500),
        ("Side,Shares,Entry,Exit,Hedge Contract", "Long,100,180,185,ACME 04/19/2024 175 P", 500),
        ("Side,Qty,Entry,Exit,Commission,Exchange Fee,NFA Fee", "Long,10,20,25,2,1,1", 46),
        ("Side,Qty,Entry,Exit,Gross P&L,Costs", "Long,10,20,25,50,2", 48),
        ("Qty,Buy Price,Sell Price", "4,240,250", 40),
        ("Size,Entry Price,Exit Price", "-4,240,250", -40),
        ("Side,Contracts,Entry Price,Exit Price,P&L", "Long,3,2.00,2.60,180", 180),
    ],
)
def test_a_journals_sides_and_sizes(tmp_path, headers, cells, result):
    journal = f"Symbol,Entry Date,Exit Date,{headers}\nACME,2024-03-18,2024-03-20,{cells}"
    assert profits(imported(make_home(tmp_path), journal)) == [result]


@pytest.mark.parametrize(
    ("dates", "columns"), [("Buy Date,Sell Date", {}), ("Entry Date,Exit Date", {"entry": "Buy Price"})]
)
def test_a_journal_that_calls_every_entry_a_purchase(tmp_path, dates, columns):
    journal = f"Symbol,{dates},Side,Qty,Buy Price,Sell Price\nACME,2024-03-18,2024-03-20,Short,4,240,250"
    assert profits(imported(make_home(tmp_path, imports={"columns": columns}), journal)) == [-40]
