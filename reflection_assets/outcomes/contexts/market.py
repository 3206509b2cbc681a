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
from reflection_assets.storage.schemas.market import PRICE_HISTORIES

_RECENT_DAYS = 14  # spans the longest exchange holidays


@dataclass(frozen=True)
class MarketContext:
    """One ticker at one moment. The figures are None without enough recent prices."""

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
    """For the tickers of one bucket."""

    def __init__(self, home: Home, bucket: int, now: int) -> None:
        self.bars = Bars(home.warehouse.table(PRICE_HISTORIES), bucket, now, ["volume"])
        self._suspects = self.bars.suspects(home.settings.prices.vouched)
        self._volumes = self.bars.column("volume")

    def context(self, ticker: str, cutoff: int) -> MarketContext:
        columns = self.at(np.array([cutoff]), {ticker: slice(0, 1)})
        figures = {
            name: None if np.isnan(column[0]) else float(column[0]) for name, column in columns.items()
        }
        day = figures["bar_day"]
        return MarketContext(
            regime=REGIMES[regime_codes(columns)[0]],
            bar_date=None if day is None else from_day_number(int(day)),
            **{name: figures[name] for name in ("close", *REPORTED)},
        )

    def at(self, cutoffs: np.ndarray, spans: Mapping[str, slice]) -> dict[str, np.ndarray]:
        """`bar_day`, `close` and the indicators of the last bar known at each cutoff, or NaN.

        `spans` says where each ticker's cutoffs lie.
        """
        return self.figures(*self.last_bars(cutoffs, spans))

    def last_bars(self, cutoffs: np.ndarray, spans: Mapping[str, slice]) -> tuple[np.ndarray, np.ndarray]:
        """Each cutoff's last bar, and whether a whole look-back with no suspect move lies before it."""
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
        columns = {"bar_day": at_bars(self.bars.days, last), "close": at_bars(self.bars.prices, last)}
        distinct, places = np.unique(last[sound], return_inverse=True)
        for name, values in indicators_at(self.bars.prices, self._volumes, distinct).items():
            columns[name] = np.full(len(last), np.nan)
            columns[name][sound] = values[places]
        return columns
