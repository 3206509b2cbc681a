name: Alpaca orders
exported: The API's list of orders, as JSON or CSV
sample: made up
recognised_by: [filled_at, filled_qty, filled_avg_price, symbol, side]
columns:
  date: filled_at | updated_at
  ticker: symbol
  side: side
  size: filled_qty
  price: filled_avg_price
  status: status
  order_id: id
  effect: position_intent
renamed: {stop_price: order stop price, source: order source}
timezone: UTC
