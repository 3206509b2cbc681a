name: Zerodha
exported: Console > Reports > Tradebook
recognised_by: [Symbol | Symbol/Scrip, Exchange, Segment, Trade Type, Quantity, Price, Order Execution Time]
columns:
  date: Order Execution Time | Trade Date
  ticker: Symbol | Symbol/Scrip
  exchange: Exchange
  side: Trade Type
  size: Quantity
  price: Price
  trade_id: Trade ID
  order_id: Order ID
currency: INR
tickers: by currency
shorts: same day
timezone: Asia/Kolkata
day_first: true
