"""Judge a partition without labels: its clusters should be recognisable from both sides."""

from typing import NamedTuple

import numpy as np
from scipy.special import entr

from graphfill.clustering.sample import Sample
from graphfill.compute import blocks


class Tables(NamedTuple):
    """Two joint distributions of a node's cluster, in the rows, with what a witness says of it.

    In `links` the witness is the cluster of one neighbour. In `guesses` it is the cluster that the
    node's own attributes suggest, to a regression that has not seen the node. `sizes` are shares of nodes.
    """

    links: np.ndarray
    guesses: np.ndarray
    sizes: np.ndarray
    reliability: float


def contingency_tables(sample: Sample, labels: np.ndarray, n_clusters: int, reliability: float) -> Tables:
    guesses = np.eye(n_clusters)
    if reliability > 0:
        own = labels[sample.observed]
        guessed = sample.held_out_fit(blocks.one_hot(own, n_clusters)).argmax(axis=1)
        guesses = contingency(own, guessed, n_clusters)
    sizes = np.bincount(labels[sample.core], minlength=n_clusters) / len(sample.core)
    return Tables(link_shares(sample, labels, n_clusters), guesses / guesses.sum(), sizes, reliability)


def link_shares(sample: Sample, labels: np.ndarray, n_clusters: int) -> np.ndarray:
    """The joint distribution of the clusters at an edge's two ends: (n_clusters, n_clusters)."""
    links = contingency(labels[sample.sources], labels[sample.targets], n_clusters, sample.weights)
    return (links + links.T) / (2 * links.sum())


def modularity(links: np.ndarray) -> float:
    """From `link_shares`."""
    return float(np.trace(links) - np.sum(links.sum(axis=1) ** 2))


def partition_score(tables: Tables) -> float:
    """The share of a node's cluster that a neighbour gives away, times the share that its attributes do.

    The second counts only as far as the attributes are reliable, so that those which have nothing to do
    with the graph get no say. A last factor is the chance that two nodes are in different clusters, since
    one giant cluster beside a few tiny ones is trivially recognised.
    """
    links, guesses, sizes, reliability = tables
    return float(_score(explained_entropy(links), explained_entropy(guesses), sizes @ sizes, reliability))


def best_merges(tables: Tables, n_clusters: int) -> np.ndarray:
    """Of the `related_pairs`, merge the one that leaves the best score, until `n_clusters` remain.

    The result maps old clusters to new.
    """
    links, guesses, sizes, reliability = tables
    target = np.arange(len(links))
    while len(links) > n_clusters:
        first, second = related_pairs(links, guesses)
        scores = _score(
            _explained_if_merged(links, first, second),
            _explained_if_merged(guesses, first, second),
            sizes @ sizes + 2 * sizes[first] * sizes[second],
            reliability,
        )
        kept, gone = first[scores.argmax()], second[scores.argmax()]
        links, guesses = (_merged(_merged(table, kept, gone).T, kept, gone).T for table in (links, guesses))
        sizes = _merged(sizes, kept, gone)
        target = np.where(target == gone, kept, target - (target > gone))
    return target


def contingency(
    first: np.ndarray, second: np.ndarray, n_clusters: int, weights: np.ndarray | None = None
) -> np.ndarray:
    return np.bincount(first * n_clusters + second, weights, n_clusters**2).reshape(n_clusters, n_clusters)


def explained_entropy(counts: np.ndarray) -> float:
    """The mutual information of a table's rows and columns, over the entropy of its rows."""
    joint = counts / max(counts.sum(), 1e-30)
    return float(_share(entr(joint.sum(axis=1)).sum(), entr(joint.sum(axis=0)).sum(), entr(joint).sum()))


def _score(
    by_links: np.ndarray | float,
    by_guesses: np.ndarray | float,
    concentration: np.ndarray,
    reliability: float,
) -> np.ndarray:
    return by_links * (1 - reliability + reliability * by_guesses) * (1 - concentration)


def _share(rows: np.ndarray, columns: np.ndarray, joint: np.ndarray) -> np.ndarray:
    return np.maximum(rows + columns - joint, 0) / np.maximum(rows, 1e-9)


def related_pairs(links: np.ndarray, guesses: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """As many pairs as there are clusters: those that the tables confuse most, and any empty cluster."""
    confusion = np.zeros_like(links)
    for table in (links, guesses):
        sizes = np.sqrt(table.sum(axis=1) + 1e-12)
        confusion += (table + table.T + 1e-12) / np.outer(sizes, sizes)
    confusion[links.sum(axis=1) == 0] = np.inf
    first, second = np.triu_indices(len(links), 1)
    most = np.argsort(-(confusion + confusion.T)[first, second], kind="stable")[: len(links)]
    return first[most], second[most]


def _explained_if_merged(joint: np.ndarray, first: np.ndarray, second: np.ndarray) -> np.ndarray:
    """`explained_entropy` after each of the merges, from only the cells that the merge touches."""

    def change(a: np.ndarray, b: np.ndarray) -> np.ndarray:
        return entr(a + b) - entr(a) - entr(b)

    rows, columns = (
        entr(margin).sum() + change(margin[first], margin[second])
        for margin in (joint.sum(axis=1), joint.sum(axis=0))
    )
    cells = entr(joint).sum() + change(joint[first], joint[second]).sum(axis=1)
    cells += change(joint.T[first], joint.T[second]).sum(axis=1)
    # The four cells where the merged rows meet the merged columns become one.
    top, bottom = ((joint[row, first], joint[row, second]) for row in (first, second))
    cells += change(top[0] + bottom[0], top[1] + bottom[1]) - change(*top) - change(*bottom)
    return _share(rows, columns, cells)


def _merged(table: np.ndarray, kept: int, gone: int) -> np.ndarray:
    merged = np.delete(table, gone, axis=0)
    merged[kept] += table[gone]
    return merged
