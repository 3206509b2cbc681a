"""Overdue positions between searches. Where nothing closes there is no search, so months count too."""

from collections.abc import Sequence

import numpy as np
import pandas as pd

from reflection_assets.domain.clock import NEVER, month_starts
from reflection_assets.findings.rules import Rule
from reflection_assets.findings.sample import ClosedCalls


class Marks:
    """The priced overdue positions at each of some searches, and at each month's start from then until `now`.

    A mark holds until the next is taken, or until its position closes.
    """

    def __init__(self, calls: ClosedCalls, searches: Sequence[int], now: int) -> None:
        self._taken_at = np.union1d(searches, month_starts(searches[0], now))
        marks = calls.overdue_outcomes(self._taken_at.tolist()).dropna(subset="result")
        next_taken = np.append(self._taken_at[1:], NEVER)[self._taken_at.searchsorted(marks["known_at"])]
        self._marks = marks.assign(closes_at=np.minimum(marks["closes_at"], next_taken))
        self._position, rows = pd.factorize(marks["row"])
        self._facts = calls.facts(rows.to_numpy()) if len(marks) else None
        changes = np.union1d(self._marks["known_at"], self._marks["closes_at"]).astype(int)
        self.changes = changes[changes <= now]  # the moments at which a mark comes or goes

    def between(self, rule: Rule, start: int, end: int) -> tuple[pd.DataFrame, np.ndarray, np.ndarray] | None:
        """Return the marks taken from `start` to `end`, with their `rule.holds` and `rule.can_tell`."""
        chosen = self._marks["known_at"].between(start, end).to_numpy()
        if self._facts is None or not chosen.any():
            return None
        position = self._position[chosen]
        return self._marks[chosen], rule.holds(self._facts)[position], rule.can_tell(self._facts)[position]

    def last_taken(self, moments: np.ndarray) -> np.ndarray:
        """Return, for each moment, when the marks that then held were taken."""
        return self._taken_at[self._taken_at.searchsorted(moments, "right") - 1]
