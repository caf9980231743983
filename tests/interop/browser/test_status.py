"""What the status page says of senders, exporters and faults."""

import gzip
import json
import signal
from contextlib import suppress

import pytest

from support import (
    DATA,
    Answer,
    address,
    send_http,
    wait_until,
)
from support.flame_graph import (
    FIGURES,
    profile,
    table,
)
from support.setups import field
from support.watching import QUICK, put

pytestmark = pytest.mark.xdist_group("browser")  # One worker runs them all, in one browser.


def test_trouble_says_who_and_why_and_comes_first_on_a_phone(browser, live, http_sink, tmp_path):
    target, sink, watched = address(), http_sink(), tmp_path / "watched"
    rejection = field(1, b"\x08\x01" + field(2, b"no such tenant"))
    sink.answer = Answer(body=rejection, headers={"content-type": "application/x-protobuf"})
    watched.mkdir()
    (watched / "broken.pprof").write_bytes(gzip.compress(b"\xff" * 50))
    args = ["--to", f"grpc://{address()}", "--to", sink.url, "--scrape", f"http://{target}"]
    args += ["--watch", watched, "--set", "receivers.files.settle_time=10ms"]
    name = "com.example." * 20 + "Parser.parse"
    browser.screen(360, 740)
    daemon, _ = live(profile({name: 9}, service="long" * 60), args=args)
    assert send_http(daemon.http, b"junk").status == 400

    for trouble in ("exporter is failing", "backend rejects", "1 target down", "refused"):
        browser.wait_text("#state", trouble)
    assert "Receiving" not in browser.text("#state")
    exporters, targets = browser.text("#exporters"), browser.text("#targets")
    assert "Connection refused" in exporters and "no such tenant" in exporters
    assert "Delivering" not in exporters and "rejected by the backend" in exporters
    assert all(part in targets for part in (target, "Down", "Connection refused", "since"))
    browser.wait_text("#refused", "broken.pprof")
    browser.wait_text("#refused", "is truncated")
    assert all(part in browser.text("#refused") for part in ("127.0.0.1", "malformed", "s ago"))

    tops = [browser.find(one).rect["y"] for one in ("#refused", "#exporters", "#targets")]
    assert max(tops) < browser.find("#senders").rect["y"]
    assert browser.run("return document.documentElement.scrollWidth") <= 360
    text, cell = browser.find(".functions bdi").rect, browser.find(".functions td").rect
    assert text["x"] < cell["x"] < text["x"] + text["width"] <= cell["x"] + cell["width"]
    browser.driver.get("about:blank")
    daemon.kill()


def open_configured(relay, browser, config):
    page = address()
    daemon = relay({**config, "extensions": {"status_page": {"endpoint": page}}})
    browser.driver.get(f"http://{page}/")
    return daemon


def test_each_folder_and_target_is_a_sender_and_aggregate_shows_its_saving(
    relay, browser, traffic, http_sink, tmp_path
):
    targets, folder = [http_sink(), http_sink()], tmp_path / "watched"
    for target in targets:
        target.answer = Answer(body=(DATA / "go-cpu.pprof").read_bytes())
    (tmp_path / "targets.json").write_text(json.dumps([{"targets": [t.url for t in targets]}]))
    folder.mkdir()
    for number in range(3):
        put(folder / f"{number}.otlp", number)
    found = [{"files": [str(tmp_path / "targets.json")]}]
    receivers = {
        "otlp": {},
        "files": {"include": [str(folder)], **QUICK},
        "pprof": {"file_sd_configs": found, "profiles": ["goroutines"]},
    }
    config = {"receivers": receivers, "processors": {"aggregate": {"window": "1s"}}}
    traffic(open_configured(relay, browser, config), *[profile()] * 4)

    for source in ("3 requests", *(f"{target.url} · scrape" for target in targets), "shop"):
        browser.wait_text("#senders", source)
    assert browser.text("#senders").count(f"{folder} · file") == 1
    assert browser.find("#senders-title").get_attribute("data-count") == "4"
    assert browser.text("#targets").count("Up") == 2 and browser.text("#state") == "Receiving"
    wait_until(lambda: 20 < float(browser.text("#saving strong").rstrip("%") or 0) < 100)


def test_faults_are_shown_and_what_a_full_queue_refuses_is_no_throughput(
    relay, browser, traffic, authority, tmp_path
):
    targets, folder, broker = tmp_path / "targets.json", tmp_path / "watched", address()
    targets.write_text("[")
    secure = {"endpoint": address(), "tls": authority.issue()._asdict()}
    receivers = {
        "otlp": {},
        "otlp/tls": {"protocols": {"http": secure}},
        "files": {"include": [str(folder)], **QUICK},
        "pprof": {"file_sd_configs": [{"files": [str(targets)]}]},
        "kafka": {"brokers": [broker]},
    }
    exporters = {"nop": {}, "kafka": {"brokers": [broker], "sending_queue": {"queue_size": 2}}}
    daemon = open_configured(relay, browser, {"receivers": receivers, "exporters": exporters})
    traffic(daemon, profile())
    with suppress(OSError):
        send_http(secure["endpoint"], profile())
    daemon.configure("receivers: [")
    daemon.signal(signal.SIGHUP)

    for cause in ("Connection refused", str(targets), f"cannot list {folder}", "not speak TLS"):
        browser.wait_text("#faults", cause)
    for summary in ("A receiver is failing", "The reload failed", "TLS handshakes failed"):
        browser.wait_text("#state", summary)
    browser.wait_text("#refused", "times since")
    browser.wait_text("#throughput .tile", "\n2 in all")
    browser.wait_text(FIGURES, "200 (100%)")
    assert browser.text("#exporters h3") == "kafka"

    folder.mkdir()
    targets.write_text("[]")
    wait_until(lambda: str(tmp_path) not in browser.text("#faults"))
    browser.driver.get("about:blank")
    daemon.kill()


def test_an_exporter_that_drops_is_not_shown_as_delivering(browser, live, http_sink):
    sink = http_sink()
    sink.script(Answer(400, "not this one"))
    live(profile(), args=["--to", sink.url])
    browser.wait_text("#state", "Data was dropped")
    assert "Dropping" in browser.text("#exporters") and "10 dropped" in browser.text("#exporters")


def test_a_frozen_relay_and_a_restart_are_shown(browser, live):
    daemon, sending = live(profile())
    browser.find("#live").click()
    browser.run("getSelection().selectAllChildren(document.body)")
    daemon.signal(signal.SIGSTOP)
    try:
        browser.wait_text("#state", "does not answer")
    finally:
        daemon.kill()
    sending.requests = (profile({"main;other": 5}),)
    daemon.start()
    browser.run("getSelection().removeAllRanges()")
    browser.wait_text("#problem", "has restarted")
    assert table(browser) == {} and browser.text("#downloads") == ""
    browser.find("#live").click()
    wait_until(lambda: set(table(browser)) == {"main", "other"})
    assert all("/api/" in complaint for complaint in browser.complaints())
