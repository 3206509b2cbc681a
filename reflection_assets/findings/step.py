"""Brings `findings` up to date, with the three tables that hold its past."""

import logging
from datetime import UTC, datetime
from typing import Any

from reflection_assets.calls.frame import load_calls
from reflection_assets.calls.stored import as_table
from reflection_assets.decisions.lookup import rows_by_part
from reflection_assets.domain.clock import NEVER, month_around
from reflection_assets.domain.wording import count
from reflection_assets.findings.events import FindingEvents
from reflection_assets.findings.former_ids import hand_over_ids, with_former_ids
from reflection_assets.findings.history import FindingHistory
from reflection_assets.findings.lifecycle import SearchResult, search_through_time
from reflection_assets.findings.past_searches import Searches
from reflection_assets.findings.rules import Kind
from reflection_assets.findings.sample import ClosedCalls, Sample
from reflection_assets.findings.saved_searches import SavedSearches
from reflection_assets.runner import Run
from reflection_assets.storage.schemas.decisions import DECISION_ENTRIES
from reflection_assets.storage.schemas.findings import (
    FINDING_CALLS,
    FINDING_EVENTS,
    FINDING_SEARCHES,
    FINDINGS,
)
from reflection_assets.storage.tables import WHOLE, Summary

logger = logging.getLogger(__name__)

_MANY_SEARCHES = 10  # worth a word to whoever waits


def update_findings(run: Run) -> Summary:
    """Search at the moments that are new or whose calls have changed, and write the four tables."""
    home, warehouse = run.home, run.home.warehouse
    closed = ClosedCalls(home, load_calls(home))
    closed.reference.verify()
    notes = warehouse.state("searches", SavedSearches)
    earlier = notes.load().usable_for(closed)
    sample = Sample(closed)
    if len(sample.moments) > len(earlier) + _MANY_SEARCHES:
        logger.info("Searching %s for findings", count(len(closed), "closed call"))
    searches = search_through_time(sample, earlier)
    hand_over_ids(home, searches)

    followed = FindingEvents(sample, with_former_ids(home, searches), run.now)
    events = followed.events()
    findings = FindingHistory(events).at(NEVER)
    calls = followed.finding_calls()
    call_rows = as_table(FINDING_CALLS, calls)
    warehouse.table(FINDING_SEARCHES).write({WHOLE: FINDING_SEARCHES.from_rows(map(_as_row, searches))})
    warehouse.table(FINDING_EVENTS).write({WHOLE: events})
    parts = rows_by_part(as_table(DECISION_ENTRIES, calls))
    warehouse.table(FINDING_CALLS).write({part: call_rows.take(rows) for part, rows in parts.items()})
    warehouse.table(FINDINGS).write({WHOLE: FINDINGS.from_rows(one.row() for one in findings)})
    notes.save(SavedSearches.of(closed, searches))

    has_open_positions = (closed.calls["entry"].is_not_null() & closed.calls["known_at"].is_null()).any()
    if findings and has_open_positions:  # which are marked anew each month
        run.holds_since, run.holds_until = month_around(run.now)
    standing = [finding.kind for finding in findings if not finding.retired_on]
    last = Searches(home).last(NEVER)
    return {
        "rows": len(findings),
        **{kind.value: standing.count(kind) for kind in Kind},
        "searches_run": sum(search not in earlier for search in searches),
        "rules_tested": last.rules_tested,
        "set_aside": last.set_aside,
        "withheld": last.withheld,
    }


def _as_row(search: SearchResult) -> dict[str, Any]:
    """Return a search as a row of `finding_searches`."""
    set_aside = [{"column": name, "reason": reason} for name, reason in search.set_aside.items()]
    return vars(search) | {"known_at": datetime.fromtimestamp(search.known_at, UTC), "set_aside": set_aside}
