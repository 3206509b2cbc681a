"""Runs the servers of the `ui` command for as long as that command runs."""

import os
import signal
import socket
import subprocess
import threading
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from functools import partial
from pathlib import Path

_GRACE_SECONDS = 1


@contextmanager
def serving_folder(folder: Path, host: str) -> Iterator[str]:
    """Serve the folder's files over HTTP on a free port, and yield the address."""
    from http.server import SimpleHTTPRequestHandler, ThreadingHTTPServer

    class Quiet(SimpleHTTPRequestHandler):
        """A request handler that logs nothing."""

        def log_message(self, *_: object) -> None:
            pass

    class Server(ThreadingHTTPServer):
        """A server that listens on IPv6 if the host is such an address."""

        address_family = socket.AF_INET6 if ":" in host else socket.AF_INET

    with Server((host, 0), partial(Quiet, directory=str(folder))) as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        try:
            yield f"http://{f'[{host}]' if ':' in host else host}:{server.server_port}/"
        finally:
            server.shutdown()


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
