"""What Pyroscope's SDKs and Alloy push."""

import base64
import gzip
import json
from collections import Counter
from functools import partial

import pytest

from support import ROOT, Answer, View, address, assert_valid, run, send_grpc, send_http, wait_until
from support.pprof import build_pprof
from support.pushes import CAPTURES, PUSH_PATH, connect, form, ingest, push_request, replay
from support.setups import forwarding, numbered, receiving

SECOND = 10**9
START = 1_800_000_000
CPU = build_pprof(["cpu"], [("main;work", 7)], time=START * SECOND, duration=SECOND)
MANIFEST = CAPTURES / "manifest.json"
needs_recordings = pytest.mark.skipif(not MANIFEST.exists(), reason=f"{CAPTURES} is absent")


def pushing(config, **keys):
    """Adds a `pyroscope` receiver with these keys, and returns its address too."""
    endpoint = address()
    receiver = {"protocols": {"http": {"endpoint": endpoint, **keys}}}
    return {**config, "receivers": {"pyroscope": receiver}}, endpoint


@pytest.fixture
def sink(http_sink):
    return http_sink()


@pytest.fixture
def port(relay, sink):
    """The address of a `pyroscope` receiver that forwards to `sink`, with no processor."""
    config, endpoint = pushing(forwarding(sink))
    relay(config)
    return endpoint


def arrival(sink, send):
    """What reaches the sink of one push."""
    before = len(sink.received)
    reply = send()
    assert (reply.status, reply.body) == (200, b""), reply
    body = sink.wait(before + 1)[-1].body
    assert_valid(body)
    return View(body)


def recordings():
    entries = json.loads(MANIFEST.read_text())["files"]
    return [e for e in entries if e["kind"].startswith("push-pyroscope") and e["expect"]]


@needs_recordings
def test_each_recorded_push_arrives_with_its_totals_service_and_tags(relay, sink):
    daemon = relay(args=["--to", sink.url])
    assert replay(daemon.http, "push-pyroscope-go/cpu-empty").status == 200
    for entry in recordings():
        name = entry["file"].removesuffix(".body")
        view = arrival(sink, lambda name=name: replay(daemon.http, name))
        for expected in entry["expect"]:
            # The JDK rounds each event's duration in its own way, by up to a nanosecond.
            total, weight = (pytest.approx(expected[key], rel=1e-7) for key in ("total", "weight"))
            kinds = [kind for kind, arrived in view.totals.items() if arrived == total]
            assert kinds, (name, view.totals)
            [(leaf, heaviest)] = view.leaves(kinds[0]).most_common(1)
            assert (expected["leaf"] in leaf, heaviest) == (True, weight), name

        truth = entry["truth"]["parts"][0]
        query = json.loads((CAPTURES / entry["request"]).read_text())["query_decoded"]
        service, _, listed = query.get("name", "").rstrip("}").partition("{")
        tags = truth.get("series_labels") or dict(tag.split("=") for tag in listed.split(","))
        tags["service.name"] = tags.pop("service_name", service)
        tags.pop("__name__", None)
        [scope] = {
            (owner.scope.name, owner.scope.version)
            for resource in view.requests[0].resource_profiles
            for owner in resource.scope_profiles
        }
        assert scope == (tags.pop("otel.scope.name"), tags.pop("otel.scope.version"))
        assert all(tags.items() <= resource.items() for resource in view.resources), name
        for key, values in truth.get("sample_labels", {}).items():
            assert {s.attributes.get(key) for s in view.samples} - {None} == set(values)
        assert all(profile.time_unix_nano and profile.duration_nano for profile in view.profiles)


@needs_recordings
def test_devfiler_gets_an_sdks_cpu_time_and_not_its_heap_or_waits(relay, grpc_sink):
    sink = grpc_sink()
    daemon = relay(args=["--to", f"devfiler={sink.address}"])
    for name in ("heap-first", "mutex", "block", "cpu"):
        assert replay(daemon.http, f"push-pyroscope-go/{name}").status == 200
    sink.wait()
    daemon.stop()
    assert sink.view().leaves().most_common(1)[0][0] == "main.priceCart"
    assert len(sink.received) == 1


@needs_recordings
def test_javas_samples_have_their_labels_and_the_rate_of_the_query(port, sink):
    view = arrival(sink, lambda: replay(port, "push-pyroscope-java/cpu-alloc-lock-labels"))
    by_labels = Counter()
    for sample in (sample for sample in view.samples if sample.type == "samples/count"):
        by_labels[sample.attributes.get("team"), sample.attributes.get("route")] += sample.weight
    assert by_labels == {
        (None, None): 21,
        ("search", "/search"): 19,
        ("payments", "/payments"): 134,
    }
    assert view.resources[0]["jfr_event"] == "itimer"
    [profile] = arrival(sink, lambda: replay(port, "push-pyroscope-java/jdk-recorder")).profiles
    assert profile.period == 10_000_000


def test_an_otlp_receiver_takes_pushes_only_if_asked(relay):
    assert ingest(relay({}).http, CPU).status == 404
    daemon = relay(receiving(pyroscope=True))
    assert ingest(daemon.http, CPU).status == ingest(daemon.grpc, CPU).status == 200
    assert send_http(daemon.http, numbered(1)).ok


def test_the_receiver_needs_no_keys_and_takes_a_listeners_at_its_top(relay):
    bare = "{receivers: {pyroscope: }, service: {pipelines: {profiles: {receivers: [pyroscope]}}}}"
    default = ROOT / "config" / "default.yaml"
    assert run("validate", "--config", default, "--config", f"yaml:{bare}").stderr == ""
    port = address()
    daemon = relay({"receivers": {"pyroscope": {"endpoint": port}}})
    assert ingest(port, CPU).status == 200
    assert "it is read as protocols.http.endpoint" in daemon.log


def test_pushes_come_over_tls(relay, authority):
    config, port = pushing({}, tls=authority.issue()._asdict())
    relay(config)
    assert send_http(port, CPU, "/ingest?name=shop", ca_file=authority.ca_file).status == 200


def test_the_pyroscope_receiver_takes_nothing_else(port):
    assert send_http(port, numbered(1)).status == 404
    assert send_http(port, path="/ingest?name=a", method="GET").status == 405


def test_mutex_and_block_profiles_stay_apart(port, sink):
    waits = build_pprof(["contentions", "delay"], [("main;lock", 2, 50)])
    for name in ("mutex", "block"):
        config = json.dumps({"delay": {"display-name": f"{name}_duration"}}).encode()
        by_form = form(profile=waits, sample_type_config=config)
        by_label = push_request(({"__name__": name}, [waits]))
        expected = {f"{name}_contentions/bytes": 2, f"{name}_delay/bytes": 50}
        assert arrival(sink, lambda body=by_form: ingest(port, body)).totals == expected
        assert arrival(sink, lambda body=by_label: connect(port, body)).totals == expected


def test_only_a_previous_profile_is_subtracted_and_never_from_a_level(port, sink):
    types = ["alloc_space", "inuse_space"]
    before = build_pprof(types, [("main;a", 100, 40)])
    now = build_pprof(types, [("main;a", 130, 50), ("main;b", 5, 5)])
    times = {"start": START, "until": START + 10}
    view = arrival(sink, lambda: ingest(port, form(profile=now, prev_profile=before), **times))
    assert view.totals == {"alloc_space/bytes": 35, "inuse_space/bytes": 55}
    assert {(p.time_unix_nano, p.duration_nano) for p in view.profiles} == {
        (START * SECOND, 10 * SECOND)
    }
    for _ in range(2):
        view = arrival(sink, lambda: ingest(port, form(profile=now)))
        assert view.totals == {"alloc_space/bytes": 135, "inuse_space/bytes": 55}


def test_the_range_may_be_in_any_unit_and_a_profiles_own_time_counts(port, sink):
    def times(pprof, scale):
        query = {"start": (START + 500) * scale, "until": (START + 510) * scale}
        [profile] = arrival(sink, lambda: ingest(port, pprof, **query)).profiles
        return profile.time_unix_nano // SECOND - START, profile.duration_nano // SECOND

    for scale in (1, 10**3, 10**6, 10**9):
        assert times(build_pprof(["cpu"], [("a", 1)]), scale) == (500, 10)
    assert times(CPU, 1) == (0, 1)
    assert times(build_pprof(["alloc_space"], [("a", 1)], (START + 510) * SECOND), 1) == (500, 10)


def test_the_range_may_be_in_dates(port, sink):
    view = arrival(sink, lambda: ingest(port, b"main 1\n", start=20240229, until=20240301))
    [profile] = view.profiles
    assert (profile.time_unix_nano, profile.duration_nano) == (1709164800 * SECOND, 86400 * SECOND)
    assert ingest(port, b"main 1\n", start=20230229, until=20230301).status == 400


def test_text_gets_its_type_from_the_name_and_its_period_from_the_rate(port, sink):
    def described(body=b"main;work 3\nmain 1\n", **query):
        view = arrival(sink, lambda: ingest(port, body, start=START, until=START + 10, **query))
        [profile] = view.profiles
        assert (profile.time_unix_nano, profile.duration_nano) == (START * SECOND, 10 * SECOND)
        assert view.leaves() == {"work": 3, "main": 1}
        period_type = view.requests[0].dictionary.string_table[profile.period_type.type_strindex]
        return view.resources[0]["service.name"], *view.totals, period_type, profile.period

    counted = ("shop", "samples/count", "cpu", 10_000_000)
    assert described() == described(format="folded", name="shop.cpu{}") == counted
    assert described(gzip.compress(b"main;work 3\r\nmain 1")) == counted
    lines = b"main;work\r\n\nmain;work\nmain\nmain;work"
    assert described(lines, format="lines") == counted
    assert described(name="my.shop.wall", sampleRate=50) == (
        "my.shop",
        "samples/count",
        "wall",
        20_000_000,
    )
    assert described(name="my.shop")[0] == "my.shop"
    assert described(name="shop.alloc_space") == ("shop", "alloc_space/bytes", "", 0)
    assert described(units="bytes", aggregationType="average")[1] == "inuse_space/bytes"
    frames = {"frames": [{"name": "main"}, {"name": "work"}]}
    profile = {"type": "sampled", "unit": "none", "samples": [[0, 1], [0]], "weights": [3, 1]}
    speedscope = json.dumps({"shared": frames, "profiles": [profile]}).encode()
    assert described(speedscope, format="speedscope") == counted
    timed = speedscope.replace(b'"none"', b'"nanoseconds"')
    assert described(timed, name="shop.wall")[:3] == ("shop", "wall/nanoseconds", "wall")


@pytest.mark.parametrize("clock", ["cpu", "wall"])
def test_fractions_of_samples_keep_the_time_that_the_rate_gives_them(port, sink, clock):
    view = arrival(sink, lambda: ingest(port, b"a 0.5\nb 2", name=f"shop.{clock}", sampleRate=50))
    assert view.totals == {f"{clock}/nanoseconds": 50_000_000}


def test_tags_are_decoded_as_a_form_and_span_labels_become_links(port, sink):
    labels = {"trace_id": "ab" * 16, "profile_id": "cd" * 8, "route": "/cart"}
    pprof = build_pprof(["cpu"], [("main", 1)], labels=labels)
    name = "my.shop{ runtime = Open JDK 17+6, url=a=b,empty=,__secret__=x,}"
    [sample] = arrival(sink, lambda: ingest(port, pprof, name=name, spyName="gospy")).samples
    assert sample.resource == {
        "service.name": "my.shop",
        "runtime": "Open JDK 17+6",
        "url": "a=b",
        "pyroscope_spy": "gospy",
    }
    assert sample.link == (b"\xab" * 16, b"\xcd" * 8)
    assert sample.attributes["route"] == "/cart"


def test_a_push_request_arrives_by_connect_json_and_grpc(port, sink):
    series = [
        ({"__name__": "process_cpu", "service_name": "a", "env": "x,y=z"}, [CPU, CPU]),
        ({"__name__": "process_cpu", "service_name": "b"}, [gzip.decompress(CPU)]),
    ]
    request = push_request(*series)
    as_json = [
        {
            "labels": [{"name": name, "value": value} for name, value in labels.items()],
            "samples": [{"rawProfile": base64.b64encode(pprof).decode()} for pprof in pprofs],
        }
        for labels, pprofs in series
    ]
    zipped = connect(port, gzip.compress(request), {"content-encoding": "gzip"})
    assert (zipped.status, zipped.headers["content-type"]) == (200, "application/proto")
    text = json.dumps({"series": as_json}).encode()
    assert connect(port, text, {"content-type": "application/json"}).body == b"{}"
    assert send_grpc(port, request, method=PUSH_PATH, gzip=True).ok
    for received in sink.wait(3):
        assert_valid(received.body)
        weights = View(received.body).weights("resource")
        assert {(r["service.name"], r.get("env")): w for (r,), w in weights.items()} == {
            ("a", "x,y=z"): 14,
            ("b", None): 7,
        }


def test_the_profiles_of_a_push_arrive_as_they_do_alone(port, sink):
    stacks = [("main;work>add", 1, 2), ("main", 3, 4)]
    pprofs = [
        CPU,
        build_pprof(["a", "b"], stacks, 10**18, 7, labels={"k": "v", "n": 3}, default_type="a"),
        build_pprof(["a", "b"], stacks, 10**18, drop_frames="add"),
        build_pprof(["a"], [], 10**18),
    ]
    series = [({"service_name": f"s{n}"}, [pprof]) for n, pprof in enumerate(pprofs)]
    together = arrival(sink, lambda: connect(port, push_request(*series)))
    alone = [arrival(sink, partial(connect, port, push_request(one))) for one in series[:-1]]
    assert together.samples == [sample for view in alone for sample in view.samples]


def test_many_alike_profiles_fit_in_a_small_budget(relay, sink):
    config, port = pushing(forwarding(sink, {"memory_limiter": {"limit_mib": 16}}))
    relay(config)
    pprof = build_pprof(["cpu"], [(";".join(f"f{n}" for n in range(200)), 3)])
    request = push_request(({"service_name": "a"}, [pprof] * 500))
    assert arrival(sink, lambda: connect(port, request)).totals == {"cpu/bytes": 1500}


def test_a_broken_profile_costs_only_itself(relay, sink):
    config, port = pushing(forwarding(sink))
    daemon = relay(config)
    request = push_request(({"service_name": "a"}, [CPU[:-9]]), ({"service_name": "b"}, [CPU]))
    assert arrival(sink, lambda: connect(port, request)).resources == [{"service.name": "b"}]
    assert "series[0]" in daemon.wait_log("pushed-profile")


def test_a_malformed_push_is_told_the_cause(port, sink):
    many_tags = "a{" + ",".join(f"k{n}=v" for n in range(129)) + "}"
    many_parts = form(profile=CPU, **{f"p{n}": b"" for n in range(16)})
    for reply, cause in [
        (ingest(port, CPU, name=""), "needs the application's `name`"),
        (ingest(port, CPU, name="a{b=c"), 'do not end with "}"'),
        (ingest(port, CPU, name="a{b}"), "not KEY=VALUE"),
        (ingest(port, CPU, name=many_tags), "limit of 128 labels"),
        (ingest(port, CPU, format="trie"), '"trie" is not supported'),
        (ingest(port, CPU, start="noon"), "`from` is not a Unix time"),
        (ingest(port, CPU, sampleRate="-1"), "`sampleRate`"),
        (ingest(port, b"\x00\x01\x02", format="pprof"), "not a pprof profile"),
        (ingest(port, b"no count here\n"), "not folded stacks"),
        (ingest(port, form(profile=CPU)[:-10]), "ends before its closing boundary"),
        (ingest(port, form(other=CPU)), "no part named `profile` or `jfr`"),
        (ingest(port, form(profile=CPU, jfr=CPU)), "more than one part named"),
        (ingest(port, many_parts), "more than 16 parts"),
        (ingest(port, form(profile=CPU[:-9])), "the part `profile`"),
        (ingest(port, form(profile=CPU, prev_profile=b"x")), "the part `prev_profile`"),
        (ingest(port, form(profile=CPU, sample_type_config=b"{")), "`sample_type_config`"),
        (ingest(port, CPU, {"content-type": "multipart/form-data"}), "needs a boundary"),
        (connect(port, b"\x0a\x7f"), "not a PushRequest"),
        (connect(port, b""), "holds no profile"),
        (connect(port, push_request(({}, [b"\x00"]))), "not a pprof profile"),
    ]:
        assert (reply.status, cause in reply.message) == (400, True), (cause, reply)
    assert json.loads(connect(port, b"").body)["code"] == "invalid_argument"
    assert connect(port, b"", {"content-type": "text/plain"}).status == 415
    assert send_grpc(port, b"\x0a\x7f", method=PUSH_PATH).status == 3
    assert arrival(sink, lambda: ingest(port, CPU)).totals == {"cpu/bytes": 7}


def test_the_size_limit_holds_for_all_that_is_unpacked(relay):
    config, port = pushing({}, max_request_body_size=100_000)
    relay(config)
    large = build_pprof(["cpu"], [("x" * 60_000, 1)])
    assert ingest(port, large).status == connect(port, push_request(({}, [large]))).status == 200
    for reply in (
        ingest(port, b"x" * 100_001),
        ingest(port, form(profile=large, prev_profile=large)),
        connect(port, push_request(({}, [large, large]))),
        connect(port, push_request(({"big": "x" * 60_000}, [CPU, CPU]))),
    ):
        assert reply.status == 413, reply


def test_a_full_queue_gives_a_retryable_answer(relay, sink):
    sink.answer = Answer(503)
    config, port = pushing(forwarding(sink, sending_queue={"queue_size": 1, "num_consumers": 1}))
    relay(config)
    wait_until(lambda: ingest(port, CPU).status == 503, "a refusal")
    request = push_request(({}, [CPU]))
    refusal = connect(port, request)
    assert (refusal.status, json.loads(refusal.body)["code"]) == (503, "unavailable")
    assert send_grpc(port, request, method=PUSH_PATH).status == 14
    sink.answer = Answer()


def test_pushes_have_authentication_and_metadata(relay, sink):
    action = {"key": "tenant", "from_context": "metadata.x-scope-orgid", "action": "insert"}
    config = forwarding(sink, {"resource": {"attributes": [action]}})
    config["extensions"] = {"bearertokenauth": {"token": "secret"}}
    config, port = pushing(config, auth={"authenticator": "bearertokenauth"}, include_metadata=True)
    relay(config)
    request = push_request(({}, [CPU]))
    assert ingest(port, CPU).status == connect(port, request).status == 401
    headers = {"authorization": "Bearer secret", "X-Scope-OrgID": "team-a"}
    for send, body in ((ingest, CPU), (connect, request)):
        view = arrival(sink, lambda send=send, body=body: send(port, body, headers))
        assert view.resources[0]["tenant"] == "team-a"
