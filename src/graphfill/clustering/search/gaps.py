"""Keep the clusters from following who has data.

A node that says little goes to the largest or the most central cluster, which would then mark the gaps.
Where the gaps are spread at random over the graph, every cluster must have its share of them.
"""

import numpy as np
from scipy.special import chdtrc

from graphfill.clustering.search.sample import Sample

RANDOM_WITHIN = 3.5
"""Gaps look random if neighbours' gaps are correlated by less than so many standard errors."""
BY_CHANCE = 1e-4
BALANCING_PASSES = 10


def gaps_look_random(sample: Sample, observed: np.ndarray) -> bool:
    """`observed` has an entry for each of the sample's rows."""
    deviations = observed - observed[sample.nodes].mean()
    products = deviations[sample.sources] * deviations[sample.targets]
    return bool(abs(products.sum()) < RANDOM_WITHIN * np.sqrt(products @ products))


def balancing_offsets(logs: np.ndarray, observed: np.ndarray) -> np.ndarray:
    """Offsets to the log-probabilities of the rows that are not `observed`, one for each cluster.

    They are the smallest under which those rows fall into the clusters in the same shares as the others do,
    within a standard error. They are zero if the shares differ by no more than chance would give.
    """
    n_clusters = logs.shape[1]
    offsets = np.zeros(n_clusters, np.float32)
    hidden = logs[~observed]
    if min(len(hidden), observed.sum(), n_clusters) < 2:
        return offsets
    labels = logs.argmax(axis=1)
    shares = np.bincount(labels[observed], minlength=n_clusters) / observed.sum()
    hidden_shares = np.bincount(labels[~observed], minlength=n_clusters) / len(hidden)
    overall = np.bincount(labels, minlength=n_clusters) / len(labels)
    errors = np.sqrt(overall * (1 / len(hidden) + 1 / observed.sum())) + 1e-12
    chi_square = np.sum(((shares - hidden_shares) / errors) ** 2)
    if chdtrc(n_clusters - 1, chi_square) > BY_CHANCE:
        return offsets
    for _ in range(BALANCING_PASSES):
        before = offsets.copy()
        for cluster in range(n_clusters):
            needed = np.delete(hidden + offsets, cluster, axis=1).max(axis=1) - hidden[:, cluster]
            bounds = np.clip([shares[cluster] - errors[cluster], shares[cluster] + errors[cluster]], 0, 1)
            offsets[cluster] = np.clip(0, *np.quantile(needed, bounds))
        if np.allclose(offsets, before, rtol=0.02):
            break
    return offsets
