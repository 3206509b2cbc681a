"""Cuts time into blocks, and gives the clustered variance of an estimate from its error in each block."""

import math
from datetime import date

import numpy as np
import polars as pl
from polars import col

from reflection_assets.domain.clock import day_number

SESSIONS_A_WEEK = 5
_A_MONDAY = date(1969, 12, 29)


def usual_longest(holding_days: pl.Series) -> float:
    """Return the holding time that 19 calls in 20 stay within, so that no forgotten position sets it."""
    known = holding_days.drop_nulls().to_numpy()
    return float(np.quantile(known, 0.95, method="inverted_cdf")) if len(known) else 0.0


def block_weeks(holding_days: pl.Series) -> int:
    """Return the number of weeks that a block needs to cover these holding times, which are in sessions."""
    return max(1, math.ceil(usual_longest(holding_days) / SESSIONS_A_WEEK))


def block_of(days: pl.Expr, weeks: int) -> pl.Expr:
    """Number the blocks of so many weeks, from Monday on.

    The origin is fixed, so a new call moves no block.
    """
    return (days.to_physical() - day_number(_A_MONDAY)) // (7 * weeks)


def with_blocks(calls: pl.DataFrame, sessions: float) -> pl.DataFrame:
    """Give each call the `block` of its date, for calls that stay open for so many sessions.

    If they close on the day that they open, each day is a block.
    """
    if not sessions:
        return calls.with_columns(block=col("date").to_physical())
    return calls.with_columns(block=block_of(col("date"), math.ceil(sessions / SESSIONS_A_WEEK)))


def kish_count(sizes: pl.Expr) -> pl.Expr:
    """Return how many clusters of equal size these unequal ones are worth: (Σn)² / Σn².

    One cluster that holds most calls brings the count near 1.
    """
    sizes = sizes.cast(pl.Float64)
    return sizes.sum() ** 2 / (sizes**2).sum()


def block_errors(totals: pl.Expr, calls: pl.Expr) -> pl.Expr:
    """Return each block's part in the error of a mean: (its total − the mean · its calls) / all calls."""
    return (totals - totals.sum() / calls.sum() * calls) / calls.sum()


def clustered_variance(errors: pl.Expr, effective_blocks: pl.Expr) -> pl.Expr:
    """Return the variance of an estimate from its error e by block: (Σe² + 2·max(Σe·e₋₁, 0)) · G / (G − 1).

    The rows must be sorted by the column `block`. e₋₁ is the error of the block just before, and G is Kish's
    count of blocks. With few blocks this can come out too small by luck, so callers take the variance of
    independent calls as a floor.
    """
    shared = (errors * errors.shift()).filter(col("block").diff() == 1).sum().clip(lower_bound=0)
    return ((errors**2).sum() + 2 * shared) * effective_blocks / (effective_blocks - 1).clip(lower_bound=1)
