"""`k8sattributes`: following the pods through lists, watches, outages and reloads."""

import signal
from concurrent.futures import ThreadPoolExecutor

import pytest

from support import address, build, send_grpc, wait_until
from support.delivery import reload
from support.mock_kubernetes import HELM_PRESET, POD, inside, pod
from support.page import Page


def test_filters_go_to_the_server_and_exclusions_stay_unknown(start, api):
    labels = [
        {"key": "a/b", "value": "1"},
        {"key": "c", "value": "&2", "op": "not-equals"},
        {"key": "d", "op": "exists"},
        {"key": "e", "op": "does-not-exist"},
    ]
    fields = [{"key": "status.phase", "value": "Failed", "op": "not-equals"}]
    selection = {"namespace": "shop", "node": "n2", "labels": labels, "fields": fields}
    probe = start(pod("a"), pod("agent-1"), filter=selection, exclude={"pods": [{"name": "^ag"}]})
    assert [r.get(POD) for r in probe.resources(inside("a"), inside("agent-1"))] == ["a", None]
    wait_until(lambda: api.watch)
    assert [(r["path"], r["fieldSelector"], r["labelSelector"]) for r in api.requests] == 2 * [
        (
            "/api/v1/namespaces/shop/pods",
            "status.phase!=Failed,spec.nodeName=n2",
            "a/b=1,c!=&2,d,!e",
        )
    ]


def test_a_list_in_pages_starts_over_when_it_expires(start, api):
    api.expire_page = True
    names = [f"p{n}" for n in range(250)]
    probe = start(*map(pod, names))
    assert [resource[POD] for resource in probe.resources(*map(inside, names))] == names
    assert [r.get("continue") for r in api.requests[:5]] == [None, "100", None, "100", "200"]


def test_pages_shrink_until_they_fit(start, api):
    probe = start(*(pod(f"p{n}", annotations={"big": "x" * 600_000}) for n in range(30)))
    assert probe.resource(inside("p29"))[POD] == "p29" and api.requests[1]["limit"] == "25"


def test_a_watch_resumes_where_it_ended(start, api):
    probe = start()
    api.emit("ADDED", pod("a"))
    probe.wait(inside("a"), POD, "a")
    api.emit("BOOKMARK", {"metadata": {}})
    api.end_watch()
    api.emit("ADDED", pod("b"))
    probe.wait(inside("b"), POD, "b")
    assert [r.get("resourceVersion") for r in api.requests] == ["0", "1", "3"]


@pytest.mark.parametrize(
    ("last", "script", "failures"),
    [
        ({"type": "ERROR", "object": {"code": 410, "message": "too old"}}, [], 0),
        (None, [(410, {"message": "too old"})], 0),
        ({"type": "ERROR", "object": {"code": 500}}, [], 1),
        (b'{"type": "ADD', [], 1),
        (b"[1]", [(200, b"<html>"), (200, {"kind": "Status"})], 3),
        (b" " * 5_000_000, [], 1),
    ],
    ids=["expired", "expired at once", "error", "cut", "nonsense", "huge"],
)
def test_a_watch_that_cannot_go_on_leads_to_a_new_list(start, api, last, script, failures):
    probe = start(pod("old"), pod("kept"), pod_delete_grace_period="0s")
    wait_until(lambda: api.watch)
    api.pods, api.script = [pod("kept"), pod("new")], list(script)
    api.end_watch(last)
    probe.wait(inside("new"), POD, "new")
    probe.wait(inside("old"), POD, None)
    assert probe.resource(inside("kept"))[POD] == "kept"
    assert probe.daemon.metric("profrelay_k8s_api_failures_total") == failures


def test_a_misshapen_pod_costs_only_itself(start):
    odd = {"metadata": {"uid": "u", "labels": [1]}, "spec": {"containers": [3]}, "status": "x"}
    probe = start({"metadata": {}}, 5, odd, pod("a"), **HELM_PRESET)
    assert probe.resource(inside("a"))[POD] == "a"
    assert probe.daemon.metric("profrelay_k8s_left_out_total", what="pod") == 2


def test_a_deleted_pod_stays_for_its_grace_period(start, api):
    probe = start(pod("a"))
    last = {**pod("a", deletionTimestamp="2025-01-03T00:00:00Z"), "status": {"phase": "Failed"}}
    api.emit("MODIFIED", last)
    api.emit("DELETED", last)
    api.emit("ADDED", pod("marker"))
    probe.wait(inside("marker"), POD, "marker")
    wait_until(lambda: probe.daemon.metric("profrelay_k8s_pods") == 2)
    assert probe.resource(inside("a"))[POD] == "a"


def test_a_deleted_pod_goes_after_its_grace_period(start, api):
    probe = start(pod("a"), pod_delete_grace_period="100ms")
    api.emit("DELETED", pod("a"))
    probe.wait(inside("a"), POD, None)
    assert probe.daemon.metric("profrelay_k8s_lookups_total", result="miss") > 0
    assert probe.daemon.metric("profrelay_k8s_pods") == 0


def test_an_address_belongs_to_its_latest_pod(start, api):
    done = pod("done")
    done["status"]["phase"] = "Succeeded"
    young = pod("young", creationTimestamp="2025-02-01T00:00:00Z")
    probe = start(young, done)
    address = {"k8s.pod.ip": "10.1.0.1"}
    assert probe.resource(address)[POD] == "young"
    api.emit("DELETED", young)
    api.emit("MODIFIED", done)
    api.emit("ADDED", pod("marker", "10.1.0.2"))
    probe.wait(inside("marker"), POD, "marker")
    assert probe.resource(address)[POD] == "young"
    api.emit("ADDED", pod("next"))
    probe.wait(address, POD, "next")


def test_known_pods_outlast_an_outage_and_a_reload(start, api):
    probe = start(pod("a"))
    wait_until(lambda: probe.daemon.metric("profrelay_k8s_watching") == 1)
    api.script = [(503, b"away")] * 1000
    api.end_watch()
    wait_until(lambda: probe.daemon.metric("profrelay_k8s_watching") == 0)
    probe.daemon.signal(signal.SIGHUP)
    probe.daemon.wait_log("Everything is ready", 2)
    assert probe.resource(inside("a"))[POD] == "a"
    api.pods.append(pod("b"))
    api.script = []
    probe.wait(inside("b"), POD, "b")


def test_a_reload_with_other_keys_keeps_nothing_of_the_old(start):
    probe = start(pod("a"))
    probe.config["processors"]["k8s_attributes"]["extract"] = {"metadata": ["k8s.node.name"]}
    probe.daemon.configure(probe.config)
    probe.daemon.signal(signal.SIGHUP)
    assert POD not in probe.wait(inside("a"), POD, None)
    assert POD not in probe.wait(inside("a"), "k8s.node.name", "n1")


def test_a_silent_server_delays_no_profile_and_no_shutdown(start, api):
    api.serving.clear()
    probe = start(pod("a"), until="Everything is ready")
    wait_until(lambda: api.requests)
    assert probe.resource(inside("a")) == inside("a")
    assert probe.daemon.metric("profrelay_k8s_lookups_total", result="miss") == 1
    probe.daemon.stop()


def test_lookups_on_many_workers_agree_while_the_pod_changes(start, api):
    def version(n):
        return pod("a", labels={"first": str(n), "second": str(n)})

    probe = start(version(0), extract={"labels": [{"key_regex": "(.*)", "tag_name": "$$1"}]})
    request = build(resource=inside("a"))
    with ThreadPoolExecutor(4) as senders:
        replies = [senders.submit(send_grpc, probe.daemon.grpc, request) for _ in range(100)]
        for n, reply in enumerate(replies):
            api.emit("MODIFIED", version(n))
            assert reply.result().ok
    resources = probe.sink.view(len(replies)).resources
    assert len(resources) == len(replies) and all(r["first"] == r["second"] for r in resources)


def test_a_processor_that_a_reload_removes_leaves_no_gauge(start):
    probe = start(pod("a"))
    wait_until(lambda: probe.daemon.metric("profrelay_k8s_watching") == 1)
    reload(probe.daemon, {})
    wait_until(lambda: "profrelay_k8s_watching" not in probe.daemon.metrics().text)
    assert "profrelay_k8s_pods" not in probe.daemon.metrics().text


def test_the_status_page_shows_an_outage_while_it_lasts(relay, api):
    keys, endpoint = {"service_account_dir": str(api.folder)}, address()
    api.script = [(503, b"away")] * 1000
    config = {
        "processors": {"k8sattributes": keys},
        "extensions": {"status_page": {"endpoint": endpoint}},
    }
    page = Page(relay(config, env=api.env), endpoint)
    [fault] = wait_until(lambda: page.status()["faults"])
    assert fault["component"] == "k8sattributes" and "503" in fault["message"]
    api.script = []
    wait_until(lambda: not page.status()["faults"])
