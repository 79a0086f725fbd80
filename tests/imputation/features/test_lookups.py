"""Lookups, series and bags against pandas, NumPy and scikit-learn."""

import numpy as np
import pandas as pd
import pytest
from scipy import sparse
from sklearn.linear_model import Ridge
from sklearn.preprocessing import normalize

from graphfill.imputation.features.evidence.bag_ridge import BAG_FOLDS, BagRidge
from graphfill.imputation.features.evidence.known import Known, largest_votes
from graphfill.imputation.features.evidence.lookups import VOTE_FOLDS, Lookup
from graphfill.imputation.features.evidence.series import Series
from graphfill.imputation.features.feature import Batch, Feature

N_ROWS = 120
FOLDS = np.random.default_rng(5).integers(12, size=N_ROWS)


def as_bag(counts):
    bag = sparse.csr_array(counts, dtype=np.float32)
    return Batch([Feature("words", "words")], np.ones((len(counts), 1), np.float32), {"words": bag})


@pytest.fixture
def known(batch_of):
    rng = np.random.default_rng(0)
    shops = np.where(rng.random(N_ROWS) < 0.1, np.nan, rng.integers(25, size=N_ROWS))
    batch = batch_of(shop=shops, day=rng.permutation(500)[:N_ROWS], region=rng.integers(3, size=N_ROWS))
    return Known(batch=batch, outputs=rng.normal(size=(N_ROWS, 1)).astype(np.float32), folds=FOLDS)


def test_a_lookup_is_the_groups_mean_and_the_log_of_its_size(known, batch_of):
    asked = np.array([*range(26), np.nan])
    groups = pd.Series(known.outputs[:, 0]).groupby(known.batch.column("shop").astype(float))
    expected = pd.DataFrame({"support": np.log1p(groups.size()), "mean": groups.mean()}).reindex(asked)
    evidence = Lookup.fit("shop", known).evidence(batch_of(shop=asked))
    np.testing.assert_allclose(evidence.values, expected, atol=1e-5)


def test_a_bags_keys_count_by_how_many_rows_have_them():
    rows = as_bag(np.array([[1, 0], [3, 0], [1, 0], [0, 1]]))
    known = Known(batch=rows, outputs=np.array([[1], [2], [3], [9]], np.float32), folds=np.arange(4))
    evidence = Lookup.fit("words", known).evidence(as_bag(np.array([[1, 1]])))
    assert evidence.values[0, 1] == pytest.approx(np.average([2, 9], weights=[3 / 4, 1 / 2]))


def test_a_lookup_out_of_fold_is_one_fitted_without_the_fold(known):
    found = Lookup.fit("shop", known).out_of_fold(known, N_ROWS).values
    for fold in np.unique(FOLDS):
        inside = np.flatnonzero(fold == FOLDS)
        without = Lookup.fit("shop", known.take(np.flatnonzero(fold != FOLDS)))
        np.testing.assert_allclose(
            found[inside], without.evidence(known.batch.take(inside)).values, atol=1e-5
        )


def test_votes_out_of_fold_are_the_levels_shares_in_the_other_folds(known):
    levels = np.eye(5, dtype=np.float32)[np.random.default_rng(0).integers(5, size=N_ROWS)]
    known = known._replace(outputs=sparse.csr_array(levels))
    (votes,) = Lookup.fit("shop", known).out_of_fold(known, N_ROWS).bags.values()
    shops = known.batch.column("shop")
    parts = FOLDS % VOTE_FOLDS
    is_peer = (shops[:, None] == shops) & (parts[:, None] != parts)
    np.testing.assert_allclose(votes.toarray(), normalize(is_peer @ levels, "l1"), atol=1e-5)


def test_the_largest_votes_of_each_row_are_kept():
    rng = np.random.default_rng(0)
    votes = rng.random((30, 9)) * (rng.random((30, 9)) < 0.5)
    expected = np.where(votes >= np.sort(votes, axis=1)[:, [-3]], votes, 0)
    np.testing.assert_allclose(largest_votes(sparse.csr_array(votes), 3).toarray(), expected, rtol=1e-6)


def has_column(values, expected):
    return any(np.allclose(column, expected, atol=1e-4, equal_nan=True) for column in values.T)


def test_a_lone_series_is_interpolated_and_never_extended(known, batch_of):
    asked = np.arange(-20, 520) + 0.5
    evidence = Series.fit("day", None, known).evidence(batch_of(day=asked))
    series = pd.Series(known.outputs[:, 0], known.batch.column("day")).sort_index()
    assert has_column(evidence.values, np.interp(asked, series.index, series, left=np.nan, right=np.nan))


@pytest.mark.parametrize("direction", ["backward", "forward"])
def test_a_panel_gives_the_nearest_value_on_each_side_within_the_group(known, batch_of, direction):
    asked = pd.DataFrame({"day": np.arange(500) + 0.5, "region": np.arange(500) % 4.0})
    rows = pd.DataFrame(known.batch.columns(["day", "region"]).astype(float), columns=["day", "region"])
    rows = rows.assign(value=known.outputs[:, 0]).sort_values("day")
    nearest = pd.merge_asof(asked, rows, on="day", by="region", direction=direction)
    evidence = Series.fit("day", "region", known).evidence(batch_of(**asked))
    assert has_column(evidence.values, nearest["value"])


@pytest.mark.parametrize("group", [None, "region"])
def test_a_series_out_of_fold_has_the_estimates_of_one_fitted_without_the_fold(known, group):
    found = Series.fit("day", group, known).out_of_fold(known, N_ROWS).values
    for fold in np.unique(FOLDS):
        inside = np.flatnonzero(fold == FOLDS)
        without = Series.fit("day", group, known.take(np.flatnonzero(fold != FOLDS)))
        expected = without.evidence(known.batch.take(inside)).values
        # The second column is a distance in rows, of which fewer are left.
        np.testing.assert_allclose(np.delete(found[inside], 1, 1), np.delete(expected, 1, 1), atol=1e-4)


def test_the_bag_ridge_is_a_ridge_on_tf_idf_with_and_without_each_fold():
    rng = np.random.default_rng(0)
    counts = rng.poisson(np.linspace(0.05, 1.5, 10), (400, 10))
    values = counts[:, :5].sum(axis=1) + rng.normal(0, 0.3, 400)
    folds = np.arange(400) % 12
    known = Known(batch=as_bag(counts), outputs=values[:, None].astype(np.float32), folds=folds)
    model, out_of_fold = BagRidge.cross_fit("words", known)

    rows = normalize(np.sqrt(counts) * (1 + np.log(400 / np.count_nonzero(counts, axis=0))))

    def peer(is_training):
        ridge = Ridge(model.penalty * is_training.sum(), fit_intercept=False)
        estimates = values.mean() + ridge.fit(
            rows[is_training], (values - values.mean())[is_training]
        ).predict(rows)
        return np.where(counts.any(axis=1), estimates, np.nan)

    np.testing.assert_allclose(model.evidence(known.batch).values[:, 1], peer(folds >= 0), atol=2e-3)
    inside = folds % BAG_FOLDS == 1
    np.testing.assert_allclose(out_of_fold.values[inside, 1], peer(~inside)[inside], atol=2e-3)
