"""Runs one load through one relay, and checks that all of its weight arrived."""

import contextlib
import gzip
import json
import socket
import statistics
import subprocess
import tempfile
from collections import Counter
from collections.abc import Iterator
from dataclasses import astuple, dataclass, field, replace
from pathlib import Path
from typing import Any

import cramjam

from support import BINARY, Daemon, address, parse, run, wait_until
from support.environment import TOOLS

DRIVER = BINARY.parent / "bench" / "driver"
ROUNDS = 5
TURNS = 5


@dataclass(frozen=True)
class Case:
    file: Path
    compression: str = ""
    http: bool = False
    backend: str = "generic"
    disk: bool = False
    whole: bool = False  # Never split.
    in_flight: int = 4
    pause_ms: int = 0  # Between waves of requests. With 0, a request follows each answer.
    milliseconds: int = 600
    rounds: int = ROUNDS  # After one to warm up.
    extra: dict[str, Any] = field(default_factory=dict)  # More sections, for profrelay alone.


@dataclass(frozen=True)
class Result:
    cpu_ms: float  # For one request: the median of the rounds.
    spread: float  # The rounds' range, as a share of that.
    rate: float
    cores: float
    p50_ms: float
    p99_ms: float
    wire_kib: float
    idle_mib: float
    peak_mib: float


@dataclass(frozen=True)
class Running:
    pid: int
    address: str

    def memory(self, key: str) -> float:
        status = Path(f"/proc/{self.pid}/status").read_text()
        return int(status.partition(f"{key}:")[2].split()[0]) / 1024


def _config(case: Case, sink: str, folder: Path, ours: bool) -> dict[str, Any]:
    """Without pauses, senders wait for the sink, or they would only fill the queue."""
    keys: dict[str, Any] = {
        "compression": case.compression or "none",
        "timeout": "60s",
        "sending_queue": {"wait_for_result": case.pause_ms == 0},
        "retry_on_failure": {"initial_interval": "50ms"},
    }
    keys |= (
        {"endpoint": f"http://{sink}"}
        if case.http
        else {"endpoint": sink, "tls": {"insecure": True}}
    )
    config: dict[str, Any] = {
        "receivers": {"otlp": {"protocols": {"grpc": {"max_recv_msg_size_mib": 64}, "http": {}}}},
        "exporters": {"otlp_http" if case.http else "otlp_grpc": keys},
    }
    if ours:
        keys |= {"backend": case.backend, "max_request_bytes": case.whole << 30}
        keys |= {"max_bytes_per_second": 1 << 40} if case.backend == "pyroscope" else {}
        config |= {"processors": {"enrich": {}}, **case.extra}
    if case.disk:
        keys["sending_queue"] = {"storage": "file_storage", "block_on_overflow": True}
        config["extensions"] = {"file_storage": {"directory": str(folder)}}
    return config


@contextlib.contextmanager
def start(
    relay: str, case: Case, sink: str, folder: Path, binary: Path | None = None
) -> Iterator[Running]:
    if relay == "nghttpx":
        front = address()
        command = [
            str(TOOLS / "nghttpx"),
            "--conf=/dev/null",
            "--single-process",
            "--log-level=FATAL",
            "--no-ocsp",
        ]
        command += [
            f"--frontend={front.replace(':', ',')};no-tls",
            f"--backend={sink.replace(':', ',')}{'' if case.http else ';;proto=h2'}",
        ]
        with subprocess.Popen(command, stderr=subprocess.DEVNULL) as process:
            try:
                host, port = front.split(":")
                wait_until(lambda: socket.socket().connect_ex((host, int(port))) == 0)
                yield Running(process.pid, front)
            finally:
                process.kill()
        return
    ours = relay == "profrelay"
    daemon = Daemon(
        folder,
        _config(case, sink, folder, ours),
        ["--feature-gates=service.profilesSupport"],
        binary=binary or (BINARY if ours else TOOLS / "otelcol"),
    )
    try:
        yield Running(daemon.pid, daemon.http if case.http else daemon.grpc)
    finally:
        daemon.kill()


def command(case: Case, running: Running, *more: str) -> list[str]:
    flags = {
        "to": running.address,
        "pid": running.pid,
        "compression": case.compression,
        "in-flight": case.in_flight,
        "pause": case.pause_ms,
        "milliseconds": case.milliseconds,
        "rounds": case.rounds + 1,
    }
    switches = ["--http"] * case.http + ["--settle"] * case.disk
    return [
        str(DRIVER),
        str(case.file),
        *(f"--{name}={value}" for name, value in flags.items()),
        *switches,
        *more,
    ]


def _weight(body: bytes) -> int:
    scopes = (scope for owner in parse(body).resource_profiles for scope in owner.scope_profiles)
    return sum(
        sum(s.values) or len(s.timestamps_unix_nano)
        for scope in scopes
        for p in scope.profiles
        for s in p.samples
    )


def _verify(case: Case, relay: str, kept: Path, requests: int) -> None:
    def converted(body: bytes, backend: str = "generic") -> bytes:
        return bytes(
            run(
                "convert", "-", "-", "--to=otlp", f"--backend={backend}", input=body, text=False
            ).stdout
        )

    arrived: Counter[bytes] = Counter()
    for file in kept.iterdir():
        _, count, encoding = file.name.split(".")
        body = file.read_bytes()
        arrived[
            gzip.decompress(body)
            if encoding == "gzip"
            else bytes(cramjam.zstd.decompress(body))
            if encoding == "zstd"
            else body
        ] += int(count)
    total = sum(
        _weight(converted(body) if relay == "nghttpx" else body) * count
        for body, count in arrived.items()
    )
    expected = _weight(converted(case.file.read_bytes(), case.backend)) * requests
    if total != expected:
        raise SystemExit(f"{relay}: {case.file.name}: {total} arrived of {expected}")


def summarise(rounds: list[dict[str, int]], idle: float = 0, peak: float = 0) -> Result:
    def median(key: str, per: str | None = None) -> float:
        return statistics.median(one[key] / (one[per] if per else 1) for one in rounds)

    costs = [one["cpu"] / one["requests"] for one in rounds]
    cpu = statistics.median(costs)
    return Result(
        cpu / 1e6,
        (max(costs) - min(costs)) / cpu,
        median("requests", "elapsed") * 1e9,
        median("cpu", "elapsed"),
        median("p50") / 1e6,
        median("p99") / 1e6,
        median("bytes", "requests") / 1024,
        idle,
        peak,
    )


def measure(relay: str, case: Case) -> Result:
    sink = address()
    with tempfile.TemporaryDirectory() as name, start(relay, case, sink, Path(name)) as running:
        kept = Path(name) / "kept"
        kept.mkdir()
        idle = running.memory("VmRSS")
        output = subprocess.check_output(command(case, running, f"--sink={sink}", f"--keep={kept}"))
        rounds = [json.loads(line) for line in output.splitlines()]
        _verify(case, relay, kept, sum(one["requests"] for one in rounds))
        return summarise(rounds[1:], idle, running.memory("VmHWM"))


def count_instructions(case: Case) -> float:
    """Of the relay's own code and its libraries, for one request. Unlike time, it repeats."""
    sink = address()
    with tempfile.TemporaryDirectory() as name:
        counts, wrapper = Path(name, "counts"), Path(name, "callgrind")
        valgrind = f"valgrind -q --tool=callgrind --callgrind-out-file={counts}"
        wrapper.write_text(f'#!/bin/sh\nexec {valgrind} {BINARY} "$@"')
        wrapper.chmod(0o755)
        with start("profrelay", case, sink, Path(name), wrapper) as running:
            load = command(replace(case, rounds=0, milliseconds=1500), running, f"--sink={sink}")
            for action in ("--zero", "--dump"):
                requests = json.loads(subprocess.check_output(load))["requests"]
                subprocess.check_output(
                    ["callgrind_control", action, str(running.pid)], stderr=subprocess.STDOUT
                )
        totals = counts.with_suffix(".1").read_text().partition("\ntotals:")[2]
    return float(int(totals.split()[0]) / requests)


def measure_in_turns(cases: list[tuple[str, Case]]) -> list[list[Result]]:
    """Each relay's or case's results, by turn. A host's speed drifts, but little within a turn."""
    turns = [
        [measure(relay, replace(case, rounds=2)) for relay, case in cases] for _ in range(TURNS)
    ]
    return [list(results) for results in zip(*turns, strict=True)]


def median_of(results: list[Result]) -> Result:
    middle = Result(*map(statistics.median, zip(*map(astuple, results), strict=True)))
    costs = [result.cpu_ms for result in results]
    return replace(middle, spread=(max(costs) - min(costs)) / middle.cpu_ms)
