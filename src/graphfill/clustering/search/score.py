"""Judge a partition without labels: its clusters should be recognisable from both sides."""

from typing import NamedTuple

import numpy as np
from scipy.special import entr

from graphfill.clustering.search.sample import Sample
from graphfill.compute import blocks


class Witnesses(NamedTuple):
    """Two joint distributions of a node's cluster, in the rows, with what a witness says of it.

    In `links` the witness is the cluster of one neighbour. In `guesses` it is the cluster that the
    node's own attributes suggest, to a regression that has not seen the node. `sizes` are shares of nodes.
    """

    links: np.ndarray
    guesses: np.ndarray
    sizes: np.ndarray
    reliability: float

    @classmethod
    def of(cls, sample: Sample, labels: np.ndarray, n_clusters: int, reliability: float) -> "Witnesses":
        """`labels` has an entry for each of the sample's rows."""
        guesses = np.eye(n_clusters)
        if reliability > 0:
            own = labels[sample.observed]
            guessed = sample.held_out_fit(blocks.one_hot(own, n_clusters)).argmax(axis=1)
            guesses = contingency(own, guessed, n_clusters)
        links = contingency(labels[sample.sources], labels[sample.targets], n_clusters, sample.weights)
        return cls(
            links=(links + links.T) / (2 * links.sum()),
            guesses=guesses / guesses.sum(),
            sizes=np.bincount(labels[sample.core], minlength=n_clusters) / len(sample.core),
            reliability=reliability,
        )

    @property
    def score(self) -> float:
        """The share of a node's cluster that a neighbour gives away, times the share that its attributes do.

        The second counts only as far as the attributes are reliable. A last factor is the chance that two
        nodes are in different clusters, since one giant cluster beside tiny ones is trivially recognised.
        """
        by_links = explained_entropy(self.links)
        return float(self._score(by_links, explained_entropy(self.guesses), self.sizes @ self.sizes))

    @property
    def modularity(self) -> float:
        return float(np.trace(self.links) - np.sum(self.links.sum(axis=1) ** 2))

    def count_score(self, n_edges: int) -> float:
        """The score, made comparable between counts.

        Its factor for balance grows with the count by itself, so only the root of that is kept. The links
        pay what the Bayesian information criterion charges for their parameters.
        """
        n_clusters = len(self.sizes)
        earned = n_edges * (2 * entr(self.links.sum(axis=1)).sum() - entr(self.links).sum())
        charged = n_clusters * (n_clusters + 1) / 4 * np.log(n_edges + 1)
        return float(self.score / max(1 - self.sizes @ self.sizes, 1e-9) ** 0.5 * earned / (earned + charged))

    def best_merge(self) -> np.ndarray:
        """Of the most confused pairs, merge the one that leaves the best score. Maps old clusters to new."""
        first, second = self._confused_pairs()
        scores = self._score(
            _explained_if_merged(self.links, first, second),
            _explained_if_merged(self.guesses, first, second),
            self.sizes @ self.sizes + 2 * self.sizes[first] * self.sizes[second],
        )
        gone = second[scores.argmax()]
        targets = np.arange(len(self.sizes))
        targets[gone:] -= 1
        targets[gone] = first[scores.argmax()]
        return targets

    def merged(self, targets: np.ndarray) -> "Witnesses":
        join = np.eye(targets.max() + 1)[targets]
        return self._replace(
            links=join.T @ self.links @ join, guesses=join.T @ self.guesses @ join, sizes=self.sizes @ join
        )

    def _score(
        self, by_links: np.ndarray | float, by_guesses: np.ndarray | float, concentration: np.ndarray
    ) -> np.ndarray:
        return by_links * (1 - self.reliability + self.reliability * by_guesses) * (1 - concentration)

    def _confused_pairs(self) -> tuple[np.ndarray, np.ndarray]:
        """As many pairs as there are clusters: those that the witnesses confuse most, and any empty one."""
        confusion = np.zeros_like(self.links)
        for table in (self.links, self.guesses):
            sizes = np.sqrt(table.sum(axis=1) + 1e-12)
            confusion += (table + table.T + 1e-12) / np.outer(sizes, sizes)
        confusion[self.links.sum(axis=1) == 0] = np.inf
        first, second = np.triu_indices(len(confusion), 1)
        most = np.argsort(-(confusion + confusion.T)[first, second], kind="stable")[: len(confusion)]
        return first[most], second[most]


def contingency(
    first: np.ndarray, second: np.ndarray, n_clusters: int, weights: np.ndarray | None = None
) -> np.ndarray:
    return np.bincount(first * n_clusters + second, weights, n_clusters**2).reshape(n_clusters, n_clusters)


def explained_entropy(counts: np.ndarray) -> float:
    """The mutual information of a table's rows and columns, over the entropy of its rows."""
    joint = counts / max(counts.sum(), 1e-30)
    return float(_share(entr(joint.sum(axis=1)).sum(), entr(joint.sum(axis=0)).sum(), entr(joint).sum()))


def _share(of_rows: np.ndarray, of_columns: np.ndarray, of_cells: np.ndarray) -> np.ndarray:
    return np.maximum(of_rows + of_columns - of_cells, 0) / np.maximum(of_rows, 1e-9)


def _explained_if_merged(joint: np.ndarray, first: np.ndarray, second: np.ndarray) -> np.ndarray:
    """`explained_entropy` after each of the merges, from only the cells that the merge touches."""

    def change(a: np.ndarray, b: np.ndarray) -> np.ndarray:
        return entr(a + b) - entr(a) - entr(b)

    def of_margin(margin: np.ndarray) -> np.ndarray:
        return entr(margin).sum() + change(margin[first], margin[second])

    of_cells = entr(joint).sum() + change(joint[first], joint[second]).sum(axis=1)
    of_cells += change(joint.T[first], joint.T[second]).sum(axis=1)
    # The four cells where the merged rows meet the merged columns become one.
    left = joint[first, first] + joint[second, first]
    right = joint[first, second] + joint[second, second]
    of_cells += change(left, right)
    of_cells -= change(joint[first, first], joint[first, second])
    of_cells -= change(joint[second, first], joint[second, second])
    return _share(of_margin(joint.sum(axis=1)), of_margin(joint.sum(axis=0)), of_cells)
