"""The return and alpha of many decisions, from the closes of their entry and of one exit.

A *window* is the time from a decision's entry to its exit. It has two *legs*: the stock's move over that
time, and its benchmark's.
"""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from reflection_assets.outcomes.returns.dividends import Dividends
from reflection_assets.outcomes.returns.placement import Placement
from reflection_assets.prices.bars import NO_BAR, at_bars, first_within


@dataclass(frozen=True)
class Leg:
    """The move of the stock, or of its benchmark. Each array has NaN where there is nothing."""

    entry_price: np.ndarray  # (decisions,)
    exit_price: np.ndarray  # (decisions,)
    growth: np.ndarray  # (decisions,) the exit over the entry, on one scale
    suspect_day: np.ndarray  # (decisions,) the day of the first move that cannot be trusted

    def without(self, rows: np.ndarray) -> "Leg":
        """Return the leg with nothing in the flagged rows."""
        if not rows.any():
            return self
        return Leg(**{name: np.where(rows, np.nan, values) for name, values in vars(self).items()})


@dataclass(frozen=True)
class Window:
    """Each decision's window, with both of its legs."""

    entry_day: np.ndarray  # (decisions,) in days since 1970
    exit_day: np.ndarray  # (decisions,)
    known_at: np.ndarray  # (decisions,) the second at which the exit sessions of both legs have closed
    has_closed: np.ndarray  # (decisions,) whether that second has come
    stock: Leg
    benchmark: Leg
    dividends_left_out: np.ndarray  # (decisions,) as `Dividends` gives them; NaN if they are not known
    needs_alpha: np.ndarray  # (decisions,) trades do without, and so do tickers that their return judges
    is_held_back: np.ndarray  # (decisions,) whether its file leaves its result in doubt

    @cached_property
    def raw_return(self) -> np.ndarray:
        """The stock's return, whichever way the call went."""
        return self.stock.growth - 1

    @cached_property
    def alpha(self) -> np.ndarray:
        """The stock's return less the benchmark's, with dividends in both or in neither."""
        return self.raw_return - self.dividends_left_out - (self.benchmark.growth - 1)

    @cached_property
    def resolved(self) -> np.ndarray:
        """Whether each decision has a result: its window has closed, and its prices are there and sound."""
        is_trusted = np.isnan(self.stock.suspect_day) & np.isnan(self.benchmark.suspect_day)
        is_measured = ~np.isnan(np.where(self.needs_alpha, self.alpha, self.raw_return))
        return self.has_closed & is_trusted & is_measured & ~self.is_held_back


def measure_window(
    placed: Placement,
    dividends: Dividends,
    exit_session: np.ndarray,
    now: int,
    *,
    by_fills: np.ndarray | bool = False,
) -> Window:
    """Measure each decision from the close of its entry session to that of `exit_session`.

    `by_fills` flags the rows whose stock leg will be replaced by their fills.
    """
    ended, is_paid_out = placed.payouts.cut(exit_session)
    is_paid_out &= np.logical_not(by_fills)
    exit_session = np.where(is_paid_out, ended, exit_session)
    exit_bar = np.where(is_paid_out, placed.payouts.last_bar, placed.grid.bar(exit_session))
    entry_day = placed.grid.day(placed.ticker_code, placed.entry_session)
    exit_day = placed.grid.day(placed.ticker_code, exit_session)
    # A trade made and closed after the bell is not known at the bell.
    known_at = np.maximum(placed.grid.close_time(placed.ticker_code, exit_day), placed.decided_at + 1)
    for code, benchmark in enumerate(placed.benchmarks):
        uses_it = placed.benchmark_code == code
        np.maximum(known_at, benchmark.close_time[exit_day], out=known_at, where=uses_it)
    stock = _stock_leg(placed, exit_session, exit_bar, is_paid_out)
    # Fills and price indexes leave dividends out, so their benchmark must too.
    benchmark_leg = _benchmark_leg(placed, entry_day, exit_day, price_only=placed.is_price_index | by_fills)
    return Window(
        entry_day=entry_day,
        exit_day=exit_day,
        known_at=known_at,
        has_closed=known_at <= now,
        stock=stock,
        benchmark=benchmark_leg.without(~placed.has_alpha),
        dividends_left_out=dividends.left_out_of_closes(stock.growth, exit_bar),
        needs_alpha=placed.has_alpha,
        is_held_back=placed.is_held_back,
    )


def _stock_leg(
    placed: Placement, exit_session: np.ndarray, exit_bar: np.ndarray, is_paid_out: np.ndarray
) -> Leg:
    """Return each stock's move from the adjusted close of its entry to that of its exit, or to its payout."""
    entry_bar = placed.entry_bar
    entry_price = at_bars(placed.bars.prices, entry_bar)
    exit_price = at_bars(placed.bars.prices, exit_bar)
    if is_paid_out.any():
        exit_price = np.where(is_paid_out, placed.payouts.adjusted_amount(), exit_price)
    growth = exit_price / entry_price
    growth[exit_session == placed.entry_session] = np.nan  # one close is no window
    suspect_bar = first_within(placed.suspect_bars, after=entry_bar, through=exit_bar)
    is_suspect = (entry_bar != NO_BAR) & ~np.isnan(suspect_bar)
    suspect_day = np.full(len(growth), np.nan)
    suspect_day[is_suspect] = placed.bars.days[suspect_bar[is_suspect].astype(int)]
    on_namesake = placed.is_pick_on_namesake
    suspect_day[on_namesake] = placed.bars.days[entry_bar[on_namesake]]
    return Leg(entry_price, exit_price, growth, suspect_day)


def _benchmark_leg(
    placed: Placement, entry_day: np.ndarray, exit_day: np.ndarray, *, price_only: np.ndarray
) -> Leg:
    """Return each benchmark's move between the same days. `price_only` flags the rows without dividends."""
    entry_price, exit_price, suspect_day = np.empty((3, len(entry_day)))
    for code, benchmark in enumerate(placed.benchmarks):
        rows = np.flatnonzero(placed.benchmark_code == code)
        for prices, days in ((entry_price, entry_day[rows]), (exit_price, exit_day[rows])):
            # If the stock traded on the benchmark's own exchange, that market was open: no stale close.
            is_stale = placed.shares_exchange[rows] & ~benchmark.is_session[days]
            closes = np.where(price_only[rows], benchmark.price_less_dividends[days], benchmark.price[days])
            prices[rows] = np.where(is_stale, np.nan, closes)
        suspects = benchmark.suspect_days
        suspect_day[rows] = first_within(suspects, after=entry_day[rows], through=exit_day[rows])
    return Leg(entry_price, exit_price, exit_price / entry_price, suspect_day)
