"""Puts the definitions together for one home."""

import os

import dagster as dg

from reflection_assets.defs.automation import REFRESH_JOB, WEEKLY_JOB, pending_picks, weekly_schedule
from reflection_assets.defs.checks import ASSET_CHECKS
from reflection_assets.defs.core_assets import CORE_ASSETS
from reflection_assets.defs.fan_out import FANNED_OUT, STEP_RESULTS
from reflection_assets.defs.resource import HomeResource
from reflection_assets.defs.review_assets import memory_evaluations, scorecards
from reflection_assets.defs.weekly_assets import weekly_assets, weekly_partitions
from reflection_assets.errors import InputError
from reflection_assets.home import Home

WEEKS_JOB = "report_weeks"


def build_definitions(
    home: str | os.PathLike[str] | Home | None = None, *, default_executor: bool = False
) -> dg.Definitions:
    """Everything that Dagster needs for `home`, which defaults to REFLECTION_HOME or the current folder.

    The jobs always use the executor that the settings name. `default_executor` also makes it the code
    location's, for assets materialized by hand. It is off so that merging changes nothing for other assets.
    """
    opened = home if isinstance(home, Home) else Home.open(home)
    core = {asset.key: asset for asset in CORE_ASSETS}
    resources: dict[str, object] = {"reflection_home": HomeResource(path=str(opened.root))}
    # The steps are quick and threaded. A process for each would spend most of its time starting.
    executor = dg.in_process_executor
    if opened.settings.execution.executor == "celery":
        executor = _celery_executor(opened)
        core |= {asset.key: asset for asset in FANNED_OUT}
        resources[STEP_RESULTS] = dg.FilesystemIOManager(
            base_dir=str(opened.warehouse.state_folder / STEP_RESULTS)
        )
    weeks = weekly_partitions(opened)
    unpartitioned, weekly = [*core.values(), scorecards, memory_evaluations], weekly_assets(weeks)
    jobs = {
        REFRESH_JOB: (unpartitioned, "Brings everything but the weekly assets up to date."),
        WEEKLY_JOB: (
            [*unpartitioned, *weekly],
            "Brings everything up to date, then reports on the chosen weeks.",
        ),
        WEEKS_JOB: (weekly, "Reports on the chosen weeks, from the tables as they are."),
    }
    return dg.Definitions(
        assets=[*unpartitioned, *weekly],
        asset_checks=ASSET_CHECKS,
        jobs=[
            dg.define_asset_job(name, assets, description=doc, executor_def=executor)
            for name, (assets, doc) in jobs.items()
        ],
        schedules=[weekly_schedule(opened, weeks.start.date())],
        sensors=[pending_picks],
        resources=resources,
        executor=executor if default_executor else None,
    )


def _celery_executor(home: Home) -> dg.ExecutorDefinition:
    try:
        from reflection_assets.defs.celery_executor import celery_executor
    except ModuleNotFoundError as error:
        raise InputError(
            f"execution.executor is celery, but {error.name} is not installed. In the project's folder, run "
            "pip install '.[celery]', or set execution.executor: in_process."
        ) from None
    return celery_executor(home)
