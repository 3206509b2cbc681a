"""Every lesson that can be learned, and how alike two markets are.

A lesson is a side, an outcome, a setup, a regime and what the thesis rested on. Two calls that agree
on these say the same thing, so they merge, however their reflections are worded. A lesson's position
in this catalog indexes every array of the memory.
"""

import hashlib
from dataclasses import dataclass
from functools import cached_property
from itertools import product

import numpy as np

from reflection_assets.domain.setups import BASES, SETUPS, Setup
from reflection_assets.domain.terms import REGIMES
from reflection_assets.domain.wording import count

SIDES = ("long", "short", "hold")
LONG, SHORT, HOLD = range(3)
FLAT = 0.02  # a Hold is borne out by a smaller move than this
_KINDS = (
    ("long", "positive"),
    ("long", "negative"),
    ("short", "positive"),
    ("short", "negative"),
    ("hold", "unknown"),
)
_BAND_CENTRES = (22, 38, 50, 62, 78)
_RSI_WIDTH = 16  # neighbouring middle bands are 0.57 alike; an extreme and its neighbour, 0.37
_OTHER_TREND = 0.75
_OTHER_REGIME = 0.9
_ON_BASIS = {"factual": "", "subjective": " on news or opinion", "mixed": " on a mix of data and opinion"}
_CALLS = {"long": ("buy", "buys"), "short": ("sell", "sells")}
_RESULTS = {
    ("return", "positive"): "won",
    ("return", "negative"): "lost",
    ("alpha", "positive"): "won against the benchmark",
    ("alpha", "negative"): "lost against the benchmark",
}


@dataclass(frozen=True)
class Statement:
    side: str
    lesson_type: str
    setup: Setup
    regime: str
    source_type: str

    @cached_property
    def lesson_id(self) -> str:
        # Stored in logs and prompts: what goes into this hash must never change.
        parts = (
            self.side,
            self.lesson_type,
            self.setup.band,
            self.setup.trend,
            self.regime,
            self.source_type,
        )
        key = "/".join(map(str, parts))
        return "L-" + hashlib.blake2b(key.encode(), digest_size=3).hexdigest()

    @cached_property
    def conditions(self) -> str:
        return self.setup.describe(self.regime)

    def sentence(self, helpful: int, harmful: int, win_measure: str) -> str:
        where = f"{_ON_BASIS[self.source_type]} {self.conditions}"
        tally = f"{count(helpful, 'time')} in {helpful + harmful:,}"
        if self.side == "hold":
            level = "the benchmark" if win_measure == "alpha" else "its price"
            return f"Hold{where}; the stock stayed within {FLAT:.0%} of {level} {tally}."
        verb, calls = _CALLS[self.side]
        advice = f"Do not {verb}" if self.lesson_type == "negative" else f"Favour {calls}"
        return f"{advice}{where}; such {calls} {_RESULTS[win_measure, self.lesson_type]} {tally}."


STATEMENTS = [
    Statement(side, kind, setup, regime, basis)
    for (side, kind), setup, regime, basis in product(_KINDS, SETUPS, REGIMES, BASES)
]
LESSON_IDS = [statement.lesson_id for statement in STATEMENTS]
SIZE = len(STATEMENTS)
SIDE = np.array([SIDES.index(statement.side) for statement in STATEMENTS])
REGIME = np.array([REGIMES.index(statement.regime) for statement in STATEMENTS])
BASIS = np.array([BASES.index(statement.source_type) for statement in STATEMENTS])
IS_POSITIVE = np.array([statement.lesson_type == "positive" for statement in STATEMENTS])
IS_NEGATIVE = np.array([statement.lesson_type == "negative" for statement in STATEMENTS])
MARKETS = len(SETUPS) * len(REGIMES)
# "Do" for "do not", and the reverse. A Hold's lesson has no opposite, and stands for its own.
OPPOSITE = np.arange(SIZE) + MARKETS * len(BASES) * (IS_POSITIVE.astype(int) - IS_NEGATIVE)


def market_codes(setups: np.ndarray, regimes: np.ndarray) -> np.ndarray:
    """A market is a setup in a regime."""
    return setups * len(REGIMES) + regimes


def side_codes(directions: np.ndarray) -> np.ndarray:
    return np.array([HOLD, LONG, SHORT])[directions]


def lesson_codes(sides: np.ndarray, good: np.ndarray, markets: np.ndarray, bases: np.ndarray) -> np.ndarray:
    """The lesson that each outcome teaches."""
    kinds = 2 * sides + ((sides != HOLD) & ~good)
    return (kinds * MARKETS + markets) * len(BASES) + bases


def _alike(setup: Setup, regime: str, other: Setup, other_regime: str) -> float:
    if setup.band is None or other.band is None:
        similarity = float(setup.band == other.band)
    else:
        similarity = float(
            np.exp(-(((_BAND_CENTRES[setup.band] - _BAND_CENTRES[other.band]) / _RSI_WIDTH) ** 2))
        )
    if setup.trend * other.trend < 0:
        similarity *= _OTHER_TREND
    return (
        similarity
        if regime == other_regime or "unknown" in (regime, other_regime)
        else similarity * _OTHER_REGIME
    )


_BETWEEN_MARKETS = np.array(
    [[_alike(*a, *b) for b in product(SETUPS, REGIMES)] for a in product(SETUPS, REGIMES)]
)
SIMILARITY = _BETWEEN_MARKETS[:, np.arange(SIZE) // len(BASES) % MARKETS]  # by market, then lesson
