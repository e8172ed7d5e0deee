"""The page in Chromium, with the keyboard alone. Screenshots are left in each test's folder."""

import re
import shutil
import subprocess
import sys
from contextlib import ExitStack
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from matplotlib.image import imsave

from adjudge.review.server import Page

playwright = pytest.importorskip("playwright.sync_api")
expect = playwright.expect
expect.set_options(timeout=60_000)
BROWSER = next(filter(None, map(shutil.which, ["chromium", "chromium-browser"])), None)
LAPTOP, PHONE = {"width": 1280, "height": 720}, {"width": 360, "height": 700}
MARKUP = '<img src=x onerror="document.title=1"><script>document.title=1</script> &amp;'
pytestmark = pytest.mark.skipif(BROWSER is None, reason="no Chromium on PATH")


@pytest.fixture(scope="module")
def browser():
    with playwright.sync_playwright() as driver:
        yield driver.chromium.launch(executable_path=BROWSER, args=["--disable-gpu"])


@pytest.fixture
def tab(browser):
    with browser.new_context(viewport=LAPTOP) as context:
        page, errors, addresses = context.new_page(), [], []
        page.on("pageerror", lambda error: errors.append(error))
        page.on("request", lambda request: addresses.append(request.url))
        yield page
    assert not errors and all(url.startswith("http://127.0.0.1:") for url in addresses)


@pytest.fixture
def visit(tab, start):
    with ExitStack() as stack:

        def serve(images=None, **flags):
            tab.goto(stack.enter_context(Page(start(**flags), images).served()))
            expect(tab.locator("#question")).to_be_visible()

        yield serve


def press(tab, *keys):
    """Presses keys, of which the last one brings another item."""
    before = tab.inner_text("#item")
    for key in keys:
        tab.keyboard.press(key)
    tab.wait_for_selector(f'#item:not(:text-is("{before}")), #end:not([hidden])', state="attached")


def fits_both_widths(tab, name):
    for size in (PHONE, LAPTOP):
        tab.set_viewport_size(size)
        tab.screenshot(path=f"{name}-{size['width']}.png")
        assert tab.evaluate("document.documentElement.scrollWidth") <= size["width"]
        if box := tab.locator("#form").bounding_box():
            assert box["y"] > size["height"] / 3 and box["y"] + box["height"] <= size["height"] + 1


def labels():
    return pd.read_csv("gold.csv", dtype=str)["label"].tolist()


def test_the_command_survives_a_kill_and_runs_to_its_end(mail, tab):
    truth = mail(300, text=[f"{MARKUP} {row}" for row in range(300)])
    line = "review votes.csv --gold gold.csv --max-error 0.45 --learn 3 --no-browser"

    def run(stack):
        command = [sys.executable, "-m", "adjudge", *line.split()]
        server = stack.enter_context(subprocess.Popen(command, stdout=subprocess.PIPE, text=True))
        stack.callback(server.kill)
        tab.goto(next(text for text in server.stdout if text.startswith("Open")).split()[1])
        expect(tab.locator("#question")).to_be_visible()
        return server

    def answer():
        press(tab, truth[int(tab.inner_text("#item")[1:])][0])

    with ExitStack() as stack:
        run(stack)
        item = tab.inner_text("#item")
        assert tab.inner_text("#fields p") == f"{MARKUP} {item[1:]}" and tab.title() != "1"
        press(tab, "v")
        press(tab, "Backspace")
        assert tab.inner_text("#item") == item and labels() == []
        tab.keyboard.press("Tab")
        while not tab.locator("#annotator:focus").count():
            tab.keyboard.press("Tab")
        tab.keyboard.type("shift 1\n")
        for _ in range(9):
            answer()
        press(tab, "?")
        waiting = tab.inner_text("#item")
        expect(tab.locator("#figure")).to_have_text(re.compile("%"))
        fits_both_widths(tab, "audit")
    expect(tab.locator("main")).to_contain_text("Every answer is saved in gold.csv")
    gold = pd.read_csv("gold.csv")
    assert gold["label"].tolist() == [
        *(truth[int(i[1:])] for i in gold["item"][:9]),
        "<cannot tell>",
    ]
    assert set(gold["annotator"]) == {"shift 1"}

    with ExitStack() as stack:
        server = run(stack)
        assert tab.inner_text("#item") == waiting
        while tab.is_visible("#question"):
            answer()
        expect(tab.locator("#result")).to_contain_text("at most 45% of the")
        fits_both_widths(tab, "end")
        tab.keyboard.press("Tab")
        tab.keyboard.press("Enter")
        assert server.wait(60) == 0 and "labels.csv and report.html" in server.stdout.read()
    assert len(pd.read_csv("labels.csv")) == 300 and Path("report.html").exists()


def test_a_long_pair_stands_side_by_side(sim, tab, visit):
    table = {"item": range(80), "prompt": "Why is the sky blue?", "x": "new", "y": "old"}
    table |= {"response_a": "Air scatters short waves most.\n\n" * 60, "response_b": "w" * 900}
    pd.DataFrame(table | {"judge": sim.rng.choice(["a", "b", "tie"], 80)}).to_csv(
        "votes.csv", index=False
    )
    visit(versus=("x", "y"), sources=["judge"], show=["prompt", "response_a", "response_b"])
    left, right = (side.bounding_box() for side in tab.locator(".side").all())
    assert left["y"] == right["y"] and left["x"] + left["width"] < right["x"]
    tab.keyboard.press("PageDown")
    expect(tab.locator("h1")).not_to_be_in_viewport()
    for key in "atbaa":
        press(tab, key)
    assert labels() == ["a", "tie", "b", "a", "a"]
    expect(tab.locator("#table")).to_contain_text("new")
    fits_both_widths(tab, "pair")


def test_a_set_is_ticked_for_a_picture(sim, tab, visit, tmp_path):
    imsave("dots.png", sim.rng.random((300, 900)))
    votes = {judge: sim.rng.choice(["cat; dog", "cow", "dog"], 40) for judge in ("j1", "j2", "j3")}
    pd.DataFrame({"item": range(40), "photo": "dots.png", **votes}).to_csv("votes.csv", index=False)
    visit(tmp_path, loss="f1", show=["photo"], sources=list(votes))
    expect(tab.locator("#fields img")).to_have_js_property("naturalWidth", 900)
    for key in "1232":
        tab.keyboard.press(key)
    fits_both_widths(tab, "set")
    press(tab, "Enter")
    press(tab, "Enter")
    assert labels() == ["cat; dog", "[]"]


def test_a_number_is_typed(sim, tab, visit):
    table = {"item": range(40), "system": ["x", "y"] * 20, "judge": np.arange(40) * 2.5}
    pd.DataFrame(table).to_csv("votes.csv", index=False)
    visit(by=["system"], scale=(0, 100), sources=["judge"])
    tab.keyboard.type("120\n")
    expect(tab.locator("#refusal")).to_contain_text("not a number from 0 to 100")
    fits_both_widths(tab, "number")
    press(tab, "Backspace", "Enter")
    press(tab, "?")
    press(tab, "Control+z")
    press(tab, *"7.5", "Enter")
    assert labels() == ["12", "7.5"]
