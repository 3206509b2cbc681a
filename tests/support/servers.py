"""Real programs on loopback: Redis, Postgres, SeaweedFS, Celery workers, the Dagster UI and llama.cpp."""

import json
import os
import shutil
import signal
import socket
import subprocess
import sys
import tempfile
import time
import urllib.request
from contextlib import contextmanager, suppress
from pathlib import Path

import psutil
import pytest

PATIENCE = 300  # seconds; only a failing test waits this long
COMMAND = [sys.executable, "-m", "reflection_assets"]
_DIRECT = urllib.request.build_opener(urllib.request.ProxyHandler({}))


def program(name):
    """Its path. Without it the test is skipped, except in CI, which must install it."""
    elsewhere = [
        *Path("/usr/lib/postgresql").glob(f"*/bin/{name}"),
        *Path(sys.prefix).glob(f"*/bin/{name}"),
    ]
    found = shutil.which(name) or max(elsewhere, default=None)
    if not found:
        (pytest.fail if os.environ.get("CI") == "true" else pytest.skip)(f"{name} is not installed")
    return str(found)


def free_port():
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        return probe.getsockname()[1]


def wait_for(what, probe, *watched):
    """The first true value of `probe`. Fails at once if one of the `watched` processes ends."""
    deadline = time.monotonic() + PATIENCE
    while not (value := probe()):
        if time.monotonic() > deadline or any(each.popen.poll() is not None for each in watched):
            pytest.fail(
                "\n".join([f"Gave up waiting for {what}.", *(each.output[-3000:] for each in watched)])
            )
        time.sleep(0.3)
    return value


class Process:
    def __init__(self, command, env=None, stop_with=signal.SIGKILL, **options):
        self._log, self._stop_with = tempfile.NamedTemporaryFile("ab"), stop_with  # noqa: SIM115
        self.popen = subprocess.Popen(
            [str(word) for word in command],
            env={**os.environ, "PYTHONUNBUFFERED": "1", **{k: str(v) for k, v in (env or {}).items()}},
            stdin=subprocess.DEVNULL,
            stdout=self._log,
            stderr=subprocess.STDOUT,
            start_new_session=True,
            **options,
        )

    @property
    def output(self):
        return Path(self._log.name).read_text(errors="replace")

    def wait(self):
        return self.popen.wait(PATIENCE)

    def kill(self):
        """With all that it started."""
        if self.popen.poll() is not None:
            return
        family = psutil.Process(self.popen.pid).children(recursive=True)
        self.popen.send_signal(self._stop_with)
        self.wait()
        for child in family:
            with suppress(psutil.NoSuchProcess):
                child.kill()

    def __enter__(self):
        return self

    def __exit__(self, *error):
        self.kill()
        self._log.close()


@contextmanager
def redis_server():
    port = free_port()
    with Process([program("redis-server"), "--bind", "127.0.0.1", "--port", port, "--save", ""]) as server:
        wait_for("Redis", lambda: "Ready to accept" in server.output, server)
        yield f"redis://127.0.0.1:{port}/0"


@contextmanager
def postgres_server():
    initdb, postgres, port = program("initdb"), program("postgres"), free_port()
    with tempfile.TemporaryDirectory() as folder:
        options = {"cwd": folder}
        if os.geteuid() == 0:  # Postgres refuses to run as root
            options["user"] = "nobody"
            shutil.chown(folder, "nobody")
        setup = [
            initdb,
            "-D",
            folder,
            "-U",
            "dagster",
            "-A",
            "trust",
            "-E",
            "UTF8",
            "--no-locale",
            "--no-sync",
        ]
        subprocess.run(setup, check=True, capture_output=True, **options)
        command = [postgres, "-D", folder, "-h", "127.0.0.1", "-p", port, "-k", "", "-F"]
        with Process(command, stop_with=signal.SIGQUIT, **options) as server:
            wait_for("Postgres", lambda: "ready to accept" in server.output, server)
            yield f"postgresql+psycopg2://dagster@127.0.0.1:{port}/postgres"


@contextmanager
def llama_server(model):
    """Gives the process, with `url`. It takes the likeliest word, and a small context ends a ramble."""
    port = free_port()
    options = ["--host", "127.0.0.1", "--port", port, "--ctx-size", 1024, "--parallel", 1, "--temp", 0]
    with Process(
        [program("llama-server"), "--model", model, "--offline", "--threads", 1, *options]
    ) as server:
        server.url = f"http://127.0.0.1:{port}/v1"

        def is_ready():
            with suppress(OSError), _DIRECT.open(f"http://127.0.0.1:{port}/health"):
                return True

        wait_for("llama.cpp", is_ready, server)
        yield server


def celery_worker(root, name, env=None):
    command = [sys.executable, "-m", "celery", "-A", "reflection_assets.defs.worker", "worker"]
    options = ["--concurrency", 1, "--hostname", f"{name}@test", "--loglevel", "INFO"]
    return Process([*command, *options], {"REFLECTION_HOME": root, **(env or {})}, cwd=root)


def graphql(url, query, **variables):
    body = json.dumps({"query": query, "variables": variables}).encode()
    request = urllib.request.Request(f"{url}/graphql", body, {"content-type": "application/json"})
    with _DIRECT.open(request, timeout=PATIENCE) as reply:
        return json.load(reply)["data"]


@contextmanager
def dagster_ui(command, **options):
    """Runs a command that takes `--port`, until its assets are served. Gives the process, with `url`."""
    port = free_port()

    def assets():
        with suppress(OSError):
            return graphql(server.url, "{ assetNodes { opName } }")["assetNodes"]

    with Process([*command, "--port", port], **options) as server:
        server.url = f"http://127.0.0.1:{port}"
        wait_for("the UI", assets, server)
        yield server
