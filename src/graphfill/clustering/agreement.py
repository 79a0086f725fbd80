"""Compare partitions of the same nodes."""

from collections.abc import Iterable
from typing import Literal, NamedTuple

import numpy as np
from scipy import sparse
from scipy.sparse.csgraph import min_weight_full_bipartite_matching

# Hennig's (2007) rules of thumb for a mean Jaccard overlap.
STABLE_FROM = 0.75
UNSTABLE_BELOW = 0.5
PRIOR_REFITS = 3


class Retention(NamedTuple):
    """The share of the nodes that refits keep in their cluster, and how many refits each cluster was in."""

    overall: float
    by_cluster: np.ndarray
    n_refits: np.ndarray

    def shrunk_to(self, expected: np.ndarray | float) -> np.ndarray:
        """A cluster's fate in a few refits says little, so the `expected` share counts as a few more."""
        return (self.n_refits * self.by_cluster + PRIOR_REFITS * expected) / (self.n_refits + PRIOR_REFITS)


def jaccard_stability(labels: np.ndarray, others: Iterable[np.ndarray], n_clusters: int) -> np.ndarray:
    """Each cluster's mean Jaccard overlap with its best match in each of the other partitions.

    `labels` and each of `others` are integers of shape (n_nodes,). The result has shape (n_clusters,).
    """
    sizes = np.bincount(labels, minlength=n_clusters)
    overlaps = []
    for other in others:
        shared = sparse.coo_array((np.ones(len(labels)), (labels, other)), (n_clusters, other.max() + 1))
        shared.sum_duplicates()
        shared.data /= sizes[shared.row] + np.bincount(other)[shared.col] - shared.data
        overlaps.append(shared.max(axis=1).toarray().ravel())
    return np.mean(overlaps, axis=0)


def matching(labels: np.ndarray, other: np.ndarray) -> np.ndarray:
    """For each cluster of `other`, its partner in `labels` under the best one-to-one matching, or -1."""
    shared = sparse.csr_array((np.ones(len(labels)), (other, labels)))
    shared.data += 1
    # A spare partner for each cluster lets it stay unmatched.
    spares = sparse.eye_array(shared.shape[0])
    partners = min_weight_full_bipartite_matching(sparse.hstack([shared, spares], "csr"), maximize=True)[1]
    return np.where(partners < shared.shape[1], partners, -1)


def kept_cluster(labels: np.ndarray, other: np.ndarray) -> np.ndarray:
    """True for each node whose clusters in the two partitions are partners."""
    return matching(labels, other)[other] == labels


def stability_grade(stability: float) -> Literal["good", "fair", "poor"]:
    """A mean Jaccard overlap as a word."""
    if stability >= STABLE_FROM:
        return "good"
    return "fair" if stability >= UNSTABLE_BELOW else "poor"
