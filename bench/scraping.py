"""What it costs to scrape many targets from a file, a tenth of which hang."""

import itertools
import json
import subprocess
import tempfile
import time
from collections.abc import Callable
from pathlib import Path

from support import Daemon
from support.environment import DATA

TARGETS = 1000
INTERVAL = 15
WARM_INTERVALS, TIMED_INTERVALS = 2, 4
PAGES = ("profile", "heap", "goroutine")
CPU_SECONDS = "otelcol_process_cpu_seconds"


def start_relay(folder: Path, addresses: dict[str, list[str]]) -> Daemon:
    file = folder / "targets.json"
    file.write_text(json.dumps([{"targets": sorted(addresses["healthy"] + addresses["hanging"])}]))
    keys = {"collection_interval": f"{INTERVAL}s", "file_sd_configs": [{"files": [str(file)]}]}
    config = {
        "receivers": {"pprof": keys},
        "processors": {"enrich": {}},
        "exporters": {"otlp_http": {"endpoint": f"http://{addresses['backend'][0]}"}},
    }
    return Daemon(folder, config)


def measure(table: Callable[..., None], row: Callable[..., None]) -> None:
    with tempfile.TemporaryDirectory() as name:
        program = Path(name) / "targets"
        source = Path(__file__).with_name("targets.go")
        subprocess.run(["go", "build", "-o", program, source], check=True)
        command = [str(program), str(TARGETS), str(DATA / "go-cpu.pprof")]
        with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE) as services:
            assert services.stdout is not None
            addresses = json.loads(services.stdout.readline())
            relay = start_relay(Path(name), addresses)
            try:
                time.sleep(WARM_INTERVALS * INTERVAL)
                began, before = time.time(), relay.metrics()
                time.sleep(TIMED_INTERVALS * INTERVAL)
                ended, after, peak = time.time(), relay.metrics(), relay.memory("VmHWM")
            finally:
                relay.stop()
            answers = json.loads(services.communicate()[0])

    # A page that was never asked, or no longer is, shows as one long gap.
    gaps = [
        later - earlier
        for address, page in itertools.product(addresses["healthy"], PAGES)
        for earlier, later in itertools.pairwise(
            [*answers.get(f"{address} {page}", [began]), ended]
        )
    ]
    lost = sum(after("profrelay_scrapes_total", outcome=o) for o in ("dropped", "skipped"))
    accepted = [m("profrelay_scrapes_total", outcome="accepted") for m in (before, after)]
    table("Targets", "Up", "Profiles/s", "Dropped or skipped", "Longest gap s", "Cores", "Peak MiB")
    row(
        TARGETS,
        int(after("profrelay_scrape_up")),
        (accepted[1] - accepted[0]) / (ended - began),
        int(lost),
        max(gaps),
        (after(CPU_SECONDS) - before(CPU_SECONDS)) / (ended - began),
        peak / 2**20,
    )
