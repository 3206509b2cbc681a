"""Gives a call that is not made yet the facts that findings speak of."""

from collections.abc import Callable, Sequence

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from reflection_assets.calls.behaviour import Behaviour
from reflection_assets.calls.entry_facts import EntryFacts
from reflection_assets.calls.features import Origin
from reflection_assets.calls.reference import Reference
from reflection_assets.decisions.log.rows import new_entry, rows_of
from reflection_assets.domain.clock import as_moment
from reflection_assets.domain.terms import REGIMES
from reflection_assets.findings.history import Finding
from reflection_assets.findings.recent import unresolved
from reflection_assets.home import Home
from reflection_assets.memory.check import Check, applies_to_market, check_call, no_evidence
from reflection_assets.outcomes.contexts.indicators import REPORTED, regime_codes
from reflection_assets.outcomes.contexts.live import LiveMarkets
from reflection_assets.storage.arrays import labels, with_column


class Drafts:
    """A draft is a row of `decision_entries`. `conduct_with` gives the calls that bear on it, then it."""

    def __init__(
        self, home: Home, markets: LiveMarkets, conduct_with: Callable[[pa.Table], Behaviour]
    ) -> None:
        self._home = home
        self._markets = markets
        self._conduct_with = conduct_with
        self._reference = Reference(home)
        self._references_read = self._reference.versions()

    def check(self, standing: Sequence[Finding], draft: pa.Table, cutoff: int) -> Check:
        return check_call(standing, self._facts(draft, cutoff, standing)) if standing else no_evidence()

    def in_market(self, standing: Sequence[Finding], ticker: str, cutoff: int) -> list[Finding]:
        """Those that speak of the ticker as it stands, for either side."""
        if not _origins(standing) & {Origin.MARKET, Origin.REFERENCE}:
            return []
        draft = self._with_market(rows_of([new_entry(ticker, as_moment(cutoff), "")]), cutoff)
        sides = [with_column(draft, "rating", pa.array([rating])) for rating in ("Buy", "Sell")]
        drafts = [self._facts(side, cutoff, ()) for side in sides]
        return [finding for finding in standing if applies_to_market(finding, drafts)]

    def _facts(self, draft: pa.Table, cutoff: int, standing: Sequence[Finding]) -> EntryFacts:
        """Reads only what these findings need."""
        origins = _origins(standing)
        if Origin.MARKET in origins:
            draft = self._with_market(draft, cutoff)
        conduct = (
            self._conduct_with(draft) if Origin.BEHAVIOUR in origins else Behaviour.of(unresolved(draft))
        )
        if (references := self._reference.versions()) != self._references_read:
            self._reference, self._references_read = Reference(self._home), references
        last = np.array([len(conduct.ticker) - 1])
        return EntryFacts(draft, conduct, last, self._reference, self._markets)

    def _with_market(self, draft: pa.Table, cutoff: int) -> pa.Table:
        figures = self._markets.at(draft["ticker"][0].as_py(), np.array([cutoff]))
        regime = pc.coalesce(draft["regime"], labels(regime_codes(figures), REGIMES))
        stated = dict(zip(draft.column_names, draft.columns, strict=True))
        return pa.table(stated | {name: figures[name] for name in REPORTED} | {"regime": regime})


def _origins(standing: Sequence[Finding]) -> set[Origin]:
    return {condition.origin for finding in standing for condition in finding.rule.conditions}
