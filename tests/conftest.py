import os
import socket
from pathlib import Path

import pytest
from curl_cffi import Curl

from tests.support.homes import SHARED

os.environ["DAGSTER_DISABLE_TELEMETRY"] = "1"
for name in (
    "ANTHROPIC_API_KEY",
    "ANTHROPIC_AUTH_TOKEN",
    "OPENAI_API_KEY",
    "REFLECTION_HOME",
    "DAGSTER_HOME",
):
    os.environ.pop(name, None)
# Child processes escape the guard below, so their default points at loopback too.
os.environ["ANTHROPIC_BASE_URL"] = os.environ["OPENAI_BASE_URL"] = "http://127.0.0.1:9"

# These start servers and processes, or simulate years. Elsewhere a slow test carries its own mark.
SLOW = (
    "system/",
    "faults/",
    "fixtures/",
    "replays/",
    "site/",
    "agents/test_mcp.py",
    "findings/test_money.py",
    "defs/test_assets.py",
    "defs/test_launch.py",
    "defs/test_sensor.py",
    "findings/test_in_time.py",
    "findings/test_search.py",
    "review/test_learning.py",
    "review/test_weekly.py",
    "test_benchmarks.py",
    "test_no_look_ahead.py",
)


class NetworkUsed(BaseException):
    """Not an Exception, so that no client can swallow it."""


@pytest.fixture(autouse=True)
def no_network(monkeypatch):
    resolve, connect = socket.getaddrinfo, socket.socket.connect

    def allow(host):
        if host not in (None, "localhost", "127.0.0.1", "::1"):
            raise NetworkUsed(host)

    def guarded_resolve(host, *args, **kwargs):
        allow(host)
        return resolve(host, *args, **kwargs)

    def guarded_connect(self, address):
        if isinstance(address, tuple):
            allow(address[0])
        return connect(self, address)

    monkeypatch.setattr(socket, "getaddrinfo", guarded_resolve)
    monkeypatch.setattr(socket.socket, "connect", guarded_connect)
    # libcurl opens its sockets in C.
    monkeypatch.setattr(Curl, "perform", lambda *args, **kwargs: allow("libcurl"))


@pytest.fixture(scope="session")
def real_data():
    """Real prices, picks and logs that may not be redistributed."""
    if not SHARED.is_dir():
        pytest.skip("the real data set is not beside this checkout")
    return SHARED


def pytest_collection_modifyitems(items):
    for item in items:
        path = item.path.relative_to(Path(__file__).parent).as_posix()
        if path.startswith(SLOW) or "real_data" in item.fixturenames:
            item.add_marker(pytest.mark.slow)
