"""Rows whose value is known, and what a source of evidence makes of them."""

from collections.abc import Callable, Sequence
from typing import NamedTuple

import numpy as np
from scipy import sparse

from graphfill.imputation.features.feature import Batch, Feature
from graphfill.matrices import Matrix

MOST_VOTES = 8
WIDTH_PER_ENTRY = 30
"""SciPy picks columns by a table of them all, which beats a search unless the entries are this few."""
AMPLE_SUPPORT = 20
"""More rows make evidence no surer. Their exact number would tell trees the key, and is less out of fold."""


class Known(NamedTuple):
    """`outputs`, of shape (n_rows, n_outputs), are sparse for a list or a category of many levels."""

    batch: Batch
    outputs: Matrix
    folds: np.ndarray

    def take(self, rows: np.ndarray | slice) -> "Known":
        return Known(batch=self.batch.take(rows), outputs=self.outputs[rows], folds=self.folds[rows])


Recall = Callable[[Sequence[str]], Known]
"""Gives the known rows with the named features. In a fit they begin with the examples, and may go on."""


def as_evidence(name: str, source: str, support: np.ndarray, estimates: Matrix) -> Batch:
    """A batch whose first feature is the log of the `support` (n_rows,), and NaN without any.

    Dense `estimates` (n_rows, any) follow as further features. Sparse ones are votes, and become its bag.
    """
    columns = np.log1p(np.minimum(support, AMPLE_SUPPORT))[:, None]
    bags = {}
    if sparse.issparse(estimates):
        bags[name] = largest_votes(estimates)
    else:
        columns = np.hstack([columns, estimates])
    columns = np.where(support[:, None] > 0, columns, np.nan).astype(np.float32)
    names = [name, *(f"{name}|{place}" for place in range(1, columns.shape[1]))]
    return Batch([Feature(own, source) for own in names], columns, bags)


def divided(sums: Matrix, totals: np.ndarray) -> Matrix:
    """Each row over its total, or zeros if that is zero."""
    factors = (1 / np.where(totals > 0, totals, np.inf)).astype(np.float32)
    if isinstance(sums, np.ndarray):
        return sums * factors[:, None]
    rows = sparse.csr_array(sums)
    return sparse.csr_array(
        (rows.data * np.repeat(factors, np.diff(rows.indptr)), rows.indices, rows.indptr), rows.shape
    )


def largest_votes(votes: sparse.csr_array, most: int = MOST_VOTES) -> sparse.csr_array:
    """`votes` with only the largest entries of each row. Ties go to the first levels."""
    votes = sparse.csr_array(votes, dtype=np.float32)
    sizes = np.diff(votes.indptr)
    if sizes.max(initial=0) <= most:
        return votes
    votes = votes.sorted_indices()
    rows = np.repeat(np.arange(len(sizes)), sizes)
    order = np.argsort(2.0 * rows - votes.data / np.abs(votes.data).max() / 2, kind="stable")
    kept = np.sort(order[np.arange(votes.nnz) - votes.indptr[rows] < most])
    indptr = np.append(0, np.cumsum(np.minimum(sizes, most)))
    return sparse.csr_array((votes.data[kept], votes.indices[kept], indptr), votes.shape)


def places_in(keys: np.ndarray, values: np.ndarray) -> np.ndarray:
    """The position of each of `values` in the sorted `keys`, or -1."""
    if not len(keys):
        return np.full(len(values), -1)
    places = np.minimum(np.searchsorted(keys, values), len(keys) - 1)
    return np.where(keys[places] == values, places, -1)


def among_keys(rows: sparse.csr_array, keys: np.ndarray) -> sparse.csr_array:
    """``rows[:, keys]`` for sorted `keys`, at a cost that does not grow with the width of `rows`."""
    if len(keys) and keys[-1] < rows.shape[1] <= WIDTH_PER_ENTRY * rows.nnz:
        return rows[:, keys]
    places = places_in(keys, rows.indices)
    kept = places >= 0
    indptr = np.append(0, np.cumsum(kept))[rows.indptr]
    return sparse.csr_array((rows.data[kept], places[kept], indptr), (rows.shape[0], len(keys)))
