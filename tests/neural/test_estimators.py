"""What AMGC and SAGA both promise."""

import numpy as np
import pandas as pd
import pytest
from scipy import sparse
from sklearn.base import clone

import graphfill
from graphfill import Graph, InputError, errors
from graphfill.datasets import planted_graph
from graphfill.masks import cell_mask
from graphfill.neural import AMGC, SAGA
from graphfill.utils import memory

PATH = np.eye(6, k=1)
VALUES = np.arange(12.0).reshape(6, 2)
AWKWARD = {
    "no edges": Graph(np.zeros((6, 6)), VALUES, np.arange(6) < 3),
    "complete": Graph(1 - np.eye(6), VALUES, np.arange(6) < 3),
    "one known row": Graph(PATH, VALUES, np.arange(6) == 0),
    "nothing missing": Graph(PATH, VALUES),
    "constant": Graph(PATH, np.full((6, 1), 7.0), np.arange(6) < 3),
    "all zero": Graph(PATH, sparse.csr_array((6, 2)), np.arange(6) < 3),
    "an unknown column": Graph(PATH, VALUES, np.tile([True, False], (6, 1))),
    "one node": Graph([[0]], [[1.0]]),
}


def apply(model, graph):
    return model.predict_proba(graph) if isinstance(model, AMGC) else model.transform(graph)


def result(model, graph):
    return apply(model.fit(graph), graph)


@pytest.mark.parametrize("name", AWKWARD)
def test_awkward_graphs_give_finite_results(quick, name):
    graph = AWKWARD[name]
    for n_clusters in {1, min(2, graph.n_nodes), graph.n_nodes}:
        model = quick(n_clusters)
        assert np.isfinite(result(model, graph)).all()
        assert np.isfinite(model.embedding_).all()


def test_empty_clusters_are_survived_by_the_paper_s_own_variants():
    pytest.importorskip("torch")
    model = AMGC(n_clusters=5, epochs=3, cluster_every=1, recluster=True, posterior_weights=True)
    assert len(set(model.fit_predict(AWKWARD["no edges"]))) < 5
    assert np.isfinite(model.loss_curve_).all()


def test_the_seed_fixes_the_result(quick, small):
    first = result(quick(), small)
    np.testing.assert_array_equal(result(clone(quick()), small), first)
    assert not np.array_equal(result(quick(random_state=1), small), first)


@pytest.mark.parametrize("per_cell", [False, True])
@pytest.mark.parametrize("form", [np.asarray, sparse.csr_array])
def test_neither_values_under_the_mask_nor_sparsity_matter(quick, small, per_cell, form):
    known = cell_mask((30, 9)) if per_cell else np.repeat(small.observed[:, None], 9, axis=1)
    spoiled = Graph(small.adjacency, form(np.where(known, small.attributes, 1e9).astype(np.float32)), known)
    clean = Graph(small.adjacency, small.attributes, known)
    np.testing.assert_array_equal(result(quick(), spoiled), result(quick(), clean))


def test_units_of_columns_and_weights_do_not_matter(quick):
    graph = planted_graph(60, 2, n_columns=3).graph
    rescaled = Graph(
        graph.adjacency * 1000, graph.attributes.astype(float) * [1e-5, 3, 1e8] + 40, graph.observed
    )
    np.testing.assert_allclose(quick().fit(rescaled).embedding_, quick().fit(graph).embedding_, atol=1e-3)


def test_a_saved_model_repeats_the_fit_with_approximate_neighbours(quick, small, tmp_path, monkeypatch):
    monkeypatch.setattr("graphfill.neural.neighbours.EXACT_NODES", 8)
    monkeypatch.setattr("graphfill.neural.neighbours.CELL_NODES", 8)
    model = quick()
    fitted = model.fit(small).probabilities_ if isinstance(model, AMGC) else model.fit_transform(small)
    model.save(tmp_path / "model")
    loaded = graphfill.load(tmp_path / "model")
    np.testing.assert_array_equal(apply(loaded, small), fitted)
    assert loaded.summary() == model.summary()


def test_new_nodes_without_attributes_resemble_their_own_cluster(quick):
    graph, truth = planted_graph(200, 2, inside=0.95, n_columns=8, signal=2)
    old, known = np.arange(180), graph.observed & (np.arange(200) < 180)
    model = quick(epochs=40, learning_rate=0.01)
    before = result(model, Graph(graph.adjacency[old][:, old], graph.attributes[old], known[old]))
    after = apply(model, Graph(graph.adjacency, graph.attributes, known))
    centres = np.array([before[truth[old] == cluster].mean(axis=0) for cluster in (0, 1)])
    np.testing.assert_array_equal(
        np.linalg.norm(after[180:, None] - centres, axis=2).argmin(axis=1), truth[180:]
    )


def test_a_mixed_table_with_gaps(quick):
    graph, truth = planted_graph(300, 2, inside=0.95)
    rng = np.random.default_rng(0)
    whole = pd.DataFrame(
        {
            "income": 50_000 + 30_000 * truth + rng.normal(0, 900, 300),
            "side": np.array(["north", "south"])[truth],
        }
    )
    nodes = whole.where(cell_mask((300, 2), missing=0.4)).assign(id=range(300))
    edges = pd.DataFrame(dict(zip(("source", "target"), graph.adjacency.nonzero(), strict=True)))
    output = result(quick(epochs=50, learning_rate=0.01), Graph.from_frames(edges, nodes))
    if isinstance(output, pd.DataFrame):
        assert (output["side"] == whole["side"]).all()
        assert (output["income"] - whole["income"]).abs().max() < 12_000
    else:
        assert graphfill.metrics.clustering_scores(truth, output.argmax(axis=1))["ACC"] > 0.98


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"epochs": 0}, "`epochs` must be a positive whole number"),
        ({"n_neighbours": 1.5}, "`n_neighbours` must be a positive whole number"),
        ({"dropout": 1}, "`dropout` must be a number"),
        ({"learning_rate": float("nan")}, "`learning_rate` must be a number"),
        ({"device": "gpu"}, "auto, cpu, cuda"),
        ({"device": "cuda:99"}, "finds no device"),
    ],
)
def test_bad_settings_are_named(quick, small, settings, message):
    with pytest.raises(InputError, match=message):
        quick(**settings).fit(small)


def test_a_graph_without_attributes_is_refused(quick):
    with pytest.raises(InputError, match="No node has a known attribute"):
        quick().fit(Graph(PATH))


def test_a_job_too_large_is_refused_with_the_estimate(quick, small, monkeypatch):
    monkeypatch.setattr(memory, "available_memory", lambda: 10**9)
    with pytest.raises(InputError, match=r"on 30 nodes needs about \d+\.\d GB"):
        quick(hidden_size=10**7).fit(small)


def test_a_card_s_own_memory_is_checked_and_a_full_card_is_named(monkeypatch):
    torch = pytest.importorskip("torch")
    from graphfill.neural import training

    monkeypatch.setattr(torch.cuda, "device_count", lambda: 1)
    monkeypatch.setattr(training, "open_device", lambda name: (torch.device(name), 8e9))
    with pytest.raises(InputError, match=r"On cuda, A fit .* 8\.0 GB is free"):
        training.room_for(9e9, "cuda", "A fit", "").__enter__()
    with pytest.raises(MemoryError, match="cuda is full"), training.room_for(1e9, "cuda", "A fit", ""):
        raise torch.OutOfMemoryError


def test_mixed_precision_follows_the_same_losses(quick, small, monkeypatch):
    torch = pytest.importorskip("torch")
    monkeypatch.setattr(torch.cpu, "_is_avx512_bf16_supported", lambda: True)
    mixed, single = (
        quick(epochs=15, learning_rate=0.01, mixed_precision=x).fit(small).loss_curve_ for x in (True, False)
    )
    assert not np.array_equal(mixed, single)
    np.testing.assert_allclose(mixed, single, atol=0.03 * np.abs(single).max())


@pytest.mark.parametrize("model", [AMGC(n_clusters=2), SAGA()])
def test_without_pytorch_the_error_is_the_install_command(model, small, monkeypatch):
    monkeypatch.setattr(errors, "find_spec", lambda name: None)
    with pytest.raises(errors.MissingExtraError, match=r"pip install .*neural"):
        model.fit(small)


@pytest.mark.cuda
def test_cuda_agrees_with_the_cpu(quick, small):
    if not pytest.importorskip("torch").cuda.is_available():
        pytest.skip("no CUDA device")
    on_card, on_cpu = (quick(device=device).fit(small).embedding_ for device in ("cuda", "cpu"))
    np.testing.assert_allclose(on_card, on_cpu, atol=0.02)
