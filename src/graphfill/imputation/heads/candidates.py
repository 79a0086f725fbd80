"""The likeliest levels of a large category, or items of a list.

Each source of evidence votes for a few levels, and so does a forest. The levels with most votes are a row's
candidates, and the learners predict for each pair of a row and a candidate whether it is right.
"""

from typing import NamedTuple

import numpy as np
from scipy import sparse

from graphfill.imputation.features.evidence.known import divided, largest_votes
from graphfill.imputation.features.feature import Batch
from graphfill.imputation.heads.fitted import HeadFit
from graphfill.imputation.heads.levels import best_first
from graphfill.imputation.learners.boosting import Boosting
from graphfill.imputation.learners.linear import Linear
from graphfill.imputation.learners.random_trees import RandomTrees, grow_trees, mean_over_trees
from graphfill.imputation.learners.stack import Stack, fit_stack
from graphfill.imputation.learners.task import Task, as_shares
from graphfill.imputation.readings import Guess, Reading

CATEGORY_CANDIDATES = 5
LIST_CANDIDATES = 8
RANKED_ROWS = 6000
VOTES_PER_LEAF = 4


class _Ballot(NamedTuple):
    """One source's votes, of shape (n_rows, n_levels), and its support for each row; NaN without any."""

    votes: sparse.csr_array
    support: np.ndarray


class CandidateHead(NamedTuple):
    """`voters` name the bags of votes. `trust` weighs them, then the forest, when candidates are chosen."""

    voters: list[str]
    trust: np.ndarray
    trees: RandomTrees | None
    leaf_votes: sparse.csr_array | None
    counts: np.ndarray
    n_candidates: int
    is_exclusive: bool
    stack: Stack | None

    @classmethod
    def fit(cls, batch: Batch, task: Task, reading: Reading) -> HeadFit:
        outputs = sparse.csr_array(task.outputs)
        head = cls(
            voters=list(batch.bags),
            trust=np.zeros(0),
            trees=None,
            leaf_votes=None,
            counts=outputs.sum(axis=0),
            n_candidates=LIST_CANDIDATES if reading.kind == "list" else CATEGORY_CANDIDATES,
            is_exclusive=reading.kind == "category",
            stack=None,
        )
        rows = np.arange(min(len(batch), RANKED_ROWS))
        ballots = head._evidence_ballots(batch.take(rows))
        gains = np.zeros(len(batch.features))
        if batch.features and len(np.unique(task.folds)) >= 3:
            grown = grow_trees(
                batch.values, batch.is_category, outputs, task.folds, smallest_leaf=1, seed=task.seed
            )
            leaf_votes = largest_votes(grown.leaf_means(outputs), VOTES_PER_LEAF)
            head = head._replace(trees=grown.trees, leaf_votes=leaf_votes)
            ballots.append(_forest_ballot(grown.leaves[:, rows], leaf_votes, ~grown.in_bag[:, rows]))
            gains = grown.gains

        own = task.take(rows)
        head = head._replace(trust=np.array([_accuracy(ballot, outputs[rows]) ** 2 for ballot in ballots]))
        levels, totals = head._candidates(ballots, len(rows))
        pairs = _pair_features(ballots, levels, totals)
        is_pair = levels >= 0
        owners = np.nonzero(is_pair)[0]
        hits = Guess(values=levels, certainty=totals).hits(outputs[rows])[is_pair]
        pair_task = own.take(owners)._replace(outputs=hits[:, None].astype(np.float32))
        fitted = fit_stack(pairs[is_pair], np.zeros(pairs.shape[2], bool), pair_task, (Linear, Boosting))
        head = head._replace(stack=fitted.stack)

        scores = np.zeros(levels.shape, np.float32)
        scores.ravel()[np.flatnonzero(is_pair)[fitted.rows]] = fitted.estimates[:, 0]
        validated = np.unique(owners[fitted.rows])
        by_ballot = fitted.relevance[: 2 * len(ballots)].reshape(-1, 2).sum(axis=1)
        by_ballot += fitted.relevance[2 * len(ballots) :].sum() * as_shares(head.trust)
        relevance = as_shares(gains) * by_ballot[len(head.voters) :].sum()
        relevance[[batch.places[name] for name in head.voters]] += by_ballot[: len(head.voters)]
        return HeadFit(
            head=head,
            rows=validated,
            guess=head._guess(levels, scores, totals).take(validated),
            relevance=as_shares(relevance),
            is_used=np.ones(len(batch.features), bool),
        )

    def predict(self, batch: Batch) -> Guess:
        assert self.stack is not None
        ballots = self._evidence_ballots(batch)
        if self.trees is not None:
            ballots.append(_forest_ballot(self.trees.leaves(batch.values), self.leaf_votes, None))
        levels, totals = self._candidates(ballots, len(batch))
        pairs = _pair_features(ballots, levels, totals)
        scores = np.zeros(levels.shape, np.float32)
        scores[levels >= 0] = self.stack.predict(pairs[levels >= 0])[:, 0]
        return self._guess(levels, scores, totals)

    def check_loaded(self) -> None:
        if self.trees is not None:
            self.trees.check_against(0 if self.leaf_votes is None else self.leaf_votes.shape[0])

    def _evidence_ballots(self, batch: Batch) -> list[_Ballot]:
        """A row whose support was hidden loses its votes too."""
        supports = [batch.column(name) for name in self.voters]
        return [
            _Ballot(votes=divided(batch.bags[name], (~np.isnan(support)).astype(float)), support=support)
            for name, support in zip(self.voters, supports, strict=True)
        ]

    def _candidates(self, ballots: list[_Ballot], n_rows: int) -> tuple[np.ndarray, np.ndarray]:
        """Each row's levels, padded with -1, and their votes in all. The commonest levels always stand."""
        commonest = np.argsort(-self.counts, kind="stable")[: self.n_candidates]
        nudges = np.tile(1e-4 / (1 + np.arange(len(commonest))), n_rows)
        entries = (nudges, np.tile(commonest, n_rows), np.arange(n_rows + 1) * len(commonest))
        votes = sparse.csr_array(entries, (n_rows, len(self.counts)))
        for trust, ballot in zip(as_shares(self.trust), ballots, strict=True):
            votes = votes + trust * ballot.votes
        votes = largest_votes(votes, self.n_candidates)
        is_pair = np.arange(self.n_candidates) < np.diff(votes.indptr)[:, None]
        levels = np.full(is_pair.shape, -1)
        totals = np.zeros(is_pair.shape, np.float32)
        levels[is_pair] = votes.indices
        totals[is_pair] = votes.data
        return levels, totals

    def _guess(self, levels: np.ndarray, scores: np.ndarray, totals: np.ndarray) -> Guess:
        """The votes break ties."""
        chances = np.where(levels >= 0, np.clip(scores, 1e-3, 0.998) + 1e-3 * totals, 0)
        if self.is_exclusive:
            chances /= np.maximum(chances.sum(axis=1, keepdims=True), 1)
        return best_first(levels, chances)


def _forest_ballot(leaves: np.ndarray, leaf_votes: sparse.csr_array, usable: np.ndarray | None) -> _Ballot:
    votes = largest_votes(mean_over_trees(leaves, leaf_votes, usable))
    return _Ballot(votes=votes, support=np.ones(leaves.shape[1], np.float32))


def _accuracy(ballot: _Ballot, outputs: sparse.csr_array) -> float:
    """The share of a source's votes that are right."""
    return float(ballot.votes.multiply(outputs).sum() / (ballot.votes.sum() + 1))


def _pair_features(ballots: list[_Ballot], levels: np.ndarray, totals: np.ndarray) -> np.ndarray:
    """Of shape (n_rows, n_candidates, any): each vote and support, then the total, and that over the best."""
    rows = np.repeat(np.arange(len(levels)), levels.shape[1])
    columns = []
    for ballot in ballots:
        votes = ballot.votes[rows, np.maximum(levels, 0).ravel()].reshape(levels.shape)
        columns += [votes, np.broadcast_to(np.nan_to_num(ballot.support)[:, None], levels.shape)]
    columns += [totals, totals / totals.max(axis=1, keepdims=True)]
    return np.stack(columns, axis=2, dtype=np.float32)
