"""Puts a decision's real fills in the place of the closes."""

from dataclasses import replace

import numpy as np

from reflection_assets.domain.clock import from_day_number
from reflection_assets.outcomes.returns.placement import Placement
from reflection_assets.outcomes.returns.windows import Leg, Window
from reflection_assets.prices.bars import UNIT_JUMP
from reflection_assets.storage.arrays import numbers

_FILLS_APART = 1.8  # from the closes: a split that the source does not list, or a typing error


def with_fills(placed: Placement, window: Window) -> Window:
    """Where a decision has both fills and an exit date, they are its stock's leg, corrected for splits."""
    entry_price = numbers(placed.decisions["entry"])
    exit_price = numbers(placed.decisions["exit_price"])
    growth = exit_price / entry_price
    filled = placed.has_exit_date & ~np.isnan(growth)
    if not filled.any():
        return window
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
    return replace(window, stock=stock)
