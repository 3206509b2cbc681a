name: Webull
exported: Orders > Export, for stocks or for options
recognised_by: [Symbol, Side, Status, Filled, Total Qty, Avg Price, Filled Time]
columns: {date: Filled Time, ticker: Symbol, side: Side, size: Filled, price: Avg Price, status: Status}
currency: USD
day_first: false
