"""Each stage of the linear model against a dense formula or a peer library."""

import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy import stats
from scipy.special import expit
from sklearn.kernel_ridge import KernelRidge
from sklearn.linear_model import Ridge
from sklearn.metrics.pairwise import cosine_similarity

import graphfill as gf
from graphfill.compute import place
from graphfill.imputation.blocks.stages import blend, walks
from graphfill.imputation.blocks.stages.factors import FactorModel, completed_rows
from graphfill.imputation.blocks.stages.intervals import CellEvidence, ErrorQuantiles
from graphfill.imputation.blocks.stages.probabilities import curve_probability, fit_curve
from graphfill.imputation.blocks.stages.regression import KernelRegression, LandmarkKernel
from graphfill.imputation.blocks.stages.ridge import RidgePath
from graphfill.imputation.blocks.stages.surroundings import surroundings


@pytest.fixture
def rng():
    return np.random.default_rng(0)


@pytest.fixture
def adjacency(rng):
    upper = np.triu(rng.random((30, 30)) < 0.12, 1)
    return (upper | upper.T).astype(float)


def dense_walk(adjacency, level):
    sizes = 1 + adjacency.sum(axis=1)
    step = (adjacency + np.eye(len(sizes))) / sizes[:, None]
    return np.linalg.matrix_power(step, 2**level) * np.sqrt(sizes.mean() / sizes)


def test_walks_are_powers_of_the_lazy_transition_matrix(adjacency, rng):
    values = rng.normal(size=(30, 3)).astype(np.float32)
    with place(gf.Graph(adjacency)) as space:
        found = list(walks.LazyWalks(space).sums(values, [0, 1, 3]))
    assert_allclose(found, [dense_walk(adjacency, level) @ values for level in (0, 1, 3)], atol=1e-5)


@pytest.mark.parametrize("batch_cells", [1, 150, 10_000])
def test_a_fold_s_walks_lack_its_own_values(adjacency, rng, batch_cells, monkeypatch):
    monkeypatch.setattr(walks, "FOLD_BATCH_CELLS", batch_cells)
    values = rng.normal(size=(30, 2)).astype(np.float32)
    folds = rng.integers(3, size=(30, 1))
    with place(gf.Graph(adjacency)) as space:
        batches = walks.LazyWalks(space).sums_without_folds(values, 2, [1], folds=folds, numbers=range(3))
        found = np.hstack([next(sums) for _, sums in batches])
    expected = [dense_walk(adjacency, 1) @ np.where(folds == fold, 0, values) for fold in range(3)]
    assert_allclose(found, np.hstack(expected), atol=1e-5)


def test_reach_by_hand():
    first, second = walks.reach_by_level(
        [np.array([[0.0], [0.075]]), np.array([[0.0], [0.025]])], np.full((2, 1), 3)
    )
    assert_allclose(first.divisor.ravel(), [0.025, 0.1])
    assert_allclose(second.divisor.ravel(), [0.00625, 0.03125])
    assert_allclose(first.before, 1)
    assert_allclose(second.before.ravel(), [1, 0.25])
    assert_allclose(second.after.ravel(), [1, 0.05])
    assert_allclose(walks.remoteness(first.after, second.after).ravel(), [1, 0.15])


def test_walks_go_further_on_a_ring_than_on_a_dense_graph(rng):
    def levels(adjacency):
        with place(gf.Graph(adjacency)) as space:
            return walks.LazyWalks(space).levels_needed(np.ones((400, 1), np.float32), np.arange(400))

    assert levels(np.roll(np.eye(400), 1, axis=1)) == 5
    assert levels(rng.random((400, 400)) < 0.2) == 3


def test_surroundings_by_hand():
    found = surroundings(np.array([[3.0]]), np.array([[0.5, 2.0]]), np.array([[0.375, -1.0]]), levels=[0, 2])
    assert_allclose(found, [[np.log(4), 0.5, 2, 0.75, -2]])


@pytest.fixture
def regression(rng):
    """A design, two columns of values, and weights of which some are zero."""
    design = rng.normal(size=(40, 6)).astype(np.float32)
    values = (design @ rng.normal(size=(6, 2)) + rng.normal(size=(40, 2))).astype(np.float32)
    return design, values, rng.uniform(0.5, 2, 40) * (np.arange(40) % 8 > 0)


def test_the_ridge_is_scikit_learn_s_with_and_without_some_rows(regression):
    design, values, weights = regression
    path = RidgePath(design, weights)
    choice = np.array([2, 5])
    parts = np.arange(40) % 3

    def peer(rows):
        model = Ridge(alpha=path.penalties[choice], fit_intercept=False)
        return model.fit(design[rows], values[rows], weights[rows])

    assert_allclose(path.coefficients(values, choice), peer(slice(None)).coef_.T, atol=1e-4)
    alone = [peer(np.arange(40) != row).predict(design[[row]])[0] for row in range(40)]
    assert_allclose(path.leave_one_out(values, choice), alone, atol=1e-4)
    by_part = path.leave_part_out(values, choice, parts)
    for part in range(3):
        assert_allclose(by_part[parts == part], peer(parts != part).predict(design[parts == part]), atol=1e-4)


def test_the_ridge_s_errors_are_generalised_cross_validation(regression):
    design, values, weights = regression
    path = RidgePath(design, weights)
    design, values = ((x * np.sqrt(weights)[:, None])[weights > 0] for x in (design, values))
    for penalty, found in zip(path.penalties, path.errors(values=regression[1]), strict=True):
        hat = design @ np.linalg.solve(design.T @ design + penalty * np.eye(6), design.T)
        expected = np.sum((values - hat @ values) ** 2, axis=0) / (1 - np.trace(hat) / len(hat)) ** 2
        assert_allclose(found, expected, rtol=1e-3)


def test_with_every_node_a_landmark_the_features_give_kernel_ridge_regression(rng):
    around = rng.normal(size=(25, 21)).astype(np.float32)
    values = rng.normal(size=25)
    kernel = LandmarkKernel.fit(around, n_levels=2, n_landmarks=25)
    linear, likeness = np.hsplit(kernel.features(around), [kernel.n_linear])
    gram = np.exp(3 * (cosine_similarity(linear) - 1))
    assert_allclose(likeness, gram, atol=1e-5)
    features = likeness @ kernel.whitening()
    ours = Ridge(fit_intercept=False).fit(features, values).predict(features)
    assert_allclose(
        ours, KernelRidge(kernel="precomputed").fit(4 * gram, values).predict(4 * gram), atol=0.01
    )


def test_a_code_keeps_coefficients_of_low_rank(rng):
    around = rng.normal(size=(300, 9)).astype(np.float32)
    kernel = LandmarkKernel.fit(around, n_levels=2, n_landmarks=20)
    coefficients = rng.normal(size=(30, 200)).astype(np.float32)
    model = KernelRegression.of(kernel, coefficients, around)
    assert_allclose(model.encode(around) @ model.decoder, kernel.features(around) @ coefficients, atol=1e-3)


def covariance_of(model):
    return model.loadings.T @ model.loadings + np.diag(1 / model.precision)


def test_the_factors_give_the_gaussian_conditional_mean(rng):
    model = FactorModel.fit((rng.normal(size=(200, 7)) @ rng.normal(size=(7, 7))).astype(np.float32))
    covariance = covariance_of(model)
    rows = rng.normal(size=(20, 7)).astype(np.float32)
    masks = rng.random((20, 7)) < 0.7
    for row, mask, found in zip(rows, masks, model.infer(rows, masks) @ model.loadings, strict=True):
        expected = covariance[~mask][:, mask] @ np.linalg.solve(covariance[mask][:, mask], row[mask])
        assert_allclose(found[~mask], expected, atol=5e-3)


def test_the_factors_recover_a_covariance_from_incomplete_rows(rng):
    mixing = rng.normal(size=(5, 5))
    rows = (rng.normal(size=(6000, 5)) @ mixing).astype(np.float32)
    model = FactorModel.fit(completed_rows(rows, rng.random(rows.shape) < 0.7, rng))
    assert_allclose(covariance_of(model), mixing.T @ mixing, atol=0.35)
    assert_allclose(np.cov(model.draw(20_000, rng).T), covariance_of(model), atol=0.2)


def test_few_rows_keep_only_the_factors_above_the_noise(rng):
    rows = rng.normal(size=(24, 2)) @ rng.normal(size=(2, 400)) + 0.5 * rng.normal(size=(24, 400))
    assert len(FactorModel.fit(rows.astype(np.float32)).loadings) == 2


def blend_cells(rng, slopes, n_rows=2000, n_masks=4):
    """Cells whose values are exactly a blend with these slopes, of shape (n_terms, 5)."""
    degree = rng.integers(20, size=(n_rows, 1)).astype(np.float32)
    share = rng.random((n_rows, 1), np.float32)
    commonness = rng.normal(size=4).astype(np.float32)
    terms = [
        blend.BlendTerm(
            rng.standard_normal((n_rows, 4), np.float32), rng.random((n_rows, n_masks), np.float32)
        )
        for _ in slopes
    ]
    values = sum(
        term.estimates * (a + b * (np.log1p(degree) - 2) + c * share + d * term.unreached + e * commonness)
        for term, (a, b, c, d, e) in zip(terms, slopes, strict=True)
    )
    gates = blend.node_gates(degree, share, log_degree=2)
    return blend.BlendTraining(terms, gates, commonness, values, weights=rng.uniform(0.5, 2, (n_rows, 4)))


@pytest.mark.parametrize("n_masks", [1, 4])
def test_each_target_s_blend_recovers_its_own_slopes(rng, n_masks):
    slopes = rng.normal(size=(2, 4, 5))
    targets = [blend_cells(rng, own, n_masks=n_masks) for own in slopes]
    fitted = blend.fit_blends(targets, np.arange(2000) % 5, is_costly=False)
    for (found, estimates, _), target, expected in zip(fitted, targets, slopes, strict=True):
        assert_allclose(np.vstack([found.walks, found.regression, found.factors]), expected, atol=0.01)
        assert_allclose(estimates, target.values, atol=0.05)


def test_a_part_s_blended_estimates_do_not_depend_on_its_values(rng, monkeypatch):
    monkeypatch.setattr(blend, "BLEND_PENALTIES", [1.0])
    target = blend_cells(rng, rng.normal(size=(3, 5)), n_rows=50)
    parts = np.arange(50) % 5
    changed = target._replace(values=target.values + 10 * (parts[:, None] == 2))
    before, after = (blend.fit_blends([x], parts, is_costly=False)[0].estimates for x in (target, changed))
    assert_allclose(before[parts == 2], after[parts == 2], atol=1e-3)
    assert not np.allclose(before[parts == 1], after[parts == 1], atol=0.1)


def test_a_costly_fill_drops_the_levels_that_add_nothing(rng):
    slopes = rng.normal(size=(6, 5))
    slopes[2:4] = 0.001
    (fitted,) = blend.fit_blends([blend_cells(rng, slopes)], np.arange(2000) % 5, is_costly=True)
    assert fitted.blend.walks.any(axis=1).tolist() == [True, True, False, False]


def test_intervals_are_the_true_quantiles_of_skewed_errors_that_grow_with_remoteness(rng):
    n_cells = 40_000
    estimate = rng.normal(size=n_cells)
    remoteness = rng.random(n_cells)
    evidence = CellEvidence(estimate, remoteness, log_degree=rng.normal(size=n_cells), share=np.ones(n_cells))
    errors = stats.gamma(4, loc=-4 * np.exp(remoteness / 2), scale=np.exp(remoteness / 2))
    model = ErrorQuantiles.fit(evidence, estimate + errors.rvs(random_state=rng))
    spread = model.spread(evidence)
    for chance, end in zip([0.05, 0.95], model.interval(estimate, spread), strict=True):
        assert np.quantile(np.abs((end - estimate) / errors.ppf(chance) - 1), 0.9) < 0.08


def test_few_errors_give_the_conformal_order_statistics():
    """Of 39 errors, a new one lies between the 2nd and the 38th with probability 36/40."""
    model = ErrorQuantiles.of_mean(np.arange(1.0, 40))
    assert model.interval(np.array([100.0]), np.array([2.0])).ravel().tolist() == [104, 176]


def test_a_draw_shifts_the_mean_by_its_standard_error(rng):
    model = ErrorQuantiles.of_mean(3 * stats.norm.ppf(np.linspace(0.005, 0.995, 100)))
    assert np.std([model.draw_shifts(rng)[0] for _ in range(2000)]) == pytest.approx(0.3, rel=0.1)


def test_the_curve_recovers_a_logistic_law_from_thinned_cells(rng):
    scores = rng.uniform(0.01, 0.6, 80_000)
    chances = expit(-1 + 1.2 * np.log(scores) + 2 * scores)
    curve = fit_curve(scores, rng.random(len(scores)) < chances, np.ones(len(scores)))
    assert_allclose(curve_probability(scores, curve), chances, atol=0.02)
