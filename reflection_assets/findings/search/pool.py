"""The calls of one test, each set against the calls that it can fairly be compared with."""

import math
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
import polars as pl
from polars import col

from reflection_assets.findings.targets import Target
from reflection_assets.stats.blocks import block_of, block_weeks, usual_longest

FEWEST_CALLS = 20  # under a rule, and outside it
MOST_BLOCKS = 160
SIDES = (-1, 1)
_BY_CALL = ("rows", "direction", "block", "picker", "turn")


@dataclass(frozen=True)
class Pool:
    """Calls sorted by side and then by block. Each array has one item per call."""

    target: Target
    rows: np.ndarray  # the call's place in the facts
    direction: np.ndarray  # 1 for long, -1 for short
    block: np.ndarray  # its block of time, from 0
    picker: np.ndarray  # its source and account, numbered from 0
    turn: np.ndarray  # its place in the order in which the calls were made
    blocks: int

    def __len__(self) -> int:
        return len(self.rows)

    def only(self, kept: np.ndarray) -> "Pool":
        return replace(self, **{name: getattr(self, name)[kept] for name in _BY_CALL})

    def judged_by(self, target: Target) -> "Pool":
        return replace(self, target=target)

    def across_pickers(self) -> "Pool":
        """Return the same calls as if one picker had made them all."""
        return replace(self, picker=np.zeros_like(self.picker))

    @cached_property
    def values(self) -> np.ndarray:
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
        """The number of calls on each side."""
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
        """Each side and block that holds calls, as one number, and the call with which it starts."""
        return np.unique(self.side * self.blocks + self.block, return_index=True)


def centred(values: np.ndarray, groups: np.ndarray) -> np.ndarray:
    """Return each value less the mean of its group."""
    return values - np.bincount(groups, values)[groups] / np.bincount(groups)[groups]


def pool_of(calls: pl.DataFrame, target: Target) -> Pool:
    """Sort the calls of a `Sample.snapshot` into blocks of time.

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
    numbered = numbered.with_columns(col("block") // periods_per_block).sort(
        "direction", "block", maintain_order=True
    )
    return Pool(
        target, **{column.name: column.to_numpy() for column in numbered}, blocks=numbered["block"].n_unique()
    )
