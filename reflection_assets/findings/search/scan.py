"""Tests thousands of rules at once, for calls that are not independent.

A rule's *score* is how far its calls beat comparable ones on the pool's target, summed within each block of
time. Calls that share days or overlapping windows then count as one piece of evidence. To see how high the
best of all rules scores by chance, the blocks' signs are flipped at random, and the best score is noted each
time. This is a permutation test on the largest t.

The *sides* are short and long, in that order. See `pool` for blocks, strata and surprises.
"""

import math
from dataclasses import dataclass, fields
from functools import cache, cached_property
from itertools import pairwise

import numpy as np

from reflection_assets.findings.search.pool import FEWEST_CALLS, MOST_BLOCKS, SIDES, Pool, centred

_QUICK_DRAWS = 100  # enough to see that nothing stands out
_DRAWS_AT_A_TIME = 500
_RULES_AT_A_TIME = 128


@dataclass(frozen=True)
class Sums:
    """What a test needs to know of each of many conditions: sums over the calls for which it holds."""

    calls: np.ndarray  # (conditions, sides) the number of calls for which it holds
    squares: np.ndarray  # (conditions, sides) the sum of their squared surprises
    surprise: np.ndarray  # (conditions, sides, blocks) the sum of their surprises

    @classmethod
    def of(cls, pool: Pool, holds: np.ndarray) -> "Sums":
        """Add up the pool's calls for each condition. `holds` is of shape (conditions, calls)."""
        cells, starts = pool.cells
        surprise = np.zeros((len(holds), len(SIDES) * pool.blocks), np.float32)
        squares = np.zeros((len(holds), len(SIDES)), np.float32)
        for first in range(0, len(holds), _RULES_AT_A_TIME):
            some = slice(first, first + _RULES_AT_A_TIME)
            under = holds[some] * pool.surprise
            surprise[some, cells] = np.add.reduceat(under, starts, axis=1)
            for side, of_side in enumerate(np.split(under, pool.calls[:1], axis=1)):
                squares[some, side] = np.einsum("ij,ij->i", of_side, of_side)
        by_side = np.split(holds, pool.calls[:1], axis=1)
        calls = np.stack([np.count_nonzero(side, axis=1) for side in by_side], axis=1)
        return cls(calls, squares, surprise.reshape(len(holds), len(SIDES), pool.blocks))

    @classmethod
    def of_pairs(cls, pool: Pool, holds: np.ndarray, first: np.ndarray, second: np.ndarray) -> "Sums":
        """Add up the pool's calls for each pair of conditions, with one matrix product for each block.

        `holds` is of shape (conditions, calls). `first` and `second` are of shape (pairs,), and name its
        rows.
        """
        cells, starts = pool.cells
        by_call = np.ascontiguousarray(holds.T, np.float32)
        weighted = by_call * pool.surprise[:, None]
        places = first * len(holds) + second
        surprise = np.zeros((len(SIDES) * pool.blocks, len(places)), np.float32)
        for cell, (start, stop) in zip(cells, pairwise([*starts, None]), strict=True):
            surprise[cell] = (weighted[start:stop].T @ by_call[start:stop]).take(places)
        calls, squares = (
            np.stack([(side.T @ side).take(places) for side in np.split(terms, pool.calls[:1])], axis=1)
            for terms in (by_call, weighted)
        )
        return cls(calls, squares, surprise.T.reshape(len(places), len(SIDES), pool.blocks))

    @classmethod
    def joined(cls, parts: list["Sums"]) -> "Sums":
        """Return the conditions of several `Sums` in one, in order."""
        return cls(*(np.concatenate([getattr(one, field.name) for one in parts]) for field in fields(cls)))


@dataclass(frozen=True)
class Tests:
    """The results of a scan, with one test for each condition and side that has enough calls."""

    condition: np.ndarray  # (tests,) its row in the `Sums`
    direction: np.ndarray  # (tests,) 1 for long calls, -1 for short ones, and 0 for both together
    share: np.ndarray  # (tests,) the share of that side's calls for which the condition holds
    z: np.ndarray  # (tests,) as if the calls were independent: it tells which rule describes a loss best
    by_block: np.ndarray  # (tests, blocks) each block's part in `t`

    @cached_property
    def t(self) -> np.ndarray:
        """Each test's t statistic, with errors clustered by block. It is positive if its calls do better."""
        return self.by_block.sum(axis=1)

    def only(self, kept: np.ndarray) -> "Tests":
        """Return the tests that `kept` flags."""
        return Tests(*(getattr(self, field.name)[kept] for field in fields(self)))


def run_tests(pool: Pool, sums: Sums, is_market: np.ndarray) -> Tests:
    """Test each condition on each side, and on both together.

    `is_market` flags the conditions on the market. A market's move helps one side and harms the other, so
    such a condition is tested on both together only where it holds for a fair share of each.
    """
    scores, variances = _scores(pool, sums)
    is_mixed = sums.calls.min(axis=1) >= sums.calls.sum(axis=1) / 4
    groups = {0: (slice(None), ~is_market | is_mixed)}
    for side, direction in enumerate(SIDES):
        groups[direction] = (slice(side, side + 1), is_market | pool.calls.all())
    parts = []
    for direction, (sides, is_meant) in groups.items():
        calls = sums.calls[:, sides].sum(axis=1)
        total = pool.calls[sides].sum()
        variance = variances[:, sides].sum(axis=1)
        has_enough = np.minimum(calls, total - calls) >= FEWEST_CALLS
        tested = np.flatnonzero(is_meant & has_enough & (variance > 1))
        by_block = scores[tested, sides].sum(axis=1)
        # With few blocks their spread can be small by luck. That of independent calls is the floor.
        spread = np.sqrt(np.maximum(np.einsum("ij,ij->i", by_block, by_block), variance[tested]))
        z = by_block.sum(axis=1) / np.sqrt(variance[tested])
        by_block /= spread[:, None]
        parts.append((tested, np.full(len(tested), direction), calls[tested] / max(total, 1), z, by_block))
    return Tests(*map(np.concatenate, zip(*parts, strict=True)))


@dataclass(frozen=True)
class Estimate:
    """One rule's score, and its standard error."""

    score: float
    error: float

    @property
    def t(self) -> float:
        """The score in standard errors, or 0 if the rule could not be tested."""
        return self.score / self.error if self.error else 0.0


def estimate(pool: Pool, holds: np.ndarray) -> Estimate:
    """Test one rule with more care than the scan can take. The score is positive if its calls do better.

    It is scored twice, and the weaker score counts. Against later calls, as in the scan, a picker who
    improves could make all of its habits look bad. Against the picker's own mean, short records could make
    streaks look good. Neither error can pass both.
    """
    if min(holds.sum(), (~holds).sum()) < FEWEST_CALLS:
        return Estimate(0.0, 0.0)
    against_later = _clustered(pool, holds, centred(holds, pool.side), pool.surprise)
    against_all = _clustered(pool, holds, centred(holds, pool.stratum), centred(pool.values, pool.stratum))
    if against_later.score * against_all.score <= 0:
        return Estimate(0.0, 0.0)
    return min(against_later, against_all, key=lambda one: abs(one.t))


def _clustered(pool: Pool, holds: np.ndarray, contrast: np.ndarray, surprise: np.ndarray) -> Estimate:
    """Return Σ contrast · surprise, with the largest of the blocks', the pool's and the rule's own variance.

    The blocks' variance also allows for windows that reach from one block into the next.

    `contrast` says how far each call is under the rule, beyond the share of its group that is.
    """
    terms = contrast * surprise
    by_block = np.bincount(pool.block, terms, pool.blocks)
    calls = np.bincount(pool.block, holds, pool.blocks)
    errors = by_block - by_block.sum() * calls / calls.sum()
    by_luck = errors @ errors / math.sqrt(np.count_nonzero(calls))
    shared = max(errors[1:] @ errors[:-1] - by_luck, 0)
    of_blocks = by_block @ by_block + 2 * shared
    of_pool = contrast @ contrast * np.mean(surprise**2)
    return Estimate(float(by_block.sum()), math.sqrt(max(of_blocks, of_pool, terms @ terms)))


def _scores(pool: Pool, sums: Sums) -> tuple[np.ndarray, np.ndarray]:
    """Return the scores, of shape (conditions, sides, blocks), and their variance, of (conditions, sides).

    That variance is for independent calls. Results are skewed, so it is the pool's or the rule's own,
    whichever is larger.
    """
    calls = np.maximum(pool.calls, 1)
    share = (sums.calls / calls).astype(np.float32)
    everyone = Sums.of(pool, np.ones((1, len(pool)), bool))
    # Less the condition's share of what all calls made in the block, so that a bad week is no bad habit.
    scores = sums.surprise - share[:, :, None] * everyone.surprise
    of_pool = sums.calls * (1 - share) * everyone.squares / calls
    of_rule = (1 - share) ** 2 * sums.squares + share**2 * (everyone.squares - sums.squares)
    return scores, np.maximum(of_pool, of_rule)


class Chance:
    """The distribution of the largest |t| among some tests when no rule has any effect.

    `level` is the largest p-value that matters. Far above it, a rough one from few draws will do.
    """

    def __init__(self, tests: Tests, level: float) -> None:
        self._best = _best_by_chance(tests, 0, _QUICK_DRAWS)
        if self.p_values(np.abs(tests.t).max(initial=0)) <= 0.04 + 2 * level:
            seeds = range(max(2000, math.ceil(15 / level)) // _DRAWS_AT_A_TIME)
            batches = [_best_by_chance(tests, seed, _DRAWS_AT_A_TIME) for seed in seeds]
            self._best = np.sort(np.concatenate(batches))

    def p_values(self, t: np.ndarray | float) -> np.ndarray:
        """Return the share of the draws whose best test reached each `t`: its corrected p-value."""
        as_high = len(self._best) - self._best.searchsorted(np.asarray(t) - 1e-4)
        return (as_high + 1) / (len(self._best) + 1)


def _best_by_chance(tests: Tests, seed: int, draws: int) -> np.ndarray:
    """Flip the blocks' signs at random `draws` times, and return each draw's largest |t|, sorted."""
    flipped = _signs(seed)[:draws, : tests.by_block.shape[1]] @ tests.by_block.T
    return np.sort(np.abs(flipped, out=flipped).max(axis=1, initial=0))


@cache
def _signs(seed: int) -> np.ndarray:
    """Return random signs of shape (draws, blocks).

    They come from the generator's bits alone, which NumPy keeps the same from release to release.
    """
    bits = np.random.PCG64(seed).random_raw((_DRAWS_AT_A_TIME, MOST_BLOCKS)) & 1
    return np.where(bits, 1, -1).astype(np.float32)
