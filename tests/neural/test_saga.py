import numpy as np
import pytest
from scipy.sparse.csgraph import shortest_path
from scipy.special import expit, logit, softmax
from sklearn.preprocessing import normalize

pytest.importorskip("torch")

import torch

from graphfill import Graph, InputError
from graphfill.datasets import planted_graph
from graphfill.masks import cell_mask, protocol_split
from graphfill.metrics import ranking_scores
from graphfill.neural import SAGA
from graphfill.neural.layers import arrays
from graphfill.neural.pairs import Edges
from graphfill.neural.saga import attribute_loss
from graphfill.neural.saga import network as saga_network
from graphfill.neural.saga.training import SagaRun
from graphfill.neural.scaling import Scaling

SMALL = {"hidden_size": 16, "embedding_size": 8, "device": "cpu"}


def elu(x):
    return np.where(x > 0, x, np.expm1(x))


def start(graph, **settings):
    run = SagaRun(SAGA(dropout=0, **SMALL | settings), graph, Scaling.of(graph), np.random.default_rng(0))
    run.layers.find_similar(run.weights, run.rng)
    return run


def dense_saga(graph, smoother, w, *, dca=True, hsr=True, siamese=True):
    """Eqs. 1 to 6, 11 and 12, with n x n matrices."""

    def encode(adjacency, name):
        return elu(adjacency @ elu(adjacency @ graph.attributes @ w[f"{name}1"]) @ w[f"{name}2"])

    def filtered(cosines):
        fifth = np.sort(cosines, axis=1)[:, -5, None]
        return softmax(
            np.where((cosines >= fifth) & (cosines > 0) | np.eye(30, dtype=bool), cosines, -np.inf), axis=1
        )

    z = encode(smoother, "encoder")
    if dca:
        cosines = normalize(z) @ normalize(z).T
        near = np.where(shortest_path(graph.adjacency, unweighted=True) <= 5, cosines, -np.inf)
        z = w["alpha"] * filtered(cosines) @ z + (1 - w["alpha"]) * filtered(near) @ z
    if hsr:
        kept = ~np.outer(~graph.observed, ~graph.observed)
        powers = [np.linalg.matrix_power(smoother, order) * kept for order in (1, 2, 3)]
        paths = np.array([encode(power, "encoder" if siamese else "twin") for power in powers])
        shares = softmax(
            np.einsum("hnd,hd->hn", paths, w["attention1"]) + w["attention_bias"][:, None], axis=0
        )
        z = w["beta"] * z + (1 - w["beta"]) * np.einsum("hn,hnd->nd", shares, paths)
    return z, smoother @ elu(smoother @ z @ w["decoder1"]) @ w["decoder2"] + w["column_means"]


@pytest.mark.parametrize(
    "switches", [{}, {"dca": False}, {"hsr": False}, {"dca": False, "hsr": False}, {"siamese": False}]
)
def test_the_network_equals_the_dense_formulas(small, smoother, switches):
    model = SAGA(epochs=10, learning_rate=0.02, **SMALL | switches).fit(small)
    weights = model._state()["weights"]
    assert (weights["alpha"] != 0.5) == model.dca
    assert (weights["beta"] != 0.5) == model.hsr
    embedding, output = dense_saga(small, smoother, weights, **switches)
    np.testing.assert_allclose(model.embedding_, embedding, atol=1e-5)
    missing = ~small.observed
    np.testing.assert_allclose(model.transform(small)[missing], output.clip(0, 1)[missing], atol=0.0011)


def assert_same_gradients(ours, plain, *shapes):
    results = []
    for function in (ours, plain):
        rng = np.random.default_rng(0)
        leaves = [torch.tensor(rng.normal(size=x), dtype=torch.float32, requires_grad=True) for x in shapes]
        value = function(*leaves)
        (3 * value).sin().sum().backward()
        results.append([value.detach(), *(leaf.grad for leaf in leaves)])
    torch.testing.assert_close(*results, atol=1e-4, rtol=1e-3)


def test_the_attention_s_gradient_is_autograd_s():
    def plain(paths, vectors, bias):
        shares = torch.softmax(torch.einsum("hnd,hd->hn", paths, vectors) + bias[:, None], dim=0)
        return torch.einsum("hn,hnd->nd", shares, paths)

    def ours(paths, vectors, bias):
        return saga_network.attend(list(paths), {"attention1": vectors, "attention_bias": bias})

    assert_same_gradients(ours, plain, (3, 7, 4), (3, 4), (3,))


def test_the_structure_loss_s_gradient_is_autograd_s_even_with_repeated_pairs():
    pairs, linked = np.array([[0, 0, 1, 3, 3, 2], [1, 1, 2, 4, 4, 4]]), np.arange(6) < 3
    weights = np.linspace(0.1, 0.3, 6)

    def plain(z):
        chances = torch.sigmoid((z @ z.T)[tuple(pairs)])
        return -(
            torch.tensor(weights).float() * torch.where(torch.tensor(linked), chances, 1 - chances).log()
        ).sum()

    assert_same_gradients(lambda z: saga_network.structure_loss(z, pairs, linked, weights), plain, (5, 3))


@pytest.mark.parametrize("order", [1, 2, 4])
def test_a_masked_power_s_gradient_is_the_dense_one(small, smoother, order):
    power = np.linalg.matrix_power(smoother, order) * ~np.outer(~small.observed, ~small.observed)
    layers = start(small).layers
    assert_same_gradients(
        lambda x: layers._masked_powers(x, order), lambda x: torch.tensor(power).float() @ x, (30, 2)
    )


def test_the_cross_entropy_s_gradient_is_autograd_s(small, monkeypatch):
    monkeypatch.setattr(attribute_loss, "CHUNK_CELLS", 40)
    graph = small.hide(cell_mask((30, 9)))
    run, known = start(graph, cross_entropy=True), torch.tensor(graph.observed)
    ones = torch.tensor(graph.attributes).float()
    weight = (known.sum() - ones.sum()) / ones.sum()

    def plain(hidden, layer):
        logits = hidden @ layer + run.weights["column_means"] + weight.log()
        return torch.nn.functional.binary_cross_entropy_with_logits(
            logits[known], ones[known], pos_weight=weight
        )

    assert_same_gradients(
        lambda hidden, layer: run.error(hidden, run.weights | {"decoder2": layer}), plain, (30, 16), (16, 9)
    )


@pytest.mark.parametrize("balanced", [False, True])
def test_the_sampled_structure_loss_estimates_the_sum_over_all_pairs(small, monkeypatch, balanced):
    monkeypatch.setattr(saga_network, "EDGES_PER_NODE", 1)
    rng, missing = np.random.default_rng(0), ~small.observed
    z = rng.normal(scale=0.6, size=(30, 4))
    linked, others = small.adjacency.toarray() > 0, ~np.eye(30, dtype=bool)
    losses = -np.log(np.where(linked, expit(z @ z.T), expit(-z @ z.T))) * np.where(
        np.outer(missing, missing), 5, 1
    )
    expected = (
        (losses[linked].mean() + losses[~linked & others].mean()) / 2 if balanced else losses[others].mean()
    )
    samples = (
        saga_network.structure_sample(Edges(small.adjacency), missing, 5, balanced, rng) for _ in range(400)
    )
    estimates = [saga_network.structure_loss(torch.tensor(z).float(), *sample).item() for sample in samples]
    assert np.mean(estimates) == pytest.approx(expected, rel=0.025)


@pytest.mark.parametrize("per_cell", [False, True])
def test_the_attribute_loss_and_its_gradient_use_known_cells_only(small, monkeypatch, per_cell):
    monkeypatch.setattr(attribute_loss, "CHUNK_CELLS", 40)
    graph = small.hide(cell_mask((30, 9))) if per_cell else small
    run, known = start(graph), np.broadcast_to(graph.observed.reshape(30, -1), (30, 9))
    hidden = torch.tensor(
        np.random.default_rng(0).normal(size=(30, 16)), requires_grad=True, dtype=torch.float32
    )
    loss = run.error(hidden, run.weights)
    loss.backward()
    means, layer = graph.attributes.sum(axis=0) / known.sum(axis=0), arrays(run.weights)["decoder2"]
    residuals = (hidden.detach().numpy() @ layer + means - graph.attributes) * known
    variation = ((graph.attributes - means)[known] ** 2).sum()
    assert loss.item() == pytest.approx((residuals**2).sum() / variation, rel=1e-4)
    np.testing.assert_allclose(hidden.grad, 2 * residuals @ layer.T / variation, atol=1e-5)


@pytest.mark.parametrize("per_cell", [False, True])
def test_cross_entropy_weighs_ones_and_zeros_alike(small, monkeypatch, per_cell):
    monkeypatch.setattr(attribute_loss, "CHUNK_CELLS", 40)
    graph = small.hide(cell_mask((30, 9))) if per_cell else small
    run, known = start(graph, cross_entropy=True), np.broadcast_to(graph.observed.reshape(30, -1), (30, 9))
    hidden, ones = np.random.default_rng(0).normal(size=(30, 16)), graph.attributes == 1
    weight = (known & ~ones).sum() / ones.sum()
    base = logit((ones.sum(axis=0) + 0.5) / (known.sum(axis=0) + 1))
    chances = expit(hidden @ arrays(run.weights)["decoder2"] + base + np.log(weight))
    expected = -np.where(ones, weight * np.log(chances), np.log(1 - chances))[known].mean()
    assert run.error(torch.tensor(hidden).float(), run.weights).item() == pytest.approx(expected, rel=1e-4)


def test_cross_entropy_fills_with_chances_and_refuses_other_numbers():
    graph = planted_graph(300, 3, n_columns=16, signal=1).graph
    words = Graph(graph.adjacency, graph.attributes > 1, graph.observed)
    model = SAGA(cross_entropy=True, epochs=100, learning_rate=0.02, **SMALL)
    fills = model.fit_transform(words)[~graph.observed]
    assert fills.mean() == pytest.approx(words.attributes[graph.observed].mean(), abs=0.04)
    with pytest.raises(InputError, match="zeros and ones"):
        model.fit(graph)


def test_the_total_loss_weights_the_attribute_error(small):
    one, three = start(small, attribute_weight=1), start(small, attribute_weight=3)
    error = one.error(one.layers.decode(one.layers.encode(one.weights).fused, one.weights), one.weights)
    assert (three.loss(0) - one.loss(0)).item() == pytest.approx(2 * error.item(), rel=1e-4)


def test_held_out_rows_are_neither_input_nor_target():
    graph = planted_graph(300, 3, n_columns=4).graph
    run = start(graph)
    held_out = run.watched_error._nodes.numpy()
    assert len(held_out) == 12
    assert graph.observed[held_out].all()
    assert run.layers.attributes.matrix[held_out].nnz == 0
    assert not set(held_out) & set(run.error._nodes.tolist())


def test_training_stops_on_noise_and_keeps_the_best_weights():
    graph = planted_graph(300, 3, n_columns=16, signal=0).graph
    model = SAGA(patience=20, learning_rate=0.02, **SMALL).fit(graph)
    assert model.converged_
    assert model.n_epochs_ == model.best_epoch_ + 20 < 200
    shorter = SAGA(epochs=model.best_epoch_, learning_rate=0.02, **SMALL).fit(graph)
    np.testing.assert_array_equal(shorter.embedding_, model.embedding_)
    assert not shorter.converged_


def test_without_held_out_rows_training_stops_on_a_plateau(small):
    model = SAGA(validation_fraction=0, patience=10, learning_rate=0, **SMALL).fit(small)
    assert (model.n_epochs_, model.converged_) == (20, True)


@pytest.mark.parametrize("per_cell", [False, True])
def test_fills_come_back_in_the_columns_own_units(per_cell):
    whole = planted_graph(200, 2, n_columns=3, signal=3, inside=0.95, missing=0).graph
    values = whole.attributes * [1e-6, 1, 1e6] + [0, -500, 1e12]
    known = cell_mask(values.shape) if per_cell else np.repeat(protocol_split(200).observed[:, None], 3, 1)
    filled = SAGA(epochs=60, learning_rate=0.01, **SMALL).fit_transform(Graph(whole.adjacency, values, known))
    np.testing.assert_array_equal(filled[known], values[known])
    assert (((filled - values) / values.std(axis=0))[~known] ** 2).mean() < 0.75


def test_scores_stay_in_the_unit_interval_and_keep_their_order(small):
    scores = Scaling.of(small).invert(np.tile(np.linspace(-0.5, 1.2, 500)[:, None], 9)).astype(np.float32)
    assert 0 <= scores.min() < scores.max() <= 1
    assert (np.diff(scores[:450], axis=0) > 0).all()
    assert (np.diff(scores, axis=0) >= 0).all()


def test_a_short_run_beats_the_column_means_on_cora(real_graph):
    graph, _ = real_graph("cora")
    split = protocol_split(graph.n_nodes)
    filled = SAGA(epochs=60, learning_rate=0.01, hidden_size=48, device="cpu").fit_transform(
        graph.hide(split.observed)
    )
    assert ranking_scores(graph.attributes[split.test], filled[split.test])["Recall@10"] > 0.15
