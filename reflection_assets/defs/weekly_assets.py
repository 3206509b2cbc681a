"""The assets that are partitioned by week."""

import warnings
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from datetime import date
from typing import Any

import dagster as dg
from pydantic import Field

from reflection_assets.defs.presentation import declared, described_week
from reflection_assets.defs.resource import HomeResource
from reflection_assets.home import Home
from reflection_assets.operations.due import first_week
from reflection_assets.review.prompts.step import update_prompt_evaluations
from reflection_assets.review.weekly.step import REPORT_FOLDER, update_weekly_reports
from reflection_assets.review.weeks import WEEK, last_finished_week, week_start_of
from reflection_assets.storage.schemas.review import PROMPT_EVALUATIONS, WEEKLY_REPORTS
from reflection_assets.storage.schemas.spec import TableSpec
from reflection_assets.storage.tables import Summary

# The UI and each worker load the weeks once, so the list must already hold those of a later import.
_FIRST_DAY = date(2000, 1, 1)
_SWITCHES = {
    WEEKLY_REPORTS.name: "weekly_reflection_enabled",
    PROMPT_EVALUATIONS.name: "prompt_meta_reflection_enabled",
}


class ReportConfig(dg.Config):
    full: bool = Field(
        False, description="Gives every week the HTML page and the model's prose, which costs money."
    )


@contextmanager
def _without_beta_warning() -> Iterator[None]:
    """`backfill_policy` is marked beta, which a user can do nothing about."""
    with warnings.catch_warnings():
        warnings.simplefilter("ignore", dg.BetaWarning)
        yield


def weekly_partitions(home: Home) -> dg.TimeWindowPartitionsDefinition:
    """A home whose clock stands still, such as the demo's, lists only the weeks from its first pick."""
    last, stands_still = last_finished_week(home), home.as_of == home.now()
    first = min(first_week(home) or last, last)
    if not stands_still or home.settings.execution.executor == "celery":
        first = min(first, week_start_of(_FIRST_DAY, home.settings))
    return dg.WeeklyPartitionsDefinition(
        start_date=str(first),
        end_date=str(last + WEEK) if stands_still else None,
        day_offset=(home.settings.review_agent.weekly_reflection_day + 1) % 7,  # Dagster counts from Sunday
        timezone=home.settings.timezone,
    )


@_without_beta_warning()
def weekly_assets(weeks: dg.TimeWindowPartitionsDefinition) -> list[dg.AssetsDefinition]:
    def weekly(spec: TableSpec) -> dict[str, Any]:
        in_one_run = {"partitions_def": weeks, "backfill_policy": dg.BackfillPolicy.single_run()}
        return declared(spec, "review", _SWITCHES[spec.name]) | in_one_run

    @dg.asset(**weekly(WEEKLY_REPORTS), deps=["lessons"])
    def weekly_reports(
        context: dg.AssetExecutionContext, config: ReportConfig, reflection_home: HomeResource
    ) -> dg.MaterializeResult:
        with reflection_home.working(context.log) as home:
            return _if_on(
                context,
                home,
                WEEKLY_REPORTS,
                REPORT_FOLDER,
                lambda asked: update_weekly_reports(home, asked, full=config.full),
            )

    @dg.asset(**weekly(PROMPT_EVALUATIONS), deps=[weekly_reports])
    def prompt_evaluations(
        context: dg.AssetExecutionContext, reflection_home: HomeResource
    ) -> dg.MaterializeResult:
        with reflection_home.working(context.log) as home:
            return _if_on(
                context,
                home,
                PROMPT_EVALUATIONS,
                home.settings.review_agent.prompt_optimization_dir,
                lambda asked: update_prompt_evaluations(home, asked),
            )

    return [weekly_reports, prompt_evaluations]


def _if_on(
    context: dg.AssetExecutionContext,
    home: Home,
    spec: TableSpec,
    folder: str,
    update: Callable[[list[date]], Summary],
) -> dg.MaterializeResult:
    switch = _SWITCHES[spec.name]
    if not getattr(home.settings.review_agent, switch):
        return dg.MaterializeResult(metadata={"off": f"Set review_agent.{switch}: true in config.yaml."})
    weeks, first = [date.fromisoformat(key) for key in context.partition_keys], first_week(home)
    if len(weeks) > 1:  # "all partitions" must not fill logs/ with the years before the first pick
        weeks = [week for week in weeks if first and week >= first]
    summary = update(weeks)
    table = home.warehouse.table(spec)
    rows = {row["week_start"]: row for row in table.read().to_pylist()}
    for week in rows.keys() & weeks:
        context.add_asset_metadata(described_week(rows[week], home.path(folder)), partition_key=str(week))
    # This is copied to every week of a range, so it holds no figure of any one.
    return dg.MaterializeResult(
        metadata={
            "weeks": summary["weeks"],
            "written": summary["written"],
            "dagster/row_count": summary["rows"],
            "path": dg.MetadataValue.path(table.folder),
        }
    )
