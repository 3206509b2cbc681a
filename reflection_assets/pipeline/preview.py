"""The preview of a table in the Dagster UI: its newest rows, with its main columns first."""

from itertools import groupby
from typing import Any

import pyarrow as pa
import pyarrow.compute as pc

from reflection_assets.home import Home
from reflection_assets.storage.schemas.spec import TableSpec
from reflection_assets.storage.stamps import remembered
from reflection_assets.storage.tables import StoredTable, year_of

_ROWS = 10
_LONGEST_CELL = 400


def preview_rows(home: Home, spec: TableSpec) -> list[dict[str, Any]]:
    """Return the table's ten newest rows as plain values, without the columns that are empty in all."""
    table = home.warehouse.table(spec)
    return remembered(home.warehouse, f"preview_{spec.name}", table.versions(), lambda: _newest(table))


def _newest(table: StoredTable) -> list[dict[str, Any]]:
    """Read the preview's rows from the last years' parts or, in a table without years, the first part."""
    parts = table.parts()
    if not parts:
        return []
    order = next(
        (name for name in ("date", "decided_at", "sent_at") if name in table.spec.schema.names), None
    )
    candidates: list[pa.Table] = []
    for year, own in groupby(sorted(parts, key=year_of, reverse=True), year_of):
        candidates += [_last(table.read_part(part), order) for part in (own if year else parts[:1])]
        if sum(map(len, candidates)) >= _ROWS:
            break
    rows = _last(pa.concat_tables(candidates, promote_options="default"), order)
    names = dict.fromkeys([*table.spec.shown_first, *rows.column_names])
    filled = rows.select([name for name in names if rows[name].null_count < len(rows)])
    return [{name: _plain(value) for name, value in row.items()} for row in filled.to_pylist()]


def _last(rows: pa.Table, order: str | None) -> pa.Table:
    """Return the ten rows that are latest by the column `order`, or the first ten if there is none."""
    if order and len(rows):
        return rows.take(pc.select_k_unstable(rows, _ROWS, [(order, "descending")]))
    return rows[:_ROWS]


def _plain(value: object) -> object:
    """Return a float or None as it is, and any other value as a short text."""
    return value if value is None or isinstance(value, float) else _in_words(value)[:_LONGEST_CELL]


def _in_words(value: object) -> str:
    """Spell a value, with the items of a list or the fields of a record one after another."""
    if isinstance(value, list):
        return "; ".join(map(_in_words, value))
    if isinstance(value, dict):
        return " ".join(_in_words(field) for field in value.values() if field is not None)
    return f"{value:.6g}" if isinstance(value, float) else str(value)
