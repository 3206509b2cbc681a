"""The assets that are partitioned by week."""

import warnings
from dataclasses import replace
from datetime import date

import dagster as dg

from reflection_assets.config.settings import Settings
from reflection_assets.defs.assets import step_assets
from reflection_assets.defs.naming import Naming
from reflection_assets.defs.presentation import described_week
from reflection_assets.defs.schedule import CATCH_UP_TAG, CatchUp
from reflection_assets.home import Home
from reflection_assets.pipeline.due import first_week, weekly_steps
from reflection_assets.reports.weeks import WEEK, last_finished_week, week_start_of, weeks_between
from reflection_assets.runner import Options, Step, run_step
from reflection_assets.storage.tables import Summary

# Each Celery worker loads the weeks once, so its list must already hold those of a later import.
_FIRST_DAY = date(2000, 1, 1)


def weekly_partitions(home: Home) -> dg.TimeWindowPartitionsDefinition:
    """Return the weeks that the UI lists, from that of the first pick on."""
    stands_still = home.as_of == home.now()
    last = last_finished_week(home)
    first = min(first_week(home) or last, last)
    if home.settings.execution.executor == "celery":
        first = min(first, week_start_of(_FIRST_DAY, home.settings))
    return dg.WeeklyPartitionsDefinition(
        start_date=str(first),
        end_date=str(last + WEEK) if stands_still else None,
        day_offset=(home.settings.review_agent.weekly_reflection_day + 1) % 7,  # Dagster counts from Sunday
        timezone=home.settings.timezone,
    )


def weekly_asset(
    naming: Naming, settings: Settings, step: Step, partitions: dg.PartitionsDefinition
) -> dg.AssetsDefinition:
    """Return the asset of a weekly step. One run does a whole range of weeks."""

    def update(context: dg.AssetExecutionContext, home: Home, options: Options) -> Summary:
        if step not in weekly_steps(home):
            return {"off": f"Set review_agent.{step.weekly_switch}: true in config.yaml."}
        asked = [date.fromisoformat(key) for key in context.partition_keys]
        first = first_week(home)
        weeks = _weeks_to_report(asked, first, context.run.tags.get(CATCH_UP_TAG))
        summary = run_step(home, step, replace(options, weeks=weeks))
        folder = home.path(summary["folder"])
        rows = {row["week_start"]: row for row in home.warehouse.table(step.writes[0]).read().to_pylist()}
        for week in sorted({*map(date.fromisoformat, summary["weeks_written"])} - {*asked}):
            shown = described_week(home, rows[week], folder)
            context.log_event(
                dg.AssetMaterialization(naming.key(step.name), metadata=shown, partition=str(week))
            )
        for week in sorted(asked, key=lambda week: week not in rows):
            if week in rows:
                shown = described_week(home, rows[week], folder)
            else:
                shown = {"note": _why_none(week, first, home)}
                if rows and week == asked[-1]:
                    # The asset's page shows its newest event, so that one repeats the latest report.
                    latest = described_week(home, rows[max(rows)], folder)
                    shown |= {name: latest[name] for name in latest.keys() & {"report", "page"}}
            context.add_asset_metadata(shown, naming.key(step.name), partition_key=str(week))
        # This is copied to every week of a range, so it holds no figure of any one.
        return {"written": summary["written"]}

    with warnings.catch_warnings(action="ignore", category=dg.BetaWarning):  # which no user can act on
        in_one_run = dg.BackfillPolicy.single_run()
        return step_assets(
            naming, settings, step, update, partitions_def=partitions, backfill_policy=in_one_run
        )


def _weeks_to_report(asked: list[date], first: date | None, catch_up: str | None) -> list[date] | None:
    """Return the weeks that a run covers, from its partitions and its tag. None leaves it to the step."""
    if catch_up == CatchUp.ACTIVE_WEEKS:
        return None
    if catch_up:
        return weeks_between(min(first or asked[-1], asked[-1]), asked[-1])
    if len(asked) > 1:  # "all partitions" must not fill logs/ with the years before the first pick
        return [week for week in asked if first and week >= first]
    return asked


def _why_none(week: date, first: date | None, home: Home) -> str:
    """Say why a week that was asked for has no report."""
    if first is None:
        return "No pick is stored yet, so there is no report."
    if week < first:
        return f"The week of {week} lies before the first pick, in the week of {first}, so it has no report."
    if week <= last_finished_week(home):
        return f"Nothing was decided or closed in the week of {week}, so `run` wrote no report."
    return f"The week of {week} is not over yet, so it has no report."
