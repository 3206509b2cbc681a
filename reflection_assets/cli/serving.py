"""Runs a server as a child of this command, and stops it with it."""

import os
import signal
import subprocess
from collections.abc import Mapping, Sequence
from pathlib import Path

_GRACE_SECONDS = 1


def run_until_stopped(command: Sequence[str], folder: Path, environment: Mapping[str, str]) -> int:
    """Gives the exit code, which is 0 after Ctrl+C or SIGTERM."""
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
