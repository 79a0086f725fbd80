"""Propose partitions in a view, and find their consensus."""

from typing import NamedTuple

import numpy as np
from scipy.optimize import linear_sum_assignment

from graphfill.clustering.mixture import (
    Mixture,
    explained_variance,
    fit_gaussians,
    k_means,
    most_likely,
    nearest,
    refine,
)
from graphfill.clustering.sample import Sample
from graphfill.clustering.score import (
    best_merges,
    contingency,
    contingency_tables,
    explained_entropy,
    partition_score,
)
from graphfill.clustering.views import View
from graphfill.compute import Workspace, blocks

K_MEANS_POINTS = 2_000
K_MEANS_POINTS_PER_CLUSTER = 50
# Successive starts have these shares of spare clusters, up to a number that keeps merging cheap.
SPARE_SHARES = (0.5, 0.0, 1.0, 0.25)
MOST_SPARE = 20
# Candidates below this share of their view's best score are dropped. Tuned on twelve benchmark graphs.
NEAR_BEST = 0.96


class Candidate(NamedTuple):
    """A partition: the mixture that draws it in a view, the sample's labels, and its score."""

    score: float
    view: View
    mixture: Mixture
    labels: np.ndarray


def propose(
    space: Workspace, sample: Sample, view: View, n_clusters: int, starts: int, seed: int
) -> list[Candidate]:
    """`starts` candidates from one view, less any that have fewer clusters or a lower score."""
    found = space.each(lambda number: _propose(sample, view, n_clusters, number, seed), range(starts))
    counts = [np.count_nonzero(np.bincount(candidate.labels)) for candidate in found]
    found = [candidate for candidate, count in zip(found, counts, strict=True) if count == max(counts)]
    return [candidate for candidate in found if candidate.score >= NEAR_BEST * best_of(found).score]


def best_of(candidates: list[Candidate]) -> Candidate:
    return max(candidates, key=lambda candidate: candidate.score)


def consensus(candidates: list[Candidate], sample: Sample, n_clusters: int) -> Candidate:
    """The majority vote of the candidates, as a mixture in the view of the one that is most like the others.

    Their clusters are matched to that one's, and then to the vote's.
    """
    labels, nodes = np.stack([candidate.labels for candidate in candidates]), sample.nodes
    few = labels[:, nodes[:K_MEANS_POINTS]]
    likeness = [sum(explained_entropy(contingency(x, y, n_clusters)) for y in few) for x in few]
    medoid = candidates[int(np.argmax(likeness))]
    voted, rows = medoid.labels, np.arange(labels.shape[1])
    for _ in range(2):
        votes = blocks.one_hot(medoid.labels, n_clusters) / 2
        for other in labels:
            votes[
                rows, linear_sum_assignment(-contingency(other[nodes], voted[nodes], n_clusters))[1][other]
            ] += 1
        voted = votes.argmax(axis=1)
    points = medoid.view.points
    nodes = nodes[points[nodes].any(axis=1)]
    if len(np.unique(voted[nodes])) < n_clusters:
        return medoid
    mixture = fit_gaussians(points[nodes], blocks.one_hot(voted[nodes], n_clusters))
    drawn = most_likely(points, mixture)
    # Small components can pull the mixture so far that the medoid is nearer to the vote.
    missed, by_medoid = (np.mean(x[sample.core] != voted[sample.core]) for x in (drawn, medoid.labels))
    if len(np.unique(drawn[nodes])) < n_clusters or missed > by_medoid + 0.05:
        return medoid
    return medoid._replace(mixture=mixture, labels=drawn)


def _propose(sample: Sample, view: View, n_clusters: int, number: int, seed: int) -> Candidate:
    """k-means with clusters to spare, then merging, then a Gaussian mixture.

    k-means favours clusters of one size; merged ones need not be.
    """
    points, by_score = view.points, view.source != "attributes"
    # Small components add evidence but can also lead a start astray, so every third start leaves them out.
    drawn = (
        (sample.core if number % 3 == 2 else sample.nodes) if by_score else sample.observed[sample.counted]
    )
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
