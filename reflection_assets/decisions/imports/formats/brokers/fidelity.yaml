name: Fidelity
exported: Activity & Orders > Download
recognised_by: [Run Date, Action, Symbol, Quantity, Price]
columns:
  date: Run Date
  ticker: Symbol
  side: Action
  size: Quantity
  price: Price
  cash: Amount
  account: Account | Account Number
fees: [Commission, Fees, Accrued Interest]
words:
  cancelled buy: ^buy cancel
  cancelled sell: ^sell cancel
  buy to open: ^you bought opening
  sell to open: ^you sold (opening|short sale)
  buy to close: ^you bought (closing|short cover)
  sell to close: ^you sold closing
  buy: ^(you bought|reinvestment)
  sell: ^(you sold|redemption)
  expiry: ^(expired|assigned|exercised)
  split to: ^reverse split
  split: ^distribution (?!cash|spin)
  transfer: ^(merger|transfer|journal|distribution|conversion|name change|received|delivered)
currency: USD
shorts: marked
day_first: false
