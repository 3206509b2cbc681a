"""Tests thousands of rules at once, for calls that are not independent.

A rule's *score* is its wins beyond the win rate of their side, summed within each block of time. Calls that
share days or overlapping windows then count as one piece of evidence. To see how high the best of all rules
scores by chance, the blocks' signs are flipped at random, and the best score is noted each time.
"""

import math
from dataclasses import dataclass
from functools import cache, cached_property
from itertools import pairwise

import numpy as np

FEWEST_CALLS = 20  # under a rule, and outside it
MOST_BLOCKS = 160
SIDES = (-1, 1)
_A_MONDAY = 4  # as a day number

_QUICK_DRAWS = 100  # enough to see that nothing stands out
_DRAWS_AT_A_TIME = 500
_RULES_AT_A_TIME = 128


@dataclass(frozen=True)
class Pool:
    """The closed calls of one test, by side and then by block. `rows` are their places in the facts."""

    rows: np.ndarray
    won: np.ndarray
    direction: np.ndarray
    block: np.ndarray
    blocks: int

    def __len__(self) -> int:
        return len(self.rows)

    def only(self, kept: np.ndarray) -> "Pool":
        return Pool(self.rows[kept], self.won[kept], self.direction[kept], self.block[kept], self.blocks)

    @cached_property
    def side(self) -> np.ndarray:
        """Each call's place in SIDES."""
        return (self.direction > 0).astype(int)

    @cached_property
    def calls(self) -> np.ndarray:
        return np.bincount(self.side, minlength=len(SIDES))

    @cached_property
    def win_rate(self) -> np.ndarray:
        return np.bincount(self.side, self.won, len(SIDES)) / np.maximum(self.calls, 1)

    @cached_property
    def surprise(self) -> np.ndarray:
        """Each call's win beyond the rate of its side."""
        return (self.won - self.win_rate[self.side]).astype(np.float32)

    @cached_property
    def cells(self) -> tuple[np.ndarray, np.ndarray]:
        """Each side and block that holds calls, as one number, and the call with which it starts."""
        return np.unique(self.side * self.blocks + self.block, return_index=True)


@dataclass(frozen=True)
class Sums:
    """What a test needs to know of each of many conditions."""

    calls: np.ndarray  # by condition, then side
    surprise: np.ndarray  # by condition, side and block

    @classmethod
    def of(cls, pool: Pool, holds: np.ndarray) -> "Sums":
        """`holds` is by condition, then call."""
        cells, starts = pool.cells
        surprise = np.zeros((len(holds), len(SIDES) * pool.blocks), np.float32)
        for first in range(0, len(holds), _RULES_AT_A_TIME):
            some = slice(first, first + _RULES_AT_A_TIME)
            surprise[some, cells] = np.add.reduceat(holds[some] * pool.surprise, starts, axis=1)
        by_side = np.split(holds, pool.calls[:1], axis=1)
        calls = np.stack([np.count_nonzero(side, axis=1) for side in by_side], axis=1)
        return cls(calls, surprise.reshape(len(holds), len(SIDES), pool.blocks))

    @classmethod
    def of_pairs(cls, pool: Pool, holds: np.ndarray, first: np.ndarray, second: np.ndarray) -> "Sums":
        """For each condition in `first` together with the one in `second`."""
        cells, starts = pool.cells
        by_call = np.ascontiguousarray(holds.T, np.float32)
        weighted = by_call * pool.surprise[:, None]
        places = first * len(holds) + second
        surprise = np.zeros((len(SIDES) * pool.blocks, len(places)), np.float32)
        for cell, (start, stop) in zip(cells, pairwise([*starts, None]), strict=True):
            surprise[cell] = (weighted[start:stop].T @ by_call[start:stop]).take(places)
        calls = np.stack([(side.T @ side).take(places) for side in np.split(by_call, pool.calls[:1])], axis=1)
        return cls(calls, surprise.T.reshape(len(places), len(SIDES), pool.blocks))

    @classmethod
    def joined(cls, parts: list["Sums"]) -> "Sums":
        return cls(
            np.concatenate([one.calls for one in parts]), np.concatenate([one.surprise for one in parts])
        )


@dataclass(frozen=True)
class Tests:
    """One item for each condition and side that has enough calls."""

    condition: np.ndarray
    direction: np.ndarray  # 0 for both sides together
    share: np.ndarray  # of the calls of that side
    z: np.ndarray  # as if the calls were independent: it tells which rule describes a loss best
    by_block: np.ndarray  # each block's part in `t`

    @cached_property
    def t(self) -> np.ndarray:
        return self.by_block.sum(axis=1)

    def only(self, kept: np.ndarray) -> "Tests":
        return Tests(
            self.condition[kept], self.direction[kept], self.share[kept], self.z[kept], self.by_block[kept]
        )


def run_tests(pool: Pool, sums: Sums, is_market: np.ndarray) -> Tests:
    """Tests each condition on each side, and on both together.

    A market's move helps one side and harms the other, so such a condition is tested on both together only
    where it holds for a fair share of each.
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
        tested = np.flatnonzero(
            is_meant & (np.minimum(calls, total - calls) >= FEWEST_CALLS) & (variance > 1)
        )
        by_block = scores[tested, sides].sum(axis=1)
        # With few blocks their spread can be small by luck. That of independent calls is the floor.
        spread = np.sqrt(np.maximum(np.einsum("ij,ij->i", by_block, by_block), variance[tested]))
        z = by_block.sum(axis=1) / np.sqrt(variance[tested])
        by_block /= spread[:, None]
        parts.append((tested, np.full(len(tested), direction), calls[tested] / max(total, 1), z, by_block))
    return Tests(*map(np.concatenate, zip(*parts, strict=True)))


def careful_t(pool: Pool, holds: np.ndarray) -> float:
    """One rule's t, which also allows for windows that reach from one block into the next."""
    if min(holds.sum(), (~holds).sum()) < FEWEST_CALLS:
        return 0.0
    scores, variances = _scores(pool, Sums.of(pool, holds[None]))
    by_block = scores[0].sum(axis=0)
    calls = np.bincount(pool.block, holds, pool.blocks)
    errors = by_block - by_block.sum() * calls / calls.sum()
    by_luck = errors @ errors / math.sqrt(np.count_nonzero(calls))
    shared = max(errors[1:] @ errors[:-1] - by_luck, 0)
    variance = max(by_block @ by_block + 2 * shared, variances.sum())
    return float(by_block.sum() / math.sqrt(variance)) if variance else 0.0


def _scores(pool: Pool, sums: Sums) -> tuple[np.ndarray, np.ndarray]:
    """By condition, side and block; and by condition and side, the variance for independent calls."""
    share = (sums.calls / np.maximum(pool.calls, 1)).astype(np.float32)
    everyone = Sums.of(pool, np.ones((1, len(pool)), bool)).surprise
    # Less the condition's share of what all calls made in the block, so that a bad week is no bad habit.
    scores = sums.surprise - share[:, :, None] * everyone
    return scores, sums.calls * (1 - share) * pool.win_rate * (1 - pool.win_rate)


class Chance:
    """How high the best of some tests scores when nothing is there."""

    def __init__(self, tests: Tests, level: float) -> None:
        """`level` is the largest p-value that matters. Far above it, a rough one will do."""
        self._best = _best_by_chance(tests, 0, _QUICK_DRAWS)
        if self.p_values(np.abs(tests.t).max(initial=0)) <= 0.04 + 2 * level:
            draws = max(2000, math.ceil(15 / level))
            self._best = np.sort(
                np.concatenate(
                    [
                        _best_by_chance(tests, seed, _DRAWS_AT_A_TIME)
                        for seed in range(draws // _DRAWS_AT_A_TIME)
                    ]
                )
            )

    def p_values(self, t: np.ndarray | float) -> np.ndarray:
        as_high = len(self._best) - self._best.searchsorted(np.asarray(t) - 1e-4)
        return (as_high + 1) / (len(self._best) + 1)


def _best_by_chance(tests: Tests, seed: int, draws: int) -> np.ndarray:
    flipped = _signs(seed)[:draws, : tests.by_block.shape[1]] @ tests.by_block.T
    return np.sort(np.abs(flipped, out=flipped).max(axis=1, initial=0))


@cache
def _signs(seed: int) -> np.ndarray:
    """From the bits alone, which NumPy keeps the same from release to release."""
    bits = np.random.PCG64(seed).random_raw((_DRAWS_AT_A_TIME, MOST_BLOCKS)) & 1
    return np.where(bits, 1, -1).astype(np.float32)


def pool_of(
    rows: np.ndarray, won: np.ndarray, direction: np.ndarray, days: np.ndarray, held: np.ndarray
) -> Pool:
    """Blocks cover the holding time of 19 calls in 20. They are days for a day trader, and else weeks."""
    sessions = np.quantile(np.nan_to_num(held), 0.95, method="inverted_cdf")
    unit = 1 if sessions <= 1 else 7 * math.ceil(sessions / 5)
    _, block = np.unique((days - _A_MONDAY) // unit, return_inverse=True)
    block //= math.ceil((block.max() + 1) / MOST_BLOCKS)
    order = np.lexsort((block, direction))
    return Pool(rows[order], won[order], direction[order], block[order], int(block.max()) + 1)
