"""The assets that are partitioned by week."""

import warnings
from dataclasses import replace
from datetime import date

import dagster as dg

from reflection_assets.defs.assets import asset_of
from reflection_assets.defs.presentation import described_week
from reflection_assets.home import Home
from reflection_assets.operations.due import first_week
from reflection_assets.operations.pipeline import run_step
from reflection_assets.operations.steps import Options, Step, Weekly
from reflection_assets.review.weeks import WEEK, last_finished_week, week_start_of
from reflection_assets.storage.tables import Summary

# The UI and each worker load the weeks once, so the list must already hold those of a later import.
_FIRST_DAY = date(2000, 1, 1)


def weekly_partitions(home: Home) -> dg.TimeWindowPartitionsDefinition:
    """A home whose clock stands still, such as the demo's, lists only the weeks from its first pick."""
    stands_still = home.as_of == home.now()
    last = last_finished_week(home)
    first = min(first_week(home) or last, last)
    if not stands_still or home.settings.execution.executor == "celery":
        first = min(first, week_start_of(_FIRST_DAY, home.settings))
    return dg.WeeklyPartitionsDefinition(
        start_date=str(first),
        end_date=str(last + WEEK) if stands_still else None,
        day_offset=(home.settings.review_agent.weekly_reflection_day + 1) % 7,  # Dagster counts from Sunday
        timezone=home.settings.timezone,
    )


def weekly_asset(step: Step, weekly: Weekly, partitions: dg.PartitionsDefinition) -> dg.AssetsDefinition:
    """An asset that does a whole range of weeks in one run."""

    def update(context: dg.AssetExecutionContext, home: Home, options: Options) -> Summary:
        if not getattr(home.settings.review_agent, weekly.switch):
            return {"off": f"Set review_agent.{weekly.switch}: true in config.yaml."}
        weeks = [date.fromisoformat(key) for key in context.partition_keys]
        if len(weeks) > 1:  # "all partitions" must not fill logs/ with the years before the first pick
            first = first_week(home)
            weeks = [week for week in weeks if first and week >= first]
        summary = run_step(home, step, replace(options, weeks=weeks))
        table = home.warehouse.table(step.table)
        for row in table.read().to_pylist():
            if row["week_start"] in weeks:
                shown = described_week(row, home.path(weekly.folder(home)))
                context.add_asset_metadata(shown, partition_key=str(row["week_start"]))
        # This is copied to every week of a range, so it holds no figure of any one.
        return {
            "weeks": summary["weeks"],
            "written": summary["written"],
            "dagster/row_count": summary["rows"],
            "path": dg.MetadataValue.path(table.folder),
        }

    with warnings.catch_warnings(action="ignore", category=dg.BetaWarning):  # which no user can act on
        in_one_run = dg.BackfillPolicy.single_run()
        return asset_of(step, update, partitions_def=partitions, backfill_policy=in_one_run)
