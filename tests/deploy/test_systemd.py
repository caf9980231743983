"""The Debian package, installed on a Debian whose systemd has booted."""

import os
import shutil
import time
from concurrent.futures import ThreadPoolExecutor

import pytest
import yaml

from support import ROOT, Answer, HttpSink, View, build, send_http, wait_until
from support.kafka import TOPIC
from support.machines import (
    BASE,
    CAPTURE,
    VERSION,
    Machine,
    assert_capture_arrived,
    call,
    network_of,
    package,
)
from support.rdkafka import MockCluster, read_all
from support.setups import QUICK_RETRY, numbered, numbers
from support.symbols import Program, lines_of
from support.watching import arrived_before

OTLP = "127.0.0.1:4318"
CONFIG = "etc/profrelay/config.yaml"
DROP_INS = "/etc/systemd/system/profrelay.service.d"
PREVIOUS = os.environ.get("PREVIOUS_DEB")


@pytest.fixture(scope="module")
def booted(tmp_path_factory):
    root = tmp_path_factory.mktemp("machine") / "root"
    call("cp", "-a", BASE, root)
    shutil.copy(package(), root / "relay.deb")
    # The machine has no network, so the package's libraries come first.
    for name in ("hosts", "resolv.conf"):
        shutil.copy(f"/etc/{name}", root / "etc" / name)
    depends = call("dpkg-deb", "--field", package(), "Depends")
    call("chroot", root, "apt-get", "update", "-qq")
    call("chroot", root, "apt-get", "satisfy", "-y", "-qq", "--no-install-recommends", depends)
    machine = Machine(root)
    yield machine
    machine.stop()
    shutil.rmtree(root)


@pytest.fixture
def machine(booted):
    """With the package newly installed, and the test in its network."""
    booted("dpkg --install /relay.deb")
    with network_of(booted.pid):
        yield booted
    print(booted("journalctl --unit profrelay --lines 40"))
    booted("dpkg --purge profrelay; rm -rf /etc/profrelay /etc/systemd/system/profrelay.*.d")
    booted("systemctl daemon-reload")


@pytest.fixture
def backend(machine):
    sink = HttpSink()
    forward(machine, sink)
    yield sink
    sink.stop()


def forward(machine, sink):
    """Edits the installed configuration to forward there, through its disk queue."""
    config = yaml.safe_load((machine.root / CONFIG).read_text())
    queue = config["exporters"]["otlp_grpc"]["sending_queue"]
    exporter = sink.exporter(sending_queue=queue, retry_on_failure=QUICK_RETRY)
    # By name, since a lookup makes system calls of its own.
    exporter["endpoint"] = f"http://localhost:{sink.port}"
    config["exporters"]["otlp_http"] = exporter
    config["service"]["pipelines"]["profiles"]["exporters"] = ["otlp_http"]
    (machine.root / CONFIG).write_text(yaml.safe_dump(config))
    machine("systemctl reload profrelay")
    wait_until(lambda: journal(machine).count("Everything is ready") == 2, "the reload")


def example(word):
    """The manual's one example with this word. The machine's commands run as root."""
    blocks = (ROOT / "docs/deployment.md").read_text().split("```")[1::2]
    (block,) = (text for text in blocks if word in text)
    return block.partition("\n")[2].replace("sudo ", "")


def state(machine, name):
    return machine(f"systemctl show --value --property {name} profrelay")


def journal(machine, flags=""):
    """Of the present run."""
    return machine(
        f"journalctl -o cat {flags} _SYSTEMD_INVOCATION_ID={state(machine, 'InvocationID')}"
    )


def process_status(machine):
    lines = machine(f"cat /proc/{state(machine, 'MainPID')}/status").splitlines()
    return {line.split(":")[0]: line.split(":")[1].split() for line in lines}


def drop_in(machine, setting):
    machine(f"mkdir -p {DROP_INS}; printf '[Service]\\n{setting}\\n' >{DROP_INS}/test.conf")
    machine("systemctl daemon-reload; systemctl restart profrelay")


def test_lintian_finds_no_error():
    print(call("lintian", "--allow-root", "--fail-on", "error", package()))


def test_the_package_starts_a_confined_service(machine):
    assert (
        state(machine, "ActiveState") == "active" and state(machine, "UnitFileState") == "enabled"
    )
    assert machine("profrelay health && profrelay --version").endswith(VERSION)
    assert not machine("systemd-analyze verify --man=no profrelay.service profrelay.socket 2>&1")
    machine("cd /usr/share/doc/profrelay; ls CHANGELOG.md troubleshooting.md")
    assert send_http("localhost:55679", path="/", method="GET").ok
    assert "service.name" in machine(f"profrelay context {state(machine, 'MainPID')}")
    status = process_status(machine)
    assert status["Uid"][0] != "0" and status["Seccomp"] == ["2"]
    assert int(status["CapBnd"][0], 16) == 0
    print(machine("systemd-analyze security --threshold=20 profrelay").splitlines()[-1])
    wait_until(lambda: "info\tEverything is ready" in journal(machine, "--priority 6..6"))
    assert not journal(machine, "--quiet --priority warning")


def test_it_reloads_and_relays(machine, backend):
    assert send_http(OTLP, CAPTURE).ok
    assert_capture_arrived(backend.view())


def test_it_names_frames_within_its_sandbox(machine, backend, tmp_path):
    shop = Program(tmp_path)
    machine("mkdir -p -m 755 /srv/symbols")
    shutil.copy(shop.whole, machine.root / "srv/symbols")
    config = yaml.safe_load((machine.root / CONFIG).read_text())
    config["processors"]["symbolize"] = {"directories": ["/srv/symbols"]}
    config["service"]["pipelines"]["profiles"]["processors"].append("symbolize")
    (machine.root / CONFIG).write_text(yaml.safe_dump(config))
    machine("systemctl restart profrelay")
    assert send_http(OTLP, shop.request()).ok
    assert lines_of(backend.view()) == shop.truth
    assert shop.id in machine("ls /var/cache/profrelay/symbols")


def test_it_detects_its_host_within_its_sandbox(machine, backend):
    call("ip", "link", "add", "probe", "up", "type", "bridge")
    wanted = ("host.interface", "host.cpu.model.name")
    system = {"resource_attributes": {key: {"enabled": True} for key in wanted}}
    config = yaml.safe_load((machine.root / CONFIG).read_text())
    config["processors"]["resource_detection"] = {"detectors": ["system"], "system": system}
    config["service"]["pipelines"]["profiles"]["processors"].append("resource_detection")
    (machine.root / CONFIG).write_text(yaml.safe_dump(config))
    machine("systemctl restart profrelay")
    call("ip", "link", "delete", "probe")
    assert send_http(OTLP, CAPTURE).ok
    assert set(wanted) <= set(backend.view().resources[0])


def test_it_writes_to_kafka_within_its_sandbox(machine):
    cluster = MockCluster()
    cluster.create(TOPIC, 1)
    machine(f"cp /usr/share/profrelay/config/kafka-edge.yaml /{CONFIG}")
    machine(f"echo KAFKA_BROKER={cluster.address} >/etc/profrelay/environment")
    machine("systemctl restart profrelay")
    assert send_http(OTLP, CAPTURE).ok
    records = wait_until(lambda: read_all(cluster.address, TOPIC, 1))
    cluster.stop()
    assert_capture_arrived(View(*(record.value for record in records)))


def test_what_aggregate_has_stored_survives_a_kill(machine, backend):
    config = yaml.safe_load((machine.root / CONFIG).read_text())
    config["processors"]["aggregate"] = {"storage": "file_storage"}
    config["service"]["pipelines"]["profiles"]["processors"].append("aggregate")
    (machine.root / CONFIG).write_text(yaml.safe_dump(config))
    machine("systemctl restart profrelay")
    backend.answer = Answer(503)
    assert send_http(OTLP, CAPTURE).ok
    machine("systemctl kill --signal KILL profrelay; systemctl restart profrelay")
    backend.answer = Answer()
    machine("systemctl restart profrelay")
    assert backend.view().totals == View(CAPTURE).totals


def test_a_restart_sends_no_watched_file_again(machine, backend):
    machine("mkdir -m 755 /srv/profiles")
    config = yaml.safe_load((machine.root / CONFIG).read_text())
    config["receivers"]["files"] = {"include": ["/srv/profiles"]}
    config["service"]["pipelines"]["profiles"]["receivers"].append("files")
    (machine.root / CONFIG).write_text(yaml.safe_dump(config))
    for number in (0, 1):
        machine("systemctl restart profrelay")
        assert arrived_before(number, machine.root / "srv/profiles", backend) == [0] * number
    assert "/var/lib/profrelay/files/" in journal(machine)
    assert not journal(machine, "--quiet --priority warning")


def test_a_wrong_configuration_fails_the_reload_and_changes_nothing(machine, backend):
    pid = state(machine, "MainPID")
    machine(f"echo 'recievers: {{}}' >>/{CONFIG}; ! systemctl reload profrelay")
    wait_until(lambda: "recievers" in machine("journalctl --unit profrelay --priority err"))
    assert send_http(OTLP, CAPTURE).ok and backend.wait()
    assert (state(machine, "MainPID"), state(machine, "ActiveState")) == (pid, "active")


def test_a_missing_file_fails_the_reload(machine, backend):
    config = yaml.safe_load((machine.root / CONFIG).read_text())
    config["extensions"]["bearertokenauth"] = {"filename": "/srv/no-token"}
    config["service"]["extensions"].append("bearertokenauth")
    (machine.root / CONFIG).write_text(yaml.safe_dump(config))
    assert machine("systemctl reload profrelay || echo failed") == "failed"
    wait_until(lambda: "no-token" in machine("journalctl --unit profrelay --priority err"))


def test_a_busy_port_at_a_reload_shows_in_the_status(machine, backend):
    machine(f"sed -i s/localhost:4317/{backend.address}/ /{CONFIG}; systemctl reload profrelay")
    wait_until(lambda: "reload failed" in state(machine, "StatusText"))
    assert send_http("127.0.0.1:4317", CAPTURE).ok


def test_secrets_come_from_files_that_only_root_reads(machine, backend):
    machine("umask 077; echo KEY=one >/etc/profrelay/environment; echo two >/etc/profrelay/token")
    config = yaml.safe_load((machine.root / CONFIG).read_text())
    config["extensions"]["bearertokenauth"] = {"filename": "${env:CREDENTIALS_DIRECTORY}/token"}
    config["service"]["extensions"].append("bearertokenauth")
    keys = {"headers": {"key": "${env:KEY}"}, "auth": {"authenticator": "bearertokenauth"}}
    config["exporters"]["otlp_http"].update(keys)
    (machine.root / CONFIG).write_text(yaml.safe_dump(config))
    drop_in(machine, "LoadCredential=token:/etc/profrelay/token")
    machine("systemctl reload profrelay")
    assert send_http(OTLP, CAPTURE).ok
    headers = backend.wait()[0].headers
    assert (headers["key"], headers["authorization"]) == ("one", "Bearer two")


def test_the_watchdog_restarts_a_stopped_relay_and_the_queue_survives(machine, backend):
    drop_in(machine, "WatchdogSec=3")
    backend.answer = Answer(503)
    assert all(send_http(OTLP, numbered(number)).ok for number in range(5))
    machine("sleep 4")
    assert state(machine, "NRestarts") == "0"
    machine(f"kill -STOP {state(machine, 'MainPID')}")
    wait_until(
        lambda: state(machine, "NRestarts") == "1" and state(machine, "SubState") == "running"
    )
    assert "Watchdog timeout" in machine("journalctl --unit profrelay")
    backend.answer = Answer()
    backend.wait(5)
    assert sorted(numbers(backend)) == list(range(5))


@pytest.mark.parametrize("command", ["systemctl restart profrelay", "dpkg --install /relay.deb"])
def test_the_queue_survives_a_restart_and_an_upgrade(command, machine, backend):
    pid = state(machine, "MainPID")
    backend.answer = Answer(503)
    assert send_http(OTLP, CAPTURE).ok
    machine(command)
    assert state(machine, "MainPID") not in (pid, "0")
    backend.answer = Answer()
    assert_capture_arrived(backend.view())


@pytest.mark.skipif(not PREVIOUS, reason="PREVIOUS_DEB names no package of an earlier release")
def test_an_upgrade_delivers_what_the_earlier_release_queued(machine):
    shutil.copy(PREVIOUS, machine.root / "previous.deb")
    machine("dpkg --purge profrelay; dpkg --install /previous.deb")
    assert not machine("profrelay --version").endswith(VERSION)
    backend = HttpSink()
    backend.answer = Answer(503)
    forward(machine, backend)
    assert all(send_http(OTLP, CAPTURE).ok for _ in range(20))
    machine("apt-get install -y -o Dpkg::Options::=--force-confold /relay.deb")
    wait_until(lambda: backend.attempts[-1].headers["user-agent"] == f"profrelay/{VERSION}")
    assert send_http(OTLP, CAPTURE).ok
    backend.answer = Answer()
    backend.wait(21)
    machine("systemctl stop profrelay")
    backend.stop()
    print(backend.view().totals)
    assert backend.view().totals == View(*[CAPTURE] * 21).totals


def test_with_the_socket_a_restart_or_an_upgrade_refuses_nothing(machine, backend):
    machine(example("profrelay.socket"))
    sent = 0
    with ThreadPoolExecutor() as pool:
        restarts = "for n in 1 2 3; do systemctl restart profrelay; done; dpkg --install /relay.deb"
        restarting = pool.submit(machine, restarts)
        while not restarting.done():
            assert send_http(OTLP, numbered(sent)).ok
            sent += 1
        restarting.result()
    wait_until(lambda: set(numbers(backend)) == set(range(sent)), "every request")
    print(f"{sent} requests, {len(backend.received) - sent} twice")


def test_the_socket_decides_the_interface(machine):
    folder = machine.root / "etc/systemd/system/profrelay.socket.d"
    folder.mkdir()
    (folder / "override.conf").write_text(example("[Socket]"))
    with pytest.raises(ConnectionRefusedError):
        send_http("127.0.0.2:4318", CAPTURE)
    machine("systemctl daemon-reload; systemctl stop profrelay; systemctl restart profrelay.socket")
    assert send_http("127.0.0.2:4318", CAPTURE).ok


def test_a_purge_leaves_nothing(machine, backend):
    machine("systemctl stop profrelay; systemctl enable --now profrelay.socket")
    assert send_http(OTLP, CAPTURE).ok
    machine("dpkg --purge profrelay")
    assert not machine("find /etc /usr /var/lib -name '*profrelay*'")
    with pytest.raises(ConnectionRefusedError):
        send_http(OTLP, CAPTURE)


def commands_in_the_drop_in():
    lines = (ROOT / "systemd/process-context.conf").read_text().splitlines()
    return "\n".join(line[1:] for line in lines if line.startswith("#   "))


@pytest.mark.parametrize(
    "commands", [example("process-context.conf"), commands_in_the_drop_in()], ids=["manual", "file"]
)
def test_only_the_drop_in_opens_another_users_context(commands, machine, backend):
    config = yaml.safe_load((machine.root / CONFIG).read_text())
    config["receivers"]["otlp"]["local_senders"] = True
    config["processors"]["process_context"] = {}
    config["service"]["pipelines"]["profiles"]["processors"].insert(0, "process_context")
    (machine.root / CONFIG).write_text(yaml.safe_dump(config))
    machine("systemctl restart profrelay")
    # A second relay serves as a program that publishes its context.
    machine(
        "systemd-run --unit=other --uid=nobody --service-type=notify"
        " --setenv=OTEL_RESOURCE_ATTRIBUTES=team=cart profrelay --listen 127.0.0.1:5000"
    )
    pid = int(machine("systemctl show --value --property MainPID other"))

    def team():
        backend.received.clear()
        request = build({"attributes": {"process.pid": pid}}, time_unix_nano=time.time_ns())
        assert send_http(OTLP, request).ok
        return backend.view().resources[0].get("team")

    assert team() is None
    machine(commands)
    assert team() == "cart"
    machine("systemctl stop other")
    assert int(process_status(machine)["CapEff"][0], 16) == 1 << 19
    machine("systemd-analyze security --threshold=20 profrelay")
