"""Skips work whose inputs are as they were. Nothing here loads pandas or the calls until there is work."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from functools import wraps
from typing import TYPE_CHECKING, TypeVar

import numpy as np

from reflection_assets.domain.clock import NEVER
from reflection_assets.home import Home
from reflection_assets.runner import Run
from reflection_assets.storage.schemas.decisions import DECISION_ENTRIES
from reflection_assets.storage.schemas.findings import FINDING_CALLS, FINDING_EVENTS, FINDING_SEARCHES
from reflection_assets.storage.schemas.lessons import LESSON_EVENTS
from reflection_assets.storage.schemas.market import MARKET_CONTEXTS, REALIZED_RETURNS
from reflection_assets.storage.schemas.spec import TableSpec
from reflection_assets.storage.stamps import fingerprint

if TYPE_CHECKING:
    import pandas as pd

OUTCOME_TABLES = (DECISION_ENTRIES, REALIZED_RETURNS, MARKET_CONTEXTS)
REVIEW_TABLES = (*OUTCOME_TABLES, LESSON_EVENTS, FINDING_EVENTS, FINDING_SEARCHES, FINDING_CALLS)
Loaded = TypeVar("Loaded")


def inputs_signature(home: Home, tables: Sequence[TableSpec]) -> str:
    """Take it before reading the tables: a change in between then shows on the next run."""
    signatures = [home.warehouse.table(spec).versions() for spec in tables]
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


def calls_now(run: Run, calls: pd.DataFrame) -> pd.DataFrame:
    from reflection_assets.reports.frame import hide_results

    now = run.home.now()
    made = calls[calls["decided_at"] <= now]
    moments = np.concatenate(
        [calls[name].dropna().dt.as_unit("s").astype(int) for name in ("decided_at", "known_at")]
    )
    run.holds_since = int(moments.max(initial=0, where=moments <= run.now))
    run.holds_until = int(moments.min(initial=NEVER, where=moments > run.now))
    return hide_results(made, unless=made["known_at"] <= now)
