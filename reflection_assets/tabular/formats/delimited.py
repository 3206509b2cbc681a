"""Reads CSV and its relatives. Arrow reads a regular file; an irregular one is read row by row."""

import csv
import io
import re
from collections.abc import Iterator
from itertools import islice

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.csv

from reflection_assets.domain import limits
from reflection_assets.errors import InputError
from reflection_assets.tabular.rejection import Rejection
from reflection_assets.tabular.sheet import (
    HEADER_SEARCH_ROWS,
    PADDING,
    HeaderScore,
    Sheet,
    clean_headers,
    find_header,
)
from reflection_assets.tabular.text import decode, is_utf16

_SEPARATORS = ",;\t|"
_HEAD_BYTES = 256 * 1024
_BLOCK_BYTES = 8 * limits.MIB  # Arrow needs a whole row in one block
_BATCH_ROWS = 20_000
_LINE_END = r"\r\n|\r|\n"

csv.field_size_limit(2**31 - 1)  # a long cell is judged by the limit on an entry


def read_delimited(data: bytes, label: str, score: HeaderScore) -> Sheet:
    data = _as_utf8(data)
    head = list(
        islice(io.StringIO(data[:_HEAD_BYTES].decode(errors="ignore"), newline=""), HEADER_SEARCH_ROWS)
    )
    if not "".join(head).strip(PADDING):
        raise InputError(f"{label} is empty.")
    separator, above, header, line_count = _find_layout(head, score)
    start = len("".join(head[:line_count]).encode())
    if start >= _HEAD_BYTES - 4:
        raise InputError(f"{label} has no header row in its first {_HEAD_BYTES // 1024} KiB.")
    # Arrow takes a quote after a space for text.
    spaced = any(f'{separator} "' in line for line in head) and f"{separator} " in head[line_count - 1]
    regular = None if spaced else _read_regular(data, start, separator, len(header))
    columns, offsets, broken = regular or _read_irregular(data, start, separator, len(header), line_count)
    return Sheet(
        label, clean_headers(header), columns, offsets + line_count + 1, above, broken, separator != ","
    )


def _as_utf8(data: bytes) -> bytes:
    if not is_utf16(data[:4096]):
        try:
            _as_one_value(data, 0).cast(pa.large_string())
            return data.removeprefix(b"\xef\xbb\xbf")
        except pa.ArrowInvalid:
            pass
    return decode(data).encode()


def _as_one_value(data: bytes, start: int) -> pa.Array:
    bounds = pa.py_buffer(np.array([start, len(data)], np.int64))
    return pa.Array.from_buffers(pa.large_binary(), 1, [None, bounds, pa.py_buffer(data)])


def _find_layout(head: list[str], score: HeaderScore) -> tuple[str, list[list[str]], list[str], int]:
    """The separator, the rows above the header, the header, and the count of lines up to its end."""
    layouts = []
    # Rows of figures cannot be the header, and scoring them would take longer than reading the file.
    worded = [line if re.search(r"[^\W\d_]{2}", line) else "" for line in head]
    for separator in [mark for mark in _SEPARATORS if any(mark in line for line in worded)] or ",":
        reader = csv.reader(worded, delimiter=separator, skipinitialspace=True)
        rows, ends = zip(*((row, reader.line_num) for row in reader), strict=True)
        rank, index = find_header(rows, score)
        layouts.append((rank, (separator, list(rows[:index]), rows[index] or [""], ends[index])))
    return max(layouts, key=lambda layout: layout[0])[1]


def _read_regular(
    data: bytes, start: int, separator: str, width: int
) -> tuple[list[pa.ChunkedArray], np.ndarray, list[Rejection]] | None:
    names = [str(column) for column in range(width)]
    try:
        table = pyarrow.csv.read_csv(
            pa.py_buffer(data).slice(start),
            pyarrow.csv.ReadOptions(column_names=names, block_size=_BLOCK_BYTES, use_threads=False),
            pyarrow.csv.ParseOptions(delimiter=separator, newlines_in_values=True, ignore_empty_lines=False),
            pyarrow.csv.ConvertOptions(column_types=dict.fromkeys(names, pa.string()), check_utf8=False),
        )
    except pa.ArrowInvalid:
        return None
    offsets = np.arange(len(table), dtype=np.int32)
    if data.find(b'"', start) < 0:
        return table.columns, offsets, []
    # Arrow lets a quote that is never closed swallow the rows after it.
    mark = re.escape(separator)
    cell = rf'(?:"(?:[^"]|"")*"|[^"{mark}\r\n][^{mark}\r\n]*|)'
    if not pc.match_substring_regex(_as_one_value(data, start), rf"\A(?:{cell}[{mark}\r\n])*{cell}\z")[
        0
    ].as_py():
        return None
    if data.count(b"\n", start) + (not data.endswith(b"\n")) != len(table):
        inner = sum(pc.count_substring_regex(column, _LINE_END).to_numpy() for column in table.columns)
        offsets[1:] += np.cumsum(inner, dtype=np.int32)[:-1]
    return table.columns, offsets, []


def _read_irregular(
    data: bytes, start: int, separator: str, width: int, lines_before: int
) -> tuple[list[pa.ChunkedArray], np.ndarray, list[Rejection]]:
    lines = data[start:].splitlines(keepends=True)
    offsets: list[int] = []
    broken: list[Rejection] = []

    def whole_rows() -> Iterator[list[str]]:
        for offset, cells in _records(lines, separator):
            if cells is None:
                cause = "a quote is opened and never closed"
            elif any(cell.strip(PADDING) for cell in cells[width:]):
                cause = f"{len(cells)} cells under {width} headers; quote a cell that holds {separator!r}"
            elif 1 < len(cells) < width and not lines[offset].endswith((b"\n", b"\r")):
                cause = f"the file ends after {len(cells)} of this row's {width} cells; it may be cut short"
            else:
                offsets.append(offset)
                yield cells[:width] + [""] * (width - len(cells))
                continue
            content = lines[offset].decode().rstrip()[: limits.MAX_ENTRY_CHARS // 500]
            broken.append(Rejection(lines_before + offset + 1, cause, content))

    chunks: list[list[pa.Array]] = [[] for _ in range(width)]
    rows = whole_rows()
    while batch := list(islice(rows, _BATCH_ROWS)):
        for column, cells in zip(chunks, zip(*batch, strict=True), strict=True):
            column.append(pa.array(cells, pa.string()))
    return [pa.chunked_array(column, pa.string()) for column in chunks], np.array(offsets, np.int32), broken


def _records(lines: list[bytes], separator: str) -> Iterator[tuple[int, list[str] | None]]:
    """Each record's first line and cells. After a stray quote, reading goes on from the next line."""
    offset = 0
    while offset < len(lines):
        first = offset
        rest = (lines[index].decode() for index in range(first, len(lines)))
        reader = csv.reader(rest, delimiter=separator, skipinitialspace=True, strict=True)
        try:
            for cells in reader:
                yield offset, cells
                offset = first + reader.line_num
        except csv.Error:
            line = lines[offset].decode()
            lenient = csv.reader([line], delimiter=separator, skipinitialspace=True)
            yield offset, None if line.count('"') % 2 else next(lenient)
            offset += 1
