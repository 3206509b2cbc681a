"""Tests of whether a mean, or a gap between two means, is more than chance."""

import math
from collections.abc import Sequence
from enum import StrEnum

import numpy as np
import polars as pl
from polars import col
from scipy.special import stdtr

from reflection_assets.stats.blocks import block_errors, clustered_variance, kish_count
from reflection_assets.stats.means import FEWEST_BLOCKS_FOR_INTERVAL, critical_t
from reflection_assets.stats.shrinkage import CAREFUL_VARIANCE

FEWEST_CALLS = 20  # for a verdict
FEWEST_BLOCKS = 5


class Verdict(StrEnum):
    """What an interval says of a change, such as memory or another prompt."""

    HELPS = "helps"
    HURTS = "hurts"
    NO_EVIDENCE = "no evidence"


def verdict_of(low: float | None, high: float | None) -> Verdict:
    """Return `helps` or `hurts` if the interval of a change's effect excludes zero."""
    if low is not None and low > 0:
        return Verdict.HELPS
    if high is not None and high < 0:
        return Verdict.HURTS
    return Verdict.NO_EVIDENCE


def p_values_against_zero(means: pl.DataFrame) -> pl.Series:
    """Return the two-sided p-value of each of the `clustered_means`, uncorrected.

    It is null with too few calls or blocks.
    """
    has_enough = (col("calls") >= FEWEST_CALLS) & (col("effective_blocks") >= FEWEST_BLOCKS)
    can_test = has_enough & (CAREFUL_VARIANCE > 0)
    t = means.select(pl.when(can_test).then(col("mean") / CAREFUL_VARIANCE.sqrt())).to_series()
    return 2 * _student_below(means["effective_blocks"] - 1, -t.abs())


def bonferroni(p_values: pl.Expr) -> pl.Expr:
    """Multiply each p-value by the number of tests, up to 1. Give every test that was run, good or bad."""
    return (p_values * p_values.count()).clip(upper_bound=1)


def sign_of_gap(means: pl.DataFrame) -> int | None:
    """Compare the two rows of some `clustered_means`: 1 if the second is higher beyond chance, -1 if lower.

    The answer is 0 if chance explains the gap, and None with too few calls or blocks.
    """
    if len(means) < 2 or min(means["calls"]) < FEWEST_CALLS or min(means["effective_blocks"]) < FEWEST_BLOCKS:
        return None
    first, second = means["mean"]
    margin = critical_t(min(means["effective_blocks"]) - 1) * math.sqrt(means["variance"].sum())
    return int(np.sign(second - first)) if abs(second - first) > margin else 0


def compare_means(blocks: pl.DataFrame, by: Sequence[str], fewest_calls: int) -> pl.DataFrame:
    """Test, in each group, whether some calls have a higher mean than the others. The t test is one-sided.

    `blocks` has a row for each group and `block`. It holds the number of `calls` and the `total` of their
    values, the same as `other_calls` and `other_total`, and the sum of the `squares` of all values. Errors
    are subtracted within a block, so a week that was unusual for both kinds cancels out.

    The result has both counts, `mean`, `other_mean` and an uncorrected `p_value`. It leaves out the groups
    with too few calls or blocks of either kind, and those whose values are all equal.
    """
    calls, total, other_calls, other_total = map(col, ("calls", "total", "other_calls", "other_total"))
    all_calls = calls.sum() + other_calls.sum()
    effective_blocks = pl.min_horizontal(kish_count(calls), kish_count(other_calls))
    errors = block_errors(total, calls) - block_errors(other_total, other_calls)
    by_group = blocks.sort(*by, "block").group_by(by, maintain_order=True)
    groups = by_group.agg(
        calls.sum(),
        other_calls.sum(),
        mean=total.sum() / calls.sum(),
        other_mean=other_total.sum() / other_calls.sum(),
        spread=col("squares").sum() / all_calls - ((total.sum() + other_total.sum()) / all_calls) ** 2,
        effective_blocks=effective_blocks,
        variance=clustered_variance(errors, effective_blocks),
    )
    tested = groups.filter(
        pl.min_horizontal(calls, other_calls) >= fewest_calls,
        col("effective_blocks") >= FEWEST_BLOCKS_FOR_INTERVAL,
        col("spread") > 0,
    )
    variance = pl.max_horizontal("variance", col("spread") * (1 / calls + 1 / other_calls))
    t = tested.select((col("other_mean") - col("mean")) / variance.sqrt()).to_series()
    return tested.with_columns(p_value=_student_below(tested["effective_blocks"] - 1, t))


def _student_below(freedom: pl.Series, t: pl.Series) -> pl.Series:
    """Return the chance that Student's t with these degrees of freedom lies below each `t`."""
    return pl.Series(stdtr(freedom.to_numpy(), t.to_numpy()), nan_to_null=True)
