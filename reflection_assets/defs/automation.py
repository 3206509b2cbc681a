"""The sensor for new work, and the weekly schedule."""

import json
import time
from dataclasses import asdict, dataclass
from datetime import date
from enum import StrEnum

import dagster as dg

from reflection_assets.defs.resource import HomeResource
from reflection_assets.errors import ReflectionError
from reflection_assets.home import Home
from reflection_assets.pipeline.due import Work, pause_after, work_due
from reflection_assets.reports.weeks import WEEK, last_finished_week, week_start_of

REFRESH_JOB = "refresh"
WEEKLY_JOB = "weekly_review"
CATCH_UP_TAG = "reflection_assets/catch_up"
_REQUEST_TAG = "reflection_assets/request"
_PRESUMED_DEAD_SECONDS = 300
_RETRY = Work("the last run failed", "retry", is_left_over=True)


class CatchUp(StrEnum):
    """The earlier weeks that a run of one week takes in as well, if they are missing or changed.

    They are named in a tag, since Dagster would plan every asset of the job for each week of a range.
    """

    EVERY_WEEK = "every week"  # from the first decision on
    ACTIVE_WEEKS = "active weeks"  # from the first decision to the last decision or result


@dataclass(frozen=True)
class _Request:
    """The sensor's cursor: the run that it last asked for."""

    key: str = ""
    token: str = ""  # of the work that the run was for
    attempts: int = 0  # at that work
    at: float = 0


def week_range_tags(first: date, last: date) -> dict[str, str]:
    """Return the tags that make a run cover these weeks, both included."""
    if first == last:
        return {"dagster/partition": str(last)}
    return {"dagster/asset_partition_range_start": str(first), "dagster/asset_partition_range_end": str(last)}


@dg.sensor(job_name=REFRESH_JOB, minimum_interval_seconds=15, default_status=dg.DefaultSensorStatus.RUNNING)
def pending_picks(
    context: dg.SensorEvaluationContext, reflection_home: HomeResource
) -> dg.RunRequest | dg.SkipReason:
    """Starts one run when picks are new or a window has closed, and tries again with back-off."""
    last = _Request(**json.loads(context.cursor or "{}"))
    try:
        home = reflection_home.open()
        run = _run_of(context.instance, last)
        waited = time.time() - _last_sign_of_life(context.instance, run, last)
        if home.warehouse.is_busy() or (run and _is_under_way(run, waited)):
            return dg.SkipReason("A run is under way.")
        failed = run and run.status not in (dg.DagsterRunStatus.SUCCESS, dg.DagsterRunStatus.CANCELED)
        work = work_due(home) or (_RETRY if failed else None)
    except ReflectionError as error:
        raise dg.Failure(str(error)) from None
    if work is None:
        context.update_cursor(None)
        return dg.SkipReason("Nothing is new, and no window has closed.")
    is_undone = failed or work.is_left_over or last.token == work.token
    attempts = last.attempts if is_undone else 0
    if attempts and waited < pause_after(attempts):
        return dg.SkipReason(f"Trying again in {pause_after(attempts) - waited:.0f} s: {work.reason}.")
    key = str(time.time_ns())  # a used run key is never run again, so each attempt has its own
    request = _Request(key=key, token=work.token, attempts=attempts + 1, at=time.time())
    context.update_cursor(json.dumps(asdict(request)))
    return dg.RunRequest(run_key=key, tags={_REQUEST_TAG: key, "reason": work.reason})


def _run_of(instance: dg.DagsterInstance, request: _Request) -> dg.DagsterRun | None:
    """Return the run that the sensor's request started, if there is one yet."""
    runs = instance.get_runs(dg.RunsFilter(tags={_REQUEST_TAG: request.key}), limit=1) if request.key else []
    return runs[0] if runs else None


def _last_sign_of_life(instance: dg.DagsterInstance, run: dg.DagsterRun | None, request: _Request) -> float:
    """Return the time of the run's last event, or else of the request."""
    events = instance.get_records_for_run(run.run_id, limit=1, ascending=False).records if run else []
    return events[0].timestamp if events else request.at


def _is_under_way(run: dg.DagsterRun, waited: float) -> bool:
    """Return whether the run is queued, or has logged an event lately.

    Its status is not enough, since a run that was killed outright stays "started" for ever.
    """
    is_alive = not run.is_finished and waited < _PRESUMED_DEAD_SECONDS
    return is_alive or run.status == dg.DagsterRunStatus.QUEUED


def weekly_schedule(home: Home) -> dg.ScheduleDefinition:
    """Return the schedule that fires on the home's weekly day and hour."""
    review = home.settings.review_agent

    @dg.schedule(
        job_name=WEEKLY_JOB,
        cron_schedule=f"0 {review.weekly_reflection_hour} * * {(review.weekly_reflection_day + 1) % 7}",
        execution_timezone=home.settings.timezone,
        default_status=dg.DefaultScheduleStatus.RUNNING,
    )
    def weekly_review_schedule(
        context: dg.ScheduleEvaluationContext, reflection_home: HomeResource
    ) -> dg.RunRequest:
        """Brings every asset up to date, then reports on the week just ended and on any that were missed."""
        opened = reflection_home.open()
        ended = week_start_of(context.scheduled_execution_time.date(), opened.settings) - WEEK
        if opened.as_of:
            ended = min(ended, last_finished_week(opened))
        return dg.RunRequest(tags=week_range_tags(ended, ended) | {CATCH_UP_TAG: CatchUp.EVERY_WEEK.value})

    return weekly_review_schedule
