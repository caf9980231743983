"""`grpc://` and `grpcs://` in an exporter's `endpoint`."""

import json

import pytest

from support import ROOT, build, run, send_grpc


def validate(exporter, status, **keys):
    overlay = json.dumps({"exporters": {f"{exporter}/a": keys}})
    flags = ("--config", ROOT / "config" / "default.yaml", "--config", f"yaml:{overlay}")
    return run("validate", *flags, status=status).stderr


def test_the_scheme_decides_on_tls(relay, grpc_sink, authority):
    clear, secure = grpc_sink(), grpc_sink(identity=authority.issue())
    exporters = {
        "otlp_grpc/clear": {"endpoint": f"GRPC://{clear.address}/", "tls": {"insecure": False}},
        "otlp_grpc/secure": {
            "endpoint": f"grpcs://{secure.address}",
            "tls": {"insecure": True, "insecure_skip_verify": True},
        },
    }
    daemon = relay({"exporters": exporters})
    assert send_grpc(daemon.grpc, build()).ok and clear.wait() and secure.wait()
    assert "grpc:// is clear text" in daemon.log


@pytest.mark.parametrize(
    ("exporter", "keys", "complaint"),
    [
        ("otlp_grpc", {"endpoint": "grpc://a", "tls": {"ca_file": "a"}}, "write grpcs://"),
        ("otlp_grpc", {"endpoint": "grpc://a", "auth": {"authenticator": "b"}}, "needs TLS"),
        ("otlp_grpc", {"endpoint": "grpcs://a/v1"}, "no path"),
        ("otlp_grpc", {"endpoint": "grpcs://"}, "no host"),
        ("otlp_http", {"endpoint": "grpc://a:4317"}, "need the exporter otlp_grpc"),
    ],
)
def test_a_contradiction_is_refused(exporter, keys, complaint):
    assert complaint in validate(exporter, 1, **keys)
