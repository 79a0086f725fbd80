"""The default imputer's fills, on graphs whose truth is known."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse
from sklearn.experimental import enable_iterative_imputer  # noqa: F401
from sklearn.impute import IterativeImputer
from sklearn.metrics import r2_score

import graphfill as gf
from graphfill import registry
from graphfill.datasets import planted_graph
from graphfill.imputation import ColumnMean, Imputer
from graphfill.masks import cell_mask, protocol_split
from graphfill.metrics import ranking_scores


def scores(truth, filled, known):
    known = np.broadcast_to(known.reshape(len(truth), -1), truth.shape)
    return np.array([r2_score(x[~k], y[~k]) for x, y, k in zip(truth.T, filled.T, known.T, strict=True)])


def linked_columns(n_nodes, n_columns, noise):
    """Columns that determine each other, on a graph that says nothing of them."""
    rng = np.random.default_rng(0)
    rank = n_columns // 2
    values = rng.normal(size=(n_nodes, rank)) @ rng.normal(size=(rank, n_columns))
    return planted_graph(n_nodes, degree=6).graph.adjacency, values + rng.normal(0, noise, values.shape)


def test_it_ranks_better_than_every_baseline(words):
    split = protocol_split(400)
    graph, truth = words.hide(split.observed), words.attributes[np.flatnonzero(split.test)]
    ours, *others = (
        ranking_scores(truth, method().fit_transform(graph)[split.test])["NDCG@50"]
        for method in (x.estimator for x in registry.METHODS if x.task == "impute" and x.name != "saga")
    )
    assert ours > max(others)


@pytest.mark.parametrize(("n_columns", "noise"), [(4, 0.05), (8, 0.5), (30, 0.3)])
def test_it_matches_iterative_imputer_where_the_other_columns_help(n_columns, noise):
    adjacency, truth = linked_columns(1000, n_columns, noise)
    known = cell_mask(truth.shape)
    peer = IterativeImputer(tol=0.02).fit_transform(np.where(known, truth, np.nan))
    ours = Imputer().fit_transform(gf.Graph(adjacency, truth, known))
    assert scores(truth, ours, known).mean() > scores(truth, peer, known).mean() - 0.01


def test_a_model_fitted_to_complete_rows_uses_a_new_rows_other_cells():
    adjacency, truth = linked_columns(600, 6, 0.1)
    known = cell_mask(truth.shape, missing=0.1)
    filled = Imputer().fit(gf.Graph(adjacency, truth)).transform(gf.Graph(adjacency, truth, known))
    assert scores(truth, filled, known).mean() > 0.8


@pytest.mark.parametrize("by_cell", [False, True])
@pytest.mark.parametrize("seed", range(3))
def test_no_column_is_worse_than_its_mean_where_nothing_helps(by_cell, seed):
    rng = np.random.default_rng(seed)
    truth = np.column_stack([rng.normal(size=500), rng.lognormal(0, 2, 500), rng.standard_t(2, 500)])
    known = cell_mask(truth.shape, seed) if by_cell else protocol_split(500, seed).observed
    graph, model = gf.Graph(planted_graph(500, power_law=True).graph.adjacency, truth, known), Imputer()
    ours, mean = (scores(truth, x.fit_transform(graph), known) for x in (model, ColumnMean()))
    assert (ours > mean - 0.02).all()
    assert model.verdicts_["note"].str.startswith("Do not trust").all()


def test_it_learns_that_neighbours_differ():
    rng, side = np.random.default_rng(0), np.arange(400) % 2
    links = (rng.random((400, 400)) < 0.02) & (side[:, None] != side)
    truth, known = (side + rng.normal(0, 0.1, 400))[:, None], protocol_split(400).observed
    assert scores(truth, Imputer().fit_transform(gf.Graph(links, truth, known)), known)[0] > 0.85


def test_two_small_cliques_fill_from_their_own_side():
    links, truth = np.kron(np.eye(2), np.ones((8, 8))), np.repeat([10.0, 20.0], 8)
    filled = Imputer().fit_transform(gf.Graph(links, truth, np.arange(16) % 4 > 0))
    assert_allclose(filled.ravel(), truth, atol=1)


def test_units_storage_and_threads_do_not_matter():
    graph = planted_graph(500, 3, n_columns=3, signal=1).graph
    values, expected = graph.attributes.astype(float), Imputer().fit_transform(graph)
    scale, offset = np.array([1e-12, 1e30, 1]), np.array([0, 0, 1e9])
    moved = gf.Graph(graph.adjacency * 1000, values * scale + offset, graph.observed)
    assert_allclose((Imputer().fit_transform(moved) - offset) / scale, expected, atol=2e-3)
    stored = gf.Graph(graph.adjacency, sparse.csr_array(graph.attributes), graph.observed)
    assert_allclose(Imputer().fit_transform(stored), expected, atol=2e-3)
    assert_array_equal(Imputer(n_jobs=1).fit_transform(graph), Imputer(n_jobs=3).fit_transform(graph))


def test_a_positive_column_stays_positive():
    graph = planted_graph(500, 3, n_columns=3, signal=2, missing=0).graph
    truth = np.exp(2 * graph.attributes)
    assert Imputer().fit_transform(gf.Graph(graph.adjacency, truth, cell_mask(truth.shape))).min() > 0


@pytest.mark.parametrize("by_cell", [False, True])
def test_a_table_gets_valid_values_of_each_kind(people, by_cell):
    keep = cell_mask((600, 7)) if by_cell else protocol_split(600).observed
    graph, model, truth = gf.Graph.from_frames(*people).hide(keep), Imputer(complete=True), people[1]
    filled = model.fit_transform(graph)
    assert filled.drop(columns="bio").notna().all().all()
    assert filled["bio"].isna().equals(graph.table["bio"].isna())
    assert (filled["team"] == truth["team"]).mean() > 0.95
    assert (filled["age"] % 1 == 0).all()
    assert (filled["income"] > 0).all()
    assert (filled["joined"] - truth["joined"]).abs().mean() < pd.Timedelta(120, "D")
    assert model.verdicts_.loc[["team", "age", "luck"], "verdict"].tolist() == ["good", "good", "none"]


def test_new_nodes_are_filled_without_a_refit(people):
    edges, nodes = people
    model = Imputer().fit(gf.Graph.from_frames(edges[edges.max(axis=1) < 500], nodes[:500]))
    grown = pd.concat([nodes[:500], pd.DataFrame({"id": [500], "team": ["violet"]})])
    filled = model.transform(gf.Graph.from_frames(edges, grown)).set_index("id").loc[nodes["id"][500:]]
    assert filled["team"].iloc[0] == "violet"
    assert np.mean(filled["team"].to_numpy() == nodes["team"][500:]) > 0.9
