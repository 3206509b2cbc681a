"""Keeps a file's other columns, and the cells that could not be read, as one JSON object a row."""

import pyarrow as pa
import pyarrow.compute as pc

from reflection_assets.decisions.extra import read_extra, write_extra
from reflection_assets.decisions.imports.sheet_reader import Reading
from reflection_assets.storage.arrays import Values
from reflection_assets.storage.schemas.decisions import DECISION_ENTRIES
from reflection_assets.tabular.columns.numbers import with_sure_decimals
from reflection_assets.tabular.sheet import trimmed

RESULTS = ("status", "reason", "raw_return", "benchmark", "alpha", "won", "pnl", "r_multiple")
# An export's columns that are computed anew, and so are no part of a decision.
_DERIVED = (
    "decision_id",
    "input_id",
    *(name for name in DECISION_ENTRIES.schema.names if name.startswith("origin_")),
    *(f"result_{name}" for name in (*RESULTS, "reflection")),
)
# Columns that the importer reads, and whose cells no column of ours holds.
_ALSO_KEPT = (
    *("status", "exchange", "rate", "fee_currency"),
    *("asset_type", "contract", "expiry", "strike", "right"),
)
_ROWS_AT_A_TIME = 20_000


def read_extras(reading: Reading) -> Values | None:
    """Return the column `extra`, or None if the file has nothing for it.

    An export's own `extra` comes first, then each filled cell under its header.
    """
    cells = _other_cells(reading)
    if not cells and not reading.has("extra"):
        return None
    exported = trimmed(reading["extra"]) if reading.has("extra") else pa.repeat("", len(reading.sheet))
    rows = pa.table({"": exported, **cells})  # no other column goes without a name
    batches = rows.to_batches(_ROWS_AT_A_TIME)
    return pa.chunked_array([pa.array(map(_as_json, batch.to_pylist()), pa.string()) for batch in batches])


def _as_json(row: dict[str, str]) -> str | None:
    """Return one row's filled cells as a JSON object. An export's own `extra` is under the key ""."""
    exported = row.pop("")
    filled = {header: cell for header, cell in row.items() if cell}
    return write_extra(read_extra(exported) | filled if exported else filled)


def _other_cells(reading: Reading) -> dict[str, Values]:
    """Return, by header, the cells that no column of ours holds."""
    sheet = reading.sheet
    others: dict[str, Values] = {}
    stored = {column for name, column in reading.columns.items() if name not in _ALSO_KEPT}
    for column, header in enumerate(sheet.headers):
        name = header if header and header not in others else f"{header} column {column + 1}".strip()
        is_ours = column in stored or (reading.is_export and header in _DERIVED)
        if column in reading.unread:
            others[name] = pc.if_else(reading.unread[column], trimmed(sheet.columns[column]), "")
        elif not is_ours:
            others[name] = with_sure_decimals(trimmed(sheet.columns[column]), reading.decimal)
    return others
