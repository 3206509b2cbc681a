"""Keeps a decision that was removed or replaced from coming back out of the inbox.

Files stay in the inbox, and are read again whenever they or the table change.
"""

import pyarrow as pa

from reflection_assets.decisions.imports.inbox import inbox_files
from reflection_assets.home import Home
from reflection_assets.storage.arrays import codes_in
from reflection_assets.storage.digests import stored_digest
from reflection_assets.storage.journal import Journal
from reflection_assets.storage.schemas.decisions import FIRST_CONTENT


def withdraw(home: Home, rows: pa.Table, *, besides: str = "") -> None:
    """Holds for the files that are in the inbox now. A new file, or a corrected row, is taken."""
    files = [label for label in map(home.label, inbox_files(home.inbox)) if label != besides]
    if files and rows.num_rows:
        _journal(home).append([{"files": files, "digests": _digests(rows)}])


def without_withdrawn(home: Home, label: str, rows: pa.Table) -> pa.Table:
    """The rows of the inbox file `label`, less those that were withdrawn from it."""
    records = [record for record in _journal(home).read() if label in record["files"]]
    gone = {(decision_id, digest) for record in records for decision_id, digest in record["digests"]}
    if not gone:
        return rows
    # Only rows with a withdrawn id need hashing.
    is_withdrawn = codes_in(rows["decision_id"], [decision_id for decision_id, _ in gone]) >= 0
    is_withdrawn[is_withdrawn] = [pair in gone for pair in _digests(rows.filter(is_withdrawn))]
    return rows.filter(~is_withdrawn)


def _journal(home: Home) -> Journal:
    return home.journal("withdrawals")


def _digests(rows: pa.Table) -> list[tuple[str, str]]:
    """Each row's id, and a hash of the words of its content."""
    return [
        (row["decision_id"], stored_digest([str(row[name]).split() for name in FIRST_CONTENT]))
        for row in rows.select(["decision_id", *FIRST_CONTENT]).to_pylist()
    ]
