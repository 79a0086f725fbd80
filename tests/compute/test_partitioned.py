"""Partitioned Parquet on two worker processes, against the reader and the methods for one machine."""

from dataclasses import replace

import numpy as np
import pandas as pd
import pyarrow as pa
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from pyarrow import parquet
from scipy import sparse

import graphfill as gf
from graphfill.cli import main
from graphfill.compute import blocks, place
from graphfill.imputation import ColumnMean, NeighbourMean

pytest.importorskip("distributed")
from graphfill.compute.workers import Workers
from graphfill.io.partitioned import nodes as node_rows
from graphfill.io.partitioned import read_partitioned, write_partitioned

pytestmark = pytest.mark.distributed


def save(folder, frame, n_files=3):
    folder.mkdir()
    table = frame if isinstance(frame, pa.Table) else pa.Table.from_pandas(frame, preserve_index=False)
    for number, rows in enumerate(np.array_split(np.arange(len(table)), n_files)):
        parquet.write_table(table.take(rows), folder / f"part.{number}.parquet", row_group_size=17)
    return folder


def run(*arguments):
    with pytest.raises(SystemExit) as stop:
        main(list(map(str, arguments)))
    return stop.value.code


def awkward_frames(spell, weighted):
    """Repeats, both directions, loops, blank ends, a row without an id, and ids that one side lacks."""
    rng = np.random.default_rng(0)
    ids = spell(rng.permutation(90) * 10**12 - 5)
    ends = rng.integers(5, 90, (2, 700))
    edges = pd.DataFrame({"from": ids[ends[0]], "to": ids[ends[1]]}).convert_dtypes()
    edges.loc[[3, 400], "to"] = None
    if weighted:
        edges["Weight"] = rng.integers(0, 5, 700) / 2
    nodes = pd.DataFrame(
        {
            "height": np.where(rng.random(60) < 0.3, np.nan, rng.normal(170, 9, 60)),
            "id": ids[:60],
            "visits": pd.Series(rng.integers(1, 30, 60)).where(rng.random(60) < 0.6),
            "colour": rng.choice(np.array(["red", "blue", None]), 60),
        }
    ).convert_dtypes()
    nodes.loc[30, "id"] = None
    return edges, nodes


def assert_same_graph(spread, whole):
    n_nodes = whole.n_nodes
    assert (spread.n_nodes, spread.n_edges) == (n_nodes, whole.n_edges)
    assert spread.ids[np.arange(n_nodes)].tolist() == whole.ids.tolist()
    assert spread.column_names.tolist() == whole.column_names.tolist()
    with place(spread) as there, place(whole) as here:
        for theirs, ours in zip(there.sample_edges(10**6, 0), here.sample_edges(10**6, 0), strict=True):
            assert_allclose(theirs, ours, rtol=1e-6)
        assert_allclose(
            there.result(there.map(blocks.dense, there.attributes)), blocks.dense(whole.attributes), atol=1e-6
        )
        assert_array_equal(
            np.asarray(there.result(there.known))[:, spread.groups], whole.known[:, whole.groups]
        )


@pytest.mark.parametrize(
    ("spell", "weighted", "n_parts"),
    [(np.asarray, False, 2), (lambda x: np.char.add("né", x.astype(str)), True, 5)],
)
def test_reads_what_one_machine_reads(client, tmp_path, monkeypatch, spell, weighted, n_parts):
    monkeypatch.setattr(Workers, "partition_count", lambda self, n_bytes: n_parts)
    edges, nodes = awkward_frames(spell, weighted)
    graph = read_partitioned(
        save(tmp_path / "edges", edges, 12), save(tmp_path / "nodes", nodes), client=client
    )
    assert_same_graph(graph, gf.Graph.from_frames(edges, nodes))
    assert "2 dropped (a missing end)" in graph.summary()
    assert "1 rows of the node table have no id" in graph.summary()


def test_edges_alone_in_one_file(client, tmp_path):
    edges = awkward_frames(np.asarray, True)[0]
    edges.to_parquet(tmp_path / "edges.parquet")
    graph = read_partitioned(tmp_path / "edges.parquet", client=client, weight="none")
    assert_same_graph(graph, gf.Graph.from_frames(edges, weight="none"))


def test_files_that_differ_in_their_columns(client, tmp_path):
    parts = {
        "region=north/0.parquet": {"id": pa.array([1, 2], pa.int32()), "x": pa.nulls(2)},
        "region=south/0.parquet": {"id": [3, 4], "x": [0.5, 2.5], "__index_level_0__": [8, 9]},
        "region=south/1.parquet": {"id": [5]},
    }
    for name, cells in parts.items():
        (tmp_path / "nodes" / name).parent.mkdir(parents=True, exist_ok=True)
        parquet.write_table(pa.table(cells), tmp_path / "nodes" / name)
    edges = save(tmp_path / "edges", pa.table({"source": [1, 2, 3], "target": [2, 3, 6]}))
    filled = ColumnMean().fit_transform(read_partitioned(edges, tmp_path / "nodes", client=client))
    assert pa.concat_tables(filled).to_pydict() == {
        "id": [1, 2, 3, 4, 5, 6],
        "x": [1.5, 1.5, 0.5, 2.5, 1.5, 1.5],
        "region": ["north", "north", "south", "south", "south", "south"],
    }


def test_ids_that_pandas_keeps_as_a_range(client, tmp_path):
    nodes = pd.DataFrame({"x": np.arange(9) / 7}, pd.RangeIndex(10, 28, 2, name="id"))
    nodes.to_parquet(tmp_path / "nodes.parquet", row_group_size=3)
    edges = save(tmp_path / "edges", pa.table({"source": [10, 12, 14], "target": [12, 14, 26]}))
    graph = read_partitioned(edges, tmp_path / "nodes.parquet", client=client)
    assert graph.ids[np.arange(graph.n_nodes)].tolist() == nodes.index.tolist()
    nodes.to_parquet(tmp_path / "nodes.parquet", index=False)
    with pytest.raises(gf.InputError, match="Cannot tell which column"):
        read_partitioned(edges, tmp_path / "nodes.parquet", client=client)


def test_text_ids_match_numbers_that_lost_their_zeros(client, tmp_path):
    edges = pd.DataFrame({"source": [7, 8, 10], "target": [8, 10, 11]})
    nodes = pd.DataFrame({"code": ["007", "008", "10"], "x": [0.5, 1.5, None]})
    graph = read_partitioned(save(tmp_path / "e", edges), save(tmp_path / "n", nodes), client=client)
    assert graph.ids[np.arange(4)].tolist() == ["007", "008", "10", "11"]
    assert (graph.n_nodes, graph.n_edges) == (4, 3)


def test_a_sample_keeps_each_columns_extremes():
    rare = np.zeros(1000)
    rare[[333, 777]] = -4, 9
    sample = node_rows._sample(pa.table({"rare": rare, "thin": [None] * 999 + ["x"]}), size=10)
    assert len(sample) == 12
    assert set(sample["rare"].to_pylist()) == {-4, 0, 9}
    assert sample["thin"].drop_null().to_pylist() == ["x"]


@pytest.mark.parametrize(
    ("edges", "nodes", "message"),
    [
        ({"weight": [1, 1, -2]}, {}, "after its first 1 rows, data row 2: the weight '-2'.*is negative"),
        ({}, {"id": [1, 2, 1]}, "several rows with the id 1"),
        ({}, {"id": [7, 8, 9]}, "None of the edges' ids"),
        ({}, {"x": [1.0, np.inf, 2.5]}, "infinite"),
        ({"target": [1.5, 2, 3]}, {}, "not whole"),
    ],
)
def test_bad_input_names_its_cause(client, tmp_path, edges, nodes, message):
    edges = save(tmp_path / "edges", pa.table({"source": [1, 2, 3], "target": [2, 3, 1]} | edges))
    nodes = save(tmp_path / "nodes", pa.table({"id": [1, 2, 3], "x": [0.5, 1.5, None]} | nodes))
    with pytest.raises(gf.InputError, match=message):
        read_partitioned(edges, nodes, client=client)


@pytest.fixture(scope="module")
def planted(tmp_path_factory):
    """The folders of a planted graph with text ids, and the same graph on one machine."""
    graph = gf.datasets.planted_graph(1500, 4, n_columns=5, signal=1.5).graph
    ids = np.char.add("n", np.arange(graph.n_nodes).astype(str))
    upper = sparse.triu(graph.adjacency, format="coo")
    edges = pd.DataFrame({"source": ids[upper.row], "target": ids[upper.col]})
    nodes = pd.DataFrame(np.where(graph.known, graph.attributes, np.nan), columns=list("abcde"))
    nodes["e"] = (nodes["e"] * 10).round().astype("Int32")
    nodes.insert(0, "id", ids)
    folder = tmp_path_factory.mktemp("planted")
    return save(folder / "edges", edges, 1), save(folder / "nodes", nodes), gf.Graph.from_frames(edges, nodes)


def test_clusters_agree_with_one_machine_though_a_worker_is_killed(client, planted, tmp_path, kill_a_worker):
    *folders, whole = planted
    graph = read_partitioned(*folders, client=client)
    kill_a_worker(at_product=10)
    model, native = (gf.Clusterer(n_clusters=4).fit(x) for x in (graph, whole))
    write_partitioned(graph.assignments(model.probabilities_), tmp_path / "out")
    written = pd.read_parquet(tmp_path / "out")
    assert list(written) == ["id", "cluster", "confidence", "evidence"]
    assert written["id"].tolist() == whole.ids.tolist()
    assert written["evidence"].tolist() == native.evidence_.tolist()
    assert_array_equal(written["cluster"], model.labels_.compute())
    assert gf.metrics.clustering_scores(native.labels_, written["cluster"])["ARI"] >= 0.98


def test_the_command_fills_as_one_machine_does(planted, tmp_path):
    edges, nodes, whole = planted
    assert run("impute", edges, "--nodes", nodes, "--scheduler", "local", "-o", tmp_path / "out") == 0
    filled, native = pd.read_parquet(tmp_path / "out"), gf.Imputer().fit_transform(whole)
    assert len(list((tmp_path / "out").iterdir())) == 2
    assert parquet.read_schema(tmp_path / "out" / "graphfill-00000.parquet").field("e").type == pa.int32()
    assert_allclose(filled[list("abcd")], native[list("abcd")], atol=0.01)
    assert_allclose(filled["e"].to_numpy(float), native["e"].to_numpy(float), atol=1)
    assert_array_equal(filled["a"][whole.has_attributes], whole.table["a"][whole.has_attributes])


def test_the_command_takes_an_address_and_any_format(client, planted, tmp_path):
    edges, nodes, whole = planted
    gf.write(whole, tmp_path / "edges.csv", tmp_path / "nodes.csv")
    flags = "--method", "neighbours", "--scheduler", client.scheduler.address, "-o", tmp_path / "out.csv"
    expected = NeighbourMean().fit_transform(whole)
    for inputs in ((edges, nodes), (tmp_path / "edges.csv", tmp_path / "nodes.csv")):
        assert run("impute", inputs[0], "--nodes", inputs[1], *flags) == 0
        assert_allclose(pd.read_csv(tmp_path / "out.csv")["a"], expected["a"], atol=1e-4)


@pytest.mark.parametrize(
    ("flags", "message"),
    [
        (["--top-k", "3"], "--top-k needs the graph on one machine"),
        (["--method", "saga"], "SAGA runs on one machine"),
        (["-o", "{edges}/inside"], "this run reads"),
        (["-o", "{folder}/out.xlsx"], "Parquet, CSV or TSV"),
    ],
)
def test_the_command_refuses_before_it_starts_a_cluster(planted, tmp_path, capsys, flags, message):
    flags = [flag.format(edges=planted[0], folder=tmp_path) for flag in flags]
    assert run("impute", planted[0], "--scheduler", "local", *flags) == 2
    assert message in capsys.readouterr().err


def test_a_result_as_a_dask_frame(client, planted):
    edges, nodes, whole = planted
    filled = ColumnMean().fit_transform(read_partitioned(edges, nodes, client=client))
    frame = filled.to_dask()
    assert frame.npartitions == 2
    assert frame["a"].mean().compute() == pytest.approx(whole.table["a"].mean(), abs=1e-5)


def test_an_output_replaces_only_an_earlier_output(client, planted, tmp_path):
    graph = read_partitioned(planted[0], client=client)
    table, out = gf.Imputer().fit_transform(graph), tmp_path / "out"
    out.mkdir()
    (out / "graphfill-00007.parquet").write_text("earlier")
    failing = replace(table, runs=lambda rows: 1 / 0)
    with pytest.raises(ZeroDivisionError):
        write_partitioned(failing, out)
    assert [path.name for path in tmp_path.rglob("*")] == ["out", "graphfill-00007.parquet"]
    write_partitioned(table, out)
    assert len(pd.read_parquet(out)) == graph.n_nodes
    (out / "thesis.txt").write_text("mine")
    with pytest.raises(gf.InputError, match=r"holds 'thesis\.txt'"):
        write_partitioned(table, out)


def test_methods_for_one_machine_refuse(client, planted):
    with pytest.raises(gf.InputError, match="SAGA runs on one machine"):
        gf.SAGA().fit(read_partitioned(planted[0], client=client))
