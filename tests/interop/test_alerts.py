"""The alert rules and the dashboard of monitoring/, under Debian's promtool and Prometheus."""

import json
import re
import signal
import subprocess
from functools import partial
from urllib.parse import urlencode

import pytest
import yaml

from support import ROOT, Answer, address, build, send_http, wait_until
from support.environment import TOOLS
from support.setups import forwarding, receiving

RULES = ROOT / "monitoring" / "alerts.yaml"
ALERTS = {
    rule["alert"]: rule
    for group in yaml.safe_load(RULES.read_text())["groups"]
    for rule in group["rules"]
    if "alert" in rule
}

# One value a minute for an hour, in promtool's notation. The time starts at 0.
ZERO, ONE = "0x60", "1x60"
ONCE_LONG_AGO = "0x9 1x50"
ONCE_JUST_NOW = "0x58 1x1"
RISING = "0+1x60"
TRUE_BRIEFLY, FALSE_BRIEFLY = "0x58 1x1", "1x58 0x1"
DAY = 86400

QUEUE = 'exporter="otlp",data_type="profiles"'
DROPPED = f'profrelay_exporter_dropped_items_total{{{QUEUE},reason="refused"}}'
UPTIME = "otelcol_process_uptime_seconds_total{}"
LAST_RECEIVED = "profrelay_service_last_received_timestamp_seconds"
EXPIRY = 'profrelay_tls_certificate_expiry_timestamp_seconds{component="otlp"}'
SCRAPE_UP = 'profrelay_scrape_up{receiver="pprof",target="a:1"}'
LAG = 'otelcol_kafka_receiver_offset_lag{topic="t",partition="0"}'
DELIVERED = 'profrelay_kafka_records_total{topic="t",outcome="delivered"}'
KAFKA_ERRORS = "profrelay_kafka_errors_total{}"
SKIPPED = DELIVERED.replace("delivered", "skipped")

# A relay that has had the passing troubles of any other, none of which is worth an alert.
HEALTHY = {
    "up{}": FALSE_BRIEFLY,
    UPTIME: f"{DAY}+60x60",
    "profrelay_memory_limit_bytes{}": ONE,
    "profrelay_last_reload_failed{}": "1x9 0x50",
    f'{LAST_RECEIVED}{{service_name="shop"}}': "0+60x60",
    f'{LAST_RECEIVED}{{service_name="short job"}}': "0 60 120x58",
    f'{LAST_RECEIVED}{{service_name="moved"}}': "0+60x20 1200x39",
    f'{LAST_RECEIVED}{{service_name="moved",node="other"}}': "_x20 1200+60x40",
    'profrelay_refusals_total{transport="grpc",reason="memory"}': ONCE_JUST_NOW,
    'profrelay_files_total{outcome="unreadable"}': ONCE_LONG_AGO,
    'profrelay_files_total{outcome="sent"}': RISING,
    SCRAPE_UP: FALSE_BRIEFLY,
    "profrelay_discovery_failing_sources{}": TRUE_BRIEFLY,
    "profrelay_k8s_watching{}": FALSE_BRIEFLY,
    "profrelay_aggregate_dropped_samples_total{}": ONCE_LONG_AGO,
    "profrelay_aggregate_damaged_records_total{}": ONCE_LONG_AGO,
    "profrelay_aggregate_early_results_total{}": ONCE_JUST_NOW,
    LAG: "1000x60",
    DELIVERED: "0+1000x60",
    SKIPPED: ONCE_LONG_AGO,
    KAFKA_ERRORS: RISING,
    DROPPED: ONCE_LONG_AGO,
    DROPPED.replace("refused", "returned"): RISING,
    DROPPED.replace("refused", "sender_left"): RISING,
    f"profrelay_exporter_rejected_total{{{QUEUE}}}": ONCE_LONG_AGO,
    f"profrelay_exporter_oldest_queued_age_seconds{{{QUEUE}}}": "60x60",
    f"profrelay_exporter_paused{{{QUEUE}}}": TRUE_BRIEFLY,
    f"profrelay_exporter_queued_items{{{QUEUE}}}": ONE,
    f"otelcol_exporter_queue_size{{{QUEUE}}}": "500x60",
    f"otelcol_exporter_queue_capacity{{{QUEUE}}}": "1000x60",
    'otelcol_exporter_queue_size{exporter="of a Collector"}': ONE,
    'otelcol_exporter_queue_capacity{exporter="of a Collector"}': ONE,
    EXPIRY: f"{15 * DAY}x60",
    'profrelay_tls_certificate_notice_seconds{component="otlp"}': f"{14 * DAY}x60",
    'profrelay_tls_handshake_failures_total{reason="refused"}': ONCE_JUST_NOW,
}

# Each alert, and the series in which its fault differs from the healthy relay.
FAULTS = [
    ("Down", {"up{}": "1x9 0x50", "profrelay_memory_limit_bytes{}": "1x9 stale"}),
    ("ReloadFailed", {"profrelay_last_reload_failed{}": ONCE_LONG_AGO}),
    ("ServiceSilent", {f'{LAST_RECEIVED}{{service_name="shop"}}': "0+60x45 2700x14"}),
    ("ServiceSilent", {f'{LAST_RECEIVED}{{service_name="shop"}}': "0+60x10 stale"}),
    ("RefusingRequests", {'profrelay_refusals_total{transport="grpc",reason="memory"}': RISING}),
    ("FilesUnreadable", {'profrelay_files_total{outcome="unreadable"}': ONCE_JUST_NOW}),
    ("TargetDown", {SCRAPE_UP: ZERO}),
    (
        "TargetsLeftOut",
        {
            SCRAPE_UP: ZERO,
            'profrelay_scrape_left_out{receiver="pprof",target="a:1",reason="memory"}': ONE,
        },
    ),
    ("DiscoveryFailing", {"profrelay_discovery_failing_sources{}": ONE}),
    ("AggregateDropped", {"profrelay_aggregate_dropped_samples_total{}": ONCE_JUST_NOW}),
    ("AggregateDropped", {"profrelay_aggregate_damaged_records_total{}": ONCE_JUST_NOW}),
    ("AggregateLeavingEarly", {"profrelay_aggregate_early_results_total{}": RISING}),
    ("KubernetesWatchDown", {"profrelay_k8s_watching{}": ZERO}),
    ("KafkaLagging", {LAG: "0+200x60"}),
    ("KafkaLagging", {LAG: ONE, DELIVERED: ONCE_LONG_AGO, KAFKA_ERRORS: ZERO}),
    ("KafkaUnreachable", {DELIVERED: ZERO, LAG: ZERO}),
    ("KafkaRecordsSkipped", {SKIPPED: ONCE_JUST_NOW}),
    ("DataDropped", {DROPPED: ONCE_JUST_NOW}),
    ("DataDropped", {DROPPED: "_x58 5x2", UPTIME: "_x58 10+60x2"}),
    ("DataRejected", {f"profrelay_exporter_rejected_total{{{QUEUE}}}": ONCE_JUST_NOW}),
    ("QueueStalled", {f"profrelay_exporter_oldest_queued_age_seconds{{{QUEUE}}}": "0x55 0+60x4"}),
    ("ExporterPaused", {f"profrelay_exporter_paused{{{QUEUE}}}": "0x56 1x3"}),
    ("QueueNearlyFull", {f"otelcol_exporter_queue_size{{{QUEUE}}}": "750x60"}),
    ("CertificateExpiring", {EXPIRY: f"{13 * DAY}x60"}),
    ("CertificateExpired", {EXPIRY: "3000x60"}),
    ("HandshakesFailing", {'profrelay_tls_handshake_failures_total{reason="refused"}': RISING}),
]


def tool(name):
    if not (TOOLS / name).exists():
        pytest.skip(f"{name} is missing; `make interop` fetches it")
    return TOOLS / name


def case(firing, changes):
    """A test for promtool: after the hour, exactly these alerts fire."""
    series = [
        {"series": name.replace("{", '{job="relay",instance="a",'), "values": values}
        for name, values in (HEALTHY | changes).items()
    ]
    check = {
        "expr": 'count by (alertname) (ALERTS{alertstate="firing"})',
        "eval_time": "60m",
        "exp_samples": [{"labels": f'{{alertname="{name}"}}', "value": 1} for name in firing],
    }
    return {"name": str(firing), "input_series": series, "promql_expr_test": [check]}


def test_each_fault_fires_its_alert_alone_and_health_fires_none(tmp_path):
    assert {f"Profrelay{name}" for name, _ in FAULTS} == set(ALERTS)
    cases = [case([], {}), *(case([f"Profrelay{name}"], changes) for name, changes in FAULTS)]
    tests = {"rule_files": [str(RULES)], "tests": [{"interval": "1m", **c} for c in cases]}
    (tmp_path / "tests.yaml").write_text(yaml.safe_dump(tests))
    command = [tool("promtool"), "test", "rules", tmp_path / "tests.yaml"]
    result = subprocess.run(command, capture_output=True, text=True)
    assert result.returncode == 0, result.stdout + result.stderr


def test_each_alert_links_to_its_entry_and_each_metric_is_in_the_manual():
    page = (ROOT / "docs" / "troubleshooting.md").read_text()
    assert set(re.findall(r"^### (Profrelay\w+)$", page, re.MULTILINE)) == set(ALERTS)
    for name, rule in ALERTS.items():
        assert rule["annotations"]["runbook_url"].endswith(f"/troubleshooting.md#{name.lower()}")
    queries = "".join(file.read_text() for file in RULES.parent.iterdir())
    manual = "".join(file.read_text() for file in (ROOT / "docs").glob("*.md"))
    assert not set(re.findall(r"\bprofrelay_\w+", queries)) - set(re.findall(r"\w+", manual))


@pytest.fixture
def prometheus(tmp_path):
    """`prometheus(NAME=daemon, …)` scrapes each as a job, and returns a function for queries."""
    endpoint, processes = address(), []

    def query(expression):
        path = f"/api/v1/query?{urlencode({'query': expression})}"
        try:
            reply = send_http(endpoint, path=path, method="GET")
        except ConnectionError:
            return []
        assert reply.status in (200, 503), reply.message
        return json.loads(reply.body)["data"]["result"] if reply.ok else []

    def start(**relays):
        jobs = [
            {"job_name": name, "static_configs": [{"targets": [f"127.0.0.1:{d.metrics_port}"]}]}
            for name, d in relays.items()
        ]
        intervals = {"scrape_interval": "500ms", "evaluation_interval": "500ms"}
        config = {"global": intervals, "rule_files": [str(RULES)], "scrape_configs": jobs}
        (tmp_path / "prometheus.yml").write_text(yaml.safe_dump(config))
        flags = ["--config.file=prometheus.yml", "--storage.tsdb.path=data"]
        command = [tool("prometheus"), *flags, f"--web.listen-address={endpoint}"]
        processes.append(subprocess.Popen(command, cwd=tmp_path))
        wait_until(lambda: len(query("count_over_time(up[1m]) > 1")) == len(relays), timeout=60)
        return query

    yield start
    for process in processes:
        process.kill()
        process.wait()


def dashboard_queries():
    """Without the zero that some show in place of nothing, so that each must find real series."""
    variables = {"$job": ".*", "$instance": ".*", "$__rate_interval": "1m", "$__range": "1h"}
    for panel in json.loads((RULES.parent / "dashboard.json").read_text())["panels"]:
        for target in panel.get("targets", ()):
            expression = target["expr"].removesuffix(" or on () vector(0)")
            yield re.sub(r"\$\w+", lambda match: variables[match[0]], expression)


def test_prometheus_sees_the_faults_of_live_relays(
    relay, http_sink, authority, cluster, prometheus, tmp_path
):
    """An alert that must last for minutes is only pending here."""
    sink, refusing = http_sink(), http_sink()
    refusing.script(Answer(400))
    refusing.answer = Answer(401)
    config = forwarding(sink, {"aggregate": {"window": "1s"}})
    config |= receiving(grpc={"tls": authority.issue()._asdict()})
    config["receivers"]["kafka"] = {"brokers": [cluster.address]}
    healthy = relay(config)
    config = forwarding(refusing, sending_queue={"queue_size": 1}, retry_on_failure={})
    config |= receiving(grpc={"tls": authority.issue(days=3)._asdict()})
    (tmp_path / "good.json").write_text(json.dumps([{"targets": ["no address"]}]))
    (tmp_path / "bad.json").write_text("[")
    config["receivers"]["pprof"] = {
        "targets": [{"endpoint": f"http://{address()}"}],
        "file_sd_configs": [{"files": [f"{tmp_path}/{name}.json"]} for name in ("good", "bad")],
    }
    faulty = relay(config)
    query = prometheus(healthy=healthy, faulty=faulty)

    request = build(resource={"service.name": "shop"})
    assert send_http(healthy.http, request).ok and send_http(faulty.http, request).ok
    faulty.wait_log("Dropping data")
    assert send_http(faulty.http, request).ok
    assert not send_http(faulty.http, request).ok and not send_http(faulty.grpc, request).ok
    faulty.configure("nonsense")
    faulty.signal(signal.SIGHUP)

    expected = {
        ("faulty", f"Profrelay{name}")
        for name in (
            *("ReloadFailed", "RefusingRequests", "TargetDown", "DataDropped", "ExporterPaused"),
            *("QueueNearlyFull", "CertificateExpiring", "HandshakesFailing"),
            *("TargetsLeftOut", "DiscoveryFailing"),
        )
    }

    def alerts():
        return {(a["metric"].get("job"), a["metric"]["alertname"]) for a in query("ALERTS")}

    wait_until(lambda: alerts() >= expected)
    assert alerts() == expected
    for expression in dashboard_queries():
        wait_until(partial(query, expression), expression)
    faulty.kill()
