name: Tradovate performance or position history
exported: Reports > Performance, or Position History
rows: trades
recognised_by: [Buy Price, Sell Price, Bought Timestamp, Sold Timestamp, Buy Fill ID, Sell Fill ID]
reshape: tradovate_pairs
columns:
  date: Bought Timestamp
  exit_date: Sold Timestamp
  ticker: Contract | Symbol
  size: Paired Qty | Qty
  price: Buy Price
  exit_price: Sell Price
  profit: P/L | pnl
  currency: Currency
  account: Account
  buy_id: Buy Fill ID
  sell_id: Sell Fill ID
currency: USD
day_first: false
