"""The `pprof` receiver and `--scrape`, against a server that plays a Go service."""

import gzip
import json
import signal
import socket
import threading
import time

import pytest

from support import Answer, View, assert_valid, send_http, wait_until
from support.delivery import reload
from support.environment import DATA, address
from support.pprof import build_pprof
from support.setups import forwarding

CPU = (DATA / "go-cpu.pprof").read_bytes()
HEAP_TYPES = ("alloc_space", "inuse_space")
UNQUEUED = {"sending_queue": {"enabled": False}, "retry_on_failure": {"enabled": False}}
SECOND = 10**9


def pprof(types, samples, second=1):
    return Answer(body=build_pprof(types, samples, time=second * SECOND))


def heap(second, **allocated):
    return pprof(HEAP_TYPES, [(name, size, 7) for name, size in allocated.items()], second)


def instance(target):
    return f"{socket.gethostname()}:{target.port}"


def play(target, *answers):
    """Gives these answers, and then the last one for ever."""
    target.script(*answers)
    target.answer = answers[-1]


def up(daemon, url):
    series = daemon.metrics().series
    found = [v for n, labels, v in series if n == "profrelay_scrape_up" and labels["target"] == url]
    return found[0] if found else None


def scrapes(daemon, count, outcome="accepted"):
    wait_until(lambda: daemon.metric("profrelay_scrapes_total", outcome=outcome) >= count)


@pytest.fixture
def target(http_sink):
    return http_sink()


@pytest.fixture
def sink(http_sink):
    return http_sink()


@pytest.fixture
def scraping(target, sink):
    def config(exporter=None, **keys):
        keys.setdefault("collection_interval", "100ms")
        if "remote" not in keys:
            keys.setdefault("targets", [{"endpoint": target.url}])
        return {"receivers": {"pprof": keys}, **forwarding(sink, **(exporter or {}))}

    return config


def test_scrape_starts_at_once_with_the_usual_kinds(relay, target, sink):
    pages = {
        "/debug/pprof/profile?seconds=3599": Answer(body=CPU),
        "/debug/pprof/heap": heap(1, a=100),
        "/debug/pprof/goroutine": pprof(["goroutine"], [("park", 3)]),
    }
    target.answer = lambda request: pages[request.path]
    hourly = ["--set", "receivers.pprof.collection_interval=1h"]
    daemon = relay(args=["--scrape", target.url, "--to", sink.url, "--service", "api", *hourly])
    view = sink.view(3)
    assert sorted(request.path for request in target.attempts) == sorted(pages)
    assert {kind.split("/")[0] for kind in view.totals} == {
        *("samples", "cpu", "inuse_space", "goroutine")
    }
    assert {(r["service.name"], r["service.instance.id"]) for r in view.resources} == {
        ("api", instance(target))
    }
    for request in sink.received:
        assert_valid(request.body)
    wait_until(lambda: up(daemon, target.url) == 1)


def test_the_status_page_shows_a_target_that_is_down(relay):
    url = f"http://{address()}"
    daemon = relay(args=["--scrape", url])
    daemon.wait_log("Cannot scrape")
    status = json.loads(send_http(daemon.status_page, path="/api/status", method="GET").message)
    (shown,) = status["scrape_targets"]
    assert {url, 0} <= set(shown.values())
    (down,) = status["targets"]["down"]["listed"]
    assert "Connection refused" in down["error"] and 0 < down["since"] <= status["now"]


def test_the_collectors_form_fetches_its_url_as_it_is(relay, scraping, target, sink):
    target.answer = Answer(body=gzip.decompress(CPU))
    remote = {
        "endpoint": f"{target.url}/custom?seconds=1",
        "collection_interval": "30s",
        "initial_delay": "10ms",
        "timeout": "60s",
        "headers": {"x-team": "a"},
    }
    relay(scraping(remote=remote))
    assert sink.view().totals["cpu/nanoseconds"] > 0
    assert target.attempts[0].path == "/custom?seconds=1"
    assert target.attempts[0].headers["x-team"] == "a"


def test_allocations_are_differences_over_adjoining_spans(relay, scraping, target, sink):
    twice = pprof(HEAP_TYPES, [("c", 1, 0), ("a", 100, 0), ("b", 60, 0), ("a", 35, 0)], 30)
    play(target, heap(10, a=100, b=50), heap(20, b=50, a=130, c=1), twice)
    scrapes(relay(scraping(profiles=["allocations"])), 5)
    views = [View(request.body) for request in sink.wait(2)]
    assert [view.leaves() for view in views] == [{"a": 30, "c": 1}, {"a": 5, "b": 10}]
    spans = [(p.time_unix_nano, p.duration_nano) for view in views for p in view.profiles]
    assert spans == [(10 * SECOND, 10 * SECOND), (20 * SECOND, 10 * SECOND)]


def test_the_heap_is_no_difference(relay, scraping, target, sink):
    play(target, heap(1, a=100))
    relay(scraping(profiles=["heap"]))
    assert [View(r.body).totals for r in sink.wait(2)[:2]] == [{"inuse_space/bytes": 7}] * 2


@pytest.mark.parametrize(
    "after", [{"a": 30, "b": 5}, {"a": 900, "b": 5}, {"a": 900}], ids=["less", "mixed", "gone"]
)
def test_a_restarted_target_counts_from_zero(relay, scraping, target, sink, after):
    play(target, heap(1, a=100, b=50), Answer(503), heap(2, **after))
    scrapes(relay(scraping(profiles=["allocations"])), 4)
    assert sink.view().leaves() == after


def test_one_falling_stack_among_many_is_no_restart(relay, scraping, target, sink):
    many = {f"f{n}": 1000 for n in range(20)}
    play(target, heap(1, **many), heap(2, **{**many, "f0": 999, "f1": 1005}))
    scrapes(relay(scraping(profiles=["allocations"])), 4)
    assert sink.view().leaves() == {"f1": 5}


@pytest.mark.parametrize("kind", ["mutex", "block"])
def test_contention_counts_from_an_empty_profile(relay, scraping, target, sink, kind):
    types = ("contentions", "delay")
    play(target, *(pprof(types, s) for s in ([], [("lock", 2, 50)], [("lock", 3, 80)])))
    relay(scraping(targets=[{"endpoint": f"{target.url}/app/debug/pprof/", "profiles": [kind]}]))
    assert sink.view(2).totals == {f"{kind}_contentions/bytes": 3, f"{kind}_delay/bytes": 80}
    assert target.attempts[0].path == f"/app/debug/pprof/{kind}"


@pytest.mark.parametrize(("query", "expected"), [("", 30), ("?seconds=1", 100)])
def test_a_url_is_differenced_unless_go_does_it(relay, scraping, target, sink, query, expected):
    play(target, heap(1, a=100), heap(2, a=130))
    relay(scraping(remote={"endpoint": f"{target.url}/debug/pprof/allocs{query}"}))
    totals = [View(request.body).totals for request in sink.wait(2)]
    assert next(filter(None, (t.get("alloc_space/bytes") for t in totals))) == expected


def test_what_the_pipeline_refused_is_in_the_next_difference(relay, scraping, target, sink):
    sink.script(Answer(503))
    play(target, heap(1, a=100), heap(2, a=130), heap(3, a=150))
    daemon = relay(scraping(UNQUEUED, profiles=["allocations"]))
    assert sink.view().leaves() == {"a": 50}
    assert daemon.metric("profrelay_scrapes_total", outcome="dropped") == 1
    assert "Cannot scrape" not in daemon.log


def test_a_refused_profile_is_offered_again_without_a_new_scrape(relay, scraping, target, sink):
    sink.script(Answer(503))
    play(target, Answer(body=CPU))
    relay(scraping(UNQUEUED, profiles=["cpu"], collection_interval="1h"))
    sink.wait()
    assert (len(sink.attempts), len(target.attempts)) == (2, 1)


def test_a_reload_keeps_the_baseline_even_during_a_request(relay, scraping, target, sink):
    release = threading.Event()
    sink.script(Answer(hold=release))
    play(target, heap(1, a=100), heap(2, a=130), heap(3, a=150))
    daemon = relay(scraping(UNQUEUED, profiles=["allocations"]))
    wait_until(lambda: sink.attempts)
    extra = f"http://{address()}"
    targets = [{"endpoint": extra}, {"endpoint": target.url}]
    daemon.configure(scraping(UNQUEUED, profiles=["allocations"], targets=targets))
    daemon.signal(signal.SIGHUP)
    daemon.wait_log(extra)
    release.set()
    assert [View(request.body).leaves() for request in sink.wait(2)] == [{"a": 30}, {"a": 20}]
    assert up(daemon, target.url) == 1


@pytest.mark.parametrize(
    ("answer", "message"),
    [
        (None, "refused"),
        (Answer(hold=threading.Event()), "within"),
        (Answer(body=b"<!doctype html><p>Sign in"), "an HTML page"),
        (Answer(body=b"hello"), "not a pprof profile"),
        (Answer(), "empty"),
        (Answer(404), "HTTP 404"),
        (Answer(500, body=b"in use\nmore", headers={"content-type": "text/plain"}), "500: in use"),
        (Answer(body=b"x" * 200_000), "larger than the limit of 100000 bytes"),
    ],
    ids=["down", "slow", "html", "text", "empty", "404", "500", "large"],
)
def test_a_bad_target_gives_one_message_and_disturbs_no_other(
    relay, scraping, http_sink, target, sink, answer, message
):
    bad = http_sink()
    bad.answer = answer
    if answer is None:
        bad.stop()
    play(target, heap(1, a=100))
    timeout = "200ms" if answer and answer.hold else "20s"
    targets = [{"endpoint": bad.url, "timeout": timeout}, {"endpoint": target.url}]
    daemon = relay(
        scraping(targets=targets, profiles=["heap", "goroutines"], max_response_bytes=100_000)
    )
    scrapes(daemon, 6, "failed")
    assert {r["service.instance.id"] for r in sink.view(4).resources} == {instance(target)}
    assert (up(daemon, bad.url), up(daemon, target.url)) == (0, 1)
    (line,) = [line for line in daemon.log.splitlines() if "\twarn\t" in line]
    assert bad.url in line and message in line
    bad.answer = target.answer
    if answer is None:
        bad.start()
    daemon.wait_log("A target is up again")


@pytest.mark.parametrize("body", [CPU[:2000], gzip.compress(bytes(500_000))], ids=["cut", "bomb"])
def test_a_damaged_profile_marks_its_target_down(relay, scraping, target, sink, body):
    play(target, Answer(body=body))
    daemon = relay(scraping(profiles=["cpu"], max_response_bytes=100_000))
    scrapes(daemon, 2, "failed")
    assert (up(daemon, target.url), daemon.log.count("Cannot scrape"), sink.attempts) == (0, 1, [])


def test_tls_headers_and_attributes_are_shared_or_a_targets_own(
    relay, scraping, http_sink, sink, authority
):
    first, second = (http_sink(identity=authority.issue()) for _ in range(2))
    first.answer = second.answer = heap(1, a=1)
    own = {"headers": {"x-key": "own"}, "resource": {"service.name": "second"}}
    with_password = first.url.replace("//", "//ann:hush@") + "?token=hush"
    daemon = relay(
        scraping(
            targets=[{"endpoint": with_password}, {"endpoint": second.url, **own}],
            profiles=["heap"],
            collection_interval="1h",
            tls={"ca_file": str(authority.ca_file)},
            headers={"x-key": "shared"},
            resource={"service.name": "any", "env": "test"},
        )
    )
    names = {(r["service.name"], r["env"]) for r in sink.view(2).resources}
    assert names == {("any", "test"), ("second", "test")}
    assert [server.attempts[0].headers["x-key"] for server in (first, second)] == ["shared", "own"]
    assert first.attempts[0].headers["authorization"] == "Basic YW5uOmh1c2g="
    assert first.attempts[0].path == "/debug/pprof/heap?token=hush"
    wait_until(lambda: up(daemon, first.url) == 1)
    assert "hush" not in daemon.log + daemon.metrics().text


def test_later_scrapes_are_spread_over_the_interval(relay, scraping, target):
    times = {"a": [], "b": []}

    def answer(request):
        times[request.path[1]].append(time.monotonic())
        return heap(1, a=1)

    target.answer = answer
    targets = [{"endpoint": f"{target.url}/{name}"} for name in times]
    began = time.monotonic()
    relay(scraping(targets=targets, profiles=["heap"], collection_interval="1s"))
    wait_until(lambda: all(len(scraped) >= 2 for scraped in times.values()))
    assert times["a"][1] - began > 0.95 and times["b"][1] - began > 1.45


def test_the_memory_budget_bounds_an_answer(relay, scraping, target):
    play(target, Answer(body=bytes(12_000_000)), heap(1, a=1))
    limiter = {"memory_limiter": {"check_interval": "1s", "limit_mib": 64}}
    daemon = relay({**scraping(profiles=["heap"]), "processors": limiter})
    assert "larger than the limit" in daemon.wait_log("Cannot scrape")
    daemon.wait_log("A target is up again")


def test_a_shutdown_does_not_wait_for_a_cpu_profile(relay, scraping, target):
    target.answer = Answer(hold=threading.Event())
    daemon = relay(scraping(collection_interval="1h"))
    wait_until(lambda: len(target.attempts) == 3)
    daemon.stop()
    assert "\twarn\t" not in daemon.log


@pytest.mark.parametrize(
    ("keys", "message"),
    [
        ({"targets": []}, "needs `targets` or `remote`"),
        ({"targets": [{"endpoint": "localhost:1"}]}, "must start with http"),
        ({"targets": [{"endpoint": "http://localhost:1"}] * 2}, "listed twice"),
        ({"profiles": ["wall"]}, "is none of cpu"),
        ({"collection_interval": "1ms"}, "from 100ms"),
        ({"cpu_duration": "1500ms"}, "whole seconds"),
        ({"remote": {"endpoint": "http://localhost:1/p", "profiles": ["cpu"]}}, "is one profile"),
        ({"file": {"include": "x"}}, "Use the receiver `files`"),
    ],
)
def test_bad_settings_are_named(relay, scraping, keys, message):
    daemon = relay(scraping(**keys), wait=False)
    daemon.wait(1)
    assert message in daemon.log


def test_a_target_that_a_reload_removes_is_no_longer_shown(relay, scraping):
    gone, kept, page = f"http://{address()}", f"http://{address()}", address()

    def config(*urls):
        extensions = {"status_page": {"endpoint": page}}
        return {**scraping(targets=[{"endpoint": url} for url in urls]), "extensions": extensions}

    def shown():
        status = json.loads(send_http(page, path="/api/status", method="GET").message)
        return {target["target"] for target in status["scrape_targets"]}

    daemon = relay(config(gone, kept))
    wait_until(lambda: shown() == {gone, kept})
    reload(daemon, config(kept))
    assert shown() == {kept} and up(daemon, gone) is None
    reload(daemon, config(gone, kept))
    wait_until(lambda: up(daemon, gone) == 0)
