"""Runs the jobs from the command line, as runs that the UI lists."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import dagster as dg

from reflection_assets.defs.build import build_definitions
from reflection_assets.defs.instance import open_instance, process_tag
from reflection_assets.defs.naming import REFRESH_JOB, WEEKLY_JOB
from reflection_assets.defs.schedule import CATCH_UP_TAG, CatchUp, week_range_tags
from reflection_assets.errors import InputError, ReflectionError, StorageError
from reflection_assets.home import Home
from reflection_assets.notices.step import tell_of_failure
from reflection_assets.pipeline.due import weekly_steps
from reflection_assets.reports.weeks import last_finished_week
from reflection_assets.storage.disk import writing
from reflection_assets.storage.schemas.decisions import DECISION_ENTRIES
from reflection_assets.storage.schemas.leaderboards import SITE
from reflection_assets.storage.tables import Summary

_UNFORESEEN = "A step failed unexpectedly."


@dataclass
class Results:
    """Each asset's counts, and the message of each check that failed."""

    assets: dict[str, Summary] = field(default_factory=dict)
    warnings: dict[str, str] = field(default_factory=dict)


def run_everything(
    home: Home,
    files: Sequence[Path] = (),
    *,
    replace: bool = False,
    upgrade: bool = False,
    refresh_prices: bool = False,
    vanished: str | None = None,
) -> Results:
    """Bring every asset up to date in one run, the missing and changed weeks included."""
    ops: dict[str, dict[str, Any]] = {
        "decision_entries": {
            "files": [str(file.resolve()) for file in files],
            "replace": replace,
            "vanished": vanished,
        },
        "price_histories": {"refresh": refresh_prices},
        "reflections": {"upgrade": upgrade},
    }
    job, tags = REFRESH_JOB, {}
    if weekly_steps(home):
        week = last_finished_week(home)
        job, tags = WEEKLY_JOB, week_range_tags(week, week) | {CATCH_UP_TAG: CatchUp.ACTIVE_WEEKS.value}
    with writing(home.root):
        home.root.mkdir(exist_ok=True)
    with open_instance(home) as instance:
        results = run_job(home, instance, job, ops=ops, tags=tags)
        if SITE.name not in results.assets:  # it ended at prices that list a split
            imported = results.assets[DECISION_ENTRIES.name]
            results = run_job(home, instance, job, ops={"reflections": ops["reflections"]}, tags=tags)
            imported["rows"] = results.assets[DECISION_ENTRIES.name]["rows"]
            results.assets[DECISION_ENTRIES.name] = imported
    return results


def run_job(
    home: Home,
    instance: dg.DagsterInstance,
    name: str,
    *,
    ops: dict[str, dict[str, Any]] | None = None,
    tags: dict[str, str] | None = None,
    assets: Sequence[str] | None = None,
) -> Results:
    """Run a job, or some of its assets, with `ops` as their run config.

    Raise the step's own error if the run fails.
    """
    as_of = home.as_of.isoformat() if home.as_of else None
    resource = {"path": home.location, "prices": home.settings.prices.source, "as_of": as_of}
    config = {
        "ops": {op: {"config": values} for op, values in (ops or {}).items()},
        "resources": {"reflection_home": {"config": resource}},
        "loggers": {"console": {"config": {"log_level": "CRITICAL"}}},
    }
    options: dict[str, Any] = {
        "run_config": config,
        "instance": instance,
        "tags": (tags or {}) | process_tag(),
        "asset_selection": [dg.AssetKey(asset) for asset in assets] if assets else None,
        "raise_on_error": False,
    }
    job = build_definitions(home).resolve_job_def(name)
    result: dg.ExecuteInProcessResult | dg.JobExecutionResult
    if home.settings.execution.executor == "celery":
        from reflection_assets.defs.broker import require_workers

        require_workers(home)
        arguments: Any = (name, str(home.root), as_of)
        portable_job = dg.build_reconstructable_job(__name__, "job_for_workers", arguments)
        result = dg.execute_job(portable_job, **options)
    else:
        result = job.execute_in_process(**options)
    results = _results_of(result.all_events)
    if not result.success:
        error = _failure(result.all_events, results)
        tell_of_failure(
            home, str(error).partition("\n")[0] if str(error).startswith(_UNFORESEEN) else str(error)
        )
        raise error
    return results


def job_for_workers(name: str, root: str, as_of: str | None) -> dg.JobDefinition:
    """Build the job again, as a Celery worker must."""
    return build_definitions(Home.open(root, as_of=as_of)).resolve_job_def(name)


def _results_of(events: Sequence[dg.DagsterEvent]) -> Results:
    """Collect the assets' counts and the checks' warnings from a run's events."""
    results = Results()
    for event in events:
        if event.is_step_materialization:
            made = event.step_materialization_data.materialization
            results.assets[made.asset_key.to_user_string()] = {
                name.replace("dagster/row_count", "rows"): entry.value
                for name, entry in made.metadata.items()
                if name not in ("preview", "site", "report", "dagster/column_schema")
            }
        elif event.event_type == dg.DagsterEventType.ASSET_CHECK_EVALUATION:
            check = event.asset_check_evaluation_data
            if not check.passed:
                results.warnings[check.check_name] = check.description or ""
    return results


def _failure(events: Sequence[dg.DagsterEvent], results: Results) -> Exception:
    """Return the error that explains why a run failed."""
    if "duplicate_keys" in results.warnings:
        return StorageError(results.warnings["duplicate_keys"])
    failure = next((event.step_failure_data for event in events if event.is_step_failure), None)
    if failure:
        foreseen = failure.user_failure_data
        if not foreseen or "exit_code" not in foreseen.metadata:
            return ReflectionError(f"{_UNFORESEEN}\n{failure.error_display_string}")
        is_input = foreseen.metadata["exit_code"].value == InputError.exit_code
        return InputError(foreseen.description) if is_input else ReflectionError(foreseen.description)
    for event in events:
        if event.is_job_failure and event.job_failure_data.error:
            return ReflectionError(f"The run failed: {event.job_failure_data.error.message.strip()}")
    return ReflectionError("The run was stopped. The next one goes on from there.")
