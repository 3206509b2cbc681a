"""Keeps `rejected_rows`, the table of input rows that were kept aside, each with its cause.

A row is *open* until its fault is mended or its conflict is settled.
"""

import json
import logging
from collections import Counter
from collections.abc import Callable, Iterable

import pyarrow as pa

from reflection_assets.decisions.columns import Row
from reflection_assets.decisions.inputs.labels import PREFIX
from reflection_assets.domain.wording import count
from reflection_assets.home import Home
from reflection_assets.storage.schemas.decisions import REJECTED_ROWS
from reflection_assets.storage.tables import WHOLE
from reflection_assets.tabular.rejection import Rejection

logger = logging.getLogger(__name__)

CONFLICT = "its date, ticker and source are stored with another {}; --replace lets this one win"
TWICE = "an earlier row has its date, ticker and source with another {}; have the input give one of them"
CORRECTION = (
    "this fill is stored with another {}; --replace lets this one win. "
    "If it is another fill, give it a time and an id of its own"
)
NO_OPENING = "closes a position whose opening fills are missing; import the export that holds them"
NO_PRICE = "moves shares in or out with no price, so those shares have no result"
SET_ASIDE = (NO_OPENING, NO_PRICE)  # these are no fault of the file
_FAULTS_SHOWN = 5
REPLACED = "replaced by other content under the same key"


def unreadable(file: str, rejections: Iterable[Rejection]) -> list[Row]:
    """Return rows of `rejected_rows` for what could not be read."""
    return [
        {"file": file, "row": bad.row, "cause": bad.cause, "content": bad.content, "open": True}
        for bad in rejections
    ]


def losing(decisions: pa.Table, cause: str) -> list[Row]:
    """Return rows of `rejected_rows` for decisions or fills that lost their key to other content."""
    rows = []
    for decision in decisions.to_pylist():
        row = {"file": decision.pop("origin_file"), "row": decision.pop("origin_row")}
        row["decision_id"] = decision.pop("decision_id")
        row["cause"] = cause.format(decision.pop("differs_in", None))
        stated = {name: value for name, value in decision.items() if value is not None}
        row["content"] = json.dumps(stated, default=str, ensure_ascii=False)
        rows.append(row | {"open": cause != REPLACED})
    return rows


def record_replaced(home: Home, rows: pa.Table) -> None:
    """Save stored decisions or fills before they are overwritten or taken out."""
    record_rejections(home, losing(rows, REPLACED))


def record_rejections(
    home: Home, found: list[Row], settled: Callable[[Row], bool] = lambda row: False
) -> None:
    """Add `found`, and close the other rows that are `settled`. Hold the lock of `decision_entries`."""
    table = home.warehouse.table(REJECTED_ROWS)
    # A log's lines move as entries resolve, so a row found again replaces its old self wherever that was.
    again = {(row["file"], row["cause"], row["content"]) for row in found}
    stored = table.read().to_pylist()
    earlier = [
        {**row, "open": row["open"] and not settled(row)}
        for row in stored
        if (row["file"], row["cause"], row["content"]) not in again
    ]
    rows = earlier + found
    rows.sort(key=lambda row: (row["file"], row["row"] or 0, row["cause"], row["content"]))
    if rows != stored:
        table.write({WHOLE: REJECTED_ROWS.from_rows(rows)})
    table.create()


def open_rejections(home: Home) -> pa.Table:
    """Return the rows that are still open."""
    rows = home.warehouse.table(REJECTED_ROWS).read()
    return rows.filter(rows["open"])


def faulty_files(home: Home) -> list[str]:
    """Return the files that have an open row which their owner can mend."""
    rows = home.warehouse.table(REJECTED_ROWS).read(["file", "cause", "open"]).to_pylist()
    faulty = {row["file"] for row in rows if row["open"] and row["cause"] not in SET_ASIDE}
    return sorted(file for file in faulty if not file.startswith(PREFIX))


def describe(row: Row) -> str:
    """Return a row's cause for a message, after its file and its row number."""
    if row["row"] is None:
        return row["cause"] if row["file"] in row["cause"] else f"{row['file']}: {row['cause']}"
    return f"{row['file']}, row {row['row']}: {row['cause']}"


def report(label: str, warnings: list[str], kept_aside: list[Row], *, read: int, stored: int) -> Counter[str]:
    """Log what became of a file's rows, with its first faults, and return the counts.

    A row that was neither stored nor kept aside counts as `already_known`.
    """
    rejected = len(kept_aside)
    known = read - stored - rejected
    for warning in warnings:
        logger.warning("%s", warning)
    if stored or rejected:
        outcome = f"{stored:,} stored, {known:,} already known, {rejected:,} rejected"
        logger.info("%s: %s read: %s", label, count(read, "row"), outcome)
    faults = sorted((row for row in kept_aside if row["open"]), key=lambda row: row["row"] or 0)
    for row in faults[:_FAULTS_SHOWN]:
        logger.warning("%s", describe(row))
    return Counter(read=read, stored=stored, already_known=known, rejected=rejected)
