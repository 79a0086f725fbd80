import json
import pickle
from datetime import datetime

import networkx as nx
import numpy as np
import openpyxl
import pandas as pd
import pytest
from scipy import io as scipy_io
from scipy import sparse

from graphfill import InputError, read

PATH = sparse.csr_array([[0, 2.0, 0], [2, 0, 1], [0, 1, 0]])


@pytest.fixture
def peer():
    graph = nx.Graph()
    graph.add_nodes_from([("a", {"age": 30, "team": "R&D"}), ("b", {"age": 41, "team": "ops"}), "c", "alone"])
    graph.add_weighted_edges_from([("a", "b", 2.5), ("b", "c", 1.0)])
    return graph


@pytest.mark.parametrize("suffix", ["graphml", "gexf", "gml", "graphml.gz", "json"])
def test_files_written_by_networkx(tmp_path, links, peer, suffix):
    path = tmp_path / f"graph.{suffix}"
    if suffix == "json":
        path.write_text(json.dumps(nx.node_link_data(peer, edges="links")))
    else:
        getattr(nx, f"write_{suffix.split('.')[0]}")(peer, path)
    graph = read(path, id="label" if suffix == "gml" else None)
    assert graph.ids.tolist() == ["a", "b", "c", "alone"]
    assert links(graph) == {("a", "b"): 2.5, ("b", "c"): 1}
    assert sorted(graph.column_names) == ["age", "team=R&D", "team=ops"]
    assert graph.has_attributes.tolist() == [True, True, False, False]
    assert not graph.was_directed


@pytest.mark.parametrize("suffix", ["graphml", "gml"])
def test_a_node_table_joins_a_graph_file(tmp_path, save, links, peer, suffix):
    getattr(nx, f"write_{suffix}")(peer, tmp_path / f"graph.{suffix}")
    graph = read(tmp_path / f"graph.{suffix}", save("nodes.csv", "who,score\nc,1.5\nb,2.5\nnew,4\n"))
    assert graph.ids.tolist() == ["c", "b", "new", "a", "alone"]
    assert links(graph) == {("a", "b"): 2.5, ("b", "c"): 1}
    assert graph.table["age"].fillna("").tolist() == ["", "41", "", "30", ""]


@pytest.mark.parametrize(
    "namespace", ["www.gexf.net/1.1draft", "www.gexf.net/1.2draft", "www.gexf.net/1.3", "gexf.net/1.3"]
)
def test_every_gexf_version(save, links, namespace):
    text = f"""<gexf xmlns="http://{namespace}" xmlns:viz="http://{namespace}/viz">
    <graph defaultedgetype="directed">
    <attributes class="node"><attribute id="0" title="latitude" type="double">
    <default>0.50</default></attribute></attributes>
    <nodes><node id="007" label="A"><attvalues><attvalue for="0" value="1.50"/></attvalues>
    <viz:position x="3" y="4"/><viz:size value="9"/></node>
    <node id="7"><viz:position x="5" y="6"/></node></nodes>
    <edges><edge source="007" target="7" weight="3"/><edge source="7" target="8"/></edges></graph></gexf>"""
    graph = read(save("graph.gexf", text))
    assert links(graph) == {("007", "7"): 3, ("7", "8"): 1}
    assert graph.column_names.tolist() == ["latitude"]
    assert graph.table["latitude"].tolist()[:2] == ["1.50", "0.50"]
    assert graph.was_directed


def test_parquet_keeps_64_bit_ids(tmp_path):
    ids = [2**62 + 1, 2**62 + 2, 2**62 + 3]
    pd.DataFrame({"src": ids[:2], "dst": ids[1:]}).to_parquet(tmp_path / "edges.parquet")
    pd.DataFrame({"id": ids[:2], "tags": [["a"], ["a", "b"]]}).to_parquet(tmp_path / "nodes.parquet")
    graph = read(tmp_path / "edges.parquet", tmp_path / "nodes.parquet")
    assert graph.ids.tolist() == ids
    assert graph.attributes.tolist() == [[1, 0], [1, 1], [0, 0]]


def test_json_forms(save, links):
    lines = save("edges.jsonl", '{"from": 1, "to": 2}\n\n{"from": 2, "to": 9007199254740993}\n')
    graph = read(lines, save("features.json", '{"2": [5, 7], "1": []}'))
    assert graph.ids.tolist() == ["2", "1", "9007199254740993"]
    assert graph.attributes.tolist() == [[1, 1], [0, 0], [0, 0]]
    assert graph.has_attributes.tolist() == [True, True, False]
    vectors = read(
        lines,
        save(
            "nodes.jsonl", '{"id": 1, "v": [0.5, 1], "at": {"x": 3}}\n{"id": 2, "v": [2, 3], "at": {"x": 4}}'
        ),
    )
    assert vectors.column_names.tolist() == ["v_0", "v_1", "at.x"]
    neighbours = read(save("graph.json", '{"a": ["b"], "b": ["a", "c"], "d": []}'))
    assert (neighbours.n_nodes, set(links(neighbours))) == (4, {("a", "b"), ("b", "c")})


def test_a_workbook_with_both_tables(tmp_path):
    book = openpyxl.Workbook()
    nodes, edges = book.create_sheet("Nodes"), book.create_sheet("Edges")
    for row in (
        ["Our shops"],
        [],
        ["shop", "opened", "share"],
        [7, datetime(2020, 1, 2), 0.125],
        [12, datetime(2021, 3, 4), 0.5],
    ):
        nodes.append(row)
    nodes["A4"].number_format, nodes["C4"].number_format, nodes["C5"].number_format = "000", "0%", "0%"
    for row in (["From", "To"], ["007", 12]):
        edges.append(row)
    book.save(tmp_path / "book.xlsx")
    graph = read(tmp_path / "book.xlsx")
    assert graph.table.to_numpy().tolist() == [["007", "2020-01-02", "12.5%"], ["12", "2021-03-04", "50%"]]
    with pytest.raises(InputError, match="no sheet 'Links'"):
        read(tmp_path / "book.xlsx", sheet="Links")


@pytest.mark.parametrize("first", [0, 1])
def test_matrix_market_with_a_table_counted_from_zero_or_one(tmp_path, save, links, first):
    scipy_io.mmwrite(tmp_path / "graph.mtx", PATH)
    assert links(read(tmp_path / "graph.mtx")) == {("1", "2"): 2, ("2", "3"): 1}
    graph = read(
        tmp_path / "graph.mtx", save("nodes.csv", f"id,x\n{first},5\n{first + 1},6\n{first + 2},9\n")
    )
    assert (graph.adjacency != PATH).nnz == 0


def test_a_matrix_as_the_node_table(tmp_path, save):
    np.save(tmp_path / "x.npy", [[1.0], [np.nan], [3.0], [4.0]])
    graph = read(save("edges.txt", "2 1\n1 0\n"), tmp_path / "x.npy")
    assert graph.degrees.tolist() == [1, 2, 1, 0]
    assert graph.observed.tolist() == [True, False, True, True]


def test_zero_rows(tmp_path):
    np.savez(
        tmp_path / "graph.npz",
        adj_matrix=PATH.toarray(),
        attr_matrix=[[1, 0], [0, 0], [0, 1]],
        labels=[4, 4, 5],
    )
    with pytest.raises(InputError, match=r"graph\.npz.*--zero-rows"):
        read(tmp_path / "graph.npz")
    assert read(tmp_path / "graph.npz", zero_rows="known").observed.all()
    graph = read(tmp_path / "graph.npz", zero_rows="missing")
    assert graph.observed.tolist() == [True, False, True]
    assert graph.take_labels("labels")[1].tolist() == [4, 4, 5]


def test_an_adjacency_saved_by_scipy(tmp_path):
    sparse.save_npz(tmp_path / "graph.npz", PATH)
    assert (read(tmp_path / "graph.npz").adjacency != PATH).nnz == 0


class Trap:
    """Creates a file when it is unpickled."""

    def __init__(self, path):
        self.path = path

    def __reduce__(self):
        return open, (str(self.path), "w")


def test_pickles_run_no_code(tmp_path, save):
    trap = np.array([Trap(tmp_path / "sprung")], object)
    np.savez(tmp_path / "bad.npz", adj_matrix=PATH.toarray(), attr_matrix=trap)
    np.savez(tmp_path / "named.npz", adj_matrix=PATH.toarray(), node_names=trap, metadata=trap)
    save("ind.toy.allx", pickle.dumps(trap[0]))
    with pytest.raises(InputError, match="pickle"):
        read(tmp_path / "bad.npz")
    with pytest.raises(InputError, match="not allowed"):
        read(save("ind.toy.graph", pickle.dumps({})))
    assert read(tmp_path / "named.npz").n_edges == 2
    assert not (tmp_path / "sprung").exists()


def test_an_npz_whose_indices_point_outside_is_refused(tmp_path):
    np.savez(
        tmp_path / "graph.npz", adj_data=[1], adj_indices=[10**6], adj_indptr=[0, 1, 1], adj_shape=[2, 2]
    )
    with pytest.raises(InputError, match="damaged"):
        read(tmp_path / "graph.npz")


@pytest.mark.parametrize("root", ["graphml", "gexf"])
@pytest.mark.parametrize("entity", ['"aaaaaaaa"', 'SYSTEM "secret.txt"'])
def test_xml_entities_are_refused(save, root, entity):
    text = f'<!DOCTYPE {root} [<!ENTITY a {entity}>]><{root}><graph><node id="x">&a;</node></graph></{root}>'
    with pytest.raises(InputError, match="entities"):
        read(save(f"graph.{root}", text))


@pytest.mark.parametrize(
    "suffix", ["graphml", "gexf", "gml", "mtx", "npz", "npy", "xlsx", "parquet", "json", "jsonl", "csv.gz"]
)
@pytest.mark.parametrize(
    "content", [b"", b"\x00\x01\xff" * 99, b"<a><b", b"[" * 10**5, b"graph [ node [ id 1"], ids=range(5)
)
def test_rubbish_is_refused_in_every_format(save, suffix, content):
    with pytest.raises(InputError, match=f"file.{suffix}"):
        read(save(f"file.{suffix}", content))


@pytest.mark.parametrize("size", ["3 3 999999999999", "99999999999 99999999999 1", "3 3 2"])
def test_matrix_market_that_overstates_its_size_is_refused(save, size):
    with pytest.raises(InputError):
        read(save("graph.mtx", f"%%MatrixMarket matrix coordinate pattern general\n{size}\n1 2\n"))
