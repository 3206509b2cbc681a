"""Keeps a decision that was removed or replaced from coming back out of the inbox.

Files stay in the inbox, and are read again whenever they or the table change.
"""

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from reflection_assets.decisions.imports.inbox import inbox_files
from reflection_assets.decisions.log.thesis import states_a_target
from reflection_assets.decisions.rejections import faulty_files
from reflection_assets.domain.keys import plain_ids
from reflection_assets.home import Home
from reflection_assets.storage.arrays import codes_in, with_column
from reflection_assets.storage.digests import stored_digest
from reflection_assets.storage.schemas.decisions import FIRST_CONTENT


def withdraw(home: Home, rows: pa.Table, *, besides: str = "") -> None:
    """Note that these rows must not be stored again from the files that runs now read by themselves.

    Those are the files in the inbox and the faulty ones, but for the file `besides`. A new file, or a
    corrected row, is still taken.
    """
    read_again = {*map(home.label, inbox_files(home.inbox)), *faulty_files(home)}
    files = sorted(read_again - {besides})
    if files and rows.num_rows:
        home.journal("withdrawals").append([{"files": files, "digests": _digests(rows)}])


def without_withdrawn(home: Home, label: str, rows: pa.Table) -> pa.Table:
    """Return the rows of the inbox file `label`, less those that were withdrawn from it."""
    gone = is_withdrawn(home, label, rows)
    return rows.filter(~gone) if gone.any() else rows


def is_withdrawn(home: Home, label: str, rows: pa.Table) -> np.ndarray:
    """Flag the rows that were withdrawn from the file `label`, and have not been corrected since."""
    gone = withdrawn_from(home, label)
    found = np.zeros(len(rows), bool)
    # A trade may have been stored under the plain id of its day.
    for ids in (rows["decision_id"], plain_ids(rows)) if gone else ():
        # Only rows with a withdrawn id need hashing.
        suspects = codes_in(ids, [decision_id for decision_id, _ in gone]) >= 0
        own = with_column(rows, "decision_id", ids).filter(suspects)
        # It may have been stored without the target that its thesis states.
        targets = pc.if_else(states_a_target(own["text"]), None, own["target"])
        for reading in (own, with_column(own, "target", targets)):
            found[suspects] |= np.array([pair in gone for pair in _digests(reading)], bool)
    return found


def withdrawn_from(home: Home, label: str) -> set[tuple[str, str]]:
    """Return the id and the digest of each row that was withdrawn from the file `label`."""
    records = [record for record in home.journal("withdrawals").read() if label in record["files"]]
    return {(decision_id, digest) for record in records for decision_id, digest in record["digests"]}


def _digests(rows: pa.Table) -> list[tuple[str, str]]:
    """Return each row's id, with a hash of the words of its content."""
    return [
        (row["decision_id"], stored_digest([str(row[name]).split() for name in FIRST_CONTENT]))
        for row in rows.select(["decision_id", *FIRST_CONTENT]).to_pylist()
    ]
