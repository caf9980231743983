"""`dns_sd_configs`. pytest does not collect this file by itself: test_discovery.py runs it in new
namespaces, where only the mock can answer."""

import pytest

from support import Answer, wait_until
from support.discovery import (
    CNAME,
    FAILING,
    SERVFAIL,
    encode_name,
    ip,
    only_name_server,
    series,
    srv,
    wait_up,
)
from support.pprof import build_pprof


@pytest.fixture(scope="module")
def names(tmp_path_factory):
    with only_name_server(tmp_path_factory.mktemp("dns")) as server:
        yield server.zone


@pytest.fixture
def start(names, relay):
    def started(name, **keys):
        source = {"names": [name], "refresh_interval": "100ms", **keys}
        keys = {"profiles": ["goroutines"], "collection_interval": "200ms"}
        config = {"receivers": {"pprof": {**keys, "dns_sd_configs": [source]}}}
        return relay(config, env={"NO_PROXY": "*"})

    return started


def test_srv_records_come_go_and_outlast_a_failure(names, start, http_sink):
    first, second = http_sink(), http_sink()
    first.answer = second.answer = Answer(body=build_pprof(["goroutine"], [("park", 1)]))
    one, two = (f"http://web.shop.test:{service.port}" for service in (first, second))
    names["web.shop.test"] = [ip("127.0.0.1")]
    names["_pprof._tcp.shop.test"] = [srv("web.shop.test", first.port), srv("", 1)]
    daemon = start("_pprof._tcp")
    wait_up(daemon, one)

    names["_pprof._tcp.shop.test"] = SERVFAIL
    daemon.wait_log(FAILING)
    first.wait(len(first.received) + 2)
    wait_up(daemon, one)

    names["_pprof._tcp.shop.test"] = [srv("web.shop.test", second.port)]
    wait_up(daemon, two)
    del names["_pprof._tcp.shop.test"]
    wait_up(daemon)
    assert daemon.log.count(FAILING) == 1


def test_an_alias_and_an_answer_too_long_for_a_datagram(names, start):
    hosts = [f"127.0.0.{n}" for n in range(1, 101)]
    names["many.test"] = [(CNAME, encode_name("many.test")), *map(ip, hosts), ip("::1")]
    daemon = start("many.test", type="A", port=6060)
    wait_until(lambda: set(series(daemon)) == {f"http://{host}:6060" for host in hosts})


def test_aaaa(names, start):
    names["six.test"] = [ip("::1"), ip("127.0.0.1")]
    daemon = start("six.test", type="AAAA", port=6060)
    wait_until(lambda: set(series(daemon)) == {"http://[::1]:6060"})
