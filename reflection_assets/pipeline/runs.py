"""Runs steps in this process, without Dagster."""

from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import Any

from reflection_assets.decisions.step import ledger_is_behind, update_decisions
from reflection_assets.errors import DataFeedError
from reflection_assets.home import Home, Scope
from reflection_assets.outcomes.rewind import as_it_stands
from reflection_assets.pipeline.steps import PRICES, STEPS
from reflection_assets.prices.store import PriceStore
from reflection_assets.reference.actions import actions_of
from reflection_assets.runner import Group, Options, Step, run_step
from reflection_assets.storage.schemas.findings import FINDINGS
from reflection_assets.storage.tables import Summary

_CORE = [step for step in STEPS if step.group not in (Group.REVIEW, Group.DELIVERY)]
THROUGH_FINDINGS = STEPS[: [step.name for step in STEPS].index(FINDINGS.name) + 1]  # these pay no model
DERIVED = [step for step in _CORE if step.group != Group.INPUTS]  # these follow from decisions and prices


def run_steps(home: Home, steps: Iterable[Step], **asked: Any) -> dict[str, Summary]:
    """Run the steps in order with these `Options`, and return each one's counts.

    If a service is down, the later steps still run, so that each pick says why it waits. The failure is
    raised after them.
    """
    summaries = {}
    outages = []
    for step in steps:
        try:
            summaries[step.name] = run_step(home, step, Options(**asked))
        except step.outage as error:
            outages.append(error)
        if step is PRICES and ledger_is_behind(home):
            update_decisions(home)
    if outages:
        raise outages[0]
    return summaries


def run_core(home: Home, files: Sequence[Path] = (), **asked: Any) -> dict[str, Summary]:
    """Run the steps from import through lessons."""
    return run_steps(home, _CORE, files=files, **asked)


def derive(home: Home) -> None:
    """Bring returns, findings and lessons up to the stored decisions and prices. No service is called."""
    run_steps(home, DERIVED, call_model=False)


def prepare_ticker(home: Home, ticker: str) -> None:
    """Before a new pick, resolve what is pending for the ticker, and get its recent prices."""
    run_core(home, scope=Scope((ticker,)))
    require_prices(home, ticker)


def require_prices(home: Home, *tickers: str) -> None:
    """Raise DataFeedError if one of the tickers has no stored prices, or failed to load."""
    store = PriceStore(home)
    for ticker in tickers:
        if all(
            name in store.errors or name not in store.last_days()
            for name in actions_of(home).names_of(ticker)
        ):
            cause = store.errors.get(ticker, f"{home.settings.prices.source} has no prices for {ticker}")
            raise DataFeedError(f"{cause.rstrip('.')}. No return is made up: what needs them stays pending.")


def refresh_site(home: Home) -> None:
    """Bring the site and the tables that only it reads up to date. No service is called."""
    steps = [step for step in STEPS if step.group == Group.REVIEW and not step.weekly_switch]
    run_steps(as_it_stands(home), steps)
