"""Pods that ask by annotation to be scraped."""

import pytest

from support import Answer, wait_until
from support.delivery import reload
from support.discovery import annotations, series, wait_up
from support.mock_kubernetes import FAILED, LISTED, pod
from support.pprof import build_pprof
from support.setups import forwarding

PROFILE = Answer(body=build_pprof(["goroutine"], [("park", 3)]))


@pytest.fixture
def sink(http_sink):
    return http_sink()


@pytest.fixture
def service(http_sink):
    def started(**options):
        server = http_sink(**options)
        server.answer = PROFILE
        return server

    return started


@pytest.fixture
def config(api, sink, authority):
    def made(source=None, interval="100ms", **keys):
        keys = {"service_account_dir": str(api.folder), "filter": {"node": "n1"}, **keys}
        receiver = {
            "kubernetes_sd_configs": [source or {"role": "pod"}],
            "collection_interval": interval,
            "tls": {"ca_file": str(authority.ca_file)},
        }
        return {"receivers": {"pprof": receiver}, **forwarding(sink, {"k8s_attributes": keys})}

    return made


def asking(name, server, **keys):
    return pod(name, "127.0.0.1", annotations=annotations("goroutine", port=server.port, **keys))


def test_pods_come_and_go_on_the_processors_watch(api, relay, config, service):
    first, second, never = service(), service(), service()
    elsewhere, pending = asking("elsewhere", never), asking("pending", never)
    elsewhere["spec"]["nodeName"], pending["status"]["phase"] = "n2", "Pending"
    api.pods += [asking("a", first), elsewhere, pending, asking("off", never, scrape="false")]
    daemon = relay(config(), env=api.env)
    wait_up(daemon, first.url)
    api.emit("ADDED", asking("b", second))
    wait_up(daemon, first.url, second.url)
    api.emit("DELETED", asking("a", first))
    wait_up(daemon, second.url)
    leaving = asking("b", second)
    leaving["metadata"]["deletionTimestamp"] = "2025-01-03T00:00:00Z"
    api.emit("MODIFIED", leaving)
    wait_up(daemon)
    assert len(api.requests) == 2 and not never.attempts


def test_each_type_has_its_port_scheme_and_path(api, relay, config, service, sink, authority):
    plain, secure = service(), service(identity=authority.issue())
    wishes = {
        **annotations("cpu", port_name="debug"),
        **annotations("memory", port=plain.port, path="/own/heap?gc=1"),
        **annotations("goroutine", port=secure.port, scheme="https"),
    }
    owner, labels = ("ReplicaSet", "cart-7f9"), {"pod-template-hash": "7f9"}
    item = pod(
        "cart-7f9-x", "127.0.0.1", ("proxy", "app"), owner, labels=labels, annotations=wishes
    )
    item["spec"]["containers"][0]["ports"] = [{"name": "tls", "containerPort": secure.port}]
    item["spec"]["containers"][1]["ports"] = [{"name": "debug", "containerPort": plain.port}]
    api.pods.append(item)
    relay(config(interval="1h"), env=api.env)
    resources = sink.view(3).resources
    assert {r.path for r in plain.attempts} == {
        "/debug/pprof/profile?seconds=3599",
        "/own/heap?gc=1",
    }
    assert [r.path for r in secure.attempts] == ["/debug/pprof/goroutine"]
    assert sorted(r["k8s.container.name"] for r in resources) == ["app", "app", "proxy"]
    assert {(r["service.name"], r["k8s.pod.name"]) for r in resources} == {("cart", "cart-7f9-x")}


def test_without_a_port_the_declared_ones_are_scraped(api, relay, config, service):
    target = service()
    item = pod("a", "127.0.0.1", annotations=annotations("goroutine"))
    ports = [{"containerPort": target.port}, {"containerPort": service().port, "protocol": "UDP"}]
    item["spec"]["containers"][0]["ports"] = ports
    api.pods.append(item)
    wait_up(relay(config(), env=api.env), target.url)


def test_an_annotation_cannot_name_another_host(api, relay, config, service):
    own, other = service(), service(host="127.0.0.2")
    bad = {
        "user": {"path": f"@{other.address}/"},
        "url": {"path": other.url},
        "line": {"path": f"/ HTTP/1.1\r\nHost: {other.address}"},
        "port": {"port": f"{own.port}@{other.address}"},
        "scheme": {"scheme": f"{other.url}/#"},
        "name": {"port": "", "port_name": other.address},
    }
    for name, keys in {**bad, "slashes": {"path": f"//{other.address}/"}}.items():
        wishes = annotations("goroutine", **{"port": own.port, **keys})
        api.pods.append(pod(name, "127.0.0.1", annotations=wishes))
    api.pods[-1]["metadata"]["labels"] = {"__scheme__": f"{other.url}/#"}
    rule = {"key_regex": "(.*)", "tag_name": "$$1"}
    daemon = relay(config(extract={"labels": [rule]}), env=api.env)
    wait_until(lambda: series(daemon) == {own.url: 1, **{f"pod shop/{name}": 0 for name in bad}})
    assert daemon.metric("profrelay_scrape_left_out", reason="invalid") == len(bad)
    assert "goroutine.port must be a number" in daemon.log and not other.attempts


def test_targets_stay_while_the_api_server_fails_even_after_a_reload(api, relay, config, service):
    target = service()
    api.pods.append(asking("a", target))
    daemon = relay(config(), env=api.env)
    wait_up(daemon, target.url)
    api.token = "another"
    reload(daemon, config(pod_delete_grace_period="1m"))
    daemon.wait_log(FAILED)
    target.wait(len(target.received) + 4)
    api.pods.clear()
    api.token = "first-secret"
    daemon.wait_log(LISTED, 2)
    wait_up(daemon)


@pytest.mark.parametrize(
    ("keys", "message"),
    [
        ({"filter": {}}, "each relay would scrape every pod"),
        ({"passthrough": True}, "a pipeline must list the processor k8sattributes"),
        ({"source": {"processor": "k8sattributes/x"}}, "must list the processor k8sattributes/x"),
    ],
)
def test_it_needs_a_watch_of_one_node(api, relay, config, keys, message):
    daemon = relay(config(**keys), env=api.env, wait=False)
    daemon.wait(1)
    assert message in daemon.log


def test_one_relay_may_scrape_all_nodes(api, relay, config, service):
    target = service()
    api.pods.append(asking("a", target))
    wait_up(relay(config({"all_nodes": True}, filter={}), env=api.env), target.url)
