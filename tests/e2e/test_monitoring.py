"""What tells an operator of a fault: metrics, certificates, clear text and `--open-files`."""

import json
import signal
import socket
import ssl
import time
from pathlib import Path

import pytest

from support import (
    Answer,
    Authority,
    Builder,
    address,
    build,
    run,
    send_grpc,
    send_http,
    wait_until,
)
from support.environment import PATIENCE
from support.setups import forwarding, receiving

LAST_RECEIVED = "profrelay_service_last_received_timestamp_seconds"
AGE = "profrelay_exporter_oldest_queued_age_seconds"
EXPIRY = "profrelay_tls_certificate_expiry_timestamp_seconds"
FAILURES = "profrelay_tls_handshake_failures_total"
DIRECT = {"sending_queue": {"enabled": False}, "retry_on_failure": {"enabled": False}}
LATE = ("profrelay_requests_total", "profrelay_scrape_up")
DAY = 86400


def labels_of(daemon, name, label):
    return [labels.get(label) for n, labels, _ in daemon.metrics().series if n == name]


def failures(daemon, side):
    series = daemon.metrics().series
    return {s["reason"]: v for n, s, v in series if n == FAILURES and s["side"] == side and v}


def of_services(names):
    builder = Builder()
    for name in names:
        builder.profile({}, resource={"service.name": name})
    return builder.request


def test_the_counters_of_faults_exist_before_the_first_one(relay, http_sink, authority, tmp_path):
    sink = http_sink()
    config = forwarding(sink) | receiving(grpc={"tls": authority.issue()._asdict()})
    config["receivers"]["files"] = {"include": [str(tmp_path)]}
    config["receivers"]["pprof"] = {"targets": [{"endpoint": f"http://{address()}"}]}
    daemon = relay(config)
    assert set(labels_of(daemon, "profrelay_scrapes_total", "outcome")) >= {"failed", "dropped"}

    def series():
        """Nobody can foresee a sample type, a revision or a first scrape's result."""
        found = {(name, *labels.items()): value for name, labels, value in daemon.metrics().series}
        foreseeable = (key for key in found if not any(k == "sample_type" for k, _ in key[1:]))
        return {key: found[key] for key in foreseeable if key[0] not in LATE}

    before = series()
    sink.script(Answer(503), Answer(400))
    broken = build()
    broken.resource_profiles[0].scope_profiles[0].profiles[0].samples[0].stack_index = 99
    assert send_http(daemon.http, broken).ok
    assert not send_http(daemon.http, b"x").ok and not send_http(daemon.grpc, b"x").ok
    (tmp_path / "junk").write_bytes(b"\0\1\2")
    daemon.configure("nonsense")
    daemon.signal(signal.SIGHUP)
    daemon.wait_log("Dropping data")
    daemon.wait_log("Cannot reload")
    wait_until(lambda: daemon.metric("profrelay_files_total", outcome="unreadable"))
    after = series()
    assert set(after) == set(before)
    assert {key[0] for key in after if after[key] > before[key] == 0} >= {
        *("profrelay_exporter_dropped_items_total", "profrelay_exporter_retries_total"),
        *("profrelay_refusals_total", "profrelay_findings_total", "profrelay_files_total"),
        *("profrelay_reloads_total", "profrelay_last_reload_failed", FAILURES),
    }


def test_processors_that_look_things_up_count_their_failures_from_zero(relay, tmp_path):
    processors = {"process_context": {}, "symbolize": {"directories": [str(tmp_path)]}}
    daemon = relay({"processors": processors})
    assert "denied" in labels_of(daemon, "profrelay_process_lookups_total", "outcome")
    assert "damaged" in labels_of(daemon, "profrelay_symbolize_files_total", "outcome")
    assert "not_found" in labels_of(daemon, "profrelay_symbolize_frames_total", "outcome")


@pytest.mark.parametrize("before", [{}, {"aggregate": {"window": "1s"}}], ids=["direct", "held"])
def test_each_service_has_a_time_under_the_name_that_leaves(before, relay):
    rename = {"key": "service.name", "value": "public", "action": "upsert"}
    daemon = relay({"processors": before | {"resource": {"attributes": [rename]}}})
    started = int(time.time())
    assert send_http(daemon.http, of_services(["secret"])).ok
    assert wait_until(lambda: labels_of(daemon, LAST_RECEIVED, "service_name")) == ["public"]
    assert started <= daemon.metric(LAST_RECEIVED) <= time.time()


def test_services_are_bounded_and_their_names_stay_text(relay):
    daemon = relay({})
    odd = ['a"\n\\', "b\0one", "b\0two", "x" * 300, "x" * 301, "", 7]
    assert send_http(daemon.http, of_services([*odd, *map(str, range(1100))])).ok
    names = labels_of(daemon, LAST_RECEIVED, "service_name")
    assert len(names) == len(set(names)) == 1000
    assert names[:3] == [r"a\"\n\\", "b", "x" * 256]
    assert daemon.metric("profrelay_service_untracked_total") == 103


def test_a_pause_and_the_age_of_a_disk_queue_show_and_the_age_survives_a_crash(
    relay, http_sink, tmp_path
):
    sink = http_sink()
    sink.answer = Answer(401)
    config = forwarding(sink, sending_queue={"storage": "file_storage"})
    daemon = relay(config | {"extensions": {"file_storage": {"directory": str(tmp_path)}}})
    assert labels_of(daemon, AGE, "exporter") == ["otlp_http"] and daemon.metric(AGE) == 0
    assert send_http(daemon.http, build()).ok
    wait_until(lambda: daemon.metric(AGE) >= 2)
    assert send_http(daemon.http, build()).ok
    assert daemon.metric("profrelay_exporter_paused") == 1
    daemon.kill()
    daemon.start()
    assert 2 <= daemon.metric(AGE) < 60
    sink.answer = Answer()
    sink.wait(2)
    wait_until(lambda: daemon.metric(AGE) == daemon.metric("profrelay_exporter_paused") == 0)
    daemon.configure({})
    daemon.signal(signal.SIGHUP)
    wait_until(lambda: not labels_of(daemon, AGE, "exporter"))


@pytest.mark.parametrize("user", ["receiver", "otlp_grpc", "kafka"])
def test_an_expired_certificate_stops_a_start_and_a_reload(user, relay, authority):
    side = "server" if user == "receiver" else "client"

    def config(identity):
        if user == "receiver":
            return receiving(grpc={"tls": identity._asdict()})
        backend = {"brokers": [address()]} if user == "kafka" else {"endpoint": address()}
        return {"exporters": {user: {**backend, "tls": identity._asdict()}}}

    good, near, expired = (authority.issue(days=days) for days in (90, 3, -1))
    refused = relay(config(expired), wait=False)
    refused.wait(1)
    assert f"{expired.cert_file} expired at 20" in refused.log

    daemon = relay(config(good))
    assert "A TLS certificate" not in daemon.log
    daemon.configure(config(expired))
    daemon.signal(signal.SIGHUP)
    assert "expired at" in daemon.wait_log("Cannot reload")
    assert daemon.metric(EXPIRY, side=side) == pytest.approx(time.time() + 90 * DAY, abs=600)
    daemon.configure(config(near))
    daemon.signal(signal.SIGHUP)
    assert near.cert_file in daemon.wait_log("A TLS certificate expires soon")
    wait_until(lambda: labels_of(daemon, EXPIRY, "file") == [near.cert_file])
    assert daemon.metric("profrelay_last_reload_failed") == 0


def test_a_certificate_that_expires_in_use_is_logged_and_its_renewal_is_found(relay, authority):
    identity = authority.issue(days=4 / DAY)
    daemon = relay(receiving(grpc={"tls": {**identity._asdict(), "reload_interval": "1ms"}}))
    wait_until(lambda: daemon.metrics() and "A TLS certificate has expired" in daemon.log)
    for old, new in zip(identity, authority.issue(days=1), strict=True):
        Path(old).write_bytes(Path(new).read_bytes())
    wait_until(lambda: daemon.metric(EXPIRY) > time.time())
    # It is renewed by a program, so a day is no short time.
    assert daemon.metric("profrelay_tls_certificate_notice_seconds") == 3 * DAY / 5
    assert "expires soon" not in daemon.log.partition("Reloaded the TLS")[2]


def test_a_chain_ends_with_its_first_certificate_and_a_bundle_with_its_last(relay, authority):
    identity, old = authority.issue(), Path(authority.issue(days=-5).cert_file).read_text()
    bundle = Path(identity.cert_file).with_suffix(".bundle")
    bundle.write_text(old + Path(authority.ca_file).read_text() + old)
    Path(identity.cert_file).write_text(Path(identity.cert_file).read_text() + old)
    daemon = relay(receiving(grpc={"tls": {**identity._asdict(), "client_ca_file": str(bundle)}}))
    assert identity.cert_file in daemon.wait_log("A TLS certificate has expired")
    assert daemon.metric(EXPIRY, use="identity") < time.time()
    assert daemon.metric(EXPIRY, use="authority") > time.time() + 300 * DAY


def test_clear_text_to_a_tls_port_is_named_to_any_sender(relay, authority):
    daemon = relay(receiving(grpc={"tls": authority.issue()._asdict()}))
    host, port = daemon.grpc.split(":")
    socket.create_connection((host, int(port))).close()  # As a probe does.
    reply = send_http(daemon.grpc, bytes(3 << 20))
    assert (reply.status, reply.message) == (503, "this port expects TLS, and got clear text")
    reply = send_grpc(daemon.grpc, build())
    assert reply.status == 14 and "this port expects TLS" in reply.message
    assert "\twarn\t" in daemon.wait_log("A peer speaks in clear text, and this port expects TLS")
    assert set(failures(daemon, "server")) == {"clear_text"} and "handshake" not in daemon.log


def test_a_peer_in_clear_text_has_no_more_time_than_a_handshake(relay, authority):
    tls = authority.issue()._asdict()
    host, port = relay(receiving(http={"tls": tls, "read_header_timeout": "200ms"})).http.split(":")
    with socket.create_connection((host, int(port)), PATIENCE) as peer:
        peer.sendall(b"PRI * HTTP/2.0\r\n\r\nSM\r\n\r\n" + b"\0\0\0\4\0\0\0\0\0")
        assert peer.makefile("rb").read()[3] == 4  # SETTINGS, and then the end.


@pytest.mark.parametrize("backend", ["relay", "other"])
@pytest.mark.parametrize("protocol", ["grpc", "http"])
def test_an_exporter_names_a_tls_port_and_keeps_its_data(
    protocol, backend, relay, grpc_sink, http_sink, authority
):
    identity = authority.issue()
    sink = (grpc_sink if protocol == "grpc" else http_sink)(identity=identity)
    if backend == "relay":
        sink.address = relay(receiving(grpc={"tls": identity._asdict()})).grpc
    daemon = relay(forwarding(sink, endpoint=f"http://{sink.address}"))
    assert send_http(daemon.http, build()).ok
    assert "TLS, and got clear text" in daemon.wait_log("Exporting failed. Will retry")
    assert daemon.metric("profrelay_exporter_queued_items") == 1
    daemon.kill()


def test_a_failed_handshake_with_a_broker_is_counted(relay, http_sink, authority, tmp_path):
    broker = http_sink(identity=authority.issue())
    tls = {"ca_file": Authority(tmp_path, "stranger").ca_file}
    daemon = relay({"exporters": {"kafka": {"brokers": [broker.address], "tls": tls}}})
    assert set(wait_until(lambda: failures(daemon, "client"))) == {"certificate"}


def test_both_sides_count_a_failed_handshake_by_its_cause(relay, authority, tmp_path):
    tls = {**authority.issue()._asdict(), "client_ca_file": authority.ca_file}
    gateway = relay(receiving(grpc={"tls": {**tls, "min_version": "1.3"}}))
    stranger = Authority(tmp_path, "stranger")

    def send(endpoint, **tls):
        exporter = {"endpoint": f"https://{endpoint}", "tls": tls, **DIRECT}
        agent = relay({"exporters": {"otlp_http": exporter}})
        send_http(agent.http, build())
        return set(failures(agent, "client"))

    trust = {"ca_file": authority.ca_file}
    assert not send(gateway.grpc, **trust, **authority.issue()._asdict())
    assert not failures(gateway, "server")
    assert send(gateway.grpc, **trust, **stranger.issue()._asdict()) == {"refused"}
    assert send(gateway.grpc, ca_file=stranger.ca_file) == {"certificate"}
    assert send(gateway.grpc, **trust, max_version="1.2") == {"refused"}
    assert send(gateway.http, **trust) == {"incomplete"}
    causes = {"certificate", "refused", "protocol"}
    wait_until(lambda: set(failures(gateway, "server")) == causes)
    assert "\twarn\t" in gateway.wait_log("A TLS handshake failed")
    with pytest.raises((ssl.SSLError, ConnectionError)):
        send_http(gateway.http, build(), ca_file=authority.ca_file)


def files_below(folder):
    return {path: path.is_file() and path.stat().st_mtime_ns for path in folder.rglob("*")}


def test_open_files_finds_what_would_stop_a_start(relay, http_sink, authority, tmp_path):
    """It runs beside a daemon that holds the same ports, queue and state."""
    (tmp_path / "token").write_text("secret")
    (tmp_path / "empty").write_text("")
    (tmp_path / "in").mkdir()
    sink = http_sink()
    config = forwarding(
        sink,
        {"symbolize": {"directories": [f"{tmp_path}/in"]}},
        sending_queue={"storage": "file_storage"},
        auth={"authenticator": "bearertokenauth"},
    ) | receiving(grpc={"tls": authority.issue()._asdict()})
    config["receivers"]["files"] = {"include": [f"{tmp_path}/in"], "state_directory": str(tmp_path)}
    config["exporters"]["file"] = {"path": f"{tmp_path}/out"}
    config["extensions"] = {
        "file_storage": {"directory": str(tmp_path)},
        "bearertokenauth": {"filename": f"{tmp_path}/token"},
    }
    daemon = relay(config)
    assert send_http(daemon.http, build()).ok
    sink.wait()
    daemon.signal(signal.SIGSTOP)  # It keeps what it holds, and changes no file.

    def validate(*sets, status):
        flags = ["--config", daemon.config_file, *(f"--set={text}" for text in sets)]
        assert run("validate", *flags).stderr == ""
        return run("validate", "--open-files", *flags, status=status, cwd=tmp_path).stderr

    try:
        before = files_below(tmp_path)
        assert validate(status=0) == ""
        to_create = (
            "extensions.file_storage={directory: a/b, create_directory: true}",
            "exporters.file.path=new",
            "receivers.files.state_directory=c/d",
            "processors.symbolize.cache_directory=e",
        )
        assert validate(*to_create, status=0) == ""
        tls = "receivers.otlp.protocols.grpc.tls="
        near, expired = (json.dumps(authority.issue(days=n)._asdict()) for n in (3, -1))
        assert "expires soon" in validate(tls + near, status=0)
        assert "cannot list gone" in validate("receivers.files.include=[gone]", status=0)
        for change, cause in {
            tls + expired: "expired at",
            tls + "{key_file: token}": "no PEM private key",
            "extensions.bearertokenauth.filename=gone": "gone",
            "extensions.bearertokenauth.filename=empty": "empty",
            "extensions.file_storage.directory=gone": "gone: No such file",
            "extensions.file_storage.directory=token": "token: Not a directory",
            "receivers.files.state_directory=token/a": "Not a directory",
            "processors.symbolize.directories=[gone]": "gone: No such file",
            "exporters.file.path=gone/out": "gone: No such file",
            "service.telemetry.logs.output_paths=[in]": "in: Is a directory",
        }.items():
            assert cause in validate(change, status=1)
        assert files_below(tmp_path) == before
    finally:
        daemon.signal(signal.SIGCONT)
