"""What goes out keeps its types, and a run that is stopped or starved leaves nothing behind."""

import errno
import os
import signal
import subprocess
import sys
from datetime import datetime

import networkx as nx
import openpyxl
import pandas as pd
import pyarrow as pa
import pytest
from pyarrow import parquet

from graphfill import Graph, read, write
from graphfill.cli import main

posix = pytest.mark.skipif(os.name != "posix", reason="needs POSIX signals and limits")
RING = "source,target\n" + "".join(f"{node},{node % 12 + 1}\n" for node in range(1, 13))


def impute(*arguments):
    with pytest.raises(SystemExit) as end:
        main(["impute", "--method", "neighbours", *map(str, arguments)])
    assert end.value.code == 0


def test_a_workbook_s_cells_keep_their_types_and_the_fills_take_them(tmp_path, save):
    book = openpyxl.Workbook()
    book.active.append(["id", "since", "seen", "member", "share", "code"])
    for node in range(1, 13):
        row = [datetime(2020, node, 3), datetime(2021, 1, node, 9, 30), node > 6, node / 40, f"0{node % 2}7"]
        book.active.append([node, *(row if node != 3 else [])])
        book.active.cell(node + 1, 5).number_format = "0.0%"
    book.save(tmp_path / "in.xlsx")
    impute(save("edges.csv", RING), "--nodes", tmp_path / "in.xlsx", "-o", tmp_path / "out.xlsx")
    before, after = (
        list(openpyxl.load_workbook(tmp_path / x).active.values) for x in ("in.xlsx", "out.xlsx")
    )
    assert after[:3] + after[4:] == before[:3] + before[4:]
    assert {tuple(map(type, row)) for row in after[1:]} == {(int, datetime, datetime, bool, float, str)}
    assert openpyxl.load_workbook(tmp_path / "out.xlsx").active["E4"].number_format.endswith("%")


def test_parquet_columns_keep_their_types(tmp_path, save):
    given = pa.table(
        {
            "id": pa.array(range(1, 13), pa.int32()),
            "digits": [None, *(str(node % 5 * 11) for node in range(11))],
            "small": pa.array([None, *range(11)], pa.int8()),
            "ratio": pa.array([None, *(node / 7 for node in range(11))], pa.float32()),
            "member": [None, *(node > 4 for node in range(11))],
            "since": pa.array(
                [None, *(datetime(2020, 1, 1 + node) for node in range(11))], pa.timestamp("ms")
            ),
        }
    )
    parquet.write_table(given, tmp_path / "in.parquet")
    impute(save("edges.csv", RING), "--nodes", tmp_path / "in.parquet", "-o", tmp_path / "out.parquet")
    filled = parquet.read_table(tmp_path / "out.parquet")
    assert filled[1:] == given[1:]
    assert not any(column.null_count for column in filled.columns)


@pytest.mark.parametrize("kind", [nx.Graph, nx.DiGraph, nx.MultiDiGraph])
@pytest.mark.parametrize("suffix", ["graphml", "gexf"])
def test_a_graph_file_keeps_its_direction_relations_and_columns(tmp_path, suffix, kind):
    peer = kind()
    peer.add_nodes_from((f"n{x}", {"vip": x > 1, "zip": f"1{x}", "age": 30 + x}) for x in range(4))
    for x, (source, target) in enumerate([(0, 1), (1, 2), (1, 0), (3, 1), (0, 1), (2, 3)]):
        columns = {
            "relation": "ab"[x % 2],
            "note": f"é{x}",
            "since": 2000 + x,
            "open": x > 2,
            "weight": x + 0.5,
        }
        peer.add_edge(f"n{source}", f"n{target}", **columns)
    getattr(nx, f"write_{suffix}")(peer, tmp_path / f"in.{suffix}")
    write(read(tmp_path / f"in.{suffix}"), tmp_path / f"out.{suffix}")

    def content(name):
        graph = getattr(nx, f"read_{suffix}")(tmp_path / f"{name}.{suffix}")
        edges = [(*ends, [(x, data[x]) for x in sorted(columns)]) for *ends, data in graph.edges(data=True)]
        return (
            type(graph),
            repr([(x, sorted(data.items())) for x, data in graph.nodes(data=True)]),
            repr(sorted(edges)),
        )

    assert content("out") == content("in")


def test_a_gexf_list_stays_a_list(tmp_path):
    nodes = pd.DataFrame({"id": ["a", "b"], "tags": [["x", "y z"], ["x"]]})
    write(Graph.from_frames(pd.DataFrame({"source": ["a"], "target": ["b"]}), nodes), tmp_path / "out.gexf")
    assert 'title="tags" type="liststring"' in (tmp_path / "out.gexf").read_text()
    assert read(tmp_path / "out.gexf").table["tags"].tolist() == nodes["tags"].tolist()


def test_an_edge_list_keeps_its_columns_and_a_weight_under_another_name(tmp_path, load):
    write(load("from,to,count,how\na,b,2,mail\nb,c,5,call\n"), tmp_path / "out.graphml")
    peer = nx.read_graphml(tmp_path / "out.graphml")
    assert (peer.is_directed(), peer["b"]["c"]) == (True, {"count": 5, "how": "call", "weight": 5})


def stopped_run(tmp_path, preamble, output):
    """Run a command in a process of its own, after `preamble`, and check that only the inputs are left."""
    (tmp_path / "edges.csv").write_text(RING)
    (tmp_path / "nodes.csv").write_text("id,age\n1,30\n2,40\n")
    line = ["impute", "edges.csv", "--nodes", "nodes.csv", "--method", "mean", "-o", output]
    code = f"import os, signal, sys\n{preamble}\nfrom graphfill.cli import main\nmain({line})"
    done = subprocess.run(
        [sys.executable, "-c", code],
        cwd=tmp_path,
        env=os.environ | {"TMPDIR": str(tmp_path)},
        capture_output=True,
    )
    assert sorted(file.name for file in tmp_path.iterdir()) == ["edges.csv", "nodes.csv"]
    assert b"Traceback" not in done.stderr and b"Exception" not in done.stderr
    return done


@posix
def test_a_hang_up_during_the_write_leaves_no_file(tmp_path):
    preamble = (
        "signal.signal(signal.SIGHUP, signal.SIG_DFL)\n"
        "from graphfill.io import writing\n"
        "writing.write_delimited = lambda file, *_: (file.write('id'), os.kill(os.getpid(), signal.SIGHUP))"
    )
    assert stopped_run(tmp_path, preamble, "out.csv").returncode == 128 + signal.SIGHUP


@posix
@pytest.mark.parametrize("module", ["typer", "numpy"])
def test_ctrl_c_while_the_libraries_load_is_quiet(tmp_path, module):
    preamble = (
        "signal.signal(signal.SIGINT, signal.default_int_handler)\n"
        f"sys.addaudithook(lambda event, given: event == 'import' and given[0] == {module!r}"
        " and os.kill(os.getpid(), signal.SIGINT))"
    )
    assert stopped_run(tmp_path, preamble, "out.csv").returncode == 128 + signal.SIGINT


@posix
@pytest.mark.filterwarnings("error::pytest.PytestUnraisableExceptionWarning")
@pytest.mark.parametrize("output", ["out.xlsx", "out.csv", "out.parquet", "out.sqlite", "out.gexf", "out/"])
def test_a_full_disk_is_one_line_and_leaves_no_file(tmp_path, save, monkeypatch, capsys, output):
    import resource

    inputs = [save("edges.csv", RING), save("nodes.csv", "id,age\n1,30\n2,40\n")]
    monkeypatch.setattr("tempfile.tempdir", str(tmp_path))
    limits = resource.getrlimit(resource.RLIMIT_FSIZE)
    # To a program, a limit on the size of its files is a full disk under another error number.
    resource.setrlimit(resource.RLIMIT_FSIZE, (30, limits[1]))
    try:
        with pytest.raises(SystemExit) as end:
            main(
                ["impute", str(inputs[0]), f"--nodes={inputs[1]}", "--method=mean", f"-o{tmp_path}/{output}"]
            )
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, limits)
    message = capsys.readouterr().err.splitlines()[-1]
    assert (end.value.code, sorted(tmp_path.iterdir())) == (2, inputs)
    assert message.startswith("Error: ") and message.endswith(f"{tmp_path}/{output.rstrip('/')}'")
    assert os.strerror(errno.EFBIG) in message or "I/O error" in message
