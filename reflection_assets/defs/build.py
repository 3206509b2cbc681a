"""Puts the definitions together for one home."""

import os
from typing import Any

import dagster as dg

from reflection_assets.defs.assets import step_assets
from reflection_assets.defs.checks import asset_checks
from reflection_assets.defs.fan_out import STEP_RESULTS, fanned_out_asset
from reflection_assets.defs.naming import REFRESH_JOB, WEEKLY_JOB, WEEKS_JOB, Naming
from reflection_assets.defs.resource import HomeResource, existing_home
from reflection_assets.defs.schedule import weekly_schedule
from reflection_assets.defs.sensors import failure_sensor, work_sensor
from reflection_assets.defs.weekly_assets import weekly_asset, weekly_partitions
from reflection_assets.errors import InputError
from reflection_assets.home import Home
from reflection_assets.pipeline.steps import STEPS
from reflection_assets.storage.schemas.leaderboards import SITE
from reflection_assets.storage.schemas.notices import NOTICES


def build_definitions(
    home: str | os.PathLike[str] | Home | None = None,
    *,
    name: str | None = None,
    default_executor: bool = False,
) -> dg.Definitions:
    """Return all that Dagster needs for `home`, which defaults to REFLECTION_HOME or the current folder.

    `name` goes on every asset key, job, sensor, schedule and resource, so that several homes can be merged.

    The jobs always use the executor that the settings name. `default_executor` also makes it the code
    location's, for assets materialized by hand. It is off so that merging changes nothing for other assets.
    """
    naming = Naming(name)
    opened = home if isinstance(home, Home) else Home.open(existing_home(home))
    settings = opened.settings
    on_celery = settings.execution.executor == "celery"
    # The steps are quick and threaded. A process for each would spend most of its time starting.
    executor = _celery_executor(opened) if on_celery else dg.in_process_executor
    resources: dict[str, object] = {naming.resource: HomeResource(path=opened.location)}
    if on_celery:
        folder = opened.warehouse.state_folder / STEP_RESULTS
        resources[naming.of(STEP_RESULTS)] = dg.FilesystemIOManager(base_dir=str(folder))
    weeks = weekly_partitions(opened)
    weekly = [weekly_asset(naming, settings, step, weeks) for step in STEPS if step.weekly_switch]
    unpartitioned = {
        step.name: fanned_out_asset(naming, step)
        if on_celery and step.by_part
        else step_assets(naming, settings, step)
        for step in STEPS
        if not step.weekly_switch
    }
    refreshed = list(unpartitioned.values())
    every_asset = [*refreshed, *weekly]
    reports = [*weekly, unpartitioned[SITE.name], unpartitioned[NOTICES.name]]

    def job(plain_name: str, assets: list[dg.AssetsDefinition], description: str) -> Any:
        return dg.define_asset_job(
            naming.of(plain_name), assets, description=description, executor_def=executor
        )

    return dg.Definitions(
        assets=every_asset,
        asset_checks=[asset_checks(naming, step) for step in STEPS if step.checks],
        jobs=[
            job(REFRESH_JOB, refreshed, "Brings everything but the weekly assets up to date."),
            job(WEEKLY_JOB, every_asset, "Brings everything up to date, then reports on the chosen weeks."),
            job(WEEKS_JOB, reports, "Reports on the chosen weeks, from the tables as they are."),
        ],
        schedules=[weekly_schedule(naming, opened)],
        sensors=[work_sensor(naming), failure_sensor(naming, opened)],
        resources=resources,
        executor=executor if default_executor else None,
    )


def _celery_executor(home: Home) -> dg.ExecutorDefinition:
    """Return the Celery executor, or say how to install what it needs."""
    if home.bucket:
        raise InputError(
            "Celery workers share a folder, so a home in a bucket needs execution.executor: in_process."
        )
    try:
        from reflection_assets.defs.celery_executor import celery_executor
    except ModuleNotFoundError as error:
        raise InputError(
            f"execution.executor is celery, but {error.name} is not installed. In the project's folder, run "
            "pip install '.[celery]', or set execution.executor: in_process."
        ) from None
    return celery_executor(home)
