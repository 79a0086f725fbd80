"""The formulas behind scales and guesses, against independent versions."""

import numpy as np
import pytest
from scipy import stats
from sklearn.metrics import cohen_kappa_score

from graphfill.columns.neighbours import LEAST_AGREEMENT, neighbours_agree
from graphfill.columns.scales import MOST_SKEWNESS, SMALL_SAMPLE, choose_scale, rank_scale_through


def test_the_rank_scale_gives_normal_scores_of_middle_ranks():
    ordered = np.sort(np.random.default_rng(0).standard_cauchy(200).round())
    scale = rank_scale_through(np.unique(ordered), ordered)
    assert scale.forward(ordered) == pytest.approx(stats.norm.ppf((stats.rankdata(ordered) - 0.5) / 200))
    assert scale.inverse(scale.forward(ordered)) == pytest.approx(ordered)


def test_the_plain_scale_ends_at_the_limit_of_skewness():
    normal = stats.norm.ppf(np.linspace(0.001, 0.999, 500))
    columns = [10 * np.exp(sigma * normal) for sigma in np.linspace(0.5, 1.2, 15)]
    skewed = [stats.skew(column) > MOST_SKEWNESS * 500 / (500 + SMALL_SAMPLE) for column in columns]
    assert [choose_scale(column).name != "plain" for column in columns] == skewed
    assert 3 < sum(skewed) < 12


@pytest.mark.parametrize("copied", [0, 0.07, 0.13, 0.5])
def test_neighbours_agree_from_a_least_kappa(copied):
    rng = np.random.default_rng(0)
    first, second = rng.integers(3, size=(2, 20_000))
    second = np.where(rng.random(20_000) < copied, first, second)
    agree = neighbours_agree(np.concatenate([first, second]), np.arange(40_000).reshape(2, -1))
    assert agree == (cohen_kappa_score(first, second) > LEAST_AGREEMENT) == (copied > 0.1)
