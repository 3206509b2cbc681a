"""A small made-up export for each shipped format, with the result that was worked out for it."""

from typing import NamedTuple


class Sample(NamedTuple):
    text: str
    pnl: dict
    closed: int = 1
    name: str = "export.csv"


_MT4_HEAD = "Ticket|Open Time|Type|Size|Item|Price|S / L|T / P|{}|Price|Commission|Taxes|Swap|Profit"


def web_page(*rows):
    cells = ("".join(f"<td>{cell}</td>" for cell in row.split("|")) for row in rows)
    return "<!DOCTYPE html>\n<html><body><table>" + "".join(f"<tr>{row}</tr>\n" for row in cells)


def mt4_statement(total="1 970", profit="3 000"):
    return web_page(
        "Account: 1|Currency: JPY",
        "Closed Transactions:",
        _MT4_HEAD.format("Close Time"),
        "1|2024.03.04 09:00:00|balance|Deposit",
        f"2|2024.03.05 10:00:00|buy|0.10|eurusd.|1.08000|1.08100|0|2024.03.06 11:00:00|1.08200|-70|0|-10|{profit}",
        "3|2024.03.05 12:00:00|sell|0.01|jp225|40000|0|0|2024.03.05 13:00:00|40095|0|0|0|-950",
        "4|2024.03.05 12:30:00|buy limit|0.01|jp225|39000|0|0|2024.03.05 13:00:00|40095|cancelled",
        f"|Closed P/L:|{total}",
        "Open Trades:",
        _MT4_HEAD.format(""),
        "5|2024.03.07 10:00:00|buy|0.10|eurusd.|1.09000|0|0||1.09500|0|0|0|7 400",
    )


SAMPLES = {
    "ibkr_activity": Sample(
        """Statement,Header,Field Name,Field Value
Statement,Data,Title,Activity Statement
Trades,Header,DataDiscriminator,Asset Category,Currency,Symbol,Date/Time,Quantity,T. Price,Proceeds,Comm/Fee,Basis,Realized P/L,Code
Trades,Data,Order,Stocks,USD,ACME,"2024-03-20, 10:00:00",-20,30,600,-1,-500,99,C
Trades,Data,Trade,Stocks,USD,ACME,"2024-03-20, 10:00:00",-20,30,600,-1,-500,99,C
Trades,Data,ClosedLot,Stocks,USD,ACME,2022-01-03,20,25,,,500,99,LT
Trades,Data,Order,Stocks,USD,BOLT,"2024-03-04, 10:00:00",10,80,-800,-1,801,0,O
Trades,Data,Order,Stocks,USD,BOLT,"2024-03-21, 10:00:00",-40,21,840,-1,-801,38,C
Trades,SubTotal,,Stocks,USD,BOLT,,0,,40,-2,0,38,
Corporate Actions,Header,Asset Category,Currency,Date/Time,Description,Quantity,Proceeds
Corporate Actions,Data,Stocks,USD,"2024-03-11, 20:25:00","BOLT(US0000000001) Split 4 for 1 (BOLT, BOLT INC, US0000000001)",30,0
Dividends,Header,Currency,Date,Description,Amount
Dividends,Data,USD,2024-03-15,BOLT Cash Dividend,4""",
        {"USD": 137},
        closed=2,
    ),
    "ibkr_flex": Sample(
        """<FlexQueryResponse><Trades>
<Trade currency="EUR" assetCategory="STK" symbol="SAP" listingExchange="IBIS" dateTime="20240304;050000" quantity="10" tradePrice="170" ibCommission="-3" buySell="BUY" netCash="-1703" levelOfDetail="EXECUTION"/>
<Order currency="EUR" assetCategory="STK" symbol="SAP" listingExchange="IBIS" dateTime="20240304;050000" quantity="10" tradePrice="170" ibCommission="-3" buySell="BUY" netCash="-1703" levelOfDetail="ORDER"/>
<Trade currency="EUR" assetCategory="STK" symbol="SAP" listingExchange="IBIS" dateTime="20240305;050000" quantity="-10" tradePrice="175" ibCommission="-3" buySell="SELL" netCash="1747" levelOfDetail="EXECUTION"/>
</Trades></FlexQueryResponse>""",
        {"EUR": 44},
        name="export.xml",
    ),
    "schwab": Sample(
        """Date,Action,Symbol,Description,Quantity,Price,Fees & Comm,Amount
03/11/2024 as of 03/08/2024,Expired,ACME 03/08/2024 20.00 P,PUT ACME,2,,,
03/05/2024,Qualified Dividend,ACME,ACME INC,,,,$3.10
03/04/2024,Sell to Open,ACME 03/08/2024 20.00 P,PUT ACME,2,$0.45,$1.32,$88.68""",
        {"USD": 88.68},
    ),
    "thinkorswim": Sample(
        """Account Statement for 1

Account Order History
Notes,,Time Placed,Spread,Side,Qty,Pos Effect,Symbol,Exp,Strike,Type,PRICE,,TIF,Status
,,3/4/24 10:00:00,STOCK,BUY,+5,TO OPEN,ACME,,,STOCK,9,LMT,DAY,FILLED

Account Trade History
,Exec Time,Spread,Side,Qty,Pos Effect,Symbol,Exp,Strike,Type,Price,Net Price,Order Type
,3/5/24 10:00:09,VERTICAL,SELL,-1,TO CLOSE,ACME,19 APR 24,20,CALL,3.00,1.80,LMT
,,,BUY,+1,TO CLOSE,ACME,19 APR 24,25,CALL,1.20,CREDIT,
,3/4/24 10:00:07,VERTICAL,BUY,+1,TO OPEN,ACME,19 APR 24,20,CALL,2.00,1.30,LMT
,,,SELL,-1,TO OPEN,ACME,19 APR 24,25,CALL,.70,DEBIT,""",
        {"USD": 50},
        closed=2,
    ),
    "fidelity": Sample(
        """Run Date,Action,Symbol,Description,Type,Price ($),Quantity,Commission ($),Fees ($),Amount ($)
03/06/2024,YOU SOLD CLOSING TRANSACTION CALL (ACME), -ACME240419C20.5,CALL,Margin,2,-1,0.65,0.04,199.31
03/05/2024,DIVIDEND RECEIVED BOLT,BOLT,BOLT INC,Cash,,0.000,,,12
03/04/2024,YOU BOUGHT OPENING TRANSACTION CALL (ACME), -ACME240419C20.5,CALL,Margin,1.5,1,0.65,0.03,-150.68""",
        {"USD": 48.63},
    ),
    "robinhood": Sample(
        """Activity Date,Process Date,Settle Date,Instrument,Description,Trans Code,Quantity,Price,Amount
3/8/2024,,,ACME,Option Expiration for ACME 3/8/2024 Call $25.00,OEXP,2S,,
3/7/2024,,,ACME,Acme,Sell,10,$21.00,$209.98
3/6/2024,,,,ACH Deposit,ACH,,,$100.00
3/5/2024,,,ACME,ACME 3/8/2024 Call $25.00,BTO,2,$0.10,($20.06)
3/4/2024,,,ACME,Acme,Buy,10,$20.00,($200.00)""",
        {"USD": -10.08},
        closed=2,
    ),
    "webull": Sample(
        """Name,Symbol,Side,Status,Filled,Total Qty,Price,Avg Price,Time-in-Force,Placed Time,Filled Time
Acme,ACME,Buy,Filled,10,10,@19,18.90,DAY,03/05/2024 10:00:00 EST,03/05/2024 10:01:00 EST
Acme,ACME,Buy,Cancelled,0,10,@17,,DAY,03/04/2024 11:00:00 EST,
Acme,ACME,Short,Filled,10,10,@20,20.00,DAY,03/04/2024 10:00:00 EST,03/04/2024 10:00:03 EST""",
        {"USD": 11},
    ),
    "tastytrade": Sample(
        """Date,Type,Sub Type,Action,Symbol,Instrument Type,Description,Value,Quantity,Average Price,Commissions,Fees,Multiplier
2024-03-08T22:00:00+0100,Receive Deliver,Expiration,,SPXW  240308P05000000,Equity Option,Removal,0.00,1,0.00,--,0.00,100
2024-03-08T22:00:00+0100,Receive Deliver,Cash Settled Assignment,,SPXW  240308P05000000,Equity Option,Cash settlement,-150.00,1,-150.00,--,-5.00,100
2024-03-05T22:00:00+0100,Money Movement,Deposit,,,,Wire,"1,000.00",0,,--,0.00,
2024-03-04T16:00:00+0100,Trade,Sell to Open,SELL_TO_OPEN,SPXW  240308P05000000,Equity Option,Sold 1 @ 4.00,400.00,1,400.00,-1.00,-0.72,100""",
        {"USD": 243.28},
    ),
    "tastytrade_legacy": Sample(
        """Date/Time,Transaction Code,Transaction Subcode,Symbol,Buy/Sell,Open/Close,Quantity,Expiration Date,Strike,Call/Put,Price,Fees,Amount
03/08/2021 11:00 PM,Receive Deliver,Expiration,ACME,,,1,03/08/2021,20,P,,0.00,0
03/04/2021 4:00 PM,Trade,Sell to Open,ACME,Sell,Open,1,03/08/2021,20,P,0.6,1.14,60""",
        {"USD": 58.86},
    ),
    "tradezero": Sample(
        """Account,T/D,Currency,Side,Symbol,Qty,Price,Exec Time,Comm,SEC,TAF,ECN Remove,Gross Proceeds,Net Proceeds
A,03/04/2024,USD,SS,ACME,100,20.10,09:45:00,1,0.02,0.01,0.3,2010,2008.67
A,03/04/2024,USD,BC,ACME,100,20.00,09:50:00,1,0,0,0.3,-2000,-2001.30""",
        {"USD": 7.37},
    ),
    "alpaca_orders": Sample(
        """id,created_at,filled_at,symbol,qty,filled_qty,filled_avg_price,side,status
b,2024-03-04T15:00:00Z,2024-03-06T15:00:00Z,ACME,10,10,21,sell,filled
c,2024-03-04T15:00:00Z,,ACME,10,0,,buy,canceled
a,2024-03-04T15:00:00Z,2024-03-05T15:00:00Z,ACME,10,10,20,buy,filled""",
        {"USD": 10},
    ),
    "alpaca_activities": Sample(
        """id,activity_type,transaction_time,type,price,qty,side,symbol,order_id
1,FILL,2024-03-04T15:00:00Z,partial_fill,20,4,buy,ACME,a
2,FILL,2024-03-04T15:00:02Z,fill,20,6,buy,ACME,a
3,FILL,2024-03-05T15:00:00Z,fill,22,10,sell,ACME,b""",
        {"USD": 20},
    ),
    "trading212": Sample(
        """Action,Time,ISIN,Ticker,No. of shares,Price / share,Currency (Price / share),Exchange rate,Result,Total,ID
Market buy,2024-03-04 09:00:00,GB0000000001,BOLT,100,500,GBX,100,,502.50,A
Dividend (Ordinary),2024-03-05 09:00:00,GB0000000001,BOLT,100,2,GBX,,,2.00,
Stock split close,2024-03-06 07:00:00,GB0000000001,BOLT,100,500,GBX,100,0,500,B
Stock split open,2024-03-06 07:00:01,GB0000000001,BOLT,20,2500,GBX,100,,500,C
Stop sell,2024-03-07 09:00:00,GB0000000001,BOLT,20,2600,GBX,100,20.00,520.00,D""",
        {"GBp": 1750},
    ),
    "degiro": Sample(
        """Date,Time,Product,ISIN,Quantity,Price,,Local value,,Exchange rate,Transaction and/or third,
05-03-2024,16:00,ACME,US0000000001,-10,22.00,USD,220.00,USD,1.1000,-2.00,EUR
04-03-2024,16:00,ACME,US0000000001,10,20.00,USD,-200.00,USD,1.0500,-2.00,EUR""",
        {"USD": 15.7},
    ),
    "zerodha": Sample(
        """symbol,trade_date,exchange,segment,trade_type,quantity,price,trade_id,order_id,order_execution_time
NIFTY24MAR22000PE,2024-03-04,NSE,FO,buy,50,100,1,11,2024-03-04T09:30:00
NIFTY24MAR22000PE,2024-03-05,NSE,FO,sell,50,110,2,12,2024-03-05T09:30:00""",
        {"INR": 500},
    ),
    "metatrader4": Sample(mt4_statement(), {"JPY": 1970}, closed=2, name="statement.htm"),
    "metatrader5": Sample(
        """Account:,"1 (EUR, Demo, demo, Hedge)"
Positions
Time,Position,Symbol,Type,Volume,Price,S / L,T / P,Time,Price,Commission,Swap,Profit
2024.03.04 10:00:00,7,GBPUSDm,sell,0.5,1.27000,,,2024.03.05 10:00:00,1.26900,-3.5,-1,46.11
Deals
Time,Deal,Symbol,Type,Direction,Volume,Price,Order,Commission,Swap,Profit
2024.03.04 10:00:00,1,GBPUSDm,sell,in,0.5,1.27000,7,-3.5,0,0
Results
Total Net Profit:,41.61""",
        {"EUR": 41.61},
    ),
    "metatrader5_deals": Sample(
        """Time,Deal,Symbol,Type,Direction,Volume,Price,Order,Commission,Swap,Profit
2024.03.04 00:00:00,1,,balance,,,,,0,0,1000
2024.03.04 10:00:00,2,USDJPY,buy,in,1,150.000,2,-3,0,0
2024.03.05 10:00:00,3,USDJPY,sell,out,1,150.300,3,-3,2,199.60""",
        {"USD": 195.6},
    ),
    "ninjatrader_executions": Sample(
        """Instrument,Action,Quantity,Price,Time,E/X,Commission,Account
MNQ 03-24,Sell,2,18010,3/4/2024 9:40:00 AM,Entry,$1.20,Sim
MNQ 03-24,Buy,2,18000,3/4/2024 9:45:00 AM,Exit,$1.20,Sim""",
        {"USD": 37.6},
    ),
    "ninjatrader_trades": Sample(
        """Instrument,Account,Market pos.,Qty,Entry price,Exit price,Entry time,Exit time,Profit,Commission
MES 03-24,Sim,Long,1,5100,5102,3/14/2024 9:35:00 AM,3/14/2024 9:40:00 AM,$8.80,$1.20
MES 03-24,Sim,Long,1,5100,5099,3/14/2024 9:35:00 AM,3/14/2024 9:50:00 AM,($6.20),$1.20""",
        {"USD": 2.6},
        closed=2,
    ),
    "tradovate_pairs": Sample(
        """symbol,buyFillId,sellFillId,qty,buyPrice,sellPrice,pnl,boughtTimestamp,soldTimestamp
MGCJ4,12,11,2,2100.5,2099.0,$(30.00),03/04/2024 10:05:00,03/04/2024 10:00:00""",
        {"USD": -30},
    ),
    "tradovate_fills": Sample(
        """Order ID,Account,B/S,Contract,Product,Timestamp,Fill Time,Status,Quantity,Filled Qty,Avg Fill Price,Notional Value
1,A, Buy,HGK4,HG,03/04/2024 09:59:00,03/04/2024 10:00:00, Filled,1,1,3.85,"96,250.00"
2,A, Sell,HGK4,HG,03/04/2024 10:00:00,, Canceled,1,,,
3,A, Sell,HGK4,HG,03/04/2024 10:00:00,03/04/2024 11:00:00, Filled,1,1,3.86,"96,500.00\"""",
        {"USD": 250},
    ),
    "topstepx": Sample(
        """Id,ContractName,EnteredAt,ExitedAt,EntryPrice,ExitPrice,Fees,PnL,Size,Type
1,MCLJ4,03/04/2024 10:00:00 -05:00,03/04/2024 10:30:00 -05:00,79.00,78.80,1.04,20.00,1,Short""",
        {"USD": 18.96},
    ),
    "binance_spot": Sample(
        """Date(UTC),Market,Type,Price,Amount,Total,Fee,Fee Coin
2024-03-05 10:00:00,SOLBTC,SELL,0.0022,9.99,0.021978,0.00002,BTC
2024-03-04 10:00:00,SOLBTC,BUY,0.0020,10,0.02,0.01,SOL""",
        {"BTC": 0.001958},
    ),
    "binance_spot_units": Sample(
        """Date(UTC),Pair,Side,Price,Executed,Amount,Fee
2024-03-05 10:00:00,BTCTRY,SELL,"2,100,000",0.01BTC,"21,000.00TRY",21TRY
2024-03-04 10:00:00,BTCTRY,BUY,"2,000,000",0.01BTC,"20,000.00TRY",0.001BNB""",
        {"TRY": 979},
    ),
    "binance_futures": Sample(
        """Date(UTC),Symbol,Side,Price,Quantity,Amount,Fee,Fee Coin,Realized Profit
2024-03-06 10:00:00,ETHUSDT,BUY,3400,1,3400,1,USDT,200
2024-03-05 10:00:00,ETHUSDT,SELL,3600,2,7200,2,USDT,100
2024-03-04 10:00:00,ETHUSDT,BUY,3500,1,3500,1,USDT,0""",
        {"USDT": 296},
        closed=2,
    ),
    "coinbase": Sample(
        """Timestamp,Transaction Type,Asset,Quantity Transacted,Price Currency,Price at Transaction,Subtotal,Total (inclusive of fees and/or spread),Notes
2024-03-06 10:00:00 UTC,Sell,SOL,-10,EUR,€115,€1150,€1140,
2024-03-05 10:00:00 UTC,Convert,ETH,0.5,EUR,€2210,€1100,€1100,Converted 0.5 ETH to 10 SOL
2024-03-04 10:00:00 UTC,Buy,ETH,0.5,EUR,€2000,€1005,€1020,""",
        {"EUR": 120},
        closed=2,
    ),
    "coinbase_fills": Sample(
        """portfolio,trade id,product,side,created at,size,size unit,price,fee,total
default,1,SOL-GBP,BUY,2024-03-04T10:00:00.5Z,2,SOL,100,1,-201
default,2,SOL-GBP,SELL,2024-03-05T10:00:00.5Z,2,SOL,110,1.1,218.9""",
        {"GBP": 17.9},
    ),
    "kraken": Sample(
        """txid,ordertxid,pair,time,type,ordertype,price,cost,fee,vol
A,O1,XETHZEUR,2024-03-04 10:00:00.12,buy,limit,3000,1500,2.4,0.5
B,O2,ETH/EUR,2024-03-05 10:00:00.34,sell,limit,3100,1550,2.5,0.5""",
        {"EUR": 45.1},
    ),
    "kucoin": Sample(
        """tradeCreatedAt,symbol,side,price,size,funds,fee,feeCurrency
2024-03-04 10:00:00,XRP-USDT,buy,0.6,100,60,0.06,USDT
2024-03-05 10:00:00,XRP-USDT,sell,0.7,100,70,0.07,USDT""",
        {"USDT": 9.87},
    ),
    "bybit_log": Sample(
        """Currency,Contract,Type,Direction,Quantity,Position,Filled Price,Fee Paid,Cash Flow,Action,Time(UTC)
USDT,SOLUSDT,TRADE,BUY,2,0,120,-0.1,20,CLOSE,2024-03-07 10:00:00
USDT,SOLUSDT,SETTLEMENT,SELL,0,-2,125,0,0,SETTLEMENT,2024-03-06 16:00:00
USDT,SOLUSDT,TRADE,SELL,2,-2,130,-0.1,0,OPEN,2024-03-06 10:00:00
ETH,ETHUSDT,TRADE,SELL,-0.2,0,3600,0,-0.2,--,2024-03-05 10:00:00
USDT,ETHUSDT,TRADE,SELL,720,0,3600,-0.72,720,--,2024-03-05 10:00:00
USDT,ETHUSDT,TRADE,BUY,-700,0,3500,0,-700,--,2024-03-04 10:00:00
ETH,ETHUSDT,TRADE,BUY,0.2,0,3500,0,0.2,--,2024-03-04 10:00:00""",
        {"USDT": 39.08},
        closed=2,
    ),
    "bybit_trades": Sample(
        """Contracts,Order No.,Transaction Time(UTC+0),Direction,Filled Type,Filled Qty,Filled Price,Fees Paid,Transaction ID
ETHUSDT,b,2024-03-05 10:00:00,Close Short,Trade,1,3400,2,3
ETHUSDT,f,2024-03-05 08:00:00,Open Short,Funding,1,3450,0.3,2
ETHUSDT,a,2024-03-04 10:00:00,Open Short,Trade,1,3500,2,1""",
        {"USDT": 96},
    ),
    "hyperliquid": Sample(
        """time,coin,dir,px,sz,ntl,fee,closedPnl
14/03/2024 - 10:00:00,HYPE,Open Long,20,10,200,0.1,-0.1
15/03/2024 - 10:00:00,HYPE,Long > Short,22,15,330,0.15,19.85
16/03/2024 - 10:00:00,HYPE,Close Short,21,5,105,0.05,4.95""",
        {"USD": 24.7},
        closed=2,
    ),
    "hyperliquid_ist": Sample(
        """Account,Coin,Execution Price,Size Tokens,Side,Timestamp IST,Start Position,Direction,Closed PnL,Fee
a,HYPE,20,10,BUY,04-03-2024 10:00,0,Open Long,0,0.1
a,HYPE,22,10,SELL,05-03-2024 10:00,10,Close Long,20,0.1""",
        {"USD": 19.8},
    ),
    "tradingview": Sample(
        """Trade #,Type,Date/Time,Signal,Price USD,Position size (qty),Net P&L USD
1,Exit short,2024-03-04 11:00,Target,18000,3,56.5
1,Entry short,2024-03-04 10:00,Fade,18010,3,56.5
2,Exit long,2024-03-05 11:00,Open,18100,1,200
2,Entry long,2024-03-05 10:00,Dip,18000,1,200""",
        {"USD": 56.5},
        name="Fades_CME_MINI_MNQ1!_2024-03-06_1a2b3.csv",
    ),
    "vectorbt": Sample(
        """Exit Trade Id,Column,Size,Entry Timestamp,Avg Entry Price,Entry Fees,Exit Timestamp,Avg Exit Price,Exit Fees,PnL,Direction,Status
0,ACME,10,2024-03-04,20,0.2,2024-03-05,19,0.19,9.61,Short,Closed
1,ACME,10,2024-03-06,20,0.2,2024-03-08,25,0,49.8,Long,Open""",
        {"USD": 9.61},
    ),
}
