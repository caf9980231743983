"""What `top` takes beside `go tool pprof -top`, on the largest profiles."""

import os
import subprocess
import tempfile
import time
from collections.abc import Callable
from pathlib import Path

from support import corpus
from support.environment import BINARY, SHARED, TOOLS

RUNS = 9


def cost(*command: str | Path) -> tuple[float, float]:
    """The CPU time and the elapsed time of one run, in ms."""
    start = time.perf_counter()
    child = subprocess.Popen(command, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL)
    _, status, usage = os.wait4(child.pid, 0)
    assert status == 0, command
    return 1000 * (usage.ru_utime + usage.ru_stime), 1000 * (time.perf_counter() - start)


def compare(file: Path, kind: str) -> list[float]:
    """The least of each cost, over runs in alternation. Both list every function."""
    ours = BINARY, "top", "--limit=0", f"--type={kind}", file
    theirs = TOOLS / "pprof", "-top", "-nodefraction=0", "-symbolize=none", f"-sample_index={kind}"
    runs = [(*cost(*ours), *cost(*theirs, file)) for _ in range(RUNS)]
    cpu, elapsed, their_cpu, their_elapsed = map(min, zip(*runs, strict=True))
    return [cpu, their_cpu, their_cpu / cpu, their_elapsed / elapsed]


def measure(table: Callable[..., None], row: Callable[..., None]) -> None:
    table("Profile", "KiB", "top, CPU ms", "pprof, CPU ms", "Ratio", "Ratio of elapsed time")
    dotnet = SHARED / "captures/public/dotnet-labels.pprof"
    row(".NET", dotnet.stat().st_size / 1024, *compare(dotnet, "cpu"))
    with tempfile.TemporaryDirectory() as folder:
        javac = Path(folder, "javac.pprof")
        cost(BINARY, "convert", corpus.DIRECTORY / corpus.LARGE, javac)
        row("javac", javac.stat().st_size / 1024, *compare(javac, "perf_events"))
