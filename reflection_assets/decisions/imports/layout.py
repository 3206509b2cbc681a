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
    sheet: Sheet
    settings: ImportSettings
    columns: dict[str, int]  # where each of our columns is. Those of fees have names that begin with `fees`

    def __getitem__(self, name: str) -> Values:
        return self.sheet.columns[self.columns[name]]

    def has(self, *names: str) -> bool:
        return all(name in self.columns for name in names)

    @property
    def has_exits(self) -> bool:
        return self.has("exit_date") or self.has("exit_time")

    @property
    def is_export(self) -> bool:
        return self.has("rating_as_typed")

    def header(self, name: str) -> str:
        return self.sheet.headers[self.columns[name]]

    def key(self, name: str) -> str:
        return header_key(self.header(name)) if self.has(name) else ""

    def texts(self, name: str) -> DistinctTexts:
        return distinct_texts(self[name])

    def is_missing(self, name: str) -> np.ndarray:
        return self.texts(name).are_missing() if self.has(name) else np.ones(len(self.sheet), bool)

    def matches(self, name: str, pattern: str) -> np.ndarray:
        if not self.has(name):
            return np.zeros(len(self.sheet), bool)
        return flags(pc.match_substring_regex(trimmed(self[name]), pattern))

    def others(self) -> dict[str, int]:
        keys = {header_key(header): column for column, header in enumerate(self.sheet.headers)}
        return {key: column for key, column in keys.items() if column not in self.columns.values()}

    def headed(self, keys: Iterable[str]) -> list[int]:
        others = self.others()
        return [others[key] for key in keys if key in others]

    def share(self, column: int, passes: CellTest) -> float:
        codes, texts = distinct_texts(self.sheet.columns[column])
        counts = np.bincount(codes, minlength=len(texts))
        passing = sum(number for number, text in zip(counts, texts, strict=True) if text and passes(text))
        filled = sum(number for number, text in zip(counts, texts, strict=True) if text)
        return passing / filled if filled else 0.0

    def holding(self, columns: Iterable[int], passes: CellTest, more_than: float = 0.5) -> list[int]:
        return [column for column in columns if self.share(column, passes) > more_than]

    def has_negatives(self, column: int | None) -> bool:
        return column is not None and self.share(column, re.compile(r"[-(]\d").match) > 0

    def offer(self, name: str, columns: Sequence[int]) -> None:
        if columns:
            self.columns.setdefault(name, columns[0])

    def candidates(self, usual: dict[str, str]) -> dict[str, list[int]]:
        chosen = chosen_headers(self.settings.columns)
        reserved = {exact_key(header) for name, header in chosen.items() if name not in usual}
        headers = [
            "" if column in self.columns.values() or exact_key(header) in reserved else header
            for column, header in enumerate(self.sheet.headers)
        ]
        return Vocabulary(usual, chosen).locate(headers)

    def locate(self, usual: dict[str, str]) -> None:
        def rank(column: int) -> tuple[bool, int]:
            # Of "Currency (Total)" and "Currency (Price)", the second is the quote's.
            header = self.sheet.headers[column]
            return "price" not in header.lower(), len(header)

        self.columns |= {name: min(columns, key=rank) for name, columns in self.candidates(usual).items()}
