name: Binance futures
exported: Orders > Futures Order > Trade History
recognised_by: [Date(UTC) | Time(UTC), Symbol, Side, Price, Quantity, Realized Profit]
columns:
  date: Date(UTC) | Time(UTC)
  ticker: Symbol
  side: Side
  size: Quantity
  price: Price
  profit: Realized Profit
  fee_currency: Fee Coin | Fee
  order_id: Order Id
  trade_id: Trade Id
extract: {fees: '^(-?[\d.,]+(?:e-\d+)?)', fee_currency: '^-?[\d.,]*(?:e-\d+)? ?(.*)'}
fees: [Fee]
tickers: pairs
timezone: UTC
