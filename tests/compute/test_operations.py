"""Every operation, on every back end, against a dense formula."""

from typing import NamedTuple

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse

from graphfill import Graph
from graphfill.compute import blocks, place

N, D = 203, 11
ALL = np.arange(N)


def random_graph(weighted=True, sparse_values=False, dtype=np.float32):
    rng = np.random.default_rng(0)
    adjacency = (rng.random((N, N)) < 0.03) * (rng.uniform(1, 9, (N, N)) if weighted else 1.0)
    adjacency[-3:] = adjacency[:, -3:] = 0
    values = (rng.standard_normal((N, D)) * (rng.random((N, D)) < 0.3)).astype(dtype)
    return Graph(adjacency, sparse.csr_array(values) if sparse_values else values, rng.random(N) < 0.7)


def scaled_adjacency(graph):
    return graph.adjacency.toarray() / graph.adjacency.data.mean()


@pytest.mark.parametrize("weighted", [False, True])
def test_product(anywhere, weighted):
    graph, rng = random_graph(weighted), np.random.default_rng(1)
    x, y, z = rng.standard_normal((3, N, 5), np.float32)
    scale, factor = rng.standard_normal((2, N, 1), np.float32)
    adjacency = scaled_adjacency(graph)
    with place(graph, **anywhere) as space:
        tall_x, tall_y, tall_z, tall_scale, tall_factor = (
            space.put(ALL, a) for a in (x, y, z, scale, factor)
        )
        fused = space.result(space.product(tall_x, tall_scale, [(0.5, tall_y), (tall_factor, tall_z)]))
        assert fused.dtype == np.float32
        assert_allclose(fused, scale * (adjacency @ x) + 0.5 * y + factor * z, atol=1e-4)
        assert_allclose(space.result(space.product(tall_x)), adjacency @ x, atol=1e-4)
        assert_allclose(space.result(space.degree)[:, 0], adjacency.sum(axis=1), rtol=1e-5)
        assert_array_equal(space.result(tall_x), x)


@pytest.mark.parametrize("n_nodes", [1, 3])
def test_graph_without_edges_or_attributes(anywhere, n_nodes):
    with place(Graph(np.zeros((n_nodes, n_nodes))), **anywhere) as space:
        assert (space.n_nodes, space.n_edges, space.n_columns) == (n_nodes, 0, 0)
        assert_array_equal(space.result(space.product(space.degree)), np.zeros((n_nodes, 1)))
        assert space.result(space.product(space.attributes)).shape == (n_nodes, 0)
        assert [len(part) for part in space.sample_edges(5, 0)] == [0, 0, 0]


@pytest.mark.parametrize(("sparse_values", "dtype"), [(False, np.float64), (True, np.float32)])
def test_operations_on_attributes(anywhere, sparse_values, dtype):
    graph = random_graph(sparse_values=sparse_values, dtype=dtype)
    values = blocks.dense(graph.attributes)
    matrix = np.random.default_rng(2).standard_normal((D, 4), np.float32)
    rows = np.array([202, 5, 5, 150, 0, 101])
    with place(graph, **anywhere) as space:
        x = space.attributes
        projected = space.map(blocks.times, x, matrix=matrix)
        assert_allclose(space.result(projected), values @ matrix, atol=1e-5)
        assert_allclose(space.total(blocks.cross, x, projected), values.T @ values @ matrix, atol=1e-3)
        assert_array_equal(space.result(space.map(blocks.dense, x, start=2, stop=7)), values[:, 2:7])
        squares = space.map(lambda b: blocks.with_values(b, lambda v: v * v), x)
        taken = space.take(squares, rows)
        assert sparse.issparse(taken) == sparse_values
        assert_allclose(blocks.dense(taken), values[rows] ** 2)
        assert space.take(x, rows[:0]).shape == (0, D)
        assert_array_equal(np.concatenate(list(space.stream(blocks.dense, x))), values)
        assert space.total(lambda known: known.sum(), space.known) == graph.known.sum()


def test_operations_on_dense_blocks(anywhere):
    x = np.random.default_rng(3).standard_normal((N, 6), np.float32)

    def apply(function, *arrays, **small):
        return space.result(space.map(function, *arrays, **small))

    with place(random_graph(), **anywhere) as space:
        tall = space.put(ALL, x)
        assert_array_equal(apply(blocks.top_k, tall, k=3), np.argsort(-x, axis=1)[:, :3])
        assert_allclose(apply(blocks.unit_rows, tall), x / np.linalg.norm(x, axis=1)[:, None], atol=1e-6)
        assert_allclose(apply(blocks.softmax, tall), np.exp(x) / np.exp(x).sum(axis=1)[:, None], atol=1e-6)
        assert_array_equal(apply(blocks.side_by_side, tall, tall), np.hstack([x, x]))
        assert_array_equal(apply(blocks.one_hot, space.put(ALL, ALL % 4), n_classes=4), np.eye(4)[ALL % 4])
        assert_array_equal(apply(blocks.uniform, space.index, n_columns=3, seed=9), blocks.uniform(ALL, 3, 9))


def test_put_and_nested_small_arrays(anywhere):
    class Line(NamedTuple):
        slope: np.ndarray
        offsets: list

    line = Line(np.array([2, 3], np.float32), [np.array([1, -1], np.float32)[::-1]])
    expected = np.tile([-1, 1], (N, 1))
    expected[[200, 7]] = [[1, 7], [5, 13]]
    with place(random_graph(), **anywhere) as space:
        tall = space.put(np.array([200, 7]), np.array([[1, 2], [3, 4]], np.float32))
        moved = space.map(lambda block, line: block * line.slope + line.offsets[0], tall, line=line)
        assert_array_equal(space.result(moved), expected)


@pytest.mark.parametrize("count", [50, 600, 10**6])
def test_sampled_edges_are_distinct_edges_and_the_same_everywhere(anywhere, count):
    graph = random_graph()
    with place(graph, **anywhere) as space, place(graph) as native:
        sources, targets, weights = space.sample_edges(count, seed=4)
        assert_array_equal((sources, targets), native.sample_edges(count, seed=4)[:2])
    assert_allclose(weights, scaled_adjacency(graph)[sources, targets], rtol=1e-6)
    assert len({frozenset(pair) for pair in zip(sources, targets, strict=True)}) == len(sources)
    assert len(sources) == (graph.n_edges if count > graph.n_edges else pytest.approx(count, rel=0.3))


def test_an_error_in_a_function_reaches_the_caller(anywhere):
    def fail(block):
        raise ZeroDivisionError

    with place(random_graph(), **anywhere) as space, pytest.raises(ZeroDivisionError):
        space.result(space.product(space.map(fail, space.degree)))


def test_sums_over_groups_and_their_contraction(anywhere):
    graph, labels = random_graph(weighted=False), (ALL // 30).astype(np.int32)
    members = np.eye(8)[labels]
    between = (members.T @ graph.adjacency @ members)[:6, :6] * (1 - np.eye(6))
    with place(graph, **anywhere) as space:
        held = space.put_all(labels)
        assert_array_equal(space.take_all(held), labels)
        assert_allclose(space.group_sums(held, space.attributes, 8), members.T @ graph.attributes, atol=1e-4)
        assert_allclose(space.contracted(held, 6).toarray(), between)


def test_a_large_argument_reaches_every_block(anywhere):
    table = np.arange(100_000) * 3
    with place(random_graph(), **anywhere) as space:
        assert_array_equal(
            space.result(space.map(lambda x, table: table[x], space.index, table=table)), ALL * 3
        )


def test_a_sparse_tensor_is_sorted_for_its_transpose_only_once(simulated_card, monkeypatch):
    import torch

    graph, sorts, argsort = random_graph(sparse_values=True), [], torch.Tensor.argsort
    monkeypatch.setattr(torch.Tensor, "argsort", lambda *x, **more: sorts.append(1) or argsort(*x, **more))
    monkeypatch.setattr("graphfill.compute.cuda.workspace._block_rows", lambda arrays: 70)

    def scaled_sums(block, degree, factor):
        return blocks.cross(blocks.with_values(block, lambda values: factor * values), degree)

    with place(graph, device="cuda") as space:
        expected = graph.attributes.T @ space.result(space.degree)
        for factor in (1, 2, 3):
            sorts.clear()
            found = space.total(scaled_sums, space.attributes, space.degree, factor=factor)
            assert_allclose(found, factor * expected, atol=1e-3)
            assert bool(sorts) == (factor == 1)
