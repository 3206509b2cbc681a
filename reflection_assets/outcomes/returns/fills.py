"""Puts a decision's real fills in the place of the closes."""

from dataclasses import replace

import numpy as np

from reflection_assets.domain.clock import NEVER, from_day_number
from reflection_assets.outcomes.returns.placement import Placement
from reflection_assets.outcomes.returns.windows import Leg, Window
from reflection_assets.prices.bars import UNIT_JUMP
from reflection_assets.storage.arrays import integers, numbers

_FILLS_APART = 1.8  # from the closes: a split that the source does not list, or a typing error


def with_fills(placed: Placement, window: Window, now: int) -> Window:
    """Where a decision has both fills and an exit date, they are its stock's leg, corrected for splits."""
    if placed.is_open.any():
        never = np.where(placed.is_open, NEVER, window.known_at)
        window = replace(window, known_at=never, has_closed=never <= now)
    filled = placed.is_filled
    if not filled.any():
        return window
    entry_price = numbers(placed.decisions["entry"])
    exit_price = numbers(placed.decisions["exit_price"])
    growth = exit_price / entry_price
    growth *= placed.split_factors(window.entry_day) / placed.split_factors(window.exit_day)

    closes = window.stock
    can_compare = ~np.isnan(closes.growth) & np.isnan(closes.suspect_day)
    distance = np.abs(np.log(np.where(can_compare, growth / closes.growth, growth)))
    is_suspect = filled & (distance >= np.log(np.where(can_compare, _FILLS_APART, UNIT_JUMP)))
    for row in np.flatnonzero(is_suspect).tolist():
        is_suspect[row] = from_day_number(window.exit_day[row]) not in placed.vouched.get(
            placed.ticker(row), ()
        )
    stock = Leg(
        entry_price=np.where(filled, entry_price, closes.entry_price),
        exit_price=np.where(filled, exit_price, closes.exit_price),
        growth=np.where(filled, growth, closes.growth),
        suspect_day=np.select([is_suspect, filled], [window.exit_day, np.nan], closes.suspect_day),
    )
    timed = placed.has_exit_time
    exited_at = np.maximum(integers(placed.decisions["exit_time"]), placed.decided_at + 1)
    known_at = np.where(timed, exited_at, window.known_at)
    return Window(
        entry_day=np.where(timed, integers(placed.decisions["date"]), window.entry_day),
        exit_day=np.where(timed, integers(placed.decisions["exit_date"]), window.exit_day),
        known_at=known_at,
        has_closed=known_at <= now,
        stock=stock,
        benchmark=_benchmark_of_trades(placed, window),
        needs_alpha=~filled,
    )


def _benchmark_of_trades(placed: Placement, window: Window) -> Leg:
    """A trade has none where no sound move of the benchmark lies between two of its closes."""
    leg = window.benchmark
    is_one_session = np.zeros(len(leg.growth), bool)
    for code, benchmark in enumerate(placed.benchmarks):
        same = benchmark.session[window.entry_day] == benchmark.session[window.exit_day]
        is_one_session |= same & (placed.benchmark_code == code)
    is_unsound = ~window.has_closed | np.isnan(leg.growth) | ~np.isnan(leg.suspect_day)
    dropped = placed.is_filled & (is_one_session | is_unsound)
    return Leg(**{name: np.where(dropped, np.nan, values) for name, values in vars(leg).items()})
