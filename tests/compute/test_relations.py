"""The operations over relations and edges, on every back end, against dense formulas."""

import numpy as np
import pandas as pd
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse

from graphfill import Graph
from graphfill.compute import Direction, place
from graphfill.compute.relations import Band

N = 131
ALL = np.arange(N)
RNG = np.random.default_rng(0)
RATES, KNOWS = ((RNG.random((N, N)) < 0.04) * RNG.uniform(1, 9, (N, N)) * (1 - np.eye(N)) for _ in range(2))
KNOWS = np.maximum(KNOWS, KNOWS.T)
STARS = np.where(RNG.random((N, N)) < 0.2, np.nan, RNG.integers(-2, 3, (N, N)))
X = RNG.standard_normal((N, 3), np.float32)


def two_relations():
    graph = Graph(np.maximum(RATES, KNOWS))
    graph.relations = {
        "rates": sparse.csr_array(RATES, dtype="f"),
        "knows": sparse.csr_array(KNOWS, dtype="f"),
    }
    graph.edge_values = {"rates": {"stars": STARS[RATES > 0]}, "knows": {}}
    graph.node_types = pd.Categorical.from_codes(ALL % 2, ["user", "film"])
    return graph


def mean_one(matrix):
    return matrix / matrix[matrix > 0].mean()


def assert_adjacency(space, matrix, degree=None):
    assert_allclose(space.result(space.product(space.put(ALL, X))), matrix @ X, atol=1e-4)
    assert_allclose(
        space.result(space.degree)[:, 0], matrix.sum(axis=1) if degree is None else degree, rtol=1e-5
    )


def test_each_direction_of_each_relation(anywhere):
    given = (RATES > 0) & ~np.isnan(STARS)
    with place(two_relations(), **anywhere) as space:
        assert space.directions == [
            ("rates", False, None),
            ("rates", True, None),
            ("rates", False, "stars"),
            ("rates", True, "stars"),
            ("knows", False, None),
        ]
        assert_adjacency(space.along(Direction("rates")), mean_one(RATES))
        assert_adjacency(space.along(Direction("rates", True)), mean_one(RATES).T)
        stars = np.where(given, STARS, 0)
        assert_adjacency(space.along(Direction("rates", True, "stars")), stars.T, given.sum(axis=0))
        assert_array_equal(space.result(space.node_type), ALL % 2)


def test_sums_of_relations_and_changed_weights(anywhere):
    union = mean_one(np.maximum(np.maximum(RATES, RATES.T), KNOWS))
    with place(two_relations(), **anywhere) as space:
        rates = np.maximum(mean_one(RATES), mean_one(RATES).T)
        summed = space.weighted_sum({"rates": 3, "knows": 0.5})
        assert_adjacency(summed, mean_one(3 * rates + 0.5 * mean_one(KNOWS)))
        assert space.weighted_sum({"rates": 0, "knows": 1}).n_edges == np.count_nonzero(KNOWS) // 2
        assert_adjacency(space.reweighted(np.log1p), mean_one(np.log1p(union)))
        assert_adjacency(space, union)


def test_a_band_keeps_the_edges_on_one_side_of_a_value(anywhere):
    with place(two_relations(), **anywhere) as space:
        for upper in (True, False):
            # An edge without stars is in the lower band.
            kept = np.where((STARS >= 1) == upper, RATES, 0)
            band = space.weighted_sum({Band("rates", "stars", split=1, upper=upper): 1})
            assert_adjacency(band, mean_one(np.maximum(kept, kept.T)))


def test_an_undirected_graph_has_no_direction_to_add(anywhere):
    with place(Graph(KNOWS), **anywhere) as space:
        assert space.directions == []
        for nothing in (space.weighted_sum({}), space.along(Direction("rates"))):
            assert_adjacency(nothing, np.zeros((N, N)))
        assert_adjacency(space.weighted_sum({"edges": 2}), mean_one(KNOWS))


def test_functions_over_edges(anywhere):
    labels = ALL % 5
    members = np.eye(5)[labels]

    def largest_neighbour(edges, index, own):
        return np.maximum((edges.toarray() > 0) * index, own[:, None]).max(axis=1)

    def contracted(edges, reached, own):
        return own.T @ edges @ reached

    with place(Graph(KNOWS), **anywhere) as space:
        largest = space.result(space.map_edges(largest_neighbour, [space.index], space.index))
        assert_array_equal(largest, np.maximum(((KNOWS > 0) * ALL).max(axis=1), ALL))
        tall = space.map_on_host(lambda own: sparse.eye_array(5, format="csr")[own], space.put(ALL, labels))
        assert_allclose(
            space.take(space.sparse_product(tall), ALL).toarray(), mean_one(KNOWS) @ members, 1e-5
        )
        between = space.total_edges(contracted, [tall], tall)
        assert_allclose(between.toarray(), members.T @ mean_one(KNOWS) @ members, 1e-5)
