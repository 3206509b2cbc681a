"""Tells the rows that people put around a table from the rows that are faulty."""

import re

import numpy as np

from reflection_assets.domain.wording import count
from reflection_assets.errors import InputError
from reflection_assets.tabular.columns.date_spellings import read_moment
from reflection_assets.tabular.headers import exact_key
from reflection_assets.tabular.sheet import Sheet

_TOTAL = re.compile(
    r"(?:(?:grand |sub-? ?)?totals?|sum|summe|gesamt|average|avg|mean)\b|合计|总计|小计", re.I
)
_SUM = re.compile(r"(?:(?:grand |sub-? ?)?totals?|sum)\b|合计|总计", re.I)
_RULE = re.compile(r"[-=:_*`~ ]*|```\w*")  # -----, |:--:|, ```csv
_UNIT = re.compile(r"[(\[].*[)\]]|[^\w]*|[a-z/. -]+|USD|EUR|GBP|YYYY-MM-DD")  # (USD), %, per share


def find_stray_rows(
    sheet: Sheet, undated: np.ndarray, ticker_column: int | None, warnings: list[str]
) -> np.ndarray:
    """Flag the *stray* rows: titles, notes, totals, units and repeated headers.

    Only the `undated` rows, which have no readable date, can be stray.
    """
    stray = np.zeros(len(sheet), bool)
    positions = np.flatnonzero(undated)
    headers = [exact_key(header) for header in sheet.headers]
    skipped: dict[str, list[int]] = {}
    for position, cells in zip(positions, sheet.cells(positions), strict=True):
        filled = [cell for cell in cells if cell]
        ticker = "" if ticker_column is None else cells[ticker_column]
        repeats_headers = all(header == exact_key(cell) for header, cell in zip(headers, cells, strict=True))
        if repeats_headers or all(_RULE.fullmatch(cell) for cell in filled):
            stray[position] = True
        elif kind := _kind(filled, ticker, first=position == 0):
            stray[position] = True
            skipped.setdefault(kind, []).append(sheet.rows[position])
    for kind, rows in skipped.items():
        warnings.append(f"{sheet.label}: skipped {count(len(rows), kind)}, from row {rows[0]}.")
    return stray


def find_total_rows(sheet: Sheet, stray: np.ndarray) -> np.ndarray:
    """Flag those of the stray rows that are totals or subtotals."""
    totals = np.zeros(len(sheet), bool)
    positions = np.flatnonzero(stray)
    for position, cells in zip(positions, sheet.cells(positions), strict=True):
        totals[position] = any(map(_SUM.match, [cell for cell in cells if cell[:1].isalpha()][:2]))
    return totals


def _kind(filled: list[str], ticker: str, *, first: bool) -> str | None:
    """Return what a warning calls a stray row with these filled cells, or None if it is a faulty record."""
    text = filled[0]
    may_be_label = filled[:2] if ticker else filled
    has_label = any(_TOTAL.fullmatch(cell.rstrip(": ")) for cell in may_be_label)
    if has_label or (_TOTAL.match(text) and not ticker):
        return "total row"
    is_lone_ticker = text == ticker and text.isupper() and " " not in text
    is_unsplit_row = text[0].isdigit() or len(re.findall(r"[;\t|]|,\S", text)) >= 2
    is_comment = text.startswith("# ")
    if is_comment or (len(filled) == 1 and not is_lone_ticker and not is_unsplit_row):
        return "title or note row"
    if first and not ticker[:1].isalnum() and all(_UNIT.fullmatch(cell) for cell in filled):
        return "units row"
    return None


def refuse_headerless(sheet: Sheet) -> None:
    """Raise InputError if what was taken for the header holds a date, and so is a row of data."""
    if any(any(read_moment(cell)) for cell in sheet.headers if not cell.isdigit() or len(cell) == 8):
        raise InputError(
            f"{sheet.label} has no header row: its first row holds data. "
            "Add a line above it that names the columns, such as date, ticker and rating."
        )
