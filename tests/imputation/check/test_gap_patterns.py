"""Runs of gaps, the overlap tree and the imitated masks, against simulation and SciPy."""

import itertools

import numpy as np
import pytest
from scipy import stats

from graphfill.imputation import gap_masks
from graphfill.imputation.check import overlap, runs
from graphfill.imputation.check.tallies import GapTally
from graphfill.imputation.features.feature import Batch, Feature, Role


def batch_of(values, role=Role.NUMBER):
    columns = np.asarray(values, np.float32).reshape(len(values), -1)
    return Batch([Feature(f"x{x}", f"x{x}", role, distance=0) for x in range(columns.shape[1])], columns)


def tally_of(values, is_gap, role=Role.NUMBER):
    known = batch_of(values[~is_gap], role)
    return GapTally.of(known.features[0], known, batch_of(values[is_gap], role))


def run_sizes(tally):
    """The gaps in each stretch of values, or at each level, without a known row."""
    if not tally.is_ordered:
        return tally.n_gaps[tally.n_known == 0]
    stretches = itertools.groupby(zip(tally.n_known, tally.n_gaps, strict=True), lambda pair: pair[0] == 0)
    return np.array([sum(n_gaps for _, n_gaps in pairs) for is_blank, pairs in stretches if is_blank])


@pytest.mark.parametrize("role", [Role.NUMBER, Role.CATEGORY])
def test_the_expected_runs_are_those_of_gaps_that_fall_at_random(role):
    rng = np.random.default_rng(0)
    values = rng.integers(150, size=400)
    is_gap = np.arange(400) < 200
    sizes = np.concatenate([run_sizes(tally_of(values, rng.permutation(is_gap), role)) for _ in range(400)])
    for least in (2, 4):
        expected = runs._expected_runs(tally_of(values, is_gap, role), least)
        assert expected == pytest.approx(np.sum(sizes >= least) / 400, rel=0.08)


def test_random_gaps_lie_apart_along_nothing():
    rng = np.random.default_rng(0)
    for _ in range(50):
        is_gap = rng.random(500) < rng.uniform(0.05, 0.8)
        tallies = [
            tally_of(rng.normal(size=500), is_gap),
            tally_of(rng.integers(100, size=500), is_gap, Role.CATEGORY),
        ]
        assert runs.find_apartness(tallies, is_gap.sum(), 1.0, rng) is None


def test_the_newest_known_rows_stand_for_gaps_that_are_newer_still():
    days = np.arange(1000)
    apartness = runs.find_apartness(
        [tally_of(days, days >= 750, Role.DATE)], 250, 1.0, np.random.default_rng(0)
    )
    np.testing.assert_array_equal(apartness.beyond.holds(batch_of(days)), days >= 750)
    np.testing.assert_array_equal(apartness.at_edge.holds(batch_of(days[:750])), days[:750] >= 500)


def test_whole_groups_of_gaps_make_whole_groups_the_units():
    rng = np.random.default_rng(0)
    groups = np.arange(600) % 60
    is_gap = groups < 15
    apartness = runs.find_apartness([tally_of(groups, is_gap, Role.CATEGORY)], is_gap.sum(), 1.0, rng)
    units, _ = runs.units_of(apartness, groups[~is_gap].astype(np.float32), rng)
    assert len(set(units)) == len(set(zip(units, groups[~is_gap], strict=True))) == 45


def g_statistic(is_left, is_gap):
    table = stats.contingency.crosstab(is_left, is_gap).count
    return stats.chi2_contingency(table, correction=False, lambda_="log-likelihood").statistic


def test_the_tree_splits_where_the_g_test_is_greatest_if_that_is_enough(monkeypatch):
    rng = np.random.default_rng(0)
    values = rng.integers(12, size=(400, 2))
    is_gap = rng.random(400) < np.where(values[:, 1] > 6, 0.5, 0.2)
    sides = [values[:, column] <= cut for column in range(2) for cut in range(11)]
    best = max(sides, key=lambda is_left: g_statistic(is_left, is_gap))
    known = batch_of(values[~is_gap])
    gaps = batch_of(values[is_gap])

    monkeypatch.setattr(overlap, "LEAST_DEVIANCE", g_statistic(best, is_gap) - 0.01)
    left, right = overlap.find_leaves(known, gaps)
    np.testing.assert_array_equal(left.conditions[0].holds(batch_of(values)), best)
    assert (right.n_known, right.n_gaps) == (np.sum(~best & ~is_gap), np.sum(~best & is_gap))
    monkeypatch.setattr(overlap, "LEAST_DEVIANCE", g_statistic(best, is_gap) + 0.01)
    assert len(overlap.find_leaves(known, gaps)) == 1


def test_the_weights_give_the_known_rows_the_gaps_mix():
    rng = np.random.default_rng(0)
    levels = rng.integers(4, size=3000)
    is_gap = rng.random(3000) < np.array([0.1, 0.6, 0.1, 0.6])[levels]
    known = batch_of(levels[~is_gap], Role.CATEGORY)
    weights = overlap.gap_weights(overlap.find_leaves(known, batch_of(levels[is_gap], Role.CATEGORY)), known)
    odd_share = np.average(levels[~is_gap] % 2, weights=weights)
    assert odd_share == pytest.approx(np.mean(levels[is_gap] % 2), abs=0.005)


def test_a_corner_without_known_rows_is_excluded():
    rng = np.random.default_rng(0)
    values = rng.integers(10, size=(2000, 2))
    is_corner = (values >= 7).all(axis=1)
    is_gap = is_corner | (rng.random(2000) < 0.1)
    known = batch_of(values[~is_gap])
    (exclusion,) = overlap.without_overlap(overlap.find_leaves(known, batch_of(values[is_gap])), known)
    np.testing.assert_array_equal(exclusion.holds(batch_of(values)), is_corner)


def test_known_rows_come_to_lack_features_as_often_as_the_gaps_and_together():
    rng = np.random.default_rng(0)
    known = rng.random((5000, 3)) < [0.3, 0, 0.2]
    gaps = rng.random((5000, 1)) < [0.7, 0.7, 0.2]
    lost = gap_masks.imitated_gaps(known, gaps, rng)
    np.testing.assert_allclose((known | lost).mean(axis=0), [0.7, 0.7, 0.2], atol=0.025)
    assert lost[lost[:, 0], 1].all()
    assert not lost[:, 2].any()
