"""Puts the definitions together for one home."""

import os

import dagster as dg

from reflection_assets.defs.automation import REFRESH_JOB, WEEKLY_JOB, pending_picks, weekly_schedule
from reflection_assets.defs.checks import ASSET_CHECKS
from reflection_assets.defs.core_assets import CORE_ASSETS
from reflection_assets.defs.resource import HomeResource
from reflection_assets.defs.review_assets import (
    memory_evaluations,
    scorecards,
    weekly_assets,
    weekly_partitions,
)
from reflection_assets.home import Home

WEEKS_JOB = "report_weeks"


def build_definitions(home: str | os.PathLike[str] | None = None) -> dg.Definitions:
    """Everything that Dagster needs for `home`, which defaults to REFLECTION_HOME or the current folder."""
    opened = Home.open(home)
    unpartitioned, weekly = (
        [*CORE_ASSETS, scorecards, memory_evaluations],
        weekly_assets(weekly_partitions(opened)),
    )
    jobs = {
        REFRESH_JOB: (unpartitioned, "Brings everything but the weekly assets up to date."),
        WEEKLY_JOB: (
            [*unpartitioned, *weekly],
            "Brings everything up to date, then reports on the chosen weeks.",
        ),
        WEEKS_JOB: (weekly, "Reports on the chosen weeks, from the tables as they are."),
    }
    # The steps are quick and threaded. A process for each would spend most of its time starting.
    executor = dg.in_process_executor
    return dg.Definitions(
        assets=[*unpartitioned, *weekly],
        asset_checks=ASSET_CHECKS,
        jobs=[dg.define_asset_job(name, assets, description=doc) for name, (assets, doc) in jobs.items()],
        schedules=[weekly_schedule(opened)],
        sensors=[pending_picks],
        resources={"reflection_home": HomeResource(path=str(opened.root))},
        executor=executor,
    )
