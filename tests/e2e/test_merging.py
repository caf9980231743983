"""`convert` with several inputs, and with a format that the extension names."""

import json
import shutil

import pytest

from support import DATA, View, run
from support.pprof import build_pprof

PPROF = DATA / "go-cpu.pprof"
JFR = DATA / "jdk17-chunks.jfr.gz"


def checked(*paths):
    lines = run("check", "--json", *paths, status=None).stdout.splitlines()
    return [json.loads(line) for line in lines]


@pytest.mark.parametrize(
    ("name", "written"),
    [
        ("a.pb", "v1.10"),
        ("a.json", "v1.10"),
        ("a.pprof", "pprof"),
        ("a.pb.gz", "pprof"),
        ("a.FOLDED", "folded"),
        ("a.speedscope.json", "speedscope"),
    ],
)
def test_the_extension_names_the_format(name, written, tmp_path):
    run("convert", PPROF, tmp_path / name)
    assert checked(tmp_path / name)[0]["revision"] == written
    assert (tmp_path / name).read_bytes().startswith(b"{") == name.endswith("json")


def test_to_wins_and_is_needed_where_the_name_does_not_tell(tmp_path):
    run("convert", PPROF, tmp_path / "a.json", "--to", "folded")
    assert checked(tmp_path / "a.json")[0]["revision"] == "folded"
    for output in (tmp_path / "a.svg", "-"):
        assert ".speedscope.json" in run("convert", PPROF, output, status=2).stderr


def test_inputs_of_different_formats_keep_their_weight(tmp_path):
    inputs = [PPROF, JFR, DATA / "async-profiler-4.4-wall.pb"]
    run("convert", *inputs, tmp_path / "all.pb")
    totals = [report["totals"] for report in checked(*inputs)]
    assert View((tmp_path / "all.pb").read_bytes()).totals == {
        kind: sum(each.get(kind, 0) for each in totals) for one in totals for kind in one
    }


def test_levels_and_fractions_are_added_up_across_files(tmp_path):
    for name, time, vdso, weight in (("a", 2, 4096, 1), ("b", 1, 4096, 10), ("c", 1, 8192, 100)):
        content = build_pprof(["inuse_space"], [("f", weight)], time=time, vdso=vdso)
        (tmp_path / name).write_bytes(content)
    assert run("convert", tmp_path, "-", "--to=folded").stdout == "f 101\n"
    (tmp_path / "whole").write_text("f 2\n")
    merged = run("convert", tmp_path / "whole", "-", "-", "--to=folded", input="f 0.5\n")
    assert merged.stdout == "f 2500\n"


@pytest.mark.parametrize(
    "line",
    [
        "a.pprof b.pprof",
        "a.pprof b.pprof --to html",
        "a.pprof b.pprof c.out --to pprof",
        "a.pprof b.pprof cut.pprof",
        "a.pprof d.jfr --to pprof",
        "a.out c.out --to folded",
        "a.pprof b.pprof --output b.pprof",
    ],
)
def test_a_forgotten_output_costs_no_input(line, tmp_path):
    for name in ("a.pprof", "b.pprof", "a.out", "c.out"):
        shutil.copy(PPROF, tmp_path / name)
    shutil.copy(JFR, tmp_path / "d.jfr")
    (tmp_path / "cut.pprof").write_bytes(PPROF.read_bytes()[:99])
    before = {path: path.read_bytes() for path in tmp_path.iterdir()}
    assert "input" in run("convert", *line.split(), cwd=tmp_path, status=2).stderr
    assert {path: path.read_bytes() for path in tmp_path.iterdir()} == before


def test_an_earlier_output_in_the_folder_is_not_counted_again(tmp_path):
    shutil.copy(PPROF, tmp_path)
    run("convert", tmp_path, "--output", tmp_path / "all.pprof")
    again = run("convert", tmp_path, "--output", tmp_path / "all.pprof", status=2)
    assert "one of several inputs" in again.stderr


@pytest.mark.parametrize(
    "line",
    [
        "a.pprof out.pprof --to pprof",
        "a.pprof a.pprof --to folded",
        "a.pprof a.pprof --output out.pprof",
        "a.pprof a.pprof out.html",
    ],
)
def test_a_clear_command_line_can_be_run_again(line, tmp_path):
    shutil.copy(PPROF, tmp_path / "a.pprof")
    for _ in range(2):
        run("convert", *line.split(), cwd=tmp_path)
