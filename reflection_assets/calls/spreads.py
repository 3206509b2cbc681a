"""Counts the legs of an option spread as one trade, since a hedge that loses is no mistake.

A *spread* is the options on one ticker that a picker bought and sold within seconds, or on one day if they
have no times. Its leg with the largest stake stands for it.
"""

import polars as pl
from polars import col

from reflection_assets.calls.frame import HELD_SIDE, IS_OPTION

_SPREAD = "spread"  # the column that numbers the groups of legs
_SECONDS_APART = 5  # at most, between the fills of one order's legs
_IS_BOUGHT = HELD_SIDE > 0
_FROM_PNL = {"won": col("pnl") > 0, "gain": col("pnl"), "result": (col("pnl") / col("stake")).fill_nan(None)}


def with_spreads_scored_once(calls: pl.DataFrame) -> pl.DataFrame:
    """Return the same rows of a frame of calls, with each spread's result on its largest leg alone.

    That result is known once the last leg has closed. The other legs are never scored.
    """
    legs = _legs(calls)
    if legs.is_empty():
        return calls
    if_scored = pl.when("is_largest", "has_closed")
    scored = legs.select(
        "row_of_leg",
        "stake",
        pnl=if_scored.then(col("pnl").sum()).over(_SPREAD),
        **{
            name: if_scored.then(col(name).max()).otherwise(name).over(_SPREAD)
            for name in ("known_at", "holding_days")
        },
    )
    return _updated(calls, scored.with_columns(**_FROM_PNL)).drop("row_of_leg")


def with_closed_spreads_joined(calls: pl.DataFrame) -> pl.DataFrame:
    """Return a frame of calls with one row for each closed spread, which sums its stakes, fees and P&L.

    If there is such a spread, the new column `legs` gives its number of legs, and is 1 for any other call.
    """
    legs = _legs(calls).filter("has_closed")
    if legs.is_empty():
        return calls
    joined = legs.select(
        "row_of_leg",
        col("stake", "pnl").sum().over(_SPREAD),
        col("known_at", "closed_on", "holding_days").max().over(_SPREAD),
        fees=pl.when(col("fees").count() > 0).then(col("fees").sum()).over(_SPREAD),
        legs=pl.when("is_largest").then(pl.len()).otherwise(0).over(_SPREAD).cast(pl.Int64),
    )
    before_fees = (col("pnl") + col("fees").fill_null(0)) / col("stake")
    joined = joined.with_columns(**_FROM_PNL, raw_return=before_fees.fill_nan(None) * legs["direction"])
    calls = _updated(calls.with_columns(legs=pl.lit(1, pl.Int64)), joined)
    return calls.filter(col("legs") > 0).drop("row_of_leg")


def _legs(calls: pl.DataFrame) -> pl.DataFrame:
    """Return the legs of all spreads, with `row_of_leg`, `is_largest` and whether the spread `has_closed`."""
    may_be_legs = calls if calls["instrument"].count() else calls.clear()
    options = may_be_legs.with_row_index("row_of_leg").filter(IS_OPTION, col("stake").is_not_null())
    # Without times, a day trade is no leg of a position that was kept overnight.
    is_day_trade = col("clock").is_null() & col("holding_days").eq_missing(0)
    book = ("picker", "ticker", "is_day_trade")
    options = options.with_columns(is_day_trade=is_day_trade).sort(*book, "decided_at")
    starts_anew = (col("decided_at").diff().over(book) > _SECONDS_APART).fill_null(True)
    options = options.with_columns(starts_anew.cum_sum().alias(_SPREAD))
    is_spread = (_IS_BOUGHT.n_unique() > 1) & (col("instrument").n_unique() > 1)
    legs = options.filter(is_spread.over(_SPREAD)).sort("stake", "decision_id")
    return legs.with_columns(
        is_largest=(col("row_of_leg") == col("row_of_leg").last()).over(_SPREAD),
        has_closed=col("pnl").is_not_null().all().over(_SPREAD),
    )


def _updated(calls: pl.DataFrame, legs: pl.DataFrame) -> pl.DataFrame:
    """Return the calls with `row_of_leg`, and with the values of these legs in their rows."""
    return calls.with_row_index("row_of_leg").update(legs, on="row_of_leg", include_nulls=True)
