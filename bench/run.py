"""The benchmark. Arguments name its parts, which docs/performance.md describes."""

import json
import resource
import statistics
import subprocess
import sys
import tempfile
from collections.abc import Callable
from dataclasses import replace
from pathlib import Path

import aggregation
import jfr_recordings
import kafka_tiers
import naming
import native_formats
import ottl
import pushes
import scraping
import script_formats
import shapes
import top
from measure import (
    Case,
    Result,
    command,
    count_instructions,
    measure,
    measure_in_turns,
    median_of,
    start,
    summarise,
)

from support import address, corpus
from support.raw import RawClient

SMALL = corpus.DIRECTORY / "async-profiler/4.6-alloc-total.pb"
MEDIUM = corpus.DIRECTORY / corpus.MEDIUM
LARGE = corpus.DIRECTORY / corpus.LARGE
EBPF = corpus.DIRECTORY / "ebpf-profiler/v1.10-cpu-offcpu.pb"
FILES = {"small": SMALL, "eBPF": EBPF, "medium": MEDIUM, "large": LARGE}
ALL = ("profrelay", "collector", "nghttpx")


def row(*cells: object) -> None:
    print(
        "|",
        " | ".join(
            f"{c:.3g}"
            if isinstance(c, float) and c < 100
            else f"{c:.0f}"
            if isinstance(c, float)
            else str(c)
            for c in cells
        ),
        "|",
        flush=True,
    )


def table(*titles: str) -> None:
    print()
    row(*titles)
    print("|---" * len(titles) + "|")


def cpu_ratio(above: list[Result], below: list[Result], scale: float = 1) -> str:
    """The median of the turns' ratios, and their range."""
    ratios = [a.cpu_ms / b.cpu_ms * scale for a, b in zip(above, below, strict=True)]
    return f"{statistics.median(ratios):.3g} ({min(ratios):.2g} to {max(ratios):.2g})"


def compare(cases: list[tuple[str, Case, tuple[str, ...]]]) -> None:
    table(
        "Case",
        "Relay",
        "CPU ms",
        "Spread",
        "Collector / this",
        "Requests/s",
        "p50 ms",
        "p99 ms",
        "KiB out",
        "Idle MiB",
        "Peak MiB",
    )
    for title, case, relays in cases:
        turns = dict(zip(relays, measure_in_turns([(r, case) for r in relays]), strict=True))
        for relay, results in turns.items():
            r = median_of(results)
            compared = relay != "collector" and "collector" in turns
            ratio = cpu_ratio(turns["collector"], results) if compared else ""
            row(
                title,
                relay,
                r.cpu_ms,
                f"{r.spread:.0%}",
                ratio,
                r.rate,
                r.p50_ms,
                r.p99_ms,
                r.wire_kib,
                r.idle_mib,
                r.peak_mib,
            )


def paced() -> None:
    table("Request", "CPU ms", "Collector's", "Ratio", "Peak MiB", "Collector's", "Instructions")
    for name, file in FILES.items():
        for compression in ("", "gzip"):
            case = Case(file, compression, pause_ms=10)
            turns = measure_in_turns([("profrelay", case), ("collector", case)])
            ours, theirs = map(median_of, turns)
            row(
                f"{name}, {compression or 'plain'}",
                ours.cpu_ms,
                theirs.cpu_ms,
                cpu_ratio(turns[1], turns[0]),
                ours.peak_mib,
                theirs.peak_mib,
                f"{count_instructions(case) / 1e6:.3g} million",
            )


def saturated() -> None:
    compare(
        [
            (f"{name}, {c or 'plain'}", Case(file, c), ALL[:2] if c else ALL)
            for name, file in FILES.items()
            for c in ("", "gzip")
        ]
    )


def variants() -> None:
    both, alone = ALL[:2], ALL[:1]
    compare(
        [
            ("medium, zstd", Case(MEDIUM, "zstd"), both),
            ("large, zstd", Case(LARGE, "zstd"), both),
            ("medium, HTTP", Case(MEDIUM, http=True), ALL),
            ("large, HTTP, gzip", Case(LARGE, "gzip", http=True), both),
            ("eBPF, JSON in", Case(EBPF.with_suffix(".json"), http=True), both),
            ("v1.7, 88 KiB", Case(corpus.DIRECTORY / "async-profiler/4.2-cpu-threads.pb"), alone),
            ("v1.9, 86 KiB", Case(corpus.DIRECTORY / "async-profiler/4.3-cpu-threads.pb"), alone),
            ("v1.4, 3.7 MiB", Case(corpus.DIRECTORY / "ebpf-profiler/v1.4-offcpu-large.pb"), alone),
            ("medium, devfiler", Case(MEDIUM, backend="devfiler"), alone),
            ("medium, pyroscope", Case(MEDIUM, backend="pyroscope"), alone),
            ("medium, gzip, disk queue", Case(MEDIUM, "gzip", disk=True), alone),
        ]
    )


def scaling() -> None:
    table(
        "Shape",
        "MiB",
        "CPU ms/MiB",
        "MiB, ten times",
        "CPU ms/MiB",
        "Growth of time",
        "Growth of memory",
    )
    roomy = {"processors": {"memory_limiter": {"limit_mib": 4096}, "enrich": {}}}
    for name in shapes.NAMES:
        with tempfile.TemporaryDirectory() as folder:
            files = [Path(folder, str(scale)) for scale in (1, 10)]
            sizes = [file.write_bytes(shapes.make(name, int(file.name))) / 2**20 for file in files]
            turns = measure_in_turns(
                [("profrelay", Case(file, in_flight=1, extra=roomy, whole=True)) for file in files]
            )
        small, large = map(median_of, turns)
        memory = (large.peak_mib - large.idle_mib) / (small.peak_mib - small.idle_mib)
        row(
            name,
            sizes[0],
            small.cpu_ms / sizes[0],
            sizes[1],
            large.cpu_ms / sizes[1],
            cpu_ratio(turns[1], turns[0], sizes[0] / sizes[1]),
            memory * sizes[0] / sizes[1],
        )


def concurrency() -> None:
    table("Measure", "Value")
    row(
        "Cores busy for one connection of large gzip requests",
        measure("profrelay", Case(LARGE, "gzip")).cores,
    )
    sink, large = address(), Case(LARGE, in_flight=1)
    with (
        tempfile.TemporaryDirectory() as folder,
        start("profrelay", large, sink, Path(folder)) as running,
    ):
        with subprocess.Popen(
            command(large, running, f"--sink={sink}", "--rounds=1000"), stdout=subprocess.PIPE
        ) as flow:
            assert flow.stdout is not None and flow.stdout.readline()
            output = subprocess.check_output(command(replace(large, file=SMALL), running))
            flow.kill()
        row(
            "p99 ms of a small request while large ones flow",
            summarise([json.loads(line) for line in output.splitlines()][1:]).p99_ms,
        )
    resource.setrlimit(resource.RLIMIT_NOFILE, (resource.getrlimit(resource.RLIMIT_NOFILE)[1],) * 2)
    with (
        tempfile.TemporaryDirectory() as folder,
        start("profrelay", large, sink, Path(folder)) as running,
    ):
        before = running.memory("VmRSS")
        clients = [RawClient(running.address) for _ in range(1000)]
        assert all(client.call(bytes(5)).ok for client in clients)
        row(
            "KiB for each of 1,000 idle connections",
            (running.memory("VmRSS") - before) * 1024 / len(clients),
        )


def transform() -> None:
    table("File", "CPU with / without, saturated", "Paced", "Instructions with / without")
    for name, file in FILES.items():
        saturating, pacing = (ottl.without_and_with(Case(file, pause_ms=ms)) for ms in (0, 10))
        turns = [measure_in_turns(cases) for cases in (saturating, pacing)]
        before, after = (count_instructions(case) for _, case in pacing)
        row(name, *(cpu_ratio(edited, plain) for plain, edited in turns), f"{after / before:.3f}")


def push() -> None:
    table("Push", "KiB", "CPU ms", "Spread", "Pushes/s on one core")
    for name, size, send in pushes.cases(MEDIUM):
        costs = pushes.measure(send)
        cpu = statistics.median(costs)
        row(name, size / 1024, cpu, f"{(max(costs) - min(costs)) / cpu:.0%}", 1000 / cpu)


def symbols() -> None:
    table("A million addresses", "CPU s", "Peak MiB")
    for name, cost in naming.measure().items():
        row(name, *cost)


PARTS: dict[str, Callable[[], None]] = {
    "paced": paced,
    "saturated": saturated,
    "scripts": lambda: script_formats.measure(table, row),
    "native": lambda: native_formats.measure(table, row),
    "jfr": lambda: jfr_recordings.measure(table, row),
    "top": lambda: top.measure(table, row),
    "variants": variants,
    "scaling": scaling,
    "concurrency": concurrency,
    "ottl": transform,
    "push": push,
    "aggregate": lambda: aggregation.measure(table, row),
    "symbols": symbols,
    "kafka": lambda: kafka_tiers.measure({"eBPF": EBPF, "medium": MEDIUM}, table, row),
    "scraping": lambda: scraping.measure(table, row),
}

if __name__ == "__main__":
    wanted = list(PARTS) if sys.argv[1:] == ["all"] else sys.argv[1:] or ["paced", "saturated"]
    if not corpus.DIRECTORY.is_dir() or not set(wanted) <= PARTS.keys():
        sys.exit(f"The benchmark needs ../shared/corpus. Its parts are: all {' '.join(PARTS)}")
    for part in wanted:
        PARTS[part]()
