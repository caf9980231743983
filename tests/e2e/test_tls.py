"""TLS where OpenSSL needs care: curves, errors, reloading, closing and writes that must wait."""

import ctypes
import os
import resource
import socket
import ssl
from pathlib import Path

import pytest

from support import Authority, build, run, send_grpc, wait_until
from support.environment import PATIENCE
from support.setups import forwarding, receiving

DIRECT = {"sending_queue": {"enabled": False}, "retry_on_failure": {"enabled": False}}
HYBRID = "X25519MLKEM768"


def shakes_hands(address, curve):
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT)
    context.check_hostname, context.verify_mode = False, ssl.CERT_NONE
    context.set_ecdh_curve(curve)
    host, port = address.split(":")
    try:
        context.wrap_socket(socket.create_connection((host, int(port)), PATIENCE)).close()
    except ssl.SSLError:
        return False
    return True


@pytest.fixture
def has_hybrid():
    library = ctypes.CDLL("libcrypto.so.3")
    return library.OPENSSL_version_minor() >= 5


def test_a_curve_that_openssl_lacks_is_left_out_with_a_warning(relay, authority, has_hybrid):
    tls = {**authority.issue()._asdict(), "curve_preferences": [HYBRID, "P384", "P384"]}
    daemon = relay(receiving(http={"tls": tls}))
    assert (f"{HYBRID} is left out" in daemon.log) != has_hybrid
    assert shakes_hands(daemon.http, "secp384r1") and not shakes_hands(daemon.http, "prime256v1")


def test_a_list_without_a_usable_curve_is_refused(tmp_path, has_hybrid):
    def validate(curves, status):
        tls = {"curve_preferences": curves}
        (tmp_path / "config.yaml").write_text(
            "receivers: {otlp: {protocols: {grpc: {}}}}\n"
            f"exporters: {{otlp: {{endpoint: 'localhost:1', tls: {tls}}}}}\n"
            "service: {pipelines: {profiles: {receivers: [otlp], exporters: [otlp]}}}\n"
        )
        return run("validate", "--config", tmp_path / "config.yaml", status=status).stderr

    assert (f"lacks {HYBRID}" in validate([HYBRID], 0 if has_hybrid else 1)) != has_hybrid
    assert '"P224" is not one of' in validate(["P256", "P224"], 1)


def test_an_authority_with_a_new_key_is_named_as_the_cause(relay, http_sink, authority, tmp_path):
    sink = http_sink(identity=authority.issue())
    daemon = relay(forwarding(sink, tls={"ca_file": Authority(tmp_path).ca_file}, **DIRECT))
    assert "refused: certificate signature failure" in send_grpc(daemon.grpc, build()).message


def test_a_reload_that_failed_for_a_passing_cause_is_repeated(relay, authority):
    identity, renewed = authority.issue(), authority.issue()
    daemon = relay(receiving(http={"tls": {**identity._asdict(), "reload_interval": "1ms"}}))
    host, port = daemon.http.split(":")
    for old, new in zip(identity, renewed, strict=True):
        Path(old).write_bytes(Path(new).read_bytes())

    # One descriptor is left: for the connection, and none for the certificate.
    used = set(map(int, os.listdir(f"/proc/{daemon.pid}/fd")))
    limits = resource.prlimit(daemon.pid, resource.RLIMIT_NOFILE)
    lowest_free = min(set(range(len(used) + 1)) - used)
    resource.prlimit(daemon.pid, resource.RLIMIT_NOFILE, (lowest_free + 1, limits[1]))
    with socket.create_connection((host, int(port))) as peer:
        peer.sendall(b"\x16")  # A handshake begins.
        daemon.wait_log("keeping the old ones")
        resource.prlimit(daemon.pid, resource.RLIMIT_NOFILE, limits)

    expected = Path(renewed.cert_file).read_text()
    wait_until(lambda: ssl.get_server_certificate((host, int(port))) == expected)


class TlsPeer:
    """A server for one connection, whose ciphertext leaves only when the test says so."""

    def __init__(self, listener, authority):
        context = ssl.create_default_context(ssl.Purpose.CLIENT_AUTH, cafile=authority.ca_file)
        context.load_cert_chain(*authority.issue())
        context.verify_mode = ssl.CERT_OPTIONAL
        self.socket, _ = listener.accept()
        self.socket.settimeout(PATIENCE)
        self.incoming, self.outgoing = ssl.MemoryBIO(), ssl.MemoryBIO()
        self.tls = context.wrap_bio(self.incoming, self.outgoing, server_side=True)
        while True:
            try:
                self.tls.do_handshake()
                return
            except ssl.SSLWantReadError:
                self.flush()
                self._receive()

    def _receive(self):
        data = self.socket.recv(1 << 20)
        assert data, "the connection ended without a close_notify"
        self.incoming.write(data)

    def flush(self):
        self.socket.sendall(self.outgoing.read())

    def read(self):
        """Empty after a close_notify."""
        while True:
            try:
                return self.tls.read(1 << 20)
            except ssl.SSLWantReadError:
                self._receive()


@pytest.fixture
def listener():
    with socket.create_server(("127.0.0.1", 0)) as server:
        server.settimeout(PATIENCE)
        yield server


def sending_to(listener, tls, **keys):
    endpoint = f"https://127.0.0.1:{listener.getsockname()[1]}"
    return {"exporters": {"otlp_http": {"endpoint": endpoint, "tls": tls, **keys}}}


def test_a_client_ends_with_a_close_notify(relay, authority, listener):
    daemon = relay(sending_to(listener, {"ca_file": authority.ca_file}))
    assert send_grpc(daemon.grpc, build()).ok
    peer = TlsPeer(listener, authority)
    with peer.socket:
        assert peer.read().startswith(b"POST ")
        peer.tls.write(b"HTTP/1.1 200 OK\r\nContent-Length: 0\r\n\r\n")
        peer.flush()
        daemon.stop()
        assert peer.read() == b""


def test_an_upload_waits_for_the_rest_of_a_ticket(relay, authority, listener):
    # A ticket holds the client's certificate, so this one needs two records.
    large = authority.issue(*(f"host-{n:04}.example.test" for n in range(1000)))
    size = 12 << 20  # More than the sockets hold, so that most is encrypted later.
    tls = {"ca_file": authority.ca_file, **large._asdict()}
    daemon = relay(sending_to(listener, tls, compression="none", max_request_bytes=2 * size))
    request = build(original_payload=bytes(size), original_payload_format="x")
    assert send_grpc(daemon.grpc, request).ok
    peer = TlsPeer(listener, authority)
    with peer.socket:
        head = peer.outgoing.read(5)
        peer.socket.sendall(head + peer.outgoing.read(int.from_bytes(head[3:], "big")))
        received = 0
        peer.socket.settimeout(0.3)
        with pytest.raises(TimeoutError):
            while True:
                received += len(peer.read())
        peer.socket.settimeout(PATIENCE)
        peer.flush()
        while received < size:
            received += len(peer.read())
        peer.tls.write(b"HTTP/1.1 200 OK\r\nContent-Length: 0\r\n\r\n")
        peer.flush()
        wait_until(lambda: daemon.metric("otelcol_exporter_sent_profile_samples") == 1)
