"""The fixtures of the end-to-end and interoperability tests. See docs/contributing.md."""

import contextlib
import os
import subprocess
import uuid

import pytest

pytest.register_assert_rewrite("support")

from support import Authority, Daemon, GrpcSink, HttpSink, encode  # noqa: E402
from support.environment import TOOLS  # noqa: E402
from support.kafka import TOPIC, Broker  # noqa: E402
from support.rdkafka import MockCluster  # noqa: E402


@pytest.fixture(scope="session", autouse=True)
def _state_homes(tmp_path_factory):
    """Keeps the state of every relay, even of one that outlasts a test, out of the real home."""
    folder = tmp_path_factory.mktemp("state")
    with pytest.MonkeyPatch.context() as patch:
        patch.delenv("STATE_DIRECTORY", raising=False)
        patch.delenv("CACHE_DIRECTORY", raising=False)
        patch.setenv("XDG_STATE_HOME", str(folder))
        yield folder


@pytest.fixture(autouse=True)
def state_home(_state_homes, monkeypatch):
    """The `XDG_STATE_HOME` that the relays of one test share. It does not exist at first."""
    folder = _state_homes / uuid.uuid4().hex
    monkeypatch.setenv("XDG_STATE_HOME", str(folder))
    return folder


@pytest.fixture(autouse=True)
def cache_home(_state_homes, monkeypatch):
    """The same for `XDG_CACHE_HOME`. Go, which some tests run, keeps the cache that it had."""
    folder = _state_homes / uuid.uuid4().hex
    usual = os.environ.get("XDG_CACHE_HOME") or os.path.expanduser("~/.cache")
    monkeypatch.setenv("GOCACHE", os.environ.get("GOCACHE") or f"{usual}/go-build")
    monkeypatch.setenv("XDG_CACHE_HOME", str(folder))
    return folder


@pytest.fixture
def _started(tmp_path_factory):
    """Starts daemons and sinks, and ends them in that order, so that a daemon can drain."""
    with contextlib.ExitStack() as sinks, contextlib.ExitStack() as daemons:

        def start(kind, *args, **options):
            if kind is Daemon:
                started = Daemon(tmp_path_factory.mktemp("daemon"), *args, **options)
                daemons.callback(lambda: print(started.log[-10_000:]))
                daemons.callback(started.stop)
            else:
                started = kind(*args, **options)
                sinks.callback(started.stop)
            return started

        yield start


@pytest.fixture
def relay(_started):
    """`relay(config, args=…, env=…)` starts a `Daemon`, which must later exit cleanly."""
    return lambda *args, **options: _started(Daemon, *args, **options)


@pytest.fixture
def grpc_sink(_started):
    """`grpc_sink()` starts a `GrpcSink`."""
    return lambda **options: _started(GrpcSink, **options)


@pytest.fixture
def http_sink(_started):
    """`http_sink()` starts an `HttpSink`."""
    return lambda **options: _started(HttpSink, **options)


@pytest.fixture
def cluster(_started):
    """A mock Kafka cluster, whose topic of profiles has four partitions."""
    mock = _started(MockCluster)
    mock.create(TOPIC, 4)
    return mock


@pytest.fixture
def broker(_started, tmp_path_factory):
    """`broker(partitions=…)` starts a real Kafka `Broker`."""
    return lambda **options: _started(Broker, tmp_path_factory.mktemp("broker"), **options)


@pytest.fixture(scope="session")
def authority(tmp_path_factory):
    return Authority(tmp_path_factory.mktemp("authority"))


def _tool(name):
    if not (TOOLS / name).exists():
        pytest.skip(f"{name} is not built; `make interop` builds it")
    return TOOLS / name


@pytest.fixture
def collector(relay):
    """`collector(config)` starts the Go Collector, with OTLP, transform and filter."""
    binary = _tool("otelcol")
    gate = "--feature-gates=service.profilesSupport"
    return lambda config, **options: relay(config, args=[gate], binary=binary, **options)


@pytest.fixture
def profcheck(tmp_path):
    """`profcheck(request)` returns the official checker's complaints, a line each."""
    binary = _tool("profcheck")

    def check(request):
        file = tmp_path / "profcheck.pb"
        file.write_bytes(encode(request))
        command = [binary, "-check-dupes", "-check-sample-shapes", file]
        result = subprocess.run(command, capture_output=True, text=True)
        return (result.stdout + result.stderr).splitlines() if result.returncode else []

    return check
