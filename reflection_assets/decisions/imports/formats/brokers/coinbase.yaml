name: Coinbase transactions
exported: Profile > Statements > CSV
recognised_by: [Timestamp, Transaction Type, Asset, Quantity Transacted, "*Price at Transaction"]
reshape: coinbase
columns:
  date: Timestamp
  ticker: Asset
  side: Transaction Type
  size: Quantity Transacted
  price: "*Price at Transaction"
  currency: "*Price Currency"
  cash: Total*
  subtotal: Subtotal
  notes: Notes
renamed: {Notes: Description}
unlisted_fees: 0.06  # the total holds the fee and the spread
words:
  buy: buy$
  sell: sell$
  transfer out: ^(send|withdrawal)
  transfer: receive|income|reward|earn|deposit|staking|deprecation
tickers: pairs
shorts: marked
timezone: UTC
