"""Score a clustering without labels: by the edges, and by values that were hidden from the method."""

import math

import numpy as np
from scipy import sparse

from graphfill.columns.fields.levels import best_columns
from graphfill.compute import blocks
from graphfill.evaluation.holdout.fills import most_dense_rows
from graphfill.graph import Graph


def cluster_links(adjacency: sparse.csr_array, labels: np.ndarray, n_clusters: int) -> sparse.csr_array:
    """The weight of the edges between each two clusters, of shape (n_clusters, n_clusters).

    An edge inside a cluster counts at both ends. A node with a negative label, or past the end of `labels`,
    is in no cluster.
    """
    members = _members(labels, n_clusters)
    members.resize((adjacency.shape[0], n_clusters))
    return sparse.csr_array(members.T @ (adjacency @ members))


def inside_shares(links: sparse.csr_array) -> tuple[float, float]:
    """The share of the edges that lie inside a cluster, and what chance would give with the same degrees."""
    volumes = links.sum(axis=1)
    inside = links.trace() / volumes.sum()
    by_chance = np.sum((volumes / volumes.sum()) ** 2)
    return float(inside), float(by_chance)


def unlabelled_scores(graph: Graph, hidden: Graph, rows: np.ndarray, labels: np.ndarray) -> dict[str, float]:
    """Measures of a clustering of `hidden` that need no classes.

    `labels` has the shape (graph.n_shown,), and `rows` are from `hidden_rows`.
    """
    clusters, labels = np.unique(labels, return_inverse=True)
    n_clusters = len(clusters)
    # An auxiliary node has no cluster of its own, and counts with most of its neighbours.
    votes = graph.adjacency[len(labels) :, : len(labels)] @ _members(labels, n_clusters)
    labels = np.append(labels, best_columns(sparse.csr_array(votes)))

    scores = {"clusters": float(n_clusters)}
    if graph.n_edges:
        inside, by_chance = inside_shares(cluster_links(graph.adjacency, labels, n_clusters))
        scores["edges inside"] = inside
        scores["modularity"] = inside - by_chance
    if len(rows):
        step = math.ceil(len(rows) / most_dense_rows(graph))
        scores |= _hidden_variance_explained(graph, hidden, rows[::step], _members(labels, n_clusters))
    return scores


def _hidden_variance_explained(
    graph: Graph, hidden: Graph, rows: np.ndarray, members: sparse.csr_array
) -> dict[str, float]:
    """R² of giving each hidden value the mean of those that its cluster still knows."""
    seen = hidden if graph.encoding is None else hidden.with_encoding(graph.encoding)
    sums = blocks.dense(members.T @ seen.attributes)
    counts = (members.T @ seen.known)[:, seen.groups]
    overall_means = sums.sum(axis=0) / np.maximum(counts.sum(axis=0), 1)
    cluster_means = np.where(counts > 0, sums / np.maximum(counts, 1), overall_means)

    lost = graph.known[rows][:, graph.groups] & ~seen.known[rows][:, seen.groups]
    weights = lost if graph.column_weights is None else lost * graph.column_weights
    truth = blocks.dense(graph.attributes[rows])
    unexplained = np.sum((weights * (truth - members[rows] @ cluster_means)) ** 2)
    total = np.sum((weights * (truth - overall_means)) ** 2)
    return {"hidden R²": float(1 - unexplained / total)} if total > 0 else {}


def _members(labels: np.ndarray, n_clusters: int) -> sparse.csr_array:
    """A row per node, with a 1 in its cluster's column."""
    rows = np.flatnonzero(labels >= 0)
    return sparse.csr_array((np.ones(len(rows)), (rows, labels[rows])), shape=(len(labels), n_clusters))
