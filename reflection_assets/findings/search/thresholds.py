"""Moves a rule's thresholds from the search's coarse steps to where the results change."""

from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from reflection_assets.calls.features import AT_LEAST
from reflection_assets.findings.rules import Condition, Rule
from reflection_assets.findings.search.pool import FEWEST_CALLS, Pool, centred


def with_best_thresholds(rule: Rule, pool: Pool) -> Rule:
    """Return the rule with each of its thresholds refitted on the pool's calls, one after the other."""
    pool = pool.testable_for(rule)
    for place in range(len(rule.conditions)):
        conditions = list(rule.conditions)
        moved = conditions.pop(place)
        if moved.is_threshold:
            among = pool.under(replace(rule, conditions=tuple(conditions)))
            conditions.insert(place, _best(moved, among, pool, rule.sign))
            rule = replace(rule, conditions=tuple(conditions))
    return rule


def _best(condition: Condition, among: np.ndarray, pool: Pool, sign: int) -> Condition:
    """Return the condition with a round number among the likely thresholds.

    Each value that occurs is weighed by the likelihood that the effect ends there. The choice errs to the
    wide side, since a missed warning costs more. `among` flags the pool's calls that meet the rest of the
    rule, and `sign` is the rule's.
    """
    numbers = condition.numbers(pool.facts)[pool.rows]
    flip = -1 if condition.operator == AT_LEAST else 1  # so that the rule holds for the lowest
    values, places = np.unique(numbers[among] * flip, return_inverse=True)
    calls = np.bincount(places).cumsum()
    surprise = centred(pool.surprise, pool.side)
    effect = np.maximum(sign * np.bincount(places, surprise[among]).cumsum(), 0)
    usable = np.flatnonzero((np.minimum(calls, len(pool) - calls) >= FEWEST_CALLS) & np.isfinite(values))
    usable = usable[usable < len(values) - 1]
    if not len(usable):
        return condition
    z_squared = effect[usable] ** 2 / (calls[usable] * (1 - calls[usable] / len(pool)) * surprise.var())
    likelihood = np.exp((z_squared - z_squared.max()) / 2).cumsum()
    low, middle, high = usable[likelihood.searchsorted(np.array([0.5, 0.7, 0.85]) * likelihood[-1])]
    rounded = _roundings(values[middle], condition.subject.units)
    value = next((one for one in rounded if values[low] <= one < values[high + 1]), values[middle])
    return replace(condition, value=float(value * flip) + 0.0)


def _roundings(value: float, units: tuple[int, ...]) -> Iterator[float]:
    """Yield round numbers near the value, the roundest first: whole larger units, then ever more digits."""
    for unit in units[:-1]:
        if value >= 2 * unit:
            yield round(value / unit) * unit
    for digits in range(1, 13):
        yield float(f"{value:.{digits}g}")
