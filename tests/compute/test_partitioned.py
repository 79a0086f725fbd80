"""Methods and commands on partitioned Parquet, with two worker processes, against one machine."""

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
from graphfill.imputation import ColumnMean, NeighbourMean

pytest.importorskip("distributed")
from graphfill.io.partitioned import read_partitioned, write_partitioned

pytestmark = pytest.mark.distributed


def run(*arguments):
    with pytest.raises(SystemExit) as stop:
        main(list(map(str, arguments)))
    return stop.value.code


@pytest.fixture(scope="module")
def planted(tmp_path_factory, save):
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
    failing = replace(table, runs=lambda *_: 1 / 0)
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
