"""Each allocation between a request's arrival and its delivery fails in turn.

The request is delivered, or refused in a way that lets its sender try again, and the daemon goes
on. With VARIANT=asan, a leak fails the daemon's exit.
"""

import ctypes
import gzip
import http.client
import itertools
import mmap
import ssl

import pytest
from google.protobuf.json_format import MessageToJson

from support import VARIANT, Answer, View, encode, send_grpc, send_http, wait_until
from support.aggregating import aggregating
from support.pprof import build_pprof
from support.preload import preloading
from support.pushes import connect, form, ingest, push_request
from support.setups import forwarding, numbered, numbers, receiving

pytestmark = pytest.mark.skipif(VARIANT == "tsan", reason="ThreadSanitizer must own malloc")

TRY_AGAIN = {1, 14, 503}  # CANCELLED, UNAVAILABLE and its HTTP status.


@pytest.fixture(scope="session")
def failing_malloc(tmp_path_factory):
    return preloading("failing_malloc", tmp_path_factory.mktemp("preload"))


@pytest.fixture
def fail_each(relay, failing_malloc, tmp_path):
    def fail_each(config, sink, send, before_each=lambda: None):
        file = tmp_path / "countdown"
        file.write_bytes(bytes(8))
        with file.open("r+b") as opened:
            countdown = ctypes.c_int64.from_buffer(mmap.mmap(opened.fileno(), 8))
        daemon = relay(config, env={**failing_malloc, "FAILING_MALLOC": str(file)})
        for n in itertools.count(1):
            sink.received.clear()
            before_each()
            countdown.value = n
            try:
                reply = send(daemon, numbered(n))
            except (ConnectionError, ssl.SSLError, http.client.HTTPException):
                reply = None
            if reply and reply.ok:
                wait_until(lambda n=n: n in numbers(sink), f"request {n} at the sink")
            elif reply:
                assert reply.status in TRY_AGAIN, f"allocation {n}: {reply}"
            reached, countdown.value = countdown.value <= 0, 0
            assert daemon.process.poll() is None, f"allocation {n} ended the daemon"
            if not reached:
                break
        assert n > 20 and reply and reply.ok

    return fail_each


def over_grpc(daemon, request):
    return send_grpc(daemon.grpc, request, gzip=True)


def over_http(daemon, request):
    body = gzip.compress(encode(request))
    return send_http(daemon.http, body, headers={"content-encoding": "gzip"})


def as_json(daemon, request):
    del request.dictionary.link_table[:]
    request.dictionary.link_table.add()
    body = MessageToJson(request).encode()
    return send_http(daemon.http, body, headers={"content-type": "application/json"})


def test_grpc_to_grpc(fail_each, grpc_sink):
    sink = grpc_sink()

    def reconnect():
        sink.stop()
        sink.start()

    fail_each(forwarding(sink, {"enrich": {}}, backend="pyroscope"), sink, over_grpc, reconnect)


def test_json_to_http(fail_each, http_sink):
    sink = http_sink()
    sink.answer = Answer(headers={"connection": "close"})
    fail_each(forwarding(sink, {"enrich": {}}, compression="zstd"), sink, as_json)


def test_http_through_a_disk_queue(fail_each, http_sink, tmp_path):
    sink = http_sink()
    config = forwarding(sink, sending_queue={"storage": "file_storage"})
    config["extensions"] = {"file_storage": {"directory": str(tmp_path)}}
    fail_each(config, sink, over_http)


def test_over_tls(fail_each, http_sink, authority):
    sink = http_sink()
    # So that no timeout ends a connection which a failure has left hanging.
    patient = {"read_header_timeout": "1h", "write_timeout": "1h"}
    config = forwarding(sink) | receiving(http={"tls": authority.issue()._asdict(), **patient})

    def send(daemon, request):
        return send_http(daemon.http, request, ca_file=authority.ca_file)

    fail_each(config, sink, send)


def test_pyroscope_pushes(fail_each, http_sink):
    def pprof_of(request):
        return build_pprof(["cpu"], [("main", 1)], labels=View(request).samples[0].attributes)

    def by_form(daemon, request):
        body = form(profile=pprof_of(request), sample_type_config=b"{}")
        return ingest(daemon.http, body, name="shop{a=b}")

    def by_connect(daemon, request):
        return connect(daemon.http, push_request(({"a": "b"}, [pprof_of(request)] * 2)))

    for send in (by_form, by_connect):
        sink = http_sink()
        fail_each(forwarding(sink) | receiving(pyroscope=True), sink, send)


@pytest.mark.parametrize("stored", [False, True])
def test_an_aggregate_counts_no_request_that_was_refused(stored, fail_each, http_sink, tmp_path):
    """The refusal may come from the other pipeline, after the aggregate has seen the request."""
    sink, refused, arrived = http_sink(), [], []
    config = aggregating(sink, tmp_path if stored else None, window="1ms", min_share=0.1)
    config["exporters"]["file"] = {"path": str(tmp_path / "sibling")}
    first = {"receivers": ["otlp"], "processors": ["aggregate"], "exporters": ["otlp_http"]}
    sibling = {"receivers": ["otlp"], "exporters": ["file"]}
    config["service"] = {"pipelines": {"profiles": first, "profiles/sibling": sibling}}

    def send(daemon, request):
        # An allocation can fail in the window of an earlier request, which then has to leave first.
        replies = (over_http(daemon, request) for _ in itertools.count())
        [reply] = wait_until(lambda: [r for r in [next(replies)] if "window" not in r.message])
        refused.extend([View(request).samples[0].attributes["n"]] * (not reply.ok))
        return reply

    sink.answer = lambda sent: arrived.extend(View(sent.body).samples) or Answer()
    fail_each(config, sink, send)
    assert refused and not {sample.attributes["n"] for sample in arrived} & set(refused)
