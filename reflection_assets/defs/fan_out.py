"""The heavy assets as they run on Celery: a step for each ticker bucket, then one for the whole table."""

import socket
from collections.abc import Callable, Iterator
from typing import Any

import dagster as dg

from reflection_assets.defs import core_assets
from reflection_assets.defs.core_assets import ReflectionConfig, reflect
from reflection_assets.defs.presentation import declared, described
from reflection_assets.defs.resource import HomeResource
from reflection_assets.errors import InputError
from reflection_assets.home import Home
from reflection_assets.llm.anthropic.client import KEY_VARIABLE, api_key
from reflection_assets.outcomes.contexts.step import update_contexts
from reflection_assets.outcomes.returns.step import update_returns
from reflection_assets.reflection.plan import writer_of
from reflection_assets.reflection.step import update_reflections
from reflection_assets.storage.schemas.decisions import DECISION_ENTRIES
from reflection_assets.storage.schemas.market import MARKET_CONTEXTS, REALIZED_RETURNS
from reflection_assets.storage.schemas.reflections import REFLECTIONS
from reflection_assets.storage.schemas.spec import TableSpec
from reflection_assets.storage.tables import BUCKETS, Summary, part_name

STEP_RESULTS = "reflection_steps"  # names the I/O manager, and its folder in the shared home
WRITER_TAG = "reflection_assets/writer"
_WORK_DONE = ("restated", "written", "by_rules", "parts_written")  # add up over steps; others are totals

Step = Callable[[dg.OpExecutionContext, Home], Summary]
BucketStep = Callable[[dg.OpExecutionContext, Home, int], Summary]


def _fanned_out(
    single: dg.AssetsDefinition,
    spec: TableSpec,
    one_bucket: BucketStep,
    whole: Step,
    config: type[dg.Config] | None = None,
) -> dg.AssetsDefinition:
    """Stands in for `single`, under its name and with its run config."""
    upstream = sorted(key.to_user_string() for key in single.dependency_keys)
    schema = config.to_config_schema().as_field() if config else None
    shared: dict[str, Any] = {"required_resource_keys": {"reflection_home"}, "config_schema": schema}

    @dg.op(
        name=f"{spec.name}_buckets",
        ins={name: dg.In(dg.Nothing) for name in upstream},
        out=dg.DynamicOut(int, io_manager_key=STEP_RESULTS),
    )
    def buckets(context: dg.OpExecutionContext, reflection_home: HomeResource) -> Iterator[dg.DynamicOutput]:
        with reflection_home.working(context.log) as home:
            used = list(filter(home.warehouse.table(DECISION_ENTRIES).parts, BUCKETS))
        # Bucket 0 is always there, since the assets downstream need a step to wait for.
        yield from (dg.DynamicOutput(bucket, part_name(bucket)) for bucket in used or [0])

    @dg.op(name=f"{spec.name}_bucket", out=dg.Out(dict, io_manager_key=STEP_RESULTS), **shared)
    def each(context: dg.OpExecutionContext, bucket: int) -> dict:
        with context.resources.reflection_home.working(context.log) as home:
            return one_bucket(context, home, bucket)

    @dg.op(name=f"{spec.name}_table", out=dg.Out(dg.Nothing), **shared)
    def gather(context: dg.OpExecutionContext, done: list[dict]) -> dg.Output:
        with context.resources.reflection_home.working(context.log) as home:
            summary = whole(context, home)
            for name in summary.keys() & _WORK_DONE:
                summary[name] += sum(counts[name] for counts in done)
            return dg.Output(None, metadata=described(home, spec, summary))

    def steps(**inputs: Any) -> Any:
        return gather(buckets(**inputs).map(each).collect())

    def to_steps(values: dict[str, Any]) -> dict[str, Any]:
        return {step.name: {"config": values} for step in (each, gather)}

    graph = dg.graph(
        name=spec.name,
        ins={name: dg.GraphIn() for name in upstream},
        config=dg.ConfigMapping(to_steps, schema) if config else None,
    )(steps)
    shown = declared(spec, single.group_names_by_key[single.key])
    return dg.AssetsDefinition.from_graph(
        graph,
        keys_by_output_name={"result": single.key},
        group_name=shown["group_name"],
        descriptions_by_output_name={"result": shown["description"]},
        metadata_by_output_name={"result": shown["metadata"]},
        tags_by_output_name={"result": {f"dagster/kind/{kind}": "" for kind in shown["kinds"]}},
    )


def _reflect_bucket(context: dg.OpExecutionContext, home: Home, bucket: int) -> Summary:
    _require_same_writer(context, home)
    scope = ReflectionConfig(**context.op_config).scope()
    return update_reflections(home, scope=scope, buckets=[bucket], call_model=False)


def _reflect_whole(context: dg.OpExecutionContext, home: Home) -> Summary:
    """The model is asked from this one step, which keeps to one budget and one pace."""
    _require_same_writer(context, home)
    return reflect(home, ReflectionConfig(**context.op_config))


def _require_same_writer(context: dg.OpExecutionContext, home: Home) -> None:
    """Under `provider: auto`, a worker without the key would quietly write by rule what Claude should."""
    if context.run.tags.get(WRITER_TAG) not in (None, writer_of(home)):
        here, there = ("set", "not") if api_key() else ("not set", "is")
        raise InputError(
            f"{KEY_VARIABLE} is {here} on the worker on {socket.gethostname()}, but {there} where the run "
            "was started. Set it in both places or in neither, or set llm.provider."
        )


FANNED_OUT = [
    _fanned_out(
        core_assets.realized_returns,
        REALIZED_RETURNS,
        lambda _, home, bucket: update_returns(home, buckets=[bucket]),
        lambda _, home: update_returns(home),
    ),
    _fanned_out(
        core_assets.market_contexts,
        MARKET_CONTEXTS,
        lambda _, home, bucket: update_contexts(home, buckets=[bucket]),
        lambda _, home: update_contexts(home),
    ),
    _fanned_out(core_assets.reflections, REFLECTIONS, _reflect_bucket, _reflect_whole, ReflectionConfig),
]
