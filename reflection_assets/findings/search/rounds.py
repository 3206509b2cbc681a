"""One corrected search: the simplest rule that stands out, then the next among the calls that are left.

Each such pass is a *round*. It tests single conditions, and pairs only if none of those passes. The tests
fall into *families*, such as the single conditions on the user's own columns. Each family gets a share of the
false alarm rate, and its p-values allow for all of its tests. See `pool` for pools and targets.
"""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace

import numpy as np

from reflection_assets.calls.features import AT_LEAST, AT_MOST, Feature, Origin
from reflection_assets.findings.rules import Condition, Kind, Rule
from reflection_assets.findings.search.candidates import TAILS, WIDE_TAILS, CandidateCache, Candidates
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
_MOST_VERIFIED = 25  # of the rules that pass the scan, the best so many get the careful test
_SIMPLER_BY = 4  # in z²: what a rule for one side, or a rule to favour, must gain over a plainer one
_MAJORITY = 0.6  # a rule that covers more of its side's calls is tried last
_MOST_KEPT = 0.8  # of a rule's calls, by a second condition that is worth its words
STILL_STANDS_OUT = 2  # the t that a rule must keep when it is checked on other calls
_Tested = tuple[Rule, float]  # a rule with its corrected p-value


@dataclass(frozen=True)
class Found:
    """A rule that stood out in a search, with its p-value corrected for all the rules that were tried."""

    rule: Rule
    p_value: float
    t: float  # on the target of the search that found it


@dataclass(frozen=True)
class _Family:
    """Tests that are corrected together, with the conditions that each of them stands for."""

    tests: Tests
    conditions: np.ndarray  # (candidates, 1 or 2) of `Condition`; `tests.condition` names a row
    weight: float  # its share of the false alarm rate


@dataclass
class Search:
    """Finds the rules that explain a pool's target, among those that `accepts` lets through.

    `rules_tested` counts those of the widest round.
    """

    candidates: CandidateCache
    features: Sequence[Feature]
    false_alarm_rate: float
    accepts: Callable[[Rule], bool] = lambda rule: True
    rules_tested: int = 0

    def run(self, pool: Pool) -> Iterator[Found]:
        """Yield a rule for each round, until none stands out among the calls that are left."""
        whole = pool
        for _ in range(_MOST_RULES):
            found = self._next_rule(pool, whole) if len(pool) >= 2 * FEWEST_CALLS else None
            if found is None:
                return
            rule, p_value = found
            rule = with_best_thresholds(rule, pool)
            if len(rule.conditions) == 1 and not has_stopped(rule, pool):
                rule = self._narrowed(rule, pool)
            yield Found(rule, p_value, t_of(rule, pool))
            pool = pool.only(~pool.under(rule))

    def _next_rule(self, pool: Pool, whole: Pool) -> _Tested | None:
        """Return the best single condition or else the best pair, as a rule with its p-value, or None.

        `pool` holds the calls that are left, and `whole` those that the search began with.
        """
        singles, paired = self._singles(pool, TAILS, _SINGLES)
        found = self._best(singles, pool, whole)
        pairs = _pairs(pool, paired) if found is None and len(pool) >= _PAIRS_FROM else []
        self.rules_tested = max(self.rules_tested, sum(len(family.tests.z) for family in singles + pairs))
        return found or self._best(pairs, pool, whole)

    def _best(self, families: list[_Family], pool: Pool, whole: Pool) -> _Tested | None:
        """Return the first passing rule that is accepted and stands out in `whole` too, with its p-value."""
        for rule, p_value in _passing(pool, families, self.false_alarm_rate):
            # Once the worst calls are taken out, middling ones look bad. They are no mistake.
            stands_out = pool is whole or t_of(rule, whole) >= STILL_STANDS_OUT
            if stands_out and self.accepts(rule):
                return rule, p_value
        return None

    def _singles(
        self, pool: Pool, tails: tuple[float, ...], weights: dict[str, float]
    ) -> tuple[list[_Family], dict[Condition, np.ndarray]]:
        """Test each candidate condition by itself, and return the families of those tests.

        It also returns the conditions that are to be tried in pairs, each with the flags of its calls.
        """
        conditions: list[Condition] = []
        sums = []
        paired: dict[Condition, np.ndarray] = {}
        for candidates in self.candidates.of(self.features, pool.rows, tails):
            if not candidates.conditions:
                continue
            conditions += candidates.conditions
            sums.append(Sums.of(pool, candidates.holds))
            for place in _worth_pairing(candidates)[: _MOST_PAIRED - len(paired)]:
                paired[candidates.conditions[place]] = candidates.holds[place].copy()
        if not conditions:
            return [], {}
        each_alone = np.arange(len(conditions))[:, None]
        return _families(pool, Sums.joined(sums), conditions, each_alone, weights), paired

    def _narrowed(self, rule: Rule, pool: Pool) -> Rule:
        """Return the rule with a second condition if that one holds all of its effect, or else unchanged."""
        inside = pool.only(pool.under(rule))
        families, _ = self._singles(inside, WIDE_TAILS, _NARROWING)
        found = next(_passing(inside, families, level=1, sign=rule.sign), None)
        if found is None:
            return rule
        (first,), (second,) = rule.conditions, found[0].conditions
        if first.is_threshold and (first.feature, first.operator) == (second.feature, second.operator):
            return rule
        narrow = replace(rule, direction=rule.direction or found[0].direction, conditions=(first, second))
        narrow = with_best_thresholds(narrow, pool)
        rest = pool.only(~pool.under(narrow))
        frees_enough = len(pool) - len(rest) <= _MOST_KEPT * len(inside)
        return narrow if frees_enough and t_of(rule, rest) < STILL_STANDS_OUT else rule


def t_of(rule: Rule, pool: Pool) -> float:
    """Return the rule's t statistic, which is positive where the calls bear the rule out."""
    return rule.sign * estimate_of(rule, pool).t


def estimate_of(rule: Rule, pool: Pool) -> Estimate:
    """Score the rule on the calls of its side. Calls whose value is missing are left out of the test.

    A column that is mostly blank marks the exceptions, and there a blank is no gap. It still counts only from
    its first use.
    """
    compared = rule.on_side(pool.facts)[pool.rows]
    for condition in rule.conditions:
        told = condition.is_told(pool.facts)[pool.rows]
        in_use = pool.block >= pool.block[told].min(initial=pool.blocks)
        marks_exceptions = isinstance(condition.value, str) and 2 * told.sum() < in_use.sum()
        compared &= in_use if marks_exceptions else told
    pool = pool.only(compared)
    return estimate(pool, pool.under(rule))


def _passing(pool: Pool, families: list[_Family], level: float, sign: int = 0) -> Iterator[_Tested]:
    """Yield the rules whose corrected p-value is within `level`, each with that p-value.

    The rule that best describes its calls comes first. A `sign` of 1 or -1 asks only for rules to favour, or
    only for those to avoid.
    """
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
        rule = Rule(kind, int(tests.direction[test]), tuple(family.conditions[tests.condition[test]]))
        t = min(abs(tests.t[test]), t_of(rule, pool))
        p_value = float(chance.p_values(t)) / family.weight
        if p_value <= level:
            yield rule, p_value


def _pairs(pool: Pool, paired: dict[Condition, np.ndarray]) -> list[_Family]:
    """Test every pair of these conditions, and return the families of those tests."""
    if len(paired) < 2:
        return []
    first, second = np.triu_indices(len(paired), 1)
    # Two bounds on the same end of one feature say no more than the tighter one.
    bounds = np.array([f"{one.feature} {one.operator if one.is_threshold else one.value}" for one in paired])
    pairs = np.column_stack([first, second])[bounds[first] != bounds[second]]
    sums = Sums.of_pairs(pool, np.array(list(paired.values())), *pairs.T)
    return _families(pool, sums, list(paired), pairs, _PAIRS)


def _worth_pairing(candidates: Candidates) -> list[int]:
    """Return the places of a feature's commonest categories, and of a threshold or two at each end."""
    conditions = candidates.conditions
    shares = candidates.holds.mean(axis=1)
    usable = [place for place in np.argsort(-shares, kind="stable").tolist() if 0.05 <= shares[place] <= 0.8]
    chosen = [place for place in usable if not conditions[place].is_threshold][:_PAIRED_PER_FEATURE]
    aims = (0.3, 0.5) if conditions[0].origin in _USERS else (0.3,)
    for operator in (AT_MOST, AT_LEAST):
        if bounds := [place for place in usable if conditions[place].operator == operator]:
            chosen += [bounds[np.abs(shares[bounds] - aim).argmin()] for aim in aims]
    return list(dict.fromkeys(chosen))


def _families(
    pool: Pool, sums: Sums, conditions: list[Condition], combined: np.ndarray, weights: dict[str, float]
) -> list[_Family]:
    """Test the candidates in `sums`, and split the tests into those on the user's columns and the others.

    `combined` is of shape (candidates, 1 or 2). It holds the places in `conditions` that make up each
    candidate.
    """
    is_market = np.array([one.origin == Origin.MARKET for one in conditions])[combined].any(axis=1)
    is_users = np.array([one.origin in _USERS for one in conditions])[combined].all(axis=1)
    tests = run_tests(pool, sums, is_market)
    table = np.array(conditions, object)[combined]
    members = {"users": is_users[tests.condition], "others": ~is_users[tests.condition]}
    return [_Family(tests.only(kept), table, weights[name]) for name, kept in members.items() if kept.any()]
