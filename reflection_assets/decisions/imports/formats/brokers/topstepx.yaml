name: TopstepX
exported: Trades > Export
rows: trades
recognised_by: [ContractName, EnteredAt, ExitedAt, EntryPrice, ExitPrice, Size, Type]
columns:
  trade_id: Id
  date: EnteredAt
  exit_date: ExitedAt
  ticker: ContractName
  side: Type
  size: Size
  price: EntryPrice
  exit_price: ExitPrice
  profit: PnL
fees: [Fees, Commissions]
currency: USD
day_first: false
