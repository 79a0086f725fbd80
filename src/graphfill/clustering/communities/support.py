"""Whether a partition is more than chance: the nats that it saves in describing the edges (Peixoto, 2013).

Above zero, it is more than an optimiser could make of a random graph with the same degrees.
"""

import numpy as np
from scipy import sparse
from scipy.special import gammaln, kl_div

from graphfill.clustering.communities.moves import merge
from graphfill.clustering.communities.objective import FIRST_SUM, OBSERVED, SIZE, Objective
from graphfill.clustering.communities.partition import Partition, alone, parent_of

RATE_STEPS = 30
N_REWIRED = 20
LEAST_DEVIATIONS = 3.5


def split_support(partition: Partition, dispersion: float, parents: np.ndarray | None = None) -> float:
    """The support for the partition as a division of the whole graph, or of its communities' `parents`."""
    inside = partition.inside
    if parents is None:
        parents = np.zeros(partition.n_groups, int)
        volumes = partition.volumes
    else:
        volumes = inside + partition.within(parents).links.sum(axis=1)
    expected = volumes**2 / np.maximum(np.bincount(parents, volumes)[parents], 1e-30)
    saved = _surprise(inside, expected, volumes, parents) / dispersion
    linked_sizes = np.where(volumes > 0, partition.totals[:, SIZE], 0)
    return _net(saved, linked_sizes, parents)


def merge_support(
    partition: Partition, clusters: np.ndarray, parents: np.ndarray, dispersion: float
) -> float:
    """The support that the links between the communities give to joining them into `clusters`.

    `clusters` and `parents` label the communities, and no link may lead from one parent to another.
    """
    volumes = partition.links.sum(axis=1, dtype=np.float64)
    # By chance two communities are linked by the product of their rates. None is linked to itself.
    rates = np.sqrt(volumes)
    for _ in range(RATE_STEPS):
        others = np.bincount(parents, rates)[parents] - rates
        rates = np.sqrt(rates * volumes / np.maximum(others, 1e-30))
    expected = np.bincount(clusters, rates) ** 2 - np.bincount(clusters, rates**2)
    inside = np.bincount(clusters, partition.within(clusters).links.sum(axis=1))
    cluster_parents = parent_of(clusters, parents)
    saved = _surprise(inside, expected, np.bincount(clusters, volumes), cluster_parents) / dispersion
    # The Bayesian information criterion charges this for the level's two rates.
    saved -= np.log1p(volumes.sum() / dispersion)
    return _net(saved, np.bincount(clusters, volumes > 0), cluster_parents)


def attribute_support(partition: Partition, spread: np.ndarray) -> float:
    """The nats saved on the attributes if each community has a centre of its own, as in `Objective`."""
    sums = partition.totals[:, FIRST_SUM:].astype(np.float64)
    precisions = 1 + partition.totals[:, [OBSERVED]] * spread
    return float(np.sum(spread * sums**2 / precisions - np.log(precisions)) / 2)


def touching_share(partition: Partition) -> float:
    """The chance that two different communities, each drawn by its volume, have a link between them."""
    shares = partition.volumes / partition.volumes.sum()
    touching = shares @ ((partition.links > 0) @ shares)
    return float(touching / max(1 - shares @ shares, 1e-9))


def beats_rewiring(adjacency: sparse.csr_array, rng: np.random.Generator) -> bool:
    """Whether a graph's modularity is far above that of random graphs with the same degrees.

    A description length asks too much of a graph with a few dozen nodes.
    """

    def best_modularity(links: sparse.csr_array) -> float:
        nodes = Partition(alone(links.shape[0]), links=links, totals=links.sum(axis=1)[:, None])
        return nodes.joined(merge(nodes, Objective(float(1 / max(links.sum(), 1e-9))), rng)).modularity

    edges = sparse.triu(adjacency, format="coo")
    by_chance = []
    for _ in range(N_REWIRED):
        first, second = rng.permutation(np.concatenate(edges.coords)).reshape(2, -1)
        links = sparse.csr_array((edges.data * (first != second), (first, second)), adjacency.shape)
        links += links.T
        by_chance.append(best_modularity(links) if links.nnz else 0.0)
    margin = LEAST_DEVIATIONS * np.std(by_chance, ddof=1) + 1e-3
    return bool(best_modularity(adjacency) > np.mean(by_chance) + margin)


def _surprise(inside: np.ndarray, expected: np.ndarray, volumes: np.ndarray, parents: np.ndarray) -> float:
    """The Poisson log-likelihood ratio of the weight inside and outside communities, against `expected`."""
    inside = np.maximum(inside, expected)
    found = np.append(inside, np.bincount(parents, volumes - inside))
    by_chance = np.append(expected, np.bincount(parents, volumes - expected))
    # Each edge has been counted at both of its ends.
    return float(kl_div(np.maximum(found, 0), np.maximum(by_chance, 1e-9)).sum() / 2)


def _net(saved: float, sizes: np.ndarray, parents: np.ndarray) -> float:
    """`saved` less the nats that it takes to divide each parent's items into groups of these `sizes`."""
    n_groups = np.bincount(parents, sizes > 0)
    if n_groups.max() < 2:
        return 0.0
    n_items = np.bincount(parents, sizes)[n_groups > 0]
    n_groups = n_groups[n_groups > 0]
    for_sizes = gammaln(n_items) - gammaln(n_groups) - gammaln(n_items - n_groups + 1)
    for_members = gammaln(n_items + 1).sum() - gammaln(sizes + 1).sum() - gammaln(n_groups + 1).sum()
    return float(saved - for_sizes.sum() - for_members)
