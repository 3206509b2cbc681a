"""What each scored call came to at a horizon: as it was held, or after a fixed number of sessions."""

import polars as pl
from polars import col

from reflection_assets.calls.frame import IS_SCORED
from reflection_assets.config.settings import Settings
from reflection_assets.domain.terms import BASIS_POINT
from reflection_assets.outcomes.returns.measure import has_won
from reflection_assets.stats.blocks import block_of, block_weeks

_CARRIED = ["source", "date", "known_at", "conviction", "move", "has_copies", "direction", "fees_known"]


def at_horizon(scored: pl.DataFrame, settings: Settings, sessions: int | None = None) -> pl.DataFrame:
    """Return a row for each of some scored calls, with figures in its direction.

    Without `sessions`, each call counts as it was held.

    block                 Its block of time, which is long enough for this horizon.
    won, alpha            Null, like all that follows, where the call has no result at this horizon.
    return                Its return after costs, which are its fees or else `returns.cost_bps`.
    alpha_after_costs     Its alpha after the same costs.
    alpha_after_beta      Its return beyond its beta times the benchmark's return.
    reached_target        Whether it reached its target within the horizon. Null where the bars cannot tell.
    sessions_to_target    How long that took.
    pnl, currency         Null but for a call as it was held.

    A few columns of the frame of calls are carried along.
    """
    if sessions not in (None, settings.returns.holding_days):
        scored = _held_for(scored, sessions, settings.review_agent.win_measure)
    fees = col("fees") / col("stake")
    cost = pl.when(fees.is_finite()).then(fees).otherwise(settings.returns.cost_bps * BASIS_POINT)
    can_tell = col("target_reached").is_not_null() & IS_SCORED
    is_reached = pl.when(can_tell).then((col("sessions_to_target") <= col("holding_days")).fill_null(False))
    direction = col("direction")
    return scored.select(
        *_CARRIED,
        "won",
        "pnl",
        "currency",
        (direction * col("raw_return") - cost).alias("return"),
        block=block_of(col("date"), block_weeks(scored["holding_days"])),
        alpha=direction * col("alpha"),
        alpha_after_costs=direction * col("alpha") - cost,
        alpha_after_beta=direction * (col("alpha") + (1 - col("beta")) * col("benchmark_return")),
        reached_target=is_reached,
        sessions_to_target=pl.when(is_reached).then("sessions_to_target"),
    )


def _held_for(scored: pl.DataFrame, sessions: int, win_measure: str) -> pl.DataFrame:
    """Return the calls as if each had been held for so many sessions."""
    raw_return, alpha = scored[f"return_{sessions}d"], scored[f"alpha_{sessions}d"]
    won = has_won(scored["direction"].to_numpy(), raw_return.to_numpy(), alpha.to_numpy(), win_measure)
    return scored.with_columns(
        raw_return=raw_return,
        alpha=alpha,
        benchmark_return=f"benchmark_return_{sessions}d",
        won=pl.when(raw_return.is_not_null()).then(pl.Series(won)),
        holding_days=sessions,
        pnl=pl.lit(None, pl.Float64),
    )
