name: NinjaTrader trades
exported: Trade Performance > Trades > Export
sample: made up
rows: trades
recognised_by: [Instrument, Market pos., Entry price, Exit price, Entry time, Exit time]
columns:
  date: Entry time
  exit_date: Exit time
  ticker: Instrument
  side: Market pos.
  size: Qty | Quantity
  price: Entry price
  exit_price: Exit price
  profit: Profit
  account: Account
fees: [Commission, Clearing Fee, Exchange Fee, IP Fee, NFA Fee]
usual_day_first: false  # it follows the computer's own settings
