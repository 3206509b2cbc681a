"""Resolves one ticker's decisions without a Dagster run, and says what is left."""

from dataclasses import dataclass

import pyarrow as pa

from reflection_assets.api.entries import Entry, as_entry
from reflection_assets.decisions.closes import recorded_closes
from reflection_assets.decisions.log.rows import entry_of, outcome_of
from reflection_assets.decisions.lookup import by_id, rows_in_scope, rows_of_decisions, scope_of
from reflection_assets.decisions.step import update_decisions
from reflection_assets.domain.benchmarks import priced_tickers
from reflection_assets.domain.clock import When
from reflection_assets.domain.terms import Reason
from reflection_assets.home import Home, Scope
from reflection_assets.pipeline.runs import DERIVED, require_prices, run_steps
from reflection_assets.pipeline.steps import PRICES
from reflection_assets.reference.benchmarks import settings_with_benchmarks
from reflection_assets.reflection.step import waiting_reflections
from reflection_assets.storage.schemas.decisions import DECISION_ENTRIES
from reflection_assets.storage.schemas.market import REALIZED_RETURNS
from reflection_assets.storage.schemas.reflections import REFLECTIONS
from reflection_assets.storage.schemas.spec import TableSpec

_MAY_LACK_PRICES = (Reason.NO_PRICES, Reason.NO_BENCHMARK, Reason.FEED_ERROR, Reason.WINDOW_OPEN)


@dataclass(frozen=True)
class Resolution:
    """What came of resolving one ticker's decisions."""

    ticker: str
    stored: int  # the decisions asked about, resolved or not
    resolved: list[Entry]  # those that got a new reflection just now
    pending: dict[str, str]  # why each of the others has none yet, by id


def resolve_ticker(home: Home, ticker: str, date: When | None = None, *, upgrade: bool = False) -> Resolution:
    """Measure and reflect on the ticker's decisions, or those of one date.

    It raises DataFeedError if they need prices and the ticker has none. With `upgrade`, the model redoes
    the reflections that were written by rule.
    """
    scope = scope_of([ticker], date, date)
    (ticker,) = scope.tickers
    update_decisions(home)
    stored = set(_rows(home, DECISION_ENTRIES, scope)["decision_id"].to_pylist())
    before = {key: row["text"] for key, row in by_id(_rows(home, REFLECTIONS, scope, "text")).items()}
    has_real_exit = any(close.decision_id in stored for close in recorded_closes(home))
    needs_prices = has_real_exit or bool(stored - set(before))
    run_steps(home, [PRICES, *DERIVED] if needs_prices else DERIVED, scope=scope, upgrade=upgrade)
    returns = by_id(_rows(home, REALIZED_RETURNS, scope, "reason", "detail"))
    if needs_prices and any(row["reason"] in _MAY_LACK_PRICES for row in returns.values()):
        settings = settings_with_benchmarks(home).returns
        require_prices(home, *priced_tickers(ticker, settings.benchmark, settings.benchmarks))
    waiting = waiting_reflections(home)
    pending = {
        key: waiting.get(key) or f"{row['reason']} ({row['detail']})"
        for key, row in returns.items()
        if row["reason"] or key in waiting
    }
    return Resolution(ticker, len(stored), _newly_reflected(home, scope, before), pending)


def _newly_reflected(home: Home, scope: Scope, texts_before: dict[str, str]) -> list[Entry]:
    """Return the decisions in scope whose reflection is new, or differs from its text in `texts_before`."""
    reflections = by_id(rows_in_scope(home.warehouse.table(REFLECTIONS), scope))
    new = [row for key, row in reflections.items() if row["text"] != texts_before.get(key)]
    decisions = rows_of_decisions(home.warehouse.table(DECISION_ENTRIES), REFLECTIONS.from_rows(new))
    return [as_entry(entry_of(row, outcome_of(reflections[key]))) for key, row in by_id(decisions).items()]


def _rows(home: Home, spec: TableSpec, scope: Scope, *columns: str) -> pa.Table:
    """Read the table's rows in scope, with their id, ticker and date and these further columns."""
    return rows_in_scope(home.warehouse.table(spec), scope, ["decision_id", "ticker", "date", *columns])
