"""Corrections and scores on made-up cases, against known distributions and scikit-learn."""

import dataclasses

import numpy as np
import pandas as pd
import pytest
from scipy.special import expit, logit
from sklearn.metrics import accuracy_score, r2_score, roc_auc_score

from graphfill import Graph
from graphfill.imputation.check.calibration import Calibration, Support, corrected
from graphfill.imputation.check.cases import Cases
from graphfill.imputation.check.scorecard import TOP_SHARE, Policy, score_cases
from graphfill.imputation.readings import Guess, Reading

NORMAL_END = 1.645
"""That of the standard normal distribution's central 90%."""
COMPLETE = Policy(complete=True, min_confidence=None)
ONE_GAP = np.zeros(1, int)


@pytest.fixture(scope="module")
def fields():
    table = pd.DataFrame({"height": np.linspace(-3.01, 3.01, 40), "churned": ["no"] * 30 + ["yes"] * 10})
    return {field.name: field for field in Graph.from_table(table).encoding.fields}


def cases_of(actual, **given):
    """Independent cases of the first kind, all of which show a gain."""
    n_cases = len(actual)
    columns = {field.name: np.zeros(n_cases) for field in dataclasses.fields(Cases)}
    columns |= {"units": np.arange(n_cases), "weights": np.ones(n_cases), "kinds": np.zeros(n_cases, int)}
    columns |= {"is_exact": np.zeros(n_cases, bool), "is_refused": np.zeros(n_cases, bool)}
    return Cases(**columns | {"actual": actual, "gains": np.ones(n_cases)} | given)


def number_cases(actual, estimates, **given):
    """Their intervals are right for errors from the standard normal distribution."""
    ends = np.full(len(actual), NORMAL_END)
    return cases_of(actual, written=estimates, estimates=estimates, below=-ends, above=ends, **given)


def level_cases(actual, chances, **given):
    """Two levels, of which the second has these `chances`."""
    written = (chances > 0.5).astype(float)
    return cases_of(
        actual.astype(float),
        written=written,
        confidence=np.maximum(chances, 1 - chances),
        right=(written == actual).astype(float),
        typical_right=1.0 - actual,
        **given,
    )


def verdict_of(cases, field, gap_kinds=ONE_GAP):
    reading = Reading.usual(field)
    card, _ = score_cases(cases, Calibration.fit(cases, reading), gap_kinds, field, reading)
    return card.findings(field.name, COMPLETE)["verdicts"][0]


@pytest.mark.parametrize("spread", [0.5, 1, 3])
def test_intervals_are_stretched_by_as_much_as_the_errors_are_wider(fields, spread):
    cases = number_cases(np.random.default_rng(0).normal(0, spread, 4000), np.zeros(4000))
    reading = Reading.usual(fields["height"])
    unit_guess = Guess(values=np.zeros((1, 1)), certainty=np.ones((1, 1)))
    guess = corrected(unit_guess, reading, Calibration.fit(cases, reading), np.zeros(1, int))
    assert guess.certainty.item() == pytest.approx(spread, rel=0.04)
    assert verdict_of(cases, fields["height"])["coverage"] == pytest.approx(0.9, abs=0.01)


def test_stretched_intervals_cover_new_errors_even_from_few_cases(fields):
    rng = np.random.default_rng(0)
    reading = Reading.usual(fields["height"])
    new_errors = np.abs(rng.normal(0, 5, 5000))
    coverages = []
    for _ in range(150):
        calibration = Calibration.fit(number_cases(rng.normal(0, 5, 20), np.zeros(20)), reading)
        coverages.append(np.mean(new_errors <= NORMAL_END * np.exp(calibration.corrections[0])))
    assert np.mean(coverages) == pytest.approx(0.9, abs=0.025)


@pytest.mark.parametrize("shift", [-1.5, 0, 1])
def test_the_odds_are_shifted_by_as_much_as_the_stated_ones_are_off(fields, shift):
    rng = np.random.default_rng(0)
    stated = rng.uniform(0.55, 0.95, 8000)
    cases = level_cases(rng.random(8000) < expit(logit(stated) + shift), stated)
    calibration = Calibration.fit(cases, Reading.usual(fields["churned"]))
    assert calibration.corrections[0] == pytest.approx(shift, abs=0.08)


def test_the_other_levels_share_what_a_corrected_best_one_leaves():
    guess = Guess(values=np.array([[2.0, 0, 1]]), certainty=np.array([[0.8, 0.15, 0.05]]))
    calibration = Calibration.without_cases()
    calibration.corrections[0] = np.log(0.5)
    halved_odds = corrected(guess, Reading("category", np.arange(3)), calibration, np.zeros(1, int))
    np.testing.assert_allclose(halved_odds.certainty, [[2 / 3, 1 / 4, 1 / 12]], rtol=1e-5)


@pytest.mark.parametrize(
    ("gains", "n_units", "support"),
    [
        (np.linspace(0, 1, 200), 200, Support.SKILL),
        (np.linspace(-1, 1, 200), 200, Support.NO_SKILL),
        (np.linspace(0, 1, 200), 4, Support.NO_CASES),
    ],
)
def test_skill_needs_a_gain_and_enough_independent_cases(fields, gains, n_units, support):
    cases = number_cases(gains, np.zeros(200), gains=gains, units=np.arange(200) % n_units)
    assert Calibration.fit(cases, Reading.usual(fields["height"])).support[0] == support


def test_the_score_of_numbers_is_scikit_learns_weighted_r2(fields):
    rng = np.random.default_rng(0)
    estimates = rng.normal(size=300)
    actual = 0.5 + estimates + rng.normal(0, 0.7, 300)
    weights = rng.uniform(0.2, 3, 300)
    verdict = verdict_of(number_cases(actual, estimates, weights=weights), fields["height"])
    assert verdict["score"] == pytest.approx(r2_score(actual, estimates, sample_weight=weights))
    assert verdict["baseline"] == pytest.approx(r2_score(actual, np.zeros(300), sample_weight=weights))


def test_each_kind_of_case_counts_by_its_share_of_the_gaps(fields):
    is_hard = np.arange(300) < 50
    actual = np.arange(300) % 2
    chances = np.where((actual == 1) != is_hard, 0.9, 0.1)
    cases = level_cases(actual, chances, kinds=is_hard.astype(int))
    assert verdict_of(cases, fields["churned"], np.array([0, 1, 1, 1]))["score"] == pytest.approx(1 / 4)


def test_a_rare_labels_accuracy_auc_and_lift(fields):
    rng = np.random.default_rng(0)
    chances = expit(rng.normal(-3, 1.5, 2000))
    actual = rng.random(2000) < chances
    weights = rng.integers(1, 4, 2000)
    verdict = verdict_of(level_cases(actual, chances, weights=weights.astype(float)), fields["churned"])

    ranked = np.repeat(actual, weights)[np.argsort(-np.repeat(chances, weights))]
    assert verdict["score"] == pytest.approx(accuracy_score(actual, chances > 0.5, sample_weight=weights))
    assert verdict["auc"] == pytest.approx(roc_auc_score(actual, chances, sample_weight=weights), abs=1e-3)
    lift = ranked[: int(TOP_SHARE * len(ranked))].mean() / ranked.mean()
    assert verdict["lift"] == pytest.approx(lift, rel=0.03)
