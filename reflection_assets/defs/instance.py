"""Opens the Dagster instance for a run from the command line."""

import os
import shutil
import socket
import sqlite3
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import dagster as dg
from sqlalchemy import Engine, event
from sqlalchemy.exc import DBAPIError

from reflection_assets.errors import InputError, StorageError
from reflection_assets.home import Home
from reflection_assets.operations.instance_folder import instance_folder
from reflection_assets.storage.disk import locked, writing

_PROCESS_TAG = ".dagster/reflection_assets_process"
# Mirroring this terminal's output into the instance would delay and reorder it.
_NO_CAPTURE = {
    "compute_logs": {
        "module": "dagster._core.storage.noop_compute_log_manager",
        "class": "NoOpComputeLogManager",
    }
}


@contextmanager
def open_instance(home: Home) -> Iterator[dg.DagsterInstance]:
    folder = instance_folder(home)
    try:
        with (
            writing(folder),
            _quick_sqlite(),
            _opened(folder, is_ours=folder == home.root / ".dagster") as instance,
        ):
            _fail_dead_runs(instance)
            yield instance
    except DBAPIError as error:
        cause = str(error.orig).strip().partition("\n")[0]
        raise StorageError(
            f"Dagster cannot record the run in {folder}: {cause}. The tables are whole. "
            "Check that the disk has room and can be written, or that the database is up."
        ) from error


def process_tag() -> dict[str, str]:
    """Lets a later command tell that this run's process is gone."""
    return {_PROCESS_TAG: f"{socket.gethostname()} {os.getpid()}"}


def _opened(folder: Path, *, is_ours: bool) -> dg.DagsterInstance:
    if not is_ours:
        return _load(folder)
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
    try:
        instance = dg.DagsterInstance.local_temp(str(folder), overrides=_NO_CAPTURE)
        instance.get_runs(limit=1)
    except dg.DagsterInvalidConfigError as error:
        raise InputError(f"Dagster refuses dagster.yaml. {error}") from None
    except Exception as error:
        if not isinstance(cause := error.__cause__ or error.__context__ or error, DBAPIError | ImportError):
            raise
        if isinstance(cause, DBAPIError):  # dagster-postgres wraps it after its retries
            raise cause from None
        raise InputError(
            f"dagster.yaml needs {cause.name}. In the project's folder, run pip install '.[celery]'."
        ) from None
    return instance


@contextmanager
def _quick_sqlite() -> Iterator[None]:
    """Dagster connects anew for each event, and SQLite folds its log into the file when the last one closes.

    An idle connection puts that off to the end. A power cut may then lose the newest events, but no more.
    """
    idle: dict[str, sqlite3.Connection] = {}

    def tune(connection: object, _: object) -> None:
        if not isinstance(connection, sqlite3.Connection):
            return
        path = connection.execute("PRAGMA database_list").fetchone()[2]
        if path not in idle and connection.execute("PRAGMA journal_mode").fetchone()[0] == "wal":
            idle[path] = sqlite3.connect(path, check_same_thread=False)
            idle[path].execute("PRAGMA schema_version").fetchall()
        if path in idle:
            connection.execute("PRAGMA synchronous=NORMAL")

    event.listen(Engine, "connect", tune)
    try:
        yield
    finally:
        event.remove(Engine, "connect", tune)
        for connection in idle.values():
            connection.close()


def _fail_dead_runs(instance: dg.DagsterInstance) -> None:
    """A run that was killed outright would show as started for ever."""
    unfinished = [dg.DagsterRunStatus.NOT_STARTED, dg.DagsterRunStatus.STARTED]
    for run in instance.get_runs(dg.RunsFilter(statuses=unfinished)):
        host, _, pid = run.tags.get(_PROCESS_TAG, "").partition(" ")
        # A run that the UI started again inherits the tag, but not the process.
        if host == socket.gethostname() and os.name == "posix" and not run.parent_run_id:
            try:
                os.kill(int(pid), 0)
            except ProcessLookupError:
                instance.report_run_failed(run, "Its process was killed. The next run went on from there.")
            except PermissionError:
                continue
