import numpy as np
import pytest
from scipy import sparse
from scipy.sparse.csgraph import shortest_path
from scipy.spatial.distance import cdist
from scipy.stats import multivariate_normal

pytest.importorskip("torch")

import torch

from graphfill.datasets import planted_graph
from graphfill.errors import InputError
from graphfill.neural import layers, neighbours, pairs
from graphfill.neural.centres import Centres, matching
from graphfill.neural.layers import Dropout
from graphfill.neural.operators import Operator, normalised
from graphfill.neural.training import minimise

CPU = torch.device("cpu")


def normal(*shape, seed=0):
    return torch.tensor(np.random.default_rng(seed).normal(size=shape), dtype=torch.float32)


def assert_same_function(ours, dense, x):
    results = []
    for function in (ours, dense):
        leaf = x.clone().requires_grad_()
        value = function(leaf)
        value.sin().sum().backward()
        results.append((value.detach(), leaf.grad))
    torch.testing.assert_close(*results, atol=1e-4, rtol=1e-4)


def test_sparse_products_and_their_gradients():
    matrix = sparse.random_array((12, 12), density=0.2, format="csr", dtype=np.float32, rng=0)
    operator, dense, x = Operator(matrix, CPU), torch.tensor(matrix.toarray()), normal(12, 3)
    assert_same_function(operator, lambda x: dense @ x, x)
    assert_same_function(lambda x: operator(x, operator.values**2), lambda x: dense**2 @ x, x)
    assert_same_function(lambda x: operator.series(x, 2), lambda x: x + dense @ x + dense @ dense @ x, x)
    assert_same_function(
        lambda x: operator.power(x.repeat(1, 50), 2), lambda x: dense @ dense @ x.repeat(1, 50), x
    )


def test_pair_loss_in_chunks_equals_the_whole(monkeypatch):
    monkeypatch.setattr(pairs, "CHUNK_VALUES", 12)
    ends = np.random.default_rng(0).integers(10, size=(2, 23))
    shares, ours, theirs = normal(23), normal(4).requires_grad_(), normal(4).requires_grad_()
    results = []
    for loss in (
        lambda z: pairs.pair_loss(z, ends, lambda product, span: shares[span] @ (product @ ours).tanh()),
        lambda z: shares @ ((z[ends[0]] * z[ends[1]]) @ theirs).tanh(),
    ):
        z = normal(10, 4).requires_grad_()
        value = loss(z)
        value.backward()
        results.append((value.detach(), z.grad))
    torch.testing.assert_close(*results)
    torch.testing.assert_close(ours.grad, theirs.grad)


def test_hiding_an_edge_hides_both_directions(small):
    edges = pairs.Edges(small.adjacency)
    hidden = np.arange(len(edges)) % 3 == 0
    expected = small.adjacency.toarray()
    first, second = edges.pairs[:, hidden]
    assert expected[first, second].all()
    expected[first, second] = expected[second, first] = 0
    np.testing.assert_array_equal(edges.without(hidden).toarray(), expected)


def test_non_edges_cover_exactly_the_unlinked_pairs(small):
    drawn = pairs.Edges(small.adjacency).non_edges(8000, np.random.default_rng(0))
    assert drawn.shape == (2, 8000)
    unlinked = np.argwhere(np.triu(small.adjacency.toarray() == 0, 1))
    np.testing.assert_array_equal(np.unique(drawn.T, axis=0), unlinked)
    complete = pairs.Edges(sparse.csr_array(1 - np.eye(4)))
    assert complete.non_edges(5, np.random.default_rng(0)).shape == (2, 0)


@pytest.mark.parametrize("draw", [layers._kept_by_numpy, layers._kept_by_torch], ids=["processor", "card"])
def test_dropout_drops_its_share_and_keeps_the_mean(draw, monkeypatch):
    monkeypatch.setattr(layers, "_kept_by_numpy", draw)
    dropped, again = (Dropout(0.4, np.random.default_rng(0))(torch.ones(301, 333)) for _ in range(2))
    assert torch.equal(dropped, again)
    assert (dropped == 0).float().mean().item() == pytest.approx(0.4, abs=0.01)
    assert dropped.mean().item() == pytest.approx(1, abs=0.01)


def test_similar_nodes_match_a_search_of_all_pairs(small, monkeypatch):
    monkeypatch.setattr(neighbours, "CHUNK_ROWS", 7)
    z, adjacency = normal(30, 5), Operator(normalised(small.adjacency), CPU)
    anywhere, nearby = neighbours.most_similar(z, adjacency, 2, 4, np.random.default_rng(0))
    order = np.argsort(cdist(z, z, "cosine"), axis=1)[:, 1:]
    np.testing.assert_array_equal(anywhere, order[:, :4])
    hops = shortest_path(small.adjacency, unweighted=True)
    for node in range(30):
        expected = [other for other in order[node] if hops[node, other] <= 2]
        assert nearby[node].tolist() == [*expected, -1, -1, -1, -1][:4]


def test_the_approximate_search_finds_most_true_neighbours(monkeypatch):
    monkeypatch.setattr(neighbours, "EXACT_NODES", 100)
    monkeypatch.setattr(neighbours, "CELL_NODES", 100)
    graph = planted_graph(600, 6, degree=4, n_columns=8, signal=2, missing=0).graph
    z, adjacency = torch.tensor(graph.attributes), Operator(normalised(graph.adjacency), CPU)
    anywhere, nearby = neighbours.most_similar(z, adjacency, 2, 4, np.random.default_rng(0))
    exact = np.argsort(cdist(z, z, "cosine"), axis=1)[:, 1:5]
    assert (anywhere[:, :, None] == exact[:, None]).any(axis=1).mean() > 0.9
    hops = np.take_along_axis(shortest_path(graph.adjacency, unweighted=True), nearby, axis=1)
    assert set(hops[nearby >= 0]) == {1, 2}
    assert all(len(set(row)) == 4 for row in anywhere)


def test_soft_assignment_is_the_gaussian_posterior():
    points, means = normal(20, 3).numpy(), normal(4, 3, seed=1).numpy()
    densities = np.column_stack([multivariate_normal(mean, 0.7).pdf(points) for mean in means])
    expected = densities / densities.sum(axis=1, keepdims=True)
    np.testing.assert_allclose(Centres(means, 0.7).probabilities(points), expected, atol=1e-5)


def test_clusters_are_matched_even_if_one_is_empty():
    assert matching(np.array([0, 0, 2, 2]), np.array([1, 1, 0, 0]), 3).tolist() == [1, 2, 0]


def test_the_learning_rate_follows_a_cosine():
    weight = torch.zeros(())
    settings = {"description": "", "epochs": 4, "learning_rate": 1, "weight_decay": 0, "cosine_decay": True}
    losses = minimise(lambda epoch: weight * 1, {"weight": weight}, **settings)
    np.testing.assert_allclose(-np.diff(losses), [1, 0.5 + 0.5**1.5, 0.5], rtol=1e-5)
    with pytest.raises(InputError, match="diverged"):
        minimise(lambda epoch: weight * np.inf, {"weight": weight}, **settings)


def test_zero_rows_draw_no_centre_and_get_no_confidence():
    points = np.array([[1, 0], [1, 0.1], [0.8, 0.6], [0.8, 0.5]] + [[0, 0]] * 20)
    centres = Centres.of(points, 2, np.random.default_rng(0))
    np.testing.assert_allclose(np.sort(centres.means[:, 1]), [0.05, 0.55])
    np.testing.assert_allclose(centres.probabilities(points)[-1], 0.5, atol=0.02)


def test_restarts_on_a_sample_end_at_the_means_of_all_points(monkeypatch):
    monkeypatch.setattr("graphfill.neural.centres.RESTART_ROWS", 10)
    groups = np.arange(300) % 3
    points = normal(300, 2).numpy() + 20 * groups[:, None]
    means = Centres.of(points, 3, np.random.default_rng(0)).means
    np.testing.assert_allclose(
        np.sort(means, axis=0), [points[groups == g].mean(axis=0) for g in range(3)], atol=1e-4
    )
