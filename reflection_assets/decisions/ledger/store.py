"""Stores the fills of one file, and says what became of them. Hold the lock of `decision_entries`."""

import logging
from collections import Counter
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from reflection_assets.decisions import rejections
from reflection_assets.decisions.imports.sheet_reader import ReadPicks
from reflection_assets.decisions.ledger.accounts import settle_accounts
from reflection_assets.decisions.ledger.arrivals import arrive, is_unreadable
from reflection_assets.decisions.ledger.books import Books, open_books
from reflection_assets.decisions.ledger.round_trips import RoundTrips
from reflection_assets.decisions.ledger.terms import Effect, Status
from reflection_assets.decisions.reimports import reread_fills
from reflection_assets.domain.wording import count
from reflection_assets.errors import StorageError
from reflection_assets.home import Home
from reflection_assets.storage.arrays import factorize, flags, is_among, with_column
from reflection_assets.storage.schemas.decisions import DECISION_ENTRIES
from reflection_assets.storage.schemas.fills import BACKUP_COLUMNS, FILLS
from reflection_assets.storage.tables import bucket_of, part_name

logger = logging.getLogger(__name__)


def store_fills(home: Home, label: str, read: ReadPicks, *, replace: bool, revive: bool) -> Counter[str]:
    """Counts fills as `store_picks` counts picks. `revive` brings back the file's removed trades."""
    assert read.fills is not None
    counts = Counter(read=int((~is_unreadable(read.fills)).sum()) + len(read.rejected))
    kept_aside = rejections.unreadable(label, read.rejected)
    fates = Counter[str]()
    with open_books(home) as books:
        incoming = settle_accounts(books, read.fills)
        reread = reread_fills(home, books, label, incoming, read.skipped)
        codes, tickers = factorize(reread.incoming["ticker"])
        buckets = np.array([bucket_of(ticker) for ticker in tickers], int)[codes]
        receiving = np.unique(buckets).tolist()
        for bucket in dict.fromkeys([*receiving, *reread.outdated_fills, *reread.outdated_picks]):
            if books.was_lost(bucket):
                _refuse_to_drop_trades(home, bucket, incoming)
            stored = books.read(bucket)
            stored = stored.filter(~np.isin(np.arange(len(stored)), reread.outdated_fills.get(bucket, [])))
            arrival = arrive(stored, reread.incoming.filter(buckets == bucket), replace=replace)
            merged = arrival.fills
            kept_aside += rejections.losing(arrival.conflicts, rejections.CORRECTION)
            if len(arrival.displaced):
                rejections.record_replaced(home, arrival.displaced)
                fates["replaced"] += len(arrival.displaced)
            if revive:
                merged = with_column(
                    merged, "removed", pa.array(flags(merged["removed"]) & ~arrival.is_in_file)
                )
            counts["stored"] += arrival.stored
            made = books.write(bucket, merged, without_ids=reread.outdated_picks.get(bucket))
            own = made.fills.filter(arrival.is_in_file[made.order] & ~is_unreadable(made.fills))
            fates.update(own["status"].to_pylist())
            fates["no opening"] += len(own.filter(_lacks_opening(own)))
            fates["hidden"] += _closing_removed_trades(own, made) if arrival.stored else 0
        counts["stored"] = max(counts["stored"] - reread.known, 0)
        counts["rejected"] = len(kept_aside)
        counts["already_known"] = counts["read"] - counts["stored"] - counts["rejected"]

        def is_settled(row: dict[str, Any]) -> bool:
            return row["file"] == label and row["cause"] not in rejections.SET_ASIDE

        rejections.record_rejections(home, kept_aside, settled=is_settled)
    rejections.tell(label, counts, read.warnings, kept_aside)
    if counts["stored"] or reread.known:
        _tell_fates(label, fates)
    return counts


def _refuse_to_drop_trades(home: Home, bucket: int, incoming: pa.Table) -> None:
    """Trades are made anew from the fills, so those whose fills were lost would vanish."""
    decisions = home.warehouse.table(DECISION_ENTRIES)
    made = decisions.read(["origin_file", "origin_fills", "origin_figures"], decisions.parts(bucket))
    made = made.filter(pc.field("origin_fills").is_valid() & pc.field("origin_figures").is_null())
    if others := set(made["origin_file"].to_pylist()) - set(incoming["origin_file"].unique().to_pylist()):
        lost = home.label(home.warehouse.table(FILLS).path(part_name(bucket)))
        raise StorageError(f"{lost} is missing, with the fills of {min(others)}. Restore it from a backup.")


def mark_removed(books: Books, trades: pa.Table) -> None:
    """Their fills stay, or the fills that closed them would be matched to other trades."""
    books.edit(
        lambda fills: with_column(
            fills, "removed", pa.array(flags(fills["removed"]) | is_among(fills, trades))
        )
    )


def is_partly_closed(home: Home, trade: dict[str, Any]) -> bool:
    """Return whether some fills have closed a part of this open trade of `decision_entries`."""
    part = part_name(bucket_of(trade["ticker"]))
    fills = home.warehouse.table(FILLS).read_part(part, ["decision_id", "side"])
    own = fills.filter(pc.field("decision_id") == trade["decision_id"])
    return len(own["side"].unique()) > 1


def as_backup(fills: pa.Table) -> pa.Table:
    """Return stored fills as a file that reads back the same."""
    return fills.filter(~is_unreadable(fills)).select(BACKUP_COLUMNS)


def _lacks_opening(fills: pa.Table) -> np.ndarray:
    is_transfer = flags(pc.equal(fills["effect"], Effect.TRANSFER.value))
    return flags(pc.equal(fills["status"], Status.SET_ASIDE.value)) & ~is_transfer


def _closing_removed_trades(own: pa.Table, made: RoundTrips) -> int:
    """Count the fills among `own` whose results nobody will see."""
    return int(is_among(own.filter(~pc.field("removed")), made.trades.filter(made.is_removed)).sum())


def _tell_fates(label: str, fates: Counter[str]) -> None:
    adjustments = (
        f", {fates[Status.ADJUSTMENT]:,} that only adjust others" if fates[Status.ADJUSTMENT] else ""
    )
    logger.info(
        "%s: %s in closed trades, %s in open positions, %s set aside%s.",
        label,
        count(fates[Status.TRADE], "fill"),
        f"{fates[Status.OPEN]:,}",
        f"{fates[Status.SET_ASIDE]:,}",
        adjustments,
    )
    if fates["no opening"]:
        logger.warning(
            "%s: %s set aside for closing a position that no stored fill opened. Import the earlier export "
            "or, if these were short sales, set imports.shorts: true.",
            label,
            count(fates["no opening"], "fill"),
        )
    if fates["replaced"]:
        logger.info(
            "%s: replaced %s. What lost is in data/warehouse/rejected_rows.",
            label,
            count(fates["replaced"], "fill"),
        )
    if fates["hidden"]:
        logger.warning(
            "%s: %s closed a trade that was removed. If that trade never was, undo its import with "
            "`remove --file`, and import the file without it.",
            label,
            count(fates["hidden"], "fill"),
        )
