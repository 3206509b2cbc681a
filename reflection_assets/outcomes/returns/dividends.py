"""Puts dividends on both sides of an alpha, or on neither.

A pick's return holds its dividends, and a price index has none. A trade's fills hold none, and a total-return
index has them. Where the prices cannot even that out, there is no alpha.
"""

from functools import cached_property

import numpy as np

from reflection_assets.domain.benchmarks import is_share
from reflection_assets.outcomes.returns.placement import Placement
from reflection_assets.prices.bars import at_bars
from reflection_assets.prices.dividends import dividend_growth, hides_dividends, shows_dividends
from reflection_assets.storage.arrays import integers


class Dividends:
    """The dividends of some placed decisions.

    The methods take each decision's `growth`, its exit over its entry. They return what its return holds
    beyond its benchmark's kind of return, which is NaN where that cannot be told.
    """

    def __init__(self, placed: Placement) -> None:
        self._placed = placed
        self._taken_out = placed.against_price_index
        self._added = placed.against_hidden_dividends & placed.is_filled

    def left_out_of_closes(self, growth: np.ndarray, exit_bar: np.ndarray) -> np.ndarray:
        """Return the total return less the price return against a price index, and 0 against any other."""
        placed = self._placed
        # An index has no dividends of its own to set against those of its benchmark.
        left_out = np.where(placed.is_price_index & placed.against_hidden_dividends, np.nan, 0.0)
        if self._taken_out.any():
            paid = growth * (1 - 1 / self._growth_between(placed.entry_bar, exit_bar))
            is_hidden = (at_bars(self._hidden, placed.entry_bar) + at_bars(self._hidden, exit_bar)) > 0
            left_out = np.where(self._taken_out, np.where(is_hidden, np.nan, paid), left_out)
        return left_out

    def left_out_of_fills(self, growth: np.ndarray) -> np.ndarray:
        """Return a trade's dividends, below 0, against a benchmark that has its own in it, and else 0."""
        placed = self._placed
        if not self._added.any():
            return np.zeros(len(growth))
        # A purchase after the close still gets the dividend that goes ex on the next day.
        bought_in = placed.grid.on_or_after(placed.ticker_code, integers(placed.decisions["date"]))
        first_bar = placed.grid.bar(bought_in)
        received = growth * (self._growth_between(first_bar, placed.exit_bar) - 1)
        shown = shows_dividends(placed.bars)
        is_known = (at_bars(shown, first_bar) + at_bars(shown, placed.exit_bar)) == 2
        received = np.where(is_known & ~placed.is_price_index, received, np.nan)
        received = np.where(placed.of_tickers(is_share) | placed.is_price_index, received, 0.0)
        return np.where(self._added, -received, 0.0)

    def _growth_between(self, first_bar: np.ndarray, last_bar: np.ndarray) -> np.ndarray:
        """Return what reinvested dividends made of 1 between two bars of each decision."""
        return at_bars(self._growth, last_bar) / at_bars(self._growth, first_bar)

    @cached_property
    def _growth(self) -> np.ndarray:
        """The factor that dividends have added to each bar's price, or 1 where no decision needs it."""
        placed = self._placed
        growth = np.ones(len(placed.bars.days))
        for code in np.unique(placed.ticker_code[self._taken_out | self._added]):
            ticker = placed.tickers[code]
            growth[placed.bars.stored(ticker)] = dividend_growth(placed.bars, ticker)
        return growth

    @cached_property
    def _hidden(self) -> np.ndarray:
        """A flag for each bar whose close holds dividends that cannot be taken out."""
        bars = self._placed.bars
        hidden = np.zeros(len(bars.days), bool)
        for ticker in self._placed.tickers:
            hidden[bars.stored(ticker)] = hides_dividends(bars, ticker)
        return hidden
