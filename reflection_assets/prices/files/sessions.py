"""Gives each bar of a price file its session, and leaves one bar for each ticker and session."""

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from reflection_assets.domain.clock import from_day_number
from reflection_assets.domain.exchanges import UNKNOWN, exchange_of
from reflection_assets.errors import InputError
from reflection_assets.storage.arrays import numbers, with_column
from reflection_assets.tabular.columns.dates import NO_OFFSET, SECOND, WHOLE_DAY, Moments, utc_to_wall
from reflection_assets.tabular.columns.symbols import Tickers

_FRIDAY, _SUNDAY = 1, 3  # day numbers modulo 7
_LARGEST_GRID = 2**27


def session_days(moments: Moments, tickers: Tickers, label: str) -> np.ndarray:
    """The date as written, unless the time shows that it was converted out of the exchange's zone."""
    written = moments.days
    days = written[moments.codes]
    stamped = moments.past_midnight
    if not stamped.any():
        return days
    has_offset = moments.offset != NO_OFFSET
    instants = moments.wall - np.where(has_offset, moments.offset, 0) * SECOND
    known = np.array([*(exchange_of(name) != UNKNOWN for name in tickers.names), False])[tickers.codes]
    for zone, listed in tickers.by_timezone().items():
        rows = listed & known
        local = utc_to_wall(instants, zone)
        midnight_in_utc = stamped & ~has_offset & (local % WHOLE_DAY == 0)
        # 16:00 is Hong Kong's close, and its midnight in UTC too. Only the latter falls on Sundays.
        if not (midnight_in_utc & (written % 7 == _SUNDAY))[moments.codes[rows]].any():
            midnight_in_utc[:] = False
        moved = midnight_in_utc | (stamped & has_offset)
        days[rows] = np.where(moved, local // WHOLE_DAY, written)[moments.codes[rows]]
    weekdays = np.bincount(days[stamped[moments.codes] & known] % 7, minlength=7)
    if weekdays[_SUNDAY] > 1 + 4 * weekdays[_FRIDAY]:
        raise InputError(
            f"{label} has bars on Sundays and none on Fridays, so its times are in another zone than its "
            "exchange's. Write the sessions' own dates, or add the exchange's suffix to the ticker."
        )
    return days


def one_bar_a_session(
    bars: pa.Table, codes: np.ndarray, days: np.ndarray, rows: np.ndarray, label: str, warnings: list[str]
) -> pa.Table:
    """Of identical rows the first stays. Where they differ none can be trusted, so the close is null."""
    if not len(bars):
        return bars
    first_day, span = days.min(), int(days.max() - days.min()) + 1
    grid_size = (int(codes.max()) + 1) * span
    keys: np.ndarray = codes.astype(np.int32 if grid_size <= _LARGEST_GRID else np.int64)
    keys *= span
    keys += days - first_day
    if grid_size <= _LARGEST_GRID:  # shows that there are no repeats, without a sort
        seen = np.zeros(grid_size, bool)
        seen[keys] = True
        if np.count_nonzero(seen) == len(keys):
            return bars
    order = np.argsort(keys, kind="stable")
    repeats = np.flatnonzero(np.diff(keys[order]) == 0)
    if not len(repeats):
        return bars
    earlier, later = order[repeats], order[repeats + 1]
    differ = np.zeros(len(later), bool)
    for column in bars.columns:
        if column.type == pa.float64():
            one, other = numbers(column.take(earlier)), numbers(column.take(later))
            differ |= (one != other) & ~(np.isnan(one) & np.isnan(other))
    if differ.any():
        first, second = earlier[differ][0], later[differ][0]
        sessions = np.unique(keys[later[differ]])
        more = f" (and {len(sessions) - 1:,} more sessions)" if len(sessions) > 1 else ""
        warnings.append(
            f"{label}, rows {rows[first % len(rows)]} and {rows[second % len(rows)]}: two different bars for "
            f"{bars['ticker'][int(first)].as_py()} on {from_day_number(days[first])}{more}. Neither is used."
        )
        disputed = pa.array(np.isin(keys, sessions))
        for name in ("close", "adj_close"):
            bars = with_column(bars, name, pc.if_else(disputed, None, bars[name]))
    kept = np.ones(len(bars), bool)
    kept[later] = False
    return bars.filter(kept)
