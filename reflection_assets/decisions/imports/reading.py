"""What is gathered while a file of picks is read: its warnings, its faults and its unread cells."""

from collections.abc import Callable, Collection, Sequence
from dataclasses import dataclass, field
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa

from reflection_assets.domain.wording import shorten
from reflection_assets.storage.arrays import Values
from reflection_assets.storage.schemas.decisions import DECISION_ENTRIES
from reflection_assets.tabular.headers import header_key
from reflection_assets.tabular.rejection import Rejection
from reflection_assets.tabular.sheet import Sheet

Columns = dict[str, Any]  # of `decision_entries` or `fills`, as they are read
_QUOTED_CHARS = 2000


@dataclass(frozen=True)
class ReadPicks:
    """A file's rows: the good ones as `decision_entries`, in file order, repeated keys included."""

    rows: pa.Table
    rejected: list[Rejection]
    warnings: list[str]
    fills: pa.Table | None = None  # of a ledger, which has no `rows`


class _Fault(NamedTuple):
    positions: np.ndarray
    column: int
    cause: Callable[[str], str]  # from the faulty cell


@dataclass
class Reading:
    sheet: Sheet
    columns: dict[str, int]  # where in the sheet each of our columns is
    warnings: list[str] = field(default_factory=list)
    unread: dict[int, np.ndarray] = field(default_factory=dict)  # by column, the cells that go to `extra`
    reads_exit_times: bool = True  # format 1 took an exit's date as it was written
    _faults: list[_Fault] = field(default_factory=list)

    def __getitem__(self, name: str) -> Values:
        return self.sheet.columns[self.columns[name]]

    def header(self, name: str) -> str:
        return self.sheet.headers[self.columns[name]]

    def other_column(self, keys: Sequence[str]) -> int | None:
        """The first of these headers among the columns that are not ours."""
        others = {
            header_key(header): column
            for column, header in enumerate(self.sheet.headers)
            if column not in self.columns.values()
        }
        return next((others[key] for key in keys if key in others), None)

    @property
    def is_export(self) -> bool:
        return "rating_as_typed" in self.columns

    def names_of_type(self, *types: pa.DataType, besides: Collection[str] = ()) -> list[str]:
        """The file's columns that have one of these types in `decision_entries`."""
        typed = [column.name for column in DECISION_ENTRIES.columns if column.type in types]
        return [name for name in typed if name in self.columns and name not in besides]

    def reject(self, name: str, positions: np.ndarray, cause: str | Callable[[str], str]) -> None:
        """Keeps rows aside for their cell in a column. A function words the whole cause from that cell."""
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

    def accepted(self) -> np.ndarray:
        """A flag for each row that has no fault so far."""
        accepted = np.ones(len(self.sheet), bool)
        for fault in self._faults:
            accepted[fault.positions] = False
        return accepted

    def rejections(self) -> list[Rejection]:
        """One for each faulty row, with its first fault."""
        rejected = list(self.sheet.broken)
        reported = np.zeros(len(self.sheet), bool)
        for fault in self._faults:
            positions = fault.positions[~reported[fault.positions]]
            reported[positions] = True
            faulty_rows = self.sheet.cells(positions) if len(positions) else []
            for row, cells in zip(self.sheet.rows[positions].tolist(), faulty_rows, strict=True):
                content = shorten(", ".join(cells), _QUOTED_CHARS)
                rejected.append(Rejection(row, fault.cause(cells[fault.column]), content))
        return sorted(rejected, key=lambda rejection: rejection.row or 0)
