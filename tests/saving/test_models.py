import threading
from importlib.util import find_spec

import numpy as np
import pandas as pd
import pytest
from sklearn.base import clone
from sklearn.exceptions import NotFittedError

import graphfill as gf
from graphfill import registry
from graphfill.datasets import planted_graph

NEURAL = pytest.mark.skipif(find_spec("torch") is None, reason="PyTorch is not installed")
SMALL = {"epochs": 3, "hidden_size": 8, "embedding_size": 4}
MODELS = [
    gf.Clusterer(n_clusters=np.int64(2)),
    gf.Imputer(),
    pytest.param(gf.AMGC(n_clusters=2, **SMALL), marks=NEURAL),
    pytest.param(gf.SAGA(**SMALL), marks=NEURAL),
    *(x.estimator() for x in registry.METHODS if x.name not in ("auto", "amgc", "saga")),
]
GRAPH, GROUPS = planted_graph(80, 2, degree=8, inside=0.9, n_columns=3, signal=2, missing=0.3)


def table_graph(**columns):
    sources, targets = GRAPH.adjacency.nonzero()
    edges = pd.DataFrame({"source": sources, "target": targets})
    return gf.Graph.from_frames(edges, pd.DataFrame({"id": range(80), **columns})[GRAPH.observed])


@pytest.mark.parametrize("model", MODELS, ids=lambda model: type(model).__name__)
def test_a_loaded_model_repeats_the_fit(model, tmp_path):
    model = clone(model).fit(GRAPH)
    model.save(tmp_path / "model")
    loaded = gf.load(tmp_path / "model")
    assert (type(loaded), loaded.get_params()) == (type(model), model.get_params())
    assert str(loaded).replace("np.int64(2)", "2") == model.summary()
    if hasattr(model, "transform"):
        np.testing.assert_array_equal(loaded.transform(GRAPH), model.transform(GRAPH))
    else:
        np.testing.assert_array_equal(loaded.predict(GRAPH), model.labels_)
        np.testing.assert_allclose(loaded.predict_proba(GRAPH), model.probabilities_, atol=1e-5)


def test_the_machine_is_not_saved(tmp_path):
    model = gf.Diffusion(alpha=0.5, random_state=np.random.RandomState(0)).fit(GRAPH)
    expected = model.transform(GRAPH)
    model.set_params(device="cuda:1", n_jobs=64, client=threading.Lock()).save(tmp_path / "model")
    loaded = gf.load(tmp_path / "model")
    assert loaded.get_params() == gf.Diffusion(alpha=0.5, random_state=None).get_params()
    np.testing.assert_array_equal(loaded.transform(GRAPH), expected)


def test_ids_of_any_type_can_be_saved(tmp_path):
    graph = gf.Graph(GRAPH.adjacency, ids=[(day, 1) for day in pd.date_range("2020", periods=80)])
    model = gf.Clusterer(n_clusters=2).fit(graph)
    model.save(tmp_path / "model")
    np.testing.assert_array_equal(gf.load(tmp_path / "model").predict(graph), model.labels_)


def test_a_saved_imputer_holds_no_id_and_no_carried_text(tmp_path):
    graph = table_graph(email=[f"secret{node}@example.org" for node in range(80)], size=GROUPS + 0.5)
    gf.Imputer().fit(graph).save(tmp_path / "model")
    assert b"secret" not in (tmp_path / "model").read_bytes()


def test_what_cannot_be_loaded_is_not_saved(tmp_path):
    class Mine(gf.ColumnMean):
        pass

    with pytest.raises(NotFittedError):
        gf.Clusterer().save(tmp_path / "model")
    with pytest.raises(gf.InputError, match="not Mine"):
        Mine().fit(GRAPH).save(tmp_path / "model")
    assert not list(tmp_path.iterdir())


def test_other_columns_are_refused(tmp_path):
    def named(names):
        return gf.Graph(
            GRAPH.adjacency, GRAPH.attributes[:, : len(names)], GRAPH.observed, column_names=list(names)
        )

    gf.ColumnMean().fit(named("abc")).save(tmp_path / "model")
    model = gf.load(tmp_path / "model")
    table = table_graph(**dict(zip("abc", GRAPH.attributes.T, strict=True)))
    for graph, message in (
        (named("acb"), "'c' where the model had 'b'"),
        (named("ab"), "has 2"),
        (table, "a matrix"),
    ):
        with pytest.raises(gf.InputError, match=message):
            model.transform(graph)
    with pytest.raises(gf.InputError, match="fitted to a node table"):
        gf.ColumnMean().fit(table).transform(GRAPH)


def test_a_fitted_model_prints_its_summary():
    model = gf.Clusterer(n_clusters=2)
    assert str(model) == "Clusterer(n_clusters=2)"
    shown = model.fit(table_graph(kind=np.array(["<i>", "<u>"])[GROUPS]))._repr_mimebundle_()
    assert shown["text/plain"] == str(model) == model.summary()
    assert "kind: &lt;i&gt;" in shown["text/html"]
    assert "<i>" not in shown["text/html"]
