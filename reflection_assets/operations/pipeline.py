"""The core steps in order. Dagster's assets and the Python API both run these."""

from collections.abc import Sequence
from pathlib import Path

from reflection_assets.decisions.closes import recorded_closes
from reflection_assets.decisions.lookup import rows_in_scope
from reflection_assets.decisions.step import update_decisions
from reflection_assets.domain.exchanges import benchmark_of
from reflection_assets.domain.keys import DecisionKey, keys_of
from reflection_assets.domain.terms import Reason
from reflection_assets.errors import DataFeedError, ModelError
from reflection_assets.home import EVERYTHING, Home, Scope
from reflection_assets.lessons.step import update_lesson_events, update_lessons
from reflection_assets.outcomes.contexts.step import update_contexts
from reflection_assets.outcomes.returns.step import update_returns
from reflection_assets.prices.step import update_prices
from reflection_assets.prices.store import PriceStore
from reflection_assets.reflection.log_sync import sync_log
from reflection_assets.reflection.step import update_reflections
from reflection_assets.storage.schemas.decisions import DECISION_ENTRIES
from reflection_assets.storage.schemas.market import REALIZED_RETURNS
from reflection_assets.storage.schemas.reflections import REFLECTIONS
from reflection_assets.storage.tables import Summary


def get_prices(home: Home, scope: Scope = EVERYTHING, *, refresh: bool = False) -> Summary:
    try:
        return update_prices(home, scope=scope, refresh=refresh)
    except DataFeedError:
        update_returns(home)  # the run stops here, but each pick must still say why it is pending
        raise


def write_reflections(
    home: Home, scope: Scope = EVERYTHING, *, upgrade: bool = False, call_model: bool = True
) -> Summary:
    try:
        summary = update_reflections(home, scope=scope, upgrade=upgrade, call_model=call_model)
    except ModelError:
        # The run stops here, but neither the entries that were answered nor the lessons wait on the model.
        sync_log(home)
        update_lesson_events(home)
        update_lessons(home)
        raise
    sync_log(home)
    return summary


def run_core(
    home: Home,
    files: Sequence[Path] = (),
    *,
    scope: Scope = EVERYTHING,
    replace: bool = False,
    upgrade: bool = False,
) -> dict[str, Summary]:
    """From import through lessons."""
    return {
        "decision_entries": update_decisions(home, files, replace=replace),
        "price_histories": get_prices(home, scope),
        **derive(home, scope, upgrade=upgrade),
    }


def derive(
    home: Home, scope: Scope = EVERYTHING, *, upgrade: bool = False, call_model: bool = True
) -> dict[str, Summary]:
    """The steps that follow from stored decisions and prices."""
    return {
        "realized_returns": update_returns(home),
        "market_contexts": update_contexts(home),
        "reflections": write_reflections(home, scope, upgrade=upgrade, call_model=call_model),
        "lesson_events": update_lesson_events(home),
        "lessons": update_lessons(home),
    }


def resolve_scope(home: Home, scope: Scope, *, upgrade: bool = False) -> list[DecisionKey]:
    """Phase B for one ticker. Returns the ids of the decisions that got a new reflection."""
    update_decisions(home)
    before = _reflected(home, scope)
    decisions = rows_in_scope(home.warehouse.table(DECISION_ENTRIES), scope, DecisionKey._fields)
    keys = set(keys_of(decisions))
    has_real_exit = bool({key.id for key in keys} & {close.decision_id for close in recorded_closes(home)})
    if needs_prices := bool(keys - set(before)) or has_real_exit:
        get_prices(home, scope)
    derive(home, scope, upgrade=upgrade)
    returns_table = home.warehouse.table(REALIZED_RETURNS)
    reasons = set(rows_in_scope(returns_table, scope, ["ticker", "date", "reason"])["reason"].to_pylist())
    if needs_prices and reasons & {Reason.NO_PRICES, Reason.FEED_ERROR, Reason.WINDOW_OPEN}:
        ticker, returns = scope.tickers[0], home.settings.returns
        _require_prices(home, ticker, benchmark_of(ticker, returns.benchmark, returns.benchmarks))
    return [key for key, text in _reflected(home, scope).items() if before.get(key) != text]


def prepare_ticker(home: Home, ticker: str) -> None:
    """Before a new pick: resolves what is pending for the ticker, and gets its recent prices."""
    run_core(home, scope=Scope((ticker,)))
    _require_prices(home, ticker)


def _reflected(home: Home, scope: Scope) -> dict[DecisionKey, str]:
    rows = rows_in_scope(home.warehouse.table(REFLECTIONS), scope, [*DecisionKey._fields, "text"])
    return dict(zip(keys_of(rows), rows["text"].to_pylist(), strict=True))


def _require_prices(home: Home, *tickers: str) -> None:
    store = PriceStore(home)
    for ticker in tickers:
        if ticker in store.errors or ticker not in store.last_days():
            cause = store.errors.get(ticker, f"{home.settings.prices.source} has no prices for {ticker}")
            raise DataFeedError(f"{cause.rstrip('.')}. No return is made up: what needs them stays pending.")
