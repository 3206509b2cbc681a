"""What is gathered while a file of picks is read: its warnings, its faults and its unread cells."""

import re
from collections.abc import Callable, Collection, Mapping
from dataclasses import dataclass, field
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa

from reflection_assets.decisions.imports.formats.declaration import GUESSED, Format
from reflection_assets.decisions.ledger.terms import GUESSED_KEY
from reflection_assets.domain.wording import shorten
from reflection_assets.storage.arrays import Values, numbers
from reflection_assets.storage.schemas.decisions import DECISION_ENTRIES
from reflection_assets.tabular.columns.numbers import read_numbers
from reflection_assets.tabular.rejection import Rejection
from reflection_assets.tabular.sheet import MISSING, Sheet, trimmed

Columns = dict[str, Any]  # of `decision_entries` or `fills`, as they are read
CASH_ROWS = "cash"
UNFILLED_ROWS = "unfilled"
REPEATED_ROWS = "repeated"
OTHER_ROWS = "other"
SKIPPED_AS = {
    CASH_ROWS: "of cash alone",
    UNFILLED_ROWS: "of orders that were not filled",
    REPEATED_ROWS: "that repeat another",
    OTHER_ROWS: "of deposits, totals and other things that are no trade of their own",
}
_QUOTED_CHARS = 2000
_LIKE_AN_AMOUNT = re.compile(r"\D{0,5}\d[\d.,' ]*(?:[eE][-+]?\d+)?\D{0,5}")
_SAMPLE_CELLS = 50


@dataclass(frozen=True)
class Layout:
    """Which column of a table holds what."""

    sheet: Sheet
    columns: dict[str, int]  # where each of our columns is. Those of fees have names that begin with `fees`
    is_ledger: bool = False
    doubt: str | None = None  # a warning
    format_key: str = GUESSED_KEY
    format: Format = GUESSED
    left_out: np.ndarray = field(default_factory=lambda: np.zeros(0, int))  # rows that the format ignores
    stated_total: float | None = None  # of a statement's closed trades


@dataclass(frozen=True)
class ReadPicks:
    """A file's rows: the good ones as `decision_entries`, in file order, repeated keys included."""

    rows: pa.Table
    rejected: list[Rejection]
    warnings: list[str]
    fills: pa.Table | None = None  # of a ledger, which has no `rows`
    format_name: str | None = None  # of a file that holds trades or fills
    skipped: Mapping[str, np.ndarray] = field(default_factory=dict)  # row numbers, by what the rows are


class _Fault(NamedTuple):
    positions: np.ndarray
    column: int
    cause: Callable[[str], str]  # from the faulty cell


@dataclass
class Reading:
    layout: Layout
    decimal: str | None = None
    reads_exit_times: bool = True  # format 1 took an exit's date as it was written
    warnings: list[str] = field(default_factory=list)
    unread: dict[int, np.ndarray] = field(default_factory=dict)  # by column, the cells that go to `extra`
    skipped: dict[str, np.ndarray] = field(default_factory=dict)  # a flag for each row, by what it is
    _faults: list[_Fault] = field(default_factory=list)
    _numbers: dict[int, tuple[np.ndarray, np.ndarray]] = field(default_factory=dict)

    def __post_init__(self) -> None:
        self.sheet = self.layout.sheet
        self.columns = self.layout.columns
        self.format = self.layout.format
        self.total_rows = self.sheet.only(np.zeros(len(self.sheet), bool))

    def __getitem__(self, name: str) -> Values:
        return self.sheet.columns[self.columns[name]]

    def header(self, name: str) -> str:
        return self.sheet.headers[self.columns[name]]

    def numbers(self, column: int) -> tuple[np.ndarray, np.ndarray]:
        """Return a column's figures, with NaN for none, and the positions of its unreadable cells."""
        if column not in self._numbers:
            # The prices and the sizes may settle the decimal mark.
            others = [self.columns[name] for name in ("entry", "size") if name in self.columns]
            read = read_numbers(self.sheet, [column, *others], self.decimal)[column]
            self._numbers[column] = numbers(read.values), read.unreadable
        return self._numbers[column]

    def quantities(self, name: str) -> np.ndarray | None:
        """Return the figures of a column that the file may lack, and reject its unreadable rows."""
        if name not in self.columns:
            return None
        figures, unreadable = self.numbers(self.columns[name])
        self.reject(name, unreadable, "not a quantity")
        return figures

    def may_hold_numbers(self, column: int) -> bool:
        """Return whether most of a column's first filled cells look like amounts."""
        cells = trimmed(self.sheet.columns[column].slice(0, _SAMPLE_CELLS**2)).to_pylist()
        filled = [cell for cell in cells if cell not in MISSING][:_SAMPLE_CELLS]
        return 2 * sum(bool(_LIKE_AN_AMOUNT.fullmatch(cell)) for cell in filled) >= len(filled)

    def rates(self) -> np.ndarray:
        """Return what one unit of the account's currency is in that of the price, or 1."""
        if "rate" not in self.columns:
            return np.ones(len(self.sheet))
        rates, _ = self.numbers(self.columns["rate"])
        return np.where(rates > 0, rates, 1.0)

    def totals(self, column: int) -> np.ndarray:
        """Return the figures that the file's total rows have in a column."""
        figures = numbers(read_numbers(self.total_rows, [column], self.decimal or ".")[column].values)
        return figures[~np.isnan(figures)]

    @property
    def fee_names(self) -> list[str]:
        return [name for name in self.columns if name.startswith("fees")]

    @property
    def is_export(self) -> bool:
        return "rating_as_typed" in self.columns

    def names_of_type(self, *types: pa.DataType, besides: Collection[str] = ()) -> list[str]:
        """The file's columns that have one of these types in `decision_entries`."""
        typed = [column.name for column in DECISION_ENTRIES.columns if column.type in types]
        return [name for name in typed if name in self.columns and name not in besides]

    def reject(self, name: str, positions: np.ndarray, cause: str | Callable[[str], str]) -> None:
        """Keeps rows aside for their cell in a column. A function words the whole cause from that cell."""
        if not len(positions):
            return
        header = self.header(name)

        def with_cell(cell: str) -> str:
            return f"{header} {cell[:40]!r} is {cause}" if cell else f"{header} is missing"

        self._faults.append(_Fault(positions, self.columns[name], cause if callable(cause) else with_cell))

    def leave_empty(self, name: str, positions: np.ndarray, cause: str) -> None:
        """For a cell that the pick can do without."""
        positions = positions[self.accepted()[positions]]
        if len(positions):
            column = self.columns[name]
            self.unread[column] = np.union1d(self.unread.get(column, positions), positions)
            self.warnings.append(
                f"{self.sheet.describe(column, positions)} is {cause}. It is kept in `extra`."
            )

    def skip(self, kind: str, is_skipped: np.ndarray) -> None:
        """Leave out rows that are no fault of the file, and count them as `kind`."""
        self.skipped[kind] = self.skipped.get(kind, False) | (is_skipped & ~self.is_skipped())

    def is_skipped(self) -> np.ndarray:
        return np.logical_or.reduce([np.zeros(len(self.sheet), bool), *self.skipped.values()])

    def has_fault(self, name: str) -> np.ndarray:
        """Flag the rows that were rejected for their cell in this column."""
        positions = [fault.positions for fault in self._faults if fault.column == self.columns[name]]
        return np.isin(np.arange(len(self.sheet)), np.concatenate([[], *positions]))

    def accepted(self) -> np.ndarray:
        """A flag for each row that is not skipped, and has no fault so far."""
        accepted = ~self.is_skipped()
        for fault in self._faults:
            accepted[fault.positions] = False
        return accepted

    def rejections(self) -> list[Rejection]:
        """One for each faulty row, with its first fault."""
        rejected = list(self.sheet.broken)
        reported = self.is_skipped()
        for fault in self._faults:
            positions = fault.positions[~reported[fault.positions]]
            reported[positions] = True
            faulty_rows = self.sheet.cells(positions) if len(positions) else []
            for row, cells in zip(self.sheet.rows[positions].tolist(), faulty_rows, strict=True):
                content = shorten(", ".join(cells), _QUOTED_CHARS)
                rejected.append(Rejection(row, fault.cause(cells[fault.column]), content))
        return sorted(rejected, key=lambda rejection: rejection.row or 0)
