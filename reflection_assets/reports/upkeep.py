"""Skips work whose inputs are as they were. Nothing here loads pandas or the calls until there is work."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from functools import wraps
from types import NoneType
from typing import TYPE_CHECKING, TypeVar

import numpy as np
import pyarrow as pa

from reflection_assets.domain.clock import NEVER, seconds
from reflection_assets.home import Home
from reflection_assets.storage.schemas.decisions import DECISION_ENTRIES
from reflection_assets.storage.schemas.findings import FINDING_CALLS, FINDING_EVENTS, FINDING_SEARCHES
from reflection_assets.storage.schemas.lessons import LESSON_EVENTS
from reflection_assets.storage.schemas.market import MARKET_CONTEXTS, REALIZED_RETURNS
from reflection_assets.storage.schemas.spec import TableSpec
from reflection_assets.storage.stamps import fingerprint, updating
from reflection_assets.storage.tables import WHOLE, Summary

if TYPE_CHECKING:
    import pandas as pd

OUTCOME_TABLES = (DECISION_ENTRIES, REALIZED_RETURNS, MARKET_CONTEXTS)
REVIEW_TABLES = (*OUTCOME_TABLES, LESSON_EVENTS, FINDING_EVENTS, FINDING_SEARCHES, FINDING_CALLS)
Loaded = TypeVar("Loaded")


def inputs_signature(home: Home, tables: Sequence[TableSpec]) -> str:
    """Take it before reading the tables: a change in between then shows on the next run."""
    signatures = [home.warehouse.table(spec).signatures() for spec in tables]
    return fingerprint(signatures, home.settings.review_agent.model_dump())


def kept_until_changed(
    signature: Callable[[Home], str],
) -> Callable[[Callable[[Home], Loaded]], Callable[[Home], Loaded]]:
    """Keeps a loader's last result while its inputs stay the same, as several steps of a run ask for it."""

    def decorate(load: Callable[[Home], Loaded]) -> Callable[[Home], Loaded]:
        kept: dict[object, Loaded] = {}

        @wraps(load)
        def load_once(home: Home) -> Loaded:
            key = (home.root, signature(home))
            loaded = kept.get(key)
            if loaded is None:
                kept.clear()  # first, so that two are never in memory
                loaded = kept[key] = load(home)
            return loaded

        return load_once

    return decorate


def refresh_whole_table(
    home: Home, spec: TableSpec, compute: Callable[[pd.DataFrame], pa.Table], *, needs_lessons: bool = False
) -> tuple[Summary, Summary]:
    """Replaces the table with what `compute` makes of the calls as they stand now, unless it cannot differ.

    Gives the table's first row, and the counts of its `rows` and of those `written`.
    """
    table = home.warehouse.table(spec)
    is_written = False
    with updating(home.warehouse, spec, NoneType) as freshness:
        inputs = inputs_signature(home, REVIEW_TABLES if needs_lessons else OUTCOME_TABLES)
        now = home.now()
        if not freshness.is_fresh(WHOLE, inputs, seconds(now)):
            from reflection_assets.reports.frame import hide_results, load_calls, load_judged_calls

            calls = load_judged_calls(home) if needs_lessons else load_calls(home)
            made = calls[calls["decided_at"] <= now]
            is_written = table.write({WHOLE: compute(hide_results(made, unless=made["known_at"] <= now))})

            # The table stands from the last decision or result until the next.
            moments = np.concatenate(
                [calls[name].dropna().dt.as_unit("s").astype(int) for name in ("decided_at", "known_at")]
            )
            since = int(moments.max(initial=0, where=moments <= seconds(now)))
            until = int(moments.min(initial=NEVER, where=moments > seconds(now)))
            freshness.record(WHOLE, inputs, None, since=since, until=until)
        rows = table.read_part(WHOLE)
    return rows.slice(0, 1).to_pylist()[0], {"rows": len(rows), "written": len(rows) if is_written else 0}
