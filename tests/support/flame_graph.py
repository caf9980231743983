"""A small profile, and what a user does with its flame graph in a browser."""

from selenium.webdriver import ActionChains

from support import (
    build,
    wait_until,
)

MARKUP = "</script><img src=x onerror=document.title='run'>"
ROW = 19  # Pixels.
NAME, FIGURES, MATCHES = ".flame-name", ".flame-figures", ".flame-matches"
SEARCH, NOTICE = "[name=search]", "#flame .notice"

# 100 in all. `parse` has 30 of its own and 40 with `read`, and `parseAll` calls itself.
SHOP = {
    "main;parse": 30,
    "main;parse;read": 10,
    "main;parseAll;parseAll": 15,
    "main;render;read": 25,
    "main;render;paint": 20,
}
SLOWER = {**SHOP, "main;parse": 130}


def profile(stacks=SHOP, service="shop", version="1.0", **options):
    """Each stack's weight is divided between two threads."""
    samples = [
        {"stack": stack.split(";")[::-1], "values": [part], "attributes": {"thread.name": thread}}
        for stack, weight in stacks.items()
        for thread, part in (("one", weight - 4), ("two", 4))
    ]
    resource = {"service.name": service, "service.version": version}
    return build(*samples, resource=resource, **options)


def move(browser, selector, share, y, actions=None):
    """Moves the pointer to a share of the element's width."""
    script = (
        "arguments[0].scrollIntoView({block: 'center'});return arguments[0].getBoundingClientRect()"
    )
    box = browser.run(script, browser.find(selector))
    actions = actions or ActionChains(browser.driver, duration=0)
    x = box["x"] + share * box["width"]
    actions.w3c_actions.pointer_action.move_to_location(int(x), int(box["y"] + y))
    return actions


def point(browser, share, depth):
    return move(browser, "canvas", share, (depth + 0.5) * ROW)


def wait_update(browser):
    """Until the graph has been drawn again, with more requests."""
    before = browser.run("return document.getElementById('pprof').href")
    wait_until(lambda: browser.run("return document.getElementById('pprof')?.href") != before)


def table(browser):
    """Each function, in the table's order, with the shares and changes in its cells."""
    rows = browser.run(
        "return [...document.querySelectorAll('.functions tbody tr')]"
        ".map(row => [...row.cells].map(cell => cell.textContent))"
    )
    return {
        name: [cell.split()[-1].replace(".00%", "%") for cell in cells] for name, *cells in rows
    }


def drawn(browser):
    """The total and the requests of one drawing, and the addresses of its two downloads."""
    figures, covered, *links = browser.run(
        "const find = (selector) => document.querySelector(selector);"
        "return [find(arguments[0]).textContent, find('#covered').textContent,"
        " find('#otlp').href, find('#pprof').href]",
        FIGURES,
    )
    total, requests = (int(text.split()[0].replace(",", "")) for text in (figures, covered))
    return total, requests, links


def wait_zoom(browser, zoomed=True):
    wait_until(lambda: browser.find("[name=reset]").is_enabled() == zoomed, "the zoom")


def press(browser, *keys):
    browser.find("canvas").send_keys(*keys)
    return browser.text(NAME)


def choose(browser, select, value):
    browser.find(f"{select} option[value='{value}']").click()


def pixel(browser, share, depth):
    script = (
        "const [canvas, share, y] = arguments;"
        "return [...canvas.getContext('2d').getImageData(canvas.width * share, y, 1, 1).data]"
    )
    return browser.run(script, browser.find("canvas"), share, depth * ROW + 2)
