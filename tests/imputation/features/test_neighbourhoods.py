"""Neighbours' means, degrees and cycles against dense matrices and NetworkX."""

import networkx as nx
import numpy as np
import pandas as pd
import pytest

from graphfill import Graph
from graphfill.imputation.features import structure

N_NODES = 50


@pytest.fixture(scope="module")
def network():
    network = nx.gnp_random_graph(N_NODES - 2, 0.1, seed=0)
    network.add_nodes_from(range(N_NODES))
    return network


@pytest.fixture(scope="module")
def heights():
    rng = np.random.default_rng(0)
    return pd.Series(rng.normal(170, 8, N_NODES)).mask(rng.random(N_NODES) < 0.3)


def graph_of(network, heights, **edge_columns):
    edges = nx.to_pandas_edgelist(network).assign(**edge_columns)
    graph = Graph.from_frames(edges, pd.DataFrame({"id": range(N_NODES), "height": heights}))
    assert graph.ids.tolist() == list(range(N_NODES))
    return graph


def weighted_means(weights, values):
    totals = weights @ values.notna().to_numpy()
    return weights @ values.fillna(0).to_numpy() / np.where(totals > 0, totals, np.nan)


def test_the_means_one_and_two_steps_away_leave_out_gaps_and_the_node_itself(network, heights, features_of):
    graph = graph_of(network, heights, weight=np.random.default_rng(0).uniform(1, 3, network.size()))
    adjacency = graph.adjacency.toarray()
    two_steps = adjacency @ (adjacency / np.maximum(adjacency.sum(axis=1, keepdims=True), 1e-9))
    np.fill_diagonal(two_steps, 0)

    batch = features_of(graph, "height", "neighbours")
    means = {x.source: x.column.in_units(batch.column(x.name)) for x in batch.features}
    np.testing.assert_allclose(means["height of neighbours"], weighted_means(adjacency, heights), rtol=1e-4)
    np.testing.assert_allclose(
        means["height of neighbours' neighbours"], weighted_means(two_steps, heights), rtol=1e-4
    )


def test_degrees_and_their_mean_among_the_neighbours(network, heights, features_of):
    adjacency = nx.to_numpy_array(network)
    logs = pd.Series(np.log1p(adjacency.sum(axis=1)))
    batch = features_of(graph_of(network, heights), "height", "degree")
    columns = {feature.source: batch.column(feature.name) for feature in batch.features}
    np.testing.assert_allclose(columns["the number of neighbours"], logs.where(logs > 0), rtol=1e-5)
    np.testing.assert_allclose(columns["the neighbours' degrees"], weighted_means(adjacency, logs), rtol=1e-5)


def test_two_step_paths_count_triangles_and_distinct_ends(network, heights, features_of):
    assert max(degree for _, degree in network.degree) <= structure.MOST_MIDDLE_DEGREE
    found = features_of(graph_of(network, heights), "height", "cycles").values
    for node, n_triangles in nx.triangles(network).items():
        ends = [end for middle in network[node] for end in network[middle] if end != node]
        if ends:
            expected = [2 * n_triangles / len(ends), len(set(ends)) / len(ends), np.log1p(len(set(ends)))]
            np.testing.assert_allclose(found[node, :3], expected, rtol=1e-5)
    assert np.isnan(found[list(nx.isolates(network))]).all()


def test_the_nodes_of_a_patch_lie_within_its_radius_of_one_node(network, heights, features_of):
    patches = features_of(graph_of(network, heights), "height", "patches").values
    distances = nx.floyd_warshall_numpy(network)
    for numbers, radius in zip(patches.T, structure.PATCH_RADII, strict=True):
        assert len(set(numbers)) < N_NODES / 2
        for number in set(numbers):
            assert distances[numbers == number].max(axis=0).min() <= radius
