name: MetaTrader 4
exported: Account History > Save as Report. A CSV of the same columns, as FTMO gives, has only a made-up sample
rows: trades
recognised_by: [Ticket, Open Time | Open, Type, Size | Volume | Lots, Item | Symbol, Price | Open Price, Profit]
has_sections: true
take:
  Type: ^(?:buy|sell)$
reshape: metatrader
columns:
  trade_id: Ticket
  date: Open Time | Open
  side: Type
  size: Size | Volume | Lots
  ticker: Item | Symbol
  price: Open Price | Price
  exit_date: Close Time | Close
  exit_price: Close Price | Price 2
  profit: Profit
# The statement shows these as they stood at the close, so they are no part of the decision.
renamed: {S / L: stop at close, T / P: target at close}
fees: [Commission | Commissions, Taxes, Swap]
fee_sign: negative
profit_is_the_result: true
total: "Closed (?:Trade )?P/L:"
usual_timezone: Europe/Athens
