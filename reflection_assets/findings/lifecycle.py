"""The life of findings: the search is repeated as calls close, and each one finds, keeps or retires them."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace

import numpy as np
from threadpoolctl import threadpool_limits

from reflection_assets.calls.features import FEATURES, Origin, column_name, features_of
from reflection_assets.findings.rules import Rule
from reflection_assets.findings.sample import Sample
from reflection_assets.findings.search.discovery import cover_same_calls, discover, overlap
from reflection_assets.findings.search.evidence import CONFIRMED, Evidence
from reflection_assets.findings.search.hindsight import Hindsight
from reflection_assets.findings.search.rounds import Found
from reflection_assets.findings.sentences import withheld_text
from reflection_assets.storage.digests import stored_digest
from reflection_assets.storage.threads import in_threads

# A search is repeated, and each is a new chance of a false alarm. So a finding enters at a stricter rate.
_ENTRY_SHARE = 1 / 3
_BORNE_OUT_SINCE = 1  # the t of its later calls that keeps a finding which a search has missed

# Why a finding was retired.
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
    """The outcome of searching the calls that were known at one moment.

    It holds a row of `finding_searches`, and the findings that the next search starts from.
    """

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
    digests = sample.digests()
    if set(digests) - kept.keys():
        # The searches run one after another, but their features can be read at once.
        in_threads(lambda feature: feature.of(sample.facts), FEATURES)
    searches: list[SearchResult] = []
    with threadpool_limits(1, "blas"):  # on small matrices, more threads only burn cores
        for moment, digest in zip(sample.moments, digests, strict=True):
            before = searches[-1].tracked if searches else []
            searches.append(kept.get(digest) or _search_at(sample, moment, digest, before))
    return searches


def _search_at(sample: Sample, moment: int, digest: str, before: list[TrackedFinding]) -> SearchResult:
    """Search the calls as they were known at `moment`, and carry on from the findings `before` it."""
    settings = sample.closed.home.settings.findings
    facts = sample.facts
    evidence = Evidence(facts, sample.snapshot(moment), moment)
    rows = evidence.results.rows
    # A column of the user's that only later calls have must not show in this search.
    features = [
        one for one in features_of(facts) if one.origin != Origin.OWN or one.cells(facts).filled[rows].any()
    ]
    hindsight = Hindsight(evidence, features, settings)
    while True:  # until no rule that stands out rests on hindsight
        if hindsight.covers_size:
            evidence.judge_by_amounts()
        unexplained = _without_past_habits(evidence, before)
        discovery = discover(evidence, hindsight.searchable(), unexplained, settings.false_alarm_rate)
        if not hindsight.set_aside_giveaways(discovery.suspects):
            break
    passed = [new for new in discovery.found if _may_stand(new, before, evidence, settings.false_alarm_rate)]
    doubts = {new: doubt for new in passed if (doubt := evidence.doubt_about(new.rule))}
    found = [new for new in passed if new not in doubts]
    return SearchResult(
        known_at=moment,
        calls=sample.closed.closed_by(moment),
        digest=digest,
        rules_tested=discovery.rules_tested,
        set_aside={column_name(name): reason for (_, name), reason in hindsight.reasons.items()},
        tracked=_carried_over(before, found, evidence, hindsight),
        withheld=[withheld_text(new.rule, doubt) for new, doubt in doubts.items()],
    )


def _without_past_habits(evidence: Evidence, before: list[TrackedFinding]) -> np.ndarray:
    """Flag the calls of `evidence.results` that lie outside every habit which has stopped.

    Only those are searched, or such a habit would be found again under another name.
    """
    kept = np.ones(len(evidence.results), bool)
    for rule in (old.rule for old in before if old.retired_because == STOPPED):
        if not rule.compares_pickers and evidence.has_stopped(rule):
            kept &= ~evidence.calls_under(rule)
    return kept


def _may_stand(new: Found, before: list[TrackedFinding], evidence: Evidence, false_alarm_rate: float) -> bool:
    """Return whether a rule follows on from a standing finding, or else passes the stricter rate to enter."""
    follows_on = any(not old.retired_at and overlap(old.rule, new.rule, evidence) for old in before)
    return follows_on or new.p_value <= _ENTRY_SHARE * false_alarm_rate


def _carried_over(
    before: list[TrackedFinding], found: list[Found], evidence: Evidence, hindsight: Hindsight
) -> list[TrackedFinding]:
    """Return every finding so far, the oldest first, once a search has `found` these rules.

    A rule that is the same as an earlier finding takes over its id and its date. An earlier finding that the
    search missed stays as it is, unless there is a reason to retire it.
    """
    missed = {one.finding_id: one for one in before}
    standing = []
    for new in found:
        if same := _same_as(new.rule, list(missed.values()), evidence):
            del missed[same.finding_id]
            standing.append(TrackedFinding(same.finding_id, new.rule, new.p_value, same.found_at))
        else:
            digest = stored_digest(new.rule.kind.value, new.rule.words(""), evidence.moment)
            standing.append(TrackedFinding(f"F-{digest[:6]}", new.rule, new.p_value, evidence.moment))
    others = []
    for old in missed.values():
        reason = None if old.retired_at else _why_retired(old, standing, evidence, hindsight)
        others.append(replace(old, retired_at=evidence.moment, retired_because=reason) if reason else old)
    return sorted(standing + others, key=lambda one: (one.found_at, one.finding_id))


def _why_retired(
    old: TrackedFinding, standing: list[TrackedFinding], evidence: Evidence, hindsight: Hindsight
) -> str | None:
    """Return the reason to retire a finding that this search missed, or None if it is still borne out."""
    if any((one.origin, one.feature) in hindsight.reasons for one in old.rule.conditions):
        return SET_ASIDE
    for heir in standing:
        if overlap(old.rule, heir.rule, evidence):
            return f"{heir.finding_id} describes its calls better"
    if evidence.has_stopped(old.rule):
        return STOPPED
    if not evidence.follows_the_money(old.rule):
        return AGAINST_THE_MONEY
    is_since = evidence.facts.decided_at[evidence.results.rows] >= old.found_at
    if evidence.t_of(old.rule) <= CONFIRMED or evidence.t_of(old.rule, is_since) < _BORNE_OUT_SINCE:
        return LAPSED
    return evidence.doubt_about(old.rule)


def _same_as(rule: Rule, earlier: list[TrackedFinding], evidence: Evidence) -> TrackedFinding | None:
    """Return the earlier finding that means the same as the rule, or else one with nearly its calls."""
    by_meaning = (one for one in earlier if one.rule.meaning == rule.meaning)
    by_calls = (one for one in earlier if cover_same_calls(one.rule, rule, evidence))
    return next(by_meaning, None) or next(by_calls, None)
