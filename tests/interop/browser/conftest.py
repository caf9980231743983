"""One Chromium for all tests, and relays whose senders keep running."""

import pytest

from support import (
    encode,
    run,
    send_http,
)
from support.browser import Browser
from support.flame_graph import FIGURES, NAME
from support.page import Traffic


@pytest.fixture(scope="session")
def chromium():
    started = Browser()
    yield started
    started.driver.quit()


@pytest.fixture
def browser(relay, chromium):
    """It leaves the page before the daemon ends, and must have nothing to complain of."""
    chromium.screen()
    chromium.complaints()
    yield chromium
    complaints = chromium.complaints()
    chromium.driver.get("about:blank")
    assert complaints == []


@pytest.fixture
def traffic(relay):
    """`traffic(daemon, *requests)` keeps sending them until the test ends."""
    started = []

    def start(daemon, *requests):
        started.append(Traffic(daemon.http, *requests))
        return started[-1]

    yield start
    for one in started:
        one.stop()


@pytest.fixture
def live(relay, browser, traffic):
    """`live(*requests)` opens the page of a new relay, which keeps getting these requests."""

    def start(*requests, args=(), view=""):
        daemon = relay(args=args)
        for request in requests:
            assert send_http(daemon.http, request).ok
        sending = traffic(daemon, *requests)
        browser.driver.get(f"http://{daemon.status_page}/#{view}")
        browser.wait_text(FIGURES, "%")
        return daemon, sending

    return start


@pytest.fixture
def open_file(browser, tmp_path):
    def convert(request):
        (tmp_path / "recorded.otlp").write_bytes(encode(request))
        run("convert", tmp_path / "recorded.otlp", tmp_path / "g.html", "--to=html")
        browser.driver.get((tmp_path / "g.html").as_uri())
        browser.wait_text(NAME, "all")

    return convert
