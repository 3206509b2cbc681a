"""Makes each step one op, with an asset for each table that it writes."""

from collections.abc import Callable, Iterator
from dataclasses import replace
from typing import Any

import dagster as dg

from reflection_assets.config.settings import Settings
from reflection_assets.decisions.step import ledger_is_behind
from reflection_assets.defs.naming import Naming
from reflection_assets.defs.presentation import asset_spec, data_version, described
from reflection_assets.defs.resource import as_failure
from reflection_assets.defs.run_config import config_schema, options_of
from reflection_assets.defs.upstream import last_materialization, upstream_assets
from reflection_assets.errors import ReflectionError
from reflection_assets.home import Home
from reflection_assets.pipeline.steps import PRICES
from reflection_assets.runner import Options, Step, run_step
from reflection_assets.storage.tables import Summary

Update = Callable[[dg.AssetExecutionContext, Home, Options], Summary]  # does the work, and returns metadata


def step_assets(
    naming: Naming, settings: Settings, step: Step, update: Update | None = None, **partitioning: Any
) -> dg.AssetsDefinition:
    """Return the step's assets. The op calls `update`, or else runs the step and reports its counts.

    If the step's service is down, the op still hands its tables on before it fails, so that later steps run.
    """

    @dg.multi_asset(
        name=naming.of(step.name),
        specs=[asset_spec(naming, step, table, upstream_assets(settings, step)) for table in step.writes],
        config_schema=config_schema(step),
        required_resource_keys={naming.resource},
        can_subset=True,
        **partitioning,
    )
    def assets(context: dg.AssetExecutionContext) -> Iterator[dg.MaterializeResult]:
        outage: ReflectionError | None = None
        with naming.home_in(context).working(context.log) as home:
            options = options_of(step, home, context.op_execution_context.op_config)
            if step is PRICES and (asset := home.settings.prices.asset):
                options = replace(options, upstream_prices=last_materialization(context.instance, asset))
            try:
                summary = update(context, home, options) if update else run_step(home, step, options)
            except step.outage as error:
                outage, summary = error, {"failed": str(error)}
            results = _results(naming, home, step, summary)
            # Trades that were paired without a split must not be measured. The next run pairs them anew.
            starts_over = step is PRICES and ledger_is_behind(home)
        # Only now is a bucket committed, so only now may later assets read the tables.
        if starts_over:
            context.log.info("The prices list a split. This run ends here, and the next one takes it in.")
        for key, result in results.items():
            if key in context.selected_asset_keys and not starts_over:
                yield result
            else:
                context.log_event(dg.AssetMaterialization(key, metadata=result.metadata))
        if outage:
            raise as_failure(outage) from None

    return assets


def _results(
    naming: Naming, home: Home, step: Step, summary: Summary
) -> dict[dg.AssetKey, dg.MaterializeResult]:
    """Describe every table that the step wrote."""
    return {
        naming.key(table.name): dg.MaterializeResult(
            asset_key=naming.key(table.name),
            metadata=described(home, step, table, summary),
            data_version=data_version(home, table),
        )
        for table in step.writes
    }
