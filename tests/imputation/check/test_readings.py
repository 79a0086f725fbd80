"""Held-out values decide how a number is read."""

import numpy as np
import pandas as pd

from graphfill import Graph


def with_random_gaps(table, column):
    is_gap = np.random.default_rng(1).random(len(table)) < 0.2
    return Graph.from_table(table.assign(**{column: table[column].astype(float).mask(is_gap)}))


def test_a_smooth_product_is_near_exact(fill):
    rng = np.random.default_rng(0)
    table = pd.DataFrame(rng.normal(size=(1500, 3)), columns=["force", "lever", "colour"])
    table["torque"] = table["force"] * table["lever"] + rng.normal(0, 0.01, 1500)
    assert fill(with_random_gaps(table, "torque"), table["torque"]).true_r2 > 0.98


def test_a_groups_number_is_read_as_a_code(fill):
    rng = np.random.default_rng(0)
    groups = rng.integers(8, size=1200)
    centres = 2.5 * rng.normal(size=(8, 3))
    table = pd.DataFrame(centres[groups] + rng.normal(size=(1200, 3)), columns=["pitch", "pace", "volume"])
    table["speaker"] = rng.permutation([3, 7, 12, 18, 25, 31, 44, 52])[groups]
    filled = fill(with_random_gaps(table, "speaker"), table["speaker"])
    assert filled.verdict["kind"] == "category"
    assert set(filled.written["value"]) <= set(table["speaker"])
    assert filled.true_accuracy > 0.8


def test_square_feet_are_read_as_a_quantity(fill):
    rng = np.random.default_rng(0)
    table = pd.DataFrame({"price": rng.uniform(100, 500, 1200)})
    table["area"] = 50 * np.round((5 * table["price"] + rng.normal(300, 150, 1200)) / 50)
    filled = fill(with_random_gaps(table, "area"), table["area"])
    assert filled.verdict["kind"] == "number"
    assert filled.true_r2 > 0.9


def test_a_compass_wraps_round(fill):
    rng = np.random.default_rng(0)
    table = pd.DataFrame({"upwind": rng.integers(360, size=1200)})
    table["wind"] = np.round(table["upwind"] + rng.normal(0, 15, 1200)) % 360
    filled = fill(with_random_gaps(table, "wind"), table["wind"])
    errors = np.abs((filled.errors + 180) % 360 - 180)
    is_near_north = np.abs(table["upwind"][filled.written["key"]].to_numpy() - 180) > 160
    assert filled.written["value"].between(0, 360).all()
    assert errors[is_near_north].mean() < 18
    assert errors.max() < 70
