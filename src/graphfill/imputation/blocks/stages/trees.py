"""Gradient-boosted regression trees, from LightGBM, kept as its text."""

import warnings
from collections.abc import Sequence
from functools import lru_cache
from typing import Any, NamedTuple

import numpy as np

from graphfill.utils.records import saved_as

MOST_ROUNDS, PATIENCE = 300, 10
LEAST_GAIN, TOLERANCE = 0.005, 0.01
GRID = 1024
"""Features are rounded to this many steps a unit, so that back ends which round differently grow one tree."""
# Chosen on the tables us_counties, twitch, roads and movies, whose scores they hardly move.
SETTINGS = {
    "learning_rate": 0.1,
    "feature_fraction": 0.4,
    "max_bin": 127,
    "min_data_in_leaf": 8,
    "lambda_l2": 10,
    "bin_construct_sample_cnt": 4000,
    "enable_bundle": False,
    "metric": "l2",
    "force_col_wise": True,
    "deterministic": True,
    "num_threads": 1,
    "verbose": -1,
}
ROWS_PER_LEAF, FEWEST_LEAVES, MOST_LEAVES = 200, 6, 48


@saved_as("features", "text")
class Trees(NamedTuple):
    """One boosted model, and the columns of the features that it reads."""

    features: np.ndarray
    text: str

    def predict(self, features: np.ndarray) -> np.ndarray:
        """Of shape (n_rows,), for standardised features with NaN where unknown."""
        return np.asarray(_booster(self.text).predict(_rounded(features[:, self.features]), num_threads=1))


def fit_trees(
    features: np.ndarray,
    values: np.ndarray,
    sets: np.ndarray,
    columns: Sequence[np.ndarray],
    signs: np.ndarray | None,
) -> tuple[list[Trees], np.ndarray]:
    """A model without each validation set, and its estimates of that set. The first set chooses the rounds.

    If it shows no gain, there are no models.

    Parameters
    ----------
    features : standardised, of shape (n_rows, n_features)
    values, sets : of shape (n_rows,): what to predict, and each row's set from 0 up, or -1 for none
    columns : for each set, the features that its model may use
    signs : of shape (n_features,): LightGBM's monotone constraints, if any
    """
    try:
        lightgbm = _lightgbm()
    except ImportError as error:
        warnings.warn(f"The Imputer fits no trees. {error}", RuntimeWarning, stacklevel=1)
        return [], np.zeros(len(values), np.float32)
    leaves = int(np.clip(len(values) // ROWS_PER_LEAF, FEWEST_LEAVES, MOST_LEAVES))
    models, estimates, rounds = [], np.zeros(len(values), np.float32), 0
    for number, own in enumerate(columns):
        settings = SETTINGS | {"num_leaves": leaves, "seed": number}
        settings |= {} if signs is None else {"monotone_constraints": signs[own].tolist()}
        rounded, held = _rounded(features[:, own]), sets == number
        training = lightgbm.Dataset(rounded[~held], values[~held], params=settings)
        booster = lightgbm.Booster(settings, training)
        for _ in range(rounds):
            booster.update()
        if not rounds:
            booster.add_valid(training.create_valid(rounded[held], values[held], params=settings), "held out")
            errors = [np.mean(values[held] ** 2)]
            while len(errors) <= MOST_ROUNDS and len(errors) - np.argmin(errors) <= PATIENCE:
                booster.update()
                errors.append(booster.eval_valid()[0][2])
            if min(errors) >= (1 - LEAST_GAIN) * errors[0]:
                break
            # The last rounds gain little, and cost as much as the first in every fill.
            rounds = int(np.argmax(np.array(errors) <= min(errors) + TOLERANCE * (errors[0] - min(errors))))
        models.append(Trees(own, booster.model_to_string(rounds)))
        estimates[held] = booster.predict(rounded[held], num_iteration=rounds, num_threads=1)
    return models, estimates


def _rounded(features: np.ndarray) -> np.ndarray:
    return np.ascontiguousarray(np.round(features * GRID))


@lru_cache(256)
def _booster(text: str) -> Any:
    return _lightgbm().Booster(model_str=text)


def _lightgbm() -> Any:
    try:
        import lightgbm
    except OSError as error:
        raise ImportError(
            "LightGBM needs the OpenMP library, which its wheels lack. Run `brew install libomp` on macOS, "
            "or `apt install libgomp1` on Debian and Ubuntu."
        ) from error
    return lightgbm
