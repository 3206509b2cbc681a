name: vectorbt
exported: portfolio.trades.records_readable, saved as CSV or Parquet
sample: made up
rows: trades
recognised_by: [Column, Size, Avg Entry Price, Avg Exit Price, Direction, Status]
columns:
  date: Entry Timestamp | Entry Index
  exit_date: Exit Timestamp | Exit Index
  ticker: Column
  side: Direction
  size: Size
  price: Avg Entry Price
  exit_price: Avg Exit Price
  profit: PnL
  status: Status
fees: [Entry Fees, Exit Fees]
