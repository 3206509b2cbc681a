"""The calls in order of time, so that any week is a slice and has a digest of its own."""

import logging
from bisect import bisect_right
from dataclasses import dataclass
from datetime import date
from functools import cache
from itertools import accumulate

import pandas as pd

from reflection_assets.domain.clock import DAY, day_number
from reflection_assets.findings.history import Finding, FindingHistory, Searches
from reflection_assets.home import Home
from reflection_assets.lessons.changes import LessonChanges, LessonHistory
from reflection_assets.reports.frame import load_judged_calls
from reflection_assets.reports.pending import Pending, PendingCounts
from reflection_assets.reports.theses import with_thesis_marks
from reflection_assets.reports.upkeep import REVIEW_TABLES, inputs_signature, kept_until_changed
from reflection_assets.reports.weeks import TRAILING_WEEKS, WEEK, weeks_between

logger = logging.getLogger(__name__)

# What a report can show of a decision, and of its result. A column that a report starts to use belongs here.
_DECISION = [
    *("checksum", "rating", "conviction", "prompt_version"),
    *("regime", "rsi_band", "stance", "had_lessons", "cites", "was_prompted"),
    *("stuck_because", "stuck_on"),
]
_RESULT = [
    *("known_at", "holding_days", "raw_return", "signed_alpha", "won", "is_evidence"),
    *("pnl", "currency", "warned_gain"),
]


@dataclass(frozen=True)
class WeekFindings:
    """The mistakes that stood at a week's end."""

    standing: list[Finding]
    repeats: dict[str, int]  # by id: the week's closes under it, of calls made after it was found
    rules_tested: int
    why_untested: str


class Timeline:
    """The judged calls with the marks of their theses, twice, each indexed by `week` and sorted by day.

    `made` has every decision under the week of its date. `closed` has those with a result under the week
    in which it became known.
    """

    def __init__(self, home: Home) -> None:
        self._lessons = LessonHistory(home)
        self.lesson_changes = cache(self._lesson_changes)
        self._findings = FindingHistory.read(home)
        self._searches = Searches(home)
        self.findings = cache(self._findings_of)
        calls = load_judged_calls(home)
        logger.info("Reviewing %s decisions", f"{len(calls):,}")
        calls = with_thesis_marks(home, calls, self._lessons.learned_at | self._findings.found_at)
        calls["decision_hash"] = _hashes(calls[_DECISION])
        calls["result_hash"] = _hashes(calls[["decision_hash", *_RESULT]])
        calls = calls.drop(columns=["checksum", "decided_at", "rsi", "trend"])

        weekday = home.settings.review_agent.weekly_reflection_day
        self.made = _by_week_of(calls, "date", weekday)
        self.closed = _by_week_of(calls, "closed_on", weekday)
        self._pending = PendingCounts(self.made)
        self._made_hashes = _RunningTotal(self.made["decision_hash"])
        self._closed_hashes = _RunningTotal(self.closed["decision_hash"])
        self._result_hashes = _RunningTotal(self.closed["result_hash"])

    def active_weeks(self, newest: date) -> list[date]:
        if self.made.empty:
            return []
        last = max([self.made.index[-1], *self.closed.index[-1:]])
        return weeks_between(self.made.index[0].date(), min(last.date(), newest))

    def pending(self, week: date) -> int:
        """Decisions of any earlier date that had no result at the week's end."""
        return _rows_through(self.made, week) - _rows_through(self.closed, week)

    def pending_in(self, groups: pd.MultiIndex) -> pd.Series:
        """The same for pairs of a week and a value of one column, such as the source, sorted by week."""
        keys = list(groups.names)
        _, column = keys
        changes = self.made.groupby(keys).size().sub(self.closed.groupby(keys).size(), fill_value=0)
        levels = changes.groupby(column).cumsum().reset_index(name="pending")
        asked = groups.to_frame(index=False).astype(levels.dtypes[keys])
        latest = pd.merge_asof(asked, levels, on="week", by=column)
        return latest["pending"].astype(int).set_axis(groups)

    def pending_by_period(self, week: date) -> Pending:
        return self._pending.at(week, self.pending(week))

    def digest(self, week: date, *, whole_record: bool = False) -> tuple[int, int, int]:
        """Changes with any decision made or closed in the trailing weeks, or pending at their end."""
        before = date.min if whole_record else week - TRAILING_WEEKS * WEEK
        made = self._made_hashes.through(week) - self._made_hashes.through(before)
        closed = self._result_hashes.through(week) - self._result_hashes.through(before)
        pending = self._made_hashes.through(week) - self._closed_hashes.through(week)
        return made, closed, pending

    def _findings_of(self, week: date) -> WeekFindings:
        start, end = (day_number(day) * DAY for day in (week, week + WEEK))
        standing = [one for one in self._findings.standing(end) if one.is_mistake]
        before = {one.finding_id: one.calls_since for one in self._findings.at(start)}
        repeats = {one.finding_id: one.calls_since - before.get(one.finding_id, 0) for one in standing}
        search = self._searches.last(end)
        return WeekFindings(standing, repeats, search.rules_tested, search.why_untested)

    def _lesson_changes(self, week: date) -> LessonChanges:
        return self._lessons.changes(day_number(week), day_number(week + WEEK))


@kept_until_changed(lambda home: inputs_signature(home, REVIEW_TABLES))
def load_timeline(home: Home) -> Timeline:
    """The home's timeline, which is built again only after a change."""
    return Timeline(home)


class _RunningTotal:
    """Of whole numbers that are indexed by week."""

    def __init__(self, numbers: pd.Series) -> None:
        weekly = numbers.groupby("week").sum()
        self._weeks = list(weekly.index.date)
        self._totals = list(accumulate(weekly.tolist(), initial=0))

    def through(self, week: date) -> int:
        return self._totals[bisect_right(self._weeks, week)]


def _by_week_of(calls: pd.DataFrame, column: str, first_weekday: int) -> pd.DataFrame:
    days = calls[column].dropna().sort_values(kind="stable")
    weeks = days - pd.to_timedelta((days.dt.day_of_week - first_weekday) % 7, unit="D")
    return calls.loc[days.index].set_axis(pd.DatetimeIndex(weeks, name="week").as_unit("us"))


def _rows_through(rows: pd.DataFrame, week: date) -> int:
    return int(rows.index.searchsorted(pd.Timestamp(week), side="right"))


def _hashes(rows: pd.DataFrame) -> pd.Series:
    """Their sum is a digest that ignores the order of rows. 40 bits each leave a week's sum room to grow."""
    return pd.util.hash_pandas_object(rows, index=False) % 2**40
