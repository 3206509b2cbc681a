"""When each pick of a file was made: its date at the exchange, and its time where one is given."""

from datetime import datetime

import numpy as np
import pyarrow as pa

from reflection_assets.decisions.imports.reading import Reading
from reflection_assets.domain.clock import from_day_number
from reflection_assets.storage.schemas.spec import INSTANT
from reflection_assets.tabular.columns.date_spellings import read_time_of_day
from reflection_assets.tabular.columns.dates import (
    NO_OFFSET,
    SECOND,
    WHOLE_DAY,
    Moments,
    utc_to_wall,
    wall_to_utc,
)
from reflection_assets.tabular.columns.symbols import Tickers
from reflection_assets.tabular.sheet import distinct_texts


def place_in_time(
    reading: Reading, dates: Moments, times: Moments | None, tickers: Tickers, timezone: str | None
) -> tuple[np.ndarray, pa.Array | None]:
    """Day numbers and UTC instants. `times` is a separate column, of timestamps or of times of day."""
    days = dates.days[dates.codes]
    if times is None and not dates.past_midnight.any():
        return days, None
    wall, offset = dates.wall[dates.codes], dates.offset[dates.codes]
    timed = dates.timed[dates.codes] & dates.past_midnight.any()
    if times is not None:
        _apply_time_column(reading, times, days, wall, offset, timed)
    if not reading.is_export and not (wall[timed] % WHOLE_DAY).any():
        return days, None

    local = timed & (offset == NO_OFFSET)
    instants = np.where(timed & ~local, wall - offset * SECOND, 0)
    for zone, listed in tickers.by_timezone().items():
        instants[local & listed] = wall_to_utc(wall[local & listed], timezone or zone)
        if not reading.is_export:  # its dates are part of the stored keys
            days[timed & listed] = utc_to_wall(instants[timed & listed], zone) // WHOLE_DAY
    if local.any() and not timezone:
        reading.warnings.append(
            f"{reading.sheet.label}: times with no offset were taken as each exchange's own. "
            "If they are in another zone, such as UTC, set imports.timezone."
        )
    return days, pa.array(instants, INSTANT, mask=~timed)


def _apply_time_column(
    reading: Reading,
    times: Moments,
    days: np.ndarray,
    wall: np.ndarray,
    offset: np.ndarray,
    timed: np.ndarray,
) -> None:
    """Writes the column's times into the last three arrays."""
    # A timestamp of another day records something else, such as when the row was typed.
    same_day = times.valid[times.codes] & (np.abs(times.days[times.codes] - days) <= 1)
    used = same_day & times.timed[times.codes]
    wall[used], offset[used] = times.wall[times.codes[used]], times.offset[times.codes[used]]
    if (~times.valid & ~times.missing).any():
        codes, texts = distinct_texts(reading["time"])
        clocks = [read_time_of_day(text) for text in texts]
        of_day = np.array([clock is not None for clock in clocks], bool)[codes]
        seconds = np.array([at.hour * 3600 + at.minute * 60 + at.second if at else 0 for at in clocks])
        wall[of_day] = days[of_day].astype(np.int64) * WHOLE_DAY + seconds[codes[of_day]] * SECOND
        offset[of_day] = NO_OFFSET
        for position in np.flatnonzero(np.array([bool(at and at.tzinfo) for at in clocks])[codes]):
            at = clocks[codes[position]]
            east = at and datetime.combine(from_day_number(days[position]), at).utcoffset()
            offset[position] = east.total_seconds() if east else 0
        used |= of_day
    timed |= used
    unread = ~used & ~same_day & ~times.missing[times.codes]
    reading.leave_empty("time", np.flatnonzero(unread), "not a time on the pick's date, such as 17:00")
