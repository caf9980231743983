"""The flame graph, on the status page and as a file."""

import gzip
import re
import subprocess
from urllib.parse import urlsplit

import pytest
from selenium.webdriver import ActionChains, Keys

from support import (
    Answer,
    View,
    build,
    corpus,
    encode,
    run,
    send_http,
    wait_until,
)
from support.flame_graph import (
    FIGURES,
    MARKUP,
    MATCHES,
    NAME,
    NOTICE,
    SEARCH,
    SHOP,
    SLOWER,
    choose,
    drawn,
    move,
    pixel,
    point,
    press,
    profile,
    table,
    wait_update,
    wait_zoom,
)
from support.page import Page

pytestmark = pytest.mark.xdist_group("browser")  # One worker runs them all, in one browser.


@pytest.mark.parametrize("takes_pyroscope", ["true", "false"])
def test_the_first_command_on_the_empty_page_fills_it(relay, browser, takes_pyroscope):
    daemon = relay(args=["--set", f"receivers.otlp.pyroscope={takes_pyroscope}"])
    browser.driver.get(f"http://{daemon.status_page}/")
    browser.wait_text("#welcome", "No profile has arrived yet")
    welcome = browser.text("#welcome")
    assert "--watch" in welcome and "--scrape" in welcome and "Waiting" in browser.text("#state")
    assert (f"http://{daemon.http}\n" in welcome) == (takes_pyroscope == "true")
    subprocess.run(browser.text(".command code"), shell=True, check=True)
    browser.wait_text("#senders", "demo")
    browser.wait_text(FIGURES, "100 (100%)")
    assert browser.text("#welcome") == "" and browser.text("#state") == "Receiving"


def test_a_real_profile_can_be_zoomed_and_searched(browser, live):
    name = "async-profiler/4.5-javac-medium.pb"
    facts = corpus.entry(name)["facts"]
    [total] = facts["value_sums"].values()
    daemon, _ = live(profile())
    send_http(daemon.http, corpus.read(name), headers={"user-agent": "javac-agent/4.5"})
    browser.wait_text("#senders", "javac-agent/4.5")
    assert "locations were given a frame type" in browser.text("#senders")
    browser.find("[name=draw]:not([value=shop])").click()
    browser.wait_text(FIGURES, f"{total:,} (100%)")

    leaf, weight = facts["heaviest_leaves"]["top"][0]
    assert next(iter(table(browser))) == leaf and browser.text(".amount").strip() == f"{weight:,}"
    browser.find(SEARCH).send_keys(f"/^{leaf}$/")
    within = sum(s.weight for s in View(corpus.read(name)).samples if leaf in s.stack)
    browser.wait_text(MATCHES, f"Matched {within:,} (")
    assert browser.text(".functions tbody td:last-child").startswith(f"{within:,} ")

    point(browser, 0.9, 3).click().perform()
    wait_zoom(browser)
    assert browser.text(NAME) != "all"
    browser.find("[name=bottom-up]").click()
    assert press(browser, Keys.DOWN) == leaf
    assert browser.text(FIGURES).startswith(f"{weight:,} (")


def check_table_and_callers(browser):
    assert list(table(browser).items()) == [
        ("read", ["35%", "35%"]),
        ("parse", ["30%", "40%"]),
        ("paint", ["20%", "20%"]),
        ("parseAll", ["15%", "15%"]),
        ("main", ["0%", "100%"]),
        ("render", ["0%", "45%"]),
    ]
    browser.find("[name=sort][value=-total]").click()
    assert list(table(browser))[:3] == ["main", "render", "parse"]
    browser.find("[name=sort][value=name]").click()
    assert list(table(browser)) == sorted(table(browser))
    browser.find("[name=function][value=parse]").click()
    assert browser.text(MATCHES).endswith("(40%)")

    browser.find("[name=bottom-up]").click()
    assert press(browser, Keys.DOWN) == "parse" and "(40%)" in browser.text(FIGURES)
    assert press(browser, Keys.DOWN) == "main"
    browser.find("[name=function][value=parse]").click()
    assert press(browser, Keys.DOWN) == "read" and "(35%)" in browser.text(FIGURES)
    assert press(browser, Keys.DOWN) == "render" and "(25%)" in browser.text(FIGURES)
    assert press(browser, Keys.LEFT) == "parse" and "(10%)" in browser.text(FIGURES)


def test_the_page_and_the_file_have_the_table_and_the_callers(browser, live, open_file):
    live(profile())
    check_table_and_callers(browser)
    open_file(profile(time_unix_nano=1_592_222_400 * 10**9))
    assert "recorded.otlp" in browser.text("header") and "2020" in browser.text("header")
    check_table_and_callers(browser)


def test_the_address_holds_the_view(browser, live):
    live(profile(), profile(sample_type="waits/count"), profile(SLOWER, service="a&b"))
    browser.find("button[value=shop]").click()
    browser.wait_text("[name=type]", "waits")
    choose(browser, "[name=type]", "waits/count")
    wait_until(lambda: "waits" in browser.find("#pprof").get_attribute("href"))
    browser.find("#live").click()
    browser.find("#timeline .timeline-track").send_keys(Keys.RIGHT, Keys.SHIFT + Keys.RIGHT)
    wait_until(lambda: "&to=" in browser.find("#pprof").get_attribute("href"))
    browser.find(SEARCH).send_keys("paint")
    assert press(browser, Keys.DOWN, Keys.DOWN, Keys.ENTER) == "render"

    def view():
        controls = [browser.value(one) for one in ("[name=service]", "[name=type]", SEARCH)]
        texts = [browser.text(one) for one in (NAME, FIGURES, "#covered", "#timeline")]
        return [*controls, *texts, browser.find("#live").is_selected()]

    wait_until(
        lambda: f"to={browser.driver.current_url.split('&to=')[1][:13]}" in drawn(browser)[2][0]
    )
    seen, link = view(), browser.driver.current_url
    assert seen[:4] == ["shop", "waits/count", "paint", "render"]
    browser.driver.refresh()
    wait_until(lambda: view() == seen, "the view after a reload")
    choose(browser, "[name=service]", "a&b")
    wait_until(lambda: browser.value("[name=type]") == "samples/count")
    browser.driver.back()
    wait_until(lambda: view() == seen, "the view before")
    browser.driver.get("about:blank")
    browser.driver.back()
    wait_until(lambda: view() == seen, "the view after another page")
    browser.driver.get("about:blank")
    browser.driver.get(link)
    wait_until(lambda: view() == seen, "the view of a link")


def test_the_downloads_are_what_is_drawn_though_more_arrives(browser, live):
    # The store is full at 64 requests, so that each new one evicts one that was drawn.
    small = ["--set", "extensions.status_page.keep_mib=1"]
    daemon, _ = live(*[profile()] * 2, profile(sample_type="waits/count"), args=small)
    page = Page(daemon, daemon.status_page)
    for _ in range(64):
        page.send(profile())
    choose(browser, "[name=type]", "samples/count")
    wait_until(lambda: "samples" in drawn(browser)[2][0] and drawn(browser)[1] > 30)
    total, requests, links = drawn(browser)
    for _ in range(10):
        page.send(profile(SLOWER))
    otlp, pprof = (page.get("{0.path}?{0.query}".format(urlsplit(link))).body for link in links)
    folded = run("convert", "-", "-", "--to=folded", input=gzip.decompress(pprof), text=False)
    assert sum(int(line.split()[-1]) for line in folded.stdout.splitlines()) == total
    assert sum(sample.weight for sample in View(otlp).samples) == total == 100 * requests

    browser.find("#live").click()
    for _ in range(2):
        for _ in range(65):
            page.send(profile())
        page.stacks()  # Another viewer's graph needs the room.
    browser.wait_text("#problem", "may no longer be kept")


def test_an_update_takes_nothing_from_the_user(browser, live):
    _, sending = live(profile())
    browser.find(SEARCH).send_keys("read", Keys.ENTER)
    assert "(25%)" in browser.text(FIGURES)
    # A new sender comes first in the list, and the changing figures of the old one are selected.
    selected = browser.run(
        "document.querySelector('[name=draw]').focus();"
        "getSelection().selectAllChildren(document.querySelector('.sender-facts .end'));"
        "return String(getSelection())"
    )
    sending.requests = (profile(), profile(service="api"))
    browser.wait_text("#senders h3", "api")
    browser.wait_text("[name=service]", "api")
    assert browser.run("return String(getSelection())") == selected != ""
    assert browser.run("return document.activeElement.value") == "shop"
    assert browser.value("[name=service]") == "shop"
    assert browser.text(NAME) == "read" and "(25%)" in browser.text(FIGURES)

    browser.find(SEARCH).send_keys(Keys.ENTER)
    assert browser.text(NAME) == "read" and "(10%)" in browser.text(FIGURES)
    browser.find(SEARCH).send_keys(Keys.ESCAPE)
    assert (browser.text(NAME), browser.value(SEARCH)) == ("all", "")
    assert browser.run("return document.activeElement.name") == "search"

    # The function that has the focus rises to the top of the table.
    browser.run("document.querySelector('[name=function][value=paint]').focus()")
    sending.requests = (profile({"main;render;paint": 10**6}),)
    wait_until(lambda: next(iter(table(browser))) == "paint")
    assert browser.run("return document.activeElement.value") == "paint"


def test_the_latest_request_and_threads_keep_the_type_and_the_zoom(browser, live):
    waits = profile({"main;wait": 7}, sample_type="waits/count")
    _, sending = live(profile(), waits, view="type=samples/count&latest=true")
    assert press(browser, Keys.DOWN, Keys.DOWN, Keys.ENTER) == "render"
    browser.find("[name=threads]").click()
    assert browser.text(NAME) == "render" and browser.text(FIGURES).startswith("45 (45%)")
    assert press(browser, Keys.DOWN, Keys.RIGHT, Keys.ENTER) == "two"
    assert browser.text(FIGURES).startswith("8 (8%)")
    browser.find("[name=threads]").click()
    assert browser.text(NAME) == "render"

    sending.requests = (profile({"main;parse": 9}), waits)
    browser.wait_text(NOTICE, "lack the stack")
    sending.requests = (profile(), waits)
    browser.wait_text(NAME, "render")
    assert browser.value("[name=type]") == "samples/count" and browser.text(NOTICE) == ""


def test_the_graph_opens_with_cpu_time_and_does_not_add_up_snapshots(browser, live):
    heap = profile(sample_type="inuse_space/bytes")
    daemon, _ = live(heap)
    assert browser.text(FIGURES).startswith("100 B ") and "snapshot" in browser.text("#covered")
    for request in (profile(sample_type="cpu/nanoseconds"), heap):
        assert send_http(daemon.http, request).ok
    browser.driver.get(f"http://{daemon.status_page}/#service=shop")
    browser.wait_text(FIGURES, "100 ns ")


def test_a_range_is_selected_and_ranges_and_versions_are_compared(browser, live):
    _, sending = live(profile())
    wait_update(browser)
    sending.requests = (profile(SLOWER, version="2.0"),)
    browser.wait_text("#version", "2.0")
    choose(browser, "#compare", "versions")
    browser.wait_text("#covered", "against")
    assert next(iter(table(browser).items())) == ("parse", ["65%", "+35.00", "70%", "+30.00"])
    assert press(browser, Keys.DOWN, Keys.DOWN) == "parse"
    assert browser.text(FIGURES).startswith("40% → 70% (+30.00 points)")
    (red, _, blue, _), (less_red, _, more_blue, _) = pixel(browser, 0.5, 2), pixel(browser, 0.95, 2)
    assert red > blue and more_blue > less_red

    # The first bar has only the old version. The bars from `new` on have only the new one.
    new = browser.run(
        "return [...document.querySelectorAll('#timeline .timeline-track span')]"
        ".findLastIndex(bar => !bar.title.endsWith(': 0')) + 1"
    )
    choose(browser, "#compare", "ranges")
    browser.wait_text("#base-timeline", "Baseline")
    move(browser, "#base-timeline .timeline-track", 0.01, 20).click().perform()
    track = "#timeline .timeline-track"
    bars = browser.run("return arguments[0].children.length", browser.find(track))
    move(browser, track, (new + 0.5) / bars, 20).click_and_hold().perform()
    wait_update(browser)
    move(browser, track, 0.99, 20).release().perform()
    wait_until(lambda: table(browser).get("parse") == ["65%", "+35.00", "70%", "+30.00"])

    choose(browser, "#compare", "")
    wait_until(lambda: "against" not in browser.text("#covered"))
    move(browser, track, 0.01, 20).click().perform()
    wait_until(lambda: table(browser)["parse"] == ["30%", "40%"])


def test_versions_that_run_side_by_side_are_compared_by_number(browser, live):
    old = profile({"main;Shop$$Lambda$7.0x00007f01.run;parse": 10}, version="1.9")
    new = profile({"main;Shop$$Lambda$9.0x00007f02.run;parse": 10}, version="1.10")
    _, sending = live(new, old)
    sending.requests = (old,)
    choose(browser, "#compare", "versions")
    browser.wait_text("#covered", "against")
    assert (browser.value("#base-version"), browser.value("#version")) == ("1.9", "1.10")
    assert table(browser)["Shop$$Lambda.run"] == ["0%", "0", "100%", "0"]


def test_the_file_of_a_comparison_names_both_sides(browser, tmp_path):
    for name, stacks in (("old", SHOP), ("new", {"main;parse": 30, "main;fresh": 10})):
        (tmp_path / f"{name}.otlp").write_bytes(encode(profile(stacks)))
    run("diff", tmp_path / "old.otlp", tmp_path / "new.otlp", "--html", tmp_path / "d.html")
    browser.driver.get((tmp_path / "d.html").as_uri())
    browser.wait_text(NAME, "all")
    assert re.search(r"Baseline .*old\.otlp.*\n+New .*new\.otlp", browser.text("header"))
    changes = {name: cells[1] for name, cells in table(browser).items()}
    assert (changes["parse"], changes["fresh"]) == ("+45.00", "+25.00")
    assert changes["paint"] == "\N{MINUS SIGN}20.00"


def test_markup_from_a_peer_stays_text(browser, live, open_file, http_sink):
    request = build(
        {"stack": [MARKUP], "attributes": {"thread.name": MARKUP}},
        resource={"service.name": MARKUP, "service.version": MARKUP},
        sample_type=f"{MARKUP.replace('/', '')}/<img src=x>",
    )

    def check():
        assert press(browser, Keys.DOWN) == MARKUP == browser.value("[name=service]")
        assert list(table(browser)) == [MARKUP]
        assert browser.run("return document.querySelector('main img')") is None
        assert browser.driver.title != "run"

    sink = http_sink()
    sink.answer = Answer(400, MARKUP)
    daemon, _ = live(request, args=["--to", sink.url])
    send_http(daemon.http, request, headers={"user-agent": MARKUP})
    send_http(daemon.http, b"junk", headers={"content-encoding": MARKUP})
    assert MARKUP in browser.text("#senders")
    browser.wait_text("#exporters", "<img src=x")
    browser.wait_text("#refused", "unsupported")
    check()
    open_file(request)
    check()


def test_the_graph_works_by_keyboard_by_thread_and_in_the_dark(browser, open_file):
    def sample(thread, milliseconds, *stack):
        attributes = {"thread.name": thread}
        return {"stack": stack, "values": [milliseconds * 10**6], "attributes": attributes}

    kernel = {"name": "read", "attributes": {"profile.frame.type": "kernel"}}
    unnamed = {"mapping": "/lib/libz.so.1", "address": 0x2A}
    open_file(
        build(
            sample("one", 1500, kernel, "main"),
            sample("two", 250, unnamed, "main"),
            sample("two", 250, kernel, "main"),
            sample("two", -5, "freed"),
            sample_type="cpu/nanoseconds",
        )
    )
    assert browser.text(FIGURES).startswith("2 s (100%)")
    assert "1 stack of negative weight" in browser.text(NOTICE)
    assert press(browser, Keys.DOWN, Keys.DOWN) == "read"
    assert browser.text(FIGURES) == "1.75 s (87.5%) · self 1.75 s (87.5%) · kernel"
    assert press(browser, Keys.LEFT) == "libz.so.1+0x2a"
    native, light = pixel(browser, 0.06, 2), pixel(browser, 0.9, 2)
    assert native != light
    press(browser, Keys.ENTER)
    wait_zoom(browser)
    wait_until(lambda: pixel(browser, 0.9, 2) == native, "the end of the zoom")
    assert press(browser, Keys.ESCAPE) == "all"
    wait_zoom(browser, False)
    browser.screen(dark=True)
    wait_until(lambda: sum(pixel(browser, 0.9, 2)) < sum(light) - 200, "darker frames")

    browser.find("[name=threads]").click()
    assert press(browser, Keys.DOWN, Keys.RIGHT) == "two"
    assert browser.text(FIGURES).startswith("500 ms (25%)")
    press(browser, "/")
    ActionChains(browser.driver).send_keys("READ", Keys.ENTER, Keys.ENTER).perform()
    assert browser.text(MATCHES) == "Matched 1.75 s (87.5%)"
    assert browser.text(FIGURES).startswith("250 ms")
    browser.find(SEARCH).send_keys(Keys.BACKSPACE * 4, "/(/")
    assert browser.text(MATCHES) == "Not a valid pattern"
