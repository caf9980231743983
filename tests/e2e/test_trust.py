"""Open connections that a change of TLS settings would no longer let in are drained."""

import contextlib
import http.client
import shutil
import ssl
import threading
from pathlib import Path

import pytest

from support import HTTP_PATHS, Answer, Authority, GrpcClient, build, encode, send_http, wait_until
from support.delivery import HASTY, reload
from support.environment import PATIENCE
from support.setups import receiving

BODY = encode(build())
HEADERS = {"content-type": "application/x-protobuf"}


@pytest.fixture
def other(tmp_path):
    return Authority(tmp_path, "another authority")


@pytest.fixture
def serving(authority):
    identity = authority.issue()._asdict()

    def config(**keys):
        return receiving(grpc={"tls": identity | keys}, http={"tls": identity | keys})

    return config


@pytest.fixture
def connect(authority):
    """Gives a connection that has been served, and that never connects again."""
    with contextlib.ExitStack() as stack:

        def open_one(daemon, identity=None, ciphers=None):
            context = ssl.create_default_context(cafile=authority.ca_file)
            if identity:
                context.load_cert_chain(*identity)
            if ciphers:
                context.maximum_version = ssl.TLSVersion.TLSv1_2
                context.set_ciphers(ciphers)
            connection = http.client.HTTPSConnection(daemon.http, timeout=PATIENCE, context=context)
            stack.callback(connection.close)
            assert is_served(connection)
            connection.auto_open = False
            return connection

        yield open_one


def is_served(connection):
    try:
        connection.request("POST", HTTP_PATHS["profiles"], BODY, HEADERS)
        with connection.getresponse() as response:
            response.read()
            return response.status == 200
    except (OSError, http.client.HTTPException):
        return False


def test_a_reload_that_demands_certificates_ends_connections_without(
    relay, serving, connect, authority
):
    daemon = relay(serving())
    connection = connect(daemon)
    with (
        GrpcClient(daemon.grpc, authority.ca_file) as without,
        GrpcClient(daemon.grpc, authority.ca_file, authority.issue()) as holder,
    ):
        assert without.send(BODY).ok and holder.send(BODY).ok
        reload(daemon, serving(client_ca_file=authority.ca_file))
        assert not is_served(connection) and without.send(BODY).status == 14
        # It was not asked for its certificate, so it has to connect again, and may be told to.
        assert holder.send(BODY).ok or holder.send(BODY).ok


@pytest.mark.parametrize("how", ["reload", "client_ca_file_reload", "reload_interval"])
def test_only_the_clients_of_a_withdrawn_authority_are_drained(
    how, relay, serving, connect, authority, other, tmp_path
):
    bundle = tmp_path / "bundle"
    bundle.write_text(Path(authority.ca_file).read_text() + Path(other.ca_file).read_text())
    keys = {"reload": {}, "reload_interval": {how: "1ns"}}.get(how, {how: True})
    config = serving(client_ca_file=str(bundle), **keys)
    daemon = relay(config)
    kept, withdrawn = connect(daemon, authority.issue()), connect(daemon, other.issue())
    bundle.write_text(Path(authority.ca_file).read_text())
    if how == "reload":
        reload(daemon, config)
    assert not is_served(withdrawn) and is_served(kept)


@pytest.mark.parametrize(
    "keys",
    [{"min_version": "1.3"}, {"cipher_suites": ["TLS_ECDHE_ECDSA_WITH_AES_256_GCM_SHA384"]}],
    ids=["version", "suite"],
)
def test_a_stricter_policy_drains_those_that_miss_it(keys, relay, serving, connect):
    daemon = relay(serving())
    old, modern = connect(daemon, ciphers="ECDHE-ECDSA-AES128-GCM-SHA256"), connect(daemon)
    reload(daemon, serving(**keys))
    assert not is_served(old) and is_served(modern)


def test_an_open_request_finishes_first(relay, serving, connect, authority):
    daemon = relay(serving())
    connection = connect(daemon)
    head = {**HEADERS, "content-length": str(len(BODY)), "expect": "100-continue"}
    connection.request("POST", HTTP_PATHS["profiles"], headers=head)
    assert b" 100 " in connection.sock.recv(100)
    reload(daemon, serving(client_ca_file=authority.ca_file))
    connection.send(BODY)
    with connection.getresponse() as response:
        assert response.status == 200
    assert not is_served(connection)


def test_an_agent_that_loses_trust_is_not_told_of_a_wrong_port(relay, serving, authority, other):
    gateway = relay(serving(client_ca_file=other.ca_file))
    tls = {"ca_file": authority.ca_file, **other.issue()._asdict()}
    agent = relay({"exporters": {"otlp_grpc": {"endpoint": gateway.grpc, "tls": tls}}}, env=HASTY)
    assert send_http(agent.http, BODY).ok
    wait_until(lambda: agent.metric("profrelay_exporter_sent_items_total") > 0)
    trusted = Path(other.ca_file)
    reload(gateway, serving(client_ca_file=str(trusted), client_ca_file_reload=True))
    trusted.write_text(Path(authority.ca_file).read_text())
    assert send_http(agent.http, BODY).ok
    assert "takes no requests just now" in agent.wait_log("HTTP 503")


@pytest.fixture(params=["otlp_grpc", "otlp_http"])
def exporting(request, relay, authority, tmp_path):
    """A backend, an agent that has a connection to it, and the file of the agent's authorities."""
    kind = request.param
    sink = request.getfixturevalue(f"{kind.removeprefix('otlp_')}_sink")(identity=authority.issue())
    trusted = Path(shutil.copy(authority.ca_file, tmp_path / "trusted.pem"))
    keys = {
        "endpoint": f"https://{sink.address}",
        "tls": {"ca_file": str(trusted), "reload_interval": "1ns"},
        "retry_on_failure": {"initial_interval": "50ms", "max_interval": "50ms"},
    }
    agent = relay({"exporters": {kind: keys}})
    assert send_http(agent.http, BODY).ok
    wait_until(lambda: agent.metric("profrelay_exporter_sent_items_total") > 0)
    return sink, agent, trusted


def test_an_exporter_leaves_a_backend_whose_authority_is_withdrawn(exporting, authority, other):
    sink, agent, trusted = exporting
    shutil.copy(other.ca_file, trusted)
    assert send_http(agent.http, BODY).ok
    agent.wait_log("the peer's certificate is refused")
    assert len(sink.attempts) == 1
    shutil.copy(authority.ca_file, trusted)
    sink.wait(2)


def test_an_exporter_finishes_its_call_before_it_leaves_a_connection(exporting):
    sink, agent, trusted = exporting
    release = threading.Event()
    sink.script(Answer(hold=release))
    assert send_http(agent.http, BODY).ok
    wait_until(lambda: len(sink.attempts) == 2)
    trusted.touch()
    assert send_http(agent.http, BODY).ok
    sink.wait(2)
    release.set()
    agent.stop()
    first, held, last = (attempt.peer for attempt in sink.attempts)
    assert first == held != last and len(sink.received) == 3
