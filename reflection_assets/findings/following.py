"""One look at the calls that had closed by some moment: what stands, what is new, and what is retired."""

from dataclasses import dataclass, field, replace

import numpy as np

from reflection_assets.config.settings import FindingSettings
from reflection_assets.findings.features import Feature, Origin, column_name, features_of
from reflection_assets.findings.hindsight import GIVES_AWAY, Hindsight
from reflection_assets.findings.rules import Rule
from reflection_assets.findings.sample import Sample
from reflection_assets.findings.scan import Pool
from reflection_assets.findings.search import Found, Search, t_of
from reflection_assets.findings.stopping import has_stopped
from reflection_assets.storage.digests import stored_digest

STOPPED = "later calls stopped bearing it out"
LAPSED = "it no longer stands out from chance"
SET_ASIDE = "its column was set aside"

# A search is repeated, and each is a new chance of a false alarm. So a finding enters at a stricter rate.
_ENTRY_SHARE = 0.25
_SAME_CALLS = 0.8  # the share that makes two rules one, or one a part of the other
_CONFIRMED = 2.5  # a t, on the calls made after it was found


@dataclass(frozen=True)
class Followed:
    """A finding, without its tallies. Times are in seconds."""

    finding_id: str
    rule: Rule
    p_value: float
    found_at: int
    retired_at: int | None = None
    retired_because: str | None = None


@dataclass(frozen=True)
class Look:
    known_at: int
    calls: int
    digest: str  # of all that it saw
    rules_tested: int = 0
    set_aside: dict[str, str] = field(default_factory=dict)  # the reason, by column
    followed: list[Followed] = field(default_factory=list)  # all that were ever found


def take_look(sample: Sample, moment: int, before: list[Followed], settings: FindingSettings) -> Look:
    facts = sample.facts
    pool = sample.pool(moment)
    hindsight = Hindsight(facts, sample.move, sample.held, settings)
    features = [
        one
        for one in features_of(facts)
        if one.origin != Origin.OWN or one.cells(facts).filled[pool.rows].any()
    ]
    reasons = {(one.origin, one.name): hindsight.why_aside(one, pool) for one in features}
    unexplained = pool
    for one in before:  # or an old habit's calls would be found again under another name
        if one.retired_because == STOPPED and has_stopped(one.rule, facts, pool):
            unexplained = unexplained.only(~one.rule.holds(facts)[unexplained.rows])
    while True:
        searched = [one for one in features if not reasons[one.origin, one.name]]
        search = Search(facts, searched, settings.false_alarm_rate)
        found = list(search.run(unexplained))
        giveaways = [
            feature
            for one in found
            for feature in hindsight.gives_away(_subjects(one.rule), one.rule.holds(facts)[pool.rows], pool)
        ]
        if not giveaways:
            break
        reasons |= {(feature.origin, feature.name): GIVES_AWAY for feature in giveaways}
    aside = {key: reason for key, reason in reasons.items() if reason}
    followed = _Succession(sample, pool, moment, set(aside)).after(before, found, settings.false_alarm_rate)
    by_column = {column_name(name): reason for (_, name), reason in aside.items()}
    return Look(
        moment, sample.closed_by(moment), sample.digest(moment), search.rules_tested, by_column, followed
    )


def _subjects(rule: Rule) -> list[Feature]:
    return [condition.subject for condition in rule.conditions]


class _Succession:
    """Carries the findings of one look over to the next."""

    def __init__(self, sample: Sample, pool: Pool, moment: int, set_aside: set[tuple[Origin, str]]) -> None:
        self._facts = sample.facts
        self._pool = pool
        self._moment = moment
        self._set_aside = set_aside

    def after(self, before: list[Followed], found: list[Found], false_alarm_rate: float) -> list[Followed]:
        waiting = {one.finding_id: one for one in before}
        standing = []
        for new in (one for one in found if not one.has_stopped):
            same = self._same_as(new.rule, list(waiting.values()))
            follows_on = any(not old.retired_at and self._overlaps(old.rule, new.rule) for old in before)
            if not follows_on and new.p_value > _ENTRY_SHARE * false_alarm_rate:
                continue
            if same:
                del waiting[same.finding_id]
            finding_id = same.finding_id if same else self._new_id(new.rule)
            standing.append(
                Followed(finding_id, new.rule, new.p_value, same.found_at if same else self._moment)
            )
        others = [one if one.retired_at else self._judged(one, standing) for one in waiting.values()]
        return sorted(standing + others, key=lambda one: (one.found_at, one.finding_id))

    def _judged(self, old: Followed, standing: list[Followed]) -> Followed:
        """For a finding that this search did not find again."""
        heirs = [one.finding_id for one in standing if self._overlaps(old.rule, one.rule)]
        since = self._pool.only(self._facts.decided_at[self._pool.rows] >= old.found_at)
        if any((one.origin, one.feature) in self._set_aside for one in old.rule.conditions):
            reason = SET_ASIDE
        elif heirs:
            reason = f"{heirs[0]} describes its calls better"
        elif has_stopped(old.rule, self._facts, self._pool):
            reason = STOPPED
        elif t_of(old.rule, self._facts, since) < _CONFIRMED:
            reason = LAPSED
        else:
            return old
        return replace(old, retired_at=self._moment, retired_because=reason)

    def _same_as(self, rule: Rule, earlier: list[Followed]) -> Followed | None:
        def has_same_calls(other: Rule) -> bool:
            own, theirs = self._calls(rule), self._calls(other)
            return other.kind == rule.kind and (own & theirs).sum() >= _SAME_CALLS * (own | theirs).sum()

        by_meaning = (one for one in earlier if one.rule.meaning == rule.meaning)
        by_calls = (one for one in earlier if has_same_calls(one.rule))
        return next(by_meaning, None) or next(by_calls, None)

    def _overlaps(self, old: Rule, new: Rule) -> bool:
        old_calls, new_calls = self._calls(old), self._calls(new)
        smaller = min(old_calls.sum(), new_calls.sum())
        return old.kind == new.kind and (old_calls & new_calls).sum() >= _SAME_CALLS * smaller

    def _calls(self, rule: Rule) -> np.ndarray:
        return rule.holds(self._facts)[self._pool.rows]

    def _new_id(self, rule: Rule) -> str:
        return f"F-{stored_digest(rule.kind.value, rule.words(''), self._moment)[:6]}"
