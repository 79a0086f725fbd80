"""Describe clusters in the user's terms, from known values only."""

from typing import Any

import numpy as np
import pandas as pd

from graphfill.clustering.diffusion import carriers
from graphfill.compute import Block, Tall, Workspace, blocks, place
from graphfill.graph import Graph

N_ATTRIBUTES = 6
N_MEMBERS = 5
CANDIDATE_MEMBERS = 50_000
# A difference must exceed this many standard errors, since many columns are compared.
LEAST_ERRORS = 3


def cluster_profiles(graph: Graph, labels: np.ndarray, embedding: np.ndarray) -> list[dict[str, Any]]:
    """Describe each cluster of any method's result.

    Returns
    -------
    A dict per cluster with `cluster`, `size`, `observed_share` (of its nodes that have attributes),
    `members` (the ids nearest to its centre in `embedding`) and `attributes`. These last are the columns
    that set it apart most: `name`, the mean `inside` and `outside`, and `effect`, their difference in
    standard deviations. For a category, a list item or a 0/1 column the means are shares.
    """
    with place(graph) as space:
        rows = np.arange(graph.n_nodes)
        tall = space.put(rows, np.asarray(labels)), space.put(rows, np.asarray(embedding, np.float32))
        return describe(space, graph, *tall, int(np.max(labels)) + 1)


def describe(
    space: Workspace, graph: Any, labels: Tall, embedding: Tall, n_clusters: int
) -> list[dict[str, Any]]:
    """`cluster_profiles` for arrays that a workspace holds."""
    counts = space.total(_counts, space.known, labels, n_clusters=n_clusters)
    attributes = _distinguishing(space, graph, labels, counts[2:][graph.groups])
    members = _typical_rows(space, labels, embedding, n_clusters)
    return [
        {
            "cluster": cluster,
            "size": int(size),
            "observed_share": float(observed / max(size, 1)),
            "attributes": attributes[cluster],
            "members": graph.ids[members[cluster]].tolist(),
        }
        for cluster, (size, observed) in enumerate(counts[:2].T)
    ]


def _distinguishing(
    space: Workspace, graph: Any, labels: Tall, counts: np.ndarray
) -> list[list[dict[str, Any]]]:
    n_clusters = counts.shape[1]
    if not space.n_columns:
        return [[] for _ in range(n_clusters)]
    moments = space.total(_moments, space.attributes, labels, n_clusters=n_clusters)
    sums, total = moments[:, :-1], counts.sum(axis=1, keepdims=True)
    mean = sums.sum(axis=1, keepdims=True) / np.maximum(total, 1)
    spread = np.sqrt(np.maximum(moments[:, -1:] / np.maximum(total, 1) - mean**2, 0))
    inside, outside = sums / np.maximum(counts, 1), (mean * total - sums) / np.maximum(total - counts, 1)
    effects = (inside - outside) / np.where(spread > 1e-7 * np.abs(mean), spread, np.inf)
    errors = np.abs(effects) * np.sqrt(counts * (total - counts) / np.maximum(total, 1))
    fields = {} if graph.encoding is None else {f.columns.start: f for f in graph.encoding.fields}

    def entry(column: int, cluster: int) -> dict[str, Any]:
        means = np.array([[inside[column, cluster]], [outside[column, cluster]]])
        field = fields.get(column)
        if field is not None and field.kind in ("number", "date"):
            means = field.decode(means, rounded=False)
        values = [str(pd.Timestamp(x).date()) if means.dtype.kind == "M" else float(x) for x in means.ravel()]
        name = graph.column_names[column]
        return {
            "name": name if isinstance(name, str) else f"column {name}",
            "inside": values[0],
            "outside": values[1],
            "effect": float(effects[column, cluster]),
        }

    return [
        [entry(column, cluster) for column in np.argsort(-sure)[:N_ATTRIBUTES] if sure[column] > LEAST_ERRORS]
        for cluster, sure in enumerate(errors.T)
    ]


def _typical_rows(space: Workspace, labels: Tall, embedding: Tall, n_clusters: int) -> list[np.ndarray]:
    """Among the half of a cluster that is nearest its centre, the best connected nodes with attributes."""
    rows = np.random.default_rng(0).choice(
        space.n_nodes, min(space.n_nodes, CANDIDATE_MEMBERS), replace=False
    )
    rows.sort()
    clusters, points, known, degree = (
        space.take(x, rows) for x in (labels, embedding, space.known, space.degree)
    )
    typical = []
    for cluster in range(n_clusters):
        members = np.flatnonzero(clusters == cluster)
        if len(members):
            distance = np.linalg.norm(points[members] - points[members].mean(axis=0), axis=1)
            keys = (
                distance,
                -degree[members, 0],
                ~known[members].any(axis=1),
                distance > np.median(distance),
            )
            members = members[np.lexsort(keys)]
        typical.append(rows[members[:N_MEMBERS]])
    return typical


def _counts(known: Block, labels: Block, *, n_clusters: int) -> Block:
    present = blocks.floats(known)
    some = carriers(present)
    return blocks.cross(blocks.side_by_side(some * 0 + 1, some, present), blocks.one_hot(labels, n_clusters))


def _moments(attributes: Block, labels: Block, *, n_clusters: int) -> Block:
    xp = blocks.namespace(labels)
    members = xp.astype(blocks.one_hot(labels, n_clusters), xp.float64)
    values = blocks.with_values(attributes, lambda x: xp.astype(x, xp.float64))
    squares = blocks.cross(blocks.with_values(values, lambda x: x * x), xp.ones_like(members[:, :1]))
    return blocks.side_by_side(blocks.cross(values, members), squares)
