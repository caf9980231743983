"""The `symbolize` processor: servers, requests that wait, and the indexer's failures."""

import json
import os
import shutil
import signal
from concurrent.futures import ThreadPoolExecutor

import pytest

from support import GRPC_METHODS, Answer, GrpcClient, View, build, encode, send_grpc, send_http
from support.environment import BINARY, VARIANT, address, wait_until
from support.setups import forwarding
from support.symbols import Debuginfod, Program, lines_of, tool

ACCEPTED = "otelcol_receiver_accepted_profile_samples"
FRAMES = "profrelay_symbolize_frames_total"
FILES = "profrelay_symbolize_files_total"


@pytest.fixture(scope="module")
def shop(tmp_path_factory):
    return Program(tmp_path_factory.mktemp("shop"))


@pytest.fixture
def server(_started, shop):
    return _started(Debuginfod, {f"{shop.id}/debuginfo": shop.debug.read_bytes()})


@pytest.fixture
def sink(grpc_sink):
    return grpc_sink()


@pytest.fixture
def background():
    with ThreadPoolExecutor() as pool:
        yield pool.submit


def symbolizing(sink, *urls, **keys):
    keys = {"servers": [{"endpoint": url} for url in urls], "wait": "25s", **keys}
    return forwarding(sink, {"symbolize": keys})


def is_bare(sink, count=1):
    return not any(lines_of(View(sink.wait(count)[count - 1].body)).values())


def test_a_request_waits_without_a_worker_and_counts_once(relay, sink, server, shop, background):
    daemon = relay(symbolizing(sink, server.url), env={"PROFRELAY_WORKERS": "1"})
    server.gate.clear()
    waiting = [background(send_grpc, daemon.grpc, shop.request()) for _ in range(2)]
    wait_until(lambda: server.asked)

    assert send_grpc(daemon.grpc, build()).ok
    assert len(sink.wait()) == 1
    server.gate.set()

    assert all(reply.result().ok for reply in waiting)
    assert [lines_of(View(got.body)) for got in sink.wait(3)[1:]] == [shop.truth] * 2
    assert server.asked == [f"{shop.id}/debuginfo"]
    metrics = daemon.metrics()
    assert metrics(ACCEPTED) == 2 * len(shop.addresses) + 1
    assert metrics(FRAMES) == metrics(FRAMES, outcome="named") == 2 * len(shop.addresses)
    assert metrics("profrelay_requests_total") == 3


def test_a_request_goes_on_bare_within_its_deadline(relay, sink, server, shop):
    daemon = relay(symbolizing(sink, server.url))
    server.gate.clear()

    assert send_grpc(daemon.grpc, shop.request(), timeout=3).ok
    assert is_bare(sink)
    assert daemon.metric(FRAMES, outcome="pending") == len(shop.addresses)

    server.gate.set()
    assert send_grpc(daemon.grpc, shop.request()).ok
    assert lines_of(View(sink.wait(2)[1].body)) == shop.truth


def test_a_request_waits_for_a_processor_behind_a_connector(relay, sink, server, shop):
    pipelines = {
        "profiles": {"receivers": ["otlp"], "exporters": ["forward"]},
        "profiles/2": {
            "receivers": ["forward"],
            "processors": ["symbolize"],
            "exporters": ["otlp_grpc"],
        },
    }
    joined = {"connectors": {"forward": {}}, "service": {"pipelines": pipelines}}

    assert send_grpc(relay(symbolizing(sink, server.url) | joined).grpc, shop.request()).ok

    assert lines_of(sink.view()) == shop.truth


def test_a_silent_server_holds_up_a_request_only_for_the_wait(relay, sink, server, shop):
    daemon = relay(symbolizing(sink, server.url, wait="50ms"))
    server.gate.clear()

    assert send_http(daemon.http, shop.request()).ok
    assert is_bare(sink)


def test_a_sender_that_leaves_while_waiting_is_refused_once(relay, sink, server, shop):
    daemon = relay(symbolizing(sink, server.url))
    server.gate.clear()

    with GrpcClient(daemon.grpc) as client:
        call = client.channel.unary_unary(GRPC_METHODS["profiles"]).future(encode(shop.request()))
        wait_until(lambda: server.asked)
        call.cancel()
    wait_until(lambda: daemon.metric("profrelay_refusals_total", reason="timeout") == 1)
    server.gate.set()
    wait_until(lambda: daemon.metric(FILES, outcome="indexed"))
    assert not sink.received


def test_a_waiting_request_survives_a_reload(relay, sink, server, shop, background):
    daemon = relay(symbolizing(sink, server.url))
    server.gate.clear()
    reply = background(send_grpc, daemon.grpc, shop.request())
    wait_until(lambda: server.asked)

    daemon.configure(forwarding(sink))
    daemon.signal(signal.SIGHUP)
    daemon.wait_log("Everything is ready", 2)
    server.gate.set()

    assert reply.result().ok
    assert lines_of(sink.view()) == shop.truth
    assert daemon.metric(ACCEPTED) == len(shop.addresses)


def test_a_shutdown_delivers_a_waiting_request(relay, sink, server, shop, background):
    daemon = relay(symbolizing(sink, server.url, wait="1h"))
    server.gate.clear()
    reply = background(send_http, daemon.http, shop.request())
    wait_until(lambda: server.asked)

    daemon.stop()

    assert reply.result().ok
    assert len(sink.view().samples) == len(shop.addresses)


def test_the_executable_is_asked_for_last_and_its_index_is_kept(relay, sink, server, shop):
    server.files = {f"{shop.id}/executable": shop.whole.read_bytes()}
    relay_config = symbolizing(sink, f"http://{address()}", server.url)

    for count in (1, 2):
        assert send_grpc(relay(relay_config).grpc, shop.request()).ok
        assert lines_of(View(sink.wait(count)[-1].body)) == shop.truth

    assert server.asked == [f"{shop.id}/debuginfo", f"{shop.id}/executable"]


def test_a_miss_is_remembered_and_shown(relay, server, shop):
    server.files = {}
    daemon = relay(args=["--symbols", server.url])

    for request in (shop.request(), shop.request(), build({"values": [5]})):
        assert send_grpc(daemon.grpc, request).ok

    assert len(server.asked) == 2
    status = json.loads(send_http(daemon.status_page, path="/api/status", method="GET").message)
    [file], [total] = status["unnamed_weight"], status["symbolized_weight"]
    assert (file["file"], file["reason"]) == ("shop", "not_found")
    assert (file["value"], total["value"]) == (2 * len(shop.addresses), file["value"] + 5)


def redirect_to(url):
    def answer(handler):
        handler.send_response(302)
        handler.send_header("location", url)
        handler.end_headers()

    return answer


def test_credentials_follow_a_redirect_only_to_the_same_server(relay, sink, server, shop, _started):
    store = _started(Debuginfod, {"/blob?key=1": shop.debug.read_bytes()})
    server.files = {
        f"{shop.id}/debuginfo": redirect_to("/moved"),
        "/moved": redirect_to(f"{store.url}/blob?key=1"),
    }
    servers = [{"endpoint": server.url, "headers": {"authorization": "Bearer secret"}}]

    assert send_grpc(relay(symbolizing(sink, servers=servers)).grpc, shop.request()).ok

    assert lines_of(sink.view()) == shop.truth
    assert (server.credentials, store.credentials) == (["Bearer secret"] * 2, [None])


def test_a_token_that_a_server_refuses_is_renewed(relay, sink, server, shop, http_sink):
    issuer = http_sink()
    issuer.answer = Answer(body=b'{"access_token": "t0ken"}')
    server.files = {f"{shop.id}/{kind}": 401 for kind in ("debuginfo", "executable")}
    servers = [{"endpoint": server.url, "auth": {"authenticator": "oauth2client"}}]
    client = {"token_url": issuer.url, "client_id": "a", "client_secret": "b"}
    config = symbolizing(sink, servers=servers) | {"extensions": {"oauth2client": client}}

    assert send_grpc(relay(config).grpc, shop.request()).ok

    assert issuer.wait(2) and server.credentials[0] == "Bearer t0ken"


def endless(handler):
    handler.send_response(200)
    handler.end_headers()
    while True:
        handler.wfile.write(b"\x7fELF" * 16384)


def cut_short(handler):
    handler.send_response(200)
    handler.send_header("content-length", "1000")
    handler.end_headers()
    handler.wfile.write(b"\x7fELF")


@pytest.mark.parametrize(
    ("answer", "outcome"),
    [
        (endless, "too_large"),
        (cut_short, "unavailable"),
        (503, "unavailable"),
        (redirect_to("/loop"), "unavailable"),
        (b"<html>Please log in</html>", "damaged"),
        (b"", "damaged"),
    ],
)
def test_a_bad_answer_costs_only_names(relay, sink, server, shop, cache_home, answer, outcome):
    server.files = {f"{shop.id}/debuginfo": answer, "/loop": answer}
    daemon = relay(symbolizing(sink, server.url, max_download_mib=1))

    assert send_grpc(daemon.grpc, shop.request()).ok

    assert is_bare(sink)
    assert daemon.metric(FILES) == daemon.metric(FILES, outcome=outcome) == 1
    assert daemon.metric(FRAMES, outcome=outcome) == len(shop.addresses)
    assert not list((cache_home / "profrelay" / "symbols").iterdir())


@pytest.mark.parametrize(
    ("script", "timeout", "outcome"),
    [("kill -KILL $$", "20s", "damaged"), ("exec /bin/sleep 60", "100ms", "too_large")],
)
def test_an_indexer_that_dies_or_hangs_costs_only_names(
    relay, sink, server, shop, tmp_path, script, timeout, outcome
):
    binary = shutil.copy(BINARY, tmp_path)
    (tmp_path / "profrelay-index").write_text(f"#!/bin/sh\n{script}\n")
    (tmp_path / "profrelay-index").chmod(0o755)
    daemon = relay(symbolizing(sink, server.url, index_timeout=timeout), binary=binary)

    assert send_grpc(daemon.grpc, shop.request()).ok

    assert is_bare(sink)
    assert daemon.metric(FILES, outcome=outcome) == 1


@pytest.mark.skipif(VARIANT != "", reason="a sanitizer's memory cannot be limited")
def test_a_section_that_inflates_past_the_limit_is_too_large(relay, sink, shop, tmp_path):
    (tmp_path / "zeros").write_bytes(bytes(24 << 20))
    tool("objcopy", f"--add-section=.debug_macro={tmp_path}/zeros", shop.whole, tmp_path / "shop")
    tool("objcopy", "--compress-debug-sections", tmp_path / "shop")
    daemon = relay(symbolizing(sink, directories=[str(tmp_path)], index_memory_mib=16))

    assert send_grpc(daemon.grpc, shop.request()).ok

    assert "more than 16 MiB" in daemon.wait_log("Cannot get names")
    assert daemon.metric(FRAMES, outcome="too_large") == len(shop.addresses)


def test_the_cache_evicts_its_oldest_indexes_and_nothing_else(relay, sink, server, shop, tmp_path):
    for used, name in enumerate(["notes.txt", "old.index", "recent.index"]):
        (tmp_path / name).write_bytes(bytes(600_000))
        os.utime(tmp_path / name, (used, 0))
    daemon = relay(symbolizing(sink, server.url, cache_directory=str(tmp_path), cache_size_mib=1))

    assert send_grpc(daemon.grpc, shop.request()).ok

    left = {path.name for path in tmp_path.iterdir()}
    assert left == {"notes.txt", "recent.index", f"{shop.id}.debuginfo.index"}


def test_an_index_that_is_cut_while_mapped_is_built_again(relay, sink, server, shop, cache_home):
    daemon = relay(symbolizing(sink, server.url))
    assert send_grpc(daemon.grpc, shop.request()).ok
    [index] = (cache_home / "profrelay" / "symbols").iterdir()

    index.write_bytes(b"")

    assert send_grpc(daemon.grpc, shop.request()).ok
    assert lines_of(View(sink.wait(2)[1].body)) == shop.truth
