"""Joins a new delivery of one ticker's bars to its stored history.

A *delivery* is what one reply or one file holds of a ticker. A source rescales its whole history after each
split and dividend, so the stored bars are brought to the delivery's scale by the days that both hold.
"""

from typing import NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from reflection_assets.domain.clock import day_number
from reflection_assets.prices.soundness import are_daily, as_traded_factors
from reflection_assets.storage.arrays import flags, integers, numbers, with_column

_ON_SCALE_OF_CLOSE = ("close", "open", "high", "low", "dividends")
_COMPARED_BARS = 5
_AGREEMENT = 1e-3  # leaves room for prices rounded to cents
_NOISE = 1e-6  # Yahoo sends single-precision floats
_SPLIT_SIZED = 0.1  # the log of a factor beyond which volumes were rescaled too


class Stitched(NamedTuple):
    """A ticker's history after a delivery was joined to it."""

    history: pa.Table
    is_checked: bool  # whether the scale could be checked wherever stored and new bars meet


def last_day(history: pa.Table | None) -> int:
    """Return the day of the last bar. Without bars it is 0, which comes before any day."""
    return day_number(history["date"][-1].as_py()) if history else 0


def stitch(stored: pa.Table | None, delivery: pa.Table, through_day: int) -> Stitched | None:
    """Put the delivery's usable bars between the stored bars that come before and after them.

    The delivery is in date order. Its bars after `through_day` are left out, and the result is None if it has
    no others. A history has one scale, so `through_day` must not precede the last stored bar, whatever the
    as-of date.
    """
    days = integers(delivery["date"])
    closed = int(np.searchsorted(days, through_day, "right"))
    if not closed:
        return None
    new = _usable_bars(delivery, days, closed)
    if stored is None or not new:
        return Stitched(stored or new, is_checked=True)
    # The delivery replaces every day that it speaks of, even where its close is unusable.
    stored_days = integers(stored["date"])
    before = stored[: np.searchsorted(stored_days, days[0])]
    after = stored[np.searchsorted(stored_days, days[closed - 1], "right") :]
    if not before and not after:
        return Stitched(new, is_checked=True)
    _, in_stored, in_new = np.intersect1d(stored_days, integers(new["date"]), return_indices=True)
    at_start = _scale(stored.take(in_stored[:_COMPARED_BARS]), new.take(in_new[:_COMPARED_BARS]))
    at_end = _scale(stored.take(in_stored[-_COMPARED_BARS:]), new.take(in_new[-_COMPARED_BARS:]))
    if before and at_start:
        before = _rescaled(before, **at_start)
    # Bars on both sides of an earlier, unchecked join still have nothing in common.
    if before and (not at_start or stored["unchecked_join"][len(before)].as_py()):
        new = _marked_unchecked(new)
    if after:
        after = _rescaled(after, **at_end) if at_end else _marked_unchecked(after)
    is_unchecked = (before and not at_start) or (after and not at_end)
    return Stitched(pa.concat_tables([before, new, after]), is_checked=not is_unchecked)


def join_renamed(old: pa.Table, new: pa.Table, day: int) -> pa.Table:
    """Return a company's history from the bars of its old ticker and of the one that it has from `day` on.

    A source may keep the earlier bars under either ticker, and may have lent either to another company.
    """
    old_days, new_days = integers(old["date"]), integers(new["date"])
    if not (new_days >= day).any():  # the source still keeps it under the old ticker
        return old or new
    before, old_days = old.filter(old_days < day), old_days[old_days < day]
    if not before:
        return new
    _, in_old, in_new = np.intersect1d(old_days, new_days, return_indices=True)
    scale = _scale(before.take(in_old[-_COMPARED_BARS:]), new.take(in_new[-_COMPARED_BARS:]))
    if scale:  # they agree, so the new ticker's earlier bars are this company's too
        return pa.concat_tables([_rescaled(before.filter(old_days < new_days[0]), **scale), new])
    after = new.filter(new_days >= day)
    last, first = before[-1:].to_pylist()[0], after[:1].to_pylist()[0]
    splits = numbers(after["splits"])
    # The old bars may or may not have been adjusted for the later splits. The smaller jump tells.
    close = min(
        1.0,
        1 / splits[splits > 0].prod(),
        key=lambda factor: abs(np.log(factor * last["close"] / first["close"])),
    )
    dividends = (first["adj_close"] / first["close"]) / (last["adj_close"] / last["close"])
    return pa.concat_tables([_rescaled(before, close=close, adj_close=close * dividends), after])


def _usable_bars(rows: pa.Table, days: np.ndarray, closed: int) -> pa.Table:
    """Return the daily bars with a positive close among the first `closed` rows, which have these days.

    They are adjusted for the splits up to the last closed row. Any later split is undone.
    """
    if (as_traded := as_traded_factors(rows))[0] != 1:
        rows = _adjusted_for_splits(rows, as_traded)
    if closed < len(days):
        later_splits = numbers(rows["splits"][closed:])
        factor = float(later_splits[later_splits > 0].prod())
        rows = _rescaled(rows[:closed], close=factor, adj_close=factor)
    close = numbers(rows["close"])
    adjusted = numbers(rows["adj_close"])
    usable = (close > 0) & (adjusted > 0) & np.isfinite(close + adjusted) & are_daily(days)[:closed]
    return rows if usable.all() else _with_splits_carried_on(rows, usable).filter(usable)


def _scale(old: pa.Table, new: pa.Table) -> dict[str, float] | None:
    """Return the ratio of new to old for `close` and `adj_close`, given the bars of the same days.

    The result is None unless most of the days agree on it.
    """
    if not old:
        return None
    factors = {}
    for name in ("close", "adj_close"):
        ratios = numbers(new[name]) / numbers(old[name])
        factor = float(np.median(ratios))
        agreeing = int((np.abs(ratios / factor - 1) < _AGREEMENT).sum())
        unchanged = abs(factor - 1) < _NOISE
        # One day alone cannot tell a rescaling from a corrected close.
        if 2 * agreeing <= len(ratios) or (agreeing < 2 and not unchanged):
            return None
        factors[name] = 1.0 if unchanged else factor
    return factors


def _rescaled(rows: pa.Table, *, close: float, adj_close: float) -> pa.Table:
    """Multiply the prices by these factors. If `close` is as large as a split, divide the volume by it."""
    factors = dict.fromkeys(_ON_SCALE_OF_CLOSE, close) | {"adj_close": adj_close}
    if abs(np.log(close)) > _SPLIT_SIZED:
        factors["volume"] = 1 / close
    for name, factor in factors.items():
        if factor != 1:
            rows = with_column(rows, name, pc.multiply(rows[name], factor))
    return rows


def _adjusted_for_splits(rows: pa.Table, factors: np.ndarray) -> pa.Table:
    """Bring bars that are as traded to the scale after their splits, by `as_traded_factors`."""
    for name in _ON_SCALE_OF_CLOSE:
        rows = with_column(rows, name, pc.divide(rows[name], factors))
    return with_column(rows, "volume", pc.multiply(rows["volume"], factors))


def _with_splits_carried_on(rows: pa.Table, usable: np.ndarray) -> pa.Table:
    """Move a split that is listed on an unusable row to the next usable one, so that it is not lost."""
    splits = numbers(rows["splits"]).copy()
    for row in np.flatnonzero(~usable & (splits > 0)):
        if usable[row:].any():
            following = row + usable[row:].argmax()
            splits[following] = splits[row] * (splits[following] or 1)
    return with_column(rows, "splits", pa.array(splits, from_pandas=True))


def _marked_unchecked(rows: pa.Table) -> pa.Table:
    """Flag the first bar as one whose scale could not be checked against the bar before."""
    marks = flags(rows["unchecked_join"])
    marks[0] = True
    return with_column(rows, "unchecked_join", pa.array(marks))
