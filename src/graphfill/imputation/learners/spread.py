"""How large a number's error is likely to be in each row, and the errors' shape."""

from typing import NamedTuple, Self

import numpy as np

from graphfill.imputation.learners.random_trees import RandomTrees, grow_trees, mean_over_trees
from graphfill.imputation.learners.task import Task

CHANCES = np.concatenate([[0.001, 0.005, 0.02], np.linspace(0.05, 0.95, 19), [0.98, 0.995, 0.999]])
"""The chances at which the errors' quantiles are kept."""
SPREAD_ROWS = 4000
SPREAD_FEATURES = 8
SMALLEST_SPREAD_LEAF = 20
ROWS_PER_BAND = 250
MOST_BANDS = 3


class ErrorModel(NamedTuple):
    """An error is a row's spread times a draw from the quantiles of its band of estimates.

    Attributes
    ----------
    features, trees, table : a forest of the absolute errors, on the estimate and these features
    cuts : of shape (n_bands - 1,): the estimates between the bands
    quantiles : of shape (n_bands, len(CHANCES))
    n_rows : the errors that it was fitted to
    """

    features: np.ndarray
    trees: RandomTrees | None
    table: np.ndarray
    cuts: np.ndarray
    quantiles: np.ndarray
    n_rows: int

    @classmethod
    def fit(cls, features: np.ndarray, relevance: np.ndarray, estimates: np.ndarray, errors: Task) -> Self:
        """From out-of-fold `estimates` (n_rows,), and a task whose one output is their error."""
        some = slice(SPREAD_ROWS)
        signed = errors.outputs[some, 0]
        sizes = np.abs(signed)[:, None] + np.float32(1e-6)
        used = np.argsort(-relevance, kind="stable")[: min(SPREAD_FEATURES, np.count_nonzero(relevance))]
        trees = None
        table = sizes.mean(axis=0, keepdims=True)
        spreads = np.full(len(signed), table.item())
        if len(used) and len(signed) >= 4 * SMALLEST_SPREAD_LEAF and len(np.unique(errors.folds[some])) >= 2:
            matrix = _spread_matrix(features[some], used, estimates[some])
            no_categories = np.zeros(0, bool)
            grown = grow_trees(
                matrix,
                no_categories,
                sizes,
                errors.folds[some],
                smallest_leaf=SMALLEST_SPREAD_LEAF,
                seed=errors.seed,
            )
            trees = grown.trees
            # A leaf without errors has only been lucky.
            table = 0.95 * grown.leaf_means(sizes) + 0.05 * table
            spreads = mean_over_trees(grown.leaves, table, ~grown.in_bag)[:, 0]

        n_bands = int(np.clip(len(signed) // ROWS_PER_BAND, 1, MOST_BANDS))
        cuts = _band_cuts(estimates[some], n_bands)
        bands = np.searchsorted(cuts, estimates[some])
        scaled = signed / spreads
        weights = errors.weights[some]
        quantiles = [
            _quantiles(scaled[bands == band], weights[bands == band]) for band in range(len(cuts) + 1)
        ]
        return cls(
            features=used,
            trees=trees,
            table=table,
            cuts=cuts,
            quantiles=np.array(quantiles),
            n_rows=len(signed),
        )

    def check_loaded(self) -> None:
        if self.trees is not None:
            self.trees.check_against(len(self.table))

    def spreads(self, features: np.ndarray, estimates: np.ndarray) -> np.ndarray:
        """Each row's expected absolute error."""
        if self.trees is None:
            return np.full(len(estimates), self.table.item(), np.float32)
        leaves = self.trees.leaves(_spread_matrix(features, self.features, estimates))
        return mean_over_trees(leaves, self.table)[:, 0]

    def error_at(self, chance: np.ndarray | float, estimates: np.ndarray, spreads: np.ndarray) -> np.ndarray:
        """The error that each row stays below with this chance."""
        by_band = [np.interp(np.broadcast_to(chance, len(estimates)), CHANCES, own) for own in self.quantiles]
        return spreads * np.choose(np.searchsorted(self.cuts, estimates), by_band)


def _spread_matrix(features: np.ndarray, used: np.ndarray, estimates: np.ndarray) -> np.ndarray:
    own = features[:, used]
    # The features are in falling order of relevance, so the first gaps count most.
    lacking = np.isnan(own) @ 0.5 ** np.arange(len(used))
    return np.column_stack([own, lacking, estimates]).astype(np.float32)


def _band_cuts(estimates: np.ndarray, n_bands: int) -> np.ndarray:
    """Cuts between bands of about equal size. Tied estimates may leave fewer."""
    cuts = np.unique(np.quantile(estimates, np.arange(1, n_bands) / n_bands, method="lower"))
    sizes = np.bincount(np.searchsorted(cuts, estimates), minlength=len(cuts) + 1)
    return cuts if sizes.min() >= ROWS_PER_BAND / 2 else cuts[:0]


def _quantiles(values: np.ndarray, weights: np.ndarray) -> np.ndarray:
    """Weighted quantiles at `CHANCES`. As in conformal prediction, a new value counts as one more."""
    order = np.argsort(values)
    total = weights.sum() + np.sum(weights**2) / weights.sum()
    below = np.cumsum(weights[order]) - weights[order] / 2 + (total - weights.sum()) / 2
    return np.interp(CHANCES, below / total, values[order])
