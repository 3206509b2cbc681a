"""Writes decisions as a markdown log or a CSV file. Either can be imported again."""

import csv
import io
import json
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path
from typing import Any, TextIO

from reflection_assets.bucket.address import is_url
from reflection_assets.calls.stored import as_arrow, read_calls
from reflection_assets.decisions.imports.extras import RESULTS
from reflection_assets.decisions.log.format import Outcome, write_entry
from reflection_assets.decisions.log.logbook import Logbook
from reflection_assets.decisions.log.own_outcomes import OwnOutcomes
from reflection_assets.decisions.log.rows import entry_of
from reflection_assets.decisions.lookup import in_scope
from reflection_assets.decisions.step import update_decisions
from reflection_assets.errors import InputError, StorageError
from reflection_assets.home import Home, Scope
from reflection_assets.storage.disk import replace_file
from reflection_assets.storage.schemas.decisions import DECISION_ENTRIES
from reflection_assets.storage.tables import year_of
from reflection_assets.tabular.formulas import guard_formula

_DECISION = [name for name in DECISION_ENTRIES.schema.names if not name.startswith("origin_")]
# The table of calls has these columns of a decision as stated_*.
_STATED = ("holding_days", "exit_date", "exit_price", "regime", "currency")
_RESULT = [*RESULTS, "reflection"]
_ROWS_AT_A_TIME = 5000

Calls = list[dict[str, Any]]


def export_to_file(home: Home, scope: Scope, file: Path, kind: str | None = None) -> int:
    """Write the decisions in scope to a new file, and return their number.

    `kind` is `log` or `csv`. By default, the file's ending names it.
    """
    kind = kind or {".md": "log", ".csv": "csv"}.get(file.suffix.lower())
    if kind is None:
        raise InputError(f"{file} ends neither in .md nor in .csv. Rename it, or give --format.")
    if file.exists():
        raise InputError(f"{file} exists, and an export overwrites nothing. Choose another name.")
    if is_url(file):
        raise InputError("An export goes to a file or to standard output, and not to a URL.")
    content = io.BytesIO()
    # Without the byte-order mark, Excel takes a CSV for the local code page.
    with io.TextIOWrapper(content, "utf-8-sig" if kind == "csv" else "utf-8", newline="") as out:
        written = export_to_stream(home, scope, out, kind)
        out.flush()
        replace_file(file, content.getvalue())
    return written


def export_to_stream(home: Home, scope: Scope, out: TextIO, kind: str) -> int:
    """Write the decisions in scope as a `log` or as `csv`, and return their number.

    An import leaves out a CSV's `result_*` columns, and measures them anew.
    """
    if Logbook(home).unimported():
        with home.writing() as held:
            update_decisions(held)
    table = csv.writer(out)
    if kind == "csv":
        table.writerow([*_DECISION, *(f"result_{name}" for name in _RESULT)])
    own = OwnOutcomes(home)
    written = 0
    for calls in _batches(home, scope):
        if kind == "csv":
            table.writerows([_cell(call[name]) for name in (*_DECISION, *_RESULT)] for call in calls)
        else:
            out.writelines(_log_entries(calls, own.refresh()))
        written += len(calls)
    return written


def _log_entries(calls: Calls, own: OwnOutcomes) -> list[str]:
    """Return the calls as entries of a markdown log, and note the outcomes that this home measured itself."""
    ours = {
        call["decision_id"]: Outcome(
            call["tag_return"], call["tag_alpha"], call["tag_days"], call["reflection"]
        )
        for call in calls
        if call["reflection"] is not None and call["logged_days"] is None
    }
    # Imported here after an upgrade or a restatement, these must not win over their successors.
    with suppress(StorageError):  # a read-only home can still be exported
        own.claim(ours.items())
    return [write_entry(entry_of(call, ours.get(call["decision_id"]))) for call in calls]


def _cell(value: Any) -> Any:
    """Return a value as a CSV cell: a list as words, and a text guarded against being run as a formula."""
    if isinstance(value, list):
        value = " ".join(value) or json.dumps(value)
    return guard_formula(value) if isinstance(value, str) else value


def _batches(home: Home, scope: Scope) -> Iterator[Calls]:
    """Yield the calls in scope, the oldest first, with one year in memory at a time.

    A decision's columns have the names that they have in `decision_entries`.
    """
    names = [*_DECISION, *_RESULT, "tag_return", "tag_alpha", "tag_days"]
    columns = [f"stated_{name}" if name in _STATED else name for name in names]
    parts = home.warehouse.table(DECISION_ENTRIES).parts()
    for year in sorted(set(map(year_of, parts))):
        calls = as_arrow(read_calls(home, columns, [part for part in parts if year_of(part) == year]))
        calls = calls.filter(in_scope(calls, scope)).sort_by("decision_id").rename_columns(names)
        yield from (batch.to_pylist() for batch in calls.to_batches(_ROWS_AT_A_TIME))
