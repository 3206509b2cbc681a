"""Indicators and the market regime, each from the same fixed look-back.

So they do not depend on where a history starts, and with fewer closes there are none.
"""

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from reflection_assets.domain.terms import REGIMES

LOOKBACK = 121  # closes, which make 120 moves
NAMES = ("rsi", "macd_sign", "trend", "bollinger", "relative_volatility", "relative_volume", "efficiency")
_RECENT = 20
_VOLATILE_FROM = 1.3
_TRENDING_FROM = 0.3
_CHUNK = 512  # windows at a time, to stay in the processor's cache


def _decay(share: float, length: int) -> np.ndarray:
    """The weights of an exponential average, oldest first."""
    weights = (1 - share) ** np.arange(length)[::-1]
    return weights / weights.sum()


_WILDER = _decay(1 / 14, LOOKBACK - 1)
_MACD = _decay(2 / 13, LOOKBACK) - _decay(2 / 27, LOOKBACK)


def features_at(closes: np.ndarray, volumes: np.ndarray, last: np.ndarray) -> dict[str, np.ndarray]:
    """For each position in `last`, the features of the LOOKBACK closes that end there."""
    values = np.empty((len(NAMES), len(last)))
    for start in range(0, len(last), _CHUNK):
        ends = last[start : start + _CHUNK] + 1
        values[:, start : start + _CHUNK] = _features(
            sliding_window_view(closes, LOOKBACK)[ends - LOOKBACK],
            sliding_window_view(volumes, _RECENT)[ends - _RECENT],
        )
    # Rounded, so that a history rescaled by a split gives the very same values.
    features = dict(zip(NAMES, np.round(np.where(np.isinf(values), np.nan, values), 6), strict=True))
    return features | {
        "macd_sign": np.sign(features["macd_sign"]),
        "trend": np.where(features["trend"] < 0, -1.0, 1.0),
    }


def _features(closes: np.ndarray, volumes: np.ndarray) -> list[np.ndarray]:
    moves = np.diff(closes)
    sizes, returns = np.abs(moves), moves / closes[:, :-1]
    latest, recent = closes[:, -1], closes[:, -_RECENT:]
    return [
        50 + 50 * _ratio(_weighted(moves, _WILDER), _weighted(sizes, _WILDER), 0),
        _weighted(closes, _MACD) / latest,
        latest / closes[:, -50:].mean(1) - 1,
        0.5 + _ratio(latest - recent.mean(1), 4 * recent.std(1), 0),
        _ratio(_deviation(returns[:, -_RECENT:]), _deviation(returns), 1),
        _ratio(volumes[:, -1], volumes.mean(1), np.nan),
        _ratio(np.abs(latest - closes[:, -_RECENT - 1]), sizes[:, -_RECENT:].sum(1), 0),
    ]


def _weighted(rows: np.ndarray, weights: np.ndarray) -> np.ndarray:
    return np.einsum("ij,j->i", rows, weights)  # unlike BLAS, the same bits wherever a row stands


def _deviation(rows: np.ndarray) -> np.ndarray:
    count = rows.shape[1]
    return np.sqrt(np.maximum(np.einsum("ij,ij->i", rows, rows) - rows.sum(1) ** 2 / count, 0) / (count - 1))


def _ratio(top: np.ndarray, bottom: np.ndarray, when_flat: float) -> np.ndarray:
    return np.divide(top, bottom, out=np.full(len(top), float(when_flat)), where=bottom > 1e-12)


def regime_codes(features: dict[str, np.ndarray]) -> np.ndarray:
    """Positions in REGIMES."""
    return np.select(
        [
            np.isnan(features["rsi"]),
            features["relative_volatility"] >= _VOLATILE_FROM,
            features["efficiency"] >= _TRENDING_FROM,
        ],
        [REGIMES.index(name) for name in ("unknown", "volatile", "trending")],
        REGIMES.index("ranging"),
    )
