"""The assets from import through lessons. Each calls one step and reports its counts."""

import dagster as dg
from pydantic import Field

from reflection_assets.decisions.step import update_decisions
from reflection_assets.defs.presentation import declared, described
from reflection_assets.defs.resource import HomeResource, Narrowed
from reflection_assets.home import Home
from reflection_assets.lessons.step import update_lesson_events, update_lessons
from reflection_assets.llm.budget import spent_total
from reflection_assets.operations.pipeline import get_prices, write_reflections
from reflection_assets.outcomes.contexts.step import update_contexts
from reflection_assets.outcomes.returns.step import update_returns
from reflection_assets.storage.schemas.decisions import DECISION_ENTRIES
from reflection_assets.storage.schemas.lessons import LESSON_EVENTS, LESSONS
from reflection_assets.storage.schemas.market import MARKET_CONTEXTS, PRICE_HISTORIES, REALIZED_RETURNS
from reflection_assets.storage.schemas.reflections import REFLECTIONS
from reflection_assets.storage.tables import Summary


class ImportConfig(dg.Config):
    files: list[str] = Field([], description="Files of picks to import, besides the log and the inbox.")
    replace: bool = Field(False, description="Lets other content win over a stored decision with its key.")


class PriceConfig(Narrowed):
    refresh: bool = Field(False, description="Gets whole histories again, to pick up corrections.")


class ReflectionConfig(Narrowed):
    upgrade: bool = Field(False, description="Also asks Claude about rule-based reflections.")


@dg.asset(**declared(DECISION_ENTRIES, "inputs"))
def decision_entries(
    context: dg.AssetExecutionContext, config: ImportConfig, reflection_home: HomeResource
) -> dg.MaterializeResult:
    with reflection_home.working(context.log) as home:
        summary = update_decisions(home, [home.path(file) for file in config.files], replace=config.replace)
        return dg.MaterializeResult(metadata=described(home, DECISION_ENTRIES, summary))


@dg.asset(**declared(PRICE_HISTORIES, "inputs"), deps=[decision_entries])
def price_histories(
    context: dg.AssetExecutionContext, config: PriceConfig, reflection_home: HomeResource
) -> dg.MaterializeResult:
    with reflection_home.working(context.log) as home:
        summary = get_prices(home, config.scope(), refresh=config.refresh)
        return dg.MaterializeResult(metadata=described(home, PRICE_HISTORIES, summary))


@dg.asset(**declared(REALIZED_RETURNS, "outcomes"), deps=[decision_entries, price_histories])
def realized_returns(
    context: dg.AssetExecutionContext, reflection_home: HomeResource
) -> dg.MaterializeResult:
    with reflection_home.working(context.log) as home:
        return dg.MaterializeResult(metadata=described(home, REALIZED_RETURNS, update_returns(home)))


@dg.asset(**declared(MARKET_CONTEXTS, "outcomes"), deps=[decision_entries, price_histories])
def market_contexts(context: dg.AssetExecutionContext, reflection_home: HomeResource) -> dg.MaterializeResult:
    with reflection_home.working(context.log) as home:
        return dg.MaterializeResult(metadata=described(home, MARKET_CONTEXTS, update_contexts(home)))


@dg.asset(**declared(REFLECTIONS, "memory"), deps=[realized_returns, market_contexts])
def reflections(
    context: dg.AssetExecutionContext, config: ReflectionConfig, reflection_home: HomeResource
) -> dg.MaterializeResult:
    with reflection_home.working(context.log) as home:
        return dg.MaterializeResult(metadata=described(home, REFLECTIONS, reflect(home, config)))


def reflect(home: Home, config: ReflectionConfig) -> Summary:
    summary = write_reflections(home, config.scope(), upgrade=config.upgrade)
    return summary | {"total_spend_usd": spent_total(home)}


@dg.asset(**declared(LESSON_EVENTS, "memory"), deps=[reflections])
def lesson_events(context: dg.AssetExecutionContext, reflection_home: HomeResource) -> dg.MaterializeResult:
    with reflection_home.working(context.log) as home:
        return dg.MaterializeResult(metadata=described(home, LESSON_EVENTS, update_lesson_events(home)))


@dg.asset(**declared(LESSONS, "memory"), deps=[lesson_events])
def lessons(context: dg.AssetExecutionContext, reflection_home: HomeResource) -> dg.MaterializeResult:
    with reflection_home.working(context.log) as home:
        return dg.MaterializeResult(metadata=described(home, LESSONS, update_lessons(home)))


CORE_ASSETS = [
    decision_entries,
    price_histories,
    realized_returns,
    market_contexts,
    reflections,
    lesson_events,
    lessons,
]
