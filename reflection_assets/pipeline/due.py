"""Whether a run would get anything done now, and when to ask again."""

from dataclasses import dataclass
from datetime import date

import pyarrow.compute as pc

from reflection_assets.home import Home
from reflection_assets.pipeline.steps import STEPS
from reflection_assets.reports.weekly.step import stale_weeks
from reflection_assets.reports.weeks import WEEK, last_finished_week, week_start_of
from reflection_assets.storage.schemas.decisions import DECISION_ENTRIES
from reflection_assets.storage.stamps import fingerprint
from reflection_assets.storage.tables import year_of

_FIRST_PAUSE_SECONDS = 60
_LONGEST_PAUSE_SECONDS = 3600


@dataclass(frozen=True)
class Work:
    """What a run would do. The same `token` twice in a row means that a run did not get it done."""

    reason: str
    token: str
    is_left_over: bool = False  # nothing is new: it waits on a service that a run has already asked


def work_due(home: Home) -> Work | None:
    """What the steps have to do now, if anything."""
    found = [due for step in STEPS if step.due for due in step.due(home)]
    if not found:
        return None
    is_left_over = all(due.evidence is None for due in found)
    return Work("; ".join(due.reason for due in found), fingerprint(found), is_left_over)


def weeks_due(home: Home, today: date) -> tuple[date, date]:
    """From the first week that is missing or out of date, to the one that ended before `today`."""
    ended = week_start_of(today, home.settings) - WEEK
    if home.as_of:
        ended = min(ended, last_finished_week(home))
    weeks = [*stale_weeks(home), ended]
    review = home.settings.review_agent
    tables_on = [step.table for step in STEPS if step.weekly and getattr(review, step.weekly.switch)]
    reported = home.warehouse.table(tables_on[0]).read(["week_start"])["week_start"] if tables_on else []
    if len(reported):
        # Picks that wait in the log are not in the tables yet, and may belong to a missed week.
        weeks.append(week_start_of(pc.max(reported).as_py(), home.settings) + WEEK)
    return min(weeks), ended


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
    return min(_FIRST_PAUSE_SECONDS * 2 ** min(attempts - 1, 10), _LONGEST_PAUSE_SECONDS)
