"""Which days are sessions, and when each closes. Days and instants are numbers, as in `clock`."""

import threading
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from datetime import date
from functools import cache
from typing import NamedTuple

import numpy as np

from reflection_assets.domain.clock import DAY, day_number
from reflection_assets.domain.exchanges import EVERY_DAY, exchange_of
from reflection_assets.domain.limits import LATEST_DATE, MAX_HOLDING_DAYS

LAST_DAY = day_number(LATEST_DATE) + 2 * MAX_HOLDING_DAYS
_FIRST_LISTED = date(1990, 1, 1)
LONGEST_HOLIDAY_DAYS = 12  # from one bar to the next, over a lunar new year
LONG_WEEKEND_DAYS = 4  # from Friday to Tuesday
_SESSIONS_A_YEAR = 250
_building = threading.Lock()


@dataclass(frozen=True)
class Calendar:
    """Arrays indexed by day number. Where `listed` is false, `is_session` only marks weekdays."""

    listed: np.ndarray
    is_session: np.ndarray
    closes: np.ndarray  # the instant from which the day's bar is finished
    sessions: np.ndarray  # not by day: the day numbers of all sessions
    session_seconds: int  # from the open to the close of a usual session

    def session_after(self, day: int, steps: int) -> int:
        """Return the session that comes `steps` after the first one on or after `day`."""
        return int(self.sessions[np.searchsorted(self.sessions, day) + steps])

    def last_closed(self, instant: int) -> int:
        """Return the last session that had closed by `instant`."""
        position = int(np.searchsorted(self.sessions, self.last_closed_day(instant), "right"))
        return int(self.sessions[max(position - 1, 0)])

    def last_closed_day(self, instant: int) -> int:
        """Return the last day, session or not, whose bar would be finished by `instant`."""
        today = instant // DAY
        return today if self.closes[today] <= instant else today - 1

    def sessions_with(self, bar_days: np.ndarray, first: int, stop: int) -> np.ndarray:
        """Flag the days from `first` to before `stop` that are sessions of a ticker with these bars."""
        is_session = self.is_session[first:stop].copy()
        if not len(bar_days):
            return is_session
        bars = bar_days - first  # as positions in `is_session`
        covered = slice(max(bars[0], 0), max(bars[-1], 0))
        if not self.listed[first:stop][covered].all():
            # Without a calendar, a day with no bar is a holiday, unless the gap is too long for one.
            may_be_open = self.listed[first:stop].copy()
            for gap in np.flatnonzero(np.diff(bars) > LONGEST_HOLIDAY_DAYS):
                may_be_open[max(bars[gap], 0) : max(bars[gap + 1], 0)] = True
            is_session[covered] &= may_be_open[covered]
        is_session[bars[(bars >= 0) & (bars < len(is_session))]] = True
        return is_session


def calendar_of(ticker: str) -> Calendar:
    """Return the calendar of a ticker's exchange."""
    with _building:
        return _calendar(exchange_of(ticker).calendar)


@cache
def _calendar(code: str | None) -> Calendar:
    """Build the calendar with this code. Without a code, every weekday is a session that ends at midnight."""
    days = np.arange(LAST_DAY + 1)
    listed = np.full(len(days), code == EVERY_DAY)
    is_session = listed | np.is_busday(days.astype("datetime64[D]"))
    closes = (days + 1) * DAY
    session_seconds = DAY
    if code and code != EVERY_DAY:
        listing = _listing(code)
        session_seconds = listing.session_seconds
        listed[listing.days] = True
        is_session[listing.days] = False
        is_session[listing.sessions] = True
        # A day that the calendar lacks may hold an evening session, so it keeps the late default.
        # Beyond the calendar's ends, the latest close of the nearest year stands in.
        time_of_day = np.clip(listing.closes - listing.sessions * DAY, 1, DAY)
        before = days < listing.days.start
        after = days >= listing.days.stop
        closes[before] = days[before] * DAY + time_of_day[:_SESSIONS_A_YEAR].max()
        closes[after] = days[after] * DAY + time_of_day[-_SESSIONS_A_YEAR:].max()
        closes[listing.sessions] = listing.sessions * DAY + time_of_day
    return Calendar(listed, is_session, closes, np.flatnonzero(is_session), session_seconds)


class _Listing(NamedTuple):
    """What `exchange_calendars` knows of one exchange."""

    days: slice  # that the exchange's calendar covers
    sessions: np.ndarray
    closes: np.ndarray
    session_seconds: int


def _listing(code: str) -> _Listing:
    """Look an exchange up in `exchange_calendars`, for as many years as it knows."""
    # Imported here: it brings pandas, which storing a decision does not need.
    import exchange_calendars

    first = _FIRST_LISTED
    last = date(date.today().year + 2, 12, 31)
    with _holidays_between(first, last):
        try:
            calendar = exchange_calendars.get_calendar(code, start=str(first), end=str(last))
        except ValueError:  # its holidays are known for fewer years
            bounded = type(exchange_calendars.get_calendar(code))
            first = max(first, bounded.bound_min().date()) if bounded.bound_min() else first
            last = min(last, bounded.bound_max().date()) if bounded.bound_max() else last
            calendar = exchange_calendars.get_calendar(code, start=str(first), end=str(last))
    return _Listing(
        days=slice(day_number(first), day_number(last) + 1),
        sessions=calendar.sessions.to_numpy().astype("datetime64[D]").astype(np.int64),
        closes=calendar.closes.dt.tz_convert(None).to_numpy().astype("datetime64[s]").astype(np.int64),
        session_seconds=int((calendar.closes - calendar.opens).median().total_seconds()),
    )


@contextmanager
def _holidays_between(first: date, last: date) -> Iterator[None]:
    """Keep pandas from working out holidays up to 2200, which takes seconds for lunar ones."""
    from pandas import Timestamp
    from pandas.tseries.holiday import AbstractHolidayCalendar as Holidays

    usual = Holidays.start_date, Holidays.end_date
    Holidays.start_date, Holidays.end_date = Timestamp(first), Timestamp(last)
    try:
        yield
    finally:
        Holidays.start_date, Holidays.end_date = usual
