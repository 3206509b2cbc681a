"""The preview of a table in the Dagster UI: its newest rows, with its main columns first."""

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
    """Read the preview's rows from the last year's parts or, in a table without years, the first part."""
    parts = table.parts()
    if not parts:
        return []
    last_year = max(map(year_of, parts))
    order = next((name for name in ("date", "decided_at") if name in table.spec.schema.names), None)
    newest = [part for part in parts if year_of(part) == last_year] if last_year else parts[:1]
    candidates = [_last(table.read_part(part), order) for part in newest]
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
    return value if value is None or isinstance(value, float) else str(value)[:_LONGEST_CELL]
