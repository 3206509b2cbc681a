"""Tells whether two daily closes of a benchmark can stand for its move during a trade."""

import numpy as np

from reflection_assets.outcomes.returns.placement import Placement
from reflection_assets.outcomes.returns.windows import Window
from reflection_assets.storage.arrays import flags, integers

_TOO_FAR = 0.5  # the time between the fills and the closes, as a share of the time held
_ROUNDING = 1e-9


def closes_miss_the_hours(placed: Placement, window: Window) -> np.ndarray:
    """Flag the trades whose fills lie too far from the closes of `window` for an alpha.

    Time is counted in the benchmark's trading hours. A fill with no time is taken to be at the close.
    """
    has_entry_time = flags(placed.decisions["time"].is_valid())
    exited_at = integers(placed.decisions["exit_time"])
    missed = np.zeros(len(exited_at), bool)
    for code, benchmark in enumerate(placed.benchmarks):
        rows = np.flatnonzero(placed.is_filled & (placed.benchmark_code == code))
        first_close = benchmark.trading_time(benchmark.close_time[window.entry_day[rows]])
        last_close = benchmark.trading_time(benchmark.close_time[window.exit_day[rows]])
        entry = np.where(has_entry_time[rows], benchmark.trading_time(placed.decided_at[rows]), first_close)
        exit_ = np.where(placed.has_exit_time[rows], benchmark.trading_time(exited_at[rows]), last_close)
        mismatch = np.abs(first_close - entry) + np.abs(last_close - exit_)
        is_too_far = mismatch >= _TOO_FAR * (exit_ - entry) - _ROUNDING
        missed[rows] = (first_close == last_close) | is_too_far
    return missed
