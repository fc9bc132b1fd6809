"""The page, in a real browser."""

import shutil
from pathlib import Path

import pytest

import vtbench
from tests import choosing, make
from vtbench.reporting import episodes, thumbnails, writer

NAMES = ["<script>alert(1)", "a&b 'c"]
NAME = "<img src=x onerror=alert(2)> & {{ 1 }}"


@pytest.fixture(scope="module")
def browser():
    from playwright.sync_api import sync_playwright

    if not (chromium := shutil.which("chromium")):
        pytest.skip("chromium is not installed")
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=chromium)


@pytest.fixture
def visit(browser):
    """Opens a page, which must then neither fail nor ask for anything."""
    page, events = browser.new_page(viewport={"width": 1280, "height": 720}), []
    for event in ("console", "pageerror", "dialog"):
        page.on(event, lambda item: events.append(item))
    page.on("request", lambda request: request.url.startswith(("data:", "file:")) or events.append(request.url))

    def go(path="run/report/index.html", address=""):
        page.goto(Path(path).resolve().as_uri() + address)
        return page

    yield go
    page.close()
    assert events == []


def track(trackers, monkeypatch, names=NAMES):
    """`static`, and a sweep for the others. Without plots, which would take most of the time."""
    monkeypatch.setattr(writer, "plots", lambda *_: [])
    root = make.box_dataset(Path("data"), names, len(choosing.SCRIPT))
    shifts = "|".join(map(str, range(-30, trackers - 31))) if trackers > 2 else "-30"
    make.run([choosing.spec(f"shift={shifts}"), "static"], root, debug=True)


@pytest.mark.parametrize("trackers", [2, 6, 60])
def test_clicks_lead_from_the_main_table_to_a_failure(trackers, visit, monkeypatch):
    track(trackers, monkeypatch, NAMES if trackers < 60 else NAMES[:1])
    vtbench.report("run", name={NAME: "Choosing:shift=-30"})
    page = visit()
    assert page.locator("table.main tbody tr").count() == trackers
    assert NAME in page.inner_text("table.main")
    assert page.locator("table.main").bounding_box()["y"] < 250
    page.click("#overview .verdict a")
    page.click(f".heat a:text('{NAMES[0]}')")
    page.wait_for_selector("#detail .timeline")
    assert page.locator("#detail polyline").count() == min(trackers, 6)
    page.locator("#detail").get_by_label(NAME).check()
    page.locator(".lasting tr", has_text=NAME).get_by_text("0005 to 0007").click()

    page.wait_for_selector(".stage")
    assert page.inner_text("#detail h1").startswith(f"{NAME} on {NAMES[0]}")
    assert "a good candidate was there, and another was chosen" in page.inner_text("#detail .verdict")
    assert page.locator(".candidates .taken b").inner_text() == "candidate 2, chosen"
    assert page.locator(".candidates .mask").count() == 3
    assert page.locator(".memories b").all_inner_texts() == ["0001", "0004"]
    assert choosing.NOTE in page.inner_text(".noted")
    pictures = [page.get_attribute(".screen image", "href")]
    page.keyboard.press("ArrowRight")
    page.click("[aria-label='next frame']")
    assert page.locator(".memories b").all_inner_texts() == ["0001", "0006"]
    assert page.get_attribute(".screen image", "href") not in pictures

    boxes = page.locator(".screen .box")
    shown = boxes.count()
    page.locator("#detail").get_by_label(NAME).uncheck()
    assert boxes.count() == shown - 1
    if trackers > 2:
        page.click("#detail .toggles >> text=all")
        assert boxes.count() == trackers + 1
    assert page.evaluate("document.documentElement.scrollWidth <= innerWidth")
    page.go_back()
    page.wait_for_selector("#detail .timeline")


def test_tables_sort_and_the_page_without_frames_has_boxes_only(visit, monkeypatch):
    track(2, monkeypatch)
    vtbench.report("run", frames=False)
    text = Path("run/report/index.html").read_text()
    assert "data:image/jpeg" not in text
    assert '"outline":"M' not in text
    page = visit()
    for descending in (False, True):
        page.click("table.main th.number button")
        scores = [float(text) for text in page.locator("table.main td:nth-child(2)").all_inner_texts()]
        assert scores == sorted(scores, reverse=descending) != sorted(scores, reverse=not descending)
    visit(address="#d1-s1-f1").wait_for_selector(".stage")
    assert (page.locator("image").count(), page.locator(".screen .box").count()) == (0, 3)
    assert page.inner_text("#detail code").endswith("--sequence 'all/<script>alert(1)'")


@pytest.mark.parametrize(("module", "limit", "value"), [(thumbnails, "MAX_BYTES", 12_000), (episodes, "_BOXES", 16)])
def test_past_its_budget_the_page_lists_a_failure_and_says_how_to_see_it(module, limit, value, visit, monkeypatch):
    track(2, monkeypatch)
    monkeypatch.setattr(module, limit, value)
    vtbench.report("run")
    assert 0 < Path("run/report/index.html").read_text().count("data:image/jpeg") < 15
    page = visit(address="#d1-s2")
    page.locator(".lasting tr", has_not_text="pictures").locator("a").first.click()
    assert "vtbench explain RUN --tracker" in page.inner_text("#detail code")


def test_the_page_of_explain_opens_on_its_sequence(visit, monkeypatch):
    track(2, monkeypatch)
    vtbench.explain("run", tracker="static", sequence=NAMES[1], out="why.html")
    page = visit("why.html")
    assert (page.inner_text("#detail h1"), page.locator(".lasting tbody tr:visible").count()) == (NAMES[1], 1)
    page.click(".lane a")
    page.wait_for_selector(".screen image")
    assert page.locator(".candidates").count() == 0
