"""Uncertainty for calls that are not independent.

Calls that are open at the same time share one market. So errors are summed within blocks of weeks no
shorter than the holding period, and neighbouring blocks, which still overlap, may move together.
"""

import math
from dataclasses import dataclass

import numpy as np

FEWEST_BLOCKS = 3
_SESSIONS_A_WEEK = 5
_A_MONDAY = 4


def block_weeks(holding_days: np.ndarray) -> int:
    """Weeks that cover the holding period of 19 calls in 20. One forgotten position does not set it."""
    if not len(holding_days):
        return 1
    covered = np.cumsum(np.bincount(holding_days))
    return max(1, math.ceil(int(np.searchsorted(covered, 0.95 * len(holding_days))) / _SESSIONS_A_WEEK))


def calendar_weeks(days: np.ndarray) -> np.ndarray:
    return (days - _A_MONDAY) // 7 + 1


def block_variance(
    squares: np.ndarray, neighbour_products: np.ndarray, effective_blocks: np.ndarray
) -> np.ndarray:
    """The variance of a sum of block errors. Neighbours may add to it, and never take from it."""
    small_sample = effective_blocks / np.maximum(effective_blocks - 1, 1)
    return (squares + 2 * np.maximum(neighbour_products, 0)) * small_sample


def ratio(top: np.ndarray, bottom: np.ndarray) -> np.ndarray:
    """NaN where there is nothing to divide by."""
    return np.divide(top, bottom, out=np.full(np.broadcast(top, bottom).shape, np.nan), where=bottom != 0)


@dataclass(frozen=True)
class GroupMeans:
    mean: np.ndarray
    variance: np.ndarray  # of the mean
    effective_calls: np.ndarray
    critical_t: np.ndarray  # for a 95% interval; NaN with too few blocks

    def interval(self) -> tuple[np.ndarray, np.ndarray]:
        margin = self.critical_t * np.sqrt(self.variance)
        return self.mean - margin, self.mean + margin

    def share_interval(self) -> tuple[np.ndarray, np.ndarray]:
        """Wilson's interval, on as many independent calls as would be this uncertain."""
        spread = self.mean * (1 - self.mean)
        calls = np.fmin(self.effective_calls, ratio(spread, self.variance))
        pull = ratio(self.critical_t**2, calls)
        margin = np.sqrt(pull * spread + pull**2 / 4)
        low, high = ((self.mean + pull / 2 + sign * margin) / (1 + pull) for sign in (-1, 1))
        return np.clip(low, 0, self.mean), np.clip(high, self.mean, 1)


class Clusters:
    """Calls sorted once into groups and blocks, for the means of several measures."""

    def __init__(self, groups: np.ndarray, size: int, blocks: np.ndarray, call_keys: np.ndarray) -> None:
        self._groups, self._size = groups, size
        self.counts = np.bincount(groups, minlength=size)
        width = int(blocks.max(initial=0)) + 2  # a gap, so that no two groups have neighbouring cells
        cells, self._cell_of = np.unique(groups.astype(np.int64) * width + blocks, return_inverse=True)
        self._cell_groups = cells // width
        self._has_neighbour = np.diff(cells) == 1
        self._blocks = self._effective(self._cell_groups, np.bincount(self._cell_of))
        self._enough = np.bincount(self._cell_groups, minlength=size) >= FEWEST_BLOCKS
        keys, repeats = np.unique(call_keys * size + groups, return_counts=True)
        self._calls = self._effective(keys % size, repeats)

    def _total(self, groups: np.ndarray, values: np.ndarray) -> np.ndarray:
        return np.bincount(groups, values, self._size)

    def _effective(self, groups: np.ndarray, sizes: np.ndarray) -> np.ndarray:
        """Kish's count: how many clusters of equal size these unequal ones are worth."""
        return ratio(self.counts**2, self._total(groups, sizes**2))

    def means(self, values: np.ndarray) -> GroupMeans:
        from scipy.special import stdtrit

        mean = ratio(self._total(self._groups, values), self.counts)
        residuals = values - mean[self._groups]
        errors = np.bincount(self._cell_of, residuals) / self.counts[self._cell_groups]
        clustered = block_variance(
            self._total(self._cell_groups, errors**2),
            self._total(self._cell_groups[1:], errors[1:] * errors[:-1] * self._has_neighbour),
            self._blocks,
        )
        independent = ratio(self._total(self._groups, residuals**2), self.counts * self._calls)
        critical_t = np.where(self._enough, stdtrit(np.fmax(self._blocks - 1, 1), 0.975), np.nan)
        return GroupMeans(mean, np.maximum(clustered, independent), self._calls, critical_t)
