"""When the outcome of an entry that arrived resolved became known."""

import numpy as np
import pyarrow as pa

from reflection_assets.domain.calendars import calendar_of
from reflection_assets.domain.limits import MAX_HOLDING_DAYS
from reflection_assets.outcomes.returns.session_grid import enters_later
from reflection_assets.storage.arrays import factorize, integers


def imported_known_at(rows: pa.Table, entry_rule: str) -> np.ndarray:
    """The measured instant, or else the calendar's; and never before the tag's `resolved:` date closed."""
    known_at = integers(rows["known_at"]).copy()
    day, time = integers(rows["date"]), integers(rows["time"])
    held = np.clip(integers(rows["logged_days"]), 0, MAX_HOLDING_DAYS)
    resolved_on = integers(rows["logged_resolved_on"])
    codes, tickers = factorize(rows["ticker"])
    for code, ticker in enumerate(tickers):
        own, calendar = codes == code, calendar_of(ticker)
        too_late = enters_later(time[own], calendar.closes[day[own]], entry_rule)
        exit_position = np.searchsorted(calendar.sessions, day[own] + too_late) + held[own]
        by_calendar = calendar.closes[calendar.sessions[exit_position]]
        by_tag = np.where(resolved_on[own] >= 0, calendar.closes[resolved_on[own]], 0)
        known_at[own] = np.maximum(np.where(known_at[own] >= 0, known_at[own], by_calendar), by_tag)
    return known_at
