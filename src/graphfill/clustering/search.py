"""Propose partitions in each view, and judge them without labels."""

from typing import NamedTuple

import numpy as np
from scipy.special import entr

from graphfill.clustering.mixture import Mixture, cluster_sums, k_means, merge_nearest, most_likely, refine
from graphfill.clustering.sample import Sample
from graphfill.clustering.views import View
from graphfill.compute import Workspace, blocks

K_MEANS_POINTS = 2_000
K_MEANS_POINTS_PER_CLUSTER = 50


class Candidate(NamedTuple):
    """A partition: the mixture that draws it in a view, the sample's labels, and its score."""

    score: float
    view: View
    mixture: Mixture
    labels: np.ndarray


def search(
    space: Workspace,
    sample: Sample,
    views: list[View],
    n_clusters: int,
    *,
    reliability: float,
    restarts: int,
    seed: int,
) -> list[Candidate]:
    """Candidates from every view, the best first.

    Each starts from k-means in one of the view's variants, either directly or with twice the clusters and
    then merged. All are then refined in the view itself, so that their scores can be compared.
    """

    def propose(job: tuple[int, tuple[View, np.ndarray, bool]]) -> Candidate:
        number, (view, start, merged) = job
        nodes = _placed(sample, view)
        few = nodes[: max(K_MEANS_POINTS, K_MEANS_POINTS_PER_CLUSTER * n_clusters)]
        labels = k_means(start[few], n_clusters * (1 + merged), np.random.default_rng([seed, number]))
        labels = merge_nearest(start[few], labels, n_clusters)
        sums, sizes = cluster_sums(start[few], labels, labels.max() + 1)
        centres = sums / sizes
        labels = (start[nodes] @ centres.T - 0.5 * (centres**2).sum(axis=1)).argmax(axis=1)
        mixture = refine(view.points[nodes], labels, n_clusters)
        labels = most_likely(view.points, mixture)
        if view.source == "attributes":
            score = explained_variance(view.points[nodes], labels[nodes])
        else:
            score = partition_score(sample, labels, n_clusters, reliability)
        return Candidate(score, view, mixture, labels)

    jobs = [
        (view, start, merged)
        for view in views
        for start in (view.points, *view.variants)
        for merged in (False, True)
        for _ in range(restarts * (1 if view.source == "both" else 2))
    ]
    candidates = space.each(propose, list(enumerate(jobs)))
    return sorted(candidates, key=lambda found: (-len(np.unique(found.labels)), -found.score))


def partition_score(sample: Sample, labels: np.ndarray, n_clusters: int, reliability: float) -> float:
    """How much of a node's cluster one neighbour gives away, times how much its own attributes do.

    Both are shares of the clusters' entropy, so neither favours equal sizes. The attributes' share is
    raised to their `reliability`: attributes that have nothing to do with the graph get no say.
    """
    links = contingency(labels[sample.sources], labels[sample.targets], n_clusters, sample.weights)
    score = explained_entropy(links + links.T)
    if reliability > 0:
        own = labels[sample.observed]
        guessed = sample.held_out_fit(blocks.one_hot(own, n_clusters)).argmax(axis=1)
        score *= explained_entropy(contingency(own, guessed, n_clusters)) ** reliability
    return score


def contingency(
    first: np.ndarray, second: np.ndarray, n_clusters: int, weights: np.ndarray | None = None
) -> np.ndarray:
    return np.bincount(first * n_clusters + second, weights, n_clusters**2).reshape(n_clusters, n_clusters)


def explained_entropy(counts: np.ndarray) -> float:
    """The mutual information of a table's rows and columns, over the entropy of its rows."""
    joint = counts / counts.sum()
    rows, columns = entr(joint.sum(axis=1)).sum(), entr(joint.sum(axis=0)).sum()
    return float(max(rows + columns - entr(joint).sum(), 0) / max(rows, 1e-9))


def explained_variance(points: np.ndarray, labels: np.ndarray) -> float:
    deviations = points - points.mean(axis=0)
    sums, sizes = cluster_sums(deviations, labels, labels.max() + 1)
    return float((sums**2 / np.maximum(sizes, 1)).sum() / max((deviations**2).sum(), 1e-9))


def stability(candidates: list[Candidate], sample: Sample, n_clusters: int) -> np.ndarray:
    """Each of the best candidate's clusters' mean Jaccard overlap with its match in the runners-up.

    These are the better half of the other candidates in the same view.
    """
    best, *others = (found for found in candidates if found.view is candidates[0].view)
    overlaps = []
    for other in others[: (len(others) + 1) // 2]:
        shared = contingency(best.labels[sample.nodes], other.labels[sample.nodes], n_clusters)
        either = shared.sum(axis=1, keepdims=True) + shared.sum(axis=0) - shared
        overlaps.append((shared / np.maximum(either, 1)).max(axis=1))
    return np.mean(overlaps, axis=0)


def _placed(sample: Sample, view: View) -> np.ndarray:
    """The sample's nodes that have a point in the view; all of them if none has."""
    nodes = sample.nodes[view.points[sample.nodes].any(axis=1)]
    return nodes if len(nodes) else sample.nodes
