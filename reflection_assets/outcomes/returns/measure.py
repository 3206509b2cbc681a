"""Measures decisions against prices. Pure arithmetic: no files, and the clock is passed in."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass

import numpy as np
import pyarrow as pa

from reflection_assets.config.settings import Settings
from reflection_assets.domain.clock import NEVER
from reflection_assets.domain.exchanges import benchmark_of, exchange_of
from reflection_assets.domain.ratings import directions
from reflection_assets.outcomes.returns.levels import first_hits, split_factors
from reflection_assets.outcomes.returns.pending import FeedStatus, explain
from reflection_assets.outcomes.returns.session_grid import Benchmark, SessionGrid, enters_later
from reflection_assets.outcomes.returns.windows import Picks, Window, measure_window
from reflection_assets.prices.bars import Bars
from reflection_assets.storage.arrays import dates, factorize, instants, integers, labels, numbers
from reflection_assets.storage.schemas.decisions import DECISION_HEAD
from reflection_assets.storage.schemas.market import realized_returns_with

DECISION_COLUMNS = [
    *(column.name for column in DECISION_HEAD),
    *("time", "holding_days", "logged_days", "exit_date", "entry", "exit_price", "target", "stop"),
]


@dataclass(frozen=True)
class Measured:
    rows: pa.Table
    changes_at: np.ndarray  # when each row's next window closes


def has_won(direction: np.ndarray, raw_return: np.ndarray, alpha: np.ndarray, win_measure: str) -> np.ndarray:
    """A flat result is no win, and neither is the rounding noise of a rescaled history."""
    return direction * (alpha if win_measure == "alpha" else raw_return) > 1e-12


def measure(
    decisions: pa.Table,
    bars: Bars,
    benchmark_named: Callable[[str], Benchmark],
    feed: FeedStatus,
    settings: Settings,
    now: int,
) -> Measured:
    horizons = settings.returns.extra_horizons
    days, real_exit = integers(decisions["date"]), integers(decisions["exit_date"])
    own_period = integers(decisions["holding_days"])
    period = np.where(
        own_period >= 0, own_period, integers(decisions["logged_days"], settings.returns.holding_days)
    )
    rows, tickers = factorize(decisions["ticker"])
    rows = rows.astype(np.int64)
    grid = SessionGrid(
        bars, tickers, days.min(), max(days.max(), real_exit.max()), max([period.max(), *horizons])
    )

    times = integers(decisions["time"])
    entry = grid.on_or_after(
        rows, days + enters_later(times, grid.close_time(rows, days), settings.returns.entry)
    )
    exit_ = np.where(real_exit >= 0, grid.on_or_after(rows, np.maximum(real_exit, days)), entry + period)
    entry = np.minimum(entry, exit_)
    fills = np.where(real_exit >= 0, numbers(decisions["exit_price"]) / numbers(decisions["entry"]), np.nan)
    if (filled := np.flatnonzero(~np.isnan(fills))).size:
        since_entry, since_exit = (
            split_factors(bars, tickers, rows[filled], grid.day(rows, sessions)[filled])
            for sessions in (entry, exit_)
        )
        fills[filled] *= since_entry / since_exit

    names, benchmarks, shares_market = _benchmarks(tickers, benchmark_named, settings)
    vouched = settings.prices.vouched
    picks = Picks(
        tickers,
        rows,
        times,
        entry,
        grid,
        bars,
        bars.suspects(vouched),
        vouched,
        benchmarks,
        names[rows],
        shares_market[rows],
        now,
    )
    window = measure_window(picks, exit_, fills)
    done, direction = window.resolved, directions(decisions["rating"])
    reason, detail = explain(picks, window, feed)

    def when_done(values: np.ndarray, present: np.ndarray = done) -> pa.Array:
        return pa.array(values, mask=~present)

    won = has_won(direction, window.raw_return, window.alpha, settings.review_agent.win_measure)
    by_fills = ~np.isnan(fills)
    columns = {
        **{column.name: decisions[column.name] for column in DECISION_HEAD},
        "status": labels(done.view(np.int8), ["pending", "resolved"]),
        "reason": reason,
        "detail": detail,
        "due_at": instants(window.known_at, ~done),
        "entry_date": dates(window.entry_day, done),
        "exit_date": dates(window.exit_day, done),
        "known_at": instants(window.known_at, done),
        "holding_days": when_done((exit_ - entry).astype(np.int32)),
        "raw_return": when_done(window.raw_return),
        "benchmark": labels(picks.benchmark_of, [benchmark.ticker for benchmark in benchmarks]),
        "benchmark_return": when_done(window.benchmark_return),
        "alpha": when_done(window.alpha),
        "won": when_done(won, done & (direction != 0)),
        "entry_price": when_done(np.where(by_fills, numbers(decisions["entry"]), window.entry_price)),
        "exit_price": when_done(np.where(by_fills, numbers(decisions["exit_price"]), window.exit_price)),
        "benchmark_entry_price": when_done(window.benchmark_entry_price),
        "benchmark_exit_price": when_done(window.benchmark_exit_price),
        "first_hit": first_hits(picks, decisions, exit_, np.where(done, direction, 0)),
    }
    changes_at = _still_to_close(window, now)
    for sessions_held in horizons:
        extra = measure_window(picks, entry + sessions_held)
        columns[f"return_{sessions_held}d"] = when_done(extra.raw_return, done & extra.resolved)
        columns[f"alpha_{sessions_held}d"] = when_done(extra.alpha, done & extra.resolved)
        changes_at = np.minimum(changes_at, _still_to_close(extra, now))
    return Measured(realized_returns_with(horizons).build(columns), changes_at)


def _benchmarks(
    tickers: list[str], named: Callable[[str], Benchmark], settings: Settings
) -> tuple[np.ndarray, list[Benchmark], np.ndarray]:
    """Each ticker's position among the benchmarks, the benchmarks, and who trades on the same exchange."""
    chosen: Mapping[str, str] = settings.returns.benchmarks
    names = [benchmark_of(ticker, settings.returns.benchmark, chosen) for ticker in tickers]
    distinct, positions = np.unique(names, return_inverse=True)
    shared = [
        exchange_of(ticker).calendar is not None
        and exchange_of(ticker).calendar == exchange_of(name).calendar
        for ticker, name in zip(tickers, names, strict=True)
    ]
    return positions, [named(str(name)) for name in distinct], np.array(shared)


def _still_to_close(window: Window, now: int) -> np.ndarray:
    return np.where(window.known_at > now, window.known_at, NEVER)
