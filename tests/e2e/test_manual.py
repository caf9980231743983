"""The README and docs/: each example runs, and all that they name exists."""

import errno
import json
import os
import re
import shlex
import subprocess

import pytest
import yaml

from support import DATA, ROOT, address, run, shipped, wait_until
from support.manual import FENCE, blocks, named_files

PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]
WORKED = ("gateway.md", "redaction.md")
CAPTURE = DATA / "async-profiler-4.4-wall.pb"

# What a reader would put in place of these words.
PLACEHOLDERS = {"COMMAND": "check", "DIR": "profiles", "NAME": "shop", "FILE": str(CAPTURE)}


def prose(page):
    return FENCE.sub("", page.read_text())


def snippets(page):
    """The spans of code in the text, and the lines of the shell examples."""
    spans = [" ".join(span.split()) for span in re.findall(r"`([^`]+)`", prose(page))]
    return spans + "".join(blocks(page, "sh")).replace("\\\n", " ").splitlines()


def each(find):
    """Parametrizes `example` with what `find(page)` gives. It must give something."""
    found = [(page, item) for page in PAGES for item in dict.fromkeys(find(page))]
    assert found
    ids = [f"{page.name}: {' '.join(item.split())[:70]}" for page, item in found]
    return pytest.mark.parametrize("example", [item for _, item in found], ids=ids)


def starting(pattern):
    """The snippets that match, except those of the pages that test_guides.py runs as a whole."""
    return lambda page: [
        text for text in snippets(page) if re.match(pattern, text) and page.name not in WORKED
    ]


def words_of(command):
    command = command.replace("--config FILE", "--config config/default.yaml")
    command = re.sub(rf"\b({'|'.join(PLACEHOLDERS)})\b", lambda m: PLACEHOLDERS[m[1]], command)
    return shlex.split(re.split(r" (?:[&>|]|2>)", command)[0], comments=True)


@pytest.fixture
def clone(tmp_path):
    """Stands for the top of the source tree, and takes what the examples write."""
    for name in ("config", "tests"):
        (tmp_path / name).symlink_to(ROOT / name)
    for name, text in named_files(ROOT / "docs" / "getting-started.md").items():
        (tmp_path / name).write_text(text)
    return tmp_path


@each(lambda page: blocks(page, "yaml"))
def test_yaml_is_valid(example):
    parsed = yaml.safe_load(example)
    if "apiVersion" in parsed:
        (ours,) = (item for item in shipped.manifests() if item["kind"] == parsed["kind"])
        assert parsed | {"metadata": ours["metadata"]} == ours
        return
    is_whole = {"receivers", "service"} <= set(parsed)
    base = [] if is_whole else ["--config", ROOT / "config" / "default.yaml"]
    env = dict.fromkeys(re.findall(r"\$\{env:(\w+)\}|from_env_var: (\w+)", example))
    env = {"".join(names): "example" for names in env}
    if list(parsed) == ["processors"]:
        base += ["--set", f"service.pipelines.profiles.processors={list(parsed['processors'])}"]
    assert run("validate", *base, "--config", f"yaml:{example}", env=env).stderr == ""


@each(starting(r"(build/)?profrelay( -|( &)?$)"))
def test_a_daemons_flags_are_valid(example, clone):
    assert run("validate", *words_of(example)[1:], cwd=clone).stderr == ""


@each(starting(r"--set '?[a-z_]+\.[a-z_]+[.=](?!v$)"))
def test_a_set_flag_fits_the_default_configuration(example):
    run("validate", "--to=grpc://localhost:1", "--watch=profiles", *words_of(example))


@each(starting(r"(build/)?profrelay [a-z]"))
def test_a_command_runs(example, clone, relay):
    """Those that need a relay get one on free ports, in place of the usual ones."""
    command, *args = words_of(example)[1:]
    if not args and command in ("top", "diff", "check", "convert", "send", "context"):
        args = ["--help"]
    elif command == "send":
        args = [arg for arg in args if arg not in ("--to", "grpc://localhost:4317")]
        args += ["--to", f"grpc://{relay().grpc}"]
    elif command == "context":
        args = [relay().pid if "pidof" in arg else arg for arg in args]
    elif command == "health":
        endpoint = address()
        relay({"extensions": {"health_check": {"endpoint": endpoint}}})
        args = [f"http://{endpoint}/"]
    result = run(command, *args, cwd=clone, status=None)
    if result.returncode == 2 and command == "context" and "CAP_SYS_PTRACE" in result.stderr:
        pytest.skip("this user may not trace the relay")
    assert result.returncode == (command == "check" and "needs repair" in result.stdout), result


@each(starting("curl "))
def test_curl_gets_an_answer(example, clone, relay):
    daemon = relay()
    run("send", CAPTURE, "--to", f"grpc://{daemon.grpc}")
    example = example.replace("localhost:55679", daemon.status_page)
    example = example.replace("localhost:8888", f"127.0.0.1:{daemon.metrics_port}")
    command = [*words_of(example), "--fail"]
    wait_until(lambda: subprocess.run(command, cwd=clone).returncode == 0, "curl's success")


def test_the_sample_outputs_are_the_programs(tmp_path):
    page = ROOT / "docs" / "commands.md"
    assert run("top", DATA / "go-cpu.pprof", "--limit=3").stdout in blocks(page, "")
    shown = json.loads(blocks(page, "json")[1])
    real = json.loads(run("check", "--json", CAPTURE, status=1).stdout)
    assert shown == real | {"file": "a.pb", "findings": real["findings"][:1]}
    (tmp_path / "c.yaml").write_text("\n" * 6 + "exporters:\n  otlp_grpc: {timeot: 1s}")
    (error,) = blocks(ROOT / "docs" / "configuration.md", "")
    assert error in run("validate", "--config", "c.yaml", cwd=tmp_path, status=1).stderr


def anchors(page):
    headings = re.findall(r"^#+ (.*)", prose(page), re.MULTILINE)
    return {re.sub(r"[^\w -]", "", text).lower().replace(" ", "-") for text in headings}


def links(page):
    """Each link within the repository, as a file and an anchor."""
    for link in re.findall(r"\]\((?!https?:)([^)]+)\)", prose(page)):
        path, _, anchor = link.partition("#")
        yield (page.parent / path).resolve() if path else page, anchor


def test_links_lead_somewhere():
    broken = [
        (page.name, file.name, anchor)
        for page in PAGES
        for file, anchor in links(page)
        if not file.exists() or (anchor and anchor not in anchors(file))
    ]
    assert not broken


def test_the_index_lists_every_page():
    index = ROOT / "docs" / "README.md"
    assert index in {file for file, _ in links(PAGES[0])}
    assert set(PAGES[1:]) - {index} <= {file for file, _ in links(index)}


def test_the_messages_that_troubleshooting_quotes_are_the_programs():
    sources = "".join(file.read_text() for file in (ROOT / "src").rglob("*.c"))
    sources = re.sub(r'"\s+"', "", sources)
    text = " ".join(prose(ROOT / "docs" / "troubleshooting.md").split())
    quoted = re.findall(r'"([^"]+)"', text) + re.findall(r"`(the peer[^`]+)`", text)
    assert [m for m in quoted if m not in sources] == [os.strerror(errno.EADDRINUSE)]


def named(pattern):
    """All matches in the manual's code, of which there must be some."""
    found = {match for page in PAGES for s in snippets(page) for match in re.findall(pattern, s)}
    assert found
    return found


def test_files_exist():
    folders = "|".join(re.escape(path.name) for path in ROOT.iterdir() if path.name != "build")
    paths = named(rf"(?:^| )((?:{folders})/[\w./-]*)")
    assert not [p for p in paths if not (ROOT / p).exists() and not re.search("[A-Z]{3}", p)]


def test_make_knows_the_targets_and_variables():
    env = {name: value for name, value in os.environ.items() if not name.startswith("MAKE")}
    command = ["make", "--question", "--print-data-base", "--no-builtin-rules", "clean"]
    database = subprocess.run(command, cwd=ROOT, env=env, capture_output=True, text=True).stdout
    targets = re.search(r"^\.PHONY: (.*)", database, re.MULTILINE)[1].split()
    rules = "".join(file.read_text() for file in (ROOT / "Makefile", *ROOT.glob("mk/*.mk")))
    for arguments in named(r"(?:^|sudo |&& )make ([^#&]*)"):
        for word in shlex.split(arguments):
            name, is_variable, _ = word.partition("=")
            assert word[0] == "-" or (f"$({name})" in rules if is_variable else word in targets)


def test_the_metrics_are_the_programs():
    sources = "".join(file.read_text() for file in (ROOT / "src").rglob("*.[ch]"))
    listed = set()
    for start, choices, end in named(r"^(profrelay_\w+)(?:\{([\w,]+)\}(?=_))?(\w*)(?:\{.*\})?$"):
        listed |= {start + choice + end for choice in choices.split(",")}
    assert listed == set(re.findall(r'"(profrelay_\w+)"', sources))
