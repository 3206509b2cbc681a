"""What happens when rows meet stored ones: each is new, already known, or in conflict."""

from dataclasses import dataclass

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from reflection_assets.storage.arrays import Values, flags, integers, with_column
from reflection_assets.storage.schemas.decisions import FIRST_CONTENT, LOGGED, STATED

CONTENT = list(dict.fromkeys([*FIRST_CONTENT, *(column.name for column in STATED if column.compared)]))
_ROW_ORDER = [("ticker", "ascending"), ("date", "ascending"), ("source", "ascending")]


@dataclass(frozen=True)
class Merged:
    rows: pa.Table
    stored: int
    known: int
    conflicts: pa.Table  # incoming rows that lost, with the column `differs_in`
    displaced: pa.Table  # stored rows that lost, likewise


def merge(stored: pa.Table, incoming: pa.Table, *, replace: bool = False) -> Merged:
    """The first row of a key wins, or with `replace` the last one. Arrays here are positions in `both`."""
    both = pa.concat_tables([stored, incoming])
    winner_of = _winners(both, replace)
    has_won = winner_of == np.arange(len(both))
    kept = np.flatnonzero(has_won)
    kept = kept[pc.sort_indices(both.select(dict(_ROW_ORDER)).take(kept), _ROW_ORDER).to_numpy()]

    others = np.flatnonzero(~has_won)
    differs_in = first_difference(both.take(others), both.take(winner_of[others]))
    is_known = flags(differs_in.is_null())
    losers = both.take(others).append_column("differs_in", differs_in)
    was_stored = others < len(stored)
    return Merged(
        rows=_with_outcomes(both, kept, others[is_known], winner_of),
        stored=int((kept >= len(stored)).sum()),
        known=int(is_known.sum()),
        conflicts=losers.filter(~is_known & ~was_stored),
        displaced=losers.filter(~is_known & was_stored),
    )


def same_content(left: pa.Table, right: pa.Table) -> np.ndarray:
    """Row by row."""
    return flags(first_difference(left, right).is_null())


def first_difference(left: pa.Table, right: pa.Table) -> pa.Array:
    """Row by row, the name of the first column of CONTENT that differs, or null."""
    names = pa.nulls(len(left), pa.string())
    for name in reversed(CONTENT) if len(left) else ():
        names = pc.if_else(_agree(name, left[name], right[name]), names, name)
    return names


def _agree(name: str, left: Values, right: Values) -> np.ndarray:
    # A row that was stored before a column existed lacks it, and is no other decision for that.
    lacking = pc.and_ if name in FIRST_CONTENT else pc.or_
    agree = flags(pc.or_kleene(pc.equal(left, right), lacking(left.is_null(), right.is_null())))
    if name == "text":  # editors change white space
        for row in np.flatnonzero(~agree).tolist():
            agree[row] = (left[row].as_py() or "").split() == (right[row].as_py() or "").split()
    return agree


def _winners(rows: pa.Table, replace: bool) -> np.ndarray:
    """For each row, the position of the one that holds its key."""
    ids = rows["decision_id"].combine_chunks()
    first = integers(pc.index_in(ids, ids))
    if not replace:
        return first
    last = len(ids) - 1 - integers(pc.index_in(ids, ids[::-1]))
    return np.where(same_content(rows.take(first), rows.take(last)), first, last)


def _with_outcomes(both: pa.Table, kept: np.ndarray, known: np.ndarray, winner_of: np.ndarray) -> pa.Table:
    """The kept rows. A known decision that now arrives resolved brings its tag and reflection along."""
    rows = both.take(kept)
    resolved = known[flags(both["logged_days"].is_valid())[known]]
    if len(resolved):
        outcome_from = np.arange(len(both))
        outcome_from[winner_of[resolved]] = resolved
        for name in LOGGED:
            rows = with_column(rows, name, both[name].take(outcome_from[kept]))
    return rows
