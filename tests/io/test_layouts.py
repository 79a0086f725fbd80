"""Parquet, JSON, workbooks and GML as other programs lay them out."""

import json
import uuid

import networkx as nx
import openpyxl
import pandas as pd
import pyarrow as pa
import pytest
from pyarrow import parquet

from graphfill import InputError, read

AGES = pd.DataFrame({"id": ["a", "b"], "age": [31, 45]})


def test_ids_that_pandas_keeps_in_the_metadata(tmp_path, save):
    edges = save("edges.csv", "source,target\n10,16\n")
    nodes = pd.DataFrame({"age": [31, 45, 28, 52]}, pd.RangeIndex(10, 18, 2, name="id"))
    nodes.to_parquet(tmp_path / "nodes.parquet")
    (tmp_path / "parts").mkdir()
    nodes[:3].to_parquet(tmp_path / "parts" / "0.parquet")
    nodes[3:].to_parquet(tmp_path / "parts" / "1.parquet")
    for name in ("nodes.parquet", "parts"):
        graph = read(edges, tmp_path / name)
        assert graph.table.to_dict("list") == {"id": [10, 12, 14, 16], "age": [31, 45, 28, 52]}
        assert graph.degrees.tolist() == [1, 0, 0, 1]


def test_uuids_are_ids(tmp_path, save):
    ids = [uuid.UUID(int=number) for number in (1, 2)]
    parquet.write_table(pa.table({"id": pa.array([x.bytes for x in ids], pa.uuid())}), tmp_path / "n.parquet")
    graph = read(save("edges.csv", "source,target\n{},{}\n".format(*ids)), tmp_path / "n.parquet")
    assert graph.ids.tolist() == list(map(str, ids))


@pytest.mark.parametrize(
    "text",
    [
        *(AGES.to_json(orient=layout) for layout in ("columns", "split", "table")),
        json.dumps({"customers": AGES.to_dict("records")}),
    ],
)
def test_json_node_tables(save, text):
    table = read(save("edges.csv", "source,target\na,b\n"), save("nodes.json", text)).table
    assert table[["id", "age"]].to_numpy().tolist() == [["a", "31"], ["b", "45"]]


EDGE = {"source": "0", "target": "1"}


@pytest.mark.parametrize(
    "content",
    [
        {"elements": {"nodes": [{"data": {"id": "0"}}], "edges": [{"data": EDGE | {"weight": 3}}]}},
        {"nodes": [{"key": "0"}, {"key": "1"}], "edges": [EDGE | {"attributes": {"weight": 3}}]},
        {"nodes": [{"group": 1}, {"group": 1}], "links": [{"source": 0, "target": 1, "weight": 3}]},
        {"0": {"1": {"weight": 3}}, "1": {}},
        {"source": {"0": 0}, "target": {"0": 1}, "weight": {"0": 3}},
    ],
    ids=["Cytoscape", "Graphology", "D3", "NetworkX", "pandas"],
)
def test_json_graphs(save, links, content):
    assert links(read(save("graph.json", json.dumps(content)))) == {("0", "1"): 3}


def test_gml_numbers_keep_their_text(save):
    nodes = 'node [ id 007 zip 01234 price 1.50 label "up 5 floors" ] node [ id 7 zip 00501 price 1e-05]'
    graph = read(save("graph.gml", f"graph [ directed 0 {nodes} edge [ source 007 target 7 weight 2 ] ]"))
    assert graph.table[["id", "zip", "price"]].to_numpy().tolist() == [
        ["007", "01234", "1.50"],
        ["7", "00501", "1e-05"],
    ]
    assert (graph.table["label"][0], graph.adjacency.max(), graph.was_directed) == ("up 5 floors", 2, False)


def test_percent_formats_and_formulas_without_values(tmp_path, save):
    edges, book = save("edges.csv", "source,target\n0,1\n"), openpyxl.Workbook()
    page = book.active
    page.append(["id", "share"])
    for node, layout in enumerate(["0%", "#,##0.0 %", "0.0%;[Red]-0.0%", '0.0"%"']):
        page.append([node, 0.5])
        page.cell(node + 2, 2).number_format = layout
    page["C2"].number_format = "0.00"
    book.save(tmp_path / "nodes.xlsx")
    assert read(edges, tmp_path / "nodes.xlsx").table["share"].tolist() == ["50%", "50%", "50%", "0.5"]
    page["B3"] = "=B2*2"
    book.save(tmp_path / "nodes.xlsx")
    with pytest.raises(InputError, match="cell B3: a formula"):
        read(edges, tmp_path / "nodes.xlsx")


@pytest.mark.parametrize("named", [True, False])
@pytest.mark.parametrize("form", ["index.parquet", "bare.parquet", "last.parquet", "last.csv"])
def test_an_adjacency_matrix_with_its_names_last_or_in_parquet(tmp_path, links, form, named):
    peer = nx.gnm_random_graph(12, 20, seed=0)
    peer = nx.relabel_nodes(peer, "n{}".format) if named else peer
    matrix, path = nx.to_pandas_adjacency(peer).rename(columns=str), tmp_path / form
    matrix = matrix.assign(who=matrix.index) if form.startswith("last") else matrix
    (matrix.to_csv if form.endswith("csv") else matrix.to_parquet)(path, index=form.startswith("index"))
    assert set(links(read(path))) == {tuple(sorted(map(str, pair))) for pair in peer.edges}
    assert read(path, no_edges=True).n_edges == 0
