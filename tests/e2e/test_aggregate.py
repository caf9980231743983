"""What the `aggregate` processor merges, and what it keeps apart."""

import gzip
import random
import time
from collections import Counter

import pytest

from support import SHARED, Builder, View, assert_valid, parse, run, wait_until
from support.aggregating import COUNT, HEAP, aggregating, arrived, heap, replica, send_all
from support.builder import DURATION, TIME

FLEET = sorted((SHARED / "captures" / "fleet").glob("*.otlp"))
PRUNED = "[pruned]"


@pytest.fixture
def merged(relay, http_sink):
    """`merged(requests, **keys)` is the one request that a window makes of these."""

    def merge(requests, before=None, after=None, **keys):
        sink = http_sink()
        config = aggregating(sink, **keys)
        config["processors"] = {**(before or {}), **config["processors"], **(after or {})}
        daemon = relay(config)
        send_all(daemon, *requests)
        daemon.stop()
        [request] = sink.received
        assert_valid(request.body)
        return request.body

    return merge


def profiles_of(body):
    owners = parse(body).resource_profiles
    return [p for owner in owners for scope in owner.scope_profiles for p in scope.profiles]


def path_totals(view):
    totals = Counter()
    for sample in view.samples:
        path = [sample.type]
        for frame in reversed(sample.frames):
            for name in [line.function for line in reversed(frame.lines)] or [frame.name]:
                path.append(name)
                totals[tuple(path)] += sample.weight
    return totals


def test_replicas_become_one_profile_that_covers_them(merged):
    def request(name, start, *samples):
        where = {"host.name": name, "k8s.pod.name": name, "container.id": name, "process.pid": 7}
        return replica(name, *samples, resource=where, time_unix_nano=start)

    first = {"values": [2], "attributes": {"thread.id": 1, "thread.name": "io"}}
    second = {"timestamps": [TIME + 5] * 3, "attributes": {"thread.name": "io", "thread.id": 2}}
    other = {"stack": ["idle"], "values": [4]}
    body = merged([request("a", TIME + 9, first, other), request("b", TIME, second)])
    [profile] = profiles_of(body)
    assert (profile.time_unix_nano, profile.duration_nano) == (TIME, DURATION + 9)
    assert sorted((s.stack, s.attributes, s.values, s.timestamps) for s in View(body).samples) == [
        (("idle",), {}, (4,), ()),
        (("work", "main"), {"thread.name": "io"}, (5,), ()),
    ]
    assert View(body).samples[0].resource == {"service.name": "shop"}


@pytest.mark.parametrize(
    "difference",
    [
        {"service": "till"},
        {"resource": {"service.version": "2"}},
        {"resource": {"region": ["eu", {"zone": 1}]}},
        {"sample_type": "wall/nanoseconds"},
        {"period": 7},
        {"attributes": {"pyroscope.name": "memory"}},
    ],
    ids=str,
)
def test_what_differs_stays_apart(merged, difference):
    body = merged([replica("a"), replica("b", **difference), replica("c", **difference)])
    assert [list(p.samples[0].values) for p in profiles_of(body)] == [[1], [2]]


def test_a_wrong_clock_does_not_date_the_others(merged):
    now = time.time_ns()
    starts = [now, now - 10**9, TIME, now + 10**15]
    body = merged([replica("a", time_unix_nano=start) for start in starts])
    assert [p.time_unix_nano for p in profiles_of(body)] == starts[1:]


def test_keys_choose_the_attributes(merged):
    def request(host, user):
        resource = {"host.name": host, "host.id": user, "app.user": user, "service.version": "1"}
        return replica(user, {"attributes": {"app.user": user, "app.page": "/"}}, resource=resource)

    requests = [request("x", "a"), request("x", "b"), request("y", "c")]
    keys = {"keep_attributes": ["host.name", "app.p*"], "drop_attributes": ["app.*", "service.*"]}
    stays = {"service.name": "shop", "service.version": "1"}
    assert [
        (s.resource, s.attributes, s.weight) for s in View(merged(requests, **keys)).samples
    ] == [
        ({**stays, "host.name": "x"}, {"app.page": "/"}, 2),
        ({**stays, "host.name": "y"}, {"app.page": "/"}, 1),
    ]


def test_links_stay_unless_a_key_says_otherwise(merged):
    links = [(b"t" * 16, b"s" * 8), (b"t" * 16, b"z" * 8)]
    requests = [
        replica("a", {"link": links[0]}, {"link": links[1]}),
        replica("b", {"link": links[0]}),
    ]
    assert {s.link: s.weight for s in View(merged(requests)).samples} == {links[0]: 2, links[1]: 1}
    assert [(s.link, s.weight) for s in View(merged(requests, drop_links=True)).samples] == [
        (None, 3)
    ]


def test_native_frames_merge_wherever_their_file_was_loaded(merged):
    def request(start):
        made = replica("a", {"stack": [{"mapping": "libz.so", "address": start + 0x10}]})
        mapping = made.dictionary.mapping_table[1]
        mapping.memory_start, mapping.memory_limit = start, start + 0x1000
        return made

    body = merged([request(0x7000), request(0x20000)])
    assert [(s.frames[0].address, s.weight) for s in View(body).samples] == [(0x7010, 2)]
    assert parse(body).dictionary.mapping_table[1].memory_start == 0x7000


def test_a_payload_passes_only_where_it_is_all_that_a_profile_has(merged):
    payload = {"original_payload": b"raw", "original_payload_format": "x", "profile_id": b"i" * 16}
    builder = Builder()
    builder.profile({}, **payload)
    builder.profile(**payload)
    found = profiles_of(merged([builder.request, builder.request]))
    assert [(len(p.samples), p.original_payload) for p in found] == [(1, b""), *[(0, b"raw")] * 2]


@pytest.mark.parametrize(
    ("requests", "total"),
    [
        ([heap("a", 0, 100), heap("a", 1, 100), heap("a", 2, 100), heap("b", 0, 50)], 150),
        ([heap("a", 2, 7, "late"), heap("a", 1, 100)], 7),
        ([heap("a", 1, 100), heap("a", 1, 100)], 100),
        ([heap("a", 1, 100), heap("a", 1, 20, "other piece")], 120),
        ([heap("a", 1, 100, thread=1), heap("a", 1, 20, thread=2)], 120),
        ([heap("a", 1, 100), heap("a", 2, 0), heap("b", 1, 5)], 5),
    ],
    ids=["instances", "out of order", "sent again", "split", "split by thread", "emptied"],
)
def test_a_level_counts_once_for_each_instance(merged, requests, total):
    body = merged(requests)
    assert View(body).totals == {HEAP: total} and len(profiles_of(body)) == 1


def test_two_in_a_row_count_the_instances_of_different_windows(relay, http_sink):
    sink = http_sink()
    config = aggregating(sink)
    config["processors"] = {"aggregate/first": {"window": "10ms"}, **config["processors"]}
    daemon = relay(config)
    for count, request in enumerate([heap("a", 0, 70), heap("b", 1, 50), heap("a", 2, 100)], 1):
        send_all(daemon, request)
        name = "profrelay_aggregate_samples_in_total"
        wait_until(lambda: daemon.metric(name, processor="aggregate/first") == count)  # noqa: B023
    daemon.stop()
    assert [(sample.type, sample.weight) for sample in arrived(sink).samples] == [(HEAP, 150)]


def test_a_gateway_adds_the_levels_of_two_relays(merged):
    other_period = heap("b", 1, 50)
    profiles_of(other_period)[0].period = 7
    parts = [merged([heap("a", 0, 100), other_period]), merged([heap("c", 1, 7)])]
    assert View(merged(parts)).totals == {HEAP: 157}


def test_pyroscope_gets_other_labels_from_each_relay(merged):
    """It keeps only one of the profiles that have the same labels and time."""

    def labels():
        [owner] = parse(merged([replica("a")], exporter={"backend": "pyroscope"})).resource_profiles
        return str([*owner.resource.attributes, *owner.scope_profiles[0].scope.attributes])

    assert labels() != labels()


def test_light_paths_are_folded_whatever_their_lines_and_threads(merged):
    def sample(weight, *stack, thread="a"):
        return {"stack": stack, "values": [weight], "attributes": {"thread.name": thread}}

    request = replica(
        "a",
        sample(85, "hot", "main"),
        sample(5, "warm", {"name": "main", "line": 1}),
        sample(5, "warm", {"name": "main", "line": 2}, thread="b"),
        sample(2, "deep", "cold", "main"),
        sample(2, "colder", "main"),
        sample(1, "stray"),
    )
    found = View(merged([request], min_share=0.1)).samples
    assert sorted((s.stack, s.attributes["thread.name"], s.weight) for s in found) == [
        ((PRUNED,), "a", 1),
        ((PRUNED, "main"), "a", 4),
        (("hot", "main"), "a", 85),
        (("warm", "main"), "a", 5),
        (("warm", "main"), "b", 5),
    ]


def test_every_path_that_stays_is_exact_also_among_inlined_calls(merged):
    rng = random.Random(1)
    builder = Builder()
    frames = [{"name": f"f{n % 3}", "line": n} for n in range(8)]
    stacks = [rng.choices(frames, k=rng.randrange(6)) for _ in range(400)]
    builder.profile(*({"stack": stack, "values": [rng.randint(1, 9)]} for stack in stacks))
    for location in builder.request.dictionary.location_table[1::2]:
        location.lines.add(function_index=rng.randint(1, 3))
    before, after = View(builder.request), View(merged([builder.request], min_share=0.01))
    least = 0.01 * before.totals[COUNT]
    assert after.totals == before.totals
    assert {path: total for path, total in path_totals(after).items() if path[-1] != PRUNED} == {
        path: total for path, total in path_totals(before).items() if total >= least
    }


@pytest.mark.skipif(not FLEET, reason="../shared/captures is missing")
def test_the_fleet_takes_a_third_of_the_bytes_and_pruned_a_tenth(merged):
    bodies = [file.read_bytes() for file in FLEET]
    plain = sum(len(gzip.compress(body, 6)) for body in bodies)
    exact, pruned = (merged(bodies, {"enrich": {}}, min_share=share) for share in (0, 0.0002))
    converted = View(
        run("convert", "-", "-", "--to=otlp", input=b"".join(bodies), text=False).stdout
    )
    assert View(exact).weights("stack") == converted.weights("stack")
    assert View(pruned).totals == converted.totals
    assert len(gzip.compress(exact, 6)) <= plain / 3
    assert round(len(gzip.compress(pruned, 6)) / plain, 2) <= 0.10


@pytest.mark.parametrize(
    ("keys", "complaint"),
    [
        ("{window: 0s}", "more than 0s"),
        ("{min_share: 2}", "below 1"),
        ("{min_share: .nan}", "min_share"),
        ("{drop_attributes: [service.version]}", "always stays"),
        ("{keep_attributes: ['*.id']}", "only at its end"),
        ("{storage: nowhere}", "nowhere"),
    ],
)
def test_bad_keys_are_named(keys, complaint):
    result = run("validate", "--aggregate=1s", "--set", f"processors.aggregate={keys}", status=None)
    assert result.returncode != 0 and complaint in result.stderr


def test_the_flag_turns_it_on(relay, http_sink):
    sink = http_sink()
    daemon = relay(args=["--aggregate", "1h", "--to", sink.url])
    send_all(daemon, replica("a"), replica("b"))
    daemon.stop()
    assert [sample.weight for sample in arrived(sink).samples] == [2]
    assert "such as 60s" in run("--aggregate", "soon", status=1).stderr
