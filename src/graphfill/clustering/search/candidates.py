"""Propose partitions of a view, choose their number of clusters, and find their consensus."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np
from scipy.optimize import linear_sum_assignment

from graphfill.clustering.search.mixture import Mixture, fit_gaussians, k_means, most_likely, nearest, refine
from graphfill.clustering.search.sample import Sample
from graphfill.clustering.search.score import Witnesses, contingency, explained_entropy
from graphfill.clustering.search.views import SearchView
from graphfill.compute import Workspace, blocks

K_MEANS_POINTS = 2_000
K_MEANS_POINTS_PER_CLUSTER = 50
SPARE_SHARES = (0.5, 0.0, 1.0, 0.25)
MOST_SPARE = 20
"""Successive starts have these shares of spare clusters, up to a number that keeps merging cheap."""
NEAR_BEST = 0.96
"""A candidate with this share of the best score is as good. Tuned on twelve benchmark graphs."""
NEARLY_AS_GOOD = 0.9
"""Earlier clusters are kept if they have this share of the score of fresh ones."""
SCORE_NOISE = 0.04
COUNT_PENALTY = 0.03
"""The share by which scores differ by chance, and the power of the count that divides them."""
COUNT_GROWTH = 1.25
HOPELESS_COUNT = 0.93
"""Larger counts are not tried once three scores in a row are below this share of the best."""


class Candidate(NamedTuple):
    """A partition: the mixture that draws it in a view, the sample's labels, and what judges them."""

    view: SearchView
    mixture: Mixture
    labels: np.ndarray
    witnesses: Witnesses


class Proposer(NamedTuple):
    """Makes candidates on a sample. `reliability` is the say that attributes have in judging them."""

    space: Workspace
    sample: Sample
    reliability: float
    seed: int

    def propose(self, view: SearchView, n_clusters: int, n_starts: int) -> list[Candidate]:
        """Candidates from one view, the best first, less any with fewer clusters or a lower score."""
        found = self.space.each(lambda start: self._from_k_means(view, n_clusters, start), range(n_starts))
        counts = [np.count_nonzero(np.bincount(candidate.labels)) for candidate in found]
        found = [candidate for candidate, count in zip(found, counts, strict=True) if count == max(counts)]
        found.sort(key=lambda candidate: -candidate.witnesses.score)
        least = NEAR_BEST * found[0].witnesses.score
        return [candidate for candidate in found if candidate.witnesses.score >= least]

    def drawn(self, view: SearchView, mixture: Mixture) -> Candidate:
        labels = most_likely(view.points, mixture)
        witnesses = Witnesses.of(self.sample, labels, len(mixture.prior), self.reliability)
        return Candidate(view, mixture=mixture, labels=labels, witnesses=witnesses)

    def from_labels(self, view: SearchView, labels: np.ndarray, n_clusters: int) -> Candidate | None:
        """The mixture that comes closest to `labels`, of which -1 is none, if it keeps all clusters."""
        nodes = self.sample.nodes
        nodes = nodes[view.points[nodes].any(axis=1) & (labels[nodes] >= 0)]
        if len(np.unique(labels[nodes])) < n_clusters:
            return None
        found = self.drawn(view, fit_gaussians(view.points[nodes], blocks.one_hot(labels[nodes], n_clusters)))
        return found if len(np.unique(found.labels[nodes])) == n_clusters else None

    def consensus(self, candidates: list[Candidate], n_clusters: int) -> Candidate:
        """The candidates' majority vote, as a mixture in the view of the one that is most like the others.

        Their clusters are matched to that one's, and then to the vote's.
        """
        nodes = self.sample.nodes
        few = [candidate.labels[nodes[:K_MEANS_POINTS]] for candidate in candidates]
        likeness = [sum(explained_entropy(contingency(x, y, n_clusters)) for y in few) for x in few]
        medoid = candidates[int(np.argmax(likeness))]
        voted = medoid.labels
        for _ in range(2):
            votes = blocks.one_hot(medoid.labels, n_clusters) / 2
            for other in candidates:
                shared = contingency(other.labels[nodes], voted[nodes], n_clusters)
                partners = linear_sum_assignment(shared, maximize=True)[1]
                votes += blocks.one_hot(partners[other.labels], n_clusters)
            voted = votes.argmax(axis=1)
        found = self.from_labels(medoid.view, voted, n_clusters)

        def missed(candidate: Candidate) -> float:
            return float(np.mean((candidate.labels != voted)[self.sample.core]))

        # Small components can pull the mixture so far that the medoid is nearer to the vote.
        return medoid if found is None or missed(found) > missed(medoid) + 0.05 else found

    def _from_k_means(self, view: SearchView, n_clusters: int, start: int) -> Candidate:
        """k-means with clusters to spare, then merging, then a Gaussian mixture.

        k-means favours clusters of one size; merged ones need not be.
        """
        # Small components add evidence but can also lead a start astray, so every third leaves them out.
        nodes = self.sample.core if start % 3 == 2 else self.sample.nodes
        reached = view.points[nodes].any(axis=1)
        if reached.any():
            nodes = nodes[reached]
        few = view.points[nodes[: max(K_MEANS_POINTS, K_MEANS_POINTS_PER_CLUSTER * n_clusters)]]
        n_spare = int(np.ceil(SPARE_SHARES[start % len(SPARE_SHARES)] * min(n_clusters, MOST_SPARE)))
        centres = k_means(few, n_clusters + n_spare, np.random.default_rng([self.seed, start]))
        labels = nearest(view.points, centres)
        if len(centres) > n_clusters:
            witnesses = Witnesses.of(self.sample, labels, len(centres), self.reliability)
            while len(witnesses.sizes) > n_clusters:
                targets = witnesses.best_merge()
                witnesses = witnesses.merged(targets)
                labels = targets[labels]
        return self.drawn(view, refine(view.points[nodes], labels[nodes], n_clusters))


def ladder_scores(score: Callable[[int], float], most: int) -> dict[int, float]:
    """The scores of a geometric ladder of counts, as far up as there is hope."""
    scores: dict[int, float] = {}
    count = 2
    while count <= most:
        scores[count] = score(count)
        best = max(scores.values())
        recent = max(list(scores.values())[-3:])
        if count == most or (best > 0 and recent < HOPELESS_COUNT * best):
            break
        count = min(most, max(count + 1, round(count * COUNT_GROWTH)))
    return scores


def scores_by_count(score: Callable[[int], float], most: int) -> dict[int, float]:
    """`ladder_scores`, and those of a climb from the best count until it is a local peak."""
    scores = ladder_scores(score, most)
    while scores:
        peak = best_count(scores)
        untried = [count for count in (peak - 1, peak + 1) if 2 <= count <= most and count not in scores]
        if not untried:
            break
        scores.update({count: score(count) for count in untried})
    return dict(sorted(scores.items()))


def central_count(scores: dict[int, float]) -> int:
    """The middle of the counts that score about the best. The top of a flat curve would be mere chance."""
    if len(scores) < 2:
        return best_count(scores)
    logs = np.log(list(scores))
    values = np.array(list(scores.values())) * np.exp(-COUNT_PENALTY * logs)
    weights = np.exp((values / (values.max() + 1e-30) - 1) / SCORE_NOISE) * np.gradient(logs)
    return round(np.exp(np.average(logs, weights=weights)))


def best_count(scores: dict[int, float]) -> int:
    return max(scores, key=lambda count: scores[count], default=1)
