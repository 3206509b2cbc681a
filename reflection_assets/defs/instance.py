"""Opens the Dagster instance for a run from the command line."""

import os
import shutil
import socket
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from functools import cache
from pathlib import Path
from typing import Any

import dagster as dg
from sqlalchemy import Engine, create_engine, event
from sqlalchemy.exc import DBAPIError

from reflection_assets.errors import InputError, StorageError
from reflection_assets.home import Home
from reflection_assets.pipeline.instance_folder import instance_folder, own_instance_folder
from reflection_assets.storage.disk import locked, writing

_PROCESS_TAG = ".dagster/reflection_assets_process"
# Mirroring this terminal's output into the instance would delay and reorder it.
_NO_CAPTURE = {"module": "dagster._core.storage.noop_compute_log_manager", "class": "NoOpComputeLogManager"}


@contextmanager
def open_instance(home: Home) -> Iterator[dg.DagsterInstance]:
    """Open the home's run history for the block. A fault of its database becomes a StorageError."""
    folder = instance_folder(home)
    load = _load_own if folder == own_instance_folder(home) else _load
    try:
        with writing(folder), load(folder) as instance, _engines_kept(instance.event_log_storage):
            _fail_dead_runs(instance)
            yield instance
    except DBAPIError as error:
        cause = str(error.orig).strip().partition("\n")[0]
        raise StorageError(
            f"Dagster cannot record the run in {folder}: {cause}. The tables are whole. "
            "Check that the disk has room and can be written, or that the database is up."
        ) from error


def process_tag() -> dict[str, str]:
    """Return a run tag that names this process, by which a later command tells that it is gone."""
    return {_PROCESS_TAG: f"{socket.gethostname()} {os.getpid()}"}


def _load_own(folder: Path) -> dg.DagsterInstance:
    """Load the instance in the home's own `.dagster/`, and make it anew if a crash left it half made."""
    # Dagster makes its databases in several steps, and cannot open ones that a crash left half made.
    unfinished = folder / ".creating"
    with locked(folder / ".lock"):
        if unfinished.exists() or not (folder / "history").exists():
            unfinished.touch()
            for name in ("history", "schedules"):
                shutil.rmtree(folder / name, ignore_errors=True)
        try:
            instance = _load(folder)
        except InputError:
            unfinished.unlink(missing_ok=True)  # nothing was made, and the UI may make it next
            raise
        unfinished.unlink(missing_ok=True)
    return instance


def _load(folder: Path) -> dg.DagsterInstance:
    """Load the instance in a folder, and turn a fault of its settings into an InputError."""
    try:
        instance = dg.DagsterInstance.local_temp(str(folder), overrides={"compute_logs": _NO_CAPTURE})
        instance.get_runs(limit=1)
    except dg.DagsterInvalidConfigError as error:
        raise InputError(f"Dagster refuses dagster.yaml. {error}") from None
    except Exception as error:
        cause = error.__cause__ or error.__context__ or error
        if isinstance(cause, DBAPIError):  # dagster-postgres wraps it after its retries
            raise cause from None
        if isinstance(cause, ImportError):
            remedy = "In the project's folder, run pip install '.[celery]'."
            raise InputError(f"dagster.yaml needs {cause.name}. {remedy}") from None
        raise
    return instance


@contextmanager
def _engines_kept(event_log: Any) -> Iterator[None]:
    """Give this one SQLite event log an engine for each of its files, for the length of the block.

    Dagster makes a new engine for each event, which connects and compiles its SQL anew. That is most of an
    event's cost. There is no public way to avoid it, so `pyproject.toml` bounds Dagster's version.
    """
    with ExitStack() as engines:

        @cache
        def engine_of(shard: str) -> Engine:
            with connect_anew(shard):  # Dagster makes the file and its tables
                engine = create_engine(event_log.conn_string_for_shard(shard), connect_args={"timeout": 30})
            # A power cut may lose the newest events, but no more.
            event.listen(engine, "connect", lambda sqlite, _: sqlite.execute("PRAGMA synchronous=NORMAL"))
            engines.callback(engine.dispose)
            return engine

        if hasattr(event_log, "conn_string_for_shard"):  # other logs, as in Postgres, keep their engine
            connect_anew = event_log.run_connection
            event_log.run_connection = lambda run_id: engine_of(run_id).begin()
            event_log.index_connection = lambda: engine_of("index").begin()
        yield


def _fail_dead_runs(instance: dg.DagsterInstance) -> None:
    """Mark as failed the runs whose process is gone, which would otherwise show as started for ever."""
    unfinished = [dg.DagsterRunStatus.NOT_STARTED, dg.DagsterRunStatus.STARTED]
    for run in instance.get_runs(dg.RunsFilter(statuses=unfinished)):
        host, _, pid = run.tags.get(_PROCESS_TAG, "").partition(" ")
        # A run that the UI started again inherits the tag, but not the process.
        if host == socket.gethostname() and os.name == "posix" and not run.parent_run_id:
            try:
                os.kill(int(pid), 0)  # signal 0 only asks whether the process exists
            except ProcessLookupError:
                instance.report_run_failed(run, "Its process was killed. The next run went on from there.")
            except PermissionError:
                continue
