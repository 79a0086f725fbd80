"""Which texts are gaps: markers in a text file, and none in a typed source."""

import sqlite3
from contextlib import closing

import numpy as np
import pandas as pd
import pyarrow as pa
import pytest

import graphfill as gf


def from_file(folder, columns, **options):
    pd.DataFrame(columns).to_csv(folder / "nodes.csv", index_label="id")
    (folder / "edges.csv").write_text("source,target\n0,1\n")
    return gf.read(folder / "edges.csv", folder / "nodes.csv", **options)


def gap_rows(graph, name="x"):
    return np.flatnonzero(graph.gaps(graph.find_fields(name)[0])).tolist()


@pytest.mark.parametrize(
    ("cells", "options", "gaps"),
    [
        (["US", "NA", "DE", "N/A"], {}, [3]),
        (["EMEA", "NA", "EU", "APAC"], {}, []),
        (["red", "NA", "blue", "none", "NULL"], {}, [1, 4]),
        (["M", "F", "NA"], {}, [2]),
        (["+", "-", "?"], {}, [2]),
        (["Fe", "Na", "K", ""], {}, [3]),
        (["Ann", "Nat", "Bo", "NaN"], {}, [3]),
        (["NA", "Europe", "Asia"], {}, [0]),
        (["NA", "Europe", "Asia"], {"not_missing": "NA"}, []),
        (["US", "NA", "DE"], {"missing": "NA"}, [1]),
        (["5", "-999.0", "7", "unknown"], {"missing": "-999"}, [1, 3]),
    ],
)
def test_a_files_markers_are_judged_per_column(tmp_path, cells, options, gaps):
    assert gap_rows(from_file(tmp_path, {"x": cells}, **options)) == gaps


@pytest.mark.parametrize(("gap", "gaps"), [("", []), ("NA", [0])])
def test_na_is_a_word_in_a_file_that_leaves_its_gaps_blank(tmp_path, gap, gaps):
    assert gap_rows(from_file(tmp_path, {"x": ["NA", "Europe", "Asia"], "y": ["4", gap, "6"]})) == gaps


def test_a_node_that_only_an_edge_names_says_nothing_of_the_files_gaps(tmp_path):
    (tmp_path / "nodes.csv").write_text("id,x,y\n0,NA,4\n1,male,5\n2,female,6\n")
    (tmp_path / "edges.csv").write_text("source,target\n0,1\n2,3\n")
    assert gap_rows(gf.read(tmp_path / "edges.csv", tmp_path / "nodes.csv")) == [0, 3]


def test_the_summary_counts_each_marker(tmp_path):
    summary = from_file(
        tmp_path, {"x": ["4", "?", "6", "?", ""], "y": ["US", "NA", "DE", "?", "US"]}
    ).summary()
    assert "Taken for gaps: '?' in 3 cells of 'x', 'y'" in summary
    assert "Kept as they are: 'NA' in 1 cell of 'y'" in summary


def typed_graph(source, frame, folder, **options):
    if source == "pandas":
        return gf.Graph.from_table(frame, **options)
    if source == "arrow":
        return gf.Graph.from_table(pa.Table.from_pandas(frame), **options)
    if source == "parquet":
        frame.to_parquet(folder / "nodes.parquet")
        (folder / "edges.csv").write_text("source,target\n0,1\n")
        return gf.read(folder / "edges.csv", folder / "nodes.parquet", **options)
    with closing(sqlite3.connect(folder / "rows.sqlite")) as connection:
        frame.to_sql("rows", connection, index=False, dtype={"id": "integer primary key"})
    return gf.read(folder / "rows.sqlite", **options)


@pytest.mark.parametrize("source", ["pandas", "arrow", "parquet", "sqlite"])
def test_in_a_typed_source_only_null_is_a_gap(tmp_path, source):
    words = ["NA", "", "null", "red", "red", None] * 4
    amounts = ["4.5", "6", "n/a", None, "7", "8"] * 4
    graph = typed_graph(source, pd.DataFrame({"id": range(24), "x": words, "y": amounts}), tmp_path)
    assert gap_rows(graph, "x") == [5, 11, 17, 23]
    assert gap_rows(graph, "y") == [3, 9, 15, 21]
    assert graph.find_fields("y")[0].kind == ("category" if source == "sqlite" else "number")
    assert "Kept as they are" in graph.summary()


def test_a_typed_source_can_name_its_markers():
    assert gap_rows(gf.Graph.from_table(pd.DataFrame({"x": ["a", "NA", "b", "a"]}), missing="NA")) == [1]


def test_a_model_follows_the_later_source(tmp_path):
    words = {"x": ["NA", "Europe", "Asia", "Asia"]}
    in_file = from_file(tmp_path, words)
    in_frame = gf.Graph.from_table(pd.DataFrame(words))
    assert gap_rows(in_frame.with_encoding(in_file.encoding)) == []
    assert in_file.with_encoding(in_frame.encoding).observed.all()
