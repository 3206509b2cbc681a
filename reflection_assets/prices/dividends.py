"""The part of a ticker's adjusted closes that its dividends account for."""

import numpy as np
import pyarrow.compute as pc

from reflection_assets.domain.benchmarks import is_share, is_total_return_index
from reflection_assets.prices.bars import Bars
from reflection_assets.prices.soundness import USUAL_DIVIDEND
from reflection_assets.storage.arrays import flags

BOTH_CLOSES = "give the prices both Close and Adj Close (in yfinance, auto_adjust=False)"


def shows_dividends(bars: Bars) -> np.ndarray:
    """Flag the bars whose dividends are known, because the source gives both closes or lists them."""
    gives_both = flags(pc.invert(bars.rows["only_adjusted"])) | (bars.closes != bars.prices)
    return ~np.isnan(bars.dividends) | (gives_both & ~flags(bars.rows["only_adjusted"]))


def hides_dividends(bars: Bars, ticker: str) -> np.ndarray:
    """Flag the ticker's stored bars whose closes hold dividends that cannot be taken out again."""
    span = bars.stored(ticker)
    is_adjusted = flags(bars.rows["only_adjusted"][span]) & np.isnan(bars.dividends[span])
    return is_total_return_index(ticker) | (is_adjusted & is_share(ticker))


def dividend_growth(bars: Bars, ticker: str) -> np.ndarray:
    """Return, for each stored bar of the ticker, what reinvested dividends had made of 1 since its first.

    The adjusted close over this factor moves as the price alone does. It stays 1 for a source that gives
    one close and lists no dividends.
    """
    span = bars.stored(ticker)
    adjusted = bars.prices[span]
    if not len(adjusted):
        return np.zeros(0)
    closes = bars.closes[span]
    if np.array_equal(closes, adjusted):
        yields = _listed_yields(adjusted, bars.dividends[span])
    else:
        yields = np.diff(np.log(adjusted / closes))
    # A larger gap is an unlisted split, or a special dividend, for which price indexes are adjusted too.
    yields = np.where(np.abs(yields) < USUAL_DIVIDEND, yields, 0)
    return np.exp(np.append(0, np.cumsum(yields)))


def _listed_yields(adjusted: np.ndarray, dividends: np.ndarray) -> np.ndarray:
    """Return the dividends that are folded into the only close, as logarithms, for each bar but the first.

    They are listed as paid, while the closes are scaled down by every later one. Going back from the last
    bar, each dividend raises the ratio of the quoted close to the adjusted one by dividend / adjusted close.
    """
    rises = np.nan_to_num(dividends[1:]) / adjusted[:-1]
    quoted_over_adjusted = 1 + np.append(np.cumsum(rises[::-1])[::-1], 0)
    return -np.diff(np.log(quoted_over_adjusted))
