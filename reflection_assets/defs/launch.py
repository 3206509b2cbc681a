"""Runs the jobs from the command line, as runs that the UI lists."""

from collections import Counter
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
from reflection_assets.review.weekly.step import stale_weeks
from reflection_assets.review.weeks import WEEK
from reflection_assets.storage.tables import Summary

__all__ = ["Results", "open_instance", "run_everything", "run_job"]

_LONGEST_GAP = 26 * WEEK  # recording that many unchanged weeks takes longer than starting another run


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
        # Which weeks changed is known only now, so they get a run of their own.
        totals: dict[str, Counter[str]] = {}
        earliest = weekly_partitions(home).start.date()  # earlier weeks lost their picks; any run drops them
        for first, last in _ranges([max(week, earliest) for week in stale_weeks(home)]):
            weekly = Results()
            run_job(home, instance, WEEKS_JOB, weekly, tags=week_range_tags(first, last))
            for asset, summary in weekly.assets.items():
                counts = totals.setdefault(asset, Counter())
                counts.update({name: summary[name] for name in ("weeks", "written") if name in summary})
                results.assets[asset] = {**summary, **counts}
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
    tags = {**(tags or {}), **process_tag()}
    options: dict[str, Any] = {
        "run_config": config,
        "instance": instance,
        "tags": tags,
        "asset_selection": [dg.AssetKey(asset) for asset in assets] if assets else None,
        "raise_on_error": False,
    }
    job = build_definitions(home).resolve_job_def(name)
    result: dg.ExecuteInProcessResult | dg.JobExecutionResult
    if home.settings.execution.executor == "celery":
        from reflection_assets.defs.broker import require_workers

        require_workers(home)
        arguments: Any = (name, str(home.root), resource["as_of"])
        result = dg.execute_job(
            dg.build_reconstructable_job(__name__, "job_for_workers", arguments), **options
        )
    else:
        result = job.execute_in_process(**options)
    _collect(result.all_events, results)
    if not result.success:
        raise _failure(result.all_events, results)


def job_for_workers(name: str, root: str, as_of: str | None) -> dg.JobDefinition:
    """How a worker builds the job again."""
    return build_definitions(Home.open(root, as_of=as_of)).resolve_job_def(name)


def _ranges(weeks: Sequence[date]) -> list[tuple[date, date]]:
    ranges: list[tuple[date, date]] = []
    for week in weeks:
        first = ranges.pop()[0] if ranges and week - ranges[-1][1] <= _LONGEST_GAP else week
        ranges.append((first, week))
    return ranges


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
    for event in events:
        if event.is_job_failure and (error := event.job_failure_data.error):
            return ReflectionError(f"The run failed: {error.message.strip()}")
    return ReflectionError("The run was stopped. The next one goes on from there.")
