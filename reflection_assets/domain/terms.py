"""What a decision is: its key, its rating and its side."""

from dataclasses import dataclass
from datetime import date
from enum import StrEnum

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from reflection_assets.domain.ratings import RATINGS
from reflection_assets.storage.arrays import Values, codes_in
from reflection_assets.tabular.rejection import Rejection

REGIMES = ("trending", "ranging", "volatile", "unknown")
_DIRECTIONS = np.array([1, 1, 0, -1, -1, 0])


class Reason(StrEnum):
    """Why a decision is still pending."""

    WINDOW_OPEN = "window still open"
    NO_PRICES = "no prices"
    ENTRY_MISSING = "entry bar missing"
    EXIT_MISSING = "exit bar missing"
    HISTORY_ENDED = "history ended"
    SUSPECT = "suspect prices"
    FEED_ERROR = "feed error"


def decision_id(day: date, ticker: str, source: str) -> str:
    return f"{day}:{ticker}:{source}" if source else f"{day}:{ticker}"


def decision_ids(days: Values, tickers: Values, sources: Values) -> Values:
    """`decision_id` for whole columns."""
    head = pc.binary_join_element_wise(days.cast(pa.string()), tickers, ":")
    return pc.if_else(pc.equal(sources, ""), head, pc.binary_join_element_wise(head, sources, ":"))


def normalize_source(typed: str) -> str:
    return " ".join(typed.split())


def directions(ratings: Values) -> np.ndarray:
    """1 for a long call, -1 for a short one, 0 for Hold and REVIEW."""
    return _DIRECTIONS[codes_in(ratings, RATINGS)]


@dataclass(frozen=True)
class ReadPicks:
    """A file's rows: the good ones as `decision_entries`, in file order, repeated keys included."""

    rows: pa.Table
    rejected: list[Rejection]
    warnings: list[str]
