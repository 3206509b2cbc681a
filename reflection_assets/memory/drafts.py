"""Gives a call that is not made yet the facts that findings speak of."""

from collections.abc import Callable, Sequence
from functools import cache

import numpy as np
import polars as pl
import pyarrow as pa

from reflection_assets.calls.behaviour import Behaviour
from reflection_assets.calls.entry_facts import EntryFacts
from reflection_assets.calls.features import Origin
from reflection_assets.calls.forks import refuse_fork
from reflection_assets.calls.frame import STATED_COLUMNS, with_decision_columns
from reflection_assets.calls.reference import Reference
from reflection_assets.decisions.log.rows import new_entry, rows_of
from reflection_assets.domain.clock import as_moment
from reflection_assets.domain.terms import REGIMES
from reflection_assets.findings.history import Finding
from reflection_assets.home import Home
from reflection_assets.outcomes.contexts.indicators import REPORTED, regime_codes
from reflection_assets.outcomes.contexts.live import LiveMarkets
from reflection_assets.storage.watch import kept_until_changed

_STATED = [*STATED_COLUMNS, "text", "extra", "stop", "regime"]


class Drafts:
    """Describes drafts, each a row of `decision_entries`. `behaviour` gives that of the calls so far."""

    def __init__(self, home: Home, markets: LiveMarkets, behaviour: Callable[[], Behaviour]) -> None:
        self._home = home
        self._markets = markets
        self._behaviour = behaviour
        self._reference = kept_until_changed(Reference(home).stamps, lambda: Reference(home))

    def facts(self, draft: pa.Table, cutoff: int, standing: Sequence[Finding]) -> EntryFacts:
        """Return what is known of the draft at the cutoff. Only what these findings need is looked up."""
        conditions = [condition for finding in standing for condition in finding.rule.conditions]
        needs_market = any(condition.origin == Origin.MARKET for condition in conditions)
        needs_calls = any(one.origin == Origin.BEHAVIOUR or one.feature == "source" for one in conditions)
        return self._facts(
            draft, cutoff, needs_market=needs_market, sources=self._behaviour().sources if needs_calls else ()
        )

    def of_both_sides(self, ticker: str, cutoff: int) -> list[EntryFacts]:
        """Return what is known of a bare Buy of the ticker, and of a bare Sell."""
        entries = (new_entry(ticker, as_moment(cutoff), "", rating=rating) for rating in ("Buy", "Sell"))
        return [self._facts(rows_of([entry]), cutoff, needs_market=True, sources=()) for entry in entries]

    def _facts(
        self, draft: pa.Table, cutoff: int, *, needs_market: bool, sources: Sequence[str]
    ) -> EntryFacts:
        refuse_fork()
        stated = pl.DataFrame(draft.select(_STATED))
        call = with_decision_columns(stated, self._home.settings.imports.aliases, sources)
        if needs_market:
            figures = self._markets.at(call["ticker"][0], np.array([cutoff]))
            regime = pl.col("regime").fill_null(REGIMES[regime_codes(figures)[0]])
            call = call.with_columns(regime, *(pl.Series(name, figures[name]) for name in REPORTED))
        completed = cache(lambda: self._behaviour().completed(call))
        return EntryFacts(
            call, lambda measure: measure(self._behaviour(), completed()), self._reference(), self._markets
        )
