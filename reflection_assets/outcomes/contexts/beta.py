"""Measures beta: how strongly a ticker moved with its benchmark, over the sessions before a decision."""

from collections.abc import Iterable

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from reflection_assets.outcomes.benchmarks import Benchmarks
from reflection_assets.outcomes.contexts.indicators import LOOKBACK
from reflection_assets.prices.bars import NO_BAR, Bars

_MOVES = LOOKBACK - 1
_CHUNK = 2048  # windows at a time: few enough for the cache, and enough to keep threads from waiting


class Betas:
    """Measures betas for the tickers of one bucket.

    It keeps two daily returns for each bar: the ticker's own, and the benchmark's over the same days.
    """

    def __init__(self, bars: Bars, benchmarks: Benchmarks) -> None:
        self._bars = bars
        self._benchmarks = benchmarks
        self._own_moves = np.append(np.nan, _moves(bars.prices))
        self._market_moves = np.full(len(bars.days), np.nan)
        self._market_closed_at = np.zeros(len(bars.days), np.int64)
        self._lined_up: set[str] = set()

    def at(self, last: np.ndarray, cutoffs: np.ndarray, tickers: Iterable[str]) -> np.ndarray:
        """Return each decision's beta, from the look-back that ends at its bar in `last`.

        It is NaN for NO_BAR, or where the benchmark has a gap. `cutoffs` are the decisions' times in seconds,
        and `tickers` names all of their tickers.
        """
        betas = np.full(len(last), np.nan)
        measurable = np.flatnonzero(last != NO_BAR)
        if not len(measurable):
            return betas
        for ticker in set(tickers) - self._lined_up:
            self._line_up(ticker)
        # A benchmark on another exchange may close after the stock, and after the decision.
        last = last - (self._market_closed_at[last] > cutoffs)
        own = sliding_window_view(self._own_moves, _MOVES)
        market = sliding_window_view(self._market_moves, _MOVES)
        for start in range(0, len(measurable), _CHUNK):
            chunk = measurable[start : start + _CHUNK]
            first = last[chunk] + 1 - _MOVES
            betas[chunk] = _slopes(own[first], market[first])
        return np.round(betas, 6)  # so that a history rescaled by a split gives the very same values

    def _line_up(self, ticker: str) -> None:
        """Fill in the benchmark's returns and closing times beside one ticker's bars."""
        self._lined_up.add(ticker)
        history = self._bars.known(ticker)
        days = self._bars.days[history]
        if len(days) < LOOKBACK:
            return
        benchmark = self._benchmarks.of_ticker(ticker)
        crosses_suspect = np.diff(benchmark.suspect_days.searchsorted(days, "right")) > 0
        moves = np.where(crosses_suspect, np.nan, _moves(benchmark.price[days]))
        self._market_moves[history] = np.append(np.nan, moves)
        self._market_closed_at[history] = benchmark.close_time[days]


def _moves(closes: np.ndarray) -> np.ndarray:
    """Return the return from each close to the next."""
    return closes[1:] / closes[:-1] - 1


def _slopes(own: np.ndarray, market: np.ndarray) -> np.ndarray:
    """Return the least-squares slope of each row: the covariance over the market's variance.

    Both arrays are of shape (windows, returns). `market` is centred in place.
    """
    market -= market.mean(axis=1, keepdims=True)
    variance = np.einsum("ij,ij->i", market, market)
    return np.einsum("ij,ij->i", market, own) / np.where(variance > 1e-18, variance, np.nan)
