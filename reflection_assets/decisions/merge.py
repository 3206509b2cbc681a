"""What happens when rows meet stored ones: each is new, already known, or in conflict."""

from dataclasses import dataclass

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from reflection_assets.storage.arrays import flags, integers, labels, with_column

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
    conflicts: pa.Table  # incoming rows that lost, with the column `differs_in`
    displaced: pa.Table  # stored rows that lost, likewise


def first_difference(left: pa.Table, right: pa.Table) -> np.ndarray:
    """Row by row, a position in CONTENT, or -1. White space in a text, which editors change, is none."""
    difference = np.full(left.num_rows, -1)
    for position, name in enumerate(CONTENT):
        a, b = left[name], right[name]
        equal = flags(pc.or_kleene(pc.equal(a, b), pc.and_(a.is_null(), b.is_null())))
        if name == "text":
            for row in np.flatnonzero((difference < 0) & ~equal).tolist():
                equal[row] = (a[row].as_py() or "").split() == (b[row].as_py() or "").split()
        difference[(difference < 0) & ~equal] = position
    return difference


def same_content(left: pa.Table, right: pa.Table) -> np.ndarray:
    return first_difference(left, right) < 0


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
    difference = first_difference(both.take(losers), both.take(winner[losers]))
    known, lost = losers[difference < 0], losers[difference >= 0]
    lost_rows = both.take(lost).append_column("differs_in", labels(difference[difference >= 0], CONTENT))
    kept = np.flatnonzero(winner == position)
    kept = kept[pc.sort_indices(both.select(["ticker", "date", "source"]).take(kept), ROW_ORDER).to_numpy()]
    rows = both.take(kept)

    # A known decision that now arrives resolved brings its tag and reflection along.
    bringing = known[integers(both["logged_days"])[known] >= 0]
    if len(bringing):
        logged_from = position.copy()
        logged_from[winner[bringing]] = bringing
        for name in LOGGED:
            rows = with_column(rows, name, both[name].take(logged_from[kept]))
    is_incoming = lost >= stored.num_rows
    return Merged(
        rows,
        stored=int((kept >= stored.num_rows).sum()),
        known=len(known),
        conflicts=lost_rows.filter(is_incoming),
        displaced=lost_rows.filter(~is_incoming),
    )
