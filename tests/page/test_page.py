"""The live page, in headless Chromium."""

import json
import os
import re

import pytest
from support.hosts import command
from support.servers import fetch, serving, wait_for
from support.tools import BUILD, missing, tool

pytestmark = pytest.mark.slow

MARKUP = "<img src=x onerror=\"document.title='run'\">&amp;</script>"


@pytest.fixture(scope="module")
def browser():
    try:
        from selenium import webdriver
        from selenium.webdriver.chrome.service import Service
    except ImportError:
        missing("python3-selenium")
    options = webdriver.ChromeOptions()
    options.binary_location = tool("chromium")
    flags = "headless disable-gpu disable-quic no-first-run disable-background-networking"
    flags += " disable-component-update disable-sync disable-dev-shm-usage window-size=1100,900"
    for flag in flags.split() + (["no-sandbox"] if os.geteuid() == 0 else []):
        options.add_argument(f"--{flag}")
    options.set_capability("goog:loggingPrefs", {"browser": "ALL"})
    with webdriver.Chrome(service=Service(tool("chromedriver")), options=options) as driver:
        yield driver


@pytest.fixture(scope="module")
def demo(tmp_path_factory):
    folder = tmp_path_factory.mktemp("data")
    (folder / "file").write_bytes(bytes(20 << 20))
    with command("demo", folder, "--slow", "compress") as process:
        yield process


def each(browser, selector, expression="node.textContent"):
    """In one step, since the page redraws itself each second."""
    script = f"return [...document.querySelectorAll(arguments[0])].map(node => {expression})"
    return browser.execute_script(script, selector)


def open_page(browser, url, verdict):
    browser.get("about:blank")
    browser.get_log("browser")
    browser.get(url)
    wait_for(lambda: each(browser, "#verdict")[0].startswith(verdict), verdict)


def test_shows_the_verdict_the_graph_and_live_plots(browser, demo):
    open_page(browser, demo.url, "Input-bound: compress is the slow op")
    assert each(browser, "#advice")[0].startswith("compress has 2 workers; with ")
    lefts = each(browser, ".op .name", "[node.getBoundingClientRect().left, node.textContent]")
    assert [name for _, name in sorted(lefts)] == ["read", "compress", "batch", "train"]
    assert each(browser, ".op.slow .name") == ["compress"]

    def fills():
        return each(browser, ".fill", "node.width.baseVal.value / 60")

    wait_for(lambda: fills()[2] > 0.8 and fills()[1] < 0.2, "a full queue, then an empty one")
    before = each(browser, ".curve", "node.getAttribute('d')")
    assert len(before) == 3
    wait_for(lambda: each(browser, ".curve", "node.getAttribute('d')") != before, "new points")

    loaded = browser.execute_script("return performance.getEntriesByType('resource')")
    assert {entry["name"] for entry in loaded} == {demo.url + "/diagnosis"}
    assert browser.get_log("browser") == []
    with fetch(demo.url) as response:
        assert "default-src 'none'" in response.headers["Content-Security-Policy"]


def luminance(color):
    """As WCAG defines it."""
    parts = [int(part) / 255 for part in re.findall(r"\d+", color)[:3]]
    linear = [p / 12.92 if p <= 0.04045 else ((p + 0.055) / 1.055) ** 2.4 for p in parts]
    return 0.2126 * linear[0] + 0.7152 * linear[1] + 0.0722 * linear[2]


@pytest.mark.parametrize("scheme", ["light", "dark"])
def test_is_readable_on_a_phone_in(browser, demo, scheme):
    features = [{"name": "prefers-color-scheme", "value": scheme}]
    browser.execute_cdp_cmd("Emulation.setEmulatedMedia", {"features": features})
    screen = {"width": 380, "height": 800, "deviceScaleFactor": 1, "mobile": False}
    browser.execute_cdp_cmd("Emulation.setDeviceMetricsOverride", screen)
    open_page(browser, demo.url, "Input-bound")
    (card,) = each(browser, "#finding", "getComputedStyle(node).backgroundColor")
    assert (luminance(card) > 0.5) == (scheme == "light")
    inks = each(browser, "h1, h2, p, th, td, button, a", "getComputedStyle(node).color")
    for ink in set(inks + each(browser, "text", "getComputedStyle(node).fill")):
        dark, light = sorted([luminance(ink), luminance(card)])
        assert (light + 0.05) / (dark + 0.05) >= 4.5, ink
    assert each(browser, "html", "node.scrollWidth <= node.clientWidth") == [True]
    browser.execute_cdp_cmd("Emulation.clearDeviceMetricsOverride", {})


def test_labels_stay_text_and_a_lost_endpoint_is_shown(browser):
    program = [BUILD / "bin" / "zip_job", MARKUP]
    environment = {**os.environ, "STALLMETER_LISTEN": "127.0.0.1:0", "RANK": "2"}
    with serving(program, env=environment) as job:
        open_page(browser, job.url, f"Input-bound: {MARKUP} is")
        assert each(browser, "#subject") == [f"iterator/{MARKUP}, rank 2"]
        boxes = each(browser, ".op .box", "JSON.stringify(node.getBoundingClientRect())")
        assert len({(box["x"], box["y"]) for box in map(json.loads, boxes)}) == 5
        assert len(each(browser, ".op.inline")) == 1

        each(browser, "button[value*='model/']", "node.click()")
        assert each(browser, "#subject") == [f"model/{MARKUP}, rank 2"]
        assert each(browser, "#pipeline", "node.hidden") == [True]
        assert each(browser, "img") == []
        assert browser.get_log("browser") == []
    wait_for(lambda: "does not answer" in each(browser, "#status")[0], "the notice")


def test_says_so_when_nothing_has_been_recorded(browser, tmp_path):
    with command("serve", "--store", tmp_path / "store") as sidecar:
        open_page(browser, sidecar.url, "Waiting for work")
        assert each(browser, "#status")[0].startswith("Live")
