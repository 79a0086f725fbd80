import numpy as np
import pytest
from scipy.spatial.distance import cdist
from scipy.special import expit
from sklearn.preprocessing import normalize

pytest.importorskip("torch")

import torch

from graphfill import Graph
from graphfill.datasets import planted_graph
from graphfill.masks import protocol_split
from graphfill.metrics import clustering_scores
from graphfill.neural import AMGC
from graphfill.neural.amgc import network as amgc_network
from graphfill.neural.amgc.training import AmgcRun
from graphfill.neural.layers import arrays
from graphfill.neural.scaling import Scaling

SMALL = {"hidden_size": 16, "embedding_size": 8, "decoder_size": 4, "device": "cpu"}


def elu(x):
    return np.where(x > 0, x, np.expm1(x))


def start(graph, **settings):
    model = AMGC(n_clusters=3, dropout=0, **SMALL | settings)
    return AmgcRun(model, graph, Scaling.of(graph), np.random.default_rng(0), 100)


@pytest.mark.parametrize(("fill", "steps"), [("zeros", 0), ("smoothing", 8), ("propagation", 8)])
def test_the_encoder_is_a_gcn_on_the_filled_attributes(small, smoother, fill, steps):
    run = start(small, initial_fill=fill)
    weights, filled = arrays(run.target), small.attributes.copy()
    for _ in range(steps):
        changed = ~small.observed | (fill == "smoothing")
        filled[changed] = (smoother @ filled)[changed]
    expected = elu(smoother @ elu(smoother @ filled @ weights["encoder1"]) @ weights["encoder2"])
    np.testing.assert_allclose(run.encoder.whole_graph(run.target), expected, atol=1e-5)


def test_the_online_encoder_sees_only_the_edges_that_are_not_hidden():
    graph = planted_graph(100, 3, n_columns=4).graph
    run = start(graph, initial_fill="zeros")
    z, hidden = run._masked_view()
    assert hidden.shape[1] / graph.n_edges == pytest.approx(0.7, abs=0.05)
    remaining = graph.adjacency.toarray()
    remaining[hidden[0], hidden[1]] = remaining[hidden[1], hidden[0]] = 0
    other = start(Graph(remaining, graph.attributes, graph.observed), initial_fill="zeros")
    torch.testing.assert_close(z, other.encoder.whole_graph(run.online))


def test_missing_nodes_gather_their_nearest_in_the_same_cluster():
    rng = np.random.default_rng(0)
    z, labels, missing = (
        rng.normal(size=(20, 4)),
        np.array([0] * 9 + [1] * 8 + [3, 3, 4]),
        np.arange(20) % 3 > 0,
    )
    expected, distances = z.copy(), cdist(z, z)
    for node in np.flatnonzero(missing):
        mates = [other for other in np.argsort(distances[node])[1:] if labels[other] == labels[node]]
        expected[node] += z[mates[:2]].mean(axis=0) if mates else 0
    imputed = amgc_network.cluster_oriented_imputation(torch.tensor(z).float(), labels, missing, 2, rng)
    np.testing.assert_allclose(imputed, expected, atol=1e-5)


@pytest.mark.parametrize("weighted", [False, True])
def test_centres_are_unit_length_sums_of_their_members(small, weighted):
    run = start(small, posterior_weights=weighted)
    run.cluster()
    z = run.encoder.whole_graph(run.target).numpy()
    weights = run.centres.probabilities(normalize(z)).max(axis=1) if weighted else np.ones(30)
    sums = [weights[run.labels == cluster] @ z[run.labels == cluster] for cluster in range(3)]
    np.testing.assert_allclose(run.target_centres, normalize(sums), atol=1e-5)


def test_reclustering_keeps_each_cluster_in_its_row(small):
    run = start(small)
    run.cluster()
    members = run._reclustered(run.encoder.whole_graph(run.target))
    np.testing.assert_array_equal(members.toarray(), run.members.toarray())


def test_the_dual_loss_pulls_own_centres_and_pushes_rivals():
    target, online = torch.eye(3), torch.tensor([[1, 0, 0], [0.6, 0.8, 0], [0, 0.28, 0.96]])
    loss = amgc_network.dual_non_contrastive_loss(target, online, np.array([1, 2, 0]))
    assert loss.item() == pytest.approx((0.6 + 0.28 + 0) / 3 - (1 + 0.8 + 0.96) / 3)
    rng = np.random.default_rng(0)
    assert {int(amgc_network.random_rivals(4, rng)[1]) for _ in range(50)} == {0, 2, 3}


def test_the_edge_loss_is_the_decoder_s_cross_entropy(small):
    rng, online = np.random.default_rng(0), start(small).online
    online["decoder_bias1"] += 0.1
    online["decoder_bias2"] -= 0.3
    z, weights = rng.normal(size=(30, 8)), arrays(online)
    scores = expit(np.maximum((z[:, None] * z) @ weights["decoder1"] + 0.1, 0) @ weights["decoder2"] - 0.3)
    edges, non_edges = rng.integers(30, size=(2, 11)), rng.integers(30, size=(2, 7))
    expected = -np.log(scores[tuple(edges)]).mean() - np.log(1 - scores[tuple(non_edges)]).mean()
    loss = amgc_network.edge_loss(torch.tensor(z).float(), online, edges, non_edges)
    assert loss.item() == pytest.approx(expected, rel=1e-5)


def test_the_momentum_encoder_follows_the_online_one():
    target = {"weight": torch.tensor([1.0])}
    amgc_network.follow(target, {"weight": torch.tensor([3.0])}, 0.9)
    assert target["weight"].item() == pytest.approx(0.9 * 1 + 0.1 * 3)


def test_every_switch_changes_training_and_learns_what_an_untrained_encoder_misses():
    graph, truth = planted_graph(300, 3, inside=0.7, degree=12, n_columns=64, signal=0.15)
    settings = SMALL | {"n_clusters": 3, "epochs": 100, "momentum": 0.5, "learning_rate": 0.02}
    # Eight steps of smoothing would solve this graph before any training.
    settings["initial_fill"] = "zeros"
    curves = set()
    switches = [
        {},
        {"initial_fill": "smoothing", "smoothing_steps": 1},
        {"initial_fill": "propagation"},
        {"pretrain_epochs": 3},
        {"cluster_every": 1},
        {"recluster": True},
        {"posterior_weights": True},
        {"cluster_loss": False},
        {"cluster_imputation": False},
        {"cluster_loss": False, "cluster_imputation": False},
    ]
    for switch in switches:
        model = AMGC(**settings | switch).fit(graph)
        untrained = AMGC(**settings | switch | {"epochs": 1, "learning_rate": 0}).fit(graph)
        before, after = (clustering_scores(truth, x.labels_)["ACC"] for x in (untrained, model))
        assert after > max(before + 0.05, 0.8), switch
        curves.add(model.loss_curve_.tobytes())
    assert len(curves) == len(switches)


def test_results_are_ordered_and_consistent():
    model = AMGC(n_clusters=4, epochs=2, **SMALL).fit(planted_graph(150, 3).graph)
    assert (np.diff(np.bincount(model.labels_)) <= 0).all()
    np.testing.assert_allclose(model.probabilities_.sum(axis=1), 1)
    np.testing.assert_allclose(np.linalg.norm(model.embedding_, axis=1), 1, atol=1e-5)
    assert not model.converged_
    assert "Not converged" in model.summary()


def test_training_improves_on_the_untrained_encoder_on_cora(real_graph):
    graph, truth = real_graph("cora")
    graph = graph.hide(protocol_split(graph.n_nodes).observed)
    settings = {"n_clusters": 7, "hidden_size": 64, "embedding_size": 32, "momentum": 0.9, "device": "cpu"}
    before, after = (
        clustering_scores(truth, AMGC(epochs=n, learning_rate=0.005, **settings).fit_predict(graph))
        for n in (1, 200)
    )
    assert after["NMI"] > before["NMI"] + 0.08
