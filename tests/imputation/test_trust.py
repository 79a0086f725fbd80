"""Verdicts, probabilities and intervals say what then happens on the hidden values."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from scipy import sparse
from sklearn.metrics import r2_score

import graphfill as gf
from graphfill.datasets import planted_graph
from graphfill.imputation import Imputer
from graphfill.masks import cell_mask, protocol_split
from graphfill.metrics import calibration_error


def ends(model, graph):
    figures = model.trust(graph)
    return figures.filter(like="_low").to_numpy(), figures.filter(like="_high").to_numpy()


@pytest.mark.parametrize("by_cell", [False, True])
def test_intervals_cover_nine_in_ten_and_the_verdict_is_the_real_score(by_cell):
    full = planted_graph(2500, degree=6, n_columns=4, signal=1.5, missing=0).graph
    known = cell_mask((2500, 4)) if by_cell else np.repeat(protocol_split(2500).observed[:, None], 4, axis=1)
    graph, model, truth = full.hide(known), Imputer(), full.attributes
    filled, (low, high) = model.fit_transform(graph), ends(model, graph)
    assert np.isnan(low[known]).all()
    assert ((low <= filled) & (filled <= high))[~known].all()
    assert 0.88 < ((low <= truth) & (truth <= high))[~known].mean() < 0.92
    real = [r2_score(x[~k], y[~k]) for x, y, k in zip(truth.T, filled.T, known.T, strict=True)]
    assert_allclose(model.verdicts_["score"], real, atol=0.08)


def test_the_check_has_the_degrees_of_the_gaps():
    full = planted_graph(4000, degree=6, inside=0.9, n_columns=2, signal=3, missing=0, power_law=True).graph
    known = np.random.default_rng(0).random(4000) < np.where(full.degrees <= 2, 0.3, 0.97)
    model = Imputer()
    real = r2_score(full.attributes[~known], model.fit_transform(full.hide(known))[~known])
    assert model.verdicts_["score"].mean() == pytest.approx(real, abs=0.07)


def test_a_hole_is_filled_from_its_rim_and_intervals_widen_inwards(grid):
    adjacency, row, column = grid
    truth = np.sin(row / 9) + np.cos(column / 7) + np.random.default_rng(0).normal(0, 0.05, 1600)
    depth = 7 - np.maximum(abs(row - 14), abs(column - 20))
    graph, model = gf.Graph(adjacency, truth, depth <= 0), Imputer()
    filled, (low, high) = model.fit_transform(graph).ravel(), (x.ravel() for x in ends(model, graph))
    assert np.abs(filled - truth)[depth > 0].mean() < 0.2
    assert ((low <= truth) & (truth <= high))[depth > 0].mean() > 0.8
    assert (high - low)[depth >= 5].mean() > 1.3 * (high - low)[depth == 1].mean()


def test_an_isolated_node_gets_the_whole_columns_range():
    full = planted_graph(600, 3, inside=0.95, n_columns=2, signal=6, missing=0).graph
    adjacency = sparse.block_diag([full.adjacency, [[0]]])
    known = np.append(protocol_split(600).observed, False)
    graph = gf.Graph(adjacency, np.vstack([full.attributes, [0, 0]]), known)
    low, high = ends(Imputer().fit(graph), graph)
    assert (
        high[-1] - low[-1] > 0.9 * np.ptp(np.quantile(full.attributes, [0.05, 0.95], axis=0), axis=0)
    ).all()


def test_binary_fills_are_calibrated_probabilities(words):
    hidden = ~protocol_split(400).observed
    graph, model = words.hide(~hidden), Imputer()
    filled, truth = model.fit_transform(graph)[hidden], words.attributes.toarray()[hidden]
    assert_allclose(model.trust(graph).filter(like="_probability")[hidden], filled, atol=1e-5)
    assert calibration_error(filled.ravel(), truth.ravel()) < 0.02
    assert model.verdicts_.index.tolist() == ["90 binary columns"]
    assert model.held_out_["actual"].mean() == 0.5


def test_a_tables_figures_are_in_its_units(people):
    graph = gf.Graph.from_frames(*people).hide(protocol_split(600).observed)
    model, truth = Imputer(complete=True).fit(graph), people[1]
    figures = model.trust(graph)[~graph.has_attributes]
    assert not any(name.startswith("bio") for name in figures)
    for name in ("age", "income", "joined", "luck"):
        inside = truth[name][~graph.has_attributes].between(figures[f"{name}_low"], figures[f"{name}_high"])
        assert 0.83 < inside.mean() < 0.97
    assert figures["team_probability"].mean() > 0.9
    assert figures["tags_probability"].between(0, 1).all()
    assert set(model.held_out_.query("column == 'team'")["actual"]) == {"red", "green", "blue"}
    assert "Do not trust" in next(line for line in model.summary().splitlines() if "luck" in line)


def test_a_column_without_values_is_said_to_be_a_placeholder():
    graph = planted_graph(200, n_columns=2).graph
    values = np.column_stack([graph.attributes, np.full(200, np.nan)])
    verdict = Imputer().fit(gf.Graph(graph.adjacency, values, graph.observed)).verdicts_.loc["2"]
    assert verdict["verdict"] == "unchecked"
    assert "placeholder" in verdict["note"]


def test_the_check_finds_no_skill_in_pure_noise():
    """Long walks on a small graph see the mean of the folds that are not hidden, which must not leak."""
    graph = planted_graph(250, 1, degree=10, n_columns=30, signal=0).graph
    verdicts = Imputer().fit(graph).verdicts_
    assert (verdicts["verdict"] != "none").sum() <= 1


def test_an_intervals_ends_have_the_columns_own_decimals():
    full = planted_graph(400, 3, n_columns=1, signal=3, missing=0).graph
    price = np.where(
        protocol_split(400).observed, (50 + 9 * full.attributes[:, 0].astype(float)).round(2), np.nan
    )
    source, target = sparse.triu(full.adjacency).coords
    graph = gf.Graph.from_frames(
        pd.DataFrame({"source": source, "target": target}), pd.DataFrame({"id": range(400), "price": price})
    )
    both = np.hstack(ends(Imputer().fit(graph), graph))[np.isnan(price)]
    assert (both == both.round(2)).all()
    assert (both != both.round(1)).any()
