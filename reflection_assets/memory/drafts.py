"""Gives a draft, which is a call that is not made yet, the facts that findings speak of."""

from collections.abc import Callable, Sequence
from dataclasses import replace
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
from reflection_assets.findings.rules import Condition, Rule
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

    def findings_in_market(self, ticker: str, cutoff: int, standing: Sequence[Finding]) -> list[Finding]:
        """Return the findings that speak of the market or the ticker, and hold for it as it stands.

        Their other conditions are left aside, and either a bare Buy or a bare Sell may meet them.
        """
        findings = [finding for finding in standing if _conditions_on_ticker(finding.rule)]
        if not findings:
            return []
        rules = [
            replace(finding.rule, conditions=_conditions_on_ticker(finding.rule)) for finding in findings
        ]
        both_sides = rows_of(new_entry(ticker, as_moment(cutoff), "", rating=one) for one in ("Buy", "Sell"))
        facts = self.facts(both_sides, cutoff, rules)
        return [finding for finding, rule in zip(findings, rules, strict=True) if rule.holds(facts).any()]

    def facts(self, drafts: pa.Table, cutoff: int, rules: Sequence[Rule]) -> EntryFacts:
        """Return what is known at the cutoff of some drafts on one ticker.

        The market and the earlier calls are looked up only if one of the rules needs them.
        """
        refuse_fork()
        conditions = [condition for rule in rules for condition in rule.conditions]
        needs_calls = any(one.origin == Origin.BEHAVIOUR or one.feature == "source" for one in conditions)
        sources = self._behaviour().sources if needs_calls else ()
        stated = pl.DataFrame(drafts.select(_STATED))
        calls = with_decision_columns(self._home, stated, sources)
        if any(condition.origin == Origin.MARKET for condition in conditions):
            figures = self._markets.at(calls["ticker"][0], np.full(len(calls), cutoff))
            regime = pl.col("regime").fill_null(REGIMES[regime_codes(figures)[0]])
            calls = calls.with_columns(regime, *(pl.Series(name, figures[name]) for name in REPORTED))
        completed = cache(lambda: self._behaviour().completed(calls))
        return EntryFacts(
            calls, lambda measure: measure(self._behaviour(), completed()), self._reference(), self._markets
        )


def _conditions_on_ticker(rule: Rule) -> tuple[Condition, ...]:
    """Return those of a rule's conditions that speak of the market or of the ticker."""
    return tuple(one for one in rule.conditions if one.origin in (Origin.MARKET, Origin.REFERENCE))
