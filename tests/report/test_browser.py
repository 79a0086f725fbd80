"""The page in headless Chromium."""

import csv
import json
import os
import shutil

import numpy as np
import pytest
from scipy import sparse

import graphfill as gf
from graphfill.report import Report
from graphfill.report.wording import percent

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
        page.wait_for_selector("body.ready")
        return page

    yield open_report
    page.close()
    assert not events


def downloaded(page, button):
    with page.expect_download() as download:
        page.click(button)
    return download.value.path().read_text(encoding="utf-8-sig")


def tiles(page):
    return sorted(map(int, page.locator(".tile").evaluate_all("all => all.map(x => x.dataset.cluster)")))


def cards(page):
    return sorted(map(int, page.locator(".card .chip").all_inner_texts()))


def lit(page):
    """The colour of each point on the map that is not faded, by its row."""
    pairs = "all => all.map(x => [Number(x.dataset.row), x.style.color])"
    return dict(page.locator("#points [data-row]:not(.faded)").evaluate_all(pairs))


def coloured_alike(page):
    colours = lit(page)
    return sorted(sorted(row for row in colours if colours[row] == own) for own in set(colours.values()))


@pytest.mark.parametrize("task", ["clustering", "imputation"])
def test_the_page_draws_its_plots_and_keeps_text_as_text(opened, request, markup, task):
    report = request.getfixturevalue(task)
    page = opened(report)
    for text in (report.findings["headline"], report.findings["verdict"]):
        box = page.get_by_text(text, exact=True).bounding_box()
        assert box["y"] + box["height"] < 720
    figures = page.locator("figure svg").all()
    assert len(figures) >= 3
    for figure in figures:
        assert figure.bounding_box()["height"] > 150
        assert figure.locator("path, use, rect, circle").count() >= 3
    assert (page.locator("img").count(), page.locator("script").count()) == (0, 2)
    assert markup in page.inner_text("#data")
    assert markup in page.inner_text("#run")
    assert "$\\a$<b>0 東" in page.inner_text("#held-out" if task == "imputation" else "#cards")
    assert page.locator("#points .ring").count() == (50 if task == "clustering" else 0)
    assert json.loads(downloaded(page, "#download")) == report.to_dict()
    for width in (1280, 390):
        page.set_viewport_size({"width": width, "height": 720})
        page.wait_for_timeout(50)
        assert page.evaluate("document.documentElement.scrollWidth") <= width


def test_a_point_tells_who_it_is(opened, clustering, markup):
    page, points = opened(clustering), clustering.map["points"]
    row = points["x"].index(0)
    page.locator(f"circle[data-row='{row}']").hover(force=True)
    lines = page.locator("#tip div").all_inner_texts()
    assert lines[0] == points["id"][row] == clustering.graph.ids[row]
    assert markup in lines[0]
    assert f"Cluster {clustering.model.labels_[row]} " in lines[-2]


def test_opening_a_cluster_shows_its_parts_in_every_view(opened, nested):
    page = opened(nested)
    assert tiles(page) == cards(page) == [0, 1]
    assert coloured_alike(page) == np.arange(240).reshape(2, -1).tolist()
    for opener in (".tile[data-cluster='1']", "[data-open='1']", ".card:nth-child(2) footer :first-child"):
        page.click(opener)
        assert tiles(page) == cards(page) == [3, 4, 5]
        assert coloured_alike(page) == np.arange(120, 240).reshape(3, -1).tolist()
        page.get_by_role("button", name="All clusters").click()
        assert tiles(page) == cards(page) == [0, 1]
    page.select_option("#level", "2")
    assert tiles(page) == cards(page) == list(range(6))
    assert page.inner_text("#tile-note") == "Wide gaps set off the coarser clusters."


def test_a_card_spells_years_and_close_numbers_and_marks_ignored_columns(opened, nested):
    page = opened(nested)
    rows = [x.split() for x in page.locator(".card").first.locator("tr").all_inner_texts()]
    lower, upper = nested.graph.table["born"][:120].quantile([0.25, 0.75])
    assert ["▼", "born", "middle", "half:", f"{lower:.0f}", "to", f"{upper:.0f}", "1964", "1994"] in rows
    assert ["▼", "latitude", "middle", "half:", "47.6", "47.6", "47.61"] in rows
    assert page.locator(".card tr:has(.tag)").first.inner_text().split()[1:] == [
        *("plan:", "freeignored", "100%", "0%")
    ]


def test_the_map_is_coloured_by_a_column_or_by_confidence(opened, nested):
    page, rows = opened(nested), np.arange(240)
    page.select_option("#colour", label="town")
    assert coloured_alike(page) == rows.reshape(6, -1).tolist()
    page.locator("#legend button", has_text="Lima").click()
    assert sorted(lit(page)) == list(range(80, 120))
    page.select_option("#colour", label="plan (ignored)")
    assert coloured_alike(page) == rows.reshape(2, -1).tolist()
    page.select_option("#colour", label="born")
    assert page.locator("#legend button").all_inner_texts()[:2] == ["under 1960", "1960 to 1970"]
    page.select_option("#colour", label="confidence")
    assert coloured_alike(page) == [rows[rows % 4 == 0].tolist(), rows[rows % 4 > 0].tolist()]


@pytest.mark.parametrize("typed", ["p130", "zoe130"])
def test_a_node_is_found_by_its_id_or_name(opened, nested, typed):
    page = opened(nested)
    page.fill("#find", "nobody")
    assert page.inner_text("#matches") == "Nothing on this page matches."
    page.fill("#find", typed)
    page.press("#find", "Enter")
    assert page.locator("#tip div").all_inner_texts()[:2] == ["p130", "Zoë130x"]
    assert cards(page) == [1]


def test_a_new_name_reaches_every_view_and_both_tables_as_text(opened, nested, markup):
    page, name = opened(nested), f"=SUM(1){markup}"
    page.get_by_role("button", name="Rename").first.click()
    page.keyboard.insert_text(name)
    page.keyboard.press("Enter")
    assert page.inner_text(".card h3") == page.inner_text("[data-name='0']") == name
    assert page.locator("img").count() == 0
    names = list(csv.DictReader(downloaded(page, "#download-names").splitlines()))
    assert names[0] == {"level": "1", "cluster": "0", "parent": "", "name": f"'{name}", "size": "120"}
    assert [(x["cluster"], x["parent"]) for x in names[2:]] == [(str(x), str(x // 3)) for x in range(6)]
    profiles = list(csv.DictReader(downloaded(page, "#download-profiles").splitlines()))
    assert {"'=1+1", 'Sale, "Old"'} <= {x["value"] for x in profiles}
    born = next(x for x in profiles if x["column"] == "born")
    assert (born["name"], born["measure"], born["inside"], born["outside"]) == (
        f"'{name}",
        "median",
        "1964",
        "1994",
    )


def test_any_of_ten_thousand_clusters_is_two_clicks_away(opened, given, no_tsne):
    rows = np.arange(30_000)
    graph = gf.Graph(sparse.eye_array(len(rows), k=1))
    page = opened(Report(given(graph, np.column_stack([rows // 300, rows // 3]), 1), graph))
    assert page.locator(".tile").count() == 10_000
    assert cards(page) == list(range(9))
    page.click("#more")
    assert cards(page) == list(range(33))
    page.locator(".tile").last.click()
    assert tiles(page) == list(range(9900, 10_000))
    page.click(".tile[data-cluster='9999']")
    assert cards(page) == [9999]
    assert downloaded(page, "#download-names").count("\n") == 1 + 10_100


def test_the_slider_shows_what_each_least_confidence_would_fill(opened, imputation, markup):
    page, steps = opened(imputation), imputation.model.thresholds_.set_index("column").loc[markup]
    for place in (0, 19):
        least, share, accuracy = steps.iloc[place]
        page.fill("#min-confidence", f"{least:g}")
        assert page.inner_text("#flag") == f"--min-confidence {least:g}"
        shown = page.locator("#confidence td").all_inner_texts()
        assert shown[:3] == [markup, percent(share), percent(accuracy) if share else "\N{EN DASH}"]


def test_several_tables_get_a_picture_and_a_profile_per_type(opened, shop, markup):
    page = opened(Report(gf.Clusterer(n_clusters=3).fit(shop), shop))
    boxes = {x.locator("b").inner_text(): x.bounding_box()["x"] for x in page.locator(".schema .type").all()}
    assert sorted(boxes, key=boxes.get)[1] == "orders"
    assert sorted(page.locator(".relation").all_inner_texts()) == ["buyer_id · 180", "shop_id · 144"]
    assert page.locator(".card").first.locator("summary b").all_inner_texts() == ["orders", "buyers", "shops"]
    assert f"shop: {markup}" in page.inner_text("#cards")
    assert page.locator("img").count() == 0
