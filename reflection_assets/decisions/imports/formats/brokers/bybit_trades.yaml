name: Bybit derivatives
exported: Orders > Derivatives Order > Trade History
recognised_by: [Contracts | Market, Direction, Filled Type, Filled Qty | Filled Quantity, Filled Price]
take:
  Filled Type: ^(?!Funding)
columns:
  date: Transaction Time*
  ticker: Contracts | Market
  side: Direction
  size: Filled Qty | Filled Quantity
  price: Filled Price
  order_id: Order No.
  trade_id: Transaction ID | Trasaction ID
fees: [Fees Paid | Trading Fee]
tickers: pairs
timezone: UTC
