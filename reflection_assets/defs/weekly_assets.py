"""The assets that are partitioned by week."""

import warnings
from dataclasses import replace
from datetime import date

import dagster as dg

from reflection_assets.defs.assets import asset_of
from reflection_assets.defs.automation import CATCH_UP_TAG
from reflection_assets.defs.presentation import described_week
from reflection_assets.domain.wording import count
from reflection_assets.home import Home
from reflection_assets.pipeline.due import first_week
from reflection_assets.pipeline.runs import run_step
from reflection_assets.pipeline.steps import Options, Step, Weekly
from reflection_assets.reports.weekly.step import stale_weeks
from reflection_assets.reports.weeks import WEEK, last_finished_week, week_start_of, weeks_between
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
        asked = [date.fromisoformat(key) for key in context.partition_keys]
        weeks = asked
        if missed_from := context.run.tags.get(CATCH_UP_TAG):
            stale = [week for week in stale_weeks(home) if week <= asked[-1]]
            weeks = sorted({*stale, *weeks_between(date.fromisoformat(missed_from), asked[-1])})
        first = first_week(home)
        if len(weeks) > 1:  # "all partitions" must not fill logs/ with the years before the first pick
            weeks = [week for week in weeks if first and week >= first]
        summary = run_step(home, step, replace(options, weeks=weeks))
        table = home.warehouse.table(step.table)
        folder = home.path(weekly.folder(home))
        rows = {row["week_start"]: row for row in table.read().to_pylist()}
        for week in sorted(rows.keys() & {*weeks}):
            shown = described_week(rows[week], folder)
            if week in asked:
                context.add_asset_metadata(shown, partition_key=str(week))
            else:
                context.log_event(
                    dg.AssetMaterialization(step.table.name, metadata=shown, partition=str(week))
                )
        if unreported := [week for week in asked if week not in rows]:
            context.log.warning(
                f"No report on {count(len(unreported), 'week')}. {_why_none(unreported[0], first)}"
            )
        for week in unreported:
            # The asset's page shows its newest event, so the last one repeats the latest report.
            latest = described_week(rows[max(rows)], folder) if rows and week == asked[-1] else {}
            kept = {name: latest[name] for name in latest.keys() & {"report", "page"}}
            context.add_asset_metadata({"note": _why_none(week, first), **kept}, partition_key=str(week))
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


def _why_none(week: date, first: date | None) -> str:
    if first is None:
        return "No pick is stored yet, so there is no report."
    if week < first:
        return f"The week of {week} lies before the first pick, in the week of {first}, so it has no report."
    return f"The week of {week} is not over yet, so it has no report."
