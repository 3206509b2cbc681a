"""Whether a run would get anything done now, and when to ask again."""

from collections.abc import Sequence
from dataclasses import dataclass
from datetime import date

import pyarrow.compute as pc

from reflection_assets.home import Home
from reflection_assets.pipeline.steps import DECISIONS, STEPS
from reflection_assets.reports.weeks import week_start_of
from reflection_assets.runner import Step, due_work
from reflection_assets.storage.schemas.decisions import DECISION_ENTRIES
from reflection_assets.storage.stamps import Due, fingerprint
from reflection_assets.storage.tables import year_of

_REASONS_GIVEN = 3
_FIRST_PAUSE_SECONDS = 60
_LONGEST_PAUSE_SECONDS = 3600


@dataclass(frozen=True)
class Work:
    """What a run would do. The same `token` twice in a row means that a run did not get it done."""

    reason: str
    token: str
    is_left_over: bool = False  # nothing is new: it waits on a service that a run has already asked


def work_due(home: Home, upstream: Sequence[Due] = ()) -> Work | None:
    """Return what the steps have to do now, if anything. The weekly steps wait for their schedule.

    `upstream` are further reasons, which the caller has found outside the home.
    """
    has_run = home.warehouse.table(DECISION_ENTRIES).folder.exists()
    steps = [step for step in STEPS if not step.weekly_switch] if has_run else [DECISIONS]
    found = [*upstream, *(due for step in steps for due in due_work(home, step))]
    if not found:
        return None
    is_left_over = all(due.evidence is None for due in found)
    return Work("; ".join(due.reason for due in found[:_REASONS_GIVEN]), fingerprint(found), is_left_over)


def weekly_steps(home: Home) -> list[Step]:
    """Return the weekly steps that the settings turn on."""
    review = home.settings.review_agent
    return [step for step in STEPS if step.weekly_switch and getattr(review, step.weekly_switch)]


def first_week(home: Home) -> date | None:
    """Return the start of the week of the earliest pick, or None if there is no pick."""
    table = home.warehouse.table(DECISION_ENTRIES)
    parts = table.parts()
    if not parts:
        return None
    year = min(map(year_of, parts))
    days = table.read(["date"], [part for part in parts if year_of(part) == year])["date"]
    return week_start_of(pc.min(days).as_py(), home.settings)


def pause_after(attempts: int) -> int:
    """Return the seconds to wait after this many runs that left the same work undone."""
    return min(_FIRST_PAUSE_SECONDS * 2 ** min(attempts - 1, 10), _LONGEST_PAUSE_SECONDS)
