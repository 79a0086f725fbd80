"""Standard errors and effective counts against SciPy, simulation and hand-worked cases."""

import numpy as np
import pytest
from scipy import stats

from graphfill.imputation.significance import effective_count, standard_error, z_score


def test_with_equal_weights_it_is_the_usual_standard_error():
    values = np.random.default_rng(0).normal(0.3, 2, 50)
    error = stats.sem(values, ddof=0)
    assert standard_error(values, np.full(50, 3.0)) == pytest.approx(error)
    assert z_score(values, np.ones(50)) == pytest.approx(values.mean() / error)


def test_copies_within_a_unit_add_nothing():
    values = np.random.default_rng(0).normal(size=40)
    units = np.tile(7 * np.arange(40), 5)
    assert standard_error(np.tile(values, 5), np.ones(200), units) == pytest.approx(stats.sem(values, ddof=0))


def test_the_clustered_error_is_the_spread_of_the_weighted_mean():
    rng = np.random.default_rng(0)
    units = rng.integers(80, size=400)
    weights = rng.uniform(0.2, 3, 400)
    samples = rng.normal(size=(1000, 80))[:, units] + rng.normal(size=(1000, 400))
    stated = np.mean([standard_error(values, weights, units) for values in samples[:200]])
    assert stated == pytest.approx(np.average(samples, axis=1, weights=weights).std(), rel=0.08)


def test_kishs_effective_count_by_hand():
    assert effective_count(np.full(7, 0.2)) == pytest.approx(7)
    assert effective_count(np.array([1.0, 1, 4])) == pytest.approx(36 / 18)
    assert effective_count(np.ones(4), units=np.array([5, 5, 5, 9])) == pytest.approx(16 / 10)
    assert effective_count(np.zeros(3)) == 0
