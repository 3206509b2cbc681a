"""The one rule of time.

Every session closes after 00:00 UTC of its date, and no later than 00:00 UTC of the next. So a bare
date and a timestamp both come down to one instant, the *cutoff*: what closed by then is known.
In arrays, dates are days since 1970 and instants are seconds since 1970.
"""

from datetime import UTC, date, datetime, time, timedelta
from zoneinfo import ZoneInfo

from reflection_assets.domain.limits import EARLIEST_DATE, LATEST_DATE
from reflection_assets.errors import InputError

When = date | datetime | str
DAY = 86_400
NEVER = 2**62
_EPOCH = date(1970, 1, 1)


def parse_when(value: When) -> date | datetime:
    """Read a date or a timestamp, or raise InputError.

    A datetime at midnight with no offset becomes a date, since that is how pandas spells one.
    """
    parsed = value
    if isinstance(value, str):
        try:
            parsed = datetime.fromisoformat(value.strip())
        except ValueError:
            parsed = ""
    if not isinstance(parsed, date) or parsed != parsed:  # NaT is a datetime too
        raise InputError(f"{value!r} is not a date. Write 2024-05-10, or 2024-05-10T17:00-04:00.")
    if not EARLIEST_DATE.year <= parsed.year <= LATEST_DATE.year:
        raise InputError(f"{value} is outside {EARLIEST_DATE.year} to {LATEST_DATE.year}.")
    if isinstance(parsed, datetime) and parsed.tzinfo is None and parsed.time() == time():
        typed_midnight = isinstance(value, str) and ":" in value
        return parsed if typed_midnight else parsed.date()
    return parsed


def cutoff(value: When, timezone: str) -> datetime:
    """Return the instant that "as of `value`" means. `timezone` places a time that has no offset."""
    parsed = parse_when(value)
    if not isinstance(parsed, datetime):
        return datetime.combine(parsed, time(), UTC)
    return (parsed if parsed.tzinfo else parsed.replace(tzinfo=ZoneInfo(timezone))).astimezone(UTC)


def as_moment(instant: int) -> date | datetime:
    """Return the date or the time whose cutoff is this second."""
    return datetime.fromtimestamp(instant, UTC) if instant % DAY else from_day_number(instant // DAY)


def is_zone_shift(one: datetime | None, other: datetime | None) -> bool:
    """Return whether two times may be one reading of a clock, taken in two time zones."""
    if one is None or other is None:
        return False
    return timedelta(0) < abs(one - other) < timedelta(days=1) and not (one - other) % timedelta(minutes=15)


def day_number(day: date) -> int:
    """Return the number of days from 1970-01-01 to this date."""
    return (day - _EPOCH).days


def from_day_number(number: int) -> date:
    """Return the date that lies this many days after 1970-01-01."""
    return _EPOCH + timedelta(days=int(number))


def month_starts(after: int, through: int) -> list[int]:
    """Return the first moment of each UTC month that starts after one moment, and by another."""
    starts = []
    while (after := month_around(after)[1]) <= through:
        starts.append(after)
    return starts


def month_around(moment: int) -> tuple[int, int]:
    """Return the first moment of this moment's UTC month, and that of the next."""
    first_day = from_day_number(moment // DAY).replace(day=1)
    next_first_day = (first_day + timedelta(days=31)).replace(day=1)
    return day_number(first_day) * DAY, day_number(next_first_day) * DAY


def seconds(instant: datetime) -> int:
    """Return the whole seconds from the start of 1970 in UTC to this instant."""
    return int(instant.timestamp())
