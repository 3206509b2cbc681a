"""Reads the currency that a cell, an amount or a header names."""

import re
import unicodedata

import pyarrow as pa
import pyarrow.compute as pc

from reflection_assets.decisions.imports.sheet_reader import Reading
from reflection_assets.storage.arrays import Values
from reflection_assets.tabular.sheet import MISSING

_SIGNS = {
    **{"€": "EUR", "£": "GBP", "₹": "INR", "₩": "KRW", "US$": "USD", "HK$": "HKD", "NZ$": "NZD"},
    **{"C$": "CAD", "CA$": "CAD", "A$": "AUD", "AU$": "AUD", "S$": "SGD", "R$": "BRL"},
}
_SHARED_SIGNS = {
    "$": ("USD", "USDT", "USDC", "CAD", "AUD", "NZD", "HKD", "SGD", "TWD", "MXN", "BRL"),
    "¥": ("JPY", "CNY"),
}
_PENCE = ("GBp", "GBX", "GBx", "gbx", "p", "pence")
_IN_HEADER = re.compile(
    r"[ (\[](USD[TC]?|BUSD|EUR|GB[PpX]|JPY|CHF|CAD|AUD|INR|HKD|SEK|BTC|[€£₹]|pence|(?<=\()p)[)\]]?$"
)
_IN_AMOUNT = re.compile(r"[A-Z]{0,2}\$|[€£₹₩¥]|USD|EUR|GB[PpX]|CAD|AUD|CHF|JPY|INR|HKD|CNY|SEK")


def as_currency(text: str, *, is_export: bool = False) -> str | None:
    """Return the code of the currency that a cell names, with GBp for pence, or None if it is empty."""
    if text in MISSING:
        return None
    if is_export or text.startswith("("):
        return text
    text = unicodedata.normalize("NFKC", text).removesuffix(".")
    return "GBp" if text in _PENCE else _SIGNS.get(text, text.upper())


def currency_in_header(header: str) -> str | None:
    """Return the currency at the end of a header such as `Amount (EUR)`, or None."""
    named = _IN_HEADER.search(header)
    return as_currency(named[1]) if named else None


def mark_of(amount: str) -> str | None:
    """Return the currency of an amount such as `€4.90` or `4.90 EUR`, or its sign if several share it."""
    mark = _IN_AMOUNT.search(amount)
    return as_currency(mark[0]) if mark else None


def may_mean(mark: str, currency: str) -> bool:
    """Return whether what `mark_of` or a header gives can stand for this currency."""
    return currency in _SHARED_SIGNS[mark] if mark in _SHARED_SIGNS else mark[:3] == currency[:3]


def currency_of_column(reading: Reading, column: int) -> str | None:
    """Return the currency that a column's header names, or that all its amounts are marked with."""
    return currency_in_header(reading.sheet.headers[column]) or _common_mark(reading.sheet.columns[column])


def _common_mark(cells: Values) -> str | None:
    """Return the currency that every amount among the cells is marked with, or None."""
    if cells.type != pa.string():
        return None
    amounts = cells.filter(pc.match_substring_regex(cells, r"\d"))
    mark = _IN_AMOUNT.search(amounts[0].as_py()) if len(amounts) else None
    if not mark or mark[0] in _SHARED_SIGNS or not pc.all(pc.match_substring(amounts, mark[0])).as_py():
        return None
    return as_currency(mark[0])
