"""Reads columns of numbers, such as `$1,180.00` and `1.180,50`. The other cells settle `1,180`."""

import math
import re
import unicodedata
from collections.abc import Iterable
from typing import NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from reflection_assets.domain.decimals import read_decimal
from reflection_assets.errors import InputError
from reflection_assets.storage.arrays import Values, flags
from reflection_assets.tabular.sheet import MISSING, Sheet, as_text, distinct_texts

_CURRENCY = r"(?:[A-Z]{0,2}[$€£¥₹₩]|USD|EUR|GBP|GBX|GBp|CAD|AUD|CHF|JPY|INR|HKD|CNY|SEK|Rs\.?|kr|p|元|円)"
# Such as -$1,180.50, (1 180,5 €), $(10.00), @1.10, 1.2e3 or 3.5M.
_AMOUNT = re.compile(
    rf"(?P<sign>[-+(@]?) ?(?P<currency>{_CURRENCY})? ?(?P<inner_sign>[-(]?)"
    r"(?P<digits>[\d.,][\d.,' ]{0,40}?)"
    rf"(?:[eE](?P<exponent>[-+]?\d{{1,3}})|(?P<multiple>[KkMB]))? ?{_CURRENCY}?(?P<closing>\)?)"
)
_TRAILING_MINUS = re.compile(r"^(\d[\d.,' ]*)-$")  # as in accounting systems
_POWERS = {"K": 3, "k": 3, "M": 6, "B": 9}
# G is the mark that groups digits: 1180, 1,180 or, as in India, 1,23,456.
_WHOLE = r"(?:\d*|[1-9]\d{0,2}(?:[G' ]\d{3})+|[1-9]\d?(?:G\d\d)+G\d{3})"
_WITH_POINT = re.compile(_WHOLE.replace("G", ",") + r"(?:\.\d*)?")
_WITH_COMMA = re.compile(_WHOLE.replace("G", r"\.") + r"(?:,\d+)?")
_MAY_BE_GROUPED = r"^[-+]?[1-9]\d{0,2}\.\d{3}$"  # 1.234
_MAY_BE_A_FRACTION = r"^([-+−]?[1-9]\d{0,2}),(\d{3} ?[%xR€]?)$"  # 1,234


class Numbers(NamedTuple):
    """A column of numbers, and the cells of it that could not be read."""

    values: Values  # null where a cell is empty or unreadable
    unreadable: np.ndarray  # positions


class _Readings(NamedTuple):
    """A cell's value under each decimal mark, or None where that mark does not fit it."""

    point: float | None
    comma: float | None


class _SpelledColumn(NamedTuple):
    """A column that Arrow could not read, with the readings of each of its distinct cells."""

    codes: np.ndarray
    texts: list[str]
    readings: list[_Readings]
    marks: set[str]  # the decimal marks that its cells prove


def read_numbers(sheet: Sheet, columns: Iterable[int], decimal: str | None) -> dict[int, Numbers]:
    """Read some columns of numbers, and return them by column.

    A doubtful cell such as `1,180` follows its column, else the file's other columns, else `decimal`.
    """
    plain = {column: _plain_numbers(sheet.columns[column]) for column in columns}
    spelled = {column: _spell_out(sheet.columns[column]) for column in plain if plain[column] is None}
    marks = {mark for found in spelled.values() for mark in found.marks}
    if spelled or decimal == "," or sheet.may_group_with_points:
        # A point may group digits here, so 1.234 in a plain column of text is in doubt too.
        for column in plain.keys() - spelled.keys():
            cells = sheet.columns[column]
            if pa.types.is_primitive(cells.type) or pa.types.is_decimal(cells.type):
                continue
            doubtful = flags(pc.match_substring_regex(as_text(cells), _MAY_BE_GROUPED))
            has_point = flags(pc.match_substring_regex(as_text(cells), r"\.\d"))
            if (has_point & ~doubtful).any():
                marks.add(".")
            elif doubtful.any():
                spelled[column] = _spell_out(cells)
    mark = marks.pop() if len(marks) == 1 else decimal
    return {
        column: _settle(sheet, column, spelled[column], mark) if column in spelled else _finite(plain[column])
        for column in plain
    }


def with_sure_decimals(texts: Values, decimal: str | None) -> Values:
    """Rewrite `2,430` as `2.430` where the comma is the column's decimal mark.

    This is for cells that stay text.
    """
    if not pc.any(pc.match_substring_regex(texts, _MAY_BE_A_FRACTION)).as_py():
        return texts
    marks = _spell_out(texts).marks or {decimal or "."}
    return pc.replace_substring_regex(texts, _MAY_BE_A_FRACTION, r"\1.\2") if marks == {","} else texts


def _plain_numbers(values: Values) -> Values | None:
    """Return the column as numbers if Arrow can read all of it, and else None."""
    if pa.types.is_floating(values.type) or pa.types.is_integer(values.type):
        return values.cast(pa.float64(), safe=False)
    text = as_text(values)
    missing = pc.is_in(text, pa.array(MISSING))
    try:
        return (pc.if_else(missing, None, text) if pc.any(missing).as_py() else text).cast(pa.float64())
    except pa.ArrowInvalid:
        return None


def _finite(values: Values) -> Numbers:
    """Return the numbers, with the infinite ones counted as unreadable."""
    infinite = pc.is_inf(values)
    if not pc.any(infinite).as_py():
        return Numbers(values, unreadable=np.empty(0, int))
    return Numbers(pc.if_else(infinite, None, values), np.flatnonzero(flags(infinite)))


def _spell_out(values: Values) -> _SpelledColumn:
    """Read each distinct cell under both decimal marks, and note the marks that some cell proves."""
    codes, texts = distinct_texts(values)
    readings = [_readings(text) for text in texts]
    one_sided = [read for read in readings if (read.point is None) != (read.comma is None)]
    marks = {"." if read.comma is None else "," for read in one_sided}
    return _SpelledColumn(codes, texts, readings, marks)


def _readings(text: str) -> _Readings:
    """Return an amount's value with a decimal point, and with a decimal comma."""
    if not text.isascii():
        text = unicodedata.normalize("NFKC", text).replace("−", "-").replace("’", "'")
    amount = _AMOUNT.fullmatch(_TRAILING_MINUS.sub(r"-\1", text.removeprefix("'")))
    if not amount or not amount["digits"].strip(".,' "):
        return _Readings(None, None)
    if ("(" in amount["sign"] + amount["inner_sign"]) != bool(amount["closing"]):
        return _Readings(None, None)
    digits = amount["digits"].strip()
    sign = "-" if amount["sign"] in ("-", "(") or amount["inner_sign"] else ""
    power = amount["exponent"] or _POWERS.get(amount["multiple"], 0)
    point = comma = None
    if _WITH_POINT.fullmatch(digits):
        point = float(f"{sign}{read_decimal(digits, '.'):f}e{power}")
    # Those who lead with these signs write a decimal point.
    if _WITH_COMMA.fullmatch(digits) and (point is None or amount["currency"] not in ("$", "US$", "£")):
        comma = float(f"{sign}{read_decimal(digits, ','):f}e{power}")
    return _Readings(None, None) if math.isinf(point or comma or 0) else _Readings(point, comma)


def _settle(sheet: Sheet, column: int, spelled: _SpelledColumn, file_mark: str | None) -> Numbers:
    """Choose one reading for each cell, and raise InputError if a cell's decimal mark stays in doubt."""
    mark = next(iter(spelled.marks)) if len(spelled.marks) == 1 else file_mark
    values: list[float | None] = []
    for code, (text, (point, comma)) in enumerate(zip(spelled.texts, spelled.readings, strict=True)):
        hints_at_comma = "," in text or sheet.may_group_with_points or spelled.marks
        if point is None or comma is None or point == comma:
            values.append(comma if point is None else point)
        elif mark or not hints_at_comma:
            values.append(comma if mark == "," else point)
        else:
            raise InputError(
                f"{sheet.describe(column, np.flatnonzero(spelled.codes == code)[:1])} may be {point:g} or "
                f'{comma:g}. Set imports.decimal to the file\'s decimal mark, "." or ",".'
            )
    numbers = pa.array(values, pa.float64())
    unreadable = flags(numbers.is_null()) & np.array([text not in MISSING for text in spelled.texts], bool)
    return Numbers(numbers.take(spelled.codes), np.flatnonzero(unreadable[spelled.codes]))
