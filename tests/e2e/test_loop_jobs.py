"""Small requests run on the event loop, and those that prove large start again on a worker."""

import gzip
from pathlib import Path

import pytest

from support import Builder, View, build, encode, send_http, wait_until
from support.limits import KIB, MIB
from support.setups import forwarding

SAMPLES = [{"values": [7], "attributes": {"thread.name": f"[pool {n} tid={n}]"}} for n in range(9)]


@pytest.fixture
def sink(http_sink):
    return http_sink()


def worker_wakeups(daemon):
    """None while a worker is awake."""
    total = 0
    for task in Path(f"/proc/{daemon.pid}/task").iterdir():
        status = dict(line.split(":\t", 1) for line in (task / "status").read_text().splitlines())
        if status["Name"].startswith("worker"):
            if not status["State"].startswith("S"):
                return None
            total += int(status["voluntary_ctxt_switches"])
    return total


def relayed(relay, sink, body, headers=None, **processors):
    """What arrives, and whether a worker had a part in it."""
    daemon = relay(forwarding(sink, {"enrich": {}, **processors}))
    before, arrived = wait_until(lambda: worker_wakeups(daemon)), len(sink.received)
    assert send_http(daemon.http, body, headers=headers or {}).ok
    sink.wait(arrived + 1)
    woke = wait_until(lambda: worker_wakeups(daemon)) > before
    assert daemon.metric("profrelay_requests_total") == 1
    assert daemon.metric("profrelay_refusals_total") == 0
    accepted = daemon.metric("otelcol_receiver_accepted_profile_samples")
    assert daemon.metric("otelcol_processor_incoming_items", processor="enrich") == accepted
    assert daemon.metric("otelcol_processor_outgoing_items", processor="enrich") == accepted
    daemon.stop()
    return [request.body for request in sink.received[arrived:]], accepted, woke


def test_the_loop_sends_what_a_worker_would(relay, sink):
    body = encode(build(*SAMPLES))
    on_loop, on_worker = (
        relayed(relay, sink, body),
        relayed(relay, sink, body, profile_filter={"drop": [{"sample_type": "absent"}]}),
    )
    assert on_loop == (on_worker[0], 9, False) and on_worker[2]


def test_processors_of_the_resource_wake_no_worker(relay, sink):
    processors = {
        "resource_detection": {"detectors": ["env"]},
        "resource": {"attributes": [{"pattern": "secret", "action": "delete"}]},
        "transform": {"profile_statements": ['replace_pattern(scope.name, "^$$", "none")']},
        "filter": {"profile_conditions": ['IsMatch(scope.name, "load|test")']},
    }
    request = build(*SAMPLES, resource={"a secret": 1})
    (body,), _, woke = relayed(relay, sink, encode(request), **processors)
    assert not woke and b"none" in body and b"secret" not in body


def inflating():
    body = gzip.compress(encode(build(*SAMPLES, resource={"long": "x" * MIB})))
    return body, {"content-encoding": "gzip"}


def referring():
    builder = Builder()
    builder.profile(*SAMPLES)
    values = [{"string_value_strindex": builder.string("x" * 64 * KIB)}] * 80
    resource = builder.request.resource_profiles[0].resource
    resource.attributes.add(key="k", value={"array_value": {"values": values}})
    return encode(builder.request), {}


def in_containers():
    samples = [{"values": [7], "attributes": {"container.id": f"{n:064x}"}} for n in range(45)]
    return encode(build(*samples, resource={"shared": "x" * 100 * KIB})), {}


@pytest.mark.parametrize(("make", "count"), [(inflating, 9), (referring, 9), (in_containers, 45)])
def test_a_request_that_grows_moves_to_a_worker_and_arrives_once(make, count, relay, sink):
    bodies, accepted, woke = relayed(relay, sink, *make())
    assert woke and accepted == count
    assert sum(sample.weight for sample in View(*bodies).samples) == 7 * count
