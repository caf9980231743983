"""How `aggregate` holds data: across tenants, branches, reloads, refusals and crashes."""

import contextlib
import random
import shutil
import time

import pytest

from support import DATA, Answer, Builder, View, address, build, encode, send_http, wait_until
from support.aggregating import COUNT, HEAP, aggregating, arrived, heap, replica, send_all
from support.delivery import HASTY, Load, reload
from support.page import Page
from support.setups import QUICK_RETRY, numbered, numbers, receiving
from support.watching import put

WITH_HEADERS = receiving({"include_metadata": True}, {"include_metadata": True})
UNQUEUED = {"sending_queue": {"enabled": False}, "retry_on_failure": {"enabled": False}}
TEAM_SETTER = {"headers": [{"key": "X-Scope-OrgID", "from_context": "x-team"}]}


def with_teams(config):
    config.setdefault("extensions", {})["headers_setter"] = TEAM_SETTER
    config["exporters"]["otlp_http"]["auth"] = {"authenticator": "headers_setter"}
    return {**WITH_HEADERS, **config}


def by_tenant(sink):
    return {r.headers.get("x-scope-orgid"): View(r.body).totals for r in sink.received}


def stored_bytes(directory):
    total = 0
    for file in directory.rglob("*.log"):
        with contextlib.suppress(FileNotFoundError):  # A running relay deletes what has left.
            total += file.stat().st_size
    return total


def test_each_window_is_sent_and_counted(relay, http_sink):
    sink = http_sink()
    daemon = relay(aggregating(sink, window="50ms"))
    builder = Builder()
    for name in "abc":
        builder.profile({}, resource={"service.name": "shop", "host.name": name})
    for count in (1, 2):
        send_all(daemon, builder.request)
        assert sink.view(count).totals == {COUNT: 3 * count}
    metrics = daemon.metrics()
    assert metrics("profrelay_aggregate_samples_in_total", processor="aggregate") == 6
    assert metrics("profrelay_aggregate_samples_out_total") == 2
    assert metrics("profrelay_aggregate_bytes_out_total") == 2 * len(sink.received[0].body)
    assert metrics("profrelay_aggregate_bytes_in_total") >= 2 * len(encode(builder.request))
    assert metrics("otelcol_receiver_accepted_profile_samples") == 6
    assert metrics("profrelay_memory_used_bytes", use="held") == 0


@pytest.mark.parametrize("stored", [False, True])
def test_a_reload_sends_what_is_held(stored, relay, http_sink, tmp_path):
    sink = http_sink()
    config = aggregating(sink, tmp_path if stored else None)
    daemon = relay(config)
    with Load(daemon.grpc, 2) as load:
        for _ in range(3):
            load.wait_for(20)
            reload(daemon, config)
        sink.wait(3)
    daemon.stop()
    assert sorted(numbers(sink)) == sorted(load.acknowledged)
    assert stored_bytes(tmp_path) == 0


def test_tenants_never_merge_and_only_a_refused_one_must_wait(relay, http_sink):
    sink = http_sink()
    sink.answer = lambda sent: Answer(503 if sent.headers["x-scope-orgid"] == "a" else 0)
    daemon = relay(with_teams(aggregating(sink, exporter=UNQUEUED, window="20ms")))
    send_all(daemon, replica("a", {"values": [5]}), headers={"x-team": "a"})
    daemon.wait_log("senders must wait")
    refusal = send_http(daemon.http, replica("a"), headers={"x-team": "a"})
    assert refusal.status == 503 and "retry-after" in refusal.headers
    send_all(daemon, replica("a"), headers={"x-team": "b"})
    sink.wait()
    sink.answer = Answer()
    sink.wait(2)
    assert by_tenant(sink) == {"a": {COUNT: 5}, "b": {COUNT: 1}}
    wait_until(lambda: send_http(daemon.http, replica("a"), headers={"x-team": "a"}).ok)


def test_the_headers_that_later_components_read_keep_requests_apart(relay, http_sink):
    sink = http_sink()
    config = aggregating(sink)
    config["processors"] |= {
        "resource": {
            "attributes": [{"key": "a", "action": "upsert", "from_context": "metadata.a"}]
        },
        "transform": {
            "profile_statements": ['set(resource.attributes["b"], otelcol.client.metadata["b"][0])']
        },
    }
    route = {"condition": 'request["c"] == "1"', "pipelines": ["profiles/out"]}
    config["connectors"] = {"routing": {"table": [route]}}
    first = {"receivers": ["otlp"], "processors": [*config["processors"]], "exporters": ["routing"]}
    second = {"receivers": ["routing"], "exporters": ["otlp_http"]}
    config["service"] = {"pipelines": {"profiles": first, "profiles/out": second}}
    daemon = relay({**WITH_HEADERS, **config})
    for values in ("1111", "1112", "2111", "1211", "1121"):
        send_all(daemon, replica("a"), headers=dict(zip("abcd", values, strict=True)))
    daemon.stop()
    found = {s.resource["a"] + s.resource["b"]: s.weight for s in arrived(sink).samples}
    assert found == {"11": 2, "21": 1, "12": 1}


def test_a_result_that_is_refused_for_good_is_counted(relay, http_sink):
    sink = http_sink()
    sink.script(Answer(400))
    daemon = relay(aggregating(sink, exporter=UNQUEUED, window="10ms"))
    send_all(daemon, replica("a"))
    daemon.wait_log("Dropping data")
    wait_until(lambda: daemon.metric("profrelay_aggregate_dropped_samples_total", reason="refused"))
    send_all(daemon, replica("a", {"values": [3]}))
    assert sink.view().totals == {COUNT: 3}


@pytest.mark.parametrize("has_another", [False, True])
def test_a_sum_that_is_larger_than_a_queue_leaves_in_pieces(has_another, relay, http_sink):
    sink, other = http_sink(), http_sink()
    queue = {"sending_queue": {"sizer": "items", "queue_size": 3}}
    config = aggregating(sink, exporter=queue)
    config["exporters"] |= {"otlp_http/2": other.exporter()} if has_another else {}
    daemon = relay(config)
    send_all(daemon, *(numbered(number, period=number % 2) for number in range(7)))
    daemon.stop()
    assert sorted(numbers(sink)) == list(range(7))
    assert sorted(numbers(other)) == list(range(7)) * has_another


def test_a_retry_goes_only_to_the_exporter_that_refused(relay, http_sink, tmp_path):
    healthy, failing = http_sink(), http_sink()
    failing.script(Answer(503), Answer(503))
    config = aggregating(healthy, tmp_path, window="10ms")
    config["exporters"]["otlp_http/2"] = failing.exporter(**UNQUEUED)
    daemon = relay(config)
    send_all(daemon, numbered(1))
    failing.wait()
    daemon.stop()
    assert numbers(healthy) == numbers(failing) == [1]


@pytest.mark.parametrize("had_both", [False, True])
def test_a_reload_replaces_a_dead_exporter(had_both, relay, http_sink, tmp_path):
    healthy, dead = http_sink(), http_sink()
    dead.answer = Answer(503)
    mended = aggregating(healthy, tmp_path, window="10ms")
    exporters = {"otlp_http/dead": dead.exporter(retry_on_failure=QUICK_RETRY)}
    exporters |= mended["exporters"] if had_both else {}
    daemon = relay({**mended, "exporters": exporters}, env=HASTY)
    send_all(daemon, numbered(1))
    wait_until(lambda: daemon.metric("profrelay_exporter_queued_items", exporter="otlp_http/dead"))
    healthy.wait(int(had_both))
    reload(daemon, mended)
    wait_until(lambda: daemon.metric("profrelay_aggregate_samples_in_total") == 1)
    daemon.stop()
    assert numbers(healthy) == [1] and stored_bytes(tmp_path) == 0


def test_each_pipeline_has_a_sum_of_its_own(relay, http_sink, tmp_path):
    sinks = [http_sink(), http_sink()]
    config = aggregating(sinks[0], tmp_path)
    config["exporters"]["otlp_http/2"] = sinks[1].exporter()
    config["connectors"] = {"forward": {}}
    config["service"] = {
        "pipelines": {
            "profiles": {
                "receivers": ["otlp"],
                "processors": ["aggregate"],
                "exporters": ["forward"],
            },
            "profiles/1": {"receivers": ["forward"], "exporters": ["otlp_http"]},
            "profiles/2": {
                "receivers": ["otlp"],
                "processors": ["aggregate"],
                "exporters": ["otlp_http/2"],
            },
        }
    }
    daemon = relay(config)
    send_all(daemon, replica("a"), replica("b"))
    daemon.kill()
    daemon.start()
    assert [[sample.weight for sample in sink.view().samples] for sink in sinks] == [[2], [2]]


@pytest.mark.parametrize("redacts_first", [True, False])
def test_redacted_text_reaches_neither_backend_nor_page(redacts_first, relay, http_sink):
    sink = http_sink()
    config = aggregating(sink, window="10ms")
    redaction = {"resource": {"attributes": [{"key": "user", "action": "delete"}]}}
    parts = [redaction, config["processors"]]
    config["processors"] = {**parts[not redacts_first], **parts[redacts_first]}
    endpoint = address()
    config["extensions"] = {"status_page": {"endpoint": endpoint}}
    daemon = relay(config)
    send_all(daemon, replica("a", resource={"user": "hunter2"}))
    assert b"hunter2" not in sink.wait()[0].body
    shown = Page(daemon, endpoint).get("/api/profile.otlp").body
    assert View(shown).totals == {COUNT: 1} and b"hunter2" not in shown


def test_watched_files_do_not_wait_for_a_window_each(relay, http_sink, tmp_path):
    sink = http_sink()
    for value in (1, 2, 4):
        put(tmp_path / f"{value}.otlp", encode(build({"values": [value]})))
    receivers = {"files": {"include": [str(tmp_path)], "poll_interval": "10ms"}}
    daemon = relay({"receivers": receivers, **aggregating(sink)})
    wait_until(lambda: daemon.metric("profrelay_requests_total") == 3)
    daemon.stop()
    assert [sample.weight for sample in arrived(sink).samples] == [7]


def test_the_largest_service_leaves_early_when_memory_is_short(relay, http_sink):
    sink = http_sink()
    config = aggregating(sink)
    config["processors"]["memory_limiter"] = {"check_interval": "1s", "limit_mib": 32}
    daemon = relay(config)
    send_all(daemon, replica("a", service="small"))
    for number in range(8):
        large = replica("a", {"stack": [f"{number}" * 500_000]}, service="large")
        wait_until(lambda: send_http(daemon.http, large).ok)  # noqa: B023
    assert {sample.resource["service.name"] for sample in sink.view().samples} == {"large"}
    assert daemon.metric("profrelay_aggregate_early_results_total", reason="memory") > 0
    daemon.stop()
    assert arrived(sink).totals == {COUNT: 9}


def test_a_full_storage_makes_the_window_leave_early(relay, http_sink, tmp_path):
    sink = http_sink()
    config = aggregating(sink, tmp_path)
    config["extensions"]["file_storage"]["max_size"] = 1 << 20
    daemon = relay(config)
    rng = random.Random(1)
    for _ in range(12):
        request = replica("a", {"attributes": {"noise": rng.randbytes(200_000)}})
        wait_until(lambda: send_http(daemon.http, request).ok)  # noqa: B023
        assert stored_bytes(tmp_path) <= 1 << 20
    daemon.stop()
    assert arrived(sink).totals == {COUNT: 12}


def test_kills_under_load_lose_nothing_that_was_acknowledged(relay, http_sink, tmp_path):
    sink = http_sink()
    daemon = relay(aggregating(sink, tmp_path, window="30ms"))
    rng = random.Random(1)
    with Load(daemon.grpc, 3) as load:
        for _ in range(8):
            load.wait_for(rng.randint(1, 60))
            time.sleep(rng.random() / 100)
            daemon.kill()
            daemon.start()
    wait_until(lambda: set(load.acknowledged) <= set(numbers(sink)))


def test_a_stop_leaves_on_disk_what_the_backend_has_not_taken(relay, http_sink, tmp_path):
    sink = http_sink()
    sink.answer = Answer(503)
    daemon = relay(with_teams(aggregating(sink, tmp_path)), env=HASTY)
    send_all(
        daemon, heap("a", 0, 100), heap("a", 1, 100), heap("b", 0, 50), headers={"x-team": "a"}
    )
    daemon.stop()
    assert "Left a window in the storage" in daemon.log
    sink.answer = Answer()
    daemon.start()
    sink.wait()
    daemon.stop()
    assert by_tenant(sink) == {"a": {HEAP: 150}} and stored_bytes(tmp_path) == 0


def test_the_stored_form_of_version_1_is_read(relay, http_sink, tmp_path):
    sink = http_sink()
    shutil.copytree(DATA / "aggregate-v1", tmp_path, dirs_exist_ok=True)
    relay(with_teams(aggregating(sink, tmp_path)))
    sink.wait(2)
    assert by_tenant(sink) == {"a": {HEAP: 150}, None: {COUNT: 3}}


def test_a_credential_is_never_stored(relay, http_sink, tmp_path):
    daemon = relay(aggregating(http_sink(), tmp_path, metadata_keys=["x-api-key"]), wait=False)
    daemon.wait(1)
    assert "never written to disk" in daemon.log


def crc32c(data):
    crc = 0xFFFFFFFF
    for byte in data:
        crc ^= byte
        for _ in range(8):
            crc = crc >> 1 ^ (0x82F63B78 if crc & 1 else 0)
    return (crc ^ 0xFFFFFFFF).to_bytes(4, "little")


def test_a_later_version_stops_the_start_and_stays_on_disk(relay, http_sink, tmp_path):
    metadata = b"\x08\x02"
    head = b"\xf0PRQ\x01\0\0\0" + b"\x02\0\0\0" + crc32c(metadata) + bytes(12)
    segment = tmp_path / "processor_aggregate+profiles" / f"{1:016x}-{0:016x}.log"
    segment.parent.mkdir()
    segment.write_bytes(head + crc32c(head + bytes(16)) + metadata)
    daemon = relay(aggregating(http_sink(), tmp_path), wait=False)
    daemon.wait(1)
    assert "format version 2" in daemon.log and segment.exists()
