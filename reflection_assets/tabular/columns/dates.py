"""Reads columns of dates and times. The whole file settles whether 03/04/2024 is day first."""

from collections.abc import Iterable
from dataclasses import dataclass
from datetime import datetime

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from reflection_assets.domain.clock import DAY, day_number
from reflection_assets.domain.limits import EARLIEST_DATE, LATEST_DATE
from reflection_assets.errors import InputError
from reflection_assets.storage.arrays import flags
from reflection_assets.tabular.columns.date_spellings import Moment, read_moment
from reflection_assets.tabular.sheet import MISSING, Sheet, distinct, trimmed

SECOND = 1_000_000
WHOLE_DAY = DAY * SECOND
NO_OFFSET = np.iinfo(np.int32).min
DATE_ADVICE = f"not a date from {EARLIEST_DATE.year} to {LATEST_DATE.year}, such as 2024-05-10"
_WALL_CLOCK = pa.timestamp("us")


@dataclass(frozen=True)
class Moments:
    """A column's distinct values. `codes` has one entry for each row, and points into the other arrays."""

    codes: np.ndarray
    wall: np.ndarray  # microseconds since 1970 on the clock as written
    offset: np.ndarray  # seconds east of UTC, or NO_OFFSET
    timed: np.ndarray
    valid: np.ndarray
    missing: np.ndarray

    @property
    def days(self) -> np.ndarray:
        return (self.wall // WHOLE_DAY).astype(np.int32)

    @property
    def past_midnight(self) -> np.ndarray:
        return self.valid & (self.wall % WHOLE_DAY != 0)


def read_dates(
    sheet: Sheet, columns: Iterable[int], day_first: bool | None, warnings: list[str]
) -> dict[int, Moments]:
    found, spelled = {}, {}
    for column in columns:
        codes, cells = distinct(sheet.columns[column])
        if regular := _read_regular(codes, cells):
            found[column] = regular
        else:
            texts = trimmed(cells).to_pylist()
            spelled[column] = codes, texts, [read_moment(text) for text in texts]

    # One cell of each kind: only day first, only month first, and either.
    examples: dict[tuple[bool, bool], str] = {}
    for column, (codes, _, readings) in spelled.items():
        for code, (by_day, by_month) in enumerate(readings):
            kind = (by_day is not None, by_month is not None)
            if by_day != by_month and kind not in examples and (codes == code).any():
                examples[kind] = sheet.describe(column, np.flatnonzero(codes == code)[:1])
    reading = 0 if _is_day_first(examples, day_first, warnings) else 1
    for column, (codes, texts, readings) in spelled.items():
        found[column] = _from_moments(codes, texts, [pair[reading] for pair in readings])
    return found


def _is_day_first(examples: dict[tuple[bool, bool], str], setting: bool | None, warnings: list[str]) -> bool:
    by_day, by_month, either = (examples.get(kind) for kind in [(True, False), (False, True), (True, True)])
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
    """Real dates and timestamps, and ISO text with no offset, need no look at each value."""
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
    missing = flags(wall.is_null())
    return _within_limits(codes, _microseconds(wall), offset, timed, ~missing, missing)


def _microseconds(timestamps: pa.Array) -> np.ndarray:
    return timestamps.cast(pa.int64()).fill_null(0).to_numpy()


def _from_moments(codes: np.ndarray, texts: list[str], moments: list[Moment | None]) -> Moments:
    wall, offset, timed = np.array([_parts(moment) for moment in moments], np.int64).reshape(-1, 3).T
    readable = np.array([moment is not None for moment in moments], bool)
    missing = np.array([text in MISSING for text in texts], bool)
    return _within_limits(codes, wall, offset, timed.astype(bool), readable, missing)


def _parts(moment: Moment | None) -> tuple[int, int, bool]:
    if not isinstance(moment, datetime):
        return day_number(moment) * WHOLE_DAY if moment else 0, NO_OFFSET, False
    seconds = day_number(moment.date()) * DAY + moment.hour * 3600 + moment.minute * 60 + moment.second
    offset = moment.utcoffset()
    return (
        seconds * SECOND + moment.microsecond,
        NO_OFFSET if offset is None else int(offset.total_seconds()),
        True,
    )


def _within_limits(
    codes: np.ndarray,
    wall: np.ndarray,
    offset: np.ndarray,
    timed: np.ndarray,
    readable: np.ndarray,
    missing: np.ndarray,
) -> Moments:
    days = wall // WHOLE_DAY
    valid = readable & (days >= day_number(EARLIEST_DATE)) & (days <= day_number(LATEST_DATE))
    return Moments(codes, np.where(valid, wall, 0), offset, timed & valid, valid, missing)


def wall_to_utc(wall: np.ndarray, zone: str) -> np.ndarray:
    """An hour that a clock change repeats is taken at its first time round."""
    local = pc.assume_timezone(pa.array(wall, _WALL_CLOCK), zone, ambiguous="earliest", nonexistent="latest")
    return _microseconds(local)


def utc_to_wall(instants: np.ndarray, zone: str) -> np.ndarray:
    return _microseconds(pc.local_timestamp(pa.array(instants, pa.timestamp("us", zone))))
