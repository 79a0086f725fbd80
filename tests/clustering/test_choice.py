"""The choice of an engine, and what must hold whichever is chosen."""

import networkx as nx
import numpy as np
import pandas as pd
import pytest
from scipy import sparse
from sklearn.metrics import adjusted_mutual_info_score
from sklearn.metrics import adjusted_rand_score as ari

import graphfill as gf
from graphfill import Clusterer, Graph, InputError
from graphfill.clustering.agreement import kept_cluster
from graphfill.clustering.choice import Evidence, choose
from graphfill.clustering.previous import carry_numbers
from graphfill.clustering.profiles.segments import clump_score
from graphfill.datasets import planted_graph

RICH = Evidence(edge_support=900, reliability=0.8, n_dimensions=100, n_blocks=90, n_communities=20)


@pytest.mark.parametrize(
    ("evidence", "outcome"),
    [
        (Evidence(), "none"),
        (Evidence(reliability=0.3), "none"),
        (Evidence(beats_rewiring=True), "communities"),
        (Evidence(edge_support=50, attribute_support=60), "attributes"),
        (Evidence(edge_support=50, attribute_support=60, reliability=0.5), "communities"),
        (Evidence(n_spectral=2, n_groups=2), "search"),
        (Evidence(profile_signal=3.0), "profiles"),
        (Evidence(profile_signal=1.0), "none"),
        (RICH, "search"),
        (RICH._replace(n_dimensions=8), "communities"),
        (RICH._replace(n_communities=200), "communities"),
        (RICH._replace(blocks_suffice=True), "blocks"),
        (RICH._replace(blocks_describe_better=True), "search"),
        (RICH._replace(n_dimensions=8, blocks_describe_better=True), "blocks"),
        (RICH._replace(n_dimensions=8, blocks_describe_better=True, n_blocks=5), "communities"),
        (RICH._replace(blocks_suffice=True, n_blocks=5), "search"),
    ],
)
def test_the_choice(evidence, outcome):
    assert choose(evidence) == outcome


def roads(n_nodes=900, seed=0):
    """Points in a square, each linked to those near it, and where they lie."""
    network = nx.random_geometric_graph(n_nodes, (2.5 / n_nodes) ** 0.5, seed=seed)
    return nx.to_scipy_sparse_array(network), np.array([network.nodes[x]["pos"] for x in network])


def purchases(n_customers=240, loyalty=0.6, seed=0):
    """Customers of three tastes, who reach the products' kinds only through a table of transactions."""
    rng = np.random.default_rng(seed)
    buyer = rng.integers(n_customers, size=25 * n_customers)
    kind = np.where(rng.random(len(buyer)) < loyalty, buyer % 3, rng.integers(6, size=len(buyer)))
    kinds = np.array(["tea", "bread", "soap", "milk", "jam", "rice"])
    tables = {
        "customers": {"customer_id": range(n_customers), "age": rng.integers(20, 80, n_customers) + 0.5},
        "products": {"product_id": range(600), "kind": kinds[np.arange(600) % 6]},
        "sales": {
            "sale_id": range(len(buyer)),
            "customer_id": buyer,
            "product_id": kind + 6 * rng.integers(100, size=len(buyer)),
            "till": [f"till {x % 4}" for x in buyer],
        },
    }
    return {name: pd.DataFrame(columns) for name, columns in tables.items()}


def masked_input(outcome, observed):
    """A graph of 900 nodes to cluster, and the settings, that lead to `outcome`."""
    rng, groups = np.random.default_rng(0), np.arange(900) % 5 // 2
    if outcome == "profiles":
        tables = purchases(900)
        tables["customers"]["age"] = tables["customers"]["age"].where(observed)
        return Graph.from_tables(tables), {"node_type": "customers"}
    if outcome == "communities":
        adjacency, places = roads()
        return Graph(adjacency, places + rng.normal(0, 0.3, (900, 2)), observed), {}
    if outcome == "attributes":
        adjacency = planted_graph(900, inside=0, degree=6).graph.adjacency
        return Graph(adjacency, rng.normal(size=(900, 3)) + 8 * np.eye(3)[groups], observed), {}
    shape = {"n_clusters": 45, "inside": 0.7} if outcome == "blocks" else {"degree": 6, "inside": 0.55}
    graph = planted_graph(900, missing=0, signal=0.8, **shape).graph
    return graph.hide(observed), {} if outcome == "blocks" else {"n_clusters": 8}


@pytest.mark.parametrize("missing", [0.3, 0.7])
@pytest.mark.parametrize("outcome", ["communities", "blocks", "search", "profiles", "attributes"])
def test_clusters_never_follow_a_random_mask(outcome, missing):
    observed = np.random.default_rng(5).random(900) > missing
    graph, settings = masked_input(outcome, observed)
    model = Clusterer(**settings).fit(graph)
    assert model.outcome_ == outcome
    linked = graph.degrees[:900] > 0
    revealed = adjusted_mutual_info_score(observed[linked], model.labels_[:900][linked], average_method="min")
    assert revealed < 0.03


def test_confidence_is_about_the_share_that_another_seed_keeps():
    graph = Graph(nx.to_scipy_sparse_array(nx.grid_2d_graph(40, 40)))
    first, *others = (Clusterer(random_state=seed).fit(graph) for seed in range(4))
    kept = np.mean([kept_cluster(first.labels_, other.labels_) for other in others])
    assert kept < 0.8
    assert first.confidence_.mean() == pytest.approx(kept, abs=0.08)


def test_a_level_is_at_modularitys_scale():
    network = nx.ring_of_cliques(60, 4)
    model = Clusterer().fit(network)

    def modularity(labels):
        return nx.community.modularity(network, [np.flatnonzero(labels == x) for x in np.unique(labels)])

    best = nx.community.modularity(network, nx.community.louvain_communities(network, seed=0))
    assert modularity(model.labels_) < best - 0.02 < max(map(modularity, model.levels_.T))


def test_the_order_of_the_rows_changes_nothing():
    source, target = sparse.triu(roads(300)[0]).coords
    edges = pd.DataFrame({"source": [f"n{x}" for x in source], "target": [f"n{x}" for x in target]})
    results = []
    for frame in (edges, edges.sample(frac=1, random_state=0)):
        graph = Graph.from_frames(frame)
        model = Clusterer().fit(graph)
        np.testing.assert_array_equal(model.predict(graph), model.labels_)
        results.append(pd.DataFrame({"cluster": model.labels_, "sure": model.confidence_}, graph.ids))
    pd.testing.assert_frame_equal(results[0].sort_index(), results[1].sort_index())


def test_a_stray_clique_hides_no_sparse_groups():
    graph, truth = planted_graph(800, 2, degree=8, inside=0.7, missing=1)
    labels = Clusterer().fit_predict(Graph(sparse.block_diag([graph.adjacency, np.ones((5, 5))])))
    assert ari(truth, labels[:800]) > 0.85


def test_a_column_of_noise_splits_no_clump_and_unrelated_categories_are_none():
    rng, truth = np.random.default_rng(0), np.arange(450) % 3
    table = pd.DataFrame({"id": range(450), "noise": rng.normal(size=450)})
    clumped = table.assign(x=rng.normal(10 * truth), y=rng.normal(10 * (truth == 1)))
    assert ari(truth, Clusterer().fit_predict(Graph.from_table(clumped))) == 1
    unrelated = table.assign(sex=rng.choice(["f", "m"], 450), plan=rng.choice(list("abc"), 450))
    assert not Clusterer().fit(Graph.from_table(unrelated)).has_structure_


def test_the_score_of_clumps_by_hand():
    # Two halves whose centres lie ten deviations apart have 26 times the variance of either.
    labels = np.arange(1000) % 2
    points = (10.0 * labels + np.arange(1000) // 2 % 2 * 2)[:, None]
    expected = np.log(26.026 / 1.026) / 2 - np.log(2) - np.log(1000) / 1000
    assert clump_score(points, labels, np.zeros((1, 1))) == pytest.approx(expected)


@pytest.mark.parametrize("count", ["auto", 3])
def test_customers_are_segmented_and_named_by_what_they_buy(count, tmp_path):
    tables = purchases()
    earlier = {
        **tables,
        "customers": tables["customers"][:210],
        "sales": tables["sales"].query("customer_id < 210"),
    }
    model = Clusterer(n_clusters=count, node_type="customers").fit(Graph.from_tables(earlier))
    assert ari(np.arange(210) % 3, model.labels_[:210]) > 0.97
    for profile in model.profiles_:
        taste = ["tea", "bread", "soap"][int(profile["members"][0]) % 3]
        assert profile["name"] == f"kind: more {taste}"
        assert profile["activity"][0]["inside"] == pytest.approx(0.6 + 0.4 / 6, abs=0.04)
    model.save(tmp_path / "model.gf")
    grown = gf.load(tmp_path / "model.gf").predict(Graph.from_tables(tables))
    assert ari(np.arange(240) % 3, grown[:240]) > 0.97


def test_random_purchases_have_no_segments():
    model = Clusterer(node_type="customers").fit(Graph.from_tables(purchases(loyalty=0)))
    assert (model.has_structure_, model.n_clusters_) == (False, 1)


@pytest.mark.parametrize("count", ["auto", 3])
def test_a_new_island_has_no_evidence(count):
    adjacency = planted_graph(300, 3).graph.adjacency
    model = Clusterer(n_clusters=count).fit(Graph(adjacency))
    found = model.assign(Graph(sparse.block_diag([adjacency, np.ones((8, 8))])))
    assert found.unreached.tolist() == [False] * 300 + [True] * 8
    assert found.confidence[300:].max() < 0.4


@pytest.mark.parametrize("outcome", ["communities", "blocks", "search", "profiles", "attributes"])
def test_earlier_clusters_keep_their_numbers(outcome, tmp_path):
    graph, settings = masked_input(outcome, np.random.default_rng(5).random(900) > 0.1)
    settings = settings | {"n_clusters": 5} if outcome == "search" else settings
    earlier = 100 + 3 * Clusterer(**settings).fit_predict(graph)[:900]
    previous = pd.Series(earlier, graph.ids[:900].astype(str)).sample(frac=0.9, random_state=0)
    model = Clusterer(random_state=1, **settings).fit(graph, previous=previous)
    assert np.mean(model.labels_[:900] == earlier) > 0.88
    assert model.changes_["kept"] > 0.88
    assert [profile["cluster"] for profile in model.profiles_] == model.cluster_numbers_.tolist()
    np.testing.assert_array_equal(
        model.cluster_numbers_[model.probabilities_[:900].argmax(axis=1)], model.labels_[:900]
    )
    model.save(tmp_path / "model.gf")
    loaded = gf.load(tmp_path / "model.gf")
    np.testing.assert_array_equal(loaded.predict(graph), model.labels_)
    assert loaded.summary() == model.summary()


def test_earlier_clusters_split_merge_and_vanish():
    graph, truth = planted_graph(2000, 40, inside=0.8, missing=1)
    earlier = np.where(truth == 1, 0, truth)
    earlier[np.flatnonzero(truth == 2)[:10]] = 50
    earlier[np.flatnonzero(truth == 1)[:5]] = -1
    model = Clusterer().fit(graph, previous=pd.Series({**dict(enumerate(earlier)), "gone": 60}))
    assert ari(truth, model.labels_) == 1
    assert model.changes_["split"] == [{"cluster": 0, "into": [0, 61]}]
    assert model.changes_["merged"] == [{"cluster": 2, "from": [2, 50]}]
    assert (model.changes_["new"], model.changes_["vanished"]) == ([61], [50, 60])
    assert "Split: 0 into 0, 61.\nMerged: 2, 50 into 2.\nNew: 61.\nVanished: 50, 60." in model.summary()


def test_a_number_is_not_given_to_a_stranger():
    earlier = np.repeat([7, 8], [98, 2])
    labels = np.repeat([0, 1, 1], [70, 28, 2])
    assert carry_numbers(earlier, labels, 2, np.array([7, 8]))[0].tolist() == [7, 9]


@pytest.mark.parametrize(
    ("previous", "message"),
    [
        ({0: "a"}, "whole numbers"),
        ({0: 0.5}, "whole numbers"),
        ({"x": 1}, "None of"),
        ({0: 1, "0": 2}, "twice"),
    ],
)
def test_bad_earlier_clusters_are_refused(previous, message):
    with pytest.raises(InputError, match=message):
        Clusterer().fit(Graph(np.ones((4, 4))), previous=pd.Series(previous))
