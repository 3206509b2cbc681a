"""Many analysts with the same call on the same day are one piece of evidence."""

import numpy as np


def call_keys(tickers: np.ndarray, days: np.ndarray, directions: np.ndarray) -> np.ndarray:
    """The same for decisions with one ticker code, date and side."""
    return (tickers.astype(np.int64) << 20 | days) << 2 | (directions + 1)


def first_known(keys: np.ndarray, known_at: np.ndarray, usable: np.ndarray) -> np.ndarray:
    """Marks one usable decision of each call: the first known, so that no later one unseats it."""
    rows = np.flatnonzero(usable)
    rows = rows[np.lexsort((known_at[rows], keys[rows]))]
    marks = np.zeros(len(keys), bool)
    marks[rows[np.diff(keys[rows], prepend=-1) != 0]] = True
    return marks
