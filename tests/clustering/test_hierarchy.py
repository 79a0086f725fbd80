"""Levels, cuts, odd edges, relations and node types, as users meet them."""

from itertools import pairwise

import networkx as nx
import numpy as np
import pandas as pd
import pytest
from scipy import sparse
from sklearn.metrics import adjusted_rand_score as ari

import graphfill as gf
from graphfill import Clusterer, Graph, InputError
from graphfill.datasets import planted_graph


def edges_of(*ends, n_nodes):
    first, second = np.hstack(ends)
    return sparse.csr_array((np.ones(len(first), bool), (first, second)), (n_nodes, n_nodes))


def inside(groups, count, rng):
    """Random edges within equal groups of consecutive nodes."""
    size, first = len(groups) // (groups.max() + 1), rng.integers(len(groups), size=count)
    return np.stack([first, groups[first] * size + rng.integers(size, size=count)])


def nested_graph(attributes=None, tight=6000):
    """Forty groups of thirty in four families."""
    rng, nodes = np.random.default_rng(0), np.arange(1200)
    ends = inside(nodes // 30, tight, rng), inside(nodes // 300, 1500, rng), inside(nodes * 0, 300, rng)
    return Graph(edges_of(*ends, n_nodes=1200), attributes, None if attributes is None else nodes % 2 == 0)


def words_graph():
    """Its families have attributes of their own, and its groups are faint."""
    rng = np.random.default_rng(1)
    return nested_graph(rng.normal(size=(1200, 40)) + rng.normal(size=(4, 40))[np.arange(1200) // 300], 3200)


def is_nested(coarse, fine):
    return len(np.unique(np.stack([coarse, fine]), axis=1).T) == len(np.unique(fine))


@pytest.fixture(scope="module", params=["edges", "words"])
def fitted(request):
    graph = nested_graph() if request.param == "edges" else words_graph()
    return graph, Clusterer().fit(graph)


def test_the_levels_are_the_planted_ones():
    model, nodes = Clusterer().fit(nested_graph()), np.arange(1200)
    assert (model.level_counts_, model.level_) == ([4, 40], 1)
    assert min(ari(nodes // 300, model.levels_[:, 0]), ari(nodes // 30, model.labels_)) > 0.98
    assert "4, 40" in model.summary()


def test_attributes_that_recognise_a_coarse_level_make_it_the_labels():
    model, nodes = Clusterer().fit(words_graph()), np.arange(1200)
    assert ari(nodes // 300, model.labels_) > 0.97
    assert ari(nodes // 30, model.levels_[:, -1]) > 0.6


def test_every_cut_has_its_count_and_lies_within_the_one_before(fitted):
    model = fitted[1]
    cuts = [model.cut(count) for count in range(1, model.level_counts_[-1] + 1)]
    assert (
        [len(np.unique(cut)) for cut in cuts] == [cut.max() + 1 for cut in cuts] == [*range(1, len(cuts) + 1)]
    )
    assert all(is_nested(*pair) for pair in pairwise(cuts))
    assert all((np.diff(np.bincount(cut)) <= 0).all() for cut in cuts)
    np.testing.assert_array_equal(
        np.transpose([cuts[count - 1] for count in model.level_counts_]), model.levels_
    )
    np.testing.assert_array_equal(model.levels_[:, model.level_], model.labels_)
    with pytest.raises(InputError, match="finest level has"):
        model.cut(len(cuts) + 1)


def test_a_saved_model_has_the_same_levels_and_cuts(fitted, tmp_path):
    graph, model = fitted
    model.save(tmp_path / "model.gf")
    loaded = gf.load(tmp_path / "model.gf")
    for found in (loaded.assign(), loaded.assign(graph)):
        for ours, theirs in zip(found, model.assign(), strict=True):
            np.testing.assert_allclose(ours, theirs, atol=1e-5)
    np.testing.assert_array_equal(loaded.cut(7), model.cut(7))
    assert loaded.summary() == model.summary()


def test_new_nodes_are_placed_at_every_level(fitted):
    graph, whole = fitted
    old, truth = np.flatnonzero(np.arange(1200) % 11 > 0), np.arange(1200)
    values = (graph.attributes[old], graph.observed[old]) if graph.n_columns else ()
    model = Clusterer().fit(Graph(graph.adjacency[old][:, old], *values, ids=old))
    levels = model.predict_levels(graph)
    assert all(is_nested(*pair) for pair in pairwise(levels.T))
    assert np.mean(levels[old] == model.levels_) > 0.98
    assert ari(truth[::11] // 30, levels[::11, -1]) > ari(truth[::11] // 30, whole.levels_[::11, -1]) - 0.15


@pytest.mark.parametrize("graph", [nested_graph, words_graph])
@pytest.mark.parametrize("min_size", [50, 400])
def test_no_cluster_is_below_the_least_size(graph, min_size):
    model = Clusterer(min_size=min_size).fit(graph())
    assert np.bincount(model.levels_[:, -1]).min() >= min_size
    assert min_size > 300 or ari(np.arange(1200) // 300, model.cut(4)) > 0.95


@pytest.mark.parametrize("count", [4, 35, 150])
def test_a_given_count_is_the_only_level(count):
    model, groups = Clusterer(n_clusters=count).fit(nested_graph()), np.arange(1200) // 30
    assert (model.level_counts_, len(np.unique(model.labels_))) == ([count], count)
    crossed = pd.crosstab(*((groups, model.labels_) if count < 40 else (model.labels_, groups)))
    assert crossed.max(axis=1).sum() > 0.98 * 1200
    assert is_nested(model.cut(2), model.labels_)


def test_the_most_clusters_is_a_cap():
    model = Clusterer(max_clusters=10).fit(nested_graph())
    assert model.level_counts_ == [4, 10]
    assert "most that" in model.summary()


def test_many_groups_have_no_level_above_and_no_dense_array(tmp_path):
    graph, truth = planted_graph(8000, 400, degree=14, inside=0.8, n_columns=4)
    model = Clusterer().fit(graph)
    assert len(model.level_counts_) == 1
    assert ari(truth, model.labels_) > 0.99
    model.save(tmp_path / "model.gf")
    with np.load(tmp_path / "model.gf") as arrays:
        assert max(np.size(arrays[name]) for name in arrays) <= 8000 * 32


@pytest.mark.parametrize(("n_groups", "degree"), [(6, 12), (36, 20)])
def test_large_groups_are_parted(n_groups, degree):
    graph, truth = planted_graph(500 * n_groups, n_groups, degree=degree, inside=0.5, missing=1)
    model = Clusterer().fit(graph)
    assert model.n_clusters_ == n_groups
    assert ari(truth, model.labels_) > 0.9


@pytest.mark.parametrize("kind", ["one heavy edge", "counts", "hub"])
def test_no_odd_edge_or_node_decides(kind):
    graph, truth = planted_graph(1500, 5, degree=14, inside=0.8, missing=1)
    edges, rng = sparse.triu(graph.adjacency, format="coo"), np.random.default_rng(0)
    if kind == "one heavy edge":
        edges.data[np.flatnonzero(truth[edges.row] != truth[edges.col])[0]] = 1e6
    elif kind == "counts":
        edges.data[:] = rng.zipf(1.7, edges.nnz)
    else:
        edges = edges + edges_of([np.zeros(750, int), np.arange(0, 1500, 2)], n_nodes=1500)
    model = Clusterer().fit(Graph(edges))
    assert model.n_clusters_ == 5
    assert ari(truth, model.labels_) > 0.98


@pytest.mark.parametrize(("count", "size"), [(2, 4), (20, 4), (40, 6)])
def test_a_ring_of_cliques(count, size):
    network = nx.ring_of_cliques(count, size) if count > 2 else nx.barbell_graph(size, 0)
    assert ari(np.array(network) // size, Clusterer().fit_predict(network)) == 1


def test_a_small_group_beside_a_giant_without_structure():
    rng, truth = np.random.default_rng(0), np.arange(3060) >= 3000
    ends = (
        rng.integers(3060, size=(2, 1500)),
        rng.integers(3000, size=(2, 15000)),
        rng.integers(3000, 3060, (2, 350)),
    )
    model = Clusterer().fit(Graph(edges_of(*ends, n_nodes=3060)))
    assert model.n_clusters_ == 2
    assert ari(truth, model.labels_) > 0.95


@pytest.mark.parametrize("count", [2, 6])
def test_a_complete_graph_has_the_structure_of_its_weights(count):
    rng, truth = np.random.default_rng(0), np.arange(120) % count
    weights = np.triu(rng.random((120, 120)), 1)
    assert Clusterer().fit(Graph(weights)).n_clusters_ == 1
    assert ari(truth, Clusterer().fit_predict(Graph(weights + 0.5 * np.triu(truth == truth[:, None])))) == 1


@pytest.mark.parametrize("edges", ["a clique", "faint communities"])
def test_attributes_that_cluster_far_better_than_the_edges_win(edges):
    rng, truth = np.random.default_rng(0), np.arange(2000) % 4
    adjacency = planted_graph(2000, 3, degree=8, inside=0.45 * (edges != "a clique")).graph.adjacency
    adjacency = adjacency + edges_of(np.triu_indices(6, 1), n_nodes=2000)
    model = Clusterer().fit(Graph(adjacency, rng.normal(size=(2000, 8)) + 4 * rng.normal(size=(4, 8))[truth]))
    assert (model.source_, ari(truth, model.labels_)) == ("attributes", 1)


@pytest.mark.parametrize("n_values", [2, 5, 20])
@pytest.mark.parametrize("inside_share", [0.45, 0.7])
def test_attributes_never_spoil_clear_communities(n_values, inside_share):
    graph, truth = planted_graph(1500, 20, degree=16, inside=inside_share)
    rng = np.random.default_rng(0)
    values = rng.normal(size=(1500, 40)) + rng.normal(size=(n_values, 40))[truth % n_values]
    alone = ari(truth, Clusterer().fit_predict(Graph(graph.adjacency)))
    assert (
        ari(truth, Clusterer().fit_predict(Graph(graph.adjacency, values, graph.observed)))
        > alone - 0.01
        > 0.9
    )


def frame_of(graph, **columns):
    first, second = sparse.triu(graph.adjacency).coords
    return pd.DataFrame({"source": first, "target": second, **columns})


@pytest.mark.parametrize("degree", [0, 10])
def test_an_outlier_or_a_heavy_tail_defines_no_cluster(degree):
    rng, truth = np.random.default_rng(0), np.arange(900) % 3
    nodes = pd.DataFrame(rng.normal(size=(900, 3)) + 8 * np.eye(3)[truth], columns=["a", "b", "c"])
    nodes = nodes.assign(id=range(900), spend=rng.pareto(0.8, 900), age=rng.normal(40, 5, 900))
    nodes.loc[0, "age"] = 1e7
    edges = frame_of(planted_graph(900, inside=0, degree=degree).graph)
    model = Clusterer().fit(Graph.from_frames(edges, nodes) if degree else Graph.from_table(nodes))
    assert model.n_clusters_ == 3
    assert ari(truth, model.labels_) > 0.97


@pytest.mark.parametrize("degree", [8, 80])
def test_a_meaningless_relation_is_left_out(degree, tmp_path):
    real, truth = planted_graph(900, 5, degree=8, inside=0.75)
    noise = planted_graph(900, inside=0, degree=degree, seed=1).graph
    edges = pd.concat([frame_of(real, relation="knows"), frame_of(noise, relation="saw")])
    graph = Graph.from_frames(edges, pd.DataFrame({"id": range(900)}))
    model = Clusterer().fit(graph)
    assert model.relation_weights_ == {"knows": 1, "saw": 0}
    assert ari(truth, model.labels_) > 0.93
    model.save(tmp_path / "model.gf")
    np.testing.assert_array_equal(gf.load(tmp_path / "model.gf").predict(graph), model.labels_)


@pytest.mark.parametrize("scale", [([-1], [1]), ([1, 2, 3], [4, 5])], ids=["signed", "stars"])
@pytest.mark.parametrize("node_type", [None, "user"])
def test_ratings_group_users_and_films_that_are_linked_at_random(scale, node_type):
    rng = np.random.default_rng(0)
    pairs = pd.DataFrame({"user_id": rng.integers(300, size=12000), "film_id": rng.integers(150, size=12000)})
    likes = pairs.user_id % 3 == pairs.film_id % 3
    pairs["rating"] = np.where(likes, rng.choice(scale[1], 12000), rng.choice(scale[0], 12000))
    graph = Graph.from_frames(pairs.drop_duplicates(["user_id", "film_id"]))
    model = Clusterer(node_type=node_type).fit(graph)
    shown = np.asarray(graph.node_types == node_type) | (node_type is None)
    assert ari(graph.ids.astype(int)[shown] % 3, model.labels_[shown]) == 1
    assert (model.levels_[~shown] == -1).all()
    assert not model.confidence_[~shown].any()
    assert sum(profile["size"] for profile in model.profiles_) == shown.sum()
    np.testing.assert_array_equal(model.predict_levels(graph), model.levels_)


@pytest.mark.parametrize("count", ["auto", 3])
def test_one_table_is_clustered_through_its_foreign_keys(count):
    rows = np.arange(240)
    orders = {
        "order_id": rows,
        "shop_id": rows // 80,
        "buyer_id": rows // 8,
        "total": rows // 80 * 50 + rows % 7,
    }
    tables = {"orders": orders, "shops": {"shop_id": range(3)}, "buyers": {"buyer_id": range(30)}}
    graph = Graph.from_tables({name: pd.DataFrame(columns) for name, columns in tables.items()})
    labels = Clusterer(n_clusters=count, node_type="buyers").fit_predict(graph)
    assert ari(np.arange(30) // 10, labels[graph.node_types == "buyers"]) == 1


def test_auxiliary_nodes_never_show():
    graph, truth = planted_graph(300, 3, degree=6, inside=0.8)
    nodes = pd.DataFrame({"id": range(300), "street": [f"s{x}-{row % 4}" for row, x in enumerate(truth)]})
    graph = Graph.from_frames(frame_of(graph), nodes, link_by=["street"])
    model = Clusterer(n_clusters=3).fit(graph)
    assert graph.n_nodes > 300
    results = *model.assign(graph), model.probabilities_, model.embedding_, model.evidence_, model.cut(2)
    assert {len(result) for result in results} == {300}
    assert ari(truth, model.labels_) > 0.98


@pytest.mark.parametrize(
    "shape", [{"degree": 12, "inside": 0.45}, {"degree": 8, "inside": 0.55, "missing": 1}]
)
def test_the_confidence_of_many_faint_communities_is_about_their_accuracy(shape):
    graph, truth = planted_graph(3000, 60, n_columns=8, **shape)
    model = Clusterer().fit(graph)
    accuracy = gf.metrics.clustering_scores(truth, model.labels_)["ACC"]
    assert 0.7 < accuracy < 0.98
    assert model.confidence_.mean() == pytest.approx(accuracy, abs=0.1)
