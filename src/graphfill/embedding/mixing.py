"""Join several views of the nodes into a fixed number of coordinates."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from scipy.fft import dct

from graphfill.compute import Block, blocks


class Mix(NamedTuple):
    """An affine map. `mean` has the shape (width,) and `axes` (width, n_dimensions), for all views' width."""

    mean: np.ndarray
    axes: np.ndarray


def fit_mix(views: Sequence[np.ndarray], weights: Sequence[float], n_dimensions: int) -> Mix:
    """The principal components of `views`, each of shape (n_rows, any) and scaled to its weight.

    A cosine transform then spreads each component over all coordinates. A model that standardises its
    input would otherwise make the last component, which is mostly noise, as large as the first.
    """
    spreads = [np.sqrt(view.var(axis=0, dtype=np.float64).sum()) for view in views]
    scales = [
        weight / spread if spread > 1e-6 else 0.0 for weight, spread in zip(weights, spreads, strict=True)
    ]
    scale = np.repeat(scales, [view.shape[1] for view in views])
    rows = np.hstack(views)
    mean = rows.mean(axis=0, dtype=np.float64)
    rows = (rows - mean) * scale
    variances, axes = np.linalg.eigh(rows.T @ rows)
    axes = axes * (variances > 1e-9 * variances.max())
    axes = axes[:, ::-1][:, :n_dimensions]
    # An eigenvector's sign is arbitrary, and may differ between machines.
    axes *= np.sign(axes[np.abs(axes).argmax(axis=0), np.arange(axes.shape[1])])
    axes = dct(scale[:, None] * axes, n=n_dimensions, norm="ortho")
    return Mix(mean.astype(np.float32), axes.astype(np.float32))


def mixed(*views: Block, mix: Mix) -> Block:
    """Rows of the views as coordinates."""
    return (blocks.side_by_side(*views) - mix.mean) @ mix.axes
