"""Whether a run would get anything done now, and when to ask again."""

from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass
from datetime import date

import pyarrow.compute as pc

from reflection_assets.decisions.closes import closes_by_part
from reflection_assets.decisions.imports.inbox import is_settled
from reflection_assets.decisions.log.logbook import Logbook
from reflection_assets.decisions.step import changed_inbox_files
from reflection_assets.domain.clock import DAY, NEVER, seconds
from reflection_assets.domain.terms import Reason
from reflection_assets.domain.wording import count
from reflection_assets.errors import InputError
from reflection_assets.home import Home
from reflection_assets.lessons.step import lessons_lag
from reflection_assets.outcomes.returns.step import return_counts
from reflection_assets.prices.files.source import changed_price_files
from reflection_assets.prices.step import uses_yahoo
from reflection_assets.prices.store import PriceStore
from reflection_assets.prices.yahoo.source import CLOSE_DELAY
from reflection_assets.reflection.parts import notes_by_part
from reflection_assets.reflection.step import reflections_due
from reflection_assets.review.weekly.step import stale_weeks
from reflection_assets.review.weeks import WEEK, last_finished_week, week_start_of
from reflection_assets.storage.disk import signature
from reflection_assets.storage.incremental import part_notes
from reflection_assets.storage.schemas.decisions import DECISION_ENTRIES
from reflection_assets.storage.schemas.market import REALIZED_RETURNS
from reflection_assets.storage.schemas.review import PROMPT_EVALUATIONS, WEEKLY_REPORTS
from reflection_assets.storage.tables import BUCKETS, fingerprint, year_of

_LATE_BAR_DAYS = 3  # for this long, a bar that Yahoo lacks may only be late
_FIRST_PAUSE = 60
_LONGEST_PAUSE = 3600


@dataclass(frozen=True)
class Work:
    """The same `token` twice in a row means that a run did not get it done."""

    reason: str
    token: str
    is_left_over: bool = False  # nothing is new: it waits on a service that a run has already asked


def work_due(home: Home) -> Work | None:
    found = list(_reasons(home))
    if not found:
        return None
    is_left_over = all(evidence is None for _, evidence in found)
    return Work("; ".join(reason for reason, _ in found), fingerprint(found), is_left_over)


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


def _reasons(home: Home) -> Iterator[tuple[str, object]]:
    if new := Logbook(home).unimported():
        tickers = sorted({key.split(":")[1] for key in new})
        yield f"{count(len(new), 'new pick')} in the log ({', '.join(tickers[:5])})", new
    if dropped := [path for path in changed_inbox_files(home) if is_settled(path)]:
        yield f"{count(len(dropped), 'file')} in the inbox", [signature(path) for path in dropped]

    notes, now = part_notes(home.warehouse, REALIZED_RETURNS), seconds(home.now())
    stored, (resolved, pending) = home.warehouse.table(DECISION_ENTRIES).row_count(), return_counts(notes)
    if stored != resolved + pending.total():
        yield "decisions wait to be measured", stored
    reflected = notes_by_part(home, BUCKETS).values()
    if resolved > sum(part["rows"] + part["waiting"] + part["left_out"] for part in reflected):
        yield "a run stopped before the reflections", resolved
    if notes and lessons_lag(home):
        yield "a run stopped before the lessons", resolved
    due = min((part["next_due"] for part in notes), default=NEVER)
    if due + (CLOSE_DELAY if uses_yahoo(home) and not home.as_of else 0) <= now:
        yield "a pending window has closed", due
    measured = {close for part in notes for close in part["closes"]}
    recorded = {
        close["id"]
        for part in closes_by_part(home).values()
        for close in part.values()
        if close["exit_price"]
    }
    if recorded - measured:
        yield "a real exit was recorded", sorted(recorded - measured)

    last_overdue = max((part["last_overdue"] for part in notes), default=0)
    if not uses_yahoo(home):
        with suppress(InputError):  # a missing folder is for a run to report
            if last_overdue and (changed := changed_price_files(home, PriceStore(home))):
                yield "price files changed", [signature(path) for path in changed]
    elif Reason.FEED_ERROR in pending or last_overdue > now - _LATE_BAR_DAYS * DAY:
        yield "prices are still missing", None
    if reason := reflections_due(home):
        yield reason, None
