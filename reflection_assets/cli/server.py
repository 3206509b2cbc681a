"""Runs the servers of the `ui` command for as long as that command runs."""

import json
import os
import signal
import socket
import subprocess
import threading
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING

from reflection_assets.errors import ReflectionError

if TYPE_CHECKING:
    from reflection_assets.home import Home

_GRACE_SECONDS = 1
_LOOK_SECONDS = 5
_NO_SITE_YET = (
    b'<!doctype html><meta charset="utf-8"><meta http-equiv="refresh" content="5"><title>No site yet</title>'
    b"<h1>No site yet</h1><p>The first run writes it, and this page then shows it. Put a file of picks in "
    b"<code>data/inbox</code>, or press Materialize in the Dagster UI.</p>"
)
_RELOAD = {"query": "mutation { reloadWorkspace { __typename } }"}


@contextmanager
def serving_site(folder: Path, host: str, port: int) -> Iterator[str]:
    """Serve the site's folder on the port, or on any other if that is taken, and yield the address."""
    from http.server import SimpleHTTPRequestHandler, ThreadingHTTPServer

    class Quiet(SimpleHTTPRequestHandler):
        """A request handler that logs nothing, and says so if no run has written the site yet."""

        def do_GET(self) -> None:
            if (folder / "index.html").is_file():
                super().do_GET()
            else:
                self.send_response(200)
                self.send_header("Content-Type", "text/html")
                self.end_headers()
                self.wfile.write(_NO_SITE_YET)

        def log_message(self, *_: object) -> None:
            pass

    class Server(ThreadingHTTPServer):
        """A server that listens on IPv6 if the host is such an address."""

        address_family = socket.AF_INET6 if ":" in host else socket.AF_INET

    handler = partial(Quiet, directory=str(folder))
    try:
        server = Server((host, port), handler)
    except (OSError, OverflowError):
        server = Server((host, 0), handler)
    with server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        try:
            yield _address(host, server.server_port)
        finally:
            server.shutdown()


@contextmanager
def following_first_week(home: "Home", host: str, port: int) -> Iterator[None]:
    """Have the UI load the definitions again whenever the first pick moves, since its weeks start there."""
    from urllib.request import ProxyHandler, Request, build_opener

    from reflection_assets.pipeline.due import first_week

    reload = Request(
        f"{_address(host, port)}graphql", json.dumps(_RELOAD).encode(), {"Content-Type": "application/json"}
    )
    is_over = threading.Event()

    def follow() -> None:
        listed = first_week(home)
        while not is_over.wait(_LOOK_SECONDS):
            with suppress(OSError, ReflectionError):  # the sensor reports a fault of the home
                first = first_week(home)
                if first != listed:
                    build_opener(ProxyHandler({})).open(reload).close()
                    listed = first

    threading.Thread(target=follow, daemon=True).start()
    try:
        yield
    finally:
        is_over.set()


def _address(host: str, port: int) -> str:
    """Return a server's address, with a closing slash."""
    return f"http://[{host}]:{port}/" if ":" in host else f"http://{host}:{port}/"


def run_until_stopped(command: Sequence[str], folder: Path, environment: Mapping[str, str]) -> int:
    """Run a server in the folder until it ends, and return its exit code: 0 after Ctrl+C or SIGTERM."""
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    signal.signal(signal.SIGINT, signal.default_int_handler)
    with subprocess.Popen(command, cwd=folder, env=environment) as server:
        try:
            return server.wait()
        except KeyboardInterrupt:
            for stop in (signal.SIGINT, signal.SIGTERM):
                signal.signal(stop, signal.SIG_IGN)
        try:
            server.wait(_GRACE_SECONDS)  # a terminal sends Ctrl+C to the server too
        except subprocess.TimeoutExpired:
            if os.name == "posix":
                server.send_signal(signal.SIGINT)
    return 0
