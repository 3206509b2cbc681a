"""What is gathered while a file of picks is read: its warnings, its faults and its unread cells."""

from collections.abc import Collection, Mapping
from dataclasses import dataclass, field
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa

from reflection_assets.decisions.imports.formats.declaration import GUESSED, Format
from reflection_assets.decisions.imports.layout import Layout
from reflection_assets.decisions.ledger.terms import GUESSED_KEY
from reflection_assets.domain.wording import shorten
from reflection_assets.storage.arrays import numbers
from reflection_assets.storage.schemas.decisions import DECISION_ENTRIES
from reflection_assets.tabular.columns.numbers import read_numbers
from reflection_assets.tabular.rejection import Rejection
from reflection_assets.tabular.sheet import Sheet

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
    """Some rows that are rejected for their cell in one column."""

    positions: np.ndarray
    column: int
    cause: str
    quotes_cell: bool


@dataclass
class Reading(Layout):
    """A file while it is read: its layout and format, and what has been found in its rows so far.

    A row is *skipped* if it is no trade and no fault of the file, *rejected* if it is faulty, and else
    *accepted*. Methods take rows as an array with a flag for each.
    """

    is_ledger: bool = False
    format_key: str = GUESSED_KEY
    format: Format = GUESSED
    left_out: np.ndarray = field(default_factory=lambda: np.zeros(0, int))  # rows that the format ignores
    stated_total: float | None = None  # of a statement's closed trades
    total_rows: Sheet = field(init=False)  # `read_moments` takes them out of `sheet`
    reads_exit_times: bool = True  # format 1 took an exit's date as it was written
    warnings: list[str] = field(default_factory=list)
    unread: dict[int, np.ndarray] = field(default_factory=dict)  # by column, flags the cells for `extra`
    skipped: dict[str, np.ndarray] = field(default_factory=dict)  # a flag for each row, by what it is
    _faults: list[_Fault] = field(default_factory=list)
    _numbers: dict[int, tuple[np.ndarray, np.ndarray]] = field(default_factory=dict)

    @property
    def is_guessed(self) -> bool:
        """Whether the file has no known format, so that its columns were guessed from their headers."""
        return self.format is GUESSED

    @property
    def decimal(self) -> str | None:
        """The decimal mark for the numbers that leave it in doubt, if one is known.

        Brokers, and our own exports, write a point wherever commas separate the cells.
        """
        is_by_a_program = self.is_export or not self.is_guessed
        return "." if is_by_a_program and not self.sheet.may_group_with_points else self.settings.decimal

    @property
    def fee_names(self) -> list[str]:
        """The names of the file's columns of fees."""
        return [name for name in self.columns if name.startswith("fees")]

    def names_of_type(self, *types: pa.DataType, besides: Collection[str] = ()) -> list[str]:
        """Return the file's columns that have one of these types in `decision_entries`."""
        typed = [column.name for column in DECISION_ENTRIES.columns if column.type in types]
        return [name for name in typed if self.has(name) and name not in besides]

    def numbers(self, column: int) -> tuple[np.ndarray, np.ndarray]:
        """Return a column's figures, with NaN for none, and flags for its unreadable cells."""
        if column not in self._numbers:
            # The prices and the sizes may settle the decimal mark.
            others = [self.columns[name] for name in ("entry", "size") if self.has(name)]
            read = read_numbers(self.sheet, [column, *others], self.decimal)[column]
            self._numbers[column] = numbers(read.values), self.sheet.flags_at(read.unreadable)
        return self._numbers[column]

    def figures(self, name: str) -> np.ndarray:
        """Return the figures of one of our columns, with NaN where a cell is empty or unreadable."""
        return self.numbers(self.columns[name])[0]

    def checked_figures(self, name: str, cause: str) -> np.ndarray | None:
        """Return the figures of a column that the file may lack, and reject its unreadable rows."""
        if not self.has(name):
            return None
        figures, is_unreadable = self.numbers(self.columns[name])
        self.reject(name, is_unreadable, cause)
        return figures

    def rates(self) -> np.ndarray:
        """Return what one unit of the account's currency is in that of the price, or 1."""
        rates = self.figures("rate") if self.has("rate") else np.ones(len(self.sheet))
        return np.where(rates > 0, rates, 1.0)

    def warn(self, warning: str) -> None:
        """Add a warning about the file as a whole."""
        self.warnings.append(f"{self.sheet.label}: {warning}")

    def warn_of_cells(self, column: int, is_meant: np.ndarray, warning: str) -> None:
        """Add a warning that names the first flagged cell of a column, if there is one."""
        if is_meant.any():
            self.warnings.append(f"{self.sheet.describe(column, np.flatnonzero(is_meant))} {warning}")

    def reject(self, name: str, is_faulty: np.ndarray, cause: str, *, quotes_cell: bool = True) -> None:
        """Keep rows aside for their cell in a column.

        The message reads "Price 'x' is" and then `cause`. Without `quotes_cell`, `cause` is all of it.
        """
        if is_faulty.any():
            self._faults.append(_Fault(np.flatnonzero(is_faulty), self.columns[name], cause, quotes_cell))

    def leave_empty(self, name: str, is_faulty: np.ndarray, cause: str) -> None:
        """Warn of faulty cells that their rows can do without, and keep those cells for `extra`."""
        if (is_unread := is_faulty & self.accepted()).any():
            column = self.columns[name]
            self.unread[column] = self.unread.get(column, False) | is_unread
            self.warn_of_cells(column, is_unread, f"is {cause}. It is kept in `extra`.")

    def skip(self, kind: str, is_skipped: np.ndarray) -> None:
        """Leave out rows that are no fault of the file, and count them as `kind`."""
        self.skipped[kind] = self.skipped.get(kind, False) | (is_skipped & ~self.is_skipped())

    def is_skipped(self) -> np.ndarray:
        """Flag the rows that were skipped, of whichever kind."""
        return np.logical_or.reduce([np.zeros(len(self.sheet), bool), *self.skipped.values()])

    def is_rejected(self, name: str | None = None) -> np.ndarray:
        """Flag the rows that have a fault so far, or only those with one in the column `name`."""
        is_rejected = np.zeros(len(self.sheet), bool)
        for fault in self._faults:
            if name is None or fault.column == self.columns[name]:
                is_rejected[fault.positions] = True
        return is_rejected

    def accepted(self) -> np.ndarray:
        """Flag the rows that are not skipped, and have no fault so far."""
        return ~self.is_skipped() & ~self.is_rejected()

    def rejections(self) -> list[Rejection]:
        """Return a rejection for each faulty row, with its first fault."""
        rejected = list(self.sheet.broken)
        reported = self.is_skipped()
        for fault in self._faults:
            positions = fault.positions[~reported[fault.positions]]
            reported[positions] = True
            header = self.sheet.headers[fault.column]
            for position, cells in zip(positions, self.sheet.cells(positions), strict=True):
                cell = cells[fault.column]
                with_cell = f"{header} {cell[:40]!r} is {fault.cause}" if cell else f"{header} is missing"
                cause = with_cell if fault.quotes_cell else fault.cause
                content = shorten(", ".join(cells), _QUOTED_CHARS)
                rejected.append(Rejection(int(self.sheet.rows[position]), cause, content))
        return sorted(rejected, key=lambda rejection: rejection.row or 0)
