"""The errors' quantiles on noise whose distribution is known."""

import numpy as np
import pytest
from scipy import stats

from graphfill.imputation.learners.spread import ErrorModel


def errors_at(model, chance, features):
    estimates = np.zeros(len(features), np.float32)
    return model.error_at(chance, estimates, model.spreads(features, estimates))


def fit_errors(features, task):
    return ErrorModel.fit(features, np.ones(features.shape[1]), np.zeros(len(features), np.float32), task)


@pytest.mark.parametrize("noise", [stats.norm(scale=3), stats.expon(loc=-1)], ids=["normal", "skewed"])
def test_the_quantiles_are_those_of_the_noise(task_of, noise):
    no_features = np.zeros((4000, 0), np.float32)
    model = fit_errors(no_features, task_of(noise.rvs(4000, random_state=0)))
    for chance in (0.05, 0.5, 0.95):
        assert noise.cdf(errors_at(model, chance, no_features[:1])) == pytest.approx(chance, abs=0.015)


def test_weights_count_like_repeated_rows(task_of):
    errors = np.random.default_rng(0).normal(size=3000)
    weights = np.where(errors > 0, 4, 1)
    no_features = np.zeros((3000, 0), np.float32)
    model = fit_errors(no_features, task_of(errors, weights=weights))
    for chance in (0.1, 0.5, 0.9):
        expected = np.quantile(np.repeat(errors, weights), chance)
        assert errors_at(model, chance, no_features[:1]) == pytest.approx(expected, abs=0.01)


def test_intervals_cover_both_quiet_and_noisy_rows(task_of):
    rng = np.random.default_rng(0)
    features = rng.normal(size=(8000, 2)).astype(np.float32)
    is_noisy = features[:, 0] > 0
    errors = np.where(is_noisy, 4, 1) * rng.normal(size=8000)
    model = fit_errors(features[:3000], task_of(errors[:3000]))
    is_covered = (errors_at(model, 0.05, features) <= errors) & (errors <= errors_at(model, 0.95, features))
    is_new = np.arange(8000) >= 3000
    assert is_covered[is_new].mean() == pytest.approx(0.9, abs=0.02)
    assert is_covered[is_new & is_noisy].mean() == pytest.approx(0.9, abs=0.05)
    assert is_covered[is_new & ~is_noisy].mean() == pytest.approx(0.9, abs=0.05)
