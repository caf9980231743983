"""Live Go services in a file, in DNS and in a real Kubernetes API. pytest does not collect this
file by itself: test_producers.py runs it in new namespaces, where only its own servers answer."""

import contextlib
import itertools
import subprocess
from collections import defaultdict

import pytest

from support import View, kubernetes, wait_until
from support.discovery import annotations, only_name_server, series, srv, write_targets
from support.environment import TOOLS, free_port
from support.setups import forwarding
from support.workloads import running

PODS = "/api/v1/namespaces/default/pods"
SOURCES = ("file", "dns", "pod")


@pytest.fixture
def world(tmp_path):
    """A name server, a cluster, and two services' ports for each source."""
    ports = {source: [free_port(), free_port()] for source in SOURCES}
    with contextlib.ExitStack() as stack:
        names = stack.enter_context(only_name_server(tmp_path))
        cluster = stack.enter_context(kubernetes.Cluster(tmp_path))
        for port in itertools.chain(*ports.values()):
            command = ["nice", TOOLS / "go-service", f"127.0.0.1:{port}"]
            stack.callback(stack.enter_context(subprocess.Popen(command)).kill)
        yield names.zone, cluster, ports


def test_services_come_and_go_while_the_others_lose_no_interval(world, relay, http_sink, tmp_path):
    zone, cluster, ports = world
    sink, file = http_sink(), tmp_path / "targets.json"

    def publish(*which):
        write_targets(file, *(f"127.0.0.1:{ports['file'][n]}" for n in which))
        zone["_pprof._tcp.shop.test"] = [srv("localhost", ports["dns"][n]) for n in which]

    def run_pod(n):
        port = ports["pod"][n]
        wishes = annotations("cpu", port=port) | annotations("goroutine", port=port)
        spec = {"nodeName": "n1", "containers": [{"name": "app", "image": "shop:1"}]}
        metadata = {"name": f"web{n}", "annotations": wishes}
        cluster.create({"apiVersion": "v1", "kind": "Pod", "metadata": metadata, "spec": spec})
        cluster.call("PATCH", f"{PODS}/web{n}/status", {"status": running(f"web{n}", "127.0.0.1")})

    def wait_for(*which):
        wanted = {ports[source][n]: 1 for source in SOURCES for n in which}
        wait_until(lambda: {int(u.split(":")[2]): up for u, up in series(daemon).items()} == wanted)

    def times():
        found = defaultdict(list)
        for view in (View(request.body) for request in sink.wait()):
            if any(kind.startswith("goroutine") for kind in view.totals):
                port = int(view.resources[0]["service.instance.id"].split(":")[1])
                found[port].append(view.profiles[0].time_unix_nano / 1e9)
        return found

    publish(0)
    run_pod(0)
    cluster.add_account(
        "r", [{"apiGroups": [""], "resources": ["pods"], "verbs": ["list", "watch"]}]
    )
    receiver = {
        "collection_interval": "2s",
        "profiles": ["cpu", "goroutines"],
        "file_sd_configs": [{"files": [str(file)]}],
        "dns_sd_configs": [{"names": ["_pprof._tcp.shop.test"], "refresh_interval": "500ms"}],
        "kubernetes_sd_configs": [{"role": "pod"}],
    }
    processor = {"service_account_dir": str(tmp_path), "filter": {"node": "n1"}}
    config = {"receivers": {"pprof": receiver}, **forwarding(sink, {"k8sattributes": processor})}
    daemon = relay(config, env=cluster.mount(tmp_path, "r"))
    wait_for(0)
    publish(0, 1)
    run_pod(1)
    wait_for(0, 1)
    publish(0)
    cluster.call("DELETE", f"{PODS}/web1")
    wait_for(0)
    wait_until(lambda: all(len(times()[ports[source][0]]) >= 4 for source in SOURCES))

    found = times()
    for kept, gone in ports.values():
        assert 0 < len(found[gone]) < len(found[kept])
        assert all(b - a < 2 * 2 - 0.5 for a, b in itertools.pairwise(found[kept]))
    assert {"web0", "web1"} <= {r.get("service.name") for r in sink.view().resources}
    assert "Cannot scrape" not in daemon.log
