"""The life of findings: the search is repeated as calls close, and each one finds, keeps or retires them."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace

import numpy as np

from reflection_assets.calls.features import Origin, column_name, features_of
from reflection_assets.findings.rules import Rule
from reflection_assets.findings.sample import Sample
from reflection_assets.findings.search.discovery import cover_same_calls, discover, overlap
from reflection_assets.findings.search.evidence import CONFIRMED, Evidence
from reflection_assets.findings.search.hindsight import Hindsight
from reflection_assets.findings.search.rounds import Found
from reflection_assets.findings.sentences import withheld_text
from reflection_assets.storage.digests import stored_digest

# A search is repeated, and each is a new chance of a false alarm. So a finding enters at a stricter rate.
_ENTRY_SHARE = 1 / 3
_BORNE_OUT_SINCE = 1  # the t of its later calls that keeps a finding which a search has missed


STOPPED = "later calls stopped bearing it out"
LAPSED = "it no longer stands out from chance"
SET_ASIDE = "its column was set aside"
AGAINST_THE_MONEY = "what its calls made in all no longer bears it out"


@dataclass(frozen=True)
class TrackedFinding:
    """A finding as the searches hand it on, without its tallies. Times are in seconds."""

    finding_id: str
    rule: Rule
    p_value: float
    found_at: int
    retired_at: int | None = None
    retired_because: str | None = None


@dataclass(frozen=True)
class SearchResult:
    """The outcome of searching the calls that were known at one moment."""

    known_at: int
    calls: int
    digest: str  # changes with anything that it saw
    rules_tested: int = 0
    set_aside: dict[str, str] = field(default_factory=dict)  # the reason, by column
    tracked: list[TrackedFinding] = field(default_factory=list)  # all that were ever found
    withheld: list[str] = field(default_factory=list)  # a sentence on each rule that is left in doubt


def search_through_time(sample: Sample, earlier: Sequence[SearchResult] = ()) -> list[SearchResult]:
    """Search at each of the sample's moments, just as a home that ran live would have.

    One of the `earlier` results is reused if it saw the same calls.
    """
    kept = {search.digest: search for search in earlier}
    searches: list[SearchResult] = []
    for moment, digest in zip(sample.moments, sample.digests(), strict=True):
        before = searches[-1].tracked if searches else []
        searches.append(kept.get(digest) or _search_at(sample, moment, digest, before))
    return searches


def _search_at(sample: Sample, moment: int, digest: str, before: list[TrackedFinding]) -> SearchResult:
    """Search the calls as they were known at `moment`, and carry on from the findings of the search before."""
    settings = sample.closed.home.settings.findings
    facts = sample.facts
    snapshot = sample.snapshot(moment)
    evidence = Evidence(facts, snapshot, moment)
    features = [
        one
        for one in features_of(facts)
        if one.origin != Origin.OWN or one.cells(facts).filled[evidence.results.rows].any()
    ]
    hindsight = Hindsight(evidence, snapshot, features, settings)
    while True:
        if hindsight.covers_size:
            evidence.judge_by_amounts()
        unexplained = _without_past_habits(evidence, before)
        discovery = discover(evidence, hindsight.searchable(), unexplained, settings.false_alarm_rate)
        if not hindsight.set_aside_giveaways(discovery.suspects):
            break
    succession = _Succession(evidence, moment, set(hindsight.reasons))
    tracked = succession.after(before, discovery.found, settings.false_alarm_rate)
    return SearchResult(
        known_at=moment,
        calls=sample.closed.closed_by(moment),
        digest=digest,
        rules_tested=discovery.rules_tested,
        set_aside={column_name(name): reason for (_, name), reason in hindsight.reasons.items()},
        tracked=tracked,
        withheld=succession.withheld,
    )


def _without_past_habits(evidence: Evidence, before: list[TrackedFinding]) -> np.ndarray:
    """Flag the calls outside every habit that has stopped, or it would be found again under another name."""
    kept = np.ones(len(evidence.results), bool)
    for old in before:
        if (
            old.retired_because == STOPPED
            and not old.rule.compares_pickers
            and evidence.has_stopped(old.rule)
        ):
            kept &= ~evidence.calls_under(old.rule)
    return kept


class _Succession:
    """Carries the findings of one search over to the next."""

    def __init__(self, evidence: Evidence, moment: int, set_aside: set[tuple[Origin, str]]) -> None:
        self._evidence = evidence
        self._moment = moment
        self._set_aside = set_aside
        self.withheld: list[str] = []

    def after(
        self, before: list[TrackedFinding], found: list[Found], false_alarm_rate: float
    ) -> list[TrackedFinding]:
        waiting = {one.finding_id: one for one in before}
        standing = []
        for new in found:
            follows_on = any(
                not old.retired_at and overlap(old.rule, new.rule, self._evidence) for old in before
            )
            if not follows_on and new.p_value > _ENTRY_SHARE * false_alarm_rate:
                continue
            if doubt := self._evidence.doubt_about(new.rule):
                self.withheld.append(withheld_text(new.rule, doubt))
                continue
            same = self._same_as(new.rule, list(waiting.values()))
            if same:
                del waiting[same.finding_id]
            finding_id = same.finding_id if same else self._new_id(new.rule)
            standing.append(
                TrackedFinding(finding_id, new.rule, new.p_value, same.found_at if same else self._moment)
            )
        others = [one if one.retired_at else self._judged(one, standing) for one in waiting.values()]
        return sorted(standing + others, key=lambda one: (one.found_at, one.finding_id))

    def _judged(self, old: TrackedFinding, standing: list[TrackedFinding]) -> TrackedFinding:
        """Retire a finding that this search did not find again, unless its later calls still bear it out."""
        evidence = self._evidence
        heirs = [one.finding_id for one in standing if overlap(old.rule, one.rule, evidence)]
        is_since = evidence.facts.decided_at[evidence.results.rows] >= old.found_at
        reason: str | None
        if any((one.origin, one.feature) in self._set_aside for one in old.rule.conditions):
            reason = SET_ASIDE
        elif heirs:
            reason = f"{heirs[0]} describes its calls better"
        elif evidence.has_stopped(old.rule):
            reason = STOPPED
        elif not evidence.follows_the_money(old.rule):
            reason = AGAINST_THE_MONEY
        elif evidence.t_of(old.rule) <= CONFIRMED or evidence.t_of(old.rule, is_since) < _BORNE_OUT_SINCE:
            reason = LAPSED
        else:
            reason = evidence.doubt_about(old.rule)
        return replace(old, retired_at=self._moment, retired_because=reason) if reason else old

    def _same_as(self, rule: Rule, earlier: list[TrackedFinding]) -> TrackedFinding | None:
        by_meaning = (one for one in earlier if one.rule.meaning == rule.meaning)
        by_calls = (one for one in earlier if cover_same_calls(one.rule, rule, self._evidence))
        return next(by_meaning, None) or next(by_calls, None)

    def _new_id(self, rule: Rule) -> str:
        return f"F-{stored_digest(rule.kind.value, rule.words(''), self._moment)[:6]}"
