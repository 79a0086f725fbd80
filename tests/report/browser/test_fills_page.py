"""The fills page, against the tables that the same model writes."""

import sqlite3
from contextlib import closing
from copy import copy

import pytest
from selenium.webdriver import Keys

import graphfill as gf
from graphfill.report import Report


def section_of(report, name):
    names = [column["name"] for column in report.results["columns"]]
    return f"#column-{names.index(name)}"


def as_share(text):
    return float(text.strip("<>%")) / 100


def test_the_first_screen_counts_every_column_as_the_output_does(opened, members, members_table):
    page = opened(members)
    gaps = members_table.isna().sum()
    gaps = gaps[gaps > 0].sort_values(ascending=False)
    blank = members.model.transform(members.graph).isna().sum()
    assert len(gaps) == 16
    assert page.texts(".overview th[scope='row']") == list(gaps.index)
    assert page.texts(".overview [data-label='blank']") == [str(blank[name]) for name in gaps.index]
    assert page.texts(".overview [data-label='filled']") == [
        str(gaps[name] - blank[name]) for name in gaps.index
    ]

    reasons = page.each(
        ".overview tbody", "[...element.querySelectorAll('.why')].map((row) => row.innerText)"
    )
    for name, own in zip(gaps.index, reasons, strict=True):
        assert sum(int(reason.split()[0]) for reason in own) == blank[name]
    assert "less than 60% likely" in page.text(".overview .why")


def test_only_what_was_written_is_judged(opened, members):
    page = opened(members)
    assert page.texts(".overview tbody:has(.badge) th") == ["plan", "churned", "spend"]
    assert "noise" not in page.text(".checks")
    cases = members.model.held_out_.query("column == 'plan' and probability >= 0.6")
    accuracy = cases["weight"][cases["predicted"] == cases["actual"]].sum() / cases["weight"].sum()
    assert page.text(".overview td.tight") == f"{accuracy:.2f} accuracy"


def test_the_bars_are_grouped_by_the_fill_and_add_up_to_the_score(opened, members):
    page = opened(members)
    section = section_of(members, "plan")
    *bars, total = [row.split() for row in page.texts(f"{section} .by-fill tbody tr")]
    score = float(page.text(f"{section} .score"))
    assert as_share(total[-1]) == pytest.approx(score, abs=0.011)
    assert sum(as_share(share) * as_share(right) for _, share, right in bars) == pytest.approx(
        score, abs=0.02
    )
    cases = members.model.held_out_.query("column == 'plan' and written")
    assert f"on {len(cases):,} held-out cases" in page.text(section)
    for fill, _, right in bars:
        own = cases[cases["predicted"] == fill]
        precision = own["weight"][own["actual"] == fill].sum() / own["weight"].sum()
        assert as_share(right) == pytest.approx(precision, abs=0.01)


def test_the_slider_opens_at_the_run_and_foretells_a_rerun(opened, members):
    def filled_at(threshold):
        model = copy(members.model).set_params(min_confidence=threshold)
        return 400 - model.transform(members.graph)["plan"].isna().sum()

    def ring_place():
        return page.each("#ring-0 circle", "Number(element.getAttribute('cx'))")[0]

    page = opened(members)
    assert page.text(".slider") == "--min-confidence 0.6 this run"
    assert page.text("#confidence .filled") == f"{filled_at(0.6)} of 400"
    assert as_share(page.text("#confidence .right")) == pytest.approx(float(page.text(".score")), abs=0.011)
    at_run = ring_place()

    page.focus("#min-confidence")
    page.press(*[Keys.ARROW_RIGHT] * 15)
    assert page.text(".slider") == "--min-confidence 0.75"
    assert page.text("#confidence .filled") == f"{filled_at(0.75)} of 400"
    assert ring_place() < at_run
    page.press(Keys.HOME)
    assert page.texts("#confidence .filled, #confidence .share")[:2] == ["400 of 400", "100%"]
    assert ring_place() > at_run


def test_a_column_whose_probabilities_are_off_is_named(opened, members, monkeypatch):
    cases = members.model.held_out_
    cases.loc[cases["column"] == "plan", "probability"] = (
        cases["right"][cases["column"] == "plan"].mean() + 0.35
    )
    monkeypatch.setattr(gf.Imputer, "held_out_", cases)
    page = opened(Report(members.model, members.graph))
    (check,) = [text for text in page.texts(".checks li") if "probabilities" in text]
    assert "Some probabilities are off" in check
    assert check.endswith("points for plan.")
    assert page.texts("#calibration table:first-child tbody th") == ["plan", "churned"]


def test_a_rare_label_shows_its_ranking(opened, members, members_table):
    page = opened(members)
    section = section_of(members, "churned")
    assert f"AUC {members.model.verdicts_.loc['churned', 'auc']:.2f}" in page.text(f"{section} .ranking")
    lifts = [float(text[:-1]) for text in page.texts(f"{section} .gains td:nth-child(3)")]
    assert lifts[0] > 3 > lifts[-1] > 1
    chances = members.model.probabilities(members.graph, "churned")["yes"]
    likeliest = chances[members_table["churned"].isna().to_numpy()].nlargest(5)
    assert page.texts(f"{section} .likeliest td:first-child") == list(likeliest.index)


def test_some_fills_are_shown_with_their_reasons(opened, members):
    page = opened(members)
    cells = members.model.fill(members.graph).cells().set_index(["column", "key"])
    rows = page.each(
        f"{section_of(members, 'spend')} .examples tbody tr",
        "[...element.cells].map((cell) => cell.innerText)",
    )
    assert len(rows) == 5
    for key, value, interval, reasons in rows:
        cell = cells.loc["spend", key]
        assert float(value) == pytest.approx(cell["value"])
        assert [float(end) for end in interval.split(" to ")] == pytest.approx(
            [cell["low"], cell["high"]], abs=0.01
        )
        assert reasons == cell["reasons"]
        assert "income" in reasons


def test_a_database_is_named_and_has_tables_and_rows(opened, shop, tmp_path):
    path = tmp_path / "shop.sqlite"
    with closing(sqlite3.connect(path)) as database:
        for name, table in shop.table.items():
            table.to_sql(name, database, index=False)
    graph = gf.read(path)
    page = opened(Report(gf.Imputer().fit(graph), graph))
    assert page.texts(".facts li")[:3] == ["shop.sqlite", "3 tables", "205 rows"]
    words = page.text("main").lower().split()
    assert not {"node", "nodes", "edge", "edges"}.intersection(word.strip(".,;:") for word in words)
