name: Binance spot, with units in the cells
exported: Orders > Spot Order > Trade History
sample: made up
recognised_by: [Date(UTC) | Time, Pair, Side, Price, Executed, Amount]
columns:
  {date: Date(UTC) | Time, ticker: Pair, side: Side, size: Executed, price: Price, cash: Amount, fee_currency: Fee}
extract: {size: '^([\d.,]+)', cash: '^([\d.,]+)', fees: '^([\d.,]+)', fee_currency: '^[\d.,]*(.*)'}
fees: [Fee]
tickers: pairs
shorts: same day
timezone: UTC
