"""The target's mean among rows that share with a row a value, a parent, a neighbour or a word."""

from typing import NamedTuple

import numpy as np
import pandas as pd
from scipy import sparse

from graphfill.imputation.features.evidence.known import (
    Known,
    Recall,
    among_keys,
    as_evidence,
    divided,
    largest_votes,
    places_in,
)
from graphfill.imputation.features.feature import Batch, Role
from graphfill.matrices import Matrix

VOTE_FOLDS = 4
FEWEST_CARRIED_ROWS = 3
"""A key with fewer rows would give their values away, so it stays out of a saved model."""


class Lookup(NamedTuple):
    """For each of the sorted `keys`, the count of its known rows and their outputs' sums (target encoding).

    The keys are the values of `feature`, or the columns of its bag. A row with several takes their mean.
    """

    feature: str
    keys: np.ndarray
    counts: np.ndarray
    sums: np.ndarray | None
    votes: sparse.csr_array | None
    is_portable: bool

    @classmethod
    def fit(cls, feature: str, known: Known) -> "Lookup":
        batch = known.batch
        values = batch.bags[feature].indices if feature in batch.bags else batch.column(feature)
        keys = np.sort(pd.unique(values[~np.isnan(values)]))  # Several times faster than np.unique.
        members = _memberships(batch, feature, keys).T
        sums = members @ known.outputs
        is_sparse = sparse.issparse(sums)
        return cls(
            feature=feature,
            keys=keys,
            counts=members.sum(axis=1),
            sums=None if is_sparse else sums,
            votes=largest_votes(sums) if is_sparse else None,
            is_portable=batch.feature(feature).role is not Role.PARENT
            and not batch.feature(feature).names_nodes,
        )

    @property
    def inputs(self) -> list[str]:
        return [self.feature]

    def refit(self, recall: Recall) -> "Lookup":
        """On the graph to fill, unless this one knows more rows and its keys mean the same there."""
        fresh = Lookup.fit(self.feature, recall(self.inputs))
        if self.is_portable and self.counts.sum() > fresh.counts.sum():
            return self._without_rare_keys()
        return fresh

    def _without_rare_keys(self) -> "Lookup":
        kept = np.flatnonzero(self.counts >= FEWEST_CARRIED_ROWS)
        return self._replace(
            keys=self.keys[kept],
            counts=self.counts[kept],
            sums=None if self.sums is None else self.sums[kept],
            votes=None if self.votes is None else self.votes[kept],
        )

    def evidence(self, batch: Batch) -> Batch:
        members = _memberships(batch, self.feature, self.keys)
        return self._as_evidence(
            batch, *_averaged(members, self.counts, self.votes if self.sums is None else self.sums)
        )

    def out_of_fold(self, known: Known, n_rows: int) -> Batch:
        """The evidence on the first `n_rows` of the rows that it was fitted to."""
        members = _memberships(known.batch, self.feature, self.keys)
        if self.sums is None:
            return self._as_evidence(known.batch, *_votes_by_fold(members, known, n_rows))
        # Each key gets a column for each fold, which holds the sums of the other folds.
        pairs = members.indices.astype(np.int64) * (known.folds.max() + 1) + np.repeat(
            known.folds, np.diff(members.indptr)
        )
        pairs, columns = np.unique(pairs, return_inverse=True)
        by_fold = sparse.csr_array((members.data, columns, members.indptr), (members.shape[0], len(pairs)))
        keys = pairs // (known.folds.max() + 1)
        counts = self.counts[keys] - by_fold.sum(axis=0)
        sums = self.sums[keys] - by_fold.T @ known.outputs
        return self._as_evidence(known.batch, *_averaged(by_fold[:n_rows], counts, sums))

    def _as_evidence(self, batch: Batch, support: np.ndarray, means: Matrix) -> Batch:
        source = batch.feature(self.feature).source
        if batch.feature(self.feature).role is Role.PARENT:
            source = f"rows with the same {source}"
        return as_evidence(f"{self.feature}|lookup", source, support, means)


class SameLevel(NamedTuple):
    """A vote for the level that another column spells, as a country of birth does for a nationality.

    `levels` has the target's level for each of the feature's, or -1.
    """

    feature: str
    levels: np.ndarray
    n_levels: int

    @property
    def inputs(self) -> list[str]:
        return [self.feature]

    @property
    def is_portable(self) -> bool:
        return True

    def refit(self, recall: Recall) -> "SameLevel":
        return self

    def evidence(self, batch: Batch) -> Batch:
        codes = np.nan_to_num(batch.column(self.feature), nan=-1).astype(int)
        levels = np.append(self.levels, -1)[codes]
        support = (levels >= 0).astype(np.float32)
        source = batch.feature(self.feature).source
        return as_evidence(f"{self.feature}|same", source, support, one_per_row(levels, self.n_levels))


def one_per_row(columns: np.ndarray, width: int) -> sparse.csr_array:
    """A one in each row at its entry of `columns`, unless that is -1."""
    kept = columns >= 0
    entries = (np.ones(kept.sum(), np.float32), columns[kept], np.append(0, np.cumsum(kept)))
    return sparse.csr_array(entries, (len(columns), width))


def _memberships(batch: Batch, feature: str, keys: np.ndarray) -> sparse.csr_array:
    """Of shape (n_rows, n_keys): a one where a row has a key."""
    if feature not in batch.bags:
        return one_per_row(places_in(keys, batch.column(feature)), len(keys))
    members = among_keys(batch.bags[feature], keys)
    members.data[:] = 1
    return members


def _averaged(members: sparse.csr_array, counts: np.ndarray, sums: Matrix) -> tuple[np.ndarray, Matrix]:
    """Each row's support and mean.

    A key counts the more, the more rows have it, but never for more than one.
    """
    trust = counts / (counts + 1)
    total = members @ trust
    means = divided(members @ divided(sums, np.where(counts > 0, counts + 1, 0)), total)
    n_keys = np.maximum(np.diff(members.indptr), 1)
    return members @ counts / np.sqrt(n_keys), means


def _votes_by_fold(members: sparse.csr_array, known: Known, n_rows: int) -> tuple[np.ndarray, Matrix]:
    supports = np.zeros(n_rows, np.float32)
    votes = []
    order = []
    for fold in range(VOTE_FOLDS):
        inside = known.folds % VOTE_FOLDS == fold
        others = members[~inside].T
        rows = np.flatnonzero(inside[:n_rows])
        sums = largest_votes(others @ known.outputs[~inside])
        supports[rows], means = _averaged(members[rows], others.sum(axis=1), sums)
        votes.append(largest_votes(means))
        order.append(rows)
    return supports, sparse.vstack(votes, format="csr")[np.argsort(np.concatenate(order))]
