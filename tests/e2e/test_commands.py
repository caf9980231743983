"""`check`, `convert`, `send`, and the captures of the file exporter."""

import contextlib
import json
import os
import pty
import subprocess
import time

import pytest

from support import BINARY, DATA, Answer, View, address, build, encode, run, send_grpc
from support.setups import numbered, numbers

LOCKS = DATA / "async-profiler-4.5-lock.pb"
WALL = DATA / "async-profiler-4.4-wall.pb"
PPROF = DATA / "go-cpu.pprof"

UNREADABLE = {
    "empty": (b"", "empty"),
    "cut": (WALL.read_bytes()[:5000], "truncated"),
    "cut.gz": (PPROF.read_bytes()[:5000], "gzip"),
    "cut.json": ((DATA / "collector-0.165-links.json").read_bytes()[:5000], "invalid JSON"),
    "page.html": (b"<html><body>hello</body></html>", "not a profile"),
    "image.png": (b"\x89PNG\r\n\x1a\n\0\0\0\rIHDR", "not an OTLP"),
    "nothing.json": (b"{}\n", "not a profile"),
    "zeros": (bytes(100), "not a profile"),
    "wide.json": ("{}".encode("utf-16"), "UTF-16"),
    "huge.folded": (b"a;b 1e19", "line 1"),
}


@pytest.mark.parametrize("name", UNREADABLE)
def test_an_unreadable_file_gets_one_line_and_exit_2(name, tmp_path):
    content, cause = UNREADABLE[name]
    file, out = tmp_path / name, tmp_path / "out"
    file.write_bytes(content)
    out.write_text("as it was")
    for command in (
        ["check", file],
        ["convert", file, out, "--to", "json"],
        ["send", file, "--to", f"grpc://{address()}"],
    ):
        result = run(*command, status=2)
        (line,) = result.stderr.splitlines()
        assert (
            str(file) in line
            and cause in line.removeprefix(f"profrelay: {file}")
            and not result.stdout
        )
    assert out.read_text() == "as it was" and len(list(tmp_path.iterdir())) == 2


def test_check_goes_on_and_exits_with_the_worst(tmp_path):
    assert "valid" in run("check", LOCKS).stdout
    text = run("check", LOCKS, WALL, status=1).stdout
    assert "zero-entry, 3 times" in text and "thread.name: 395" in text and "\033" not in text
    lines = run("check", "--json", tmp_path / "absent", WALL, status=2).stdout.splitlines()
    assert [list(json.loads(line)) for line in lines] == [
        ["file", "revision", "samples", "totals", "findings"]
    ]


def test_a_terminal_gets_colour_and_progress():
    ours, theirs = pty.openpty()
    subprocess.run([BINARY, "check", LOCKS, WALL], stdout=theirs, stderr=theirs, env={})
    os.close(theirs)
    shown = b""
    with contextlib.suppress(OSError):
        while piece := os.read(ours, 4096):
            shown += piece
    os.close(ours)
    assert b"\033[31m" in shown and b"[2/2]" in shown


def test_a_files_text_cannot_steer_the_terminal():
    output = run("check", "-", input=encode(build(sample_type="\033[2J/count")), text=False).stdout
    assert b"\033" not in output and b"\\x1b[2J" in output


def test_convert_reports_a_place_that_it_cannot_write(tmp_path):
    assert (
        "cannot create"
        in run("convert", LOCKS, tmp_path / "no" / "out", "--to", "otlp", status=2).stderr
    )
    assert "--to" in run("convert", LOCKS, "-", "--to", "v1.4", status=2).stderr


def test_send_leaves_otlp_as_it_is_and_converts_the_rest(grpc_sink, http_sink):
    sink, other = grpc_sink(), http_sink()
    result = run("send", WALL, PPROF, "--to", f"grpc://{sink.address}", "--header", "X-Team=a=b")
    assert result.stdout.splitlines() == [f"{WALL}: OK", f"{PPROF}: OK"]
    assert (
        sink.received[0].body == WALL.read_bytes() and sink.received[0].headers["x-team"] == "a=b"
    )
    assert View(sink.received[1].body).totals["samples/count"] == 210
    run("send", WALL, "--to", other.url)
    assert (other.received[0].path, other.received[0].body) == (
        "/v1development/profiles",
        WALL.read_bytes(),
    )


def test_send_sets_the_resource_and_the_time(grpc_sink):
    sink, links = grpc_sink(), DATA / "otel-java-links.pb"
    before = time.time_ns()
    run(
        "send",
        links,
        "--to",
        f"grpc://{sink.address}",
        "--now",
        "--service",
        "shop",
        "--resource",
        "env=test",
    )
    sent, source = sink.view(), View(links.read_bytes())
    assert {"service.name": "shop", "env": "test"}.items() <= sent.resources[0].items()
    assert (
        before <= sent.profiles[0].time_unix_nano + sent.profiles[0].duration_nano <= time.time_ns()
    )
    assert (
        len(
            {
                a.timestamps[0] - b.timestamps[0]
                for a, b in zip(sent.samples, source.samples, strict=True)
            }
        )
        == 1
    )


def test_send_prints_a_refusal(grpc_sink):
    sink = grpc_sink()
    sink.answer = Answer(3, "no thanks")
    assert (
        "INVALID_ARGUMENT: no thanks"
        in run("send", LOCKS, "--to", f"grpc://{sink.address}", status=1).stdout
    )
    assert "refused" in run("send", LOCKS, "--to", f"http://{address()}", status=1).stdout


@pytest.mark.parametrize("compression", ["", "zstd"])
@pytest.mark.parametrize("form", ["json", "proto"])
def test_a_capture_is_recorded_inspected_and_replayed(
    form, compression, relay, grpc_sink, tmp_path
):
    file = tmp_path / "new" / "capture"
    daemon = relay(
        {
            "exporters": {
                "file": {
                    "path": str(file),
                    "format": form,
                    "compression": compression,
                    "create_directory": True,
                }
            }
        }
    )
    assert all(send_grpc(daemon.grpc, numbered(n)).ok for n in range(3))
    if (form, compression) == ("json", ""):
        assert len([json.loads(line) for line in file.read_text().splitlines()]) == 3
    elif not compression:
        content = file.read_bytes()
        assert View(content[4 : 4 + int.from_bytes(content[:4], "big")]).samples[0].attributes == {
            "n": 0
        }
    assert json.loads(run("check", "--json", file).stdout)["samples"] == 3
    assert View(run("convert", file, "-", "--to", "otlp", text=False).stdout).totals == {
        "samples/count": 3
    }
    sink = grpc_sink()
    run("send", file, "--to", f"grpc://{sink.address}")
    assert numbers(sink) == [0, 1, 2]
    file.write_bytes(file.read_bytes()[:-5])
    assert "request 3" in run("check", file, status=2).stderr


def test_a_capture_is_emptied_at_start_unless_it_appends(relay, tmp_path):
    file = tmp_path / "capture.jsonl"
    for append, lines in ((False, 1), (True, 2), (False, 1)):
        daemon = relay({"exporters": {"file": {"path": str(file), "append": append}}})
        assert send_grpc(daemon.grpc, build()).ok
        daemon.stop()
        assert len(file.read_text().splitlines()) == lines


def test_rotation_keeps_whole_requests_and_the_newest_files(relay, tmp_path):
    keys = {
        "path": str(tmp_path / "p.pb"),
        "format": "proto",
        "rotation": {"max_megabytes": 1, "max_backups": 2},
    }
    daemon = relay({"exporters": {"file": keys}})
    for n in range(10):
        assert send_grpc(
            daemon.grpc, numbered(n, original_payload=bytes(400_000), original_payload_format="x")
        ).ok
    kept = [
        View(run("convert", file, "-", "--to", "otlp", text=False).stdout)
        for file in sorted(tmp_path.glob("p*.pb"))
    ]
    assert [[s.attributes["n"] for s in view.samples] for view in kept] == [[4, 5], [6, 7], [8, 9]]


def test_a_full_disk_is_a_retryable_refusal(relay):
    daemon = relay({"exporters": {"file": {"path": "/dev/full"}}})
    reply = send_grpc(daemon.grpc, build())
    assert reply.status == 14 and "No space" in reply.message


def test_send_lists_its_repairs_but_none_for_what_goes_as_it_is(grpc_sink):
    to = f"--to=grpc://{grpc_sink().address}"
    notes = run("send", LOCKS, WALL, to, "--now", "--service=shop").stderr.splitlines()
    assert any(note.startswith(f"{WALL}: repaired zero-entry (3): ") for note in notes)
    assert not any(str(LOCKS) in note for note in notes)
    assert "repaired" not in run("send", WALL, to).stderr
    assert "-: repaired folded-line (1)" in run("send", "-", to, input="a 1\nb\nc 2\n").stderr
