"""Reads records from JSON and JSON Lines."""

import json
import re
from collections.abc import Iterable, Iterator
from typing import Any

import numpy as np

from reflection_assets.domain import limits
from reflection_assets.errors import InputError
from reflection_assets.tabular.rejection import Rejection
from reflection_assets.tabular.sheet import PADDING, HeaderScore, Sheet, cell_text, clean_headers, column_of
from reflection_assets.tabular.text import past_limit

_MOST_KEYS = 1000
_QUOTED_CHARS = 2000
_BETWEEN_ITEMS = re.compile(r"[\s,]*")


def _unique_keys(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
    record = dict(pairs)
    if len(record) < len(pairs):
        for key, value in pairs:
            if record[key] != value:
                raise ValueError(f"the key {key[:40]!r} is repeated with another value")
    return record


_DECODER = json.JSONDecoder(object_pairs_hook=_unique_keys, strict=False)


def read_json(text: str, label: str, score: HeaderScore, *, by_line: bool) -> Sheet:
    """`by_line` is what the file's name says. Where the content plainly differs, the content wins."""
    if not text.strip(PADDING):
        raise InputError(f"{label} is empty.")
    if text.startswith("```"):  # copied from a chat, fence and all
        text = "\n" + text.partition("\n")[2].rstrip().removesuffix("```")
    first_line = re.match(r"\s*([^\r\n]*)", text)
    opening = first_line[1].strip() if first_line else ""
    if by_line and not opening.startswith("[") and opening != "{":
        return _read_lines(text, label)
    if len(text) > limits.MAX_JSON_BYTES:
        raise InputError(f"{label} is {past_limit(limits.MAX_JSON_BYTES)} for JSON. Save it as JSON Lines.")
    try:
        document = _DECODER.decode(text.rstrip(PADDING))
    except (ValueError, RecursionError) as error:
        if getattr(error, "msg", "") == "Extra data" and opening.startswith("{") and opening.endswith("}"):
            return _read_lines(text, label)
        line = f", line {error.lineno}" if isinstance(error, json.JSONDecodeError) else ""
        raise InputError(f"{label}{line}: {_fault(error)}.") from None
    records, key = _find_records(document, label, score)
    return _tabulate(zip(_lines_of(records, key, text), records, strict=True), label, [])


def _fault(error: Exception) -> str:
    if isinstance(error, RecursionError):
        return "not readable as JSON: it is nested too deeply"
    if not isinstance(error, json.JSONDecodeError):
        return f"not readable as JSON: {error}"
    found = error.doc[error.pos : error.pos + 20].strip()
    where = (
        f"found {found!r}; JSON has no comments, trailing commas or single quotes" if found else "cut short"
    )
    return f"not valid JSON ({error.msg}: {where})"


def _read_lines(text: str, label: str) -> Sheet:
    broken: list[Rejection] = []

    def records() -> Iterator[tuple[int, Any]]:
        for number, padded in enumerate(re.split(r"\r\n|\r|\n", text), 1):
            line = padded.strip(PADDING).removesuffix(",")
            try:
                if line and not line.startswith(("```", "#", "//")):
                    yield number, _DECODER.decode(line)
            except (ValueError, RecursionError) as error:
                broken.append(Rejection(number, _fault(error), line[:_QUOTED_CHARS]))

    sheet = _tabulate(records(), label, broken)
    if broken and not len(sheet):
        raise InputError(f"{label}, line {broken[0].row}: {broken[0].cause}.")
    return sheet


def _find_records(document: Any, label: str, score: HeaderScore) -> tuple[list[Any], str | None]:
    """The records, and the key that holds them: "" at the top level, None where they had to be rebuilt."""
    if isinstance(document, list):
        return document, ""
    if not isinstance(document, dict):
        raise InputError(f"{label} holds no list of records.")
    values = list(document.values())
    if isinstance(document.get("columns"), list) and isinstance(document.get("data"), list):
        names = list(map(cell_text, document["columns"]))
        rows = document["data"]
        return [dict(zip(names, row, strict=False)) if isinstance(row, list) else row for row in rows], None
    if score(list(document)) >= 2:
        if all(isinstance(value, list) for value in values):
            if len({len(value) for value in values}) > 1:
                raise InputError(f"{label} holds columns of different lengths.")
            return [dict(zip(document, row, strict=True)) for row in zip(*values, strict=True)], None
        if all(isinstance(value, dict) for value in values):
            index = dict.fromkeys(row for column in values for row in column)
            return [{name: column.get(row) for name, column in document.items()} for row in index], None
    lists = [
        key for key, value in document.items() if isinstance(value, list) and _holds_records(value, score)
    ]
    if len(lists) > 1:
        raise InputError(f"{label} holds several lists of records ({', '.join(lists[:5])}). Keep one a file.")
    if lists:
        return document[lists[0]], lists[0]
    if all(isinstance(value, dict) for value in values) and _holds_records(values, score):
        return values, None
    return [document], None


def _holds_records(items: list[Any], score: HeaderScore) -> bool:
    return any(isinstance(item, dict) and score(list(item)) >= 2 for item in items[:10])


def _lines_of(records: list[Any], key: str | None, text: str) -> Iterable[int]:
    """The line that each record starts on. Where records share a line, their place in the list."""
    places = range(1, len(records) + 1)
    opening = key is not None and re.search(rf'"{re.escape(key)}"\s*:\s*\[' if key else r"\[", text)
    if not opening:
        return places
    lines: list[int] = []
    line, counted, end = 1, 0, opening.end()
    for record in records:
        gap = _BETWEEN_ITEMS.match(text, end)
        start = gap.end() if gap else end
        line, counted = line + text.count("\n", counted, start), start
        try:
            found, end = _DECODER.raw_decode(text, start)
        except ValueError:
            return places
        if type(found) is not type(record) or lines[-1:] == [line]:
            return places
        lines.append(line)
    return lines


def _tabulate(records: Iterable[tuple[int, Any]], label: str, broken: list[Rejection]) -> Sheet:
    rows: list[int] = []
    columns: dict[str, tuple[str, list[Any]]] = {}
    for row, record in records:
        if not isinstance(record, dict):
            broken.append(Rejection(row, "not a JSON object", cell_text(record)[:_QUOTED_CHARS]))
            continue
        for key, value in record.items():
            _, cells = columns.setdefault(key.strip().casefold(), (key, []))
            cells.extend([None] * (len(rows) - len(cells)))
            if len(cells) == len(rows):
                cells.append(value)
        rows.append(row)
        if len(columns) > _MOST_KEYS:
            raise InputError(f"{label} has more than {_MOST_KEYS:,} different keys, so it is no table.")
    return Sheet(
        label,
        clean_headers(cell_text(key) for key, _ in columns.values()),
        [column_of(cells + [None] * (len(rows) - len(cells))) for _, cells in columns.values()],
        np.array(rows, np.int32),
        broken=broken,
    )
