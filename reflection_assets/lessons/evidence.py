"""The evidence that lessons are learned from: one row for each closed call whose market is known.

Calls with the same ticker, date and side count once. The columns are `decision_id`, `date`, the model's
`advice` if it gave any, and the fields of `Outcomes`.
"""

from dataclasses import dataclass, fields

import numpy as np
import polars as pl
from polars import col

from reflection_assets.calls.frame import is_evidence
from reflection_assets.calls.stored import with_stored
from reflection_assets.domain.clock import DAY
from reflection_assets.domain.terms import ALPHA, BASES
from reflection_assets.home import Home
from reflection_assets.lessons.catalog import FLAT, LESSON_TAUGHT
from reflection_assets.lessons.markets import market_rows

EVIDENCE_COLUMNS = ["thesis_basis", "lesson", "source_type"]  # stored, beyond those of the frame of calls


@dataclass(frozen=True)
class Outcomes:
    """Rows of evidence as arrays, which a replay slices thousands of times. Times are in seconds."""

    decided_at: np.ndarray  # (calls,) when it was made
    known_at: np.ndarray  # (calls,) when its result became known
    taught: np.ndarray  # (calls,) the row in the catalog of the lesson that it teaches
    good: np.ndarray  # (calls,) whether it won or, for a Hold, whether the stock stayed flat

    @classmethod
    def of(cls, evidence: pl.DataFrame) -> "Outcomes":
        """Take the arrays out of a frame of evidence."""
        return cls(**{field.name: evidence[field.name].to_numpy() for field in fields(cls)})

    def __getitem__(self, rows: np.ndarray | slice) -> "Outcomes":
        """Return the outcomes in some rows."""
        return Outcomes(**{name: values[rows] for name, values in vars(self).items()})

    def seen_until(self) -> np.ndarray:
        """Return the moment whose lessons each call met: when it was made, and never its own close."""
        return np.minimum(self.decided_at, self.known_at - 1)


def exit_days(known_at: np.ndarray) -> np.ndarray:
    """Return the day number of each close. One at midnight belongs to the day that it ends."""
    return (known_at - 1) // DAY


def evidence_of(home: Home, calls: pl.DataFrame) -> pl.DataFrame:
    """Return the evidence in a frame of calls, in the order in which it became known.

    A call counts once it has a result and a market. It needs no reflection.
    """
    by_alpha = home.settings.review_agent.win_measure == ALPHA
    stayed_flat = (pl.coalesce("alpha", "raw_return") if by_alpha else col("raw_return")).abs() < FLAT
    closed = with_stored(home, calls, EVIDENCE_COLUMNS).select(
        *("decision_id", "date", "decided_at", "known_at", "direction"),
        *("rsi", "trend", "regime", "thesis_basis"),
        advice="lesson",
        good=pl.when(col("direction") == 0).then(stayed_flat).otherwise("won").fill_null(False),
        basis=pl.coalesce("source_type", "thesis_basis").cast(pl.Enum(BASES)),
    )
    closed = closed.filter(is_evidence(calls), col("thesis_basis").is_not_null())
    direction, good, basis = (one.to_physical().to_numpy() for one in closed[["direction", "good", "basis"]])
    taught = LESSON_TAUGHT[direction, good.astype(int), market_rows(closed), basis]
    evidence = closed.select("decision_id", "date", "advice", "decided_at", "known_at", "good", taught=taught)
    return evidence.sort("known_at", maintain_order=True)
