"""Predict every column from a node's surroundings, by kernel ridge regression with Nyström landmarks."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np
from scipy import sparse
from sklearn.utils.extmath import randomized_svd

from graphfill.compute import Block, blocks
from graphfill.imputation.blocks.check.holdout import HoldOut
from graphfill.imputation.blocks.layout import NARROW, Layout, standardised
from graphfill.imputation.blocks.stages.ridge import Ridge
from graphfill.utils.records import saved_as

PENALTIES = 10.0 ** np.arange(-2, 3.1, 0.5)
FEW_LANDMARKS, MANY_LANDMARKS = 256, 768
MOST_RANK = 128
MOST_MASKS, MOST_ROWS = 12, 12_000
SHARPNESS = 3.0


@saved_as("centre", "scale", "landmarks")
class Kernel(NamedTuple):
    """Turns surroundings into features: they themselves, and their likeness to some landmark nodes'."""

    centre: np.ndarray
    scale: np.ndarray
    landmarks: np.ndarray

    @classmethod
    def fit(cls, around: np.ndarray, n_levels: int, n_landmarks: int) -> "Kernel":
        """The first rows of `around`, which is in random order, are the landmarks."""
        variance, scale = around.var(axis=0), np.full(around.shape[1], 0.2, np.float32)
        for columns in np.split(np.arange(1, around.shape[1]), n_levels):
            scale[columns[1:]] = 0.6 / max(np.sqrt(variance[columns[1:]].sum()), 1e-3)
        linear = cls(around.mean(axis=0), scale, np.zeros((len(scale) + 1, 0), np.float32))
        chosen = blocks.unit_rows(linear.predict(around[:n_landmarks]))
        return linear._replace(landmarks=np.ascontiguousarray(chosen.T))

    def predict(self, around: Block) -> Block:
        """The features of these surroundings, of shape (n_rows, n_features)."""
        linear = (around - self.centre) * self.scale
        linear = blocks.side_by_side(linear, blocks.namespace(around).full_like(linear[:, :1], 0.5))
        return blocks.side_by_side(linear, _likeness(blocks.unit_rows(linear), self.landmarks))

    def whitening(self) -> np.ndarray:
        """A basis of the landmarks' features in which they are independent, so that one penalty suits all."""
        sizes, directions = np.linalg.eigh(_likeness(self.landmarks.T, self.landmarks).astype(float))
        return (2 * directions / np.sqrt(np.maximum(sizes, 0) + 0.01)).astype(np.float32)


@saved_as("kernel", "encoder", "decoder")
class Regression(NamedTuple):
    """The estimates are ``kernel.predict(surroundings) @ encoder @ decoder``."""

    kernel: Kernel
    encoder: np.ndarray
    decoder: np.ndarray

    @classmethod
    def fit(
        cls,
        around: np.ndarray,
        n_levels: int,
        holdout: HoldOut,
        weights: np.ndarray,
        layout: Layout,
        shown: np.ndarray,
    ) -> tuple["Regression", np.ndarray]:
        """The regression of all columns, and the examples' held-out estimates of the columns `shown`.

        `around` has the shape (n_examples, n_features), and `weights` (n_examples,).
        """
        n_landmarks = FEW_LANDMARKS if len(layout.groups) <= NARROW else MANY_LANDMARKS
        # Landmarks would let the nodes of a patch give each other away.
        kernel = Kernel.fit(around, n_levels, 0 if holdout.clumped else min(n_landmarks, len(around) // 3))
        design, whitening, first = kernel.predict(around), kernel.whitening(), len(kernel.landmarks)
        design[:, first:] = design[:, first:] @ whitening
        ridges = _Ridges(design, holdout, weights * (np.arange(len(around)) < MOST_ROWS), layout.groups)

        values = standardised(holdout.attributes, holdout.examples.known, part=layout.part(shown))
        is_block = not holdout.clumped and not any(x.is_narrow or x.ranked for x in layout.targets)
        errors = ridges.each(Ridge.errors, values, shown)
        # Each column of a block has the same say, however rare it is.
        errors = errors / (errors[-1] + 1e-12)
        penalty = np.full(len(layout.groups), len(PENALTIES) // 2)
        penalty[shown] = errors.argmin(axis=0)
        for target in layout.targets:
            if (own := np.isin(shown, target.columns)).any():
                penalty[target.columns] = errors[:, own].sum(axis=1).argmin()

        coefficients = ridges.coefficients(holdout, layout, penalty)
        coefficients[first:] = whitening @ coefficients[first:]
        estimates = ridges.each(Ridge.left_out if is_block else Ridge.out_of_part, values, shown, penalty)
        return cls(kernel, *_low_rank(coefficients, kernel.predict(around[:2000]))), estimates

    def encode(self, around: Block) -> Block:
        """Each node's code, of shape (n_rows, rank). Times `decoder`, it gives the estimates."""
        return blocks.times(self.kernel.predict(around), self.encoder)


class _Ridges:
    """A ridge per mask. Many masks share one, and known values are then scaled up for the gaps."""

    def __init__(self, design: np.ndarray, holdout: HoldOut, weights: np.ndarray, groups: np.ndarray) -> None:
        known = holdout.examples.known
        present = known.any(axis=0)
        exact = present.sum() <= MOST_MASKS
        masks = known.T[present] if exact else [np.ones(1)]
        self._ridges = [Ridge(design, weights * mask, holdout.parts, PENALTIES, True) for mask in masks]
        self._ridge_of = np.maximum(np.cumsum(present) - 1, 0)[groups] * exact
        boost = np.where(exact, 1, len(known) / np.maximum(known.sum(axis=0), 1))
        self._boost = boost.astype(np.float32)[groups]

    def each(
        self,
        method: Callable[..., np.ndarray],
        values: np.ndarray,
        columns: np.ndarray,
        *settings: np.ndarray,
    ) -> np.ndarray:
        """Apply a method of `Ridge` to the `values` of these columns. `settings` cover all columns."""
        values, ridges = values * self._boost[columns], self._ridge_of[columns]
        members = {number: np.flatnonzero(ridges == number) for number in np.unique(ridges)}
        results = [
            method(self._ridges[number], values.take(own, axis=1), *(x[columns[own]] for x in settings))
            for number, own in members.items()
        ]
        return np.hstack(results).take(np.argsort(np.concatenate(list(members.values()))), axis=1)

    def coefficients(self, holdout: HoldOut, layout: Layout, penalty: np.ndarray) -> np.ndarray:
        """Of shape (n_features, n_columns)."""
        attributes, known = holdout.attributes, holdout.examples.known
        if sparse.issparse(attributes) and known.shape[1] == 1:
            # The coefficients are linear in the values, so those need not be centred, and stay sparse.
            ridge, (mean, scale, _) = self._ridges[0], layout.scaling
            numbers, place = np.unique(penalty, return_inverse=True)
            constant = ridge.coefficients(np.ones((len(known), len(numbers)), np.float32), numbers)
            found = (ridge.coefficients(attributes, penalty) - constant[:, place] * mean) / scale
            return found.astype(np.float32)
        values = ((standardised(attributes, known, part=x), x.columns) for x in layout.parts())
        return np.hstack([self.each(Ridge.coefficients, *piece, penalty) for piece in values])


def _likeness(directions: Block, landmarks: Block) -> Block:
    return blocks.namespace(directions).exp(blocks.times(directions, SHARPNESS * landmarks) - SHARPNESS)


def _low_rank(coefficients: np.ndarray, features: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Keep the directions in which the estimates vary most, so that a node's code stays short."""
    if coefficients.shape[1] <= MOST_RANK:
        return coefficients, np.eye(coefficients.shape[1], dtype=np.float32)
    estimates = np.linalg.qr(features, mode="r") @ coefficients
    decoder = randomized_svd(estimates, min(MOST_RANK, len(estimates)), n_iter=2, random_state=0)[2]
    return coefficients @ decoder.T, decoder
