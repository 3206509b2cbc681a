name: Robinhood
exported: Account > Reports and statements > Reports
recognised_by: [Activity Date, Instrument, Description, Trans Code, Quantity, Price]
columns:
  date: Activity Date
  ticker: Instrument
  contract: Description
  side: Trans Code
  size: Quantity
  price: Price
  cash: Amount
reshape: robinhood
words:
  expiry: ^(oexp|oasgn|oexcs)$
  split: ^(spl|sdiv)$
  split to: ^spr$
  transfer: ^(rec|sxch|oca|mrgs|mrgc|soff|conv|acati)$
  transfer out: ^acato$
unlisted_fees: 0.001
currency: USD
shorts: marked
day_first: false
