"""A block bootstrap, and the Mantel-Haenszel gap between two win rates that it is used on."""

import math
from collections.abc import Iterable

import numpy as np
import polars as pl
from polars import col
from scipy.special import ndtr

from reflection_assets.stats.means import critical_t


def block_bootstrap(weekly: pl.DataFrame, length: int, *, resamples: int, seed: int) -> pl.DataFrame:
    """Return the column totals of each resample, which draws runs of `length` weeks that wrap around.

    `weekly` needs a row for every week, empty ones included, or a run would span more time than it should.
    """
    weeks = weekly.cast(pl.Float64).to_numpy()
    run_totals = np.sum([np.roll(weeks, -shift, axis=0) for shift in range(length)], axis=0)
    starts = np.random.default_rng(seed).integers(len(weeks), size=(len(weeks) // length, resamples))
    return pl.DataFrame(run_totals[starts].sum(axis=0), weekly.columns, orient="row")


def bootstrap_tail(effective_blocks: float) -> float:
    """Return the share of resamples to cut from each end for a 95% interval: Φ(−√(G / (G − 1)) · t₀.₉₇₅).

    G is the number of equal blocks of time that the calls are worth, as in `kish_count`, and must be above 1.
    With few blocks, cutting 2.5% would be too narrow, as a normal interval is beside a t interval.
    """
    freedom = effective_blocks - 1
    return float(ndtr(-math.sqrt(effective_blocks / freedom) * critical_t(freedom)))


def mantel_haenszel_terms(tallies: pl.DataFrame, strata: Iterable[str]) -> pl.DataFrame:
    """Return, for each row, the two sums behind a gap between win rates that is taken within strata.

    `tallies` has the columns `wins`, `calls`, `other_wins` and `other_calls` for each stratum, with its name
    as a suffix. A stratum weighs w = n·m / (n + m), by its n calls and m others. The result has `weight`, Σw,
    and `weighted_gap`, Σw·gap. Both add up over rows, and their ratio is the pooled gap.
    """
    weights, weighted_gaps = [], []
    for stratum in strata:
        calls, other_calls = col(f"calls_{stratum}"), col(f"other_calls_{stratum}")
        rate = col(f"wins_{stratum}") / calls.clip(lower_bound=1)
        other_rate = col(f"other_wins_{stratum}") / other_calls.clip(lower_bound=1)
        weight = calls * other_calls / (calls + other_calls).clip(lower_bound=1)
        weights.append(weight)
        weighted_gaps.append(weight * (rate - other_rate))
    return tallies.select(weight=pl.sum_horizontal(weights), weighted_gap=pl.sum_horizontal(weighted_gaps))


def pooled_gap(terms: pl.DataFrame) -> pl.Series:
    """Return the gap of each row of `mantel_haenszel_terms`. It is null where no stratum has both kinds."""
    return (terms["weighted_gap"] / terms["weight"]).fill_nan(None)
