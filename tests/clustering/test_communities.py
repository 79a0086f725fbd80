"""The likelihood, the moves and the merges, against dense formulas and peers."""

import networkx as nx
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import sparse
from scipy.optimize import linear_sum_assignment
from scipy.special import gammaln
from scipy.stats import multivariate_normal

from graphfill import Graph
from graphfill.clustering.agreement import kept_cluster
from graphfill.clustering.communities import by_modularity
from graphfill.clustering.hierarchy import joined_by, merge_order
from graphfill.clustering.likelihood import SIZE_PRIOR, Likelihood, evidence, fit_rates, fit_spread
from graphfill.clustering.moves import Scoring, contract, scored_options
from graphfill.clustering.shortlist import COMPILED_ENTRIES, shortlist
from graphfill.compute import place
from graphfill.datasets import planted_graph


def random_edges(n_nodes, rng):
    upper = np.triu(rng.random((n_nodes, n_nodes)) * (rng.random((n_nodes, n_nodes)) < 0.3), 1)
    return sparse.csr_array(upper + upper.T, dtype=np.float32)


@pytest.mark.parametrize("n_entries", [0, COMPILED_ENTRIES], ids=["numpy", "compiled"])
@given(seed=st.integers(0, 10_000))
def test_the_shortlist_has_the_best_linked_communities(n_entries, seed):
    rng = np.random.default_rng(seed)
    edges, labels = random_edges(20, rng), rng.integers(7, size=20, dtype=np.int32)
    rows, penalty = np.flatnonzero(rng.random(20) < 0.6), rng.random(7) / 10
    volume = edges.sum(axis=1)[rows].astype(float)
    options, gains = shortlist(edges, labels, rows, labels[rows], volume, penalty, 3, np.inf, n_entries)
    weights = edges.toarray()[rows] @ np.eye(7)[labels]
    every = weights - np.outer(volume, penalty)
    listed = np.isfinite(gains)
    np.testing.assert_allclose(gains[listed], np.take_along_axis(every, options, 1)[listed], atol=1e-5)
    every[(weights == 0) | (np.eye(7)[labels[rows]] > 0)] = -np.inf
    np.testing.assert_allclose(gains[:, 1:], -np.sort(-every)[:, :2], atol=1e-5)


def test_gains_are_differences_of_the_likelihood():
    rng = np.random.default_rng(0)
    edges, labels, seen = random_edges(30, rng), np.arange(30, dtype=np.int32) % 4, rng.random(30) < 0.6
    points, degrees = rng.normal(size=(30, 2)) * seen[:, None], edges.sum(axis=1)
    model = Likelihood(0.01, 0.7, np.array([0.5, 2.0]))

    def dense(labels):
        total = 0.0
        for own in np.eye(4, dtype=bool)[labels].T:
            total += 0.7 * (edges.toarray()[own][:, own].sum() - 0.01 * degrees[own].sum() ** 2) / 2
            total += SIZE_PRIOR * gammaln(own.sum() + 1)
            for values, spread in zip(points[own & seen].T, model.spread, strict=True):
                total += multivariate_normal(cov=np.eye(len(values)) + spread).logpdf(values)
        return total

    mass = np.column_stack([degrees, np.ones(30), seen, points])
    totals = np.eye(4)[labels].T @ mass
    scoring = Scoring(model, totals, 0.01 * totals[:, 0], 0)
    options, gains = scored_options(edges, labels, np.arange(30), labels, mass, scoring, every=True)
    for node, place_ in zip(*np.nonzero(np.isfinite(gains)), strict=True):
        moved = np.where(np.arange(30) == node, options[node, place_], labels)
        assert gains[node, place_] - gains[node, 0] == pytest.approx(dense(moved) - dense(labels), abs=1e-4)


def test_contraction_sums_the_weights_between_and_inside_groups():
    graph = planted_graph(200, 4).graph
    labels = np.random.default_rng(0).integers(9, size=200, dtype=np.int32)
    with place(graph) as space:
        found = contract(space, space.degree, labels)
    dense = np.eye(9)[labels].T @ graph.adjacency.toarray() @ np.eye(9)[labels]
    np.testing.assert_allclose(found.links.toarray() + np.diag(found.inside), dense)


def test_modularity_is_as_high_as_that_of_networkx():
    network = nx.LFR_benchmark_graph(400, 2.5, 1.5, 0.2, average_degree=8, min_community=15, seed=1)
    network.remove_edges_from(nx.selfloop_edges(network))
    with place(Graph(nx.to_scipy_sparse_array(network))) as space:
        labels = by_modularity(space, np.random.default_rng(0))
    ours = nx.community.modularity(network, [np.flatnonzero(labels == x) for x in np.unique(labels)])
    assert ours > nx.community.modularity(network, nx.community.louvain_communities(network, seed=0)) - 0.01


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


def test_evidence_by_hand():
    # Two triangles: six edges at log 2 each, against ten ways to split six nodes and five pairs of sizes.
    found = evidence(np.full(2, 6.0), np.full(2, 6.0), np.full(2, 3), np.zeros(2, int), 1.0)
    assert found == pytest.approx(6 * np.log(2) - np.log(10 * 5), abs=0.02)


def test_merges_join_the_closest_first_and_stay_within_parents():
    links = sparse.csr_array(([1.0, 5, 9, 2], ([0, 1, 2, 3], [1, 2, 3, 4])), (6, 6))
    pairs = merge_order(links + links.T, np.ones(6), np.array([0, 0, 0, 1, 1, 1]))
    assert [sorted(pair) for pair in pairs[:2].tolist()] == [[1, 2], [3, 4]]
    assert joined_by(pairs.T, 6).tolist() == [0, 0, 0, 1, 1, 1]


@given(st.integers(0, 10_000))
def test_kept_nodes_are_those_of_the_hungarian_matching(seed):
    rng = np.random.default_rng(seed)
    first, second = rng.integers(5, size=60), rng.integers(rng.integers(1, 9), size=60)
    table = np.eye(5)[first].T @ np.eye(9)[second]
    assert kept_cluster(first, second).sum() == table[linear_sum_assignment(-table)].sum()
