"""The weekly schedule, and the tags by which a run covers weeks."""

from contextlib import suppress
from datetime import date
from enum import StrEnum

import dagster as dg

from reflection_assets.defs.naming import WEEKLY_JOB, Naming
from reflection_assets.errors import ReflectionError
from reflection_assets.home import Home
from reflection_assets.reports.weeks import WEEK, last_finished_week, week_start_of

CATCH_UP_TAG = "reflection_assets/catch_up"


class CatchUp(StrEnum):
    """The earlier weeks that a run of one week takes in as well, if they are missing or changed.

    They are named in a tag, since Dagster would plan every asset of the job for each week of a range.
    """

    EVERY_WEEK = "every week"  # from the first decision on
    ACTIVE_WEEKS = "active weeks"  # from the first decision to the last decision or result


def week_range_tags(first: date, last: date) -> dict[str, str]:
    """Return the tags that make a run cover these weeks, both included."""
    if first == last:
        return {"dagster/partition": str(last)}
    return {"dagster/asset_partition_range_start": str(first), "dagster/asset_partition_range_end": str(last)}


def weekly_schedule(naming: Naming, home: Home) -> dg.ScheduleDefinition:
    """Return the schedule that fires on the home's weekly day and hour."""
    review = home.settings.review_agent

    @dg.schedule(
        name=naming.of("weekly_review_schedule"),
        job_name=naming.of(WEEKLY_JOB),
        required_resource_keys={naming.resource},
        cron_schedule=f"0 {review.weekly_reflection_hour} * * {(review.weekly_reflection_day + 1) % 7}",
        execution_timezone=home.settings.timezone,
        default_status=dg.DefaultScheduleStatus.RUNNING,
    )
    def weekly_review_schedule(context: dg.ScheduleEvaluationContext) -> dg.RunRequest:
        """Brings every asset up to date, then reports on the week just ended and on any that were missed."""
        opened = home
        with suppress(ReflectionError):  # the run then fails with that cause, and someone is told
            opened = naming.home_in(context).open()
        ended = week_start_of(context.scheduled_execution_time.date(), opened.settings) - WEEK
        if opened.as_of:
            ended = min(ended, last_finished_week(opened))
        return dg.RunRequest(tags=week_range_tags(ended, ended) | {CATCH_UP_TAG: CatchUp.EVERY_WEEK.value})

    return weekly_review_schedule
