"""Makes a step an asset that runs as one op, and reports its counts."""

from collections.abc import Callable
from typing import Any

import dagster as dg

from reflection_assets.defs.presentation import declared, described
from reflection_assets.defs.resource import HomeResource
from reflection_assets.defs.run_config import config_schema, options_of
from reflection_assets.home import Home
from reflection_assets.pipeline.runs import run_step
from reflection_assets.pipeline.steps import Options, Step
from reflection_assets.storage.tables import Summary

Update = Callable[[dg.AssetExecutionContext, Home, Options], Summary]  # does the work, and gives metadata


def single_asset(step: Step) -> dg.AssetsDefinition:
    """An asset without partitions."""
    return asset_of(step, lambda _, home, options: described(home, step.table, run_step(home, step, options)))


def asset_of(step: Step, update: Update, **partitioning: Any) -> dg.AssetsDefinition:
    """The step's asset, which calls `update` with the run's home and options."""

    @dg.asset(**declared(step), config_schema=config_schema(step), **partitioning)
    def asset(context: dg.AssetExecutionContext, reflection_home: HomeResource) -> dg.MaterializeResult:
        with reflection_home.working(context.log) as home:
            options = options_of(step, home, context.op_execution_context.op_config)
            return dg.MaterializeResult(metadata=update(context, home, options))

    return asset
