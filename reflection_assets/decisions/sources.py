"""Reads a file of picks, whichever kind it is."""

from dataclasses import replace
from functools import partial
from pathlib import Path

import pyarrow as pa
import pyarrow.compute as pc

from reflection_assets.decisions.identity import as_first_stored, without_respelled
from reflection_assets.decisions.imported_files import own_formats
from reflection_assets.decisions.imports.sheet_reader import ReadPicks
from reflection_assets.decisions.log.file import LogFile
from reflection_assets.decisions.log.format import SEPARATOR, ParsedLog
from reflection_assets.decisions.log.own_outcomes import OwnOutcomes
from reflection_assets.decisions.log.rows import rows_of
from reflection_assets.decisions.lookup import rows_of_decisions
from reflection_assets.errors import InputError
from reflection_assets.home import Home
from reflection_assets.storage.arrays import align, flags, with_column
from reflection_assets.storage.schemas.decisions import LOGGED
from reflection_assets.storage.schemas.reflections import IMPORTED, REFLECTIONS
from reflection_assets.tabular.rejection import Rejection
from reflection_assets.tabular.text import check_size

_NO_LOG = (
    f"not a decision log: no entry runs from a tag such as [2024-05-10 | NVDA | Buy | pending] to {SEPARATOR}"
)
_MORE_THAN_A_HEADING = 1000
_COMPARED = ["decision_id", "text", "author"]


def label_of(home: Home, path: Path) -> str:
    """Return a file's name in a form that a table can hold.

    An archive from Windows may unpack to a name that is not UTF-8.
    """
    return home.label(path).encode(errors="replace").decode()


def read_own_log(home: Home, path: Path) -> ReadPicks:
    """Read one of the home's logs, which may be missing or empty."""
    log = LogFile(path).read()
    holds_something = len(log.content) > _MORE_THAN_A_HEADING or "ENTRY_END" in log.content
    if holds_something and not log.entries and not log.problems:
        log.problems.append(Rejection(None, _NO_LOG, ""))
    picks = _picks_of(home, path, log)
    return replace(picks, rows=without_respelled(home, picks.rows))


def read_source(home: Home, path: Path) -> ReadPicks:
    """Read a markdown log or a table. Raise InputError if the whole file is refused."""
    label = home.label(path)
    if label_of(home, path) != label:
        raise InputError(f"{label_of(home, path)}: its name is not valid Unicode. Rename it.")
    check_size(path)
    if path.suffix.lower() in (".md", ".markdown"):
        log = LogFile(path).read()
        if not log.entries and not log.problems:
            raise InputError(f"{label}: {_NO_LOG}")
        picks = _picks_of(home, path, log)
    else:
        from reflection_assets.decisions.imports import picks as tables  # brings pandas

        picks = tables.read_picks(path, home.settings.imports, label, own_formats(home))
        read_again = partial(tables.read_as_first_format, path, home.settings.imports, label)
        picks = replace(picks, rows=as_first_stored(home, label, picks.rows, read_again))
    return replace(picks, rows=_without_current_reflections(home, without_respelled(home, picks.rows)))


def _picks_of(home: Home, path: Path, log: ParsedLog) -> ReadPicks:
    """Return a log's entries as rows, without the outcomes that we wrote.

    Ours are measured anew. Only an entry with another program's outcome counts as arriving resolved.
    """
    own = OwnOutcomes(home).refresh()
    entries = [
        replace(entry, outcome=None) if own.include(entry.decision_id, entry.outcome) else entry
        for entry in log.entries
    ]
    return ReadPicks(rows_of(entries, home.label(path)), log.problems, [])


def _without_current_reflections(home: Home, rows: pa.Table) -> pa.Table:
    """Blank the logged outcomes whose reflection is the one that we wrote.

    An export that is imported again must not turn our reflections into imported ones.
    """
    resolved = rows.filter(rows["logged_days"].is_valid())
    if not len(resolved):
        return rows
    current = rows_of_decisions(home.warehouse.table(REFLECTIONS), resolved, _COMPARED)
    current = current.filter(pc.not_equal(current["author"], IMPORTED))  # its tag may have been corrected
    echo = flags(pc.equal(align(current, rows["decision_id"])["text"], rows["logged_reflection"]))
    for name in LOGGED:
        rows = with_column(rows, name, pc.if_else(echo, None, rows[name]))
    return rows
