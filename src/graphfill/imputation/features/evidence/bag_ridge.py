"""Ridge regression of the target on a bag: a row's words, what a customer bought, or whom a node links to."""

from typing import NamedTuple

import numpy as np
from scipy import sparse

from graphfill.compute.edges import with_data
from graphfill.imputation.features.evidence.known import (
    MOST_VOTES,
    Known,
    Recall,
    among_keys,
    as_evidence,
    divided,
)
from graphfill.imputation.features.feature import Batch
from graphfill.imputation.learners.sparse_ridge import SparseRidges
from graphfill.imputation.significance import z_score
from graphfill.matrices import Matrix

BAG_PENALTIES = np.array([0.3, 1.5, 8.0])
"""For rows of unit length."""
BAG_FOLDS = 4
MOST_RIDGE_LEVELS = 64
MOST_COEFFICIENTS = 2_000_000
"""A ridge on a bag of very many keys learns fewer levels."""
TRIED_OUTPUTS = 4
MOST_RIDGE_ENTRIES = 1_000_000


class BagRidge(NamedTuple):
    """The bag's columns `keys` are weighted by `rarity` (TF-IDF).

    Of sparse outputs, it learns the `levels`.
    """

    feature: str
    keys: np.ndarray
    rarity: np.ndarray
    levels: np.ndarray | None
    n_outputs: int
    mean: np.ndarray
    coefficients: np.ndarray
    penalty: float
    is_portable: bool

    @classmethod
    def cross_fit(cls, feature: str, known: Known) -> tuple["BagRidge", Batch] | None:
        """The model and its out-of-fold evidence, or None if the first fold shows no gain."""
        model = cls._unfitted(feature, known, 1.0)
        rows = model._weighted(known.batch)
        outputs = model._centred(known.outputs)
        folds = known.folds % BAG_FOLDS
        held = folds == 0
        if not rows[held].nnz or held.all():
            return None
        tried = outputs[:, :TRIED_OUTPUTS]
        ridges = _ridges_on(rows)
        penalties = BAG_PENALTIES / np.count_nonzero(~held[: ridges.rows.shape[0]])
        trials = _solved(ridges, tried, np.tile(~held[:, None], len(penalties)), penalties)
        held_rows = rows[held]
        estimates = [held_rows @ trial for trial in trials]
        agreements = [np.sum(own * tried[held], axis=1) for own in estimates]
        sizes = [np.linalg.norm(own) + 1e-9 for own in estimates]
        best = int(np.argmax(np.sum(agreements, axis=1) / sizes))
        if z_score(agreements[best], np.ones(held.sum())) < 1.5:
            return None

        training = folds[:, None] != np.arange(BAG_FOLDS + 1)
        *by_fold, whole = _solved(ridges, outputs, training, np.full(BAG_FOLDS + 1, penalties[best]))
        model = model._replace(coefficients=np.ascontiguousarray(whole), penalty=float(penalties[best]))
        scores = np.zeros_like(outputs)
        for fold, coefficients in enumerate(by_fold):
            scores[folds == fold] = rows[folds == fold] @ coefficients
        return model, model._as_evidence(known.batch, rows, scores)

    @classmethod
    def _unfitted(cls, feature: str, known: Known, penalty: float) -> "BagRidge":
        keys, counts = np.unique(known.batch.bags[feature].indices, return_counts=True)
        totals = np.asarray(known.outputs.sum(axis=0))
        levels = None
        if sparse.issparse(known.outputs):
            n_levels = np.clip(MOST_COEFFICIENTS // max(len(keys), 1), MOST_VOTES, MOST_RIDGE_LEVELS)
            levels = np.argsort(-totals, kind="stable")[:n_levels]
        mean = totals / max(len(known.folds), 1)
        return cls(
            feature=feature,
            keys=keys[counts > 1],
            rarity=(1 + np.log(len(known.folds) / counts[counts > 1])).astype(np.float32),
            levels=levels,
            n_outputs=len(totals),
            mean=(mean if levels is None else mean[levels]).astype(np.float32),
            coefficients=np.zeros(0),
            penalty=penalty,
            is_portable=not known.batch.feature(feature).names_nodes,
        )

    @property
    def inputs(self) -> list[str]:
        return [self.feature]

    def refit(self, recall: Recall) -> "BagRidge":
        """Nodes have other numbers in the graph to fill, so a ridge on links is solved there."""
        if self.is_portable:
            return self
        known = recall(self.inputs)
        model = BagRidge._unfitted(self.feature, known, self.penalty)
        everyone = np.ones((len(known.folds), 1), bool)
        ridges = _ridges_on(model._weighted(known.batch))
        (whole,) = _solved(ridges, model._centred(known.outputs), everyone, np.array([self.penalty]))
        return model._replace(coefficients=np.ascontiguousarray(whole))

    def evidence(self, batch: Batch) -> Batch:
        rows = self._weighted(batch)
        return self._as_evidence(batch, rows, rows @ self.coefficients)

    def _weighted(self, batch: Batch) -> sparse.csr_array:
        rows = among_keys(batch.bags[self.feature], self.keys)
        rows.data = np.copysign(np.sqrt(np.abs(rows.data)), rows.data) * self.rarity[rows.indices]
        return divided(rows, np.sqrt(with_data(rows, rows.data**2).sum(axis=1)))

    def _centred(self, outputs: Matrix) -> np.ndarray:
        dense = outputs if isinstance(outputs, np.ndarray) else outputs[:, self.levels].toarray()
        return dense - self.mean

    def _as_evidence(self, batch: Batch, rows: sparse.csr_array, scores: np.ndarray) -> Batch:
        estimates = scores + self.mean
        if self.levels is not None:
            best = np.argsort(-estimates, axis=1)[:, :MOST_VOTES]
            shares = np.maximum(np.take_along_axis(estimates, best, axis=1), 0)
            entries = (shares.ravel(), self.levels[best].ravel(), np.arange(len(best) + 1) * best.shape[1])
            estimates = sparse.csr_array(entries, (len(best), self.n_outputs))
        source = batch.feature(self.feature).source
        return as_evidence(f"{self.feature}|ridge", source, np.diff(rows.indptr), estimates)


def _ridges_on(rows: sparse.csr_array) -> SparseRidges:
    """On as many of the first rows as the work allows."""
    return SparseRidges(rows[: int(np.searchsorted(rows.indptr, MOST_RIDGE_ENTRIES))])


def _solved(
    ridges: SparseRidges, outputs: np.ndarray, training: np.ndarray, penalties: np.ndarray
) -> np.ndarray:
    """Coefficients of shape (n_models, n_keys, n_outputs).

    The `penalties` are per row, so that a fit to all rows is shrunk as much as those that were out of fold.
    """
    n_rows = ridges.rows.shape[0]
    training = training[:n_rows]
    totals = penalties * np.maximum(training.sum(axis=0), 1)
    return ridges.solve(outputs[:n_rows], training, totals).swapaxes(0, 1)
