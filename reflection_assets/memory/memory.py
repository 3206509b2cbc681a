"""The memory: what a frame of calls has taught, as of any moment.

There is one kind. A home's memory reads what the steps have stored, and the memory of one source or of a
replay learns the same from its own calls.
"""

from collections.abc import Callable, Iterator
from dataclasses import dataclass

import pyarrow as pa

from reflection_assets.calls.behaviour import Behaviour
from reflection_assets.domain.setups import SETUPS, setup_code
from reflection_assets.domain.terms import Regime
from reflection_assets.findings.history import Finding, FindingHistory
from reflection_assets.home import Home
from reflection_assets.lessons import ranking
from reflection_assets.lessons.catalog import SIMILARITY
from reflection_assets.lessons.history import Lesson, LessonHistory
from reflection_assets.lessons.markets import MARKET_ROW, Market
from reflection_assets.lessons.proof import with_proof
from reflection_assets.memory.check import Check, check_call, no_evidence
from reflection_assets.memory.drafts import Drafts
from reflection_assets.outcomes.contexts.live import LiveMarkets
from reflection_assets.outcomes.contexts.market import MarketContext


@dataclass(frozen=True)
class Advice:
    """What the memory has to say about one ticker at one moment."""

    market: MarketContext
    lessons: Iterator[Lesson]  # best first
    findings: list[Finding]  # that stand, the costliest first
    findings_in_market: list[Finding]  # those of them that speak of the ticker as it stands


class Memory:
    """Answers with what was known at a cutoff, in seconds. Threads may share one.

    The three functions give what is known now, and are called only when an answer needs them.
    """

    def __init__(
        self,
        home: Home,
        markets: LiveMarkets,
        behaviour: Callable[[], Behaviour],
        findings: Callable[[], FindingHistory],
        lessons: Callable[[], LessonHistory],
    ) -> None:
        self._markets = markets
        self._drafts = Drafts(home, markets, behaviour)
        self._findings = findings
        self._lessons = lessons
        self._weights = ranking.ranking_weights(home.settings.review_agent)

    def standing(self, cutoff: int) -> list[Finding]:
        """Return the findings that stood, the costliest first."""
        return self._findings().standing(cutoff)

    def check(self, draft: pa.Table, cutoff: int) -> Check:
        """Set a call that is not made yet, as a row of `decision_entries`, against the findings."""
        standing = self.standing(cutoff)
        if not standing:
            return no_evidence()
        return check_call(standing, self._drafts.facts(draft, cutoff, [finding.rule for finding in standing]))

    def findings_in_market(self, ticker: str, cutoff: int) -> list[Finding]:
        """Return the standing findings that speak of the ticker as it stands, for either side."""
        return self._drafts.findings_in_market(ticker, cutoff, self.standing(cutoff))

    def advice(self, ticker: str, cutoff: int) -> Advice:
        """Return all that a prompt about the ticker may be told."""
        market = self._markets.indicators_of(ticker).context(ticker, cutoff)
        lessons = self._ranked(market, cutoff)
        return Advice(market, lessons, self.standing(cutoff), self.findings_in_market(ticker, cutoff))

    def similar_lessons(self, ticker: str, cutoff: int) -> Iterator[Lesson]:
        """Return the lessons that match the ticker's market, the best first."""
        return self._ranked(self._markets.indicators_of(ticker).context(ticker, cutoff), cutoff)

    def lessons(self, cutoff: int, *, everything: bool) -> list[Lesson]:
        """Return the lessons that can reach a prompt, or all that were learned."""
        history = self._lessons()
        state = history.at(cutoff)
        chosen = state.learned if everything else ranking.worth_showing(state)
        lessons = history.lessons(state, cutoff, chosen)
        return [with_proof(lesson, self.standing(cutoff)) for lesson in lessons]

    def _ranked(self, context: MarketContext, cutoff: int) -> Iterator[Lesson]:
        """Return the lessons that match a market or, without recent prices, the best evidenced."""
        history = self._lessons()
        state = history.at(cutoff)
        if context.bar_date is None:
            lessons = (history.lesson(row, state, cutoff) for row in ranking.best_evidenced(state))
        else:
            setup = SETUPS[setup_code(context.rsi, context.trend)]
            market = MARKET_ROW[Market(setup, Regime(context.regime))]
            scores = ranking.scores_of(state, self._weights[market])
            lessons = (
                history.lesson(row, state, cutoff, float(SIMILARITY[market, row]), float(scores[row]))
                for row in ranking.best_scored(state, scores)
            )
        standing = self.standing(cutoff)
        return (with_proof(lesson, standing) for lesson in lessons)
