"""What docs/deployment.md relies on, as far as it takes no root. tests/deploy has the rest."""

import contextlib
import os
import re
import signal
import socket
import subprocess
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from http.client import HTTPConnection
from pathlib import Path

import pytest
import yaml

from support import (
    BINARY,
    HTTP_PATHS,
    ROOT,
    VARIANT,
    Answer,
    GrpcClient,
    address,
    encode,
    free_port,
    run,
    send_http,
    shipped,
    wait_until,
)
from support.environment import PATIENCE
from support.setups import forwarding, numbered, numbers, receiving

VERSION = (ROOT / "VERSION").read_text().strip()


def output(*command, **options):
    return subprocess.check_output([*map(str, command)], text=True, **options)


def wrapper(folder, *lines):
    """A script to start in the relay's place. `$RELAY` is the relay."""
    script = folder / "wrapper"
    script.write_text("\n".join(["#!/bin/bash -e", f"export RELAY='{BINARY}'", *lines, ""]))
    script.chmod(0o755)
    return script


@pytest.mark.parametrize("launch", shipped.launches(), ids=lambda launch: launch.name)
def test_every_shipped_configuration_is_valid(launch):
    run("validate", *launch.args, env=launch.env)


def test_the_images_default_is_open_to_all_and_has_a_health_check():
    env = shipped.image_environment() | {"PROFRELAY_TO": "pyroscope=http://backend:4040"}
    config = yaml.safe_load(run("print-config", env=env).stdout)
    protocols = config["receivers"]["otlp"]["protocols"]
    assert [keys["endpoint"] for keys in protocols.values()] == [":4317", ":4318"]
    assert "health_check" in config["service"]["extensions"]
    assert config["exporters"]["otlp_http/pyroscope"]["endpoint"] == "http://backend:4040"
    assert '":4317"' not in run("print-config", env={"PROFRELAY_ALL_INTERFACES": "false"}).stdout
    wrong = run("validate", env={"PROFRELAY_ALL_INTERFACES": "eth0"}, status=1)
    assert "must be true or false" in wrong.stderr


def test_health_follows_the_relay(relay):
    endpoint = address()
    daemon = relay({"extensions": {"health_check": {"endpoint": endpoint}}})
    run("health", f"http://{endpoint}/", env={"HTTP_PROXY": f"http://{address()}"})
    daemon.stop()
    assert "not healthy" in run("health", f"http://{endpoint}/", status=1).stderr


def test_the_service_manager_hears_of_each_state(relay):
    name = f"profrelay-test-{free_port()}"
    with socket.socket(socket.AF_UNIX, socket.SOCK_DGRAM) as manager:
        manager.bind(f"\0{name}")
        manager.settimeout(PATIENCE)
        daemon = relay({}, env={"NOTIFY_SOCKET": f"@{name}"})

        def heard():
            return dict(line.split("=") for line in manager.recv(999).decode().split("\n"))

        assert heard() == {"READY": "1"}
        before = time.monotonic()
        daemon.signal(signal.SIGHUP)
        reloading = heard()
        assert reloading["RELOADING"] == "1"
        assert before <= int(reloading["MONOTONIC_USEC"]) / 1e6 <= time.monotonic()
        assert heard() == {"READY": "1", "STATUS": ""}
        daemon.configure("receivers: [")
        daemon.signal(signal.SIGHUP)
        assert "RELOADING" in heard() and "reload failed" in heard()["STATUS"]
        daemon.stop()
        assert heard() == {"STOPPING": "1"}


def test_the_watchdog_is_fed(relay, tmp_path):
    with socket.socket(socket.AF_UNIX, socket.SOCK_DGRAM) as manager:
        manager.bind(str(tmp_path / "notify"))
        manager.settimeout(PATIENCE)
        relay({}, env={"NOTIFY_SOCKET": manager.getsockname(), "WATCHDOG_USEC": "150000"})
        assert [manager.recv(999) for _ in range(5)].count(b"WATCHDOG=1") >= 4


def test_a_passed_socket_refuses_nothing_while_the_relay_restarts(relay, grpc_sink, tmp_path):
    sink = grpc_sink()
    with socket.create_server(("127.0.0.1", 0)) as held, ThreadPoolExecutor() as pool:
        endpoint = "{}:{}".format(*held.getsockname())
        script = wrapper(
            tmp_path, f'LISTEN_PID=$$ LISTEN_FDS=1 exec "$RELAY" "$@" 3<&{held.fileno()}'
        )
        config = forwarding(sink) | receiving(grpc={"endpoint": endpoint})
        daemon = relay(config, binary=script, pass_fds=[held.fileno()])
        daemon.signal(signal.SIGHUP)
        daemon.wait_log("Everything is ready", 2)
        assert send_http(endpoint, numbered(1)).ok
        daemon.stop()
        socket.create_connection(held.getsockname()).close()
        waiting = pool.submit(send_http, endpoint, numbered(2))
        daemon.start()
        assert waiting.result().ok
        daemon.stop()
    assert numbers(sink) == [1, 2]


def test_a_connection_made_just_before_a_shutdown_gets_its_answer(relay, grpc_sink):
    sink = grpc_sink()
    daemon = relay(forwarding(sink))
    body = encode(numbered(1))
    silent, late = HTTPConnection(daemon.http), HTTPConnection(daemon.http)
    silent.connect()
    late.connect()
    # Connections are accepted in order, so those two have been once this is answered.
    assert send_http(daemon.http, numbered(0)).ok
    daemon.signal(signal.SIGTERM)
    daemon.wait_log("Shutting down")
    late.request("POST", HTTP_PATHS["profiles"], body, {"content-type": "application/x-protobuf"})
    assert late.getresponse().status == 200
    daemon.wait()
    assert sorted(numbers(sink)) == [0, 1]


def test_the_journal_gets_priorities_in_place_of_times(relay, tmp_path):
    script = wrapper(tmp_path, 'JOURNAL_STREAM=$(stat -Lc %d:%i /proc/$$/fd/2) exec "$RELAY" "$@"')
    file = tmp_path / "copy"
    logs = {"output_paths": ["stderr", str(file)]}
    daemon = relay({"service": {"telemetry": {"logs": logs}}}, binary=script)
    daemon.configure("receivers: [")
    daemon.signal(signal.SIGHUP)
    assert daemon.wait_log("Cannot reload").startswith("<3>error\t")
    assert daemon.wait_log("Everything is ready").startswith("<6>info\t")
    assert re.match(r"\d{4}-\d\d-\d\dT", file.read_text())


def own_hosts_file(folder, text):
    """A wrapper under which the relay has this /etc/hosts."""
    unshare = "unshare --map-root-user --mount"
    if subprocess.run(f"{unshare} mount --bind /etc/hosts /etc/hosts", shell=True).returncode:
        pytest.skip("a name with three addresses takes a mount namespace, which is refused here")
    (folder / "hosts").write_text(text)
    inner = f'mount --bind "{folder}/hosts" /etc/hosts && exec "$RELAY" "$@"'
    return wrapper(folder, f"RESOLV_MULTI=on exec {unshare} sh -c '{inner}' sh \"$@\"")


@pytest.fixture
def fleet(relay, http_sink, tmp_path):
    """The manifests' agent before three of their gateways, which share a name and a backend."""
    port, backend = free_port(), http_sink()
    hosts = [f"127.0.0.{n}" for n in (1, 2, 3)]
    script = own_hosts_file(tmp_path, "".join(f"{host} gateway.test\n" for host in hosts))
    gateways = [relay(shipped.gateway(f"{host}:{port}", backend.url)) for host in hosts]
    config = shipped.agent(address(), f"dns:///gateway.test:{port}")
    agent = relay(config, binary=script, env={"STATE_DIRECTORY": str(tmp_path), "NO_PROXY": "*"})
    with GrpcClient(agent.grpc) as client:

        def send(batch):
            assert all(client.send(numbered(number)).ok for number in batch)

        yield send, agent, gateways, backend


def accepted(gateway):
    return gateway.metric("otelcol_receiver_accepted_profile_samples")


def test_an_agent_spreads_its_load_and_loses_nothing_when_a_gateway_stops(fleet):
    send, _, gateways, backend = fleet
    send(range(90))
    wait_until(lambda: sum(map(accepted, gateways)) == 90)
    assert all(map(accepted, gateways))
    with ThreadPoolExecutor() as pool:
        sending = pool.submit(send, range(90, 400))
        backend.wait(120)
        gateways[0].stop()
        sending.result()
    backend.wait(400)
    assert sorted(numbers(backend)) == list(range(400))


def test_what_a_killed_gateway_held_is_sent_again(fleet):
    send, _, gateways, backend = fleet
    hold = threading.Event()
    backend.answer = Answer(503, hold=hold)
    send(range(9))
    wait_until(lambda: len(backend.attempts) >= 9)
    gateways[0].kill()
    backend.answer = Answer()
    hold.set()
    backend.wait(9)
    assert sorted(numbers(backend)) == list(range(9))


def test_the_agent_keeps_what_the_gateways_give_up(fleet):
    send, agent, _, backend = fleet
    backend.stop()
    send(range(6))
    wait_until(lambda: agent.metric("profrelay_exporter_retries_total") > 0)
    backend.start()
    backend.wait(6)
    assert sorted(numbers(backend)) == list(range(6))


def make(*args):
    env = {name: value for name, value in os.environ.items() if not name.startswith("MAKE")}
    return output("make", "-C", ROOT, "-o", BINARY.relative_to(ROOT), *args, env=env)


def files_below(folder):
    return {f"/{file.relative_to(folder)}" for file in folder.rglob("*") if file.is_file()}


def test_install_relocates_and_uninstall_keeps_only_an_edited_configuration(tmp_path):
    where = (f"DESTDIR={tmp_path}", "PREFIX=/opt/relay")
    prefix, config = tmp_path / "opt/relay", "/opt/relay/etc/profrelay/config.yaml"
    make("install", *where)
    assert output(prefix / "bin/profrelay", "--version").split()[-1] == VERSION
    assert "json-schema.org" in (prefix / "share/profrelay/config.schema.json").read_text()
    assert f"profrelay {VERSION}" in (prefix / "share/man/man1/profrelay.1").read_text()
    unit = (prefix / "lib/systemd/system/profrelay.service").read_text()
    assert f"ExecStart=/opt/relay/bin/profrelay --config {config}" in unit
    assert config in files_below(tmp_path)
    rules = (prefix / "share/profrelay/monitoring/alerts.yaml").read_text()
    (page,) = set(re.findall(r"runbook_url: file://(.*)#", rules))
    assert {page, "/opt/relay/share/profrelay/monitoring/dashboard.json"} <= files_below(tmp_path)
    manual = prefix / "share/doc/profrelay"
    for name in ("CHANGELOG.md", "README.md"):
        links = re.findall(r"\]\(([^#)]+)", (manual / name).read_text())
        assert links and all((manual / link).exists() for link in links)
    make("uninstall", *where)
    assert not files_below(tmp_path)
    make("install", *where)
    Path(f"{tmp_path}{config}").write_text("edited")
    make("install", *where)
    make("uninstall", *where)
    assert files_below(tmp_path) == {config} and Path(f"{tmp_path}{config}").read_text() == "edited"


@pytest.mark.skipif(bool(VARIANT), reason="a sanitizer's build is not fortified")
def test_the_build_is_hardened():
    elf = output("readelf", "--wide", "--segments", "--dynamic", "--dyn-syms", BINARY)
    for mark in ("Flags: NOW PIE", "GNU_RELRO", "__stack_chk_fail", "printf_chk"):
        assert mark in elf
    assert re.search(r"GNU_STACK.* RW ", elf)


def test_the_man_page_has_every_flag_and_command():
    page = (ROOT / "packaging/profrelay.1").read_text().replace("\\-", "-")
    listed = re.findall(r"^  ([a-z-]+) ", run("--help").stdout, re.MULTILINE)
    assert {"--config", "check"} <= set(listed)
    assert set(listed) <= set(re.findall(r"^\.TP\n\.B[IR]? ([a-z-]+)", page, re.MULTILINE))


@pytest.mark.parametrize(
    ("line", "expected"),
    [
        ("val", "validate"),
        ("--con", "--config"),
        ("check --js", "--json"),
        ("convert a b --to pp", "pprof"),
        ("top a --type alloc_s", "alloc_space"),
        ("send a --to py", "pyroscope= pyroscope-push="),
        ("--config fi", ""),
    ],
)
def test_completion(line, expected):
    script = """. "$0"; COMP_WORDS=("$@"); COMP_CWORD=$(($# - 1))
        _profrelay "$1"; echo "${COMPREPLY[@]}" """
    completion = ROOT / "packaging/profrelay.bash"
    assert output("bash", "-c", script, completion, BINARY, *line.split()).strip() == expected


def test_the_environment_cannot_choose_an_event_backend_that_would_spin(relay):
    daemon = relay({}, env={"EVENT_NOEPOLL": "1"})
    targets = set()
    for descriptor in Path(f"/proc/{daemon.pid}/fd").iterdir():
        with contextlib.suppress(FileNotFoundError):
            targets.add(os.readlink(descriptor))
    assert "anon_inode:[eventpoll]" in targets
