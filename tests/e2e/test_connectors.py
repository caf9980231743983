"""The connectors `forward` and `routing`."""

import random
import signal
from concurrent.futures import ThreadPoolExecutor

import pytest
import yaml

from support import Builder, View, assert_valid, free_port, run, send_grpc, wait_until
from support.limits import budget
from support.setups import QUICK_RETRY, receiving


def teams(*names):
    """One resource for each team, with a function of that name."""
    builder = Builder()
    for name in names:
        builder.profile({"stack": [f"{name}-work"]}, resource={"team": name})
    return builder.request


def teams_at(sink):
    return [r["team"] for r in View(*(r.body for r in sink.received)).resources]


def weight_at(sink):
    return sum(s.weight for s in View(*(r.body for r in list(sink.received))).samples)


def to(*names, **keys):
    return {"pipelines": [f"profiles/{name}" for name in names], **keys}


def team_is(name):
    return f'resource.attributes["team"] == "{name}"'


def divided(connector, exporters, keys=None):
    """A pipeline into the connector, and one out of it for each exporter."""
    pipelines = {"profiles": {"receivers": ["otlp"], "exporters": [connector]}}
    for name in exporters:
        pipelines[f"profiles/{name}"] = {
            "receivers": [connector],
            "exporters": [f"otlp_grpc/{name}"],
        }
    return {
        **receiving({"include_metadata": True}),
        "connectors": {connector: keys},
        "exporters": {f"otlp_grpc/{name}": exporter for name, exporter in exporters.items()},
        "service": {"pipelines": pipelines},
    }


@pytest.fixture
def routed(relay, grpc_sink):
    """The sinks `a`, `b` and `rest`, once the relay has delivered the request and stopped."""

    def send(request, table, headers=None, **keys):
        sinks = {name: grpc_sink() for name in ("a", "b", "rest")}
        keys = {"table": table, "default_pipelines": ["profiles/rest"], **keys}
        daemon = relay(divided("routing", {n: s.exporter() for n, s in sinks.items()}, keys))
        assert send_grpc(daemon.grpc, request, headers=headers or {}).ok
        daemon.stop()
        for sink in sinks.values():
            for received in sink.received:
                assert_valid(received.body)
        return sinks.values()

    return send


def test_each_part_has_only_its_own_dictionary(routed):
    table = [to("a", condition=team_is("ants")), to("b", condition='attributes["team"] == "bees"')]
    a, b, rest = routed(teams("ants", "bees", "cats", "ants"), table)
    assert [teams_at(s) for s in (a, b, rest)] == [["ants", "ants"], ["bees"], ["cats"]]
    for sink, own in ((a, b"ants"), (b, b"bees"), (rest, b"cats")):
        body = sink.received[0].body
        assert [name for name in (b"ants", b"bees", b"cats") if name + b"-work" in body] == [own]


def test_copy_goes_on_and_no_pipeline_gets_an_item_twice(routed):
    table = [
        to("a", condition="true", action="copy"),
        to("a", "b", statement=f"route() where {team_is('bees')}"),
        to("b", condition='Substring(attributes["absent"], 0, 1) == "x"'),
    ]
    sinks = routed(teams("ants", "bees"), table)
    assert [teams_at(s) for s in sinks] == [["ants", "bees"], ["bees"], ["ants"]]


def test_routes_by_header(routed):
    table = [to(n, context="request", condition=f'request["X-Team"] == "{n}"') for n in "ab"]
    sinks = routed(teams("ants", "bees"), table, headers={"x-team": "b"})
    assert [teams_at(s) for s in sinks] == [[], ["ants", "bees"], []]


@pytest.mark.parametrize("path", ['request["x-team"]', 'otelcol.client.metadata["x-team"][0]'])
def test_a_route_by_header_needs_the_headers(path):
    exporters = {"a": {"endpoint": "localhost:1"}}
    config = divided("routing", exporters, {"table": [to("a", condition=f'{path} == "a"')]})
    run("validate", f"--config=yaml:{yaml.safe_dump(config)}")
    config |= receiving({})
    errors = run("validate", f"--config=yaml:{yaml.safe_dump(config)}", status=1).stderr
    assert "connectors::routing: a route finds no header" in errors
    assert "`include_metadata: true`" in errors


def test_routes_single_profiles(routed):
    builder = Builder()
    builder.profile({"values": [3]}, sample_type="cpu/nanoseconds")
    builder.profile({"values": [5]}, sample_type="alloc_space/bytes")
    a, _, rest = routed(builder.request, [to("a", condition='profile.sample_type.type == "cpu"')])
    assert [View(s.received[0].body).totals for s in (a, rest)] == [
        {"cpu/nanoseconds": 3},
        {"alloc_space/bytes": 5},
    ]


def test_a_statement_edits_what_it_moves(routed):
    table = [to("a", statement=f'delete_key(attributes, "team") where {team_is("ants")}')]
    a, _, rest = routed(teams("ants", "bees"), table)
    assert View(a.received[0].body).resources == [{}] and teams_at(rest) == ["bees"]


def test_what_meets_no_route_is_counted_and_an_error_can_propagate(relay, grpc_sink):
    sink = grpc_sink()
    table = [to("a", condition='Substring(attributes["team"], 0, 4) == "ants"')]
    keys = {"table": table, "error_mode": "propagate"}
    daemon = relay(divided("routing", {"a": sink.exporter()}, keys))
    assert not send_grpc(daemon.grpc, teams("ants", "ox")).ok
    assert send_grpc(daemon.grpc, teams("ants", "bees")).ok
    assert daemon.metrics()("profrelay_removed_total", change="unrouted_items") == 1
    daemon.stop()
    assert teams_at(sink) == ["ants"]


BY_TEAM = {"table": [to("a", condition=team_is("ants")), to("b", condition=team_is("bees"))]}


def away(sink, **queue):
    """An exporter whose backend has stopped."""
    sink.stop()
    return sink.exporter(sending_queue={"queue_size": 1} | queue, retry_on_failure=QUICK_RETRY)


def by_routes(exporters):
    return divided("routing", exporters, BY_TEAM)


def by_filters(exporters):
    config = divided("forward", exporters) | {"processors": {}}
    for name, other in ("a", "bees"), ("b", "ants"):
        config["processors"][f"filter/{name}"] = {"profile_conditions": [team_is(other)]}
        config["service"]["pipelines"][f"profiles/{name}"]["processors"] = [f"filter/{name}"]
    return config


@pytest.mark.parametrize("divide", [by_routes, by_filters])
@pytest.mark.parametrize("blocks", [False, True])
def test_a_full_branch_loses_nothing_and_a_retry_doubles_nothing(divide, blocks, relay, grpc_sink):
    a, b = grpc_sink(), grpc_sink()
    daemon = relay(divide({"a": a.exporter(), "b": away(b, block_on_overflow=blocks)}))
    assert send_grpc(daemon.grpc, teams("bees")).ok
    assert send_grpc(daemon.grpc, teams("ants", "bees"), timeout=0.3).status in (4, 14)
    assert send_grpc(daemon.grpc, teams("ants")).ok
    b.start()
    wait_until(lambda: send_grpc(daemon.grpc, teams("ants", "bees")).ok)
    assert daemon.metric("profrelay_exporter_dropped_items_total") == 0
    daemon.stop()
    assert (teams_at(a), teams_at(b)) == (["ants"] * 2, ["bees"] * 2)


def test_the_other_parts_follow_one_that_waited_for_room(relay, grpc_sink):
    a, b = grpc_sink(), grpc_sink()
    config = by_routes({"a": a.exporter(), "b": away(b, block_on_overflow=True)})
    config["processors"] = {"enrich": {}}
    config["service"]["pipelines"]["profiles/b"]["processors"] = ["enrich"]
    daemon = relay(config)
    assert send_grpc(daemon.grpc, teams("bees")).ok
    with ThreadPoolExecutor() as pool:
        reply = pool.submit(send_grpc, daemon.grpc, teams("ants", "bees"))
        wait_until(lambda: daemon.metric("otelcol_processor_incoming_items") == 2)
        b.start()
        assert reply.result().ok
    daemon.stop()
    assert (teams_at(a), teams_at(b)) == (["ants"], ["bees"] * 2)


def with_noise(*sizes):
    """A request for ants and bees, whose parts do not compress to less than these sizes."""
    request = teams("ants", "bees")
    for resource, size in zip(request.resource_profiles, sizes, strict=True):
        noise = random.Random(size).randbytes(size)
        resource.resource.attributes.add(key="noise", value={"bytes_value": noise})
    return request


@pytest.mark.parametrize("disks", ["queue", "two queues", "aggregate"])
def test_a_full_disk_loses_no_part(disks, relay, grpc_sink, tmp_path):
    a, b = grpc_sink(), grpc_sink()
    stored = {"queue_size": 100, "storage": "file_storage"}
    config = by_routes(
        {
            "a": away(a, **stored) if disks == "two queues" else a.exporter(),
            "b": away(b) if disks == "aggregate" else away(b, **stored),
        }
    )
    config["extensions"] = {"file_storage": {"directory": str(tmp_path), "max_size": 32 << 10}}
    if disks == "aggregate":
        config["processors"] = {"aggregate": {"storage": "file_storage"}}
        config["service"]["pipelines"]["profiles/b"]["processors"] = ["aggregate"]
    daemon = relay(config)
    taken = sum(send_grpc(daemon.grpc, with_noise(2000, 3000)).ok for _ in range(15))
    for sink in (a, b) if disks == "two queues" else (b,):
        sink.start()
    wait_until(lambda: weight_at(a) == weight_at(b) == taken)
    assert 0 < taken < 15


def test_a_disk_takes_no_part_while_another_part_waits_for_room(relay, grpc_sink, tmp_path):
    a, b = grpc_sink(), grpc_sink()
    exporters = {"a": away(a, queue_size=9, storage="file_storage")}
    config = by_routes(exporters | {"b": away(b, block_on_overflow=True)})
    config["extensions"] = {"file_storage": {"directory": str(tmp_path), "max_size": 32 << 10}}
    daemon = relay(config, env={"PROFRELAY_SHUTDOWN_TIMEOUT": "50ms"})
    assert send_grpc(daemon.grpc, with_noise(17_000, 1)).ok
    assert not send_grpc(daemon.grpc, teams("ants", "bees"), timeout=0.3).ok
    assert daemon.metric("profrelay_exporter_enqueued_items_total") == 2


def test_a_refused_request_adds_nothing_to_a_sum(relay, grpc_sink):
    a, b = grpc_sink(), grpc_sink()
    config = by_routes({"a": a.exporter(), "b": away(b)}) | {"processors": {"aggregate": {}}}
    config["service"]["pipelines"]["profiles/a"]["processors"] = ["aggregate"]
    daemon = relay(config)
    assert [send_grpc(daemon.grpc, teams("ants", "bees")).ok for _ in range(2)] == [True, False]
    b.start()
    daemon.stop()
    assert a.view().totals == b.view().totals == {"samples/count": 1}


@pytest.mark.parametrize("blocks", [False, True])
def test_each_part_of_a_sum_leaves_as_soon_as_it_can_and_once(blocks, relay, grpc_sink):
    a, b = grpc_sink(), grpc_sink()
    config = by_routes({"a": a.exporter(), "b": away(b, block_on_overflow=blocks)})
    config["processors"] = {"aggregate": {"window": "10ms"}}
    config["service"]["pipelines"]["profiles"]["processors"] = ["aggregate"]
    daemon = relay(config)
    for count in (1, 2):
        assert send_grpc(daemon.grpc, teams("ants", "bees")).ok
        a.wait(count)
    b.start()
    daemon.stop()
    assert weight_at(a) == weight_at(b) == 2


def test_sums_that_wait_for_a_dead_backend_leave_memory_for_others(relay, grpc_sink, tmp_path):
    a, b = grpc_sink(), grpc_sink()
    config = by_routes({"a": a.exporter(), "b": away(b, queue_size=1000)})
    config["extensions"] = {"file_storage": {"directory": str(tmp_path)}}
    config["processors"] = {"aggregate": {"storage": "file_storage", "window": "1ms"}, **budget(32)}
    config["service"]["pipelines"]["profiles/b"]["processors"] = list(config["processors"])
    daemon = relay(config, env={"PROFRELAY_SHUTDOWN_TIMEOUT": "50ms"})
    taken = 0
    while send_grpc(daemon.grpc, with_noise(0, 400_000)).ok:
        taken += 1
        wait_until(lambda: daemon.metric("profrelay_memory_used_bytes", use="work") == 0)
    large = teams("ants")
    large.resource_profiles[0].schema_url = "x" * 2_000_000
    assert taken > 0 and send_grpc(daemon.grpc, large).ok


def test_two_parts_for_one_queue_are_both_taken(relay, grpc_sink):
    sink = grpc_sink()
    config = by_routes({"a": sink.exporter(sending_queue={"queue_size": 1})})
    config["service"]["pipelines"]["profiles/b"] = config["service"]["pipelines"]["profiles/a"]
    assert send_grpc(relay(config).grpc, teams("ants", "bees")).ok
    assert sink.wait(2) and sorted(teams_at(sink)) == ["ants", "bees"]


def test_a_full_branch_does_not_hold_up_one_that_has_its_data_too(relay, grpc_sink):
    a, b = grpc_sink(), grpc_sink()
    keys = {"table": [to("a", condition="true", action="copy"), BY_TEAM["table"][1]]}
    config = divided("routing", {"a": a.exporter(), "b": away(b)}, keys)
    daemon = relay(config, env={"PROFRELAY_SHUTDOWN_TIMEOUT": "50ms"})
    for _ in range(2):
        assert send_grpc(daemon.grpc, teams("ants", "bees")).ok
    assert a.wait(2) and teams_at(a) == ["ants", "bees"] * 2
    assert daemon.metric("profrelay_exporter_dropped_items_total", exporter="otlp_grpc/b") == 1


def test_branches_share_earlier_steps_and_not_their_own(relay, grpc_sink):
    a, b = grpc_sink(), grpc_sink()
    config = divided("forward", {"a": a.exporter(), "b": b.exporter()})
    config["processors"] = {
        f"resource/{key}": {"attributes": [{"action": "insert", "key": key, "value": 1}]}
        for key in ("shared", "own")
    }
    config["processors"]["batch"] = {"timeout": "1h", "send_batch_size": 2}
    config["service"]["pipelines"]["profiles"]["processors"] = ["resource/shared", "batch"]
    config["service"]["pipelines"]["profiles/a"]["processors"] = ["resource/own"]
    daemon = relay(config)
    for name in ("ants", "bees"):
        assert send_grpc(daemon.grpc, teams(name)).ok
    for sink, keys in ((a, {"team", "shared", "own"}), (b, {"team", "shared"})):
        assert [set(r) for r in View(sink.wait()[0].body).resources] == [keys, keys]


def test_routed_parts_survive_a_crash_and_a_reload(relay, grpc_sink, tmp_path):
    ports = {name: free_port() for name in "ab"}
    stored = {"tls": {"insecure": True}, "sending_queue": {"storage": "file_storage"}}
    exporters = {
        name: {"endpoint": f"127.0.0.1:{port}", "retry_on_failure": QUICK_RETRY, **stored}
        for name, port in ports.items()
    }
    keys = {"table": [to("a", condition=team_is("ants"))], "default_pipelines": ["profiles/b"]}
    config = divided("routing", exporters, keys)
    daemon = relay({**config, "extensions": {"file_storage": {"directory": str(tmp_path)}}})
    assert send_grpc(daemon.grpc, teams("ants", "bees")).ok
    daemon.signal(signal.SIGHUP)
    daemon.wait_log("Everything is ready", 2)
    assert send_grpc(daemon.grpc, teams("cats", "ants")).ok
    daemon.kill()
    a, b = (grpc_sink(port=port) for port in ports.values())
    daemon.start()
    wait_until(lambda: len(teams_at(a) + teams_at(b)) == 4, "all parts")
    assert (teams_at(a), sorted(teams_at(b))) == (["ants", "ants"], ["bees", "cats"])


def chain(length, width=1):
    ends = [
        ["otlp"],
        *([f"forward/{i}.{j}" for j in range(width)] for i in range(1, length)),
        ["nop"],
    ]
    return {f"profiles/{i}": (ends[i], ends[i + 1]) for i in range(length)}


@pytest.mark.parametrize(
    ("pipelines", "message"),
    [
        (
            {
                "profiles": (["otlp", "forward/b"], ["forward"]),
                "profiles/2": (["forward"], ["forward/b"]),
            },
            "cycle: profiles -> profiles/2 -> profiles",
        ),
        ({"profiles": (["forward"], ["forward"])}, "cycle: profiles -> profiles"),
        (
            {"profiles": (["otlp"], ["forward"]), "logs": (["forward"], ["nop"])},
            '"forward" must also be a receiver of a profiles pipeline',
        ),
        (
            {"profiles": (["otlp"], ["routing"]), "profiles/b": (["routing"], ["nop"])},
            'routes to "profiles/a", which must be a pipeline',
        ),
        (chain(17), "at most 16 pipelines in a row"),
        (dict(reversed(chain(17).items())), "at most 16 pipelines in a row"),
        (chain(11, 2), "and 1024 in all"),
        (chain(16), None),
    ],
)
def test_loading_checks_the_connections(pipelines, message, tmp_path):
    names = {name for ends in pipelines.values() for end in ends for name in end}
    forwards = {name: None for name in names if name.startswith("forward")}
    config = {
        "receivers": {"otlp": {"protocols": {"grpc": None}}},
        "exporters": {"nop": None},
        "connectors": {**forwards, "routing": {"table": [to("a", condition="true")]}},
        "service": {
            "pipelines": {id: {"receivers": r, "exporters": e} for id, (r, e) in pipelines.items()}
        },
    }
    (tmp_path / "c.yaml").write_text(yaml.safe_dump(config, sort_keys=False))
    result = run("validate", "--config", tmp_path / "c.yaml", status=None)
    assert (result.returncode == 0) if message is None else (message in result.stderr)


def test_all_unsupported_components_are_listed_at_once(tmp_path):
    (tmp_path / "c.yaml").write_text("""
receivers: {profiling: {}, hostmetrics: {}}
processors: {tail_sampling: {}}
connectors: {spanmetrics: {}}
exporters: {datadog: {}}
extensions: {zpages: {}}
service: {pipelines: {profiles: {receivers: [profiling], exporters: [datadog]}}}
""")
    errors = run("validate", "--config", tmp_path / "c.yaml", status=1).stderr
    for name in ("hostmetrics", "tail_sampling", "spanmetrics", "datadog", "zpages"):
        assert f'unknown type "{name}"' in errors
    assert "otelcol-ebpf-profiler" in errors
