"""The flags of `impute` and `predict` that choose the gaps and list them."""

import sqlite3
from contextlib import closing
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from openpyxl import load_workbook

import graphfill as gf

RELEASED = Path(__file__).parents[1] / "saving/models"
IMPUTE = "impute people.csv --no-edges -o filled.csv"


@pytest.fixture
def people(tmp_path, monkeypatch):
    """A table whose ids, levels and one name would be formulas in a spreadsheet."""
    monkeypatch.chdir(tmp_path)
    rng = np.random.default_rng(0)
    level = rng.normal(size=200)
    table = pd.DataFrame(
        {
            "score": (3 * level + rng.normal(size=200)).round(1),
            "tag": np.where(level > 0, "=1+1", "@SUM(A1)"),
            "luck": rng.normal(size=200).round(2),
        }
    )
    table = table.mask(rng.random(table.shape) < 0.2)
    table.insert(0, "id", [f"=P{row}" for row in range(200)])
    table["=level"] = level.round(2)
    table.to_csv("people.csv", index=False)
    return table


@pytest.fixture
def database(tmp_path, monkeypatch):
    """The known heights lie either side of those that a constraint forbids."""
    monkeypatch.chdir(tmp_path)
    with closing(sqlite3.connect("club.sqlite")) as connection, connection:
        connection.execute("CREATE TABLE team (id INTEGER PRIMARY KEY, budget REAL)")
        connection.execute(
            "CREATE TABLE member (id INTEGER PRIMARY KEY, team_id INTEGER REFERENCES team, "
            "height REAL CHECK (height NOT BETWEEN 160 AND 190))"
        )
        connection.executemany("INSERT INTO team VALUES (?, ?)", [(1, 1.5), (2, 2.5)])
        members = [(row, 1 + row % 2, None) for row in range(5)]
        members += [(5, 1, 150.5), (6, 2, 151.5), (7, 1, 199.5), (8, 2, 198.5)]
        connection.executemany("INSERT INTO member VALUES (?, ?, ?)", members)


def test_the_default_leaves_noise_blank_and_a_saved_model_can_complete_or_skip(run, people):
    n_gaps = people.isna().sum()
    said = run(f"{IMPUTE} --save model.gf").err
    assert pd.read_csv("filled.csv")["luck"].equals(people["luck"])
    assert f"{n_gaps['luck']} left blank: the check shows no skill" in said

    said = run("predict model.gf people.csv -o later.csv --complete --skip tag --cells cells.csv").err
    later = pd.read_csv("later.csv")
    assert later.isna().sum().to_dict() == dict.fromkeys(people, 0) | {"tag": n_gaps["tag"]}
    assert f"{n_gaps['tag']} left blank: it was not asked for." in said
    assert pd.read_csv("cells.csv").groupby("column").size().to_dict() == n_gaps[n_gaps > 0].to_dict()


def test_the_list_of_gaps_holds_what_the_table_got_and_no_formula(run, people):
    run(f"{IMPUTE} --skip luck --cells cells.xlsx --trust trust.csv")
    sheet = load_workbook("cells.xlsx").active
    assert "f" not in {cell.data_type for row in sheet.iter_rows() for cell in row}
    tags = pd.read_excel("cells.xlsx").query("column == 'tag'").dropna(subset="value").set_index("key")
    assert set(tags["value"]) == {"=1+1", "@SUM(A1)"}
    assert tags["value"].tolist() == pd.read_csv("filled.csv", index_col="id")["tag"][tags.index].tolist()
    assert pd.read_csv("trust.csv")["tag_probability_=1+1"].notna().equals(people["tag"].isna())


def test_a_column_that_is_never_filled_may_be_skipped(run, people):
    people.assign(closed=None).to_csv("people.csv", index=False)
    run(f"{IMPUTE} --only score --skip closed")
    assert pd.read_csv("filled.csv")["closed"].isna().all()


def test_draws_fill_every_gap_and_their_list_says_so_but_the_saved_model_does_not(run, people):
    run(f"{IMPUTE} --only luck --draws 2 --cells cells.csv --save model.gf")
    assert pd.read_csv("filled.csv")["luck"].notna().all()
    assert pd.read_csv("cells.csv").query("column == 'luck'")["low"].notna().all()
    assert not gf.load("model.gf").complete


@pytest.mark.parametrize(
    ("flags", "message"),
    [
        ("--skip height", "height"),
        ("--cells people.csv", "people.csv"),
        ("--cells filled.csv", "filled.csv"),
        ("--cells cells.graphml", "--cells writes one table"),
        ("--cells cells/", "--cells writes one table"),
        ("--cells cells.csv --method mean", "--cells needs the default method"),
        ("--skip luck --method mean", "--skip needs the default method"),
    ],
)
def test_a_flag_that_cannot_be_met_is_refused_before_anything_is_written(run, people, flags, message):
    before = set(Path().iterdir())
    assert message in run(f"{IMPUTE} {flags}", status=2).err
    assert set(Path().iterdir()) == before


@pytest.mark.parametrize("flags", ["--method mean", "--method diffusion", "--complete"])
def test_every_method_says_which_fills_a_constraint_refused(run, database, flags):
    fitting = run(f"impute club.sqlite -o filled.sqlite {flags} --save model.gf")
    predicting = run("predict model.gf club.sqlite -o later.sqlite")
    for said in (fitting.err, predicting.err):
        assert "5 left blank: CHECK" in said
    with closing(sqlite3.connect("filled.sqlite")) as connection:
        assert connection.execute("SELECT count(height) FROM member").fetchone() == (4,)


@pytest.mark.parametrize(
    "model", sorted(RELEASED.glob("*/imputer-table.gf")), ids=lambda path: path.parent.name
)
def test_a_released_model_lists_its_gaps(run, model, tmp_path):
    graph = f"{model.parent}/edges.csv --nodes {model.parent}/nodes.csv"
    run(f"predict {model} {graph} --complete -o {tmp_path}/filled.csv --cells {tmp_path}/cells.csv")
    cells = pd.read_csv(tmp_path / "cells.csv", index_col=["column", "key"]).sort_index()
    filled = pd.read_csv(tmp_path / "filled.csv", index_col="id")
    assert cells.loc["colour", "value"].tolist() == filled["colour"][cells.loc["colour"].index].tolist()
    assert cells.loc["colour", "probability"].between(0, 1).all()
    assert cells.loc["since", "low"].notna().all()
