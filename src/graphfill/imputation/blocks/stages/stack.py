"""Improve a first estimate from all features: by ridge regression, then by boosted trees on what is left.

Each of the two is kept only where held-out values show a gain.
"""

from typing import NamedTuple

import numpy as np

from graphfill.imputation.blocks.check.holdout import validation_sets
from graphfill.imputation.blocks.stages.ridge import Ridge
from graphfill.imputation.blocks.stages.trees import Trees, fit_trees
from graphfill.utils.records import saved_as

PENALTIES = 10.0 ** np.arange(0, 6.1, 0.5)
"""In rows, for standardised features."""
UNPENALISED, FEW_FEATURES = 100, 80
MOST_PIVOTS, FEWEST_PIVOT_ROWS, PIVOT_FROM = 2, 10, 30
"""A pivot must gain this much in twice the log-likelihood."""
FEWEST_TREE_ROWS, VALIDATED_ROWS = 100, 2000
TREE_FEATURES = 24
SURE, LEAST_GAIN = 1.0, 0.002
"""The standard errors, and the share of the squared error, that a stage must gain."""


@saved_as("pivot", "coefficients", "log_error")
class Branch(NamedTuple):
    """The regression for the rows that have feature `pivot` and no earlier branch's; -1 takes all the rest.

    `coefficients`, of shape (n_features + 1, n_columns), end with the intercept.
    """

    pivot: int
    coefficients: np.ndarray
    log_error: float


class Stacked(NamedTuple):
    """Estimates of shape (n_rows, n_columns), and each row's typical log error, of shape (n_rows,)."""

    estimates: np.ndarray
    log_error: np.ndarray


@saved_as("features", "centre", "scale", "branches", "trees")
class Stack(NamedTuple):
    """`features` are those in use. `trees` has, for each column, the models whose mean is added to it."""

    features: np.ndarray
    centre: np.ndarray
    scale: np.ndarray
    branches: list[Branch]
    trees: list[list[Trees]]

    def predict(self, first: np.ndarray, features: np.ndarray) -> Stacked:
        """From the first estimates (n_rows, n_columns), and features (n_rows, any) with NaN where unknown."""
        scaled = self._scaled(first, features)
        estimates, log_error = first.astype(np.float32), np.zeros(len(first), np.float32)
        for branch, rows in zip(
            self.branches, _branch_rows(scaled, [x.pivot for x in self.branches]), strict=True
        ):
            estimates[rows] += _design(scaled[rows]) @ branch.coefficients
            log_error[rows] = branch.log_error
        inputs = np.hstack([estimates, scaled])
        for column, models in enumerate(self.trees if len(first) else []):
            estimates[:, column] += sum(model.predict(inputs) for model in models) / max(len(models), 1)
        return Stacked(estimates, log_error)

    def _scaled(self, first: np.ndarray, features: np.ndarray) -> np.ndarray:
        scaled = np.hstack([first, features[:, self.features]], dtype=np.float32)
        scaled -= self.centre
        scaled /= self.scale
        return scaled


def fit_stack(
    first: np.ndarray,
    features: np.ndarray,
    values: np.ndarray,
    parts: np.ndarray,
    kept: np.ndarray,
    group: int = 1,
    signs: np.ndarray | None = None,
) -> tuple[Stack | None, Stacked, np.ndarray]:
    """The stack, or None if it gains nothing; its estimates; and the rows for which those are held out.

    Parameters
    ----------
    first, values : of shape (n_rows, n_columns), with rows in random order; `first` is held out itself
    features : of shape (n_rows, n_features), with NaN where unknown
    parts : of shape (n_rows,)
    kept : boolean array of shape (n_features,): those that the trees get however little they correlate
    group : about how many consecutive rows belong to one node
    signs : of shape (n_features,): 1 or -1 for those with which the trees may only rise or fall
    """
    stack = _standardiser(first, features)
    scaled, estimates = stack._scaled(first, features), first.astype(np.float32)
    design, log_error, width = _design(scaled), np.zeros(len(first), np.float32), first.shape[1]
    pivots = _pivots(scaled, values[:, 0], first[:, 0]) if width == 1 else []
    for pivot, rows in zip([*pivots, -1], _branch_rows(scaled, [*pivots, -1]), strict=True):
        coefficients = np.zeros((design.shape[1], width), np.float32)
        if len(rows) >= FEWEST_PIVOT_ROWS:
            residuals, free = values[rows] - first[rows], [0, pivot, -1] * (pivot >= 0)
            found, change = _regress(design[rows], residuals, parts[rows], free)
            # Among like rows, `first` is low where the values held out from it are high. No gap shows that,
            # so the regression may shrink it but not reverse it.
            if len(turned := np.flatnonzero(found.diagonal() < -stack.scale[:width])):
                others = design[rows]
                others[:, turned] = 0
                found, change = _regress(others, residuals, parts[rows], free)
            if gains(residuals, residuals - change):
                coefficients, estimates[rows] = found, first[rows] + change
        errors = (values - estimates)[rows if len(rows) >= FEWEST_PIVOT_ROWS else slice(None)]
        log_error[rows] = typical = float(np.log(np.abs(errors).mean() + 1e-6))
        stack.branches.append(Branch(pivot, coefficients, typical))

    sets = validation_sets(parts, VALIDATED_ROWS * group)
    held, inputs = sets >= 0, np.hstack([estimates, scaled])
    if len(first) >= FEWEST_TREE_ROWS * group and min(np.bincount(sets + 1)[1:]) and (sets != 0).any():
        always = np.concatenate([np.ones(2 * width, bool), kept[stack.features]])
        if signs is not None:
            signs = np.r_[np.zeros(width, int), np.ones(width, int), signs[stack.features]]
        residuals = values - estimates
        screen = _Screen(design, np.hstack([values - values.mean(axis=0), residuals]), sets)
        for column in range(width):
            chosen = [
                np.union1d(np.flatnonzero(always), width + x) for x in screen.best([column, width + column])
            ]
            models, change = fit_trees(inputs, residuals[:, column], sets, chosen, signs)
            helps = gains(residuals[held, column, None], (residuals[:, column] - change)[held, None])
            stack.trees.append(models if helps else [])
            estimates[:, column] += change * helps
    useful = any(stack.trees) or any(x.coefficients.any() for x in stack.branches)
    checked = held if any(stack.trees) else np.ones(len(first), bool)
    return stack if useful else None, Stacked(estimates, log_error * useful), checked


def gains(before: np.ndarray, after: np.ndarray) -> bool:
    """Whether the errors `after`, of shape (n_rows, n_columns), are clearly the smaller in a paired test."""
    old, new = (np.sum(x**2, axis=1, dtype=float) for x in (before, after))
    return bool(
        np.mean(old - new) > max(SURE * np.std(old - new) / np.sqrt(len(old)), LEAST_GAIN * old.mean())
    )


def _standardiser(first: np.ndarray, features: np.ndarray) -> Stack:
    """A stack that changes nothing. It uses the features that vary."""
    both = np.hstack([first, features])[: 4 * VALIDATED_ROWS]
    known = ~np.isnan(both)
    count = np.maximum(known.sum(axis=0), 1)
    centre = np.sum(both, axis=0, where=known, dtype=float) / count
    scale = np.sqrt(np.sum((both - centre) ** 2, axis=0, where=known) / count)
    used = (scale > 1e-4) | (np.arange(len(scale)) < first.shape[1])
    scale = np.maximum(scale, 1e-2)
    features = np.flatnonzero(used[first.shape[1] :])
    return Stack(features, centre[used].astype(np.float32), scale[used].astype(np.float32), [], [])


def _design(scaled: np.ndarray) -> np.ndarray:
    """Zero where a feature is unknown, and a last column of ones."""
    design = np.ones((len(scaled), scaled.shape[1] + 1), np.float32)
    np.clip(scaled, -8, 8, out=design[:, :-1])
    design[np.isnan(design)] = 0
    return design


def _branch_rows(scaled: np.ndarray, pivots: list[int]) -> list[np.ndarray]:
    left, found = np.ones(len(scaled), bool), []
    for pivot in pivots:
        found.append(np.flatnonzero(left & (~np.isnan(scaled[:, pivot]) if pivot >= 0 else True)))
        left[found[-1]] = False
    return found


def _pivots(scaled: np.ndarray, values: np.ndarray, first: np.ndarray) -> list[int]:
    """The features that, where they are known, most sharpen the first estimate.

    One regression for all rows could not be nearly exact in those that have such a feature.
    """
    pivots: list[int] = []
    scaled, values, first = (x[:VALIDATED_ROWS].astype(float) for x in (scaled, values, first))
    while len(pivots) < MOST_PIVOTS and len(values) >= FEWEST_PIVOT_ROWS:
        known, x = ~np.isnan(scaled), np.nan_to_num(scaled)
        terms = np.column_stack([np.ones(len(first)), first, values])
        moments = np.empty((x.shape[1], 4, 4))
        moments[:, 1:, 1:] = (known.T @ np.einsum("ni,nj->nij", terms, terms).reshape(-1, 9)).reshape(
            -1, 3, 3
        )
        moments[:, 0, 1:] = moments[:, 1:, 0] = x.T @ terms
        moments[:, 0, 0] = np.sum(x**2, axis=0)
        count, squares = known.sum(axis=0), (values - first) ** 2
        # The last entry of the inverse is one over the residual sum of squares.
        after = 1 / np.linalg.inv(moments + 1e-7 * np.eye(4))[:, 3, 3]
        ratio = (squares @ known + 1e-6) / np.maximum(after, 1e-6)
        gain = np.where((count >= FEWEST_PIVOT_ROWS) & (ratio > 1.1), (count - 3) * np.log(ratio), 0)
        if gain.max() < PIVOT_FROM:
            break
        pivots.append(int(gain.argmax()))
        scaled, values, first = (x[~known[:, pivots[-1]]] for x in (scaled, values, first))
    return pivots


def _regress(
    design: np.ndarray, residuals: np.ndarray, parts: np.ndarray, free: list[int]
) -> tuple[np.ndarray, np.ndarray]:
    """The coefficients and the out-of-part estimates. The features `free` are hardly penalised."""
    design[:, free] *= UNPENALISED
    ridge = Ridge(design, np.ones(len(design)), parts, PENALTIES, False)
    penalty = (ridge.errors_out_of_part if design.shape[1] <= FEW_FEATURES else ridge.errors)(
        residuals
    ).argmin(axis=0)
    coefficients = ridge.coefficients(residuals, penalty)
    coefficients[free] *= UNPENALISED
    return coefficients, ridge.out_of_part(residuals, penalty)


class _Screen:
    """Ranks features by their correlation with some values, in the rows outside each validation set."""

    def __init__(self, design: np.ndarray, values: np.ndarray, sets: np.ndarray) -> None:
        total, norms = design[:, :-1].T @ values, np.sqrt(np.einsum("ij,ij->j", design, design)[:-1] + 1e-9)
        held = (design[sets == x, :-1].T @ values[sets == x] for x in range(sets.max() + 1))
        self._scores = [np.abs(total - own) / norms[:, None] for own in held]

    def best(self, columns: list[int]) -> list[np.ndarray]:
        """For each set, the features that come first for any of these columns of the values."""
        return [
            np.argsort(-x[:, columns], axis=0)[: TREE_FEATURES // len(columns)].ravel() for x in self._scores
        ]
