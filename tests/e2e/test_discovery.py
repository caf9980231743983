"""The `pprof` receiver's targets from files, HTTP and DNS."""

import json
import threading

import pytest

from support import Answer, View, run, send_http, wait_until
from support.delivery import reload
from support.discovery import FAILING, run_isolated, series, wait_up, write_targets
from support.environment import address
from support.pprof import build_pprof
from support.setups import forwarding

GOROUTINES = Answer(body=build_pprof(["goroutine"], [("park", 3)]))
LEFT_OUT = "profrelay_scrape_left_out"
FAILING_SOURCES = "profrelay_discovery_failing_sources"


@pytest.fixture
def sink(http_sink):
    return http_sink()


@pytest.fixture
def service(http_sink):
    def started(**options):
        server = http_sink(**options)
        server.answer = GOROUTINES
        return server

    return started


@pytest.fixture
def file(tmp_path):
    return tmp_path / "targets.json"


@pytest.fixture
def config(sink, file):
    def made(*files, **keys):
        if "http_sd_configs" not in keys:
            patterns = list(map(str, files or [file]))
            keys["file_sd_configs"] = [{"files": patterns, "refresh_interval": "100ms"}]
        keys = {"profiles": ["goroutines"], "collection_interval": "100ms", **keys}
        return {"receivers": {"pprof": keys}, **forwarding(sink)}

    return made


def groups(*addresses, **labels):
    return Answer(body=json.dumps([{"targets": addresses, "labels": labels}]).encode())


def test_targets_come_and_go_with_their_series_and_rows(relay, config, service, file):
    first, second, page = service(), service(), address()
    daemon = relay({**config(), "extensions": {"status_page": {"endpoint": page}}})
    daemon.wait_log("There is no file of targets")
    write_targets(file, first.address)
    wait_up(daemon, first.url)
    write_targets(file, first.address, second.address, first.address)
    wait_up(daemon, first.url, second.url)
    write_targets(file, second.address)
    wait_up(daemon, second.url)
    status = json.loads(send_http(page, path="/api/status", method="GET").message)
    assert [row["target"] for row in status["scrape_targets"]] == [second.url]

    second.wait(len(second.received) + 1)
    asked = len(first.attempts)
    second.wait(len(second.received) + 2)
    assert len(first.attempts) == asked
    assert len({request.peer for request in second.attempts}) == 1
    file.unlink()
    wait_up(daemon)


def test_labels_become_attributes_or_settings(relay, config, service, sink, tmp_path, authority):
    secure = service(identity=authority.issue())
    (tmp_path / "a.yml").write_bytes(
        f"""\ufeff- targets: ["{secure.address}"]
  labels:
    service_name: cart
    env: prod
    shard: 7
    empty: ""
    __meta_x: y
    __scheme__: https
    __profile_path_prefix__: /app
    __profiles__: goroutines
    __pages__: /debug/pprof/threadcreate
""".replace("\n", "\r\n").encode()
    )
    keys = {"resource": {"env": "any", "team": "a"}, "tls": {"ca_file": str(authority.ca_file)}}
    relay(config(tmp_path / "*.yml", profiles=["cpu"], collection_interval="1h", **keys))
    resource = sink.view(2).resources[0]
    assert resource.pop("service.instance.id").endswith(f":{secure.port}/app")
    assert resource == {
        "service.name": "cart",
        "service_name": "cart",
        "env": "prod",
        "shard": "7",
        "team": "a",
    }
    assert {request.path for request in secure.attempts} == {
        "/app/debug/pprof/goroutine",
        "/app/debug/pprof/threadcreate",
    }


def test_new_labels_and_a_reload_keep_a_recording(relay, config, service, sink, file):
    target, release = service(), threading.Event()
    target.answer = Answer(body=build_pprof(["cpu"], [("hot", 5)]), hold=release)
    marker = address()
    settings = config(profiles=["cpu"], collection_interval="1h")
    write_targets(file, target.address, version="1")
    daemon = relay(settings)
    wait_until(lambda: target.attempts)
    write_targets(file, target.address, marker, version="2")
    daemon.wait_log(marker)
    file.write_text("[{")
    daemon.wait_log(FAILING)
    reload(daemon, settings)
    release.set()
    assert sink.view().resources[0]["version"] == "2"
    assert len(target.attempts) == 1


def test_allocations_add_up_while_labels_and_neighbours_change(relay, config, service, sink, file):
    target = service()

    def answer(_):
        count = len(target.attempts)
        stacks = [("idle", 2**55), ("a", 2**35 + count), ("small", 1)]
        return Answer(body=build_pprof(["alloc_space"], stacks, time=count, vdso=4096))

    target.answer = answer
    write_targets(file, target.address)
    daemon = relay(config(profiles=["allocations"]))
    for version in "123":
        write_targets(file, address(), target.address, version=version)
        wait_until(lambda: any(r.get("version") == version for r in sink.view().resources))  # noqa: B023
    daemon.stop()
    profiles = sink.view().profiles
    assert sink.view().leaves() == {
        "a": max(p.time_unix_nano + p.duration_nano for p in profiles) - 1
    }


def test_a_bad_file_keeps_its_list_and_costs_no_other(relay, config, service, file, tmp_path):
    kept, added = service(), service()
    write_targets(file, kept.address)
    daemon = relay(config(tmp_path / "*.json"))
    wait_up(daemon, kept.url)
    for text, message in [
        ("", "[] is the empty one"),
        ('[{"target": []}]', "group 1: expected only the keys"),
        ('[{"targets": [], "labels": {"a": 1}}]', "is not a string"),
        ('[{"targets": "a:1"}]', "must be a list"),
        (" " * (8 * 2**20 + 1), "larger than the limit of 8 MiB"),
    ]:
        file.write_text(text)
        assert str(file) in daemon.wait_log(message)
    write_targets(tmp_path / "other.json", added.address)
    wait_up(daemon, kept.url, added.url)
    assert daemon.metric(FAILING_SOURCES, mechanism="file") == 1
    file.write_text("[]")
    wait_up(daemon, added.url)
    assert daemon.metric(FAILING_SOURCES) == 0


def test_half_of_a_yaml_file_is_not_taken_for_the_whole(relay, config, service, tmp_path):
    first, second, file = service(), service(), tmp_path / "targets.yaml"
    lines = ["- targets:\n", f"  - {first.address}\n", f"  - {second.address}\n"]
    file.write_text("".join(lines))
    daemon = relay(config(file))
    wait_up(daemon, first.url, second.url)
    with file.open("w") as writer:
        print(*lines[:2], sep="", end="", file=writer, flush=True)
        daemon.wait_log("it is open for writing")
        writer.write(lines[2])
    daemon.wait_log("works again")
    assert "A target is gone" not in daemon.log


def test_bad_targets_and_those_beyond_the_limit_are_shown(relay, config, service, file):
    good = service()
    write_targets(file, "ann:hush@no such host", good.address)
    daemon = relay(config(target_limit=2))
    wait_until(lambda: series(daemon) == {"no such host": 0, good.url: 1})
    assert daemon.metric(LEFT_OUT, reason="invalid") == 1
    assert "hush" not in daemon.log

    write_targets(file, *(f"{good.address}/{n}" for n in range(150)), good.address)
    wait_until(lambda: daemon.metric(LEFT_OUT, reason="limit") == 149)
    wait_until(lambda: daemon.metric("profrelay_scrape_up") == 2)
    assert series(daemon)[good.url] == 1 and series(daemon, LEFT_OUT)["<other>"] == 49
    write_targets(file, good.address)
    wait_up(daemon, good.url)
    assert series(daemon, LEFT_OUT) == {}


def test_a_target_that_is_listed_wrongly_and_then_rightly_has_one_series(
    relay, config, service, file
):
    target = service()
    wrong = {"targets": [target.address], "labels": {"__profiles__": "none"}}
    file.write_text(json.dumps([wrong, {"targets": [target.address]}]))
    daemon = relay(config())
    wait_up(daemon, target.url)
    assert daemon.metrics().text.count(target.url) == 1


def test_targets_that_are_gone_use_up_no_series(relay, config, file):
    closed = address()
    daemon = relay(config(collection_interval="200ms"))
    for turn in range(3):
        urls = {f"http://{closed}/{turn}/{n}" for n in range(400)}
        write_targets(file, *urls)
        wait_until(lambda: set(series(daemon)) == urls)  # noqa: B023


def test_http_keeps_its_list_through_failures_and_a_reload(relay, config, service, http_sink):
    first, second, registry = service(), service(), http_sink()
    registry.answer = groups(first.address)
    source = {"url": f"{registry.url}/sd?key=hush", "refresh_interval": "100ms"}
    settings = config(http_sd_configs=[source])
    daemon = relay(settings)
    wait_up(daemon, first.url)
    registry.answer = Answer(503)
    daemon.wait_log("HTTP 503")
    reload(daemon, settings)
    registry.answer = Answer(body=b"<html>")
    wait_until(lambda: daemon.log.count(FAILING) >= 2 and daemon.metric(FAILING_SOURCES) == 1)
    first.wait(len(first.received) + 2)
    registry.answer = groups(second.address)
    wait_up(daemon, second.url)
    assert registry.attempts[0].headers["x-prometheus-refresh-interval-seconds"] == "0.1"
    assert "hush" not in daemon.log


@pytest.mark.parametrize("kind", ["basic_auth", "authorization"])
def test_http_takes_prometheus_keys(relay, config, http_sink, authority, tmp_path, kind):
    registry, secret = http_sink(identity=authority.issue()), tmp_path / "secret"
    secret.write_text("hush\n")
    keys, header = {
        "basic_auth": ({"username": "ann", "password": "hush"}, "Basic YW5uOmh1c2g="),
        "authorization": ({"credentials_file": str(secret)}, "Bearer hush"),
    }[kind]
    source = {"url": registry.url, kind: keys, "tls_config": {"ca_file": str(authority.ca_file)}}
    relay(config(http_sd_configs=[source]))
    assert registry.wait()[0].headers["authorization"] == header


def test_dns_in_a_network_of_its_own():
    run_isolated("tests/e2e/isolated_dns.py")


def test_further_pages(relay, service, sink):
    target = service()
    pages = {
        "/debug/fgprof?seconds=3599": build_pprof(["samples", "time"], [("wait", 2, 20)]),
        "/debug/pprof/delta_mutex": build_pprof(["delay"], [("lock", 9)]),
        "/own?a=b": build_pprof(["files"], [("open", 4)]),
    }
    target.answer = lambda request: Answer(body=pages[request.path])
    listed = {"endpoint": target.url, "profiles": ["fgprof"], "pages": list(pages)[1:]}
    keys = {"targets": [listed], "collection_interval": "1h"}
    relay({"receivers": {"pprof": keys}, **forwarding(sink)})
    totals = View(*(request.body for request in sink.wait(3))).totals
    assert totals == {"wall/bytes": 20, "mutex_delay/bytes": 9, "files/bytes": 4}


@pytest.mark.parametrize(
    ("keys", "message"),
    [
        ("file_sd_configs: [{files: [targets/*]}]", "must end in .json"),
        ("dns_sd_configs: [{names: [a.test], type: A}]", "needs a `port`"),
        ("dns_sd_configs: [{names: ['a.test:80']}]", "is not a DNS name"),
        ("http_sd_configs: [{url: 'localhost:1'}]", "must start with http"),
        ("http_sd_configs: [{url: 'http://localhost:1', refresh_interval: 0s}]", "from 100ms"),
        ("targets: [{endpoint: 'http://localhost:1', pages: [fgprof]}]", "starts with a slash"),
    ],
)
def test_bad_settings_are_named(keys, message):
    assert message in run("validate", "--set", f"receivers.pprof={{{keys}}}", status=1).stderr
