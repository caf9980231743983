"""How the OTLP exporters reach a backend, and what they make of its answers."""

import base64
import contextlib
import socket
import threading
import time
from email.utils import formatdate

import pytest

from support import (
    Answer,
    Authority,
    build,
    free_port,
    schema,
    send_grpc,
    send_http,
    wait_until,
)
from support.delivery import with_hosts
from support.setups import QUICK_RETRY, forwarding, numbered, numbers

DIRECT = {"sending_queue": {"enabled": False}, "retry_on_failure": {"enabled": False}}


@pytest.fixture(params=["grpc", "http"])
def any_sink(request, grpc_sink, http_sink):
    return grpc_sink if request.param == "grpc" else http_sink


def test_headers_reach_the_backend_and_the_senders_do_not(relay, any_sink):
    sink = any_sink()
    daemon = relay(forwarding(sink, headers={"X-Scope-OrgID": 42, "X-Key": "hush\n"}))
    assert send_grpc(daemon.grpc, build(), headers={"authorization": "theirs"}).ok
    headers = sink.wait()[0].headers
    assert (
        headers["x-scope-orgid"],
        headers["x-key"],
        headers["otlp-profiles-development-version"],
    ) == ("42", "hush", "1")
    assert (
        headers["user-agent"].startswith("profrelay/")
        and "authorization" not in headers
        and "hush" not in daemon.log
    )


def test_tls_is_checked(relay, any_sink, authority, tmp_path):
    trust, client = {"ca_file": authority.ca_file}, authority.issue("relay")._asdict()
    named = any_sink(identity=authority.issue("backend.test"))
    mutual = any_sink(identity=authority.issue(), client_ca_file=authority.ca_file)
    cases = [
        (mutual, trust | client, None),
        (named, trust | {"server_name_override": "backend.test"}, None),
        (named, {"insecure_skip_verify": True}, None),
        (named, trust, "mismatch"),
        (mutual, client, "certificate"),
        (mutual, {"ca_file": Authority(tmp_path, "other").ca_file} | client, "certificate"),
        (mutual, trust, ""),
    ]
    for sink, tls, cause in cases:
        before = len(sink.received)
        reply = send_grpc(relay(forwarding(sink, tls=tls, **DIRECT)).grpc, build())
        assert reply.ok if cause is None else reply.status == 14 and cause in reply.message, (
            tls,
            reply.message,
        )
        assert len(sink.received) - before == (cause is None)


def test_grpc_is_encrypted_unless_told_otherwise(relay, grpc_sink):
    sink = grpc_sink()
    daemon = relay(forwarding(sink, tls={}, endpoint=f"http://{sink.address}", **DIRECT))
    assert send_grpc(daemon.grpc, build()).status == 14 and not sink.attempts


def test_credentials(relay, http_sink, grpc_sink, authority):
    plain, secure = http_sink(), grpc_sink(identity=authority.issue())
    extensions = {
        "basicauth": {"client_auth": {"username": "u", "password": "p:w"}},
        "bearertokenauth": {"scheme": "ApiKey", "token": "t0k"},
    }
    exporters = {
        "otlp_http": plain.exporter(auth={"authenticator": "basicauth"}),
        "otlp_http/url": {"profiles_endpoint": f"http://u:p%3Aw@{plain.address}/own?k=v"},
        "otlp_grpc": secure.exporter(
            tls={"ca_file": authority.ca_file}, auth={"authenticator": "bearertokenauth"}
        ),
    }
    daemon = relay({"extensions": extensions, "exporters": exporters})
    assert send_grpc(daemon.grpc, build()).ok
    basic = "Basic " + base64.b64encode(b"u:p:w").decode()
    assert {r.path: r.headers["authorization"] for r in plain.wait(2)} == {
        "/v1development/profiles": basic,
        "/own?k=v": basic,
    }
    assert secure.wait()[0].headers["authorization"] == "ApiKey t0k"
    assert "k=v" not in daemon.metrics().text


@pytest.mark.parametrize("status", [307, 308])
def test_a_redirect_keeps_the_request_and_leaks_no_header(status, relay, http_sink):
    home, elsewhere = http_sink(), http_sink()
    home.script(
        Answer(status, headers={"location": "/moved"}),
        Answer(status, headers={"location": f"{elsewhere.url}/far"}),
    )
    assert send_grpc(
        relay(forwarding(home, headers={"Authorization": "secret", "X-Key": "k"}, **DIRECT)).grpc,
        numbered(5),
    ).ok
    assert (home.attempts[1].path, home.attempts[1].headers["authorization"]) == (
        "/moved",
        "secret",
    )
    assert (
        numbers(elsewhere) == [5]
        and not {"authorization", "x-key"} & elsewhere.received[0].headers.keys()
    )


def test_a_redirect_that_cannot_be_followed_is_retried(relay, http_sink, authority):
    secure, plain = http_sink(identity=authority.issue()), http_sink()
    secure.script(
        Answer(307, headers={"location": plain.url}),
        *[Answer(307, headers={"location": "/again"})] * 11,
    )
    daemon = relay(forwarding(secure, tls={"ca_file": authority.ca_file}))
    assert send_grpc(daemon.grpc, build()).ok and secure.wait() and not plain.attempts
    assert "from TLS to clear text" in daemon.log and "eleventh" in daemon.log


@contextlib.contextmanager
def tunnel_proxy(port):
    """Leads every CONNECT to `port`, and yields its URL and the heads that it has read."""
    heads = []

    def copy(source, target):
        with contextlib.suppress(OSError), source:
            while data := source.recv(1 << 16):
                target.sendall(data)

    def serve():
        with contextlib.suppress(OSError):
            while client := server.accept()[0]:
                heads.append(client.recv(4096).decode())
                backend = socket.create_connection(("127.0.0.1", port))
                client.sendall(b"HTTP/1.1 200 OK\r\n\r\n")
                for pair in ((client, backend), (backend, client)):
                    threading.Thread(target=copy, args=pair, daemon=True).start()

    with socket.create_server(("127.0.0.1", 0)) as server:
        threading.Thread(target=serve, daemon=True).start()
        yield f"http://me:pw@127.0.0.1:{server.getsockname()[1]}", heads


def test_a_tunnel_through_a_proxy(relay, grpc_sink, http_sink, authority):
    plain, secure = grpc_sink(), http_sink(identity=authority.issue("backend.test"))
    for sink, keys in (
        (plain, {"endpoint": "backend.test:4317"}),
        (secure, {"endpoint": "https://backend.test:4317", "tls": {"ca_file": authority.ca_file}}),
    ):
        with tunnel_proxy(sink.port) as (url, heads):
            daemon = relay(
                forwarding(sink, **keys, **DIRECT),
                env={"HTTPS_PROXY": url, "NO_PROXY": "other.test"},
            )
            assert send_grpc(daemon.grpc, build()).ok
            assert (
                heads[0].startswith("CONNECT backend.test:4317 ") and "Basic bWU6cHc=" in heads[0]
            )


def test_clear_http_through_a_proxy(relay, http_sink):
    proxy = http_sink()
    assert send_grpc(
        relay(
            forwarding(proxy, endpoint="http://backend.test/", proxy_url=proxy.url, **DIRECT)
        ).grpc,
        build(),
    ).ok
    assert proxy.received[0].path == "http://backend.test/v1development/profiles"


@pytest.mark.parametrize(
    ("code", "retried"),
    [
        (1, True),
        (4, True),
        (10, True),
        (11, True),
        (14, True),
        (15, True),
        (8, False),
        (3, False),
        (13, False),
        (16, False),
    ],
)
def test_which_grpc_codes_are_retried(code, retried, relay, grpc_sink):
    sink = grpc_sink()
    sink.script(Answer(code, "döwn 100% "))
    reply = send_grpc(
        relay(forwarding(sink, sending_queue={"wait_for_result": True})).grpc, build()
    )
    assert (reply.status, len(sink.attempts)) == ((0, 2) if retried else (code, 1))
    assert retried or "döwn 100%" in reply.message


@pytest.mark.parametrize(
    ("status", "relayed"),
    [
        (429, 200),
        (502, 200),
        (503, 200),
        (504, 200),
        (400, 400),
        (401, 401),
        (408, 500),
        (500, 500),
        (413, 413),
    ],
)
def test_which_http_statuses_are_retried(status, relayed, relay, http_sink):
    sink = http_sink()
    sink.script(Answer(status, "why"))
    assert (
        send_http(
            relay(forwarding(sink, sending_queue={"wait_for_result": True})).http, build()
        ).status
        == relayed
    )


def test_a_backends_delay_is_honoured_and_relayed(relay, grpc_sink, http_sink):
    date = {"retry-after": formatdate(time.time() + 3630, usegmt=True)}
    for sink, answer, interval in (
        (grpc_sink(), Answer(8, retry_after=90), "1m30s"),
        (http_sink(), Answer(429, retry_after=90), "1m30s"),
        (http_sink(), Answer(503, headers=date), "1h0m"),
    ):
        sink.answer = answer
        daemon = relay(forwarding(sink), env={"PROFRELAY_SHUTDOWN_TIMEOUT": "0"})
        assert send_grpc(daemon.grpc, build()).ok
        assert f'"interval": "{interval}' in daemon.wait_log("Will retry")
        reply = send_http(relay(forwarding(sink, **DIRECT)).http, build())
        assert reply.status in (429, 503) and int(reply.headers["retry-after"]) >= 90


def test_retries_end_at_max_elapsed_time(relay, grpc_sink):
    sink = grpc_sink()
    sink.answer = Answer(14)
    daemon = relay(forwarding(sink, retry_on_failure=QUICK_RETRY | {"max_elapsed_time": "200ms"}))
    assert send_grpc(daemon.grpc, build()).ok
    daemon.wait_log("Exporting failed. Dropping data.")
    assert daemon.metric("profrelay_exporter_dropped_items_total", reason="gave_up") == 1
    assert daemon.metric("otelcol_exporter_send_failed_profile_samples") == 1


def test_a_partial_success_is_logged_and_counted(relay, any_sink):
    sink = any_sink()
    sink.answer = Answer(
        body=schema()
        .Response(partial_success={"rejected_profiles": 2, "error_message": "too\nold"})
        .SerializeToString()
    )
    daemon = relay(forwarding(sink))
    assert send_grpc(daemon.grpc, build()).ok
    assert "too\\nold" in daemon.wait_log("Partial success response")
    assert daemon.metric("profrelay_exporter_rejected_total") == 2 and len(sink.attempts) == 1


def test_requests_take_turns_among_the_addresses_of_a_name(relay, any_sink, tmp_path):
    hosts, port = tmp_path / "hosts", free_port()
    hosts.write_text("127.0.0.2 pool.test\n127.0.0.3 pool.test\n")
    sinks = [any_sink(host=f"127.0.0.{n}", port=port) for n in (2, 3, 4)]
    keys = {"endpoint": f"http://pool.test:{port}", "sending_queue": {"wait_for_result": True}}
    daemon = relay(forwarding(sinks[0], **keys), **with_hosts(hosts))
    assert all(send_grpc(daemon.grpc, numbered(n)).ok for n in range(10))
    assert [len(sink.received) for sink in sinks] == [5, 5, 0]
    hosts.write_text("127.0.0.3 pool.test\n127.0.0.4 pool.test\n")
    sinks[0].stop()
    wait_until(lambda: send_grpc(daemon.grpc, numbered(10)).ok and sinks[2].received)
    assert daemon.metric("profrelay_exporter_dropped_items_total") == 0


@pytest.mark.parametrize(
    ("content", "complaint"),
    [(b"s3c\0ret", "NUL"), (b"\xef\xbb\xbf\n", "empty")],
)
def test_a_secret_file_that_would_be_misread_is_refused(content, complaint, relay, tmp_path):
    file = tmp_path / "secret"
    file.write_bytes(content)
    for extensions in (
        {"bearertokenauth": {"filename": str(file)}},
        {"basicauth": {"client_auth": {"username": "u", "password_file": str(file)}}},
    ):
        daemon = relay({"extensions": extensions}, wait=False)
        assert complaint in daemon.wait_log(str(file))
        daemon.wait(status=1)


def test_an_exporter_keeps_its_token_when_the_file_is_emptied(relay, http_sink, tmp_path):
    sink, file = http_sink(), tmp_path / "token"
    file.write_text("s3cret")
    config = forwarding(sink, auth={"authenticator": "bearertokenauth"}, **DIRECT)
    daemon = relay({**config, "extensions": {"bearertokenauth": {"filename": str(file)}}})
    file.write_text("")
    wait_until(lambda: send_grpc(daemon.grpc, build()).ok and "is empty" in daemon.log)
    assert sink.received[-1].headers["authorization"] == "Bearer s3cret"


def test_a_token_file_cannot_add_a_header(relay, http_sink, tmp_path):
    sink, file = http_sink(), tmp_path / "token"
    file.write_bytes(b"s3cret\rx-other:1")
    config = forwarding(sink, auth={"authenticator": "bearertokenauth"}, **DIRECT)
    daemon = relay({**config, "extensions": {"bearertokenauth": {"filename": str(file)}}})
    assert "control character" in send_grpc(daemon.grpc, build()).message
    assert not sink.attempts and "s3cret" not in daemon.log


def test_a_debug_output_that_fails_costs_only_itself(relay, tmp_path):
    file = tmp_path / "lines"
    keys = {"use_internal_logger": False, "output_paths": ["/dev/full", str(file)]}
    daemon = relay({"exporters": {"debug": keys}})
    assert send_grpc(daemon.grpc, build()).ok and file.read_text().startswith("Profiles")
    assert "/dev/full" in daemon.wait_log("Cannot write to an output")
