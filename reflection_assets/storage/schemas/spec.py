"""What a table's declaration consists of."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any

import pyarrow as pa

from reflection_assets.errors import StorageError

FORMAT_VERSION = 3

TEXT = pa.string()
DATE = pa.date32()
INSTANT = pa.timestamp("us", "UTC")
NUMBER = pa.float64()
COUNT = pa.int32()
FLAG = pa.bool_()
_TYPE_NAMES = {
    TEXT: "text",
    DATE: "date",
    INSTANT: "timestamp",
    NUMBER: "number",
    COUNT: "integer",
    FLAG: "boolean",
}


def list_of(**fields: pa.DataType) -> pa.DataType:
    """Return the type of a list of records with these fields."""
    return pa.list_(pa.struct(fields.items()))


def refuse_newer(path: Path | str, version: int) -> None:
    """Raise StorageError if a file has a format that this release cannot read."""
    if version > FORMAT_VERSION:
        raise StorageError(
            f"{path} has format {version}, newer than this release reads ({FORMAT_VERSION}). "
            "Upgrade reflection-assets. Nothing was overwritten."
        )


@dataclass(frozen=True)
class Column:
    """One column of a table. The manual and the Dagster UI show its `doc`."""

    name: str
    type: pa.DataType
    doc: str

    @property
    def type_name(self) -> str:
        """The type in the manual's words."""
        return _TYPE_NAMES.get(self.type, "list")


@dataclass(frozen=True, eq=False)
class TableSpec:
    """The declaration of a table. `key` names the columns that tell its rows apart."""

    name: str
    doc: str
    key: tuple[str, ...]
    columns: tuple[Column, ...]
    is_only_copy: bool = False  # nothing recomputes it
    shown_first: tuple[str, ...] = ()  # in a preview

    @cached_property
    def schema(self) -> pa.Schema:
        """The table's Arrow schema."""
        return pa.schema([(column.name, column.type) for column in self.columns])

    @cached_property
    def no_rows(self) -> pa.Table:
        """The table without rows. Unlike Arrow's own `empty_table`, this imports no pandas."""
        return pa.table([pa.nulls(0, column.type) for column in self.columns], schema=self.schema)

    def build(self, columns: Mapping[str, Any]) -> pa.Table:
        """Make a table from Arrow arrays, NumPy arrays or lists. NaN and absent columns become null."""
        if unknown := set(columns) - set(self.schema.names):
            raise KeyError(f"{self.name} has no column {sorted(unknown)}")
        length = len(next(iter(columns.values()), ()))
        arrays = []
        for field in self.schema:
            values = columns.get(field.name)
            if values is None:
                values = pa.nulls(length, field.type)
            elif not isinstance(values, pa.Array | pa.ChunkedArray):
                values = pa.array(values, field.type, from_pandas=True)
            arrays.append(values if values.type == field.type else values.cast(field.type))
        return pa.Table.from_arrays(arrays, schema=self.schema)

    def from_rows(self, rows: Iterable[Mapping[str, Any]]) -> pa.Table:
        """Make a table from dicts. Keys that are no column are ignored."""
        return pa.Table.from_pylist(list(rows), schema=self.schema)
