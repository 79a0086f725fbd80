"""A column with many levels: each source of evidence proposes some, and only the best few are scored."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from scipy import sparse

from graphfill.compute import blocks
from graphfill.imputation.blocks.features import DENSE_LEVELS, LEAST_VOTE, proposals, pruned
from graphfill.imputation.blocks.projection import SparseRows
from graphfill.utils.records import saved_as

N_CANDIDATES = 8
LEAST_SCORE = 0.03
"""A candidate needs this share of the best one's pooled score."""
MOST_CENTROIDS = 1024
DISCRIMINANT_ROWS = 12_000


@saved_as("levels", "coefficients", "intercepts")
class Discriminant(NamedTuple):
    """Linear discriminant analysis among the commonest `levels`, which proposes them from dense features."""

    levels: np.ndarray
    coefficients: np.ndarray
    intercepts: np.ndarray

    @classmethod
    def fit(cls, features: np.ndarray, members: sparse.csr_array) -> "Discriminant":
        """From features (n_rows, n_features), NaN where unknown, and the levels (n_rows, n_levels)."""
        features, members = np.nan_to_num(features[:DISCRIMINANT_ROWS]), members[:DISCRIMINANT_ROWS]
        counts = members.sum(axis=0)
        levels = np.argsort(-counts, kind="stable")[: min(MOST_CENTROIDS, max(1, np.sum(counts > 1)))]
        n_rows = max(1, len(features))
        centre, counts = features.sum(axis=0) / n_rows, counts[levels, None] + 1e-3
        features = features - centre
        centroids = members[:, levels].T @ features / counts
        total = (features.T @ features).astype(float) / n_rows
        within = total - centroids.T @ (centroids * (counts - 1).clip(0)) / max(members.sum(), 1)
        # Shrunk towards the diagonal, the more the fewer rows there are for each feature.
        shrinkage = min(1, 0.01 + 3 * len(centre) / n_rows)
        within = (1 - shrinkage) * within + np.diag(shrinkage * total.diagonal() + 1e-4)
        coefficients = np.linalg.solve(within, centroids.T)
        intercepts = np.log(counts[:, 0]) - np.sum((centroids / 2 + centre) * coefficients.T, axis=1)
        return cls(levels, coefficients.astype(np.float32), intercepts.astype(np.float32))

    def predict(self, features: np.ndarray, n_levels: int) -> sparse.csr_array:
        """The likeliest levels' probabilities, of shape (n_rows, n_levels)."""
        chances = blocks.softmax(np.nan_to_num(features) @ self.coefficients + self.intercepts)
        return among_all(chances, self.levels, n_levels)


@saved_as("shares", "regressed", "co_occurrences", "discriminant")
class Ranker(NamedTuple):
    """What proposes levels from a row's own features. `shares` are the levels' shares of all known rows.

    The sparse ridge serves the levels `regressed`. If there are others, `co_occurrences` serve them all.
    """

    shares: np.ndarray
    regressed: np.ndarray
    co_occurrences: SparseRows | None
    discriminant: Discriminant

    def ridge_values(self, members: sparse.csr_array) -> np.ndarray:
        """What the sparse ridge predicts, from the rows' levels (n_rows, n_levels)."""
        return np.asarray(members[:, self.regressed].toarray() - self.shares[self.regressed], np.float32)

    def ridge_proposals(self, estimates: np.ndarray, allowed: np.ndarray | bool = True) -> sparse.csr_array:
        """Of shape (n_rows, n_levels), from those of that ridge's estimates that are `allowed`."""
        scores = (estimates + self.shares[self.regressed]) * estimates.any(axis=1, keepdims=True)
        return among_all(scores * allowed, self.regressed, len(self.shares))

    def proposals(self, features: np.ndarray, words: sparse.csr_array) -> list[sparse.csr_array]:
        """The discriminant's, and those of the co-occurrences if there are any."""
        found = [self.discriminant.predict(features, len(self.shares))]
        return found if self.co_occurrences is None else [*found, pruned(words @ self.co_occurrences.matrix)]


class Pairs(NamedTuple):
    """Each row's candidates, of shape (n_rows, N_CANDIDATES) and -1 where it has fewer; and those in a list.

    The list has each candidate's row, its pooled score of shape (n_pairs, 1), and its features.
    """

    levels: np.ndarray
    rows: np.ndarray
    pooled: np.ndarray
    features: np.ndarray

    def sources(self, names: list[str], degree: str) -> list[str]:
        """The source of each feature, given the names of what proposed; "" for those that mix them all."""
        return ["", "", "", degree, *(name for name in names for _ in range(2))]

    @property
    def signs(self) -> np.ndarray:
        """Whether each feature may only raise a candidate's score (1), only lower it (-1), or do either (0).

        Siblings share their votes, but for the dip that hiding each one's own level makes. Free trees would
        learn to look for that dip, which no real gap has.
        """
        return np.r_[1, -1, 0, 0, np.ones(self.features.shape[1] - 4, int)]

    def arranged(self, values: np.ndarray) -> np.ndarray:
        """A value for each pair in the shape of `levels`, with zero where there is no candidate."""
        found = np.zeros(self.levels.shape, np.float32)
        found[self.levels >= 0] = values.ravel()
        return found


def among_all(scores: np.ndarray, levels: np.ndarray, n_levels: int) -> sparse.csr_array:
    """The scores (n_rows, len(levels)) that are not negligible, as a sparse array over all levels."""
    found = proposals(scores, scores > LEAST_VOTE)
    return sparse.csr_array((found.data, levels[found.indices], found.indptr), (len(scores), n_levels))


def commonest(shares: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The candidates of a cell about which nothing is known, and their scores."""
    levels = np.argsort(-shares, kind="stable")[:N_CANDIDATES]
    return levels, shares[levels].astype(np.float32)


def co_occurrences(words: sparse.csr_array, members: sparse.csr_array) -> SparseRows:
    """For each sparse feature, the shares of the levels among its rows, of shape (n_words, n_levels)."""
    counts = sparse.csr_array(words.T @ members, dtype=np.float32)
    counts.data /= np.repeat(words.sum(axis=0) + 0.5, np.diff(counts.indptr))
    return SparseRows.of(pruned(counts))


def pairs_of(
    sources: Sequence[sparse.csr_array], seen: np.ndarray, sets: np.ndarray, degree: np.ndarray
) -> Pairs:
    """Pool the sources' scores, each of shape (n_rows, n_levels), with the levels' shares.

    `seen`, of shape (n_sets, n_levels), has those shares for the rows of each of the `sets` (n_rows,).
    """
    n_rows, shares = len(degree), seen.mean(axis=0)
    commonest = np.argsort(-shares, kind="stable")[:2]
    prior = among_all(np.tile(shares[commonest].clip(2 * LEAST_VOTE), (n_rows, 1)), commonest, len(shares))
    totals, scale = [x.sum(axis=1) for x in sources], max(1.0, float(shares.sum()))
    sources = [x.toarray() if len(shares) <= DENSE_LEVELS else x.sorted_indices() for x in sources]
    pooled = sparse.csr_array(
        sum(x * (scale / (total + 0.01))[:, None] for x, total in zip(sources, totals, strict=True))
        + 0.1 * prior
    )
    pooled.data /= np.repeat(0.1 + sum(x / (x + 0.01) for x in totals), np.diff(pooled.indptr))

    owners = np.repeat(np.arange(n_rows), np.diff(pooled.indptr))
    best = np.maximum.reduceat(pooled.data, pooled.indptr[:-1]) if n_rows else np.zeros(0)
    kept = np.flatnonzero(pooled.data >= LEAST_SCORE * best[owners])
    kept = kept[np.lexsort((pooled.indices[kept], -pooled.data[kept].round(5), owners[kept]))]
    rank = np.arange(len(kept)) - np.searchsorted(owners[kept], owners[kept])
    kept, rank = kept[rank < N_CANDIDATES], rank[rank < N_CANDIDATES]
    rows, levels, score = owners[kept], pooled.indices[kept], pooled.data[kept]
    arranged = np.full((n_rows, N_CANDIDATES), -1)
    arranged[rows, rank] = levels

    columns = [score / best[rows], rank, np.log(seen[sets[rows], levels] + 1e-6), degree[rows]]
    for source, total in zip(sources, totals, strict=True):
        own = source[rows, levels] if len(rows) else np.zeros(0)
        columns += [own / np.where(total > 0, total, np.nan)[rows], np.sqrt(own)]
    return Pairs(
        arranged, rows, score[:, None].astype(np.float32), np.column_stack(columns).astype(np.float32)
    )
