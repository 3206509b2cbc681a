"""The evidence: a table of the closed calls that lessons are learned from.

Its columns are `decision_id`, the model's `advice` if it gave any, and the fields of `Outcomes`.
"""

from collections.abc import Sequence
from dataclasses import dataclass, fields
from itertools import product

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from reflection_assets.calls.stored import calls_in
from reflection_assets.domain.clock import DAY
from reflection_assets.domain.terms import BASES
from reflection_assets.home import Home
from reflection_assets.lessons.catalog import FLAT, SIDE_OF_DIRECTION, lessons_taught
from reflection_assets.lessons.markets import market_rows
from reflection_assets.storage.arrays import codes_in, flags, integers, numbers
from reflection_assets.storage.schemas.market import REALIZED_RETURNS
from reflection_assets.storage.tables import NO_PART
from reflection_assets.storage.threads import in_threads

_MOVES = {"return": ["raw_return"], "alpha": ["raw_return", "alpha"]}  # that each win measure reads


@dataclass(frozen=True)
class Outcomes:
    """Rows of evidence as arrays, which a replay slices thousands of times. Times are in seconds."""

    decided_at: np.ndarray
    known_at: np.ndarray
    taught: np.ndarray  # the lesson's row in the catalog
    good: np.ndarray  # the call won; for a Hold, the stock stayed flat

    @classmethod
    def of(cls, evidence: pa.Table) -> "Outcomes":
        return cls(**{field.name: evidence[field.name].to_numpy() for field in fields(cls)})

    def __getitem__(self, rows: np.ndarray | slice) -> "Outcomes":
        return Outcomes(**{name: values[rows] for name, values in vars(self).items()})

    def seen_until(self) -> np.ndarray:
        """The moment whose memory each call met: when it was made, and never its own close."""
        return np.minimum(self.decided_at, self.known_at - 1)


def exit_days(known_at: np.ndarray) -> np.ndarray:
    """Day numbers. A close at midnight belongs to the day that it ends."""
    return (known_at - 1) // DAY


def columns_needed(win_measure: str) -> list[str]:
    """Of the table of calls."""
    result = ["direction", "known_at", "is_first_known", "won", *_MOVES[win_measure]]
    context = ["decided_at", "regime", "rsi", "trend", "thesis_basis"]
    return ["decision_id", *result, *context, "lesson", "source_type"]


def evidence_of(calls: pa.Table, win_measure: str) -> pa.Table:
    """A call counts once it has a result and a market. It needs no reflection."""
    move = pc.coalesce(calls["alpha"], calls["raw_return"]) if win_measure == "alpha" else calls["raw_return"]
    stayed_flat = np.abs(numbers(move)) < FLAT
    good = np.where(integers(calls["direction"]) == 0, stayed_flat, flags(calls["won"]))
    columns = {
        "decision_id": calls["decision_id"],
        "advice": calls["lesson"],
        "decided_at": integers(calls["decided_at"]),
        "known_at": integers(calls["known_at"]),
        "taught": _taught_by(calls, good),
        "good": good,
    }
    return pa.table(columns).filter(pc.and_(calls["is_first_known"], calls["decided_at"].is_valid()))


def _taught_by(calls: pa.Table, good: np.ndarray) -> np.ndarray:
    directions = integers(calls["direction"])
    markets = market_rows(calls)
    bases = codes_in(pc.coalesce(calls["source_type"], calls["thesis_basis"]), BASES)
    taught = np.empty(len(calls), int)
    for (direction, side), is_good in product(SIDE_OF_DIRECTION.items(), (True, False)):
        such = np.flatnonzero((directions == direction) & (good == is_good))
        taught[such] = lessons_taught(side, good=is_good)[markets[such], bases[such]]
    return taught


def evidence_in(home: Home, part: str, source: str | None = None) -> pa.Table:
    """The evidence of one stored part."""
    win_measure = home.settings.review_agent.win_measure
    return evidence_of(calls_in(home, part, columns_needed(win_measure), source), win_measure)


def in_known_order(parts: Sequence[pa.Table]) -> pa.Table:
    evidence = pa.concat_tables(parts).combine_chunks()
    return evidence.take(np.argsort(evidence["known_at"].to_numpy(), kind="stable"))


def all_evidence(home: Home, source: str | None = None) -> pa.Table:
    parts = home.warehouse.table(REALIZED_RETURNS).parts() or [NO_PART]
    return in_known_order(in_threads(lambda part: evidence_in(home, part, source), parts))
