"""Whether a run would get anything done now, and when to ask again."""

from dataclasses import dataclass
from datetime import date

import pyarrow.compute as pc

from reflection_assets.decisions.step import decisions_due
from reflection_assets.home import Home
from reflection_assets.lessons.step import lessons_due
from reflection_assets.outcomes.returns.step import returns_due
from reflection_assets.reflection.step import reflections_due
from reflection_assets.review.weekly.step import stale_weeks
from reflection_assets.review.weeks import WEEK, last_finished_week, week_start_of
from reflection_assets.storage.freshness import fingerprint
from reflection_assets.storage.schemas.decisions import DECISION_ENTRIES
from reflection_assets.storage.schemas.review import PROMPT_EVALUATIONS, WEEKLY_REPORTS
from reflection_assets.storage.tables import year_of

_DUE = (decisions_due, returns_due, reflections_due, lessons_due)
_FIRST_PAUSE = 60
_LONGEST_PAUSE = 3600


@dataclass(frozen=True)
class Work:
    """The same `token` twice in a row means that a run did not get it done."""

    reason: str
    token: str
    is_left_over: bool = False  # nothing is new: it waits on a service that a run has already asked


def work_due(home: Home) -> Work | None:
    found = [due for step in _DUE for due in step(home)]
    if not found:
        return None
    is_left_over = all(due.evidence is None for due in found)
    return Work("; ".join(due.reason for due in found), fingerprint(found), is_left_over)


def weeks_due(home: Home, today: date) -> tuple[date, date]:
    """From the first week that is missing or out of date, to the one that ended before `today`."""
    ended = week_start_of(today, home.settings) - WEEK
    if home.as_of:
        ended = min(ended, last_finished_week(home))
    review, reported = home.settings.review_agent, []
    if review.weekly_reflection_enabled or review.prompt_meta_reflection_enabled:
        spec = WEEKLY_REPORTS if review.weekly_reflection_enabled else PROMPT_EVALUATIONS
        reported = home.warehouse.table(spec).read(["week_start"])[0].to_pylist()
    # Picks that wait in the log are not in the tables yet, and may belong to a missed week.
    missed = [week_start_of(max(reported), home.settings) + WEEK] if reported else []
    return min([*stale_weeks(home), *missed, ended]), ended


def first_week(home: Home) -> date | None:
    """The week of the earliest pick."""
    table = home.warehouse.table(DECISION_ENTRIES)
    parts = table.parts()
    if not parts:
        return None
    year = min(map(year_of, parts))
    days = table.read(["date"], [part for part in parts if year_of(part) == year])["date"]
    return week_start_of(pc.min(days).as_py(), home.settings)


def pause_after(attempts: int) -> int:
    """Seconds to wait after this many runs that left the same work undone."""
    return min(_FIRST_PAUSE * 2 ** min(attempts - 1, 10), _LONGEST_PAUSE)
