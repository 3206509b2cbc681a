"""Tells whether the price reached a decision's *levels*, its target and its stop, and when."""

from typing import NamedTuple

import numpy as np
import pyarrow as pa

from reflection_assets.outcomes.returns.placement import Placement
from reflection_assets.prices.bars import NO_BAR, at_bars
from reflection_assets.storage.arrays import integers, labels, numbers

BAR_COLUMNS = ["high", "low"]
_SLACK = 1.1  # a close may lie this far outside its own bar's range
_WRONG_SIDE = np.log(1.35)  # how far a level may lie on the wrong side of the entry's close
_FURTHEST = np.log(5)  # and how far from it at all


class _Walk(NamedTuple):
    """Where each decision's walk through its sessions ended, and which levels it met there."""

    can_tell: np.ndarray  # (decisions,) whether every session up to there had a sound bar
    hit_target: np.ndarray  # (decisions,)
    hit_stop: np.ndarray  # (decisions,)
    session: np.ndarray  # (decisions,) the session at which it ended


class Levels:
    """The targets and stops of resolved calls, on the scale of their bars."""

    def __init__(self, placed: Placement, resolved: np.ndarray) -> None:
        self._placed = placed
        self._target = numbers(placed.decisions["target"])
        self._stop = numbers(placed.decisions["stop"])
        has_level = ~(np.isnan(self._target) & np.isnan(self._stop))
        self._can_tell = resolved & (placed.direction != 0) & has_level
        if self._can_tell.any():
            quoted = (integers(placed.decisions["date"]), placed.entry_bar)
            entry = placed.on_scale_of_bars(numbers(placed.decisions["entry"]), *quoted)
            self._target = placed.on_scale_of_bars(self._target, *quoted)
            self._stop = placed.on_scale_of_bars(self._stop, *quoted)
            self._can_tell &= _on_quoted_scale(placed)
            self._can_tell &= _fit_the_bars(placed, entry, self._target, self._stop)

    def first_hits(self) -> pa.Array:
        """Return the level that each call hit first, by the highs and lows after its entry.

        It is `target`, `stop`, `both` within one bar, or `neither`. It is null where the bars cannot tell.
        """
        placed = self._placed
        last = placed.exit_session - placed.has_exit_time  # that bar went on after the exit
        walk = self._walk(self._can_tell, self._stop, last)
        can_tell = walk.can_tell & (walk.hit_target | walk.hit_stop | ~placed.has_exit_time)
        codes = np.where(can_tell, 1 + walk.hit_target + 2 * walk.hit_stop, 0)
        return labels(codes, [None, "neither", "target", "stop", "both"])

    def target_columns(self, last_session: np.ndarray) -> dict[str, pa.Array]:
        """Return whether and when each target was reached by `last_session`, whatever the stop."""
        no_stop = np.full(len(self._stop), np.nan)
        walk = self._walk(self._can_tell & ~np.isnan(self._target), no_stop, last_session)
        reached = walk.can_tell & walk.hit_target
        return {
            "target_reached": pa.array(reached, mask=~walk.can_tell),
            "sessions_to_target": pa.array(walk.session - self._placed.entry_session, mask=~reached),
        }

    def _walk(self, among: np.ndarray, stop: np.ndarray, last: np.ndarray) -> _Walk:
        """Step through the sessions of the decisions in `among`, up to `last` or the first level that is hit.

        All of them walk together, and each drops out once its answer is known.
        """
        placed = self._placed
        session = placed.entry_session.copy()
        walk = _Walk(among & (session < last), np.zeros_like(among), np.zeros_like(among), session)
        rows = np.flatnonzero(walk.can_tell)
        if not len(rows):
            return walk
        closes, high, low = (placed.bars.column(name) for name in ("close", "high", "low"))
        is_other_scale = (closes > high * _SLACK) | (closes < low / _SLACK)
        highs = np.fmax(high, closes)
        lows = np.where(low > 0, np.fmin(low, closes), closes)
        while len(rows):
            session[rows] += 1
            bar = placed.grid.bar(session[rows])
            side = placed.direction[rows]
            best = np.where(side > 0, highs[bar], lows[bar])
            worst = np.where(side > 0, lows[bar], highs[bar])
            walk.hit_target[rows] = side * (best - self._target[rows]) >= 0
            walk.hit_stop[rows] = side * (worst - stop[rows]) <= 0
            walk.can_tell[rows] = (bar != NO_BAR) & ~is_other_scale[bar]
            is_open = walk.can_tell[rows] & ~walk.hit_target[rows] & ~walk.hit_stop[rows]
            rows = rows[is_open & (session[rows] < last[rows])]
        return walk


def _fit_the_bars(placed: Placement, entry: np.ndarray, target: np.ndarray, stop: np.ndarray) -> np.ndarray:
    """Flag the decisions whose entry and levels lie plausibly near the close of their entry session.

    Levels on another scale would be hit at once, or never.
    """
    close = at_bars(placed.bars.closes, placed.entry_bar)
    entry_gap, ahead, behind = (placed.direction * np.log(level / close) for level in (entry, target, stop))
    is_far = (np.abs(entry_gap) > _WRONG_SIDE) | (np.fmax(np.abs(ahead), np.abs(behind)) > _FURTHEST)
    return ~(is_far | (ahead < -_WRONG_SIDE) | (behind > _WRONG_SIDE))


def _on_quoted_scale(placed: Placement) -> np.ndarray:
    """Flag the decisions whose bars can be compared with prices as they were quoted at the time.

    The source must list splits, and must not have folded later dividends into its closes.
    """
    bars, entry_bar = placed.bars, placed.entry_bar
    history_end = np.array([bars.stored(ticker).stop for ticker in placed.tickers])[placed.ticker_code]
    dividends_before = np.append(0, np.cumsum(bars.dividends > 0))
    pays_later = dividends_before[history_end] > dividends_before[entry_bar + 1]
    close_is_adjusted = at_bars(bars.column("close"), entry_bar) == at_bars(bars.prices, entry_bar)
    lists_splits = ~np.isnan(at_bars(bars.splits, entry_bar))
    return lists_splits & ~(pays_later & close_is_adjusted)
