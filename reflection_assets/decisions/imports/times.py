"""When each pick of a file was made: its date at the exchange, and its time where one is given."""

from dataclasses import dataclass, replace
from datetime import datetime, time, timedelta
from functools import partial

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from reflection_assets.decisions.imports.sheet_reader import Columns, Reading
from reflection_assets.domain.clock import from_day_number
from reflection_assets.errors import InputError
from reflection_assets.storage.arrays import Values, codes_in, dates, flags
from reflection_assets.storage.schemas.spec import DATE, INSTANT
from reflection_assets.tabular.columns.date_spellings import read_time_of_day
from reflection_assets.tabular.columns.dates import (
    DATE_ADVICE,
    NO_OFFSET,
    SECOND,
    WHOLE_DAY,
    Moments,
    read_dates,
    utc_to_wall,
    wall_to_utc,
)
from reflection_assets.tabular.columns.symbols import Tickers
from reflection_assets.tabular.sheet import distinct_texts, trimmed
from reflection_assets.tabular.stray_rows import find_stray_rows, find_total_rows

_STILL_OPEN = ("open", "pending")
_USUAL_ZONE = (
    "times were taken as those of {}, as is usual for this export. "
    "If they are in another zone, set imports.timezone."
)
_OWN_ZONES = (
    "times with no offset were taken as each exchange's own. "
    "If they are in another zone, such as UTC, set imports.timezone."
)


@dataclass
class _Stamps:
    """Each row's date and time, as they were written."""

    days: np.ndarray
    wall: np.ndarray  # microseconds since 1970 on the writer's clock
    offset: np.ndarray  # seconds east of UTC, or NO_OFFSET
    timed: np.ndarray


def read_moments(reading: Reading) -> dict[str, Moments]:
    """Read every column of dates, and drop the stray rows, which are told by having no date."""
    dated = {name: reading.columns[name] for name in reading.names_of_type(DATE, INSTANT)}
    read = _in_the_formats_order(reading, list(dated.values()))
    decided = read[dated["date"]]
    undated = ~decided.valid[decided.codes]
    kept = ~find_stray_rows(reading.sheet, undated, reading.columns.get("ticker"), reading.warnings)
    reading.total_rows = reading.sheet.only(find_total_rows(reading.sheet, ~kept))
    reading.sheet = reading.sheet.only(kept)
    return {name: replace(read[column], codes=read[column].codes[kept]) for name, column in dated.items()}


def _in_the_formats_order(reading: Reading, columns: list[int]) -> dict[int, Moments]:
    """Read columns of dates, in the order of day and month that is the surest.

    What the file proves comes first, then its format's own order, the setting, and the usual order.
    """
    declared = reading.format
    read = partial(read_dates, reading.sheet, columns, warnings=reading.warnings)
    try:
        return read(day_first=reading.settings.day_first if declared.day_first is None else None)
    except InputError:
        if declared.day_first is not None:
            return read(day_first=declared.day_first)
        if declared.usual_day_first is None:
            raise
    order = "day" if declared.usual_day_first else "month"
    advice = "If they are not, set imports.day_first before you import it."
    reading.warn(f"its dates were taken as {order} first, as is usual for this export. {advice}")
    return read(day_first=declared.usual_day_first)


def read_times(reading: Reading, moments: dict[str, Moments], tickers: Tickers) -> Columns:
    """Return the columns `date` and `time`, and the later ones, such as `exit_date` and `exit_time`."""
    stamps = _stamps_of(moments["date"])
    if "time" in moments:
        _apply_time_column(reading, "time", moments["time"], stamps)
    written_days = stamps.days.copy()
    columns = {"time": _place_at_exchange(reading, stamps, tickers), "date": dates(stamps.days)}
    for name in reading.names_of_type(DATE, besides=["date"]):
        columns[name] = dates(_stamps_of(moments[name]).days, _has_date(reading, name, moments[name]))
    if not reading.has_exits:
        return columns
    if reading.reads_exit_times:
        exits, has_exit = _exit_stamps(reading, moments, written_days)
        columns["exit_time"] = _place_at_exchange(reading, exits, tickers)
        columns["exit_date"] = dates(exits.days, has_exit)
    is_early = flags(pc.less(columns["exit_date"], columns["date"]))
    reading.reject("exit_date" if "exit_date" in moments else "exit_time", is_early, "before the pick's date")
    if reading.reads_exit_times:
        is_early = flags(pc.less(columns["exit_time"], columns["time"]))
        timed_by = "exit_time" if "exit_time" in moments else "exit_date"
        reading.reject(timed_by, is_early, "before the entry's time")
    return columns


def _exit_stamps(
    reading: Reading, moments: dict[str, Moments], entry_days: np.ndarray
) -> tuple[_Stamps, np.ndarray]:
    """Return each exit's date and time, and a flag for each row that has an exit.

    A time of day with no exit date is on the entry's day.
    """
    dated = moments.get("exit_date") or moments["exit_time"]
    stamps = _stamps_of(dated)
    has_exit = dated.valid[dated.codes]
    if "exit_date" not in moments:
        stamps.days[~has_exit] = entry_days[~has_exit]
        is_clock = _apply_times_of_day(reading["exit_time"], stamps)
        stamps.timed |= is_clock
        has_exit = _has_date(reading, "exit_time", dated, is_clock) | is_clock
    elif "exit_time" in moments:
        _apply_time_column(reading, "exit_time", moments["exit_time"], stamps)
    stamps.timed &= has_exit
    return stamps, has_exit


def _stamps_of(moments: Moments) -> _Stamps:
    """Spread a column's distinct values over its rows. If all are at midnight, none counts as timed."""
    rows = moments.codes
    timed = moments.timed[rows] & moments.past_midnight.any()
    return _Stamps(days=moments.days[rows], wall=moments.wall[rows], offset=moments.offset[rows], timed=timed)


def _place_at_exchange(reading: Reading, stamps: _Stamps, tickers: Tickers) -> pa.Array:
    """Return the UTC instants, and move `stamps.days` to the dates that they have at their exchange."""
    # Midnight in every row is how programs write bare dates.
    has_times = stamps.timed.any() if reading.is_export else (stamps.wall[stamps.timed] % WHOLE_DAY).any()
    if not has_times:
        return pa.nulls(len(stamps.days), INSTANT)
    stated = reading.format.timezone or reading.settings.timezone
    timezone = stated or reading.format.usual_timezone
    lacks_offset = stamps.timed & (stamps.offset == NO_OFFSET)
    instants = np.where(stamps.timed & ~lacks_offset, stamps.wall - stamps.offset * SECOND, 0)
    for zone, is_listed_there in tickers.by_timezone().items():
        local = lacks_offset & is_listed_there
        instants[local] = wall_to_utc(stamps.wall[local], timezone or zone)
        if not reading.is_export:  # whose dates are part of stored keys
            timed = stamps.timed & is_listed_there
            stamps.days[timed] = utc_to_wall(instants[timed], zone) // WHOLE_DAY
    if lacks_offset.any() and not stated:
        reading.warn(_USUAL_ZONE.format(timezone) if timezone else _OWN_ZONES)
    return pa.array(instants, INSTANT, mask=~stamps.timed)


def _apply_time_column(reading: Reading, name: str, times: Moments, stamps: _Stamps) -> None:
    """Put the times from a column of their own on `stamps`. It may hold whole timestamps, or times of day."""
    rows = times.codes
    # A timestamp of another day records something else, such as when the row was typed.
    same_day = times.valid[rows] & (np.abs(times.days[rows] - stamps.days) <= 1)
    used = same_day & times.timed[rows]
    stamps.wall[used] = times.wall[rows[used]]
    stamps.offset[used] = times.offset[rows[used]]
    if (~times.valid & ~times.missing).any():
        used |= _apply_times_of_day(reading[name], stamps)
    stamps.timed |= used
    of = "pick" if name == "time" else "exit"
    unread = ~used & ~same_day & ~times.missing[rows]
    reading.leave_empty(name, unread, f"not a time on the {of}'s date, such as 17:00")


def _apply_times_of_day(cells: Values, stamps: _Stamps) -> np.ndarray:
    """Put each cell that is a time such as 17:00 on its row's date, and flag those rows."""
    codes, texts = distinct_texts(cells)
    clocks = [read_time_of_day(text) for text in texts]
    is_clock = np.array([clock is not None for clock in clocks], bool)[codes]
    seconds = np.array([at.hour * 3600 + at.minute * 60 + at.second if at else 0 for at in clocks])[codes]
    stamps.wall[is_clock] = (stamps.days.astype(np.int64) * WHOLE_DAY + seconds * SECOND)[is_clock]
    stamps.offset[is_clock] = NO_OFFSET
    names_zone = np.array([bool(clock and clock.tzinfo) for clock in clocks])[codes]
    for row in np.flatnonzero(names_zone):  # a zone's offset depends on the date
        moment = datetime.combine(from_day_number(stamps.days[row]), clocks[codes[row]] or time())
        stamps.offset[row] = (moment.utcoffset() or timedelta()).total_seconds()
    return is_clock


def _has_date(reading: Reading, name: str, read: Moments, is_clock: np.ndarray | bool = False) -> np.ndarray:
    """Flag the rows with a date in a column that may be empty, and reject those with anything else.

    The rows of `is_clock` hold a time of day, which is no fault.
    """
    has_date = read.valid[read.codes]
    is_unreadable = ~(has_date | read.missing[read.codes] | is_clock)
    if is_unreadable.any():
        is_open = codes_in(pc.utf8_lower(trimmed(reading[name])), _STILL_OPEN) >= 0
        reading.reject(name, is_unreadable & ~is_open, DATE_ADVICE)
    return has_date
