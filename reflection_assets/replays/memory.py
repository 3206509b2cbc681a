"""What one arm remembers: what a home with its calls would say, without the files."""

from collections.abc import Iterator
from dataclasses import replace
from functools import cached_property
from itertools import islice
from operator import attrgetter

import numpy as np
import pyarrow as pa

from reflection_assets.calls.behaviour import Behaviour
from reflection_assets.calls.stored import join_calls
from reflection_assets.decisions.log.format import LogEntry, Outcome
from reflection_assets.decisions.log.rows import rows_of
from reflection_assets.domain.ratings import directions
from reflection_assets.findings import sample
from reflection_assets.findings.events import FindingRecord
from reflection_assets.findings.history import Finding, FindingHistory
from reflection_assets.findings.lifecycle import search_at
from reflection_assets.findings.looks import SearchResult
from reflection_assets.findings.recent import unresolved
from reflection_assets.findings.sample import ClosedCalls, Sample
from reflection_assets.home import Home
from reflection_assets.lessons.evidence import columns_needed, evidence_of, in_known_order
from reflection_assets.lessons.history import History
from reflection_assets.lessons.proof import with_proof
from reflection_assets.lessons.ranking import ranking_weights
from reflection_assets.lessons.replay import replay
from reflection_assets.lessons.updates import Learner
from reflection_assets.memory.check import Check
from reflection_assets.memory.drafts import Drafts
from reflection_assets.memory.memory import Advice, ranked_lessons
from reflection_assets.memory.past_context import write_context
from reflection_assets.memory.past_index import Analysis
from reflection_assets.memory.section import write_section
from reflection_assets.outcomes.contexts.thesis_basis import thesis_bases
from reflection_assets.outcomes.returns.measure import has_won
from reflection_assets.reflection.by_rule import rule_texts
from reflection_assets.replays.opportunities import Opportunities
from reflection_assets.storage.arrays import align, integers, numbers, with_column
from reflection_assets.storage.schemas.decisions import DECISION_ENTRIES
from reflection_assets.storage.schemas.lessons import LESSON_EVENTS
from reflection_assets.storage.schemas.market import MARKET_CONTEXTS, REALIZED_RETURNS
from reflection_assets.storage.schemas.reflections import REFLECTIONS

_FOR_REFLECTIONS = ["benchmark", "first_hit", "r_multiple", "alpha_known_at"]
_RESULTS = ["known_at", "won", "raw_return", "alpha", "holding_days", "is_first_known"]


class ArmMemory:
    """Each part is brought up to date only when a picker asks for it."""

    def __init__(self, home: Home, opportunities: Opportunities) -> None:
        self.home = home
        self.opportunities = opportunities
        self.weights = ranking_weights(home.settings.review_agent)
        self._win_measure = home.settings.review_agent.win_measure
        self._learner = Learner(home.settings.review_agent)
        self._new: dict[int, LogEntry] = {}
        self._places = np.zeros(0, int)
        self._calls = self._measured({})
        self._looks: list[SearchResult] = []
        self._events = LESSON_EVENTS.schema.empty_table()
        self._lessons = History(self._events, self._win_measure)
        self._learned_through = 0
        self._analyses: list[tuple[int, Analysis]] = []  # with when each was known
        self._analysed_through = 0

    def remember(self, place: int, entry: LogEntry) -> None:
        self._new[place] = entry

    def calls_at(self, cutoff: int) -> pa.Table:
        """Those made before `cutoff`, without the results that came after it."""
        if self._new:
            self._calls = pa.concat_tables([self._calls, self._measured(self._new)]).combine_chunks()
            self._places = np.append(self._places, list(self._new))
            self._new = {}
        made = np.flatnonzero(integers(self._calls["decided_at"]) < cutoff)
        calls = self._calls.take(made[np.argsort(self._places[made])])
        known = pa.array(np.arange(len(calls)), mask=integers(calls["known_at"]) > cutoff)
        for name in _RESULTS:
            calls = with_column(calls, name, calls[name].take(known))
        return calls

    def findings_of(self, calls: ClosedCalls, cutoff: int) -> list[Finding]:
        searched, looks = self._searched(calls, cutoff)
        if not looks or all(one.retired_at for one in looks[-1].followed):
            return []
        record = FindingRecord(calls, searched, looks, cutoff, first=looks[-1].known_at)
        return FindingHistory(record.events()).standing(cutoff)

    def _searched(self, calls: ClosedCalls, cutoff: int) -> tuple[Sample, list[SearchResult]]:
        searched = Sample(calls)
        for moment in calls.search_moments()[len(self._looks) :]:
            before = self._looks[-1].followed if self._looks else []
            self._looks.append(search_at(searched, moment, before, self.home.settings.findings))
        return searched, [look for look in self._looks if look.known_at <= cutoff]

    def _with_findings(self, new: pa.Table, closed: ClosedCalls, cutoff: int) -> pa.Table:
        """Add what the findings had said of each of these closed calls when it was made."""
        record = FindingRecord(
            closed, *self._searched(closed, cutoff), cutoff, first=integers(new["decided_at"]).min()
        )
        said = align(record.finding_calls(), new["decision_id"])
        for name, column in (
            ("finding_id", "finding_id"),
            ("finding_kind", "kind"),
            ("finding_subject", "subject"),
        ):
            new = new.append_column(name, said[column])
        return new

    def lessons_of(self, calls: pa.Table, cutoff: int) -> History:
        if cutoff > self._learned_through:
            new = evidence_of(
                calls.filter(integers(calls["known_at"]) > self._learned_through), self._win_measure
            )
            events = replay(in_known_order([new]), self._learner, self._lessons)
            self._events = pa.concat_tables([self._events, events]).combine_chunks()
            self._lessons = History(self._events, self._win_measure)
            self._learned_through = cutoff
        return self._lessons

    def analyses_of(self, calls: pa.Table, closed: ClosedCalls, cutoff: int) -> list[Analysis]:
        """Newest first. Their reflections are written by rule, so that memory costs nothing."""
        new = calls.filter(integers(calls["known_at"]) > self._analysed_through)
        if len(new):
            new = self._with_findings(new, closed, cutoff)
            texts = rule_texts(new.append_column("cited_alpha", new["alpha"])).to_pylist()
            for call, text, known_at in zip(new.to_pylist(), texts, integers(new["known_at"]), strict=True):
                outcome = Outcome(call["raw_return"], call["alpha"], call["holding_days"], text)
                head = {name: call[name] for name in ("decision_id", "date", "ticker", "rating")}
                self._analyses.append((known_at, Analysis(**head, thesis=call["text"], outcome=outcome)))
            self._analysed_through = cutoff
        known = (analysis for known_at, analysis in self._analyses if known_at <= cutoff)
        return sorted(known, key=attrgetter("date", "ticker"), reverse=True)

    def _measured(self, entries: dict[int, LogEntry]) -> pa.Table:
        decisions = rows_of(entries.values())
        places = np.array(list(entries), int)
        returns = with_column(self.opportunities.returns.take(places), "rating", decisions["rating"])
        direction = directions(decisions["rating"])
        won = has_won(direction, numbers(returns["raw_return"]), numbers(returns["alpha"]), self._win_measure)
        contexts = self.opportunities.contexts.take(places)
        tables = {
            DECISION_ENTRIES.name: decisions,
            REALIZED_RETURNS.name: with_column(returns, "won", pa.array(won, mask=direction == 0)),
            MARKET_CONTEXTS.name: with_column(contexts, "thesis_basis", thesis_bases(decisions["text"])),
            REFLECTIONS.name: REFLECTIONS.schema.empty_table(),
        }
        columns = dict.fromkeys([*sample.COLUMNS, *columns_needed(self._win_measure), *_FOR_REFLECTIONS])
        return join_calls(
            lambda spec, names: tables[spec.name].select(list(dict.fromkeys(names))), list(columns)
        )


class Recollection:
    """An arm's memory at one cutoff. It gives the same answers however late it is asked."""

    def __init__(self, memory: ArmMemory, cutoff: int) -> None:
        self._memory = memory
        self._cutoff = cutoff
        self._settings = memory.home.settings
        self._markets = memory.opportunities.markets
        self._drafts = Drafts(memory.home, self._markets, self._conduct_with)

    def check(self, draft: pa.Table) -> Check:
        return self._drafts.check(self._findings, draft, self._cutoff)

    def past_context(self, ticker: str) -> str:
        limits = self._settings.decision_log
        same = islice((one for one in self._analyses if one.ticker == ticker), limits.same_ticker)
        others = islice(self._others_than(ticker), limits.cross_ticker)
        return write_context(ticker, list(same), list(others), limits.max_context_chars)

    def lessons(self, ticker: str) -> str:
        cutoff = self._cutoff
        market = self._markets.indicators_of(ticker).context(ticker, cutoff)
        history = self._memory.lessons_of(self._calls, cutoff)
        ranked = ranked_lessons(history, history.at(cutoff), market, self._memory.weights, cutoff)
        proven = (with_proof(lesson, self._findings) for lesson in ranked)
        advice = Advice(
            market, proven, self._findings, self._drafts.in_market(self._findings, ticker, cutoff)
        )
        return write_section(ticker, advice, self._settings.review_agent).text

    def _others_than(self, ticker: str) -> Iterator[Analysis]:
        return (replace(one, thesis="") for one in self._analyses if one.ticker != ticker)

    def _conduct_with(self, draft: pa.Table) -> Behaviour:
        own = Behaviour.of(unresolved(draft))
        earlier = self._closed.conduct
        return Behaviour.joined(earlier.take(earlier.bearing_on(own)), own)

    @cached_property
    def _calls(self) -> pa.Table:
        return self._memory.calls_at(self._cutoff)

    @cached_property
    def _closed(self) -> ClosedCalls:
        return ClosedCalls(self._memory.home, given=self._calls, markets=self._markets)

    @cached_property
    def _findings(self) -> list[Finding]:
        return self._memory.findings_of(self._closed, self._cutoff) if len(self._closed) else []

    @cached_property
    def _analyses(self) -> list[Analysis]:
        return self._memory.analyses_of(self._calls, self._closed, self._cutoff)
