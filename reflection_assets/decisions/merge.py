"""Merges incoming decisions into stored ones: each is new, already known, or in conflict."""

from dataclasses import dataclass

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from reflection_assets.decisions.columns import are_same, has, holds, overwritten
from reflection_assets.decisions.extra import merged_extra, read_extra, write_extra
from reflection_assets.decisions.ledger.terms import DATABASE
from reflection_assets.decisions.log.thesis import states_a_target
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
    """What came of merging incoming decisions or fills into the stored ones."""

    rows: pa.Table
    stored: int  # how many incoming rows are new, or brought new fields
    conflicts: pa.Table  # incoming rows that lost, with the column `differs_in`
    displaced: pa.Table  # stored rows that lost, likewise


def merge(stored: pa.Table, incoming: pa.Table, *, replace: bool = False) -> Merged:
    """Merge the rows so that each key is held once: by its first row, or with `replace` by its last.

    A row with the same content as the winner is *known*. It may still bring an outcome, an exit, fees, a
    thesis or new fields. The arrays here are positions in `both`.
    """
    both = pa.concat_tables([stored, incoming])
    winner_of = _winners(both, replace)
    has_won = winner_of == np.arange(len(both))
    kept = np.flatnonzero(has_won)
    kept = kept[pc.sort_indices(both.select(dict(_ROW_ORDER)).take(kept), _ROW_ORDER).to_numpy()]

    others = np.flatnonzero(~has_won)
    losers = both.take(others)
    differs_in = first_difference(losers, both.take(winner_of[others]))
    is_known = flags(differs_in.is_null())
    rows = both.take(kept)
    added = int((kept >= len(stored)).sum())
    if known := losers.filter(is_known):
        rows = _with_checks(_with_exits(_with_outcomes(rows, known), known), known)
        rows = _with_theses(rows, known)
        extras, enriched = with_new_fields(rows["extra"], align(known, rows["decision_id"])["extra"])
        rows = with_column(rows, "extra", extras)
        added += enriched
    losers = losers.append_column("differs_in", differs_in)
    was_stored = others < len(stored)
    return Merged(rows, added, losers.filter(~is_known & ~was_stored), losers.filter(~is_known & was_stored))


def in_row_order(rows: pa.Table) -> pa.Table:
    """Sort rows of `decision_entries` as a part holds them."""
    return rows.sort_by(_ROW_ORDER)


def same_content(left: pa.Table, right: pa.Table) -> np.ndarray:
    """Flag the rows in which two tables state the same decision."""
    return flags(first_difference(left, right).is_null())


def first_difference(left: pa.Table, right: pa.Table) -> pa.Array:
    """Return, for each row, the name of the first column of content that differs, or null."""
    names = pa.nulls(len(left), pa.string())
    if not len(left):
        return names
    # Exports of one trade differ in what they list, and a later one adds its exit.
    are_trades = (is_trade(left) | is_trade(right)) & flags(pc.not_equal(left["trade_key"], ""))
    one_is_open = is_open_trade(left) & is_closed_trade(right)
    one_is_open |= is_closed_trade(left) & is_open_trade(right)
    # A bot rewrites the entry and the size of its open trade whenever it adds to it.
    is_from_a_bot = holds(left, "origin_format", DATABASE) | holds(right, "origin_format", DATABASE)
    is_followed = is_from_a_bot & (is_open_trade(left) | is_open_trade(right))
    is_followed &= has(left, "time") & are_same(left, right, "time", "rating")
    for name in reversed([*CONTENT, "extra"]):
        agree = _agree(name, left[name], right[name])
        if are_trades.any():
            agree |= are_trades & (_is_blank(left[name]) | _is_blank(right[name]))
        if name == "text":  # an earlier reading of the file may have missed the thesis's column
            agree |= _is_blank(left[name]) | _is_blank(right[name])
        if name == "target" and not agree.all():  # or the target within the thesis
            is_in_thesis = flags(pc.or_(states_a_target(left["text"]), states_a_target(right["text"])))
            agree |= is_in_thesis & (_is_blank(left[name]) | _is_blank(right[name]))
        if name == "size":  # without an id, another size may be the rest of a trade that was closed in part
            agree |= one_is_open & has(left, "trade_id")
        elif name not in _OF_THE_ENTRY:
            agree |= one_is_open
        names = pc.if_else(agree | is_followed, names, name)
    return names


def _is_blank(values: Values) -> np.ndarray:
    """Flag the values that are null or an empty text."""
    return flags(pc.equal(values.fill_null(""), "") if values.type == TEXT else values.is_null())


def _agree(name: str, left: Values, right: Values) -> np.ndarray:
    """Flag the rows in which two versions of the column `name` mean the same."""
    # A row that was stored before a column existed lacks it, and is no other decision for that.
    lacking = pc.and_ if name in FIRST_CONTENT else pc.or_
    agree = flags(pc.or_kleene(pc.equal(left, right), lacking(left.is_null(), right.is_null())))
    if name == "text":  # editors change white space
        for row in np.flatnonzero(~agree).tolist():
            agree[row] = (left[row].as_py() or "").split() == (right[row].as_py() or "").split()
    if name == "extra":  # one export may list more columns than another
        for row in np.flatnonzero(~agree).tolist():
            own, other = (read_extra(cells[row].as_py()) for cells in (left, right))
            agree[row] = all(_as_meant(own[key]) == _as_meant(other[key]) for key in own if key in other)
    return agree


def _as_meant(cell: object) -> object:
    """Spell a cell so that 1.50 and 1.5 are one value, and so are TRUE and true."""
    text = " ".join(str(cell).casefold().split())
    try:
        return f"{float(text.replace(',', '.')):.12g}"
    except ValueError:
        return text


def _winners(rows: pa.Table, replace: bool) -> np.ndarray:
    """Return, for each row, the position of the one that holds its key."""
    ids = rows["decision_id"].combine_chunks()
    first = integers(pc.index_in(ids, ids))
    if not replace:
        return first
    last = len(ids) - 1 - integers(pc.index_in(ids, ids[::-1]))
    return np.where(same_content(rows.take(first), rows.take(last)), first, last)


def _with_outcomes(rows: pa.Table, known: pa.Table) -> pa.Table:
    """Give each row the tag and the reflection of a known decision that now arrives resolved."""
    resolved = known.filter(has(known, "logged_days"))
    if not len(resolved):
        return rows
    later = align(resolved[::-1], rows["decision_id"])  # of several, the last one counts
    return overwritten(rows, later, LOGGED, where=has(later, "decision_id"))


def _with_theses(rows: pa.Table, known: pa.Table) -> pa.Table:
    """Give each row without a thesis, or without its target, that of a known decision which now has one."""
    told = known.filter(~_is_blank(known["text"]))
    if not len(told):
        return rows
    later = align(told.select(["decision_id", "text", "target"]), rows["decision_id"])
    for name in ("text", "target"):
        rows = overwritten(rows, later, [name], where=_is_blank(rows[name]) & has(later, name))
    return rows


def _with_exits(rows: pa.Table, known: pa.Table) -> pa.Table:
    """Give each open trade what it states now that it arrives closed, or has grown in a bot's database.

    Where the incoming row is silent, the stored value stays.
    """
    closed = known.filter(is_closed_trade(known) | holds(known, "origin_format", DATABASE))
    if not len(closed):
        return rows
    later = align(closed, rows["decision_id"])
    has_grown = flags(pc.greater(later["size"], rows["size"]))
    closes = ~is_closed_trade(rows) & (is_closed_trade(later) | has_grown)
    if not closes.any():
        return rows
    for name in (*CONTENT, *_CHECKS):
        rows = overwritten(rows, later, [name], where=closes & ~_is_blank(later[name]))
    extras = rows["extra"].to_pylist()
    for row in np.flatnonzero(closes).tolist():
        extras[row] = merged_extra(extras[row], later["extra"][row].as_py())
    return with_column(rows, "extra", pa.array(extras, TEXT))


def _with_checks(rows: pa.Table, known: pa.Table) -> pa.Table:
    """Give each known trade the fees that it lacked, and how its file bears out its result."""
    known = known.filter(known["origin_format"].is_valid())
    if not len(known):
        return rows
    later = align(known, rows["decision_id"])
    is_as_far_on = has(later, "decision_id") & (is_closed_trade(later) | ~is_closed_trade(rows))
    is_as_far_on &= ~has(rows, "origin_fills") & has(rows, "trade_key")
    gains_fees = is_as_far_on & ~has(rows, "fees") & has(later, "fees")
    is_same_file = flags(pc.equal(later["origin_file"], rows["origin_file"]))
    tells_more = has(later, "checked_by") | is_same_file | ~has(rows, "origin_format")
    is_taken = gains_fees | (is_as_far_on & ~has(rows, "checked_by") & tells_more)
    rows = overwritten(rows, later, ["fees"], where=gains_fees)
    rows = overwritten(rows, later, (*_CHECKS, "held_back", "origin_format"), where=is_taken)
    for name in ("currency", "exit_note"):
        rows = with_column(rows, name, pc.coalesce(rows[name], later[name]))
    return rows


def with_new_fields(own: Values, others: Values) -> tuple[Values, int]:
    """Add to each value of `extra` the fields that only the other has, and count those that gain any.

    These are the columns that a file's owner has filled in since, or that another export lists.
    """
    differs = np.flatnonzero(flags(pc.not_equal(others, own.fill_null(""))))
    if not len(differs):
        return own, 0
    extras = own.to_pylist()
    enriched = 0
    for row in differs.tolist():
        fields, offered = read_extra(extras[row]), read_extra(others[row].as_py())
        if added := {name: value for name, value in offered.items() if name not in fields}:
            extras[row] = write_extra(fields | added)
            enriched += 1
    return pa.array(extras, TEXT), enriched
