"""Keeps a decision that was removed or replaced from coming back out of the inbox.

Files stay in the inbox, and are read again whenever they or the table change.
"""

from dataclasses import replace

import pyarrow as pa
import pyarrow.compute as pc

from reflection_assets.decisions.imports.inbox import inbox_files
from reflection_assets.decisions.imports.reading import ReadPicks
from reflection_assets.home import Home
from reflection_assets.storage.digests import stored_digest
from reflection_assets.storage.journal import Journal
from reflection_assets.storage.schemas.spec import FLAG, TEXT

# Stored journals hold hashes of these columns, in this order. The list is frozen.
_HASHED = (
    *("rating", "text", "conviction", "time", "account", "entry", "target", "stop"),
    *("holding_days", "exit_date", "exit_price", "regime"),
)


def withdraw(home: Home, rows: pa.Table, *, besides: str = "") -> None:
    """Holds for the files that are in the inbox now. A new file, or a corrected row, is taken."""
    files = [label for label in map(home.label, inbox_files(home.inbox)) if label != besides]
    if files and rows.num_rows:
        _journal(home).append([{"files": files, "digests": _digests(rows)}])


def without_withdrawn(home: Home, label: str, picks: ReadPicks) -> ReadPicks:
    records = [record for record in _journal(home).read() if label in record["files"]]
    if not records:
        return picks
    gone = {(key, digest) for record in records for key, digest in record["digests"]}
    suspects = pc.is_in(picks.rows["decision_id"], pa.array([key for key, _ in gone], TEXT)).combine_chunks()
    withdrawn = pa.array([pair in gone for pair in _digests(picks.rows.filter(suspects))], FLAG)
    return replace(
        picks, rows=picks.rows.filter(pc.invert(pc.replace_with_mask(suspects, suspects, withdrawn)))
    )


def _journal(home: Home) -> Journal:
    return home.journal("withdrawals")


def _digests(rows: pa.Table) -> list[tuple[str, str]]:
    return [
        (row["decision_id"], stored_digest([str(row[name]).split() for name in _HASHED]))
        for row in rows.select(["decision_id", *_HASHED]).to_pylist()
    ]
