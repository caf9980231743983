"""Go's pprof, promtool and the OpenTelemetry Python SDK."""

import json
import logging
import subprocess
from importlib import import_module

import pytest
from opentelemetry.sdk._logs import LoggerProvider
from opentelemetry.sdk._logs.export import SimpleLogRecordProcessor
from opentelemetry.sdk.metrics import MeterProvider
from opentelemetry.sdk.metrics.export import PeriodicExportingMetricReader
from opentelemetry.sdk.trace import TracerProvider
from opentelemetry.sdk.trace.export import SimpleSpanProcessor

from support import (
    DATA,
    GRPC_METHODS,
    HTTP_PATHS,
    Answer,
    View,
    corpus,
    run,
    send_grpc,
    send_http,
    wait_until,
)
from support.environment import SHARED, TOOLS
from support.setups import for_all_signals, forwarding


def top(file, *flags):
    return subprocess.check_output(
        [TOOLS / "pprof", "-top", "-nodefraction=0", "-symbolize=none", *flags, file],
        text=True,
    )


@pytest.mark.parametrize("name", corpus.names(suffix=".pprof"))
def test_pprof_reads_our_output_as_it_reads_the_original(name, tmp_path):
    run("convert", corpus.path(name), tmp_path / "otlp", "--to", "otlp")
    run("convert", tmp_path / "otlp", tmp_path / "pprof", "--to", "pprof")
    view = View((tmp_path / "otlp").read_bytes())
    for kind in view.totals:
        flags = [f"-sample_index={kind.split('/')[0]}", f"-unit={kind.split('/')[1]}"]
        report = top(corpus.path(name), *flags)
        assert top(tmp_path / "pprof", *flags) == report
        rows = [
            line.removesuffix(" (inline)").removesuffix(" (partial-inline)").split(maxsplit=5)
            for line in report.split("cum%\n")[1].splitlines()
        ]
        flat = {row[5]: int("".join(filter(str.isdigit, row[0]))) for row in rows if row[0] != "0"}
        assert +view.leaves(kind) == flat


@pytest.mark.parametrize(
    "file", [DATA / "go-cpu.pprof", *sorted(SHARED.glob("c*/[gp]*/*.pprof"))], ids=lambda f: f.name
)
def test_top_agrees_with_pprof(file):
    default = json.loads(run("top", "--json", file).stdout)
    assert f"Type: {default['type'].split('/')[0]}\n" in top(file)
    for kind in (default["type"], *default["other_types"]):
        name, unit = kind.split("/")
        report = top(file, f"-sample_index={name}", f"-unit={unit}")
        theirs = {}
        for line in report.split("cum%\n")[1].splitlines():
            row = line.removesuffix(" (inline)").removesuffix(" (partial-inline)").split(maxsplit=5)
            theirs[row[5]] = [int("".join(filter(str.isdigit, row[i]))) for i in (0, 3)]
        ours = json.loads(run("top", "--json", "--type", kind, file).stdout)["functions"]
        assert {row["name"]: [row["self"], row["total"]] for row in ours} == theirs


@pytest.mark.parametrize("name", ["otel-java-links.pb", "async-profiler-4.2-alloc.pb"])
def test_pprof_reads_a_converted_profile(name, tmp_path):
    run("convert", DATA / name, tmp_path / "pprof", "--to", "pprof")
    view = View(run("convert", DATA / name, "-", "--to", "otlp", text=False).stdout)
    assert view.heaviest_leaves()[0][0] in top(
        tmp_path / "pprof", "-sample_index=0", "-nodecount=3"
    )


def test_promtool_objects_only_to_the_collectors_names(relay, grpc_sink):
    sink = grpc_sink()
    sink.script(Answer(14), Answer(3))
    daemon = relay(forwarding(sink, {"enrich": {}}, backend="devfiler"))
    assert all(
        send_grpc(daemon.grpc, (DATA / "async-profiler-4.4-wall.pb").read_bytes()).ok
        for _ in range(2)
    )
    assert not send_http(daemon.http, b"x").ok
    wait_until(lambda: daemon.metric("profrelay_exporter_queued_items") == 0)
    result = subprocess.run(
        [TOOLS / "promtool", "check", "metrics"],
        input=daemon.metrics().text,
        capture_output=True,
        text=True,
    )
    complaints = (result.stdout + result.stderr).splitlines()
    assert complaints and all(line.startswith("otelcol_") for line in complaints), complaints


@pytest.mark.parametrize("transport", ["grpc", "http"])
def test_an_sdk_points_every_signal_at_us(transport, relay, grpc_sink, caplog):
    sink = grpc_sink()
    daemon = relay(for_all_signals(forwarding(sink)))

    def exporter(module, kind, signal):
        endpoint = (
            f"http://{daemon.grpc}"
            if transport == "grpc"
            else f"http://{daemon.http}{HTTP_PATHS[signal]}"
        )
        return getattr(
            import_module(f"opentelemetry.exporter.otlp.proto.{transport}.{module}"),
            f"OTLP{kind}Exporter",
        )(endpoint=endpoint)

    tracing, logs = TracerProvider(), LoggerProvider()
    metering = MeterProvider(
        [PeriodicExportingMetricReader(exporter("metric_exporter", "Metric", "metrics"))]
    )
    tracing.add_span_processor(SimpleSpanProcessor(exporter("trace_exporter", "Span", "traces")))
    logs.add_log_record_processor(
        SimpleLogRecordProcessor(exporter("_log_exporter", "Log", "logs"))
    )
    tracing.get_tracer("t").start_span("our.traces").end()
    metering.get_meter("m").create_counter("our.metrics").add(1)
    logs.get_logger("l").emit(body="our.logs")
    for provider in (tracing, metering, logs):
        provider.shutdown()
    bodies = {request.path: request.body for request in sink.wait(3)}
    assert all(
        f"our.{signal}".encode() in bodies[GRPC_METHODS[signal]]
        for signal in ("traces", "metrics", "logs")
    )
    assert not [record for record in caplog.records if record.levelno >= logging.WARNING]
