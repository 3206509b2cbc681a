"""The findings for a long-lived reader: kept in memory, and current with the files."""

import threading
from collections.abc import Sequence

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from reflection_assets.decisions.log.logbook import Logbook
from reflection_assets.decisions.log.rows import new_entry, rows_of
from reflection_assets.domain.clock import as_moment
from reflection_assets.domain.terms import REGIMES
from reflection_assets.findings.checking import Check, applies_to_market, check_call
from reflection_assets.findings.conduct import Conduct
from reflection_assets.findings.facts import Facts
from reflection_assets.findings.features import Origin
from reflection_assets.findings.following import Look
from reflection_assets.findings.history import Finding, FindingHistory
from reflection_assets.findings.recent import RecentConduct, unresolved
from reflection_assets.findings.reference import Reference
from reflection_assets.findings.step import calls_signature, follow
from reflection_assets.home import Home
from reflection_assets.outcomes.contexts.indicators import REPORTED, regime_codes
from reflection_assets.outcomes.contexts.live import LiveMarkets
from reflection_assets.storage.arrays import labels, with_column
from reflection_assets.storage.schemas.findings import FINDING_EVENTS
from reflection_assets.storage.watch import TableWatch


class LiveFindings:
    """Answers with what was known at a cutoff. Threads may share one."""

    def __init__(self, home: Home, logbook: Logbook, markets: LiveMarkets) -> None:
        self._home = home
        self._markets = markets
        self._guard = threading.RLock()
        self._events = TableWatch(home.warehouse.table(FINDING_EVENTS))
        self._events_read: object = None
        self._recent = RecentConduct(home, logbook)
        self._reference = Reference(home)
        self._references_read = self._reference.signatures()
        self._of_source: dict[str, tuple[str, list[Look], FindingHistory]] = {}

    def standing(self, cutoff: int, source: str | None = None) -> list[Finding]:
        """With a `source`, from a search of its calls alone, which is made on first use."""
        with self._guard:
            return (self._history() if source is None else self._history_of(source)).standing(cutoff)

    def check(self, draft: pa.Table, cutoff: int) -> Check:
        """`draft` is a row of `decision_entries`."""
        with self._guard:
            standing = self.standing(cutoff)
            return check_call(standing, self._facts(draft, cutoff, standing))

    def in_market(self, standing: Sequence[Finding], ticker: str, cutoff: int) -> list[Finding]:
        """Those that speak of the ticker as it stands, for either side."""
        origins = {condition.origin for finding in standing for condition in finding.rule.conditions}
        if not origins & {Origin.MARKET, Origin.REFERENCE}:
            return []
        with self._guard:
            draft = self._with_market(rows_of([new_entry(ticker, as_moment(cutoff), "")]), cutoff)
            sides = [with_column(draft, "rating", pa.array([rating])) for rating in ("Buy", "Sell")]
            drafts = [self._facts(side, cutoff, ()) for side in sides]
        return [finding for finding in standing if applies_to_market(finding, drafts)]

    def _facts(self, draft: pa.Table, cutoff: int, standing: Sequence[Finding]) -> Facts:
        """Reads only what these findings need."""
        origins = {condition.origin for finding in standing for condition in finding.rule.conditions}
        if Origin.MARKET in origins:
            draft = self._with_market(draft, cutoff)
        is_conduct = Origin.BEHAVIOUR in origins
        conduct = self._recent.with_draft(draft) if is_conduct else Conduct.of(unresolved(draft))
        if (references := self._reference.signatures()) != self._references_read:
            self._reference, self._references_read = Reference(self._home), references
        last = np.array([len(conduct.ticker) - 1])
        return Facts(draft, conduct, last, self._reference, self._markets)

    def _with_market(self, draft: pa.Table, cutoff: int) -> pa.Table:
        figures = self._markets.at(draft["ticker"][0].as_py(), np.array([cutoff]))
        regime = pc.coalesce(draft["regime"], labels(regime_codes(figures), REGIMES))
        stated = dict(zip(draft.column_names, draft.columns, strict=True))
        return pa.table(stated | {name: figures[name] for name in REPORTED} | {"regime": regime})

    def _history(self) -> FindingHistory:
        events = self._events.signatures()
        if events is not self._events_read:
            self._stored = FindingHistory.read(self._home)
            self._events_read = events
        return self._stored

    def _history_of(self, source: str) -> FindingHistory:
        inputs = calls_signature(self._home)
        if source not in self._of_source or self._of_source[source][0] != inputs:
            earlier = self._of_source[source][1] if source in self._of_source else []
            looks, events = follow(self._home, earlier, source)
            self._of_source[source] = (inputs, looks, FindingHistory(events))
        return self._of_source[source][2]
