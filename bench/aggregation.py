"""The benchmark's part `aggregate`: the bytes, CPU and memory of 1,000 replicas of one service."""

import contextlib
import gzip
import http.client
import itertools
import signal
import statistics
import tempfile
import time
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any

from support import SHARED, Daemon, HttpSink, corpus, encode, parse, wait_until
from support.setups import forwarding

FLEET = sorted((SHARED / "captures" / "fleet").glob("*.otlp"))
EBPF = corpus.DIRECTORY / "ebpf-profiler/v1.10-cpu-offcpu.pb"
REPLICAS, WINDOWS, TURNS = 1000, 100, 3

Printer = Callable[..., None]


@contextlib.contextmanager
def relay(
    aggregate: dict[str, Any] | None, compression: str = "none"
) -> Iterator[tuple[Daemon, HttpSink]]:
    sink = HttpSink()
    processors: dict[str, Any] = {"enrich": {}} | ({"aggregate": aggregate} if aggregate else {})
    with tempfile.TemporaryDirectory() as folder:
        daemon = Daemon(Path(folder), forwarding(sink, processors, compression=compression))
        try:
            yield daemon, sink
        finally:
            daemon.stop()
            sink.stop()


def replicas(files: list[Path]) -> list[bytes]:
    requests = [parse(file.read_bytes()) for file in files]
    names = [
        [owner.resource.attributes.add(key="service.instance.id") for owner in r.resource_profiles]
        for r in requests
    ]
    bodies = []
    for number in range(REPLICAS):
        for name in names[number % len(files)]:
            name.value.string_value = f"replica-{number}"
        bodies.append(encode(requests[number % len(files)]))
    return bodies


def send(daemon: Daemon, bodies: Iterator[bytes]) -> None:
    with contextlib.closing(http.client.HTTPConnection(daemon.http)) as connection:
        for body in bodies:
            headers = {"content-type": "application/x-protobuf"}
            connection.request("POST", "/v1development/profiles", body, headers)
            reply = connection.getresponse()
            reply.read()
            assert reply.status == 200


def cpu_ms(daemon: Daemon) -> float:
    threads = Path(f"/proc/{daemon.pid}/task").glob("*/schedstat")
    return sum(int(file.read_text().split()[0]) for file in threads) / 1e6


def cost(bodies: list[bytes], aggregate: dict[str, Any] | None, compression: str) -> float:
    """For one request, until all have been sent on."""
    with relay(aggregate, compression) as (daemon, _):
        before = cpu_ms(daemon)
        send(daemon, iter(bodies))
        if aggregate:
            daemon.signal(signal.SIGHUP)  # Ends the window, however long the sending took.
        accepted = daemon.metric("otelcol_receiver_accepted_profile_samples")
        while aggregate and daemon.metric("profrelay_aggregate_samples_in_total") < accepted:
            time.sleep(1)  # Each look at the metrics costs the relay some CPU.
        wait_until(lambda: daemon.metric("profrelay_exporter_queued_items") == 0)
        return (cpu_ms(daemon) - before) / len(bodies)


def gzipped_bytes(aggregate: dict[str, Any] | None) -> int:
    with relay(aggregate) as (daemon, sink):
        send(daemon, (file.read_bytes() for file in FLEET))
    return sum(len(gzip.compress(request.body, 6)) for request in sink.received)


def memory_by_window(bodies: list[bytes]) -> list[float]:
    """The peak so far, in MiB, after each window."""
    peaks: list[float] = []
    with relay({"window": "500ms"}) as (daemon, sink):

        def until_the_last_window() -> Iterator[bytes]:
            for body in itertools.cycle(bodies):
                if len(sink.received) > len(peaks):
                    peaks.append(daemon.memory("VmHWM") / 2**20)
                if len(peaks) == WINDOWS:
                    return
                yield body

        send(daemon, until_the_last_window())
    return peaks


def measure(table: Printer, row: Printer) -> None:
    table("The fleet's 16 requests", "Gzipped KiB", "Share")
    plain = gzipped_bytes(None)
    row("Relayed", plain / 1024, "100%")
    for share in (0, 0.0002, 0.001):
        size = gzipped_bytes({"min_share": share})
        row(f"min_share: {share}", size / 1024, f"{size / plain:.1%}")

    table("1,000 replicas", "Exporter's compression", "CPU ms relayed", "Aggregated", "Ratio")
    for name, files in {"fleet": FLEET, "eBPF": [EBPF]}.items():
        bodies = replicas(files)
        for compression in ("none", "gzip"):
            turns = [
                (cost(bodies, None, compression), cost(bodies, {"window": "1h"}, compression))
                for _ in range(TURNS)
            ]
            ratio = statistics.median(merged / relayed for relayed, merged in turns)
            row(name, compression, *map(statistics.median, zip(*turns, strict=True)), ratio)

    table("After window", "Peak MiB")
    peaks = memory_by_window(replicas(FLEET))
    for number in (1, 10, 50, WINDOWS):
        row(number, peaks[number - 1])
