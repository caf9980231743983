"""What `top` takes beside `go tool pprof -top`, on the largest profiles."""

import os
import subprocess
import tempfile
from collections.abc import Callable
from pathlib import Path

from support import corpus
from support.environment import BINARY, SHARED, TOOLS

RUNS = 9


def cost(*command: str | Path) -> float:
    """The CPU time of one run, in ms."""
    child = subprocess.Popen(command, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL)
    _, status, usage = os.wait4(child.pid, 0)
    assert status == 0, command
    return 1000 * (usage.ru_utime + usage.ru_stime)


def compare(file: Path, kind: str) -> list[float]:
    """The least CPU time of each, over runs in alternation. All list every function."""
    flags = "-top", "-nodefraction=0", "-symbolize=none", f"-sample_index={kind}"
    ours = BINARY, "top", "--limit=0", f"--type={kind}"
    commands = ours, ("go", "tool", "pprof", *flags), (TOOLS / "pprof", *flags)
    runs = [[cost(*command, file) for command in commands] for _ in range(RUNS)]
    cpu, typed, built = map(min, zip(*runs, strict=True))
    return [cpu, typed, typed / cpu, built, built / cpu]


def measure(table: Callable[..., None], row: Callable[..., None]) -> None:
    table("Profile", "KiB", "`top`, CPU ms", "`go tool pprof`", "Ratio", "pprof alone", "Ratio")
    dotnet = SHARED / "captures/public/dotnet-labels.pprof"
    row(".NET", dotnet.stat().st_size / 1024, *compare(dotnet, "cpu"))
    with tempfile.TemporaryDirectory() as folder:
        javac = Path(folder, "javac.pprof")
        cost(BINARY, "convert", corpus.DIRECTORY / corpus.LARGE, javac)
        row("javac", javac.stat().st_size / 1024, *compare(javac, "perf_events"))
