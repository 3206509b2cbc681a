"""dagster-celery's executor, set up from a home's settings."""

import warnings
from collections.abc import Iterator
from typing import Any

import dagster as dg
from dagster_celery.executor import CeleryExecutor

from reflection_assets.defs.broker import celery_settings, require_workers
from reflection_assets.defs.fan_out import WRITER_TAG
from reflection_assets.errors import ReflectionError
from reflection_assets.home import Home
from reflection_assets.reflection.plan import writer_of


class _HomeExecutor(dg.Executor):
    """Hands a run to dagster-celery's executor, once it has checked that there are workers."""

    def __init__(self, home: Home) -> None:
        url = home.settings.execution.broker_url
        self._root = home.root
        self._celery = CeleryExecutor.for_cli(broker=url, backend=url, config_source=celery_settings(home))

    @property
    def retries(self) -> Any:
        """The retry mode of the executor inside."""
        return self._celery.retries

    def app_args(self) -> dict[str, Any]:
        """Return the arguments of the Celery app, which dagster-celery asks its executor for."""
        return self._celery.app_args()

    def execute(self, plan_context: Any, execution_plan: Any) -> Iterator[dg.DagsterEvent]:
        """Run the plan on the workers, and yield its events."""
        try:
            home = Home.open(self._root)
            require_workers(home)
        except ReflectionError as error:
            raise dg.Failure(str(error)) from None
        plan_context.instance.add_run_tags(plan_context.run_id, {WRITER_TAG: writer_of(home)})
        # dagster-celery declares its task again for each step, which is harmless.
        warnings.filterwarnings("ignore", "Task name 'execute_plan' is already registered")
        yield from self._celery.execute(plan_context, execution_plan)


def celery_executor(home: Home) -> dg.ExecutorDefinition:
    """Return the home's executor. It takes no run config, so no run stores the broker's password."""

    @dg.executor(name="celery", requirements=dg.multiple_process_executor_requirements())
    def on_workers(_: dg.InitExecutorContext) -> dg.Executor:
        return _HomeExecutor(home)

    return on_workers
