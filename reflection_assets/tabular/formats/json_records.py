"""Reads records from JSON and JSON Lines."""

import json
import re
from collections.abc import Iterator
from contextlib import suppress
from typing import Any

import numpy as np

from reflection_assets.domain import limits
from reflection_assets.errors import InputError
from reflection_assets.tabular.headers import Vocabulary, clean_headers
from reflection_assets.tabular.rejection import Rejection
from reflection_assets.tabular.sheet import PADDING, Sheet, cell_text, column_of
from reflection_assets.tabular.text import past_limit

_Numbered = Iterator[tuple[int, Any]]  # records, each after the row that a message gives for it
_MOST_KEYS = 1000
_QUOTED_CHARS = 2000
_ITEM_START = re.compile(r"[^\s,]")


def _unique_keys(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
    """Return a JSON object as a dict, and raise ValueError if a key has two different values."""
    record = dict(pairs)
    if len(record) < len(pairs):
        for key, value in pairs:
            if record[key] != value:
                raise ValueError(f"the key {key[:40]!r} is repeated with another value")
    return record


_DECODER = json.JSONDecoder(object_pairs_hook=_unique_keys, strict=False)


def read_json(text: str, label: str, vocabulary: Vocabulary, *, by_line: bool) -> Sheet:
    """Read the records of a JSON or JSON Lines file.

    `by_line` is what the file's name says. Where the content plainly differs, the content wins.
    """
    if not text.strip(PADDING):
        raise InputError(f"{label} is empty.")
    if text.startswith("```"):  # copied from a chat, fence and all
        text = "\n" + text.partition("\n")[2].rstrip().removesuffix("```")
    first_line = re.search(r"\S[^\r\n]*", text)
    opening = first_line[0].strip() if first_line else ""
    if by_line and not opening.startswith("[") and opening != "{":
        return _read_lines(text, label)
    check_json_size(len(text), label)
    try:
        document = _DECODER.decode(text.rstrip(PADDING))
    except (ValueError, RecursionError) as error:
        if getattr(error, "msg", "") == "Extra data" and opening.startswith("{") and opening.endswith("}"):
            return _read_lines(text, label)
        line = f", line {error.lineno}" if isinstance(error, json.JSONDecodeError) else ""
        raise InputError(f"{label}{line}: {_fault(error)}.") from None
    return tabulate(_find_records(document, text, label, vocabulary), label, broken=[])


def check_json_size(size: int, label: str) -> None:
    """Raise InputError if a JSON document is too large to be parsed whole."""
    if size > limits.MAX_JSON_BYTES:
        raise InputError(f"{label} is {past_limit(limits.MAX_JSON_BYTES)} for JSON. Save it as JSON Lines.")


def _fault(error: Exception) -> str:
    """Return what a message says of an error from the JSON parser."""
    if isinstance(error, RecursionError):
        return "not readable as JSON: it is nested too deeply"
    if not isinstance(error, json.JSONDecodeError):
        return f"not readable as JSON: {error}"
    found = error.doc[error.pos : error.pos + 20].strip()
    advice = f"found {found!r}; JSON has no comments, trailing commas or single quotes"
    return f"not valid JSON ({error.msg}: {advice if found else 'cut short'})"


def _read_lines(text: str, label: str) -> Sheet:
    """Read JSON Lines, where a faulty line costs only itself."""
    broken: list[Rejection] = []

    def records() -> _Numbered:
        for number, padded in enumerate(re.split(r"\r\n|\r|\n", text), 1):
            line = padded.strip(PADDING).removesuffix(",")
            try:
                if line and not line.startswith(("```", "#", "//")):
                    yield number, _DECODER.decode(line)
            except (ValueError, RecursionError) as error:
                broken.append(Rejection(number, _fault(error), line[:_QUOTED_CHARS]))

    sheet = tabulate(records(), label, broken)
    if broken and not len(sheet):
        raise InputError(f"{label}, line {broken[0].row}: {broken[0].cause}.")
    return sheet


def _find_records(document: Any, text: str, label: str, vocabulary: Vocabulary) -> _Numbered:
    """Return the records of a document: a list, an object that holds one, or a layout that pandas writes."""

    def is_record(item: Any) -> bool:
        return isinstance(item, dict) and vocabulary.rank(item).known_names >= 2

    def holds_records(items: Any) -> bool:
        return isinstance(items, list) and any(map(is_record, items[:10]))

    if isinstance(document, list):  # [{"date": …}, …]
        return _by_line(document, text, opening=r"\[")
    if not isinstance(document, dict):
        raise InputError(f"{label} holds no list of records.")
    values = list(document.values())
    kinds = set(map(type, values))
    if isinstance(document.get("columns"), list) and isinstance(document.get("data"), list):  # pandas' split
        names = list(map(cell_text, document["columns"]))
        rows = (dict(zip(names, row, strict=False)) if type(row) is list else row for row in document["data"])
        return enumerate(rows, 1)
    if is_record(document) and kinds == {list}:  # {"date": […], …}
        if len(set(map(len, values))) > 1:
            raise InputError(f"{label} holds columns of different lengths.")
        return enumerate((dict(zip(document, row, strict=True)) for row in zip(*values, strict=True)), 1)
    if is_record(document) and kinds == {dict}:  # {"date": {"0": …}, …}
        index = dict.fromkeys(row for column in values for row in column)
        return enumerate(({name: column.get(row) for name, column in document.items()} for row in index), 1)
    keys = [key for key, value in document.items() if holds_records(value)]
    if len(keys) > 1:
        raise InputError(f"{label} holds several lists of records ({', '.join(keys[:5])}). Keep one a file.")
    if keys:  # {"picks": [{"date": …}, …]}
        return _by_line(document[keys[0]], text, opening=rf'"{re.escape(keys[0])}"\s*:\s*\[')
    is_indexed = kinds == {dict} and holds_records(values)  # {"0": {"date": …}, …}
    return enumerate(values if is_indexed else [document], 1)


def _by_line(records: list[Any], text: str, opening: str) -> _Numbered:
    """Number the records by the line that each starts on, after the pattern `opening`.

    If some share a line, all are numbered by their place in the list.
    """
    bracket = re.search(opening, text)
    if not bracket or text.count("\n") + 1 < len(records):
        return enumerate(records, 1)
    starts = []
    end = bracket.end()
    # No JSON reader reports positions, so the list is walked once more. Its end is a ValueError.
    with suppress(ValueError):
        while item := _ITEM_START.search(text, end):
            _, end = _DECODER.raw_decode(text, item.start())
            starts.append(item.start())
    lines = np.searchsorted([match.start() for match in re.finditer("\n", text)], starts) + 1
    has_own_lines = len(set(lines)) == len(lines) == len(records)
    return zip(lines.tolist(), records, strict=True) if has_own_lines else enumerate(records, 1)


def tabulate(records: _Numbered, label: str, broken: list[Rejection]) -> Sheet:
    """Make a sheet of numbered records. Keys that differ only in case or padding are one column."""
    rows: list[int] = []
    headers: dict[str, str] = {}
    columns: dict[str, list[Any]] = {}
    for row, record in records:
        if not isinstance(record, dict):
            broken.append(Rejection(row, "not a JSON object", cell_text(record)[:_QUOTED_CHARS]))
            continue
        cells: dict[str, Any] = {}
        for key, value in record.items():
            name = key.strip().casefold()
            cells.setdefault(name, value)
            if name not in columns:
                headers[name] = cell_text(key)
                columns[name] = [None] * len(rows)
        for name, column in columns.items():
            column.append(cells.get(name))
        rows.append(row)
        if len(columns) > _MOST_KEYS:
            raise InputError(f"{label} has more than {_MOST_KEYS:,} different keys, so it is no table.")
    filled = [column_of(column) for column in columns.values()]
    return Sheet(label, clean_headers(headers.values()), filled, np.array(rows, np.int32), broken=broken)
