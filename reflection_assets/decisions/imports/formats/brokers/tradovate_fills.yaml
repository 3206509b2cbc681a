name: Tradovate orders or fills
exported: Reports > Orders, or Fills
recognised_by: [B/S, Contract, Product, Order ID, Timestamp]
columns:
  date: Fill Time | Timestamp
  ticker: Contract
  side: B/S
  size: Filled Qty | Quantity
  price: Avg Fill Price | Price
  cash: Notional Value
  status: Status
  account: Account
  order_id: Order ID
  trade_id: Fill ID
renamed: {Stop Price: Order stop price, Text: Order origin}
fees: [Commission]
currency: USD
day_first: false
