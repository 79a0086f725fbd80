"""Imputers of formats 1 and 2 give the intervals, probabilities and draws that release 0.2.0 gave."""

from pathlib import Path

import pandas as pd
import pytest

import graphfill as gf

MODELS = Path(__file__).parents[2] / "saving" / "models"


def test_a_format_1_table():
    folder = MODELS / "format-1"
    fills = gf.load(folder / "imputer-table.gf").fill(gf.read(folder / "edges.csv", folder / "nodes.csv"))
    expected = {
        "price_low": 1538.0,
        "price_high": 2899.6,
        "colour_probability": 0.95858,
        "tags_probability": 0.61685,
    }
    assert fills.trust()[list(expected)].mean().to_dict() == pytest.approx(expected, rel=1e-3)
    (drawn,) = fills.draws(1)
    assert drawn["price"].mean() == pytest.approx(2233.66, rel=1e-3)
    assert drawn["colour"].value_counts().to_dict() == {"green": 32, "blue": 31, "red": 27}


def test_format_2_tables_with_keys_and_trees():
    folder = MODELS / "format-2"
    fills = gf.load(folder / "imputer-typed.gf").fill(gf.read(folder / "tables"))
    expected = {
        "shelf_id_probability": 0.945,
        "aisle_probability": 0.99938,
        "size_low": -1.5314,
        "size_high": 1.3435,
        "price_low": 5.2746,
        "price_high": 68.127,
    }
    assert fills.trust()["items"][list(expected)].mean().to_dict() == pytest.approx(expected, rel=2e-3)
    drawn = fills.draws(1)[0]["items"]
    assert drawn["price"].mean() == pytest.approx(36.617, rel=2e-3)
    assert drawn["aisle"].value_counts().to_dict() == {"C": 103, "A": 102, "B": 99, "D": 96}


def test_an_earlier_model_can_be_saved_again(tmp_path):
    folder = MODELS / "format-2"
    graph = gf.read(folder / "tables")
    model = gf.load(folder / "imputer-typed.gf")
    model.save(tmp_path / "again.gf")
    pd.testing.assert_frame_equal(
        gf.load(tmp_path / "again.gf").trust(graph)["items"], model.trust(graph)["items"]
    )
