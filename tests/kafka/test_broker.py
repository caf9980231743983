"""The `kafka` components against a real broker, and beside the Collector's. `make kafka-test`."""

import base64
import json
import time
from collections import Counter
from pathlib import Path
from random import Random

import pytest

from support import (
    Answer,
    GrpcClient,
    View,
    build,
    corpus,
    encode,
    send_grpc,
    send_http,
    wait_until,
)
from support.delivery import reload
from support.environment import TOOLS
from support.kafka import ASSIGNED, GROUP, LAG, RECORDS, TOPIC, committed, edge, gateway
from support.rdkafka import committed as committed_offsets
from support.rdkafka import produce, read_all
from support.setups import field, for_all_signals, numbered, numbers, receiving

WAITING = {"sending_queue": {"wait_for_result": True}}
QUICK = {"session_timeout": "6s", "heartbeat_interval": "1s"}
AWAY = Answer(14)


def owned(daemon):
    return sum(name == LAG for name, _, _ in daemon.metrics().series)


@pytest.mark.parametrize("limit", [None, 200_000])
def test_a_large_capture_crosses_a_topic(relay, broker, grpc_sink, limit):
    kafka, sink = broker(settings=limit and {"message.max.bytes": limit}), grpc_sink()
    relay(gateway(kafka.address, sink))  # It starts before the topic exists.
    capture = corpus.read(corpus.LARGE)
    assert send_grpc(relay(edge(kafka.address, **WAITING)).grpc, capture).ok

    sizes = [len(record.value) for record in read_all(kafka.address, TOPIC, 1)]
    print(f"{len(capture)} bytes became {len(sizes)} records of {sum(sizes)} bytes")
    assert sink.view(len(sizes)).weights() == View(capture).weights()


def test_a_group_loses_nothing_while_its_members_and_broker_come_and_go(relay, broker, grpc_sink):
    kafka, sink = broker(partitions=6), grpc_sink()
    client = GrpcClient(relay(edge(kafka.address)).grpc)
    acknowledged = []

    def send_until(condition):
        def send_and_check():
            for _ in range(5):
                number = len(acknowledged)
                assert client.send(
                    numbered(number, resource={"service.name": f"s{number % 60}"})
                ).ok
                acknowledged.append(number)
            return condition()

        wait_until(send_and_check, timeout=90)

    def settle(members):
        send_until(
            lambda: [owned(member) for member in members] == [6 // len(members)] * len(members)
        )
        goal = len(sink.received) + 200
        send_until(lambda: len(sink.received) > goal)
        arrived = numbers(sink)
        repeats = len(arrived) - len(set(arrived))
        print(f"{len(members)} members: {len(acknowledged)} acknowledged, {repeats} duplicates")
        return repeats

    members = [relay(gateway(kafka.address, sink, QUICK)) for _ in range(3)]
    settle(members)
    members.pop().kill()
    repeats = settle(members)
    members.append(relay(gateway(kafka.address, sink, QUICK)))
    assert settle(members) == repeats
    kafka.stop()
    goal = len(acknowledged) + 100
    send_until(lambda: len(acknowledged) > goal)
    kafka.start()
    settle(members)

    wait_until(lambda: set(numbers(sink)) == set(acknowledged), "every request", timeout=90)
    wait_until(lambda: committed(kafka.address, 6) == len(read_all(kafka.address, TOPIC, 6)))
    print(f"{len(acknowledged)} acknowledged, {len(numbers(sink)) - len(acknowledged)} duplicates")


@pytest.mark.parametrize("strategy", ["cooperative-sticky", "range"])
def test_members_that_come_and_go_in_order_repeat_nothing(relay, broker, grpc_sink, strategy):
    kafka, sink = broker(partitions=2), grpc_sink()
    sink.answer = lambda _: time.sleep(0.1) or Answer()
    config = gateway(kafka.address, sink, {**QUICK, "group_rebalance_strategies": [strategy]})
    config["exporters"]["otlp_grpc"]["sending_queue"] = {"queue_size": 20}
    for partition in range(2):
        wanted = range(partition * 1000, partition * 1000 + 1000)
        produce(kafka.address, TOPIC, *(encode(numbered(n)) for n in wanted), partition=partition)
    first = relay(config)
    sink.wait(50)
    second = relay(config)
    wait_until(lambda: second.metric(RECORDS, outcome="delivered"))
    first.stop()
    wait_until(lambda: committed(kafka.address, 2) == 2000, timeout=60)
    assert Counter(numbers(sink)) == Counter(range(2000))


def test_a_partition_that_moves_ends_the_window_of_aggregate(relay, broker, grpc_sink):
    kafka, sink = broker(partitions=2), grpc_sink()
    config = gateway(kafka.address, sink, QUICK, processors={"aggregate": {"window": "1h"}})
    for partition in range(2):
        produce(kafka.address, TOPIC, *[encode(numbered(1))] * 5000, partition=partition)
    first = relay(config)
    wait_until(lambda: first.metric("otelcol_processor_incoming_items") == 10_000)
    print(f"10,000 records wait in {first.memory() >> 20} MiB")
    second = relay(config)
    wait_until(lambda: owned(second) == 1 and committed(kafka.address, 2) == 10_000)
    first.stop()
    second.stop()
    assert sink.view().totals == {"samples/count": 10_000}


def test_a_full_aggregate_repeats_nothing_in_another_branch(relay, broker, grpc_sink, tmp_path):
    kafka, summed, direct, noise = broker(), grpc_sink(), grpc_sink(), Random(1)
    summed.answer = AWAY
    stored = {"window": "100ms", "storage": "file_storage"}
    config = gateway(kafka.address, summed, QUICK, processors={"aggregate": stored})
    config["exporters"]["otlp_grpc/direct"] = direct.exporter()
    config["extensions"] = {"file_storage": {"directory": str(tmp_path), "max_size": 2 << 20}}
    config["connectors"] = {"forward": {}}
    sums = {"receivers": ["forward"], "processors": ["aggregate"], "exporters": ["otlp_grpc"]}
    first = {"receivers": ["kafka"], "exporters": ["forward", "otlp_grpc/direct"]}
    config["service"] = {"pipelines": {"profiles": first, "profiles/sums": sums}}
    samples = ({"stack": [noise.randbytes(4000).hex()], "attributes": {"n": n}} for n in range(550))
    produce(kafka.address, TOPIC, *(encode(build(sample)) for sample in samples))
    daemon = relay(config)

    direct.wait(300)
    attempts = len(summed.attempts)
    wait_until(lambda: len(summed.attempts) > attempts + 50)
    assert committed(kafka.address) < 550
    summed.answer = Answer()
    wait_until(lambda: committed(kafka.address) == 550)
    wait_until(lambda: len(numbers(summed)) >= 550)
    assert sorted(numbers(direct)) == sorted(numbers(summed)) == list(range(550))
    assert daemon.metric(RECORDS, outcome="retried") == 0


@pytest.mark.parametrize("batch", [False, True])
def test_a_crash_behind_aggregate_loses_and_repeats_nothing(relay, broker, grpc_sink, batch):
    kafka, sink = broker(partitions=4), grpc_sink()
    writer = relay(edge(kafka.address, producer={"max_message_bytes": 100_000}, **WAITING))
    capture = corpus.read(corpus.MEDIUM)
    assert all(send_grpc(writer.grpc, capture).ok for _ in range(3))
    records = len(read_all(kafka.address, TOPIC, 4))
    processors = {"aggregate": {"window": "100ms"}, **({"batch": {}} if batch else {})}
    config = gateway(kafka.address, sink, QUICK, processors=processors)
    sink.answer = AWAY
    first = relay(config)
    wait_until(lambda: first.metric(LAG) == records and len(sink.attempts) > 10)
    first.kill()

    sink = grpc_sink()  # The first may still be reading the killed gateway's requests.
    relay(gateway(kafka.address, sink, QUICK, processors=processors))
    wait_until(lambda: committed(kafka.address, 4) == records, timeout=60)
    wanted = {stack: 3 * weight for stack, weight in View(capture).weights("stack").items()}
    assert sink.view().weights("stack") == wanted


def test_latest_keeps_its_place_before_anything_is_delivered(relay, broker, grpc_sink):
    kafka, sink = broker(), grpc_sink()
    produce(kafka.address, TOPIC, encode(numbered(0)))
    config = gateway(kafka.address, sink, {**QUICK, "initial_offset": "latest"})
    first = relay(config)
    wait_until(lambda: committed_offsets(kafka.address, GROUP, TOPIC, 1) == [1])
    first.kill()
    produce(kafka.address, TOPIC, encode(numbered(1)))
    relay(config)
    sink.wait()
    assert numbers(sink) == [1]


def test_the_lag_grows_while_the_receiver_is_paused(relay, broker, grpc_sink):
    kafka, sink = broker(), grpc_sink()
    sink.answer = AWAY
    body = corpus.read(corpus.MEDIUM)
    produce(kafka.address, TOPIC, *[body] * 100)
    daemon = relay(gateway(kafka.address, sink, sending_queue={"queue_size": 5}))
    wait_until(lambda: daemon.metric(LAG) == 100)
    produce(kafka.address, TOPIC, *[body] * 100)
    wait_until(lambda: daemon.metric(LAG) == 200)
    print(f"paused behind 50 MB, with a peak of {daemon.memory('VmHWM') >> 20} MiB")
    assert 5 << 20 < daemon.metric("profrelay_memory_used_bytes") < 16 << 20
    sink.answer = Answer()
    wait_until(lambda: daemon.metric(LAG) == 0)
    assert len(sink.received) == 200


def unsigned_token(subject):
    parts = ({"alg": "none"}, {"sub": subject, "exp": int(time.time()) + 3600})
    encoded = (base64.urlsafe_b64encode(json.dumps(part).encode()).decode() for part in parts)
    return "".join(f"{part.rstrip('=')}." for part in encoded)


def test_tls_and_sasl(relay, broker, grpc_sink, authority, tmp_path):
    server, client = authority.issue("127.0.0.1"), authority.issue("relay")
    (tmp_path / "server.pem").write_text("".join(Path(file).read_text() for file in server))
    modules = {
        "plain": 'plain.PlainLoginModule required user_relay="right"',
        "scram-sha-256": "scram.ScramLoginModule required",
        "oauthbearer": "oauthbearer.OAuthBearerLoginModule required "
        'unsecuredLoginStringClaim_sub="broker"',
    }
    settings = {
        "ssl.keystore.type": "PEM",
        "ssl.keystore.location": tmp_path / "server.pem",
        "ssl.truststore.type": "PEM",
        "ssl.truststore.location": authority.ca_file,
        "ssl.client.auth": "required",
        "sasl.enabled.mechanisms": ",".join(modules).upper(),
    }
    for name, module in modules.items():
        key = f"listener.name.sasl_ssl.{name}.sasl.jaas.config"
        settings[key] = f"org.apache.kafka.common.security.{module};"
    scram_user = ("--add-scram", "SCRAM-SHA-256=[name=relay,password=right]")
    kafka = broker(listeners=("SSL", "SASL_SSL"), settings=settings, format_args=scram_user)
    trust = {"ca_file": authority.ca_file}
    mutual = {**trust, "cert_file": client[0], "key_file": client[1], "curve_preferences": ["P256"]}
    bearer = unsigned_token("relay")
    extensions = {"extensions": {"bearertokenauth": {"token": bearer}}}

    def send(where, tls, timeout="5s", **sasl):
        keys = {"tls": tls, "retry_on_failure": {"enabled": False}, "timeout": timeout, **WAITING}
        config = edge(where, **keys, auth={"sasl": sasl} if sasl else {}) | extensions
        daemon = relay({**config, "service": {"telemetry": {"logs": {"level": "debug"}}}})
        reply = send_grpc(daemon.grpc, numbered(1))
        assert not any(secret in daemon.log + reply.message for secret in ("not-right", bearer))
        return "ok" if reply.ok else reply.message

    ssl, sasl_ssl = kafka.addresses["SSL"], kafka.addresses["SASL_SSL"]
    token = {"mechanism": "OAUTHBEARER", "oauthbearer_token_source": "bearertokenauth"}
    assert send(ssl, mutual, "25s") == "ok"
    assert send(sasl_ssl, trust, "25s", username="relay", password="right") == "ok"
    assert send(sasl_ssl, trust, "25s", **token) == "ok"
    assert send(ssl, trust) != "ok"
    assert "certificate verify failed" in send(ssl, {})
    assert "certificate verify failed" in send(ssl.replace("127.0.0.1", "localhost"), mutual)
    assert "Invalid username" in send(sasl_ssl, trust, username="relay", password="not-right")
    scram = send(sasl_ssl, trust, mechanism="SCRAM-SHA-256", username="relay", password="right")
    assert scram == "ok" or "before 2.6.1" in scram

    sink = grpc_sink()
    config = gateway(sasl_ssl, sink, {"tls": trust, "auth": {"sasl": token}}) | extensions
    daemon = relay(config)
    sink.wait(3)
    reload(daemon, config)
    assert daemon.log.count("Reading from Kafka.") == 1


@pytest.fixture
def collector(relay):
    binary = TOOLS / "otelcol-kafka"
    if not binary.exists():
        pytest.skip("otelcol-kafka is not built; `make kafka-tools` builds it")
    return lambda config: relay(config, ["--feature-gates=service.profilesSupport"], binary=binary)


@pytest.mark.parametrize(
    ("encoding", "compression"), [("otlp_proto", "zstd"), ("otlp_json", "snappy")]
)
def test_a_collector_reads_ours_and_we_read_its(
    relay, collector, broker, grpc_sink, encoding, compression
):
    kafka = broker()
    # The Collector cannot split a request, so it gets a smaller one.
    for writer, reader, name in (
        (relay, collector, corpus.LARGE),
        (collector, relay, corpus.MEDIUM),
    ):
        topic, sink, capture = Path(name).stem, grpc_sink(), corpus.read(name)
        keys = {"profiles": {"topic": topic, "encoding": encoding}, **WAITING}
        keys |= {"producer": {"compression": compression}, "include_metadata_keys": ["x-team"]}
        if writer is collector:
            keys["sending_queue"] = {"enabled": False}
        config = edge(kafka.address, **keys)
        config |= receiving({"include_metadata": True})
        assert send_grpc(writer(config).grpc, capture, headers={"x-team": "shop"}).ok

        receiver = {"profiles": {"topics": [topic], "encoding": encoding}, "group_id": topic}
        receiver["header_extraction"] = {"extract_headers": True, "headers": ["x-team"]}
        reader(gateway(kafka.address, sink, {**receiver, "initial_offset": "earliest"}))
        arrived = sink.view(len(read_all(kafka.address, topic, 1)))
        assert arrived.weights("type", "stack") == View(capture).weights("type", "stack")
        assert {sample.resource["kafka.header.x-team"] for sample in arrived.samples} == {"shop"}


def test_a_collector_shares_our_group_and_topics(relay, collector, broker, grpc_sink):
    kafka, sink = broker(partitions=4), grpc_sink()
    writer = relay(for_all_signals(edge(kafka.address, **WAITING)))
    span = field(1, field(2, field(2, field(5, b"a span"))))
    assert send_grpc(writer.grpc, numbered(0)).ok and send_http(writer.http, span, "traces").ok
    config = gateway(kafka.address, sink, {"initial_offset": "earliest"})
    ours = relay(config)
    ours.wait_log(ASSIGNED)
    pipeline = {"receivers": ["kafka"], "exporters": ["otlp_grpc"]}
    collector(
        {**config, "service": {"pipelines": {"profiles": pipeline, "traces": dict(pipeline)}}}
    )
    wait_until(lambda: owned(ours) == 2)
    wait_until(lambda: any(b"a span" in request.body for request in sink.received))
