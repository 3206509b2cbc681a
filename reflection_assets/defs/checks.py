"""Asset checks. Only a duplicate key is an error; the others warn and let the run go on."""

from collections.abc import Iterator

import dagster as dg

from reflection_assets.defs.naming import Naming
from reflection_assets.defs.presentation import as_table
from reflection_assets.pipeline.checks import duplicate_keys
from reflection_assets.runner import Step


def asset_checks(naming: Naming, step: Step) -> dg.AssetChecksDefinition:
    """Return one op that runs the step's checks after it, each under its function's name and docstring."""
    specs = [
        dg.AssetCheckSpec(
            check.__name__,
            asset=naming.key(step.name),
            description=check.__doc__,
            blocking=check is duplicate_keys,
        )
        for check in step.checks
    ]

    @dg.multi_asset_check(
        name=naming.of(f"{step.name}_checks"),
        specs=specs,
        required_resource_keys={naming.resource},
        can_subset=True,
    )
    def checks(context: dg.AssetCheckExecutionContext) -> Iterator[dg.AssetCheckResult]:
        for spec, check in zip(specs, step.checks, strict=True):
            if spec.key not in context.selected_asset_check_keys:
                continue
            with naming.home_in(context).working(context.log) as home:
                checkup = check(home)
            examples = {"examples": as_table(checkup.examples)} if checkup.examples else {}
            yield dg.AssetCheckResult(
                check_name=spec.name,
                passed=not checkup.faults,
                severity=dg.AssetCheckSeverity.ERROR if spec.blocking else dg.AssetCheckSeverity.WARN,
                description=checkup.message,
                metadata={"found": checkup.faults, **examples},
            )

    return checks
