"""The return and alpha of many decisions between their entry and one exit."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from datetime import date

import numpy as np

from reflection_assets.domain.clock import from_day_number
from reflection_assets.outcomes.returns.session_grid import Benchmark, SessionGrid
from reflection_assets.prices.bars import UNIT_JUMP, Bars

_FILLS_APART = 1.8  # from the closes: a split that the source does not list, or a typing error


@dataclass(frozen=True)
class Picks:
    """Decisions of one bucket, placed on their sessions. Arrays have one item per decision."""

    tickers: list[str]
    rows: np.ndarray  # positions in `tickers`, and so rows of the grid
    times: np.ndarray  # -1 where a decision has only a date
    entry: np.ndarray  # session numbers
    grid: SessionGrid
    bars: Bars
    suspects: np.ndarray  # positions in the bars
    vouched: Mapping[str, Sequence[date]]
    benchmarks: list[Benchmark]
    benchmark_of: np.ndarray
    shares_market: np.ndarray  # with its benchmark
    now: int


@dataclass(frozen=True)
class Window:
    """A price is NaN where its bar is missing. A suspect day is -1 where there is none."""

    entry_day: np.ndarray
    exit_day: np.ndarray
    known_at: np.ndarray
    entry_price: np.ndarray
    exit_price: np.ndarray
    benchmark_entry_price: np.ndarray
    benchmark_exit_price: np.ndarray
    raw_return: np.ndarray
    benchmark_return: np.ndarray
    alpha: np.ndarray
    suspect_day: np.ndarray
    benchmark_suspect_day: np.ndarray
    resolved: np.ndarray


def measure_window(picks: Picks, exit_: np.ndarray, fills: np.ndarray | None = None) -> Window:
    """`fills` is exit over entry for the decisions that have real fills, and NaN for the others."""
    grid, rows = picks.grid, picks.rows
    entry_day, exit_day = grid.day(rows, picks.entry), grid.day(rows, exit_)
    entry_bar, exit_bar = grid.bar(picks.entry), grid.bar(exit_)
    entry_price, exit_price = at_bars(picks.bars.prices, entry_bar), at_bars(picks.bars.prices, exit_bar)
    growth = exit_price / entry_price
    suspect_bar = _first_within(picks.suspects, entry_bar, exit_bar)
    suspect_day = np.nan_to_num(at_bars(picks.bars.days, suspect_bar), nan=-1).astype(int)
    growth[exit_ == picks.entry] = np.nan  # one close is no window
    if fills is not None and (filled := np.flatnonzero(~np.isnan(fills))).size:
        by_closes = np.where(suspect_day < 0, growth, np.nan)[filled]
        suspect_day[filled] = _suspect_fills(picks, filled, fills[filled], by_closes, exit_day[filled])
        growth[filled] = fills[filled]

    # A trade made and closed after the bell is not known at the bell.
    known_at = np.maximum(grid.close_time(rows, exit_day), picks.times + 1)
    start, end, benchmark_suspect_day = np.empty(len(rows)), np.empty(len(rows)), np.empty(len(rows), int)
    for position, benchmark in enumerate(picks.benchmarks):
        mine = np.flatnonzero(picks.benchmark_of == position)
        first, last = entry_day[mine], exit_day[mine]
        for prices, days in ((start, first), (end, last)):
            # If the stock traded on the benchmark's own exchange, that market was open: no stale close.
            prices[mine] = np.where(
                picks.shares_market[mine] & ~benchmark.is_session[days], np.nan, benchmark.price[days]
            )
        known_at[mine] = np.maximum(known_at[mine], benchmark.close_time[last])
        benchmark_suspect_day[mine] = _first_within(benchmark.suspect_days, first, last)

    raw_return, benchmark_return = growth - 1, end / start - 1
    alpha = raw_return - benchmark_return
    resolved = (known_at <= picks.now) & ~np.isnan(alpha) & (suspect_day < 0) & (benchmark_suspect_day < 0)
    return Window(
        *(entry_day, exit_day, known_at, entry_price, exit_price, start, end),
        *(raw_return, benchmark_return, alpha, suspect_day, benchmark_suspect_day, resolved),
    )


def _suspect_fills(
    picks: Picks, chosen: np.ndarray, fills: np.ndarray, by_closes: np.ndarray, exit_day: np.ndarray
) -> np.ndarray:
    """The exit day where the fills tell another story than the closes do, and -1 elsewhere."""
    apart = np.where(
        np.isnan(by_closes),
        np.abs(np.log(fills)) >= np.log(UNIT_JUMP),
        np.abs(np.log(fills / by_closes)) >= np.log(_FILLS_APART),
    )
    for row in np.flatnonzero(apart):
        apart[row] = from_day_number(exit_day[row]) not in picks.vouched.get(
            picks.tickers[picks.rows[chosen[row]]], ()
        )
    return np.where(apart, exit_day, -1)


def at_bars(values: np.ndarray, positions: np.ndarray) -> np.ndarray:
    """NaN where the position is -1."""
    return (
        np.where(positions >= 0, values[positions], np.nan)
        if len(values)
        else np.full(len(positions), np.nan)
    )


def _first_within(marks: np.ndarray, after: np.ndarray, through: np.ndarray) -> np.ndarray:
    """The first of the sorted `marks` in each span, or -1."""
    if not len(marks):
        return np.full(len(after), -1)
    following = np.append(marks, -1)[np.searchsorted(marks, after, "right")]
    return np.where((following <= through) & (after >= 0), following, -1)
