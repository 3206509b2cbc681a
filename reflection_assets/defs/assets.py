"""Makes each step one op, with an asset for each table that it writes."""

from collections.abc import Callable, Iterator
from typing import Any

import dagster as dg

from reflection_assets.decisions.step import ledger_is_behind
from reflection_assets.defs.presentation import asset_spec, data_version, described
from reflection_assets.defs.resource import HomeResource
from reflection_assets.defs.run_config import config_schema, options_of
from reflection_assets.home import Home
from reflection_assets.pipeline.steps import PRICES
from reflection_assets.runner import Options, Step, run_step
from reflection_assets.storage.tables import Summary

Update = Callable[[dg.AssetExecutionContext, Home, Options], Summary]  # does the work, and returns metadata


def step_assets(step: Step, update: Update | None = None, **partitioning: Any) -> dg.AssetsDefinition:
    """Return the step's assets. The op calls `update`, or else runs the step and reports its counts.

    If the step's service is down, the op still hands its tables on before it fails, so that later steps run.
    """

    @dg.multi_asset(
        name=step.name,
        specs=[asset_spec(step, table) for table in step.writes],
        config_schema=config_schema(step),
        can_subset=True,
        **partitioning,
    )
    def assets(
        context: dg.AssetExecutionContext, reflection_home: HomeResource
    ) -> Iterator[dg.MaterializeResult]:
        with reflection_home.working(context.log) as home:
            options = options_of(step, home, context.op_execution_context.op_config)
            try:
                summary = update(context, home, options) if update else run_step(home, step, options)
            except step.outage as error:
                yield from _reported(context, home, step, {"failed": str(error)})
                raise
            yield from _reported(context, home, step, summary)

    return assets


def _reported(
    context: dg.AssetExecutionContext, home: Home, step: Step, summary: Summary
) -> Iterator[dg.MaterializeResult]:
    """Tell Dagster of every table that the step wrote, and yield those that later steps may go on from."""
    # Trades that were paired without a split must not be measured. The next run pairs them anew.
    starts_over = step is PRICES and ledger_is_behind(home)
    if starts_over:
        context.log.info("The prices list a split. This run ends here, and the next one takes it in.")
    for table in step.writes:
        metadata = described(home, step, table, summary)
        if dg.AssetKey(table.name) in context.selected_asset_keys and not starts_over:
            version = data_version(home, table)
            yield dg.MaterializeResult(asset_key=table.name, metadata=metadata, data_version=version)
        else:
            context.log_event(dg.AssetMaterialization(table.name, metadata=metadata))
