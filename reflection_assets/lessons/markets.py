"""The markets that lessons speak of, and how alike two of them are."""

from itertools import product
from typing import NamedTuple

import numpy as np
import polars as pl

from reflection_assets.domain.setups import OVER, SETUPS, UNDER, RsiBand, Setup, setup_codes
from reflection_assets.domain.terms import Regime

_TYPICAL_RSI = dict(zip(RsiBand, (22, 38, 50, 62, 78), strict=True))
_RSI_WIDTH = 16  # neighbouring middle bands are 0.57 alike; an extreme and its neighbour, 0.37
_OTHER_TREND = 0.75
_OTHER_REGIME = 0.9


class Market(NamedTuple):
    """A kind of market that a ticker can be in.

    Its `setup` is a band of the RSI, with the side of the 50-day average that the price is on. Its `regime`
    is trending, ranging, volatile or unknown.
    """

    setup: Setup
    regime: Regime

    def is_other_regime(self, other: "Market") -> bool:
        """Return whether the two markets' regimes differ. An unknown regime differs from none."""
        return self.regime != other.regime and Regime.UNKNOWN not in (self.regime, other.regime)

    def similarity(self, other: "Market") -> float:
        """Return how alike two markets are, from 0 to 1.

        It is exp(-(RSI distance / width)²), and less for the other side of the 50-day average or for another
        regime.
        """
        if self.setup.band is None or other.setup.band is None:
            similarity = float(self.setup == other.setup)
        else:
            distance = _TYPICAL_RSI[self.setup.band] - _TYPICAL_RSI[other.setup.band]
            similarity = float(np.exp(-((distance / _RSI_WIDTH) ** 2)))
        if {self.setup.trend, other.setup.trend} == {OVER, UNDER}:
            similarity *= _OTHER_TREND
        return similarity * _OTHER_REGIME if self.is_other_regime(other) else similarity


MARKETS = [Market(setup, regime) for setup, regime in product(SETUPS, Regime)]
MARKET_ROW = {market: row for row, market in enumerate(MARKETS)}


def market_rows(calls: pl.DataFrame) -> np.ndarray:
    """Return the row in MARKETS of each call, by its `rsi`, `trend` and `regime`."""
    setups = setup_codes(calls["rsi"].to_numpy(), calls["trend"].fill_null(0).to_numpy())
    return setups * len(Regime) + calls["regime"].to_physical().to_numpy()
