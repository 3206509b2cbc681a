"""Finds the stored rows that a file, read again, outdates.

An earlier release may have misread them, with another ticker, time zone or multiplier. Or their ticker was
mended in the file, or they were held back. The new reading of a row, its *heir*, takes its place and keeps
its key. Each row that changes is saved in `rejected_rows` first.
"""

import logging
from collections.abc import Mapping

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from reflection_assets.decisions import rejections
from reflection_assets.decisions.columns import ANNOTATIONS, EXIT, are_same, holds, with_places
from reflection_assets.decisions.corrections import delete_decisions
from reflection_assets.decisions.extra import merged_extra
from reflection_assets.decisions.ledger.arrivals import is_unreadable
from reflection_assets.decisions.ledger.books import Books
from reflection_assets.decisions.lookup import rows_of_decisions
from reflection_assets.domain.keys import decision_ids
from reflection_assets.domain.wording import amounts, count
from reflection_assets.home import Home
from reflection_assets.storage.arrays import flags, is_among, with_column
from reflection_assets.storage.schemas.decisions import DECISION_ENTRIES, LOGGED
from reflection_assets.storage.schemas.market import REALIZED_RETURNS
from reflection_assets.storage.schemas.spec import TEXT

logger = logging.getLogger(__name__)

_FOUND_BY = ("decision_id", "ticker", "date", "origin_file", "origin_fills")
_INHERITED = ("account", "lessons_shown", *ANNOTATIONS)


def reread_fills(
    home: Home, books: Books, label: str, incoming: pa.Table, skipped: Mapping[str, np.ndarray]
) -> tuple[pa.Table, int, pa.Table, pa.Table]:
    """Pair a ledger's fills with the stored rows that they outdate: fills, or picks that it was taken for.

    Return the fills with what they inherit, the number of heirs among them, and the fills and the picks to
    take out. Each fill to take out is given by its `ticker` and its `place` in its bucket.
    """
    from reflection_assets.decisions.outdated_rows import outdated_rows  # brings pandas

    parts = map(books.read, books.buckets() or [0])  # an empty bucket still gives the columns
    stored = pa.concat_tables(with_places(fills).filter(_may_be_outdated(label)) for fills in parts)
    places, heirs, gone = outdated_rows(stored, incoming, label, np.concatenate([[], *skipped.values()]))
    is_outdated = is_unreadable(stored) & holds(stored, "origin_file", label)
    is_outdated[[*places, *gone]] = True
    picks = _misread_as_picks(home, label, incoming)

    old = stored.take(places)
    inherited = ["trade_key", "closes", "order_id", "trade_id", *_INHERITED]
    incoming = _inheriting(incoming, old, heirs, inherited, always="removed")
    changed = _changed(old, incoming.take(heirs), ["ticker", "time", "side", "size", "price"])
    _save(home, label, pa.concat_tables([changed, stored.take(gone)]).drop_columns("place"), "fill")
    _save(home, label, picks, "pick")
    return incoming, len(heirs), stored.select(["ticker", "place"]).filter(is_outdated), picks


def reread_trades(home: Home, label: str, incoming: pa.Table) -> pa.Table:
    """Return a journal's trades with what they inherit, and delete the stored ones that they change."""
    from reflection_assets.decisions.outdated_rows import outdated_rows  # brings pandas

    table = home.warehouse.table(DECISION_ENTRIES)
    is_from_a_journal = pc.field("origin_fills").is_null() & pc.field("size").is_valid()
    is_from_a_journal &= pc.field("trade_key").is_valid() & ~pc.ends_with(pc.field("origin_file"), ".md")
    stored = table.read([*_FOUND_BY, "size", "trade_key", "origin_format"])
    stored = rows_of_decisions(table, stored.filter(is_from_a_journal & _may_be_outdated(label)))
    places, heirs, _ = outdated_rows(stored, incoming, label, skipped_rows=np.zeros(0))
    old = stored.take(places)
    inherited = [*_INHERITED, *EXIT, *LOGGED]
    incoming = _inheriting(incoming, _without_marks(old), heirs, inherited, always="trade_key")
    incoming = with_column(incoming, "decision_id", decision_ids(incoming))
    compared = ["ticker", "rating", "time", "size", "entry", *EXIT, "stated_pnl", "held_back"]
    changed = _changed(old, incoming.take(heirs), compared)
    _save(home, label, changed, "trade")
    delete_decisions(home, changed)
    return incoming


def _may_be_outdated(label: str) -> pc.Expression:
    """Return the filter for the rows that came from this file, or that an earlier release stored."""
    return pc.field("origin_format").is_null() | (pc.field("origin_file") == label)


def _without_marks(stored: pa.Table) -> pa.Table:
    """Blank the exits of the trades whose own status is open. Those marks were taken for real exits."""
    is_open = pc.match_substring_regex(stored["extra"], '"status": "open"', ignore_case=True).fill_null(False)
    for name in EXIT:
        stored = with_column(stored, name, pc.if_else(is_open, None, stored[name]))
    return stored


def _inheriting(rows: pa.Table, old: pa.Table, heirs: np.ndarray, names: list[str], always: str) -> pa.Table:
    """Give each heir what it lacks of the row that it outdates, which other exports may have added.

    `heirs` holds, for each of `old`, a place in `rows`. In the column `always`, the old value wins.
    """
    if not len(heirs):
        return rows
    old = old.take(pc.index_in(np.arange(len(rows)), pa.array(heirs)))
    for name in names:
        if old[name].null_count < len(old):
            rows = with_column(rows, name, pc.coalesce(rows[name], old[name]))
    if rows["fees"].null_count == len(rows):  # an earlier release stored unknown fees as 0
        rows = with_column(rows, "fees", pc.if_else(pc.equal(old["fees"], 0), None, old["fees"]))
    rows = with_column(rows, always, pc.coalesce(old[always], rows[always]))
    text = pc.if_else(pc.equal(rows["text"], ""), old["text"].fill_null(""), rows["text"])
    extras = zip(old["extra"].to_pylist(), rows["extra"].to_pylist(), strict=True)
    extra = [merged_extra(earlier, own) if earlier else own for earlier, own in extras]
    return with_column(with_column(rows, "text", text), "extra", pa.array(extra, TEXT))


def _changed(old: pa.Table, new: pa.Table, names: list[str]) -> pa.Table:
    """Return the old rows whose heirs differ in these columns, or in their currency, multiplier or fees."""
    differs = ~are_same(old, new, *names) | flags(pc.not_equal(old["currency"], new["currency"]))
    for name, default in {"multiplier": 1, "fees": 0}.items():
        differs |= flags(pc.not_equal(old[name].fill_null(default), new[name].fill_null(default)))
    return old.filter(differs)


def _misread_as_picks(home: Home, label: str, fills: pa.Table) -> pa.Table:
    """Return the picks that were stored from the very rows of this file that are now fills."""
    table = home.warehouse.table(DECISION_ENTRIES)
    is_no_trade = pc.field("origin_fills").is_null() & pc.field("exit_date").is_null()
    picks = table.read([*_FOUND_BY, "origin_row", "exit_date"])
    picks = picks.filter(is_no_trade & (pc.field("origin_file") == label))
    own_days = fills["date"].take(pc.index_in(picks["origin_row"], fills["origin_row"].combine_chunks()))
    days_apart = pc.abs(pc.days_between(picks["date"], own_days))
    return rows_of_decisions(table, picks.filter(pc.less_equal(days_apart, 1)))


def _save(home: Home, label: str, rows: pa.Table, noun: str) -> None:
    """Keep the rows in `rejected_rows` as they were, and say what their trades came to."""
    if not len(rows):
        return
    rejections.record_replaced(home, rows)
    results = home.warehouse.table(REALIZED_RETURNS).read(["decision_id", "pnl", "currency"]).drop_null()
    results = results.filter(is_among(results, rows))
    totals = results.to_pandas().groupby("currency")["pnl"].sum().to_dict()
    logger.warning(
        "%s: corrected %s that had been read differently before.%s What was stored is in "
        "data/warehouse/rejected_rows.",
        label,
        count(len(rows), noun),
        f" Their trades had a P&L of {amounts(totals)}." if totals else "",
    )
