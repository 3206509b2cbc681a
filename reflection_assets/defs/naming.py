"""The names of one home's definitions, which keep them apart from all others in a code location."""

import re
from dataclasses import dataclass
from typing import Any

import dagster as dg

from reflection_assets.defs.resource import HomeResource
from reflection_assets.errors import InputError
from reflection_assets.pipeline.steps import STEPS

REFRESH_JOB = "refresh"
WEEKLY_JOB = "weekly_review"
WEEKS_JOB = "report_weeks"


@dataclass(frozen=True)
class Naming:
    """Puts a deployment's name on everything that Dagster needs to be unique.

    Without one, it adds nothing.
    """

    name: str | None = None

    def __post_init__(self) -> None:
        if self.name is not None and not re.fullmatch(r"[A-Za-z][A-Za-z0-9_]*", self.name):
            raise InputError(
                f"The name {self.name!r} must start with a letter, and hold only letters, digits and "
                f"underscores."
            )

    def of(self, plain: str) -> str:
        """Return the name of an op, job, sensor, schedule, group or resource."""
        return f"{self.name}_{plain}" if self.name else plain

    def key(self, table: str) -> dg.AssetKey:
        """Return the key of a table's asset."""
        return dg.AssetKey([self.name, table] if self.name else [table])

    @property
    def resource(self) -> str:
        """The key of the home's resource."""
        return self.of("reflection_home")

    def home_in(self, context: Any) -> HomeResource:
        """Return the home's resource, from the context of an op, a sensor or a schedule that requires it."""
        return getattr(context.resources, self.resource)

    def owns(self, run: dg.DagsterRun) -> bool:
        """Return whether a run is of one of this home's jobs, or materializes one of its assets."""
        keys = {self.key(table.name) for step in STEPS for table in step.writes}
        is_own_job = run.job_name in map(self.of, (REFRESH_JOB, WEEKLY_JOB, WEEKS_JOB))
        return is_own_job or bool(keys & (run.asset_selection or set()))
