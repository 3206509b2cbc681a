"""Runs the jobs from the command line, as runs that the UI lists."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from datetime import date
from pathlib import Path
from typing import Any

import dagster as dg

from reflection_assets.defs.automation import REFRESH_JOB, week_range_tags
from reflection_assets.defs.build import WEEKS_JOB, build_definitions
from reflection_assets.defs.instance import open_instance, process_tag
from reflection_assets.defs.weekly_assets import weekly_partitions
from reflection_assets.errors import InputError, ReflectionError, StorageError
from reflection_assets.home import Home
from reflection_assets.reports.weekly.step import stale_weeks
from reflection_assets.reports.weeks import WEEK
from reflection_assets.storage.tables import Summary

_LONGEST_GAP = 26 * WEEK  # recording that many unchanged weeks takes longer than starting another run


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
) -> Results:
    """Brings every asset up to date: one run for those without weeks, then one for each range of weeks."""
    ops: dict[str, dict[str, Any]] = {
        "decision_entries": {"files": [str(file.resolve()) for file in files], "replace": replace},
        "price_histories": {"refresh": refresh_prices},
        "reflections": {"upgrade": upgrade},
    }
    with open_instance(home) as instance:
        results = run_job(home, instance, REFRESH_JOB, ops=ops)
        for weeks in _stale_ranges(home):  # known only now that the other tables are up to date
            weekly = run_job(home, instance, WEEKS_JOB, tags=week_range_tags(weeks[0], weeks[-1]))
            for asset, summary in weekly.assets.items():
                for name in summary.keys() & {"weeks", "written"}:
                    summary[name] += results.assets.get(asset, {}).get(name, 0)
                results.assets[asset] = summary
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
    """Runs a job, or only some of its assets, with `ops` as their run config. Raises if the run fails."""
    as_of = home.as_of.isoformat() if home.as_of else None
    resource = {"path": str(home.root), "prices": home.settings.prices.source, "as_of": as_of}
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
        result = dg.execute_job(
            dg.build_reconstructable_job(__name__, "job_for_workers", arguments), **options
        )
    else:
        result = job.execute_in_process(**options)
    results = _results_of(result.all_events)
    if not result.success:
        raise _failure(result.all_events, results)
    return results


def job_for_workers(name: str, root: str, as_of: str | None) -> dg.JobDefinition:
    """How a worker builds the job again."""
    return build_definitions(Home.open(root, as_of=as_of)).resolve_job_def(name)


def _stale_ranges(home: Home) -> list[list[date]]:
    """The weeks that are missing or changed, in groups that are each worth a run."""
    earliest = weekly_partitions(home).start.date()  # earlier weeks lost their picks; any run drops them
    ranges: list[list[date]] = []
    for week in (max(stale, earliest) for stale in stale_weeks(home)):
        if not ranges or week - ranges[-1][-1] > _LONGEST_GAP:
            ranges.append([])
        ranges[-1].append(week)
    return ranges


def _results_of(events: Sequence[dg.DagsterEvent]) -> Results:
    results = Results()
    for event in events:
        if event.is_step_materialization:
            made = event.step_materialization_data.materialization
            results.assets[made.asset_key.to_user_string()] = {
                name.replace("dagster/row_count", "rows"): entry.value
                for name, entry in made.metadata.items()
                if name not in ("preview", "report", "dagster/column_schema")
            }
        elif event.event_type == dg.DagsterEventType.ASSET_CHECK_EVALUATION:
            check = event.asset_check_evaluation_data
            if not check.passed:
                results.warnings[check.check_name] = check.description or ""
    return results


def _failure(events: Sequence[dg.DagsterEvent], results: Results) -> Exception:
    if "duplicate_keys" in results.warnings:
        return StorageError(results.warnings["duplicate_keys"])
    failure = next((event.step_failure_data for event in events if event.is_step_failure), None)
    if failure:
        foreseen = failure.user_failure_data
        if not foreseen or "exit_code" not in foreseen.metadata:
            return ReflectionError(f"A step failed unexpectedly.\n{failure.error_display_string}")
        is_input = foreseen.metadata["exit_code"].value == InputError.exit_code
        return InputError(foreseen.description) if is_input else ReflectionError(foreseen.description)
    for event in events:
        if event.is_job_failure and event.job_failure_data.error:
            return ReflectionError(f"The run failed: {event.job_failure_data.error.message.strip()}")
    return ReflectionError("The run was stopped. The next one goes on from there.")
