"""Counts the legs of an option spread as one trade, since a hedge that loses is no mistake."""

import polars as pl
from polars import col

from reflection_assets.calls.frame import IS_OPTION
from reflection_assets.domain.instruments import PUT_NAME

_OPENED_TOGETHER = ("picker", "ticker", "decided_at")
_IS_PUT = col("instrument").cast(pl.String).str.contains(PUT_NAME)
_IS_BOUGHT = (col("direction") > 0) != _IS_PUT


def with_spreads_as_one(calls: pl.DataFrame) -> pl.DataFrame:
    """Return a frame of calls in which the largest leg of each spread has the result of all its legs.

    A *spread* is the options on one ticker that a picker bought and sold at one moment, or on one day if they
    have no times. It is scored once its last leg has closed. The other legs are never scored.
    """
    if not calls["instrument"].count():
        return calls
    options = calls.with_row_index("leg").filter(IS_OPTION, col("stake").is_not_null())
    is_spread = (_IS_BOUGHT.n_unique() > 1) & (col("instrument").n_unique() > 1)
    legs = options.filter(is_spread.over(_OPENED_TOGETHER)).sort("stake", "decision_id")
    if legs.is_empty():
        return calls
    of_the_spread = pl.when(col("leg") == col("leg").last(), col("pnl").is_not_null().all())
    legs = legs.with_columns(
        pnl=of_the_spread.then(col("pnl").sum()).over(_OPENED_TOGETHER),
        known_at=of_the_spread.then(col("known_at").max()).otherwise("known_at").over(_OPENED_TOGETHER),
        holding_days=col("holding_days").max().over(_OPENED_TOGETHER),
    )
    legs = legs.with_columns(
        won=col("pnl") > 0,
        gain="pnl",
        result=(col("pnl") / col("stake")).fill_nan(None),
    )
    changed = legs.select("leg", "pnl", "known_at", "holding_days", "won", "gain", "result")
    return calls.with_row_index("leg").update(changed, on="leg", include_nulls=True).drop("leg")
