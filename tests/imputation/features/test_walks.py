"""Walks against dense powers of the lazy walk."""

import numpy as np
import pandas as pd
import pytest
from scipy import sparse

from graphfill import Graph
from graphfill.imputation.features.evidence import walks
from graphfill.imputation.features.evidence.walks import Walks, in_own_scenario
from graphfill.imputation.readings import Reading
from graphfill.imputation.target import ALWAYS_HIDDEN, Target

N_NODES = 60
LENGTHS = [2, 4]
NOBODY = np.zeros(0, int)


@pytest.fixture(scope="module")
def graph():
    rng = np.random.default_rng(0)
    sources, targets = np.nonzero(np.triu(rng.random((N_NODES, N_NODES)) < 0.07, 1))
    edges = pd.DataFrame({"source": sources, "target": targets, "weight": rng.uniform(0.5, 2, len(sources))})
    nodes = pd.DataFrame({"id": np.arange(N_NODES), "height": rng.normal(size=N_NODES)})
    nodes["town"] = [f"town {number % 15}" for number in range(N_NODES)]
    nodes.loc[50:, ["height", "town"]] = None
    return Graph.from_frames(edges, nodes, kinds={"town": "category"})


class Walked:
    """A column's walks along the graph's one relation, beside their dense formula."""

    def __init__(self, store, column):
        field = store.tables.fields[column]
        self.target = Target(store, field)
        self.reading = Reading.usual(field)
        step = store.steps_at_home(field)[0].step
        self.walks = Walks(steps=[step], lengths=LENGTHS)
        self.width = 1 + self.reading.n_outputs
        self.adjacency = store.tables.graph.adjacency.toarray()
        # Only the ratios of the weights matter, but for the weight of staying put.
        self.adjacency *= store.tables.typed.edges(self.target.home, step).product(
            np.ones((N_NODES, 1), np.float32)
        ).sum() / np.sum(self.adjacency)

    def reached(self, nodes=NOBODY, hidden_in=NOBODY):
        return self.target.walked(self.walks, self.reading, nodes, hidden_in)

    def expected(self, hidden=NOBODY):
        outputs = dense(self.reading.outputs(self.target.cells, self.target.field))
        sources = np.column_stack([np.ones(N_NODES), outputs]) * self.target.is_known[:, None]
        sources[hidden] = 0
        with_loops = self.adjacency + np.eye(N_NODES)
        degrees = with_loops.sum(axis=1, keepdims=True)
        powers = [np.linalg.matrix_power(with_loops / degrees, length) for length in LENGTHS]
        return [self.adjacency @ sources, *(power @ (sources / np.sqrt(degrees)) for power in powers)]


def dense(matrix):
    return matrix.toarray() if sparse.issparse(matrix) else matrix


@pytest.mark.parametrize(
    ("column", "widest_dense"),
    [("height", 256), ("town", 256), ("town", 0)],
    ids=["number", "panels", "sparse"],
)
def test_each_scenario_is_a_power_of_the_lazy_walk_without_its_hidden_nodes(
    graph, store_of, column, widest_dense, monkeypatch
):
    monkeypatch.setattr(walks, "WIDEST_DENSE_VOTES", widest_dense)
    monkeypatch.setattr(walks, "PANEL_CELLS", 0)
    monkeypatch.setattr(walks, "LEAST_VOTE", 0)
    walked = Walked(store_of(graph), column)
    assert walked.reading.is_sparse == (column == "town")
    nodes = np.arange(30)
    hidden_in = np.repeat([0, 1, ALWAYS_HIDDEN], 10)
    scenarios = np.arange(N_NODES) % 3
    reached = [dense(in_own_scenario(x, scenarios, walked.width)) for x in walked.reached(nodes, hidden_in)]
    for scenario in range(3):
        rows = scenarios == scenario
        expected = walked.expected(hidden=nodes[np.isin(hidden_in, [scenario, ALWAYS_HIDDEN])])
        for own, formula in zip(reached, expected, strict=True):
            np.testing.assert_allclose(own[rows], formula[rows], atol=1e-5)


def test_the_evidence_is_the_log_of_the_weight_and_the_weighted_mean(graph, store_of):
    walked = Walked(store_of(graph), "height")
    evidence = walked.walks.evidence("height", walked.reached(), N_NODES)
    columns = []
    for sums in walked.expected():
        weights = np.where(sums[:, 0] > 0, sums[:, 0], np.nan)
        columns += [np.log1p(weights), sums[:, 1] / weights]
    assert np.isnan(columns[0]).any()
    np.testing.assert_allclose(evidence.values, np.column_stack(columns), atol=1e-5)


def test_only_small_votes_are_dropped(graph, store_of, monkeypatch):
    monkeypatch.setattr(walks, "LEAST_VOTE", 0.2)
    walked = Walked(store_of(graph), "town")
    votes = walked.expected()[0]
    is_small = votes < 0.2 * votes[:, :1]
    assert votes[is_small].any()
    np.testing.assert_allclose(dense(walked.reached()[0]), np.where(is_small, 0, votes), atol=1e-5)
