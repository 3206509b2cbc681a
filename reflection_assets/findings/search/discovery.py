"""Searches by results and by wins, and keeps the rules that the money bears out."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from statistics import NormalDist

import numpy as np

from reflection_assets.calls.features import Feature
from reflection_assets.findings.rules import Rule
from reflection_assets.findings.search.candidates import CandidateCache
from reflection_assets.findings.search.evidence import CONFIRMED, Evidence
from reflection_assets.findings.search.rounds import STILL_STANDS_OUT, Found, Search

_TARGETS = 2  # each has an equal part of the false alarm rate
_CONTRADICTED = 3  # the t that results need against the wins: a second try, so a higher bar
_SAME_CALLS = 0.8  # the share that makes two rules one, or one a part of the other


@dataclass
class Discovery:
    """What the searches of one moment came up with."""

    found: list[Found] = field(default_factory=list)  # that passed the test by money
    suspects: list[Rule] = field(default_factory=list)  # all that stood out, for the guard against hindsight
    rules_tested: int = 0


def discover(
    evidence: Evidence, features: Sequence[Feature], among: np.ndarray, false_alarm_rate: float
) -> Discovery:
    """Look for habits within each picker, and then for pickers who differ. `among` flags the calls to use."""
    discovery = Discovery()
    cache = CandidateCache(evidence.facts)
    who = [feature for feature in features if feature.names_picker]
    for searched, is_across_pickers in ((features, False), (who, True)):
        results, wins = (pool.only(among) for pool in (evidence.results, evidence.wins))
        if is_across_pickers:
            if not results.picker.any():
                continue
            results, wins = results.across_pickers(), wins.across_pickers()
        rate = false_alarm_rate / _TARGETS
        by_results = Search(cache, searched, rate, accepts=evidence.follows_the_money)
        # A rule that wins differently gets one test by money. With many tries, one would pass by luck.
        by_wins = Search(cache, searched, rate)
        winning_differently = [_as_the_results_lean(one, evidence, among) for one in by_wins.run(wins)]
        candidates = [*by_results.run(results), *winning_differently]
        candidates = [one for one in candidates if one.rule.compares_pickers == is_across_pickers]
        discovery.found += _confirmed(candidates, evidence, among)
        discovery.suspects += [one.rule for one in candidates]
        discovery.rules_tested += max(by_results.rules_tested, by_wins.rules_tested)
    return discovery


def _as_the_results_lean(found: Found, evidence: Evidence, among: np.ndarray) -> Found:
    """Turn a rule around if its calls win often and yet clearly do worse, or seldom win and do better."""
    opposite = found.rule.opposite()
    return replace(found, rule=opposite) if evidence.t_of(opposite, among) > _CONTRADICTED else found


def _confirmed(candidates: list[Found], evidence: Evidence, among: np.ndarray) -> list[Found]:
    """Return the candidates that pass the test by money.

    The strongest is taken first. Each further one must hold among the calls that the others leave.
    """
    taken: list[Rule] = []
    confirmed = []
    unexplained = among
    for candidate in sorted(candidates, key=lambda one: -one.t):
        rule = candidate.rule
        if any(rule.meaning == other.meaning or _mostly_within(rule, other, evidence) for other in taken):
            continue
        t = evidence.t_of(rule, unexplained)
        if t <= CONFIRMED or evidence.t_of(rule, among) < STILL_STANDS_OUT:
            continue
        if not evidence.follows_the_money(rule):
            continue
        if not evidence.has_stopped(rule, unexplained):
            p_value = max(candidate.p_value * _TARGETS, NormalDist().cdf(-t))
            confirmed.append(replace(candidate, p_value=p_value))
        taken.append(rule)
        unexplained = unexplained & ~evidence.calls_under(rule)
    return [one for one in confirmed if not any(other.rule.widens(one.rule) for other in confirmed)]


def _mostly_within(rule: Rule, other: Rule, evidence: Evidence) -> bool:
    """Return whether most of a rule's calls fall under another rule too."""
    calls = evidence.calls_under(rule)
    return bool((calls & evidence.calls_under(other)).sum() >= _SAME_CALLS * calls.sum())


def overlap(first: Rule, second: Rule, evidence: Evidence) -> bool:
    """Return whether two rules give the same order, and one covers most of the other's calls."""
    is_alike = (first.kind, first.compares_pickers) == (second.kind, second.compares_pickers)
    if first.widens(second) or second.widens(first):
        return True
    return is_alike and (_mostly_within(first, second, evidence) or _mostly_within(second, first, evidence))


def cover_same_calls(first: Rule, second: Rule, evidence: Evidence) -> bool:
    """Return whether two rules give the same order on nearly the same calls."""
    own, theirs = evidence.calls_under(first), evidence.calls_under(second)
    return overlap(first, second, evidence) and (own & theirs).sum() >= _SAME_CALLS * (own | theirs).sum()
