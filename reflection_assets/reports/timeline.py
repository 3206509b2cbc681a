"""The calls in order of time, so that any week is a slice and has a digest of its own."""

import logging
from collections.abc import Mapping
from dataclasses import dataclass
from datetime import date
from functools import cache

import polars as pl
from polars import col

from reflection_assets.calls.frame import day_ended_by, frame_version, load_calls, row_hashes
from reflection_assets.diagnosis.columns import HABIT_COLUMNS, has_trades, with_habit_columns
from reflection_assets.domain.clock import DAY, day_number
from reflection_assets.domain.terms import Reason
from reflection_assets.findings.history import Finding, FindingHistory
from reflection_assets.findings.past_searches import Searches
from reflection_assets.home import Home
from reflection_assets.lessons.catalog import LESSON_IDS
from reflection_assets.lessons.changes import LessonChanges, lesson_changes
from reflection_assets.lessons.history import read_history
from reflection_assets.lessons.stance import stances_of
from reflection_assets.reports.by_week import sum_by, window
from reflection_assets.reports.theses import step_columns, with_thesis_marks
from reflection_assets.reports.weeks import WEEK, weeks_between
from reflection_assets.storage.schemas.findings import FINDING_EVENTS, FINDING_SEARCHES
from reflection_assets.storage.schemas.lessons import LESSON_EVENTS
from reflection_assets.storage.watch import kept_until_changed

logger = logging.getLogger(__name__)

# What a report can show of a decision, and of its result. A column that a report starts to use belongs here.
_DECISION = [
    *("checksum", "source", "rating", "conviction", "prompt_version", "regime"),
    *("had_lessons", "cites", "was_prompted", "had_steps", "stuck_in", "stuck_because"),
]
_RESULT = ["known_at", "holding_days", "raw_return", "signed_alpha", "won", "pnl", "currency", "gain", "unit"]
_OF_TRADES = ["picker", "decided_at", "clock", "instrument", "stake", "fees", "result", *HABIT_COLUMNS]
_ALSO_KEPT = ["decision_id", "date", "ticker", "direction", "move", "has_thesis", "closed_on", "is_trade"]
_TABLES = (LESSON_EVENTS, FINDING_EVENTS, FINDING_SEARCHES)


@dataclass(frozen=True)
class WeekFindings:
    """The mistakes that stood at a week's end."""

    standing: list[Finding]
    repeats: dict[str, int]  # by id: the week's closes under it, of calls made after it was found
    rules_tested: int
    why_untested: str


class Timeline:
    """The calls `with_thesis_marks`, twice. Each frame has the column `week`, and is sorted by day.

    `made` has every decision under the week of its date. `closed` has those with a result under the week in
    which it became known, `closed_in`. A decision whose window closed without a result has that week as
    `stuck_in`.
    """

    def __init__(self, home: Home) -> None:
        self._lessons = read_history(home)
        self._findings = FindingHistory.read(home)
        self._searches = Searches(home)
        self.lesson_changes = cache(self._lesson_changes)
        self.findings = cache(self._findings_of)
        learned_at = {LESSON_IDS[row]: moment for row, moment in self._lessons.learned_at.items()}
        calls = _reviewed_calls(home, learned_at | self._findings.found_at)
        self.made = calls.sort("date", maintain_order=True).with_columns(week=_week_of(col("date"), home))
        closed = calls.drop_nulls("closed_on")
        self.closed = closed.sort("closed_on", maintain_order=True).with_columns(week="closed_in")
        self._made_hashes = sum_by(self.made.select("week", "decision_hash"), "week")
        self._closed_hashes = sum_by(self.closed.select("week", "decision_hash", "result_hash"), "week")

    def active_weeks(self, newest: date) -> list[date]:
        """Return the weeks from the first decision to the last decision or result, up to `newest`."""
        if self.made.is_empty():
            return []
        last = max([self.made["week"][-1], *self.closed["week"].tail(1)])
        return weeks_between(self.made["week"][0], min(last, newest))

    def digest(self, week: date) -> object:
        """Return something that changes with a week's mistakes, or with the decisions that it looks back on.

        Those are the decisions that were made or closed in the trailing weeks, and all that were pending.
        """
        made = window(self._made_hashes, week, trailing=True)["decision_hash"].sum()
        closed = window(self._closed_hashes, week, trailing=True)["result_hash"].sum()
        ever_made = window(self._made_hashes, date.min, week)["decision_hash"].sum()
        ever_closed = window(self._closed_hashes, date.min, week)["decision_hash"].sum()
        # A finding's repr leaves out its rule, whose threshold can move while its figures stay.
        mistakes = [(finding, finding.rule) for finding in self.findings(week).standing]
        return made, closed, int(ever_made) - int(ever_closed), mistakes

    def _findings_of(self, week: date) -> WeekFindings:
        """Return the mistakes that stood at a week's end."""
        start, end = _span(week)
        standing = [one for one in self._findings.standing(end) if one.is_mistake]
        before = {one.finding_id: one.calls_since for one in self._findings.at(start)}
        repeats = {one.finding_id: one.calls_since - before.get(one.finding_id, 0) for one in standing}
        search = self._searches.last(end)
        return WeekFindings(standing, repeats, search.rules_tested, search.why_untested)

    def _lesson_changes(self, week: date) -> LessonChanges:
        """Return the lessons that were gained and retired in a week."""
        return lesson_changes(self._lessons, *_span(week))


def _reviewed_calls(home: Home, learned_at: Mapping[str, int]) -> pl.DataFrame:
    """Return the columns of the calls that the reviews use, with a hash of each decision and result."""
    calls = load_calls(home)
    logger.info("Reviewing %s decisions", f"{len(calls):,}")
    calls = with_thesis_marks(home, calls.hstack(stances_of(home, calls)), learned_at)
    # A report ends with a day, and must not show an alpha that came on the next.
    alpha_came_later = day_ended_by("alpha_known_at") > col("closed_on")
    is_stuck = (col("reason") != Reason.WINDOW_OPEN.value) & col("due_at").is_not_null()
    calls = calls.with_columns(
        signed_alpha=pl.when(alpha_came_later).then(None).otherwise("signed_alpha"),
        stuck_in=pl.when(is_stuck).then(_week_of(day_ended_by("due_at"), home)),
        stuck_because=pl.when(is_stuck).then("reason"),
    )
    result = _RESULT
    if has_trades(calls):
        calls = with_habit_columns(calls)
        result = [*_RESULT, *(name for name in _OF_TRADES if name in calls.columns)]
    return calls.select(*_DECISION, *result, *_ALSO_KEPT, *step_columns(home)).with_columns(
        closed_in=_week_of(col("closed_on"), home),
        decision_hash=row_hashes(_DECISION),
        result_hash=row_hashes([*_DECISION, *result]),
    )


def _week_of(day: pl.Expr, home: Home) -> pl.Expr:
    """Return the first day of each day's week, as `week_start_of` does for one."""
    days_into_week = (day.dt.weekday() - 1 - home.settings.review_agent.weekly_reflection_day) % 7
    return day - pl.duration(days=days_into_week)


def _timeline_version(home: Home) -> object:
    """Return something that changes whenever the home's timeline would."""
    return frame_version(home), [home.warehouse.table(spec).versions() for spec in _TABLES]


load_timeline = kept_until_changed(_timeline_version, Timeline)  # the two weekly steps share it


def _span(week: date) -> tuple[int, int]:
    """Return the seconds at which a week starts and ends."""
    return day_number(week) * DAY, day_number(week + WEEK) * DAY
