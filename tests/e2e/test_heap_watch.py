"""The `files` receiver sends each allocation in the successive heap dumps of a process once."""

import itertools
import os
import shutil
import time

import pytest

from support import DATA, Answer, View, wait_until
from support.delivery import reload
from support.pprof import build_pprof
from support.setups import forwarding
from support.watching import QUICK, UNQUEUED

RANDOM, OTHER, FIXED = 0x7FFD12340000, 0x7FFC56780000, 0x7FFFF7FC1000


def maps(vdso):
    lines = f"00400000-00500000 r-xp 0 fe:00 7 /srv/shop\n{vdso:x}-{vdso + 1:x} r-xp 0 0:0 0 [vdso]"
    return f"MAPPED_LIBRARIES:\n{lines}\n" if vdso else ""


def gperftools(*sizes, vdso=RANDOM, kind="heapprofile", in_use="1: 8"):
    """Each size is what one stack has allocated."""
    lines = "".join(f"{in_use} [1: {size}] @ {0x401001 + n:#x}\n" for n, size in enumerate(sizes))
    return f"heap profile: 0: 0 [0: 0] @ {kind}\n{lines}{maps(vdso)}".encode()


def go_text(*sizes):
    return gperftools(*sizes, vdso=0, kind="heap/2")


def jemalloc(*sizes, vdso=RANDOM):
    lines = "".join(f"@ {0x401001 + n:#x}\n t*: 1: 8 [1: {size}]\n" for n, size in enumerate(sizes))
    return f"heap_v2/1\n{lines}{maps(vdso)}".encode()


def go_pprof(*sizes, **keys):
    samples = [(f"main;f{n}", size, 8) for n, size in enumerate(sizes)]
    types = ["alloc_space", "inuse_space"]
    return build_pprof(types, samples, vdso=RANDOM, labels={"bytes": 8}, **keys)


class Watch:
    def __init__(self, relay, sink, folder, **keys):
        self.sink, self.folder = sink, folder
        self.times = itertools.count(time.time() - 100)
        files = {"include": [str(folder)], **QUICK, **keys}
        self.config = {"receivers": {"files": files}, **forwarding(sink, **UNQUEUED)}
        self.daemon = relay(self.config)

    def put(self, name, content, modified=None):
        draft = self.folder / ".draft"
        draft.write_bytes(content)
        os.utime(draft, (modified or next(self.times),) * 2)
        draft.rename(self.folder / name)

    def send(self, name, content, modified=None):
        """The bytes that arrive as allocated."""
        count = len(self.sink.received)
        self.put(name, content, modified)
        self.totals = View(self.sink.wait(count + 1)[count].body).totals
        return self.totals.get("alloc_space/bytes", 0)


@pytest.fixture
def watch(relay, http_sink, tmp_path):
    (tmp_path / "in").mkdir()
    return lambda **keys: Watch(relay, http_sink(), tmp_path / "in", **keys)


@pytest.mark.parametrize(
    ("dump", "name"),
    [
        (gperftools, "shop.{:04}.heap"),
        (gperftools, "overwritten"),
        (jemalloc, "shop.77.{0}.i{0}.heap"),
        (go_text, "heap-2026-01-0{}.txt"),
        (go_pprof, "heap{}.pprof"),
    ],
)
def test_successive_dumps(dump, name, watch):
    watched = watch()
    assert watched.send(name.format(1), dump(100, 20)) == 120
    assert watched.send(name.format(2), dump(150, 20, 7)) == 57
    assert watched.totals["inuse_space/bytes"] == 24
    assert watched.send(name.format(3), dump(150, 20, 7)) == 0
    assert watched.send(name.format(4), dump(151, 22, 7)) == 3


def test_processes_are_kept_apart(watch):
    watched = watch()
    for name, dump, expected in [
        ("shop.0001.heap", gperftools(100), 100),
        ("shop.0002.heap", gperftools(300, vdso=OTHER), 300),  # A restart.
        ("shop_78.0001.heap", gperftools(400), 400),  # A forked child.
        ("shop.0003.heap", gperftools(500), 400),
        ("shop.77.0.i0.heap", jemalloc(100), 100),
        ("shop.78.0.i0.heap", jemalloc(200), 200),
        ("shop.77.1.i1.heap", jemalloc(30), 30),  # Its counts were reset.
        ("shop.77.2.f.heap", jemalloc(130), 100),
        ("cart.heap", gperftools(100, vdso=FIXED), 100),
        ("till.heap", gperftools(200, vdso=FIXED), 200),
        ("pod1-1.txt", go_text(100, 20), 120),
        ("pod2-1.txt", go_text(500, 10), 510),
        ("pod1-2.txt", go_text(110, 30), 20),
        ("pod2-2.txt", go_text(600, 10), 100),
        ("other.txt", go_text(900, 900), 1800),
    ]:
        assert watched.send(name, dump) == expected, name


@pytest.mark.parametrize("vdso", [FIXED, 0])
@pytest.mark.parametrize(
    ("dump", "name"), [(gperftools, "shop.{:04}.heap"), (jemalloc, "shop.1.{}.f.heap")]
)
def test_a_new_run_with_the_same_pid_and_addresses_is_sent_whole(dump, name, vdso, watch):
    watched = watch()
    for serial, size, expected in [(0, 100, 100), (0, 120, 120), (1, 150, 30), (0, 200, 200)]:
        assert watched.send(name.format(serial), dump(size, vdso=vdso)) == expected


def test_a_process_is_known_by_its_address_under_any_name(watch):
    watched = watch()
    assert watched.send("before", gperftools(100, in_use="0: 0")) == 100
    assert watched.send("after", gperftools(130, in_use="0: 0")) == 30


def test_a_difference_is_sent_as_it_is(watch):
    watched = watch()
    assert watched.send("1", go_pprof(100, duration=10**9)) == 100
    assert watched.send("2", go_pprof(120, duration=10**9)) == 120


def test_an_older_dump_adds_nothing(watch):
    watched = watch()
    assert watched.send("shop.0002.heap", gperftools(200, 5)) == 205
    assert watched.send("shop.0001.heap", gperftools(100), time.time() - 200) == 0
    assert watched.send("shop.0003.heap", gperftools(210, 5)) == 10
    assert watched.send("shop.7.10.i10.heap", jemalloc(200)) == 200
    assert watched.send("shop.7.9.i9.heap", jemalloc(100)) == 0


def test_joined_dumps(watch):
    watched = watch()
    watched.put("all", gperftools(100) + gperftools(130) + gperftools(190))
    assert watched.sink.view(3).totals["alloc_space/bytes"] == 190


def test_a_refused_dump_is_not_counted_as_sent(watch):
    watched = watch()
    assert watched.send("1", gperftools(100)) == 100
    watched.sink.script(Answer(503), Answer(), Answer(400))
    assert watched.send("2", gperftools(130)) == 30
    watched.put("3", gperftools(135))
    assert watched.send("4", gperftools(137)) == 7


def test_a_restart_of_the_relay(watch, tmp_path):
    watched = watch(after="delete", state_directory=str(tmp_path / "state"))

    def send(*sizes):
        sent = watched.send("heap", go_pprof(*sizes))
        wait_until(lambda: not (watched.folder / "heap").exists(), "the file's removal")
        watched.daemon.stop()
        return sent

    assert send(100, 20) == 120
    watched.daemon.start()
    assert send(130, 20) == 30
    for stored in tmp_path.glob("state/*.heaps/*"):
        stored.write_bytes(stored.read_bytes()[:-1])
    watched.daemon.start()
    assert send(140, 20) == 160
    (tmp_path / "state/.receiver_files").unlink()
    watched.daemon.start()
    assert send(140, 20) == 160


def test_counts_of_version_1_open(watch, tmp_path):
    state = shutil.copytree(DATA / "files-state-v2", tmp_path / "state")
    assert watch(state_directory=str(state)).send("heap", go_pprof(130, 20)) == 30


def test_reloads_that_move_the_state(watch, tmp_path):
    watched = watch(state_directory="none")
    assert watched.send("0", gperftools(100)) == 100
    for number, directory in enumerate([tmp_path / "a", tmp_path / "b", "none"], 1):
        watched.config["receivers"]["files"]["state_directory"] = str(directory)
        reload(watched.daemon, watched.config)
        assert watched.send(str(number), gperftools(100 + number)) == 1
