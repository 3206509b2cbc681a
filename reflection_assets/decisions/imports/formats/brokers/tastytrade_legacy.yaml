name: tastytrade, older layout
exported: History > Transactions > CSV
recognised_by: [Date/Time, Transaction Code, Transaction Subcode, Symbol, Buy/Sell, Open/Close, Call/Put]
columns:
  date: Date/Time
  ticker: Symbol
  side: Buy/Sell | Transaction Subcode
  effect: Open/Close
  size: Quantity
  price: Price
  cash: Amount
  expiry: Expiration Date
  strike: Strike
  right: Call/Put
fees: [Fees]
words:
  expiry: assignment|expiration|exercise
currency: USD
day_first: false
