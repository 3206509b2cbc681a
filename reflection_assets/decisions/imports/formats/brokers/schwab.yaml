name: Schwab
exported: Accounts > History > Export
recognised_by: [Date, Action, Symbol, Description, Quantity, Price, Amount, Fees & Comm]
columns: {date: Date, ticker: Symbol, side: Action, size: Quantity, price: Price, cash: Amount}
extract: {date: as of (.+)}
fees: [Fees & Comm]
words:
  buy: ^reinvest shares
  expiry: ^(expired|assigned|exchange or exercise)
  split to: ^reverse split
  split: ^stock (split|div dist)
  transfer: journal|transfer|merger|name change|conversion|spin off|redemption|stock plan|reorg
currency: USD
shorts: marked
day_first: false
