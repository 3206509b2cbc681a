"""Writes decisions as a markdown log or a CSV file. Either can be imported again."""

import csv
import json
from collections.abc import Iterator
from typing import Any, TextIO

import pyarrow as pa

from reflection_assets.decisions.log_format import write_entry
from reflection_assets.decisions.log_rows import entry_of, outcome_of
from reflection_assets.decisions.lookup import in_scope
from reflection_assets.files.cells import guard_formula
from reflection_assets.home import Home, Scope
from reflection_assets.warehouse.arrays import align
from reflection_assets.warehouse.schemas.decisions import DECISION_ENTRIES
from reflection_assets.warehouse.schemas.market import REALIZED_RETURNS
from reflection_assets.warehouse.schemas.reflections import REFLECTIONS

_DECISION = [name for name in DECISION_ENTRIES.schema.names if not name.startswith("origin_")]
_RESULT = ["status", "reason", "raw_return", "benchmark", "alpha", "won"]
_ROWS_AT_A_TIME = 5000


def export_log(home: Home, scope: Scope, out: TextIO) -> int:
    written = 0
    for written, (decision, _, reflection) in enumerate(_rows(home, scope), 1):  # noqa: B007
        outcome = outcome_of(reflection) if reflection["text"] is not None else None
        out.write(write_entry(entry_of(decision, outcome)))
    return written


def export_csv(home: Home, scope: Scope, out: TextIO) -> int:
    """The decisions' own columns, then `result_*`, which an import takes for the user's other columns."""
    writer, written = csv.writer(out), 0
    writer.writerow([*_DECISION, *(f"result_{name}" for name in (*_RESULT, "reflection"))])
    for written, (decision, result, reflection) in enumerate(_rows(home, scope), 1):  # noqa: B007
        values = [
            *(decision[name] for name in _DECISION),
            *(result[name] for name in _RESULT),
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
    for year in sorted({part[-4:] for part in parts}):
        of_year = [part for part in parts if part.endswith(year)]
        rows = decisions.read(parts=of_year)
        rows = rows.filter(in_scope(rows, scope)).sort_by("decision_id")
        tables: list[pa.Table] = [
            rows,
            align(returns.read(["decision_id", *_RESULT], of_year), rows["decision_id"]),
            align(reflections.read(parts=of_year), rows["decision_id"]),
        ]
        for start in range(0, rows.num_rows, _ROWS_AT_A_TIME):
            yield from zip(
                *(table.slice(start, _ROWS_AT_A_TIME).to_pylist() for table in tables), strict=True
            )
