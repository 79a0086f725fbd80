import datetime
from decimal import Decimal

import networkx as nx
import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest

from graphfill import Graph, InputError
from graphfill.graph.filling import as_frames, filled_blocks

EDGES = {"source": ["a", "b"], "target": ["b", "c"]}


def filled(graph):
    return as_frames(graph, filled_blocks(graph, [np.zeros(graph.attributes.shape) + 0.01]))


@pytest.mark.parametrize("frame", [pd.DataFrame, pl.DataFrame, pa.table])
def test_frames_of_each_library(frame):
    graph = Graph.from_frames(
        frame(EDGES), frame({"id": ["b", "a"], "age": [30, 50], "tags": [["x"], ["x", "y"]]})
    )
    assert graph.attributes.tolist() == [[-1, 1, 0], [1, 1, 1], [0, 0, 0]]
    assert filled(graph).to_dict("list") == {
        "id": ["b", "a", "c"],
        "age": [30, 50, 40],
        "tags": [["x"], ["x", "y"], ["x"]],
    }


def test_polars_categories():
    nodes = pl.DataFrame({"id": ["a", "b"], "team": pl.Series(["x", "y"], dtype=pl.Categorical)})
    assert filled(Graph.from_frames(pl.DataFrame(EDGES), nodes))["team"].tolist() == ["x", "y", "x"]


def test_a_filled_frame_keeps_dtypes_labels_and_known_values():
    nodes = pd.DataFrame(
        {
            "id": ["a", "b"],
            "small": np.array([1, 5], np.int8),
            "huge": [2**60 + 1, 2**60 + 4097],
            "single": np.array([0.1, 0.7], np.float32),
            "nullable": pd.array([3, 9], "Int64"),
            "flag": [True, False],
            "grade": pd.Categorical(["low", "high"], ["low", "high"], ordered=True),
            "when": pd.to_datetime(["2020-01-01", "2020-01-05"]).tz_localize("Asia/Tokyo"),
            "day": [datetime.date(2020, 1, 1), datetime.date(2020, 1, 3)],
            "date": [20200101, 20200103],
            "price": [Decimal("1.50"), Decimal("2.75")],
            "wait": pd.to_timedelta([1, 2], "h"),
            "mixed": [1, "two"],
            "arrow": pd.array([1.5, 2.5], "double[pyarrow]"),
            7: pd.array(["x", "y"], object),
        }
    )
    before = nodes.copy(deep=True)
    result = filled(Graph.from_frames(pd.DataFrame(EDGES), nodes))
    pd.testing.assert_frame_equal(result[:2], before)
    pd.testing.assert_frame_equal(nodes, before)
    assert result.drop(columns="wait").notna().all(axis=None)
    assert result["when"][2] == pd.Timestamp("2020-01-03", tz="Asia/Tokyo")


@pytest.mark.parametrize("name", [None, "who"])
def test_ids_in_a_pandas_index_stay_there(name):
    nodes = pd.DataFrame({"age": [30, 50]}, index=pd.Index(["b", "a"], name=name))
    result = filled(Graph.from_frames(pd.DataFrame(EDGES), nodes))
    assert (result.index.name, result.to_dict()) == (name, {"age": {"b": 30, "a": 50, "c": 40}})


def test_row_numbers_serve_as_ids_but_a_leftover_index_does_not():
    edges = np.array([[0, 1], [1, 2], [2, 3]])
    assert Graph.from_frames(edges, pd.DataFrame({"age": [2, 50, 60, 70]})).ids.tolist() == [0, 1, 2, 3]
    shuffled = pd.DataFrame({"paper": [3, 1, 0, 2], "age": [2, 50, 60, 70]})
    assert Graph.from_frames(edges, shuffled).ids.tolist() == [3, 1, 0, 2]
    kept = pd.DataFrame({"id": [3, 1, 0, 2], "age": [2.0, 50, 60, 70]}, index=[9, 8, 7, 6])
    pd.testing.assert_frame_equal(Graph.from_frames(edges, kept).table, kept)


def test_networkx_nodes_may_be_any_objects():
    peer = nx.MultiDiGraph([(1, "1", {"weight": 2}), (1, "1", {"weight": 3}), ("1", (0, 1), {})])
    peer.add_nodes_from([(1, {"age": 30, "x": [0.5, 1.0]}), ("1", {"age": 50, "x": [1.5, 3.0]})])
    graph = Graph.from_networkx(peer)
    assert graph.adjacency.toarray().tolist() == [[0, 5, 0], [5, 0, 1], [0, 1, 0]]
    assert graph.column_names.tolist() == ["age", "x_0", "x_1"]
    assert filled(graph)["age"].to_dict() == {1: 30, "1": 50, (0, 1): 40}
    assert graph.was_directed


@pytest.mark.parametrize("peer", [nx.karate_club_graph(), nx.path_graph(3), nx.empty_graph(2)])
def test_networkx_adjacency(peer):
    graph = Graph.from_networkx(peer)
    assert np.array_equal(graph.adjacency.toarray(), nx.to_numpy_array(peer))
    assert not graph.was_directed


def test_igraph():
    igraph = pytest.importorskip("igraph")
    peer = igraph.Graph(
        [(0, 1), (1, 2)],
        vertex_attrs={"name": list("abc"), "age": [30, None, 50]},
        edge_attrs={"weight": [2, 3]},
    )
    graph = Graph.from_igraph(peer)
    assert graph.adjacency.toarray().tolist() == peer.get_adjacency(attribute="weight").data
    assert filled(graph)["age"].to_dict() == {"a": 30, "b": 40, "c": 50}
    assert Graph.from_igraph(igraph.Graph.Ring(4)).n_edges == 4


def test_pyg():
    data = pytest.importorskip("torch_geometric.data")
    import torch

    x = torch.tensor([[1.0], [2.0], [3.0]])
    peer = data.Data(
        x=x.to_sparse(), edge_index=torch.tensor([[0, 1, 0], [1, 0, 1]]), y=torch.tensor([0, 1, 1])
    )
    graph = Graph.from_pyg(peer, observed=torch.tensor([True, False, True]))
    assert graph.adjacency.toarray().tolist() == [[0, 1, 0], [1, 0, 0], [0, 0, 0]]
    assert graph.attributes.toarray().ravel().tolist() == [1, 0, 3]
    assert graph.labels.tolist() == [0, 1, 1]
    with pytest.raises(InputError, match="3 nodes"):
        Graph.from_pyg(data.Data(x=x, edge_index=torch.tensor([[0], [7]])))


@pytest.mark.parametrize(
    "cells",
    [pd.period_range("2020-01", periods=3, freq="M"), pd.cut([1, 9, 2], 2), pd.interval_range(0, 3)],
    ids=["periods", "bins", "intervals"],
)
def test_pandas_own_types_are_filled_and_come_back(cells):
    nodes = pd.DataFrame({"id": [0, 1, 2], "x": cells})
    graph = Graph.from_frames([(0, 1), (2, 3)], nodes)
    filled = as_frames(graph, filled_blocks(graph, [np.zeros((4, graph.n_columns))]))["x"]
    pd.testing.assert_series_equal(filled[:3], nodes["x"])
    assert filled[3] in list(cells)


def test_ends_in_the_index_and_a_series_of_values():
    rows = pd.DataFrame({"from": list("aab"), "to": list("bbc"), "low": [1, 2, 3], "high": [2, 3, 4]})
    counts = rows.groupby(["from", "to"])
    for edges in (counts.sum(), counts.size(), rows.set_index("from")):
        graph = Graph.from_frames(edges, pd.Series({"c": 31, "a": 45}, name="age"))
        assert (graph.ids.tolist(), graph.degrees.tolist()) == (["c", "a", "b"], [1, 1, 2])


def test_frames_in_different_orders_are_not_paired_by_position():
    adjacency = pd.DataFrame([[0, 1], [1, 0]], ["a", "b"], ["a", "b"])
    values = pd.DataFrame({"x": [1, 2]}, ["a", "b"])
    assert Graph(adjacency, values).attributes.tolist() == [[1], [2]]
    for parts in ((adjacency, values[::-1]), (adjacency[["b", "a"]], values)):
        with pytest.raises(InputError, match="different orders"):
            Graph(*parts)


@pytest.mark.parametrize("maker", [Graph.from_networkx, Graph.from_igraph, Graph.from_pyg])
def test_the_wrong_kind_of_object_is_named(maker):
    with pytest.raises(InputError, match=r"not pandas\.DataFrame"):
        maker(pd.DataFrame())


def test_igraph_keeps_the_ids_that_networkx_gave_it():
    graph = Graph.from_igraph(pytest.importorskip("igraph").Graph.from_networkx(nx.Graph([(7, 3), (3, 5)])))
    assert (graph.ids.tolist(), graph.n_columns) == ([7, 3, 5], 0)


def test_tensors_are_arrays():
    torch = pytest.importorskip("torch")
    graph = Graph(torch.ones(2, 2).to_sparse(), torch.tensor([[1.0], [2.0]], requires_grad=True))
    assert (graph.n_edges, graph.attributes.tolist()) == (1, [[1], [2]])
