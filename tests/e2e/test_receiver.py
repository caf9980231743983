"""The OTLP receiver: transports, encodings, security and bad input."""

import gzip
import socket
import ssl
import subprocess
import zlib
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import cramjam
import h2.events
import pytest

from support import (
    HTTP_PATHS,
    Authority,
    GrpcClient,
    build,
    encode,
    free_port,
    send_grpc,
    send_http,
    wait_until,
)
from support.contract import GOOD, LIMIT, LIMITS, ROWS
from support.raw import RawClient, frame
from support.setups import field, for_all_signals, forwarding, numbered, numbers, receiving

PATH = HTTP_PATHS["profiles"]


def connect(address):
    host, port = address.rsplit(":", 1)
    return socket.create_connection((host, int(port)), 30)


def test_each_bad_request_gets_its_status_and_cause(relay):
    daemon = relay(receiving(**LIMITS))
    for row in ROWS:
        status, message = row.send(daemon.grpc, daemon.http)
        assert status == row.ours and row.cause in message, (row.name, row.grpc, message)
    assert daemon.metric("profrelay_refusals_total") == sum(
        row.ours not in (0, 200) for row in ROWS
    )


def test_bad_requests_leave_the_other_streams_of_their_connection_alone(relay, grpc_sink):
    sink = grpc_sink()
    with RawClient(relay({**receiving(**LIMITS), **forwarding(sink)}).grpc) as client:
        patient, body = client.open(), frame(encode(numbered(7)))
        client.write(patient, body[:20], end=False)
        for row in (row for row in ROWS if row.grpc and row.ours != 0):
            assert client.call(row.body, row.headers).status == row.ours
        client.write(patient, body[20:])
        assert client.reply(patient).ok
    assert sink.wait() and numbers(sink) == [7]


def test_the_size_limit_is_exact(relay):
    daemon = relay(receiving(**LIMITS))
    for size, grpc_code, status in ((LIMIT, 0, 200), (LIMIT + 1, 8, 413)):
        body = GOOD + field(15, bytes(size - len(GOOD) - 4))
        assert len(body) == size
        assert (
            send_grpc(daemon.grpc, body).status
            == send_grpc(daemon.grpc, body, gzip=True).status
            == grpc_code
        )
        assert send_http(daemon.http, body).status == status
        assert (
            send_http(daemon.http, gzip.compress(body), headers={"content-encoding": "gzip"}).status
            == status
        )


def test_many_connections_and_streams_at_once(relay, grpc_sink):
    sink = grpc_sink()
    daemon = relay(forwarding(sink))
    clients = [GrpcClient(daemon.grpc) for _ in range(8)]
    with ThreadPoolExecutor(64) as pool:
        assert all(pool.map(lambda n: clients[n % 8].send(numbered(n)).ok, range(400)))
    assert sink.wait(400) and sorted(numbers(sink)) == list(range(400))


COMPRESSORS = {
    "gzip": lambda data: gzip.compress(data[:9]) + gzip.compress(data[9:]),
    "zlib": zlib.compress,
    "deflate": zlib.compress,
    "zstd": cramjam.zstd.compress,
    "snappy": cramjam.snappy.compress_raw,
    "x-snappy-framed": cramjam.snappy.compress,
    "lz4": cramjam.lz4.compress,
}


@pytest.mark.parametrize("encoding", COMPRESSORS)
def test_each_compression_in_and_out_and_as_a_bomb(encoding, relay, http_sink):
    sink = http_sink()
    daemon = relay(
        {
            **receiving(http={"max_request_body_size": LIMIT}),
            **forwarding(sink, compression=encoding),
        }
    )
    headers = {"content-encoding": encoding}
    assert send_http(
        daemon.http, bytes(COMPRESSORS[encoding](encode(numbered(1)))), headers=headers
    ).ok
    assert sink.wait()[0].headers["content-encoding"] in (encoding, "zlib", "deflate") and numbers(
        sink
    ) == [1]
    assert (
        send_http(
            daemon.http, bytes(COMPRESSORS[encoding](bytes(16 * LIMIT))), headers=headers
        ).status
        == 413
    )


def test_only_the_listed_compressions_are_taken(relay):
    daemon = relay(receiving(http={"compression_algorithms": ["gzip"]}))
    assert send_http(daemon.http, gzip.compress(GOOD), headers={"content-encoding": "gzip"}).ok
    assert (
        send_http(daemon.http, zlib.compress(GOOD), headers={"content-encoding": "zlib"}).status
        == 400
    )


@pytest.mark.parametrize(
    ("flags", "version"),
    [
        (["--http1.1"], "1.1"),
        (["--http1.1", "-H", "Transfer-Encoding: chunked", "-H", "Expect: 100-continue"], "1.1"),
        (["--http2"], "1.1"),
        (["--http2-prior-knowledge"], "2"),
    ],
)
def test_curl_delivers_on_either_port(flags, version, relay, grpc_sink):
    sink = grpc_sink()
    daemon = relay(forwarding(sink))
    for n, address in enumerate((daemon.http, daemon.grpc)):
        command = [
            "curl",
            "-sS",
            "--noproxy",
            "*",
            *flags,
            "-H",
            "Content-Type: application/x-protobuf",
            "--data-binary",
            "@-",
        ]
        command += ["-w", "%{http_code} %{http_version}", f"http://{address}{PATH}"]
        assert (
            subprocess.check_output(command, input=encode(numbered(n))) == f"200 {version}".encode()
        )
    assert sink.wait(2) and sorted(numbers(sink)) == [0, 1]


def test_one_port_may_be_named_by_both_protocols(relay):
    port = {"endpoint": f"127.0.0.1:{free_port()}"}
    daemon = relay(receiving(port, port))
    assert send_grpc(daemon.grpc, GOOD).ok and send_http(daemon.grpc, GOOD).ok


def test_a_unix_socket_is_served_and_removed(relay, tmp_path_factory):
    path = tmp_path_factory.mktemp("s") / "s"
    daemon = relay(receiving({"endpoint": str(path), "transport": "unix"}))
    daemon.kill()
    daemon.start()
    assert send_grpc(f"unix:{path}", GOOD).ok
    daemon.stop()
    assert not path.exists()


def test_ipv6(relay):
    with socket.socket(socket.AF_INET6) as probe:
        try:
            probe.bind(("::1", 0))
        except OSError:
            pytest.skip("this machine has no IPv6 loopback")
    assert send_grpc(relay(receiving({"endpoint": f"[::1]:{free_port()}"})).grpc, GOOD).ok


def test_continue_is_sent_only_for_a_body_that_will_be_read(relay):
    daemon = relay(receiving(**LIMITS))
    for size, answer in ((10, b"HTTP/1.1 100"), (LIMIT + 1, b"HTTP/1.1 413")):
        with connect(daemon.http) as client:
            client.sendall(
                f"POST {PATH} HTTP/1.1\r\nHost: x\r\nContent-Type: application/json\r\n"
                f"Expect: 100-continue\r\nContent-Length: {size}\r\n\r\n".encode()
            )
            assert client.recv(100).startswith(answer)


def test_cors(relay):
    cors = {
        "allowed_origins": ["https://*.example.com"],
        "allowed_headers": ["X-Mine"],
        "max_age": 60,
    }
    daemon = relay(receiving(http={"cors": cors, "response_headers": {"X-Extra": "1"}}))
    asking = {
        "origin": "https://a.example.com",
        "access-control-request-method": "POST",
        "access-control-request-headers": "x-mine,content-type",
    }
    reply = send_http(daemon.http, method="OPTIONS", headers=asking)
    assert (
        reply.status,
        reply.headers["access-control-allow-origin"],
        reply.headers["access-control-max-age"],
    ) == (204, asking["origin"], "60")
    for change in (
        {"origin": "https://example.com.evil"},
        {"access-control-request-headers": "x-other"},
    ):
        assert (
            "access-control-allow-origin"
            not in send_http(daemon.http, method="OPTIONS", headers=asking | change).headers
        )
    posted = send_http(daemon.http, GOOD, headers={"origin": asking["origin"]})
    assert (posted.headers["access-control-allow-origin"], posted.headers["x-extra"]) == (
        asking["origin"],
        "1",
    )


def test_idle_and_slow_peers_time_out(relay):
    limits = {
        "read_header_timeout": "100ms",
        "read_timeout": "200ms",
        "keepalive": {"idle_timeout": "100ms"},
    }
    daemon = relay(receiving(http=limits))
    whole = (
        f"POST {PATH} HTTP/1.1\r\nHost: x\r\nContent-Type: application/json\r\n"
        "Content-Length: 2\r\n\r\n{}"
    ).encode()
    for sent in (b"", whole[:30], whole[:-1], whole):
        with connect(daemon.http) as client:
            client.sendall(sent)
            assert (b"200 OK" in client.makefile("rb").read()) == (sent == whole)


def test_a_deadline_ends_an_upload(relay):
    with RawClient(relay({}).grpc) as client:
        assert client.reply(client.open({"grpc-timeout": "50m"})).status == 4


def test_keepalive(relay):
    def server(**parameters):
        return relay(receiving({"keepalive": {"server_parameters": parameters}})).grpc

    with connect(server(time="50ms", timeout="50ms")) as half_open:
        half_open.sendall(b"PRI * HTTP/2.0\r\n\r\nSM\r\n\r\n" + bytes([0, 0, 0, 4, 0, 0, 0, 0, 0]))
        assert (
            bytes([0, 0, 8, 6, 0]) in half_open.makefile("rb").read()
        )  # A ping, and then the end.
    for address in (server(max_connection_age="50ms"), server(max_connection_idle="50ms")):
        with connect(address) as client:
            client.sendall(b"PRI * HTTP/2.0\r\n\r\nSM\r\n\r\n" + bytes([0, 0, 0, 4, 0, 0, 0, 0, 0]))
            assert client.makefile("rb").read().count(b"graceful_stop") >= 1
    with RawClient(server()) as eager:
        for _ in range(4):
            eager.connection.ping(bytes(8))
        eager.flush()
        wait_until(lambda: eager.seen(h2.events.ConnectionTerminated) or not eager.read())
        assert eager.seen(h2.events.ConnectionTerminated)[0].additional_data == b"too_many_pings"


def test_tls_and_client_certificates(relay, authority, tmp_path):
    tls = {"tls": {**authority.issue()._asdict(), "client_ca_file": authority.ca_file}}
    daemon = relay(receiving(tls, tls))
    trust = {"ca_file": authority.ca_file}
    assert send_grpc(daemon.grpc, GOOD, identity=authority.issue("agent"), **trust).ok
    assert send_http(daemon.http, GOOD, identity=authority.issue("agent"), **trust).ok
    for identity in (
        None,
        Authority(tmp_path, "other").issue("agent"),
        authority.issue("agent", days=-1),
    ):
        assert send_grpc(daemon.grpc, GOOD, identity=identity, **trust).status == 14
    assert send_grpc(daemon.grpc, GOOD).status == 14
    assert daemon.metric("profrelay_requests_total") == 2


def test_a_new_certificate_is_picked_up(relay, authority):
    identity, renewed = authority.issue(), authority.issue()
    daemon = relay(receiving(http={"tls": {**identity._asdict(), "reload_interval": "10ms"}}))
    for old, new in zip(identity, renewed, strict=True):
        Path(old).write_bytes(Path(new).read_bytes())
    host, port = daemon.http.split(":")
    wait_until(
        lambda: ssl.get_server_certificate((host, int(port))) == Path(renewed.cert_file).read_text()
    )


def test_a_token_is_checked_before_the_body_is_read(relay, tmp_path):
    file = tmp_path / "tokens"
    file.write_bytes(b"\xef\xbb\xbfs3cret the agents\r\nsecond\r\n")
    auth = {"auth": {"authenticator": "bearertokenauth"}}
    daemon = relay(
        {**receiving(auth, auth), "extensions": {"bearertokenauth": {"filename": str(file)}}}
    )
    for value, code, status in (
        ("Bearer s3cret", 0, 200),
        ("Bearer second", 0, 200),
        ("Bearer s3cre", 16, 401),
        ("Bearer s3crets3cret", 16, 401),
        ("s3cret", 16, 401),
        ("", 16, 401),
    ):
        assert send_grpc(daemon.grpc, GOOD, headers={"authorization": value}).status == code
        assert send_http(daemon.http, GOOD, headers={"authorization": value}).status == status
        assert send_http(daemon.grpc, GOOD, headers={"authorization": value}).status == status
    with RawClient(daemon.grpc) as client:
        assert client.reply(client.open()).status == 16
    file.write_text("rotated\n")
    wait_until(lambda: send_http(daemon.http, GOOD, headers={"authorization": "Bearer rotated"}).ok)
    assert send_http(daemon.http, GOOD, headers={"authorization": "Bearer s3cret"}).status == 401
    rotated = {"authorization": "Bearer rotated"}
    for revoke in (lambda: file.write_text(""), file.unlink):
        revoke()
        wait_until(lambda: send_http(daemon.http, GOOD, headers=rotated).status == 503)
        assert send_grpc(daemon.grpc, GOOD, headers=rotated).status == 14
        file.write_text("rotated\n")
        assert send_http(daemon.http, GOOD, headers=rotated).ok
    assert "is empty" in daemon.log
    file.write_text("# nobody\n")
    wait_until(lambda: send_http(daemon.http, GOOD, headers=rotated).status == 401)
    assert "s3cre" not in daemon.log


@pytest.mark.parametrize("signal", ["traces", "metrics", "logs"])
def test_other_signals_pass_undecoded(signal, relay, grpc_sink, http_sink):
    over_grpc, over_http = grpc_sink(), http_sink()
    exporters = {
        "otlp_grpc": over_grpc.exporter(),
        "otlp_http": over_http.exporter(compression="zstd"),
        "debug": {},
    }
    daemon = relay(for_all_signals({"exporters": exporters}))
    body = field(1, b"\xff any bytes")
    assert (
        send_grpc(daemon.grpc, body, method=signal, gzip=True).ok
        and send_http(daemon.http, body, signal).ok
    )
    assert [r.body for r in over_grpc.wait(2) + over_http.wait(2)] == [body] * 4
    assert over_http.received[0].path == HTTP_PATHS[signal]
    assert f'"bytes": {len(body)}' in daemon.wait_log(f"\t{signal.title()}\t")


def test_json_of_another_signal_needs_an_http_exporter(relay, grpc_sink, http_sink):
    sink, request = (
        http_sink(),
        {
            "request": b'{"resourceSpans": []}',
            "path": "traces",
            "headers": {"content-type": "application/json"},
        },
    )
    reply = send_http(relay(for_all_signals(forwarding(grpc_sink()))).http, **request)
    assert reply.status == 415 and "cannot send JSON" in reply.message
    assert send_http(relay(for_all_signals(forwarding(sink))).http, **request).ok
    assert (sink.wait()[0].body, sink.received[0].headers["content-type"]) == (
        request["request"],
        "application/json",
    )


def test_a_payload_without_samples_is_forwarded(relay, grpc_sink):
    sink, request = grpc_sink(), build(original_payload=b"jfr bytes", original_payload_format="jfr")
    request.resource_profiles[0].scope_profiles[0].profiles[0].ClearField("samples")
    assert send_grpc(relay(forwarding(sink)).grpc, request).ok
    assert sink.view().profiles[0].original_payload == b"jfr bytes"
