"""Setups: the few kinds of chart that lessons speak of.

They are coarse on purpose. Each must gather enough calls for its count to mean something.
"""

from dataclasses import dataclass

import numpy as np

RSI_BANDS = ("below 30", "30 to 45", "45 to 55", "55 to 70", "above 70")
BASES = ("factual", "subjective", "mixed")


@dataclass(frozen=True)
class Setup:
    band: int | None  # a position in RSI_BANDS
    trend: int = 0  # 0 where the RSI says it all

    def describe(self, regime: str) -> str:
        """For example: at RSI above 70 in a ranging market."""
        chart = (
            "with under 120 sessions of history" if self.band is None else f"at RSI {RSI_BANDS[self.band]}"
        )
        if self.trend:
            chart += f" {'over' if self.trend > 0 else 'under'} the 50-day average"
        return chart if regime == "unknown" else f"{chart} in a {regime} market"


SETUPS = (Setup(0), *(Setup(band, trend) for band in (1, 2, 3) for trend in (-1, 1)), Setup(4), Setup(None))
NO_SETUP = len(SETUPS) - 1


def rsi_bands(rsi: np.ndarray) -> np.ndarray:
    """Positions in RSI_BANDS, and -1 where the RSI is NaN."""
    return np.where(np.isnan(rsi), -1, (rsi >= 30).astype(int) + (rsi >= 45) + (rsi >= 55) + (rsi > 70))


def setup_code(rsi: float | None, trend: float | None) -> int:
    """`setup_codes` for one chart."""
    return int(setup_codes(np.array(np.nan if rsi is None else rsi), np.array(trend or 0)))


def setup_codes(rsi: np.ndarray, trend: np.ndarray) -> np.ndarray:
    """Positions in SETUPS."""
    band = rsi_bands(rsi)
    return np.select([band < 0, band == 0, band == 4], [NO_SETUP, 0, 7], 2 * band - 1 + (trend > 0))
