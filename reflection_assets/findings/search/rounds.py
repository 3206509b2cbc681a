"""One corrected search: the simplest rule that stands out, then the next among the calls that are left."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace

import numpy as np

from reflection_assets.calls.entry_facts import EntryFacts
from reflection_assets.calls.features import Feature, Origin
from reflection_assets.findings.rules import Condition, Kind, Rule
from reflection_assets.findings.search.candidates import TAILS, WIDE_TAILS, CandidateCache
from reflection_assets.findings.search.cusum import has_stopped
from reflection_assets.findings.search.pool import FEWEST_CALLS, Pool
from reflection_assets.findings.search.scan import Chance, Estimate, Sums, Tests, estimate, run_tests
from reflection_assets.findings.search.thresholds import with_best_thresholds

_MOST_RULES = 8
_USERS = (Origin.OWN, Origin.STATED)
# How the false alarm rate is shared out. The few rules on the user's own columns get a good part.
_SINGLES = {"users": 0.25, "others": 0.4}
_PAIRS = {"users": 0.2, "others": 0.15}
# The p-values that a second condition needs, on a rule that already stands.
_NARROWING = {"users": 0.006, "others": 0.002}
_MOST_PAIRED = 100  # conditions
_PAIRED_PER_FEATURE = 12
_PAIRS_FROM = 150  # calls
_MOST_VERIFIED = 25
_SIMPLER_BY = 4  # in z²: what a rule for one side, or a rule to favour, must gain over a plainer one
_MAJORITY = 0.6
_MOST_KEPT = 0.8  # of a rule's calls, by a second condition that is worth its words
STILL_STANDS_OUT = 2  # a t


@dataclass(frozen=True)
class Found:
    rule: Rule
    p_value: float
    t: float  # on the target of the search that found it


@dataclass(frozen=True)
class _Family:
    """Tests that are corrected together."""

    tests: Tests
    conditions: Callable[[int], tuple[Condition, ...]]
    weight: float


class Search:
    """Finds the rules that explain a pool's target, among those that `accepts` lets through.

    `rules_tested` counts those of the widest round.
    """

    def __init__(
        self,
        candidates: CandidateCache,
        features: Sequence[Feature],
        false_alarm_rate: float,
        accepts: Callable[[Rule], bool] = lambda rule: True,
    ) -> None:
        self._accepts = accepts
        self._candidates = candidates
        self._facts = candidates.facts
        self._features = features
        self._level = false_alarm_rate
        self.rules_tested = 0

    def run(self, pool: Pool) -> Iterator[Found]:
        whole = pool
        for _ in range(_MOST_RULES):
            found = self._next_rule(pool, whole) if len(pool) >= 2 * FEWEST_CALLS else None
            if found is None:
                return
            rule, p_value = found
            rule = with_best_thresholds(rule, self._facts, pool)
            if len(rule.conditions) == 1 and not has_stopped(rule, self._facts, pool):
                rule = self._narrowed(rule, pool)
            yield Found(rule, p_value, t_of(rule, self._facts, pool))
            pool = pool.only(~rule.holds(self._facts)[pool.rows])

    def _next_rule(self, pool: Pool, whole: Pool) -> tuple[Rule, float] | None:
        singles, paired = self._singles(pool, TAILS, _SINGLES)
        found = self._best(singles, pool, whole)
        pairs = _pairs(pool, paired) if found is None and len(pool) >= _PAIRS_FROM else []
        self.rules_tested = max(self.rules_tested, sum(len(family.tests.z) for family in singles + pairs))
        return found or self._best(pairs, pool, whole)

    def _best(self, families: list[_Family], pool: Pool, whole: Pool) -> tuple[Rule, float] | None:
        for rule, p_value in self._passing(pool, families, self._level):
            # Once the worst calls are taken out, middling ones look bad. They are no mistake.
            stands_out = pool is whole or t_of(rule, self._facts, whole) >= STILL_STANDS_OUT
            if stands_out and self._accepts(rule):
                return rule, p_value
        return None

    def _singles(
        self, pool: Pool, tails: tuple[float, ...], weights: dict[str, float]
    ) -> tuple[list[_Family], dict[Condition, np.ndarray]]:
        """Also gives the conditions that are to be tried in pairs, with their calls."""
        conditions: list[Condition] = []
        sums = []
        paired: dict[Condition, np.ndarray] = {}
        for candidates in self._candidates.of(self._features, pool.rows, tails):
            if not candidates.conditions:
                continue
            conditions += candidates.conditions
            sums.append(Sums.of(pool, candidates.holds))
            for place in _worth_pairing(candidates.conditions, candidates.holds)[
                : _MOST_PAIRED - len(paired)
            ]:
                paired[candidates.conditions[place]] = candidates.holds[place].copy()
        if not conditions:
            return [], {}
        tests = run_tests(pool, Sums.joined(sums), _from(conditions, Origin.MARKET))
        return _families(tests, _from(conditions, *_USERS), lambda one: (conditions[one],), weights), paired

    def _passing(
        self, pool: Pool, families: list[_Family], level: float, sign: int = 0
    ) -> Iterator[tuple[Rule, float]]:
        """With their p-values, from the rule that best describes its calls. `sign` asks for one kind only."""
        passed = []
        for family in families:
            tests = family.tests
            chance = Chance(tests, level * family.weight)
            passes = (chance.p_values(np.abs(tests.t)) <= level * family.weight) & (tests.z * sign >= 0)
            merits = tests.z**2 - _SIMPLER_BY * ((tests.z > 0) * 1 + (tests.direction != 0))
            # "Favour most of your calls" only mirrors a habit in the rest.
            is_majority = (tests.share > _MAJORITY) & (sign == 0)
            for test in np.flatnonzero(passes):
                rank = (is_majority[test], -round(float(merits[test]), 2), tests.condition[test])
                passed.append((rank, family, chance, test))
        for _, family, chance, test in sorted(passed, key=lambda one: one[0])[:_MOST_VERIFIED]:
            tests = family.tests
            kind = Kind.FAVOUR if tests.z[test] > 0 else Kind.AVOID
            rule = Rule(kind, int(tests.direction[test]), family.conditions(tests.condition[test]))
            t = min(abs(tests.t[test]), t_of(rule, self._facts, pool))
            p_value = float(chance.p_values(t)) / family.weight
            if p_value <= level:
                yield rule, p_value

    def _narrowed(self, rule: Rule, pool: Pool) -> Rule:
        """With a second condition, if that one holds all of the rule's effect."""
        holds = rule.holds(self._facts)[pool.rows]
        inside = pool.only(holds)
        families, _ = self._singles(inside, WIDE_TAILS, _NARROWING)
        found = next(self._passing(inside, families, level=1, sign=rule.sign), None)
        if found is None:
            return rule
        (first,), (second,) = rule.conditions, found[0].conditions
        if first.is_threshold and (first.feature, first.operator) == (second.feature, second.operator):
            return rule
        narrow = replace(rule, direction=rule.direction or found[0].direction, conditions=(first, second))
        narrow = with_best_thresholds(narrow, self._facts, pool)
        rest = pool.only(~narrow.holds(self._facts)[pool.rows])
        frees_enough = len(pool) - len(rest) <= _MOST_KEPT * len(inside)
        return narrow if frees_enough and t_of(rule, self._facts, rest) < STILL_STANDS_OUT else rule


def t_of(rule: Rule, facts: EntryFacts, pool: Pool) -> float:
    """Return the rule's t statistic, which is positive where the calls bear the rule out."""
    return rule.sign * estimate_of(rule, facts, pool).t


def estimate_of(rule: Rule, facts: EntryFacts, pool: Pool) -> Estimate:
    """Score the rule on the calls of its side. Calls whose value is missing are left out of the test.

    A column that is mostly blank marks the exceptions, and there a blank is no gap. It still counts only from
    its first use.
    """
    compared = rule.on_side(facts)[pool.rows]
    for condition in rule.conditions:
        told = condition.is_told(facts)[pool.rows]
        in_use = pool.block >= pool.block[told].min(initial=pool.blocks)
        marks_exceptions = isinstance(condition.value, str) and 2 * told.sum() < in_use.sum()
        compared &= in_use if marks_exceptions else told
    pool = pool.only(compared)
    return estimate(pool, rule.holds(facts)[pool.rows])


def _pairs(pool: Pool, paired: dict[Condition, np.ndarray]) -> list[_Family]:
    conditions = list(paired)
    if len(conditions) < 2:
        return []
    first, second = np.triu_indices(len(conditions), 1)
    bounds = np.array(
        [f"{one.feature} {one.operator if one.is_threshold else one.value}" for one in conditions]
    )
    differ = bounds[first] != bounds[second]
    first, second = first[differ], second[differ]
    is_market = _from(conditions, Origin.MARKET)
    is_users = _from(conditions, *_USERS)
    sums = Sums.of_pairs(pool, np.array(list(paired.values())), first, second)
    tests = run_tests(pool, sums, is_market[first] | is_market[second])

    def pair(place: int) -> tuple[Condition, ...]:
        return conditions[first[place]], conditions[second[place]]

    return _families(tests, is_users[first] & is_users[second], pair, _PAIRS)


def _worth_pairing(conditions: list[Condition], holds: np.ndarray) -> list[int]:
    """The commonest categories, and a threshold or two at each end."""
    shares = holds.mean(axis=1)
    usable = [place for place in np.argsort(-shares, kind="stable").tolist() if 0.05 <= shares[place] <= 0.8]
    chosen = [place for place in usable if not conditions[place].is_threshold][:_PAIRED_PER_FEATURE]
    for operator in sorted(
        {conditions[place].operator for place in usable if conditions[place].is_threshold}
    ):
        bounds = [place for place in usable if conditions[place].operator == operator]
        for aim in (0.3, 0.5) if conditions[0].origin in _USERS else (0.3,):
            chosen.append(bounds[np.abs(shares[bounds] - aim).argmin()])
    return list(dict.fromkeys(chosen))


def _families(
    tests: Tests,
    is_users: np.ndarray,
    conditions: Callable[[int], tuple[Condition, ...]],
    weights: dict[str, float],
) -> list[_Family]:
    members = {"users": is_users[tests.condition], "others": ~is_users[tests.condition]}
    return [
        _Family(tests.only(kept), conditions, weights[name]) for name, kept in members.items() if kept.any()
    ]


def _from(conditions: list[Condition], *origins: Origin) -> np.ndarray:
    return np.array([condition.origin in origins for condition in conditions], bool)
