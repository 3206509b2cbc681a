"""Checks a source's columns against each other, above all `adj_close` against the rest."""

import numpy as np
import pyarrow as pa

from reflection_assets.storage.arrays import numbers

_NOISE = 0.02  # of a move, as a logarithm, beside the rounding to cents
USUAL_DIVIDEND = np.log(1.15)  # at most; a source may fold one in without listing it
# Smaller splits are stock dividends, whose ratio an ordinary day can match.
SMALLEST_SPLIT = np.log(1.2)
_NOT_DAILY_GAP = 5  # days
_NOT_DAILY_RUN = 3  # such gaps in a row


def are_daily(days: np.ndarray) -> np.ndarray:
    """Flag the bars that are daily, given one ticker's days in order.

    Weekly and monthly bars are of no use: their date is when a period began, and their close is from when it
    ended.
    """
    gaps = np.diff(days)
    is_wide = gaps >= _NOT_DAILY_GAP
    run = min(_NOT_DAILY_RUN, len(gaps))
    if run < 2 or is_wide.sum() < run:
        return np.ones(len(days), bool)
    windows = np.lib.stride_tricks.sliding_window_view(gaps, run)
    is_regular = (windows.min(axis=1) >= _NOT_DAILY_GAP) & (np.ptp(windows, axis=1) <= 4)
    return np.convolve(is_regular, np.ones(run + 1)) == 0


def as_traded_factors(rows: pa.Table) -> np.ndarray:
    """Return, for each bar, the product of the later splits that only its `adj_close` is adjusted for.

    It is 1 throughout unless the source gives `close` as it was traded on the day.
    """
    splits = numbers(rows["splits"])
    factors = np.ones(len(rows))
    for bar in np.flatnonzero(splits[1:] > 0) + 1:
        pair = rows[bar - 1 : bar + 1]
        before, after = numbers(pair["adj_close"]) / numbers(pair["close"])
        size = np.log(splits[bar])
        if before * after > 0 and abs(np.log(after / before) - size) < abs(size) / 3:
            factors[:bar] *= splits[bar]
    return factors


def contradictions(rows: pa.Table) -> np.ndarray:
    """Flag the bars of one ticker whose move from the bar before is at odds with their other columns."""
    close, adjusted = numbers(rows["close"]), numbers(rows["adj_close"])
    found = np.zeros(len(rows), bool)
    has_dividends = rows["dividends"].null_count < len(rows)
    if has_dividends or (close != adjusted).any():
        found[1:] |= _against_close(rows, close, adjusted)
    if rows["high"].null_count < len(rows):
        found[1:] |= _against_range(rows, close)
    return found


def _against_close(rows: pa.Table, close: np.ndarray, adjusted: np.ndarray) -> np.ndarray:
    """Flag each move of `adj_close` that the close, dividends and splits do not explain.

    There is a flag for each bar but the first.
    """
    move, adjusted_move = np.diff(np.log(close)), np.diff(np.log(adjusted))
    paid = numbers(rows["dividends"])[1:]
    dividend = -np.log1p(-np.clip(np.nan_to_num(paid) / close[:-1], 0, 0.99))
    noise = _NOISE + 0.01 / np.minimum(adjusted, close)[1:]
    gap = adjusted_move - move
    is_explained = (gap > -noise) & (gap < np.maximum(dividend, USUAL_DIVIDEND) + noise)
    # Where only `close` jumps, that is an unlisted split, unless the source lists its splits.
    lists_none = numbers(rows["splits"])[1:] == 0
    is_wilder = np.abs(adjusted_move) > np.abs(move)
    is_at_odds = ~is_explained & (is_wilder | (lists_none & (np.abs(gap) > SMALLEST_SPLIT)))
    # A large dividend comes out of the price, and so leaves the adjusted one about where it was.
    shows_dividend = (dividend > USUAL_DIVIDEND) & (np.abs(np.abs(adjusted_move) - dividend) < dividend / 3)
    return is_at_odds | shows_dividend


def _against_range(rows: pa.Table, close: np.ndarray) -> np.ndarray:
    """Flag each move in which the close leaps out of its day's range, or back into it.

    Highs and lows that are on another scale throughout do no harm.
    """
    low, high = numbers(rows["low"]), numbers(rows["high"])
    is_range = (low > 0) & (high >= low)
    outside = np.log(close / np.where(is_range, np.clip(close, low, high), np.nan))
    leap = np.abs(np.diff(outside))
    return (leap > SMALLEST_SPLIT) & (np.abs(np.diff(np.log(close))) > leap / 2)
