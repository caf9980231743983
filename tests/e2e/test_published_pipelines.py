"""The configurations of ../shared/pipelines do what their comments say."""

import hashlib
import socket

import pytest
import yaml

from support import SHARED, Builder, View, address, assert_valid, build, run, send_grpc
from support.setups import field

FOLDER = SHARED / "pipelines"
pytestmark = pytest.mark.skipif(not FOLDER.exists(), reason="../shared/pipelines is missing")


@pytest.fixture
def start(relay, grpc_sink):
    """Runs a file on free ports, and gives the daemon and a sink for each exporter."""

    def started(number, env=None, sink=grpc_sink):
        config = yaml.safe_load(next(FOLDER.glob(f"{number:02}-*.yaml")).read_text())
        for keys in config.get("processors", {}).values():
            assert set(keys.get("detectors", [])) <= {"env", "system"}, "it would ask a service"
        for protocol in config["receivers"]["otlp"]["protocols"].values():
            protocol["endpoint"] = address()
        sinks = [sink() for _ in config["exporters"]]
        for exporter, backend in zip(config["exporters"].values(), sinks, strict=True):
            exporter["endpoint"] = backend.exporter()["endpoint"]
        return relay(config, env=env), *sinks

    return started


@pytest.fixture
def through(start):
    """`through(number, request)` is a view of what arrives."""

    def arrived(number, request):
        daemon, sink = start(number)
        assert send_grpc(daemon.grpc, request).ok
        assert_valid(sink.wait()[0].body)
        return sink.view()

    return arrived


def send(daemon, *resources, headers=None, **profile):
    builder = Builder()
    for resource in resources:
        builder.profile({}, resource=resource, **profile)
    assert send_grpc(daemon.grpc, builder.request, headers=headers).ok


def resources(sink):
    return View(sink.wait()[0].body).resources


def test_all_load_and_are_printed_as_they_load():
    for file in FOLDER.glob("*.yaml"):
        run("validate", "--config", file)
        printed = run("print-config", "--config", file).stdout
        assert run("print-config", f"--config=yaml:{printed}").stdout == printed


def test_a_service_is_named_from_its_environment(through):
    prefix, builder = "process.environment_variable.", Builder()
    builder.profile({}, resource={f"{prefix}APP_NAME": "shop", f"{prefix}TOKEN": "secret"})
    builder.profile({}, resource={"service.name": "kept", f"{prefix}HOME": "/"})
    assert through(1, builder.request).resources == [
        {"service.name": "shop"},
        {"service.name": "kept"},
    ]


def test_groups_of_three_contexts(through):
    resource = {"host.name": "ams-r12-web", "service.name": "é" * 60, "other": 1}
    view = through(3, build(resource=resource, sample_type="itimer/nanoseconds"))
    host = hashlib.sha256(b"ams-r12-web").hexdigest()[:12]
    assert view.resources == [
        {"host.name": host, "service.name": "é" * 48, "site": "ams", "rack": "r12"}
    ]
    assert view.totals == {"cpu/nanoseconds": 1}
    (request,) = view.requests
    assert request.resource_profiles[0].scope_profiles[0].scope.name == "unnamed-profiler"
    engine, seconds = (
        request.dictionary.attribute_table[i].value for i in view.profiles[0].attribute_indices
    )
    assert (engine.string_value, seconds.int_value) == ("itimer", 10)


def test_what_meets_a_condition_leaves_no_trace(through):
    builder = Builder()
    gone = {"stack": ["hidden"]}
    builder.profile(gone, resource={"k8s.namespace.name": "sandbox"})
    builder.profile(gone, resource={"process.executable.name": "runc"})
    builder.profile(gone, sample_type="off_cpu/nanoseconds")
    builder.profile(gone)
    builder.request.resource_profiles[-1].scope_profiles[0].scope.name = "load-generator"
    builder.profile({"values": [3]}, resource={"process.executable.name": "runcible"})
    builder.profile({"values": [5]}, resource={"tier": "gold"}, sample_type="off_cpu/nanoseconds")
    view = through(4, builder.request)
    assert view.totals == {"samples/count": 3, "off_cpu/nanoseconds": 5}
    assert len(view.requests[0].resource_profiles) == 2
    assert "hidden" not in view.requests[0].dictionary.string_table


def test_resource_detection(start):
    daemon, sink = start(6, {"OTEL_RESOURCE_ATTRIBUTES": "region=north,note=a%20b,internal.a=1"})
    send(daemon, {"region": "own", "os.type": "own"})
    (found,) = resources(sink)
    expected = {
        "region": "own",
        "note": "a b",
        "os.type": "linux",
        "host.name": socket.gethostname(),
    }
    assert found.items() >= expected.items()
    assert set(found) - {"host.id"} == {*expected, "os.version", "host.arch"}


def test_tenants(start, http_sink):
    daemon, sink = start(7, sink=http_sink)
    send(daemon, {"team": "ants"}, headers={"x-team": "ants"})
    send(daemon, {"team": "shared"})
    daemon.stop()
    for received in sink.wait(2):
        assert View(received.body).resources == [{"team": received.headers["x-scope-orgid"]}]
        assert received.headers["x-hop"] == "edge-1"


def test_forward_and_filters(start):
    daemon, billing, rest = start(8)
    send(daemon, {"team": "billing"}, {"team": "ants"}, {})
    assert resources(billing) == [{"team": "billing", "site": "north"}]
    assert resources(rest) == [{"team": "ants", "site": "north"}, {"site": "north"}]


def test_gateway_of_all_signals(start):
    daemon, sink = start(10, {"OTEL_RESOURCE_ATTRIBUTES": "region=north"})
    send(daemon, {})
    assert resources(sink) == [{"region": "north", "deployment.environment.name": "staging"}]
    for count, signal in enumerate(("traces", "logs"), 2):
        assert send_grpc(daemon.grpc, field(1, field(2, b"rest")), method=signal).ok
        body = sink.wait(count)[-1].body
        assert b"staging" in body and b"rest" in body and (b"north" in body) == (signal == "traces")
