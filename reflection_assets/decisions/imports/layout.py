"""Which column of a table holds what, and what its other columns look like."""

import re
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass

import numpy as np
import pyarrow.compute as pc

from reflection_assets.config.settings import ImportSettings
from reflection_assets.storage.arrays import Values, flags
from reflection_assets.tabular.headers import Vocabulary, exact_key, header_key
from reflection_assets.tabular.pick_headers import chosen_headers
from reflection_assets.tabular.sheet import DistinctTexts, Sheet, distinct_texts, trimmed

CellTest = Callable[[str], object]


@dataclass
class Layout:
    """A sheet, the settings that it is read with, and where each of our columns is in it.

    A `name` is that of one of our columns, such as `entry`. A `column` is a place in the sheet. A `key` is a
    header as `header_key` spells it.
    """

    sheet: Sheet
    settings: ImportSettings
    columns: dict[str, int]  # where each of our columns is. Those of fees have names that begin with `fees`

    def __getitem__(self, name: str) -> Values:
        """Return the cells of one of our columns."""
        return self.sheet.columns[self.columns[name]]

    def has(self, *names: str) -> bool:
        """Return whether the file has all of these columns."""
        return all(name in self.columns for name in names)

    @property
    def has_exits(self) -> bool:
        """Whether the file has a column for the date or the time of an exit."""
        return self.has("exit_date") or self.has("exit_time")

    @property
    def is_export(self) -> bool:
        """Whether our own `export` wrote the file."""
        return self.has("rating_as_typed")

    def header(self, name: str) -> str:
        """Return the file's header for one of our columns."""
        return self.sheet.headers[self.columns[name]]

    def key(self, name: str) -> str:
        """Return the key of that header, or "" if the file lacks the column."""
        return header_key(self.header(name)) if self.has(name) else ""

    def texts(self, name: str) -> DistinctTexts:
        """Return one of our columns as its distinct texts."""
        return distinct_texts(self[name])

    def is_missing(self, name: str) -> np.ndarray:
        """Flag the rows that have no value in a column, which is all of them if the file lacks it."""
        return self.texts(name).are_missing() if self.has(name) else np.ones(len(self.sheet), bool)

    def matches(self, name: str, pattern: str) -> np.ndarray:
        """Flag the rows whose cell matches a regular expression. None does if the file lacks the column."""
        if not self.has(name):
            return np.zeros(len(self.sheet), bool)
        return flags(pc.match_substring_regex(trimmed(self[name]), pattern))

    def others(self) -> dict[str, int]:
        """Return the columns that are not ours, by their header's key."""
        keys = {header_key(header): column for column, header in enumerate(self.sheet.headers)}
        return {key: column for key, column in keys.items() if column not in self.columns.values()}

    def headed(self, keys: Iterable[str]) -> list[int]:
        """Return the columns that are not ours and have one of these keys, in the order of the keys."""
        others = self.others()
        return [others[key] for key in keys if key in others]

    def share(self, column: int, passes: CellTest) -> float:
        """Return the share of a column's filled cells that pass a test."""
        codes, texts = distinct_texts(self.sheet.columns[column])
        counts = np.bincount(codes, minlength=len(texts))
        passing = sum(number for number, text in zip(counts, texts, strict=True) if text and passes(text))
        filled = sum(number for number, text in zip(counts, texts, strict=True) if text)
        return passing / filled if filled else 0.0

    def holding(self, columns: Iterable[int], passes: CellTest, more_than: float = 0.5) -> list[int]:
        """Return those of the columns in which more than a share of the filled cells pass a test."""
        return [column for column in columns if self.share(column, passes) > more_than]

    def has_negatives(self, column: int | None) -> bool:
        """Return whether there is such a column, and it holds a negative number."""
        return column is not None and self.share(column, re.compile(r"[-(]\d").match) > 0

    def offer(self, name: str, columns: Sequence[int]) -> None:
        """Take the first of these columns, if any, for a name that has none yet."""
        if columns:
            self.columns.setdefault(name, columns[0])

    def candidates(self, usual: dict[str, str]) -> dict[str, list[int]]:
        """Return the free columns under each name's best header, given the `usual` headers of each name.

        A header that `imports.columns` gives to another name is not free.
        """
        chosen = chosen_headers(self.settings.columns)
        reserved = {exact_key(header) for name, header in chosen.items() if name not in usual}
        headers = [
            "" if column in self.columns.values() or exact_key(header) in reserved else header
            for column, header in enumerate(self.sheet.headers)
        ]
        return Vocabulary(usual, chosen).locate(headers)

    def locate(self, usual: dict[str, str]) -> None:
        """Add the free columns that have one of the `usual` headers. Of a repeated header, one will do."""

        def rank(column: int) -> tuple[bool, int]:
            # Of "Currency (Total)" and "Currency (Price)", the second is the quote's.
            header = self.sheet.headers[column]
            return "price" not in header.lower(), len(header)

        self.columns |= {name: min(columns, key=rank) for name, columns in self.candidates(usual).items()}
