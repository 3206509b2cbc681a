"""Joins a new delivery of one ticker's bars to its stored history.

A source rescales its whole history after each split and dividend, so the stored bars are brought to
the delivery's scale by the days that both hold.
"""

from dataclasses import dataclass

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from reflection_assets.storage.arrays import flags, integers, numbers, with_column

_COMPARED_BARS = 5
_AGREEMENT = 1e-3  # leaves room for prices rounded to cents
_NOISE = 1e-6  # Yahoo sends single-precision floats
_SPLIT_SIZED = 0.1


@dataclass(frozen=True)
class Delivery:
    """Usable bars in date order, and the days that the source spoke of, unusable closes included."""

    bars: pa.Table
    first_day: int
    last_day: int


def last_day(history: pa.Table | None) -> int:
    """A delivery is not cut before this day, whatever the as-of date: a history has one scale."""
    return int(integers(history["date"][-1:])[0]) if history else 0


def deliver(rows: pa.Table, last_closed_day: int) -> Delivery | None:
    """`rows` are in date order. Later bars are dropped, and the splits among them undone."""
    days = integers(rows["date"])
    closed = int(np.searchsorted(days, last_closed_day, "right"))
    if not closed:
        return None
    if closed < len(days):
        later = numbers(rows["splits"][closed:])
        factor = float(later[later > 0].prod())
        rows = _rescaled(rows[:closed], factor, factor)
    close, adjusted = numbers(rows["close"]), numbers(rows["adj_close"])
    usable = (close > 0) & (adjusted > 0) & np.isfinite(close + adjusted)
    if not usable.all():
        rows = _with_splits_carried_on(rows, usable).filter(usable)
    return Delivery(rows, int(days[0]), int(days[closed - 1]))


def stitch(stored: pa.Table | None, delivery: Delivery) -> tuple[pa.Table, bool]:
    """The whole history, and whether every join in it could be checked."""
    if stored is None:
        return delivery.bars, True
    if not delivery.bars.num_rows:
        return stored, True
    days, new = integers(stored["date"]), delivery.bars
    before = stored[: np.searchsorted(days, delivery.first_day)]
    after = stored[np.searchsorted(days, delivery.last_day, "right") :]
    if not before.num_rows and not after.num_rows:
        return new, True
    _, old_rows, new_rows = np.intersect1d(days, integers(new["date"]), return_indices=True)
    checked = True
    if before.num_rows:
        if scale := _scale(stored.take(old_rows[:_COMPARED_BARS]), new.take(new_rows[:_COMPARED_BARS])):
            before = _rescaled(before, *scale)
            # Bars on both sides of an earlier, unchecked join still have nothing in common.
            if stored["unchecked_join"][before.num_rows].as_py():
                new = _marked_unchecked(new)
        else:
            new, checked = _marked_unchecked(new), False
    if after.num_rows:
        if scale := _scale(stored.take(old_rows[-_COMPARED_BARS:]), new.take(new_rows[-_COMPARED_BARS:])):
            after = _rescaled(after, *scale)
        else:
            after, checked = _marked_unchecked(after), False
    return pa.concat_tables([before, new, after]), checked


def _scale(old: pa.Table, new: pa.Table) -> tuple[float, float] | None:
    """The factors for `close` and `adj_close`, if most shared days agree on them."""
    if not old.num_rows:
        return None
    factors = []
    for name in ("close", "adj_close"):
        ratios = numbers(new[name]) / numbers(old[name])
        factor = float(np.median(ratios))
        agreeing = int((np.abs(ratios / factor - 1) < _AGREEMENT).sum())
        unchanged = abs(factor - 1) < _NOISE
        # One day alone cannot tell a rescaling from a corrected close.
        if 2 * agreeing <= len(ratios) or (agreeing < 2 and not unchanged):
            return None
        factors.append(1.0 if unchanged else factor)
    return factors[0], factors[1]


def _rescaled(rows: pa.Table, close: float, adjusted: float) -> pa.Table:
    factors = {**dict.fromkeys(("close", "open", "high", "low", "dividends"), close), "adj_close": adjusted}
    if abs(np.log(close)) > _SPLIT_SIZED:
        factors["volume"] = 1 / close
    for name, factor in factors.items():
        if factor != 1:
            rows = with_column(rows, name, pc.multiply(rows[name], factor))
    return rows


def _with_splits_carried_on(rows: pa.Table, usable: np.ndarray) -> pa.Table:
    """A split listed on a row that has no close moves to the next bar, so it is not lost."""
    splits, kept = numbers(rows["splits"]).copy(), np.flatnonzero(usable)
    for row in np.flatnonzero(~usable & (splits > 0)):
        for following in kept[np.searchsorted(kept, row) :][:1]:
            splits[following] = splits[row] * (splits[following] or 1)
    return with_column(rows, "splits", pa.array(splits, from_pandas=True))


def _marked_unchecked(rows: pa.Table) -> pa.Table:
    marks = flags(rows["unchecked_join"])
    marks[0] = True
    return with_column(rows, "unchecked_join", pa.array(marks))
