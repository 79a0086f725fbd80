"""Fit the kernel regression of all columns on the examples' surroundings."""

from collections.abc import Iterator

import numpy as np
from scipy import sparse

from graphfill.imputation.blocks.fitting.examples import TrainingNodes
from graphfill.imputation.blocks.layout import ColumnLayout, standardised
from graphfill.imputation.blocks.pools import MOST_SINGLE_NUMBERS
from graphfill.imputation.blocks.stages.regression import KernelRegression, LandmarkKernel
from graphfill.imputation.blocks.stages.ridge import RIDGE_PENALTIES, RidgePath
from graphfill.imputation.blocks.stages.surroundings import WalkSettings, surroundings

FEW_LANDMARKS = 256
MANY_LANDMARKS = 768
MOST_RIDGES = 12
CODE_FIT_ROWS = 2000


def fit_regression(
    examples: TrainingNodes, layout: ColumnLayout, settings: WalkSettings, shown: np.ndarray
) -> tuple[KernelRegression, np.ndarray]:
    """The regression, and its cross-validated estimates of the examples' columns `shown`."""
    components = settings.components
    sums = examples.walk_sums(components.of_nodes(examples.space, layout), components.width, settings.levels)
    around = surroundings(examples.degree, *sums, levels=settings.levels)
    kernel = LandmarkKernel.fit(around, len(settings.levels), _n_landmarks(examples, layout))
    whitening = kernel.whitening()
    design = kernel.features(around)
    design[:, kernel.n_linear :] = design[:, kernel.n_linear :] @ whitening
    ridges = _MaskedRidges(design, examples, layout, components.row_weights(examples.attributes)[:, 0])

    values = standardised(examples.attributes, examples.known, part=layout.part(shown))
    choice = _choose_penalties(ridges.errors(values, shown), layout, shown)
    coefficients = ridges.coefficients(choice)
    coefficients[kernel.n_linear :] = whitening @ coefficients[kernel.n_linear :]
    regression = KernelRegression.of(kernel, coefficients, around[:CODE_FIT_ROWS])
    return regression, ridges.cross_validated(values, shown, choice)


def _n_landmarks(examples: TrainingNodes, layout: ColumnLayout) -> int:
    most = FEW_LANDMARKS if layout.n_columns <= MOST_SINGLE_NUMBERS else MANY_LANDMARKS
    return min(most, len(examples) // 3)


def _choose_penalties(errors: np.ndarray, layout: ColumnLayout, shown: np.ndarray) -> np.ndarray:
    """The number of each column's penalty, from the `errors` of those `shown`. A target has one penalty."""
    # Each column of a target has the same say, however rare it is.
    errors = errors / (errors[-1] + 1e-12)
    choice = np.full(layout.n_columns, len(RIDGE_PENALTIES) // 2)
    choice[shown] = errors.argmin(axis=0)
    for target in layout.targets:
        choice[target.columns] = errors[:, np.isin(shown, target.columns)].sum(axis=1).argmin()
    return choice


class _MaskedRidges:
    """A ridge for each mask group, on the examples that have it.

    Many groups share one ridge on all examples. Known values are then scaled up to make up for the gaps.
    """

    def __init__(
        self, design: np.ndarray, examples: TrainingNodes, layout: ColumnLayout, weights: np.ndarray
    ) -> None:
        self._examples = examples
        self._layout = layout
        self._n_features = design.shape[1]
        counts = examples.known.sum(axis=0)
        present = np.flatnonzero(counts)
        ridge_of_group = np.zeros(len(counts), int)
        if len(present) <= MOST_RIDGES:
            self._ridges = [RidgePath(design, weights * examples.known[:, group]) for group in present]
            ridge_of_group[present] = np.arange(len(present))
            boosts = np.ones(len(counts))
        else:
            self._ridges = [RidgePath(design, weights)]
            boosts = len(examples) / np.maximum(counts, 1)
        self._ridge_of = ridge_of_group[layout.groups]
        self._boosts = boosts.astype(np.float32)[layout.groups]

    def errors(self, values: np.ndarray, columns: np.ndarray) -> np.ndarray:
        """As `RidgePath.errors`, for the `values` of these columns."""
        found = np.empty((len(RIDGE_PENALTIES), len(columns)))
        for ridge, places, own in self._by_ridge(values, columns):
            found[:, places] = ridge.errors(own)
        return found

    def cross_validated(self, values: np.ndarray, columns: np.ndarray, choice: np.ndarray) -> np.ndarray:
        """Each example's estimates by a fit without it, or without its whole part if folds are patches."""
        found = np.empty_like(values)
        for ridge, places, own in self._by_ridge(values, columns):
            own_choice = choice[columns[places]]
            if self._examples.are_patches:
                found[:, places] = ridge.leave_part_out(own, own_choice, self._examples.parts)
                continue
            # Values are centred on a mean that includes the one left out. Centre the others without it.
            numbers, place_of = np.unique(own_choice, return_inverse=True)
            of_ones = ridge.leave_one_out(np.ones((len(own), len(numbers)), np.float32), numbers)
            recentring = own * of_ones[:, place_of] / max(ridge.n_rows - 1, 1)
            found[:, places] = ridge.leave_one_out(own, own_choice) + recentring
        return found

    def coefficients(self, choice: np.ndarray) -> np.ndarray:
        """Of shape (n_features, n_columns)."""
        examples = self._examples
        if sparse.issparse(examples.attributes) and not self._layout.groups.any():
            return self._sparse_coefficients(choice)
        found = np.empty((self._n_features, self._layout.n_columns), np.float32)
        for part in self._layout.parts():
            values = standardised(examples.attributes, examples.known, part=part)
            for ridge, places, own in self._by_ridge(values, part.columns):
                found[:, part.columns[places]] = ridge.coefficients(own, choice[part.columns[places]])
        return found

    def _sparse_coefficients(self, choice: np.ndarray) -> np.ndarray:
        """The coefficients are linear in the values, so those need not be centred, and stay sparse."""
        (ridge,) = self._ridges
        scaling = self._layout.scaling
        numbers, places = np.unique(choice, return_inverse=True)
        of_ones = ridge.coefficients(np.ones((len(self._examples), len(numbers)), np.float32), numbers)
        uncentred = ridge.coefficients(self._examples.attributes, choice)
        return ((uncentred - of_ones[:, places] * scaling.mean) / scaling.scale).astype(np.float32)

    def _by_ridge(
        self, values: np.ndarray, columns: np.ndarray
    ) -> Iterator[tuple[RidgePath, np.ndarray, np.ndarray]]:
        """Each ridge, the places of its own among these columns, and their boosted values."""
        for number in np.unique(self._ridge_of[columns]):
            places = np.flatnonzero(self._ridge_of[columns] == number)
            yield self._ridges[number], places, values.take(places, axis=1) * self._boosts[columns[places]]
