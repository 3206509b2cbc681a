"""Reads columns of dates and times. The whole file settles whether 03/04/2024 is day first."""

from collections.abc import Iterable
from dataclasses import dataclass
from datetime import datetime
from typing import Literal

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from reflection_assets.domain.clock import DAY
from reflection_assets.domain.limits import EARLIEST_DATE, LATEST_DATE
from reflection_assets.errors import InputError
from reflection_assets.storage.arrays import flags
from reflection_assets.tabular.columns.date_spellings import Moment, Readings, read_moment
from reflection_assets.tabular.columns.swapped_dates import SpelledDates, looks_swapped, unswapped_columns
from reflection_assets.tabular.sheet import MISSING, Sheet, distinct, trimmed

SECOND = 1_000_000
WHOLE_DAY = DAY * SECOND
NO_OFFSET = np.iinfo(np.int32).min
DATE_ADVICE = f"not a date from {EARLIEST_DATE.year} to {LATEST_DATE.year}, such as 2024-05-10"
_WALL_CLOCK = pa.timestamp("us")
_Order = Literal["day", "month", "either"]  # which of them a date can have first


@dataclass(frozen=True)
class Moments:
    """A column of dates and times, as its distinct values.

    `codes` has one entry for each row, and points into the other arrays.
    """

    codes: np.ndarray
    wall: np.ndarray  # microseconds since 1970 on the clock as written
    offset: np.ndarray  # seconds east of UTC, or NO_OFFSET
    timed: np.ndarray  # it has a time of day
    valid: np.ndarray
    missing: np.ndarray  # empty or n/a, and not just unreadable

    @property
    def days(self) -> np.ndarray:
        """The date of each distinct value as it was written, in days since 1970."""
        return (self.wall // WHOLE_DAY).astype(np.int32)

    @property
    def past_midnight(self) -> np.ndarray:
        """A flag for each distinct value whose time of day is not 00:00."""
        return self.valid & (self.wall % WHOLE_DAY != 0)


def read_dates(
    sheet: Sheet, columns: Iterable[int], day_first: bool | None, warnings: list[str]
) -> dict[int, Moments]:
    """Read some columns of dates, all in the same order of day and month, and return them by column.

    `day_first` is the user's setting, for a file whose dates leave the order open.
    """
    cells = {column: distinct(sheet.columns[column]) for column in columns}
    found = {column: regular for column in cells if (regular := _read_regular(*cells[column]))}
    spelled = {column: _spell_out(*cells[column]) for column in cells if column not in found}
    if any(map(looks_swapped, spelled.values())):
        every = {column: spelled.get(column) or _spell_out(*cells[column]) for column in cells}
        spelled |= unswapped_columns(sheet, every)
    examples: dict[_Order, str] = {}  # a cell of each kind
    for column, (codes, _, readings) in spelled.items():
        for code, order in enumerate(map(_order_of, readings)):
            if order and order not in examples and code in codes:
                examples[order] = sheet.describe(column, np.flatnonzero(codes == code)[:1])
    is_day_first = _is_day_first(examples, day_first, warnings)
    for column, (codes, texts, readings) in spelled.items():
        moments = [read.day_first if is_day_first else read.month_first for read in readings]
        found[column] = _from_moments(codes, texts, moments)
    return found


def _spell_out(codes: np.ndarray, cells: pa.Array) -> SpelledDates:
    """Read each distinct cell of a column in both orders of day and month."""
    texts = trimmed(cells).to_pylist()
    return SpelledDates(codes, texts, list(map(read_moment, texts)))


def _order_of(read: Readings) -> _Order | None:
    """Return which of day and month a text can have first, or None if that makes no difference."""
    if read.day_first == read.month_first:
        return None
    if read.day_first and read.month_first:
        return "either"
    return "day" if read.day_first else "month"


def _is_day_first(examples: dict[_Order, str], setting: bool | None, warnings: list[str]) -> bool:
    """Return whether the day comes first, by what the cells prove and else by the setting.

    It raises InputError if the order matters, and neither of them settles it.
    """
    by_day = examples.get("day")
    by_month = examples.get("month")
    either = examples.get("either")
    if bool(by_day) != bool(by_month):
        if setting is not None and setting != bool(by_day):
            order = "day" if by_day else "month"
            warnings.append(
                f"{by_day or by_month} can only be {order} first, so the file was read that way, "
                "in spite of imports.day_first."
            )
        return bool(by_day)
    if setting is None and by_day:
        raise InputError(
            f"{by_day} is day first, but {by_month} is month first. Correct the file, "
            "or set imports.day_first to reject the rows that differ."
        )
    if setting is None and either:
        raise InputError(f"{either} may be day first or month first. Set imports.day_first to true or false.")
    return bool(setting)


def _read_regular(codes: np.ndarray, cells: pa.Array) -> Moments | None:
    """Read a whole column at once if Arrow can, and else return None.

    Real dates and timestamps, and ISO text with no offset, need no look at each value.
    """
    offset = np.full(len(cells), NO_OFFSET)
    timed = np.full(len(cells), pa.types.is_timestamp(cells.type))
    try:
        if pa.types.is_timestamp(cells.type) and cells.type.tz:
            instants = cells.cast(pa.timestamp("us", cells.type.tz), safe=False)
            wall = pc.local_timestamp(instants)
            offset = (_microseconds(wall) - _microseconds(instants)) // SECOND
        elif pa.types.is_timestamp(cells.type) or pa.types.is_date(cells.type):
            wall = cells.cast(_WALL_CLOCK, safe=False)
        else:
            text = trimmed(cells)
            wall = pc.if_else(pc.equal(text, ""), None, text).cast(_WALL_CLOCK)
            timed = flags(pc.greater(pc.binary_length(text), len("2024-05-10")))
    except pa.ArrowInvalid:
        return None
    return _within_limits(codes, wall.to_numpy(zero_copy_only=False), offset, timed, flags(wall.is_null()))


def _from_moments(codes: np.ndarray, texts: list[str], moments: list[Moment | None]) -> Moments:
    """Gather the distinct values of a column that were read one at a time."""
    wall = [moment.replace(tzinfo=None) if isinstance(moment, datetime) else moment for moment in moments]
    offsets = [moment.utcoffset() if isinstance(moment, datetime) else None for moment in moments]
    offset = np.array([NO_OFFSET if span is None else span.total_seconds() for span in offsets], np.int64)
    timed = np.array([isinstance(moment, datetime) for moment in moments], bool)
    missing = np.array([text in MISSING for text in texts], bool)
    return _within_limits(codes, np.array(wall, "datetime64[us]"), offset, timed, missing)


def _within_limits(
    codes: np.ndarray, wall: np.ndarray, offset: np.ndarray, timed: np.ndarray, missing: np.ndarray
) -> Moments:
    """Return `Moments` in which only the dates within our limits are valid.

    `wall` is NaT where a value is unreadable.
    """
    valid = (wall >= np.datetime64(EARLIEST_DATE)) & (wall < np.datetime64(LATEST_DATE) + 1)
    return Moments(codes, np.where(valid, wall.astype(np.int64), 0), offset, timed & valid, valid, missing)


def _microseconds(timestamps: pa.Array) -> np.ndarray:
    """Return timestamps as microseconds since 1970, with 0 for null."""
    return timestamps.cast(pa.int64()).fill_null(0).to_numpy()


def wall_to_utc(wall: np.ndarray, zone: str) -> np.ndarray:
    """Convert the times on a zone's clock to UTC, both in microseconds.

    An hour that a clock change repeats is taken at its first time round.
    """
    local = pc.assume_timezone(pa.array(wall, _WALL_CLOCK), zone, ambiguous="earliest", nonexistent="latest")
    return _microseconds(local)


def utc_to_wall(instants: np.ndarray, zone: str) -> np.ndarray:
    """Convert UTC times to those on a zone's clock, both in microseconds."""
    return _microseconds(pc.local_timestamp(pa.array(instants, pa.timestamp("us", zone))))
