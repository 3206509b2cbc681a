"""Counts sessions for many decisions at once, and looks up benchmarks by day."""

from collections.abc import Mapping, Sequence
from datetime import date

import numpy as np

from reflection_assets.domain.calendars import LAST_DAY, calendar_of
from reflection_assets.domain.exchanges import exchange_of
from reflection_assets.prices.bars import Bars


def enters_later(times: np.ndarray, closes: np.ndarray, entry_rule: str) -> np.ndarray:
    """Whether each decision misses the close of its own date. A time is -1 where there is none."""
    return (times >= closes) | (entry_rule == "next_close")


class SessionGrid:
    """A row per ticker and a column per day. Sessions are numbered along the rows, so that
    "five sessions later" is an addition."""

    def __init__(self, bars: Bars, tickers: Sequence[str], first_day: int, last_day: int, reach: int) -> None:
        """`reach` is the most sessions that will be counted on from `last_day`."""
        spans = [bars.known(ticker) for ticker in tickers]
        self.first_bar = np.array([bars.days[span.start] if span.stop > span.start else -1 for span in spans])
        self.last_bar = np.array(
            [bars.days[span.stop - 1] if span.stop > span.start else -1 for span in spans]
        )
        self._first = first_day
        stop = min(max(last_day, self.last_bar.max()) + 2 * reach + 30, LAST_DAY)
        self._width = stop - first_day
        is_session = np.empty((len(tickers), self._width), bool)
        bar_at = np.full((len(tickers), self._width), -1, np.int32)
        codes = [exchange_of(ticker).calendar for ticker in tickers]
        calendars = {
            code: calendar_of(ticker) for code, ticker in dict(zip(codes, tickers, strict=True)).items()
        }
        for row, (code, span) in enumerate(zip(codes, spans, strict=True)):
            days = bars.days[span]
            is_session[row] = calendars[code].sessions_with(days, first_day, stop)
            skipped = int(np.searchsorted(days, first_day))
            bar_at[row, days[skipped:] - first_day] = np.arange(span.start + skipped, span.stop)
        self._cells = np.flatnonzero(is_session)
        self._bar_at = bar_at.ravel()
        self._closes = np.stack([calendar.closes for calendar in calendars.values()])
        self._calendar_row = np.array([list(calendars).index(code) for code in codes])

    def on_or_after(self, rows: np.ndarray, days: np.ndarray) -> np.ndarray:
        return np.searchsorted(self._cells, rows * self._width + (days - self._first))

    def day(self, rows: np.ndarray, sessions: np.ndarray) -> np.ndarray:
        return self._cells[sessions] - rows * self._width + self._first

    def bar(self, sessions: np.ndarray) -> np.ndarray:
        """Positions in the bars, and -1 where a session has none."""
        return self._bar_at[self._cells[sessions]]

    def close_time(self, rows: np.ndarray, days: np.ndarray) -> np.ndarray:
        return self._closes[self._calendar_row[rows], days]


class Benchmark:
    """Arrays indexed by day. Each day stands for the benchmark's last session up to it."""

    def __init__(self, ticker: str, bars: Bars, vouched: Mapping[str, Sequence[date]]) -> None:
        span, calendar = bars.known(ticker), calendar_of(ticker)
        days = bars.days[span]
        self.ticker = ticker
        self.has_bars = bool(len(days))
        self.is_session = calendar.sessions_with(days, 0, LAST_DAY + 1)
        self.session = np.maximum.accumulate(np.where(self.is_session, np.arange(LAST_DAY + 1), 0))
        prices = np.full(LAST_DAY + 1, np.nan)
        prices[days] = bars.prices[span]
        self.price = prices[self.session]
        self.close_time = calendar.closes[self.session]
        suspects = bars.suspects(vouched)
        self.suspect_days = bars.days[suspects[(suspects >= span.start) & (suspects < span.stop)]]
