"""Compare each cluster with the other nodes, column by column: numbers by ranks, levels by shares.

Both measure a difference by Somers' D, the chance that a member's value is above another node's less the
chance that it is below. For a share that is the plain difference, so all kinds of column rank together.
Time and memory follow the stored values, whatever the number of clusters.
"""

from collections.abc import Iterator
from typing import Any, NamedTuple

import numpy as np
from scipy import sparse
from scipy.special import rel_entr

from graphfill.matrices import Values

LEAST_EVIDENCE = 4.5
"""The log-likelihood ratio of three standard errors."""
FALSE_ALARM_RATE = 0.05
COMMON_FROM = 0.1
"""The overall share from which the lack of a yes/no attribute can set a cluster apart too."""


class Contrasts(NamedTuple):
    """Pairs of a cluster and a column that differ beyond chance. Each array has an entry per pair.

    `inside` and `outside` are medians or shares, `lower` and `upper` the members' quartiles (a share again),
    and `effect` the difference of the mean ranks or the shares in standard deviations.
    """

    cluster: np.ndarray
    column: np.ndarray
    somers_d: np.ndarray
    effect: np.ndarray
    inside: np.ndarray
    outside: np.ndarray
    lower: np.ndarray
    upper: np.ndarray

    def take(self, rows: np.ndarray) -> "Contrasts":
        return Contrasts(*(x[rows] for x in self))

    def entries(self) -> Iterator[Any]:
        """Each pair as a record of plain numbers."""
        return map(Contrasts._make, zip(*(x.tolist() for x in self), strict=True))


def membership(labels: np.ndarray, n_clusters: int) -> sparse.csr_array:
    """The matrix of shape (n_clusters, n_rows) that adds up each cluster's rows."""
    places = (labels, np.arange(len(labels)))
    return sparse.csr_array((np.ones(len(labels), np.float32), places), (n_clusters, len(labels)))


def joined(parts: list[Contrasts]) -> Contrasts:
    empty = Contrasts(*np.zeros((2, 0), int), *np.zeros((6, 0)))
    return Contrasts(*map(np.concatenate, zip(empty, *parts, strict=True)))


def least_evidence(n_columns: int) -> float:
    """The log-likelihood ratio that a difference needs, with Bonferroni's correction for the columns."""
    return max(LEAST_EVIDENCE, float(np.log(max(n_columns, 1) / FALSE_ALARM_RATE)))


def rank_contrasts(
    values: np.ndarray, labels: np.ndarray, weights: np.ndarray, column: int, threshold: float
) -> Contrasts:
    """The clusters whose median differs from the other nodes', by a Mann-Whitney test.

    `values` and `labels` have the shape (n_known,). `weights`, of shape (n_clusters,), is the number of nodes
    for which a sampled member of each cluster stands.
    """
    if len(values) < 2:
        return joined([])
    order = np.argsort(values)
    values = values[order]
    labels = labels[order]
    row_weights = weights[labels]
    below = np.concatenate([[0], np.cumsum(row_weights)])
    total = below[-1]
    counts = np.bincount(labels, minlength=len(weights))
    ties = np.flatnonzero(np.concatenate([[True], values[1:] != values[:-1], [True]]))
    ranks = np.repeat((below[ties[:-1]] + below[ties[1:]]) / (2 * total) - 0.5, np.diff(ties))
    spread = np.sqrt(row_weights @ ranks**2 / total)
    rest = 1 - counts * weights / total
    shift = np.bincount(labels, ranks, len(weights)) / np.maximum(counts, 1) / np.maximum(rest, 1e-12)
    effect = shift / max(spread, 1e-12)
    evidence = effect**2 * counts * (len(values) - counts) / len(values) / 2
    found = (evidence > threshold) & (counts > 1)
    clusters = np.flatnonzero(found)

    # The places of the found clusters' members among the sorted values: by cluster, then by value.
    keys = np.sort((labels.astype(np.int64) << 32 | np.arange(len(values)))[found[labels]])
    places = keys & 0xFFFFFFFF
    sizes = counts[clusters]
    starts = np.cumsum(sizes) - sizes
    owner = np.repeat(np.arange(len(clusters)), sizes)

    def quantile(level: float) -> np.ndarray:
        position = starts + level * (sizes - 1)
        low = values[places[np.floor(position).astype(int)]]
        high = values[places[np.ceil(position).astype(int)]]
        return low + (high - low) * (position % 1)

    def others_reach(mass: np.ndarray) -> np.ndarray:
        """The value at which the weight of the nodes outside each cluster adds up to `mass`."""
        own = weights[clusters]
        others_below = below[places] - own[owner] * (np.arange(len(places)) - starts[owner])
        passed = np.bincount(owner, others_below < mass[owner], len(clusters))
        return values[np.minimum(np.searchsorted(below[1:], mass + own * passed), len(values) - 1)]

    half = rest[clusters] * total / 2
    every = Contrasts(
        cluster=clusters,
        column=np.full(len(clusters), column),
        somers_d=2 * shift[clusters],
        effect=effect[clusters],
        inside=quantile(0.5),
        outside=(others_reach(half - 0.25) + others_reach(half + 0.25)) / 2,
        lower=quantile(0.25),
        upper=quantile(0.75),
    )
    return every.take(np.sign(every.inside - every.outside) == np.sign(every.effect))


def share_contrasts(
    present: Values, two_sided: np.ndarray, labels: np.ndarray, weights: np.ndarray, threshold: float
) -> Contrasts:
    """The levels that a cluster has more often than the other nodes, by a likelihood-ratio test.

    `present` holds a boolean CSR array. `two_sided`, of shape (n_columns,), marks the yes/no columns, for
    which a lack counts too. The other arguments are as for `rank_contrasts`.
    """
    groups = present.groups
    members = membership(labels, len(weights))
    counts = sparse.csr_array(members @ present.attributes)
    seen = members @ present.known
    all_counts = weights @ counts
    all_seen = (weights @ seen)[groups]
    overall = all_counts / np.maximum(all_seen, 1)

    common = np.flatnonzero(two_sided & (overall >= COMMON_FROM))
    lacking, place = np.nonzero(counts[:, common].toarray() == 0)
    entries = counts.tocoo()
    cluster = np.append(entries.row, lacking)
    column = np.append(entries.col, common[place])
    count = np.append(entries.data, np.zeros(len(lacking)))
    size = seen[cluster, groups[column]].astype(float)

    others = all_seen[column] - weights[cluster] * size
    inside = count / np.maximum(size, 1)
    outside = np.clip((all_counts[column] - weights[cluster] * count) / np.maximum(others, 1e-9), 0, 1)
    usable = (others > 0.5) & np.where(inside > outside, count > 1, two_sided[column] & (size > 1))
    share = overall[column]
    n_others = seen.sum(axis=0)[groups[column]] - size
    evidence = size * _divergence(inside, share) + n_others * _divergence(outside, share)
    every = Contrasts(
        cluster=cluster,
        column=column,
        somers_d=inside - outside,
        effect=(inside - outside) / np.sqrt(np.maximum(share * (1 - share), 1e-12)),
        inside=inside,
        outside=outside,
        lower=inside,
        upper=inside,
    )
    return every.take(usable & (evidence > threshold))


def best_of_each(groups: np.ndarray, scores: np.ndarray, most: int | np.ndarray) -> np.ndarray:
    """The positions of each group's `most` highest scores, by group and then best first.

    All three have the shape (n,), unless `most` is one number for all.

    >>> best_of_each(np.array([1, 0, 1, 1]), np.array([5, 1, 7, 6]), 2).tolist()
    [1, 2, 3]
    """
    order = np.lexsort((-scores, groups))
    starts = np.flatnonzero(np.diff(groups[order], prepend=-1))
    places = np.arange(len(order)) - np.repeat(starts, np.diff(starts, append=len(order)))
    return order[places < np.broadcast_to(most, order.shape)[order]]


def _divergence(share: np.ndarray, expected: np.ndarray) -> np.ndarray:
    """Kullback-Leibler, between two Bernoulli distributions."""
    expected = np.clip(expected, 1e-12, 1 - 1e-12)
    return rel_entr(share, expected) + rel_entr(1 - share, 1 - expected)
