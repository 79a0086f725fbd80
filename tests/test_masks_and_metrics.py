"""The protocol's masks and metrics, against its check values and cases worked by hand."""

from itertools import permutations

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from sklearn.metrics import f1_score

from graphfill import InputError
from graphfill.masks import cell_mask, protocol_split
from graphfill.metrics import calibration_error, clustering_scores, matched_labels, ranking_scores


@given(st.integers(1, 5000), st.integers(0, 100))
def test_the_split_is_the_papers(n_nodes, seed):
    order = np.random.RandomState(seed).permutation(n_nodes)
    expected = np.split(order, [int(0.4 * n_nodes), int(0.5 * n_nodes)])
    for mask, nodes in zip(protocol_split(n_nodes, seed), expected, strict=True):
        assert set(np.flatnonzero(mask)) == set(nodes)


def test_the_split_of_cora_begins_as_in_the_authors_releases():
    first = protocol_split(2708, 72, missing=1 - 3.5 / 2708).observed
    assert set(np.flatnonzero(first)) == {2268, 2359, 1860}


def test_other_missing_shares():
    assert [protocol_split(100, missing=share).observed.sum() for share in (0, 0.1, 0.9, 1)] == [
        100,
        90,
        10,
        0,
    ]
    assert cell_mask((300, 100), missing=0.3).mean() == pytest.approx(0.7, abs=0.01)
    with pytest.raises(InputError, match="between 0 and 1"):
        protocol_split(100, missing=60)


def test_column_means_give_the_check_values_on_cora(real_graph):
    attributes = real_graph("cora")[0].attributes
    observed, _, test = protocol_split(2708, 72)
    scores = ranking_scores(attributes[test], np.tile(attributes[observed].mean(axis=0), (test.sum(), 1)))
    assert (scores["Recall@10"], scores["NDCG@50"]) == pytest.approx((0.1237, 0.2612), abs=6e-5)


def test_ranking_divides_by_all_true_attributes_and_skips_empty_rows():
    truth = np.array([[1, 0, 1, 1], [0, 0, 0, 0]])
    scores = ranking_scores(truth, np.array([[0.8, 0.9, 0.1, 0.2], [1, 2, 3, 4]]), cutoffs=[2])
    second = 1 / np.log2(3)
    assert scores == pytest.approx({"Recall@2": 1 / 3, "NDCG@2": second / (1 + second + 1 / 2)})


@given(st.integers(0, 10_000))
def test_accuracy_is_the_best_of_all_renamings(seed):
    rng = np.random.default_rng(seed)
    truth = np.arange(60) % 4
    labels = rng.permutation(4)[np.where(rng.random(60) < 0.6, truth, rng.integers(4, size=60))]
    best = max(np.mean(np.array(names)[labels] == truth) for names in permutations(range(4)))
    scores, matched = clustering_scores(truth, labels), matched_labels(truth, labels)
    assert scores["ACC"] == pytest.approx(best) == np.mean(matched == truth)
    assert scores["F1"] == pytest.approx(f1_score(truth, matched, average="macro"))


def test_a_class_without_a_cluster_scores_zero():
    assert clustering_scores([0, 0, 0, 1], [5, 5, 5, 5])["F1"] == pytest.approx(6 / 7 / 2)


def test_calibration_error_weighs_each_bin_by_its_size():
    confidence, correct = np.array([0.95, 0.95, 0.55, 0.55, 0.55, 0.55]), np.array([1, 0, 1, 1, 1, 0])
    assert calibration_error(confidence, correct) == pytest.approx(0.45 / 3 + 0.2 * 2 / 3)
