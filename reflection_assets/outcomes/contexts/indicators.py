"""Computes indicators and the market regime, each from the same fixed number of closes, the *look-back*.

So they do not depend on where a history starts, and with fewer closes there are none. The schema of
`market_contexts` describes each indicator.
"""

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from reflection_assets.domain.terms import REGIMES, Regime

LOOKBACK = 121  # closes, which make 120 moves
REPORTED = (  # the indicators that `market_contexts` stores and describes
    "rsi",
    "macd_sign",
    "trend",
    "bollinger",
    "relative_volatility",
    "relative_volume",
    "run_up_1",
    "run_up_5",
    "run_up_20",
    "fall_from_high",
)
_MONTH = 20  # sessions
_TREND_SESSIONS = 50
_VOLATILE_FROM = 1.3  # a `relative_volatility`
_TRENDING_FROM = 0.3  # an `efficiency`: the month's net move over the path travelled
_CHUNK = 2048  # windows at a time: few enough for the cache, and enough to keep threads from waiting


def _decay(share: float, length: int) -> np.ndarray:
    """Return the weights of an exponential average in which the newest item has this share, oldest first."""
    weights = (1 - share) ** np.arange(length)[::-1]
    return weights / weights.sum()


_WILDER = _decay(1 / 14, LOOKBACK - 1)
_MACD = _decay(2 / (12 + 1), LOOKBACK) - _decay(2 / (26 + 1), LOOKBACK)


def indicators_at(closes: np.ndarray, volumes: np.ndarray, last: np.ndarray) -> dict[str, np.ndarray]:
    """Return each indicator by name, for the LOOKBACK closes that end at each position in `last`."""
    found = {name: np.empty(len(last)) for name in (*REPORTED, "efficiency")}
    for start in range(0, len(last), _CHUNK):
        chunk = slice(start, start + _CHUNK)
        close_windows = sliding_window_view(closes, LOOKBACK)[last[chunk] + 1 - LOOKBACK]
        volume_windows = sliding_window_view(volumes, _MONTH)[last[chunk] + 1 - _MONTH]
        for name, values in _indicators(close_windows, volume_windows).items():
            # Rounded, so that a history rescaled by a split gives the very same values.
            found[name][chunk] = np.round(np.where(np.isinf(values), np.nan, values), 6)
    found["macd_sign"] = np.sign(found["macd_sign"])
    found["trend"] = np.where(found["trend"] < 0, -1.0, 1.0)
    return found


def _indicators(closes: np.ndarray, volumes: np.ndarray) -> dict[str, np.ndarray]:
    """Compute the indicators of some windows, from arrays of shape (windows, sessions), oldest first.

    `macd_sign` and `trend` still have their size here.
    """
    moves = np.diff(closes)
    sizes = np.abs(moves)
    returns = moves / closes[:, :-1]
    latest = closes[:, -1]
    month = closes[:, -_MONTH:]
    net_move = np.abs(latest - closes[:, -_MONTH - 1])
    return {
        "rsi": 50 + 50 * _ratio(_weighted(moves, _WILDER), _weighted(sizes, _WILDER), when_flat=0),
        "macd_sign": _weighted(closes, _MACD) / latest,
        "trend": latest / closes[:, -_TREND_SESSIONS:].mean(axis=1) - 1,
        "bollinger": 0.5 + _ratio(latest - month.mean(axis=1), 4 * month.std(axis=1), when_flat=0),
        "relative_volatility": _ratio(_deviation(returns[:, -_MONTH:]), _deviation(returns), when_flat=1),
        "relative_volume": _ratio(volumes[:, -1], volumes.mean(axis=1), when_flat=np.nan),
        **{f"run_up_{sessions}": latest / closes[:, -sessions - 1] - 1 for sessions in (1, 5, _MONTH)},
        "fall_from_high": 1 - latest / closes.max(axis=1),
        "efficiency": _ratio(net_move, sizes[:, -_MONTH:].sum(axis=1), when_flat=0),  # 1 is a straight line
    }


def _weighted(rows: np.ndarray, weights: np.ndarray) -> np.ndarray:
    """Return the weighted sum of each row."""
    return np.einsum("ij,j->i", rows, weights)  # unlike BLAS, the same bits wherever a row stands


def _deviation(rows: np.ndarray) -> np.ndarray:
    """Return each row's sample standard deviation. It works from sums, which is quicker than `np.std`."""
    count = rows.shape[1]
    squares = np.einsum("ij,ij->i", rows, rows) - rows.sum(axis=1) ** 2 / count
    return np.sqrt(np.maximum(squares, 0) / (count - 1))


def _ratio(top: np.ndarray, bottom: np.ndarray, when_flat: float) -> np.ndarray:
    """Divide two arrays, and give `when_flat` where the divisor is all but 0."""
    return np.divide(top, bottom, out=np.full(len(top), float(when_flat)), where=bottom > 1e-12)


def regime_codes(indicators: dict[str, np.ndarray]) -> np.ndarray:
    """Return each regime as its position in REGIMES. Each rule below overrides those before it."""
    codes = np.full(len(indicators["rsi"]), REGIMES.index(Regime.RANGING))
    codes[indicators["efficiency"] >= _TRENDING_FROM] = REGIMES.index(Regime.TRENDING)
    codes[indicators["relative_volatility"] >= _VOLATILE_FROM] = REGIMES.index(Regime.VOLATILE)
    codes[np.isnan(indicators["rsi"])] = REGIMES.index(Regime.UNKNOWN)
    return codes
