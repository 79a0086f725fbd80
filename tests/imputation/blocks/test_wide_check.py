"""The check of wide attributes sees no held-out value, and states what the gaps then get."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse

import graphfill as gf
from graphfill.compute import place
from graphfill.datasets import planted_graph
from graphfill.imputation.blocks.check.holdout import hide_cells
from graphfill.imputation.blocks.check.resemblance import gap_likeness
from graphfill.imputation.blocks.fitting.fit import fit_submodel
from graphfill.imputation.blocks.fitting.own_cells import imitate_gaps
from graphfill.imputation.blocks.fitting.task import FitTask
from graphfill.imputation.blocks.prediction import SubmodelPredictor
from graphfill.imputation.blocks.scopes import FillScope
from graphfill.imputation.strips import column_moments


def task_of(space, graph):
    moments = column_moments(space, graph.groups)
    wanted = np.ones(graph.n_columns, bool)
    rng = np.random.default_rng(0)
    return FitTask.of(space, graph, moments=moments, scope=FillScope([], []), wanted=wanted, rng=rng)


def stated_and_real(adjacency, truth, known):
    """The mean stated R², and that of the fills beside each column's known mean."""
    model = gf.Imputer()
    filled = model.fit_transform(gf.Graph(adjacency, truth, known))
    gaps = np.broadcast_to(~known.reshape(len(truth), -1), truth.shape)
    means = np.mean(truth, axis=0, where=~gaps)
    real = 1 - np.sum((filled - truth)[gaps] ** 2) / np.sum((means - truth)[gaps] ** 2)
    return model.verdicts_["score"].mean(), real


@pytest.mark.parametrize("storage", [np.asarray, sparse.csr_array])
@pytest.mark.parametrize("by_cell", [False, True])
def test_held_out_values_change_no_prediction_of_them(storage, by_cell):
    rng = np.random.default_rng(0)
    full = planted_graph(200, n_columns=34, missing=0).graph
    known = rng.random((200, 34) if by_cell else 200) < 0.7

    def predicted(values):
        graph = gf.Graph(full.adjacency, storage(values), known)
        with place(graph) as space:
            task = task_of(space, graph)
            held = hide_cells(task, 9, 100, np.random.default_rng(1))
            submodel = fit_submodel(held.space, task, np.random.default_rng(2)).submodel
            predictor = SubmodelPredictor(task.graph._replace(space=held.space), submodel, held.nodes.rows)
            hidden = (graph.known & ~held.space.known)[:, graph.groups]
            return np.hstack([piece.values for piece in predictor.pieces(spreads=True)]), hidden

    before, hidden = predicted(full.attributes)
    assert hidden.sum() > 200
    assert_array_equal(predicted(np.where(hidden, 50, full.attributes))[0], before)


@pytest.mark.parametrize("by_cell", [False, True])
def test_some_rows_are_predicted_as_all_are(by_cell):
    known = np.random.default_rng(0).random((200, 34) if by_cell else 200) < 0.7
    graph = planted_graph(200, n_columns=34, signal=2, missing=0).graph.hide(known)
    rows = np.array([150, 3, 77])
    with place(graph) as space:
        task = task_of(space, graph)
        submodel = fit_submodel(space, task, np.random.default_rng(0)).submodel
        every, some = (SubmodelPredictor(task.graph, submodel, x).pieces(spreads=True) for x in (None, rows))
        for whole, part in zip(every, some, strict=True):
            assert_allclose(part.values, whole.values[rows], atol=1e-4)


def test_few_rows_of_many_related_columns_are_filled_well():
    rng = np.random.default_rng(0)
    truth = rng.normal(size=(24, 2)) @ rng.normal(size=(2, 400)) + 0.3 * rng.normal(size=(24, 400))
    stated, real = stated_and_real(sparse.csr_array((24, 24)), truth, rng.random(truth.shape) > 0.1)
    assert real > 0.85
    assert stated == pytest.approx(real, abs=0.2)


@pytest.mark.parametrize("seed", range(2))
def test_noise_among_siblings_shows_no_skill(seed):
    rng = np.random.default_rng(seed)
    children = np.arange(20, 420)
    adjacency = sparse.coo_array((np.ones(400), (children, rng.integers(20, size=400))), (420, 420))
    stated, real = stated_and_real(adjacency, rng.normal(size=(420, 34)), rng.random(420) < 0.7)
    assert stated < 0.02
    assert real > -0.02


def test_a_model_fitted_to_complete_rows_uses_a_later_row_s_other_cells():
    rng = np.random.default_rng(0)
    adjacency = planted_graph(300).graph.adjacency
    truth = rng.normal(size=(300, 3)) @ rng.normal(size=(3, 34)) + 0.1 * rng.normal(size=(300, 34))
    known = rng.random(truth.shape) > 0.1
    filled = gf.Imputer().fit(gf.Graph(adjacency, truth)).transform(gf.Graph(adjacency, truth, known))
    assert np.mean((filled - truth)[~known] ** 2) < 0.05


def test_holes_are_checked_on_patches():
    line = sparse.eye_array(40, k=1)
    adjacency = sparse.kronsum(line, line)
    row, column = np.divmod(np.arange(1600)[:, None], 40)
    rng = np.random.default_rng(0)
    waves = rng.normal(size=(3, 34))
    truth = np.sin(row * waves[0] / 4 + column * waves[1] / 4 + 3 * waves[2])
    in_hole = (row % 20 >= 4) & (row % 20 < 16) & (column % 20 >= 4) & (column % 20 < 16)
    stated, real = stated_and_real(adjacency, truth, ~in_hole.ravel())
    assert 0.5 < real < 0.9
    assert stated < real + 0.1


def test_no_score_is_claimed_for_the_other_side_of_a_bipartite_graph():
    rng = np.random.default_rng(0)
    team = np.arange(300) % 3
    papers = np.repeat(np.arange(900), 2)
    genes = 3 * rng.integers(100, size=1800) + papers % 3
    adjacency = sparse.coo_array((np.ones(1800), (genes, 300 + papers)), (1200, 1200))
    bits = np.zeros((1200, 36))
    bits[:300] = np.arange(36) % 3 == team[:, None]
    model = gf.Imputer()
    filled = model.fit_transform(gf.Graph(adjacency, bits, np.arange(1200) < 300))
    (verdict,) = model.verdicts_.itertuples()
    assert verdict.verdict == "unchecked"
    assert np.isnan(verdict.score)
    assert "unlike" in verdict.note
    assert np.isfinite(filled).all()


def test_weights_match_the_gaps_and_leave_out_those_unlike_any_node():
    held = np.repeat([[0], [1]], [300, 100], axis=0)
    gaps = np.repeat([[0], [1], [2]], [2000, 6000, 2000], axis=0)
    weights, unlike = gap_likeness(held, np.ones(400), gaps, np.ones(10_000))
    assert unlike == pytest.approx(0.2)
    assert weights[300:].sum() / weights.sum() == pytest.approx(0.75, abs=0.01)


def test_a_row_loses_only_what_it_takes_to_resemble_a_gap():
    rng = np.random.default_rng(0)
    halves = np.tile(np.arange(40) < 20, (50, 1))
    assert_array_equal(imitate_gaps(np.ones((50, 40), bool), halves, np.ones(50), rng), ~halves)
    known, real = rng.random((2, 2000, 40)) < 0.7
    assert imitate_gaps(known, ~real, np.ones(2000), rng).mean() == pytest.approx(0.7, abs=0.01)


def test_a_table_s_block_is_filled_from_its_other_columns_and_keeps_them():
    rng = np.random.default_rng(0)
    team = rng.integers(4, size=400)
    bits = (np.arange(40) % 4 == team[:, None]) ^ (rng.random((400, 40)) < 0.05)
    blank = rng.random(400) < 0.3
    nodes = pd.DataFrame(bits.astype(int)).add_prefix("w").astype("Int64").mask(np.tile(blank[:, None], 40))
    nodes["team"] = np.array(list("abcd"))[team]
    nodes["town"] = [f"town{x}" for x in rng.integers(30, size=400)]
    edges = pd.DataFrame(rng.integers(400, size=(800, 2)), columns=["source", "target"])
    graph = gf.Graph.from_frames(edges, nodes.reset_index(names="id"))
    model = gf.Imputer(columns=[f"w{x}" for x in range(40)])
    filled = model.fit_transform(graph).filter(regex=r"^w\d").to_numpy(float)
    assert np.mean((filled > 0.5)[blank] == bits[blank]) > 0.93
    assert model.verdicts_.loc["40 binary columns", "verdict"] == "good"
