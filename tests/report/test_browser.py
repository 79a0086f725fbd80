"""The page in headless Chromium."""

import json
import os
import shutil

import pytest

QUIET = ("gpu", "quic", "background-networking", "component-update", "sync")


@pytest.fixture(scope="module")
def browser():
    path = next(filter(None, map(shutil.which, ("chromium", "chromium-browser", "google-chrome"))), None)
    if path is None:
        (pytest.fail if os.environ.get("CI") else pytest.skip)("Chromium is not on PATH")
    from playwright.sync_api import sync_playwright

    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=path, args=[f"--disable-{x}" for x in QUIET])
        yield browser
        browser.close()


@pytest.fixture
def opened(browser, tmp_path):
    """Open a report, and fail afterwards if it complained, opened a dialog or asked for anything."""
    page, events = browser.new_page(viewport={"width": 1280, "height": 720}, offline=True), []
    path = tmp_path / "report.html"
    for event in ("console", "pageerror", "dialog"):
        page.on(event, lambda detail: events.append(detail))
    page.on("request", lambda request: request.url == path.as_uri() or events.append(request))

    def open_report(report):
        report.save(path)
        page.goto(path.as_uri())
        return page

    yield open_report
    page.close()
    assert not events


@pytest.mark.parametrize(("task", "n_figures"), [("clustering", 2), ("imputation", 5)])
def test_the_page_draws_its_plots_and_keeps_text_as_text(opened, request, markup, task, n_figures):
    report = request.getfixturevalue(task)
    page = opened(report)
    for text in (report.findings["headline"], report.findings["verdict"]):
        box = page.get_by_text(text, exact=True).bounding_box()
        assert box["y"] + box["height"] < 720
    figures = page.locator("figure svg").all()
    assert len(figures) == n_figures
    for figure in figures:
        assert figure.bounding_box()["height"] > 150
        assert figure.locator("path, use").count() > 10
    assert page.locator("#points circle[data-row]").count() == 150
    assert page.locator("#points .ring").count() == 50
    assert (page.locator("img").count(), page.locator("script").count()) == (0, 2)
    assert markup in page.inner_text("#data")
    assert markup in page.inner_text("#run")
    if task == "imputation":
        assert "$\\a$<b>0 東" in page.inner_text("#held-out")
    for width in (1280, 390):
        page.set_viewport_size({"width": width, "height": 720})
        assert page.evaluate("document.documentElement.scrollWidth") <= width


def test_hover_legend_and_download(opened, clustering, markup):
    page, points = opened(clustering), clustering.map["points"]
    row = points["x"].index(0)
    page.locator(f"circle[data-row='{row}']").hover(force=True)
    lines = page.locator("#tip div").all_inner_texts()
    assert lines[0] == points["id"][row] == clustering.graph.ids[row]
    assert markup in lines[0]
    assert f"Cluster {clustering.model.labels_[row]} " in lines[-2]
    page.get_by_role("button", name="Cluster 1").click()
    assert page.locator("#points g:not(.faded) circle").count() == (clustering.model.labels_ == 1).sum()
    with page.expect_download() as download:
        page.click("#download")
    assert json.loads(download.value.path().read_text(encoding="utf-8")) == clustering.to_dict()
