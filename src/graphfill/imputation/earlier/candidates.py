"""A column with many levels: each source of evidence proposes some, and only the best few are scored."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from scipy import sparse

from graphfill.compute import blocks
from graphfill.imputation.blocks.projection import SparseRows

CANDIDATES_PER_CELL = 8
LEAST_CANDIDATE_SCORE = 0.03
"""A candidate needs this share of the best one's pooled score."""
LEAST_VOTE_SHARE = 1 / 48
"""A level with less of a node's votes is dropped, which bounds the entries of each row."""
DENSE_VOTE_LEVELS = 96


class SavedDiscriminant(NamedTuple):
    """Linear discriminant analysis among the commonest `levels`."""

    levels: np.ndarray
    coefficients: np.ndarray
    intercepts: np.ndarray


class LevelProposer(NamedTuple):
    """What proposes levels from a row's own features. `shares` are the levels' shares of all known rows.

    The sparse ridge serves the levels `regressed`. If there are others, `co_occurrences` serve them all.
    """

    shares: np.ndarray
    regressed: np.ndarray
    co_occurrences: SparseRows | None
    discriminant: SavedDiscriminant

    def ridge_values(self, members: sparse.csr_array) -> np.ndarray:
        """What the sparse ridge predicts, from the rows' levels (n_rows, n_levels)."""
        return np.asarray(members[:, self.regressed].toarray() - self.shares[self.regressed], np.float32)

    def ridge_proposals(self, estimates: np.ndarray) -> sparse.csr_array:
        """Of shape (n_rows, n_levels), from that ridge's estimates."""
        scores = np.where(estimates.any(axis=1, keepdims=True), estimates + self.shares[self.regressed], 0)
        return _among_all(scores, self.regressed, len(self.shares))

    def proposals(self, features: np.ndarray, words: sparse.csr_array) -> list[sparse.csr_array]:
        """The discriminant's, and those of the co-occurrences with words if there are any."""
        model = self.discriminant
        chances = blocks.softmax(np.nan_to_num(features) @ model.coefficients + model.intercepts)
        found = [_among_all(chances, model.levels, len(self.shares))]
        if self.co_occurrences is not None:
            found.append(pruned(words @ self.co_occurrences.matrix))
        return found


class CandidatePairs(NamedTuple):
    """Each row's candidate `levels`, of shape (n_rows, CANDIDATES_PER_CELL) and -1 where it has fewer.

    `pooled` scores, of shape (n_pairs, 1), and `features` have a row for each of them in turn.
    """

    levels: np.ndarray
    pooled: np.ndarray
    features: np.ndarray

    @classmethod
    def of(
        cls, sources: Sequence[sparse.csr_array], shares: np.ndarray, log_degree: np.ndarray
    ) -> "CandidatePairs":
        """Pool the sources' scores, each of shape (n_rows, n_levels), with the levels' `shares`."""
        totals = [source.sum(axis=1) for source in sources]
        sources = [x.toarray() if len(shares) <= DENSE_VOTE_LEVELS else x.sorted_indices() for x in sources]
        pooled = _pooled(sources, totals, shares)
        row_of = np.repeat(np.arange(len(log_degree)), np.diff(pooled.indptr))
        best = np.maximum.reduceat(pooled.data, pooled.indptr[:-1])
        kept = np.flatnonzero(pooled.data >= LEAST_CANDIDATE_SCORE * best[row_of])
        kept = kept[np.lexsort((pooled.indices[kept], -pooled.data[kept].round(5), row_of[kept]))]
        ranks = np.arange(len(kept)) - np.searchsorted(row_of[kept], row_of[kept])
        kept = kept[ranks < CANDIDATES_PER_CELL]
        ranks = ranks[ranks < CANDIDATES_PER_CELL]

        rows = row_of[kept]
        levels = pooled.indices[kept]
        scores = pooled.data[kept]
        features = [scores / best[rows], ranks, np.log(shares[levels] + 1e-6), log_degree[rows]]
        for source, total in zip(sources, totals, strict=True):
            own = source[rows, levels]
            features += [own / np.where(total > 0, total, np.nan)[rows], np.sqrt(own)]
        arranged = np.full((len(log_degree), CANDIDATES_PER_CELL), -1)
        arranged[rows, ranks] = levels
        return cls(
            arranged,
            pooled=scores[:, None].astype(np.float32),
            features=np.column_stack(features).astype(np.float32),
        )

    def with_scores(self, scores: np.ndarray) -> np.ndarray:
        """Each row's candidates and then their `scores`, with zero where there is no candidate."""
        arranged = np.zeros(self.levels.shape, np.float32)
        arranged[self.levels >= 0] = scores.ravel()
        return np.hstack([self.levels, arranged], dtype=np.float32)


def pruned(votes: np.ndarray | sparse.csr_array) -> sparse.csr_array:
    """`votes` (n_rows, n_levels), perhaps changed in place, without the small shares of each row."""
    if isinstance(votes, np.ndarray):
        return sparse.csr_array(
            np.where(votes > LEAST_VOTE_SHARE * blocks.row_sums(votes), votes, 0), dtype=np.float32
        )
    votes.data[votes.data < LEAST_VOTE_SHARE * np.repeat(votes.sum(axis=1), np.diff(votes.indptr))] = 0
    votes.eliminate_zeros()
    return votes


def _among_all(scores: np.ndarray, levels: np.ndarray, n_levels: int) -> sparse.csr_array:
    """The scores (n_rows, len(levels)) that are not negligible, as a sparse array over all levels."""
    found = sparse.csr_array(np.where(scores > LEAST_VOTE_SHARE, scores, 0), dtype=np.float32)
    return sparse.csr_array((found.data, levels[found.indices], found.indptr), (len(scores), n_levels))


def _pooled(
    sources: Sequence[sparse.csr_array], totals: Sequence[np.ndarray], shares: np.ndarray
) -> sparse.csr_array:
    """The mean of the sources that say something, and a tenth of a vote for the two commonest levels."""
    commonest = np.argsort(-shares, kind="stable")[:2]
    prior = np.tile(shares[commonest].clip(2 * LEAST_VOTE_SHARE), (len(totals[0]), 1))
    levels_per_row = max(1.0, float(shares.sum()))
    votes = sum(
        x * (levels_per_row / (total + 0.01))[:, None] for x, total in zip(sources, totals, strict=True)
    )
    pooled = sparse.csr_array(votes + 0.1 * _among_all(prior, commonest, len(shares)))
    pooled.data /= np.repeat(0.1 + sum(total / (total + 0.01) for total in totals), np.diff(pooled.indptr))
    return pooled
