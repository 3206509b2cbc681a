name: Interactive Brokers activity statement
exported: Performance & Reports > Statements > Activity, as CSV
recognised_by: [DataDiscriminator, Trades, Header, Symbol, Date/Time, Quantity, T. Price]
has_sections: true
other_sections: [Corporate Actions, Header, Date/Time, Description, Quantity]
take:
  Header: ^Data$
  Trades: ^(?:Trades|)$
  Corporate Actions: ^(?:Corporate Actions|)$
  Date/Time: \d
reshape: ibkr_activity
columns:
  date: Date/Time
  ticker: Symbol
  size: Quantity
  price: T. Price
  cash: Proceeds | Notional Value
  profit: Realized P/L
  currency: Currency
  account: Account
  effect: Code
  codes: Code
  basis: Basis
  section: Trades
  detail: DataDiscriminator
  description: Description
fees: [Comm/Fee]
fee_sign: negative
words:
  signed: ^signed$
  listed lot: ^listed lot$
  split: \bsplit \d+ for \d+
  transfer: .
tickers: by currency
shorts: marked
usual_timezone: America/New_York
