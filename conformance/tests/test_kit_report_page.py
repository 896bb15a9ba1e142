"""The merged page, in a real browser."""

import shutil

import pytest
from faulty_adapters import MARKUP
from made_up_reports import measurement, result, saved_report

from feedline_conformance.cli import main

playwright = pytest.importorskip("playwright.sync_api", reason="needs Playwright: tox -e browser")
BROWSER = next(
    filter(None, map(shutil.which, ("chromium", "chromium-browser", "google-chrome"))), 0
)
pytestmark = pytest.mark.skipif(not BROWSER, reason="no Chromium or Chrome on PATH")


@pytest.fixture(scope="module")
def address(tmp_path_factory):
    root = tmp_path_factory.mktemp("page")
    good = saved_report(
        root / "good",
        "good 1.0",
        result("map.first", rule="Rows keep their order"),
        result("map.second"),
        result("faults.third"),
        result("benchmark.short", rows_per_second=4000.0),
        result("benchmark.queue", measurement=measurement(rate=800.0, stall=0.1)),
    )
    bad = saved_report(
        root / "bad",
        MARKUP,
        result("map.first", "failed", reason=MARKUP, details=f"a log: {MARKUP}" * 50),
        result("map.second", "known failure", reason="It is listed"),
        result(f"faults.{MARKUP}", "unsupported", rule=MARKUP, reason=MARKUP),
        result("benchmark.short", rows_per_second=1000.0),
        result("benchmark.queue", measurement=measurement(None, None, False, 400.0, stall=0.8)),
    )
    assert main(["report", str(good), str(bad), "-o", str(root / "all.html")]) == 0
    return (root / "all.html").as_uri()


@pytest.fixture(scope="module")
def browser():
    with playwright.sync_playwright() as driver:
        offline = ["--host-resolver-rules=MAP * ~NOTFOUND"]
        yield driver.chromium.launch(executable_path=BROWSER, args=offline)


@pytest.fixture
def page(browser, address):
    with browser.new_page() as page:
        requests, complaints = [], []
        page.on("request", lambda request: requests.append(request.url))
        page.on("console", lambda message: complaints.append(message.text))
        page.on("pageerror", complaints.append)
        page.goto(address)
        yield page
    assert (requests, complaints) == ([address], [])


def shown_ids(page):
    return page.locator("tr.scenario:visible code").all_inner_texts()


def width_ratio(chart):
    first, second = (bar.bounding_box()["width"] for bar in chart.locator(".track i").all())
    return first / second


def test_the_matrix_has_a_cell_for_each_engine_and_scenario(page):
    assert page.locator(".matrix thead th").all_inner_texts() == ["Scenario", "good 1.0", MARKUP]
    assert page.locator("tr.scenario td").all_inner_texts()[:8] == [
        *("passed", "failed"),
        *("passed", "known failure"),
        *("passed", "not run"),
        *("not run", "unsupported"),
    ]
    assert page.locator(".verdict").all_text_contents() == ["Pass", "Fail"]


def test_an_engines_text_stays_text(page):
    assert page.locator("img").count() == 0
    assert page.title() == f"Conformance of good 1.0, {MARKUP}"
    assert page.locator(".finding.failed .reason").text_content() == MARKUP
    assert page.locator(".pill.unsupported").get_attribute("title") == MARKUP


def test_the_filters_narrow_the_matrix(page):
    page.fill("#search", "their ORDER")
    assert shown_ids(page) == ["map.first"]
    page.fill("#search", "test_faults_third")
    assert shown_ids(page) == ["faults.third"]
    page.fill("#search", "")
    page.select_option("#outcome", "known-failure")
    assert (shown_ids(page), page.inner_text("#shown")) == (["map.second"], "1 of 6")


@pytest.mark.parametrize("kind", ["failed", "known-failure"])
def test_a_cell_opens_its_details(page, kind):
    details = page.locator(f".finding.{kind} dl")
    assert not details.is_visible()
    page.click(f"a.pill.{kind}")
    playwright.expect(details).to_be_in_viewport()


def test_bars_are_in_proportion_to_their_figures(page):
    short, queue = page.locator("figure:visible").all()
    assert width_ratio(short) == pytest.approx(4, rel=0.02)
    assert width_ratio(queue) == pytest.approx(2, rel=0.02)
    page.get_by_text("Stall share").click()
    assert width_ratio(queue) == pytest.approx(1 / 8, rel=0.02)
    assert "through its iterator" in page.inner_text(".legend")


def test_a_phone_needs_no_sideways_scrolling(page):
    page.set_viewport_size({"width": 375, "height": 700})
    page.click("a.pill.failed")
    assert page.evaluate("document.documentElement.scrollWidth") <= 375


def test_the_page_reads_without_scripts(browser, address):
    with browser.new_page(java_script_enabled=False) as page:
        page.goto(address)
        assert len(shown_ids(page)) == 6
        assert page.locator("figure:visible").count() == 2
