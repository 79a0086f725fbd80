"""The blend against SciPy's solvers, and the stack on planted rows."""

import numpy as np
import pytest
from scipy import optimize

from graphfill.imputation.learners import blend
from graphfill.imputation.learners.blend import Blend
from graphfill.imputation.learners.stack import fit_stack


def test_the_weights_are_weighted_non_negative_least_squares(task_of):
    rng = np.random.default_rng(0)
    parts = rng.normal(size=(3, 300, 2))
    row_weights = np.where(np.arange(300) < 100, 9.0, 1.0)
    is_heavy = (row_weights > 1)[:, None]
    centre = np.array([1, -2], np.float32)
    outputs = centre + np.where(is_heavy, parts[0], parts[1]) - 0.5 * parts[2]
    estimates = list(centre + parts)
    fitted = Blend.fit(estimates, task_of(outputs, weights=row_weights), centre)

    roots = np.sqrt(row_weights)[:, None]
    design = (parts * roots).reshape(3, -1).T
    expected = optimize.lsq_linear(design, ((outputs - centre) * roots).ravel(), bounds=(0, np.inf)).x
    np.testing.assert_allclose(fitted.weights, expected, atol=1e-4)
    assert fitted.weights[2] == 0
    np.testing.assert_allclose(
        fitted.predict(estimates), centre + np.tensordot(expected, parts, 1), atol=1e-3
    )


def test_losses_by_hand(task_of):
    estimates = np.array([[1.0], [1.0], [7.0]])
    centre = np.array([2.0])
    squared = np.array([1, 0, 4]) / np.mean([4, 1, 9])
    absolute = np.array([1, 0, 2]) / np.mean([2, 1, 3])
    np.testing.assert_allclose(blend.losses(estimates, task_of([0, 1, 5]), centre), squared, rtol=1e-6)
    np.testing.assert_allclose(
        blend.losses(estimates, task_of([0, 1, 5], wants_typical=True), centre),
        blend.ABSOLUTE_SHARE * absolute + (1 - blend.ABSOLUTE_SHARE) * squared,
        rtol=1e-6,
    )


def test_a_typical_blend_comes_near_the_least_typical_loss(task_of):
    rng = np.random.default_rng(0)
    estimate = rng.uniform(0.5, 2, (2000, 1))
    task = task_of(estimate[:, 0] * rng.lognormal(0, 0.8, 2000), wants_typical=True)
    centre = np.zeros(1, np.float32)
    best = optimize.minimize_scalar(lambda x: blend.losses(x * estimate, task, centre).mean(), (0.5, 2)).x
    typical = Blend.fit([estimate], task, centre).weights[0]
    plain = Blend.fit([estimate], task._replace(wants_typical=False), centre).weights[0]
    assert abs(typical - best) < 0.25 * abs(plain - best)


def test_the_constant_of_a_mostly_zero_column_is_zero(task_of):
    assert blend.constant(task_of([0, 0, 0, 4, 6], wants_typical=True)) == 0
    assert blend.constant(task_of([0, 0, 0, 4, 6])) == 2


def test_the_stacks_out_of_fold_error_is_its_error_on_new_rows(task_of):
    rng = np.random.default_rng(0)
    features = rng.normal(size=(4000, 4)).astype(np.float32)
    values = features[:, 0] + 2 * (features[:, 1] > 0.5) + 0.5 * rng.normal(size=4000)
    fitted = fit_stack(features[:1500], np.zeros(4, bool), task_of(values[:1500]))
    stated = np.mean((fitted.estimates[:, 0] - values[fitted.rows]) ** 2)
    new = np.mean((fitted.stack.predict(features[1500:])[:, 0] - values[1500:]) ** 2)
    assert new < 0.33
    assert stated == pytest.approx(new, rel=0.15)
    assert fitted.relevance[:2].sum() > 0.9
