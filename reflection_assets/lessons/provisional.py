"""What a recorded close means for the lessons, before a run has replayed it."""

from collections.abc import Callable
from dataclasses import dataclass, field, replace

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from reflection_assets.calls.stored import join_calls
from reflection_assets.decisions.closes import RecordedClose, with_closes
from reflection_assets.decisions.lookup import part_of
from reflection_assets.domain.calendars import calendar_of
from reflection_assets.domain.clock import seconds
from reflection_assets.domain.keys import keys_of
from reflection_assets.domain.ratings import directions
from reflection_assets.domain.terms import Reason
from reflection_assets.home import Home
from reflection_assets.lessons.evidence import Outcomes, columns_needed, evidence_in, evidence_of
from reflection_assets.lessons.history import History
from reflection_assets.lessons.updates import Learner, LessonState, count_harmful, count_helpful
from reflection_assets.outcomes.contexts.market import MarketIndicators
from reflection_assets.outcomes.contexts.step import contexts_of
from reflection_assets.outcomes.returns.measure import has_won, measure
from reflection_assets.outcomes.returns.pending import FeedStatus
from reflection_assets.outcomes.returns.session_grid import Benchmark
from reflection_assets.storage.arrays import instants
from reflection_assets.storage.schemas.decisions import DECISION_ENTRIES
from reflection_assets.storage.schemas.market import MARKET_CONTEXTS, REALIZED_RETURNS
from reflection_assets.storage.schemas.reflections import REFLECTIONS
from reflection_assets.storage.state import StateFile


@dataclass(frozen=True)
class ReplayedCloses:
    """The recorded closes that `lesson_events` has taken in."""

    ids: list[str] = field(default_factory=list)


def replayed_closes(home: Home) -> StateFile[ReplayedCloses]:
    return home.warehouse.state("replayed_closes", ReplayedCloses)


@dataclass(frozen=True)
class Correction:
    """The real outcome, and the one from the default window that the memory already counts, if any."""

    real: Outcomes
    replaced: Outcomes

    def apply(self, standing: LessonState, history: History, learner: Learner, cutoff: int) -> LessonState:
        """Takes the replaced outcome out and puts the real one in, each only if `cutoff` knew it."""
        real = self.real[self.real.known_at <= cutoff]
        replaced = self.replaced[self.replaced.known_at <= cutoff]
        active_then = history.at(self.real.decided_at.item()).active
        moves = learner.moves(real, active_then).plus(learner.moves(replaced, active_then), times=-1)
        helpful = np.maximum(standing.helpful - count_helpful(replaced), 0)
        harmful = np.maximum(standing.harmful - count_harmful(replaced), 0)
        return learner.learn(replace(standing, helpful=helpful, harmful=harmful), real, moves)


def correction_for(
    home: Home, close: RecordedClose, decision: pa.Table, indicators_of: Callable[[str], MarketIndicators]
) -> Correction | None:
    """`decision` is the close's row of `decision_entries`. None if it teaches nothing."""
    decision = with_closes(decision, [close])
    tables = {
        DECISION_ENTRIES.name: decision,
        REALIZED_RETURNS.name: _real_return(home, close, decision, indicators_of),
        MARKET_CONTEXTS.name: contexts_of(decision, indicators_of(close.ticker), seconds(home.now())),
        REFLECTIONS.name: REFLECTIONS.schema.empty_table(),
    }
    win_measure = home.settings.review_agent.win_measure
    call = join_calls(lambda spec, names: tables[spec.name].select(names), columns_needed(win_measure))
    real = evidence_of(call, win_measure)
    counted = evidence_in(home, part_of(keys_of(decision)[0]))
    replaced = counted.filter(pc.equal(counted["decision_id"], close.decision_id))
    return Correction(Outcomes.of(real), Outcomes.of(replaced)) if real.num_rows else None


def _real_return(
    home: Home, close: RecordedClose, decision: pa.Table, indicators_of: Callable[[str], MarketIndicators]
) -> pa.Table:
    def benchmark_named(name: str) -> Benchmark:
        return Benchmark(name, indicators_of(name).bars, home.settings.prices.vouched)

    # These bars hold no highs and lows, which a target or a stop would need.
    levelless = DECISION_ENTRIES.build(
        {name: decision[name] for name in decision.column_names if name not in ("target", "stop")}
    )
    bars = indicators_of(close.ticker).bars
    measured = measure(
        levelless, bars, benchmark_named, FeedStatus({}, 0, 0), home.settings, seconds(home.now())
    )
    if measured.rows["reason"][0].as_py() in (None, Reason.SUSPECT):
        return measured.rows
    # The benchmark's close is not in yet. Until it is, the fills alone tell a win from a loss.
    assert close.entry and close.exit_price
    move = np.array([close.exit_price / close.entry - 1])
    known_at = min(calendar_of(close.ticker).closes[close.exit_date], close.recorded_at)
    return REALIZED_RETURNS.build(
        {name: decision[name] for name in ("decision_id", "rating")}
        | {"known_at": instants(np.array([known_at])), "raw_return": move, "alpha": move}
        | {"won": has_won(directions(decision["rating"]), move, move, "return")}
    )
