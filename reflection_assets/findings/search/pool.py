"""A *pool* holds the calls of one test, each set against the calls that it can fairly be compared with.

A *block* is a stretch of time at least as long as calls are held. The calls in one share a market, so a test
counts them as one piece of evidence. A *stratum* is the calls of one picker on one side, and a call's
*surprise* is how far its value lies above the later calls of its stratum.

The *target* gives each call that value: the number that is tested, such as 1 for a win or a scaled return. A
higher value is better.
"""

import math
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
import polars as pl
from polars import col

from reflection_assets.calls.entry_facts import EntryFacts
from reflection_assets.findings.rules import Rule
from reflection_assets.findings.targets import Target
from reflection_assets.stats.blocks import block_of, block_weeks, usual_longest

FEWEST_CALLS = 20  # under a rule, and outside it
MOST_BLOCKS = 160
SIDES = (-1, 1)
_BY_CALL = ("rows", "direction", "block", "picker", "turn")


@dataclass(frozen=True)
class Pool:
    """Some calls with the target that is tested on them, sorted by side and then by block.

    Every array that a method takes or returns has one item for each of these calls, unless it says otherwise.
    """

    target: Target
    rows: np.ndarray  # (calls,) the call's place in `facts` and in the target
    direction: np.ndarray  # (calls,) 1 for long, -1 for short
    block: np.ndarray  # (calls,) its block of time, from 0
    picker: np.ndarray  # (calls,) its source and account, numbered from 0
    turn: np.ndarray  # (calls,) its place in the order in which the calls were made
    blocks: int  # how many there are, with those that `only` has emptied
    facts: EntryFacts

    def __len__(self) -> int:
        """Count the calls."""
        return len(self.rows)

    def only(self, kept: np.ndarray) -> "Pool":
        """Return the pool of the calls that `kept` flags. Their surprises are computed anew."""
        return replace(self, **{name: getattr(self, name)[kept] for name in _BY_CALL})

    def under(self, rule: Rule) -> np.ndarray:
        """Flag the calls for which the rule holds."""
        return rule.holds(self.facts)[self.rows]

    def testable_for(self, rule: Rule) -> "Pool":
        """Return the pool of the calls on the rule's side that have the numbers which it needs."""
        return self.only(rule.can_tell(self.facts)[self.rows])

    def judged_by(self, target: Target) -> "Pool":
        """Return the same calls with another target."""
        return replace(self, target=target)

    def across_pickers(self) -> "Pool":
        """Return the same calls as if one picker had made them all."""
        return replace(self, picker=np.zeros_like(self.picker))

    @cached_property
    def values(self) -> np.ndarray:
        """Each call's value of the target."""
        return self.target.values[self.rows]

    @cached_property
    def side(self) -> np.ndarray:
        """Each call's place in SIDES."""
        return (self.direction > 0).astype(int)

    @cached_property
    def stratum(self) -> np.ndarray:
        """A number that the calls of one picker and side share. Only those are compared with each other."""
        return self.picker * len(SIDES) + self.side

    @cached_property
    def calls(self) -> np.ndarray:
        """The number of calls on each side, of shape (sides,)."""
        return np.bincount(self.side, minlength=len(SIDES))

    @cached_property
    def surprise(self) -> np.ndarray:
        """Each call's value beyond the mean of the later calls of its stratum.

        These are forward orthogonal deviations (Arellano and Bover, 1995). The mean of all the picker's
        calls would not do: it holds the earlier results, so in a short record a call after a loss would
        always look good. The factor √(later / (later + 1)) keeps the variance of independent values.
        """
        latest_first = np.argsort(self.stratum * (self.turn.max(initial=0) + 1) - self.turn)
        values = self.values[latest_first]
        strata = self.stratum[latest_first]
        stratum_start = strata.searchsorted(strata)
        later_calls = np.arange(len(self)) - stratum_start
        running_total = values.cumsum() - values
        later_mean = (running_total - running_total[stratum_start]) / np.maximum(later_calls, 1)
        surprise = np.empty(len(self), np.float32)
        surprise[latest_first] = (values - later_mean) * np.sqrt(later_calls / (later_calls + 1))
        return surprise

    @cached_property
    def cells(self) -> tuple[np.ndarray, np.ndarray]:
        """Two arrays with an item for each *cell*, which is a side and a block that holds calls.

        The first numbers the cell, as side × blocks + block. The second gives the call with which it starts.
        """
        return np.unique(self.side * self.blocks + self.block, return_index=True)


def centred(values: np.ndarray, groups: np.ndarray) -> np.ndarray:
    """Return each value less the mean of its group."""
    return values - np.bincount(groups, values)[groups] / np.bincount(groups)[groups]


def pool_of(calls: pl.DataFrame, target: Target, facts: EntryFacts) -> Pool:
    """Return the pool of the calls of a `Sample.snapshot`, which sorts them into blocks of time.

    A block covers the holding time of 19 closed calls in 20: a day for a day trader, and otherwise whole
    weeks. Open positions all ride the same market, so they share the last block.
    """
    held = calls.filter(~col("is_open"))["holding_days"].fill_null(0)
    day = pl.when("is_open").then(col("date").max()).otherwise("date")
    period = day if usual_longest(held) <= 1 else block_of(day, block_weeks(held))
    numbered = calls.with_row_index().select(
        rows=col("place").cast(pl.Int64),
        direction="direction",
        block=period.rank("dense").cast(pl.Int64) - 1,
        picker=col("index").first().over("picker").rank("dense").cast(pl.Int64) - 1,
        turn=pl.arg_sort_by("decided_at", "row").arg_sort().cast(pl.Int64),
    )
    periods_per_block = math.ceil(numbered["block"].n_unique() / MOST_BLOCKS)
    numbered = numbered.with_columns(col("block") // periods_per_block)
    arrays = {one.name: one.to_numpy() for one in numbered.sort("direction", "block", maintain_order=True)}
    return Pool(target, **arrays, blocks=numbered["block"].n_unique(), facts=facts)
