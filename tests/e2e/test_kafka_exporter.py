"""The `kafka` exporter, against librdkafka's mock cluster."""

import json
from collections import Counter

import pytest

from support import Builder, View, build, encode, run, send_grpc, send_http, wait_until
from support.delivery import HASTY, assert_balanced, reload
from support.kafka import TOPIC, edge
from support.rdkafka import read_all
from support.setups import field, for_all_signals, numbered, receiving

SENT = "profrelay_exporter_sent_items_total"
WRITER = "profrelay.writer"
TOO_LARGE, NOT_ENOUGH_REPLICAS, TOPIC_DENIED, CLUSTER_DENIED = 10, 19, 29, 31


def records_after(daemon, cluster, items, topic=TOPIC):
    wait_until(lambda: daemon.metric(SENT) == items, f"{items} items to be sent")
    assert_balanced(daemon)
    return read_all(cluster.address, topic, 4)


def of_services(*names, samples=1):
    builder = Builder()
    for index, name in enumerate(names):
        stacks = [{"stack": [f"{name}.{index}.{n}." + "x" * 100]} for n in range(samples)]
        builder.profile(*stacks, resource={"service.name": name, "process.pid": index})
    return builder.request


@pytest.mark.parametrize("storage", ["", "file_storage"])
def test_each_record_has_one_service_as_its_key_and_fits(relay, cluster, tmp_path, storage):
    keys = {"producer": {"max_message_bytes": 20_000}, "sending_queue": {"storage": storage}}
    extensions = {"file_storage": {"directory": str(tmp_path)}}
    daemon = relay({**edge(cluster.address, **keys), "extensions": extensions})
    request = of_services("cart", "search", "cart", "ads", "search", samples=150)
    assert send_grpc(daemon.grpc, request).ok

    records = records_after(daemon, cluster, 750)
    assert View(*(r.value for r in records)).weights() == View(request).weights()
    assert len({(r.key, r.partition) for r in records}) == 3 < len(records)
    for record in records:
        assert len(record.value) < 20_000
        services = {sample.resource["service.name"] for sample in View(record.value).samples}
        assert services == {record.key.decode()}


@pytest.mark.parametrize(("key", "services"), [("service", [""]), ("writer", ["cart", "ads"])])
def test_parts_without_a_service_as_their_key_stay_together(relay, cluster, key, services):
    keys = {"producer": {"max_message_bytes": 20_000}, "partition_profiles_by": key}
    daemon = relay(edge(cluster.address, **keys))
    assert send_grpc(daemon.grpc, of_services(*services, samples=900)).ok

    records = records_after(daemon, cluster, 900 * len(services))
    assert len(records) > 5 and len({r.partition for r in records}) == 1
    assert all(r.key == r.headers[WRITER] for r in records)


def test_a_batch_keeps_to_one_service_and_one_tenant(relay, cluster):
    keys = {"include_metadata_keys": ["X-Scope-OrgID"], "record_headers": {"site": "north"}}
    keys["sending_queue"] = {"batch": {"min_size": 2, "flush_timeout": "1h"}}
    daemon = relay({**receiving({"include_metadata": True}), **edge(cluster.address, **keys)})
    pairs = [(service, tenant) for service in "ab" for tenant in "xy"]
    for service, tenant in pairs * 2:
        headers = {"x-scope-orgid": tenant, "authorization": "secret"}
        assert send_grpc(daemon.grpc, of_services(service), headers=headers).ok

    records = records_after(daemon, cluster, 8)
    assert sorted((r.key.decode(), r.headers["X-Scope-OrgID"].decode()) for r in records) == pairs
    assert all(r.headers.keys() == {"X-Scope-OrgID", "site", WRITER} for r in records)


def test_json_has_its_key_too_and_a_header_may_choose_the_topic(relay, cluster):
    profiles = {"encoding": "otlp_json", "topic_from_metadata_key": "x-topic"}
    keys = {"profiles": profiles, "sending_queue": {"wait_for_result": True}}
    daemon = relay({**receiving({"include_metadata": True}), **edge(cluster.address, **keys)})
    assert "names no topic" in send_grpc(daemon.grpc, build(), headers={"x-topic": "a b"}).message
    assert send_grpc(daemon.grpc, of_services("cart"), headers={"x-topic": "chosen"}).ok

    (record,) = records_after(daemon, cluster, 1, "chosen")
    assert record.key == b"cart" and "resourceProfiles" in json.loads(record.value)


def test_other_signals_pass_as_they_are_or_their_sender_hears_that_they_do_not_fit(relay, cluster):
    daemon = relay(for_all_signals(edge(cluster.address, signal_header=True)))
    small, large = (field(1, field(2, bytes(size))) for size in (100, 1_000_000))
    assert send_http(daemon.http, large, "traces").status == 413
    assert send_http(daemon.http, small, "traces").ok

    (record,) = records_after(daemon, cluster, 1, "otlp_spans")
    assert record[1:] == (None, small, {"otelcol.signal": b"traces"})


@pytest.mark.parametrize("code", [TOO_LARGE, NOT_ENOUGH_REPLICAS, TOPIC_DENIED, CLUSTER_DENIED])
def test_a_refusal_of_the_brokers_loses_and_repeats_nothing(relay, cluster, code):
    daemon = relay(edge(cluster.address))
    cluster.fail(cluster.PRODUCE, code)
    request = of_services("cart", samples=100)
    assert send_grpc(daemon.grpc, request).ok

    records = records_after(daemon, cluster, 100)
    assert View(*(r.value for r in records)).weights() == View(request).weights()
    assert (len(records) > 1) == (code == TOO_LARGE)


def test_the_queue_outlasts_a_broker_that_is_down_and_a_reload(relay, cluster):
    config = edge(cluster.address, timeout="100ms")
    cluster.set_up(False)
    daemon = relay(config)
    for number in range(20):
        assert send_grpc(daemon.grpc, numbered(number)).ok
    assert "Connection refused" in daemon.wait_log("Will retry the request")
    cluster.set_up(True)
    reload(daemon, edge(cluster.address))

    samples = View(*(r.value for r in records_after(daemon, cluster, 20))).samples
    assert Counter(sample.attributes["n"] for sample in samples) == Counter(range(20))


def test_a_shutdown_cancels_what_the_library_still_has(relay, cluster):
    cluster.set_up(False)
    daemon = relay(edge(cluster.address, timeout="1m"), env=HASTY)
    assert send_grpc(daemon.grpc, encode(build())).ok
    daemon.stop()
    assert "The shutdown deadline has passed" in daemon.log


@pytest.mark.parametrize(
    ("keys", "words"),
    [
        ({"auth": {"kerberos": {"realm": "x"}}}, "kerberos: not supported"),
        ({"auth": {"sasl": {"mechanism": "AWS_MSK_IAM_OAUTHBEARER"}}}, "AWS_MSK_IAM_OAUTHBEARER"),
        ({"auth": {"sasl": {"username": "me"}}}, "needs a username and a password"),
        ({"tls": {"server_name_override": "x"}}, "server_name_override: not supported"),
        ({"tls": {"min_version": "1.3"}}, "min_version: not supported"),
        ({"topic_from_attribute": "team"}, "topic_from_attribute: not supported"),
        ({"include_metadata_keys": ["x-team"]}, "`include_metadata: true`"),
        ({"profiles": {"topic": "a/b"}}, "a topic's name has"),
        ({"brokers": ["kafka://x:1"]}, "one HOST:PORT"),
    ],
)
def test_what_cannot_work_is_refused_by_name(keys, words):
    pipeline = {"receivers": ["otlp"], "exporters": ["kafka"]}
    config = {**receiving(), "exporters": {"kafka": keys}}
    config["service"] = {"pipelines": {"profiles": pipeline}}
    result = run("validate", "--config", f"yaml:{json.dumps(config)}", status=None)
    assert result.returncode != 0 and words in result.stderr
