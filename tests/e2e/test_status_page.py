"""The status page's data and guards, and `convert --to html`. tests/interop has the browser."""

import gzip
import json
import signal
import socket
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from urllib.parse import quote

import pytest

from support import (
    DATA,
    Answer,
    Builder,
    View,
    address,
    assert_valid,
    build,
    corpus,
    encode,
    free_port,
    run,
    send_grpc,
    send_http,
    wait_until,
)
from support.page import Page, stacks
from support.setups import forwarding
from support.truth import original
from support.watching import QUICK, put

MIB = 1 << 20
MARKUP = "</script><img src=x onerror=alert(1)>"


@pytest.fixture
def page(relay):
    """`page(config, **keys)` starts a daemon whose status page has these keys."""

    def start(config=None, **keys):
        config = config or {}
        keys.setdefault("endpoint", address())
        extensions = {**config.get("extensions", {}), "status_page": keys}
        return Page(relay({**config, "extensions": extensions}), keys["endpoint"])

    return start


def summed(found, part):
    sums = Counter()
    for key, weight in found.items():
        sums[key[part]] += weight
    return sums


def of_service(name, *samples, size=0):
    padding = {"padding": "x" * size} if size else {}
    return build(*samples, resource={"service.name": name, **padding})


def html_data(request, *flags):
    html = run("convert", "-", "-", "--to=html", *flags, input=encode(request), text=False).stdout
    return html, json.loads(html.split(b'id="data">')[1].split(b"</script>")[0])


def test_the_embedded_default_serves_the_page_on_loopback(relay):
    assert "endpoint: localhost:55679" in run("print-config").stdout.replace('"', "")
    daemon = relay()
    assert f"http://{daemon.status_page}/" in daemon.wait_log("Serving the status page")
    status = Page(daemon, daemon.status_page).status()
    assert status["senders"] == []
    assert [(one["protocol"], one["endpoint"]) for one in status["listeners"]] == [
        ("grpc", daemon.grpc)
    ]


def test_a_busy_port_costs_the_embedded_default_only_its_page(relay):
    with socket.create_server(("127.0.0.1", 0)) as taken:
        endpoint = f"127.0.0.1:{taken.getsockname()[1]}"
        daemon = relay(args=["--set", f"extensions.status_page.endpoint={endpoint}"])
        daemon.wait_log("Going on without this extension")
        assert send_http(daemon.http, build()).ok


def test_a_sender_is_shown_with_its_findings_and_additions(page):
    shown = page({"processors": {"enrich": {}}})
    request = of_service("shop")
    request.resource_profiles[0].scope_profiles[0].profiles[0].samples[0].link_index = 99
    for _ in range(2):
        shown.send(request, headers={"user-agent": 'agent/1 "<b>'})
    status = shown.status()
    [sender] = status["senders"]
    expected = {
        "service": "shop",
        "address": "127.0.0.1",
        "user_agent": 'agent/1 "<b>',
        "revision": "v1.10",
        "total": {"requests": 2, "samples": 2, "bytes": 2 * len(encode(request))},
    }
    assert expected.items() <= sender.items()
    assert sender["last_minute"] == sender["total"] == status["throughput"]["total"]
    assert sum(status["throughput"]["steps"]["requests"]) == 2
    assert sender["first_seen"] <= sender["last_seen"] <= status["now"]
    [finding] = sender["findings"]
    assert (finding["rule"], finding["count"], finding["requests"]) == ("index-range", 2, 2)
    assert "link_index" in finding["path"] and "99" in finding["message"]
    added = {one["sentence"]: one["count"] for one in sender["changes"] if one["class"] == "added"}
    assert added["samples were given a thread name"] == 2


def test_the_longest_silent_sender_makes_room(page):
    shown = page(keep_mib=0)
    for number in range(260):
        shown.send(of_service(f"s{number}"))
    status = shown.status()
    assert [sender["service"] for sender in status["senders"]] == [f"s{n}" for n in range(4, 260)]
    assert status["throughput"]["total"]["requests"] == 260
    assert status["recent"]["added"] == 0 and shown.stacks() == {}


def test_refusals_and_a_failing_exporter_are_shown_and_no_secret_is(page, grpc_sink):
    sink = grpc_sink()
    sink.script(*[Answer(14, "down for lunch")] * 10_000)
    shown = page(forwarding(sink, headers={"x-key": "exporter-secret"}))
    shown.send(build(), headers={"authorization": "Bearer sender-secret"})
    assert send_http(shown.daemon.http, b"junk").status == 400
    wait_until(lambda: shown.status()["exporters"][0]["state"] == "failing")
    status = shown.status()
    [exporter] = status["exporters"]
    assert "down for lunch" in exporter["last_error"]["message"]
    assert (exporter["id"], exporter["queue"]["items"], exporter["sent"]) == ("otlp_grpc", 1, 0)
    assert [(one["reason"], one["value"]) for one in status["refused"]] == [("malformed", 1)]
    assert "secret" not in json.dumps(status)
    shown.daemon.kill()


def test_stacks_are_summed_by_service_type_and_thread(page):
    shown = page()
    unnamed = {"mapping": "/usr/lib/libc.so.6", "address": 0x1F40}
    builder = Builder()
    builder.profile(
        {"values": [3], "attributes": {"thread.name": "io", "thread.id": 7}},
        {"values": [4], "attributes": {"thread.id": 8}, "stack": [unnamed, "main"]},
        {"values": [5], "stack": []},
        resource={"service.name": "a b&é"},
    )
    builder.profile({"values": [9]}, sample_type="alloc/bytes")
    shown.send(builder.request)
    shown.send(builder.request)
    own = {
        ("a b&é", "samples/count", "io", "main;work"): 3,
        ("a b&é", "samples/count", "thread 8", "main;libc.so.6+0x1f40"): 4,
        ("a b&é", "samples/count", "", ""): 5,
    }
    both = {**own, ("unknown_service", "alloc/bytes", "", "main;work"): 9}
    assert shown.stacks() == {key: 2 * weight for key, weight in both.items()}
    assert shown.stacks(f"service={quote('a b&é')}&latest=true") == own
    answer = shown.json("/api/flame?service=absent")
    assert (answer["requests"], answer["services"]) == (0, ["a b&é", "unknown_service"])
    assert shown.status()["senders"][0]["service"] == ""
    assert stacks(html_data(builder.request, "--raw")[1]) == both


@pytest.mark.parametrize("name", corpus.names(*corpus.CURRENT))
def test_a_flame_graph_has_the_weights_of_its_file(name):
    _, flame = html_data(corpus.read(name), "--raw")
    assert summed(stacks(flame), 1) == Counter(original(name).totals)


def test_downloads_hold_what_the_graph_shows(page):
    shown = page()
    for name, weight in (("a", 1), ("b", 10), ("a", 100)):
        shown.send(of_service(name, {"values": [weight], "stack": [f"f{weight}", "main"]}))
    otlp = shown.get("/api/profile.otlp?service=a").body
    assert_valid(otlp)
    assert View(otlp).leaves() == {"f1": 1, "f100": 100}
    pprof = gzip.decompress(shown.get("/api/profile.pprof").body)
    folded = run("convert", "-", "-", "--from=pprof", "--to=folded", input=pprof, text=False).stdout
    assert sorted(folded.splitlines()) == [b"main;f1 1", b"main;f10 10", b"main;f100 100"]
    assert shown.get("/api/profile.otlp?service=c").status == 404


def of_version(version, weight, **options):
    resource = {"service.name": "shop", "service.version": version}
    return build({"values": [weight]}, resource=resource, **options)


def test_ranges_versions_and_types_are_chosen_and_compared(page):
    shown = page()
    for version, weight in (("1", 1), ("1", 10), ("2", 100)):
        shown.send(of_version(version, weight))
        shown.send(of_version(version, 1000 * weight, sample_type="inuse_space/bytes"))
        seen = shown.status()["now"]
        wait_until(lambda seen=seen: shown.status()["now"] > seen)
    answer = shown.json("/api/flame")
    assert answer["versions"] == ["2", "1"]
    assert [one["level"] for one in answer["types"]] == [True, False]
    times = {point["weight"]: point["time"] for point in answer["timeline"]}
    assert sorted(times) == [1, 10, 100, 1000, 10_000, 100_000]

    def weights(query):
        flame = shown.json(f"/api/flame?{query}")["flame"]
        return [sum(flame[key]) for key in ("weights", "base_weights") if key in flame]

    assert weights(f"type=samples&from={times[10]}") == [110]
    assert weights(f"type=samples&from={times[10]}&base_to={times[1]}") == [110, 1]
    assert weights("type=samples&version=2&base_version=1") == [100, 11]
    assert weights("type=samples&latest=true&base_version=1") == [100, 10]
    # Of a level, each side has its own latest snapshot.
    assert weights(f"type=inuse_space&version=1&base_version=1&base_to={times[1000]}") == [
        10_000,
        1000,
    ]


def test_a_moment_can_be_downloaded_until_its_requests_are_twice_replaced(page):
    shown = page(keep_mib=1)

    def replace_all(weight):
        for _ in range(64):
            shown.send(of_service("a", {"values": [weight]}))
        return shown.json("/api/flame")

    first = replace_all(1)
    download = f"/api/profile.otlp?at={first['at']}&requests={first['requests']}"
    assert sum(replace_all(2)["flame"]["weights"]) == 128
    assert View(shown.get(download).body).leaves() == {"work": 64}
    shown.send(of_service("a"))
    assert "no longer all kept" in shown.get(download).message
    assert shown.status()["recent"]["complete_since"] > first["at"]


def test_a_download_has_only_the_chosen_type_of_a_pprof_file(page):
    shown = page()
    shown.send(run("convert", DATA / "go-cpu.pprof", "-", "--to=otlp", text=False).stdout)
    for kind, total in summed(shown.stacks(), 1).items():
        pprof = shown.get(f"/api/profile.pprof?type={kind}").body
        _, flame = html_data(pprof)
        assert summed(stacks(flame), 1) == {kind: total}


def test_a_sender_is_a_service_and_its_source(page, tmp_path):
    folder = tmp_path / "watched"
    folder.mkdir()
    for number in range(3):
        put(folder / f"{number}.otlp", number)
    put(folder / "bad.otlp", b"\xff" * 20)
    files = {"include": [str(folder)], "state_directory": str(tmp_path / "state"), **QUICK}
    shown = page({"receivers": {"otlp": {}, "files": files}})
    for agent in ("agent/1", "agent/2"):
        shown.send(build(), headers={"user-agent": agent})
    wait_until(lambda: shown.status()["throughput"]["total"]["requests"] == 5)
    senders = {one["source"]: one["total"]["requests"] for one in shown.status()["senders"]}
    assert senders == {str(folder): 3, "127.0.0.1": 2}
    [refusal] = wait_until(lambda: shown.status()["refusals"])
    assert refusal["sender"] == str(folder / "bad.otlp") and refusal["message"]


def test_two_scrape_targets_on_one_host_are_two_senders(page, http_sink):
    targets = [http_sink(), http_sink()]
    for target in targets:
        target.answer = Answer(body=(DATA / "go-cpu.pprof").read_bytes())
    scraped = {"targets": [{"endpoint": one.url} for one in targets], "profiles": ["goroutines"]}
    shown = page({"receivers": {"pprof": {**scraped, "collection_interval": "100ms"}}})
    wait_until(lambda: len(shown.status()["senders"]) == 2)
    assert {one["source"] for one in shown.status()["senders"]} == {one.url for one in targets}


def test_a_request_that_a_full_queue_refuses_is_no_throughput_and_is_not_drawn(page, grpc_sink):
    sink = grpc_sink()
    sink.answer = Answer(14, "away")
    shown = page(forwarding(sink, sending_queue={"queue_size": 1, "num_consumers": 1}))
    accepted = sum(send_http(shown.daemon.http, build()).ok for _ in range(5))
    status = shown.status()
    [sender], [refusal] = status["senders"], status["refusals"]
    assert sender["total"] == status["throughput"]["total"] == status["throughput"]["last_minute"]
    assert sender["total"]["requests"] == accepted == sum(shown.stacks().values())
    assert sender["refused"] == refusal["count"] == 5 - accepted > 0
    assert refusal["sender"] == "127.0.0.1" and "full" in refusal["message"]
    shown.daemon.kill()


@pytest.mark.parametrize("ants_go_to", ["a", "a,b", "a,rest"])
def test_each_part_of_a_routed_request_is_shown_once(page, ants_go_to):
    def route(team, names):
        pipelines = [f"profiles/{name}" for name in names.split(",")]
        return {"condition": f'attributes["service.name"] == "{team}"', "pipelines": pipelines}

    table = [route("ants", ants_go_to), route("bees", "b")]
    pipelines = {"profiles": {"receivers": ["otlp"], "exporters": ["routing"]}}
    for name in ("a", "b", "rest"):
        pipelines[f"profiles/{name}"] = {"receivers": ["routing"], "exporters": ["nop"]}
    routing = {"table": table, "default_pipelines": ["profiles/rest"]}
    shown = page({"connectors": {"routing": routing}, "service": {"pipelines": pipelines}})
    builder = Builder()
    for team in ("ants", "bees", "cats"):
        builder.profile({}, resource={"service.name": team})
    shown.send(builder.request)
    assert summed(shown.stacks("latest=true"), 0) == {"ants": 1, "bees": 1, "cats": 1}
    total = shown.status()["throughput"]["total"]
    assert (shown.json("/api/flame")["requests"], total["requests"], total["samples"]) == (1, 1, 3)


def test_what_is_redacted_is_not_shown(page):
    rules = [{"pattern": "hunter2", "action": "replace", "replacement": "x"}]
    shown = page({"processors": {"profile_redact": {"rules": rules}}})
    shown.send(of_service("hunter2", {"attributes": {"thread.name": "hunter2"}}))
    for path in ("/api/status", "/api/flame", "/api/profile.otlp"):
        reply = shown.get(path)
        assert reply.ok and b"hunter2" not in reply.body


def test_a_busy_service_crowds_out_only_itself(page):
    shown = page(keep_mib=1)
    shown.send(of_service("quiet"))
    busy = encode(of_service("busy", size=300_000))
    wait_until(lambda: shown.send(busy) or shown.status()["recent"]["passed_over"])
    shown.send(of_service("late"))
    shown.send(of_service("huge", size=2 * MIB))
    status = shown.status()
    assert summed(shown.stacks(), 0) == {"quiet": 1, "busy": 3, "late": 1}
    assert 900_000 < status["recent"]["bytes"] <= status["recent"]["max_bytes"] == MIB
    assert status["recent"]["too_large"] == 1
    assert status["memory"]["used"] > 900_000


def test_the_cap_follows_the_memory_limit(page):
    limiter = {"memory_limiter": {"check_interval": "1s", "limit_mib": 64}}
    status = page({"processors": limiter}).status()
    assert status["recent"]["max_bytes"] == status["memory"]["limit"] // 16 <= 4 * MIB


def test_profiles_expire_and_give_their_memory_back(page):
    shown = page(keep_for="50ms")
    shown.send(of_service("a", size=100_000))
    wait_until(lambda: shown.status()["memory"]["used"] == 0)
    assert shown.status()["recent"]["added"] == 1 and shown.stacks() == {}


def test_a_reload_keeps_the_senders_and_forgets_the_profiles(page):
    shown = page()
    shown.send(of_service("before"))
    shown.daemon.signal(signal.SIGHUP)
    wait_until(lambda: shown.daemon.metric("profrelay_reloads_total"))
    shown.send(of_service("after"))
    assert [sender["service"] for sender in shown.status()["senders"]] == ["before", "after"]
    assert summed(shown.stacks(), 0) == {"after": 1}


def test_viewers_may_crowd_leave_and_outlast_the_relay(page):
    shown = page()
    shown.send(build(*({"stack": [f"f{i}", "main"]} for i in range(20_000))))
    host, port = shown.endpoint.split(":")

    def ask():
        viewer = socket.create_connection((host, int(port)))
        viewer.sendall(b"GET /api/flame HTTP/1.1\r\nHost: localhost\r\n\r\n")
        return viewer

    for _ in range(12):
        ask().close()
    with ThreadPoolExecutor(16) as pool:
        assert {reply.status for reply in pool.map(shown.get, ["/api/flame"] * 32)} <= {200, 503}
    wait_until(lambda: shown.get("/api/flame").ok)
    assert send_grpc(shown.daemon.grpc, build()).ok
    with ask(), ask(), ask():
        shown.daemon.signal(signal.SIGHUP)
        shown.daemon.stop()


@pytest.mark.parametrize(
    ("listen", "host", "status"),
    [
        ("127.0.0.1", "localhost:1234", 200),
        ("127.0.0.1", "[::1]:1234", 200),
        ("127.0.0.1", "Relay.Example", 200),
        ("127.0.0.1", "other.example", 403),
        ("127.0.0.1", "localhost.other.example", 403),
        ("127.0.0.1", "127.0.0.1.other.example", 403),
        ("127.0.0.1", "other.example@localhost", 403),
        ("127.0.0.1", "192.0.2.1", 403),
        ("0.0.0.0", "192.0.2.1:55679", 200),
        ("0.0.0.0", "other.example", 403),
    ],
)
def test_a_foreign_host_is_refused(page, listen, host, status):
    port = free_port()
    shown = page(endpoint=f"{listen}:{port}", allowed_hosts=["relay.example"])
    shown.endpoint = f"127.0.0.1:{port}"
    for path in ("/", "/api/status"):
        assert shown.get(path, headers={"host": host}).status == status


def test_bad_requests_are_refused_and_every_answer_has_the_policy(page):
    shown = page()
    cases = [
        (shown.get("/"), 200),
        (shown.get("/status.js"), 200),
        (shown.get("/api/flame", method="HEAD"), 200),
        (shown.get("/../VERSION"), 404),
        (shown.get("/api/flame?service=%4"), 400),
        (shown.get(f"/api/flame?service={'x' * 256}"), 400),
        (shown.get("/api/flame?servise=a"), 400),
        (shown.get("/api/flame?from=noon"), 400),
        (shown.get("/api/profile.otlp?base_from=1"), 400),
        (shown.get("/api/flame", headers={"sec-fetch-site": "cross-site"}), 403),
        (shown.get("/api/status", method="POST"), 405),
    ]
    for reply, status in cases:
        assert reply.status == status, reply.message
        assert reply.headers["content-security-policy"].startswith("default-src 'none';")


def test_the_page_can_need_tls_and_a_token(page, authority):
    identity = authority.issue("127.0.0.1")
    shown = page(
        {"extensions": {"bearertokenauth": {"token": "open-sesame"}}},
        auth={"authenticator": "bearertokenauth"},
        tls={"cert_file": identity[0], "key_file": identity[1]},
    )
    assert shown.get("/api/status", ca_file=authority.ca_file).status == 401
    token = {"authorization": "Bearer open-sesame"}
    reply = shown.get("/api/status", ca_file=authority.ca_file, headers=token)
    assert reply.ok and "sesame" not in reply.message


@pytest.mark.parametrize("setting", ["allowed_hosts=[a.example:80]", "keep_for=0", "keep_mib=257"])
def test_a_bad_setting_is_named(setting):
    result = run("print-config", "--set", f"extensions.status_page.{setting}", status=1)
    assert setting.split("=")[0] in result.stderr


def test_the_html_file_stands_alone_and_keeps_names_as_text():
    html, flame = html_data(of_service(MARKUP, {"stack": [MARKUP, "<!--"]}), "--raw")
    assert stacks(flame) == {(MARKUP, "samples/count", "", f"<!--;{MARKUP}"): 1}
    assert html.count(b"</script>") == 2 and b"default-src 'none'" in html
    assert not any(part in html for part in (b"<img", b"<!--", b"://", b"\nimport "))
    assert "--from takes" in run("check", "--from=html", DATA / "go-cpu.pprof", status=2).stderr


def test_a_stack_that_is_too_deep_is_cut_and_keeps_its_weight():
    _, flame = html_data(build({"stack": ["again"] * 3000, "values": [7]}))
    [((*_, names), weight)] = stacks(flame).items()
    assert (names.count("again"), weight, flame["stacks_cut"]) == (2048, 7, 1)


def test_a_tree_that_is_too_large_is_cut_and_keeps_its_weight():
    folded = "".join(f"root{i}{';f' * 1999} 1\n" for i in range(520)).encode()
    _, flame = html_data(folded)
    assert len(flame["nodes"]["frame"]) == 1_000_000
    assert (sum(flame["weights"]), flame["stacks_cut"]) == (520, 21)


@pytest.mark.parametrize("shared", ["stack", "labels"])
def test_a_pprof_download_that_would_be_huge_is_refused_before_it_is_made(page, shared):
    builder = Builder()
    profile = builder.profile(*({"attributes": {"thread.id": thread}} for thread in range(5000)))
    stack = builder.stack(["recurse"] * 200_000) if shared == "stack" else 1
    labels = builder.attributes({"list": [1] * 40_000}) if shared == "labels" else []
    for sample in profile.samples:
        sample.stack_index = stack
        sample.attribute_indices.extend(labels)
    limiter = {"memory_limiter": {"check_interval": "1s", "limit_mib": 512}}
    shown = page({"processors": limiter})
    shown.send(builder.request)
    before = shown.daemon.memory("VmHWM")
    reply = shown.get("/api/profile.pprof")
    assert shown.daemon.memory("VmHWM") - before < 64 * MIB
    assert reply.status == 507 and "repeats the stack" in reply.message
    assert shown.get("/api/profile.otlp").ok
