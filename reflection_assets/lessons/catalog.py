"""The catalog: a table of every lesson that can be learned, with a `Statement` for a row.

Two calls that agree on a statement's columns say the same thing, so they merge, however their reflections
are worded. Every array "by lesson" in this package has one item for each row.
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
SIDE_OF_DIRECTION = {1: Side.LONG, -1: Side.SHORT, 0: Side.HOLD}
_ON_BASIS = {
    Basis.FACTUAL: "",
    Basis.SUBJECTIVE: " on news or opinion",
    Basis.MIXED: " on a mix of data and opinion",
}


class LessonType(StrEnum):
    POSITIVE = "positive"  # "do", from a win
    NEGATIVE = "negative"  # "do not", from a loss
    UNKNOWN = "unknown"  # from a Hold


@dataclass(frozen=True)
class Statement:
    """What a lesson says, without its evidence."""

    side: Side
    lesson_type: LessonType
    market: Market
    basis: Basis

    @cached_property
    def lesson_id(self) -> str:
        """Logs and prompts store it, so what goes into the hash is frozen."""
        setup, regime = self.market
        key = f"{self.side}/{self.lesson_type}/{setup.band}/{setup.trend}/{regime}/{self.basis}"
        return "L-" + hashlib.blake2b(key.encode(), digest_size=3).hexdigest()

    @cached_property
    def conditions(self) -> str:
        return self.market.setup.describe(self.market.regime)

    def opposite(self) -> "Statement":
        """Turns "do" into "do not", and back. A Hold's lesson is its own opposite."""
        was_good = self.lesson_type == LessonType.POSITIVE
        return replace(self, lesson_type=_type_taught(self.side, good=not was_good))

    def sentence(self, helpful: int, harmful: int, win_measure: str) -> str:
        """For example: Do not buy at RSI above 70 in a ranging market; such buys lost 14 times in 19."""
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
        """The same without the order. For example: Buys at RSI above 70 in a ranging market won 5 of 19."""
        where = f"{_ON_BASIS[self.basis]} {self.conditions}"
        if self.side == Side.HOLD:
            return f"Holds{where} missed little in {helpful:,} of {helpful + harmful:,}"
        wins = harmful if self.lesson_type == LessonType.NEGATIVE else helpful
        return f"{'Buys' if self.side == Side.LONG else 'Sells'}{where} won {wins:,} of {helpful + harmful:,}"


def _type_taught(side: Side, *, good: bool) -> LessonType:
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

# Columns, by lesson.
LESSON_IDS = list(ROW_OF_ID)
SIDE = np.array([statement.side for statement in CATALOG])
BASIS = np.array([statement.basis for statement in CATALOG])
MARKET = np.array([MARKET_ROW[statement.market] for statement in CATALOG])
OPPOSITE = np.array([ROW_OF[statement.opposite()] for statement in CATALOG])
IS_POSITIVE = np.array([statement.lesson_type == LessonType.POSITIVE for statement in CATALOG])
IS_NEGATIVE = np.array([statement.lesson_type == LessonType.NEGATIVE for statement in CATALOG])
IS_HOLD = SIDE == Side.HOLD
# By market, then lesson.
SIMILARITY = np.array([[market.similarity(other) for other in MARKETS] for market in MARKETS])[:, MARKET]
# The lesson that a call teaches, by its direction, whether it was good, its market and its basis.
LESSON_TAUGHT = np.array(
    [
        ROW_OF[
            Statement(
                SIDE_OF_DIRECTION[direction],
                _type_taught(SIDE_OF_DIRECTION[direction], good=good),
                market,
                basis,
            )
        ]
        for direction, good, market, basis in product((0, 1, -1), (False, True), MARKETS, Basis)
    ]
).reshape(len(Side), 2, len(MARKETS), len(Basis))
