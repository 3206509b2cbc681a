"""Tries one rule of the user's own on their whole record."""

import math
from dataclasses import dataclass, replace

import polars as pl
from polars import col

from reflection_assets.calls.behaviour import Behaviour
from reflection_assets.calls.entry_facts import FEATURE_COLUMNS, EntryFacts
from reflection_assets.calls.reference import Reference
from reflection_assets.calls.spreads import with_closed_spreads_joined
from reflection_assets.calls.stored import with_stored
from reflection_assets.calls.text_column import one_line, read_number
from reflection_assets.diagnosis.columns import walked_picks, with_trade_columns
from reflection_assets.diagnosis.conditions import Term, known_afterwards, meets, read_condition
from reflection_assets.diagnosis.exits import Exit, ExitRule
from reflection_assets.diagnosis.point import Lacks, Point
from reflection_assets.diagnosis.record import IS_TRADE, Record
from reflection_assets.diagnosis.what_ifs import (
    WhatIf,
    by_daily_loss,
    by_equal_size,
    by_exit,
    estimate,
    sized_positions,
)
from reflection_assets.domain.limits import MAX_HOLDING_DAYS
from reflection_assets.errors import InputError
from reflection_assets.findings.past_searches import Searches
from reflection_assets.findings.search.hindsight import GIVES_AWAY
from reflection_assets.home import Home
from reflection_assets.outcomes.contexts.live import LiveMarkets
from reflection_assets.stats.significance import Verdict
from reflection_assets.tabular.headers import exact_key

Typed = str | float
_BY_CHANCE = 1e-3


@dataclass(frozen=True)
class WhatIfResult:
    """What a record would have been under a rule. The figures are None where they cannot be told."""

    verdict: str  # helps, hurts or no evidence
    difference: float | None  # to the total, in `unit`
    low: float | None  # of its 95% interval
    high: float | None
    unit: str
    calls: int  # that the rule was tried on or, for a rule that skips, that it skips
    changed: int
    without_path: int  # that it could not be tried on
    text: str


@dataclass(frozen=True)
class OwnRule:
    """A rule as the user gave it. Exactly one field is set."""

    stop: Typed | None = None
    take_profit: Typed | None = None
    max_days: Typed | None = None
    equal_size: bool = False
    daily_loss: Typed | None = None
    skip: str | None = None

    def exit_rule(self) -> ExitRule | None:
        """Return the rule if it closes positions early. Raise InputError unless there is just one rule."""
        if sum(value is not None and value is not False for value in vars(self).values()) != 1:
            raise InputError("Give one rule: a stop, take-profit, max-days, equal-size, daily-loss or skip.")
        if self.max_days is not None:
            days = read_number(str(self.max_days))
            if not (1 <= days <= MAX_HOLDING_DAYS and days.is_integer()) or "%" in str(self.max_days):
                raise InputError(
                    f"max-days takes trading days from 1 to {MAX_HOLDING_DAYS}, not {self.max_days!r}."
                )
            return ExitRule(Exit.MAX_DAYS, days)
        if self.stop is not None:
            return ExitRule(Exit.STOP, _fraction("stop", self.stop))
        if self.take_profit is not None:
            return ExitRule(Exit.TAKE_PROFIT, _fraction("take-profit", self.take_profit))
        return None


def try_rule(
    home: Home, calls: pl.DataFrame, history: pl.DataFrame, rule: OwnRule, moment: int
) -> WhatIfResult:
    """Try a rule on some calls. `history` has all of the home's, and both are as of the moment."""
    exit_rule = rule.exit_rule()
    terms = [] if rule.skip is None else read_condition(rule.skip)
    limit = None if rule.daily_loss is None else _amount(rule.daily_loss)
    calls = with_closed_spreads_joined(calls)
    record = Record(with_trade_columns(home, calls, [exit_rule] if exit_rule else [], moment), home.settings)
    try:
        if exit_rule:
            point = estimate(
                record, _walked(home, record, exit_rule, moment), by_exit(exit_rule, record.noun)
            )
        elif terms:
            positions = with_stored(home, _judged(record), FEATURE_COLUMNS)
            behaviour = Behaviour(history)
            facts = EntryFacts(
                positions, lambda measure: measure(behaviour, positions), Reference(home), LiveMarkets(home)
            )
            set_aside = {
                name for name, why in Searches(home).last(moment).set_aside.items() if why == GIVES_AWAY
            }
            skipped = positions.filter(meets(terms, facts, home.settings.findings, set_aside))
            _refuse_giveaway(home, terms, facts, skipped)
            point = _without(record, skipped, one_line(rule.skip or "").replace("‹", "<").replace("›", ">"))
        else:
            what_if = by_equal_size() if limit is None else by_daily_loss(limit, record.unit)
            point = estimate(record, sized_positions(record), what_if)
    except Lacks as error:
        untried = record.decisions["gain"].count()
        point = Point("The rule cannot be tried", f"It needs {error}.", figures={"without_path": untried})
    if record.left_out:
        left_out = (
            f"Only the {record.noun}s in {record.unit} count, and {record.left_out:,} others are left out."
        )
        point = replace(point, detail=f"{point.detail} {left_out}")
    return WhatIfResult(
        verdict=point.verdict or Verdict.NO_EVIDENCE.value,
        difference=point.amount,
        low=point.low,
        high=point.high,
        unit=record.unit,
        calls=point.calls,
        changed=int(point.figures.get("changed") or 0),
        without_path=int(point.figures.get("without_path") or 0),
        text=f"{point.headline}. {point.detail}",
    )


def _judged(record: Record) -> pl.DataFrame:
    """Return the calls that a rule is judged on: the closed ones and, among trades, the open ones too."""
    return record.positions if record.is_money else record.closed


def _walked(home: Home, record: Record, rule: ExitRule, moment: int) -> pl.DataFrame:
    """Return the judged calls with the rule's column, which trades have already."""
    calls = _judged(record)
    picks = calls.filter(~IS_TRADE) if not record.is_money else calls.clear()
    if picks.is_empty():
        return calls
    picks = picks.with_columns(walked_picks(home, picks, rule, moment))
    return pl.concat([calls.filter(IS_TRADE), picks], how="diagonal")


def _refuse_giveaway(home: Home, terms: list[Term], facts: EntryFacts, skipped: pl.DataFrame) -> None:
    """Raise InputError if a user's column singles out losers so well that it must know the result."""
    trusted = set(map(exact_key, home.settings.findings.trust))
    own = set(map(exact_key, facts.own_names)) - trusted
    names = [term.name for term in terms if exact_key(term.name) in own]
    outcomes = facts.calls["won"].drop_nulls()
    if names and len(outcomes) and not skipped["won"].any():
        loss_rate = 1 - outcomes.sum() / len(outcomes)
        if loss_rate ** skipped["won"].count() < _BY_CHANCE:
            raise InputError(known_afterwards(one_line(names[0])))


def _without(record: Record, skipped: pl.DataFrame, condition: str) -> Point:
    """Estimate what skipping some calls would have changed."""
    if skipped.is_empty():
        raise Lacks(f"a {record.noun} with a result where {condition}")
    which = f"the {record.noun}s where {condition}"
    what_if = WhatIf(f"Skip {which}", f"Skipping {which}", -col("gain"), "a result", skips=True)
    return estimate(record, skipped, what_if)


def _fraction(name: str, typed: Typed) -> float:
    """Read a move such as 5% or 0.05. A bare number from 1 up could mean either, and is refused."""
    text = str(typed).strip()
    size = abs(read_number(text)) if text[-1:].isdigit() or text.endswith("%") else math.nan
    if not size > 0 or text.lstrip("+-−")[0] not in "0123456789." or (size >= 1 and not text.endswith("%")):
        raise InputError(f"{name} takes a move from the entry, such as 5% or 0.05, not {text[:40]!r}.")
    return round(size / 100, 12) if text.endswith("%") else size


def _amount(typed: Typed) -> float:
    """Read a loss in money, with or without its sign."""
    text = str(typed).strip()
    size = abs(read_number(text))
    if not size > 0 or text[-1] in "%xR":
        raise InputError(f"daily-loss takes an amount of money, such as 500, not {text[:40]!r}.")
    return size
