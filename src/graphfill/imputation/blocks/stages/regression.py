"""Predict every column from a node's surroundings, by kernel ridge regression with Nyström landmarks."""

from typing import NamedTuple

import numpy as np
from scipy.linalg import eigh, qr

from graphfill.compute import Block, blocks
from graphfill.imputation.blocks.stages.svd import leading_axes

MOST_CODE_COLUMNS = 128
KERNEL_SHARPNESS = 3.0
"""Two nodes' likeness is exp(sharpness * (cosine - 1))."""
COMPONENT_LENGTH = 0.6
OTHER_FEATURE_SCALE = 0.2
"""Each level's components are scaled to the first length, and the degree and confidences by this factor."""
CONSTANT_FEATURE = 0.5


class LandmarkKernel(NamedTuple):
    """Turns surroundings into features: they themselves, and their likeness to some landmark nodes'."""

    centre: np.ndarray
    scale: np.ndarray
    landmarks: np.ndarray

    @classmethod
    def fit(cls, around: np.ndarray, n_levels: int, n_landmarks: int) -> "LandmarkKernel":
        """The first rows of the surroundings `around`, which are in random order, are the landmarks."""
        variance = around.var(axis=0)
        scale = np.full(around.shape[1], OTHER_FEATURE_SCALE, np.float32)
        for level_columns in np.split(np.arange(1, around.shape[1]), n_levels):
            components = level_columns[1:]
            scale[components] = COMPONENT_LENGTH / max(np.sqrt(variance[components].sum()), 1e-3)
        linear = cls(around.mean(axis=0), scale, landmarks=np.zeros((len(scale) + 1, 0), np.float32))
        chosen = blocks.unit_rows(linear.features(around[:n_landmarks]))
        return linear._replace(landmarks=np.ascontiguousarray(chosen.T))

    @property
    def n_linear(self) -> int:
        """How many features come before the likenesses."""
        return len(self.landmarks)

    def features(self, around: Block) -> Block:
        """Of shape (n_rows, n_linear + n_landmarks)."""
        scaled = (around - self.centre) * self.scale
        constant = blocks.namespace(around).full_like(scaled[:, :1], CONSTANT_FEATURE)
        linear = blocks.side_by_side(scaled, constant)
        return blocks.side_by_side(linear, _likeness(blocks.unit_rows(linear), self.landmarks))

    def whitening(self) -> np.ndarray:
        """A basis of the likenesses in which a plain ridge penalty is the kernel's norm."""
        eigenvalues, eigenvectors = eigh(_likeness(self.landmarks.T, self.landmarks), driver="evd")
        return 2 * eigenvectors / np.sqrt(np.maximum(eigenvalues, 0) + 0.01)


class KernelRegression(NamedTuple):
    """The estimates are ``kernel.features(surroundings) @ encoder @ decoder``."""

    kernel: LandmarkKernel
    encoder: np.ndarray
    decoder: np.ndarray

    @classmethod
    def of(cls, kernel: LandmarkKernel, coefficients: np.ndarray, around: np.ndarray) -> "KernelRegression":
        """Keep the directions in which the estimates of `around` vary most, so that a code stays short."""
        n_columns = coefficients.shape[1]
        if n_columns <= MOST_CODE_COLUMNS:
            return cls(kernel, encoder=coefficients, decoder=np.eye(n_columns, dtype=np.float32))
        # These have the right singular vectors of the estimates, and fewer rows.
        _, triangle = qr(kernel.features(around), mode="raw")
        estimates = triangle @ coefficients
        _, decoder = leading_axes(estimates, min(MOST_CODE_COLUMNS, len(estimates)))
        return cls(kernel, encoder=coefficients @ decoder.T, decoder=decoder)

    def encode(self, around: Block) -> Block:
        """Each node's code, of shape (n_rows, rank). Times `decoder`, it gives the estimates."""
        return blocks.times(self.kernel.features(around), self.encoder)


def _likeness(directions: Block, landmarks: Block) -> Block:
    xp = blocks.namespace(directions)
    return xp.exp(blocks.times(directions, KERNEL_SHARPNESS * landmarks) - KERNEL_SHARPNESS)
