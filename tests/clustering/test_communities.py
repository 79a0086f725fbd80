"""The objectives, the moves and the merges, against dense formulas and peers."""

import networkx as nx
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import sparse, stats
from scipy.optimize import linear_sum_assignment
from scipy.special import gammaln
from scipy.stats import multivariate_normal
from sklearn.metrics import adjusted_rand_score as ari

from graphfill import Clusterer, Graph
from graphfill.clustering import measuring, stability
from graphfill.clustering.agreement import kept_cluster
from graphfill.clustering.communities import kernel, modularity, moves
from graphfill.clustering.communities.hierarchy import joined_by, merge_order
from graphfill.clustering.communities.objective import SIZE_PRIOR, Objective, fit_rates, fit_spread
from graphfill.clustering.communities.partition import Partition, alone, contract
from graphfill.clustering.communities.support import (
    attribute_support,
    merge_support,
    split_support,
    touching_share,
)
from graphfill.compute import place
from graphfill.datasets import planted_graph

OBJECTIVES = {
    "modularity": Objective(0.01),
    "attraction": Objective(0.01, attraction=0.02),
    "likelihood": Objective(0.01, strength=0.1, spread=np.array([0.5, 2.0], np.float32)),
}


def random_edges(n_nodes, rng):
    upper = np.triu(rng.random((n_nodes, n_nodes)) * (rng.random((n_nodes, n_nodes)) < 0.3), 1)
    return sparse.csr_array(upper + upper.T, dtype=np.float32)


def dense_objective(objective, edges, mass, labels):
    """In edge weight."""
    total = 0.0
    for own in np.eye(4, dtype=bool)[labels].T:
        total += (edges.toarray()[own][:, own].sum() - objective.resolution * mass[own, 0].sum() ** 2) / 2
        total += objective.attraction * np.sum(mass[own, 3:].sum(axis=0) ** 2) / 2
        if objective.strength:
            nats = SIZE_PRIOR * gammaln(own.sum() + 1)
            for values, spread in zip(mass[own & (mass[:, 2] > 0), 3:].T, objective.spread, strict=True):
                nats += multivariate_normal(cov=np.eye(len(values)) + spread).logpdf(values)
            total += nats / objective.strength
    return total


@pytest.mark.parametrize("n_edges", [0, kernel.COMPILED_FROM_EDGES], ids=["interpreted", "compiled"])
@pytest.mark.parametrize("name", OBJECTIVES)
def test_a_lead_is_the_loss_of_the_best_move(name, n_edges):
    rng, objective = np.random.default_rng(0), OBJECTIVES[name]
    edges, labels, seen = random_edges(30, rng), np.arange(30) % 4, rng.random(30) < 0.6
    mass = np.column_stack([edges.sum(axis=1), np.ones(30), seen, rng.normal(size=(30, 2)) * seen[:, None]])
    graph = moves.neighbourhoods(edges, labels, labels, mass, np.eye(4)[labels].T @ mass)
    run = kernel.runnable(kernel.find_rivals, n_edges) if n_edges else kernel.find_rivals
    rivals, leads = run(graph, objective, kernel.new_tally(edges.indptr), np.arange(30))
    now = dense_objective(objective, edges, mass, labels)
    assert np.isfinite(leads).sum() > 15
    for node in range(30):
        options = set(labels[edges[[node]].indices]) - {labels[node]}
        losses = {
            x: now - dense_objective(objective, edges, mass, np.where(alone(30) == node, x, labels))
            for x in options
        }
        if np.isfinite(leads[node]):
            assert leads[node] == pytest.approx(losses[rivals[node]], abs=1e-3)
            assert leads[node] == pytest.approx(min(losses.values()), abs=1e-3)
        else:
            assert min(losses.values()) > 0


def test_contraction_sums_the_weights_between_and_inside_groups():
    graph = planted_graph(200, 4).graph
    labels = np.random.default_rng(0).integers(9, size=200, dtype=np.int32)
    with place(graph) as space:
        found = contract(space, space.degree, labels)
    dense = np.eye(9)[labels].T @ graph.adjacency.toarray() @ np.eye(9)[labels]
    np.testing.assert_allclose(found.links.toarray() + np.diag(found.inside), dense)


@pytest.mark.parametrize("in_turn_edges", [moves.IN_TURN_EDGES, 0], ids=["in turn", "at once"])
def test_modularity_is_as_high_as_that_of_networkx(monkeypatch, in_turn_edges):
    monkeypatch.setattr(moves, "IN_TURN_EDGES", in_turn_edges)
    network = nx.LFR_benchmark_graph(400, 2.5, 1.5, 0.2, average_degree=8, min_community=15, seed=1)
    network.remove_edges_from(nx.selfloop_edges(network))
    rng = np.random.default_rng(0)
    with place(Graph(nx.to_scipy_sparse_array(network))) as space:
        first = moves.fragments(space, None, rng)
        labels = moves.louvain(space, space.degree, first, Objective(0.5 / space.n_edges), rng)
        claimed = contract(space, space.degree, labels).modularity
    ours = nx.community.modularity(network, [np.flatnonzero(labels == x) for x in np.unique(labels)])
    assert claimed == pytest.approx(ours, abs=1e-5)
    assert ours > nx.community.modularity(network, nx.community.louvain_communities(network, seed=0)) - 0.01


@pytest.mark.parametrize(("n_groups", "inside"), [(150, 0.45), (4, 0.5)])
def test_the_short_cuts_of_large_graphs_agree_with_the_whole_method(monkeypatch, n_groups, inside):
    graph, truth = planted_graph(6000, n_groups, degree=16, inside=inside, n_columns=8)
    whole = Clusterer().fit(graph)
    for module, name in ((moves, "IN_TURN_EDGES"), (measuring, "LARGE_EDGES"), (stability, "LARGE_EDGES")):
        monkeypatch.setattr(module, name, 10_000)
    monkeypatch.setattr(stability, "PART_EDGES", 15_000)
    large = Clusterer().fit(graph)
    assert ari(truth, large.labels_) > ari(truth, whole.labels_) - 0.03 > 0.8
    assert large.confidence_.mean() == pytest.approx(whole.confidence_.mean(), abs=0.05)


def test_rates_and_spread_recover_what_was_planted():
    # Ten equal groups with 64% of the weight inside: 6.4 and 0.4 times the rate of chance.
    found = fit_rates(64_000, np.full(10, 10_000.0), 1.0)
    assert (found.strength, found.resolution * 1e5) == pytest.approx((np.log(16), 6 / np.log(16)), rel=1e-3)
    rng, labels = np.random.default_rng(0), np.arange(6000) % 300
    points = rng.normal(size=(6000, 5))
    points[:, 0] = (points[:, 0] + 1.5 * rng.normal(size=300)[labels]) / (1 + 1.5**2) ** 0.5
    axes, spread = fit_spread(np.eye(300)[labels].T @ np.column_stack([np.ones((6000, 3)), points]))
    assert abs(axes[:, -1]).argmax() == 0
    assert spread[-1] == pytest.approx(1.5**2, rel=0.3)
    assert spread[:-1].sum() < 0.05


def test_the_support_of_a_split_by_hand():
    # Two triangles: six edges at log 2 each, against ten ways to split six nodes and five pairs of sizes.
    triangles = Partition(np.arange(6) // 3, sparse.csr_array((2, 2)), np.array([[6.0, 3], [6, 3]]))
    assert split_support(triangles, 1.0) == pytest.approx(6 * np.log(2) - np.log(10 * 5))


def test_the_support_of_a_merge_by_hand():
    # Two pairs with 30 edges each, where chance puts a third of them. Three pairings, three pairs of sizes.
    links = sparse.csr_array(30.0 * np.eye(4)[[1, 0, 3, 2]])
    pairs = Partition(alone(4), links, np.full((4, 2), 30.0))
    found = merge_support(pairs, np.array([0, 0, 1, 1]), np.zeros(4, int), 1.0)
    assert found == pytest.approx(60 * np.log(3) - np.log(3 * 3) - np.log(121))


def test_merges_join_the_closest_first_and_stay_within_parents():
    links = sparse.csr_array(([1.0, 5, 2], ([0, 1, 3], [1, 2, 4])), (6, 6))
    pairs = merge_order(links + links.T, np.ones(6), np.array([0, 0, 0, 1, 1, 1]))
    assert [sorted(pair) for pair in pairs[:2].tolist()] == [[1, 2], [3, 4]]
    assert joined_by(*pairs.T, 6).tolist() == [0, 0, 0, 1, 1, 1]


@given(st.integers(0, 10_000))
def test_kept_nodes_are_those_of_the_hungarian_matching(seed):
    rng = np.random.default_rng(seed)
    first, second = rng.integers(5, size=60), rng.integers(rng.integers(1, 9), size=60)
    table = np.eye(5)[first].T @ np.eye(9)[second]
    assert kept_cluster(first, second).sum() == table[linear_sum_assignment(-table)].sum()


@pytest.mark.parametrize("unit_size", [1, 5], ids=["nodes", "blocks"])
def test_modularity_damps_every_edge_by_its_ends_mean_degrees(unit_size):
    rng = np.random.default_rng(0)
    edges = random_edges(40, rng).sign()
    degrees = edges.sum(axis=1)
    labels = np.arange(40) // unit_size
    with place(Graph(edges)) as space:
        units = contract(space, np.column_stack([degrees, np.ones(40)]).astype(np.float32), labels)
        optimum = modularity.fit_modularity(space, units, np.zeros((units.n_groups, 0)), rng)

    scales = (np.bincount(labels, degrees) / unit_size)[labels] ** -modularity.DAMPING
    damped = scales[:, None] * edges.toarray() * scales
    np.testing.assert_allclose(optimum.mass[:, 0], np.bincount(labels, damped.sum(axis=1)), rtol=1e-5)
    assert optimum.objective.resolution == pytest.approx(modularity.RESOLUTION / damped.sum(), rel=1e-5)


def test_the_support_of_attributes_is_a_gaussian_likelihood_ratio():
    values = np.random.default_rng(0).normal(np.repeat([-2, 2], 4))
    labels = np.repeat([0, 1], 4)
    totals = np.column_stack([np.full((2, 3), 4), np.bincount(labels, values)])
    halves = Partition(labels, links=sparse.csr_array((2, 2)), totals=totals)
    with_centres = stats.multivariate_normal(cov=np.eye(8) + 3 * np.equal.outer(labels, labels))
    expected = with_centres.logpdf(values) - stats.norm.logpdf(values).sum()
    assert attribute_support(halves, spread=np.array([3.0])) == pytest.approx(expected)


def test_the_share_of_touching_communities_by_hand():
    # In a row of three with volumes 1, 2 and 1, only the ends do not touch.
    row = sparse.csr_array(nx.to_numpy_array(nx.path_graph(3)))
    three = Partition(np.arange(3), links=row, totals=np.array([[1.0], [2.0], [1.0]]))
    assert touching_share(three) == pytest.approx((2 + 2) / (2 + 2 + 1))
