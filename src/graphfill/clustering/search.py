"""Propose partitions in each view, and rank them."""

from typing import NamedTuple

import numpy as np

from graphfill.clustering.agreement import jaccard_stability
from graphfill.clustering.mixture import Mixture, explained_variance, k_means, most_likely, nearest, refine
from graphfill.clustering.sample import Sample
from graphfill.clustering.score import best_merges, contingency_tables, partition_score
from graphfill.clustering.views import View
from graphfill.compute import Workspace

K_MEANS_POINTS = 2_000
K_MEANS_POINTS_PER_CLUSTER = 50
# Successive starts have these shares of spare clusters, up to a number that keeps merging cheap.
SPARE_SHARES = (0.5, 0.0, 1.0, 0.25)
MOST_SPARE = 20


class Candidate(NamedTuple):
    """A partition: the mixture that draws it in a view, the sample's labels, and its score."""

    score: float
    view: View
    mixture: Mixture
    labels: np.ndarray


def search(
    space: Workspace, sample: Sample, views: list[View], n_clusters: int, starts: int, seed: int
) -> list[Candidate]:
    """`starts` candidates from the first view and half as many from any other, the best first."""
    jobs = [(view, n) for rank, view in enumerate(views) for n in range(starts // 2 if rank else starts)]
    candidates = space.each(lambda job: _propose(sample, job[0], n_clusters, job[1], seed), jobs)
    return sorted(candidates, key=lambda found: (-np.count_nonzero(np.bincount(found.labels)), -found.score))


def _propose(sample: Sample, view: View, n_clusters: int, number: int, seed: int) -> Candidate:
    """k-means with clusters to spare, then merging, then a Gaussian mixture.

    k-means favours clusters of one size; merged ones need not be.
    """
    points, by_score = view.points, view.source != "attributes"
    # Small components add evidence but can also lead a start astray, so every third start leaves them out.
    drawn = (sample.core if number % 3 == 2 else sample.nodes) if by_score else sample.observed
    nodes = drawn[points[drawn].any(axis=1)]
    nodes = nodes if len(nodes) else drawn
    few = points[nodes[: max(K_MEANS_POINTS, K_MEANS_POINTS_PER_CLUSTER * n_clusters)]]
    spare = by_score * int(np.ceil(SPARE_SHARES[number % len(SPARE_SHARES)] * min(n_clusters, MOST_SPARE)))
    centres = k_means(few, n_clusters + spare, np.random.default_rng([seed, number]))
    labels = nearest(points, centres)
    if len(centres) > n_clusters:
        tables = contingency_tables(sample, labels, len(centres), view.reliability)
        labels = best_merges(tables, n_clusters)[labels]
    mixture = refine(points[nodes], labels[nodes], n_clusters)
    labels = most_likely(points, mixture)
    if by_score:
        score = partition_score(contingency_tables(sample, labels, n_clusters, view.reliability))
    else:
        score = explained_variance(points[nodes], labels[nodes])
    return Candidate(score, view, mixture, labels)


def stability(candidates: list[Candidate], sample: Sample, n_clusters: int) -> np.ndarray:
    """Each of the best candidate's clusters' mean Jaccard overlap with its match in the runners-up.

    These are the better half of the other candidates in the same view.
    """
    best, *others = (found for found in candidates if found.view is candidates[0].view)
    runners_up = (other.labels[sample.nodes] for other in others[: (len(others) + 1) // 2])
    return jaccard_stability(best.labels[sample.nodes], runners_up, n_clusters)
