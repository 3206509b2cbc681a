"""The table of calls: each decision beside its result, its market and its reflection.

Whatever sets picks against outcomes reads this table. It is joined on reading, and never stored. It has one
row per decision, pending ones included, in the order of `decision_entries`, and these columns:

- Those of `decision_entries`, `realized_returns`, `market_contexts`, `finding_calls` and `reflections`,
  under their own names, but for the few in `_RENAMED`. What is not measured or written yet is null.
- Those in `_DERIVED`, and those of the extra horizons, such as `alpha_21d`.

A row holds its result whenever that became known. To avoid look-ahead, filter on `known_at`.
"""

from collections.abc import Callable, Sequence
from typing import NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from reflection_assets.domain.ratings import REVIEW, directions
from reflection_assets.home import Home
from reflection_assets.storage.arrays import Values, align, factorize, flags, integers
from reflection_assets.storage.schemas.decisions import DECISION_ENTRIES
from reflection_assets.storage.schemas.findings import FINDING_CALLS
from reflection_assets.storage.schemas.market import MARKET_CONTEXTS, REALIZED_RETURNS, realized_returns_with
from reflection_assets.storage.schemas.reflections import REFLECTIONS
from reflection_assets.storage.schemas.spec import TableSpec
from reflection_assets.storage.tables import NO_PART
from reflection_assets.storage.threads import in_threads

CALL_TABLES = (DECISION_ENTRIES, REALIZED_RETURNS, MARKET_CONTEXTS, FINDING_CALLS, REFLECTIONS)
Reader = Callable[[TableSpec, list[str]], pa.Table]  # gives some columns of a table


class _Origin(NamedTuple):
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
    for table in reversed(CALL_TABLES)  # so that the first table with a name has the last word
    for name in table.schema.names
    if _Origin(table, name) not in _RENAMED.values()
}


def _direction(calls: pa.Table) -> Values:
    """1 for a long call, -1 for a short one, 0 for Hold and REVIEW."""
    return pa.array(directions(calls["rating"]), pa.int8())


def _signed_alpha(calls: pa.Table) -> Values:
    """The alpha in the call's direction: positive where a short's stock fell behind."""
    return pc.multiply(calls["alpha"], _direction(calls))


def _is_first_known(calls: pa.Table) -> Values:
    """Many analysts with one ticker, date and side are one piece of evidence. True for the one that counts.

    That is the first whose result was known, so that no later one unseats it. REVIEW never counts, and
    a trade always does: it has a result of its own.
    """
    usable = np.flatnonzero(
        flags(pc.and_(calls["known_at"].is_valid(), pc.not_equal(calls["rating"], REVIEW)))
    )
    ticker = factorize(calls["ticker"])[0][usable]
    day = integers(calls["date"])[usable]
    side = directions(calls["rating"])[usable]
    order = np.lexsort((integers(calls["known_at"])[usable], side, day, ticker))
    repeats_last = (np.diff(ticker[order]) == 0) & (np.diff(day[order]) == 0) & (np.diff(side[order]) == 0)
    is_first = np.zeros(len(calls), bool)
    is_first[usable] = True
    is_first[usable[order][1:][repeats_last]] = False
    is_first[usable] |= flags(calls["is_trade"])[usable]
    return pa.array(is_first)


class _Derived(NamedTuple):
    compute: Callable[[pa.Table], Values]
    needs: list[str]


_DERIVED = {
    "direction": _Derived(_direction, ["rating"]),
    "signed_alpha": _Derived(_signed_alpha, ["rating", "alpha"]),
    "is_first_known": _Derived(_is_first_known, ["ticker", "date", "rating", "known_at", "is_trade"]),
}


def read_calls(home: Home, columns: Sequence[str], parts: Sequence[str] | None = None) -> pa.Table:
    """These columns, of some parts or of all. Leave `text` out of a read of all: theses may be long."""
    if parts is None:
        parts = home.warehouse.table(DECISION_ENTRIES).parts()
    return pa.concat_tables(in_threads(lambda part: calls_in(home, part, columns), parts or [NO_PART]))


def calls_in(home: Home, part: str, columns: Sequence[str], source: str | None = None) -> pa.Table:
    """With a `source`, as if the part held no other."""

    def read(table: TableSpec, names: list[str]) -> pa.Table:
        with_horizons = realized_returns_with(home.settings.returns.extra_horizons)
        stored = home.warehouse.table(with_horizons if table is REALIZED_RETURNS else table)
        if source is None or table is not DECISION_ENTRIES:
            return stored.read_part(part, names)
        return stored.read_part(part, [*names, "source"]).filter(pc.field("source") == source)

    return join_calls(read, columns)


def join_calls(read: Reader, columns: Sequence[str]) -> pa.Table:
    """Reads only the tables and columns that are needed."""
    needs = [need for name in columns for need in (_DERIVED[name].needs if name in _DERIVED else [name])]
    names = ["decision_id", "rating", *needs]
    stored = {name: _ORIGINS.get(name, _Origin(REALIZED_RETURNS, name)) for name in names}
    found: dict[str, Values] = {}
    for table in CALL_TABLES:
        wanted = {name: origin.column for name, origin in stored.items() if origin.table is table}
        if table is DECISION_ENTRIES:
            rows = read(table, list(wanted.values()))
        elif table is REALIZED_RETURNS and wanted:
            rows = _of_same_call(read(table, ["decision_id", "rating", *wanted.values()]), found)
        elif wanted:
            rows = align(read(table, ["decision_id", *wanted.values()]), found["decision_id"])
        found |= {name: rows[column] for name, column in wanted.items()}
    calls = pa.table(found)
    return pa.table(
        {name: _DERIVED[name].compute(calls) if name in _DERIVED else calls[name] for name in columns}
    )


def _of_same_call(returns: pa.Table, decisions: dict[str, Values]) -> pa.Table:
    """Under another rating, a result was measured for a decision that has since been replaced."""
    returns = align(returns, decisions["decision_id"])
    is_current = flags(pc.equal(returns["rating"], decisions["rating"]))
    if is_current.all():
        return returns
    return returns.take(pa.array(np.arange(len(returns)), mask=~is_current))
