"""The sensor for new work, and the weekly schedule."""

import json
import time
from datetime import date

import dagster as dg

from reflection_assets.defs.resource import HomeResource
from reflection_assets.errors import ReflectionError
from reflection_assets.home import Home
from reflection_assets.operations.due import Work, pause_after, work_due
from reflection_assets.review.weeks import WEEK, week_start_of
from reflection_assets.warehouse.schemas.review import PROMPT_EVALUATIONS, WEEKLY_REPORTS

REFRESH_JOB = "refresh"
WEEKLY_JOB = "weekly_review"
_REQUEST_TAG = "reflection_assets/request"
_PRESUMED_DEAD_SECONDS = 300
_RETRY = Work("the last run failed", "retry")


def week_range_tags(first: date, last: date) -> dict[str, str]:
    if first == last:
        return {"dagster/partition": str(last)}
    return {"dagster/asset_partition_range_start": str(first), "dagster/asset_partition_range_end": str(last)}


@dg.sensor(job_name=REFRESH_JOB, minimum_interval_seconds=15, default_status=dg.DefaultSensorStatus.RUNNING)
def pending_picks(
    context: dg.SensorEvaluationContext, reflection_home: HomeResource
) -> dg.RunRequest | dg.SkipReason:
    """Starts one run when picks are new or a window has closed, and tries again with back-off."""
    last = json.loads(context.cursor or "{}")
    try:
        home = reflection_home.open()
        runs = (
            context.instance.get_run_records(dg.RunsFilter(tags={_REQUEST_TAG: last["key"]}), limit=1)
            if last
            else []
        )
        run = runs[0] if runs else None
        # A run that was killed outright stays "started" for ever. A live one holds a lock.
        waited = time.time() - (run.update_timestamp.timestamp() if run else last.get("at", 0))
        if home.warehouse.is_busy() or (
            run and not run.dagster_run.is_finished and waited < _PRESUMED_DEAD_SECONDS
        ):
            return dg.SkipReason("A run is under way.")
        failed = run and run.dagster_run.status not in (
            dg.DagsterRunStatus.SUCCESS,
            dg.DagsterRunStatus.CANCELED,
        )
        work = work_due(home) or (_RETRY if failed else None)
    except ReflectionError as error:
        raise dg.Failure(str(error)) from None
    if work is None:
        context.update_cursor(None)
        return dg.SkipReason("Nothing is new, and no window has closed.")
    attempts = last["attempts"] if failed or last.get("token") == work.token else 0
    if attempts and (left := pause_after(attempts) - waited) > 0:
        return dg.SkipReason(f"Trying again in {left:.0f} s: {work.reason}.")
    key = str(time.time_ns())  # a used run key is never run again, so each attempt has its own
    context.update_cursor(
        json.dumps({"key": key, "token": work.token, "attempts": attempts + 1, "at": time.time()})
    )
    return dg.RunRequest(run_key=key, tags={_REQUEST_TAG: key, "reason": work.reason})


def weekly_schedule(home: Home) -> dg.ScheduleDefinition:
    review = home.settings.review_agent

    @dg.schedule(
        job_name=WEEKLY_JOB,
        cron_schedule=f"0 {review.weekly_reflection_hour} * * {(review.weekly_reflection_day + 1) % 7}",
        execution_timezone=home.settings.timezone,
        default_status=dg.DefaultScheduleStatus.RUNNING,
    )
    def weekly_review_schedule(
        context: dg.ScheduleEvaluationContext, reflection_home: HomeResource
    ) -> list[dg.RunRequest]:
        """Brings every asset up to date, then reports on the week just ended and on any that were missed."""
        current = reflection_home.open()
        ended = week_start_of(context.scheduled_execution_time.date(), current.settings) - WEEK
        reported = [
            week
            for spec in (WEEKLY_REPORTS, PROMPT_EVALUATIONS)
            for week in current.warehouse.table(spec).read(["week_start"])[0].to_pylist()
        ]
        first = week_start_of(max(reported), current.settings) + WEEK if reported else ended
        # The week just ended gets a run of its own, so that its report shows on the asset's page.
        ranges = [(first, ended - WEEK)] * (first < ended) + [(ended, ended)]
        return [
            dg.RunRequest(run_key=f"{start}/{end}", tags=week_range_tags(start, end)) for start, end in ranges
        ]

    return weekly_review_schedule
