"""Stores the fills of one file, and says what became of them. Hold the lock of `decision_entries`."""

import logging
from collections import Counter

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from reflection_assets.decisions import rejections
from reflection_assets.decisions.columns import Row, holds
from reflection_assets.decisions.imports.sheet_reader import ReadPicks
from reflection_assets.decisions.ledger.accounts import settle_accounts
from reflection_assets.decisions.ledger.arrivals import arrive, is_unreadable
from reflection_assets.decisions.ledger.books import Books, open_books
from reflection_assets.decisions.ledger.round_trips import RoundTrips
from reflection_assets.decisions.ledger.terms import Effect, Status
from reflection_assets.decisions.lookup import buckets_of
from reflection_assets.decisions.reimports import reread_fills
from reflection_assets.domain.wording import count
from reflection_assets.errors import StorageError
from reflection_assets.home import Home
from reflection_assets.storage.arrays import flags, integers, is_among, with_column
from reflection_assets.storage.schemas.decisions import DECISION_ENTRIES
from reflection_assets.storage.schemas.fills import FILLS
from reflection_assets.storage.tables import bucket_of, part_name

logger = logging.getLogger(__name__)

_NO_OPENING = (
    "%s: %s set aside for closing a position that no stored fill opened. Import the earlier export "
    "or, if these were short sales, set imports.shorts: true."
)
_REPLACED = "%s: replaced %s. What lost is in data/warehouse/rejected_rows."
_HIDDEN = (
    "%s: %s closed a trade that was removed. If that trade never was, undo its import with "
    "`remove --file`, and import the file without it."
)


def store_fills(home: Home, label: str, read: ReadPicks, *, replace: bool, revive: bool) -> Counter[str]:
    """Store a ledger's fills, make their trades, and count the fills as `store_picks` counts picks.

    `revive` brings back the file's removed trades.
    """
    assert read.fills is not None
    kept_aside = rejections.unreadable(label, read.rejected)
    fates = Counter[str]()
    added = 0
    with open_books(home) as books:
        incoming = settle_accounts(books, read.fills)
        incoming, heirs, outdated, picks = reread_fills(home, books, label, incoming, read.skipped)
        # The buckets that gain fills are written before those that only lose some.
        buckets = [buckets_of(rows) for rows in (incoming, outdated, picks)]
        for bucket in dict.fromkeys(np.concatenate(list(map(np.unique, buckets))).tolist()):
            if books.was_lost(bucket):
                _refuse_to_drop_trades(home, bucket, incoming)
            arrives, is_outdated, is_misread = (own == bucket for own in buckets)
            stored = books.read(bucket)
            stored = stored.take(np.delete(np.arange(len(stored)), integers(outdated["place"])[is_outdated]))
            merged = arrive(stored, incoming.filter(arrives), replace=replace)
            added += merged.stored
            kept_aside += rejections.losing(merged.conflicts, rejections.CORRECTION)
            if len(merged.displaced):
                rejections.record_replaced(home, merged.displaced)
                fates[_REPLACED] += len(merged.displaced)
            fills = merged.rows
            if revive:
                stays_removed = flags(fills["removed"]) & ~flags(fills["is_in_file"])
                fills = with_column(fills, "removed", pa.array(stays_removed))
            made = books.write(bucket, fills, without=picks.filter(is_misread))
            fates += _fates(made, has_new_fills=merged.stored > 0)
        rejections.record_rejections(
            home, kept_aside, lambda row: row["file"] == label and row["cause"] not in rejections.SET_ASIDE
        )
    rows = int((~is_unreadable(read.fills)).sum()) + len(read.rejected)
    counts = rejections.report(label, read.warnings, kept_aside, read=rows, stored=max(added - heirs, 0))
    if added or heirs:
        _tell_fates(label, fates)
    return counts


def _refuse_to_drop_trades(home: Home, bucket: int, incoming: pa.Table) -> None:
    """Raise StorageError if a bucket without fills holds trades that another file's fills made.

    Trades are made anew from the fills, so those whose fills were lost would vanish.
    """
    decisions = home.warehouse.table(DECISION_ENTRIES)
    made = decisions.read(["origin_file", "origin_fills", "origin_figures"], decisions.parts(bucket))
    made = made.filter(pc.field("origin_fills").is_valid() & pc.field("origin_figures").is_null())
    if others := set(made["origin_file"].to_pylist()) - set(incoming["origin_file"].unique().to_pylist()):
        lost = home.label(home.warehouse.table(FILLS).path(part_name(bucket)))
        raise StorageError(f"{lost} is missing, with the fills of {min(others)}. Restore it from a backup.")


def mark_removed(books: Books, trades: pa.Table) -> None:
    """Mark the fills of these trades as removed, which hides the trades.

    The fills stay, or those that closed them would be matched to other trades.
    """

    def marked(fills: pa.Table) -> pa.Table:
        return with_column(fills, "removed", pa.array(flags(fills["removed"]) | is_among(fills, trades)))

    books.edit(marked)


def is_partly_closed(home: Home, trade: Row) -> bool:
    """Return whether some fills have closed a part of this open trade of `decision_entries`."""
    part = part_name(bucket_of(trade["ticker"]))
    fills = home.warehouse.table(FILLS).read_part(part, ["decision_id", "side"])
    own = fills.filter(pc.field("decision_id") == trade["decision_id"])
    return len(own["side"].unique()) > 1


def _fates(made: RoundTrips, *, has_new_fills: bool) -> Counter[str]:
    """Count the file's fills in one bucket by their status, and by the notes that they call for."""
    own = made.fills.filter(flags(made.fills["is_in_file"]) & ~is_unreadable(made.fills))
    fates = Counter(own["status"].to_pylist())
    lacks_opening = holds(own, "status", Status.SET_ASIDE) & ~holds(own, "effect", Effect.TRANSFER)
    fates[_NO_OPENING] = int(lacks_opening.sum())
    if has_new_fills:  # nobody will see the results of those that close a removed trade
        removed = made.trades.filter(made.is_removed)
        fates[_HIDDEN] = int(is_among(own.filter(~pc.field("removed")), removed).sum())
    return fates


def _tell_fates(label: str, fates: Counter[str]) -> None:
    """Log what became of the file's fills."""
    summary = f"{count(fates[Status.TRADE], 'fill')} in closed trades, "
    summary += f"{fates[Status.OPEN]:,} in open positions, {fates[Status.SET_ASIDE]:,} set aside"
    if fates[Status.ADJUSTMENT]:
        summary += f", {fates[Status.ADJUSTMENT]:,} that only adjust others"
    logger.info("%s: %s.", label, summary)
    for tell, note in ((logger.warning, _NO_OPENING), (logger.info, _REPLACED), (logger.warning, _HIDDEN)):
        if fates[note]:
            tell(note, label, count(fates[note], "fill"))
