"""Finds the tickers of a file that may name a future or a stock, as `CL` is crude oil and Colgate."""

from collections.abc import Collection

import numpy as np

from reflection_assets.decisions.imports.sheet_reader import Reading
from reflection_assets.domain.instruments import DEAR_FUTURES, DOUBTFUL_ROOTS, ROOTS_LIKE_STOCKS
from reflection_assets.tabular.sheet import MISSING

_FUTURES_EXCHANGES = ("", "CME", "CBOT", "NYMEX", "COMEX", "GLOBEX")


def may_be_futures(reading: Reading, is_future: np.ndarray) -> np.ndarray:
    """Flag the rows whose ticker nothing in the file settles. `is_future` flags the known futures.

    A root is a stock if its row counts shares or names a stock exchange, if the file spells its futures in
    full, or if the file holds other stocks and no future.
    """
    nothing = np.zeros(len(reading.sheet), bool)
    if not (reading.is_guessed and reading.has("ticker", "size")) or reading.is_export:
        return nothing
    tickers = reading.texts("ticker")

    def among(names: Collection[str]) -> np.ndarray:
        return tickers.each(lambda typed: typed.upper() in names)

    is_root = among(DOUBTFUL_ROOTS) & ~is_future
    if not is_root.any() or "shares" in reading.key("size"):
        return nothing
    has_bare_futures = (is_future & among({*DEAR_FUTURES, *DOUBTFUL_ROOTS})).any()
    is_other = tickers.each(lambda typed: typed not in MISSING) & ~is_root
    has_likely_future = (is_root & ~among(ROOTS_LIKE_STOCKS)).any()
    if not has_bare_futures and (is_other.any() or not has_likely_future):
        return nothing
    is_stock = reading.figures("size") % 1 > 0
    if reading.has("asset_type"):
        is_stock |= reading.texts("asset_type").each(lambda kind: kind not in MISSING)
    if reading.has("exchange"):
        is_stock |= reading.texts("exchange").each(lambda name: name.upper() not in _FUTURES_EXCHANGES)
    return is_root & ~np.isin(tickers.codes, tickers.codes[is_stock])
