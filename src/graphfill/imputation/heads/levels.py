"""The chance of each level of a small category."""

from typing import NamedTuple

import numpy as np

from graphfill.imputation.features.feature import Batch
from graphfill.imputation.heads.fitted import HeadFit
from graphfill.imputation.learners.stack import Stack, fit_stack
from graphfill.imputation.learners.task import Task
from graphfill.imputation.readings import Guess, Reading

POWERS = 2 ** np.linspace(-1, 1.5, 11)


class LevelHead(NamedTuple):
    """The stack's scores are held above `floor`, and raised to a `power` (temperature scaling)."""

    stack: Stack
    floor: np.ndarray
    power: float

    @classmethod
    def fit(cls, batch: Batch, task: Task, reading: Reading) -> HeadFit:
        fitted = fit_stack(batch.values, batch.is_category, task)
        own = task.take(fitted.rows)
        truth = _by_level(own.outputs, len(reading.levels))
        # No level is less likely than a fiftieth of its share, or than one more row would make it.
        floor = np.minimum(0.02 * truth.mean(axis=0), 5 / len(truth)) + 1e-6
        head = cls(stack=fitted.stack, floor=floor, power=1.0)
        if fitted.stack.models:
            heads = [head._replace(power=float(power)) for power in POWERS]
            head = max(heads, key=lambda x: own.weights @ x._log_likelihoods(fitted.estimates, truth))
        return HeadFit(
            head=head,
            rows=fitted.rows,
            guess=best_first(np.arange(len(floor)), head._chances(fitted.estimates)),
            relevance=fitted.relevance,
            is_used=np.isin(np.arange(len(batch.features)), fitted.stack.features),
        )

    def predict(self, batch: Batch) -> Guess:
        return best_first(np.arange(len(self.floor)), self._chances(self.stack.predict(batch.values)))

    def _log_likelihoods(self, scores: np.ndarray, truth: np.ndarray) -> np.ndarray:
        return np.log(np.sum(self._chances(scores) * truth, axis=1))

    def _chances(self, scores: np.ndarray) -> np.ndarray:
        weights = np.maximum(_by_level(scores, len(self.floor)), self.floor) ** self.power
        return weights / weights.sum(axis=1, keepdims=True)


def best_first(levels: np.ndarray, chances: np.ndarray) -> Guess:
    """From `chances` of shape (n_rows, n_candidates), and `levels` that broadcast to them."""
    order = np.argsort(-chances, axis=1, kind="stable")
    values = np.take_along_axis(np.broadcast_to(levels, chances.shape), order, axis=1)
    return Guess(values.astype(np.float32), np.take_along_axis(chances, order, axis=1).astype(np.float32))


def _by_level(outputs: np.ndarray, n_levels: int) -> np.ndarray:
    """A single output is that of the second level."""
    if outputs.shape[1] > 1:
        return outputs
    return np.hstack([1 - outputs, outputs])[:, :n_levels]
