"""The outcomes that lessons are learned from, in the order in which they became known."""

from collections.abc import Sequence
from dataclasses import dataclass, fields
from functools import partial

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from reflection_assets.analysis.repeats import call_keys, first_known
from reflection_assets.domain.clock import DAY
from reflection_assets.domain.ratings import RATINGS, directions
from reflection_assets.domain.setups import BASES, setup_codes
from reflection_assets.domain.terms import REGIMES
from reflection_assets.home import Home
from reflection_assets.lessons.catalog import FLAT, HOLD, OPPOSITE, lesson_codes, market_codes, side_codes
from reflection_assets.storage.arrays import align, codes_in, factorize, integers, numbers
from reflection_assets.storage.schemas.market import MARKET_CONTEXTS, REALIZED_RETURNS
from reflection_assets.storage.schemas.reflections import REFLECTIONS
from reflection_assets.storage.threads import in_threads

SOURCES = (REALIZED_RETURNS, MARKET_CONTEXTS, REFLECTIONS)
_RETURN_COLUMNS = ["decision_id", "ticker", "date", "rating", "known_at", "won"]
_CONTEXT_COLUMNS = ["decision_id", "decided_at", "regime", "rsi", "trend", "thesis_basis"]


@dataclass(frozen=True)
class Evidence:
    """Arrays with one item per outcome."""

    known_at: np.ndarray
    exit_day: np.ndarray
    decided_at: np.ndarray
    side: np.ndarray
    market: np.ndarray
    basis: np.ndarray
    good: np.ndarray  # it won; for a Hold, the stock stayed flat

    def __len__(self) -> int:
        return len(self.known_at)

    def __getitem__(self, rows: np.ndarray | slice) -> "Evidence":
        return Evidence(*(values[rows] for values in vars(self).values()))

    @classmethod
    def of(cls, rows: pa.Table) -> "Evidence":
        return cls(*(rows[field.name].to_numpy() for field in fields(cls)))

    def seen_until(self) -> np.ndarray:
        """The moment whose memory each call met: when it was made, and never its own close."""
        return np.minimum(self.decided_at, self.known_at - 1)

    def taught(self) -> np.ndarray:
        return lesson_codes(self.side, self.good, self.market, self.basis)

    def contradicted(self) -> np.ndarray:
        return OPPOSITE[self.taught()]


def evidence_rows(returns: pa.Table, contexts: pa.Table, reflections: pa.Table, win_measure: str) -> pa.Table:
    """Evidence's columns, with decision_id and advice, from tables that are aligned row by row."""
    direction, known_at = directions(returns["rating"]), integers(returns["known_at"])
    sides = side_codes(direction)
    usable = (
        (known_at >= 0)
        & (codes_in(returns["rating"], RATINGS) >= 0)
        & (integers(contexts["decided_at"]) >= 0)
    )
    kept = first_known(
        call_keys(factorize(returns["ticker"])[0], integers(returns["date"]), direction), known_at, usable
    )

    move = numbers(returns["alpha" if win_measure == "alpha" else "raw_return"])
    setups = setup_codes(numbers(contexts["rsi"]), integers(contexts["trend"], 0))
    columns = {
        "decision_id": returns["decision_id"],
        "advice": reflections["lesson"],
        "known_at": known_at,
        "exit_day": (known_at - 1) // DAY,
        "decided_at": integers(contexts["decided_at"]),
        "side": sides,
        "market": market_codes(setups, codes_in(contexts["regime"], REGIMES)),
        "basis": codes_in(pc.coalesce(reflections["source_type"], contexts["thesis_basis"]), BASES),
        "good": np.where(sides == HOLD, np.abs(move) < FLAT, integers(returns["won"], 0) == 1),
    }
    return pa.table(columns).filter(kept)


def read_part_evidence(home: Home, part: str) -> pa.Table:
    table, win_measure = home.warehouse.table, home.settings.review_agent.win_measure
    measure = "alpha" if win_measure == "alpha" else "raw_return"
    returns = table(REALIZED_RETURNS).read_part(part, [*_RETURN_COLUMNS, measure])
    contexts = align(table(MARKET_CONTEXTS).read_part(part, _CONTEXT_COLUMNS), returns["decision_id"])
    # The model's view of a thesis is optional: lessons never wait on it.
    reflections = table(REFLECTIONS).read_part(part, ["lesson", "source_type"])
    if reflections["source_type"].null_count == reflections["lesson"].null_count == reflections.num_rows:
        reflections = reflections.take(pa.nulls(returns.num_rows, pa.int32()))
    else:
        reflections = table(REFLECTIONS).read_part(part, ["decision_id", "lesson", "source_type"])
        reflections = align(reflections, returns["decision_id"])
    return evidence_rows(returns, contexts, reflections, win_measure)


def read_evidence(home: Home) -> pa.Table:
    parts = home.warehouse.table(REALIZED_RETURNS).parts() or ["none"]
    return in_known_order(in_threads(partial(read_part_evidence, home), parts))


def in_known_order(parts: Sequence[pa.Table]) -> pa.Table:
    rows = pa.concat_tables(parts).combine_chunks()
    return rows.take(np.argsort(rows["known_at"].to_numpy(), kind="stable"))
