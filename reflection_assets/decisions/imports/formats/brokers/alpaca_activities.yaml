name: Alpaca activities
exported: The API's account activities of type FILL, as JSON or CSV
sample: made up
recognised_by: [activity_type, transaction_time, symbol, side, qty, price]
take:
  activity_type: ^FILL$
columns:
  date: transaction_time
  ticker: symbol
  side: side
  size: qty
  price: price
  order_id: order_id
  trade_id: id
timezone: UTC
