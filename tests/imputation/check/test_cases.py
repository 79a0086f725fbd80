"""What a held-out case is scored by, against SciPy and scikit-learn."""

import numpy as np
import pytest
from scipy import stats
from sklearn.metrics import mean_squared_error

from graphfill.imputation.check import cases
from graphfill.imputation.heads.levels import best_first
from graphfill.imputation.heads.numbers import NumberHead
from graphfill.imputation.learners.spread import CHANCES, ErrorModel
from graphfill.imputation.readings import Guess
from graphfill.imputation.verdicts import COVERAGE


def test_an_interval_leaves_as_much_of_the_errors_below_it_as_above_it():
    noise = stats.gumbel_r()
    errors = ErrorModel(
        features=np.zeros(0, int),
        trees=None,
        table=np.ones((1, 1)),
        cuts=np.zeros(0),
        quantiles=noise.ppf(CHANCES)[None],
        n_rows=1000,
    )
    spreads = np.array([1.0, 4.0])
    guess = Guess(values=np.zeros((2, 1)), certainty=spreads[:, None])
    below, above = cases.interval_offsets(
        NumberHead(stack=None, errors=errors, low=-np.inf, high=np.inf), guess
    )
    low, high = noise.interval(COVERAGE)
    np.testing.assert_allclose(below, low * spreads, rtol=1e-3)
    np.testing.assert_allclose(above, high * spreads, rtol=1e-3)


def test_the_brier_score_is_the_squared_error_of_the_chances():
    rng = np.random.default_rng(0)
    chances = rng.dirichlet(np.ones(4), 50)
    truth = np.eye(4)[rng.integers(4, size=50)]
    guess = best_first(np.arange(4), chances)
    expected = 4 * mean_squared_error(truth, chances)
    assert cases._brier(guess, guess.hits(truth)).mean() + 1 == pytest.approx(expected, rel=1e-5)
