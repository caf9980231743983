"""The `pyroscope` exporter, read back as Pyroscope reads a push."""

import json
import time
from collections import Counter, defaultdict

import pytest

from support import DATA, Answer, Builder, build, run, send_http, wait_until
from support.delivery import assert_balanced
from support.pushes import CAPTURES, PUSH_PATH, replay
from support.setups import QUICK_RETRY, receiving


def varint(data, at):
    value = shift = 0
    while data[at] & 0x80:
        value, shift, at = value | (data[at] & 0x7F) << shift, shift + 7, at + 1
    return value | data[at] << shift, at + 1


def fields(data):
    """The varints and byte strings of a message, by field number."""
    found, at = defaultdict(list), 0
    while at < len(data):
        tag, at = varint(data, at)
        value, at = varint(data, at)
        if tag & 7 == 2:
            value, at = data[at : at + value], at + value
        found[tag >> 3].append(value)
    return found


def read_series(data):
    """The profile type, the labels and the time of a series, and each sample's labels and value."""
    series = fields(data)
    pairs = [(pair[1][0].decode(), pair[2][0].decode()) for pair in map(fields, series[1])]
    labels = dict(pairs)
    assert len(labels) == len(pairs) and labels.pop("__delta__") == "false"
    pprof = fields(fields(series[2][0])[1][0])
    text = [string.decode() for string in pprof[6]]
    (own,), (period,) = map(fields, pprof[1]), map(fields, pprof[11])
    parts = (text[kind[number][0]] for kind in (own, period) for number in (1, 2))
    samples = []
    for sample in map(fields, pprof[2]):
        texts = {text[x[1][0]]: text[x[2][0]] for x in map(fields, sample[3]) if x[2]}
        samples.append((texts, varint(sample[2][0], 0)[0]))
    return ":".join([labels.pop("__name__"), *parts]), labels, pprof[9][0], samples


def pushed(sink):
    return [read_series(series) for sent in list(sink.received) for series in fields(sent.body)[1]]


def totals(sink):
    sums = Counter()
    for kind, _, _, samples in pushed(sink):
        sums[kind] += sum(value for _, value in samples)
    return sums


def pushing(sink, **keys):
    return {"exporters": {"pyroscope": sink.exporter(retry_on_failure=QUICK_RETRY, **keys)}}


def with_period(sample_type, period_type="", period=0):
    builder = Builder()
    kind, _, unit = period_type.partition("/")
    indices = {"type_strindex": builder.string(kind), "unit_strindex": builder.string(unit)}
    builder.profile({"values": [3]}, sample_type=sample_type, period_type=indices, period=period)
    return builder.request


def test_each_sample_type_gets_its_usual_profile_type(relay, http_sink):
    cpu = "process_cpu:cpu:nanoseconds:cpu:nanoseconds"
    cases = {
        ("samples/count", "cpu/milliseconds", 10): (cpu, 30_000_000),
        ("cpu/microseconds",): (cpu, 3000),
        ("itimer/count",): ("process_cpu:samples:count:cpu:nanoseconds", 3),
        ("samples/count", "wall/nanoseconds", 7): ("wall:wall:nanoseconds:wall:nanoseconds", 21),
        ("inuse_space/bytes",): ("memory:inuse_space:bytes:space:bytes", 3),
        ("block_delay/nanoseconds",): ("block:delay:nanoseconds:contentions:count", 3),
        ("cache-misses/count",): ("cache_misses:cache_misses:count:cache_misses:count", 3),
    }
    sink = http_sink()
    daemon = relay(pushing(sink))
    for case, (kind, total) in cases.items():
        assert send_http(daemon.http, with_period(*case)).ok and sink.wait()
        assert totals(sink) == {kind: total}
        sink.received.clear()


def test_attributes_and_links_become_labels(relay, http_sink):
    sink = http_sink()
    daemon = relay(pushing(sink))
    sample = {
        "attributes": {"http.route": "/pay", "service.name": "x"},
        "link": (b"t" * 16, b"\1" * 8),
    }
    resource = {"service.name": "shop", "process.pid": 7, "__name__": "x", "empty": ""}
    assert send_http(daemon.http, build(sample, resource=resource)).ok
    (sent,) = sink.wait()
    assert (sent.path, sent.headers["content-type"]) == (PUSH_PATH, "application/proto")
    ((_, labels, _, samples),) = pushed(sink)
    assert labels == {"service_name": "shop", "process_pid": "7"}
    assert samples == [({"http_route": "/pay", "span_id": "01" * 8}, 1)]


def test_weight_survives_batching_halving_and_a_crash(relay, http_sink, tmp_path):
    sink = http_sink()
    sink.stop()
    queue = {"storage": "file_storage", "batch": {"flush_timeout": "20ms"}}
    storage = {"extensions": {"file_storage": {"directory": str(tmp_path)}}}
    daemon = relay(storage | pushing(sink, sending_queue=queue))
    stack = [f"function{n}" for n in range(100)]
    for count in (1, 1, 400, 1):
        samples = ({"stack": stack, "attributes": {"n": str(n)}} for n in range(count))
        assert send_http(daemon.http, build(*samples, time_unix_nano=time.time_ns())).ok
    daemon.kill()
    sink.answer = lambda sent: Answer(413 if len(sent.body) > 20_000 else 0)
    sink.start()
    daemon.start()
    wait_until(lambda: daemon.metric("profrelay_exporter_sent_items_total") == 403)
    assert sum(totals(sink).values()) == 403 and len(sink.attempts) > len(sink.received) > 2
    moments = [start // 1_000_000 for _, _, start, _ in pushed(sink)]
    assert len(set(moments)) == len(moments)
    assert_balanced(daemon)


def test_send_pushes_a_file(http_sink):
    sink = http_sink()
    run("send", "--to", f"pyroscope-push={sink.url}", DATA / "go-cpu.pprof")
    sums = totals(sink)
    count = sums["process_cpu:samples:count:cpu:nanoseconds"]
    assert sums["process_cpu:cpu:nanoseconds:cpu:nanoseconds"] == count * 10_000_000 > 0


def test_an_otlp_exporter_refuses_the_push_preset(relay, http_sink):
    exporter = http_sink().exporter(backend="pyroscope-push")
    daemon = relay({"exporters": {"otlp_http": exporter}}, wait=False)
    daemon.wait(1)
    assert "use the pyroscope exporter" in daemon.log


def test_recorded_pushes_leave_as_pyroscope_stores_them(relay, http_sink):
    stores = CAPTURES / "pyroscope-stores.jsonl"
    if not stores.exists():
        pytest.skip(f"{stores} is missing")
    sink = http_sink()
    daemon = relay(args=["--to", f"pyroscope-push={sink.url}"])
    for stored in map(json.loads, stores.read_text().splitlines()):
        sink.received.clear()
        assert replay(daemon.http, stored["file"]).ok
        wait_until(lambda: daemon.metric("profrelay_exporter_queued_items") == 0)
        sums = totals(sink)
        assert set(sums) == set(stored["types"]), stored["file"]
        for kind, truth in stored["types"].items():
            if not ("java" in stored["file"] and ":delay:" in kind):  # Pyroscope counts ticks.
                assert sums[kind] == truth["total"], (stored["file"], kind)
        names = set()
        for _, labels, _, samples in pushed(sink):
            names |= set(labels).union(*(texts for texts, _ in samples))
        hidden = {"__session_id__", "span_id", "trace_id"}
        assert names - hidden == set(stored["labels"]), stored["file"]


@pytest.mark.skipif(not CAPTURES.exists(), reason="../shared/captures is missing")
def test_aggregate_keeps_the_number_of_java_allocations(relay, http_sink):
    plain, summed = http_sink(), http_sink()
    for sink, processors in ((plain, {}), (summed, {"aggregate": {}})):
        daemon = relay({**receiving(pyroscope=True), "processors": processors, **pushing(sink)})
        assert replay(daemon.http, "push-pyroscope-java/cpu-alloc-lock-labels").ok
        daemon.stop()
    assert totals(plain)["memory:alloc_in_new_tlab_objects:count:space:bytes"] > 0
    assert totals(summed) == totals(plain)
