"""Gradient-boosted trees, from LightGBM, on what the estimate so far leaves."""

import warnings
from typing import Any, NamedTuple

import numpy as np

from graphfill.imputation.learners.lightgbm_library import QUIET_AND_REPEATABLE, booster_of, load_lightgbm
from graphfill.imputation.learners.task import Fitted, Inputs, Layout, Task
from graphfill.imputation.learners.tree_inputs import completed_columns, relevance_from_gains, tree_matrix

FEWEST_BOOSTED_ROWS = 60
MOST_CROSS_FITTED_CELLS = 6000
"""With more rows times outputs, one model is fitted.

With fewer, three are, each without a third of the rows.
"""
MANY_BOOSTED_ROWS = 8000
"""A single model holds out a quarter of the rows, or with this many a sixth."""
MOST_ROUNDS = 300
ROUNDS_WITHOUT_GAIN = 6
LEAST_ROUND_GAIN = 0.001


class Boosting(NamedTuple):
    """`text` is LightGBM's model. It has a class for each output of each model that is averaged."""

    text: str
    completed: np.ndarray

    @classmethod
    def fit(cls, inputs: Inputs, task: Task, layout: Layout) -> Fitted | None:
        if len(task.folds) < FEWEST_BOOSTED_ROWS:
            return None
        try:
            lightgbm = load_lightgbm()
        except ImportError as error:
            warnings.warn(f"The Imputer fits no boosted trees. {error}", RuntimeWarning, stacklevel=1)
            return None
        completed = completed_columns(inputs, layout)
        matrix = tree_matrix(inputs, completed)
        objective = _HeldOutSquares(task.outputs - inputs.estimate, _validation_masks(task))
        settings = _settings(len(matrix)) | {"num_class": objective.n_classes, "seed": task.seed}
        categories = np.flatnonzero(layout.is_category).tolist()
        rows = lightgbm.Dataset(
            matrix, np.zeros(len(matrix)), categorical_feature=categories, params=settings
        )
        booster = lightgbm.Booster(settings, rows)
        while objective.is_improving():
            if booster.update(fobj=objective):
                break
        if not objective.best_round:
            return None
        gains = booster.feature_importance("gain", iteration=objective.best_round)
        # Trees that add little to the estimate so far change its features' shares little.
        own_share = objective.gain() / (objective.gain() + inputs.estimate.var(axis=0).sum())
        relevance = (
            own_share * relevance_from_gains(gains, completed, layout) + (1 - own_share) * layout.relevance
        )
        model = cls(text=booster.model_to_string(objective.best_round), completed=completed)
        return Fitted(model=model, estimates=inputs.estimate + objective.out_of_fold(), relevance=relevance)

    def predict(self, inputs: Inputs) -> np.ndarray:
        scores = booster_of(self.text).predict(
            tree_matrix(inputs, self.completed), raw_score=True, num_threads=1
        )
        n_rows, n_outputs = inputs.estimate.shape
        return inputs.estimate + scores.reshape(n_rows, -1, n_outputs).mean(axis=1, dtype=np.float32)


def _settings(n_rows: int) -> dict[str, Any]:
    return QUIET_AND_REPEATABLE | {
        "objective": "none",
        "learning_rate": 0.2 if n_rows < 4000 else 0.12,
        "num_leaves": int(np.clip(n_rows // 400, 12, 63)),
        "min_data_in_leaf": 10,
        "feature_fraction": 0.5,
        "max_bin": 63 if n_rows < 5000 else 255,
        "bin_construct_sample_cnt": 5000,
    }


def _validation_masks(task: Task) -> np.ndarray:
    """Of shape (n_rows, n_models): the rows that each model does not learn from."""
    if task.outputs.size <= MOST_CROSS_FITTED_CELLS:
        return task.folds[:, None] % 3 == np.arange(3)
    return task.folds[:, None] % (4 if len(task.folds) < MANY_BOOSTED_ROWS else 6) == 0


class _HeldOutSquares:
    """LightGBM's objective for several models at once, which keeps the round with the least held-out error.

    Each model's outputs are classes of one booster, so they share its bins. A model's held-out rows get
    no gradient.
    """

    def __init__(self, residuals: np.ndarray, is_held_out: np.ndarray) -> None:
        n_rows, n_outputs = residuals.shape
        self._shape = (n_rows, is_held_out.shape[1], n_outputs)
        self._is_validated = is_held_out.any(axis=1)
        self._residuals = np.asfortranarray(np.tile(residuals, is_held_out.shape[1]), np.float32)
        self._held_out = np.asfortranarray(np.repeat(is_held_out, n_outputs, axis=1), np.float32)
        self._training = 1 - self._held_out
        self._errors: list[float] = []
        self._best_scores = np.zeros_like(self._residuals)
        self.n_classes = self._residuals.shape[1]
        self.best_round = 0

    def __call__(self, scores: np.ndarray, _: Any) -> tuple[np.ndarray, np.ndarray]:
        scores = scores.reshape(self._residuals.shape).astype(np.float32)
        errors = scores - self._residuals
        self._errors.append(float(np.sum(errors * errors * self._held_out)))
        if self._errors[-1] < (1 - LEAST_ROUND_GAIN) * self._errors[self.best_round]:
            self.best_round = len(self._errors) - 1
            self._best_scores = scores
        return np.squeeze(errors * self._training), np.squeeze(self._training)

    def is_improving(self) -> bool:
        return len(self._errors) <= min(MOST_ROUNDS, self.best_round + ROUNDS_WITHOUT_GAIN)

    def gain(self) -> float:
        """By how much the best round lowers the mean squared error."""
        return (self._errors[0] - self._errors[self.best_round]) / self._is_validated.sum()

    def out_of_fold(self) -> np.ndarray:
        """Of shape (n_rows, n_outputs), with NaN in the rows that no model held out."""
        scores = (self._best_scores * self._held_out).reshape(self._shape).sum(axis=1)
        scores[~self._is_validated] = np.nan
        return scores
