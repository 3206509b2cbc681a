"""Counts sessions for many decisions at once, and looks up benchmarks by day.

A *session* is a day on which a ticker's exchange is open, and a *bar* is its prices on one. Days count from
1970.
"""

from collections.abc import Mapping, Sequence
from datetime import date

import numpy as np

from reflection_assets.domain.calendars import LAST_DAY, LONGEST_HOLIDAY_DAYS, calendar_of
from reflection_assets.prices.bars import NO_BAR, Bars
from reflection_assets.prices.dividends import dividend_growth, hides_dividends


def enters_later(times: np.ndarray, closes: np.ndarray, entry_rule: str) -> np.ndarray:
    """Flag the decisions that miss the close of their own date, and so enter a session later."""
    return (times >= closes) | (entry_rule == "next_close")


class SessionGrid:
    """The sessions of some tickers, on a grid with a row for each ticker and a column for each day.

    Sessions are numbered along the rows, so that "five sessions later" is an addition. The methods take and
    return arrays of shape (decisions,), and `rows` are the tickers' places in `tickers`.

    `reach` is the most sessions that will be counted on from `last_day`. `home_indexes` holds, by ticker, the
    index of its own exchange, which shows the holidays that a calendar lacks.
    """

    def __init__(
        self,
        bars: Bars,
        tickers: Sequence[str],
        home_indexes: Mapping[str, "Benchmark"],
        *,
        first_day: int,
        last_day: int,
        reach: int,
    ) -> None:
        # Twice the reach leaves room for weekends, and 30 days more for holidays.
        stop = min(bars.days.max(initial=last_day) + 2 * reach + 30, LAST_DAY)
        self._first_day = first_day
        self._width = stop - first_day
        is_session = np.empty((len(tickers), self._width), bool)
        bar_at = np.full(is_session.shape, NO_BAR, np.int32)
        close_at = np.empty(is_session.shape, np.int64)
        for row, ticker in enumerate(tickers):
            calendar = calendar_of(ticker)
            span = bars.known(ticker)
            days = bars.days[span]
            is_session[row] = calendar.sessions_with(days, first_day, stop)
            if ticker in home_indexes:
                closed = _closures(days, home_indexes[ticker].days)
                is_session[row, closed[(closed >= first_day) & (closed < stop)] - first_day] = False
            close_at[row] = calendar.closes[first_day:stop]
            skipped = int(days.searchsorted(first_day))
            bar_at[row, days[skipped:] - first_day] = np.arange(span.start + skipped, span.stop)
        self._cells = np.flatnonzero(is_session)  # of each session, in the flattened grid
        self._bar_at = bar_at.ravel()
        self._close_at = close_at

    def on_or_after(self, rows: np.ndarray, days: np.ndarray) -> np.ndarray:
        """Return the number of the first session on or after each day."""
        return np.searchsorted(self._cells, rows * self._width + (days - self._first_day))

    def day(self, rows: np.ndarray, sessions: np.ndarray) -> np.ndarray:
        """Return the day of each numbered session."""
        return self._cells[sessions] - rows * self._width + self._first_day

    def bar(self, sessions: np.ndarray) -> np.ndarray:
        """Return the position in the bars of each numbered session, or NO_BAR where it has no prices."""
        return self._bar_at[self._cells[sessions]]

    def close_time(self, rows: np.ndarray, days: np.ndarray) -> np.ndarray:
        """Return the second at which each ticker's exchange closes on each day."""
        return self._close_at[rows, days - self._first_day]


def _closures(stock_days: np.ndarray, index_days: np.ndarray) -> np.ndarray:
    """Return the holidays that a calendar may lack: short runs of days that a stock and its index skip."""
    if not len(stock_days) or not len(index_days):
        return np.zeros(0, int)
    traded = np.union1d(stock_days, index_days)
    shared = np.arange(max(stock_days[0], index_days[0]), min(stock_days[-1], index_days[-1]))
    days = np.setdiff1d(shared, traded)
    following = traded.searchsorted(days)
    return days[traded[following] - traded[following - 1] <= LONGEST_HOLIDAY_DAYS]


class Benchmark:
    """One benchmark's prices, in arrays that are indexed by the day.

    Each day stands for the benchmark's last session up to it. These are of shape (days,):

        is_session, session            Whether the day is a session, and the day that it stands for.
        price, price_less_dividends    That session's adjusted close, with dividends and without, or NaN.
        close_time                     The second at which that session closed.

    `days` lists the days that have a bar, and `suspect_days` those whose move cannot be trusted. Where it
    `hides_dividends`, they cannot be taken out, and are in both of its prices.
    """

    def __init__(self, ticker: str, bars: Bars, vouched: Mapping[str, Sequence[date]]) -> None:
        calendar = calendar_of(ticker)
        span = bars.known(ticker)
        days = bars.days[span]
        self.ticker = ticker
        self.days = days
        self.has_bars = bool(len(days))
        self.hides_dividends = bool(hides_dividends(bars, ticker).any())
        self.is_session = calendar.sessions_with(days, 0, LAST_DAY + 1)
        self.session = np.maximum.accumulate(np.where(self.is_session, np.arange(LAST_DAY + 1), 0))
        self.price = self._by_day(bars.prices[span])
        from_dividends = 1 if self.hides_dividends else dividend_growth(bars, ticker)[: len(days)]
        self.price_less_dividends = self._by_day(bars.prices[span] / from_dividends)
        self.close_time = calendar.closes[self.session]
        self._session_closes = calendar.closes[self.is_session]
        self._session_seconds = calendar.session_seconds
        suspects = bars.suspects(vouched)
        self.suspect_days = bars.days[suspects[(suspects >= span.start) & (suspects < span.stop)]]

    def trading_time(self, instants: np.ndarray) -> np.ndarray:
        """Return the instants on a clock that counts sessions, and stands still while the market is shut."""
        next_close = self._session_closes.searchsorted(instants)
        still_to_trade = (self._session_closes[next_close] - instants) / self._session_seconds
        return next_close - np.minimum(still_to_trade, 1)

    def _by_day(self, of_bars: np.ndarray) -> np.ndarray:
        """Spread a value for each bar over the days. A day whose session has no bar gets NaN."""
        values = np.full(LAST_DAY + 1, np.nan)
        values[self.days] = of_bars
        return values[self.session]
