"""Connections to a backend that break or stay silent."""

import contextlib
import socket
import threading

from support import GrpcClient, free_port, send_http, wait_until
from support.delivery import with_hosts
from support.setups import forwarding, numbered, numbers


def read_request(connection):
    """The next whole request's head."""
    with connection.makefile("rb") as stream:
        head = b"".join(iter(stream.readline, b"\r\n")).decode().lower()
        stream.read(int(head.partition("content-length:")[2].split()[0]))
    return head


def test_a_post_that_was_read_is_not_sent_again_behind_the_queues_back(relay):
    with socket.create_server(("127.0.0.1", 0)) as server:
        server.settimeout(30)
        url = f"http://127.0.0.1:{server.getsockname()[1]}"
        exporter = {"endpoint": url, "retry_on_failure": {"enabled": False}}
        daemon = relay(
            {"exporters": {"otlp_http": exporter}}, env={"PROFRELAY_SHUTDOWN_TIMEOUT": "0"}
        )
        assert send_http(daemon.http, numbered(1)).ok
        with server.accept()[0] as connection:
            read_request(connection)
            connection.sendall(b"HTTP/1.1 200 OK\r\nContent-Length: 0\r\n\r\n")
            wait_until(lambda: daemon.metric("profrelay_exporter_sent_items_total") == 1)
            assert send_http(daemon.http, numbered(2)).ok
            read_request(connection)
        assert "connection was lost" in daemon.wait_log("Dropping data")


@contextlib.contextmanager
def silent(host, port):
    """Accepts connections and never answers. Yields the first line that came on each."""
    lines, connections = [], []

    def serve():
        with contextlib.suppress(OSError):
            while connection := server.accept()[0]:
                connections.append(connection)
                lines.append(connection.recv(100).partition(b"\r")[0].decode())

    with socket.create_server((host, port)) as server:
        threading.Thread(target=serve, daemon=True).start()
        yield lines
        server.shutdown(socket.SHUT_RDWR)
    for connection in connections:
        connection.close()


def two_addresses(relay, sink, tmp_path, **keys):
    hosts = tmp_path / "hosts"
    hosts.write_text("127.0.0.2 pool.test\n127.0.0.3 pool.test\n")
    config = forwarding(sink, endpoint=f"http://pool.test:{sink.port}", **keys)
    return relay(config, **with_hosts(hosts))


def test_a_silent_address_does_not_take_every_consumer(relay, http_sink, tmp_path):
    sink = http_sink(host="127.0.0.2", port=free_port())
    with silent("127.0.0.3", sink.port):
        daemon = two_addresses(relay, sink, tmp_path, timeout="10m")
        with GrpcClient(daemon.grpc) as client:
            assert all(client.send(numbered(n)).ok for n in range(100))
        assert sink.wait(95)
    assert sink.wait(100)


def test_a_silent_address_is_set_aside_until_it_answers(relay, http_sink, tmp_path):
    sink = http_sink(host="127.0.0.2", port=free_port())
    queue = {"num_consumers": 1, "wait_for_result": True}
    with silent("127.0.0.3", sink.port) as lines:
        daemon = two_addresses(relay, sink, tmp_path, timeout="500ms", sending_queue=queue)
        assert all(send_http(daemon.http, numbered(n)).ok for n in range(10))
        wait_until(lambda: send_http(daemon.http, numbered(10)).ok and len(lines) > 1, "a probe")
        assert [line.split()[0] for line in lines] == ["POST", "OPTIONS"]
        assert numbers(sink)[:10] == list(range(10))
    recovered = http_sink(host="127.0.0.3", port=sink.port)
    wait_until(lambda: send_http(daemon.http, numbered(11)).ok and recovered.received)


def test_an_exporter_closes_an_idle_connection(relay):
    with socket.create_server(("127.0.0.1", 0)) as server:
        server.settimeout(30)
        url = f"http://127.0.0.1:{server.getsockname()[1]}"
        daemon = relay({"exporters": {"otlp_http": {"endpoint": url, "idle_conn_timeout": "1.5s"}}})
        assert send_http(daemon.http, numbered(1)).ok
        with server.accept()[0] as connection:
            connection.settimeout(30)
            read_request(connection)
            connection.sendall(b"HTTP/1.1 200 OK\r\ncontent-length: 0\r\n\r\n")
            assert connection.recv(1) == b""
