"""Folded stacks as real profilers write them: odd lines, odd frames and py-spy's processes."""

import json

import pytest

from support import DATA, View, run
from support.setups import forwarding


def convert(text, to, *flags, **options):
    return run("convert", "-", "-", "--to", to, "--raw", *flags, input=text, text=False, **options)


def check(text):
    return json.loads(run("check", "--json", "-", input=text, text=False, status=None).stdout)


@pytest.mark.parametrize(
    ("text", "written"),
    [
        (b"a;b 31\n 4\n", b"[no stack] 4\na;b 31\n"),
        (b" 7\r\na 1\r\n", b"[no stack] 7\na 1\n"),
        (b"#<Class:Invoice>.total;sum 70\n", b"#<Class:Invoice>.total;sum 70\n"),
        (b"# samples: 70\n#note\n## 2\na 1\n", b"a 1\n"),
        (b"srv;write;  3\nsrv;write 2\n", b"srv;write;[unknown] 3\nsrv;write 2\n"),
        (b"a;;b 1\n;a;b; 2\n", b"a;[unknown];b 1\na;b 2\n"),
    ],
)
def test_every_stack_keeps_its_weight_and_its_depth(text, written):
    assert convert(text, "folded").stdout == convert(written, "folded").stdout == written
    assert check(text)["findings"] == []


@pytest.mark.parametrize("line", [1, 2, 3])
def test_a_stray_line_is_named_and_costs_no_other(line):
    lines = [b"app;read 8\n", b"app;write 6\n"]
    lines.insert(line - 1, b"note: 3 stacks were lost\n")
    report = check(b"".join(lines))
    assert report["totals"] == {"samples/count": 14}
    assert [(f["rule"], f["path"]) for f in report["findings"]] == [("folded-line", f"line {line}")]


def test_prose_is_not_taken_for_stacks():
    text = b"Dear all,\nwe meet in room 12\n"
    assert b"not a profile" in convert(text, "otlp", status=2).stderr


def test_a_weight_beyond_64_bits_costs_only_its_line():
    report = check(b"a;b 3\na;c 1e19\n")
    assert (report["totals"], report["findings"][0]["path"]) == ({"samples/count": 3}, "line 2")


def test_too_deep_a_stack_is_refused():
    assert check(b"a;" * 65535 + b"a 1")["totals"] == {"samples/count": 1}
    assert b"limit of 65536" in convert(b"a;" * 65536 + b"a 1", "otlp", status=2).stderr


@pytest.mark.parametrize(
    ("weights", "stated", "kind", "scaled"),
    [
        ("12.0 1.2e1", "samples", "samples/count", [12, 12]),
        ("31.23 2", "samples", "samples/millicount", [31230, 2000]),
        ("0.30000000000000004 1", "samples", "samples/millicount", [300, 1000]),
        ("0.0005 1", "samples", "samples/microcount", [500, 1000000]),
        ("0.0021 1e15", "samples", "samples/millicount", [2, 10**18]),
        ("1 2", "cpu/milliseconds", "cpu/milliseconds", [1, 2]),
        ("1.5 2", "cpu/milliseconds", "cpu/nanoseconds", [1500000, 2000000]),
        ("1.5 1.5", "alloc_space", "alloc_space/bytes", [2, 1]),
        ("1 2", "cpu/cycles/", "cpu/cycles//count", [1, 2]),
    ],
)
def test_weights_get_the_stated_type_and_a_unit_that_holds_them(weights, stated, kind, scaled):
    text = "".join(f"f{n} {weight}\n" for n, weight in enumerate(weights.split())).encode()
    samples = View(convert(text, "otlp", "--type", stated).stdout).samples
    assert [(sample.type, sample.weight) for sample in samples] == [(kind, n) for n in scaled]
    assert convert(text, "folded", "--type", stated).stdout == b"f0 %d\nf1 %d\n" % tuple(scaled)


def test_every_way_in_takes_the_type(relay, http_sink, tmp_path):
    file, sent, watched = tmp_path / "a.txt", http_sink(), http_sink()
    file.write_text("a;b 7\n")
    report = json.loads(run("check", "--json", "--type", "inuse_space", file).stdout)
    assert report["totals"] == {"inuse_space/bytes": 7}
    run("send", file, "--type", "wall/count", "--to", sent.url)
    assert sent.view().totals == {"wall/count": 7}
    assert "type: io/bytes" in run("print-config", "--watch", tmp_path, "--type=io/bytes").stdout

    files = {"include": [str(file)], "settle_time": "20ms", "type": "wall/count", "period": "10ms"}
    relay({"receivers": {"files": {**files, "poll_interval": "20ms"}}, **forwarding(watched)})
    view = watched.view()
    assert (view.totals, view.profiles[0].period) == ({"wall/count": 7}, 10_000_000)


def test_a_type_that_cannot_apply_is_not_passed_over():
    assert "no effect" in run("check", "--type", "cpu", DATA / "go-cpu.pprof").stderr
    assert "TYPE/UNIT" in run("check", "--type", "/bytes", "-", input="a 1", status=2).stderr
    assert "needs --watch" in run("validate", "--type", "cpu", status=1).stderr


@pytest.mark.parametrize(
    ("frame", "line"),
    [
        ("run (app.py:12)", ("run", "app.py", 12)),
        ("<module> (<frozen site>:3)", ("<module>", "<frozen site>", 3)),
        (r"run (C:\Programs (x86)\a.py:7)", ("run", r"C:\Programs (x86)\a.py", 7)),
        ("run (app.py)", ("run", "app.py", 0)),
        ("long[]_[i]", ("long[]", "", 0)),
        ("Cart::add (int)", ("Cart::add (int)", "", 0)),
        ("listen (port:80)", ("listen (port:80)", "", 0)),
    ],
)
def test_a_frame_is_split_into_function_file_and_line(frame, line):
    assert View(convert(f"{frame} 1".encode(), "otlp").stdout).frames[0].lines == (line,)


def test_py_spys_threads_become_attributes():
    text = b"thread (12): io 1;f 1\nthread (0x1F) 2\nthread (pool);f 3\n"
    assert [(dict(s.attributes), s.stack) for s in View(convert(text, "otlp").stdout).samples] == [
        ({"thread.name": "io 1", "thread.id": 12}, ("f",)),
        ({"thread.id": 31}, ()),
        ({}, ("f", "thread (pool)")),
    ]


def test_a_mark_leaves_the_name_but_still_gives_the_frame_type():
    result = run("convert", "-", "-", "--to=otlp", input=b"Shop.run_[j];read_[k] 1", text=False)
    assert {f.name: f.attributes["profile.frame.type"] for f in View(result.stdout).frames} == {
        "Shop.run": "jvm",
        "read": "kernel",
    }


SCRIPT = 'python3 -c import time; n = 1\n# wait\n\nwhile n: x="a";y = 2\n --token=hush;hush'
PY_SPY = f"""\
process 12:"app --api-key=hush";thread (12);<module> (app.py:8) 35
process 12:"app --api-key=hush";process 40:"{SCRIPT}";thread (40): Main;<module> (<string>:2) 34
process 12:"app --api-key=hush";process 41:"sh";process 42:"";spin (app.py:4) 5
process 12:"app --api-key=hush" 2
process 13:"say "hush";done";main;work 1
process;plain 3
""".encode()


@pytest.mark.parametrize("line_end", [b"\n", b"\r\n"])
def test_py_spys_processes_become_resources(line_end):
    text = PY_SPY.replace(b"\n", line_end)
    keys = ("process.pid", "process.parent_pid", "process.command_line")
    found = {
        (*map(sample.resource.get, keys), sample.stack): sample.weight
        for sample in View(convert(text, "otlp").stdout).samples
    }
    script = SCRIPT.replace("\n", line_end.decode())
    assert found == {
        (12, None, "app --api-key=hush", ("<module>",)): 35,
        (40, 12, script, ("<module>",)): 34,
        (42, 41, None, ("spin",)): 5,
        (12, None, "app --api-key=hush", ()): 2,
        (13, None, 'say "hush";done', ("work", "main")): 1,
        (None, None, None, ("plain", "process")): 3,
    }
    assert check(text)["findings"] == []


def test_a_rule_for_the_command_line_reaches_py_spys(relay, http_sink, tmp_path):
    sink, file = http_sink(), tmp_path / "app.txt"
    file.write_bytes(PY_SPY + b'process 12:"app --api-key=hush --port 80')
    rules = [{"key": r"process\.command_line", "action": "delete"}]
    files = {"include": [str(file)], "poll_interval": "20ms", "settle_time": "20ms"}
    processors = {"enrich": {}, "profile_redact": {"rules": rules}}
    daemon = relay({"receivers": {"files": files}, **forwarding(sink, processors)})
    assert sink.view().totals == {"samples/count": 80}
    assert b"hush" not in sink.received[0].body and "hush" not in daemon.log


@pytest.mark.parametrize("backend", ["pyroscope", "parca"])
def test_a_backend_gets_fractions_as_it_gets_whole_counts(backend):
    def shown(text):
        view = View(convert(text, "otlp", "--backend", backend).stdout)
        [profile], strings = view.profiles, view.requests[0].dictionary.string_table
        return view.totals, strings[profile.period_type.unit_strindex], profile.period

    assert shown(b"a 31.4\nb 2.4\nc 0.4\n") == shown(b"a 31\nb 3\n")
