"""Finds decisions in the tables that have one row per decision."""

from collections.abc import Iterable, Sequence

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from reflection_assets.decisions.log.rows import local_day
from reflection_assets.domain.clock import When, day_number
from reflection_assets.domain.tickers import normalize_ticker
from reflection_assets.home import Scope
from reflection_assets.storage.arrays import factorize, integers
from reflection_assets.storage.schemas.spec import TEXT
from reflection_assets.storage.tables import StoredTable, bucket_of, part_name


def part_of(decision_id: str) -> str:
    day, ticker, *_ = decision_id.split(":", 2)
    return part_name(bucket_of(ticker), int(day[:4]))


def rows_by_part(rows: pa.Table) -> dict[str, np.ndarray]:
    """The positions of each part's rows, in their given order."""
    if not rows.num_rows:
        return {}
    codes, tickers = factorize(rows["ticker"])
    keys = np.array([bucket_of(ticker) for ticker in tickers])[codes] * 10_000 + integers(
        pc.year(rows["date"])
    )
    order = np.argsort(keys, kind="stable")
    distinct, starts = np.unique(keys[order], return_index=True)
    names = [part_name(*divmod(int(key), 10_000)) for key in distinct]
    return dict(zip(names, np.split(order, starts[1:]), strict=True))


def rows_with_ids(table: StoredTable, ids: Iterable[str], columns: Sequence[str] | None = None) -> pa.Table:
    by_part: dict[str, list[str]] = {}
    for decision_id in ids:
        by_part.setdefault(part_of(decision_id), []).append(decision_id)
    found = []
    for part, wanted in sorted(by_part.items()):
        rows = table.read_part(part, columns)
        found.append(rows.filter(pc.is_in(rows["decision_id"], pa.array(wanted, TEXT))))
    return pa.concat_tables(found, promote_options="default") if found else table.read(columns, [])


def by_id(rows: pa.Table) -> dict[str, dict]:
    return {row["decision_id"]: row for row in rows.to_pylist()}


def scope_of(tickers: Sequence[str], first: When | None = None, last: When | None = None) -> Scope:
    """From tickers and dates as a user typed them."""
    names = tuple(map(normalize_ticker, tickers))
    exchange = names[0] if names else "SPY"
    return Scope(
        names, *(None if day is None else day_number(local_day(exchange, day)) for day in (first, last))
    )


def rows_in_scope(table: StoredTable, scope: Scope, columns: Sequence[str] | None = None) -> pa.Table:
    """`columns` must include ticker and date."""
    buckets = sorted({bucket_of(ticker) for ticker in scope.tickers})
    rows = table.read(
        columns, [part for bucket in buckets for part in table.parts(bucket)] if buckets else None
    )
    return rows.filter(in_scope(rows, scope))


def in_scope(rows: pa.Table, scope: Scope) -> np.ndarray:
    inside, days = np.ones(rows.num_rows, bool), integers(rows["date"])
    if scope.tickers:
        inside &= pc.is_in(rows["ticker"], pa.array(scope.tickers, TEXT)).to_numpy()
    if scope.first_day is not None:
        inside &= days >= scope.first_day
    if scope.last_day is not None:
        inside &= days <= scope.last_day
    return inside


class StoredKeys:
    """Answers "is this decision stored?" from memory while its part is unchanged."""

    def __init__(self, table: StoredTable) -> None:
        self._table = table
        self._parts: dict[str, tuple[str, set[str]]] = {}

    def __contains__(self, decision_id: str) -> bool:
        part = part_of(decision_id)
        current = self._table.signature(part)
        if not current:
            return False
        if self._parts.get(part, ("",))[0] != current:
            self._parts[part] = (current, set(self._table.read_part(part, ["decision_id"])[0].to_pylist()))
        return decision_id in self._parts[part][1]
