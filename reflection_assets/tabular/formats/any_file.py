"""Opens a user's table. Its first bytes tell the format where they can, else its name does."""

import gzip
import re
import zlib
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq

from reflection_assets.domain import limits
from reflection_assets.errors import InputError
from reflection_assets.tabular.formats.delimited import read_delimited
from reflection_assets.tabular.formats.json_records import check_json_size, read_json
from reflection_assets.tabular.formats.markup import read_html, read_xml
from reflection_assets.tabular.formats.workbooks import read_workbook
from reflection_assets.tabular.headers import Vocabulary, clean_headers
from reflection_assets.tabular.sheet import Sheet
from reflection_assets.tabular.text import HEAD_BYTES, check_size, decode, past_limit

_JSON_LINES = (".jsonl", ".ndjson")
TABLE_SUFFIXES = (".csv", ".tsv", ".txt", ".xlsx", ".xlsm", ".json", *_JSON_LINES, ".parquet")
_OTHER_FORMATS = {
    b"\xd0\xcf\x11\xe0": "an .xls or password-protected workbook",
    b"%PDF": "a PDF",
    b"version https://git-lfs": "a Git LFS pointer",
}
_MARKUP = re.compile(r"\s*<(?:[?!]|[a-zA-Z][^>]*>\s*<)")  # not <TICKER>,<DATE>, as Stooq heads its columns
_HTML = re.compile(r"<(?:!doctype html|html|table)\b", re.IGNORECASE)


def read_sheet(
    path: Path, label: str, vocabulary: Vocabulary, worksheet: str | None, encoding: str | None = None
) -> Sheet:
    """Read the table in a file of any format, without its empty rows.

    `label` names the file in messages, and `vocabulary` tells its header from what stands above it.
    """
    check_size(path)
    try:
        return _read_by_format(path, label, vocabulary, worksheet, encoding).without_empty_rows()
    except OSError as error:
        raise InputError(f"{label} cannot be read: {error.strerror or error}.") from None


def single_columns(sheet: Sheet, located: dict[str, list[int]]) -> dict[str, int]:
    """Return one column for each name. A header may be repeated only over the same cells."""
    for name, (first, *others) in located.items():
        if any(not sheet.columns[other].equals(sheet.columns[first]) for other in others):
            raise InputError(
                f"{sheet.label} has {len(others) + 1} different columns headed {sheet.headers[first]!r}. "
                f"Rename those that are not the {name}."
            )
    return {name: columns[0] for name, columns in located.items()}


def _read_by_format(
    path: Path, label: str, vocabulary: Vocabulary, worksheet: str | None, encoding: str | None
) -> Sheet:
    """Hand the file to the reader of its format, and refuse the formats that have none."""
    with path.open("rb") as file:
        head = file.read(HEAD_BYTES)
    suffix = Path(path.name.lower().removesuffix(".gz")).suffix
    if not head:
        raise InputError(f"{label} is empty.")
    for signature, kind in _OTHER_FORMATS.items():
        if head.startswith(signature):
            raise InputError(f"{label} is {kind}. Save the table as CSV or as a plain .xlsx workbook.")
    if head.startswith(b"PK\x03\x04"):  # a zip archive
        return read_workbook(path, label, worksheet, vocabulary)
    if head.startswith(b"PAR1") or suffix == ".parquet":
        return _read_parquet(path, label, vocabulary)
    if _MARKUP.match(opening := decode(head)):
        if path.stat().st_size > limits.MAX_MARKUP_BYTES:
            raise InputError(f"{label} is {past_limit(limits.MAX_MARKUP_BYTES)}. Export a shorter period.")
        return (read_html if _HTML.search(opening) else read_xml)(path.read_bytes(), label, vocabulary)
    if suffix == ".json":
        check_json_size(path.stat().st_size, label)
    data = _unzip(path, label) if head.startswith(b"\x1f\x8b") else path.read_bytes()
    if suffix == ".json" or suffix in _JSON_LINES:
        return read_json(decode(data), label, vocabulary, by_line=suffix in _JSON_LINES)
    return read_delimited(data, label, vocabulary, encoding)


def _unzip(path: Path, label: str) -> bytes:
    """Return the content of a gzip file, unless it is damaged or past the size limit."""
    try:
        # Measured first and piece by piece, so that a file past the limit is never held in memory.
        with gzip.open(path) as file:
            while file.read(limits.MIB):
                if file.tell() > limits.MAX_FILE_BYTES:
                    raise InputError(f"{label} is, unpacked, {past_limit(limits.MAX_FILE_BYTES)}.")
        return gzip.decompress(path.read_bytes())
    except (EOFError, zlib.error, gzip.BadGzipFile) as error:
        raise InputError(f"{label} is damaged or incomplete ({error}).") from None


def _read_parquet(path: Path, label: str, vocabulary: Vocabulary) -> Sheet:
    """Read a Parquet file, whose columns keep their types."""
    try:
        metadata = pq.read_metadata(path)
        groups = map(metadata.row_group, range(metadata.num_row_groups))
        if sum(group.total_byte_size for group in groups) > limits.MAX_FILE_BYTES:
            raise InputError(f"{label} is, unpacked, {past_limit(limits.MAX_FILE_BYTES)}.")
        tickers = [name for name in metadata.schema.names if vocabulary.name_of(name) == "ticker"]
        with pq.ParquetFile(path, read_dictionary=tickers, pre_buffer=False) as file:
            # Group by group, so that the decoder's buffers stay small.
            parts = [file.read_row_group(group) for group in range(file.num_row_groups)]
            table = pa.concat_tables(parts) if parts else file.schema_arrow.empty_table()
    except (pa.ArrowException, OSError, UnicodeError) as error:
        raise InputError(f"{label} is damaged, incomplete or not Parquet ({error}).") from None
    headers = ["" if name.startswith("__index_level_") else name for name in table.column_names]
    return Sheet(label, clean_headers(headers), table.columns, np.arange(1, len(table) + 1, dtype=np.int32))
