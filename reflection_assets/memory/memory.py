"""The lesson memory for a long-lived reader: kept in memory, and current with the files."""

import threading
from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from reflection_assets.decisions.closes import RecordedClose, closes_journal
from reflection_assets.decisions.log.logbook import Logbook
from reflection_assets.domain.setups import SETUPS, setup_code
from reflection_assets.domain.terms import Regime
from reflection_assets.findings.history import Finding
from reflection_assets.findings.live import LiveFindings
from reflection_assets.home import Home
from reflection_assets.lessons.catalog import SIMILARITY
from reflection_assets.lessons.evidence import all_evidence
from reflection_assets.lessons.history import History, Lesson, read_history
from reflection_assets.lessons.markets import MARKET_ROW, Market
from reflection_assets.lessons.proof import with_proof
from reflection_assets.lessons.provisional import Correction, correction_for, replayed_closes
from reflection_assets.lessons.ranking import (
    best_evidenced,
    best_scored,
    ranking_weights,
    scores_of,
    worth_showing,
)
from reflection_assets.lessons.replay import replay
from reflection_assets.lessons.updates import Learner, LessonState
from reflection_assets.outcomes.contexts.live import LiveMarkets
from reflection_assets.outcomes.contexts.market import MarketContext
from reflection_assets.storage.disk import file_stamp
from reflection_assets.storage.schemas.lessons import LESSON_EVENTS
from reflection_assets.storage.watch import TableWatch


@dataclass(frozen=True)
class Advice:
    market: MarketContext
    lessons: Iterator[Lesson]  # best first
    findings: list[Finding]  # that stand, the costliest first
    findings_in_market: list[Finding]  # those of them that speak of the ticker as it stands


def ranked_lessons(
    history: History, standing: LessonState, context: MarketContext, weights: np.ndarray, cutoff: int
) -> Iterator[Lesson]:
    """The lessons that match a market or, without recent prices, the best evidenced."""
    if context.bar_date is None:
        return (history.lesson(row, standing, cutoff) for row in best_evidenced(standing))
    market = MARKET_ROW[Market(SETUPS[setup_code(context.rsi, context.trend)], Regime(context.regime))]
    scores = scores_of(standing, weights[market])
    return (
        history.lesson(row, standing, cutoff, float(SIMILARITY[market, row]), float(scores[row]))
        for row in best_scored(standing, scores)
    )


class Memory:
    """Answers with what was known at a cutoff, recorded closes included. Threads may share one."""

    _history: History  # read on first use

    def __init__(self, home: Home, logbook: Logbook) -> None:
        self._home = home
        self._logbook = logbook
        self._guard = threading.RLock()
        self._weights = ranking_weights(home.settings.review_agent)
        self._learner = Learner(home.settings.review_agent)
        self._markets = LiveMarkets(home)
        self.findings = LiveFindings(home, logbook, self._markets)
        self._events = TableWatch(home.warehouse.table(LESSON_EVENTS))
        self._events_read: dict[str, str] | None = None  # each "_read" holds the signatures of what is loaded
        self._of_source: dict[str, History] = {}
        self._journal = closes_journal(home)
        self._replayed = replayed_closes(home)
        self._closes_read: list[str] | None = None
        self._journal_offset = 0
        self._closes: dict[str, RecordedClose] = {}  # the last of each decision
        self._corrections: dict[str, Correction] = {}  # by the id of a close
        self._last_standing: dict[int, LessonState] = {}  # under the number of changes that it had seen

    def advice(self, ticker: str, cutoff: int, source: str | None = None) -> Advice:
        """With a `source`, what its calls alone have taught."""
        context = self._markets.indicators_of(ticker).context(ticker, cutoff)
        findings = self.findings.standing(cutoff, source)
        lessons = self._ranked(context, cutoff, source)
        proven = (with_proof(lesson, findings) for lesson in lessons)
        return Advice(context, proven, findings, self.findings.in_market(findings, ticker, cutoff))

    def similar_lessons(self, ticker: str, cutoff: int) -> Iterator[Lesson]:
        context = self._markets.indicators_of(ticker).context(ticker, cutoff)
        findings = self.findings.standing(cutoff)
        return (with_proof(lesson, findings) for lesson in self._ranked(context, cutoff, None))

    def lessons(self, cutoff: int, *, everything: bool) -> list[Lesson]:
        """Those that can reach a prompt, or all that were learned."""
        history, standing = self._at(cutoff)
        findings = self.findings.standing(cutoff)
        chosen = standing.learned if everything else worth_showing(standing)
        return [with_proof(lesson, findings) for lesson in history.lessons(standing, cutoff, chosen)]

    def _ranked(self, context: MarketContext, cutoff: int, source: str | None) -> Iterator[Lesson]:
        history, standing = self._at(cutoff) if source is None else self._of_one_source(source, cutoff)
        return ranked_lessons(history, standing, context, self._weights, cutoff)

    def _of_one_source(self, source: str, cutoff: int) -> tuple[History, LessonState]:
        with self._guard:
            self._refresh()
            if source not in self._of_source:
                events = replay(all_evidence(self._home, source), self._learner, read_history(self._home, []))
                self._of_source[source] = History(events, self._home.settings.review_agent.win_measure)
            return self._of_source[source], self._of_source[source].at(cutoff)

    def _at(self, cutoff: int) -> tuple[History, LessonState]:
        with self._guard:
            self._refresh()
            changes = int(self._history.closes_seen(cutoff))
            for correction in self._corrections.values():
                known_at = [*correction.real.known_at, *correction.replaced.known_at]
                changes += sum(moment <= cutoff for moment in known_at)
            if changes not in self._last_standing:
                standing = self._history.at(cutoff)
                for correction in self._corrections.values():
                    standing = correction.apply(standing, self._history, self._learner, cutoff)
                self._last_standing = {changes: standing}
            return self._history, self._last_standing[changes]

    def _refresh(self) -> None:
        events = self._events.versions()
        if events is not self._events_read:
            self._history = read_history(self._home)
            self._events_read = events
            self._of_source = {}
            self._corrections = {}
            self._closes_read = None
        closes = [file_stamp(self._journal.path), file_stamp(self._replayed.path)]
        if closes != self._closes_read:
            self._corrections = self._read_corrections()
            self._closes_read = closes
            self._last_standing = {}

    def _read_corrections(self) -> dict[str, Correction]:
        records, self._journal_offset = self._journal.read_from(self._journal_offset)
        self._closes |= {record["decision_id"]: RecordedClose(**record) for record in records}
        replayed = set(self._replayed.load().ids if self._closes else [])
        waiting = [close for close in self._closes.values() if close.id not in replayed]
        found = {close.id: self._corrections.get(close.id) or self._correction(close) for close in waiting}
        return {close_id: correction for close_id, correction in found.items() if correction}

    def _correction(self, close: RecordedClose) -> Correction | None:
        decision = self._logbook.find_closed(close)
        if close.exit_price is None or not decision.num_rows:
            return None
        return correction_for(self._home, close, decision, self._markets.indicators_of)
