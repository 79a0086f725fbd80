"""A number or a direction, and the likely size of its error."""

import math
from typing import NamedTuple

import numpy as np

from graphfill.imputation.features.feature import Batch
from graphfill.imputation.heads.fitted import HeadFit
from graphfill.imputation.learners.spread import ErrorModel
from graphfill.imputation.learners.stack import Stack, fit_stack
from graphfill.imputation.learners.task import Task
from graphfill.imputation.readings import Guess, Reading

TAIL_SHARE = 0.005


class NumberHead(NamedTuple):
    """An estimate is held between `low` and `high`."""

    stack: Stack
    errors: ErrorModel
    low: float
    high: float

    @classmethod
    def fit(cls, batch: Batch, task: Task, reading: Reading) -> HeadFit:
        fitted = fit_stack(batch.values, batch.is_category, task)
        own = task.take(fitted.rows)
        estimates = _as_values(fitted.estimates)
        errors = reading.errors(_as_values(own.outputs), estimates)
        low, high = _limits(task.outputs, float(np.abs(errors).mean()))
        errors_task = own._replace(outputs=errors[:, None])
        model = ErrorModel.fit(batch.values[fitted.rows], fitted.relevance, estimates, errors_task)
        return HeadFit(
            head=cls(stack=fitted.stack, errors=model, low=low, high=high),
            rows=fitted.rows,
            guess=Guess(values=estimates[:, None], certainty=np.abs(errors)[:, None]),
            relevance=fitted.relevance,
            is_used=np.isin(np.arange(len(batch.features)), fitted.stack.features),
            most_typical=fitted.last_estimates[:, 0],
        )

    def predict(self, batch: Batch) -> Guess:
        estimates = np.clip(_as_values(self.stack.predict(batch.values)), self.low, self.high)
        spreads = self.errors.spreads(batch.values, estimates)
        return Guess(values=estimates[:, None], certainty=spreads[:, None])


def _limits(outputs: np.ndarray, typical_error: float) -> tuple[float, float]:
    """Only a model that is nearly exact may claim a column's rarest values. A direction has no ends."""
    if outputs.shape[1] > 1:
        return -math.pi, math.pi
    least, low, high, greatest = np.quantile(outputs, [0, TAIL_SHARE, 1 - TAIL_SHARE, 1]).tolist()
    return min(low, least + typical_error), max(high, greatest - typical_error)


def _as_values(outputs: np.ndarray) -> np.ndarray:
    """Two outputs are the cosine and the sine of a direction."""
    return outputs[:, 0] if outputs.shape[1] == 1 else np.arctan2(outputs[:, 1], outputs[:, 0])
