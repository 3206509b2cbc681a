"""Deals with the picks that their own file no longer holds. Hold the lock of `decision_entries` to write.

One that never had prices leaves by itself, since it is a typing error that was mended or deleted. Any other
has *vanished* if its date lies among those that the file still covers. It stays until the user decides.
"""

import logging

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from reflection_assets.decisions.backups import new_backup_folder, save_picks
from reflection_assets.decisions.corrections import delete_decisions
from reflection_assets.decisions.identity import settle_ids
from reflection_assets.decisions.lookup import rows_by_part, rows_of_decisions
from reflection_assets.decisions.repeated_trades import as_stored_trades
from reflection_assets.domain.terms import Reason
from reflection_assets.domain.wording import count
from reflection_assets.errors import InputError
from reflection_assets.home import Home
from reflection_assets.storage.arrays import align, flags, is_among, with_column
from reflection_assets.storage.journal import Journal
from reflection_assets.storage.schemas.decisions import DECISION_ENTRIES
from reflection_assets.storage.schemas.market import REALIZED_RETURNS
from reflection_assets.storage.schemas.spec import TEXT
from reflection_assets.storage.tables import StoredTable

logger = logging.getLogger(__name__)

_FOUND_BY = ["decision_id", "ticker", "date", "origin_file", "origin_fills"]


def picks_of_file(home: Home, label: str, incoming: pa.Table) -> pa.Table:
    """Return the keys of the stored picks that came from a file, before its `incoming` rows are stored.

    The file takes over the picks of one that has left the inbox, if it holds most of them or mends them.
    """
    table = home.warehouse.table(DECISION_ENTRIES)
    by_part = {part: _origins_in(table, part) for part in table.parts()}
    known = {origin for origins in by_part.values() for origin in origins}
    gone = set() if label == home.label(home.log_path) else _gone_from_inbox(home, known - {label})
    parts = [part for part, origins in by_part.items() if origins & {label, *gone}]
    stored = table.read(_FOUND_BY, parts).filter(pc.field("origin_fills").is_null())
    origins = [label]
    for origin in sorted(gone & set(stored["origin_file"].unique().to_pylist())):
        own = stored.filter(pc.field("origin_file") == origin)
        is_held = is_among(own, incoming)
        may_be_mended = _never_had_prices(home, own) & flags(pc.is_in(own["date"], incoming["date"].unique()))
        if 2 * is_held.sum() >= len(own) or ((is_held | may_be_mended).all() and len(own) == len(incoming)):
            for part in rows_by_part(own):
                rows = table.read_part(part)
                renamed = pc.if_else(is_among(rows, own), label, rows["origin_file"])
                table.write_part(part, with_column(rows, "origin_file", renamed))
            _note(home, origin, [])
            origins.append(origin)
    return stored.filter(pc.field("origin_file").isin(origins))


def _gone_from_inbox(home: Home, origins: set[str]) -> set[str]:
    """Return those of the files that have left the inbox. One elsewhere may only be on another machine."""
    inbox = f"{home.label(home.inbox)}/"
    return {origin for origin in origins if origin.startswith(inbox) and not home.path(origin).exists()}


def _origins_in(table: StoredTable, part: str) -> set[str]:
    """Return the files that the decisions of one part came from."""
    origins = table.read_part(part, ["origin_file"], dictionary=["origin_file"])["origin_file"]
    return set(origins.unique().drop_null().to_pylist())


def look_for_vanished(home: Home, label: str, own: pa.Table, incoming: pa.Table, *, has_faults: bool) -> None:
    """Set the `picks_of_file` against the rows that the file has now, after those were stored.

    While the file `has_faults`, a missing pick may be one of the rows that could not be read.
    """
    if has_faults:
        noted = pa.array(_noted(home, label), TEXT)
        _note(home, label, noted.filter(~flags(pc.is_in(noted, incoming["decision_id"]))).to_pylist())
        return
    table = home.warehouse.table(DECISION_ENTRIES)
    gone = own.filter(~is_among(own, incoming))
    if len(gone):  # a trade may be stored under another id than its own
        positions = rows_by_part(incoming)
        for part in rows_by_part(gone).keys() & positions.keys():
            stored = table.read_part(part)
            gone = gone.filter(
                ~is_among(gone, settle_ids(stored, as_stored_trades(stored, incoming.take(positions[part]))))
            )
    span = pc.min_max(incoming["date"])
    is_covered = flags(
        pc.and_(pc.greater_equal(gone["date"], span["min"]), pc.less_equal(gone["date"], span["max"]))
    )
    is_log = label == home.label(home.log_path)  # from which old entries rotate out
    # A file that is overwritten with each day's picks has not taken the earlier ones back.
    is_same_file = 2 * len(gone) <= len(own) or not (len(incoming) or is_log)
    leaves = _never_had_prices(home, gone) & (is_covered | is_same_file)
    _remove(home, gone.filter(leaves), f"that never had prices and that {label} no longer holds")
    if not is_log:
        _note(home, label, gone["decision_id"].filter(is_covered & ~leaves).to_pylist())


def vanished_picks(home: Home) -> pa.Table:
    """Return the stored picks that have vanished from their files, and on which the user has not decided."""
    records = _journal(home).read()
    by_file = {record["file"]: record["ids"] for record in records if "file" in record}
    kept = {key for record in records for key in record.get("kept", ())}
    ids = sorted({key for own in by_file.values() for key in own} - kept)
    rows = home.warehouse.table(DECISION_ENTRIES).read(_FOUND_BY, None if ids else [])
    return rows.filter(
        flags(pc.is_in(rows["decision_id"], pa.array(ids, TEXT)))
        & flags(pc.is_in(rows["origin_file"], pa.array(by_file, TEXT)))
    )


def decide_on_vanished(home: Home, choice: str) -> None:
    """Remove the vanished picks, or with the choice "keep" note that they stay."""
    rows = vanished_picks(home)
    if choice == "remove":
        _remove(home, rows, "that had vanished")
    elif choice != "keep":
        raise InputError(f"vanished must be remove or keep, not {choice!r}.")
    elif len(rows):
        _journal(home).append([{"kept": rows["decision_id"].to_pylist()}])


def _never_had_prices(home: Home, rows: pa.Table) -> np.ndarray:
    """Flag the picks that wait because the source, when it was asked, had no prices for them."""
    results = rows_of_decisions(home.warehouse.table(REALIZED_RETURNS), rows, ["decision_id", "reason"])
    return flags(pc.equal(align(results, rows["decision_id"])["reason"], Reason.NO_PRICES.value))


def _remove(home: Home, rows: pa.Table, which: str) -> None:
    """Save these picks in `data/removed/`, and delete them."""
    going = rows_of_decisions(home.warehouse.table(DECISION_ENTRIES), rows) if len(rows) else None
    if not going:
        return
    saved_in = save_picks(home, new_backup_folder(home), going)
    delete_decisions(home, going)
    logger.info(
        "Removed %s %s. To undo that, import %s.", count(len(going), "pick"), which, home.label(saved_in)
    )


def _noted(home: Home, label: str) -> list[str]:
    """Return the ids of a file's picks that were last noted as vanished."""
    noted = [record["ids"] for record in _journal(home).read() if record.get("file") == label]
    return noted[-1] if noted else []


def _note(home: Home, label: str, ids: list[str]) -> None:
    """Note which of a file's picks have vanished, if that has changed."""
    if ids != _noted(home, label):
        _journal(home).append([{"file": label, "ids": ids}])


def _journal(home: Home) -> Journal:
    """Return the journal of what has vanished, and of what the user keeps."""
    return home.journal("vanished")
