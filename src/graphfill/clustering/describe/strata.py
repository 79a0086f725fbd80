"""A sample of the nodes in which every cluster and type has its say."""

from typing import Any, NamedTuple

import numpy as np

from graphfill.compute import Block, Workspace, blocks
from graphfill.evidence import evidence_codes

MOST_ROWS = 100_000
FEWEST_ROWS = 5_000
MOST_SAMPLED_CELLS = 2**24
ROWS_A_CLUSTER = 50
FEWEST_A_CLUSTER = 12
"""Each cluster gets the first number of rows if three times the sample allows it, and always the second."""


class Strata(NamedTuple):
    """Sampled nodes' `rows`, `labels` and `types`, and exact counts of the shape (n_clusters, n_types).

    The counts are of all nodes, of those with attributes, and of those with neither edges nor attributes.
    """

    rows: np.ndarray
    labels: np.ndarray
    types: np.ndarray
    sizes: np.ndarray
    observed: np.ndarray
    guessed: np.ndarray

    @property
    def is_mixed(self) -> bool:
        """Whether the labelled nodes are of several types."""
        return bool(np.count_nonzero(self.sizes.sum(axis=0)) > 1)


def draw_strata(space: Workspace, graph: Any, labels: np.ndarray, n_clusters: int) -> Strata:
    """A node with a negative label, and an auxiliary node, is left out."""
    n_types = len(graph.type_names)
    types = space.take_all(space.node_type)[: len(labels)]
    rows = np.flatnonzero((labels >= 0) & (types < n_types))
    strata = labels[rows].astype(np.int64) * n_types + types[rows]
    evidence = space.take_all(space.map(evidence_of, space.known, space.degree))[rows]

    def counts(members: np.ndarray) -> np.ndarray:
        return np.bincount(members, minlength=n_clusters * n_types).reshape(n_clusters, n_types)

    sizes = counts(strata)
    wanted = _sample_size(graph)
    each = max(FEWEST_A_CLUSTER, min(ROWS_A_CLUSTER, 3 * wanted // sizes.size), wanted // (2 * sizes.size))
    chances = np.maximum(wanted / max(len(rows), 1), each / np.maximum(sizes.ravel(), 1))
    drawn = rows[np.random.default_rng(0).random(len(rows)) < chances[strata]]
    return Strata(
        rows=drawn,
        labels=labels[drawn].astype(np.int64),
        types=types[drawn],
        sizes=sizes,
        observed=counts(strata[evidence == 2]),
        guessed=counts(strata[evidence == 0]),
    )


def evidence_of(known: Block, degree: Block) -> Block:
    """`evidence_codes` for a workspace's arrays."""
    return evidence_codes(blocks.namespace(known).any(known, axis=1), degree[:, 0] > 0)


def _sample_size(graph: Any) -> int:
    if graph.encoding is not None:
        n_dense = sum(not field.wide for field in graph.encoding.fields)
    else:
        n_dense = graph.n_columns if isinstance(graph.attributes, np.ndarray) else 0
    return min(MOST_ROWS, max(FEWEST_ROWS, MOST_SAMPLED_CELLS // max(n_dense, 1)))
