"""Intervals and tests for calls that are not independent.

Calls that are open at the same time share one market. So errors are summed within *blocks* of weeks no
shorter than the holding period, and neighbouring blocks, which still overlap, may move together.

Many groups are handled at once. A Series or frame *by block* has a sorted index whose last level numbers
the blocks, and whose other levels name the group. Results have one row per group.
"""

from __future__ import annotations

import math
from typing import TYPE_CHECKING, Any

import numpy as np

if TYPE_CHECKING:  # pandas and scipy are slow to import, so only the functions that need them do
    import pandas as pd

FEWEST_BLOCKS = 3
_SESSIONS_A_WEEK = 5
_A_MONDAY = np.datetime64("1969-12-29")


def block_weeks(holding_days: pd.Series) -> int:
    """Weeks that cover the holding period of 19 calls in 20, so that no forgotten position sets it."""
    sessions = holding_days.to_numpy(float)
    sessions = sessions[~np.isnan(sessions)]
    if not len(sessions):
        return 1
    covered = np.quantile(sessions, 0.95, method="inverted_cdf")
    return max(1, math.ceil(covered / _SESSIONS_A_WEEK))


def calendar_weeks(dates: pd.Series) -> np.ndarray:
    """Numbers the weeks from Monday to Sunday. The origin is fixed, so a new call moves no block."""
    return (dates.to_numpy() - _A_MONDAY) // np.timedelta64(7, "D")


def kish_count(sizes: pd.Series) -> pd.Series:
    """How many clusters of equal size these unequal ones are worth: (Σn)² / Σn².

    `sizes` is by block, or by any other cluster. One cluster that holds most calls makes the count near 1.
    """
    return _by_group(sizes).sum() ** 2 / _by_group(sizes**2).sum()


def clustered_variance(errors: pd.Series, effective_blocks: pd.Series) -> pd.Series:
    """The variance of an estimate from its error e by block: (Σe² + 2·max(Σe·e₋₁, 0)) · G / (G − 1).

    e₋₁ is the error of the block just before, and G is Kish's count of blocks. With few blocks this can
    come out too small by luck, so callers take the variance of independent calls as a floor.
    """
    blocks = errors.index.get_level_values(-1)
    has_neighbour = np.diff(blocks, prepend=np.nan) == 1
    products = (errors * _by_group(errors).shift()).where(has_neighbour)
    variance = _by_group(errors**2).sum() + 2 * _by_group(products).sum().clip(lower=0)
    return variance * effective_blocks / (effective_blocks - 1).clip(lower=1)


class Clusters:
    """Calls by group and block, both numbered from 0. Many values can be averaged over the same ones."""

    def __init__(self, group: np.ndarray, block: np.ndarray, groups: int) -> None:
        width = int(block.max(initial=0)) + 2  # the spare block keeps two groups from being neighbours
        self._cell, cells = _numbered(group.astype(np.int64) * width + block)
        self._group_of_cell = cells // width
        self._has_neighbour = np.diff(cells) == 1
        self._groups = groups

    def means(self, values: np.ndarray, copies: np.ndarray) -> dict[str, np.ndarray]:
        """The mean of each group, and how uncertain it is. NaN values are skipped.

        `copies` says, for each call, how many of its group are the same move. Gives `calls`, `mean`,
        `spread` (the variance of one call), `variance` (of the mean, as in `clustered_variance`),
        `effective_calls`, `effective_blocks`, and `critical_t` for a 95% interval, which is NaN under
        FEWEST_BLOCKS blocks.
        """
        from scipy.special import stdtrit

        is_known = np.flatnonzero(~np.isnan(values))
        cell, values, copies = self._cell[is_known], values[is_known], copies[is_known]

        def by_block(weights: np.ndarray | None) -> np.ndarray:
            return np.bincount(cell, weights, len(self._group_of_cell))

        def by_group(of_blocks: np.ndarray) -> np.ndarray:
            return np.bincount(self._group_of_cell, of_blocks, self._groups)

        sizes = by_block(None)
        totals = by_block(values)
        calls = by_group(sizes)
        divisor = np.where(calls > 0, calls, np.nan)
        mean = by_group(totals) / divisor
        spread = np.maximum(by_group(by_block(values**2)) / divisor - mean**2, 0)
        effective_calls = divisor**2 / by_group(by_block(copies))
        effective_blocks = divisor**2 / by_group(sizes**2)
        freedom = np.maximum(effective_blocks - 1, 1)

        errors = (totals - mean[self._group_of_cell] * sizes) / divisor[self._group_of_cell]
        products = np.zeros(len(errors))
        products[1:] = np.where(self._has_neighbour, errors[1:] * errors[:-1], 0)
        clustered = (by_group(errors**2) + 2 * np.maximum(by_group(products), 0)) * effective_blocks / freedom
        return {
            "calls": calls.astype(int),
            "mean": mean,
            "spread": spread,
            "variance": np.maximum(clustered, spread / effective_calls),
            "effective_calls": effective_calls,
            "effective_blocks": effective_blocks,
            "critical_t": np.where(by_group(sizes > 0) >= FEWEST_BLOCKS, stdtrit(freedom, 0.975), np.nan),
        }


def copies_of(group: np.ndarray, move: np.ndarray) -> np.ndarray:
    """For each call, the number of calls with its group and its move."""
    import pandas as pd

    copies = np.ones(len(move), int)
    shared = np.flatnonzero(np.bincount(move)[move] > 1)
    pairs, _ = pd.factorize(group[shared].astype(np.int64) * (int(move.max(initial=0)) + 1) + move[shared])
    copies[shared] = np.bincount(pairs)[pairs]
    return copies


def clustered_means(rows: pd.DataFrame) -> pd.DataFrame:
    """`Clusters.means` for a frame of `group`, `value`, `block`, and `call`, which copies of a move share."""
    import pandas as pd

    rows = rows.dropna(subset="value")
    group, names = rows["group"].factorize(sort=True)
    clusters = Clusters(group, (rows["block"] - rows["block"].min()).to_numpy(int), len(names))
    copies = copies_of(group, rows["call"].to_numpy())
    return pd.DataFrame(clusters.means(rows["value"].to_numpy(float), copies), index=names)


def t_interval(means: pd.DataFrame | dict[str, np.ndarray]) -> tuple[Any, Any]:
    """The ends of the 95% interval of `clustered_means`: mean ± t·√variance."""
    margin = means["critical_t"] * np.sqrt(means["variance"])
    return means["mean"] - margin, means["mean"] + margin


def wilson_interval(means: pd.DataFrame) -> tuple[pd.Series, pd.Series]:
    """The same for a share p, which it keeps within 0 and 1: (p + k/2 ± √(k·p(1 − p) + k²/4)) / (1 + k).

    k is t²/n, where n is the number of independent calls that would be this uncertain.
    """
    share = means["mean"]
    spread = share * (1 - share)
    calls = np.fmin(means["effective_calls"], spread / means["variance"])
    pull = means["critical_t"] ** 2 / calls
    margin = np.sqrt(pull * spread + pull**2 / 4)
    low = (share + pull / 2 - margin) / (1 + pull)
    high = (share + pull / 2 + margin) / (1 + pull)
    return np.minimum(low, share).clip(lower=0), np.maximum(high, share).clip(upper=1)


def compare_means(blocks: pd.DataFrame, fewest_calls: int) -> pd.DataFrame:
    """A one-sided t test, in each group, that some calls score lower than the others.

    `blocks` is by block. It has the number of `calls` and the `total` of their scores, the same as
    `other_calls` and `other_total`, and the sum of the `squares` of all scores. Errors are subtracted
    within a block, so a week that was bad for both kinds cancels out.

    Gives those sums with `mean`, `other_mean` and an uncorrected `p_value`. Groups that cannot be tested
    are left out: those with too few calls or blocks of either kind, and those whose scores are all equal.
    """
    from scipy.special import stdtr

    sums = _by_group(blocks).sum()
    sums["mean"] = sums["total"] / sums["calls"]
    sums["other_mean"] = sums["other_total"] / sums["other_calls"]
    all_calls = sums["calls"] + sums["other_calls"]
    spread = sums["squares"] / all_calls - ((sums["total"] + sums["other_total"]) / all_calls) ** 2
    effective_blocks = np.minimum(kish_count(blocks["calls"]), kish_count(blocks["other_calls"]))

    errors = _block_errors(blocks["total"], blocks["calls"])
    other_errors = _block_errors(blocks["other_total"], blocks["other_calls"])
    clustered = clustered_variance(errors - other_errors, effective_blocks)
    independent = spread * (1 / sums["calls"] + 1 / sums["other_calls"])
    t = (sums["mean"] - sums["other_mean"]) / np.sqrt(np.maximum(clustered, independent))
    sums["p_value"] = stdtr(effective_blocks - 1, t)

    has_calls = np.minimum(sums["calls"], sums["other_calls"]) >= fewest_calls
    return sums[has_calls & (effective_blocks >= FEWEST_BLOCKS) & (spread > 0)]


def bonferroni(p_values: pd.Series, tests: pd.Series | int) -> pd.Series:
    """min(p · tests, 1). Count every test that was run, not only those that came out well."""
    return (p_values * tests).clip(upper=1)


def mantel_haenszel_terms(
    *, wins: pd.DataFrame, calls: pd.DataFrame, other_wins: pd.DataFrame, other_calls: pd.DataFrame
) -> pd.DataFrame:
    """For a gap between two win rates that is taken within strata, so that their mix cannot cause it.

    Each argument has a row per sample and a column per stratum. A stratum weighs w = n·m / (n + m), by its
    n calls and m others. Gives `weighted_gap`, Σw·gap, and `weight`, Σw. Both add up over samples.
    """
    gaps = wins / calls.clip(lower=1) - other_wins / other_calls.clip(lower=1)
    weights = calls * other_calls / (calls + other_calls).clip(lower=1)
    terms = (weights * gaps).sum(axis="columns").to_frame("weighted_gap")
    return terms.assign(weight=weights.sum(axis="columns"))


def mantel_haenszel(terms: pd.DataFrame) -> pd.Series:
    """The pooled gap of each sample. Null where no stratum has calls of both kinds."""
    return terms["weighted_gap"] / terms["weight"]


def block_bootstrap(weekly: pd.DataFrame, length: int, *, resamples: int, seed: int) -> pd.DataFrame:
    """The column totals of each resample. It draws runs of `length` weeks, which wrap around at the end.

    `weekly` needs a row for every week, empty ones included, or a run would span more time than it should.
    """
    import pandas as pd

    weeks = weekly.to_numpy(float)
    run_totals = np.sum([np.roll(weeks, -shift, axis=0) for shift in range(length)], axis=0)
    starts = np.random.default_rng(seed).integers(len(weeks), size=(len(weeks) // length, resamples))
    return pd.DataFrame(sum(run_totals[drawn] for drawn in starts), columns=weekly.columns)


def bootstrap_tail(effective_blocks: float) -> float:
    """The share of resamples to cut from each end for a 95% interval: Φ(√(G / (G − 1)) · t₀.₀₂₅).

    Cutting 2.5% would be too narrow with few blocks G, as a normal interval is beside a t interval.
    """
    from scipy.special import ndtr, stdtrit

    freedom = effective_blocks - 1
    return float(ndtr(math.sqrt(effective_blocks / freedom) * stdtrit(freedom, 0.025)))


def _numbered(keys: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Each key's place among the distinct ones, and those in order. Dense keys need no sort."""
    if keys.max(initial=0) > 4 * len(keys):
        distinct, places = np.unique(keys, return_inverse=True)
        return places, distinct
    is_used = np.bincount(keys) > 0
    return (is_used.cumsum() - 1)[keys], np.flatnonzero(is_used)


def _block_errors(totals: pd.Series, calls: pd.Series) -> pd.Series:
    """Each block's part in the error of its group's mean: (total − mean · calls) / all calls."""
    all_calls = _by_group(calls).transform("sum")
    mean = _by_group(totals).transform("sum") / all_calls
    return (totals - mean * calls) / all_calls


def _by_group(by_block: pd.Series | pd.DataFrame) -> Any:
    return by_block.groupby(level=by_block.index.names[:-1])
