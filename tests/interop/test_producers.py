"""Live JVMs under async-profiler, and a live Go service."""

import contextlib
import itertools
import os
import random
import re
import subprocess
import time
from collections import Counter
from pathlib import Path

import pytest

from support import (
    Answer,
    Builder,
    View,
    assert_valid,
    encode,
    kubernetes,
    run,
    send_http,
    wait_until,
)
from support.discovery import run_isolated
from support.environment import PATIENCE, TOOLS, address
from support.pprof import build_pprof

PROGRAMS = Path(__file__).parent / "producers"


def tool(name):
    if not (TOOLS / name).exists():
        pytest.skip(f"{name} is not built; `make interop` builds it")
    return TOOLS / name


@pytest.fixture
def spawn():
    with contextlib.ExitStack() as running:

        def start(*command, **options):
            process = running.enter_context(subprocess.Popen(command, **options))
            running.callback(process.kill)
            return process

        yield start


def weights_by_service(view):
    weights = Counter()
    for sample in view.samples:
        weights[sample.resource["service.name"], sample.stack] += sample.weight
    return weights


def test_two_jvms_arrive_exactly_once_across_a_restart(relay, http_sink, spawn, tmp_path):
    sink, folder = http_sink(), tmp_path / "profiles"
    folder.mkdir()
    state = f"receivers.files.state_directory={tmp_path / 'state'}"
    daemon = relay(args=["--watch", folder, "--to", sink.url, "--set", state])
    agent = f"-agentpath:{tool('libasyncProfiler.so')}=start,event=itimer,threads,otlp,loop=1s"
    threads = {"shop": "checkout", "billing": "invoices"}
    jvms = [
        spawn(
            *("java", f"{agent},file={folder}/{name}-%t.otlp", PROGRAMS / "Busy.java", thread),
            stdin=subprocess.PIPE,
        )
        for name, thread in threads.items()
    ]

    def busy_threads():
        return {
            (sample.resource["service.name"], sample.attributes["thread.name"])
            for sample in sink.view().samples
            if "Busy.work" in sample.stack
        }

    wait_until(lambda: busy_threads() == set(threads.items()), "both JVMs", 3 * PATIENCE)
    daemon.stop()
    files, requests = len(list(folder.iterdir())), len(sink.received)
    wait_until(lambda: len(list(folder.iterdir())) >= files + 2, "files while the relay is away")
    daemon.start()
    sink.wait(requests + 2)
    for jvm in jvms:
        jvm.stdin.close()
        assert jvm.wait(PATIENCE) == 0

    written = Counter()
    for file in folder.iterdir():
        for sample in View(file.read_bytes()).samples:
            written[file.name.split("-")[0], sample.stack] += sample.weight
    wait_until(lambda: sum(sink.view().totals.values()) >= written.total(), "every file")
    daemon.stop()
    assert weights_by_service(sink.view()) == written
    assert busy_threads() == set(threads.items())
    print(f"{len(list(folder.iterdir()))} files, {written.total()} samples, {requests} before")


def test_the_jdks_recorder_arrives_once_while_it_runs(relay, http_sink, spawn, tmp_path):
    """The repository, a dump and the file that is written at the exit all hold the first chunk."""
    sink, folder = http_sink(), tmp_path / "profiles"
    folder.mkdir()
    quick = ("receivers.files.settle_time=100ms", "receivers.files.poll_interval=50ms")
    daemon = relay(args=["--watch", folder, "--to", sink.url, *(f"--set={key}" for key in quick)])
    jvm = spawn(
        "java",
        f"-XX:FlightRecorderOptions=repository={folder}",
        f"-XX:StartFlightRecording=settings=profile,filename={folder}/exit.jfr",
        *(PROGRAMS / "Busy.java", "checkout"),
        stdin=subprocess.PIPE,
    )

    def dump(path):
        subprocess.run(["jcmd", str(jvm.pid), "JFR.dump", f"filename={path}"], check=True)

    def work_has_arrived():
        dump(tmp_path / "unwatched.jfr")
        return any("Busy.work" in sample.stack for sample in sink.view().samples)

    wait_until(lambda: list(folder.glob("*/*.jfr")), "the repository", 3 * PATIENCE)
    wait_until(work_has_arrived, "a finished chunk", 3 * PATIENCE)
    daemon.stop()
    dump(folder / "dump.jfr")
    daemon.start()
    jvm.stdin.close()
    assert jvm.wait(PATIENCE) == 0

    summary = subprocess.check_output(["jfr", "summary", folder / "exit.jfr"], text=True)
    recorded = int(re.search(r"jdk.ExecutionSample +(\d+)", summary)[1])
    whole = View(run("convert", folder / "exit.jfr", "-", "--to=otlp", text=False).stdout).totals
    wait_until(lambda: sum(sink.view().totals.values()) >= sum(whole.values()), "every chunk")
    daemon.stop()
    assert sink.view().totals == whole
    assert whole["samples/count"] == recorded


@pytest.fixture
def go_service(spawn):
    """Without automatic collections, its heap profile changes only on request."""
    where = address()

    def work():
        with contextlib.suppress(OSError):
            return send_http(where, path="/work", method="GET").ok

    def start():
        process = spawn(tool("go-service"), where, env={"GOGC": "off"})
        wait_until(work, "the Go service")
        return process

    return f"http://{where}", start, work


@pytest.mark.skipif(not kubernetes.installed(), reason=kubernetes.MISSING)
def test_discovery_in_a_network_of_its_own():
    tool("go-service")
    run_isolated("tests/interop/isolated_discovery.py")


def go_tool_pprof(*args, home):
    command = [TOOLS / "pprof", "-symbolize=none", *args]
    environment = {**os.environ, "PPROF_TMPDIR": str(home)}
    return subprocess.run(command, capture_output=True, check=True, env=environment).stdout


def flat_bytes(*args, home):
    flags = ("-top", "-sample_index=alloc_space", "-unit=B", "-nodefraction=0")
    report = go_tool_pprof(*flags, *args, home=home).decode()
    rows = re.findall(r"^ *(\d+)B +\S+% +\S+% +\S+ +\S+% +(.+?)(?: \(\S*inline\))?$", report, re.M)
    return Counter({name: int(size) for size, name in rows})


def scraping(relay, url, sink, *settings):
    settings = ("collection_interval=1s", *settings)
    flags = [word for text in settings for word in ("--set", f"receivers.pprof.{text}")]
    return relay(args=["--scrape", url, "--to", sink.url, *flags])


def allocated(sink):
    return sink.view().leaves("alloc_space/bytes")


def test_a_go_service_agrees_with_go_tool_pprof(relay, http_sink, go_service, tmp_path):
    (url, start, work), sink = go_service, http_sink()
    start()
    base = tmp_path / "base.pprof"
    base.write_bytes(go_tool_pprof("-proto", f"{url}/debug/pprof/allocs", home=tmp_path))
    scraping(relay, url, sink, "profiles=[cpu, heap, allocations, goroutines, mutex, block]")
    first = {"inuse_space/bytes", "cpu/nanoseconds"}
    wait_until(lambda: first <= sink.view().totals.keys(), "the first scrape")
    for _ in range(3):
        before = allocated(sink).total()
        assert work()
        wait_until(lambda before=before: allocated(sink).total() > before, "a difference")

    expected = flat_bytes("-base", base, f"{url}/debug/pprof/allocs", home=tmp_path)
    assert expected.most_common(1)[0][0] == "main.allocate"
    wait_until(lambda: allocated(sink).total() >= expected.total(), "the last difference")
    assert allocated(sink) == expected
    others = {"goroutine/count", "mutex_delay/nanoseconds", "block_delay/nanoseconds"}
    wait_until(lambda: others <= sink.view().totals.keys(), "the other kinds")
    view = sink.view()
    assert view.heaviest_leaves("cpu/nanoseconds")[0][0] == "main.hot"
    assert {resource["service.name"] for resource in view.resources} == {"go-service"}
    for request in sink.received:
        assert_valid(request.body)
    print(f"{expected.total()} bytes in {len(expected)} functions", view.leaves("cpu/nanoseconds"))


def test_a_go_restart_gives_no_negative_value(relay, http_sink, go_service, tmp_path):
    (url, start, work), sink = go_service, http_sink()
    first = start()
    assert all(work() for _ in range(4))
    daemon = scraping(relay, url, sink, "profiles=[heap, allocations]")
    sink.wait()
    first.kill()
    daemon.wait_log("Cannot scrape a target")
    start()
    expected = flat_bytes(f"{url}/debug/pprof/allocs", home=tmp_path)
    wait_until(lambda: allocated(sink)["main.allocate"] >= expected["main.allocate"] > 0)
    assert allocated(sink)["main.allocate"] == expected["main.allocate"]
    assert all(sample.weight > 0 for sample in sink.view().samples)


def test_two_go_services_behind_one_address_give_no_false_allocations(
    relay, http_sink, spawn, tmp_path
):
    young, old = address(), address()
    proxy, sink, turns = http_sink(), http_sink(), itertools.cycle([young, old])

    def work(where):
        with contextlib.suppress(OSError):
            return send_http(where, path="/work", method="GET").ok

    def total():
        urls = (f"http://{where}/debug/pprof/allocs" for where in (young, old))
        return sum(flat_bytes(url, home=tmp_path)["main.allocate"] for url in urls)

    for where in (young, old):
        spawn(tool("go-service"), where, env={"GOGC": "off"})
        wait_until(lambda where=where: work(where), "the Go service")
    assert all(work(old) for _ in range(100))
    before = total()
    proxy.answer = lambda request: Answer(
        body=send_http(next(turns), path=request.path, method="GET").body
    )
    daemon = scraping(relay, proxy.url, sink, "profiles=[heap, allocations]")
    while not allocated(sink)["main.allocate"] and len(proxy.attempts) < 20:
        count = len(proxy.attempts)
        wait_until(lambda count=count: len(proxy.attempts) > count)
        time.sleep(0.2)  # Into the span that Go is then asked for.
        assert work(young) and work(old)
    daemon.stop()
    assert 0 < allocated(sink)["main.allocate"] <= total() - before


def test_go_tool_pprof_opens_a_heap_at_the_same_type_and_figures(go_service, tmp_path):
    url, start, _ = go_service
    start()
    for name in ("heap", "allocs"):
        original, otlp, again = (tmp_path / f"{name}.{end}" for end in ("pprof", "otlp", "again"))
        original.write_bytes(send_http(url[7:], path=f"/debug/pprof/{name}", method="GET").body)
        run("convert", original, otlp, "--to", "otlp", "--raw")
        run("convert", otlp, again, "--to", "pprof", "--raw")
        assert go_tool_pprof("-top", again, home=tmp_path) == go_tool_pprof(
            "-top", original, home=tmp_path
        )


def test_go_tool_pprof_agrees_on_default_types_labels_and_dropped_frames(tmp_path):
    file = tmp_path / "profile.pprof"
    builder = Builder()
    builder.profile({"attributes": {"core": 0}}, sample_type="cpu/nanoseconds")
    builder.profile({}, sample_type="off_cpu/nanoseconds")
    run("convert", "-", file, "--to", "pprof", input=encode(builder.request), text=False)
    assert b"Type: cpu\n" in go_tool_pprof("-top", file, home=tmp_path)
    assert b"core:[0" in go_tool_pprof("-raw", file, home=tmp_path)

    chance = random.Random(1)
    names = [
        "a",
        "b",
        "new",
        "new(int)",
        ".new",
        "newer",
        "operator()(x)",
        "a>new",
        "new>b",
        "b>new>a",
    ]
    samples = [(";".join(chance.choices(names, k=chance.randint(1, 4))), 1) for _ in range(300)]
    patterns = {"drop_frames": r"new.*|operator\(\)", "keep_frames": "newer"}
    file.write_bytes(build_pprof(["cpu"], samples, **patterns))
    pruned = go_tool_pprof("-proto", file, home=tmp_path)
    theirs = run("convert", "-", "-", "--to", "otlp", input=pruned, text=False).stdout
    expected = Counter()
    for sample in View(theirs).samples:
        frames = [line.function for frame in sample.frames for line in frame.lines]
        expected[";".join(reversed(frames))] += sample.weight
    lines = run("convert", file, "-", "--to", "folded").stdout.splitlines()
    assert sorted(lines) == sorted(f"{stack} {weight}" for stack, weight in expected.items())
