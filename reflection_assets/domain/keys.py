"""What tells one decision from another. Its id is made here, and nothing takes an id apart again."""

from collections.abc import Iterable, Mapping
from datetime import date
from typing import NamedTuple

import pyarrow as pa
import pyarrow.compute as pc


class DecisionKey(NamedTuple):
    date: date
    ticker: str
    source: str = ""

    @property
    def id(self) -> str:
        """`2024-05-10:NVDA`, then `:source` if there is one. Users store ids, so this is frozen."""
        head = f"{self.date}:{self.ticker}"
        return f"{head}:{self.source}" if self.source else head


def decision_ids(columns: Mapping[str, pa.Array]) -> pa.Array:
    """`DecisionKey.id` for whole columns."""
    head = pc.binary_join_element_wise(columns["date"].cast(pa.string()), columns["ticker"], ":")
    with_source = pc.binary_join_element_wise(head, columns["source"], ":")
    return pc.if_else(pc.equal(columns["source"], ""), head, with_source)


def keys_of(rows: pa.Table) -> list[DecisionKey]:
    return [DecisionKey(**row) for row in rows.select(DecisionKey._fields).to_pylist()]


def as_rows(keys: Iterable[DecisionKey]) -> pa.Table:
    """The columns by which decisions are found in a table."""
    schema = pa.schema({"decision_id": pa.string(), "date": pa.date32(), "ticker": pa.string()})
    return pa.Table.from_pylist([{"decision_id": key.id, **key._asdict()} for key in keys], schema)


def normalize_source(typed: str) -> str:
    return " ".join(typed.split())
