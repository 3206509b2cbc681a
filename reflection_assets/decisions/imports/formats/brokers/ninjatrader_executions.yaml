name: NinjaTrader executions
exported: Trade Performance > Executions > Export
recognised_by: [Instrument, Action, Quantity, Price, Time, E/X]
columns:
  date: Time
  ticker: Instrument
  side: Action
  size: Quantity
  price: Price
  effect: E/X
  account: Account | Account display name
  order_id: Order ID
  trade_id: ID
fees: [Commission]
usual_day_first: false  # it follows the computer's own settings
