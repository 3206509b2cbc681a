"""Puts a finding into words. It leads with the money, and says what each number counts.

A finding's amounts are in one *unit*: a currency for trades with a P&L, and otherwise `alpha` or `return`.
"""

from __future__ import annotations

import math
from typing import TYPE_CHECKING

from reflection_assets.domain.terms import ALPHA, RETURN
from reflection_assets.domain.wording import round_money, size_in_percent
from reflection_assets.findings.rules import Kind, Rule

if TYPE_CHECKING:
    from reflection_assets.findings.history import Finding

_LOPSIDED = 1.5  # the mean loss over the mean win, or the other way round, from which it is worth a mention


def is_money(unit: str) -> bool:
    """Return whether a unit is a currency."""
    return unit not in (ALPHA, RETURN)


def subject_of(rule: Rule, unit: str) -> str:
    """Describe the calls that a rule speaks of, as in "trades tagged mood = revenge"."""
    return rule.words(_noun(unit))


def headline_of(rule: Rule, unit: str) -> str:
    """Return the order, or the plain comparison for a rule that only says who made the calls."""
    subject = subject_of(rule, unit)
    if rule.compares_pickers:
        return f"{subject[0].upper()}{subject[1:]} do {_way(rule)} than the others"
    return f"{rule.kind.title()} {subject}"


def withheld_text(rule: Rule, doubt: str) -> str:
    """Explain that a rule is no finding, because open trades without a price leave it in `doubt`."""
    return (
        f"Closed {rule.words('trades')} did {_way(rule)} than others. That is no finding, as {doubt}. "
        "Add their prices, or their exits if they were closed."
    )


def evidence_of(finding: Finding) -> str:
    """Return the sentences that follow a finding's headline."""
    sentences = [_total(finding), _open_part(finding), _wins(finding), _since(finding)]
    return " ".join(filter(None, sentences))


def _total(finding: Finding) -> str:
    """Say what the finding's calls made or lost, and how the other calls compare."""
    unit = finding.cost_unit
    calls = _counted(finding.counted, finding.calls + finding.open_calls, f"such {_noun(unit)}", unit)
    others = "the others" if finding.rule.compares_pickers else "your others"
    each = -finding.cost / finding.counted
    if not is_money(unit):
        if finding.others_mean_gain is None:
            return f"{calls} {_each(each, unit)}."
        return f"{calls} {_each(each, unit)}, while {others} {_each(finding.others_mean_gain, unit)}."
    total = f"{calls} {_amount(-finding.cost, unit)}"
    gain, result = finding.others_mean_gain, finding.others_mean_result
    if gain is not None and finding.rule.sign * (each - gain) > 0:
        return f"{total}, or {round_money(each, unit)} each, while {others} {_amount(gain, unit)} each."
    if finding.mean_result is None or result is None:
        return f"{total}, or {round_money(each, unit)} each."
    # The stakes differ, so only percentages show the difference.
    return f"{total}. They {_each(finding.mean_result, RETURN)}, while {others} {_each(result, RETURN)}."


def _open_part(finding: Finding) -> str:
    """Say how much of the total comes from trades that were still open, if any does."""
    if not finding.open_calls:
        return ""
    unit = finding.cost_unit
    which = "one that was" if finding.open_calls == 1 else f"{finding.open_calls:,} that were"
    marked = -finding.open_cost
    standing = _amount(marked, unit) if is_money(unit) else _each(marked / finding.open_calls, unit)
    return f"That counts {which} still open on {finding.marked_on}, and at the last close had {standing}."


def _wins(finding: Finding) -> str:
    """Say how often the calls won, and how their wins and losses compare if those are lopsided."""
    rate = f"{finding.win_rate:.0%}"
    if finding.open_calls:  # the closed ones may be the winners only
        return f"Of the {finding.calls:,} that have closed, {rate} won."
    if finding.mean_win and finding.mean_loss:
        wins_per_loss = finding.mean_loss / finding.mean_win
        if finding.kind == Kind.AVOID and wins_per_loss >= _LOPSIDED:
            opening = f"They win often ({rate}), but" if finding.win_rate >= 0.5 else f"They win {rate}, and"
            return f"{opening} each loss wipes out {_times(wins_per_loss)} wins."
        if finding.kind == Kind.FAVOUR and 1 / wins_per_loss >= _LOPSIDED:
            opening = f"They seldom win ({rate}), but" if finding.win_rate < 0.4 else f"They win {rate}, and"
            return f"{opening} each win pays for {_times(1 / wins_per_loss)} losses."
    if finding.others_win_rate is None:
        return f"They win {rate} of the time."
    return f"They win {rate} of the time, against {finding.others_win_rate:.0%}."


def _since(finding: Finding) -> str:
    """Say how the calls did that were made after the finding was first found."""
    when = f"after this was first found, on {finding.found_on},"
    if not finding.calls_since:
        return f"None that was made {when} has closed."
    if finding.cost_since is None or not finding.counted_since:
        return f"Of the {finding.calls_since:,} made {when} {finding.wins_since:,} won."
    unit, gain = finding.cost_unit, -finding.cost_since
    calls = _counted(finding.counted_since, finding.calls_since, f"made {when}", unit)
    return f"{calls} {_amount(gain, unit) if is_money(unit) else _each(gain / finding.counted_since, unit)}."


def _counted(counted: int, calls: int, which: str, unit: str) -> str:
    """Name the calls that an amount is of, as some may lack a size or be in another currency."""
    if counted >= calls:
        return f"The {counted:,} {which}" if counted > 1 else f"The one {which}"
    having = {ALPHA: "an alpha", RETURN: "only a return"}.get(unit, f"a P&L in {unit}")
    return f"Of the {calls:,} {which.removesuffix(',')}, the {counted:,} with {having}"


def _amount(gain: float, currency: str) -> str:
    """Word a gain in a currency, as in "lost 189 USD"."""
    return f"{'lost' if gain < 0 else 'made'} {round_money(gain, currency)}"


def _each(mean: float, unit: str) -> str:
    """Word a mean alpha or return, as in "trailed the benchmark by 1.2% each"."""
    if unit == ALPHA:
        return f"{'trailed' if mean < 0 else 'beat'} the benchmark by {size_in_percent(mean)} each"
    return f"{'lost' if mean < 0 else 'made'} {size_in_percent(mean)} each"


def _times(ratio: float) -> str:
    """Show a ratio as a whole number from 3 on, and with two digits below that."""
    return f"{math.floor(ratio + 0.5):,}" if ratio >= 3 else f"{ratio:.2g}"


def _noun(unit: str) -> str:
    """Return the word for the calls in a unit: "trades" if they have a P&L, and otherwise "calls"."""
    return "trades" if is_money(unit) else "calls"


def _way(rule: Rule) -> str:
    """Return how the rule's calls do: "worse" or "better"."""
    return "worse" if rule.kind == Kind.AVOID else "better"
