"""The catalog: a table of every lesson that can be learned, with a `Statement` for a row.

Two calls that agree on a statement's columns say the same thing, so they merge, however their reflections are
worded. Every array of shape (lessons,) in this package has one item for each row.
"""

import hashlib
from dataclasses import dataclass, replace
from enum import StrEnum
from functools import cached_property
from itertools import product

import numpy as np

from reflection_assets.domain.terms import Basis, Side
from reflection_assets.domain.wording import count
from reflection_assets.lessons.markets import MARKET_ROW, MARKETS, Market

FLAT = 0.02  # a Hold is borne out by a smaller move than this
_ON_BASIS = {
    Basis.FACTUAL: "",
    Basis.SUBJECTIVE: " on news or opinion",
    Basis.MIXED: " on a mix of data and opinion",
}


class LessonType(StrEnum):
    """The kind of advice that a lesson gives."""

    POSITIVE = "positive"  # "do", from a win
    NEGATIVE = "negative"  # "do not", from a loss
    UNKNOWN = "unknown"  # from a Hold


@dataclass(frozen=True)
class Statement:
    """What a lesson says, without its evidence. `basis` is what the calls' theses rested on."""

    side: Side
    lesson_type: LessonType
    market: Market
    basis: Basis

    @cached_property
    def lesson_id(self) -> str:
        """A short id such as `L-edd2e5`. Logs and prompts store it, so what goes into the hash is frozen."""
        setup, regime = self.market
        key = f"{self.side}/{self.lesson_type}/{setup.band}/{setup.trend}/{regime}/{self.basis}"
        return "L-" + hashlib.blake2b(key.encode(), digest_size=3).hexdigest()

    @cached_property
    def conditions(self) -> str:
        """The market in words, such as "at RSI above 70 in a ranging market"."""
        return self.market.setup.describe(self.market.regime)

    def opposite(self) -> "Statement":
        """Return the statement with "do" turned into "do not", or back. A Hold's is its own opposite."""
        was_good = self.lesson_type == LessonType.POSITIVE
        return replace(self, lesson_type=_type_taught(self.side, good=not was_good))

    def sentence(self, helpful: int, harmful: int, win_measure: str) -> str:
        """Word the lesson as an order, with the counts of the calls for and against it.

        For example: Do not buy at RSI above 70 in a ranging market; such buys lost 14 times in 19.
        """
        where = f"{_ON_BASIS[self.basis]} {self.conditions}"
        tally = f"{count(helpful, 'time')} in {helpful + harmful:,}"
        if self.side == Side.HOLD:
            level = "the benchmark" if win_measure == "alpha" else "its price"
            return f"Hold{where}; the stock stayed within {FLAT:.0%} of {level} {tally}."
        verb = "buy" if self.side == Side.LONG else "sell"
        if self.lesson_type == LessonType.NEGATIVE:
            return f"Do not {verb}{where}; such {verb}s lost {tally}."
        return f"Favour {verb}s{where}; such {verb}s won {tally}."

    def record(self, helpful: int, harmful: int) -> str:
        """Word the lesson as a plain record, which gives no order.

        For example: Buys at RSI above 70 in a ranging market won 5 of 19.
        """
        where = f"{_ON_BASIS[self.basis]} {self.conditions}"
        if self.side == Side.HOLD:
            return f"Holds{where} missed little in {helpful:,} of {helpful + harmful:,}"
        wins = harmful if self.lesson_type == LessonType.NEGATIVE else helpful
        return f"{'Buys' if self.side == Side.LONG else 'Sells'}{where} won {wins:,} of {helpful + harmful:,}"


def _type_taught(side: Side, *, good: bool) -> LessonType:
    """Return the type of lesson that a call on this side teaches, by whether it turned out well."""
    if side == Side.HOLD:
        return LessonType.UNKNOWN
    return LessonType.POSITIVE if good else LessonType.NEGATIVE


# The order of the rows breaks ties, in rankings and in the stored tables.
_KINDS = dict.fromkeys((side, _type_taught(side, good=good)) for side, good in product(Side, (True, False)))
CATALOG = [
    Statement(side, kind, market, basis) for (side, kind), market, basis in product(_KINDS, MARKETS, Basis)
]
ROW_OF = {statement: row for row, statement in enumerate(CATALOG)}
ROW_OF_ID = {statement.lesson_id: row for row, statement in enumerate(CATALOG)}

# The catalog's columns, each of shape (lessons,). MARKET is a row in MARKETS, and OPPOSITE one in CATALOG.
LESSON_IDS = list(ROW_OF_ID)
SIDE = np.array([statement.side for statement in CATALOG])
BASIS = np.array([statement.basis for statement in CATALOG])
MARKET = np.array([MARKET_ROW[statement.market] for statement in CATALOG])
OPPOSITE = np.array([ROW_OF[statement.opposite()] for statement in CATALOG])
IS_POSITIVE = np.array([statement.lesson_type == LessonType.POSITIVE for statement in CATALOG])
IS_NEGATIVE = np.array([statement.lesson_type == LessonType.NEGATIVE for statement in CATALOG])
IS_HOLD = SIDE == Side.HOLD
# (markets, lessons): how alike each market is to the lesson's own, from 0 to 1.
SIMILARITY = np.array([[market.similarity(other) for other in MARKETS] for market in MARKETS])[:, MARKET]
# The rows of each side and type, of shape (markets, bases).
_ROWS = dict(zip(_KINDS, np.arange(len(CATALOG)).reshape(-1, len(MARKETS), len(Basis)), strict=True))
_BY_DIRECTION = (Side.HOLD, Side.LONG, Side.SHORT)  # indexed by 0, 1 and -1
# (directions, 2, markets, bases): the lesson that a call teaches. The second axis is 1 if the call was good.
LESSON_TAUGHT = np.array(
    [[_ROWS[side, _type_taught(side, good=good)] for good in (False, True)] for side in _BY_DIRECTION]
)
