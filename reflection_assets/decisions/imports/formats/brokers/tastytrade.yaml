name: tastytrade
exported: Activity > History > CSV
recognised_by: [Date, Type, Action, Symbol, Instrument Type, Value, Quantity, Average Price]
take:
  Type: ^(?!Money Movement)
reshape: tastytrade
columns:
  date: Date
  ticker: Symbol
  side: Action | Sub Type | Description
  size: Quantity
  price: Average Price
  cash: Value
  multiplier: Multiplier
  currency: Currency
  order_id: "Order #"
  description: Description
fees: [Commissions, Fees]
fee_sign: any
words:
  expiry: assignment|expiration|exercise
  split: forward split
  transfer: acat|transfer|dividend
