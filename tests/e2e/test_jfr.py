"""JFR recordings through the commands: real ones against the JDK's own totals, and odd ones."""

import gzip
import json
import struct

import pytest

from support import DATA, SHARED, View, assert_valid, jfr, run
from support.jfr import Chunk

JDK = gzip.decompress((DATA / "jdk17-chunks.jfr.gz").read_bytes())
JDK_CHUNKS = (125858, 120138, 130048)
CAPTURES = SHARED / "captures"


def convert(recording, **options):
    return run("convert", "-", "-", "--to=otlp", "--raw", input=recording, text=False, **options)


def read(recording):
    output = convert(recording).stdout
    assert_valid(output)
    return View(output)


def check(recording):
    return json.loads(run("check", "--json", "-", input=recording, text=False, status=None).stdout)


def cpu_chunk(second=0, **options):
    return Chunk(second).sample("ExecutionSample", 0, 0, 0, 0, **options)


def test_a_jdk_recording_has_the_totals_threads_and_times_that_the_jdk_reads():
    view = read((DATA / "jdk17-chunks.jfr.gz").read_bytes())
    assert view.totals == {
        "samples/count": 220,
        "alloc_space/bytes": 624551632,
        "mutex_delay/nanoseconds": 4674176297,
        "mutex_contentions/count": 186,
        "block_delay/nanoseconds": 4526880261,
        "block_contentions/count": 229,
    }
    assert view.leaves().most_common(1) == [("Shop.priceCart", 173)]
    assert view.weights("type", "stack")["mutex_contentions/count", ()] == 2
    assert "alloc-käse-日本-🚀" in {s.attributes.get("thread.name") for s in view.samples}
    assert min(min(s.timestamps) for s in view.samples) == 1798378374414591731
    assert {frame.type for frame in view.frames} == {"jvm"}
    assert {f.lines[0].line for f in view.frames if f.name == "Shop.priceCart"} == {12}


def test_async_profilers_interval_holds_for_later_chunks():
    view = read((DATA / "async-profiler-4.6-wall.jfr.gz").read_bytes())
    assert view.totals == {"wall/nanoseconds": 8756 * 20_000_000}
    waiting = next(f for f in view.frames if f.name == "__futex_abstimed_wait_common")
    assert (waiting.type, waiting.mapping) == ("native", "libc.so.6")


@pytest.mark.skipif(not CAPTURES.is_dir(), reason="needs ../shared/captures")
def test_every_capture_has_its_manifests_totals():
    manifest = json.loads((CAPTURES / "manifest.json").read_text())
    entries = [entry for entry in manifest["files"] if entry["kind"].startswith("jfr")]
    assert entries
    for entry in entries:
        view = read((CAPTURES / entry["file"]).read_bytes())
        for expected in entry["expect"]:
            [type] = [type for type, weight in view.totals.items() if weight == expected["total"]]
            if "leaf" in expected:
                [(leaf, weight)] = view.leaves(type).most_common(1)
                assert leaf.endswith(expected["leaf"])
                assert weight == expected["weight"]


@pytest.mark.parametrize("extra", [1, 30, 68, 5000, JDK_CHUNKS[2] - 1])
def test_a_cut_recording_gives_its_whole_chunks(extra):
    whole = sum(JDK_CHUNKS[:2])
    report = check(JDK[: whole + extra])
    assert report["totals"] == check(JDK[:whole])["totals"] != check(JDK)["totals"]
    assert [finding["rule"] for finding in report["findings"]] == ["jfr-chunk"]


def test_a_cut_compressed_recording_gives_its_whole_chunks():
    assert check(gzip.compress(JDK, 1)[:-9000]) == check(JDK[:-9000])


def test_a_recording_without_a_whole_chunk_says_so():
    for recording in (JDK[:5000], cpu_chunk().encoded(finished=False)):
        assert b"still being written, or was cut off" in convert(recording, status=2).stderr


@pytest.mark.parametrize("position", [0, 1, 2])
def test_a_damaged_chunk_costs_no_other(position):
    chunks = [bytearray(cpu_chunk(second).encoded()) for second in range(3)]
    chunks[position][72:90] = b"\xff" * 18
    result = convert(b"".join(chunks))
    assert View(result.stdout).totals == {"samples/count": 2}
    assert b"jfr-chunk" in result.stderr


def test_a_damaged_event_costs_no_other():
    chunk = cpu_chunk().event("ExecutionSample", 1).sample("ExecutionSample", 0, 0, 0, 0)
    report = check(chunk.encoded())
    assert report["totals"] == {"samples/count": 2}
    assert [(f["rule"], f["count"]) for f in report["findings"]] == [("jfr-record", 1)]


def test_fields_are_found_by_name():
    fields = "note:String duration:long extra:int[] stackTrace:StackTrace* startTime:long"
    chunk = Chunk(types={**jfr.TYPES, "jdk.ThreadPark": fields})
    chunk.event("ThreadPark", "text", 500, 2, 300, 400, chunk.stack([jfr.WORK]), 6)
    sample = read(chunk.encoded()).samples[0]
    assert (sample.stack, sample.values) == (("shop.Cart.price",), (250,))
    assert sample.timestamps == (jfr.START + 3,)


def test_the_environment_and_command_line_stay_behind():
    chunk = cpu_chunk().event("InitialEnvironmentVariable", "TOKEN", "hunter2")
    output = convert(chunk.event("JVMInformation", "-Dkey=hunter2", 77).encoded()).stdout
    assert b"hunter2" not in output
    assert View(output).resources == [{"process.pid": 77}]


def test_frames_have_their_own_types_and_names_that_last():
    frames = [
        ("", "schedule", "(Lk;)L;", 0, "Kernel"),
        ("libjvm.so", "Parker::park", "()L;", 0, "C++"),
        ("sun/misc/Unsafe", "park", "(ZJ)V", -1, "Native"),
        ("a/B$$Lambda$7.0x00007f01", "run", "()V", 1, "Inlined"),
        ("a/B$$Lambda/0x00007f02", "get", "()V", 1, "Interpreted"),
        ("java/lang/invoke/LambdaForm$MH+0x00007f03/1175", "invoke", "()V", 1, "C1 compiled"),
    ]
    found = read(cpu_chunk(frames=frames).encoded()).samples[0].frames
    assert [(frame.name, frame.type, frame.lines[0].line) for frame in found] == [
        ("schedule", "kernel", 0),
        ("Parker::park", "native", 0),
        ("sun.misc.Unsafe.park", "jvm", 0),
        ("a.B$$Lambda.run", "jvm", 1),
        ("a.B$$Lambda.get", "jvm", 1),
        ("java.lang.invoke.LambdaForm$MH.invoke", "jvm", 1),
    ]


@pytest.mark.parametrize(
    ("string", "name"),
    [
        (b"\3\6\xed\xa0\xbd\xed\xba\x80", "🚀"),
        (jfr.encode(4, 3, 0xE4, 0xD83D, 0xDE80), "ä🚀"),
        (b"\5\2k\xe4", "kä"),
        (b"\2\1", "pooled"),
        (b"\1", "native name"),
    ],
)
def test_each_encoding_of_a_string(string, name):
    chunk = Chunk()
    chunk.constant("String", "pooled")
    thread = chunk.constant("Thread", "native name", 9, string)
    view = read(chunk.sample("ExecutionSample", 0, 0, 0, 0, thread=thread).encoded())
    assert view.samples[0].attributes == {"thread.name": name, "thread.id": 9}


@pytest.mark.parametrize(
    ("event", "settings", "totals", "period"),
    [
        ("", {"period": "20 ms"}, {"samples/count": 2}, 20_000_000),
        ("", {"period": "everyChunk"}, {"samples/count": 2}, 0),
        ("itimer", {"interval": "0"}, {"samples/count": 2}, 10_000_000),
        ("wall", {"interval": "7"}, {"wall/nanoseconds": 14}, 7),
        ("cpu", {"interval": "7", "wall": "9"}, {"samples/count": 1, "wall/nanoseconds": 9}, 7),
        ("cache-misses", {"interval": "100"}, {"cache-misses/count": 200}, 0),
    ],
)
def test_the_settings_say_what_execution_samples_measure(event, settings, totals, period):
    chunk = Chunk().setting("ActiveRecording", "event", event)
    for name, value in settings.items():
        chunk.setting("ExecutionSample", name, value)
    for state in ("STATE_SLEEPING", "STATE_DEFAULT"):
        chunk.sample("ExecutionSample", chunk.constant("ThreadState", state), 0, 0, 0)
    view = read(chunk.encoded())
    assert (view.totals, view.profiles[0].period) == (totals, period)


def test_an_allocation_that_was_recorded_in_two_ways_counts_once():
    chunk = Chunk().sample("ObjectAllocationSample", 900)
    assert check(chunk.encoded())["totals"] == {"alloc_space/bytes": 900}
    chunk.sample("ObjectAllocationInNewTLAB", 16, 1000)
    assert check(chunk.encoded())["totals"] == {"alloc_space/bytes": 1000}


def test_a_chunk_with_very_many_different_samples_keeps_its_weight():
    chunk, count = Chunk(), 140_000
    for stack in (*range(count), 0, count - 1):
        chunk.event("ObjectAllocationSample", 0, 0, stack, 3)
    folded = run("convert", "-", "-", "--to=folded", input=chunk.encoded(), text=False).stdout
    assert int(folded.split()[-1]) == 3 * (count + 2)


def test_the_same_key_means_another_frame_in_the_next_chunk():
    other = ("shop/Till", "open", "()V", 7, "JIT compiled")
    recording = (
        cpu_chunk(frames=[jfr.WORK] * 9).encoded() + cpu_chunk(1, frames=[other] * 9).encoded()
    )
    stacks = [sample.stack for sample in read(recording).samples]
    assert stacks == [("shop.Cart.price",) * 9, ("shop.Till.open",) * 9]


def test_cpu_samples_are_the_default_type_in_whichever_chunk_they_are():
    recording = Chunk().sample("ThreadPark", 80).encoded() + cpu_chunk(1).encoded()
    folded = run("convert", "-", "-", "--to=folded", input=recording, text=False).stdout
    assert folded == b"shop.Cart.price 1\n"


def test_datadogs_allocations_are_scaled():
    chunk = Chunk().sample("ObjectSample", 100, struct.pack(">f", 2.5))
    assert check(chunk.encoded())["totals"] == {"alloc_space/bytes": 250}


def test_a_span_is_a_link_if_it_has_a_trace():
    stack = (chunk := Chunk()).stack([jfr.WORK])
    for ids in ((0, 0, 0), (5, 1, -1), (5, 0, 0), (0, 0, 0)):
        chunk.event("ExecutionSample", 0, 0, stack, 0, *ids)
    link = (bytes(7) + b"\1" + b"\xff" * 8, bytes(7) + b"\5")
    assert [(s.link, s.attributes, s.weight) for s in read(chunk.encoded()).samples] == [
        (None, {}, 2),
        (link, {}, 1),
        (None, {"span_id": "0000000000000005"}, 1),
    ]


def test_the_limits_of_names_and_metadata():
    long = ("", "f" * 5000, "()L;", 0, "C++")
    assert read(cpu_chunk(frames=[long]).encoded()).samples[0].stack == ("f" * 4096,)
    chunk = Chunk(types={"x" * 2**22: ""})
    assert b"metadata is larger than 4 MiB" in convert(chunk.encoded(), status=2).stderr


def test_a_type_that_holds_itself_is_refused_at_once():
    chunk = Chunk(types={**jfr.TYPES, "jdk.ThreadPark": "a:ThreadPark b:ThreadPark"})
    report = check(chunk.event("ThreadPark", 1).encoded())
    assert [finding["rule"] for finding in report["findings"]] == ["jfr-record"]
