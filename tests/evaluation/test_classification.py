import numpy as np
import pytest
from scipy import sparse

pytest.importorskip("torch")

from graphfill.evaluation.papers import classification


def test_each_half_is_scored_at_the_epoch_that_the_other_chose():
    hits = np.array([[1, 10], [2, 20], [3, 30]])
    losses = np.array([[0.1, 0.9], [0.5, 0.5], [0.9, 0.1]])
    assert classification.cross_chosen_hits(hits, losses) == 3 + 10


def test_epochs_after_a_stall_cannot_be_chosen(monkeypatch):
    monkeypatch.setattr(classification, "GCN_PATIENCE", 2)
    assert classification.chosen_epoch(np.array([5.0, 6, 4, 5, 4, 1])) == 2


def test_on_random_labels_only_the_published_way_gains_from_choosing_an_epoch(monkeypatch):
    monkeypatch.setattr(classification, "GCN_EPOCHS", 40)
    rng = np.random.default_rng(0)
    attributes, labels = rng.normal(size=(300, 40)), rng.permutation(300) % 2
    scores = classification.classification_scores(
        sparse.csr_array((300, 300), dtype=np.float32), attributes, labels
    )
    assert scores["leak-free"] < 0.53
    assert scores["best epoch"] > scores["leak-free"] + 0.04
