name: Hyperliquid, with Indian times
exported: A public data set of several accounts' fills
recognised_by: [Coin, Execution Price, Size Tokens, Side, Timestamp IST, Start Position]
columns:
  date: Timestamp IST
  ticker: Coin
  side: Side
  effect: Direction
  size: Size Tokens
  price: Execution Price
  profit: Closed PnL
  position_before: Start Position
  account: Account
  order_id: Order ID
  trade_id: Trade ID
fees: [Fee]
tickers: pairs
timezone: Asia/Kolkata
day_first: true
