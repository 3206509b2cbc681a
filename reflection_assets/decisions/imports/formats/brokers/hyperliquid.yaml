name: Hyperliquid
exported: Portfolio > Trade History > Export as CSV
recognised_by: [time, coin, dir, px, sz]
columns:
  date: time
  ticker: coin
  side: dir
  size: sz
  price: px
  profit: closedPnl
  position_before: startPosition
  fee_currency: feeToken
  order_id: oid
  trade_id: tid
fees: [fee]
words:
  sell to close: liquidat.* long
  buy to close: liquidat.* short
  transfer out: dust conversion
tickers: pairs
shorts: marked
