name: Coinbase Pro fills
exported: Statements > Fills
recognised_by: [trade id, product, side, created at, size, price, size unit]
columns:
  date: created at
  ticker: product
  side: side
  size: size
  price: price
  cash: total
  account: portfolio
  trade_id: trade id
fees: [fee]
tickers: pairs
shorts: same day
timezone: UTC
