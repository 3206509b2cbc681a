"""Compares and combines tables of decisions or of fills, row by row."""

from collections.abc import Iterable
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from reflection_assets.storage.arrays import flags, with_column

Row = dict[str, Any]
EXIT = ("exit_date", "exit_time", "exit_price")
ANNOTATIONS = ("conviction", "target", "stop", "regime", "prompt_version")


def has(rows: pa.Table, name: str) -> np.ndarray:
    """Flag the rows that have a value in this column."""
    return flags(rows[name].is_valid())


def holds(rows: pa.Table, name: str, text: str) -> np.ndarray:
    """Flag the rows that hold this text in this column."""
    return flags(pc.equal(rows[name], str(text)))


def are_same(left: pa.Table, right: pa.Table, *names: str) -> np.ndarray:
    """Flag the rows in which two tables agree in all these columns. Two nulls agree."""
    same = np.ones(len(left), bool)
    for name in names:
        are_null = pc.and_(left[name].is_null(), right[name].is_null())
        same &= flags(pc.or_kleene(pc.equal(left[name], right[name]), are_null))
    return same


def overwritten(rows: pa.Table, other: pa.Table, names: Iterable[str], where: np.ndarray) -> pa.Table:
    """Return the rows with the other table's values in these columns, wherever `where` is set."""
    for name in names:
        rows = with_column(rows, name, pc.if_else(where, other[name], rows[name]))
    return rows


def with_places(rows: pa.Table) -> pa.Table:
    """Add the column `place`, each row's position, by which it is found again after a filter."""
    return rows.append_column("place", pa.array(np.arange(len(rows))))
