"""Works out when the outcome of an entry that arrived resolved became known."""

import numpy as np
import pyarrow as pa

from reflection_assets.domain.calendars import calendar_of
from reflection_assets.domain.limits import MAX_HOLDING_DAYS
from reflection_assets.outcomes.returns.session_grid import enters_later
from reflection_assets.storage.arrays import factorize, flags, integers


def imported_known_at(rows: pa.Table, entry_rule: str) -> np.ndarray:
    """Return the second at which each row's outcome became known.

    That is the measured instant, or else the close that the exchange's calendar gives. It is never before the
    close of the tag's `resolved:` date.
    """
    day = integers(rows["date"])
    time = integers(rows["time"])
    held = np.clip(integers(rows["logged_days"]), 0, MAX_HOLDING_DAYS)
    resolved_on = integers(rows["logged_resolved_on"], missing=0)
    by_calendar = np.zeros(len(rows), np.int64)
    by_tag = np.zeros(len(rows), np.int64)
    codes, tickers = factorize(rows["ticker"])
    for code, ticker in enumerate(tickers):
        own = codes == code
        calendar = calendar_of(ticker)
        too_late = enters_later(time[own], calendar.closes[day[own]], entry_rule)
        entry_session = np.searchsorted(calendar.sessions, day[own] + too_late)
        by_calendar[own] = calendar.closes[calendar.sessions[entry_session + held[own]]]
        by_tag[own] = calendar.closes[resolved_on[own]]
    known_at = np.where(flags(rows["known_at"].is_valid()), integers(rows["known_at"]), by_calendar)
    return np.where(flags(rows["logged_resolved_on"].is_valid()), np.maximum(known_at, by_tag), known_at)
