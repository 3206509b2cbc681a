"""What one arm of a replay remembers: what a home with its calls would say, without the files."""

from dataclasses import replace
from functools import cache, cached_property
from itertools import islice
from operator import attrgetter

import numpy as np
import polars as pl
import pyarrow as pa
from polars import col

from reflection_assets.calls.behaviour import Behaviour
from reflection_assets.calls.entry_facts import FEATURE_COLUMNS
from reflection_assets.calls.frame import as_frame, as_of, stored_columns
from reflection_assets.calls.stored import as_arrow, join_unstored
from reflection_assets.decisions.log.format import LogEntry, Outcome
from reflection_assets.decisions.log.rows import rows_of
from reflection_assets.domain.ratings import directions
from reflection_assets.findings.events import FindingEvents
from reflection_assets.findings.history import FindingHistory
from reflection_assets.findings.lifecycle import SearchResult, search_through_time
from reflection_assets.findings.sample import ClosedCalls, Sample
from reflection_assets.home import Home
from reflection_assets.lessons.evidence import EVIDENCE_COLUMNS, evidence_of
from reflection_assets.lessons.history import LessonHistory
from reflection_assets.lessons.replay import replayed_from
from reflection_assets.memory.check import Check
from reflection_assets.memory.memory import Memory
from reflection_assets.memory.past_context import write_context
from reflection_assets.memory.past_index import Analysis
from reflection_assets.memory.section import write_section
from reflection_assets.outcomes.contexts.thesis_basis import thesis_bases
from reflection_assets.outcomes.contexts.thesis_horizon import thesis_horizons
from reflection_assets.outcomes.returns.measure import has_won
from reflection_assets.reflection.by_rule import rule_texts
from reflection_assets.replays.opportunities import Opportunities
from reflection_assets.storage.arrays import numbers, with_column
from reflection_assets.storage.schemas.decisions import DECISION_ENTRIES
from reflection_assets.storage.schemas.lessons import LESSON_EVENTS
from reflection_assets.storage.schemas.market import MARKET_CONTEXTS, REALIZED_RETURNS

_FOR_REFLECTIONS = ["benchmark", "first_hit", "r_multiple", "thesis_horizon"]


class ArmMemory:
    """The calls that one arm has made so far, and the searches and lessons that came of them."""

    def __init__(self, home: Home, opportunities: Opportunities) -> None:
        self.home = home
        self.opportunities = opportunities
        self.searches: list[SearchResult] = []
        self.win_measure = home.settings.review_agent.win_measure
        self.lessons = LessonHistory(LESSON_EVENTS.no_rows, self.win_measure)
        self.learned_through = 0
        self.analyses: dict[str, Analysis] = {}  # by decision id
        self._new: dict[int, LogEntry] = {}
        self._calls = self._measured({})

    def remember(self, place: int, entry: LogEntry) -> None:
        """Take in the arm's call on the opportunity at this place."""
        self._new[place] = entry

    def calls_before(self, cutoff: int) -> pl.DataFrame:
        """Return the frame of the calls that were made before the cutoff, as they stood then."""
        if self._new:
            self._calls = pl.concat([self._calls, self._measured(self._new)]).sort("place")
            self._new = {}
        return as_of(self._calls.filter(col("decided_at") < cutoff), cutoff)

    def _measured(self, entries: dict[int, LogEntry]) -> pl.DataFrame:
        """Return the frame of some calls. Each opportunity was measured once, as a Buy."""
        decisions = rows_of(entries.values())
        places = np.array(list(entries), int)
        returns = with_column(self.opportunities.returns.take(places), "rating", decisions["rating"])
        sides = directions(decisions["rating"])
        won = has_won(sides, numbers(returns["raw_return"]), numbers(returns["alpha"]), self.win_measure)
        contexts = self.opportunities.contexts.take(places)
        contexts = with_column(contexts, "thesis_horizon", thesis_horizons(decisions["text"]))
        tables = {
            DECISION_ENTRIES: decisions,
            REALIZED_RETURNS: with_column(returns, "won", pa.array(won)),
            MARKET_CONTEXTS: with_column(contexts, "thesis_basis", thesis_bases(decisions["text"])),
        }
        columns = [*stored_columns(self.home), *FEATURE_COLUMNS, *EVIDENCE_COLUMNS, *_FOR_REFLECTIONS]
        return as_frame(self.home, join_unstored(self.home, tables, columns)).with_columns(place=places)


class MemoryAtDate:
    """An arm's memory at one cutoff. It gives the same answers however late it is asked."""

    def __init__(self, arm: ArmMemory, cutoff: int) -> None:
        self._arm = arm
        self._home = arm.home
        self._cutoff = cutoff
        behaviour = cache(lambda: Behaviour(self._calls))
        markets = arm.opportunities.markets
        self._memory = Memory(arm.home, markets, behaviour, cache(self._findings), cache(self._lessons))

    def check(self, draft: pa.Table) -> Check:
        """Set a call that is not made yet against the arm's findings."""
        return self._memory.check(draft, self._cutoff)

    def section(self, ticker: str) -> str:
        """Return the findings and the lessons, as a prompt gets them."""
        advice = self._memory.advice(ticker, self._cutoff)
        return write_section(ticker, advice, self._home.settings.review_agent).text

    def past_context(self, ticker: str) -> str:
        """Return the block of past analyses, as a prompt gets it."""
        limits = self._home.settings.decision_log
        same = islice((one for one in self._analyses if one.ticker == ticker), limits.same_ticker)
        others = (replace(one, thesis="") for one in self._analyses if one.ticker != ticker)
        cross = islice(others, limits.cross_ticker)
        return write_context(ticker, list(same), list(cross), limits.max_context_chars)

    @cached_property
    def _calls(self) -> pl.DataFrame:
        """The arm's calls as they stood at the cutoff."""
        return self._arm.calls_before(self._cutoff)

    @cached_property
    def _searched(self) -> tuple[Sample, list[SearchResult]]:
        """The closed calls as the search takes them, and the searches that were made up to the cutoff."""
        sample = Sample(ClosedCalls(self._home, self._calls, self._arm.opportunities.markets))
        # No earlier call changes, so no earlier search does.
        if len(sample.moments) > len(self._arm.searches):
            self._arm.searches = search_through_time(sample, self._arm.searches)
        return sample, self._arm.searches[: len(sample.moments)]

    def _findings(self) -> FindingHistory:
        """Follow the findings from the last search on, since the earlier ones say nothing of this date."""
        sample, searches = self._searched
        last_search = max(sample.moments, default=0)
        return FindingHistory(FindingEvents(sample, searches, self._cutoff, last_search).events())

    def _lessons(self) -> LessonHistory:
        """Replay the outcomes that have become known since the arm last learned."""
        arm = self._arm
        if self._cutoff > arm.learned_through:
            evidence = evidence_of(self._home, self._calls)
            arm.lessons = replayed_from(self._home, arm.lessons.events, evidence, arm.learned_through + 1)
            arm.learned_through = self._cutoff
        return arm.lessons

    @cached_property
    def _analyses(self) -> list[Analysis]:
        """The closed calls, the newest first. Their reflections are written by rule, and so cost nothing."""
        analyses = self._arm.analyses
        closed = self._calls.drop_nulls("known_at")
        new = closed.filter(~col("decision_id").is_in(list(analyses)))
        if len(new):
            said = FindingEvents(*self._searched, self._cutoff, min(new["decided_at"])).finding_calls()
            said = said.select("decision_id", "finding_id", finding_kind="kind", finding_subject="subject")
            new = new.join(said, on="decision_id", how="left").with_columns(cited_alpha="alpha")
            for call, text in zip(new.to_dicts(), rule_texts(as_arrow(new)).to_pylist(), strict=True):
                outcome = Outcome(call["raw_return"], call["alpha"], call["holding_days"], text)
                head = {name: call[name] for name in ("decision_id", "date", "ticker", "rating")}
                analyses[call["decision_id"]] = Analysis(**head, thesis=call["text"], outcome=outcome)
        known = [analyses[decision_id] for decision_id in closed["decision_id"]]
        return sorted(known, key=attrgetter("date", "ticker"), reverse=True)
