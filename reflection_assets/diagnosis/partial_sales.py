"""The trades of a ledger that were sold in parts. A row of `decision_entries` shows only their mean exit."""

import polars as pl
from polars import col

from reflection_assets.decisions.ledger.books import Books
from reflection_assets.domain.clock import DAY
from reflection_assets.home import Home
from reflection_assets.storage.schemas.fills import FILLS
from reflection_assets.storage.tables import bucket_of

_SOLD = {"decision_id": pl.String, "sold_share": pl.Float64, "sold_growth": pl.Float64}
_FILLED_BY = pl.coalesce(col("time").dt.epoch("s"), col("date").dt.epoch("s") + DAY)


def first_sales(home: Home, moment: int) -> pl.DataFrame:
    """Return the `decision_id` and `first_sale_at` of each trade that had had a sale by a moment.

    A fill without a time counts from the start of its day.
    """
    fills = pl.DataFrame(home.warehouse.table(FILLS).read(["decision_id", "date", "time", "side"]))
    fills = fills.filter(col("decision_id").is_not_null(), moment >= _FILLED_BY)
    at = pl.coalesce(col("time").dt.epoch("s"), col("date").dt.epoch("s"))
    in_order = fills.with_columns(at=at).sort("at", maintain_order=True)
    sales = in_order.filter(col("side").ne_missing(col("side").first().over("decision_id")))
    return sales.unique("decision_id", keep="first").select("decision_id", first_sale_at="at")


def sold_parts(home: Home, tickers: list[str], moment: int) -> pl.DataFrame:
    """Return how far each open trade on these tickers had been closed by a moment.

    `sold_share` is the share of its size, and `sold_growth` that part's mean exit over the entry.
    """
    books = Books(home)
    rows = []
    for bucket in sorted(set(map(bucket_of, tickers))):
        fills = books.read(bucket)
        is_wanted = col("ticker").is_in(tickers) & (moment >= _FILLED_BY)
        wanted = pl.DataFrame(fills.select(["ticker", "date", "time"])).select(is_wanted).to_series()
        matched = books.match(bucket, fills.filter(wanted.to_arrow()))
        for decision_id, lot in zip(matched.trades["decision_id"].to_pylist(), matched.lots, strict=True):
            if lot.closed_by and lot.left and lot.cost:
                share = 1 - lot.left / (lot.size * lot.split_ratio)
                rows.append((decision_id, share, lot.proceeds / (share * lot.cost)))
    return pl.DataFrame(rows, _SOLD, orient="row")
