"""Both default methods give the native result on every other back end."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from scipy import sparse

import graphfill as gf
from graphfill.datasets import planted_graph


def dense_rows():
    return planted_graph(700, 3, n_columns=6, signal=1).graph


def doubles_with_missing_cells():
    graph = planted_graph(700, 3, n_columns=4, signal=1, missing=0).graph
    weights = graph.adjacency.copy()
    weights.data = np.random.default_rng(0).uniform(1, 3, weights.nnz)
    return gf.Graph(weights, graph.attributes.astype(float) * 50 + 9, gf.masks.cell_mask((700, 4)))


def sparse_words():
    graph = planted_graph(700, 3, n_columns=150, signal=1).graph
    return gf.Graph(graph.adjacency, sparse.csr_array(graph.attributes > 2), graph.observed)


GRAPHS = [dense_rows, doubles_with_missing_cells, sparse_words]


@pytest.fixture(params=GRAPHS)
def graph(request):
    return request.param()


def test_clusterer(graph, elsewhere):
    native, model = gf.Clusterer(n_clusters=3).fit(graph), gf.Clusterer(n_clusters=3, **elsewhere).fit(graph)
    assert isinstance(model.labels_, np.ndarray)
    assert gf.metrics.clustering_scores(native.labels_, model.labels_)["ARI"] >= 0.98
    assert (model.predict(graph) == model.labels_).all()


def test_imputer(graph, elsewhere):
    native = gf.Imputer().fit_transform(graph)
    assert_allclose(gf.Imputer(**elsewhere).fit_transform(graph), native, atol=0.01 * native.std())


@pytest.mark.parametrize("tight", [14, 5], ids=["communities", "search"])
def test_the_hierarchy(elsewhere, tight):
    groups = planted_graph(600, 20, degree=tight, inside=0.95, shuffle=False).graph
    families = planted_graph(600, 4, degree=3, inside=0.9, n_columns=40, signal=1, shuffle=False).graph
    graph = gf.Graph(groups.adjacency.maximum(families.adjacency), families.attributes, families.observed)
    native, model = gf.Clusterer().fit(graph), gf.Clusterer(**elsewhere).fit(graph)
    assert len(model.level_counts_) == len(native.level_counts_) > 1
    assert model.level_ == native.level_ == (0 if tight == 5 else len(model.level_counts_) - 1)
    for ours, theirs in zip(model.levels_.T, native.levels_.T, strict=True):
        assert gf.metrics.clustering_scores(theirs, ours)["ARI"] >= 0.98
    assert (model.predict_levels(graph) == model.levels_).all()


def test_the_imputers_trees_and_votes(elsewhere):
    planted, group = planted_graph(700, 20, degree=8, inside=0.9, n_columns=1)
    (source, target), rng = sparse.triu(planted.adjacency).coords, np.random.default_rng(0)
    x = rng.normal(size=700)
    nodes = pd.DataFrame({"id": range(700), "x": x, "y": np.sin(3 * x), "town": [f"t{k}" for k in group]})
    graph = gf.Graph.from_frames(pd.DataFrame({"source": source, "target": target}), nodes)
    graph = graph.hide(gf.masks.cell_mask((700, 3)))
    native, other = (gf.Imputer(columns=["y", "town"], **own).fit_transform(graph) for own in ({}, elsewhere))
    assert np.abs(native["y"] - nodes["y"])[graph.table["x"].notna()].mean() < 0.1
    assert np.abs(native["y"] - other["y"]).mean() < 0.01
    assert (native["town"] == other["town"]).mean() > 0.99
