"""Every receiver, faults and reloads for a long time. `make soak` runs it."""

import gzip
import os
import random
import socket
import threading
import time
from collections import Counter, deque
from pathlib import Path
from types import SimpleNamespace

import pytest

from support import DATA, Answer, GrpcClient, View, address, build, encode, send_http, wait_until
from support.delivery import assert_balanced, reload
from support.pprof import build_pprof
from support.pushes import ingest
from support.symbols import Debuginfod, Program
from support.watching import put

SECONDS = float(os.environ.get("SOAK_SECONDS", "1800"))
PERIODS = 6
MIB = 2**20
TENANT = "x-scope-orgid"
SCRAPED_WEIGHT = 5
CAPTURES = [file.read_bytes() for file in sorted(DATA.glob("*.pb"))]


class Weights(Counter):
    """Stands in for a sink's list of requests, and keeps only each tenant's weight."""

    lock = threading.Lock()

    def append(self, request):
        with self.lock:
            self[request.headers.get(TENANT)] += sum(View(request.body).totals.values())


def receivers(world):
    def listening(endpoint):
        return {"endpoint": endpoint, "include_metadata": True}

    def otlp(endpoint):
        return {"protocols": {"grpc": listening(endpoint), "http": listening(endpoint)}}

    target = {"endpoint": f"{world.target.url}/debug/pprof/profile"}
    return {
        "otlp": otlp(world.otlp),
        "otlp/edge": otlp(world.edge),
        "otlp/unweighed": otlp(world.unweighed),
        "pyroscope": {"protocols": {"http": listening(world.pyroscope)}},
        "files": {"include": [str(world.watched)], "after": "delete", "settle_time": "50ms"},
        "pprof": {"targets": [target], "collection_interval": "1s"},
        "kafka": {"brokers": [world.cluster.address]},
    }


def configuration(world, generation):
    """One backend gets each request, and one the sums. A third gets what cannot be weighed."""
    retry = {"initial_interval": "50ms", "max_interval": "200ms", "max_elapsed_time": 0}
    shared = {"retry_on_failure": retry, "auth": {"authenticator": "headers_setter"}}
    tenant = {"action": "upsert", "key": TENANT, "from_context": TENANT}
    pipelines = {
        "profiles": (
            ["otlp", "pyroscope", "files", "pprof", "kafka"],
            ["symbolize", "enrich"],
            ["otlp_grpc", "forward"],
        ),
        "profiles/sums": (["forward"], ["aggregate"], ["otlp_http"]),
        "profiles/edge": (["otlp/edge"], ["enrich"], ["kafka"]),
        "profiles/unweighed": (["otlp/unweighed"], ["enrich"], ["otlp_http/pyroscope"]),
    }
    return {
        "extensions": {
            "file_storage": {"directory": str(world.storage)},
            "headers_setter": {"headers": [tenant]},
            "status_page": {"endpoint": world.page},
        },
        "receivers": receivers(world),
        "processors": {
            "enrich": {"service_name": f"generation-{generation % 5}"},
            "symbolize": {"servers": [{"endpoint": world.symbols.url}]},
            "aggregate": {"window": "2s", "storage": "file_storage"},
        },
        "connectors": {"forward": {}},
        "exporters": {
            "otlp_grpc": world.each.exporter(
                sending_queue={"storage": "file_storage"},
                max_request_bytes=2_000 + generation % 2,
                **shared,
            ),
            "otlp_http": world.sums.exporter(**shared),
            "otlp_http/pyroscope": world.rest.exporter(retry_on_failure=retry, backend="pyroscope"),
            "kafka": {"brokers": [world.cluster.address], "include_metadata_keys": [TENANT]},
        },
        "service": {
            "pipelines": {
                name: dict(zip(("receivers", "processors", "exporters"), parts, strict=True))
                for name, parts in pipelines.items()
            }
        },
    }


def send_weighed(chance, world, client, number):
    """Sends through one of the receivers, and returns the tenant and the weight."""
    tenant, kind = chance.choice(("red", "blue")), chance.randrange(10)
    headers = {TENANT: tenant}
    stacks = {f"work{chance.randrange(500)}": chance.randrange(1, 99) for _ in range(80)}
    folded = "".join(f"main;{name} {weight}\n" for name, weight in stacks.items()).encode()
    request = build(*({"stack": [name, "main"], "values": [n]} for name, n in stacks.items()))
    if kind == 0:
        assert client.send(world.program.request(), headers=headers).ok
        return tenant, len(world.program.addresses)
    if kind == 1:
        put(world.watched / f"{number}.folded", folded)
        tenant = None
    elif kind < 4:
        assert ingest(world.pyroscope, folded, headers, name="shop.samples").ok
    elif kind < 6:
        assert send_http(world.edge, request, headers=headers).ok
    elif kind < 8:
        headers["content-encoding"] = "gzip"
        assert send_http(world.otlp, gzip.compress(encode(request)), headers=headers).ok
    else:
        assert client.send(request, headers=headers).ok
    return tenant, sum(stacks.values())


def send_unweighed(chance, world):
    body, kind = chance.choice(CAPTURES), chance.randrange(4)
    if kind < 2:
        assert send_http(world.unweighed, body).ok
    elif kind < 3:
        at = chance.randrange(len(body))
        broken = body[:at] + chance.randbytes(2) + body[at + 2 :]
        assert send_http(world.unweighed, broken).status in (200, 400)
    else:
        host, port = world.unweighed.split(":")
        with socket.create_connection((host, port)) as connection:
            connection.sendall(b"POST /v1development/profiles HTTP/1.1\r\nContent-Le")


def disturb(chance, world):
    """A backend that hangs up may have taken the call, so the weighed ones only refuse."""
    world.each.answer = Answer(14) if chance.random() < 0.3 else Answer()
    world.sums.answer = Answer(503) if chance.random() < 0.3 else Answer()
    world.rest.stop()
    world.rest.start()


def settle(daemon, world):
    """Resident bytes and open descriptors, once the queues are empty."""
    world.each.answer = world.sums.answer = Answer()
    wait_until(lambda: daemon.metric("profrelay_exporter_queued_items") == 0)
    return daemon.memory(), len(list(Path(f"/proc/{daemon.pid}/fd").iterdir()))


@pytest.fixture
def world(_started, grpc_sink, http_sink, cluster, tmp_path):
    for name in ("watched", "storage", "program"):
        (tmp_path / name).mkdir()
    program = Program(tmp_path / "program")
    sinks = {"each": grpc_sink(), "sums": http_sink(), "rest": http_sink(), "target": http_sink()}
    for name, sink in sinks.items():
        sink.attempts = deque(maxlen=1)
        sink.received = Weights() if name in ("each", "sums") else deque(maxlen=1)
    sinks["target"].answer = Answer(body=build_pprof(["cpu"], [("main;work", SCRAPED_WEIGHT)]))
    return SimpleNamespace(
        **sinks,
        **{name: address() for name in ("otlp", "edge", "unweighed", "pyroscope", "page")},
        watched=tmp_path / "watched",
        storage=tmp_path / "storage",
        program=program,
        symbols=_started(Debuginfod, {f"{program.id}/debuginfo": program.debug.read_bytes()}),
        cluster=cluster,
    )


def assert_all_arrives(daemon, world, sent):
    last = configuration(world, 0)
    del last["receivers"]["pprof"]
    last["service"]["pipelines"]["profiles"]["receivers"].remove("pprof")
    reload(daemon, last)

    def missing():
        scraped = daemon.metric("otelcol_receiver_accepted_profile_samples", receiver="pprof")
        expected = sent + Counter({None: int(scraped) * SCRAPED_WEIGHT})
        return [
            {tenant: expected[tenant] - got[tenant] for tenant in {*expected, *got}}
            for got in (world.each.received, world.sums.received)
        ]

    wait_until(lambda: all(n <= 0 for backend in missing() for n in backend.values()), "the weight")
    assert missing() == [{"red": 0, "blue": 0, None: 0}] * 2


@pytest.mark.timeout(SECONDS + 300)
def test_memory_and_descriptors_stay_flat_and_the_weight_balances(relay, world):
    chance = random.Random(1)
    daemon = relay(configuration(world, 0))
    readings, sent, count = [], Counter(), 0
    with GrpcClient(world.otlp) as client:
        for _ in range(PERIODS):
            end = time.monotonic() + SECONDS / PERIODS
            while time.monotonic() < end:
                count += 1
                tenant, weight = send_weighed(chance, world, client, count)
                sent[tenant] += weight
                if count % 3 == 0:
                    send_unweighed(chance, world)
                if count % 50 == 0:
                    disturb(chance, world)
                if count % 120 == 0:
                    reload(daemon, configuration(world, count // 120))
                time.sleep(0.05)  # The rate of traffic, which Python's sinks must keep up with.
            readings.append(settle(daemon, world))
    print(f"{count} requests; (MiB, descriptors): {[(m // MIB, d) for m, d in readings]}")
    assert_all_arrives(daemon, world, sent)
    print(f"{sent.total()} of weight, and the scrapes', arrived once at each backend")
    memory, descriptors = zip(*readings, strict=True)
    assert min(memory[-2:]) < max(memory[:2]) + 2 * MIB
    assert min(descriptors[-2:]) <= max(descriptors[:2]) + 2
    assert daemon.metric("profrelay_exporter_dropped_items_total") == 0
    assert daemon.metric("profrelay_symbolize_frames_total", outcome="named") > 0
    assert_balanced(daemon)
