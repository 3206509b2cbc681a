"""Keeps a file's other columns, and the cells that could not be read, as one JSON object a row."""

import json

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from reflection_assets.decisions.imports.reading import Reading
from reflection_assets.storage.arrays import Values
from reflection_assets.tabular.sheet import distinct_texts, trimmed

RESULTS = ("status", "reason", "raw_return", "benchmark", "alpha", "won")
# An export's columns that are computed anew, and so are no part of a decision.
_DERIVED = (
    "decision_id",
    "origin_file",
    "origin_row",
    *(f"result_{name}" for name in (*RESULTS, "reflection")),
)


def read_extras(reading: Reading) -> Values | None:
    sheet = reading.sheet
    members: dict[str, Values] = {}
    for column, header in enumerate(sheet.headers):
        if column in reading.unread:
            unread = np.zeros(len(sheet), bool)
            unread[reading.unread[column]] = True
            cells = pc.if_else(pa.array(unread), trimmed(sheet.columns[column]), "")
        elif column in reading.columns.values() or (reading.is_export and header in _DERIVED):
            continue
        else:
            cells = trimmed(sheet.columns[column])
        name = header if header and header not in members else f"{header} column {column + 1}".strip()
        member = pc.binary_join_element_wise(
            f', {json.dumps(name, ensure_ascii=False)}: "', _escaped(cells), '"', ""
        )
        members[name] = pc.if_else(pc.equal(cells, ""), "", member)
    exported = _exported(reading) if "extra" in reading.columns else None
    if not members:
        return exported
    parts = list(members.values())
    if exported is not None:
        parts.insert(
            0, pc.replace_substring_regex(exported.fill_null(""), r"(?s)^\{\s*\}$|^\{(.+)\}$", r", \1")
        )
        parts[0] = pc.if_else(pc.equal(parts[0], ", "), "", parts[0])
    joined = pc.binary_join_element_wise(*parts, "")
    body = pc.if_else(pc.equal(joined, ""), None, pc.utf8_slice_codeunits(joined, len(", ")))
    return pc.binary_join_element_wise("{", body, "}", "")


def _escaped(cells: Values) -> Values:
    if not pc.any(pc.match_substring_regex(cells, r'[\x00-\x1f"\\]')).as_py():
        return cells
    codes, texts = distinct_texts(cells)
    return pa.array([json.dumps(text, ensure_ascii=False)[1:-1] for text in texts], pa.string()).take(codes)


def _exported(reading: Reading) -> pa.Array:
    codes, texts = distinct_texts(reading["extra"])
    return pa.array([_as_object(text) if text else None for text in texts], pa.string()).take(codes)


def _as_object(text: str) -> str:
    try:
        if isinstance(json.loads(text), dict):
            return text
    except (ValueError, RecursionError):
        pass
    return json.dumps({"extra": text}, ensure_ascii=False)
