name: TradingView
exported: Strategy Tester > List of Trades > Export
rows: trades
recognised_by: ["Trade #", Type, Signal, Date/Time | Date and time, Price*]
reshape: tradingview
columns:
  date: Date/Time | Date and time
  side: Type
  size: Position size (qty) | Contracts | Quantity | Size (qty)
  price: Price*
  profit: Net P&L* | Profit* | P&L*
  number: "Trade #"
  signal: Signal
unlisted_fees: 0.01  # the profit is after the strategy's commission
