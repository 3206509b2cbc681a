"""Brings `findings` up to date, with the tables that hold its past."""

from collections.abc import Sequence
from dataclasses import dataclass, field

import numpy as np
import pyarrow as pa

from reflection_assets.calls.reference import Reference
from reflection_assets.decisions.lookup import rows_by_part
from reflection_assets.domain.clock import NEVER, month_around
from reflection_assets.findings.former_ids import hand_over_ids
from reflection_assets.findings.history import FindingHistory, Searches
from reflection_assets.findings.looks import SearchResult
from reflection_assets.home import Home
from reflection_assets.runner import Run
from reflection_assets.storage.arrays import instants
from reflection_assets.storage.schemas.decisions import DECISION_ENTRIES
from reflection_assets.storage.schemas.findings import (
    FINDING_CALLS,
    FINDING_EVENTS,
    FINDING_SEARCHES,
    FINDINGS,
)
from reflection_assets.storage.schemas.market import MARKET_CONTEXTS, PRICE_HISTORIES, REALIZED_RETURNS
from reflection_assets.storage.stamps import fingerprint
from reflection_assets.storage.tables import WHOLE, Summary

_METHOD_VERSION = 4  # raise it with any change to the search, so that stored looks are redone
_INPUTS = (DECISION_ENTRIES, REALIZED_RETURNS, MARKET_CONTEXTS, PRICE_HISTORIES)


@dataclass(frozen=True)
class _Looks:
    method: str = ""
    looks: list[SearchResult] = field(default_factory=list)


def update_findings(run: Run) -> Summary:
    """Search at the moments that are new or whose calls have changed, and write the four tables."""
    home, warehouse = run.home, run.home.warehouse
    searched, changes_monthly = _rewrite_tables(home)
    if changes_monthly:
        run.holds_since, run.holds_until = month_around(run.now)
    rows = warehouse.table(FINDINGS).read(["kind", "retired_on"]).to_pylist()
    standing = [row["kind"] for row in rows if not row["retired_on"]]
    search = Searches(home).last(NEVER)
    return {
        "rows": len(rows),
        **{kind: standing.count(kind) for kind in ("avoid", "favour")},
        "searches_run": searched,
        "rules_tested": search.rules_tested,
        "set_aside": search.set_aside,
        "withheld": search.withheld,
    }


def _rewrite_tables(home: Home) -> tuple[int, bool]:
    """Write the tables anew. Return the number of searches, and whether the next month will change them."""
    from reflection_assets.findings.backfill import Backfill  # loads pandas, which an idle run does without

    warehouse = home.warehouse
    method = _method(home)
    notes = warehouse.state("finding_looks", _Looks)
    saved = notes.load()
    earlier = saved.looks if saved.method == method else []
    backfill = Backfill(home, earlier)
    hand_over_ids(home, backfill.looks)
    record = backfill.record()
    events = record.events()
    findings = FindingHistory(events).at(NEVER)
    calls = record.finding_calls()
    parts = {
        part: calls.select(FINDING_CALLS.schema.names).take(rows)
        for part, rows in rows_by_part(calls).items()
    }
    warehouse.table(FINDING_SEARCHES).write({WHOLE: _searches(backfill.looks)})
    warehouse.table(FINDING_EVENTS).write({WHOLE: events})
    warehouse.table(FINDING_CALLS).write(parts)
    warehouse.table(FINDINGS).write({WHOLE: FINDINGS.from_rows(one.row() for one in findings)})
    notes.save(_Looks(method, backfill.looks))
    return sum(look not in earlier for look in backfill.looks), backfill.changes_monthly


def calls_signature(home: Home) -> str:
    """Changes with anything that findings are made from."""
    tables = [home.warehouse.table(spec).versions() for spec in _INPUTS]
    return fingerprint(tables, _method(home), home.settings.review_agent.win_measure)


def _method(home: Home) -> str:
    return fingerprint(_METHOD_VERSION, home.settings.findings, Reference(home).versions())


def _searches(looks: Sequence[SearchResult]) -> pa.Table:
    aside = [[{"column": name, "reason": why} for name, why in look.set_aside.items()] for look in looks]
    return FINDING_SEARCHES.build(
        {
            "known_at": instants(np.array([look.known_at for look in looks])),
            "calls": [look.calls for look in looks],
            "rules_tested": [look.rules_tested for look in looks],
            "set_aside": aside,
            "withheld": [look.withheld for look in looks],
        }
    )
