"""Runs the jobs from the command line, as runs that the UI lists."""

import os
import shutil
import socket
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import dagster as dg
from sqlalchemy.exc import DBAPIError

from reflection_assets.defs.automation import REFRESH_JOB, week_range_tags
from reflection_assets.defs.build import WEEKS_JOB, build_definitions
from reflection_assets.errors import InputError, ReflectionError, StorageError
from reflection_assets.home import Home
from reflection_assets.operations.instance_folder import instance_folder
from reflection_assets.review.weekly import stale_weeks
from reflection_assets.warehouse.disk import locked, writing
from reflection_assets.warehouse.incremental import Summary

_PROCESS_TAG = ".dagster/reflection_assets_process"
# Mirroring this terminal's output into the instance would delay and reorder it.
_NO_CAPTURE = {
    "compute_logs": {
        "module": "dagster._core.storage.noop_compute_log_manager",
        "class": "NoOpComputeLogManager",
    }
}


@dataclass
class Results:
    assets: dict[str, Summary] = field(default_factory=dict)
    warnings: dict[str, str] = field(default_factory=dict)  # by check


def run_everything(
    home: Home,
    files: Sequence[Path] = (),
    *,
    replace: bool = False,
    upgrade: bool = False,
    refresh_prices: bool = False,
) -> Results:
    results = Results()
    ops: dict[str, dict[str, Any]] = {
        "decision_entries": {"files": [str(file.resolve()) for file in files], "replace": replace},
        "price_histories": {"refresh": refresh_prices},
        "reflections": {"upgrade": upgrade},
    }
    with open_instance(home) as instance:
        run_job(home, instance, REFRESH_JOB, results, ops=ops)
        # Which weeks changed is known only now, so they get runs of their own. The last is alone in
        # its run, so that its report shows on the asset's page.
        weeks = stale_weeks(home)
        for span in filter(None, (weeks[:-1], weeks[-1:])):
            run_job(home, instance, WEEKS_JOB, results, tags=week_range_tags(span[0], span[-1]))
    return results


def run_job(
    home: Home,
    instance: dg.DagsterInstance,
    name: str,
    results: Results,
    *,
    ops: dict[str, dict[str, Any]] | None = None,
    tags: dict[str, str] | None = None,
    assets: Sequence[str] | None = None,
) -> None:
    resource = {
        "path": str(home.root),
        "prices": home.settings.prices.source,
        "as_of": home.as_of and home.as_of.isoformat(),
    }
    config = {
        "ops": {op: {"config": values} for op, values in (ops or {}).items()},
        "resources": {"reflection_home": {"config": resource}},
        "loggers": {"console": {"config": {"log_level": "CRITICAL"}}},
    }
    tags = {**(tags or {}), _PROCESS_TAG: f"{socket.gethostname()} {os.getpid()}"}
    job = build_definitions(home.root).resolve_job_def(name)
    selection = [dg.AssetKey(asset) for asset in assets] if assets else None
    result = job.execute_in_process(
        config, instance, tags=tags, asset_selection=selection, raise_on_error=False
    )
    _collect(result.all_events, results)
    if not result.success:
        raise _failure(result.all_events, results)


@contextmanager
def open_instance(home: Home) -> Iterator[dg.DagsterInstance]:
    folder = instance_folder(home)
    try:
        with writing(folder), _opened(folder, is_ours=folder.is_relative_to(home.root)) as instance:
            _fail_dead_runs(instance)
            yield instance
    except DBAPIError as error:
        raise StorageError(
            f"Dagster cannot record the run in {folder}: {str(error.orig).strip()}. The tables are whole. "
            "Check that the disk has room and can be written, or that the database is up."
        ) from error


def _opened(folder: Path, *, is_ours: bool) -> dg.DagsterInstance:
    if not is_ours:
        return dg.DagsterInstance.local_temp(str(folder), overrides=_NO_CAPTURE)
    # Dagster makes its databases in several steps, and cannot open ones that a crash left half made.
    unfinished = folder / ".creating"
    with locked(folder / ".lock"):
        if unfinished.exists() or not (folder / "history").exists():
            unfinished.touch()
            for name in ("history", "schedules"):
                shutil.rmtree(folder / name, ignore_errors=True)
        instance = dg.DagsterInstance.local_temp(str(folder), overrides=_NO_CAPTURE)
        unfinished.unlink(missing_ok=True)
    return instance


def _fail_dead_runs(instance: dg.DagsterInstance) -> None:
    """A run that was killed outright would show as started for ever."""
    for run in instance.get_runs(dg.RunsFilter(statuses=[dg.DagsterRunStatus.STARTED])):
        host, _, pid = run.tags.get(_PROCESS_TAG, "").partition(" ")
        if host == socket.gethostname() and os.name == "posix":
            try:
                os.kill(int(pid), 0)
            except ProcessLookupError:
                instance.report_run_failed(run, "Its process was killed. The next run went on from there.")
            except PermissionError:
                continue


def _collect(events: Sequence[dg.DagsterEvent], results: Results) -> None:
    for event in events:
        if event.is_step_materialization:
            made = event.step_materialization_data.materialization
            results.assets[made.asset_key.to_user_string()] = {
                name.replace("dagster/row_count", "rows"): entry.value
                for name, entry in made.metadata.items()
                if name not in ("preview", "report")
            }
        elif event.event_type == dg.DagsterEventType.ASSET_CHECK_EVALUATION:
            check = event.asset_check_evaluation_data
            if not check.passed:
                results.warnings[check.check_name] = check.description or ""


def _failure(events: Sequence[dg.DagsterEvent], results: Results) -> Exception:
    if "duplicate_keys" in results.warnings:
        return StorageError(results.warnings["duplicate_keys"])
    for failure in (event.step_failure_data for event in events if event.is_step_failure):
        if (ours := failure.user_failure_data) and "exit_code" in ours.metadata:
            is_input = ours.metadata["exit_code"].value == InputError.exit_code
            return (InputError if is_input else ReflectionError)(ours.description)
        return ReflectionError(f"A step failed unexpectedly.\n{failure.error_display_string}")
    return ReflectionError("The run was stopped. The next one goes on from there.")
