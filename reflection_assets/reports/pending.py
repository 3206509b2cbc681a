"""What was pending at a week's end, by the period in which it was decided, and why."""

from dataclasses import dataclass
from datetime import date

import numpy as np
import pandas as pd

from reflection_assets.reports.weeks import TRAILING_WEEKS, WEEK

_NOT_DUE = "not closed yet"
Reasons = dict[str, int]


@dataclass(frozen=True)
class Pending:
    week: Reasons
    trailing: Reasons  # the week included
    earlier: Reasons

    @property
    def total(self) -> int:
        return sum(self.trailing.values()) + sum(self.earlier.values())

    @property
    def in_words(self) -> str:
        periods = {
            "this week": self.week,
            f"in the last {TRAILING_WEEKS} weeks": self.trailing,
            "earlier": self.earlier,
        }
        sentences = [
            f"Made {period}: {', '.join(f'{number:,} {why}' for why, number in reasons.items())}."
            for period, reasons in periods.items()
            if reasons
        ]
        return " ".join(sentences)


class PendingCounts:
    """`made` is the timeline's. In NumPy, as it runs for every week."""

    def __init__(self, made: pd.DataFrame) -> None:
        self._weeks = made.index.to_numpy()
        self._closed_on = made["closed_on"].to_numpy()
        stuck = made.loc[made["stuck_on"].notna(), ["stuck_on", "stuck_because"]]
        self._stuck_weeks = stuck.index.to_numpy()
        self._stuck_on = stuck["stuck_on"].to_numpy()
        self._reason, self._reasons = stuck["stuck_because"].factorize(sort=True)

    def at(self, week: date, total: int) -> Pending:
        end = week + WEEK
        start = end - TRAILING_WEEKS * WEEK
        recent = self._still_open(start, end)
        return Pending(
            week=self._by_reason(self._still_open(week, end), week, end, end),
            trailing=self._by_reason(recent, start, end, end),
            earlier=self._by_reason(total - recent, date.min, start, end),
        )

    def _still_open(self, start: date, end: date) -> int:
        has_closed = self._closed_on[_span(self._weeks, start, end)] < np.datetime64(end)
        return int(np.count_nonzero(~has_closed))

    def _by_reason(self, pending: int, start: date, stop: date, known_by: date) -> Reasons:
        """A missing price is the reason only from the day on which the window closed."""
        span = _span(self._stuck_weeks, start, stop)
        was_stuck = self._stuck_on[span] < np.datetime64(known_by)
        counts = np.bincount(self._reason[span][was_stuck], minlength=len(self._reasons)).tolist()
        reasons = {_NOT_DUE: pending - sum(counts)}
        reasons |= {f"with {why}": number for why, number in zip(self._reasons, counts, strict=True)}
        return {why: number for why, number in reasons.items() if number}


def _span(weeks: np.ndarray, start: date, stop: date) -> slice:
    return slice(*weeks.searchsorted(np.array([start, stop], weeks.dtype)))
