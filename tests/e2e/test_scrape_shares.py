"""Many targets keep to their share of memory and of descriptors."""

import threading
from functools import partial
from pathlib import Path

import pytest

from support import Answer, address, build, send_http, wait_until
from support.discovery import series
from support.pprof import build_pprof
from support.setups import forwarding, receiving

LEFT_OUT = "profrelay_scrape_left_out"
SMALL = build_pprof(["cpu"], [("hot", 1)])
FEW_DESCRIPTORS = ["prlimit", "--nofile=64"]


def scraping(urls, **keys):
    config = receiving()
    config["receivers"]["pprof"] = {"targets": [{"endpoint": url} for url in urls], **keys}
    return config


def descriptors(daemon):
    return len(list(Path(f"/proc/{daemon.pid}/fd").iterdir()))


def wait_each_up(daemon, urls):
    """On a busy machine they need not be at the same time."""
    rest = set(urls)

    def none_left():
        rest.difference_update(url for url, up in series(daemon).items() if up)
        return not rest

    wait_until(none_left)


def test_more_pages_than_descriptors_take_turns(relay, http_sink):
    target = http_sink()
    target.answer = Answer(body=SMALL)
    urls = [f"{target.url}/{n}" for n in range(35)]
    config = scraping(urls, profiles=["heap", "goroutines"], collection_interval="1h")
    daemon = relay(config, launcher=FEW_DESCRIPTORS)
    wait_until(lambda: series(daemon) == dict.fromkeys(urls, 1))
    assert descriptors(daemon) < 32 and "Cannot scrape" not in daemon.log


def test_recordings_leave_descriptors_to_pushes_and_brief_pages(relay, http_sink):
    target, sink, release = http_sink(), http_sink(), threading.Event()
    target.answer = lambda r: Answer(body=SMALL, hold=release if "seconds" in r.path else None)
    urls = [f"{target.url}/{n}" for n in range(30)]
    config = scraping(urls, profiles=["cpu", "goroutines"], collection_interval="1s")
    daemon = relay({**config, **forwarding(sink)}, launcher=FEW_DESCRIPTORS)
    wait_until(lambda: daemon.metric(LEFT_OUT, reason="descriptors") == 30 - 24)
    assert {series(daemon)[url] for url in series(daemon, LEFT_OUT)} == {0}
    assert send_http(daemon.http, build({})).ok
    wait_until(lambda: len({request.path for request in target.received}) == 30)
    release.set()
    wait_each_up(daemon, urls)
    assert "Cannot scrape" not in daemon.log


@pytest.mark.parametrize("knows_seconds", [False, True], ids=["plain", "go"])
def test_large_heaps_leave_memory_to_pushes(relay, http_sink, knows_seconds):
    """The baselines would take 9.2 MiB, of the 8 MiB that bodies have."""
    target, types = http_sink(), [f"alloc_{n}" for n in range(8)]
    heap = build_pprof(types, [(f"f{n}", *[2**50] * 8) for n in range(1500)], time=1, vdso=4096)
    gain = build_pprof(types[:1], [("new", 5)], time=2, duration=1, vdso=4096)
    target.answer = lambda r: Answer(body=gain if knows_seconds and "seconds" in r.path else heap)
    urls = [f"{target.url}/{n}" for n in range(50)]
    config = scraping(urls, profiles=["allocations"], collection_interval="1s")
    limiter = {"check_interval": "1s", "limit_mib": 16, "spike_limit_mib": 0}
    page = address()
    config["extensions"] = {"status_page": {"endpoint": page}}
    daemon = relay({**config, "processors": {"memory_limiter": limiter}})
    if knows_seconds:
        wait_until(lambda: daemon.metric("otelcol_receiver_accepted_profile_samples") >= 40)
        wait_each_up(daemon, urls)
    else:
        status = partial(send_http, page, path="/api/status", method="GET")
        wait_until(lambda: "previous counts do not fit" in status().message)
        # Ten baselines fit. On a busy machine, some of those targets lose an answer too.
        wait_until(lambda: 40 <= daemon.metric(LEFT_OUT, reason="memory") < 50)
        wait_until(lambda: 0 < daemon.metric("profrelay_scrape_up") <= 10)
    assert all(send_http(daemon.http, build({})).ok for _ in range(10))
