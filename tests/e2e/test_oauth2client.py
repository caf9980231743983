"""The `oauth2client` extension, against a token server that oauthlib runs."""

import base64
import json
import threading
import time
from types import SimpleNamespace
from urllib.parse import parse_qs, unquote_plus

import pytest
import yaml
from oauthlib.oauth2 import BackendApplicationServer, RequestValidator

from support import DATA, ROOT, Answer, build, run, send_grpc, send_http, wait_until
from support.delivery import assert_balanced, on_disk, reload
from support.setups import forwarding, numbered, numbers

CLIENT, SECRET = "relay:eu 1", "hu+sh &%é"
FAILED = "Cannot get an access token"


class Issuer(RequestValidator):
    """Knows one client, and remembers the tokens that it has issued."""

    def __init__(self, server, lifetime=3600, secret_in="header"):
        self.server, self.secret, self.secret_in = server, SECRET, secret_in
        self.expiries = {}
        self._oauth = BackendApplicationServer(self, token_expires_in=lifetime)
        server.answer = self.issue

    def issue(self, sent):
        headers, body, status = self._oauth.create_token_response(
            f"https://issuer{sent.path}", "POST", sent.body.decode(), sent.headers
        )
        return Answer(status, body=body.encode(), headers=headers)

    def guard(self, sent, refusal=401, **accepted):
        """A backend's answer."""
        token = sent.headers.get("authorization", "").removeprefix("Bearer ")
        valid = time.monotonic() < self.expiries.get(token, 0)
        return Answer(**accepted) if valid else Answer(refusal, message=f"unknown: {token}")

    def config(self, config, **keys):
        for exporter in config.get("exporters", {}).values():
            exporter["auth"] = {"authenticator": "oauth2client"}
        keys = {"client_id": CLIENT, "client_secret": SECRET, **keys}
        config.setdefault("extensions", {})["oauth2client"] = {
            "token_url": f"{self.server.url}/token",
            **keys,
        }
        return config

    def authenticate_client(self, request):
        given = [request.client_id, request.client_secret]
        if self.secret_in == "header":
            pair = base64.b64decode(request.headers.get("authorization", "").removeprefix("Basic "))
            given = [unquote_plus(part) for part in pair.decode().split(":")]
        request.client = SimpleNamespace(client_id=CLIENT)
        return given == [CLIENT, self.secret]

    def validate_grant_type(self, client_id, grant_type, client, request):
        return True

    def get_default_scopes(self, client_id, request):
        return []

    def validate_scopes(self, client_id, scopes, client, request):
        return True

    def save_bearer_token(self, token, request):
        self.expiries[token["access_token"]] = time.monotonic() + token["expires_in"]


@pytest.fixture
def issuer(http_sink):
    return Issuer(http_sink())


@pytest.fixture
def sink(http_sink, issuer):
    backend = http_sink()
    backend.answer = issuer.guard
    return backend


def as_json(status=200, **members):
    return Answer(status, body=json.dumps(members).encode())


def test_one_token_serves_every_request_from_the_first(relay, issuer, sink):
    keys = {"scopes": ["a:write", "b"], "endpoint_params": {"audience": "x y", "tag": ["a&b"]}}
    daemon = relay(issuer.config(forwarding(sink, sending_queue={"enabled": False}), **keys))
    assert all(send_http(daemon.http, numbered(n)).ok for n in range(5))
    assert len(sink.attempts) == 5
    (asked,) = issuer.server.attempts
    assert parse_qs(asked.body.decode()) == {
        "grant_type": ["client_credentials"],
        "scope": ["a:write b"],
        "audience": ["x y"],
        "tag": ["a&b"],
    }


def test_grpc_and_the_token_server_may_both_use_tls(relay, http_sink, grpc_sink, authority):
    issuer = Issuer(http_sink(identity=authority.issue()))
    sink, tls = grpc_sink(identity=authority.issue()), {"ca_file": authority.ca_file}
    sink.answer = lambda sent: issuer.guard(sent, refusal=16)
    daemon = relay(issuer.config(forwarding(sink, tls=tls), tls=tls))
    issuer.expiries.clear()
    assert send_grpc(daemon.grpc, numbered(1)).ok and sink.wait()
    assert len(issuer.server.received) == 2
    untrusting = relay(issuer.config(forwarding(sink, tls=tls)))
    assert "certificate is refused" in untrusting.wait_log(FAILED)


def test_a_server_that_wants_the_secret_in_the_body_is_probed_once(relay, http_sink):
    issuer = Issuer(http_sink(), lifetime=1, secret_in="body")
    daemon = relay(issuer.config({}))
    issuer.server.wait(2)
    in_header = ["authorization" in sent.headers for sent in issuer.server.attempts[:3]]
    assert in_header == [True, False, False] and FAILED not in daemon.log


def test_a_token_is_renewed_before_it_expires(relay, http_sink):
    issuer, sink = Issuer(http_sink(), lifetime=3), http_sink()
    sink.answer = issuer.guard
    daemon = relay(issuer.config(forwarding(sink)))
    issuer.server.wait(2)
    first, second = list(issuer.expiries)[:2]
    wait_until(
        lambda: (
            send_http(daemon.http, build()).ok
            and sink.wait()[-1].headers["authorization"] == f"Bearer {second}"
        )
    )
    assert issuer.expiries[second] - 3 < issuer.expiries[first]
    assert "Exporting failed" not in daemon.log


def test_a_token_outlasts_its_server_until_it_expires(relay, issuer, sink):
    issuer.server.script(as_json(access_token="short-lived", token_type="bearer", expires_in="2"))
    issuer.server.answer, sink.answer = Answer(503), Answer()
    daemon = relay(issuer.config(forwarding(sink, sending_queue={"enabled": False})))
    assert send_grpc(daemon.grpc, build()).ok
    assert sink.received[0].headers["authorization"] == "Bearer short-lived"
    wait_until(lambda: send_grpc(daemon.grpc, build()).status == 14)
    assert "no access token: HTTP 503" in send_grpc(daemon.grpc, build()).message


@pytest.mark.parametrize("fault", ["away", "silent", "wrong secret"])
def test_data_is_kept_while_there_is_no_token(fault, relay, issuer, sink, tmp_path):
    file, gate = tmp_path / "secret", threading.Event()
    file.write_text("wrong" if fault == "wrong secret" else f"{SECRET}\r\n")
    if fault == "away":
        issuer.server.stop()
    elif fault == "silent":
        issuer.server.answer = Answer(hold=gate)
    keys = {"client_secret": "", "client_secret_file": str(file), "timeout": "300ms"}
    daemon = relay(issuer.config(forwarding(sink), **keys))
    assert all(send_http(daemon.http, numbered(n)).ok for n in range(20))
    assert daemon.wait_log("oauth2client has no access token") and not sink.attempts
    file.write_text(SECRET)
    issuer.server.answer = issuer.issue
    if fault == "away":
        issuer.server.start()
    assert sink.wait(20) and sorted(numbers(sink)) == list(range(20))
    assert_balanced(daemon)


def test_the_backlog_outlasts_a_crash_and_a_reload(relay, issuer, sink, tmp_path):
    daemon = relay(issuer.config(on_disk(sink, tmp_path), client_secret="wrong"))
    assert all(send_http(daemon.http, numbered(n)).ok for n in range(5))
    assert "HTTP 401: invalid_client" in daemon.wait_log(FAILED)
    daemon.kill()
    daemon.start()
    reload(daemon, issuer.config(on_disk(sink, tmp_path)))
    assert sink.wait(5) and sorted(numbers(sink)) == list(range(5))


def test_a_reload_keeps_the_token_unless_it_asks_for_another(relay, issuer, sink):
    config = forwarding(sink, sending_queue={"enabled": False})
    daemon = relay(issuer.config(config))
    issuer.server.answer = Answer(503)
    reload(daemon, issuer.config(config))
    assert send_grpc(daemon.grpc, build()).ok
    reload(daemon, issuer.config(config, scopes=["other"]))
    assert "no access token" in send_grpc(daemon.grpc, build()).message


def test_a_revoked_token_is_replaced_once(relay, issuer, sink):
    daemon = relay(issuer.config(forwarding(sink)))
    (revoked,) = issuer.expiries
    issuer.expiries.clear()
    assert all(send_http(daemon.http, numbered(n)).ok for n in range(20))
    assert sink.wait(20) and sorted(numbers(sink)) == list(range(20))
    assert len(issuer.server.attempts) == 2
    assert "unknown: ***" in daemon.log and revoked not in daemon.log


def test_a_sender_that_waits_is_told_to_retry_a_401(relay, issuer, sink):
    daemon = relay(issuer.config(forwarding(sink, sending_queue={"enabled": False})))
    issuer.expiries.clear()
    assert send_grpc(daemon.grpc, build()).status == 14
    wait_until(lambda: send_grpc(daemon.grpc, build()).ok)


def test_a_scrape_and_a_header_setter_take_it_too(relay, issuer, sink, http_sink):
    target, heap = http_sink(), (DATA / "go-cpu.pprof").read_bytes()
    target.answer = lambda sent: issuer.guard(sent, body=heap)
    config = issuer.config(forwarding(sink))
    config["exporters"]["otlp_http"]["auth"] = {"authenticator": "headers_setter"}
    config["extensions"]["headers_setter"] = {
        "headers": [{"key": "tenant", "action": "upsert", "value": "a"}],
        "additional_auth": "oauth2client",
    }
    scraped = {"endpoint": f"{target.url}/page", "auth": {"authenticator": "oauth2client"}}
    config["receivers"] = {"pprof": {"collection_interval": "1s", "targets": [scraped]}}
    issuer.server.script(as_json(access_token="revoked"))
    relay(config)
    assert sink.wait()[0].headers["tenant"] == "a"
    assert target.attempts[0].headers["authorization"] == "Bearer revoked"


@pytest.mark.parametrize(
    ("answer", "complaint"),
    [
        (Answer(body=b"<html>hush"), "not JSON with an access_token"),
        (Answer(body=b'{"access_token": "hush'), "not JSON with an access_token"),
        (as_json(access_token="hush\r\nx-other: 1"), "control character"),
        (as_json(access_token="hush" * 9000), "limit of 32 KiB"),
        (as_json(error="slow_down", access_token="hush"), "HTTP 200: slow_down"),
        (Answer(307, headers={"location": "/elsewhere?hush"}), "not followed"),
        (Answer(500, body=b"hush"), "HTTP 500"),
    ],
    ids=["page", "cut", "newline", "large", "error", "redirect", "500"],
)
def test_a_bad_answer_is_named_and_not_quoted(answer, complaint, relay, issuer):
    issuer.server.answer = answer
    daemon = relay(issuer.config({}))
    assert complaint in daemon.wait_log(FAILED) and "hush" not in daemon.log


@pytest.mark.parametrize("secret", ["hu+sh", "hu+sh" * 200], ids=["short", "long"])
def test_a_secret_that_the_token_server_quotes_is_hidden(secret, relay, issuer):
    def quote(sent):
        text = sent.headers.get("authorization", sent.body.decode())
        return as_json(400, error="invalid_request", error_description=f"{text} or {secret}")

    issuer.server.answer = quote
    line = relay(issuer.config({}, client_secret=secret)).wait_log(FAILED)
    assert "invalid_request: Basic ***" in line and "client_secret=***" in line
    assert "hu+" not in line and "hu%" not in line


def test_a_long_token_that_a_backend_quotes_is_hidden_after_its_renewal(relay, issuer, sink):
    issuer.server.script(as_json(access_token="hush" * 300, expires_in=3))
    gate = threading.Event()
    sink.answer = lambda sent: Answer(400, body=sent.headers["authorization"].encode(), hold=gate)
    daemon = relay(issuer.config(forwarding(sink)))
    assert send_http(daemon.http, build()).ok
    wait_until(lambda: sink.attempts)
    issuer.server.wait(2)
    daemon.metrics()  # The relay has had its turn to take the new token.
    gate.set()
    assert daemon.wait_log("HTTP 400: ***") and "hush" not in daemon.log


def load(command, status=0, **keys):
    keys = {"token_url": "https://a/t", "client_id": "a", "client_secret": "hush", **keys}
    text = yaml.safe_dump({"extensions": {"oauth2client": keys}})
    flags = ("--config", ROOT / "config" / "default.yaml", "--config", f"yaml:{text}")
    result = run(command, *flags, status=status)
    return result.stdout + result.stderr


def test_print_config_hides_the_secrets():
    text = load("print-config", endpoint_params={"assertion": "hush"}, token_url="http://a/?hush")
    assert "assertion" in text and "hush" not in text
    assert "clear text" in load("validate", token_url="http://a/")


@pytest.mark.parametrize(
    ("keys", "complaint"),
    [
        ({"client_id": ""}, "requires client_id"),
        ({"client_secret": ""}, "requires client_secret"),
        ({"token_url": "a/token"}, "must start with http"),
        ({"grant_type": "urn:ietf:params:oauth:grant-type:jwt-bearer"}, "only client_credentials"),
        ({"audience": "a"}, "into `endpoint_params`"),
        ({"endpoint_params": "a=b"}, "expected a map"),
        ({"endpoint_params": {"a": {"b": 1}}}, "must be text"),
        ({"endpoint_params": {"scope": "a"}, "scopes": ["b"]}, "cannot have a scope"),
    ],
)
def test_a_wrong_setting_is_refused(keys, complaint):
    assert complaint in load("validate", status=1, **keys)
