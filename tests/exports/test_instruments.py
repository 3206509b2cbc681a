"""Options, futures, currencies, and what changes a position without a trade."""

import json

import pytest

from reflection_assets import InputError
from reflection_assets.domain.instruments import read_contract
from reflection_assets.pipeline.runs import run_core
from tests.support.commands import command, rising_home
from tests.support.exports import imported, profits, totals, trades
from tests.support.homes import assert_same_tables, make_home, table, write_prices

HEAD = "Time,Symbol,Side,Quantity,Price\n"
SCHWAB = "Date,Action,Symbol,Description,Quantity,Price,Fees & Comm,Amount\n"


@pytest.mark.parametrize(
    ("typed", "name", "underlying"),
    [
        *(
            (typed, "ACME240419P00020500", "ACME")
            for typed in (
                *("ACME  240419P00020500", "-ACME240419P20.5", ".acme240419p20.5", "ACME 04/19/2024 20.50 P"),
                *("ACME 19APR24 20.5 P", "ACME 4/19/2024 Put $20.50", "ACME 19 APR 24 20.5 PUT"),
            )
        ),
        ("SPXW  240308C05100000", "SPXW240308C05100000", "^GSPC"),
        ("USO1  200717P00002000", "USO1200717P00002000", "USO"),
        *((typed, "MESH4", "MES=F") for typed in ("MESH4", "/MESH24:XCME", "MES 03-24", "MES MAR24")),
    ],
)
def test_each_spelling_of_a_contract_gives_one_name(typed, name, underlying):
    contract = read_contract(typed)
    assert (contract.name, contract.underlying) == (name, underlying)


@pytest.mark.parametrize("typed", ["NVDA", "7203", "PETR4", "CN1", "BRK B", "A2A", "ACME 13/45/2024 20 P"])
def test_what_is_no_contract(typed):
    assert read_contract(typed) is None


PUT = HEAD + "2024-03-04 10:00,NVDA240419P00100000,Buy,2,2\n2024-03-08 15:00,NVDA240419P00100000,Sell,2,5"


def test_a_bought_put_is_a_bearish_call_whose_premium_is_no_move_of_the_stock(tmp_path):
    home = rising_home(tmp_path, imports={"kind": "fills"})
    imported(home, PUT)
    run_core(home)
    (trade,) = trades(home).to_dict("records")
    result = table(tmp_path, "realized_returns").iloc[0]

    assert (trade["ticker"], trade["rating"], trade["multiplier"]) == ("NVDA", "Sell", 100)
    assert (trade["pnl"], trade["won"], trade["raw_return"]) == (600, True, -1.5)
    assert result[["alpha", "return_1d", "worst_move", "first_hit"]].isna().all()
    assert trade["no_alpha"] == "it is an option or a future"
    text = table(tmp_path, "reflections")["text"].item()
    assert "was right: the contract NVDA240419P00100000 returned +150.0%" in text


@pytest.mark.parametrize("ending", ["csv", "md"])
def test_contracts_are_exported_and_read_back_the_same(tmp_path, ending):
    first, second = make_home(tmp_path / "first"), make_home(tmp_path / "second")
    expired = "03/08/2024,Expired,ACME 03/08/2024 20.00 P,,1,,,\n03/04/2024,Buy to Open,ACME 03/08/2024 20.00 P,,1,$1,$1,-$101\n"
    split = "03/07/2024,Sell,BOLT,,20,$6,,$120\n03/06/2024,Stock Split,BOLT,,10,,,\n03/04/2024,Buy,BOLT,,10,$10,,-$100"
    assert sorted(profits(imported(first, SCHWAB + expired + split))) == [-101, 20]
    command(first.root, "export", tmp_path / f"all.{ending}")
    run_core(second, [tmp_path / f"all.{ending}"])
    run_core(first, [tmp_path / f"all.{ending}"])

    assert trades(second)[["decision_id", "pnl"]].equals(trades(first)[["decision_id", "pnl"]])
    assert table(first.root, "rejected_rows").empty


def test_the_multiplier_comes_from_the_column_the_money_the_settings_or_the_table(tmp_path):
    journal = """
Entry Time,Exit Time,Symbol,Side,Qty,Entry Price,Exit Price,Multiplier,Profit
2024-03-04 10:00,2024-03-04 11:00,ESH4,Long,1,5000,5002,7,
2024-03-05 10:00,2024-03-05 11:00,HGK4,Long,1,3.85,3.86,,250
2024-03-06 10:00,2024-03-06 11:00,NQH4,Long,1,18000,18002,,
2024-03-07 10:00,2024-03-07 11:00,MESH4,Long,1,5000,5002,,
2024-03-08 10:00,2024-03-08 11:00,KCK4,Long,1,180,182,,
"""
    settings = {"multipliers": {"es": 1, "HG": 1, "NQ": 3}}
    journal = journal.replace(
        "\n2024-03-06", "\n2024-03-05 12:00,2024-03-05 13:00,HGK4,Short,1,3.85,3.86,,-250\n2024-03-06"
    )
    results = imported(make_home(tmp_path, imports=settings), journal, name="journal.csv")
    assert profits(results) == [14, 250, -250, 6, 10, "no multiplier"]
    assert "multipliers: {KC: " in results["detail"].iloc[-1]

    settings["multipliers"]["KC"] = 375
    assert profits(imported(make_home(tmp_path, imports=settings), journal, name="journal.csv"))[-1] == 750


def test_options_that_no_column_names_do_not_share_a_book_with_a_result(tmp_path):
    ledger = """
Date,Symbol,Action,Quantity,Price,Amount,Details
2024-03-04,ACME,BTO,1,1.00,-100,ACME 4/19/2024 Call $20.00
2024-03-05,ACME,BTO,1,5.00,-500,ACME 4/19/2024 Call $15.00
2024-03-06,ACME,STC,1,4.00,400,ACME 4/19/2024 Call $15.00
"""
    assert profits(imported(make_home(tmp_path / "a"), ledger)) == ["trade still open", -100]
    unnamed = "\n".join(line.rpartition(",")[0] for line in ledger.splitlines())
    assert profits(imported(make_home(tmp_path / "b"), unnamed)) == ["ledger incomplete"] * 2


def test_an_assignment_closes_the_contract_and_opens_the_stock(tmp_path):
    rows = """03/11/2024,Sell,ACME,,100,$21,,$2100
03/08/2024,Buy,ACME,,100,$20,,-$2000
03/08/2024,Assigned,ACME 03/08/2024 20.00 P,,1,,,
03/04/2024,Sell to Open,ACME 03/08/2024 20.00 P,,1,$1,,$100"""
    results = imported(make_home(tmp_path), SCHWAB + rows)
    assert results[["rating", "exit_price", "pnl"]].values.tolist() == [["Buy", 0, 100], ["Buy", 21, 100]]


def test_within_a_day_an_opening_on_the_other_side_waits_for_the_close(tmp_path):
    rows = ["STO,1,3", "BTC,1,2", "STC,1,5", "BTO,1,1"]
    ledger = "Date,Symbol,Action,Quantity,Price\n" + "\n".join(
        f"2024-03-04,ACME240419C00020000,{row}" for row in rows
    )
    assert sorted(profits(imported(make_home(tmp_path), ledger))) == [100, 400]


@pytest.mark.parametrize(
    ("columns", "cells", "ticker", "currency"),
    [
        ("Price,Currency", "{},GBX", "ACME", "GBp"),
        ("Price,Exchange", "{},NSE", "ACME.NS", "INR"),
        ("Price (EUR)", "{}", "ACME", "EUR"),
        ("Price", "€{}", "ACME", "EUR"),
        ("Price,Currency (Total),Currency (Price)", "{},GBP,CHF", "ACME", "CHF"),
    ],
)
def test_the_currency_is_the_one_that_the_file_shows(tmp_path, columns, cells, ticker, currency):
    ledger = f"Date,Symbol,Side,Quantity,{columns}\n2024-03-04,ACME,Buy,1,{cells.format(10)}\n2024-03-05,ACME,Sell,1,{cells.format(12)}"
    results = imported(make_home(tmp_path), ledger)
    assert (results["ticker"].item(), totals(results)) == (ticker, {currency: 2})


def test_an_isin_stands_in_for_a_trades_ticker_but_not_for_a_picks(tmp_path):
    home = rising_home(tmp_path)
    results = imported(
        home, HEAD + "2024-03-04 10:00,US0000000001,Buy,1,10\n2024-03-08 10:00,US0000000001,Sell,1,12"
    )
    assert (profits(results), results["alpha"].isna().all()) == ([2], True)
    imported(home, "date,ticker,rating\n2024-03-04,US0000000001,Buy")
    assert "is an ISIN" in table(tmp_path, "rejected_rows")["cause"].item()
    assert "is an ISIN" in command(tmp_path, "add", "US0000000001", "Buy", expect=2).err


@pytest.mark.parametrize("lists_splits", [True, False])
def test_a_split_in_the_ledger_agrees_with_adjusted_prices(tmp_path, lists_splits):
    home = make_home(tmp_path)
    write_prices(tmp_path, "SPY", [100] * 5)
    write_prices(
        tmp_path, "ACME", [50, 51, 52, 53, 55], **({"stock_splits": [0, 0, 4, 0, 0]} if lists_splits else {})
    )
    rows = "03/08/2024,Sell,ACME,,40,$55,,$2200\n03/06/2024,Stock Split,ACME,,30,,,\n03/04/2024,Buy,ACME,,10,$200,,-$2000"
    imported(home, SCHWAB + rows)
    run_core(home)
    (trade,) = trades(home).to_dict("records")
    assert [trade[name] for name in ("size", "entry", "pnl", "alpha")] == pytest.approx([10, 200, 200, 0.1])


@pytest.mark.parametrize(("bought", "size"), [(200, 10), (50, 40)], ids=["as quoted", "restated"])
def test_a_split_that_only_the_prices_list_is_followed_in_the_same_run(tmp_path, bought, size):
    home = make_home(tmp_path)
    write_prices(tmp_path, "SPY", [100] * 5)
    write_prices(tmp_path, "ACME", [50, 51, 52, 53, 55], stock_splits=[0, 0, 4, 0, 0])
    (tmp_path / "fills.csv").write_text(
        HEAD + f"2024-03-04 15:00,ACME,Buy,{size},{bought}\n2024-03-08 15:00,ACME,Sell,40,55\n"
    )
    run_core(home, [tmp_path / "fills.csv"])
    assert table(tmp_path, "realized_returns")["pnl"].tolist() == [200]
    assert not table(tmp_path, "rejected_rows")["open"].any()


@pytest.mark.parametrize(("added", "sold"), [(45, 60), (60, 80)])
def test_a_split_of_more_shares_than_the_ledger_knows_gives_no_result(tmp_path, added, sold):
    rows = f"03/08/2024,Sell,ACME,,{sold},$55,,${sold * 55}\n03/06/2024,Stock Split,ACME,,{added},,,\n03/04/2024,Buy,ACME,,10,$200,,-$2000"
    assert profits(imported(make_home(tmp_path), SCHWAB + rows)) == ["ledger incomplete"]


def test_shares_that_come_or_go_without_a_price_have_no_result(tmp_path):
    rows = """03/08/2024,Security Transfer,ACME,,-5,,,
03/07/2024,Buy,ACME,,5,$30,,-$150
03/06/2024,Sell,ACME,,20,$22,,$440
03/05/2024,Buy,ACME,,10,$20,,-$200
03/04/2024,Security Transfer,ACME,,10,,,"""
    assert profits(imported(make_home(tmp_path), SCHWAB + rows)) == [20, "ledger incomplete"]
    assert table(tmp_path, "rejected_rows")["row"].tolist() == [2, 4, 6]


FLEX = "CurrencyPrimary,Symbol,DateTime,Buy/Sell,Quantity,TradePrice,IBCommission,IBCommissionCurrency\n"


def test_a_cancelled_fill_leaves_only_its_fee(tmp_path):
    rows = """USD,ACME,20240304;100000,BUY,10,20,-1,USD
USD,ACME,20240304;100000,BUY (Ca.),-10,20,0,USD
USD,ACME,20240304;100000,BUY,10,19,0,USD
USD,ACME,20240305;100000,SELL,-10,21,-1,USD"""
    assert profits(imported(make_home(tmp_path), FLEX + rows)) == [18]


def test_a_fee_in_another_currency_is_converted_at_the_fills_rate_or_left_out(tmp_path, caplog):
    rows = """JPY,USD.JPY,20240304;100000,BUY,1000,150,-1,USD
JPY,USD.JPY,20240305;100000,SELL,-1000,151,-1,USD
EUR,SAP,20240306;100000,BUY,1,100,-2,CHF
EUR,SAP,20240307;100000,SELL,-1,110,-2,CHF"""
    results = imported(make_home(tmp_path), FLEX + rows)
    assert totals(results) == {"JPY": 699, "EUR": 10}
    assert results["fees"].isna().tolist() == [False, True]
    assert "in another currency, so the P&L is before it" in caplog.text


def test_a_listed_lot_gives_way_to_the_fills_of_an_earlier_statement(tmp_path):
    head = (
        "Trades,Header,DataDiscriminator,Currency,Symbol,Date/Time,Quantity,T. Price,Proceeds,Comm/Fee,Code\n"
    )
    later = (
        head
        + 'Trades,Data,Trade,USD,ACME,"2024-03-20, 10:00:00",-20,30,600,-1,C\nTrades,Data,ClosedLot,USD,ACME,2022-01-03,20,25.05,,,LT'
    )
    earlier = head + 'Trades,Data,Order,USD,ACME,"2022-01-03, 10:00:00",20,25,-500,-1,O'
    home = make_home(tmp_path)
    assert profits(imported(home, later)) == [98]
    assert profits(imported(home, earlier)) == [98]


def backtest(*trades_):
    return json.dumps({"strategy": {"Dips": {"trades": list(trades_)}}})


def bot_trade(hour=10, **fields):
    times = {"open_date": f"2024-03-05 {hour}:00:00+00:00", "close_date": "2024-03-05 20:00:00+00:00"}
    return (
        {"pair": "ETH/USDT", "amount": 1, "open_rate": 2000, "close_rate": 2100, "profit_abs": 99}
        | times
        | fields
    )


def test_freqtrade_part_exits_come_from_its_orders(tmp_path):
    fills = [("buy", 1, 2000), ("sell", 0.9, 2400), ("sell", 0.1, 1900)]
    orders = [{"ft_order_side": side, "amount": amount, "safe_price": price} for side, amount, price in fills]
    trade = bot_trade(
        amount=0.1, close_rate=1900, profit_abs=345.65, initial_stop_loss_abs=1800, orders=orders
    )
    result = imported(make_home(tmp_path), backtest(trade), name="result.json").iloc[0]
    assert result[["raw_return", "fees", "r_multiple"]].tolist() == pytest.approx(
        [0.175, 4.35, 1.728], abs=1e-3
    )


@pytest.mark.parametrize(
    ("quote", "ticker"), [("TRY", "ETH-TRY"), ("BNB", "ETH-BNB"), ("AUD", "ETH-AUD"), ("TUSD", "ETH-USD")]
)
def test_freqtrade_pairs_in_other_currencies(tmp_path, quote, ticker):
    results = imported(make_home(tmp_path), backtest(bot_trade(pair=f"ETH/{quote}")), name="result.json")
    assert (results["ticker"].item(), totals(results)) == (ticker, {quote: 99})


def test_a_second_backtest_of_one_strategy_is_refused(tmp_path):
    home = make_home(tmp_path / "home")
    imported(home, backtest(bot_trade()), name="first.json")
    imported(home, backtest(bot_trade()), name="copy.json")
    with pytest.raises(InputError, match=r"second backtest of Dips.*remove --file first.json"):
        imported(home, backtest(bot_trade(hour=11)), name="second.json")
    imported(alone := make_home(tmp_path / "alone"), backtest(bot_trade()), name="first.json")
    assert_same_tables(home.root, alone.root, "decision_entries")
