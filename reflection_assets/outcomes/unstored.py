"""Measures decisions that are not stored, as the steps would, from the prices that a reader has in memory."""

import pyarrow as pa

from reflection_assets.domain.clock import seconds
from reflection_assets.home import Home
from reflection_assets.outcomes.contexts.live import LiveMarkets
from reflection_assets.outcomes.contexts.step import contexts_of
from reflection_assets.outcomes.returns.measure import measure
from reflection_assets.outcomes.returns.pending import FeedStatus
from reflection_assets.outcomes.returns.session_grid import Benchmark
from reflection_assets.reference.actions import actions_of
from reflection_assets.reference.benchmarks import settings_with_benchmarks
from reflection_assets.storage.schemas.decisions import DECISION_ENTRIES
from reflection_assets.storage.schemas.market import MARKET_CONTEXTS, REALIZED_RETURNS
from reflection_assets.storage.schemas.spec import TableSpec


def measure_unstored(home: Home, markets: LiveMarkets, decisions: pa.Table) -> dict[TableSpec, pa.Table]:
    """Return some decisions of one bucket, with their rows of `realized_returns` and `market_contexts`."""
    now = seconds(home.now())
    market = markets.indicators_of(decisions["ticker"][0].as_py())

    def benchmark_named(name: str) -> Benchmark:
        return Benchmark(name, markets.indicators_of(name).bars, home.settings.prices.vouched)

    # These bars hold no highs and lows, which a target or a stop would need.
    levelless = DECISION_ENTRIES.build(
        {name: decisions[name] for name in decisions.column_names if name not in ("target", "stop")}
    )
    settings, delistings = settings_with_benchmarks(home), actions_of(home).delisted_by(now)
    measured = measure(
        levelless, market.bars, benchmark_named, FeedStatus({}, 0, 0), settings, now, delistings
    )
    return {
        DECISION_ENTRIES: decisions,
        REALIZED_RETURNS: measured.rows,
        MARKET_CONTEXTS: contexts_of(decisions, market, now),
    }
