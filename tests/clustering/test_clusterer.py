"""The Clusterer as users meet it, on synthetic graphs."""

import subprocess
import sys

import networkx as nx
import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy import sparse
from sklearn.base import clone
from sklearn.metrics import adjusted_rand_score as ari

from graphfill import Clusterer, Graph, InputError
from graphfill.clustering import cluster_profiles
from graphfill.datasets import planted_graph
from graphfill.metrics import calibration_error, clustering_scores, matched_labels


def fit(graph, n_clusters="auto", **settings):
    return Clusterer(n_clusters=n_clusters, **settings).fit(graph)


def subgraph(graph, rows):
    return Graph(graph.adjacency[rows][:, rows], graph.attributes[rows], graph.observed[rows], ids=rows)


@pytest.mark.parametrize(("n_nodes", "n_clusters"), [(400, 2), (400, 7), (450, 9), (2000, 13), (2000, 20)])
def test_auto_finds_the_planted_number(n_nodes, n_clusters):
    graph, truth = planted_graph(n_nodes, n_clusters, seed=n_clusters)
    model = fit(graph)
    assert model.level_counts_ == [model.n_clusters_] == [n_clusters]
    assert max(model.scores_, key=model.scores_.get) == n_clusters
    assert model.has_structure_
    assert ari(truth, model.labels_) > 0.95


@pytest.mark.parametrize("n_columns", [1, 2, 64])
@pytest.mark.parametrize("degree", [3, 20])
def test_a_random_graph_is_said_to_have_no_structure(degree, n_columns):
    graph = planted_graph(1000, inside=0, signal=0, degree=degree, n_columns=n_columns).graph
    model = fit(graph)
    assert (model.n_clusters_, model.has_structure_) == (1, False)
    assert "No cluster structure" in model.summary()
    assert "arbitrary" in fit(graph, 3).summary()


@pytest.mark.parametrize(
    "shape",
    [
        {"n_clusters": 5, "degree": 8, "inside": 0.45, "signal": 0.2},
        {"n_clusters": 4, "degree": 4, "inside": 0.4, "signal": 0.3},
        {"n_clusters": 6, "degree": 7, "inside": 0.6, "missing": 1},
    ],
)
def test_probabilities_are_calibrated_on_hard_planted_graphs(shape):
    graph, truth = planted_graph(4000, seed=3, **shape)
    model = fit(graph, shape["n_clusters"])
    correct = matched_labels(truth, model.labels_) == truth
    assert 0.6 < correct.mean() < 0.95
    assert calibration_error(model.probabilities_.max(axis=1), correct) < 0.05


@pytest.mark.parametrize("missing", [0, 0.5, 0.99, 1])
def test_any_missing_share(missing):
    graph, truth = planted_graph(1000, 4, missing=missing)
    assert ari(truth, fit(graph, 4).labels_) > 0.97


def test_a_cluster_with_no_attributes_at_all_is_found():
    graph, truth = planted_graph(1000, 4, missing=0)
    assert ari(truth, fit(graph.hide(truth != 2), 4).labels_) > 0.97


def test_noise_is_no_worse_than_the_edges_alone():
    graph, truth = planted_graph(1500, 4, degree=8, signal=0)
    model = fit(graph, 4)
    assert (model.source_, model.reliability_) == ("edges", 0)
    assert ari(truth, model.labels_) >= ari(truth, fit(Graph(graph.adjacency), 4).labels_) - 0.01


def test_neighbours_that_differ_still_tell_the_cluster():
    rng = np.random.default_rng(0)
    truth = np.arange(900) % 3
    ends = rng.integers(900, size=(2, 9000))
    ends = ends[:, truth[ends[0]] != truth[ends[1]]]
    adjacency = sparse.coo_array((np.ones(ends.shape[1]), ends), shape=(900, 900))
    model = fit(Graph(adjacency, rng.normal(size=(900, 10)) + 3 * np.eye(10)[truth], rng.random(900) < 0.4))
    assert (model.n_clusters_, model.source_) == (3, "attributes")
    assert ari(truth, model.labels_) > 0.97


def test_one_number_can_hold_several_clusters():
    truth = np.arange(300) % 3
    values = 1e9 + 1000 * truth + np.random.default_rng(0).normal(0, 60, 300)
    model = fit(Graph(sparse.csr_array((300, 300)), values))
    assert ari(truth, model.labels_) == 1


@pytest.mark.parametrize("unit", [1e-6, 1, 1e6])
def test_weights_count_and_their_unit_does_not(unit):
    edges = planted_graph(600, inside=0, degree=30).graph.adjacency.tocoo()
    truth = np.arange(600) % 3
    edges.data = unit * np.where(truth[edges.row] == truth[edges.col], 10.0, 1.0)
    assert ari(truth, fit(Graph(edges)).labels_) > 0.97


@pytest.mark.parametrize("size", [2, 3, 8])
@pytest.mark.parametrize("share_observed", [0, 0.5])
def test_small_components_take_no_cluster(size, share_observed):
    core, truth = planted_graph(600, 3)
    rng, strays = np.random.default_rng(0), 600 // size * size
    adjacency = sparse.block_diag([core.adjacency, *[np.ones((size, size))] * (600 // size)])
    attributes = np.vstack([core.attributes, rng.normal(size=(strays, 64))])
    graph = Graph(adjacency, attributes, np.append(core.observed, rng.random(strays) < share_observed))
    assert ari(truth, fit(graph, 3).labels_[:600]) > 0.95


def test_nodes_without_evidence_are_marked_and_get_the_prior():
    core, truth = planted_graph(900, 3)
    core = subgraph(core, np.flatnonzero((truth > 0) | (np.arange(900) % 2 == 0)))
    adjacency = sparse.block_diag([core.adjacency, np.zeros((500, 500))])
    model = fit(
        Graph(adjacency, np.pad(core.attributes, ((0, 500), (0, 0))), np.pad(core.observed, (0, 500))), 3
    )
    assert model.evidence_.tolist() == [*np.where(core.observed, "attributes", "neighbours"), *["none"] * 500]
    np.testing.assert_allclose(model.probabilities_[-500:] - [0.4, 0.4, 0.2], 0, atol=0.03)


def test_units_outliers_and_storage_do_not_matter():
    graph, truth = planted_graph(1200, 3, degree=6, inside=0.5, n_columns=12, signal=0.8)
    rng = np.random.default_rng(0)
    rescaled = graph.attributes * 10.0 ** rng.integers(-5, 6, 12) + 1e6
    plain = fit(graph, 3).labels_
    assert ari(plain, fit(Graph(graph.adjacency, rescaled, graph.observed), 3).labels_) > 0.98
    stored = Graph(graph.adjacency, sparse.csr_array(graph.attributes), graph.observed)
    np.testing.assert_array_equal(plain, fit(stored, 3).labels_)
    rescaled[rng.integers(1200, size=12), np.arange(12)] = 1e30
    spiked = fit(Graph(graph.adjacency, rescaled, graph.observed), 3).labels_
    assert ari(truth, spiked) > ari(truth, plain) - 0.03


@pytest.mark.parametrize("per_cell", [False, True])
def test_hidden_values_and_threads_change_nothing(per_cell):
    graph = planted_graph(9000, 3, degree=6, missing=0, n_columns=8).graph
    rng = np.random.default_rng(0)
    observed = rng.random((9000, 8 if per_cell else 1)) < 0.5
    first = fit(Graph(graph.adjacency, graph.attributes, observed), 3, n_jobs=1)
    second = fit(Graph(graph.adjacency, np.where(observed, graph.attributes, np.inf), observed), 3, n_jobs=3)
    np.testing.assert_array_equal(first.probabilities_, second.probabilities_)


@settings(max_examples=100)
@given(st.integers(0, 10**6))
def test_tiny_awkward_graphs_get_a_valid_answer(seed):
    rng = np.random.default_rng(seed)
    n_nodes, n_columns = int(rng.integers(1, 16)), int(rng.integers(1, 5))
    adjacency = (rng.random((n_nodes, n_nodes)) < rng.choice([0, 0.05, 0.2, 1])) * rng.choice(
        [1, 1e-3, 50], (n_nodes, n_nodes)
    )
    values = rng.normal(size=(n_nodes, n_columns))
    values = [values, values > 1, values * 0, values * 0 + 7][rng.integers(4)]
    observed = rng.random((n_nodes, rng.choice([1, n_columns]))) < rng.choice([0, 0.3, 1])
    graph = Graph(adjacency, sparse.csr_array(values) if seed % 2 else values, observed)
    count, min_size = int(rng.integers(-n_nodes, n_nodes + 1)), int(rng.choice([1, 1, 3]))
    model = fit(graph, max(count, 0) or "auto", min_size=min_size)
    assert count <= 0 or min_size > 1 or model.n_clusters_ == count
    assert min_size == 1 or np.bincount(model.levels_[:, -1]).min() >= min(min_size, n_nodes)
    np.testing.assert_array_equal(model.probabilities_.argmax(axis=1), model.labels_)
    np.testing.assert_array_equal(model.probabilities_.max(axis=1), model.confidence_)
    np.testing.assert_array_equal(model.predict_levels(graph), model.levels_)
    np.testing.assert_allclose(model.probabilities_.sum(axis=1), 1, atol=1e-5)
    sizes = np.bincount(model.labels_, minlength=model.n_clusters_)
    assert sizes.tolist() == sorted(sizes, reverse=True) == [p["size"] for p in model.profiles_]
    assert np.isfinite(model.embedding_).all()
    assert np.isfinite(model.stability_).all()
    np.testing.assert_array_equal(model.predict_proba(graph), model.probabilities_)
    assert model.summary()


def test_the_karate_club_splits_as_it_did():
    club = nx.karate_club_graph()
    truth = [club.nodes[node]["club"] for node in club]
    assert clustering_scores(truth, fit(Graph(nx.to_scipy_sparse_array(club))).labels_)["ACC"] >= 32 / 34


def test_more_clusters_than_there_are_is_still_that_many():
    model = fit(planted_graph(600, 2).graph, 6)
    assert len(set(model.labels_)) == 6
    assert model.stability_.mean() < 0.9 < fit(planted_graph(600, 6).graph, 6).stability_.min()


@pytest.mark.parametrize("shape", [{"missing": 1}, {}, {"degree": 8, "inside": 0.5}, {"inside": 0}])
def test_new_nodes_join_the_fitted_clusters(shape):
    graph, truth = planted_graph(2000, 4, **shape)
    old = np.sort(np.random.default_rng(1).permutation(2000)[:1800])
    new = np.setdiff1d(np.arange(2000), old)
    model = fit(subgraph(graph, old), 4)
    np.testing.assert_array_equal(model.predict_proba(subgraph(graph, old)), model.probabilities_)
    grown = model.predict(graph)
    assert np.mean(grown[old] == model.labels_) > 0.85
    refit = matched_labels(truth, fit(graph, 4).labels_)
    assert np.mean((matched_labels(truth, grown) == truth)[new]) > np.mean((refit == truth)[new]) - 0.05


def test_renumbered_nodes_are_not_taken_for_the_fitted_ones():
    graph, truth = planted_graph(1000, 4, signal=1)
    graph = graph.hide(truth < 2)
    order = np.random.default_rng(1).permutation(1000)
    adjacency = graph.adjacency[order][:, order]
    model = fit(graph, 4)
    assert model.source_ == "edges"
    found = model.predict(Graph(adjacency, graph.attributes[order], graph.observed[order]))
    assert np.mean((found == model.labels_[order])[truth[order] < 2]) > 0.98
    with pytest.raises(InputError, match="same ids"):
        fit(Graph(graph.adjacency), 4).predict(Graph(adjacency))


def test_profiles_are_in_the_users_units_and_from_known_values():
    graph, truth = planted_graph(400, 2)
    rng = np.random.default_rng(0)
    table = pd.DataFrame(
        {
            "id": np.arange(400),
            "income": np.where(graph.observed, rng.normal(30_000 + 20_000 * truth, 3000), np.nan),
            "noise": np.where(graph.observed, rng.normal(size=400), np.nan),
        }
    )
    edges = pd.DataFrame(dict(zip(("source", "target"), graph.adjacency.nonzero(), strict=True)))
    graph = Graph.from_frames(edges, table)
    model = fit(graph, 2)
    for cluster, profile in enumerate(model.profiles_):
        inside = model.labels_ == cluster
        [income] = profile["attributes"]
        assert income["name"] == "income"
        assert income["inside"] == pytest.approx(table.income[inside].median(), rel=1e-4)
        assert income["outside"] == pytest.approx(table.income[~inside].median(), rel=1e-4)
        assert profile["observed_share"] == pytest.approx(table.income[inside].notna().mean())
        assert inside[graph.ids.get_indexer(profile["members"])].all()
        assert cluster_profiles(graph, model.labels_, model.embedding_)[cluster].items() <= profile.items()


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"n_clusters": 11}, "11 clusters .* 10 nodes"),
        ({"n_clusters": 0}, "positive whole"),
        ({"n_clusters": 2.5}, "positive whole"),
        ({"max_clusters": 1}, "max_clusters"),
        ({"min_size": 0}, "min_size"),
        ({"node_type": "film"}, "no node type 'film'"),
    ],
)
def test_bad_counts_are_refused(arguments, message):
    with pytest.raises(InputError, match=message):
        clone(Clusterer(**arguments)).fit(Graph(np.ones((10, 10))))


def test_a_small_fit_loads_neither_pytorch_nor_a_compiler():
    script = (
        "import sys, graphfill as gf; gf.Clusterer().fit(gf.datasets.planted_graph(200).graph);"
        "print([name for name in ('torch', 'numba', 'dask') if name in sys.modules])"
    )
    assert subprocess.check_output([sys.executable, "-c", script], text=True) == "[]\n"
