"""The calls in order of time, so that any week is a slice and has a digest of its own."""

import logging
import zlib
from collections.abc import Iterable
from datetime import date
from pathlib import Path

import numpy as np
import pyarrow as pa

from reflection_assets.domain.clock import NEVER, day_number, from_day_number
from reflection_assets.home import Home
from reflection_assets.lessons.changes import LessonHistory
from reflection_assets.lessons.stance import Stances, stances
from reflection_assets.review.calls import CALL_TABLES, Arrays, Calls, Grouping, load_calls_with
from reflection_assets.review.theses import THESIS_COLUMNS, mark_theses
from reflection_assets.review.upkeep import inputs_signature
from reflection_assets.review.weeks import TRAILING_WEEKS, week_start_of
from reflection_assets.storage.schemas.lessons import LESSON_EVENTS

logger = logging.getLogger(__name__)

REVIEW_TABLES = (*CALL_TABLES, LESSON_EVENTS)
ALL_HISTORY = 10_000  # weeks


def stances_of(home: Home, calls: Calls) -> Stances:
    return stances(home, calls.decided_at, calls.setup, calls.groups["regime"].codes, calls.direction)


def end_day(week: date) -> int:
    return day_number(week) + 7


class ByDay:
    """Some of the calls, sorted by a day of theirs."""

    def __init__(self, rows: np.ndarray, days: np.ndarray, hashes: np.ndarray) -> None:
        self._rows = rows[np.argsort(days[rows], kind="stable")]
        self.days = days[self._rows]
        self._sums = np.concatenate([np.zeros(1, np.uint64), np.cumsum(hashes[self._rows])])

    def _bounds(self, week: date, weeks: int) -> np.ndarray:
        return np.searchsorted(self.days, [end_day(week) - 7 * weeks, end_day(week)])

    def rows(self, week: date, weeks: int = 1) -> np.ndarray:
        """The rows of the `weeks` weeks that end with this one."""
        start, end = self._bounds(week, weeks)
        return self._rows[start:end]

    def digest(self, week: date, weeks: int) -> int:
        start, end = self._sums[self._bounds(week, weeks)].tolist()
        return (end - start) % 2**64


class Timeline:
    def __init__(self, home: Home, signature: str) -> None:
        self.signature = signature
        self.lessons = LessonHistory(home)
        self.steps = home.settings.review_agent.fincot_steps

        def mark(entries: pa.Table, arrays: Arrays) -> Arrays:
            return mark_theses(entries, arrays["decided_at"], self.steps, self.lessons.learned_at)

        calls, marks = load_calls_with(home, THESIS_COLUMNS, mark)
        logger.info("Reviewing %s decisions", f"{len(calls.day):,}")
        found = stances_of(home, calls)
        self.calls, self.stance = calls, found.verdict
        self.has_thesis, self.has_step, self.cites = marks["has_thesis"], marks["steps"], marks["cites"]
        self.had_lessons = np.where(marks["shown"] < 0, found.had_lessons, marks["shown"] > 0)

        decision = [calls.day, calls.conviction, calls.setup, self.stance, self.had_lessons, self.cites]
        decided = _mix([*map(_name_hashes, calls.groups.values()), *decision, marks["checksum"]])
        result = [
            calls.known_at,
            calls.holding_days,
            calls.raw_return,
            calls.signed_alpha,
            calls.won,
            calls.is_evidence,
        ]
        self.made = ByDay(np.arange(len(calls.day)), calls.day, decided)
        self.closed = ByDay(
            np.flatnonzero(calls.known_at != NEVER), calls.closed_day, _mix([decided, *result])
        )
        # Without the results, so that a closed decision cancels out of a digest of the pending ones.
        self._closed_decisions = ByDay(np.flatnonzero(calls.known_at != NEVER), calls.closed_day, decided)
        self._settings = home.settings

    def span(self) -> tuple[date, date] | None:
        """The weeks of the first decision, and of the last decision or close."""
        if not len(self.made.days):
            return None
        days = self.made.days[0], max([self.made.days[-1], *self.closed.days[-1:]])
        first, last = (week_start_of(from_day_number(day), self._settings) for day in days)
        return first, last

    def last_week_with_trades(self, until: date) -> date | None:
        rows = self.closed.rows(until, ALL_HISTORY)
        if not len(rows):
            return None
        return week_start_of(from_day_number(self.calls.closed_day[rows[-1]]), self._settings)

    def digest(self, week: date, weeks: int = TRAILING_WEEKS) -> tuple[int, int, int]:
        """Changes with any decision made or closed in those weeks, or pending at their end."""
        pending = self.made.digest(week, ALL_HISTORY) - self._closed_decisions.digest(week, ALL_HISTORY)
        return self.made.digest(week, weeks), self.closed.digest(week, weeks), pending % 2**64


class PendingCounter:
    """The decisions of each group that were pending at a week's end. Ask for weeks in ascending order."""

    def __init__(self, timeline: Timeline, grouping: Grouping) -> None:
        self._timeline, self._codes = timeline, grouping.codes
        self._counts = np.zeros(len(grouping.names), np.int64)
        self._week: date | None = None

    def at_end_of(self, week: date) -> np.ndarray:
        weeks = ALL_HISTORY if self._week is None else (week - self._week).days // 7
        made, closed = (
            np.bincount(self._codes[order.rows(week, weeks)], minlength=len(self._counts))
            for order in (self._timeline.made, self._timeline.closed)
        )
        self._counts, self._week = self._counts + made - closed, week
        return self._counts


_loaded: dict[Path, Timeline] = {}


def load_timeline(home: Home) -> Timeline:
    """The last one is kept, as a run asks three times: what is stale, the reports, the evaluations."""
    signature = inputs_signature(home, REVIEW_TABLES)
    timeline = _loaded.get(home.root)
    if timeline is None or timeline.signature != signature:
        timeline = None
        _loaded.clear()
        timeline = _loaded[home.root] = Timeline(home, signature)
    return timeline


def _name_hashes(grouping: Grouping) -> np.ndarray:
    return np.array([zlib.crc32(name.encode()) for name in grouping.names], np.uint32)[grouping.codes]


def _mix(columns: Iterable[np.ndarray]) -> np.ndarray:
    """A 64-bit hash of each row. Their sum is a digest that does not depend on the order of rows."""
    hashes = np.ones(1, np.uint64)
    for column in columns:
        if column.dtype.kind == "f":
            column = np.nan_to_num(column, nan=np.inf).view(np.uint64)
        hashes = (hashes ^ column.astype(np.uint64)) * np.uint64(0x9E3779B97F4A7C15) + np.uint64(1)
        hashes ^= hashes >> np.uint64(29)
    return hashes
