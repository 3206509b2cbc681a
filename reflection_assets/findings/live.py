"""The findings for a long-lived reader: kept in memory, and current with the files."""

import threading
from collections.abc import Sequence

import pyarrow as pa

from reflection_assets.decisions.log.logbook import Logbook
from reflection_assets.findings.history import Finding, FindingHistory
from reflection_assets.findings.looks import SearchResult
from reflection_assets.findings.recent import RecentConduct
from reflection_assets.findings.step import calls_signature
from reflection_assets.home import Home
from reflection_assets.memory.check import Check
from reflection_assets.memory.drafts import Drafts
from reflection_assets.outcomes.contexts.live import LiveMarkets
from reflection_assets.storage.schemas.findings import FINDING_EVENTS
from reflection_assets.storage.watch import TableWatch


class LiveFindings:
    """Answers with what was known at a cutoff. Threads may share one."""

    def __init__(self, home: Home, logbook: Logbook, markets: LiveMarkets) -> None:
        self._home = home
        self._guard = threading.RLock()
        self._events = TableWatch(home.warehouse.table(FINDING_EVENTS))
        self._events_read: object = None
        self._drafts = Drafts(home, markets, RecentConduct(home, logbook).with_draft)
        self._of_source: dict[str, tuple[str, list[SearchResult], FindingHistory]] = {}

    def standing(self, cutoff: int, source: str | None = None) -> list[Finding]:
        """With a `source`, from a search of its calls alone, which is made on first use."""
        with self._guard:
            return (self._history() if source is None else self._history_of(source)).standing(cutoff)

    def check(self, draft: pa.Table, cutoff: int) -> Check:
        """`draft` is a row of `decision_entries`."""
        with self._guard:
            return self._drafts.check(self.standing(cutoff), draft, cutoff)

    def in_market(self, standing: Sequence[Finding], ticker: str, cutoff: int) -> list[Finding]:
        with self._guard:
            return self._drafts.in_market(standing, ticker, cutoff)

    def _history(self) -> FindingHistory:
        events = self._events.versions()
        if events is not self._events_read:
            self._stored = FindingHistory.read(self._home)
            self._events_read = events
        return self._stored

    def _history_of(self, source: str) -> FindingHistory:
        from reflection_assets.findings.backfill import Backfill  # loads pandas, which a check does without

        inputs = calls_signature(self._home)
        if source not in self._of_source or self._of_source[source][0] != inputs:
            earlier = self._of_source[source][1] if source in self._of_source else []
            backfill = Backfill(self._home, earlier, source)
            self._of_source[source] = (inputs, backfill.looks, FindingHistory(backfill.record().events()))
        return self._of_source[source][2]
