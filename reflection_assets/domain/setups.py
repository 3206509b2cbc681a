"""Setups: the few kinds of chart that lessons speak of.

They are coarse on purpose. Each must gather enough calls for its count to mean something.
"""

from dataclasses import dataclass
from enum import IntEnum

import numpy as np

from reflection_assets.domain.terms import Regime

RSI_BANDS = ("below 30", "30 to 45", "45 to 55", "55 to 70", "above 70")
OVER = 1  # the 50-day average
UNDER = -1


class RsiBand(IntEnum):
    """A band of the relative strength index (RSI), by its position in RSI_BANDS.

    Lesson ids are made from these numbers, so they are frozen.
    """

    OVERSOLD = 0
    WEAK = 1
    NEUTRAL = 2
    STRONG = 3
    OVERBOUGHT = 4


@dataclass(frozen=True)
class Setup:
    """A band of the RSI and, between the extremes, a side of the 50-day average."""

    band: RsiBand | None  # None if the history is too short for indicators
    trend: int = 0  # OVER or UNDER, or 0 where the RSI says it all

    def describe(self, regime: str) -> str:
        """Word the setup in a regime, as in "at RSI above 70 in a ranging market"."""
        chart = "with under 120 sessions of history"
        if self.band is not None:
            chart = f"at RSI {RSI_BANDS[self.band]}"
        if self.trend:
            chart += f" {'over' if self.trend == OVER else 'under'} the 50-day average"
        return chart if regime == Regime.UNKNOWN else f"{chart} in a {regime} market"


SETUPS = (
    Setup(RsiBand.OVERSOLD),
    Setup(RsiBand.WEAK, UNDER),
    Setup(RsiBand.WEAK, OVER),
    Setup(RsiBand.NEUTRAL, UNDER),
    Setup(RsiBand.NEUTRAL, OVER),
    Setup(RsiBand.STRONG, UNDER),
    Setup(RsiBand.STRONG, OVER),
    Setup(RsiBand.OVERBOUGHT),
    Setup(None),
)
NO_SETUP = SETUPS.index(Setup(None))


def _codes_by_band(trend: int) -> np.ndarray:
    """Return the position in SETUPS of each band, on this side of the 50-day average."""
    extremes = (RsiBand.OVERSOLD, RsiBand.OVERBOUGHT)
    return np.array([SETUPS.index(Setup(band, 0 if band in extremes else trend)) for band in RsiBand])


_CODES_OVER = _codes_by_band(OVER)
_CODES_UNDER = _codes_by_band(UNDER)


def setup_codes(rsi: np.ndarray, trend: np.ndarray) -> np.ndarray:
    """Return the position in SETUPS of each chart. It is NO_SETUP where the RSI is NaN."""
    bands = (rsi >= 30).astype(int) + (rsi >= 45) + (rsi >= 55) + (rsi > 70)  # each is an RsiBand
    codes = np.where(trend == OVER, _CODES_OVER[bands], _CODES_UNDER[bands])
    return np.where(np.isnan(rsi), NO_SETUP, codes)


def setup_code(rsi: float | None, trend: float | None) -> int:
    """Return the position in SETUPS of one chart."""
    return int(setup_codes(np.array(np.nan if rsi is None else rsi), np.array(trend or 0)))
