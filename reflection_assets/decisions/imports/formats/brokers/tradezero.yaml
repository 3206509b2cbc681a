name: TradeZero
exported: The client portal's trade history, as CSV
recognised_by: [T/D, Side, Symbol, Qty, Price, Exec Time]
columns:
  date: T/D
  time: Exec Time
  ticker: Symbol
  side: Side
  size: Qty
  price: Price
  cash: Net Proceeds | Gross Proceeds
  currency: Currency
  account: Account
fees: [Comm, SEC, TAF, NSCC, Nasdaq, ECN Remove, ECN Add]
shorts: marked
timezone: America/New_York
day_first: false
