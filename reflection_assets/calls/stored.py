"""Reads the tables that have one row per decision, side by side.

A column is asked for by its name in `decision_entries`, `realized_returns`, `market_contexts`,
`finding_calls` or `reflections`. The few names that two tables share are listed in `_RENAMED`. There is a row
for each decision, in the order of `decision_entries`, and whatever is not measured or written yet is null.
"""

from collections.abc import Callable, Iterator, Mapping, Sequence
from functools import cache, partial
from typing import NamedTuple

import polars as pl
import polars.selectors as cs
import pyarrow as pa

from reflection_assets.calls.forks import refuse_fork
from reflection_assets.home import Home
from reflection_assets.storage.schemas.decisions import DECISION_ENTRIES
from reflection_assets.storage.schemas.findings import FINDING_CALLS
from reflection_assets.storage.schemas.market import MARKET_CONTEXTS, REALIZED_RETURNS, realized_returns_with
from reflection_assets.storage.schemas.reflections import REFLECTIONS
from reflection_assets.storage.schemas.spec import TEXT, TableSpec
from reflection_assets.storage.tables import bucket_in, bucket_of, year_of

_TABLES = (DECISION_ENTRIES, REALIZED_RETURNS, MARKET_CONTEXTS, FINDING_CALLS, REFLECTIONS)
_NAMES = cs.categorical() | cs.enum()
_PARTS_AT_A_TIME = 64  # bounds the open files, and the theses in memory


class _Origin(NamedTuple):
    """The table and the column in which a value is stored."""

    table: TableSpec
    column: str


# Where two tables use one name, the measured column keeps it.
_RENAMED = {
    "stated_holding_days": _Origin(DECISION_ENTRIES, "holding_days"),
    "stated_exit_date": _Origin(DECISION_ENTRIES, "exit_date"),
    "stated_exit_price": _Origin(DECISION_ENTRIES, "exit_price"),
    "stated_currency": _Origin(DECISION_ENTRIES, "currency"),
    "stated_regime": _Origin(DECISION_ENTRIES, "regime"),
    "finding_kind": _Origin(FINDING_CALLS, "kind"),
    "finding_subject": _Origin(FINDING_CALLS, "subject"),
    "reflection": _Origin(REFLECTIONS, "text"),
    "tag_return": _Origin(REFLECTIONS, "raw_return"),
    "tag_alpha": _Origin(REFLECTIONS, "alpha"),
    "tag_days": _Origin(REFLECTIONS, "holding_days"),
}
_ORIGINS = _RENAMED | {
    name: _Origin(table, name)
    for table in reversed(_TABLES)  # so that the first table with a name has the last word
    for name in table.schema.names
    if _Origin(table, name) not in _RENAMED.values()
}


def read_calls(home: Home, columns: Sequence[str], parts: Sequence[str] | None = None) -> pl.DataFrame:
    """Return these columns, of some parts or of all. Theses may be long, so read `text` with `in_batches`."""
    return pl.concat(in_batches(home, columns, parts))


def in_batches(
    home: Home, columns: Sequence[str], parts: Sequence[str] | None = None
) -> Iterator[pl.DataFrame]:
    """Yield the same rows as `read_calls`, a few parts at a time. There is always at least one batch."""
    refuse_fork()
    if parts is None:
        parts = home.warehouse.table(DECISION_ENTRIES).parts()
    for start in range(0, max(len(parts), 1), _PARTS_AT_A_TIME):
        yield _joined(partial(_read, home, parts[start : start + _PARTS_AT_A_TIME]), columns)


def join_unstored(home: Home, tables: Mapping[TableSpec, pa.Table], columns: Sequence[str]) -> pl.DataFrame:
    """Return the same as `read_calls` for rows that are only in memory.

    A table that is not given is empty.
    """

    def read(spec: TableSpec, names: list[str]) -> pl.DataFrame:
        no_rows = pl.DataFrame(schema=_schema(_as_stored(home, spec))).select(names)
        if spec not in tables:
            return no_rows
        given = pl.DataFrame(tables[spec]).select(cs.by_name(names, require_all=False))
        return pl.concat([no_rows, given], how="diagonal_relaxed")

    refuse_fork()
    return _joined(read, columns)


def with_stored(home: Home, calls: pl.DataFrame, columns: Sequence[str]) -> pl.DataFrame:
    """Add stored columns to some calls, which have a `decision_id`, a `ticker` and a `date`.

    Columns that the calls have already are not read. Only the parts that may hold the calls are.
    """
    missing = [name for name in columns if name not in calls.columns]
    if not missing:
        return calls
    return beside(calls, pl.concat(stored_batches(home, calls, missing)))


def stored_batches(home: Home, calls: pl.DataFrame, columns: Sequence[str]) -> Iterator[pl.DataFrame]:
    """Yield the `decision_id` and some stored columns of these calls, a few parts at a time."""
    buckets = set(map(bucket_of, calls["ticker"].unique()))
    years = set(calls["date"].dt.year().unique())
    stored = home.warehouse.table(DECISION_ENTRIES)
    parts = [part for part in stored.parts() if year_of(part) in years and bucket_in(part) in buckets]
    are_all = len(calls) >= stored.row_count()
    for batch in in_batches(home, ["decision_id", *columns], parts):
        yield batch if are_all else batch.join(calls.select("decision_id"), on="decision_id", how="semi")


def as_arrow(frame: pl.DataFrame) -> pa.Table:
    """Return the frame as an Arrow table whose texts have the type that the stored tables use."""
    table = frame.with_columns(_NAMES.cast(pl.String)).to_arrow()
    fields = [field.with_type(TEXT) if field.type == pa.large_string() else field for field in table.schema]
    return table.cast(pa.schema(fields))


def as_table(spec: TableSpec, frame: pl.DataFrame) -> pa.Table:
    """Return the frame as rows of a stored table. Other columns are dropped, and missing ones are null."""
    known = frame.select(name for name in spec.schema.names if name in frame.columns)
    known = known.with_columns(cs.float().fill_nan(None), _NAMES.cast(pl.String))
    return spec.build({column.name: column.to_arrow() for column in known})


def _joined(read: Callable[[TableSpec, list[str]], pl.DataFrame], columns: Sequence[str]) -> pl.DataFrame:
    """Read only the tables and columns that are needed, and line their rows up by decision."""
    wanted: dict[TableSpec, dict[str, str]] = {table: {} for table in _TABLES}  # each name's stored column
    for name in ["decision_id", "rating", *columns]:
        table, column = _ORIGINS.get(name, (REALIZED_RETURNS, name))  # the default is an extra horizon
        wanted[table][name] = column
    stated = wanted.pop(DECISION_ENTRIES)
    calls = read(DECISION_ENTRIES, list(stated.values())).select(**stated)
    for table, own in wanted.items():
        if own:
            # Under another rating, a result was measured for a decision that has since been replaced.
            keys = ["decision_id", "rating"] if table is REALIZED_RETURNS else ["decision_id"]
            calls = beside(calls, read(table, [*keys, *own.values()]).select(*keys, **own), keys)
    return calls.select(list(dict.fromkeys(columns)))


def beside(calls: pl.DataFrame, others: pl.DataFrame, keys: Sequence[str] = ("decision_id",)) -> pl.DataFrame:
    """Join each call to its row of `others`. Tables that are up to date have their rows in the same order."""
    if all(calls[key].equals(others[key]) for key in keys):
        return calls.hstack(others.drop(keys))
    return calls.join(others.unique(keys), on=keys, how="left", maintain_order="left")


def _read(home: Home, parts: Sequence[str], spec: TableSpec, names: list[str]) -> pl.DataFrame:
    """Read some columns of a table's parts. A column that a part was written without is null."""
    spec = _as_stored(home, spec)
    with home.warehouse.table(spec).open_parts(parts) as files:
        if not files:
            return pl.DataFrame(schema=_schema(spec)).select(names)
        rows = pl.scan_parquet(files, schema=_schema(spec), missing_columns="insert", extra_columns="ignore")
        return rows.select(names).collect()


def _as_stored(home: Home, spec: TableSpec) -> TableSpec:
    """Return the table with the columns that the home's extra horizons add to it."""
    return realized_returns_with(home.settings.returns.extra_horizons) if spec is REALIZED_RETURNS else spec


@cache
def _schema(spec: TableSpec) -> pl.Schema:
    """Return a table's columns with the types that Polars gives them."""
    return pl.Schema(spec.schema)
