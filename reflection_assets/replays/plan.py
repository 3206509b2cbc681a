"""Which tickers a replay asks about, and on which dates."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from datetime import date

import numpy as np
import pyarrow.compute as pc

from reflection_assets.decisions.log.rows import local_day
from reflection_assets.domain.calendars import calendar_of
from reflection_assets.domain.clock import When, day_number
from reflection_assets.domain.tickers import normalize_ticker
from reflection_assets.errors import InputError
from reflection_assets.home import Home
from reflection_assets.storage.schemas.decisions import DECISION_ENTRIES

MOST_OPPORTUNITIES = 50_000
_USUAL_TICKERS = 10


@dataclass(frozen=True)
class Plan:
    """The dates on which a replay asks about each ticker, which are `every` sessions apart."""

    days: dict[str, np.ndarray]  # by ticker, in sessions of its own exchange
    every: int
    is_default: bool  # nobody named the tickers

    @property
    def tickers(self) -> list[str]:
        """The tickers, in alphabetical order."""
        return list(self.days)

    @property
    def first_day(self) -> int:
        """The day number of the earliest date."""
        return min(int(own[0]) for own in self.days.values())

    @classmethod
    def of(
        cls, home: Home, tickers: Sequence[str] | None, start: When | None, end: When | None, every: int
    ) -> "Plan":
        """Check a user's arguments, and return their plan.

        The defaults are the home's most called tickers, from the start of last year until now.
        """
        if not isinstance(every, int) or every < 1:
            raise InputError(f"every must be a whole number of sessions, 1 or more, not {every!r}.")
        typed = tickers.replace(",", " ").split() if isinstance(tickers, str) else tickers
        names = sorted(set(map(normalize_ticker, _most_called(home) if typed is None else typed)))
        if not names:
            raise InputError("A replay needs tickers, such as AAPL,MSFT.")
        today = home.now().date()
        last = min(local_day(names[0], end), today) if end else today
        first = local_day(names[0], start) if start else date(last.year - 1, 1, 1)
        days = {name: own[::every] for name in names if len(own := _sessions(name, first, last))}
        if not days:
            raise InputError(f"There is no session from {first} to {last}. Check start and end.")
        dates = [len(own) for own in days.values()]
        if sum(dates) > MOST_OPPORTUNITIES:
            raise InputError(
                f"{len(names):,} tickers on {max(dates):,} dates are more than {MOST_OPPORTUNITIES:,} "
                "opportunities. Take fewer tickers, a shorter period or a larger every."
            )
        return cls(days, every, is_default=typed is None)


def _sessions(ticker: str, first: date, last: date) -> np.ndarray:
    """Return the day numbers of the ticker's sessions from `first` through `last`."""
    sessions = calendar_of(ticker).sessions
    start, stop = sessions.searchsorted([day_number(first), day_number(last) + 1])
    return sessions[start:stop]


def _most_called(home: Home) -> list[str]:
    """Return the tickers on which the home has the most decisions."""
    counts = pc.value_counts(home.warehouse.table(DECISION_ENTRIES).read(["ticker"])["ticker"]).to_pylist()
    calls = Counter({one["values"]: one["counts"] for one in counts})
    return [ticker for ticker, _ in calls.most_common(_USUAL_TICKERS)]
