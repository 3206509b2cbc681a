name: Kraken
exported: Documents > Exports > Trades
sample: made up
recognised_by: [txid, ordertxid, pair, time, type, price, vol]
reshape: kraken
columns: {date: time, ticker: pair, side: type, size: vol, price: price, cash: cost, order_id: ordertxid, trade_id: txid}
fees: [fee]
tickers: pairs
timezone: UTC
