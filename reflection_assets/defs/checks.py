"""Asset checks. Only a duplicate key is an error; the others warn and let the run go on."""

from collections.abc import Callable

import dagster as dg

from reflection_assets.defs.presentation import as_table
from reflection_assets.defs.resource import HomeResource
from reflection_assets.home import Home
from reflection_assets.operations.health import CHECKS, Finding, duplicate_keys


def _check(asset: str, examine: Callable[[Home], Finding]) -> dg.AssetChecksDefinition:
    is_error = examine is duplicate_keys

    @dg.asset_check(asset=asset, name=examine.__name__, description=examine.__doc__, blocking=is_error)
    def check(context: dg.AssetCheckExecutionContext, reflection_home: HomeResource) -> dg.AssetCheckResult:
        with reflection_home.working(context.log) as home:
            finding = examine(home)
        return dg.AssetCheckResult(
            passed=not finding.faults,
            severity=dg.AssetCheckSeverity.ERROR if is_error else dg.AssetCheckSeverity.WARN,
            description=finding.message,
            metadata={
                "found": finding.faults,
                **({"examples": as_table(finding.examples)} if finding.examples else {}),
            },
        )

    return check


ASSET_CHECKS = [_check(asset, examine) for asset, checks in CHECKS.items() for examine in checks]
