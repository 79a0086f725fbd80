"""Find the modelled columns' common scale, and the least value that each may be filled with."""

from typing import Any

import numpy as np
from scipy import sparse

from graphfill.compute import Workspace, blocks
from graphfill.imputation.blocks.fitting.task import FitTask
from graphfill.imputation.blocks.layout import CommonScale
from graphfill.imputation.blocks.projection import MOST_DENSE_COLUMNS
from graphfill.imputation.strips import column_sums, known_counts


def fit_scale(space: Workspace, task: FitTask, sample: Any, known: np.ndarray) -> CommonScale:
    """Means from all of `space`, and spreads from a `sample` of its rows, whose mask is `known`."""
    groups = task.graph.groups
    n_known = space.total(known_counts, space.known)[groups]
    mean = space.total(column_sums, space.attributes) / np.maximum(n_known, 1)
    spread = _standard_deviations(sample, known, groups, mean)
    scale = np.where(spread > 0, spread, 1.0)
    scale = np.where(np.isnan(task.level_scales), scale, task.level_scales)
    for columns in task.bags:
        scale[columns] = np.sqrt(np.mean(spread[columns] ** 2)) or 1.0
    variance = (spread / scale) ** 2 + 1e-9
    return CommonScale(mean=mean, scale=scale, share=variance / variance.sum())


def least_fills(task: FitTask, sample: Any, known: np.ndarray) -> np.ndarray:
    """Each column's lower bound. A positive column stays at or above its least value in the `sample`."""
    low = task.moments.low[task.graph.sources]
    if sparse.issparse(sample) and len(low) > MOST_DENSE_COLUMNS:
        return low
    is_amount = (low == 0) & (task.moments.high[task.graph.sources] > 1)
    smallest = np.min(blocks.dense(sample), axis=0, where=known[:, task.graph.groups], initial=np.inf)
    return np.where(is_amount & np.isfinite(smallest), smallest, low)


def _standard_deviations(sample: Any, known: np.ndarray, groups: np.ndarray, mean: np.ndarray) -> np.ndarray:
    n_known = known.sum(axis=0)[groups]
    if sparse.issparse(sample):
        entries = sample.tocoo()
        n_zeros = n_known - np.bincount(entries.col, minlength=len(mean))
        squares = np.bincount(entries.col, (entries.data - mean[entries.col]) ** 2, len(mean))
        squares = squares + n_zeros * mean**2
    else:
        squares = np.sum((sample - mean) ** 2, axis=0, where=known[:, groups])
    spread = np.sqrt(squares / np.maximum(n_known, 1))
    return np.where(spread > 1e-12 * np.abs(mean), spread, 0)
