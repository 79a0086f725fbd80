"""The random trees against pandas and plain loops, and boosting's held-out rows."""

import numpy as np
import pandas as pd
import pytest
from scipy import sparse

from graphfill.imputation.learners.boosting import Boosting
from graphfill.imputation.learners.forest import Forest
from graphfill.imputation.learners.random_trees import grow_trees, mean_over_trees, median_over_trees

SMALLEST_LEAF = 5
FOLDS = np.arange(300) % 12


@pytest.fixture(scope="module")
def values():
    return np.random.default_rng(1).normal(size=300).astype(np.float32)


@pytest.fixture(scope="module")
def grown(values):
    rng = np.random.default_rng(0)
    features = np.column_stack([values + rng.normal(size=300), rng.integers(5, size=300)])
    features[rng.random(features.shape) < 0.1] = np.nan
    is_category = np.array([False, True])
    return grow_trees(features, is_category, values[:, None], FOLDS, smallest_leaf=SMALLEST_LEAF, seed=0)


def by_leaf(grown, values):
    return pd.Series(np.tile(values, (len(grown.leaves), 1))[grown.in_bag]).groupby(
        grown.leaves[grown.in_bag]
    )


def test_folds_are_left_out_whole_and_leaves_are_large_enough(grown, values):
    for bag in grown.in_bag:
        assert not set(FOLDS[bag]) & set(FOLDS[~bag])
    assert (~grown.in_bag).any(axis=0).all()
    assert by_leaf(grown, values).size().min() >= SMALLEST_LEAF
    assert by_leaf(grown, values).ngroups > 10 * len(grown.leaves)


def test_leaf_means_and_medians_are_pandas(grown, values):
    leaves = by_leaf(grown, values)
    np.testing.assert_allclose(grown.leaf_means(values[:, None])[:, 0], leaves.mean(), atol=1e-5)
    as_sparse = grown.leaf_means(sparse.csr_array(values[:, None]))
    np.testing.assert_allclose(as_sparse.toarray()[:, 0], leaves.mean(), atol=1e-5)
    medians = grown.leaf_medians(values)
    is_lower = medians == leaves.quantile(0.5, interpolation="lower")
    is_higher = medians == leaves.quantile(0.5, interpolation="higher")
    assert (is_lower | is_higher).all()
    assert is_lower.mean() == pytest.approx(is_higher.mean(), abs=0.1)


def test_the_mean_and_the_median_over_the_usable_trees(grown):
    table = np.random.default_rng(0).normal(size=grown.leaves.max() + 1)
    entries = np.where(grown.in_bag, np.nan, table[grown.leaves])
    means = mean_over_trees(grown.leaves, table[:, None], ~grown.in_bag)[:, 0]
    np.testing.assert_allclose(means, np.nanmean(entries, axis=0), atol=1e-6)
    medians = median_over_trees(grown.leaves, table, ~grown.in_bag)
    np.testing.assert_allclose(medians, np.nanmedian(entries, axis=0))
    np.testing.assert_allclose(median_over_trees(grown.leaves, table), np.median(table[grown.leaves], axis=0))


def test_the_gains_add_up_to_the_squares_between_the_leaves(grown, values):
    between = 0.0
    for leaves, bag in zip(grown.leaves, grown.in_bag, strict=True):
        means = pd.Series(values[bag]).groupby(leaves[bag]).transform("mean")
        between += np.sum((means - values[bag].mean()) ** 2)
    assert grown.gains.sum() == pytest.approx(between, rel=1e-3)


def test_trees_split_on_levels_and_on_gaps():
    rng = np.random.default_rng(0)
    features = np.column_stack([rng.integers(6, size=600), rng.normal(size=600)])
    features[rng.random(600) < 0.3, 1] = np.nan
    outputs = (features[:, 0] % 2 + 2 * np.isnan(features[:, 1]))[:, None]
    grown = grow_trees(
        features, np.array([True, False]), outputs, np.arange(600) % 12, smallest_leaf=1, seed=0
    )
    estimates = mean_over_trees(grown.leaves, grown.leaf_means(outputs), ~grown.in_bag)
    assert np.abs(estimates - outputs).mean() < 0.03


@pytest.mark.parametrize("learner", [Boosting, Forest])
def test_a_fold_never_informs_its_own_estimates(learner, task_of, inputs_of, layout_of):
    """Rows come in twins that share a fold. A learner that saw one twin would know the other's noise."""
    rng = np.random.default_rng(0)
    features = np.tile(rng.normal(size=(300, 3)), (2, 1))
    signal = 2 * np.sign(features[:, 0])
    noise = np.tile(rng.normal(size=300), 2)
    inputs = inputs_of(features)
    fitted = learner.fit(inputs, task_of(signal + noise), layout_of(3))
    assert np.mean((fitted.estimates[:, 0] - signal) ** 2) < 0.6
    assert abs(np.corrcoef(fitted.estimates[:, 0] - signal, noise)[0, 1]) < 0.15
    assert np.corrcoef(fitted.model.predict(inputs)[:, 0] - signal, noise)[0, 1] > 0.25


def test_boosting_adds_what_the_estimate_so_far_leaves(task_of, inputs_of, layout_of):
    rng = np.random.default_rng(0)
    features = rng.normal(size=(1500, 2))
    so_far = 3 * rng.normal(size=(1500, 2)).astype(np.float32)
    outputs = so_far + np.column_stack([features[:, 0] > 0, -2 * (features[:, 1] > 0)])
    inputs = inputs_of(features)._replace(estimate=so_far)
    fitted = Boosting.fit(inputs.take(np.arange(1000)), task_of(outputs[:1000]), layout_of(2))
    assert np.abs(fitted.model.predict(inputs) - outputs)[1000:].mean() < 0.1


def test_of_many_rows_boosting_estimates_only_whole_held_out_folds(
    task_of, inputs_of, layout_of, monkeypatch
):
    monkeypatch.setattr("graphfill.imputation.learners.boosting.MOST_CROSS_FITTED_CELLS", 100)
    features = np.random.default_rng(0).normal(size=(600, 2))
    task = task_of(features[:, 0] > 0)
    inputs = inputs_of(features)
    fitted = Boosting.fit(inputs, task, layout_of(2))
    is_held = ~np.isnan(fitted.estimates[:, 0])
    assert 0 < is_held.mean() < 0.5
    assert not set(task.folds[is_held]) & set(task.folds[~is_held])
    np.testing.assert_allclose(fitted.estimates[is_held], fitted.model.predict(inputs)[is_held], atol=1e-5)
