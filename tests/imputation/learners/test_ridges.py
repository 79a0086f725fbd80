"""The dense, robust, sparse and kernel ridges against scikit-learn and SciPy."""

from functools import partial

import numpy as np
import pytest
from scipy import linalg, optimize, sparse, special
from sklearn.linear_model import Ridge
from sklearn.metrics.pairwise import rbf_kernel
from sklearn.model_selection import PredefinedSplit, cross_val_predict

from graphfill.imputation.learners import smooth, sparse_ridge
from graphfill.imputation.learners.linear import Linear
from graphfill.imputation.learners.ridge import RIDGE_FOLDS, apply_ridge, fit_ridge


@pytest.fixture(scope="module")
def regression():
    rng = np.random.default_rng(0)
    columns = rng.normal(size=(60, 20))
    outputs = 5 + 0.4 * columns @ rng.normal(size=(20, 2)) + 2 * rng.normal(size=(60, 2))
    return columns, outputs, rng.integers(12, size=60), rng.uniform(0.2, 3, 60)


def peer_out_of_fold(regression, penalty):
    columns, outputs, folds, weights = regression
    split = PredefinedSplit(folds % RIDGE_FOLDS)
    return cross_val_predict(Ridge(penalty), columns, outputs, cv=split, params={"sample_weight": weights})


@pytest.mark.parametrize("penalty", [0.01, 30.0])
def test_the_ridge_and_its_out_of_fold_estimates_are_scikit_learns(regression, penalty):
    columns, outputs, folds, weights = regression
    fitted = fit_ridge(columns, outputs, folds, weights, [penalty])
    peer = Ridge(penalty).fit(columns, outputs, sample_weight=weights)
    np.testing.assert_allclose(apply_ridge(columns, fitted.coefficients), peer.predict(columns), atol=1e-3)
    np.testing.assert_allclose(fitted.out_of_fold, peer_out_of_fold(regression, penalty), atol=1e-3)


def test_the_penalty_with_the_least_out_of_fold_error_is_chosen(regression):
    columns, outputs, folds, weights = regression
    penalties = [0.01, 3.0, 40.0, 5000.0]
    errors = [weights @ np.sum((peer_out_of_fold(regression, x) - outputs) ** 2, axis=1) for x in penalties]
    assert 0 < np.argmin(errors) < 3
    assert fit_ridge(columns, outputs, folds, weights, penalties).penalty == penalties[np.argmin(errors)]


def test_a_typical_line_minimises_hubers_loss(task_of, inputs_of, layout_of):
    rng = np.random.default_rng(0)
    feature = rng.normal(size=2000)
    values = 2 * feature + rng.normal(size=2000) + np.where(rng.random(2000) < 0.1, 8, 0)
    inputs = inputs_of(feature[:, None])
    plain = Linear.fit(inputs, task_of(values), layout_of(1)).model.predict(inputs)[:, 0]
    typical = Linear.fit(inputs, task_of(values, wants_typical=True), layout_of(1)).model.predict(inputs)[
        :, 0
    ]

    bend = 2 * np.median(np.abs(values - typical))
    slope, intercept = optimize.minimize(
        lambda line: special.huber(bend, values - np.polyval(line, feature)).sum(), [0, 0]
    ).x
    assert plain.mean() == pytest.approx(values.mean(), abs=1e-3)
    assert np.abs(typical - (slope * feature + intercept)).mean() < 0.05
    assert np.abs(typical - plain).mean() > 0.5


def test_each_sparse_ridge_solves_the_normal_equations_of_its_own_rows():
    rng = np.random.default_rng(0)
    rows = sparse.csr_array(rng.normal(size=(200, 30)) * (rng.random((200, 30)) < 0.15), dtype=np.float32)
    outputs = rng.normal(size=(200, 3))
    training = rng.random((200, 2)) < 0.7
    penalties = np.array([0.5, 20.0])
    solutions = sparse_ridge.solve_ridges(rows, outputs, training, penalties)
    for model, penalty in enumerate(penalties):
        own = training[:, model]
        peer = Ridge(penalty, fit_intercept=False).fit(rows[own].toarray(), outputs[own])
        np.testing.assert_allclose(solutions[:, model], peer.coef_.T, atol=2e-3)


def test_the_kernel_ridge_is_a_ridge_on_nystroem_features(task_of, inputs_of, layout_of, monkeypatch):
    monkeypatch.setattr(smooth, "SMOOTH_PENALTIES", (0.5,))
    rng = np.random.default_rng(0)
    features = rng.normal(size=(500, 3))
    so_far = features[:, [2]].astype(np.float32)
    values = features[:, 0] * features[:, 1] + features[:, 2]
    relevance = np.array([0.5, 0.3, 0.2])
    inputs = inputs_of(features)._replace(estimate=so_far)
    layout = layout_of(3)._replace(relevance=relevance)
    fitted = smooth.Smooth.fit(inputs.take(np.arange(400)), task_of(values[:400]), layout)

    landmarks = fitted.model.landmarks.astype(float)
    kernel = partial(rbf_kernel, Y=landmarks, gamma=1 / smooth.SMOOTH_WIDTH)
    jittered = kernel(landmarks) + smooth.KERNEL_JITTER * np.eye(len(landmarks))
    columns = kernel(features * np.sqrt(relevance)) @ linalg.fractional_matrix_power(jittered, -0.5)
    peer = Ridge(0.5).fit(columns[:400], values[:400] - so_far[:400, 0])
    expected = so_far[:, 0] + peer.predict(columns)
    np.testing.assert_allclose(fitted.model.predict(inputs)[:, 0], expected, atol=2e-3)
    assert np.mean((fitted.estimates[:, 0] - values[:400]) ** 2) < 0.2


def test_few_long_rows_are_solved_exactly():
    rng = np.random.default_rng(0)
    shares = np.geomspace(0.005, 0.8, 900)
    rows = sparse.csr_array(rng.random((80, 900)) * (rng.random((80, 900)) < shares), dtype=np.float32)
    outputs = rng.normal(size=(80, 3))
    training = rng.random((80, 2)) < 0.7
    penalties = np.array([0.5, 20.0])
    solutions = sparse_ridge.SparseRidges(rows).solve(outputs, training, penalties)
    for model, penalty in enumerate(penalties):
        own = training[:, model]
        peer = Ridge(penalty, fit_intercept=False).fit(rows[own].toarray().astype(float), outputs[own])
        np.testing.assert_allclose(solutions[:, model], peer.coef_.T, atol=2e-5)
