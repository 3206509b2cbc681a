"""What happens when rows meet stored ones: each is new, already known, or in conflict."""

from dataclasses import dataclass

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from reflection_assets.decisions.extra import read_extra, write_extra
from reflection_assets.decisions.ledger.terms import DATABASE
from reflection_assets.decisions.trades import is_closed_trade, is_open_trade, is_trade
from reflection_assets.storage.arrays import Values, align, flags, integers, with_column
from reflection_assets.storage.schemas.decisions import FIRST_CONTENT, LOGGED, STATED
from reflection_assets.storage.schemas.spec import TEXT

CONTENT = list(dict.fromkeys([*FIRST_CONTENT, *(column.name for column in STATED if column.compared)]))
_ROW_ORDER = [(name, "ascending") for name in ("ticker", "date", "source", "time", "decision_id")]
_CHECKS = ("multiplier", "stated_pnl", "checked_by")
_OF_THE_ENTRY = ("rating", "entry")  # an open trade and its closed self may differ in all else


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
    known = others[is_known]
    rows = _with_exits(_with_outcomes(both, kept, known, winner_of), both.take(known))
    rows = _with_checks(rows, both.take(known))
    rows, enriched = _with_new_fields(rows, both.take(known))
    return Merged(
        rows=rows,
        stored=int((kept >= len(stored)).sum()) + enriched,
        known=int(is_known.sum()) - enriched,
        conflicts=losers.filter(~is_known & ~was_stored),
        displaced=losers.filter(~is_known & was_stored),
    )


def in_row_order(rows: pa.Table) -> pa.Table:
    return rows.sort_by(_ROW_ORDER)


def same_content(left: pa.Table, right: pa.Table) -> np.ndarray:
    """Row by row."""
    return flags(first_difference(left, right).is_null())


def first_difference(left: pa.Table, right: pa.Table) -> pa.Array:
    """Row by row, the name of the first column of CONTENT that differs, or null."""
    names = pa.nulls(len(left), pa.string())
    if not len(left):
        return names
    # Exports of one trade differ in what they list, and a later one adds its exit.
    are_trades = (is_trade(left) | is_trade(right)) & flags(pc.not_equal(left["trade_key"], ""))
    one_is_open = (is_open_trade(left) & is_closed_trade(right)) | (
        is_closed_trade(left) & is_open_trade(right)
    )
    # A bot rewrites the entry and the size of its open trade whenever it adds to it.
    is_from_a_bot = flags(pc.equal(left["origin_format"], DATABASE)) | flags(
        pc.equal(right["origin_format"], DATABASE)
    )
    is_followed = is_from_a_bot & (is_open_trade(left) | is_open_trade(right))
    is_followed &= flags(pc.equal(left["time"], right["time"])) & flags(
        pc.equal(left["rating"], right["rating"])
    )
    for name in reversed([*CONTENT, "extra"]):
        agree = _agree(name, left[name], right[name])
        if are_trades.any():
            agree |= are_trades & (_is_blank(left[name]) | _is_blank(right[name]))
        if name == "size":  # without an id, another size may be the rest of a trade that was closed in part
            agree |= one_is_open & flags(left["trade_id"].is_valid())
        elif name not in _OF_THE_ENTRY:
            agree |= one_is_open
        names = pc.if_else(agree | is_followed, names, name)
    return names


def _is_blank(values: Values) -> np.ndarray:
    return flags(pc.equal(values.fill_null(""), "") if values.type == TEXT else values.is_null())


def _agree(name: str, left: Values, right: Values) -> np.ndarray:
    # A row that was stored before a column existed lacks it, and is no other decision for that.
    lacking = pc.and_ if name in FIRST_CONTENT else pc.or_
    agree = flags(pc.or_kleene(pc.equal(left, right), lacking(left.is_null(), right.is_null())))
    if name == "text":  # editors change white space
        for row in np.flatnonzero(~agree).tolist():
            agree[row] = (left[row].as_py() or "").split() == (right[row].as_py() or "").split()
    if name == "extra":  # one export may list more columns than another
        for row in np.flatnonzero(~agree).tolist():
            own, other = (read_extra(cells[row].as_py()) for cells in (left, right))
            agree[row] = all(
                _as_meant(own[key]) == _as_meant(other[key]) for key in own.keys() & other.keys()
            )
    return agree


def _as_meant(cell: object) -> object:
    """1.50 and 1.5 are one value, and so are TRUE and true."""
    text = " ".join(str(cell).casefold().split())
    try:
        return f"{float(text.replace(',', '.')):.12g}"
    except ValueError:
        return text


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


def _with_exits(rows: pa.Table, known: pa.Table) -> pa.Table:
    """A known trade that now arrives closed brings what it states. Where it is silent, the stored stays."""
    closed = known.filter(is_closed_trade(known) | flags(pc.equal(known["origin_format"], DATABASE)))
    if not len(closed):
        return rows
    later = align(closed, rows["decision_id"])
    closes = ~is_closed_trade(rows) & (
        is_closed_trade(later) | flags(pc.greater(later["size"], rows["size"]))
    )
    if not closes.any():
        return rows
    for name in (*CONTENT, *_CHECKS):
        rows = with_column(rows, name, pc.if_else(closes & ~_is_blank(later[name]), later[name], rows[name]))
    extras = rows["extra"].to_pylist()
    for row in np.flatnonzero(closes).tolist():
        extras[row] = write_extra(read_extra(extras[row]) | read_extra(later["extra"][row].as_py()))
    return with_column(rows, "extra", pa.array(extras, TEXT))


def _with_checks(rows: pa.Table, known: pa.Table) -> pa.Table:
    """A known trade brings the fees that it lacked, and how its file bears out its result."""
    known = known.filter(known["origin_format"].is_valid())
    if not len(known):
        return rows
    later = align(known, rows["decision_id"])
    is_as_far_on = flags(later["decision_id"].is_valid()) & (is_closed_trade(later) | ~is_closed_trade(rows))
    is_as_far_on &= flags(rows["origin_fills"].is_null()) & flags(rows["trade_key"].is_valid())
    gains_fees = is_as_far_on & flags(rows["fees"].is_null()) & flags(later["fees"].is_valid())
    is_same_file = flags(pc.equal(later["origin_file"], rows["origin_file"]))
    is_unchecked = flags(rows["checked_by"].is_null())
    tells_more = flags(later["checked_by"].is_valid()) | is_same_file | flags(rows["origin_format"].is_null())
    is_taken = gains_fees | (is_as_far_on & is_unchecked & tells_more)
    rows = with_column(rows, "fees", pc.if_else(gains_fees, later["fees"], rows["fees"]))
    for name in (*_CHECKS, "held_back", "origin_format"):
        rows = with_column(rows, name, pc.if_else(is_taken, later[name], rows[name]))
    for name in ("currency", "exit_note"):
        rows = with_column(rows, name, pc.coalesce(rows[name], later[name]))
    return rows


def _with_new_fields(rows: pa.Table, known: pa.Table) -> tuple[pa.Table, int]:
    """A known decision brings the columns that its owner has filled in since. Also counts such rows."""
    later = align(known, rows["decision_id"])["extra"] if len(known) else rows["extra"]
    differs = np.flatnonzero(flags(pc.not_equal(later, rows["extra"].fill_null(""))))
    if not len(differs):
        return rows, 0
    extras = rows["extra"].to_pylist()
    enriched = 0
    for row in differs.tolist():
        own = read_extra(extras[row])
        if added := {
            name: value for name, value in read_extra(later[row].as_py()).items() if name not in own
        }:
            extras[row] = write_extra(own | added)
            enriched += 1
    return with_column(rows, "extra", pa.array(extras, TEXT)), enriched
