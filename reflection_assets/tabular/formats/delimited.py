"""Reads CSV and its relatives. Arrow reads a regular file; an irregular one is read row by row."""

import codecs
import csv
import io
import re
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import replace
from functools import partial
from itertools import islice
from typing import NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.csv

from reflection_assets.domain import limits
from reflection_assets.errors import InputError
from reflection_assets.tabular.headers import HEADER_SEARCH_ROWS, Vocabulary, clean_headers
from reflection_assets.tabular.rejection import Rejection
from reflection_assets.tabular.sheet import PADDING, Line, Sheet
from reflection_assets.tabular.text import decode, is_utf16

_SEPARATORS = ",;\t|"
_HEAD_BYTES = 256 * 1024
_BLOCK_BYTES = 8 * limits.MIB  # Arrow needs a whole row in one block
_BATCH_ROWS = 20_000
_LINE_END = r"\r\n|\r|\n"
_Body = tuple[list[pa.ChunkedArray], np.ndarray]  # the columns, and the line that each row starts on

csv.field_size_limit(2**31 - 1)  # a long cell is judged by the limit on an entry


class _Layout(NamedTuple):
    """A guess at how a file begins: its separator, and which row is its header."""

    separator: str
    above: list[list[str]]  # the rows above the header
    header: list[str]
    line_count: int  # up to the header's end


def read_delimited(data: bytes, label: str, vocabulary: Vocabulary, encoding: str | None = None) -> Sheet:
    """Read delimited text, and find its separator and its header.

    `encoding` is that of a file that is not Unicode.
    """
    try:
        data = _as_utf8(data, encoding)
    except UnicodeDecodeError as error:
        line = data.count(b"\n", 0, error.start) + 1
        raise InputError(
            f"{label}, row {line}: this is not {encoding} text. Check imports.encoding."
        ) from None
    top = io.StringIO(data[:_HEAD_BYTES].decode(errors="ignore"), newline="")
    head = list(islice(top, HEADER_SEARCH_ROWS))
    if not "".join(head).strip(PADDING):
        raise InputError(f"{label} is empty.")
    layout = max(_possible_layouts(head), key=lambda layout: vocabulary.rank(layout.header))
    start = len("".join(head[: layout.line_count]).encode())
    if start >= _HEAD_BYTES - 4:  # the cut may have cost a character
        raise InputError(f"{label} has no header row in its first {_HEAD_BYTES // 1024} KiB.")
    separator = layout.separator
    spaced = f"{separator} "  # Arrow takes a quote after it for text
    has_spaced_quotes = spaced in head[layout.line_count - 1] and any(f'{spaced}"' in line for line in head)
    regular = None if has_spaced_quotes else _read_regular(data, start, layout)
    broken: list[Rejection] = []
    columns, rows = regular or _read_irregular(data[start:].splitlines(keepends=True), layout, broken)
    headers = clean_headers(layout.header)
    sheet = Sheet(label, headers, columns, rows, layout.above, broken, may_group_with_points=separator != ",")
    is_one_long_table = regular and not layout.above and len(rows) >= _BATCH_ROWS
    if is_one_long_table or len(data) > limits.MAX_STATEMENT_BYTES:
        return sheet
    return replace(sheet, lines=partial(_lines, data, separator))


def _lines(data: bytes, separator: str) -> Iterator[Line]:
    """Yield every record of the file, for those who look for further tables in it."""
    lines = data.splitlines(keepends=True)
    for offset, cells in _records(lines, separator):
        yield Line(offset + 1, lines[offset].decode().split(separator) if cells is None else cells)


def _as_utf8(data: bytes, encoding: str | None) -> bytes:
    """Return the file's content as UTF-8, without a byte-order mark."""
    if not is_utf16(data):
        with suppress(pa.ArrowInvalid):
            _as_one_value(data, 0).cast(pa.large_string())  # checks that it is UTF-8
            return data.removeprefix(codecs.BOM_UTF8)
        if encoding:
            return data.decode(encoding).encode()
    return decode(data).encode()


def _as_one_value(data: bytes, start: int) -> pa.Array:
    """Return `data[start:]` as an Arrow array of one value, without a copy."""
    bounds = pa.py_buffer(np.array([start, len(data)], np.int64))
    return pa.Array.from_buffers(pa.large_binary(), 1, [None, bounds, pa.py_buffer(data)])


def _possible_layouts(head: list[str]) -> Iterator[_Layout]:
    """Yield each of the first rows as the header, under each separator that occurs."""
    # Rows of figures cannot be the header, and ranking them would take longer than reading the file.
    worded = [line if re.search(r"[^\W\d_]{2}", line) else "" for line in head]
    for separator in [mark for mark in _SEPARATORS if any(mark in line for line in worded)] or ",":
        reader = csv.reader(worded, delimiter=separator, skipinitialspace=True)
        above: list[list[str]] = []
        for row in reader:
            yield _Layout(separator, above, header=row or [""], line_count=reader.line_num)
            above = [*above, row]


def _read_regular(data: bytes, start: int, layout: _Layout) -> _Body | None:
    """Read the rows with Arrow, or return None if the file is irregular.

    In a regular file, every row is as wide as the header, and every quote is closed.
    """
    separator = layout.separator
    names = [str(column) for column in range(len(layout.header))]
    try:
        table = pyarrow.csv.read_csv(
            pa.py_buffer(data).slice(start),
            pyarrow.csv.ReadOptions(column_names=names, block_size=_BLOCK_BYTES, use_threads=False),
            pyarrow.csv.ParseOptions(delimiter=separator, newlines_in_values=True, ignore_empty_lines=False),
            pyarrow.csv.ConvertOptions(column_types=dict.fromkeys(names, pa.string()), check_utf8=False),
        )
    except pa.ArrowInvalid:
        return None
    rows = np.arange(len(table), dtype=np.int32) + layout.line_count + 1
    if data.find(b'"', start) >= 0:
        # Arrow lets a quote that is never closed swallow the rows after it.
        mark = re.escape(separator)
        cell = rf'(?:"(?:[^"]|"")*"|[^"{mark}\r\n][^{mark}\r\n]*|)'  # quoted, bare or empty
        only_cells = rf"\A(?:{cell}[{mark}\r\n])*{cell}\z"
        if not pc.match_substring_regex(_as_one_value(data, start), only_cells)[0].as_py():
            return None
        line_count = data.count(b"\n", start) + (not data.endswith(b"\n"))
        if line_count != len(table):
            breaks = sum(pc.count_substring_regex(column, _LINE_END).to_numpy() for column in table.columns)
            rows[1:] += np.cumsum(breaks, dtype=np.int32)[:-1]
    return table.columns, rows


def _read_irregular(lines: list[bytes], layout: _Layout, broken: list[Rejection]) -> _Body:
    """Read the rows one by one, and add those that cannot be split into cells to `broken`."""
    separator = layout.separator
    width = len(layout.header)
    rows: list[int] = []

    def whole_rows() -> Iterator[list[str]]:
        """Yield each row that fits under the headers, padded to their number, and note where it is."""
        for offset, cells in _records(lines, separator):
            row = layout.line_count + offset + 1
            if cells is None:
                cause = "a quote is opened and never closed"
            elif len(cells) > width and not any(cells[:-1]):
                continue  # a note beside the table
            elif any(cell.strip(PADDING) for cell in cells[width:]):
                cause = f"{len(cells)} cells under {width} headers; quote a cell that holds {separator!r}"
            elif 1 < len(cells) < width and not lines[offset].endswith((b"\n", b"\r")):
                cause = f"the file ends after {len(cells)} of this row's {width} cells; it may be cut short"
            else:
                rows.append(row)
                yield cells[:width] + [""] * (width - len(cells))
                continue
            content = lines[offset].decode().rstrip()
            broken.append(Rejection(row, cause, content[: limits.MAX_ENTRY_CHARS // 500]))

    chunks: list[list[pa.Array]] = [[] for _ in range(width)]
    unread = whole_rows()
    while batch := list(islice(unread, _BATCH_ROWS)):
        for column, cells in zip(chunks, zip(*batch, strict=True), strict=True):
            column.append(pa.array(cells, pa.string()))
    return [pa.chunked_array(column, pa.string()) for column in chunks], np.array(rows, np.int32)


def _records(lines: list[bytes], separator: str) -> Iterator[tuple[int, list[str] | None]]:
    """Yield each record's first line and cells. A stray quote gives None, and costs only its own line."""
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
