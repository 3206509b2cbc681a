"""A heavy asset as it runs on Celery: an op for each ticker bucket, then one for the whole table."""

import socket
from collections.abc import Iterator
from dataclasses import replace
from typing import Any

import dagster as dg

from reflection_assets.defs.naming import Naming
from reflection_assets.defs.presentation import asset_spec, data_version, described
from reflection_assets.defs.run_config import config_schema, options_of
from reflection_assets.errors import InputError
from reflection_assets.home import Home
from reflection_assets.llm.keys import key_variable
from reflection_assets.llm.provider import lacks_key
from reflection_assets.pipeline.steps import steps_before
from reflection_assets.reflection.plan import writer_of
from reflection_assets.runner import Step, run_step
from reflection_assets.storage.schemas.decisions import DECISION_ENTRIES
from reflection_assets.storage.schemas.reflections import REFLECTIONS
from reflection_assets.storage.tables import BUCKETS, part_name

STEP_RESULTS = "reflection_steps"  # names the I/O manager, and its folder in the shared home
WRITER_TAG = "reflection_assets/writer"
_WORK_DONE = ("restated", "written", "by_rules", "parts_written")  # add up over buckets; others are totals


def fanned_out_asset(naming: Naming, step: Step) -> dg.AssetsDefinition:
    """Return the asset of a step by part, with the same name and run config as in one process."""
    name = naming.of(step.name)
    (table,) = step.writes
    upstream = steps_before(step)
    schema = config_schema(step)

    @dg.op(
        required_resource_keys={naming.resource},
        name=f"{name}_buckets",
        ins={read: dg.In(dg.Nothing) for read in upstream},
        out=dg.DynamicOut(int, io_manager_key=naming.of(STEP_RESULTS)),
    )
    def buckets(context: dg.OpExecutionContext) -> Iterator[dg.DynamicOutput]:
        with naming.home_in(context).working(context.log) as home:
            used = [bucket for bucket in BUCKETS if home.warehouse.table(DECISION_ENTRIES).parts(bucket)]
        # Bucket 0 is always there, since the assets downstream need an op to wait for.
        yield from (dg.DynamicOutput(bucket, part_name(bucket)) for bucket in used or [0])

    @dg.op(
        required_resource_keys={naming.resource},
        name=f"{name}_bucket",
        out=dg.Out(dict, io_manager_key=naming.of(STEP_RESULTS)),
        config_schema=schema,
    )
    def each(context: dg.OpExecutionContext, bucket: int) -> dict:
        with naming.home_in(context).working(context.log) as home:
            _require_same_writer(context, step, home)
            return run_step(home, step, replace(options_of(step, home, context.op_config), bucket=bucket))

    @dg.op(
        required_resource_keys={naming.resource},
        name=f"{name}_table",
        out=dg.Out(dg.Nothing),
        config_schema=schema,
    )
    def gather(context: dg.OpExecutionContext, done: list[dict]) -> Iterator[dg.Output]:
        with naming.home_in(context).working(context.log) as home:
            _require_same_writer(context, step, home)
            try:
                summary = run_step(home, step, options_of(step, home, context.op_config))
            except step.outage as error:  # the later steps still run
                yield dg.Output(None, metadata=described(home, step, table, {"failed": str(error)}))
                raise
            for count in summary.keys() & _WORK_DONE:
                summary[count] += sum(of_bucket[count] for of_bucket in done)
            metadata = described(home, step, table, summary)
            yield dg.Output(None, metadata=metadata, data_version=data_version(home, table))

    def to_both_ops(values: dict[str, Any]) -> dict[str, Any]:
        return {each.name: {"config": values}, gather.name: {"config": values}}

    config = dg.ConfigMapping(to_both_ops, schema) if schema else None

    @dg.graph(name=name, ins={read: dg.GraphIn() for read in upstream}, config=config)
    def graph(**inputs: Any) -> Any:
        return gather(buckets(**inputs).map(each).collect())

    shown = asset_spec(naming, step, table)
    return dg.AssetsDefinition.from_graph(
        graph,
        keys_by_input_name={read: naming.key(read) for read in upstream},
        keys_by_output_name={"result": shown.key},
        group_name=shown.group_name,
        descriptions_by_output_name={"result": shown.description or ""},
        metadata_by_output_name={"result": shown.metadata},
        tags_by_output_name={"result": shown.tags},
        code_versions_by_output_name={"result": shown.code_version},
    ).map_asset_specs(lambda spec: spec.replace_attributes(freshness_policy=shown.freshness_policy))


def _require_same_writer(context: dg.OpExecutionContext, step: Step, home: Home) -> None:
    """Under `provider: auto`, a worker without the key would quietly write by rule what the model should."""
    asks_model = REFLECTIONS in step.writes
    if asks_model and context.run.tags.get(WRITER_TAG) not in (None, writer_of(home)):
        variable = key_variable(home.settings.llm)
        here, there = ("not set", "is") if lacks_key(home) else ("set", "not")
        raise InputError(
            f"{variable} is {here} on the worker on {socket.gethostname()}, but {there} where the "
            "run was started. Set it in both places or in neither, or set llm.provider."
        )
