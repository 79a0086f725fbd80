"""The stated score against the true one, on planted tables whose gaps are not at random."""

import numpy as np
import pandas as pd
import pytest

from graphfill import Graph

ALLOWED_EXCESS = 0.1
"""By how much a stated R² or accuracy may exceed the true one. Both are estimated from a few hundred rows."""


def with_gaps(table, column, is_gap):
    return table.assign(**{column: table[column].mask(is_gap)})


def noise_with_parents(seed, values):
    rng = np.random.default_rng(seed)
    shops = pd.DataFrame({"id": np.arange(20), "size": rng.normal(size=20)})
    sales = pd.DataFrame({"id": np.arange(400), "shop_id": rng.integers(20, size=400), "luck": values(rng)})
    graph = Graph.from_tables({"shops": shops, "sales": with_gaps(sales, "luck", rng.random(400) < 0.25)})
    return graph, sales["luck"]


@pytest.mark.parametrize(
    "values",
    [lambda rng: rng.normal(size=400), lambda rng: rng.choice(["red", "green", "blue"], 400)],
    ids=["number", "category"],
)
def test_noise_with_twenty_parents_claims_no_skill(fill, values):
    for seed in range(10):
        filled = fill(*noise_with_parents(seed, values))
        assert filled.verdict["verdict"] == "none", seed
        assert filled.share_written == 0, seed


def test_random_gaps_get_their_true_score_and_coverage(fill):
    rng = np.random.default_rng(0)
    table = pd.DataFrame(rng.normal(size=(3000, 2)), columns=["width", "height"])
    table["weight"] = table["width"] + table["height"] + rng.normal(size=3000)
    filled = fill(Graph.from_table(with_gaps(table, "weight", rng.random(3000) < 0.4)), table["weight"])
    assert filled.share_written == 1
    assert filled.true_r2 == pytest.approx(2 / 3, abs=0.04)
    assert filled.verdict["score"] == pytest.approx(filled.true_r2, abs=ALLOWED_EXCESS)
    assert filled.true_coverage == pytest.approx(0.9, abs=0.04)


def test_stated_probabilities_are_the_share_of_right_fills(fill):
    rng = np.random.default_rng(0)
    table = pd.DataFrame({"usage": rng.normal(size=4000)})
    table["plan"] = np.where(2 * table["usage"] + rng.logistic(size=4000) > 0, "large", "small")
    filled = fill(Graph.from_table(with_gaps(table, "plan", rng.random(4000) < 0.5)), table["plan"])
    assert filled.verdict["score"] == pytest.approx(filled.true_accuracy, abs=0.06)
    for _, band in filled.written.groupby(filled.written["probability"] > 0.8):
        assert band["probability"].mean() == pytest.approx(np.mean(band["value"] == band["true"]), abs=0.05)


def test_the_newest_rows_are_not_scored_like_holes_in_a_series(fill):
    """Between known days a random walk can be interpolated, but it cannot be continued."""
    rng = np.random.default_rng(0)
    table = pd.DataFrame({"day": pd.date_range("2020-01-01", periods=1500), "rain": rng.normal(size=1500)})
    table["level"] = table["rain"] + 0.15 * np.cumsum(rng.normal(size=1500))
    graph = Graph.from_table(with_gaps(table, "level", table.index >= 1200))
    filled = fill(graph, table["level"], complete=True)
    scattered = Graph.from_table(with_gaps(table, "level", table.index % 5 == 2))
    interpolated = fill(scattered, table["level"])
    assert interpolated.true_r2 > 0.95
    assert filled.verdict["score"] < interpolated.verdict["score"] - 0.2
    assert filled.true_coverage > 0.75


def test_whole_groups_are_scored_without_their_group(fill):
    rng = np.random.default_rng(0)
    schools = pd.DataFrame({"id": np.arange(200), "founded": rng.normal(size=200)})
    pupils = pd.DataFrame({"id": np.arange(2400), "school_id": np.arange(2400) % 200})
    pupils["effort"] = rng.normal(size=2400)
    pupils["mark"] = pupils["effort"] + rng.normal(size=200)[pupils["school_id"]]
    is_gap = (rng.random(200) < 0.4)[pupils["school_id"]]
    graph = Graph.from_tables({"schools": schools, "pupils": with_gaps(pupils, "mark", is_gap)})
    filled = fill(graph, pupils["mark"])
    assert filled.share_written == 1
    assert filled.true_r2 > 0.35
    assert filled.verdict["score"] < filled.true_r2 + 2 * ALLOWED_EXCESS
    assert filled.true_coverage > 0.8


def test_repeated_rows_are_held_out_together(fill):
    rng = np.random.default_rng(0)
    distinct = pd.DataFrame(rng.normal(size=(600, 3)), columns=["width", "height", "depth"])
    distinct["weight"] = distinct["width"] + rng.normal(size=600)
    copies = rng.permutation(np.repeat(np.arange(600), 4))
    table = distinct.iloc[copies].reset_index(drop=True)
    is_gap = (rng.random(600) < 0.4)[copies]
    filled = fill(Graph.from_table(with_gaps(table, "weight", is_gap)), table["weight"])
    assert filled.share_written > 0.9
    assert filled.true_r2 > 0.35
    assert filled.verdict["score"] < filled.true_r2 + 2 * ALLOWED_EXCESS
    assert filled.true_coverage > 0.8


def test_rows_without_children_are_scored_without_them(fill):
    rng = np.random.default_rng(0)
    customers = pd.DataFrame({"id": np.arange(1500), "age": rng.normal(size=1500)})
    customers["budget"] = customers["age"] + rng.normal(size=1500)
    is_gap = rng.random(1500) < 0.4
    buyers = np.repeat(np.flatnonzero(~is_gap), 3)
    orders = pd.DataFrame({"id": np.arange(len(buyers)), "customer_id": buyers})
    orders["amount"] = customers["budget"].to_numpy()[buyers] + rng.normal(0, 0.1, len(buyers))
    graph = Graph.from_tables({"customers": with_gaps(customers, "budget", is_gap), "orders": orders})
    filled = fill(graph, customers["budget"], complete=True)
    assert filled.true_r2 > 0.4
    assert filled.verdict["score"] == pytest.approx(filled.true_r2, abs=1.5 * ALLOWED_EXCESS)
    assert filled.true_coverage > 0.8


def test_a_rare_label_is_judged_by_its_ranking(fill):
    rng = np.random.default_rng(0)
    table = pd.DataFrame({"calls": rng.normal(size=4000)})
    table["churned"] = np.where(1.2 * table["calls"] + rng.logistic(size=4000) > 3.3, "yes", "no")
    filled = fill(Graph.from_table(with_gaps(table, "churned", rng.random(4000) < 0.25)), table["churned"])
    rare = table.loc[table["churned"] == "yes", "calls"].to_numpy()
    common = table.loc[table["churned"] == "no", "calls"].to_numpy()
    assert filled.verdict["auc"] == pytest.approx(np.mean(rare[:, None] > common), abs=0.08)
    assert filled.verdict["lift"] > 2
    assert filled.verdict["verdict"] == "fair"
