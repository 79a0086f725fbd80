"""Gaussian conditioning against the textbook formula, which uses the covariance and not the precision."""

import numpy as np

from graphfill.imputation.learners import gaussian

COVARIANCE = np.array([[1, 0.8, -0.5, 0.2], [0.8, 1, -0.3, 0.4], [-0.5, -0.3, 1, 0.1], [0.2, 0.4, 0.1, 1]])


def rows_with_gaps(n_rows):
    rng = np.random.default_rng(0)
    rows = rng.multivariate_normal(np.zeros(4), COVARIANCE, n_rows).astype(np.float32)
    rows[rng.random(rows.shape) < 0.35] = np.nan
    return rows


def test_conditional_means_and_covariances_are_the_schur_complements():
    rows = rows_with_gaps(60)
    means = rows.copy()
    covariances = np.zeros((4, 4))
    for row in means:
        gap = np.isnan(row)
        slopes = COVARIANCE[np.ix_(gap, ~gap)] @ np.linalg.inv(COVARIANCE[np.ix_(~gap, ~gap)])
        row[gap] = slopes @ row[~gap]
        covariances[np.ix_(gap, gap)] += COVARIANCE[np.ix_(gap, gap)] - slopes @ COVARIANCE[np.ix_(~gap, gap)]

    completed, doubt = gaussian.conditional_means(rows, np.linalg.inv(COVARIANCE))
    np.testing.assert_allclose(completed, means, atol=1e-5)
    np.testing.assert_allclose(doubt, covariances, atol=1e-8)


def test_expectation_maximisation_recovers_the_covariance():
    precision = gaussian.fit_precision(rows_with_gaps(20_000))
    np.testing.assert_allclose(np.linalg.inv(precision), COVARIANCE, atol=0.03)


def test_without_gaps_the_precision_is_the_inverse_of_the_sample_covariance():
    rows = np.random.default_rng(0).multivariate_normal(np.zeros(4), COVARIANCE, 3000).astype(np.float32)
    covariance = np.linalg.inv(gaussian.fit_precision(rows))
    np.testing.assert_allclose(covariance, rows.T @ rows / 3000, atol=1e-3)


def test_a_gap_gets_the_mean_of_its_level_and_no_value_is_extrapolated_far():
    rng = np.random.default_rng(0)
    levels = rng.integers(3, size=3000)
    numbers = np.array([10, 30, 20])[levels] + rng.normal(size=3000)
    completer = gaussian.GaussianCompleter.fit(
        np.column_stack([numbers, levels]).astype(np.float32), is_category=np.array([False, True])
    )
    completed = completer.transform(np.array([[np.nan, 0], [np.nan, 1], [np.nan, 2], [900, 1]], np.float32))
    in_units = completed[:, 0] * numbers.std() + numbers.mean()
    furthest = numbers.max() + gaussian.EXTRAPOLATION * numbers.std()
    np.testing.assert_allclose(in_units, [10, 30, 20, furthest], atol=0.15)
