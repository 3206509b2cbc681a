"""Asset checks. Only a duplicate key is an error; the others warn and let the run go on."""

import dagster as dg

from reflection_assets.defs.presentation import as_table
from reflection_assets.defs.resource import HomeResource
from reflection_assets.pipeline.checks import Check, duplicate_keys


def asset_check(asset: str, examine: Check) -> dg.AssetChecksDefinition:
    """Runs `examine` after the asset, under its own name and docstring."""
    is_error = examine is duplicate_keys

    @dg.asset_check(asset=asset, name=examine.__name__, description=examine.__doc__, blocking=is_error)
    def check(context: dg.AssetCheckExecutionContext, reflection_home: HomeResource) -> dg.AssetCheckResult:
        with reflection_home.working(context.log) as home:
            checkup = examine(home)
        examples = {"examples": as_table(checkup.examples)} if checkup.examples else {}
        return dg.AssetCheckResult(
            passed=not checkup.faults,
            severity=dg.AssetCheckSeverity.ERROR if is_error else dg.AssetCheckSeverity.WARN,
            description=checkup.message,
            metadata={"found": checkup.faults, **examples},
        )

    return check
