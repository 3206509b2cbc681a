"""Reads a column of tickers."""

from typing import NamedTuple

import numpy as np

from reflection_assets.domain.exchanges import exchange_of
from reflection_assets.domain.tickers import as_pair, normalize_ticker
from reflection_assets.errors import InputError
from reflection_assets.storage.arrays import Values
from reflection_assets.tabular.sheet import MISSING, distinct_texts

_REAL_TICKERS = {"NA", "NAN", "NAT", "na", "Na", "nat", "Nat"}  # elsewhere, these mark an empty cell


class Tickers(NamedTuple):
    codes: np.ndarray  # for each row, its place in `names`, or -1 where the cell is no ticker
    names: list[str]

    def by_timezone(self) -> dict[str, np.ndarray]:
        """A mask of the rows for each exchange timezone."""
        zones = np.array([exchange_of(name).timezone for name in self.names])
        return {str(zone): (zones == zone)[self.codes] & (self.codes >= 0) for zone in np.unique(zones)}


def read_tickers(values: Values, *, are_pairs: bool = False) -> Tickers:
    codes, texts = distinct_texts(values)
    if are_pairs:
        texts = [text if text in MISSING else as_pair(text) for text in texts]
    names: dict[str, int] = {}
    places = [
        -1 if ticker_fault(text) else names.setdefault(normalize_ticker(text), len(names)) for text in texts
    ]
    return Tickers(np.array(places, np.int32)[codes], list(names))


def ticker_fault(text: str) -> str | None:
    """Why the text is no ticker, if it is none."""
    if text in MISSING and text not in _REAL_TICKERS:
        return "the ticker is missing"
    try:
        normalize_ticker(text[:100])
    except InputError as error:
        return str(error)
    return None
