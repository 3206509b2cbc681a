"""Reads the figures of a file's picks: price levels, sizes, holding days and conviction."""

import re
from decimal import Decimal

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from reflection_assets.decisions.imports.sheet_reader import Columns, Reading
from reflection_assets.domain.limits import MAX_HOLDING_DAYS
from reflection_assets.domain.ratings import bare_scale, split_conviction
from reflection_assets.storage.arrays import numbers
from reflection_assets.storage.schemas.decisions import LOGGED
from reflection_assets.storage.schemas.spec import COUNT, NUMBER
from reflection_assets.tabular.columns.numbers import read_numbers

_LEVELS = ("entry", "target", "stop", "exit_price")
_FEWEST_SESSIONS = {"holding_days": 1, "logged_days": 0}
_SESSIONS_IN = {
    r"(?:d|days?|trading days?|sessions?|天)?": 1,
    r"w|wks?|weeks?|周": 5,
    r"m|mos?|mths?|months?|个月": 21,
    r"y|yrs?|years?|年": 252,
}
_PERIOD = re.compile(r"(\d{1,4}(?:\.\d+)?(?:e\+?\d{1,2})?)(?:,0)?[ -]?(.*)")
_IN_CASH = re.compile(r"[$€£¥₹]|(?<![a-z])(?:usdt?|eur|gbp|cad|inr|jpy)\b", re.IGNORECASE)
_SCALE_IN_HEADER = re.compile(r"(?:\b[01] ?(?:-|–|to) ?|/ ?|out of )([1-9]\d{0,2})\b")


def read_figures(reading: Reading, has_exit_date: np.ndarray, is_option: np.ndarray) -> dict[str, np.ndarray]:
    """Return the numeric columns other than fees, with NaN where there is no figure.

    A faulty figure rejects its row only if the return would rest on it.
    """
    names = reading.names_of_type(NUMBER, besides=["conviction", "fees"])
    read = read_numbers(reading.sheet, [reading.columns[name] for name in names], reading.decimal)
    figures = {}
    for name in names:
        column = read[reading.columns[name]]
        figures[name] = numbers(column.values)
        is_unreadable = reading.sheet.flags_at(column.unreadable)
        if name in _LEVELS:
            is_faulty = is_unreadable | (figures[name] < 0)
            if name in ("entry", "exit_price") and "exit_price" in names:
                reading.reject(name, is_faulty & has_exit_date, "not a price")
            is_ledgers_price = name == "entry" and reading.is_ledger  # `as_fills` rejects its row
            if not is_ledgers_price:
                reading.leave_empty(name, is_faulty, "not a price")
            # 0 is how files say none, but an option does expire at 0.
            may_be_zero = is_ledgers_price or (is_option & has_exit_date if name == "exit_price" else False)
            is_price = (figures[name] > 0) | ((figures[name] == 0) & may_be_zero)
            figures[name] = np.where(is_price, figures[name], np.nan)
        elif name in LOGGED or (name == "multiplier" and reading.has("size", "entry")):
            reading.reject(name, is_unreadable, "not a number")
        else:
            reading.leave_empty(name, is_unreadable, "not a number")
    for name in reading.names_of_type(COUNT):
        figures[name] = _read_sessions(reading, name, has_exit_date)
    if reading.has("conviction"):
        figures["conviction"] = _read_convictions(reading)
    if reading.has("size"):
        figures["size"] = _sizes_in_units(reading, figures)
    return figures


def _sizes_in_units(reading: Reading, figures: Columns) -> np.ndarray:
    """Return the sizes with their signs. One that is an amount of cash is divided by the entry price."""
    sizes = np.where(figures["size"] == 0, np.nan, figures["size"])
    is_cash = reading.matches("size", "[$€£¥₹]") | bool(_IN_CASH.search(reading.header("size")))
    entry = figures.get("entry", np.full(len(sizes), np.nan))
    entry = np.where(entry > 0, entry, np.nan)
    unpriced = is_cash & np.isnan(entry) & ~np.isnan(sizes)
    reading.leave_empty("size", unpriced, "cash, with no entry price to turn it into units")
    return np.where(is_cash, sizes / entry, sizes)


def read_period(typed: str) -> float:
    """Return a period such as 10, 10d, 2 weeks or 3M in sessions, or NaN if it is none."""
    period = _PERIOD.fullmatch(typed.lower())
    units = [size for unit, size in _SESSIONS_IN.items() if period and re.fullmatch(unit, period[2])]
    return float(period[1]) * units[0] if period and units else np.nan


def _read_sessions(reading: Reading, name: str, has_exit_date: np.ndarray) -> np.ndarray:
    """Read a column of periods. A faulty one rejects its row, unless that has an exit date."""
    fewest = _FEWEST_SESSIONS.get(name, 0)
    cells = reading.texts(name)
    days = np.array(list(map(read_period, cells.texts)))
    days[(days < fewest) | (days > MAX_HOLDING_DAYS) | (days % 1 != 0)] = np.nan
    is_faulty = np.isnan(days)[cells.codes] & ~cells.are_missing()
    cause = f"not a whole number of sessions from {fewest} to {MAX_HOLDING_DAYS}"
    reading.reject(name, is_faulty & ~has_exit_date, cause)
    reading.leave_empty(name, is_faulty, cause)
    return days[cells.codes]


def _read_convictions(reading: Reading) -> np.ndarray:
    """Return each conviction from 0 to 1, on the scale that its cell, its header or its column shows."""
    header = reading.header("conviction")
    stated = _SCALE_IN_HEADER.search(header.lower())
    fractions = None if stated or "%" in header else _plain_fractions(reading["conviction"])
    if fractions is not None:
        return fractions
    cells = reading.texts("conviction")
    in_use = np.unique(cells.codes[reading.accepted()]).tolist()  # a rejected row must not set the scale
    read = {code: split_conviction(cells.texts[code]) for code in in_use}
    marks = {code: mark for code, mark in read.items() if mark}
    bare = [mark.figure for mark in marks.values() if mark.top is None and mark.figure <= 100]
    scale = Decimal(stated[1]) if stated else _scale_of(bare, percent="%" in header)
    values = np.full(len(cells.texts), np.nan)
    for code, mark in marks.items():
        top = scale if mark.top is None else mark.top
        if top and mark.figure <= top:
            values[code] = mark.figure / top
    advice = f"write it as 4/5, or state the scale in the header, as in '{header} (1-5)'"
    cause = f"on an unclear scale: {advice}" if scale is None else "not a conviction such as 8/10, 80% or 0.8"
    reading.leave_empty("conviction", np.isnan(values)[cells.codes] & ~cells.are_missing(), cause)
    return values[cells.codes]


def _plain_fractions(column: pa.ChunkedArray) -> np.ndarray | None:
    """Return the column as it is if it holds only numbers from 0 to 1, and else None."""
    try:
        if column.type == pa.string():
            column = pc.if_else(pc.equal(column, ""), None, column)
        values = numbers(column)
    except pa.ArrowException:
        return None
    return None if ((values < 0) | (values > 1)).any() else values


def _scale_of(bare: list[Decimal], *, percent: bool) -> Decimal | None:
    """Return the one scale that fits all of a column's bare numbers, or None if several may."""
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
