"""The weekly assets, and the evidence on what helps."""

import warnings
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from datetime import date
from typing import Any

import dagster as dg
from pydantic import Field

from reflection_assets.defs.presentation import declared, described
from reflection_assets.defs.resource import HomeResource
from reflection_assets.home import Home
from reflection_assets.review.memory_evaluation import update_memory_evaluations
from reflection_assets.review.prompt_evaluation import update_prompt_evaluations
from reflection_assets.review.scorecards import update_scorecards
from reflection_assets.review.weekly import update_weekly_reports
from reflection_assets.review.weeks import week_start_of
from reflection_assets.warehouse.incremental import Summary
from reflection_assets.warehouse.schemas.decisions import DECISION_ENTRIES
from reflection_assets.warehouse.schemas.review import (
    MEMORY_EVALUATIONS,
    PROMPT_EVALUATIONS,
    SCORECARDS,
    WEEKLY_REPORTS,
)
from reflection_assets.warehouse.schemas.spec import TableSpec

# Early enough that picks imported while the UI is running find their weeks already there.
_FIRST_YEAR = 2000
_REPORT_SWITCH = "weekly_reflection_enabled"
_EVALUATION_SWITCH = "prompt_meta_reflection_enabled"


class ReportConfig(dg.Config):
    full: bool = Field(
        False, description="Gives every week the HTML page and the model's prose, which costs money."
    )


@dg.asset(**declared(SCORECARDS, "review"), deps=["realized_returns", "market_contexts"])
def scorecards(context: dg.AssetExecutionContext, reflection_home: HomeResource) -> dg.MaterializeResult:
    with reflection_home.working(context.log) as home:
        return dg.MaterializeResult(metadata=described(home, SCORECARDS, update_scorecards(home)))


@dg.asset(**declared(MEMORY_EVALUATIONS, "review"), deps=["lessons"])
def memory_evaluations(
    context: dg.AssetExecutionContext, reflection_home: HomeResource
) -> dg.MaterializeResult:
    with reflection_home.working(context.log) as home:
        return dg.MaterializeResult(
            metadata=described(home, MEMORY_EVALUATIONS, update_memory_evaluations(home))
        )


@contextmanager
def _without_beta_warning() -> Iterator[None]:
    """`backfill_policy` is marked beta, which a user can do nothing about."""
    with warnings.catch_warnings():
        warnings.simplefilter("ignore", dg.BetaWarning)
        yield


def weekly_partitions(home: Home) -> dg.TimeWindowPartitionsDefinition:
    first_year = min(
        [_FIRST_YEAR, *(int(part[-4:]) for part in home.warehouse.table(DECISION_ENTRIES).parts())]
    )
    return dg.WeeklyPartitionsDefinition(
        start_date=str(week_start_of(date(first_year, 1, 1), home.settings)),
        day_offset=(home.settings.review_agent.weekly_reflection_day + 1) % 7,  # Dagster counts from Sunday
        timezone=home.settings.timezone,
    )


@_without_beta_warning()
def weekly_assets(weeks: dg.TimeWindowPartitionsDefinition) -> list[dg.AssetsDefinition]:
    in_one_run: dict[str, Any] = {"partitions_def": weeks, "backfill_policy": dg.BackfillPolicy.single_run()}

    @dg.asset(**declared(WEEKLY_REPORTS, "review", _REPORT_SWITCH), **in_one_run, deps=["lessons"])
    def weekly_reports(
        context: dg.AssetExecutionContext, config: ReportConfig, reflection_home: HomeResource
    ) -> dg.MaterializeResult:
        with reflection_home.working(context.log) as home:
            return _if_on(
                context,
                home,
                WEEKLY_REPORTS,
                _REPORT_SWITCH,
                lambda asked: update_weekly_reports(home, asked, full=config.full),
            )

    @dg.asset(
        **declared(PROMPT_EVALUATIONS, "review", _EVALUATION_SWITCH), **in_one_run, deps=[weekly_reports]
    )
    def prompt_evaluations(
        context: dg.AssetExecutionContext, reflection_home: HomeResource
    ) -> dg.MaterializeResult:
        with reflection_home.working(context.log) as home:
            return _if_on(
                context,
                home,
                PROMPT_EVALUATIONS,
                _EVALUATION_SWITCH,
                lambda asked: update_prompt_evaluations(home, asked),
            )

    return [weekly_reports, prompt_evaluations]


def _if_on(
    context: dg.AssetExecutionContext,
    home: Home,
    spec: TableSpec,
    switch: str,
    update: Callable[[list[date]], Summary],
) -> dg.MaterializeResult:
    if not getattr(home.settings.review_agent, switch):
        return dg.MaterializeResult(metadata={"off": f"Set review_agent.{switch}: true in config.yaml."})
    keys = context.partition_keys
    metadata = described(home, spec, update([date.fromisoformat(key) for key in keys]))
    if len(keys) > 1:
        # A range run copies one metadata to all its weeks, and no week may show a later one's figures.
        metadata = {name: metadata[name] for name in ("weeks", "written", "dagster/row_count", "path")}
        metadata["reports"] = "Each week's markdown is under logs/. Materialize one week to read it here."
    else:
        metadata.pop("preview", None)
    return dg.MaterializeResult(metadata=metadata)
