"""A home's long and short calls that have a result, with what each came to at every horizon."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa

from reflection_assets.calls import behaviour
from reflection_assets.calls.behaviour import Behaviour
from reflection_assets.calls.entry_facts import EntryFacts
from reflection_assets.calls.reference import Reference
from reflection_assets.calls.sources import joined_sources, source_names
from reflection_assets.calls.statistics import block_weeks, calendar_weeks
from reflection_assets.calls.stored import read_calls
from reflection_assets.calls.text_column import TextColumn
from reflection_assets.decisions.trades import stakes_of
from reflection_assets.home import Home
from reflection_assets.outcomes.contexts.live import LiveMarkets
from reflection_assets.outcomes.returns.measure import has_won
from reflection_assets.reports.groups.overdue import overdue_per_closed_call
from reflection_assets.reports.groups.step import record_signature
from reflection_assets.reports.upkeep import kept_until_changed
from reflection_assets.storage.arrays import flags, integers, labels, numbers, with_column
from reflection_assets.storage.schemas.market import AT_EACH_HORIZON

_STATED = ["prompt_version", "conviction", "extra", "fees", "target"]
_MEASURED = [
    "holding_days",
    "raw_return",
    "alpha",
    "benchmark_return",
    "beta",
    "pnl",
    "fees_known",
    "currency",
    "is_trade",
    "reason",
]
_TARGETS = ["target_reached", "sessions_to_target"]
_BASIS_POINT = 1e-4
_WITH_ALPHA = 0.8  # of a row's calls. With fewer, a verdict on their alpha would pass for one on all.


def rests_on_alpha(with_alpha: Any, calls: Any) -> Any:
    """Of counts, or of arrays of them."""
    return with_alpha >= _WITH_ALPHA * calls


@dataclass(frozen=True)
class Horizon:
    """Figures in each call's direction. NaN where a call has none at this horizon."""

    sessions: int
    is_own_window: bool
    block: np.ndarray  # from 0; calls of blocks that are no neighbours do not overlap
    won: np.ndarray
    alpha: np.ndarray
    net_return: np.ndarray
    alpha_after_beta: np.ndarray
    alpha_after_costs: np.ndarray
    reached_target: np.ndarray
    sessions_to_target: np.ndarray

    def by(self, measure: str) -> np.ndarray:
        return self.alpha if measure == "alpha" else self.net_return


class Record:
    def __init__(self, home: Home) -> None:
        self.settings = home.settings
        returns = home.settings.returns
        self.horizons = sorted({returns.holding_days, *returns.extra_horizons})
        extra = [f"{name}_{days}d" for days in returns.extra_horizons for name in AT_EACH_HORIZON]
        everything = read_calls(home, [*behaviour.COLUMNS, *_STATED, *_MEASURED, *_TARGETS, *extra])
        typed = TextColumn.of(everything["source"])
        self.source_names = source_names(typed, home.settings.imports.aliases)  # by spelling
        sources = joined_sources(typed, self.source_names)
        everything = with_column(everything, "source", labels(sources.codes, sources.texts))
        conduct = Behaviour.of(everything)
        rows = np.flatnonzero(flags(everything["won"].is_valid()) & (conduct.direction != 0))
        self.calls = everything.take(rows)
        self.facts = EntryFacts(self.calls, conduct, rows, Reference(home), LiveMarkets(home))
        self.source = TextColumn(sources.codes[rows], sources.texts)
        self.direction = self.facts.direction
        self.known_at = integers(self.calls["known_at"])
        self.pnl = numbers(self.calls["pnl"])
        self.currency = TextColumn.of(self.calls["currency"])
        self.overdue = overdue_per_closed_call(everything, sources.codes, rows)
        self._weeks = calendar_weeks(self.calls["date"].cast(pa.timestamp("s")))

    def __len__(self) -> int:
        return len(self.calls)

    @cached_property
    def move(self) -> np.ndarray:
        """A number that picks with one ticker, date and side share. A trade has one of its own."""
        days = self.facts.days
        shared = (self.facts.tickers.codes * (days.max(initial=0) + 1) + days) * 2 + (self.direction > 0)
        return pd.factorize(np.where(flags(self.calls["is_trade"]), -1 - np.arange(len(self)), shared))[0]

    @cached_property
    def rating_change(self) -> TextColumn:
        return self.facts.conduct.rating_change(self.facts.rows)

    @cached_property
    def own_window(self) -> Horizon:
        held = numbers(self.calls["holding_days"])
        raw_return, alpha, won = (numbers(self.calls[name]) for name in ("raw_return", "alpha", "won"))
        benchmark_return = numbers(self.calls["benchmark_return"])
        return self._horizon(
            self.settings.returns.holding_days, held, raw_return, alpha, benchmark_return, won
        )

    def horizon(self, sessions: int) -> Horizon:
        if sessions == self.settings.returns.holding_days:
            return self.own_window
        raw_return, alpha = (numbers(self.calls[f"{name}_{sessions}d"]) for name in ("return", "alpha"))
        benchmark_return = numbers(self.calls[f"benchmark_return_{sessions}d"])
        won = has_won(self.direction, raw_return, alpha, self.settings.review_agent.win_measure)
        won = np.where(np.isnan(raw_return), np.nan, won)
        held = np.full(len(self), float(sessions))
        return self._horizon(sessions, held, raw_return, alpha, benchmark_return, won)

    def _horizon(
        self,
        sessions: int,
        held: np.ndarray,
        raw_return: np.ndarray,
        alpha: np.ndarray,
        benchmark_return: np.ndarray,
        won: np.ndarray,
    ) -> Horizon:
        block = self._weeks // block_weeks(pd.Series(held))
        took = numbers(self.calls["sessions_to_target"])
        can_tell = flags(self.calls["target_reached"].is_valid()) & ~np.isnan(won)
        return Horizon(
            sessions=sessions,
            is_own_window=sessions == self.settings.returns.holding_days,
            block=block - block.min(initial=np.iinfo(int).max),
            won=won,
            alpha=self.direction * alpha,
            net_return=self.direction * raw_return - self._cost,
            alpha_after_beta=self.direction * (alpha + (1 - numbers(self.calls["beta"])) * benchmark_return),
            alpha_after_costs=self.direction * alpha - self._cost,
            reached_target=np.where(can_tell, took <= held, np.nan),
            sessions_to_target=np.where(can_tell & (took <= held), took, np.nan),
        )

    @cached_property
    def _cost(self) -> np.ndarray:
        """Of a round trip, as a share of the stake."""
        stated = numbers(self.calls["fees"]) / stakes_of(self.calls)
        return np.where(np.isfinite(stated), stated, self.settings.returns.cost_bps * _BASIS_POINT)


@kept_until_changed(record_signature)
def load_record(home: Home) -> Record:
    """The leaderboards and the site share it."""
    return Record(home)
