"""The positions that were overdue at some moments. Leaving losers open flatters a closed record."""

from collections.abc import Sequence

import polars as pl
from polars import col

from reflection_assets.calls.frame import CLOSES_AT, as_name
from reflection_assets.calls.marks import marks_of
from reflection_assets.domain.exchanges import currency_of
from reflection_assets.domain.terms import RETURN
from reflection_assets.home import Home

_OUTLASTED = 0.75  # a position is overdue once it is older than this share of the closed trades
_FEWEST_OWN_TRADES = 10  # with fewer, the home's holding times stand in for the picker's


def overdue_positions(home: Home, calls: pl.DataFrame, moments: Sequence[int]) -> pl.DataFrame:
    """Return a row for each moment and each position that was overdue then, even if it has closed since.

    The rows have the columns of the frame of calls. These are new, or say how the position stood:

    known_at            The moment.
    closes_at           When the position was closed, or NEVER.
    age_ratio           Its age over the mean holding time of the closed trades.
    result, gain, unit  What it had made at the last close, with any part that was sold at its exit.
                        The first two are null without a sound price.
    won                 Whether that is a gain.
    """
    entered = calls.filter(col("entry").is_not_null(), col("direction") != 0)
    entered = entered.with_columns(closes_at=CLOSES_AT).sort("decided_at", maintain_order=True)
    timing = entered.select("picker", "is_trade", "stake", "decided_at", "closes_at").with_row_index()
    if entered.is_empty() or not moments:
        moments = [0]  # nothing is overdue then, but the result gets its columns
    overdue = pl.concat(_overdue_at(timing, moment) for moment in moments)
    positions = entered[overdue["index"]].with_columns(overdue.drop("index"))

    positions = positions.with_columns(result=marks_of(home, positions, max(moments))["mark"])
    result = col("result")
    return positions.with_columns(
        won=(result > 0).fill_null(False),
        gain=result * col("stake").fill_null(1),
        unit=pl.when(col("stake").is_null()).then(as_name(RETURN)).otherwise(currencies_of(positions)),
        holding_days=pl.lit(None, pl.Int32),
    )


def currencies_of(positions: pl.DataFrame) -> pl.Expr:
    """Return the currency of each of these open positions: the stated one, or else that of its listing."""
    listings = {ticker: currency_of(ticker) for ticker in positions["ticker"].unique()}
    of_listing = col("ticker").cast(pl.String).replace(listings).cast(pl.Categorical)
    return pl.coalesce("stated_currency", of_listing)


def _overdue_at(positions: pl.DataFrame, moment: int) -> pl.DataFrame:
    """Return the positions that were open at a moment, and older than their picker's trades usually get."""
    made = positions.filter(col("decided_at") <= moment)
    closed = made.filter("is_trade", col("closes_at") <= moment)
    closed = closed.select("picker", held=col("closes_at") - col("decided_at"))
    usual = {"limit": col("held").quantile(_OUTLASTED, "linear"), "mean_held": col("held").mean()}
    of_home = closed.select(**usual).row(0, named=True)
    of_picker = closed.group_by("picker").agg(trades=pl.len(), **usual)
    still_open = made.filter(col("closes_at") > moment)
    still_open = still_open.join(of_picker, on="picker", how="left", maintain_order="left")
    if_own = pl.when(col("trades") >= _FEWEST_OWN_TRADES)
    limit = if_own.then("limit").otherwise(pl.lit(of_home["limit"], pl.Float64))
    mean_held = if_own.then("mean_held").otherwise(pl.lit(of_home["mean_held"], pl.Float64))
    age = moment - col("decided_at")
    # An entry price without a size is only a quote, unless the picker keeps its trades that way.
    is_position = col("stake").is_not_null() | col("trades").is_not_null()
    return still_open.filter(is_position, age > limit).select(
        "index",
        known_at=pl.lit(moment, pl.Int64),
        priced_until=col("decided_at") + limit,
        age_ratio=age / mean_held,
    )
