"""Whether the price reached a decision's target or its stop first."""

import numpy as np
import pyarrow as pa

from reflection_assets.outcomes.returns.placement import Placement
from reflection_assets.prices.bars import NO_BAR, at_bars
from reflection_assets.storage.arrays import integers, numbers

BAR_COLUMNS = ["close", "high", "low", "dividends"]
_SLACK = 1.1  # between a close and its own range
_WRONG_SIDE = np.log(1.35)  # from the close
_FURTHEST = np.log(5)


def first_hits(placed: Placement, resolved: np.ndarray) -> pa.Array:
    """target, stop, both (in one bar) or neither, by the highs and lows after the entry. Null if unknown."""
    target = numbers(placed.decisions["target"])
    stop = numbers(placed.decisions["stop"])
    can_tell = resolved & (placed.direction != 0) & ~(np.isnan(target) & np.isnan(stop))
    if not can_tell.any():
        return pa.nulls(len(resolved), pa.string())
    can_tell &= _on_quoted_scale(placed)
    quoted = (integers(placed.decisions["date"]), placed.entry_session)
    entry = placed.on_scale_of_bars(numbers(placed.decisions["entry"]), *quoted)
    target = placed.on_scale_of_bars(target, *quoted)
    stop = placed.on_scale_of_bars(stop, *quoted)
    can_tell &= _fit_the_bars(placed, entry, target, stop)
    closes = placed.bars.column("close")
    highs = np.fmax(placed.bars.column("high"), closes)
    lows = np.fmin(placed.bars.column("low"), closes)
    lows = np.where(lows > 0, lows, closes)
    high, low = placed.bars.column("high"), placed.bars.column("low")
    is_other_scale = (closes > high * _SLACK) | (closes < low / _SLACK)

    # All decisions walk through their windows together, and each drops out once its answer is known.
    hit_target = np.zeros(len(resolved), bool)
    hit_stop = np.zeros(len(resolved), bool)
    session = placed.entry_session + 1
    last = placed.exit_session - placed.has_exit_time  # that bar went on after the exit
    can_tell &= session <= last
    rows = np.flatnonzero(can_tell)
    while len(rows):
        bar = placed.grid.bar(session[rows])
        side = placed.direction[rows]
        best = np.where(side > 0, highs[bar], lows[bar])
        worst = np.where(side > 0, lows[bar], highs[bar])
        hit_target[rows] = side * (best - target[rows]) >= 0
        hit_stop[rows] = side * (worst - stop[rows]) <= 0
        can_tell[rows] = (bar != NO_BAR) & ~is_other_scale[bar]
        session[rows] += 1
        is_open = can_tell[rows] & ~hit_target[rows] & ~hit_stop[rows]
        rows = rows[is_open & (session[rows] <= last[rows])]
    can_tell &= hit_target | hit_stop | ~placed.has_exit_time
    hits = np.select([hit_target & hit_stop, hit_target, hit_stop], ["both", "target", "stop"], "neither")
    return pa.array(hits, pa.string(), mask=~can_tell)


def _fit_the_bars(placed: Placement, entry: np.ndarray, target: np.ndarray, stop: np.ndarray) -> np.ndarray:
    """Levels on another scale would be hit at once, or never."""
    close = at_bars(placed.bars.closes, placed.grid.bar(placed.entry_session))
    entry_gap, ahead, behind = (placed.direction * np.log(level / close) for level in (entry, target, stop))
    is_far = (np.abs(entry_gap) > _WRONG_SIDE) | (np.fmax(np.abs(ahead), np.abs(behind)) > _FURTHEST)
    return ~(is_far | (ahead < -_WRONG_SIDE) | (behind > _WRONG_SIDE))


def _on_quoted_scale(placed: Placement) -> np.ndarray:
    """The source must list splits, and must not have folded later dividends into its closes."""
    bars = placed.bars
    entry_bar = placed.grid.bar(placed.entry_session)
    history_end = np.array([bars.stored(ticker).stop for ticker in placed.tickers])[placed.ticker_code]
    dividends_before = np.append(0, np.cumsum(bars.column("dividends") > 0))
    pays_later = dividends_before[history_end] > dividends_before[entry_bar + 1]
    close_is_adjusted = at_bars(bars.column("close"), entry_bar) == at_bars(bars.prices, entry_bar)
    lists_splits = ~np.isnan(at_bars(bars.splits, entry_bar))
    return lists_splits & ~(pays_later & close_is_adjusted)
