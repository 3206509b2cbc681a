"""What a recorded close means for the lessons, before a run has replayed it."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from reflection_assets.decisions.closes import RecordedClose, with_closes
from reflection_assets.decisions.lookup import part_of
from reflection_assets.domain.calendars import calendar_of
from reflection_assets.domain.clock import seconds
from reflection_assets.domain.keys import keys_of
from reflection_assets.domain.ratings import directions
from reflection_assets.domain.terms import Reason
from reflection_assets.home import Home
from reflection_assets.lessons.evidence import Evidence, evidence_rows, read_part_evidence
from reflection_assets.lessons.history import History
from reflection_assets.lessons.learning import Rules, Standing, tallies
from reflection_assets.outcomes.contexts.step import Charts, contexts_of
from reflection_assets.outcomes.returns.measure import has_won, measure
from reflection_assets.outcomes.returns.pending import FeedStatus
from reflection_assets.outcomes.returns.session_grid import Benchmark
from reflection_assets.storage.arrays import instants
from reflection_assets.storage.schemas.decisions import DECISION_ENTRIES
from reflection_assets.storage.schemas.market import REALIZED_RETURNS
from reflection_assets.storage.schemas.reflections import REFLECTIONS


@dataclass(frozen=True)
class Correction:
    """The real outcome, and the one from the default window that the memory already counts, if any."""

    real: Evidence
    replaced: Evidence


def correction_for(
    home: Home, close: RecordedClose, decision: pa.Table, charts_of: Callable[[str], Charts]
) -> Correction:
    settings, ticker, now = home.settings, close.ticker, seconds(home.now())
    decision = with_closes(decision, [close])
    levelless = DECISION_ENTRIES.build(
        {name: decision[name] for name in decision.column_names if name not in ("target", "stop")}
    )

    def benchmark_named(name: str) -> Benchmark:
        return Benchmark(name, charts_of(name).bars, settings.prices.vouched)

    returns = measure(
        levelless, charts_of(ticker).bars, benchmark_named, FeedStatus({}, 0, 0), settings, now
    ).rows
    if returns["reason"][0].as_py() not in (None, Reason.SUSPECT):
        # The benchmark's close is not in yet. Until it is, the fills alone tell a win from a loss.
        assert close.entry and close.exit_price
        move = np.array([close.exit_price / close.entry - 1])
        known_at = min(calendar_of(ticker).closes[close.exit_date], close.recorded_at)
        returns = REALIZED_RETURNS.build(
            {name: returns[name] for name in ("decision_id", "ticker", "date", "rating")}
            | {"known_at": instants(np.array([known_at])), "raw_return": move, "alpha": move}
            | {"won": has_won(directions(decision["rating"]), move, move, "return")}
        )
    contexts = contexts_of(decision, charts_of(ticker), now)
    real = evidence_rows(returns, contexts, REFLECTIONS.from_rows([{}]), settings.review_agent.win_measure)
    counted = read_part_evidence(home, part_of(keys_of(decision)[0]))
    replaced = counted.filter(pc.equal(counted["decision_id"], close.decision_id))
    return Correction(Evidence.of(real), Evidence.of(replaced))


def corrected(
    standing: Standing, correction: Correction, history: History, rules: Rules, cutoff: int
) -> Standing:
    real, replaced = (
        outcomes[outcomes.known_at <= cutoff] for outcomes in (correction.real, correction.replaced)
    )
    if not len(correction.real):
        return standing
    active_then = history.at(int(correction.real.decided_at[0])).active
    helpful, harmful = tallies(replaced)
    undone = Standing(
        standing.learned,
        standing.active,
        standing.confidence,
        np.maximum(standing.helpful - helpful, 0),
        np.maximum(standing.harmful - harmful, 0),
    )
    return rules.learn(undone, real, rules.moves(real, active_then) - rules.moves(replaced, active_then))
