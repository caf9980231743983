"""The image, built by buildah and run by podman."""

from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest

from support import DATA, ROOT, Answer, HttpSink, View, send_http, shipped, wait_until
from support.kafka import TOPIC
from support.machines import BASE, CAPTURE, Podman, assert_capture_arrived, call, network_of
from support.rdkafka import MockCluster, read_all
from support.symbols import Program, lines_of
from support.watching import arrived_before

CONFINED = ("--network=none", "--read-only", "--read-only-tmpfs=false", "--cap-drop=all")
BACKEND_PORT = 4040

# A listener on localhost does not take this address.
ELSEWHERE = "127.0.0.2"


@pytest.fixture(scope="module")
def podman(tmp_path_factory):
    """The tests' own small Debian stands in for the official image."""
    folder = tmp_path_factory.mktemp("podman")
    podman = Podman(folder)
    try:
        call("tar", "-C", BASE, "-cf", folder / "base.tar", ".")
        podman("import", folder / "base.tar", "docker.io/library/debian:bookworm-slim")
        (folder / "base.tar").unlink()
        podman.build("-f", ROOT / "docker/Dockerfile", "-t", shipped.IMAGE, ROOT)
        yield podman
    finally:
        podman.stop()


def start(podman, *flags, args=()):
    container = podman.run(*CONFINED, *flags, shipped.IMAGE, *args)
    wait_until(lambda: "Everything is ready" in podman.log(container), "the relay")
    return container, int(podman("inspect", "-f", "{{.State.Pid}}", container))


def exit_code(podman, container):
    podman("stop", container)
    return int(podman("inspect", "-f", "{{.State.ExitCode}}", container))


def test_the_image_is_small(podman, tmp_path):
    size = int(podman("image", "inspect", "-f", "{{.Size}}", shipped.IMAGE))
    podman("save", "-o", tmp_path / "image.tar", shipped.IMAGE)
    call("gzip", tmp_path / "image.tar")
    print(f"{size / 1e6:.1f} MB, {(tmp_path / 'image.tar.gz').stat().st_size / 1e6:.1f} MB as gzip")
    assert size < 25e6


def test_it_relays_unprivileged_is_healthy_and_drains_on_sigterm(podman):
    container, pid = start(podman, f"--env=PROFRELAY_TO=http://localhost:{BACKEND_PORT}")
    status = Path(f"/proc/{pid}/status").read_text()
    assert "Uid:\t65532" in status and f"CapBnd:\t{0:016}" in status
    assert f"NSpid:\t{pid}\t1\n" in status
    podman("healthcheck", "run", container)
    assert podman("inspect", "-f", "{{.State.Health.Status}}", container) == "healthy"
    with network_of(pid):
        backend = HttpSink(BACKEND_PORT)
        assert send_http(f"{ELSEWHERE}:8888", path="/metrics", method="GET").ok
        assert send_http(f"{ELSEWHERE}:4318", CAPTURE).ok
        assert send_http(f"{ELSEWHERE}:4317", CAPTURE).ok
    assert exit_code(podman, container) == 0 and "Shutdown complete" in podman.log(container)
    backend.stop()
    assert len(backend.received) == 2
    backend.received.pop()
    assert_capture_arrived(backend.view())


def test_it_names_frames(podman, tmp_path):
    shop = Program(tmp_path / "shop")
    volumes = [f"--volume={shop.whole.parent}:/symbols:ro", "--volume=cache:/var/cache/profrelay"]
    flags = ["--symbols=/symbols", f"--to=http://localhost:{BACKEND_PORT}"]
    container, pid = start(podman, *volumes, args=flags)
    with network_of(pid):
        backend = HttpSink(BACKEND_PORT)
        assert send_http(f"{ELSEWHERE}:4318", shop.request()).ok
    assert exit_code(podman, container) == 0
    backend.stop()
    assert lines_of(backend.view()) == shop.truth


def test_it_writes_to_kafka(podman, tmp_path):
    """The broker's port is known only once the container's network is there."""
    config = tmp_path / "config.yaml"
    config.write_text(edge := (ROOT / "config/kafka-edge.yaml").read_text())
    volumes = [f"--volume={config}:/config.yaml:ro", "--volume=kafka:/var/lib/profrelay"]
    container, pid = start(podman, *volumes, args=["--config", "/config.yaml"])
    with network_of(pid):
        cluster = MockCluster()
        cluster.create(TOPIC, 1)
        assert send_http("127.0.0.1:4318", CAPTURE).ok
        config.write_text(edge.replace("localhost:9092", cluster.address))
        podman("kill", "--signal=HUP", container)
        records = wait_until(lambda: read_all(cluster.address, TOPIC, 1))
        cluster.stop()
    assert exit_code(podman, container) == 0
    assert_capture_arrived(View(*(record.value for record in records)))


def test_the_status_page_is_opened_on_request(podman):
    page = f"{ELSEWHERE}:55679"
    container, pid = start(podman)
    with network_of(pid), pytest.raises(ConnectionRefusedError):
        send_http(page, path="/", method="GET")
    assert exit_code(podman, container) == 0
    container, pid = start(podman, args=["--set", "extensions.status_page.endpoint=0.0.0.0:55679"])
    with network_of(pid):
        assert send_http(page, path="/", method="GET", headers={"host": "localhost:55679"}).ok
    assert exit_code(podman, container) == 0


def test_it_trusts_the_authorities_in_its_bundle(podman, authority):
    Path(authority.ca_file).chmod(0o644)
    bundle = f"--volume={authority.ca_file}:/etc/ssl/certs/ca-certificates.crt:ro"
    container, pid = start(podman, bundle, args=["--to", f"https://localhost:{BACKEND_PORT}"])
    with network_of(pid):
        backend = HttpSink(BACKEND_PORT, authority.issue())
        assert send_http("127.0.0.1:4318", CAPTURE).ok
    assert_capture_arrived(backend.view())
    backend.stop()
    assert exit_code(podman, container) == 0


def test_a_volume_keeps_the_queue_for_the_next_container(podman):
    config = f"--volume={ROOT}/config/pyroscope.yaml:/etc/profrelay/config.yaml:ro"
    for answer in (Answer(503), Answer()):
        flags = (config, "--volume=queue:/var/lib/profrelay")
        container, pid = start(podman, *flags, args=["--config", "/etc/profrelay/config.yaml"])
        with network_of(pid):
            backend = HttpSink(BACKEND_PORT)
            backend.answer = answer
            assert backend.wait() if answer.ok else send_http("127.0.0.1:4318", CAPTURE).ok
        assert exit_code(podman, container) == 0
        backend.stop()


def test_a_volume_keeps_the_state_of_watched_files(podman, tmp_path):
    tmp_path.chmod(0o755)
    watched = f"--volume={tmp_path}:/profiles:ro"
    args = ["--watch", "/profiles", "--to", f"http://localhost:{BACKEND_PORT}"]
    container, _ = start(podman, watched, args=args)
    assert "Cannot keep a state" in podman.log(container) and exit_code(podman, container) == 0
    for number in (1, 2):
        container, pid = start(podman, watched, "--volume=state:/var/lib/profrelay", args=args)
        with network_of(pid):
            backend = HttpSink(BACKEND_PORT)
        assert arrived_before(number, tmp_path, backend) == []
        assert exit_code(podman, container) == 0
        backend.stop()


def test_the_workers_follow_the_cpu_limit(podman):
    """A worker is started when a request finds all others busy."""
    heavy = (DATA / "collector-0.165-links.json").read_bytes() + b" " * 2**22

    def send(_):
        return send_http("127.0.0.1:4318", heavy, headers={"content-type": "application/json"}).ok

    def workers(*flags):
        container, pid = start(podman, *flags)
        with network_of(pid), ThreadPoolExecutor(16) as pool:
            assert all(pool.map(send, range(200)))
        names = [file.read_text() for file in Path(f"/proc/{pid}/task").glob("*/comm")]
        assert exit_code(podman, container) == 0
        return sum(name.startswith("worker") for name in names)

    assert workers("--cpus=0.9") == 1
    assert workers() >= min(2, int(call("nproc")))


@pytest.mark.parametrize("name", ["profrelay-gateway", "shop"])
def test_a_manifests_container_starts_and_answers_its_probe(name, podman):
    launch = shipped.workloads()[name]
    env = [f"--env={key}={value}" for key, value in launch.env.items()]
    container, pid = start(podman, *env, args=launch.args)
    with network_of(pid):
        assert send_http(f"{ELSEWHERE}:13133", path="/", method="GET").ok
    assert exit_code(podman, container) == 0


def test_the_compose_files_relay_scrapes_its_application(podman):
    launch = shipped.compose_relay()
    flags = [f"--env={key}={value}" for key, value in launch.env.items()]
    args = [*launch.args, "--set", "receivers.pprof.collection_interval=2s"]
    container, pid = start(podman, *flags, "--add-host=pyroscope:127.0.0.1", args=args)
    with network_of(pid):
        backend, application = HttpSink(BACKEND_PORT), HttpSink(9090)
    application.answer = Answer(body=(DATA / "go-cpu.pprof").read_bytes())
    assert backend.view().resources[0]["service.name"] == "app"
    assert exit_code(podman, container) == 0
    backend.stop()
    application.stop()
