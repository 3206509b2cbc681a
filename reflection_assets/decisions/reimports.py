"""Finds the stored rows that a file, read again, outdates.

An earlier release may have misread them, with another ticker, time zone or multiplier. Or their ticker was
mended in the file, or they were held back. The new reading takes their place and keeps their keys. Each row
that changes is saved in `rejected_rows` first.
"""

import logging
from collections.abc import Mapping
from dataclasses import dataclass, field

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from reflection_assets.decisions import rejections
from reflection_assets.decisions.extra import read_extra, write_extra
from reflection_assets.decisions.ledger.arrivals import is_unreadable
from reflection_assets.decisions.ledger.books import Books
from reflection_assets.decisions.lookup import rows_of_decisions
from reflection_assets.decisions.outdated_rows import outdated_rows
from reflection_assets.domain.keys import decision_ids
from reflection_assets.domain.wording import amounts, count
from reflection_assets.home import Home
from reflection_assets.storage.arrays import flags, is_among, with_column
from reflection_assets.storage.schemas.decisions import DECISION_ENTRIES, LOGGED
from reflection_assets.storage.schemas.market import REALIZED_RETURNS
from reflection_assets.storage.schemas.spec import TEXT
from reflection_assets.storage.tables import bucket_of

logger = logging.getLogger(__name__)

_ANNOTATIONS = ("conviction", "target", "stop", "regime", "prompt_version", "lessons_shown")
_OF_THE_EXIT = ("exit_date", "exit_time", "exit_price")


@dataclass
class Reread:
    incoming: pa.Table  # with what it inherits
    known: int = 0  # how many of its rows take the place of a stored one
    outdated_fills: dict[int, np.ndarray] = field(default_factory=dict)  # their places, by bucket
    outdated_picks: dict[int, pa.Array] = field(default_factory=dict)  # their ids, by bucket


def reread_fills(
    home: Home, books: Books, label: str, incoming: pa.Table, skipped: Mapping[str, np.ndarray]
) -> Reread:
    """Pair a ledger's fills with the stored rows that they outdate: fills, or picks that it was taken for."""
    may_be_outdated = pc.field("origin_format").is_null() | (pc.field("origin_file") == label)
    parts = [
        fills.append_column("place", pa.array(np.arange(len(fills)))).filter(may_be_outdated)
        for fills in map(books.read, books.buckets())
    ]
    stored = (
        pa.concat_tables(parts) if parts else incoming[:0].append_column("place", pa.array([], pa.int64()))
    )
    pairs = outdated_rows(stored, incoming, label, np.concatenate([[], *skipped.values()]))
    is_outdated = is_unreadable(stored) & flags(pc.equal(stored["origin_file"], label))
    is_outdated[pairs["old"]] = True
    outdated = stored.filter(is_outdated)
    picks = _misread_as_picks(home, label, incoming)

    heirs = pairs.dropna().astype(int)
    inherited = ["trade_key", "closes", "account", "order_id", "trade_id", *_ANNOTATIONS]
    reread = Reread(_inheriting(incoming, stored, heirs, inherited, always=["removed"]), known=len(heirs))
    compared = ["ticker", "time", "side", "size", "price", "fees"]
    is_same = _are_same(
        stored.take(heirs["old"].to_numpy()), reread.incoming.take(heirs["new"].to_numpy()), compared
    )
    changed = stored.take(np.setdiff1d(pairs["old"], heirs["old"][is_same])).drop_columns("place")
    _save(home, label, changed, "fill")
    _save(home, label, picks, "pick")
    buckets = np.array(list(map(bucket_of, outdated["ticker"].to_pylist())), int)
    reread.outdated_fills = {
        int(one): outdated["place"].to_numpy()[buckets == one] for one in np.unique(buckets)
    }
    buckets = np.array(list(map(bucket_of, picks["ticker"].to_pylist())), int)
    ids = picks["decision_id"].combine_chunks()
    reread.outdated_picks = {int(one): ids.filter(buckets == one) for one in np.unique(buckets)}
    return reread


def reread_trades(home: Home, label: str, incoming: pa.Table) -> tuple[pa.Table, pa.Table]:
    """Return a journal's rows with what they inherit, and the stored trades that they outdate."""
    table = home.warehouse.table(DECISION_ENTRIES)
    is_from_a_journal = pc.field("origin_fills").is_null() & pc.field("size").is_valid()
    is_from_a_journal &= pc.field("trade_key").is_valid() & ~pc.ends_with(pc.field("origin_file"), ".md")
    may_be_outdated = pc.field("origin_format").is_null() | (pc.field("origin_file") == label)
    listed = [
        "decision_id",
        "ticker",
        "date",
        "size",
        "trade_key",
        "origin_file",
        "origin_fills",
        "origin_format",
    ]
    stored = rows_of_decisions(table, table.read(listed).filter(is_from_a_journal & may_be_outdated))
    heirs = outdated_rows(stored, incoming, label, skipped_rows=np.zeros(0)).dropna().astype(int)
    inherited = ["trade_key", "account", *_ANNOTATIONS, *_OF_THE_EXIT, *LOGGED]
    incoming = _inheriting(incoming, _without_marks(stored), heirs, inherited, always=["trade_key"])
    incoming = with_column(incoming, "decision_id", decision_ids(incoming))
    old = stored.take(heirs["old"].to_numpy())
    compared = ["ticker", "rating", "time", "size", "entry", *_OF_THE_EXIT, "fees", "stated_pnl", "held_back"]
    outdated = old.filter(~_are_same(old, incoming.take(heirs["new"].to_numpy()), compared))
    _save(home, label, outdated, "trade")
    return incoming, outdated


def _without_marks(stored: pa.Table) -> pa.Table:
    """Return the trades less the exits of those whose own status is open, which were taken for real ones."""
    is_open = pc.match_substring_regex(stored["extra"], '"status": "open"', ignore_case=True).fill_null(False)
    for name in _OF_THE_EXIT:
        stored = with_column(stored, name, pc.if_else(is_open, None, stored[name]))
    return stored


def _inheriting(
    incoming: pa.Table, stored: pa.Table, heirs: pd.DataFrame, names: list[str], always: list[str]
) -> pa.Table:
    """Give each heir what it lacks of the row that it outdates, which other exports may have added."""
    if heirs.empty:
        return incoming
    place = heirs.set_index("new")["old"].reindex(range(len(incoming)))
    old = stored.take(pa.array(place, pa.int64(), from_pandas=True))
    lacks_fees = incoming["fees"].null_count == len(incoming)
    for name in [*names, *(["fees"] if lacks_fees else [])]:
        if name != "lessons_shown" or old[name].null_count < len(old):
            # An earlier release stored unknown fees as 0.
            inherited = pc.if_else(pc.equal(old[name], 0), None, old[name]) if name == "fees" else old[name]
            incoming = with_column(incoming, name, pc.coalesce(incoming[name], inherited))
    for name in always:
        incoming = with_column(incoming, name, pc.coalesce(old[name], incoming[name]))
    text = pc.if_else(pc.equal(incoming["text"], ""), old["text"].fill_null(""), incoming["text"])
    extras = zip(old["extra"].to_pylist(), incoming["extra"].to_pylist(), strict=True)
    extra = [
        write_extra(read_extra(earlier) | read_extra(own)) if earlier else own for earlier, own in extras
    ]
    return with_column(with_column(incoming, "text", text), "extra", pa.array(extra, TEXT))


def _are_same(old: pa.Table, new: pa.Table, names: list[str]) -> np.ndarray:
    """Flag the pairs that agree in these columns, and in their multiplier."""
    same = flags(pc.equal(old["multiplier"].fill_null(1), new["multiplier"].fill_null(1)))
    same &= flags(pc.equal(old["currency"], new["currency"]).fill_null(True))
    for name in names:
        left, right = (rows[name].fill_null(0) if name == "fees" else rows[name] for rows in (old, new))
        same &= flags(pc.equal(left, right)) | flags(pc.and_(left.is_null(), right.is_null()))
    return same


def _misread_as_picks(home: Home, label: str, fills: pa.Table) -> pa.Table:
    """Return the picks that were stored from the very rows of this file that are now fills."""
    table = home.warehouse.table(DECISION_ENTRIES)
    picks = table.read(
        ["decision_id", "ticker", "date", "origin_file", "origin_row", "origin_fills", "exit_date"]
    )
    picks = picks.filter(
        (pc.field("origin_file") == label)
        & pc.field("origin_fills").is_null()
        & pc.field("exit_date").is_null()
    )
    own_days = fills["date"].take(pc.index_in(picks["origin_row"], fills["origin_row"].combine_chunks()))
    return rows_of_decisions(
        table, picks.filter(pc.less_equal(pc.abs(pc.days_between(picks["date"], own_days)), 1))
    )


def _save(home: Home, label: str, rows: pa.Table, noun: str) -> None:
    """Keep the rows as they were, and say what their trades came to."""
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
