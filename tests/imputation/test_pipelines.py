"""Every imputer as a step of scikit-learn's, and with other libraries' graphs."""

import networkx as nx
import numpy as np
import pandas as pd
import pytest
from sklearn.base import clone
from sklearn.compose import make_column_transformer
from sklearn.linear_model import LogisticRegression
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

import graphfill as gf
from graphfill.datasets import planted_graph

GRAPH, GROUPS = planted_graph(200, 2, n_columns=3, signal=2)
EDGES = pd.DataFrame(dict(zip(("source", "target"), GRAPH.adjacency.nonzero(), strict=True)))
SPEND = 5 * GROUPS + np.random.default_rng(0).normal(size=200)
NODES = pd.DataFrame({"spend": np.where(GRAPH.observed, SPEND, np.nan), "id": range(200)})


@pytest.mark.parametrize("method", [gf.Imputer, gf.NeighbourMean])
def test_a_matrix_comes_out_as_a_frame_by_id(method):
    graph = gf.Graph(GRAPH.adjacency, GRAPH.attributes, GRAPH.observed, ids=range(1000, 1200))
    steps = clone(make_pipeline(method(), StandardScaler()).set_output(transform="pandas"))
    frame = steps.fit_transform(graph)
    assert list(frame) == list(steps.get_feature_names_out()) == ["x0", "x1", "x2"]
    assert frame.index.equals(graph.ids)
    polars = method().set_output(transform="polars").fit_transform(graph)
    np.testing.assert_array_equal(polars.to_numpy(), method().fit_transform(graph))


def test_a_table_keeps_its_columns_through_a_pipeline_and_a_saved_model(tmp_path):
    graph = gf.Graph.from_frames(EDGES, NODES)
    steps = make_pipeline(
        gf.Imputer(), make_column_transformer((StandardScaler(), ["spend"])), LogisticRegression()
    )
    assert steps.fit(graph, GROUPS).score(graph, GROUPS) > 0.8
    steps[0].save(tmp_path / "model.gf")
    names = gf.load(tmp_path / "model.gf").get_feature_names_out()
    assert list(names) == list(steps[0].transform(graph)) == ["spend", "id"]
    assert steps[0].set_output(transform="polars").transform(graph).columns == ["spend", "id"]


def test_mixed_objects_are_text_in_polars():
    nodes = pd.DataFrame({"id": [1, "b", 3], "room": [7, "hall", 7], "size": [1.5, None, 3.5]})
    graph = gf.Graph.from_frames(pd.DataFrame({"source": [1, "b"], "target": ["b", 3]}), nodes)
    frame = gf.NeighbourMean().set_output(transform="polars").fit_transform(graph)
    assert frame.rows() == [("1", "7", 1.5), ("b", "hall", 2.5), ("3", "7", 3.5)]


def test_each_type_s_columns_are_named_after_it():
    people = pd.DataFrame({"id": [1, 2, 3], "age": [30, None, 40]})
    films = pd.DataFrame({"id": [1, 2], "length": [90, None]})
    ratings = pd.DataFrame({"user_id": [1, 2, 3], "film_id": [1, 1, 2]})
    model = gf.NeighbourMean().fit(gf.Graph.from_frames(ratings, {"user": people, "film": films}))
    assert list(model.get_feature_names_out()) == ["user.id", "user.age", "film.id", "film.length"]


def test_a_networkx_graph_is_filled_directly():
    graph = nx.path_graph("abc")
    nx.set_node_attributes(graph, {"a": 1.5, "c": 3.5}, "size")
    assert gf.NeighbourMean().fit_transform(graph)["size"].tolist() == [1.5, 2.5, 3.5]
