"""Finds a file's headers and matches them to known column names, whatever their case, spacing or units."""

import re
import unicodedata
from collections.abc import Collection, Iterable, Mapping, Sequence
from typing import NamedTuple

from reflection_assets.tabular.sheet import PADDING

HEADER_SEARCH_ROWS = 50
_UNITS = re.compile(r"\([^()]*\)|\[[^\[\]]*\]")
_NOT_A_UNIT = re.compile(r"\b(?:old|prior|prev|previous|from|before|exit|consensus)\b")
_CURRENCY_TAIL = re.compile(r"[ _](?:usd|eur|gbp|cad|inr|jpy)$")
_LONGEST_HEADER = 120


def exact_key(header: str) -> str:
    """Return a header without its case, spaces and punctuation: `Stock_Code ` as stockcode."""
    folded = unicodedata.normalize("NFKC", header[:_LONGEST_HEADER]).casefold()
    return "".join(filter(str.isalnum, folded))


def header_key(header: str) -> str:
    """Return the *key* by which a header is known, without its units: `Target price (USD)` as targetprice.

    `Stop (%)` and `Rating (prior)` keep what sets them apart.
    """
    name = unicodedata.normalize("NFKC", header[:_LONGEST_HEADER]).casefold()
    bare = name if _NOT_A_UNIT.search(name) else _UNITS.sub("", name).strip()
    return exact_key(_CURRENCY_TAIL.sub("", bare)) + ("%" if "%" in name else "")


def clean_headers(cells: Iterable[str]) -> list[str]:
    """Return the headers without padding, with single spaces and composed accents."""
    return [" ".join(unicodedata.normalize("NFC", cell).strip(PADDING).split()) for cell in cells]


class HeaderRank(NamedTuple):
    """How much a row looks like the header. Of the rows with the highest rank, the first is it."""

    known_names: int
    words: int


class Vocabulary:
    """Our column names, each with its usual headers from the surest down, and the user's own choices."""

    def __init__(self, usual: Mapping[str, str], chosen: Mapping[str, str]) -> None:
        self._usual = {name: headers.split() for name, headers in usual.items()}
        self._chosen = {name: exact_key(header) for name, header in chosen.items() if name in usual}
        self._name_of = {key: name for name, keys in self._usual.items() for key in keys}

    def name_of(self, header: str) -> str | None:
        """Return our name for the header, or None if it is not a known one."""
        chosen = (name for name, key in self._chosen.items() if key and key == exact_key(header))
        return next(chosen, None) or self._name_of.get(header_key(header))

    def rank(self, cells: Collection[str]) -> HeaderRank:
        """Return how much a row looks like a header, by its known names and then by its words."""
        names = {self.name_of(cell) for cell in cells if len(cell) <= _LONGEST_HEADER} - {None}
        return HeaderRank(len(names), words=sum(cell.strip(PADDING)[:1].isalpha() for cell in cells))

    def locate(self, headers: Sequence[str]) -> dict[str, list[int]]:
        """Return the columns under each name's best header.

        More than one means that the header is repeated.
        """
        found: dict[str, list[int]] = {}
        exact = [exact_key(header) for header in headers]
        for name, key in self._chosen.items():
            if key and key in exact:
                found[name] = [column for column, other in enumerate(exact) if other == key]
        taken = {column for columns in found.values() for column in columns}
        keys = ["" if column in taken else header_key(header) for column, header in enumerate(headers)]
        for name, usual in self._usual.items():
            best = next((key for key in usual if key in keys), None)
            if best and name not in found:
                found[name] = [column for column, key in enumerate(keys) if key == best]
        return found
