"""Tests of whether a mean, or a gap between two means, is more than chance."""

import math
from enum import StrEnum

import numpy as np
import polars as pl
from polars import col
from scipy.special import stdtr

from reflection_assets.stats.means import critical_t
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


def _student_below(freedom: pl.Series, t: pl.Series) -> pl.Series:
    """Return the chance that Student's t with these degrees of freedom lies below each `t`."""
    return pl.Series(stdtr(freedom.to_numpy(), t.to_numpy()), nan_to_null=True)
