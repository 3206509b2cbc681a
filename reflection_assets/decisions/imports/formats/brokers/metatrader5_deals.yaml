name: MetaTrader 5 tester
exported: Strategy Tester > Backtest > Report
rows: trades
recognised_by: [Deal, Time, Symbol, Type, Direction, Volume, Price, Profit]
has_sections: true
take:
  Type: ^(?:buy|sell)$
reshape: metatrader_deals
columns:
  {date: Time, side: Type, size: Volume, ticker: Symbol, price: Price, profit: Profit, direction: Direction}
fees: [Commission, Fee, Swap]
fee_sign: negative
profit_is_the_result: true
total: "Total Net Profit:"
total_holds_open_trades: true  # their commissions, and the parts that were closed
usual_timezone: Europe/Athens
