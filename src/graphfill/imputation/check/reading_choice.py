"""A number may also be a code or a direction. Its out-of-fold errors decide."""

from typing import NamedTuple

import numpy as np

from graphfill.columns.fields import Number
from graphfill.imputation.check.examples import Examples, Trial
from graphfill.imputation.readings import Reading

NEARLY_EXACT = 0.005
RANDOM_MISS_SHARE = 0.75
"""A quantity's misses are near. A code's are at least this share of as far off as the median's would be."""
SIMILAR_ERROR = 1.15
N_SECTORS = 12


class _RelativeErrors(NamedTuple):
    """The absolute error over that of the median, and the misses over those of the mode."""

    absolute: float
    misses: float

    @classmethod
    def of(cls, guesses: np.ndarray, values: np.ndarray) -> "_RelativeErrors":
        median_error = np.abs(values - np.median(values)).mean()
        mode_share = np.unique(values, return_counts=True)[1].max() / len(values)
        return cls(
            absolute=float(np.abs(values - guesses).mean() / (median_error + 1e-12)),
            misses=float(np.mean(guesses != values) / (1 - mode_share + 1e-12)),
        )


def fit_best_reading(examples: Examples, is_held: np.ndarray) -> Trial:
    field = examples.target.field
    trial = examples.fit(Reading.usual(field), is_held)
    if not isinstance(field, Number) or not examples.settings.wants_typical:
        return trial
    return _as_code(examples, is_held, trial) or _as_direction(examples, is_held, trial) or trial


def _as_code(examples: Examples, is_held: np.ndarray, as_number: Trial) -> Trial | None:
    """The trial as a category, if being near tells little beyond being right."""
    field = examples.target.field
    most_typical = as_number.fitted.most_typical
    if not isinstance(field, Number) or not field.may_be_code or most_typical is None:
        return None
    values = as_number.values[as_number.fitted.rows]
    error = _RelativeErrors.of(as_number.fitted.guess.values[:, 0], values).absolute
    hit_skill = 1 - _RelativeErrors.of(most_typical, values).misses
    if error < NEARLY_EXACT or hit_skill <= max(0.7 * (1 - error), 0.05):
        return None

    reading = Reading("category", np.unique(examples.cells_of(examples.known_nodes)))
    trial = examples.fit(reading, is_held)
    guesses = reading.cells(trial.fitted.guess.values[:, 0], field)
    own = _RelativeErrors.of(guesses, reading.cells(trial.values[trial.fitted.rows], field))
    misses_at_random = error > RANDOM_MISS_SHARE * own.misses and own.absolute < SIMILAR_ERROR * error
    return trial if own.misses < error or misses_at_random else None


def _as_direction(examples: Examples, is_held: np.ndarray, as_number: Trial) -> Trial | None:
    """The trial as an angle, if its squared errors round the circle are the smaller."""
    field = examples.target.field
    if not isinstance(field, Number) or field.period is None:
        return None
    angles = field.angles(as_number.values[as_number.fitted.rows])
    counts = np.histogram(angles, N_SECTORS)[0]
    # A quantity thins out at its ends, where a direction has rows on both sides of the seam.
    if min(counts[0], counts[-1]) < len(angles) / (4 * N_SECTORS):
        return None
    reading = Reading("direction", np.zeros(0, np.float32))
    errors = reading.errors(angles, field.angles(as_number.fitted.guess.values[:, 0]))
    trial = examples.fit(reading, is_held)
    return trial if np.mean(trial.fitted.guess.certainty**2) < 0.9 * np.mean(errors**2) else None
