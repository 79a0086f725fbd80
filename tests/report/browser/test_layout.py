"""Both pages on a desktop, on a phone and on paper."""

import base64
import json
import os
import re
import shutil
import subprocess
from itertools import combinations
from pathlib import Path
from xml.etree import ElementTree

import numpy as np
import pandas as pd
import pytest
from selenium.webdriver.common.print_page_options import PrintOptions

import graphfill as gf
from graphfill.report import Report

LAYOUT_FAULTS = Path(__file__).with_name("layout_faults.js").read_text(encoding="utf-8")
POINTS_AN_INCH = 72
CENTIMETRES_AN_INCH = 2.54
PARENTS = ("Warehouse", "SalesTerritory", "DeliveryCompany", "PaymentProcessor", "seasonal_campaign_calendar")


@pytest.fixture(scope="module")
def long_names():
    """Six tables, with long names and levels, negative numbers and gaps."""
    rng = np.random.default_rng(0)
    group = np.arange(300) // 50
    composers = np.array(
        [f"Wolfgang Amadeus {own}/Leopold Mozart/Michael Haydn and others" for own in "ABCDEF"]
    )
    orders = pd.DataFrame(
        {
            "order_id": np.arange(300),
            "Composer": composers[np.where(rng.random(300) < 0.8, group, rng.integers(6, size=300))],
            "net_migration_rate_per_thousand_residents": rng.normal(12_000 * group - 40_000, 9000).round(1),
            "Milliseconds": rng.lognormal(8 + group).round(1),
        }
    )
    for column in orders.columns[1:]:
        orders.loc[rng.random(300) < 0.2, column] = None
    tables = {"orders": orders}
    for name in PARENTS:
        orders[f"{name}_id"] = group
        tables[name] = pd.DataFrame({f"{name}_id": np.arange(6)})
    return gf.Graph.from_tables(tables, key=[f"orders.{name}_id={name}.{name}_id" for name in PARENTS])


@pytest.fixture(scope="module", params=[gf.Clusterer, gf.Imputer])
def crowded(request, long_names):
    return Report(request.param().fit(long_names), long_names)


@pytest.mark.parametrize("task", ["clustering", "imputation"])
def test_the_page_draws_its_plots_and_keeps_text_as_text(opened, request, markup, task):
    report = request.getfixturevalue(task)
    page = opened(report)
    assert page.texts("h1, .verdict") == [report.findings["headline"], report.findings["verdict"]]
    assert page.each(".verdict", "element.getBoundingClientRect().bottom")[0] < 720
    heights = page.each("figure > svg", "element.getBoundingClientRect().height")
    assert len(heights) >= 2
    assert min(heights) > 150
    assert not page.all("img")
    assert len(page.all("script")) == 2
    assert markup in page.text("#data-columns")
    assert markup in page.text("#run")
    assert "$\\a$<b>0 東" in page.text("#held-out" if task == "imputation" else "#cards")
    assert json.loads(page.download("#download", "report.json")) == report.to_dict()
    page.resize(390)
    assert page.run(LAYOUT_FAULTS) == []


def test_no_word_overlaps_is_cut_off_or_breaks_on_any_screen(opened, crowded):
    page = opened(crowded)
    page.run("document.querySelectorAll('details').forEach((details) => { details.open = true; })")
    for width in (1280, 840, 390):
        page.resize(width)
        assert page.run(LAYOUT_FAULTS) == []
        assert sorted(page.texts(".schema .type b")) == sorted([*PARENTS, "orders"])


def test_the_search_for_faults_finds_each_kind(opened, nested):
    page = opened(nested)
    page.run(
        """document.querySelector("main").insertAdjacentHTML("afterbegin", `
        <p style="width: 20px">Composer</p>
        <p style="width: 60px; overflow: auto; white-space: nowrap">-12 to 13000</p>
        <p>Mozart <b style="margin-left: -30px">Haydn</b></p>`)"""
    )
    assert sorted(page.run(LAYOUT_FAULTS)) == [
        "broken: Composer",
        "cut off: 13000",
        "overlap: Mozart and Haydn",
    ]


def printed_words(page, path):
    """For each sheet, its width and a frame of its words with their boxes, in points."""
    if not shutil.which("pdftotext"):
        stop = pytest.fail if os.environ.get("CI") else pytest.skip
        stop("Poppler's pdftotext is not on PATH")
    options = PrintOptions()
    options.shrink_to_fit = False
    for side in ("left", "right", "top", "bottom"):
        setattr(options, f"margin_{side}", CENTIMETRES_AN_INCH)
    path.write_bytes(base64.b64decode(page.driver.print_page(options)))
    listing = subprocess.run(["pdftotext", "-bbox", path, "-"], capture_output=True, check=True).stdout
    for sheet in ElementTree.fromstring(listing).findall(".//{*}page"):
        words = pd.DataFrame([word.attrib for word in sheet], columns=["xMin", "xMax", "yMin", "yMax"])
        yield float(sheet.get("width")), words.astype(float).assign(text=[word.text for word in sheet])


def overlap(one, other):
    """A word's box is taller than its letters, so only the middle half counts."""
    across = min(one.xMax, other.xMax) - max(one.xMin, other.xMin)
    down = min(one.yMax, other.yMax) - max(one.yMin, other.yMin)
    return across > 1 and down > (one.yMax - one.yMin + other.yMax - other.yMin) / 4


def test_nothing_overlaps_or_is_lost_on_paper_with_margins_of_an_inch(opened, crowded, tmp_path):
    page = opened(crowded)
    printed = ""
    for width, words in printed_words(page, tmp_path / "report.pdf"):
        outside = words[(words.xMin < POINTS_AN_INCH - 1) | (words.xMax > width - POINTS_AN_INCH + 1)]
        assert list(outside.text) == []
        pairs = combinations(words.itertuples(), 2)
        assert [(one.text, other.text) for one, other in pairs if overlap(one, other)] == []
        printed += " ".join(words.text) + " "
    printed = printed.replace("ﬁ", "fi").replace("ﬂ", "fl")
    for name in PARENTS:
        assert f"{name} 6 rows" in printed
    for figure in page.texts("td.n"):
        assert figure in printed
    for word in re.findall(r"(?<!\S)[\w.-]{1,16}(?!\S)", " ".join(page.texts("td, .card h3"))):
        assert word in printed
