"""Writes decisions as a markdown log or a CSV file. Either can be imported again."""

import csv
import json
from collections.abc import Iterator
from contextlib import suppress
from itertools import islice
from typing import Any, TextIO

import pyarrow as pa

from reflection_assets.decisions.imports.extras import RESULTS
from reflection_assets.decisions.log.format import write_entry
from reflection_assets.decisions.log.own_outcomes import OwnOutcomes
from reflection_assets.decisions.log.rows import entry_of, outcome_of
from reflection_assets.decisions.lookup import in_scope
from reflection_assets.errors import StorageError
from reflection_assets.home import Home, Scope
from reflection_assets.storage.arrays import align
from reflection_assets.storage.schemas.decisions import DECISION_ENTRIES
from reflection_assets.storage.schemas.market import REALIZED_RETURNS
from reflection_assets.storage.schemas.reflections import REFLECTIONS
from reflection_assets.storage.tables import year_of
from reflection_assets.tabular.formulas import guard_formula

_DECISION = [name for name in DECISION_ENTRIES.schema.names if not name.startswith("origin_")]
_ROWS_AT_A_TIME = 5000


def export_log(home: Home, scope: Scope, out: TextIO) -> int:
    rows, own, written = _rows(home, scope), OwnOutcomes(home).refresh(), 0
    while some := list(islice(rows, _ROWS_AT_A_TIME)):
        ours = {
            decision["decision_id"]: outcome_of(reflection)
            for decision, _, reflection in some
            if reflection["text"] is not None and decision["logged_days"] is None
        }
        # Imported here after an upgrade or a restatement, these must not win over their successors.
        with suppress(StorageError):  # a read-only home can still be exported
            own.claim(ours.items())
        out.writelines(write_entry(entry_of(row, ours.get(row["decision_id"]))) for row, _, _ in some)
        written += len(some)
    return written


def export_csv(home: Home, scope: Scope, out: TextIO) -> int:
    """The decisions' own columns, then `result_*`, which an import leaves out and measures anew."""
    writer, written = csv.writer(out), 0
    writer.writerow([*_DECISION, *(f"result_{name}" for name in (*RESULTS, "reflection"))])
    for written, (decision, result, reflection) in enumerate(_rows(home, scope), 1):  # noqa: B007
        values = [
            *(decision[name] for name in _DECISION),
            *(result[name] for name in RESULTS),
            reflection["text"],
        ]
        writer.writerow(map(_cell, values))
    return written


def _cell(value: Any) -> Any:
    if isinstance(value, list):
        value = " ".join(value) or json.dumps(value)
    return guard_formula(value) if isinstance(value, str) else value


def _rows(home: Home, scope: Scope) -> Iterator[tuple[dict[str, Any], ...]]:
    """Oldest first, one year in memory at a time."""
    decisions, returns, reflections = map(
        home.warehouse.table, (DECISION_ENTRIES, REALIZED_RETURNS, REFLECTIONS)
    )
    parts = decisions.parts()
    for year in sorted(set(map(year_of, parts))):
        of_year = [part for part in parts if year_of(part) == year]
        rows = decisions.read(parts=of_year)
        rows = rows.filter(in_scope(rows, scope)).sort_by("decision_id")
        tables: list[pa.Table] = [
            rows,
            align(returns.read(["decision_id", *RESULTS], of_year), rows["decision_id"]),
            align(reflections.read(parts=of_year), rows["decision_id"]),
        ]
        for start in range(0, rows.num_rows, _ROWS_AT_A_TIME):
            yield from zip(
                *(table.slice(start, _ROWS_AT_A_TIME).to_pylist() for table in tables), strict=True
            )
