import itertools
import os
import socket
import uuid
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
    *(name for name in os.environ if name.startswith("AWS_")),
):
    os.environ.pop(name, None)
# Child processes escape the guard below, so their default points at loopback too.
os.environ["ANTHROPIC_BASE_URL"] = os.environ["OPENAI_BASE_URL"] = "http://127.0.0.1:9"
# Without keys, a cloud client would ask a metadata address for some.
os.environ.update(
    AWS_ENDPOINT_URL="http://127.0.0.1:9",
    AWS_ACCESS_KEY_ID="none",
    AWS_SECRET_ACCESS_KEY="none",
    AWS_EC2_METADATA_DISABLED="true",
)

# These start servers and processes, or simulate years. Elsewhere a slow test carries its own mark.
SLOW = (
    "buckets/",
    "cli/",
    "exports/",
    "faults/",
    "fixtures/",
    "operations/",
    "replays/",
    "site/",
    "system/",
    "agents/test_mcp.py",
    "decisions/test_as_stated.py",
    "decisions/test_inputs.py",
    "decisions/test_ledgers.py",
    "decisions/test_vanished.py",
    "defs/test_assets.py",
    "defs/test_launch.py",
    "defs/test_sensor.py",
    "diagnosis/test_habits.py",
    "diagnosis/test_what_ifs.py",
    "findings/test_check.py",
    "findings/test_in_time.py",
    "findings/test_money.py",
    "findings/test_search.py",
    "leaderboards/test_figures.py",
    "lessons/test_switches.py",
    "llm/test_todays_models.py",
    "outcomes/test_actions.py",
    "outcomes/test_alpha.py",
    "outcomes/test_namesakes.py",
    "prices/test_own_columns.py",
    "reflection/test_batches.py",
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


@pytest.fixture(scope="session")
def s3_relay():
    from tests.support.buckets import s3_server

    with s3_server() as relay:
        yield relay


@pytest.fixture
def s3(s3_relay, monkeypatch, tmp_path):
    """A real S3 server. `s3.new_machine()` leaves this process with no file of a bucket on its disk."""
    machines = itertools.count()
    s3_relay.new_machine = lambda: monkeypatch.setenv(
        "REFLECTION_CACHE", str(tmp_path / f"disk{next(machines)}")
    )
    s3_relay.new_machine()
    s3_relay.url = f"s3://fund/{uuid.uuid4().hex[:8]}/tech"
    for name, value in s3_relay.environment().items():
        monkeypatch.setenv(name, value)
    yield s3_relay
    s3_relay.reset()


def pytest_collection_modifyitems(items):
    for item in items:
        path = item.path.relative_to(Path(__file__).parent).as_posix()
        if path.startswith(SLOW) or {"real_data", "s3"} & {*item.fixturenames}:
            item.add_marker(pytest.mark.slow)
