"""Reads a ticker's indicators off its bars, as they stood at a given moment."""

from collections.abc import Mapping
from dataclasses import dataclass
from datetime import date

import numpy as np

from reflection_assets.domain.calendars import calendar_of
from reflection_assets.domain.clock import DAY, from_day_number
from reflection_assets.domain.terms import REGIMES
from reflection_assets.home import Home
from reflection_assets.outcomes.contexts.indicators import LOOKBACK, REPORTED, indicators_at, regime_codes
from reflection_assets.prices.bars import NO_BAR, Bars, at_bars, first_within
from reflection_assets.prices.renames import price_table

_RECENT_DAYS = 14  # spans the longest exchange holidays


@dataclass(frozen=True)
class MarketContext:
    """One ticker's market at one moment. The figures are None without enough recent prices.

    The schema of `market_contexts` describes the indicators. `close` is the adjusted close on `bar_date`.
    """

    regime: str
    bar_date: date | None
    close: float | None
    rsi: float | None
    macd_sign: float | None
    trend: float | None
    bollinger: float | None
    relative_volatility: float | None
    relative_volume: float | None
    run_up_1: float | None
    run_up_5: float | None
    run_up_20: float | None
    fall_from_high: float | None


class MarketIndicators:
    """Reads indicators off the bars of one bucket of tickers, as they were known at the second `now`.

    A *cutoff* is a second since 1970. It knows the sessions that had closed by then.
    """

    def __init__(self, home: Home, bucket: int, now: int) -> None:
        self.bars = Bars(price_table(home), bucket, now, ["volume"])
        self._suspects = self.bars.suspects(home.settings.prices.vouched)
        self._volumes = self.bars.column("volume")

    def context(self, ticker: str, cutoff: int) -> MarketContext:
        """Return the ticker's market as it was known at one cutoff."""
        columns = self.at(ticker, np.array([cutoff]))
        figures = {name: None if np.isnan(value) else float(value) for name, (value,) in columns.items()}
        day = figures["bar_day"]
        return MarketContext(
            regime=REGIMES[regime_codes(columns)[0]],
            bar_date=None if day is None else from_day_number(int(day)),
            **{name: figures[name] for name in ("close", *REPORTED)},
        )

    def at(self, ticker: str, cutoffs: np.ndarray) -> dict[str, np.ndarray]:
        """Return the `figures` of the ticker's last bar that was known at each cutoff."""
        return self.figures(*self.last_bars(cutoffs, {ticker: slice(None)}))

    def last_bars(self, cutoffs: np.ndarray, spans: Mapping[str, slice]) -> tuple[np.ndarray, np.ndarray]:
        """Return the position of each cutoff's last bar, and whether that bar is *sound*.

        It is sound if a whole look-back with no suspect move lies before it. The position is NO_BAR without a
        recent bar. `spans` says where each ticker's cutoffs lie.
        """
        open_day = cutoffs // DAY  # the first day that had not closed
        has_times = (cutoffs % DAY).any()
        first_bar = np.zeros(len(cutoffs), int)
        bars_known = np.zeros(len(cutoffs), int)
        for ticker, rows in spans.items():
            history = self.bars.known(ticker)
            if has_times and history.stop > history.start:
                open_day[rows] += calendar_of(ticker).closes[open_day[rows]] <= cutoffs[rows]
            first_bar[rows] = history.start
            bars_known[rows] = self.bars.days[history].searchsorted(open_day[rows])
        last = np.where(bars_known > 0, first_bar + bars_known - 1, NO_BAR)
        last = np.where(open_day - at_bars(self.bars.days, last) <= _RECENT_DAYS, last, NO_BAR)
        crosses_suspect = ~np.isnan(first_within(self._suspects, after=last - LOOKBACK + 1, through=last))
        return last, (last != NO_BAR) & (bars_known >= LOOKBACK) & ~crosses_suspect

    def figures(self, last: np.ndarray, sound: np.ndarray) -> dict[str, np.ndarray]:
        """Return `bar_day`, `close` and the indicators for the result of `last_bars`, with NaN for none."""
        columns = {"bar_day": at_bars(self.bars.days, last), "close": at_bars(self.bars.prices, last)}
        distinct, places = np.unique(last[sound], return_inverse=True)
        for name, values in indicators_at(self.bars.prices, self._volumes, distinct).items():
            columns[name] = np.full(len(last), np.nan)
            columns[name][sound] = values[places]
        return columns
