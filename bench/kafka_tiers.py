"""The CPU time of a request on its way into Kafka and out again, through a real broker."""

import contextlib
import statistics
import tempfile
import time
import uuid
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import Any

from support import BINARY, Daemon, GrpcClient, View, wait_until
from support.environment import TOOLS
from support.kafka import Broker, edge
from support.process import Config
from support.rdkafka import read_all

ROUNDS = 3
REQUESTS = 50
PARTITIONS = 4
IN_FLIGHT = 4
CASES = [
    *(
        (compression, relay)
        for compression in ("none", "zstd")
        for relay in ("profrelay", "collector")
    ),
    ("zstd", "profrelay, aggregate"),
]
ACCEPTED = "otelcol_receiver_accepted_profile_samples"


def _cpu_ms(pid: int) -> float:
    return time.clock_gettime(~pid << 3 | 2) * 1000


@contextlib.contextmanager
def _started(config: Config, ours: bool = True) -> Iterator[Daemon]:
    binary = BINARY if ours else TOOLS / "otelcol-kafka"
    with tempfile.TemporaryDirectory() as folder:
        gate = ["--feature-gates=service.profilesSupport"]
        daemon = Daemon(Path(folder), config, gate, binary=binary)
        try:
            yield daemon
        finally:
            daemon.kill()


def _configs(broker: str, topic: str, compression: str, backend: str) -> tuple[Config, Config]:
    """Both wait for all replicas, and commit after the backend has answered."""
    producer = {"required_acks": -1, "compression": compression}
    writer = edge(broker, profiles={"topic": topic}, producer=producer, timeout="60s")
    receiver = {"brokers": [broker], "profiles": {"topics": [topic]}, "group_id": topic}
    waiting = {"wait_for_result": True}
    writer["exporters"]["kafka"]["sending_queue"] = waiting
    exporter = {"endpoint": backend, "tls": {"insecure": True}, "compression": "none"}
    marking = {"initial_offset": "earliest", "message_marking": {"after": True}}
    return writer, {
        "receivers": {"kafka": receiver | marking},
        "exporters": {"otlp_grpc": {**exporter, "sending_queue": dict(waiting)}},
    }


def _wait_for(daemon: Daemon, samples: int) -> None:
    wait_until(lambda: daemon.metric(ACCEPTED) == samples, "every sample", 300)


def _measure(broker: Broker, body: bytes, compression: str, relay: str) -> list[float]:
    """The edge's and the gateway's CPU ms, records and KiB for a request, and their peak MiB."""
    topic, samples, rounds = uuid.uuid4().hex, len(View(body).samples), []
    with contextlib.ExitStack() as stack:
        backend = stack.enter_context(_started({}))
        configs = _configs(broker.address, topic, compression, backend.grpc)
        ours, adds_up = relay != "collector", relay.endswith("aggregate")
        if ours:
            configs[0]["processors"] = {"enrich": {}}
        if adds_up:
            configs[1]["processors"] = {"aggregate": {"window": "2s"}}
        relays = [stack.enter_context(_started(config, ours)) for config in configs]
        client = stack.enter_context(GrpcClient(relays[0].grpc))
        senders = stack.enter_context(ThreadPoolExecutor(IN_FLIGHT))
        for done in range(REQUESTS, (ROUNDS + 2) * REQUESTS, REQUESTS):
            before = [_cpu_ms(one.pid) for one in relays]
            if not all(reply.ok for reply in senders.map(client.send, [body] * REQUESTS)):
                raise SystemExit(f"a request was refused:\n{relays[0].log}")
            _wait_for(relays[1] if adds_up else backend, done * samples)
            rounds.append([_cpu_ms(r.pid) - was for r, was in zip(relays, before, strict=True)])
        stored = sum(file.stat().st_size for file in broker.data.glob(f"{topic}-*/*.log"))
        return [
            *(statistics.median(costs) / REQUESTS for costs in zip(*rounds[1:], strict=True)),
            len(read_all(broker.address, topic, PARTITIONS)) / done,
            stored / done / 1024,
            *(one.memory("VmHWM") / 2**20 for one in relays),
        ]


def measure(files: dict[str, Path], table: Callable[..., None], row: Callable[..., Any]) -> None:
    costs = ("Edge CPU ms", "Gateway CPU ms", "Records", "KiB stored")
    table("Case", "Relay", *costs, "Edge peak MiB", "Gateway peak MiB")
    with tempfile.TemporaryDirectory() as folder:
        broker = Broker(Path(folder), partitions=PARTITIONS)
        try:
            for name, file in files.items():
                for compression, relay in CASES:
                    figures = _measure(broker, file.read_bytes(), compression, relay)
                    row(f"{name}, {compression}", relay, *figures)
        finally:
            broker.stop()
