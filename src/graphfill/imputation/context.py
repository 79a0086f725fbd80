"""Predict every column from a node's surroundings: its degree, and walk averages of the main components."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
from sklearn.utils.extmath import randomized_svd

from graphfill.compute import Block, blocks
from graphfill.imputation.layout import Part, standardised

PENALTIES = 10.0 ** np.arange(-2, 3.1, 0.5)
"""Ridge penalties to choose from, as multiples of the features' mean sum of squares."""
MOST_RANK = 128
MOST_MASKS = 12
OUTLIER = 6.0
SHARPNESS = 3.0
DOUBT = 2.0
"""Averages of the components are pulled to zero as if this many more neighbours were average."""


class Summary(NamedTuple):
    """The main components of the known rows.

    If `balanced`, the rows are binary, and one with many ones counts for less: recall judges each row alike.
    """

    axes: np.ndarray
    balanced: bool


class Features(NamedTuple):
    """Turns surroundings into features: they themselves, and their likeness to some landmark nodes'."""

    centre: np.ndarray
    scale: np.ndarray
    landmarks: np.ndarray


class Regression(NamedTuple):
    """The estimates are ``expand(surroundings, features) @ encoder @ decoder``."""

    features: Features
    encoder: np.ndarray
    decoder: np.ndarray


def principal_axes(values: np.ndarray, rank: int) -> np.ndarray:
    """Axes on which standardised rows have a mean square length of one."""
    if values.shape[1] <= rank:
        axes = np.eye(values.shape[1])
    else:
        _, sizes, directions = randomized_svd(values, min(rank, len(values)), n_iter=3, random_state=0)
        # Halfway to whitening, or the few largest components alone would decide which nodes are alike.
        axes = directions.T / np.sqrt(sizes + 1e-3 * sizes[0] + 1e-12)
    length = np.sqrt(np.mean(np.sum((values @ axes.astype(np.float32)) ** 2, axis=1)))
    return (axes / (length or 1.0)).astype(np.float32)


def row_weights(attributes: Block, *, balanced: bool) -> Block:
    """How much each row counts."""
    xp = blocks.namespace(attributes)
    ones = xp.ones((attributes.shape[1], 1), dtype=xp.float32, device=getattr(attributes, "device", None))
    count = blocks.times(attributes, ones * balanced)
    return xp.where(count > 1, count, 1.0) ** -0.5


def summarise(
    attributes: Block, known: Block, share: Block, *, summary: Summary, chunks: Sequence[Part], unit: float
) -> Block:
    """Each row's weight, and its components times that weight. `unit` is a typical row's weight."""
    xp = blocks.namespace(known)
    components: Any = 0
    for part in chunks:
        values = standardised(attributes, known, part=part)
        values = values if summary.balanced else xp.clip(values, -OUTLIER, OUTLIER)
        components = components + blocks.times(values, summary.axes[part.strip.start : part.strip.stop])
    return blocks.side_by_side(share, components) * (
        row_weights(attributes, balanced=summary.balanced) / unit
    )


def kept_levels(n_levels: int, rank: int) -> list[int]:
    """The walk lengths that describe the surroundings: all, or four if there are many components."""
    return list(range(n_levels)) if rank < 32 or n_levels <= 4 else [0, 1, 2, 4]


def surroundings(degree: Block, *sums: Block, levels: Sequence[int]) -> Block:
    """The log degree, and for each level the confidence and the averages."""
    pairs = zip(sums, levels, strict=True)
    averages = [x / (x[:, :1] + DOUBT / 2**level / (degree + 1)) for x, level in pairs]
    return blocks.side_by_side(blocks.namespace(degree).log1p(degree), *averages)


def expand(around: Block, features: Features) -> Block:
    """The features of these surroundings."""
    xp = blocks.namespace(around)
    linear = (around - features.centre) * features.scale
    linear = blocks.side_by_side(linear, xp.full_like(linear[:, :1], 0.5))
    return blocks.side_by_side(linear, _likeness(blocks.unit_rows(linear), features.landmarks))


def encode(degree: Block, *sums: Block, levels: Sequence[int], features: Features, encoder: Block) -> Block:
    """Each node's code, from which the decoder gives the regression's estimates."""
    return blocks.times(expand(surroundings(degree, *sums, levels=levels), features), encoder)


class Design:
    """The examples' features, with the landmarks made independent so that one penalty suits them all."""

    def __init__(self, around: np.ndarray, n_levels: int, n_landmarks: int, rng: np.random.Generator) -> None:
        centre, variance = around.mean(axis=0), around.var(axis=0)
        scale = np.full(around.shape[1], 0.2, np.float32)
        for columns in np.split(np.arange(1, around.shape[1]), n_levels):
            scale[columns[1:]] = 0.6 / max(np.sqrt(variance[columns[1:]].sum()), 1e-3)
        self.features = Features(centre, scale, np.zeros((len(scale) + 1, 0), np.float32))
        chosen = expand(around[rng.permutation(len(around))[:n_landmarks]], self.features)
        self.features = self.features._replace(landmarks=np.ascontiguousarray(blocks.unit_rows(chosen).T))
        self.basis = np.eye(chosen.shape[1] + len(chosen), dtype=np.float32)
        if len(chosen):
            sizes, directions = np.linalg.eigh(
                _likeness(self.features.landmarks.T, self.features.landmarks).astype(float)
            )
            self.basis[-len(chosen) :, -len(chosen) :] = 2 * directions / np.sqrt(np.maximum(sizes, 0) + 0.01)
        self.matrix = expand(around, self.features) @ self.basis


def _likeness(directions: Block, landmarks: Block) -> Block:
    return blocks.namespace(directions).exp(blocks.times(directions, SHARPNESS * landmarks) - SHARPNESS)


class Ridge:
    """Weighted ridge regressions on one design, at every penalty, with exact leave-one-out estimates."""

    def __init__(self, design: Design, weights: np.ndarray) -> None:
        self._root = np.sqrt(weights, dtype=np.float32)
        weighted = design.matrix * self._root
        sizes, directions = np.linalg.eigh((weighted.T @ weighted).astype(float))
        self._directions = design.basis @ directions.astype(np.float32)
        self._rotated = design.matrix @ directions.astype(np.float32)
        penalties = PENALTIES * max(sizes.mean(), 1e-9)
        self._gains = (1 / (np.maximum(sizes, 0)[:, None] + penalties)).astype(np.float32)
        self._leverage = np.minimum((self._rotated * self._root) ** 2 @ self._gains, 0.999)

    def coefficients(self, values: np.ndarray, penalty: np.ndarray) -> np.ndarray:
        """On the raw features, at each column's penalty number."""
        return self._directions @ self._solution(values, penalty)

    def left_out(self, values: np.ndarray, penalty: np.ndarray) -> np.ndarray:
        """Each row's estimate by the regression on the other rows."""
        leverage = self._leverage[:, penalty]
        return (self._rotated @ self._solution(values, penalty) - leverage * values) / (1 - leverage)

    def _solution(self, values: np.ndarray, penalty: np.ndarray) -> np.ndarray:
        return self._rotated.T @ (values * self._root**2) * self._gains[:, penalty]

    def errors(self, values: np.ndarray) -> np.ndarray:
        """The leave-one-out squared error of each column, a row per penalty."""
        moments = self._rotated.T @ (values * self._root**2)
        errors = []
        for gains, leverage in zip(self._gains.T, self._leverage.T, strict=True):
            residual = values - self._rotated @ (moments * gains[:, None])
            errors.append((self._root[:, 0] / (1 - leverage)) ** 2 @ residual**2)
        return np.array(errors)


class Regressions:
    """A ridge regression per column, over the rows in which it is known.

    With many different masks, all columns share one fit, and known values are scaled up for the gaps.
    """

    def __init__(self, design: Design, weights: np.ndarray, known: np.ndarray) -> None:
        self.features = design.features
        exact = known.shape[1] <= MOST_MASKS
        self._ridges = [
            Ridge(design, weights * mask[:, None]) for mask in (known.T if exact else [np.ones(1)])
        ]
        self._ridge_of = np.arange(known.shape[1]) * exact
        self._boost = np.where(exact, 1, len(known) / np.maximum(known.sum(axis=0), 1)).astype(np.float32)

    def errors(self, values: np.ndarray, groups: np.ndarray) -> np.ndarray:
        """As `Ridge.errors`, for columns with the given mask groups."""
        return self._by_group(Ridge.errors, values, groups)

    def coefficients(self, values: np.ndarray, groups: np.ndarray, penalty: np.ndarray) -> np.ndarray:
        """As `Ridge.coefficients`."""
        return self._by_group(Ridge.coefficients, values, groups, penalty)

    def left_out(self, values: np.ndarray, groups: np.ndarray, penalty: np.ndarray) -> np.ndarray:
        """As `Ridge.left_out`."""
        return self._by_group(Ridge.left_out, values, groups, penalty)

    def _by_group(
        self, method: Any, values: np.ndarray, groups: np.ndarray, *settings: np.ndarray
    ) -> np.ndarray:
        values, ridges = values * self._boost[groups], self._ridge_of[groups]
        members = {number: np.flatnonzero(ridges == number) for number in np.unique(ridges)}
        results = [
            method(self._ridges[number], values.take(own, axis=1), *(x[own] for x in settings))
            for number, own in members.items()
        ]
        return np.hstack(results).take(np.argsort(np.concatenate(list(members.values()))), axis=1)


def compress(features: Features, coefficients: np.ndarray, around: np.ndarray) -> Regression:
    """Keep the directions in which the estimates vary most, so that a node's code stays short."""
    if coefficients.shape[1] <= MOST_RANK:
        return Regression(features, coefficients, np.eye(coefficients.shape[1], dtype=np.float32))
    estimates = np.linalg.qr(expand(around[:: 1 + len(around) // 2000], features), mode="r") @ coefficients
    decoder = randomized_svd(estimates, min(MOST_RANK, len(estimates)), n_iter=2, random_state=0)[2]
    return Regression(features, coefficients @ decoder.T, decoder)
