"""Keeps `fills`, and the trades in `decision_entries` that follow from them. Hold that table's lock.

Trades are made anew from all stored fills, so the order in which exports arrive does not matter.
"""

import logging
from collections import Counter
from collections.abc import Callable

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from reflection_assets.decisions import rejections
from reflection_assets.decisions.imports.reading import ReadPicks
from reflection_assets.decisions.ledger.round_trips import IDENTITY, Status, differs_from_last, round_trips
from reflection_assets.decisions.lookup import rows_by_part
from reflection_assets.decisions.merge import in_row_order
from reflection_assets.domain.wording import count
from reflection_assets.errors import StorageError
from reflection_assets.home import Home
from reflection_assets.storage.arrays import factorize, flags, with_column
from reflection_assets.storage.schemas.decisions import DECISION_ENTRIES
from reflection_assets.storage.schemas.fills import FILLS
from reflection_assets.storage.tables import bucket_of, part_name

logger = logging.getLogger(__name__)


def store_fills(home: Home, label: str, read: ReadPicks, *, revive: bool) -> Counter[str]:
    """Counts fills as `store_picks` counts picks. `revive` brings back the file's removed trades."""
    assert read.fills is not None
    table = home.warehouse.table(FILLS)
    codes, tickers = factorize(read.fills["ticker"])
    buckets = np.array([bucket_of(ticker) for ticker in tickers], int)[codes]
    counts = Counter(read=len(read.fills) + len(read.rejected), rejected=len(read.rejected))
    fates = Counter[str]()
    for bucket in np.unique(buckets).tolist():
        stored = table.read_part(part_name(bucket))
        if not len(stored):
            _refuse_to_drop_trades(home, bucket, read.fills)
        merged, is_in_file = _merge(stored, _numbered(read.fills.filter(buckets == bucket)))
        if revive:
            merged = with_column(merged, "removed", pa.array(flags(merged["removed"]) & ~is_in_file))
        counts["stored"] += len(merged) - len(stored)
        fills, trades = _rebuild(home, bucket, merged)
        own = fills.filter(is_in_file)
        fates.update(own["status"].to_pylist())
        fates["shorts"] += _shorts_from_flat(own, trades)
    counts["already_known"] = len(read.fills) - counts["stored"]
    unread = rejections.unreadable(label, read.rejected)
    rejections.record_rejections(home, unread, settled=lambda row: row["file"] == label)
    _record_set_aside(home)
    rejections.tell(label, counts, read.warnings, unread)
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


def as_ledger(fills: pa.Table) -> pa.Table:
    """Stored fills as a file that reads back the same."""
    ledger = fills.drop_columns(["repeat", "removed", "status", "decision_id"])
    ledger = ledger.append_column("rating_as_typed", pa.nulls(len(ledger), pa.string()))  # marks an export
    return ledger.rename_columns({"size": "quantity"})


def _sorted(fills: pa.Table, names: list[str]) -> np.ndarray:
    return pc.sort_indices(fills, [(name, "ascending") for name in names]).to_numpy()


def _numbered(fills: pa.Table) -> pa.Table:
    """Equal rows of one file are so many fills. The same rows in another file are those fills again."""
    fills = fills.take(_sorted(fills, [*IDENTITY, "fees", "text", "extra"]))
    places = np.arange(len(fills))
    first_equal = np.maximum.accumulate(np.where(differs_from_last(fills, IDENTITY), places, 0))
    return with_column(fills, "repeat", pa.array(places - first_equal, pa.int32()))


def _merge(stored: pa.Table, incoming: pa.Table) -> tuple[pa.Table, np.ndarray]:
    """Each fill once, in order, with a flag for those that `incoming` holds."""
    both = pa.concat_tables([stored, incoming])
    order = _sorted(both, [*IDENTITY, "repeat"])
    both = both.take(order)
    is_first = differs_from_last(both, [*IDENTITY, "repeat"])
    is_in_file = np.zeros(is_first.sum(), bool)
    is_in_file[(np.cumsum(is_first) - 1)[order >= len(stored)]] = True
    return both.filter(is_first), is_in_file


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
    if fates["shorts"]:
        logger.warning(
            "%s: %s opened a short. If they sold what was bought before this export, import the earlier one.",
            label,
            count(fates["shorts"], "sale"),
        )
