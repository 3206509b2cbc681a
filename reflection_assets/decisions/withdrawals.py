"""Keeps a decision that was removed or replaced from coming back out of the inbox.

Files stay in the inbox, and are read again whenever they or the table change.
"""

from dataclasses import replace

import pyarrow as pa
import pyarrow.compute as pc

from reflection_assets.decisions.imports.inbox import inbox_files
from reflection_assets.decisions.merge import CONTENT
from reflection_assets.domain.terms import ReadPicks
from reflection_assets.home import Home
from reflection_assets.storage.journal import Journal
from reflection_assets.storage.schemas.spec import FLAG, TEXT
from reflection_assets.storage.tables import fingerprint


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
        (row["decision_id"], fingerprint([str(row[name]).split() for name in CONTENT]))
        for row in rows.select(["decision_id", *CONTENT]).to_pylist()
    ]
