name: KuCoin
exported: Orders > Trade History > Export
recognised_by: [tradeCreatedAt, symbol, side, price, size, funds]
columns:
  date: tradeCreatedAt
  ticker: symbol
  side: side
  size: size
  price: price
  cash: funds
  fee_currency: feeCurrency
  order_id: orderId
fees: [fee]
tickers: pairs
shorts: same day
usual_timezone: UTC
