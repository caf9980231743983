"""The `files` receiver and `--watch`."""

import ctypes
import gzip
import os
import shutil
import signal
import tempfile
import threading
from pathlib import Path

import pytest

from support import Answer, View, encode, run, wait_until
from support.environment import DATA
from support.setups import forwarding, numbered, numbers
from support.watching import QUICK, UNQUEUED, arrived_before, framed, put

WALL = DATA / "async-profiler-4.4-wall.pb"


@pytest.fixture
def folder(tmp_path):
    (tmp_path / "in").mkdir()
    return tmp_path / "in"


@pytest.fixture
def sink(http_sink):
    return http_sink()


@pytest.fixture
def watching(folder, sink):
    def config(exporter=None, processors=None, **keys):
        files = {"include": [str(folder)], **QUICK, **keys}
        return {"receivers": {"files": files}, **forwarding(sink, processors, **(exporter or {}))}

    return config


def warnings(daemon):
    return [line for line in daemon.log.splitlines() if "\twarn\t" in line or "\terror\t" in line]


def test_every_format_arrives_whole(relay, watching, folder, sink):
    shutil.copy(WALL, folder)
    shutil.copy(DATA / "go-cpu.pprof", folder)
    shutil.copy(DATA / "collector-0.165-links.json", folder)
    put(folder / "stacks.gz", gzip.compress(b"main;work 3\nmain;rest 4\n"))
    expected = [run("convert", f, "-", "--to", "otlp", text=False).stdout for f in folder.iterdir()]
    daemon = relay(watching())
    assert sink.view(4).weights("stack") == View(*expected).weights("stack")
    wait_until(lambda: daemon.metric("profrelay_files_total", outcome="sent") == 4)
    assert len(list(folder.iterdir())) == 4


def test_watch_names_the_service_after_the_file(relay, folder, sink):
    shutil.copy(WALL, folder / "my-shop-20260101-120000.otlp")
    quick = ["--set", "receivers.files.settle_time=0s"]
    relay(args=["--watch", folder, "--to", sink.url, *quick])
    assert {resource["service.name"] for resource in sink.view().resources} == {"my-shop"}


def test_attributes_come_from_the_file_then_the_path_then_the_keys(relay, watching, folder, sink):
    (folder / "shop").mkdir()
    put(folder / "shop" / "42-eu.pb", encode(numbered(1, resource={"team": "own"})))
    pattern = r"/(?<service_name>\w+)/(?<process_pid>\d+)-(?<cloud_availability__zone>\w+)\.pb$"
    resource = {"service.name": "other", "team": "other", "env": "test"}
    relay(watching(include=[f"{folder}/*/*.pb"], path_pattern=pattern, resource=resource))
    assert sink.view().resources[0] == {
        "service.name": "shop",
        "process.pid": 42,
        "cloud.availability_zone": "eu",
        "team": "own",
        "env": "test",
    }


def test_only_regular_files_that_match_are_read_and_once(relay, watching, folder, sink, tmp_path):
    for number, name in enumerate(["a.pb", ".hidden", "b.tmp", "../outside"]):
        put(folder / name, number)
    (folder / "link").symlink_to(tmp_path / "outside")
    (folder / "below").mkdir()
    put(folder / "below" / "c.pb", 4)
    os.mkfifo(folder / "pipe")
    daemon = relay(watching(include=[f"{folder}/", f"{folder}/*.pb"]))
    assert arrived_before(9, folder, sink) == [0]
    assert warnings(daemon) == []


def test_a_missing_directory_is_reported_once_and_awaited(relay, watching, tmp_path, sink):
    later = tmp_path / "later[1"
    missing = tmp_path / "missing"
    daemon = relay(watching(include=[str(missing), str(later)]))
    assert "No such file" in daemon.wait_log(f"cannot list {missing}")
    later.mkdir()
    assert arrived_before(1, later, sink) == []
    assert len(warnings(daemon)) == 1


def test_a_file_that_is_open_for_writing_is_waited_for(relay, watching, folder, sink):
    with (folder / "slow.folded").open("w") as file:
        print("main;first 1", file=file, flush=True)  # A valid profile as it stands.
        daemon = relay(watching())
        assert "slow.folded" in daemon.wait_log("it is being written")
        assert arrived_before(1, folder, sink) == []
        print("main;second 2", file=file)
    assert View(sink.wait(2)[1].body).leaves() == {"first": 1, "second": 2}
    assert daemon.log.count("slow.folded") == 1


def test_a_file_is_not_read_before_it_has_settled(relay, watching, folder, sink):
    put(folder / "a", 1)
    daemon = relay(watching(settle_time="1h", include=[str(folder), str(folder / "absent")]))
    daemon.wait_log("cannot list")
    daemon.stop()
    assert sink.attempts == []


def test_an_empty_file_waits_for_its_content(relay, watching, folder, sink):
    put(folder / "shop.jfr", b"")
    daemon = relay(watching(after="delete"))
    assert arrived_before(1, folder, sink) == []
    assert warnings(daemon) == []
    (folder / "shop.jfr").write_bytes(b"a;b 2\n")
    wait_until(lambda: not any(folder.iterdir()))


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (WALL.read_bytes()[:3000], "Refused a request"),
        (gzip.compress(WALL.read_bytes())[:500], "gzip"),
        (b"<html>hello</html>", "not a profile"),
        (b"a;b 1\n" * 200_000, "larger than the limit of 1000000 bytes"),
        (gzip.compress(b"a;b 1\n" * 200_000), "limit"),
    ],
    ids=["half", "half-gzip", "html", "large", "large-inflated"],
)
def test_a_bad_file_is_reported_once_kept_and_read_when_mended(
    relay, watching, folder, sink, content, message
):
    put(folder / "bad-one", content)
    daemon = relay(watching(after="delete", max_file_bytes=1_000_000))
    assert arrived_before(1, folder, sink) == []
    assert arrived_before(2, folder, sink) == [1]
    (line,) = warnings(daemon)
    assert message in line and str(folder / "bad-one") in line
    assert (folder / "bad-one").read_bytes() == content
    assert daemon.metric("profrelay_files_total", outcome="unreadable") == 1
    put(folder / "bad-one", 3)
    wait_until(lambda: 3 in numbers(sink) and not any(folder.iterdir()))


def test_a_forbidden_file_is_reported_once_and_read_when_allowed(relay, watching, folder, sink):
    def drop_override():

        for capability in (1, 2):  # CAP_DAC_OVERRIDE and CAP_DAC_READ_SEARCH
            ctypes.CDLL(None).prctl(24, capability, 0, 0, 0)  # PR_CAPBSET_DROP

    put(folder / "locked", 1)
    (folder / "locked").chmod(0)
    daemon = relay(watching(), preexec_fn=drop_override if os.getuid() == 0 else None)
    assert arrived_before(2, folder, sink) == []
    (folder / "locked").chmod(0o644)
    wait_until(lambda: 1 in numbers(sink))
    (line,) = warnings(daemon)
    assert "Permission denied" in line and "locked" in line


def test_a_file_is_deleted_only_once_accepted(relay, watching, folder, sink):
    release = threading.Event()
    sink.script(Answer(503), Answer(hold=release))
    put(folder / "a", 1)
    relay(watching(UNQUEUED, after="delete"))
    wait_until(lambda: len(sink.attempts) == 2)
    assert (folder / "a").exists()
    release.set()
    wait_until(lambda: not (folder / "a").exists())
    assert numbers(sink) == [1]


def test_a_full_queue_loses_no_file(relay, watching, folder, sink):
    release = threading.Event()
    sink.answer = Answer(hold=release)
    for number in range(4):
        put(folder / str(number), number)
    daemon = relay(watching({"sending_queue": {"queue_size": 2}}, after="delete"))
    daemon.wait_log("Refused a request")
    assert any(folder.iterdir())
    release.set()
    sink.wait(4)
    assert sorted(numbers(sink)) == [0, 1, 2, 3]


def test_the_memory_budget_bounds_a_file(relay, watching, folder, sink):
    put(folder / "large", b"a;b 1\n" * 2_000_000)
    limiter = {"memory_limiter": {"check_interval": "1s", "limit_mib": 64}}
    daemon = relay(watching(processors=limiter))
    assert arrived_before(1, folder, sink) == []
    assert "larger than the limit" in daemon.wait_log("Cannot read a file")


def test_a_move_replaces_nothing_and_is_not_read_again(relay, watching, folder, sink):
    done = folder / "done"
    relay(watching(include=[str(folder), f"{folder}/*/*"], after="move", move_to=str(done)))
    for number in (1, 2):
        put(folder / "same", number)
        wait_until(lambda: not (folder / "same").exists())
    assert {file.read_bytes() for file in done.iterdir()} == {encode(numbered(n)) for n in (1, 2)}
    assert arrived_before(3, folder, sink) == [1, 2]


def test_a_move_to_another_file_system(relay, watching, folder):
    if not os.access("/dev/shm", os.W_OK) or os.stat("/dev/shm").st_dev == folder.stat().st_dev:
        pytest.skip("there is no second file system")
    with tempfile.TemporaryDirectory(dir="/dev/shm") as done:
        put(folder / "a", 1)
        relay(watching(after="move", move_to=done))
        wait_until(lambda: not (folder / "a").exists())
        assert Path(done, "a").read_bytes() == encode(numbered(1))


def test_a_file_that_cannot_be_moved_is_not_sent_again(relay, watching, folder, sink, tmp_path):
    (tmp_path / "done").write_text("in the way")
    put(folder / "a", 1)
    daemon = relay(watching(after="move", move_to=str(tmp_path / "done")))
    daemon.wait_log("cannot be cleared away")
    (tmp_path / "done").unlink()
    wait_until(lambda: not (folder / "a").exists())
    assert arrived_before(2, folder, sink) == [1]


def test_a_restart_neither_skips_nor_resends(relay, watching, folder, sink, tmp_path):
    for number in (1, 2, 3):
        put(folder / f"line\nbreak {number}", number)
    daemon = relay(watching(state_directory=str(tmp_path / "state")))
    sink.wait(3)
    daemon.stop()
    put(folder / "meanwhile", 4)
    os.utime(folder / "meanwhile", (0, 0))
    (folder / "line\nbreak 2").rename(folder / "rotated")
    put(folder / "line\nbreak 3", 5)
    with (tmp_path / "state" / ".receiver_files").open("a") as state:
        state.write("12 34 a torn li")
    daemon.start()
    assert arrived_before(6, folder, sink) == [1, 2, 3, 4, 5]
    wait_until(lambda: daemon.metric("profrelay_files_total", outcome="sent") == 3)
    daemon.kill()
    daemon.start()
    assert arrived_before(7, folder, sink) == [1, 2, 3, 4, 5, 6]


def test_a_crash_inside_a_file_resumes_at_its_request(relay, watching, folder, sink, tmp_path):
    sink.script(Answer(), Answer(), Answer(hold=threading.Event()))
    put(folder / "archive", framed(1, 2, 3, 4))
    daemon = relay(watching(UNQUEUED, state_directory=str(tmp_path / "state")))
    wait_until(lambda: len(sink.attempts) == 3)
    daemon.kill()
    daemon.start()
    assert arrived_before(9, folder, sink) == [1, 2, 3, 4]


def test_a_file_that_grows_sends_only_what_is_new(relay, watching, folder, sink):
    put(folder / "archive", framed(1, 2))
    relay(watching())
    sink.wait(2)
    with (folder / "archive").open("ab") as file:
        file.write(framed(3))
    sink.wait(3)
    os.utime(folder / "archive")
    assert arrived_before(9, folder, sink) == [1, 2, 3]


def test_a_reload_during_a_request_resends_nothing(relay, watching, folder, sink):
    release = threading.Event()
    sink.script(Answer(), Answer(hold=release))
    put(folder / "archive", framed(1, 2, 3))
    daemon = relay(watching(UNQUEUED))
    wait_until(lambda: len(sink.attempts) == 2)
    daemon.configure(watching(UNQUEUED, resource={"new": "yes"}))
    daemon.signal(signal.SIGHUP)
    daemon.wait_log("Watching for files", 2)
    release.set()
    assert arrived_before(9, folder, sink) == [1, 2, 3]
    assert sink.view().resources[-1]["new"] == "yes"


def test_a_new_state_directory_takes_the_state_along(relay, watching, folder, sink, tmp_path):
    release = threading.Event()
    sink.script(Answer(), Answer(), Answer(hold=release))
    put(folder / "a", 1)
    put(folder / "b", framed(2, 3, 4))
    daemon = relay(watching(UNQUEUED))
    wait_until(lambda: len(sink.attempts) == 3)
    for count, name in enumerate(["first", "second"], start=2):
        daemon.configure(watching(UNQUEUED, state_directory=str(tmp_path / name)))
        daemon.signal(signal.SIGHUP)
        daemon.wait_log("Watching for files", count)
    release.set()
    assert arrived_before(5, folder, sink) == [1, 2, 3, 4]
    daemon.stop()
    daemon.start()
    assert arrived_before(6, folder, sink) == [1, 2, 3, 4, 5]


def test_a_forced_shutdown_keeps_the_file(relay, watching, folder, sink):
    sink.answer = Answer(hold=threading.Event())
    put(folder / "a", 1)
    daemon = relay(watching(UNQUEUED, after="delete"))
    wait_until(lambda: sink.attempts)
    daemon.signal(signal.SIGINT)
    daemon.stop()
    assert (folder / "a").exists()


def test_two_relays_cannot_share_a_state(relay, watching, tmp_path):
    config = watching(state_directory=str(tmp_path / "state"))
    relay(config)
    second = relay(config, wait=False)
    second.wait(1)
    assert "another process is using" in second.log


@pytest.mark.parametrize(
    ("keys", "message"),
    [
        ({"include": []}, "non-empty"),
        ({"include": ["a/**/b"]}, "`**` is not supported"),
        ({"after": "move"}, "need each other"),
        ({"include": ["a"], "after": "move", "move_to": "a"}, "that is watched"),
        ({"path_pattern": "(x)"}, "no named group"),
        ({"format": "xml"}, "expected auto"),
        ({"poll_interval": "0s"}, "at least 10ms"),
    ],
)
def test_bad_settings_are_named(relay, watching, keys, message):
    daemon = relay(watching(**keys), wait=False)
    daemon.wait(1)
    assert message in daemon.log


def test_a_files_path_is_no_pods_address_and_leaves_as_utf8(relay, watching, folder, sink):
    action = {"key": "from", "action": "insert", "from_context": "client.address"}
    processors = {"k8sattributes": {"passthrough": True}, "resource": {"attributes": [action]}}
    put(folder / os.fsdecode(b"caf\xe9"), 1)
    relay(watching(processors=processors))
    (resource,) = sink.view().resources
    assert resource["from"] == f"{folder}/caf\ufffd" and "k8s.pod.ip" not in resource
