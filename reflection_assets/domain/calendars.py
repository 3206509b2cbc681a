"""Which days are sessions, and when each closes. Days and instants are numbers, as in `clock`."""

import threading
from dataclasses import dataclass
from datetime import date
from functools import cache

import numpy as np

from reflection_assets.domain.clock import DAY, day_number
from reflection_assets.domain.exchanges import EVERY_DAY, exchange_of
from reflection_assets.domain.limits import LATEST_DATE, MAX_HOLDING_DAYS

LAST_DAY = day_number(LATEST_DATE) + 2 * MAX_HOLDING_DAYS
_FIRST_LISTED = date(1990, 1, 1)
_LONGEST_HOLIDAY_DAYS = 12  # from one bar to the next, over a lunar new year
_building = threading.Lock()


@dataclass(frozen=True)
class Calendar:
    """Arrays indexed by day number. Where `listed` is false, `is_session` only marks weekdays."""

    listed: np.ndarray
    is_session: np.ndarray
    closes: np.ndarray
    sessions: np.ndarray

    def session_after(self, day: int, steps: int) -> int:
        """The session `steps` after the first one on or after `day`."""
        return int(self.sessions[np.searchsorted(self.sessions, day) + steps])

    def last_closed(self, instant: int) -> int:
        """The last session that had closed by `instant`."""
        position = int(np.searchsorted(self.sessions, self.last_closed_day(instant), "right"))
        return int(self.sessions[max(position - 1, 0)])

    def last_closed_day(self, instant: int) -> int:
        """The last day, session or not, whose bar would be finished by `instant`."""
        today = instant // DAY
        return today if self.closes[today] <= instant else today - 1

    def sessions_with(self, bar_days: np.ndarray, first: int, stop: int) -> np.ndarray:
        """Which days from `first` to before `stop` are sessions of a ticker that has these bars."""
        is_session = self.is_session[first:stop].copy()
        if len(bar_days):
            covered = slice(max(bar_days[0] - first, 0), max(bar_days[-1] - first, 0))
            if not (keep := self.listed[first:stop])[covered].all():
                # Without a calendar, a day with no bar is a holiday, unless the gap is too long for one.
                keep = keep.copy()
                for gap in np.flatnonzero(np.diff(bar_days) > _LONGEST_HOLIDAY_DAYS):
                    keep[max(bar_days[gap] - first, 0) : max(bar_days[gap + 1] - first, 0)] = True
                is_session[covered] &= keep[covered]
            is_session[bar_days[slice(*np.searchsorted(bar_days, (first, stop)))] - first] = True
        return is_session


def calendar_of(ticker: str) -> Calendar:
    with _building:
        return _calendar(exchange_of(ticker).calendar)


@cache
def _calendar(code: str | None) -> Calendar:
    days = np.arange(LAST_DAY + 1)
    listed = np.full(len(days), code == EVERY_DAY)
    is_session = listed | ((days + 3) % 7 < 5)
    closes = (days + 1) * DAY
    if code and code != EVERY_DAY:
        first, last, sessions, session_closes = _listed_sessions(code)
        listed[first : last + 1] = True
        is_session[first : last + 1] = False
        is_session[sessions] = True
        # A day that the calendar lacks may hold an evening session, so it keeps the late default.
        # Beyond the calendar's ends, the latest close of the nearest year stands in.
        time_of_day = np.clip(session_closes - sessions * DAY, 1, DAY)
        closes[:first] = days[:first] * DAY + time_of_day[:250].max()
        closes[last + 1 :] = days[last + 1 :] * DAY + time_of_day[-250:].max()
        closes[sessions] = sessions * DAY + time_of_day
    return Calendar(listed, is_session, closes, np.flatnonzero(is_session))


def _listed_sessions(code: str) -> tuple[int, int, np.ndarray, np.ndarray]:
    # Imported here: it brings pandas, which storing a decision does not need.
    import exchange_calendars

    first, last = _FIRST_LISTED, date(date.today().year + 2, 12, 31)
    try:
        calendar = exchange_calendars.get_calendar(code, start=str(first), end=str(last))
    except ValueError:
        bounded = type(exchange_calendars.get_calendar(code))
        first = max(first, bounded.bound_min().date()) if bounded.bound_min() else first
        last = min(last, bounded.bound_max().date()) if bounded.bound_max() else last
        calendar = exchange_calendars.get_calendar(code, start=str(first), end=str(last))
    sessions = calendar.sessions.to_numpy().astype("datetime64[D]").astype(np.int64)
    closes = calendar.closes.dt.tz_convert(None).to_numpy().astype("datetime64[s]").astype(np.int64)
    return day_number(first), day_number(last), sessions, closes
