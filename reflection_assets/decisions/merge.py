"""What happens when rows meet stored ones: each is new, already known, or in conflict."""

from dataclasses import dataclass

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from reflection_assets.warehouse.arrays import integers

# Where a row came from, and the columns we do not understand, make no other decision.
CONTENT = (
    *("rating", "text", "conviction", "time", "account", "entry", "target", "stop"),
    *("holding_days", "exit_date", "exit_price", "regime"),
)
LOGGED = ("logged_return", "logged_alpha", "logged_days", "logged_resolved_on", "logged_reflection")
ROW_ORDER = [("ticker", "ascending"), ("date", "ascending"), ("source", "ascending")]


@dataclass(frozen=True)
class Merged:
    rows: pa.Table
    stored: int
    known: int
    conflicts: pa.Table  # incoming rows that lost
    displaced: pa.Table  # stored rows that lost


def same_content(left: pa.Table, right: pa.Table) -> np.ndarray:
    """Row by row. Texts that differ only in white space, as editors change it, are the same."""
    same = np.ones(left.num_rows, bool)
    for name in CONTENT:
        a, b = left[name], right[name]
        equal = integers(pc.or_kleene(pc.equal(a, b), pc.and_(a.is_null(), b.is_null())), 0).astype(bool)
        if name == "text":
            for row in np.flatnonzero(same & ~equal).tolist():
                equal[row] = (a[row].as_py() or "").split() == (b[row].as_py() or "").split()
        same &= equal
    return same


def merge(stored: pa.Table, incoming: pa.Table, *, replace: bool = False) -> Merged:
    """The first row of a key wins, or with `replace` the last one."""
    both = pa.concat_tables([stored, incoming])
    ids = both["decision_id"].combine_chunks()
    position = np.arange(len(ids))
    first = integers(pc.index_in(ids, ids))
    winner = first
    if replace:
        last = len(ids) - 1 - integers(pc.index_in(ids, ids[::-1]))
        winner = np.where(same_content(both.take(first), both.take(last)), first, last)
    losers = np.flatnonzero(winner != position)
    same = same_content(both.take(losers), both.take(winner[losers]))
    known, lost = losers[same], losers[~same]
    kept = np.flatnonzero(winner == position)
    kept = kept[pc.sort_indices(both.select(["ticker", "date", "source"]).take(kept), ROW_ORDER).to_numpy()]
    rows = both.take(kept)

    # A known decision that now arrives resolved brings its tag and reflection along.
    bringing = known[integers(both["logged_days"])[known] >= 0]
    if len(bringing):
        logged_from = position.copy()
        logged_from[winner[bringing]] = bringing
        for name in LOGGED:
            rows = rows.set_column(
                rows.schema.get_field_index(name), name, both[name].take(logged_from[kept])
            )
    is_incoming = lost >= stored.num_rows
    return Merged(
        rows,
        stored=int((kept >= stored.num_rows).sum()),
        known=len(known),
        conflicts=both.take(lost[is_incoming]),
        displaced=both.take(lost[~is_incoming]),
    )
