"""The trades of a ledger that were sold in parts. A row of `decision_entries` shows only their mean exit."""

import polars as pl
from polars import col

from reflection_assets.domain.clock import DAY
from reflection_assets.home import Home
from reflection_assets.storage.schemas.fills import FILLS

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


def sold_parts(home: Home, positions: pl.DataFrame) -> pl.DataFrame:
    """Return how far each of these open positions had been closed by its `known_at`.

    `sold_share` is the share of its size, and `sold_return` that share times its return. Both may be 0.
    """
    columns = ["decision_id", "date", "time", "part_share", "part_return"]
    fills = home.warehouse.table(FILLS).read(columns, None if len(positions) else [])
    parts = pl.DataFrame(fills).drop_nulls("part_share")
    so_far = parts.sort(_FILLED_BY, maintain_order=True).select(
        "decision_id",
        known_at=_FILLED_BY,
        sold_share=col("part_share").cum_sum().over("decision_id"),
        sold_return=(col("part_share") * col("part_return")).cum_sum().over("decision_id"),
    )
    asked = positions.select("decision_id", col("known_at").cast(pl.Int64)).with_row_index().sort("known_at")
    found = asked.join_asof(so_far, on="known_at", by="decision_id", check_sortedness=False)
    return found.sort("index").select(col("sold_share", "sold_return").fill_null(0))
