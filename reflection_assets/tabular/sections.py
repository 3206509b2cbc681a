"""Finds tables in a file that holds several, one under the other, as a broker's statement does."""

from collections import Counter
from collections.abc import Callable, Iterable, Sequence
from dataclasses import replace

import numpy as np
import pyarrow as pa

from reflection_assets.tabular.headers import HEADER_SEARCH_ROWS, Vocabulary, clean_headers
from reflection_assets.tabular.sheet import PADDING, Line, Sheet


def best_table(lines: list[Line], label: str, vocabulary: Vocabulary) -> Sheet:
    """Return all that stands under the likeliest header."""
    header = max(lines[:HEADER_SEARCH_ROWS], key=lambda line: vocabulary.rank(line.cells))
    body = [line for line in lines if line.number > header.number]
    headers = clean_headers(header.cells)
    columns = [
        pa.array([line.cells[column] if column < len(line.cells) else "" for line in body], pa.string())
        for column in range(len(headers))
    ]
    return Sheet(label, headers, columns, _numbers(body), lines=lambda: lines)


def join_sections(whole: Sheet, is_header: Callable[[list[str]], bool]) -> Sheet | None:
    """Return the sections under such headers as one table, or None if the file has none.

    A section ends at an empty row or a title. Its columns are matched to the others' by their headers.
    """
    columns: dict[str, list[str]] = {}
    body: list[Line] = []
    headers: list[str] = []
    for line in whole.lines():
        filled = sum(bool(cell.strip(PADDING)) for cell in line.cells)
        if filled > 1 and is_header(line.cells):
            headers = distinct_headers(clean_headers(line.cells))
            columns |= {header: [""] * len(body) for header in headers if header not in columns}
        elif filled <= 1:
            headers = []
        elif headers:
            cells = dict(zip(headers, line.cells, strict=False))
            for header, column in columns.items():
                column.append(cells.get(header, ""))
            body.append(line)
    if not columns:
        return None
    arrays = [pa.array(column, pa.string()) for column in columns.values()]
    return replace(whole, headers=list(columns), columns=arrays, rows=_numbers(body), broken=[])


def distinct_headers(headers: Sequence[str]) -> list[str]:
    """Give each column a header of its own.

    A second `Price` becomes `Price 2`, and an unnamed column to the right of it `after Price 2`.
    """
    seen = Counter[str]()
    names: list[str] = []
    for header in headers:
        is_unnamed = not header or header.startswith("Unnamed: ")
        name = f"after {names[-1].removeprefix('after ') if names else 'nothing'}" if is_unnamed else header
        seen[name] += 1
        names.append(name if seen[name] == 1 else f"{name} {seen[name]}")
    return names


def _numbers(lines: Iterable[Line]) -> np.ndarray:
    """Return the number of each line, as `Sheet.rows` holds them."""
    return np.array([line.number for line in lines], np.int32)
