name: MetaTrader 5
exported: History > Report, as HTML or Open XML, in English or French
rows: trades
recognised_by:
  [Position, Time | Heure, Symbol | Symbole, Type, Volume, Price | Prix, S / L, T / P, Swap | Echange, Profit]
has_sections: true
take:
  Type: ^(?:buy|sell)$
reshape: metatrader
columns:
  trade_id: Position
  date: Time | Heure
  side: Type
  size: Volume
  ticker: Symbol | Symbole
  price: Price | Prix
  exit_date: Time 2 | Heure 2
  exit_price: Price 2 | Prix 2
  profit: Profit
extract: {size: '^([\d.,]+) /'}
renamed: {S / L: stop at close, T / P: target at close}
fees: [Commission, Swap | Echange]
fee_sign: negative
profit_is_the_result: true
total: "Total Net Profit:|Profit Total Net:"
total_holds_open_trades: true  # their commissions, and the parts that were closed
usual_timezone: Europe/Athens
