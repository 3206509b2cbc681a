name: Bybit transaction log
exported: Account > Data Export > Transaction Log
recognised_by: [Currency, Contract, Type, Direction, Quantity, Filled Price, Cash Flow, Action]
take:
  Type: ^(?:TRADE|LIQUIDATION|ADL|DELIVERY)$
reshape: bybit_log
columns:
  date: Time(UTC) | Time
  ticker: Contract
  side: Direction
  size: Quantity
  price: Filled Price
  effect: Action
  order_id: OrderId
  trade_id: TradeId
  wallet: Currency
  position: Position
  flow: Cash Flow
fees: [Fee Paid]
fee_sign: negative
tickers: pairs
shorts: same day
timezone: UTC
