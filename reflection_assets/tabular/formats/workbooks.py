"""Reads the one worksheet of an Excel workbook that holds the table."""

import warnings
import zipfile
from collections.abc import Iterator
from datetime import datetime, time
from itertools import islice
from pathlib import Path
from typing import Any

import numpy as np

from reflection_assets.domain import limits
from reflection_assets.errors import InputError
from reflection_assets.tabular.headers import HEADER_SEARCH_ROWS, Vocabulary, clean_headers
from reflection_assets.tabular.sheet import Line, Sheet, cell_text, column_of
from reflection_assets.tabular.text import past_limit

_ENOUGH_HEADERS = 3


def read_workbook(path: Path, label: str, wanted: str | None, vocabulary: Vocabulary) -> Sheet:
    """Read the table of an .xlsx workbook.

    `wanted` is the title of a worksheet. It matters only if there are several.
    """
    import openpyxl  # slow to import, and most runs read no workbook

    try:
        with zipfile.ZipFile(path) as archive:
            unpacked = sum(member.file_size for member in archive.infolist())
        if unpacked > limits.MAX_WORKBOOK_UNPACKED_BYTES:
            limit = past_limit(limits.MAX_WORKBOOK_UNPACKED_BYTES)
            raise InputError(f"{label} is, unpacked, {limit}. Save the table as CSV.")
        with path.open("rb") as file, warnings.catch_warnings():
            warnings.simplefilter("ignore")  # about styles and extensions, which are not read
            book = openpyxl.load_workbook(file, read_only=True, data_only=True, keep_links=False)
            worksheet = _choose_worksheet(book.worksheets, label, wanted, vocabulary)
            return _read_table(worksheet, label, vocabulary)
    except InputError:
        raise
    except Exception as error:  # a damaged part raises whatever its parser happens to
        raise InputError(
            f"{label} is damaged, incomplete or not an .xlsx workbook ({error}). Save it again from Excel."
        ) from None


def _filled_rows(worksheet: Any) -> Iterator[tuple[int, list[Any]]]:
    """Yield the number and the values of each row that holds any. A time at midnight becomes a date."""
    worksheet.reset_dimensions()  # some programs state them wrongly
    for number, row in enumerate(worksheet.iter_rows(values_only=True), 1):
        cells = [
            cell.date() if isinstance(cell, datetime) and cell.time() == time() else cell for cell in row
        ]
        while cells and cells[-1] is None:
            cells.pop()
        if cells:
            yield number, cells


def _top_rows(worksheet: Any) -> list[list[str]]:
    """Return the first filled rows as text, among which the header is looked for."""
    return [list(map(cell_text, cells)) for _, cells in islice(_filled_rows(worksheet), HEADER_SEARCH_ROWS)]


def _choose_worksheet(worksheets: list[Any], label: str, wanted: str | None, vocabulary: Vocabulary) -> Any:
    """Return the wanted worksheet, or else the only visible one that has known headers."""
    if len(worksheets) == 1:
        return worksheets[0]
    if wanted:
        for worksheet in worksheets:
            if worksheet.title.strip().casefold() == wanted.casefold():
                return worksheet
        titles = ", ".join(worksheet.title for worksheet in worksheets)
        raise InputError(f"{label} has no worksheet {wanted!r}. Set imports.sheet to one of: {titles}.")
    visible = [worksheet for worksheet in worksheets if worksheet.sheet_state == "visible"] or worksheets
    scores = [max((vocabulary.rank(row).known_names for row in _top_rows(one)), default=0) for one in visible]
    enough = min(max(scores), _ENOUGH_HEADERS)
    tables = [worksheet for worksheet, found in zip(visible, scores, strict=True) if found >= enough]
    if len(tables) > 1 and enough:
        titles = ", ".join(worksheet.title for worksheet in tables)
        raise InputError(f"{label} has a table on several worksheets. Set imports.sheet to one of: {titles}.")
    return tables[0]


def _read_table(worksheet: Any, label: str, vocabulary: Vocabulary) -> Sheet:
    """Return all that stands under the worksheet's likeliest header, without its unused columns."""
    rows = list(_filled_rows(worksheet))
    top = [list(map(cell_text, cells)) for _, cells in rows[:HEADER_SEARCH_ROWS]]
    if not top:
        raise InputError(f"{label} is empty.")
    header = max(top, key=vocabulary.rank)
    above = top[: top.index(header)]
    body = rows[len(above) + 1 :]
    filled = {column for _, cells in body for column, cell in enumerate(cells) if cell is not None}
    headers = dict(enumerate(clean_headers(header)))
    used = sorted(filled | {column for column, name in headers.items() if name})
    return Sheet(
        label,
        [headers.get(column, "") for column in used],
        [column_of([cells[column] if column < len(cells) else None for _, cells in body]) for column in used],
        rows=np.array([number for number, _ in body], np.int32),
        above_header=[[row[column] if column < len(row) else "" for column in used] for row in above],
        lines=lambda: (Line(number, list(map(cell_text, cells))) for number, cells in rows),
    )
