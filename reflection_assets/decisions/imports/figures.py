"""The figures of a file's picks: price levels, holding days and conviction."""

import re
from decimal import Decimal

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from reflection_assets.decisions.imports.reading import Reading
from reflection_assets.domain.limits import MAX_HOLDING_DAYS
from reflection_assets.domain.ratings import bare_scale, split_conviction
from reflection_assets.storage.arrays import numbers
from reflection_assets.tabular.columns.numbers import read_numbers
from reflection_assets.tabular.sheet import MISSING, distinct_texts

_LEVELS = ("entry", "target", "stop", "exit_price")
_LOGGED = ("logged_return", "logged_alpha")
_DAYS = re.compile(
    r"(\d{1,4}(?:\.\d+)?(?:e\+?\d{1,2})?)(?:,0)? ?(?:d|days?|trading days?|sessions?)?", re.IGNORECASE
)
_SCALE_IN_HEADER = re.compile(r"(?:\b[01] ?(?:-|–|to) ?|/ ?|out of )([1-9]\d{0,2})\b")


def read_figures(reading: Reading, decimal: str | None, has_exit_date: np.ndarray) -> dict[str, np.ndarray]:
    """NaN where there is none. A faulty figure rejects its row only if the return would rest on it."""
    columns = {name: reading.columns[name] for name in (*_LEVELS, *_LOGGED) if name in reading.columns}
    figures = {}
    as_exported = reading.is_export and not reading.sheet.may_group_with_points
    read = read_numbers(reading.sheet, columns.values(), "." if as_exported else decimal)
    for name, column in columns.items():
        figures[name] = values = numbers(read[column].values)
        faulty = read[column].unreadable
        if name in _LOGGED:
            reading.reject(name, faulty, "not a number")
            continue
        faulty = np.union1d(faulty, np.flatnonzero(values < 0))
        figures[name] = np.where(values > 0, values, np.nan)
        if name in ("entry", "exit_price") and "exit_price" in columns:
            reading.reject(name, faulty[has_exit_date[faulty]], "not a price")
        reading.leave_empty(name, faulty, "not a price")
    for name, fewest in (("holding_days", 1), ("logged_days", 0)):
        if name in reading.columns:
            figures[name], faulty = _read_days(reading[name], fewest)
            cause = f"not a whole number of sessions from {fewest} to {MAX_HOLDING_DAYS}"
            reading.reject(name, faulty[~has_exit_date[faulty]], cause)
            reading.leave_empty(name, faulty, cause)
    if "conviction" in reading.columns:
        figures["conviction"] = _read_convictions(reading)
    return figures


def _read_days(column: pa.ChunkedArray, fewest: int) -> tuple[np.ndarray, np.ndarray]:
    codes, texts = distinct_texts(column)
    days = np.array([float(match[1]) if (match := _DAYS.fullmatch(text)) else np.nan for text in texts])
    days[(days < fewest) | (days > MAX_HOLDING_DAYS) | (days % 1 != 0)] = np.nan
    return days[codes], _unread(codes, texts, days)


def _unread(codes: np.ndarray, texts: list[str], values: np.ndarray) -> np.ndarray:
    filled = np.array([text not in MISSING for text in texts], bool)
    return np.flatnonzero((filled & np.isnan(values))[codes])


def _read_convictions(reading: Reading) -> np.ndarray:
    header = reading.sheet.headers[reading.columns["conviction"]]
    stated = _SCALE_IN_HEADER.search(header.lower())
    if (
        not stated
        and "%" not in header
        and (fractions := _plain_fractions(reading["conviction"])) is not None
    ):
        return fractions
    codes, texts = distinct_texts(reading["conviction"])
    in_use = np.bincount(codes[reading.accepted()], minlength=len(texts)) > 0
    parts = [split_conviction(text) if used else None for text, used in zip(texts, in_use, strict=True)]
    bare = [part[0] for part in parts if part and part[1] is None and part[0] <= 100]
    scale = Decimal(stated[1]) if stated else _scale_of(bare, percent="%" in header)
    values = np.full(len(texts), np.nan)
    for code, part in enumerate(parts):
        top = part and (scale if part[1] is None else part[1])
        if part and top and part[0] <= top:
            values[code] = part[0] / top
    cause = "not a conviction such as 8/10, 80% or 0.8"
    if scale is None:
        cause = (
            f"on an unclear scale: write it as 4/5, or state the scale in the header, as in '{header} (1-5)'"
        )
    reading.leave_empty("conviction", _unread(codes, texts, values), cause)
    return values[codes]


def _plain_fractions(column: pa.ChunkedArray) -> np.ndarray | None:
    try:
        if column.type == pa.string():
            column = pc.if_else(pc.equal(column, ""), None, column)
        values = numbers(column)
    except pa.ArrowException:
        return None
    return None if ((values < 0) | (values > 1)).any() else values


def _scale_of(bare: list[Decimal], *, percent: bool) -> Decimal | None:
    """The one scale that fits all of a column's bare numbers, if there is just one."""
    largest = max(bare, default=Decimal(0))
    if largest <= 1:
        return Decimal(1)  # also under a percent header: a spreadsheet holds 80% as 0.8
    if percent:
        return Decimal(100)
    may_be_out_of_five = largest <= 5
    has_fractions = any(0 < figure < 1 for figure in bare)
    # A 15 among marks out of ten is a slip, and must not turn the 8s into 8%.
    marks = sum(0 < figure <= 10 for figure in bare)
    mixes_marks_and_percent = largest > 10 and marks >= sum(figure > 10 for figure in bare)
    return None if may_be_out_of_five or has_fractions or mixes_marks_and_percent else bare_scale(largest)
