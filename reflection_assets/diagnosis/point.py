"""What a point of the diagnosis says."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from enum import StrEnum

import polars as pl
from polars import col

MOST_IDS = 2000  # of the calls behind one point


class Kind(StrEnum):
    """How much a point claims."""

    FACT = "fact"
    HABIT = "habit"
    WHAT_IF = "what_if"


class Lacks(Exception):
    """A point cannot be computed. The message follows "It needs", as in "prices for its tickers"."""


@dataclass(frozen=True)
class Point:
    """One statement about a record. The table `diagnoses` describes each field."""

    headline: str  # without its full stop
    detail: str = ""
    shown: bool = False
    calls: int = 0
    amount: float | None = None
    unit: str | None = None  # where it is not the record's
    cost: float | None = None
    warns: bool = False  # a fact that is shown is a warning even without a cost
    low: float | None = None
    high: float | None = None
    p_value: float | None = None
    verdict: str | None = None
    figures: Mapping[str, float | None] = field(default_factory=dict)
    decision_ids: Sequence[str] = ()


def ids_of(calls: pl.DataFrame, by: pl.Expr | None = None) -> list[str]:
    """Return the ids of some calls. Of too many, keep those whose gain, or else `by`, is largest in size."""
    size = (col("gain") if by is None else by).abs()
    largest = calls.select("decision_id", size=size).top_k(MOST_IDS, by=["size", "decision_id"])
    return largest.sort("size", "decision_id", descending=True, nulls_last=True)["decision_id"].to_list()
