"""The total of some values, with a 95% interval and a test against zero that allow for blocks of time."""

import math
from dataclasses import dataclass

import polars as pl
from polars import col
from scipy.special import stdtr

from reflection_assets.stats.blocks import block_errors, clustered_variance, kish_count
from reflection_assets.stats.means import critical_t
from reflection_assets.stats.significance import FEWEST_BLOCKS, FEWEST_CALLS


@dataclass(frozen=True)
class Total:
    """A total of `calls` values.

    The interval and the two-sided p-value are None with too few calls or blocks.
    """

    amount: float
    calls: int
    low: float | None = None
    high: float | None = None
    p_value: float | None = None


def clustered_total(rows: pl.DataFrame, value: pl.Expr, fewest_calls: int = FEWEST_CALLS) -> Total:
    """Add up a value over the rows that have it, each of which has a `block`.

    The variance is the clustered one, or that of independent calls if that is larger.
    """
    values = rows.select("block", value=value).drop_nulls()
    amount, calls = float(values["value"].sum()), len(values)
    if calls < fewest_calls:
        return Total(amount, calls)
    blocks = values.group_by("block").agg(total=col("value").sum(), calls=pl.len()).sort("block")
    effective_blocks = kish_count(col("calls"))
    variance = clustered_variance(block_errors(col("total"), col("calls")), effective_blocks)
    of_mean, block_count = blocks.select(variance.alias("variance"), effective_blocks).row(0)
    error = math.sqrt(max(of_mean * calls**2, values.select(col("value").var()).item() * calls))
    if block_count < FEWEST_BLOCKS or not error:
        return Total(amount, calls)
    margin = float(critical_t(block_count - 1)) * error
    p_value = 2 * float(stdtr(block_count - 1, -abs(amount) / error))
    return Total(amount, calls, amount - margin, amount + margin, p_value)
