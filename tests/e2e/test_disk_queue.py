"""The queue on disk: crashes, restarts, damage, its cap and its format."""

import itertools
import random
import resource
import shutil
from concurrent.futures import ThreadPoolExecutor

import pytest
import yaml

from support import (
    DATA,
    Answer,
    Builder,
    GrpcClient,
    run,
    send_grpc,
    send_http,
    wait_until,
)
from support.delivery import KIB, Load, assert_balanced, on_disk
from support.preload import preloading
from support.setups import numbered, numbers, receiving


def test_fifty_kills_lose_nothing_that_was_acknowledged(relay, grpc_sink, tmp_path):
    sink, chance = grpc_sink(), random.Random(1)
    sink.answer = lambda _: Answer(14 if chance.random() < 0.3 else 0)
    daemon = relay(on_disk(sink, tmp_path, max_size=1 << 20))
    with Load(daemon.grpc) as load:
        for _ in range(50):
            load.wait_for(chance.randint(1, 30))
            daemon.kill()
            daemon.start()
    wait_until(lambda: daemon.metric("profrelay_exporter_queued_items") == 0)
    assert set(load.acknowledged) <= set(numbers(sink))
    assert_balanced(daemon)
    daemon.stop()
    assert not list(tmp_path.rglob("*.log"))


def test_the_disk_queue_is_capped_kept_and_locked(relay, grpc_sink, tmp_path):
    sink = grpc_sink()
    sink.stop()
    config = on_disk(sink, tmp_path, max_size=8 * KIB, timeout="10ms")
    daemon = relay(config)
    taken = list(itertools.takewhile(lambda n: send_grpc(daemon.grpc, numbered(n)).ok, range(100)))
    assert 10 < len(taken) < 100 and send_grpc(daemon.grpc, numbered(0)).status == 14
    assert sum(file.stat().st_size for file in tmp_path.rglob("*.log")) <= 8 * KIB
    second = relay(config, wait=False)
    second.wait(status=1)
    assert "another process is using it" in second.log
    daemon.stop()
    assert f'"items": {len(taken)}' in daemon.wait_log("Left data in the disk queue")
    first = min(tmp_path.rglob("*.log"))
    first.write_bytes(first.read_bytes()[:17] + b"\x7f" + first.read_bytes()[18:])
    sink.start()
    daemon.start()
    assert sink.wait(len(taken) - 1) and sorted(numbers(sink)) == taken[1:]
    assert daemon.metric("profrelay_exporter_damaged_records_total") == 1
    wait_until(lambda: send_grpc(daemon.grpc, numbered(0)).ok)


def test_a_disk_that_takes_no_more_is_a_retryable_refusal(relay, grpc_sink, tmp_path):
    sink = grpc_sink()
    daemon = relay(on_disk(sink, tmp_path))
    resource.prlimit(daemon.pid, resource.RLIMIT_FSIZE, (64 * KIB, 64 * KIB))
    heavy = numbered(
        1, original_payload=random.Random(1).randbytes(100 * KIB), original_payload_format="x"
    )
    assert send_grpc(daemon.grpc, heavy).status == 14 and send_grpc(daemon.grpc, numbered(2)).ok
    daemon.stop()
    daemon.start()
    assert sink.wait() and set(numbers(sink)) == {2}


def test_block_on_overflow_waits_for_room_on_disk(relay, http_sink, tmp_path):
    sink = http_sink()
    sink.answer = Answer(503)
    config = on_disk(sink, tmp_path, max_size=1024 * KIB)
    config["exporters"]["otlp_http"]["sending_queue"]["block_on_overflow"] = True
    daemon = relay(config)
    bulk = {"original_payload": random.randbytes(600 * KIB), "original_payload_format": "jfr"}
    assert send_http(daemon.http, numbered(1, **bulk)).ok
    with ThreadPoolExecutor() as pool:
        second = pool.submit(send_http, daemon.http, numbered(2, **bulk))
        daemon.wait_log("Cannot write to the disk queue", 2)
        sink.answer = Answer()
        assert second.result().ok
    assert sink.wait(2) and numbers(sink) == [1, 2]


def test_nothing_is_acknowledged_into_a_deleted_segment(relay, http_sink, tmp_path):
    sink = http_sink()
    sink.answer = Answer(503)
    daemon = relay(on_disk(sink, tmp_path))
    assert send_http(daemon.http, numbered(1)).ok
    next(tmp_path.glob("*/*.log")).unlink()
    assert send_http(daemon.http, numbered(2)).ok
    daemon.kill()
    sink.answer = Answer()
    daemon.start()
    wait_until(lambda: 2 in numbers(sink), "the second request")


@pytest.mark.parametrize("deleted", ["storage", "storage/exporter_otlp_http_profiles"])
def test_a_deleted_folder_is_made_and_locked_again(deleted, relay, http_sink, tmp_path):
    sink = http_sink()
    sink.answer = Answer(503)
    config = on_disk(sink, tmp_path / "storage", create_directory=True, timeout="10ms")
    daemon = relay(config)
    assert send_http(daemon.http, numbered(1)).ok
    shutil.rmtree(tmp_path / deleted)
    assert send_http(daemon.http, numbered(2)).ok and daemon.wait_log("has been made again")
    relay(config, wait=False).wait(status=1)
    daemon.kill()
    sink.answer = Answer()
    daemon.start()
    wait_until(lambda: 2 in numbers(sink), "the second request")


def test_the_files_of_two_queues_may_be_put_together(relay, http_sink, tmp_path):
    sink = http_sink()
    sink.stop()
    for n in (1, 2):
        daemon = relay(on_disk(sink, tmp_path / str(n), create_directory=True))
        assert send_http(daemon.http, numbered(n)).ok
        daemon.stop()
    shutil.copytree(tmp_path / "1", tmp_path / "2", dirs_exist_ok=True)
    sink.start()
    daemon.start()
    wait_until(lambda: daemon.metric("profrelay_exporter_queued_items") == 0)
    assert sorted(numbers(sink)) == [1, 2]


def test_a_queue_of_format_version_1_opens(relay, grpc_sink, tmp_path):
    sink = grpc_sink()
    shutil.copytree(DATA / "queue-v1", tmp_path, dirs_exist_ok=True)
    daemon = relay(on_disk(sink, tmp_path))
    assert sink.wait(3) and sorted(numbers(sink)) == [1, 2, 3]
    assert daemon.metric("profrelay_exporter_damaged_records_total") == 0


def test_split_requests_of_format_version_1_are_delivered_whole(relay, grpc_sink, tmp_path):
    sink = grpc_sink()
    shutil.copytree(DATA / "queue-v1-split", tmp_path, dirs_exist_ok=True)
    daemon = relay(on_disk(sink, tmp_path))
    wait_until(lambda: daemon.metric("profrelay_exporter_sent_items_total") == 120)
    assert sorted(numbers(sink)) == list(range(120)) and len(sink.received) > 3
    assert daemon.metric("profrelay_exporter_queued_items") == 0


def cut_small(sink, directory, **keys):
    """A disk queue whose requests leave in pieces of a few samples."""
    config = on_disk(sink, directory)
    exporter = next(iter(config["exporters"].values()))
    exporter["max_request_bytes"] = KIB
    exporter["sending_queue"] |= keys.pop("sending_queue", {})
    exporter |= keys
    return config


def many_profiles(first, count):
    builder = Builder()
    for n in range(first, first + count):
        builder.profile({"attributes": {"n": n}}, resource={"service.name": f"service {n}"})
    return builder.request


@pytest.mark.parametrize("end", ["stop", "kill"])
@pytest.mark.parametrize("backend", ["generic", "pyroscope"])
def test_a_restart_repeats_no_piece_that_was_taken(backend, end, relay, grpc_sink, tmp_path):
    sink = grpc_sink()
    sink.script(*[Answer()] * 5)
    sink.answer = Answer(14)
    queue = {"batch": {"flush_timeout": "10ms"}, "num_consumers": 2}
    daemon = relay(cut_small(sink, tmp_path, backend=backend, sending_queue=queue))
    assert all(send_grpc(daemon.grpc, many_profiles(n * 100, 100)).ok for n in range(2))
    wait_until(lambda: len(sink.received) == 5 and len(sink.attempts) > 15)
    left = daemon.metric("profrelay_exporter_queued_items")
    getattr(daemon, end)()
    daemon.start()
    assert daemon.metric("profrelay_exporter_queued_items") == left < 200
    sink.answer = Answer()
    wait_until(lambda: daemon.metric("profrelay_exporter_queued_items") == 0)
    assert sorted(numbers(sink)) == list(range(200))
    daemon.stop()
    assert not list(tmp_path.glob("*/*"))


@pytest.mark.parametrize("damage", [b"", b"\0" * 100])
def test_a_damaged_progress_file_causes_only_repeats(damage, relay, grpc_sink, tmp_path):
    sink = grpc_sink()
    sink.script(Answer())
    sink.answer = Answer(14)
    daemon = relay(cut_small(sink, tmp_path))
    assert send_grpc(daemon.grpc, many_profiles(0, 100)).ok and sink.wait()
    daemon.stop()
    next(tmp_path.glob("*/progress")).write_bytes(damage)
    sink.answer = Answer()
    daemon.start()
    wait_until(lambda: daemon.metric("profrelay_exporter_sent_items_total") == 100)
    assert set(numbers(sink)) == set(range(100))


def test_a_request_counts_once_in_the_queues_size_after_a_restart(relay, grpc_sink, tmp_path):
    sink = grpc_sink()
    sink.stop()
    keys = {"backend": "pyroscope", "sending_queue": {"queue_size": 10}}
    daemon = relay(cut_small(sink, tmp_path, **keys))
    assert all(send_grpc(daemon.grpc, many_profiles(n * 127, 127)).ok for n in range(9))
    daemon.stop()
    daemon.start()
    assert daemon.metric("otelcol_exporter_queue_size") == 9
    assert [send_grpc(daemon.grpc, numbered(n)).status for n in range(2)] == [0, 14]


def test_what_waits_on_disk_counts_against_the_memory_limit(relay, grpc_sink, tmp_path):
    sink = grpc_sink()
    sink.stop()
    config = on_disk(sink, tmp_path) | {"processors": {"memory_limiter": {"limit_mib": 1}}}
    daemon = relay(config)
    with GrpcClient(daemon.grpc) as client:
        refusal = next((r for n in range(1000) if not (r := client.send(numbered(n))).ok), None)
    assert refusal and refusal.status == 14 and "share of the memory limit" in refusal.message
    assert 100 * KIB < daemon.metric("profrelay_memory_used_bytes", use="queues") <= 256 * KIB


@pytest.mark.parametrize(("retry", "shown"), [({}, "0s"), ({"max_elapsed_time": "5m"}, "5m0s")])
def test_a_disk_queue_never_gives_up_unless_told_to(retry, shown, relay, grpc_sink, tmp_path):
    config = on_disk(grpc_sink(), tmp_path)
    config["exporters"]["otlp_grpc"]["retry_on_failure"] = retry
    printed = yaml.safe_load(run("print-config", "--config", relay(config).config_file).stdout)
    assert printed["exporters"]["otlp_grpc"]["retry_on_failure"]["max_elapsed_time"] == shown


@pytest.fixture
def failing_system(tmp_path_factory):
    """The environment for tests/support/failing_system.c, and the folder of its switches."""
    folder = tmp_path_factory.mktemp("switches")
    return {**preloading("failing_system", folder), "FAILING_SYSTEM": str(folder)}, folder


def test_a_failed_read_stops_the_start_and_costs_nothing(
    relay, grpc_sink, failing_system, tmp_path
):
    (env, switches), sink = failing_system, grpc_sink()
    sink.stop()
    daemon = relay(on_disk(sink, tmp_path), env=env)
    assert all(send_grpc(daemon.grpc, numbered(n)).ok for n in range(3))
    daemon.stop()
    (switches / "reads").touch()
    daemon.start(wait=False)
    assert "Input/output error" in daemon.wait_log("disk queue")
    daemon.wait(status=1)
    (switches / "reads").unlink()
    sink.start()
    daemon.start()
    assert sink.wait(3) and sorted(numbers(sink)) == [0, 1, 2]


def test_a_failed_read_is_tried_again(relay, grpc_sink, failing_system, tmp_path):
    (env, switches), sink = failing_system, grpc_sink()
    daemon = relay(on_disk(sink, tmp_path), env=env)
    (switches / "reads").touch()
    assert send_grpc(daemon.grpc, numbered(1)).ok
    assert "Input/output error" in daemon.wait_log("Cannot read the disk queue")
    (switches / "reads").unlink()
    assert sink.wait() and daemon.metric("profrelay_exporter_damaged_records_total") == 0


def test_silent_name_servers_hold_up_no_disk(relay, grpc_sink, failing_system, tmp_path):
    (env, switches), sink = failing_system, grpc_sink()
    lookups = switches / "lookups"
    lookups.touch()
    targets = [{"endpoint": f"http://host{n}.silent.test:6060"} for n in range(20)]
    config = on_disk(sink, tmp_path) | receiving()
    config["receivers"]["pprof"] = {"targets": targets}
    daemon = relay(config, env={**env, "NO_PROXY": "*"})
    try:
        wait_until(lambda: lookups.stat().st_size >= 16, "lookups that hang")
        assert send_grpc(daemon.grpc, numbered(1), timeout=10).ok and sink.wait()
    finally:
        lookups.unlink()


def test_a_stop_refuses_at_once_a_sender_that_waits_for_room(relay, grpc_sink, tmp_path):
    sink = grpc_sink()
    sink.stop()
    config = {**on_disk(sink, tmp_path), "processors": {"enrich": {}}}
    config["exporters"]["otlp_grpc"]["sending_queue"] |= {
        "queue_size": 1,
        "block_on_overflow": True,
    }
    daemon = relay(config, env={"PROFRELAY_SHUTDOWN_TIMEOUT": "1h"})
    assert send_grpc(daemon.grpc, numbered(1)).ok
    with ThreadPoolExecutor() as pool:
        reply = pool.submit(send_grpc, daemon.grpc, numbered(2))
        wait_until(lambda: daemon.metric("otelcol_processor_incoming_items") == 2)
        daemon.stop()
        assert reply.result().status == 14
