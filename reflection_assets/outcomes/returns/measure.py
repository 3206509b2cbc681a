"""Measures decisions against prices. Pure arithmetic: no files, and the clock is passed in."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass

import numpy as np
import pyarrow as pa

from reflection_assets.config.settings import Settings
from reflection_assets.domain.actions import Delisting
from reflection_assets.domain.clock import NEVER
from reflection_assets.domain.terms import NoAlpha
from reflection_assets.outcomes.returns.dividends import Dividends
from reflection_assets.outcomes.returns.fills import WithFills, with_fills
from reflection_assets.outcomes.returns.levels import Levels
from reflection_assets.outcomes.returns.pending import FeedStatus, pending_columns
from reflection_assets.outcomes.returns.placement import Placement
from reflection_assets.outcomes.returns.results import currencies, extreme_moves, profits, r_multiples
from reflection_assets.outcomes.returns.session_grid import Benchmark
from reflection_assets.outcomes.returns.windows import Window, measure_window
from reflection_assets.prices.bars import Bars
from reflection_assets.storage.arrays import dates, flags, instants, labels
from reflection_assets.storage.schemas.decisions import DECISION_HEAD
from reflection_assets.storage.schemas.market import realized_returns_with

DECISION_COLUMNS = [
    *(column.name for column in DECISION_HEAD),
    *("time", "holding_days", "logged_days", "exit_date", "entry", "exit_price", "target", "stop"),
    *("size", "fees", "exit_time", "currency", "trade_key"),
    *("instrument", "multiplier", "split_ratio", "stated_pnl", "checked_by", "held_back"),
]


@dataclass(frozen=True)
class Measured:
    """The rows for some decisions, and for how long each stays true."""

    rows: pa.Table  # of `realized_returns`
    changes_at: np.ndarray  # (decisions,) the second at which the row's next window closes, or NEVER


def has_won(direction: np.ndarray, raw_return: np.ndarray, alpha: np.ndarray, win_measure: str) -> np.ndarray:
    """Flag the calls whose `win_measure` went their way. The return stands in where there is no alpha.

    A flat result is no win, and neither is the rounding noise of a rescaled history.
    """
    move = np.where(np.isnan(alpha), raw_return, alpha) if win_measure == "alpha" else raw_return
    return direction * move > 1e-12


def measure(
    decisions: pa.Table,
    bars: Bars,
    benchmark_named: Callable[[str], Benchmark],
    feed: FeedStatus,
    settings: Settings,
    now: int,
    delistings: Mapping[str, Delisting],
) -> Measured:
    """Return the rows of `realized_returns` for the decisions of one bucket, as of the second `now`.

    It places them on their sessions, and measures each from entry to exit: by closes, and then by fills where
    there are any. The extra horizons are measured by closes alone.
    """
    placed = Placement(decisions, bars, benchmark_named, settings, delistings)
    dividends = Dividends(placed)
    by_closes = measure_window(placed, dividends, placed.exit_session, now, by_fills=placed.is_filled)
    filled = with_fills(placed, dividends, by_closes, now)
    window = filled.window
    has_own_bars = window.resolved & ~filled.on_namesakes_bars & ~placed.is_contract
    # A trade is known at its exit time, and its alpha only at that session's close.
    alpha_waits = placed.has_exit_time & (by_closes.known_at > window.known_at)
    has_late_alpha = alpha_waits & window.resolved & ~np.isnan(window.alpha)
    columns = {
        **{column.name: decisions[column.name] for column in DECISION_HEAD},
        **{name: decisions[name] for name in ("instrument", "multiplier")},
        **pending_columns(placed, window, feed, now),
        **_result_columns(placed, window, has_own_bars, settings.review_agent.win_measure),
        "no_alpha": _why_no_alpha(placed, filled),
        "alpha_known_at": instants(by_closes.known_at, has_late_alpha),
    }
    next_due = np.where(alpha_waits & ~by_closes.has_closed, by_closes.known_at, NEVER)
    changes_at = np.where(window.has_closed, next_due, window.known_at)
    last_closed = placed.exit_session
    for sessions in settings.returns.extra_horizons:
        extra = measure_window(placed, dividends, placed.entry_session + sessions, now)
        pending = ~(has_own_bars & extra.resolved)
        columns[f"return_{sessions}d"] = pa.array(extra.raw_return, mask=pending)
        lacks_alpha = pending | ~placed.has_alpha
        columns[f"alpha_{sessions}d"] = pa.array(extra.alpha, mask=lacks_alpha)
        columns[f"benchmark_return_{sessions}d"] = pa.array(extra.benchmark.growth - 1, mask=lacks_alpha)
        changes_at = np.minimum(changes_at, np.where(extra.has_closed, NEVER, extra.known_at))
        last_closed = np.where(pending, last_closed, np.maximum(last_closed, placed.entry_session + sessions))
    levels = Levels(placed, has_own_bars)
    columns |= {"first_hit": levels.first_hits(), **levels.target_columns(last_closed)}
    return Measured(realized_returns_with(settings.returns.extra_horizons).build(columns), changes_at)


def _why_no_alpha(placed: Placement, filled: WithFills) -> pa.Array:
    """Return the column `no_alpha`: the reason why a resolved decision has none, and otherwise null."""
    window = filled.window
    first_that_holds = {
        None: ~window.resolved | ~np.isnan(window.alpha),
        NoAlpha.CONTRACT.value: placed.is_contract,
        NoAlpha.NAMESAKE.value: filled.on_namesakes_bars,
        NoAlpha.BY_RETURN.value: ~placed.has_alpha,
        NoAlpha.HOURS.value: filled.outside_closes,
        NoAlpha.DIVIDENDS.value: filled.lacks_dividends,
        NoAlpha.NO_PRICES.value: window.resolved,
    }
    codes = np.select(list(first_that_holds.values()), range(len(first_that_holds)))
    return labels(codes, list(first_that_holds))


def _result_columns(
    placed: Placement, window: Window, has_own_bars: np.ndarray, win_measure: str
) -> dict[str, pa.Array]:
    """Return the columns that hold each decision's result, which are null while it is pending.

    `has_own_bars` flags the resolved decisions whose bars are prices of the very thing that was traded.
    """
    resolved = window.resolved
    # What decides a win is known with the result: an alpha that comes later never does.
    alpha = np.where(placed.has_exit_time, np.nan, window.alpha)
    pnl = np.where(resolved, profits(placed, window), np.nan)
    won = np.where(np.isnan(pnl), has_won(placed.direction, window.raw_return, alpha, win_measure), pnl > 0)
    worst_move, best_move = extreme_moves(placed, window, has_own_bars)
    figures = {
        "pnl": pnl,
        "r_multiple": r_multiples(placed, window, pnl),
        "worst_move": worst_move,
        "best_move": best_move,
        "holding_days": placed.exit_session - placed.entry_session,
        "raw_return": window.raw_return,
        "benchmark_return": window.benchmark.growth - 1,
        "alpha": window.alpha,
        "entry_price": window.stock.entry_price,
        "exit_price": window.stock.exit_price,
        "benchmark_entry_price": window.benchmark.entry_price,
        "benchmark_exit_price": window.benchmark.exit_price,
    }
    return {
        **{name: pa.array(values, mask=~resolved | np.isnan(values)) for name, values in figures.items()},
        "status": labels(resolved.view(np.int8), ["pending", "resolved"]),
        "due_at": instants(window.known_at, ~resolved & ~placed.is_open),
        "is_trade": pa.array(placed.is_filled),
        "currency": currencies(placed, pnl),
        "fees_known": pa.array(flags(placed.decisions["fees"].is_valid()), mask=np.isnan(pnl)),
        "entry_date": dates(window.entry_day, resolved),
        "exit_date": dates(window.exit_day, resolved),
        "known_at": instants(window.known_at, resolved),
        "benchmark": labels(placed.benchmark_code, [benchmark.ticker for benchmark in placed.benchmarks]),
        "won": pa.array(won, mask=~resolved | (placed.direction == 0)),
    }
