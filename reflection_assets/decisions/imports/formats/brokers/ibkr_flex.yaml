name: Interactive Brokers Flex query
exported: Performance & Reports > Flex Queries, with the Trades section, as CSV or XML
recognised_by:
  - Quantity
  - TradePrice | LevelOfDetail
  - CurrencyPrimary | IBCommission | assetCategory | ClientAccountID
take:
  Element: ^(?:Trade|TradeConfirm|CorporateAction)$
reshape: ibkr_flex
columns:
  date: DateTime | TradeDate
  time: TradeTime
  ticker: Symbol | ISIN
  side: Buy/Sell
  size: Quantity
  price: TradePrice | Price
  cash: NetCash | Proceeds
  profit: FifoPnlRealized
  currency: CurrencyPrimary | Currency
  fee_currency: IBCommissionCurrency | CommissionCurrency
  multiplier: Multiplier
  exchange: ListingExchange
  account: ClientAccountID | AccountId
  order_id: IBOrderID | OrderID
  trade_id: TradeID
  effect: Open/CloseIndicator | Code
  codes: Notes/Codes | Notes | Code
  basis: CostBasis | Cost
  element: Element
  detail: LevelOfDetail
  description: Description
renamed: {Model: Model portfolio, Notes: Codes}
fees: [IBCommission | Commission, Taxes | Tax]
fee_sign: negative
words:
  cancelled buy: ^buy ca$
  cancelled sell: ^sell ca$
  split: ^corporate action .*\bsplit \d+ for \d+
  transfer: ^corporate action
tickers: by currency
usual_timezone: America/New_York
