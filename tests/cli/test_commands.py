import csv
import json
import sqlite3
import subprocess
import sys
from contextlib import closing
from pathlib import Path
from xml.etree import ElementTree

import networkx as nx
import numpy as np
import openpyxl
import pandas as pd
import pytest
from pyarrow import parquet

from graphfill import read, write
from graphfill.graph import Graph

FILES = "edges.csv --nodes nodes.csv"


def rows(name):
    with Path(name).open(newline="") as file:
        return list(csv.reader(file))


def method_flags(method):
    if method in ("amgc", "saga"):
        pytest.importorskip("torch")
        return f"--method {method} --epochs 5"
    return f"--method {method}"


def test_inspect(run):
    account = json.loads(run(f"inspect {FILES} --json --kind score=category --ignore about").out)
    assert (account["nodes"], account["nodes_without_attributes"]) == (90, 20)
    kinds = {
        "cluster": "category",
        "id": "identifier",
        "pay": "number",
        "score": "category",
        "tags": "list",
        "since": "date",
    }
    assert account["columns"] == kinds
    assert "70 of the 90 in the edges are in the node table" in run(f"inspect {FILES}").out


def test_cluster_finds_the_groups_and_repeats_itself(run, labels):
    printed = run(f"cluster {FILES} -k 2 -o out.csv")
    assert not printed.out and "rows read" in printed.err
    result = pd.read_csv("out.csv")
    assert result.columns.tolist() == ["id", "cluster", "confidence", "evidence", "level_1"]
    assert result["evidence"].tolist() == ["attributes"] * 70 + ["neighbours"] * 20
    assert abs(np.mean(result["cluster"] == labels[result["id"]]) - 0.5) > 0.45
    assert run(f"cluster {FILES} -k 2").out == Path("out.csv").read_text()


@pytest.mark.parametrize("method", ["auto", "amgc"])
def test_clusters_open_in_gephi_beside_the_users_columns(run, method):
    run(f"cluster {FILES} -k 2 {method_flags(method)} -o out.gexf")
    node = nx.read_gexf("out.gexf").nodes["001"]
    assert node["cluster"] in (0, 1)
    assert isinstance(node["score"], float)
    assert rows("nodes.csv")[2][0] in node.values()


@pytest.mark.parametrize("method", ["auto", "mean", "saga"])
def test_impute_changes_only_the_gaps(run, method):
    run(f"impute {FILES} {method_flags(method)} -o out.csv --trust trust.csv")
    before, after = rows("nodes.csv"), rows("out.csv")
    assert len(after) == 91
    for old, new in zip(before, after, strict=False):
        assert all(
            cell == kept or (cell == "NA" and kept.startswith("$"))
            for cell, kept in zip(old, new, strict=True)
        )
    assert all(all(row[:-1]) and not row[-1] for row in after[71:])
    assert pd.read_csv("trust.csv")["pay_filled"].sum() == 30


def cell_texts(name):
    """The node columns of a written file, each cell as a library other than ours gives it, in text."""
    if name.endswith("parquet"):
        records = parquet.read_table(name).to_pylist()
    elif name.endswith("sqlite"):
        with closing(sqlite3.connect(name)) as database:
            database.row_factory = sqlite3.Row
            records = list(map(dict, database.execute("SELECT * FROM nodes")))
    elif name.endswith("xlsx"):
        header, *body = openpyxl.load_workbook(name).active.iter_rows()
        records = [{top.value: shown(cell) for top, cell in zip(header, row, strict=True)} for row in body]
    else:
        root = ElementTree.parse(name).getroot()
        keys = [*root.iterfind(".//{*}key"), *root.iterfind(".//{*}attribute")]
        names = {key.get("id"): key.get("attr.name", key.get("title")) for key in keys}
        records = [
            {"id": node.get("id")}
            | {names[cell.get("key")]: cell.text for cell in node.iterfind("{*}data")}
            | {names[cell.get("for")]: cell.get("value") for cell in node.iterfind(".//{*}attvalue")}
            for node in root.iterfind(".//{*}node")
        ]
    return [{name: str(cell) for name, cell in record.items() if cell is not None} for record in records]


def shown(cell):
    places = len(cell.number_format.partition(".")[2])
    return f"{cell.value:.{places}f}" if places else cell.value


@pytest.mark.parametrize("suffix", ["parquet", "xlsx", "graphml", "gexf", "sqlite"])
def test_every_output_format_holds_the_text_of_the_known_cells_and_the_same_fills(run, suffix):
    table = pd.read_csv("nodes.csv", dtype=str, keep_default_na=False).drop(columns="score")
    table["price"] = [("1.50", "2.5", "3.125", "")[row % 4] for row in range(70)]
    table["long"] = [f"0.1000000000000000000{row % 9 + 1}" if row % 5 else "" for row in range(70)]
    table["count"] = [str(2**53 + row) if row % 6 else "NA" for row in range(70)]
    table.to_csv("nodes.csv", index=False)
    for name in ("out.csv", f"out.{suffix}"):
        run(f"impute {FILES} --kind count=number --kind long=number --method neighbours -o {name}")
    found, (header, *body) = cell_texts(f"out.{suffix}"), rows("out.csv")
    for given, written in zip(table.to_dict("records"), found, strict=False):
        assert {item for item in given.items() if item[1] not in ("", "NA")} <= written.items()
    assert found == [{name: cell for name, cell in zip(header, row, strict=True) if cell} for row in body]


def test_a_matrix_is_filled_whole_or_ranked(run):
    values = np.array([[1, 0, 1], [0, 0, 0], [1, 1, 0]])
    write(Graph(np.ones((3, 3)), values, [True, False, True], column_names=list("uvw")), "graph.npz")
    for name in ("out.npy", "out.npz", "out.csv"):
        run(f"impute graph.npz --method mean -o {name}")
    for filled in (
        np.load("out.npy"),
        read("out.npz").attributes,
        pd.read_csv("out.csv", index_col=0).to_numpy(),
    ):
        assert filled.tolist() == [[1, 0, 1], [1, 0.5, 0.5], [1, 1, 0]]
    run("impute graph.npz --method mean --top-k 2 -o top.csv")
    assert rows("top.csv")[0] == ["id", "rank", "attribute", "score", "filled"]
    assert rows("top.csv")[3] == ["1", "1", "u", "1", "true"]


@pytest.mark.parametrize("method", ["auto", "amgc", "saga"])
def test_embed(run, method):
    run(f"embed {FILES} -k 2 {method_flags(method)} -o out.parquet")
    result = pd.read_parquet("out.parquet").set_index("id")
    assert (len(result), result.index[0], result.columns[0]) == (90, "000", "dim_0")
    assert np.isfinite(result).all(axis=None)


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ("inspect nowhere.csv", "nowhere.csv does not exist"),
        (f"inspect {FILES} --kind pay", "COLUMN=KIND"),
        (f"inspect {FILES} --ignore wage", "no column 'wage'"),
        (f"cluster {FILES} -k 91 -o out.csv", "91 clusters"),
        (f"cluster {FILES} -k many -o out.csv", "-k"),
        (f"cluster {FILES} --method amgc -o out.csv", "-k"),
        (f"cluster {FILES} --epochs 3 -o out.csv", "--epochs"),
        (f"cluster {FILES} -o ./nodes.csv", "already reads"),
        ("cluster nowhere.csv -o no/out.csv", "folder no does not exist"),
        (f"cluster {FILES} -o out.pdf", "must end in"),
        (f"impute {FILES} --method magic -o out.csv", "auto, saga, mean"),
        (f"impute {FILES} --top-k 3 -o out.csv", "mixed"),
        (f"impute {FILES} -o out.csv --trust out.csv", "already reads or writes"),
        ("impute edges.csv -o out.csv", "--nodes"),
    ],
)
def test_bad_input_exits_with_2_and_writes_nothing(run, tmp_path, line, message):
    assert message in run(line, status=2).err
    assert sorted(path.name for path in tmp_path.iterdir()) == ["edges.csv", "nodes.csv"]


def test_an_interrupt_leaves_no_partial_file(run, tmp_path, monkeypatch):
    def interrupted(file, *_):
        file.write("half")
        raise KeyboardInterrupt

    monkeypatch.setattr("graphfill.io.writing.write_delimited", interrupted)
    run(f"impute {FILES} --method mean -o out.csv", status=130)
    assert sorted(path.name for path in tmp_path.iterdir()) == ["edges.csv", "nodes.csv"]


def test_cells_cannot_drive_the_terminal(run):
    Path("nodes.csv").write_text("id,\x1b[2Jage\n001,4\n002,5\n")
    assert "\\x1b[2Jage" in run(f"inspect {FILES}").out


@pytest.mark.parametrize(("line", "unneeded"), [("--help", "pandas"), (f"cluster {FILES} -k 2", "networkx")])
def test_commands_import_only_what_they_need(line, unneeded):
    done = subprocess.run(
        [sys.executable, "-X", "importtime", "-m", "graphfill", *line.split()],
        capture_output=True,
        text=True,
        check=True,
    )
    imported = {row.split("|")[-1].strip() for row in done.stderr.splitlines()}
    assert "typer" in imported
    assert not imported & {unneeded, "torch", "dask", "matplotlib", "openpyxl"}
