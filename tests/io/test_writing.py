import csv
import os
import signal
import stat

import networkx as nx
import numpy as np
import openpyxl
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from pyarrow import parquet

from graphfill import Graph, InputError, read, write
from graphfill.cli.output import Destination
from graphfill.columns.cells import MARKERS
from graphfill.utils.atomic import check_writable, replacing

AWKWARD = [
    "NA",
    "007",
    "7",
    "=1+1",
    'a,"b"',
    "<r>x</r>",
    "_x0041_",
    "a;b|c",
    "# no",
    "x\r\ny",
    "a\rb",
    "nan",
    'x, "y',
]
letters = st.characters(codec="utf-8", exclude_categories=["Cc", "Cn", "Zl", "Zp", "Zs"])
texts = st.sampled_from(AWKWARD) | st.text(letters | st.sampled_from(' ,;"\n'), min_size=1, max_size=8)
names = texts.filter(lambda text: text == text.strip() and text not in ("\\N", "#N/A", "id"))
numbers = st.integers(-(10**18), 10**18).map(str) | st.floats(-1e9, 1e9).map(repr) | st.just("1.50")


def spelling(cell, like):
    """A cell's text. A float has none of its own, so either of its shortest spellings will do."""
    if isinstance(cell, float) and like == np.format_float_positional(cell, trim="-"):
        return like
    return str(cell)


@st.composite
def tables(draw):
    ids = [
        "first",
        "second",
        *draw(st.sets(names.filter(lambda text: text not in ("first", "second")), max_size=5).map(sorted)),
    ]
    edge = st.tuples(st.sampled_from(ids), st.sampled_from(ids), st.sampled_from([1, 0.1, 7]))
    edges = pd.DataFrame(
        [("first", "second", 1), *draw(st.lists(edge, max_size=8))], columns=["source", "target", "weight"]
    )

    def column(cells):
        return pd.array(draw(st.lists(st.none() | cells, min_size=len(ids), max_size=len(ids))), "string")

    return edges, pd.DataFrame({"id": ids, "note": column(texts), "amount": column(numbers)})


@pytest.mark.parametrize("suffix", ["csv", "tsv", "csv.gz", "parquet", "xlsx", "graphml", "gexf"])
@settings(max_examples=15)
@given(tables())
def test_write_then_read_is_the_identity(tmp_path_factory, links, suffix, frames):
    folder, graph = tmp_path_factory.mktemp("round"), Graph.from_frames(*frames, missing=sorted(MARKERS))
    paths = [folder / f"{name}.{suffix}" for name in ("graph", "nodes")[: 1 if suffix[0] == "g" else 2]]
    write(graph, *paths)
    again = read(*paths, missing=sorted(MARKERS))
    assert again.ids.tolist() == graph.ids.tolist()
    assert links(again) == links(graph)
    assert np.array_equal(again.attributes, graph.attributes)
    for name in ("note", "amount"):
        before, after = (each.table[name].dropna() for each in (graph, again))
        assert {row: spelling(cell, before[row]) for row, cell in after.items()} == before.to_dict()


@pytest.mark.parametrize("suffix", ["parquet", "xlsx", "graphml", "gexf"])
@pytest.mark.parametrize(
    ("cells", "stored"),
    [
        ("1.50 2.25 -3.00", "decimal128(38, 2)"),
        ("1.5 2.25 3.0", "double"),
        ("1.5 2.25 3", "double"),
        ("0.00001 0.5 2.5", "double"),
        ("1.50 2.5 3.125", "string"),
        ("1e5 2.5E-3 7", "string"),
        ("0.10000000000000000001 0.5 2.5", "string"),
        ("-0 -0.0 2.50", "string"),
        ("007 012 007", "string"),
        ("+5 7 9", "string"),
        ("9007199254740993 1 2", "int64"),
        ("9007199254740993 1.5 2", "string"),
        ("123456789012345678901234 1 2", "string"),
    ],
)
def test_a_known_cell_keeps_its_exact_text(tmp_path, load, suffix, cells, stored):
    cells = cells.split()
    graph = load("a,b\n", "id,x\na,{}\nb,{}\nc,{}\n".format(*cells))
    paths = [tmp_path / f"{name}.{suffix}" for name in ("graph", "table")[: 1 if suffix[0] == "g" else 2]]
    write(graph, *paths)
    assert list(map(spelling, read(*paths).table["x"], cells)) == cells
    if suffix == "parquet":
        assert str(parquet.read_schema(paths[1]).field("x").type) == stored


@pytest.mark.parametrize("suffix", ["npz", "csv"])
def test_a_matrix_keeps_its_values_and_gaps(tmp_path, suffix):
    graph = Graph(
        np.ones((3, 3)), [[0.1, np.nan], [2, 3], [4, 5.5]], ids=["a", "b", "c"], column_names=["u", "v"]
    )
    paths = [tmp_path / f"graph.{suffix}", *([tmp_path / "nodes.csv"] * (suffix == "csv"))]
    write(graph, *paths)
    again = read(*paths)
    assert (again.ids.tolist(), again.column_names.tolist()) == (["a", "b", "c"], ["u", "v"])
    assert np.array_equal(again.observed, graph.observed)
    values = again.attributes if suffix == "npz" else again.table[["u", "v"]].astype(float).fillna(0)
    assert np.array_equal(values, graph.attributes)


@pytest.mark.parametrize("suffix", ["graphml", "gexf"])
def test_networkx_opens_what_is_written(tmp_path, load, suffix):
    graph = load("source,target,weight\na,<b>,2\n", 'id,Label,age,pay\na,A & co,31,"$1,200"\n<b>,B,45,$90\n')
    write(graph, tmp_path / f"graph.{suffix}")
    peer = getattr(nx, f"read_{suffix}")(tmp_path / f"graph.{suffix}")
    assert {key.lower(): value for key, value in peer.nodes["a"].items()} == {
        "label": "A & co",
        "age": 31,
        "pay": "$1,200",
    }
    assert peer["a"]["<b>"]["weight"] == 2


def test_a_gexf_drawing_survives(tmp_path):
    peer = nx.path_graph(2)
    for node in peer:
        peer.nodes[node]["viz"] = {"position": {"x": 1.5 + node, "y": 2.0, "z": 0.0}, "size": 4.0}
    nx.write_gexf(peer, tmp_path / "in.gexf")
    write(read(tmp_path / "in.gexf"), tmp_path / "out.gexf")
    assert nx.read_gexf(tmp_path / "out.gexf").nodes["1"]["viz"] == peer.nodes[1]["viz"]


def test_formulas_are_stored_as_text(tmp_path, load):
    graph = load("source,target\n=A1,007\n", "id,=head,age\n=A1,=1+1,31\n007,@SUM(A1),45\n")
    write(graph, tmp_path / "edges.xlsx", tmp_path / "nodes.xlsx")
    rows = list(openpyxl.load_workbook(tmp_path / "nodes.xlsx").active.iter_rows())
    assert [[cell.value for cell in row] for row in rows] == [
        ["id", "=head", "age"],
        ["=A1", "=1+1", 31],
        ["007", "@SUM(A1)", 45],
    ]
    assert {cell.data_type for row in rows for cell in row} == {"s", "n"}


def test_a_result_replaces_the_node_table(tmp_path, load):
    graph = load("source,target\na,b\n")
    write(graph, tmp_path / "out.csv", tmp_path / "result.csv", table=pd.DataFrame({"cluster": [1, 0]}))
    with (tmp_path / "result.csv").open() as file:
        assert list(csv.reader(file)) == [["id", "cluster"], ["a", "1"], ["b", "0"]]


def test_a_failed_write_leaves_the_old_file_alone(tmp_path, save):
    old = save("old.graphml", "precious")
    graph = Graph.from_frames(pd.DataFrame({"source": ["a"], "target": ["b\x01c"]}))
    with pytest.raises(InputError, match="control character"):
        write(graph, old)
    assert [path.read_text() for path in tmp_path.iterdir()] == ["precious"]


@pytest.mark.parametrize("suffix", ["csv", "csv.gz", "parquet", "xlsx", "gexf"])
def test_ctrl_c_during_a_write_leaves_the_old_file_alone(tmp_path, save, suffix):
    old = save(f"old.{suffix}", "precious")
    graph = Graph.from_frames(pd.DataFrame({"source": ["a"], "target": ["b"]}))

    def blocks():
        yield graph.node_table.cells[:1]
        os.kill(os.getpid(), signal.SIGINT)
        yield graph.node_table.cells[1:]

    # A test run in the background starts with SIGINT ignored.
    previous = signal.signal(signal.SIGINT, signal.default_int_handler)
    try:
        with pytest.raises(KeyboardInterrupt):
            Destination(old, []).write_filled(graph, blocks())
    finally:
        signal.signal(signal.SIGINT, previous)
    assert [path.read_text() for path in tmp_path.iterdir()] == ["precious"]


def test_a_replaced_file_stays_private(save):
    old = save("old.csv", "old")
    old.chmod(0o600)
    with replacing(old) as scratch:
        scratch.write_text("new")
    assert (old.read_text(), stat.S_IMODE(old.stat().st_mode)) == ("new", 0o600)


def test_unwritable_paths(tmp_path, save):
    source = save("edges.csv", "")
    (tmp_path / "soft.csv").symlink_to(source)
    (tmp_path / "hard.csv").hardlink_to(source)
    cases = {
        "soft.csv": "already reads",
        "hard.csv": "already reads",
        "no/x.csv": "does not exist",
        ".": "folder",
        "x" * 300: "too long",
    }
    for name, message in cases.items():
        with pytest.raises(InputError, match=message):
            check_writable(tmp_path / name, [source])
