"""Keeps `fills`, and the trades in `decision_entries` that follow from them. Hold that table's lock.

Trades are made anew from all stored fills, so the order in which exports arrive does not matter.
"""

import logging
from collections import Counter
from collections.abc import Callable
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from reflection_assets.decisions import rejections
from reflection_assets.decisions.imports.reading import ReadPicks
from reflection_assets.decisions.ledger.arrivals import arrive
from reflection_assets.decisions.ledger.round_trips import Status, round_trips
from reflection_assets.decisions.lookup import rows_by_part
from reflection_assets.decisions.merge import in_row_order
from reflection_assets.domain.wording import count
from reflection_assets.errors import StorageError
from reflection_assets.home import Home
from reflection_assets.storage.arrays import align, factorize, flags, with_column
from reflection_assets.storage.schemas.decisions import DECISION_ENTRIES
from reflection_assets.storage.schemas.fills import FILLS
from reflection_assets.storage.tables import bucket_of, part_name

logger = logging.getLogger(__name__)


def store_fills(home: Home, label: str, read: ReadPicks, *, replace: bool, revive: bool) -> Counter[str]:
    """Counts fills as `store_picks` counts picks. `revive` brings back the file's removed trades."""
    assert read.fills is not None
    table = home.warehouse.table(FILLS)
    codes, tickers = factorize(read.fills["ticker"])
    buckets = np.array([bucket_of(ticker) for ticker in tickers], int)[codes]
    counts = Counter(read=len(read.fills) + len(read.rejected))
    kept_aside = rejections.unreadable(label, read.rejected)
    fates = Counter[str]()
    for bucket in np.unique(buckets).tolist():
        stored = table.read_part(part_name(bucket))
        if not len(stored):
            _refuse_to_drop_trades(home, bucket, read.fills)
        arrival = arrive(stored, read.fills.filter(buckets == bucket), replace=replace)
        merged, is_in_file = arrival.fills, arrival.is_in_file
        kept_aside += rejections.losing(arrival.conflicts, rejections.CORRECTION)
        if len(arrival.displaced):  # saved before it is overwritten
            rejections.record_rejections(home, rejections.losing(arrival.displaced, rejections.REPLACED))
            fates["replaced"] += len(arrival.displaced)
        if revive:
            merged = with_column(merged, "removed", pa.array(flags(merged["removed"]) & ~is_in_file))
        counts["stored"] += arrival.stored
        fills, trades = _rebuild(home, bucket, merged)
        own = fills.filter(is_in_file)
        fates.update(own["status"].to_pylist())
        fates["shorts"] += _shorts_from_flat(own, trades)
        fates["hidden"] += _closing_removed_trades(own, fills, trades) if arrival.stored else 0
    counts["rejected"] = len(kept_aside)
    counts["already_known"] = counts["read"] - counts["stored"] - counts["rejected"]
    rejections.record_rejections(home, kept_aside, settled=lambda row: row["file"] == label)
    _record_set_aside(home)
    rejections.tell(label, counts, read.warnings, kept_aside)
    if counts["stored"]:
        _tell_fates(label, fates)
    return counts


def _refuse_to_drop_trades(home: Home, bucket: int, incoming: pa.Table) -> None:
    """Trades are made anew from the fills, so those whose fills were lost would vanish."""
    decisions = home.warehouse.table(DECISION_ENTRIES)
    made = decisions.read(["origin_file", "origin_fills"], decisions.parts(bucket)).drop_null()
    if others := set(made["origin_file"].to_pylist()) - set(incoming["origin_file"].unique().to_pylist()):
        lost = home.label(home.warehouse.table(FILLS).path(part_name(bucket)))
        raise StorageError(f"{lost} is missing, with the fills of {min(others)}. Restore it from a backup.")


def edit_fills(home: Home, edit: Callable[[pa.Table], pa.Table]) -> None:
    """Changes the stored fills, and makes their trades anew."""
    table = home.warehouse.table(FILLS)
    for part in table.parts():
        stored = table.read_part(part)
        if not (edited := edit(stored)).equals(stored):
            _rebuild(home, int(part), edited)
    if table.folder.exists():
        _record_set_aside(home)


def mark_removed(fills: pa.Table, trades: pa.Table) -> pa.Table:
    """Their fills stay, or the fills that closed them would be matched to other trades."""
    return with_column(fills, "removed", pa.array(flags(fills["removed"]) | _is_among(fills, trades)))


def is_partly_closed(home: Home, trade: dict[str, Any]) -> bool:
    """Of an open trade of `decision_entries`."""
    part = part_name(bucket_of(trade["ticker"]))
    fills = home.warehouse.table(FILLS).read_part(part, ["decision_id", "side"])
    own = fills.filter(pc.field("decision_id") == trade["decision_id"])
    return any(side != trade["rating"] for side in own["side"].to_pylist())


def as_ledger(fills: pa.Table) -> pa.Table:
    """Stored fills as a file that reads back the same."""
    ledger = fills.drop_columns(["repeat", "removed", "status", "decision_id"])
    ledger = ledger.append_column("rating_as_typed", pa.nulls(len(ledger), pa.string()))  # marks an export
    return ledger.rename_columns({"size": "quantity"})


def _rebuild(home: Home, bucket: int, fills: pa.Table) -> tuple[pa.Table, pa.Table]:
    """Writes a bucket's fills, and then its trades. Gives both."""
    made = round_trips(fills)
    home.warehouse.table(FILLS).write_part(part_name(bucket), made.fills)
    decisions = home.warehouse.table(DECISION_ENTRIES)
    positions = rows_by_part(made.trades)
    for part in {*decisions.parts(bucket), *positions}:
        stored = decisions.read_part(part)
        others = stored.filter(stored["origin_fills"].is_null())
        places = positions.get(part, np.zeros(0, int))
        trades = made.trades.take(places)
        # A removed trade that was imported again from its backup is the ledger's once more.
        trades = trades.filter(~made.is_removed[places] | _is_among(trades, stored))
        others = others.filter(~_is_among(others, trades))
        decisions.write_part(part, in_row_order(pa.concat_tables([others, trades])))
    return made.fills, made.trades


def _is_among(rows: pa.Table, others: pa.Table) -> np.ndarray:
    return flags(pc.is_in(rows["decision_id"], others["decision_id"].combine_chunks()))


def _shorts_from_flat(fills: pa.Table, trades: pa.Table) -> int:
    """The shorts that these fills opened, where no stated position vouches for them."""
    unvouched = fills.filter((pc.field("side") == "Sell") & pc.field("position_before").is_null())
    return int(_is_among(trades.filter(pc.field("rating") == "Sell"), unvouched).sum())


def _closing_removed_trades(own: pa.Table, fills: pa.Table, trades: pa.Table) -> int:
    """Of the fills `own`, whose results nobody will see."""
    marked = fills.filter(pc.field("removed"))
    openers = marked.filter(pc.equal(marked["side"], align(trades, marked["decision_id"])["rating"]))
    return int(_is_among(own.filter(~pc.field("removed")), openers).sum())


def _record_set_aside(home: Home) -> None:
    table = home.warehouse.table(FILLS)
    columns = ["origin_file", "origin_row", "status", "date", "side", "size", "ticker", "price"]
    found = [
        {
            "file": fill["origin_file"],
            "row": fill["origin_row"],
            "cause": rejections.NO_OPENING,
            "content": "{date}: {side} {size:g} {ticker} at {price:g}".format(**fill),
            "open": True,
        }
        for fill in table.read(columns).filter(pc.field("status") == Status.SET_ASIDE.value).to_pylist()
    ]
    rejections.record_rejections(home, found, settled=lambda row: row["cause"] == rejections.NO_OPENING)


def _tell_fates(label: str, fates: Counter[str]) -> None:
    logger.info(
        "%s: %s in closed trades, %s in open positions, %s set aside.",
        label,
        count(fates[Status.TRADE], "fill"),
        f"{fates[Status.OPEN]:,}",
        f"{fates[Status.SET_ASIDE]:,}",
    )
    if fates[Status.SET_ASIDE]:
        logger.warning("%s: each fill that is set aside %s.", label, rejections.NO_OPENING)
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
    if fates["shorts"]:
        logger.warning(
            "%s: %s opened a short. If they sold what was bought before this export, import the earlier one.",
            label,
            count(fates["shorts"], "sale"),
        )
