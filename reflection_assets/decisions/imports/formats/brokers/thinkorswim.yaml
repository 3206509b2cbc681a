name: thinkorswim
exported: Monitor > Account Statement > Export to file
recognised_by: [Exec Time, Spread, Side, Qty, Pos Effect, Symbol, Price]
has_sections: true
columns:
  date: Exec Time
  ticker: Symbol
  side: Side
  size: Qty
  price: Price
  effect: Pos Effect
  expiry: Exp
  strike: Strike
  right: Type
fill_down: [date]  # the further legs of a spread have no time
extract: {expiry: '(\d+ \w{3} \d\d|\d+-\w{3}-\d\d)'}
currency: USD
day_first: false
