name: Trading 212
exported: History > Export
recognised_by: [Action, Time*, No. of shares, Price / share, Currency (Price / share)]
columns:
  date: Time*
  ticker: Ticker | ISIN
  side: Action
  size: No. of shares
  price: Price / share
  currency: Currency (Price / share)
  cash: Total*
  profit: Result*
  rate: Exchange rate
  trade_id: ID
converted: [cash, profit]
unlisted_fees: 0.02  # the total holds stamp duty and the fee for changing currency
words:
  cash: ^(dividend|stock split close)
  split to: ^stock split open
  transfer out: ^transfer out
  transfer: ^(transfer in|stock distribution|custom stock|spin off|stock dividend)
tickers: by currency
shorts: marked
timezone: UTC
