"""Reads a column of tickers."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np
import pyarrow as pa

from reflection_assets.domain.exchanges import NEW_YORK, exchange_of
from reflection_assets.domain.tickers import normalize_ticker, refuse_isin
from reflection_assets.errors import InputError
from reflection_assets.storage.arrays import Values, labels
from reflection_assets.tabular.sheet import MISSING, distinct_texts

_REAL_TICKERS = {"NA", "NAN", "NAT", "na", "Na", "nat", "Nat"}  # elsewhere, these mark an empty cell


class Tickers(NamedTuple):
    """A column of tickers, as its distinct names in Yahoo's spelling."""

    codes: np.ndarray  # for each row, its place in `names`, or -1 where the cell is no ticker
    names: list[str]
    in_new_york: np.ndarray | bool = False  # flags the rows of American contracts, whatever their underlying

    def each(self, of_ticker: Callable[[str], float]) -> np.ndarray:
        """Return a flag or a number for each row's ticker, and False for a row that has none."""
        return np.array([*map(of_ticker, self.names), False])[self.codes]

    def texts(self, of_ticker: Callable[[str], str] = str) -> pa.Array:
        """Return a text for each row's ticker, and an empty one for a row that has none."""
        return labels(self.codes + 1, ["", *map(of_ticker, self.names)])

    def by_timezone(self) -> dict[str, np.ndarray]:
        """Return, for the timezone of each exchange, flags for the rows that trade there."""
        zones = np.array([exchange_of(name).timezone for name in self.names] + [NEW_YORK.timezone])
        distinct, places = np.unique(zones, return_inverse=True)
        of_row = places[np.where(self.in_new_york, -1, self.codes)]
        return {str(zone): (of_row == place) & (self.codes >= 0) for place, zone in enumerate(distinct)}


def read_tickers(values: Values) -> Tickers:
    """Read a column of tickers, in which two spellings of one ticker get the same code."""
    names: dict[str, int] = {}

    def place_of(text: str) -> int:
        return -1 if ticker_fault(text) else names.setdefault(normalize_ticker(text), len(names))

    codes = distinct_texts(values).each(place_of, np.int32)
    return Tickers(codes, list(names))


def ticker_fault(text: str, *, allows_isin: bool = False) -> str | None:
    """Return why the text is no ticker, or None if it is one."""
    if text in MISSING and text not in _REAL_TICKERS:
        return "the ticker is missing"
    try:
        ticker = normalize_ticker(text[:100])
        if not allows_isin:
            refuse_isin(ticker)
    except InputError as error:
        return str(error)
    return None
