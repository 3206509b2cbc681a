"""Runs steps in this process, without Dagster."""

from collections.abc import Sequence
from pathlib import Path

from reflection_assets.errors import DataFeedError
from reflection_assets.home import EVERYTHING, Home, Scope
from reflection_assets.outcomes.rewind import as_it_stands
from reflection_assets.pipeline.steps import STEPS, Group, Options, Step
from reflection_assets.prices.store import PriceStore
from reflection_assets.storage.schemas.findings import FINDINGS
from reflection_assets.storage.schemas.spec import TableSpec
from reflection_assets.storage.tables import Summary


def run_step(home: Home, step: Step, options: Options) -> Summary:
    """Runs one step. If its service fails, first updates the tables that must not wait for it."""
    try:
        return step.run(home, options)
    except step.outage:
        run_tables(home, step.despite_outage, options)
        raise


def run_tables(home: Home, tables: Sequence[TableSpec], options: Options) -> dict[str, Summary]:
    """Runs the steps of these tables in order, and gives each table's counts."""
    return {step.table.name: run_step(home, step, options) for step in STEPS if step.table in tables}


def run_core(
    home: Home,
    files: Sequence[Path] = (),
    *,
    scope: Scope = EVERYTHING,
    replace: bool = False,
    upgrade: bool = False,
) -> dict[str, Summary]:
    """From import through lessons."""
    tables = [step.table for step in STEPS if step.group != Group.REVIEW]
    return run_tables(home, tables, Options(files=files, scope=scope, replace=replace, upgrade=upgrade))


def derive(
    home: Home, scope: Scope = EVERYTHING, *, upgrade: bool = False, call_model: bool = True
) -> dict[str, Summary]:
    """The core steps that follow from stored decisions and prices."""
    tables = [step.table for step in STEPS if step.group in (Group.OUTCOMES, Group.MEMORY)]
    return run_tables(home, tables, Options(scope=scope, upgrade=upgrade, call_model=call_model))


def prepare_ticker(home: Home, ticker: str) -> None:
    """Before a new pick: resolves what is pending for the ticker, and gets its recent prices."""
    run_core(home, scope=Scope((ticker,)))
    require_prices(home, ticker)


def require_prices(home: Home, *tickers: str) -> None:
    """Raises DataFeedError if one of the tickers has no stored prices, or failed to load."""
    store = PriceStore(home)
    for ticker in tickers:
        if ticker in store.errors or ticker not in store.last_days():
            cause = store.errors.get(ticker, f"{home.settings.prices.source} has no prices for {ticker}")
            raise DataFeedError(f"{cause.rstrip('.')}. No return is made up: what needs them stays pending.")


def refresh_site(home: Home) -> None:
    """The site and the tables that only it waits for. No service is called."""
    tables = [step.table for step in STEPS if step.group == Group.REVIEW and not step.weekly]
    run_tables(as_it_stands(home), tables, Options())


def refresh_findings(home: Home) -> None:
    """From import through findings. It writes no reflection, and so leaves the log as it is."""
    tables = [step.table for step in STEPS if step.group in (Group.INPUTS, Group.OUTCOMES)]
    run_tables(home, [*tables, FINDINGS], Options())
