"""The sensors: one starts a run when there is new work, and one tells of a run that failed."""

import json
import time
from contextlib import suppress
from dataclasses import asdict, dataclass, field, replace

import dagster as dg

from reflection_assets.decisions.inputs.step import changes_upstream, failed_inputs, poll_seconds
from reflection_assets.decisions.step import decision_stamps
from reflection_assets.defs.naming import REFRESH_JOB, Naming
from reflection_assets.defs.upstream import last_materialization, upstream_assets
from reflection_assets.errors import ReflectionError
from reflection_assets.home import Home
from reflection_assets.notices.step import tell_of_failure
from reflection_assets.pipeline.due import Work, pause_after, work_due
from reflection_assets.storage.stamps import Due

_REQUEST_TAG = "reflection_assets/request"
_PRESUMED_DEAD_SECONDS = 300
_RETRY = Work("the last run failed", "retry", is_left_over=True)
_UNDER_WAY = dg.SkipReason("A run is under way.")
_UNFINISHED = [dg.DagsterRunStatus[name] for name in ("QUEUED", "NOT_STARTED", "STARTING", "STARTED")]


@dataclass(frozen=True)
class _Cursor:
    """What the sensor remembers: the run that it last asked for, and what it has seen upstream."""

    key: str = ""
    token: str = ""  # of the work that the run was for
    attempts: int = 0  # at that work
    at: float = 0
    materialized: dict[str, str | None] = field(default_factory=dict)  # by upstream asset
    polled_at: dict[str, float] = field(default_factory=dict)  # by input


def work_sensor(naming: Naming) -> dg.SensorDefinition:
    """Return the sensor that starts the job `refresh`."""

    @dg.sensor(
        name=naming.of("pending_picks"),
        job_name=naming.of(REFRESH_JOB),
        minimum_interval_seconds=15,
        default_status=dg.DefaultSensorStatus.RUNNING,
        required_resource_keys={naming.resource},
    )
    def pending_picks(context: dg.SensorEvaluationContext) -> dg.RunRequest | dg.SkipReason:
        """Starts one run when picks are new, an input has changed or a window has closed, and tries again."""
        try:
            return _look_for_work(naming, context)
        except ReflectionError as error:
            raise dg.Failure(str(error)) from None

    return pending_picks


def _look_for_work(naming: Naming, context: dg.SensorEvaluationContext) -> dg.RunRequest | dg.SkipReason:
    """Ask for a run if one would get something done.

    After one that left the same work undone, wait longer.
    """
    instance = context.instance
    last = _Cursor(**json.loads(context.cursor or "{}"))
    home = naming.home_in(context).open()
    if home.is_busy() or _is_any_under_way(naming, instance):
        return _UNDER_WAY
    home.refresh(whole=True)
    run = _run_of(instance, last)
    failed = run and run.status not in (dg.DagsterRunStatus.SUCCESS, dg.DagsterRunStatus.CANCELED)
    waited = time.time() - (_last_sign_of_life(instance, run) if run else last.at)
    upstream, seen = _look_upstream(home, instance, last)
    work = work_due(home, upstream) or (_RETRY if failed else None)
    if work is None:
        context.update_cursor(
            json.dumps(asdict(_Cursor(materialized=seen.materialized, polled_at=seen.polled_at)))
        )
        return dg.SkipReason("Nothing is new, and no window has closed.")
    if _is_any_under_way(naming, instance):  # it began while the work was looked for
        return _UNDER_WAY
    is_undone = failed or work.is_left_over or last.token == work.token
    attempts = last.attempts if is_undone and not any(due.evidence for due in upstream) else 0
    if attempts and waited < pause_after(attempts):
        context.update_cursor(json.dumps(asdict(seen)))
        return dg.SkipReason(f"Trying again in {pause_after(attempts) - waited:.0f} s: {work.reason}.")
    key = str(time.time_ns())  # a used run key is never run again, so each attempt has its own
    request = replace(seen, key=key, token=work.token, attempts=attempts + 1, at=time.time())
    context.update_cursor(json.dumps(asdict(request)))
    return dg.RunRequest(run_key=key, tags={_REQUEST_TAG: key, "reason": work.reason})


def _look_upstream(home: Home, instance: dg.DagsterInstance, last: _Cursor) -> tuple[list[Due], _Cursor]:
    """Return what has changed in the team's assets and queries, and the cursor that has seen it."""
    materialized = {asset: last_materialization(instance, asset) for asset in upstream_assets(home.settings)}
    new = [asset for asset, version in materialized.items() if version != last.materialized.get(asset)]
    found = [Due(f"{asset} was materialized", materialized[asset]) for asset in new]
    polled_at = dict(last.polled_at)
    failed = failed_inputs(home)  # the run that is tried again asks those
    for name, settings in home.settings.inputs.items():
        pause = poll_seconds(settings)
        if pause and name not in failed and time.time() >= polled_at.get(name, 0) + pause:
            polled_at[name] = time.time()
            found += [] if found else changes_upstream(home, name, decision_stamps(home))
    return found, replace(last, materialized=materialized, polled_at=polled_at)


def _run_of(instance: dg.DagsterInstance, cursor: _Cursor) -> dg.DagsterRun | None:
    """Return the run that the sensor's last request started, if there is one yet."""
    runs = instance.get_runs(dg.RunsFilter(tags={_REQUEST_TAG: cursor.key}), limit=1) if cursor.key else []
    return runs[0] if runs else None


def _last_sign_of_life(instance: dg.DagsterInstance, run: dg.DagsterRun) -> float:
    """Return the time of the run's last event, or else of its creation."""
    if events := instance.get_records_for_run(run.run_id, limit=1, ascending=False).records:
        return events[0].timestamp
    return instance.get_run_records(dg.RunsFilter(run_ids=[run.run_id]))[0].create_timestamp.timestamp()


def _is_any_under_way(naming: Naming, instance: dg.DagsterInstance) -> bool:
    """Return whether some run of this home is queued, or is unfinished and has logged an event lately.

    Its status is not enough, since a run that was killed outright stays "started" for ever.
    """
    return any(
        run.status == dg.DagsterRunStatus.QUEUED
        or time.time() - _last_sign_of_life(instance, run) < _PRESUMED_DEAD_SECONDS
        for run in filter(naming.owns, instance.get_runs(dg.RunsFilter(statuses=_UNFINISHED)))
    )


def failure_sensor(naming: Naming, home: Home) -> dg.SensorDefinition:
    """Return the sensor that sends word of each failed run of this home."""

    @dg.run_failure_sensor(name=naming.of("failed_runs"), default_status=dg.DefaultSensorStatus.RUNNING)
    def failed_runs(context: dg.RunFailureSensorContext) -> None:
        """Sends word of a failed run to the addresses in notify.url_env."""
        if naming.owns(context.dagster_run):
            opened = home
            with suppress(ReflectionError):  # which may be the very cause
                opened = Home.open(home.location)
            tell_of_failure(opened, _cause(context))

    return failed_runs


def _cause(context: dg.RunFailureSensorContext) -> str:
    """Return why a run failed.

    The text of an error that was not foreseen may hold anything, and is left out.
    """
    for event in context.get_step_failure_events():
        foreseen = event.step_failure_data.user_failure_data
        if foreseen and "exit_code" in foreseen.metadata:
            return foreseen.description or ""
        return f"The step {event.step_key} failed unexpectedly. The run's page in Dagster has the error."
    return f"A run of {context.dagster_run.job_name} ended early. Its page in Dagster says why."
