"""The `kafka` receiver, against librdkafka's mock cluster. Its groups take 3 s to form, so each
test here covers a whole story."""

import random
from pathlib import Path

import grpc

from support import Answer, build, encode, wait_until
from support.builder import TIME
from support.delivery import on_disk, reload
from support.kafka import ASSIGNED, GROUP, LAG, RECORDS, TOPIC, committed, gateway
from support.rdkafka import commit, produce
from support.setups import QUICK_RETRY, field, numbered, numbers
from support.view import View

QUICK = {"autocommit": {"interval": "20ms"}}
AWAY = Answer(grpc.StatusCode.UNAVAILABLE.value[0])
REFUSED = Answer(grpc.StatusCode.INVALID_ARGUMENT.value[0])
REBALANCING = 27
INCOMING = "otelcol_processor_incoming_items"


def write(cluster, wanted, **options):
    produce(cluster.address, TOPIC, *(encode(numbered(number)) for number in wanted), **options)


def number_of(request):
    return View(request.body).samples[0].attributes["n"]


def wait_committed(cluster, count):
    wait_until(lambda: committed(cluster.address) == count, f"offset {count} to be committed")


def test_an_offset_waits_for_every_record_before_it_at_every_backend(relay, cluster, grpc_sink):
    steady, choosy = grpc_sink(), grpc_sink()
    choosy.answer = lambda request: AWAY if number_of(request) == 3 else Answer()
    config = gateway(cluster.address, steady, QUICK, sending_queue={"batch": {}})
    impatient = {**QUICK_RETRY, "max_elapsed_time": "20ms"}
    config["exporters"]["otlp_grpc/choosy"] = choosy.exporter(
        retry_on_failure=impatient, sending_queue={"queue_size": 2}
    )
    write(cluster, range(10))
    daemon = relay(config)

    wait_until(lambda: daemon.metric(RECORDS, outcome="delivered") == 9)
    wait_until(lambda: daemon.metric(LAG) == 7)
    assert committed(cluster.address) == 3

    reload(daemon, {**config, "processors": {"enrich": {}}})
    cluster.fail(cluster.OFFSET_COMMIT, REBALANCING)
    choosy.answer = Answer()
    write(cluster, [10])
    wait_committed(cluster, 11)
    assert sorted(numbers(steady)) == sorted(numbers(choosy)) == list(range(11))
    assert daemon.log.count("Reading from Kafka.") == 1
    assert daemon.metric("profrelay_exporter_dropped_items_total") == 0


def test_a_failed_record_is_fetched_again_and_a_bad_one_is_skipped(relay, cluster, grpc_sink):
    sink, failures = grpc_sink(), {2: [AWAY], 5: [AWAY], 6: [REFUSED]}
    sink.answer = lambda request: (failures.get(number_of(request)) or [Answer()]).pop()
    keys = {"retry_on_failure": {"enabled": False}, "auth": {"authenticator": "headers_setter"}}
    extraction = {"header_extraction": {"extract_headers": True, "headers": ["Site"]}}
    setter = {"headers": [{"key": "X-Scope-OrgID", "from_context": "x-scope-orgid"}]}
    write(cluster, range(8), headers={"X-Scope-OrgID": b"shop", "Site": b"north", "raw": b"\xff\n"})
    produce(cluster.address, TOPIC, b"not a request", b"")
    write(cluster, [8], headers={"X-Scope-OrgID": b"shop\nx-admin:1"})
    write(cluster, [9], headers={"otelcol.signal": b"logs"})
    config = gateway(cluster.address, sink, QUICK | extraction, **keys)
    daemon = relay({**config, "extensions": {"headers_setter": setter}})

    wait_committed(cluster, 12)
    assert sorted(numbers(sink)) == [0, 1, 2, 3, 4, 5, 7]
    assert {request.headers["x-scope-orgid"] for request in sink.received} == {"shop"}
    assert {sample.resource["kafka.header.Site"] for sample in sink.view().samples} == {"north"}
    outcomes = {"delivered": 8, "retried": 2, "skipped": 3, "other_signal": 1}
    assert {name: daemon.metric(RECORDS, outcome=name) for name in outcomes} == outcomes
    assert '"offset": 8' in daemon.log


def test_it_pauses_for_a_backend_and_leaves_the_rest_to_its_successor(relay, cluster, grpc_sink):
    sink = grpc_sink()
    sink.answer = lambda request: Answer() if number_of(request) < 5 else AWAY
    slow = {"initial_interval": "1m"}
    keys = {"sending_queue": {"queue_size": 8}, "retry_on_failure": slow}
    write(cluster, range(500))
    daemon = relay(gateway(cluster.address, sink, {"autocommit": {"interval": "1h"}}, **keys))

    wait_until(lambda: daemon.metric("otelcol_exporter_queue_size") == 8 and len(sink.attempts) > 8)
    wait_until(lambda: daemon.metric(LAG) > 490)
    finished = daemon.metric(RECORDS, outcome="delivered")
    daemon.stop()
    assert daemon.log.count("Refused a request") < 200 and "Dropping data" not in daemon.log
    missing = min(set(range(6)) - set(numbers(sink)))
    assert committed(cluster.address) == missing and finished > 0


def test_a_disk_queue_is_enough_and_other_signals_pass(relay, cluster, grpc_sink, tmp_path):
    sink, span = grpc_sink(), field(1, field(2, b"a span"))
    sink.answer = lambda request: AWAY if "rofiles" in request.path else Answer()
    pipeline = {"receivers": ["kafka"], "exporters": ["otlp_grpc"]}
    config = gateway(cluster.address, sink, QUICK) | on_disk(sink, tmp_path)
    config["service"] = {"pipelines": {"profiles": pipeline, "traces": dict(pipeline)}}
    write(cluster, range(5))
    produce(cluster.address, "otlp_spans", span)
    daemon = relay(config)

    wait_committed(cluster, 5)
    assert [request.body for request in sink.wait()] == [span]
    daemon.kill()
    sink.received.clear()
    sink.answer = Answer()
    relay(on_disk(sink, tmp_path))
    sink.wait(5)
    assert sorted(numbers(sink)) == list(range(5))


def test_reloads_and_a_stop_before_the_first_assignment_are_harmless(relay, cluster, grpc_sink):
    sink = grpc_sink()
    daemon = relay(gateway(cluster.address, sink))
    for number in range(5):
        reload(daemon, gateway(cluster.address, sink, {"group_id": f"group-{number}"}))
    daemon.stop()
    assert ASSIGNED not in daemon.log


def test_a_relay_without_kafka_has_no_thread_for_it(relay, cluster, grpc_sink):
    def has_thread():
        names = Path(f"/proc/{daemon.pid}/task").glob("*/comm")
        return any(name.read_text().startswith("rdk:") for name in names)

    cluster.set_up(False)
    daemon = relay({})
    assert not has_thread()
    reload(daemon, gateway(cluster.address, grpc_sink()))
    daemon.wait_log("Connection refused")
    assert has_thread() and daemon.metric("profrelay_kafka_errors_total") > 0


def test_behind_aggregate_a_commit_waits_for_the_sum(relay, cluster, grpc_sink):
    sink = grpc_sink()
    config = gateway(cluster.address, sink, QUICK, processors={"aggregate": {"window": "1h"}})
    produce(cluster.address, TOPIC, *[encode(numbered(1))] * 3000)
    daemon = relay(config)
    wait_until(lambda: daemon.metric(INCOMING) == 3000)
    assert committed(cluster.address) == 0

    sink.answer = AWAY
    reload(daemon, config)  # It ends the window.
    wait_until(lambda: len(sink.attempts) > 1)
    assert committed(cluster.address) == 0
    sink.answer = Answer()
    wait_committed(cluster, 3000)
    assert sink.view().totals == {"samples/count": 3000} and len(sink.received) == 1

    sink.answer = AWAY
    write(cluster, [1])
    wait_until(lambda: daemon.metric(INCOMING) == 3001)
    daemon.stop()
    assert "Dropping data" not in daemon.log and "deadline has passed" not in daemon.log
    assert committed(cluster.address) == 3000


def test_aggregates_storage_is_enough_and_each_writers_level_counts(
    relay, cluster, grpc_sink, tmp_path
):
    sink, aggregate = grpc_sink(), {"window": "1h", "storage": "file_storage"}
    config = gateway(cluster.address, sink, QUICK, processors={"aggregate": aggregate})
    for writer in (b"one", b"another"):
        heaps = (
            build({"values": [5]}, sample_type="inuse_space/bytes", time_unix_nano=TIME + n)
            for n in (1, 2)
        )
        produce(cluster.address, TOPIC, *map(encode, heaps), headers={"profrelay.writer": writer})
    daemon = relay({**config, "extensions": {"file_storage": {"directory": str(tmp_path)}}})
    wait_committed(cluster, 4)
    daemon.kill()
    assert not sink.attempts

    aggregate["window"] = "100ms"
    relay({**config, "extensions": {"file_storage": {"directory": str(tmp_path)}}})
    wait_until(lambda: sink.view().totals == {"inuse_space/bytes": 10})


def test_a_full_storage_doubles_nothing_in_another_pipeline(relay, cluster, grpc_sink, tmp_path):
    summed, plain = grpc_sink(), grpc_sink()
    summed.answer = AWAY
    aggregate = {"window": "10ms", "storage": "file_storage"}
    config = gateway(cluster.address, summed, QUICK, processors={"aggregate": aggregate})
    config["extensions"] = {"file_storage": {"directory": str(tmp_path), "max_size": 32 << 10}}
    config["exporters"]["otlp_grpc/plain"] = plain.exporter()
    shared = {"receivers": list(config["receivers"])}
    pipelines = {
        "profiles": {**shared, "processors": ["aggregate"], "exporters": ["otlp_grpc"]},
        "profiles/plain": {**shared, "exporters": ["otlp_grpc/plain"]},
    }
    noise = {"noise": random.Random(1).randbytes(12_000)}
    produce(cluster.address, TOPIC, *(encode(numbered(n, resource=noise)) for n in range(3)))
    daemon = relay({**config, "service": {"pipelines": pipelines}})
    daemon.wait_log("Cannot write to the storage")
    summed.answer = Answer()
    wait_committed(cluster, 3)
    daemon.stop()
    assert sorted(numbers(plain)) == sorted(numbers(summed)) == [0, 1, 2]


def test_records_that_kafka_has_deleted_are_counted(relay, cluster, grpc_sink):
    sink = grpc_sink()
    write(cluster, [0])
    commit(cluster.address, GROUP, TOPIC, 1)
    produce(cluster.address, TOPIC, *[encode(build({"stack": ["x" * 600_000]}))] * 12)
    daemon = relay(gateway(cluster.address, sink, QUICK))

    wait_committed(cluster, 13)
    assert 0 < daemon.metric(RECORDS, outcome="skipped") == 12 - len(sink.received)
    assert "Kafka deleted records" in daemon.log
