"""The processors `transform` and `filter`. tests/interop compares them with the Collector's."""

import pytest
import yaml

from support import Builder, assert_valid, build, parse, run, send_grpc
from support.setups import field, forwarding, receiving

DIRECT = {"sending_queue": {"enabled": False}}


@pytest.fixture
def through(relay, grpc_sink):
    """`through(processors, request)` is a view of what arrives."""

    def send(processors, request):
        sink = grpc_sink()
        assert send_grpc(relay(forwarding(sink, processors, **DIRECT)).grpc, request).ok
        assert_valid(sink.received[0].body)
        return sink.view()

    return send


def transform(*statements, **keys):
    return {"transform": {"profile_statements": list(statements), **keys}}


def test_an_empty_request_is_acknowledged_and_not_sent(relay, grpc_sink):
    sink = grpc_sink()
    older = {"filter": {"profiles": {"resource": ['attributes["a"] == nil']}}}
    daemon = relay(forwarding(sink, older, **DIRECT))
    assert send_grpc(daemon.grpc, build()).ok and not sink.attempts
    assert daemon.metric("profrelay_removed_total", change="filter_items") == 1


def test_an_edit_reaches_no_other_user_of_an_entry_nor_another_pipeline(relay, grpc_sink):
    """A profile and its sample share the attribute, and both pipelines share the request."""
    edited, plain = grpc_sink(), grpc_sink()
    nested = {"k": {"list": [1]}}
    statements = [f'set({item}.attributes["k"]["list"][0], 2)' for item in ("resource", "profile")]
    first = {"receivers": ["otlp"], "processors": ["transform"], "exporters": ["otlp_grpc/a"]}
    second = {"receivers": ["otlp"], "exporters": ["otlp_grpc/b"]}
    daemon = relay(
        {
            "processors": transform(*statements, 'set(profile.sample_type.type, "cpu")'),
            "exporters": {"otlp_grpc/a": edited.exporter(), "otlp_grpc/b": plain.exporter()},
            "service": {"pipelines": {"profiles/a": first, "profiles/b": second}},
        }
    )
    sample = {"stack": ["samples"], "attributes": nested}
    assert send_grpc(daemon.grpc, build(sample, resource=nested, attributes=nested)).ok
    for sink, number, kind in (edited, 2, "cpu/count"), (plain, 1, "samples/count"):
        (arrived,) = sink.view().samples
        assert (arrived.type, arrived.stack) == (kind, ("samples",))
        assert arrived.resource == {"k": {"list": (number,)}}
        assert arrived.attributes == {"k": {"list": (1,)}}
        assert_valid(sink.received[0].body)


@pytest.mark.parametrize("mode", ["ignore", "silent", "propagate"])
def test_error_modes(mode, relay, grpc_sink):
    sink = grpc_sink()
    failing = 'set(resource.attributes["n"], Int(resource.attributes["token"]))'
    processors = transform(failing, 'delete_key(resource.attributes, "token")', error_mode=mode)
    daemon = relay(forwarding(sink, processors, **DIRECT))
    reply = send_grpc(daemon.grpc, build(resource={"token": "hunter2"}))
    if mode == "propagate":
        assert reply.status == 3 and failing in reply.message and not sink.attempts
    else:
        assert reply.ok and sink.view().resources == [{}]
    daemon.stop()
    assert ("was skipped" in daemon.log) == (mode == "ignore")
    assert "hunter2" not in daemon.log + reply.message


def test_a_pattern_past_its_limit_refuses_the_request_in_any_mode(relay, grpc_sink):
    sink = grpc_sink()
    slow = transform('delete_matching_keys(resource.attributes, "^(a+)+b")', error_mode="silent")
    daemon = relay(forwarding(sink, slow, **DIRECT))
    assert not send_grpc(daemon.grpc, build(resource={"a" * 40 + "!b": 1})).ok
    assert not sink.attempts


@pytest.mark.parametrize(("shared", "expected"), [(False, [None, None]), (True, [2, 2])])
def test_a_cache_lasts_for_one_item_unless_it_is_shared(shared, expected, through):
    statements = ['set(cache["n"], attributes["n"])', 'set(attributes["n"], cache["n"])']
    groups = [
        {"context": "resource", "shared_cache": shared, "statements": [s]} for s in statements
    ]
    builder = Builder()
    for number in 1, 2:
        builder.profile({}, resource={"n": number})
    view = through(transform(*groups), builder.request)
    assert [resource["n"] for resource in view.resources] == expected


def test_resources_that_repeat_a_value_each_get_their_own_result(through):
    statement = 'replace_pattern(resource.attributes["v"], "[0-4]$$", resource.attributes["by"])'
    builder = Builder()
    pairs = [(f"v{n % 100}", "ab"[n % 3 // 2]) for n in range(400)]
    for value, by in pairs:
        builder.profile({}, resource={"v": value, "by": by})
    arrived = [
        resource["v"] for resource in through(transform(statement), builder.request).resources
    ]
    assert arrived == [value[:-1] + by if value[-1] < "5" else value for value, by in pairs]


def test_json_keeps_long_integers_exact(through):
    statement = 'set(resource.attributes["j"], ParseJSON(resource.attributes["j"], true))'
    text = '[1, 1.0, 1700000000123456789, "1700000000123456789"]'
    (resource,) = through(transform(statement), build(resource={"j": text})).resources
    assert repr(resource["j"]) == "(1, 1.0, 1700000000123456789, '1700000000123456789')"


def test_a_header_becomes_an_attribute(relay, grpc_sink):
    sink = grpc_sink()
    statement = 'set(resource.attributes["team"], otelcol.client.metadata["X-Team"][0])'
    daemon = relay(forwarding(sink, transform(statement)) | receiving({"include_metadata": True}))
    assert send_grpc(daemon.grpc, build(), headers={"x-team": "red"}).ok
    assert sink.view().resources == [{"team": "red"}]


@pytest.mark.parametrize(("key", "payload", "entities"), [("absent", b"raw", 1), ("id", b"", 0)])
def test_a_deleted_key_takes_its_entity_and_the_payload(key, payload, entities, through):
    request = build(resource={"id": "x"}, original_payload=b"raw", original_payload_format="jfr")
    request.resource_profiles[0].resource.entity_refs.add(type="host", id_keys=["id"])
    view = through(transform(f'delete_key(resource.attributes, "{key}")'), request)
    assert view.profiles[0].original_payload == payload
    assert len(view.requests[0].resource_profiles[0].resource.entity_refs) == entities


@pytest.mark.parametrize(
    ("statement", "payload"),
    [
        ("set(@, Substring(SHA256(@), 0, 12))", b""),
        ('set(resource.cache["later"], SHA256(@))', b""),
        ('set(@, "sampled") where SHA256(@) != ""', b"ann"),
    ],
)
def test_a_stored_hash_takes_the_payload(statement, payload, through):
    request = build(resource={"user": "ann"}, original_payload=b"ann", original_payload_format="x")
    view = through(transform(statement.replace("@", 'resource.attributes["user"]')), request)
    assert view.profiles[0].original_payload == payload


def test_no_attribute_leaves_without_a_key(through):
    statement = 'replace_all_patterns(resource.attributes, "key", "^label[.]?", "")'
    view = through(transform(statement), build(resource={"label": "x", "label.team": "ants"}))
    assert view.resources == [{"team": "ants"}]


def validate(processors, signal="profiles", status=1):
    pipeline = {"receivers": ["otlp"], "processors": list(processors), "exporters": ["nop"]}
    config = receiving() | {
        "processors": processors,
        "exporters": {"nop": {}},
        "service": {"pipelines": {signal: pipeline}},
    }
    return run("validate", f"--config=yaml:{yaml.safe_dump(config)}", status=status).stderr


def wide_request(**more):
    builder = Builder()
    builder.profile({}, resource={f"key{n}": n for n in range(3000)} | more)
    profiles = builder.request.resource_profiles[0].scope_profiles[0].profiles
    profiles.extend([profiles[0]] * 2999)
    return builder.request


def test_a_large_map_is_not_copied_to_be_measured(relay, grpc_sink):
    sink = grpc_sink()
    statement = "set(profile.period, Len(resource.attributes)) where resource.attributes != nil"
    assert send_grpc(relay(forwarding(sink, transform(statement))).grpc, wide_request()).ok
    request = parse(sink.wait()[0].body)
    assert {p.period for p in request.resource_profiles[0].scope_profiles[0].profiles} == {3000}


@pytest.mark.parametrize(
    "statement",
    [
        'delete_key(resource.attributes, "absent")',
        'set(profile.period, 1) where HasPrefix(resource.attributes["text"], "x")',
        'set(profile.attributes["copy"], resource.attributes["list"])',
    ],
)
def test_using_a_large_value_for_each_profile_is_refused(statement, relay, grpc_sink):
    group = {"context": "profile", "statements": [statement]}
    daemon = relay(forwarding(grpc_sink(), transform(group), **DIRECT))
    request = wide_request(text="x" * 400_000, list=["k"] * 2000)
    assert "use the context `resource`" in send_grpc(daemon.grpc, request).message


BACKTRACKS = "a" * 16 + "!b"


@pytest.mark.parametrize(
    "processor",
    [
        transform('delete_matching_keys(resource.attributes, "^(a+)+b|^secret")'),
        {"resource": {"attributes": [{"action": "delete", "pattern": "(a+)+b|secret"}]}},
    ],
)
def test_work_that_is_too_long_for_the_loop_is_done_by_a_worker(processor, relay, grpc_sink):
    sink = grpc_sink()
    daemon = relay(forwarding(sink, processor, **DIRECT))
    for _ in range(4):
        assert send_grpc(daemon.grpc, build(resource={BACKTRACKS: 1, "secret": 2})).ok
    assert sink.view(4).resources == [{BACKTRACKS: 1}] * 4
    assert daemon.metric("otelcol_processor_incoming_items") <= 5, "more than one was begun twice"


def test_every_mistake_is_listed_at_load():
    errors = validate(transform("set(resource.atributes, {})", "flatten(resource.attributes)"))
    assert (
        'in `set(resource.atributes, {})`: column 5: unknown path "resource.atributes"; '
        'did you mean "resource.attributes"?'
    ) in errors
    assert 'column 1: unsupported function "flatten"' in errors


def test_the_two_forms_of_filter_exclude_each_other():
    both = {"profile_conditions": ["true"], "profiles": {"profile": ["true"]}}
    assert "cannot stand beside profile_conditions" in validate({"filter": both})


NOT_THE_RESOURCE = [
    ("traces", "transform", {"trace_statements": ['set(span.name, "a")']}, '"span.name"'),
    ("logs", "transform", {"log_statements": [{"context": "log", "statements": ["x()"]}]}, '"log"'),
    ("metrics", "filter", {"metric_conditions": ['scope.name == "a"']}, '"scope.name"'),
    ("logs", "filter", {"logs": {"log_record": ["true"]}}, "logs.log_record"),
    ("traces", "filter", {"spans": {"include": {"match_type": "strict"}}}, "spans"),
]


@pytest.mark.parametrize(("signal", "name", "keys", "named"), NOT_THE_RESOURCE)
def test_more_than_the_resource_is_refused_only_for_its_signal(signal, name, keys, named):
    assert validate({name: keys}, status=0) == ""
    assert f"{named} is not supported" in validate({name: keys}, signal)


@pytest.mark.parametrize("signal", ["traces", "metrics", "logs"])
def test_the_resources_of_other_signals(signal, relay, grpc_sink):
    def group(team):
        pair = field(1, b"team") + field(2, field(1, team))
        return field(1, field(1, field(1, pair)) + field(2, b"not decoded"))

    sink, singular = grpc_sink(), signal[:-1]
    rename = 'set(resource.attributes["team"], "{}")'
    processors = {
        "filter": {f"{singular}_conditions": ['resource.attributes["team"] == "gone"']},
        **transform(rename.format("no"), **{f"{singular}_statements": [rename.format("new")]}),
    }
    lists = {"receivers": ["otlp"], "processors": list(processors), "exporters": ["otlp_grpc"]}
    daemon = relay(
        forwarding(sink, processors, **DIRECT) | {"service": {"pipelines": {signal: lists}}}
    )
    for request in group(b"gone"), group(b"gone") + group(b"old"):
        assert send_grpc(daemon.grpc, request, method=signal).ok
    assert [received.body for received in sink.received] == [group(b"new")]
