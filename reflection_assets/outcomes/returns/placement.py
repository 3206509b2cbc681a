"""Gives each decision its entry session, its exit session and its benchmark."""

from collections.abc import Callable, Mapping
from functools import cached_property

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from reflection_assets.config.settings import Settings
from reflection_assets.decisions.trades import is_closed_trade, is_open_trade
from reflection_assets.domain.actions import Delisting
from reflection_assets.domain.benchmarks import benchmark_of, has_alpha, is_price_index
from reflection_assets.domain.clock import from_day_number
from reflection_assets.domain.exchanges import exchange_of, is_coin
from reflection_assets.domain.ratings import directions
from reflection_assets.outcomes.cutoffs import decision_cutoffs
from reflection_assets.outcomes.namesakes import is_namesakes_close
from reflection_assets.outcomes.returns.delistings import Payouts
from reflection_assets.outcomes.returns.session_grid import Benchmark, SessionGrid, enters_later
from reflection_assets.prices.bars import Bars, at_bars
from reflection_assets.storage.arrays import factorize, flags, integers, numbers

_CLEARLY_NEARER = 0.1  # as a logarithm


class Placement:
    """The decisions of one bucket, placed on their tickers' sessions.

    `decisions` holds their rows, `bars` their tickers' prices, `grid` numbers the sessions, and `payouts`
    knows the delistings. These arrays are of shape (decisions,):

        direction, decided_at          1 for long, -1 for short or 0, and the cutoff in seconds.
        ticker_code, benchmark_code    The places in `tickers` and in `benchmarks`.
        entry_session, exit_session    The numbers of those sessions in `grid`.
        entry_bar, exit_bar            Their positions in `bars`, or NO_BAR.
        is_filled, has_exit_time       Whether it is a closed trade, and one whose exit has a time of day.
        is_open, is_contract           Whether it is an open trade, and whether it is an option or a future.
        is_held_back                   Whether its file leaves its result in doubt.
        has_alpha, shares_exchange     Whether its ticker gets an alpha, and has its benchmark's calendar.
        is_price_index                 Whether its ticker is an index that leaves dividends out.
        against_price_index            Whether its benchmark is such an index.
        against_hidden_dividends       Whether its benchmark has dividends that cannot be taken out.
    """

    def __init__(
        self,
        decisions: pa.Table,
        bars: Bars,
        benchmark_named: Callable[[str], Benchmark],
        settings: Settings,
        delistings: Mapping[str, Delisting],
    ) -> None:
        rules = settings.returns
        self.payouts = Payouts(decisions, delistings)
        self.decisions = decisions = self.payouts.with_exits(decisions)
        self.direction = directions(decisions["rating"])
        self.decided_at = decision_cutoffs(decisions)
        self.bars = bars
        self.vouched = settings.prices.vouched
        self.suspect_bars = bars.suspects(self.vouched)
        codes, self.tickers = factorize(decisions["ticker"])
        self.ticker_code = codes.astype(np.int64)  # the place in `tickers`, which is the row of the grid

        days = integers(decisions["date"])
        exit_days = integers(pc.max_element_wise(decisions["exit_date"], decisions["date"]))
        stated_period = pc.coalesce(decisions["holding_days"], decisions["logged_days"])
        period = integers(stated_period, rules.holding_days)
        reach = max([period.max(), *rules.extra_horizons])
        names = [benchmark_of(ticker, rules.benchmark, rules.benchmarks) for ticker in self.tickers]
        home_indexes = {
            ticker: benchmark_named(name)
            for ticker, name in zip(self.tickers, names, strict=True)
            if name == exchange_of(ticker).benchmark
        }
        self.grid = SessionGrid(
            bars,
            self.tickers,
            home_indexes,
            first_day=days.min(),
            last_day=max(exit_days.max(), self.payouts.day.max()),
            reach=reach,
        )
        too_late = enters_later(self.decided_at, self.grid.close_time(self.ticker_code, days), rules.entry)
        entry = self.grid.on_or_after(self.ticker_code, days + too_late)
        has_exit_date = flags(decisions["exit_date"].is_valid())
        stated_exit = self.grid.on_or_after(self.ticker_code, exit_days)
        self.is_filled = is_closed_trade(decisions)
        self.is_open = is_open_trade(decisions)
        self.is_contract = flags(decisions["instrument"].is_valid())
        self.is_held_back = flags(decisions["held_back"].is_valid())
        self.has_exit_time = self.is_filled & flags(decisions["exit_time"].is_valid())
        # A timed exit is a fact, so one on a holiday does not wait for a session.
        if self.has_exit_time.any():
            last_begun = self.grid.on_or_after(self.ticker_code, exit_days + 1) - 1
            first_held = self.grid.on_or_after(self.ticker_code, days)
            stated_exit = np.where(self.has_exit_time, np.maximum(last_begun, first_held), stated_exit)
        self.exit_session = np.where(has_exit_date, stated_exit, entry + period)
        self.entry_session = np.minimum(entry, self.exit_session)
        self.payouts.place(self.grid, bars, self.entry_session)
        self.exit_session = np.where(
            self.is_filled, self.exit_session, self.payouts.cut(self.exit_session)[0]
        )
        self.entry_bar = self.grid.bar(self.entry_session)
        self.exit_bar = self.grid.bar(self.exit_session)

        distinct, places = np.unique(names, return_inverse=True)
        self.benchmarks = [benchmark_named(name) for name in distinct.tolist()]
        self.benchmark_code = places[codes]  # the place in `benchmarks`
        self.shares_exchange = np.array(list(map(_share_a_calendar, self.tickers, names)))[codes]
        self.has_alpha = self.of_tickers(lambda ticker: has_alpha(ticker, rules.benchmark, rules.benchmarks))
        self.is_price_index = self.of_tickers(is_price_index)
        self.against_price_index = np.array(list(map(is_price_index, names)))[codes]
        hides_dividends = np.array([benchmark.hides_dividends for benchmark in self.benchmarks])
        self.against_hidden_dividends = hides_dividends[self.benchmark_code]

    def of_tickers(self, holds: Callable[[str], bool]) -> np.ndarray:
        """Flag the decisions whose ticker passes a test."""
        return np.array(list(map(holds, self.tickers)))[self.ticker_code]

    @cached_property
    def is_pick_on_namesake(self) -> np.ndarray:
        """A flag for each pick of a coin whose stated entry shows that the bars are another coin's."""
        closes = at_bars(self.bars.closes, self.entry_bar)
        is_foreign = is_namesakes_close(
            numbers(self.decisions["entry"]), closes, is_coin=self.of_tickers(is_coin), lists_splits=False
        )
        entry_day = self.grid.day(self.ticker_code, self.entry_session)
        return self.unless_vouched(is_foreign & ~self.is_filled & ~self.is_contract, entry_day)

    def unless_vouched(self, is_doubted: np.ndarray, days: np.ndarray) -> np.ndarray:
        """Return the flags without the decisions whose ticker and day the user has vouched for."""
        stays = is_doubted.copy()
        for row in np.flatnonzero(is_doubted).tolist():
            stays[row] = from_day_number(days[row]) not in self.vouched.get(self.ticker(row), ())
        return stays

    def ticker(self, row: int) -> str:
        """Return the ticker of the decision in one row."""
        return self.tickers[self.ticker_code[row]]

    def on_scale_of_bars(self, quotes: np.ndarray, days: np.ndarray, bar: np.ndarray) -> np.ndarray:
        """Divide prices that were quoted on these days by the later splits, as the bars have been.

        A quote that fits the close of its `bar` clearly better as it is was restated by the broker, and
        stays.
        """
        divided = quotes / self.split_factors(days)
        close = at_bars(self.bars.closes, bar)
        is_restated = np.abs(np.log(quotes / close)) < np.abs(np.log(divided / close)) - _CLEARLY_NEARER
        return np.where(is_restated, quotes, divided)

    def split_factors(self, days: np.ndarray) -> np.ndarray:
        """Return how many shares one share of each decision's day has since become."""
        factors = np.ones(len(days))
        for code, ticker in enumerate(self.tickers):
            if (self.bars.splits[self.bars.stored(ticker)] > 0).any():
                rows = self.ticker_code == code
                factors[rows] = self.bars.split_factors(ticker, days[rows])
        return factors


def _share_a_calendar(ticker: str, benchmark: str) -> bool:
    """Return whether a ticker and its benchmark trade by the same known calendar."""
    calendar = exchange_of(ticker).calendar
    return calendar is not None and calendar == exchange_of(benchmark).calendar
