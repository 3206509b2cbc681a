name: Binance spot
exported: Orders > Spot Order > Trade History
recognised_by: [Date(UTC), Market, Type, Price, Amount, Total]
columns: {date: Date(UTC), ticker: Market, side: Type, size: Amount, price: Price, cash: Total, fee_currency: Fee Coin}
fees: [Fee]
tickers: pairs
shorts: same day
timezone: UTC
