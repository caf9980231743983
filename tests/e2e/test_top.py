"""`top`, against plain sums."""

import json
import os
import pty
import subprocess
from collections import Counter

import pytest

from support import BINARY, DATA, View, build, encode, run
from support.builder import TIME, Builder
from support.environment import SHARED
from support.pprof import build_pprof

CAPTURES = SHARED / "captures"
REAL = [
    DATA / "go-cpu.pprof",
    DATA / "async-profiler-4.4-wall.pb",
    DATA / "jdk17-chunks.jfr.gz",
    *(
        path
        for folder in ("cpuprofile-node", "perf-script", "raw-py-spy", "speedscope-py-spy")
        for path in sorted(CAPTURES.glob(f"{folder}/*"))
    ),
]


def top(*args, **options):
    return json.loads(run("top", "--json", *args, **options).stdout)


def weights(listed, kind="self"):
    return {row["name"]: row[kind] for row in listed["functions"] if row[kind]}


def saved(path, *requests):
    path.write_bytes(b"".join(map(encode, requests)))
    return path


@pytest.mark.parametrize("path", REAL, ids=lambda path: path.name)
def test_a_real_file_gives_the_plain_sums(path):
    listed = top(path)
    view = View(run("convert", path, "-", "--to", "otlp", text=False).stdout)
    own, total = Counter(), Counter()
    for sample in view.samples:
        if sample.type == listed["type"]:
            frames = [name for frame in sample.frames for name, *_ in frame.lines] or ["[no stack]"]
            own[frames[0]] += sample.weight
            total.update(dict.fromkeys(frames, sample.weight))
    assert weights(listed) == +own and weights(listed, "total") == +total
    assert listed["total"] == view.totals[listed["type"]]
    assert {listed["type"], *listed["other_types"]} == set(view.totals)


def test_recursion_counts_once_and_the_heaviest_comes_first():
    text = "main;f;g;f;f 5\nmain;f;g 7\nmain 1\n"
    assert top("-", input=text)["functions"] == [
        {"name": "g", "self": 7, "total": 12},
        {"name": "f", "self": 5, "total": 12},
        {"name": "main", "self": 1, "total": 13},
    ]
    assert list(weights(top("-", "--total", "--limit=2", input=text))) == ["main", "g"]
    shown = run("top", "-", "--limit=1", input=text).stdout.splitlines()
    assert shown[-2].split() == ["7", "53.85%", "12", "92.31%", "g"] and "2 more" in shown[-1]


def test_inlined_calls_count_and_hidden_frames_do_not(tmp_path):
    file = tmp_path / "heap"
    samples = [("main;outer>inner", 4), ("main;load;malloc;brk", 2)]
    file.write_bytes(build_pprof(["alloc_space"], samples, drop_frames="malloc"))
    assert weights(top(file)) == {"inner": 4, "load": 2}
    assert weights(top(file), "total") == {"main": 6, "outer": 4, "inner": 4, "load": 2}


@pytest.fixture
def versions(tmp_path):
    builder = Builder()
    for version, weight in (("1", 1), ("2", 10), ("3", 100)):
        builder.profile(
            {"stack": ["a"], "values": [weight], "attributes": {"thread.name": "io"}},
            {"stack": ["b"], "values": [2 * weight], "attributes": {"shard": 7}},
            resource={"service.version": version},
        )
    return saved(tmp_path / "capture", builder.request)


@pytest.mark.parametrize(
    ("filters", "expected"),
    [
        (["service.version=2"], {"a": 10, "b": 20}),
        (["service.version=1", "service.version=3"], {"a": 101, "b": 202}),
        (["service.version=2", "thread.name=io"], {"a": 10}),
        (["shard=7"], {"b": 222}),
        (["shard="], {"a": 111}),
    ],
)
def test_a_filter_finds_an_attribute_wherever_it_stands(versions, filters, expected):
    assert weights(top(versions, *(f"--filter={pair}" for pair in filters))) == expected


def test_a_filter_that_selects_nothing_lists_the_values(versions):
    assert "are 1, 2, 3" in run("top", versions, "--filter=service.version=4", status=2).stderr
    assert "none has that key" in run("top", versions, "--filter=version=1", status=2).stderr


def test_groups_divide_the_weight(versions):
    def groups(key):
        return [(g["name"], weights(g)) for g in top(versions, "--group-by", key)["groups"]]

    assert groups("thread") == [("unknown", {"b": 222}), ("io", {"a": 111})]
    assert groups("shard") == [("7", {"b": 222}), ("", {"a": 111})]
    assert groups("service.version")[0] == ("3", {"b": 200, "a": 100})
    assert "Without shard: 111, 33.33%" in run("top", versions, "--group-by=shard").stdout


def test_a_level_counts_each_process_by_its_latest_snapshot(tmp_path):
    def snapshot(name, pod, version, second, weight, thread="io"):
        resource = {"service.instance.id": pod, "service.version": version}
        sample = {"stack": ["load"], "values": [weight], "attributes": {"thread.name": thread}}
        request = build(
            sample,
            sample_type="inuse_space/bytes",
            resource=resource,
            time_unix_nano=TIME + second * 10**9,
        )
        saved(tmp_path / name, request)

    snapshot("0", "a", "2", 3, 1, thread="main")
    snapshot("1", "a", "1", 2, 10)
    snapshot("2", "a", "1", 1, 100)
    snapshot("3", "b", "1", 1, 1000)
    assert top(tmp_path)["total"] == 1001
    assert top(tmp_path, "--filter=service.version=1")["total"] == 1010
    assert top(tmp_path, "--filter=thread.name=io")["total"] == 1000


def test_files_are_added_in_the_finest_unit_and_none_is_left_out_in_silence(tmp_path):
    for unit in ("cpu/milliseconds", "cpu/ns", "wall/ns"):
        saved(tmp_path / unit.replace("/", "-"), build({"values": [3]}, sample_type=unit))
    (tmp_path / "notes").write_text("Recorded on Monday.\n")
    (tmp_path / ".hidden").write_bytes(b"\1\2")
    result = run("top", tmp_path, "--json")
    assert weights(json.loads(result.stdout)) == {"work": 3_000_003}
    assert "wall-ns is left out" in result.stderr and "notes is left out" in result.stderr
    assert top(tmp_path, "--type=wall")["total"] == 3
    assert "cpu/ns, wall/ns" in run("top", tmp_path, "--type=heap", status=2).stderr


def test_symbols_name_native_frames():
    if not CAPTURES.is_dir():
        pytest.skip("../shared/captures is absent")
    listed = top(CAPTURES / "gperftools-cpu/v1.prof", "--symbols", CAPTURES / "workloads")
    assert listed["functions"][0]["name"] == "price_cart"


@pytest.mark.parametrize("flags", [["top", "--group-by=k"], ["top", "--json"], ["diff", "-"]])
def test_a_file_cannot_command_the_terminal(flags, tmp_path):
    evil = "\x1b]0;owned\x07\x9b2J\r\nRegression"
    sample = {"stack": [evil], "values": [900], "attributes": {"k": evil}}
    file = saved(tmp_path / evil, build(sample, sample_type=f"{evil}/count"))
    ours, theirs = pty.openpty()
    command = [BINARY, *flags, file, "--type", evil]
    subprocess.run(
        command, input=b"a 900", stdout=theirs, stderr=theirs, env={"NO_COLOR": "1"}, check=True
    )
    shown = os.read(ours, 65536).decode()
    os.close(ours)
    os.close(theirs)
    assert "owned" in shown and not {"\x1b", "\x07", "\x9b"} & set(shown)
    assert "\nRegression" not in shown
