"""What the default and every baseline promise alike."""

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse
from sklearn.base import clone

import graphfill as gf
from graphfill import registry
from graphfill.imputation import ColumnMean, Imputer
from graphfill.masks import cell_mask, protocol_split

METHODS = [x.estimator for x in registry.METHODS if x.task == "impute" and x.name != "saga"]


def awkward_graphs():
    rng = np.random.default_rng(0)
    links = np.triu(rng.random((40, 40)) < 0.1, 1).astype(float)
    values, half = rng.normal(size=(40, 3)), np.arange(40) % 2 == 0
    odd_columns = np.column_stack([values[:, 0], np.full(40, 7.0), np.full(40, np.nan)])
    return {
        "one node": gf.Graph([[0]], [[np.nan, 1.0]]),
        "two nodes": gf.Graph([[0, 1], [1, 0]], [[1.5], [np.nan]]),
        "six known": gf.Graph(links, values, np.arange(40) < 6),
        "no edges": gf.Graph(0 * links, values, half),
        "no attributes": gf.Graph(links),
        "nothing known": gf.Graph(links, values, np.zeros(40, bool)),
        "nothing missing": gf.Graph(links, values),
        "weights": gf.Graph(links * 10 ** rng.uniform(-6, 6, links.shape), values, half),
        "constant and empty columns": gf.Graph(links, odd_columns, half),
        "all zero": gf.Graph(links, sparse.csr_array((40, 30)), half),
        "counts by cell": gf.Graph(
            links, sparse.csr_array(rng.poisson(0.2, (40, 300))), cell_mask((40, 300))
        ),
        "one column": gf.Graph(links, values[:, 0] > 0, half),
    }


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("method", METHODS)
@pytest.mark.parametrize(("name", "graph"), awkward_graphs().items())
def test_awkward_graphs_get_finite_fills_and_keep_their_values(method, name, graph):
    given = graph.attributes.toarray() if sparse.issparse(graph.attributes) else graph.attributes.copy()
    model = method()
    filled, known = model.fit_transform(graph), graph.known[:, graph.groups]
    assert filled.shape == given.shape
    assert np.isfinite(filled).all()
    assert_array_equal(filled[known], given[known])
    if method is Imputer:
        assert_array_equal(model.trust(graph).filter(like="_filled"), ~known)
        assert model.summary()


@pytest.mark.parametrize("method", METHODS)
@pytest.mark.parametrize("by_cell", [False, True])
def test_rows_top_k_and_narrow_strips_agree_with_the_matrix(method, by_cell, words, monkeypatch):
    graph = words.hide(cell_mask(words.attributes.shape) if by_cell else protocol_split(400).observed)
    model = clone(method()).fit(graph)
    filled = model.transform(graph)
    assert 0 <= filled.min() <= filled.max() <= 1
    monkeypatch.setattr("graphfill.imputation.strips.WIDEST_STRIP", 32)
    monkeypatch.setattr("graphfill.imputation.spool.SPOOL_BYTES", 1000)
    monkeypatch.setattr("graphfill.imputation.spool.ROW_BLOCK_CELLS", 9000)
    monkeypatch.setattr("graphfill.imputation.stripwise.TOP_K_BATCH_CELLS", 1)
    rows = list(model.iter_rows(graph))
    assert len(rows) == 4
    assert_allclose(np.vstack(rows), filled, atol=1e-5)
    for k in (1, 40, 1000):
        columns, scores = model.top_k(graph, k)
        assert_allclose(scores, -np.sort(-filled)[:, :k], atol=1e-5)
        assert_allclose(np.take_along_axis(filled, columns, axis=1), scores, atol=1e-5)
        assert all(len(set(row)) == len(row) for row in columns)


@pytest.mark.parametrize("method", METHODS)
def test_a_saved_model_fills_a_table_alike(method, people, tmp_path):
    graph = gf.Graph.from_frames(*people).hide(cell_mask((600, 7)))
    model = method().fit(graph)
    model.save(tmp_path / "model")
    loaded = gf.load(tmp_path / "model")
    assert loaded.transform(graph).equals(model.transform(graph))
    if method is Imputer:
        assert loaded.trust(graph).equals(model.trust(graph))
        assert loaded.verdicts_.equals(model.verdicts_)
        assert loaded.held_out_.empty


def test_a_dense_result_that_cannot_fit_is_refused_before_the_fit(monkeypatch):
    graph = gf.Graph(sparse.csr_array((10**6, 10**6)), sparse.eye_array(10**6, format="csr"))
    monkeypatch.setattr(Imputer, "_fit", lambda *_: pytest.fail("the fit began"))
    with pytest.raises(gf.InputError, match="--top-k"):
        Imputer().fit_transform(graph)


@pytest.mark.parametrize("k", [0, 2.5, True])
def test_top_k_needs_a_positive_whole_number(k, words):
    with pytest.raises(gf.InputError, match="positive whole number"):
        ColumnMean().fit(words).top_k(words, k)
