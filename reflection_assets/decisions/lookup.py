"""Finds decisions in the tables that have one row per decision."""

from collections.abc import Sequence

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from reflection_assets.decisions.log.rows import local_day
from reflection_assets.domain.clock import When, day_number
from reflection_assets.domain.keys import DecisionKey, keys_of
from reflection_assets.domain.tickers import normalize_ticker
from reflection_assets.home import Scope
from reflection_assets.storage.arrays import factorize, integers, is_among
from reflection_assets.storage.schemas.spec import TEXT
from reflection_assets.storage.tables import StoredTable, bucket_of, part_name


def part_of(key: DecisionKey) -> str:
    """Return the name of the part that holds this decision."""
    return part_name(bucket_of(key.ticker), key.date.year)


def buckets_of(rows: pa.Table) -> np.ndarray:
    """Return the bucket of each row's ticker."""
    codes, tickers = factorize(rows["ticker"])
    return np.array([bucket_of(ticker) for ticker in tickers], int)[codes]


def rows_by_part(rows: pa.Table) -> dict[str, np.ndarray]:
    """Return the positions of each part's rows, in their given order."""
    if not rows.num_rows:
        return {}
    keys = pa.table({"bucket": buckets_of(rows), "year": pc.year(rows["date"]), "row": np.arange(len(rows))})
    parts = keys.group_by(["bucket", "year"], use_threads=False).aggregate([("row", "list")])
    names = map(part_name, parts["bucket"].to_pylist(), parts["year"].to_pylist())
    positions = (listed.values.to_numpy() for listed in parts["row_list"])
    return dict(sorted(zip(names, positions, strict=True)))


def rows_of_decisions(
    table: StoredTable, decisions: pa.Table, columns: Sequence[str] | None = None
) -> pa.Table:
    """Return the table's rows for `decisions`, which have a decision_id, a ticker and a date."""
    found = [table.read(columns, parts=[])]
    for part, positions in rows_by_part(decisions).items():
        rows = table.read_part(part, columns)
        found.append(rows.filter(is_among(rows, decisions.select(["decision_id"]).take(positions))))
    return pa.concat_tables(found, promote_options="default")


def by_id(rows: pa.Table) -> dict[str, dict]:
    """Return the rows as dictionaries, by their `decision_id`."""
    return {row["decision_id"]: row for row in rows.to_pylist()}


def scope_of(tickers: Sequence[str], first: When | None = None, last: When | None = None) -> Scope:
    """Return the scope of these tickers and dates, as a user typed them."""
    names = tuple(map(normalize_ticker, tickers))
    ticker = names[0] if names else "SPY"  # whose exchange places a time
    first_day = None if first is None else day_number(local_day(ticker, first))
    last_day = None if last is None else day_number(local_day(ticker, last))
    return Scope(names, first_day, last_day)


def rows_in_scope(table: StoredTable, scope: Scope, columns: Sequence[str] | None = None) -> pa.Table:
    """Read the table's rows that lie in the scope. `columns` must include ticker and date."""
    buckets = sorted({bucket_of(ticker) for ticker in scope.tickers})
    parts = [part for bucket in buckets for part in table.parts(bucket)] if buckets else table.parts()
    rows = table.read(columns, parts)
    return rows.filter(in_scope(rows, scope))


def in_scope(rows: pa.Table, scope: Scope) -> np.ndarray:
    """Flag the rows whose ticker and date lie in the scope."""
    inside = np.ones(rows.num_rows, bool)
    days = integers(rows["date"])
    if scope.tickers:
        inside &= pc.is_in(rows["ticker"], pa.array(scope.tickers, TEXT)).to_numpy()
    if scope.first_day is not None:
        inside &= days >= scope.first_day
    if scope.last_day is not None:
        inside &= days <= scope.last_day
    return inside


class StoredKeys:
    """The keys of the stored decisions. Those of a part stay in memory while it is unchanged."""

    def __init__(self, table: StoredTable) -> None:
        self._table = table
        self._versions: dict[str, str] = {}
        self._ids: dict[str, set[str]] = {}
        self._trades: dict[str, dict[DecisionKey, list[DecisionKey]]] = {}  # read when first asked for

    def __contains__(self, key: DecisionKey) -> bool:
        """Return whether a decision with this key is stored."""
        return key.id in self._part(part_of(key))

    def trades_of_day(self, key: DecisionKey) -> list[DecisionKey]:
        """Return the keys that share the date, ticker and source of `key`, and have a trade key."""
        part = part_of(key)
        if not self._part(part):
            return []
        if part not in self._trades:
            rows = self._table.read_part(part, DecisionKey._fields)
            trades: dict[DecisionKey, list[DecisionKey]] = {}
            for trade in keys_of(rows.filter(pc.field("trade_key") != "")):
                trades.setdefault(trade.plain, []).append(trade)
            self._trades[part] = trades
        return self._trades[part].get(key.plain, [])

    def _part(self, part: str) -> set[str]:
        """Return the ids in a part, and read them again if it has changed."""
        current = self._table.version(part)
        if self._versions.get(part, "") != current:
            self._ids[part] = set(self._table.read_part(part, ["decision_id"])["decision_id"].to_pylist())
            self._trades.pop(part, None)
            self._versions[part] = current
        return self._ids.get(part, set())
