"""A user's mistakes and mishaps on the command line: each message names the cause."""

import contextlib
import os
import re
import subprocess
from pathlib import Path

import pytest
import yaml

from support import BINARY, DATA, build, run, send_http, wait_until

WALL = DATA / "async-profiler-4.4-wall.pb"
COMMANDS = [
    "top",
    "diff",
    "check",
    "convert",
    "send",
    "context",
    "validate",
    "print-config",
    "components",
    "health",
]


def test_help_lists_the_commands_and_each_has_its_own():
    assert run("help").stdout == run("--help").stdout
    assert re.findall(r"^  ([a-z][a-z-]+) ", run("help").stdout, re.MULTILINE) == COMMANDS
    for command in (*COMMANDS, "featuregate"):
        text = run(command, "--help").stdout
        assert text.startswith(f"Usage: profrelay {command} ")
        assert run("help", command).stdout == text


@pytest.mark.parametrize(
    ("line", "status", "cause"),
    [
        ("chek", 1, 'did you mean "check"?'),
        ("help chek", 1, 'did you mean "check"?'),
        ("c.yaml", 1, "is given with --config"),
        ("validate c.yaml", 1, "a configuration after --config"),
        ("--config c.yaml validate", 1, "a command comes first"),
        ("validate --config=", 1, '--config "": cannot open it'),
        ("validate --config env:NOT_SET", 1, "env:NOT_SET: the variable is not set"),
        ("validate --service --listen=:1", 1, "--service needs NAME"),
        ("validate -help", 1, "did you mean --help?"),
        ("print-config --format xml", 1, "--format takes yaml or json"),
        ("print-config --mode all", 1, "--mode takes redacted or unredacted"),
        ("featuregate nope", 1, "no such feature gate"),
        ("check", 2, "needs FILE"),
        ("check a --jsno", 2, "did you mean --json?"),
        ("check a --from html", 2, "--from takes otlp"),
        ("convert a b", 2, "needs --to"),
        ("convert a b --to otlp --backend x", 2, "--backend takes"),
        ("send a --header hush", 2, "--header needs NAME=VALUE"),
        ("send a --haeder=a=hush", 2, "did you mean --header?"),
        ("send a --to grpc://localhost:99999", 2, "--to: the port"),
        ("context self", 2, "not a process id"),
    ],
)
def test_a_mistake_gets_one_line_with_its_cause(line, status, cause):
    result = run(*line.split(), status=status)
    (error,) = result.stderr.splitlines()
    assert error.startswith("Error: ") and cause in error
    assert "hush" not in error and not result.stdout


def test_a_value_may_start_with_dashes():
    for flags in (["--service", "--odd"], ["--service=--listen"]):
        config = yaml.safe_load(run("print-config", *flags).stdout)
        assert config["processors"]["enrich"]["service_name"] in ("--odd", "--listen")


def test_a_wrong_variable_is_named():
    assert "PROFRELAY_TO: " in run("validate", env={"PROFRELAY_TO": "nope"}, status=1).stderr


def test_send_warns_of_flags_that_do_nothing(grpc_sink):
    first, last = grpc_sink(), grpc_sink()
    flags = [f"--to=grpc://{first.address}", f"--to=grpc://{last.address}", "--ca=ca.pem"]
    warnings = run("send", WALL, *flags).stderr
    assert "only the last --to" in warnings and "--ca has no effect" in warnings
    assert (len(first.received), len(last.received)) == (0, 1)


def writing_to(output, *args):
    return subprocess.run([BINARY, *args], stdout=output, stderr=subprocess.PIPE, text=True)


@pytest.mark.parametrize(
    "args",
    [
        ["--help"],
        ["print-config"],
        ["components", "--keys"],
        ["check", WALL],  # Not 1, which would mean that the file is bad.
        ["convert", WALL, "-", "--to", "json"],
    ],
)
def test_lost_output_fails_the_command(args):
    with open("/dev/full", "w") as full:
        result = writing_to(full, *args)
    assert result.returncode == 2 and "No space left on device" in result.stderr


def test_send_goes_on_when_nobody_reads_its_answers(grpc_sink):
    sink = grpc_sink()
    reader, writer = os.pipe()
    os.close(reader)
    result = writing_to(writer, "send", WALL, WALL, "--to", f"grpc://{sink.address}")
    os.close(writer)
    assert result.returncode == 2 and "Broken pipe" in result.stderr and len(sink.received) == 2


@pytest.mark.parametrize("name", ["-", "/dev/stdout", "/dev/fd/1"])
def test_convert_appends_where_the_shell_says_so(name, tmp_path):
    file = tmp_path / "all.folded"
    file.write_text("earlier 1\n")
    with file.open("a") as output:
        assert writing_to(output, "convert", WALL, name, "--to", "folded").returncode == 0
    assert file.read_text() == "earlier 1\n" + run("convert", WALL, "-", "--to", "folded").stdout


def test_the_log_goes_nowhere_else_when_standard_error_is_closed(relay):
    daemon = relay({}, wait=False, preexec_fn=lambda: os.closerange(0, 3))

    def serves():
        with contextlib.suppress(OSError):
            return send_http(daemon.http, build()).ok

    wait_until(serves, "the relay")
    assert {Path(f"/proc/{daemon.pid}/fd/{fd}").readlink() for fd in range(3)} == {Path("/")}
