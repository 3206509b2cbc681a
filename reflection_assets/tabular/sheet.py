"""A user's table as it was found, whatever its format: headers, cells, and where each row lies."""

import json
import re
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, field, replace
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from reflection_assets.storage.arrays import Values, flags, labels
from reflection_assets.tabular.rejection import Rejection

PADDING = " \t\r\n\0\x1a\xa0\u200b\u202f\u3000\ufeff"
_MISSING_WORDS = ["n/a", "#n/a", "na", "n.a.", "nan", "nat", "null", "none", "<na>", "-", "--", "–", "—", ""]
MISSING = frozenset(
    form for word in [*_MISSING_WORDS, "NaN", "NaT"] for form in (word, word.upper(), word.title())
)
_THREE_DECIMALS = re.compile(r"-?[1-9]\d{0,2}\.\d{3}")


class Line(NamedTuple):
    """One line or row of a file, with its number there."""

    number: int
    cells: list[str]


@dataclass(frozen=True)
class Sheet:
    """A table of a user's file, whose cells are not interpreted yet.

    A *position* counts its records from 0. `rows` says where the user finds each.
    """

    label: str
    headers: list[str]
    columns: list[Values]
    rows: np.ndarray  # the line or row that each record starts on, counted from 1
    above_header: list[list[str]] = field(default_factory=list)
    broken: list[Rejection] = field(default_factory=list)  # rows that could not be split into cells
    # Where semicolons or tabs separate the cells, 1.234 may well be a thousand and more.
    may_group_with_points: bool = False
    lines: Callable[[], Iterable[Line]] = tuple  # the whole file, where it may hold other tables too

    def __len__(self) -> int:
        """Return the number of records."""
        return len(self.rows)

    def only(self, kept: np.ndarray) -> "Sheet":
        """Return the sheet with only the flagged records."""
        if kept.all():
            return self
        mask = pa.array(kept)
        return replace(self, columns=[column.filter(mask) for column in self.columns], rows=self.rows[kept])

    def without_empty_rows(self) -> "Sheet":
        """Return the sheet without the records whose cells are all empty."""
        empty = np.ones(len(self), bool)
        for column in self.columns:
            empty &= is_empty(column)
            if not empty.any():
                break
        return self.only(~empty)

    def cells(self, positions: Sequence[int] | np.ndarray) -> list[tuple[str, ...]]:
        """Return the records at these positions, each as its cells in trimmed text."""
        if not len(positions):
            return []  # `take` would join the chunks of every column
        wanted = pa.array(positions, pa.int64())
        return list(zip(*(trimmed(column.take(wanted)).to_pylist() for column in self.columns), strict=True))

    def flags_at(self, positions: np.ndarray) -> np.ndarray:
        """Return a flag for each record, which is true at these positions."""
        is_among = np.zeros(len(self), bool)
        is_among[positions] = True
        return is_among

    def describe(self, column: int, positions: np.ndarray) -> str:
        """Name the first of some cells for a message, and count the rest."""
        first = int(positions[0])
        more = len(positions) - 1
        cell = trimmed(self.columns[column].slice(first, 1))[0].as_py()
        place = f"{self.label}, row {self.rows[first]}: {self.headers[column]} {cell[:40]!r}"
        return f"{place} (and {more:,} more)" if more else place


def cell_text(value: Any) -> str:
    """Return a JSON or Excel value as a CSV file would hold it."""
    if value is None or value != value:  # NaN differs from itself
        return ""
    if isinstance(value, dict | list):
        value = json.dumps(value, ensure_ascii=False, default=str)
    elif isinstance(value, float):
        value = repr(value).removesuffix(".0")
        # A true number must not be taken for text with a thousands point.
        return value + "0" if _THREE_DECIMALS.fullmatch(value) else value
    return str(value).encode("utf-8", "replace").decode()  # JSON can spell half a surrogate pair


def column_of(cells: Sequence[Any]) -> pa.Array:
    """Return a column of numbers if the cells are fractional numbers alone, and else one of text."""
    kinds = set(map(type, cells))
    if float in kinds and kinds <= {float, type(None)}:
        return pa.array(cells, pa.float64(), from_pandas=True)
    return pa.array([cell_text(cell) for cell in cells], pa.string())


def as_text(values: Values) -> Values:
    """Return any column as text, with "" for null."""
    if pa.types.is_floating(values.type):
        values = pc.if_else(pc.is_nan(values), None, values)
    try:
        text = values.cast(pa.string())
    except pa.ArrowException:
        return pa.array([cell_text(cell) for cell in values.to_pylist()], pa.string())
    return text.fill_null("") if text.null_count else text


def trimmed(values: Values) -> Values:
    """Return any column as text, without the padding around its cells."""
    return pc.utf8_trim(as_text(values), PADDING)


def is_empty(values: Values) -> np.ndarray:
    """Flag the cells that hold nothing, or only padding."""
    if pa.types.is_dictionary(values.type):
        return distinct_texts(values).each(lambda text: not text)
    if pa.types.is_primitive(values.type):
        return flags(pc.is_null(values, nan_is_null=True))
    return flags(pc.equal(trimmed(values), ""))


def distinct(values: Values) -> tuple[np.ndarray, pa.Array]:
    """Return a code for each cell, and the distinct values that the codes point to.

    A column is parsed one distinct value at a time.
    """
    if pa.types.is_nested(values.type) or pa.types.is_null(values.type) or not len(values):
        values = as_text(values)
    encoded = values if pa.types.is_dictionary(values.type) else pc.dictionary_encode(values)
    if isinstance(encoded, pa.ChunkedArray):
        encoded = encoded.combine_chunks()
    codes = encoded.indices.cast(pa.int32())
    cells = encoded.dictionary
    if codes.null_count:
        codes = codes.fill_null(len(cells))
        cells = pa.concat_arrays([cells, pa.nulls(1, cells.type)])
    return codes.to_numpy(), cells


class DistinctTexts(NamedTuple):
    """A column as its distinct cells, so that each spelling is read only once."""

    codes: np.ndarray  # for each row, its place in `texts`
    texts: list[str]

    def each(self, read: Callable[[str], object], dtype: type = bool) -> np.ndarray:
        """Return what `read` makes of each row's cell, as an array of flags or of `dtype`."""
        return np.array([read(text) for text in self.texts], dtype)[self.codes]

    def labels(self, read: Callable[[str], str | None]) -> pa.Array:
        """Return the text that `read` makes of each row's cell, with null for None."""
        return labels(self.codes, [read(text) for text in self.texts])

    def are_missing(self) -> np.ndarray:
        """Flag the rows whose cell is empty, or a word such as n/a."""
        return self.each(lambda text: text in MISSING)


def distinct_texts(values: Values) -> DistinctTexts:
    """Return a column's distinct values as trimmed text, with each row's place among them."""
    codes, cells = distinct(values)
    return DistinctTexts(codes, trimmed(cells).to_pylist())
