"""Parquet folders as Spark, Hive, Dask and Delta Lake leave them."""

from datetime import datetime

import pandas as pd
import pyarrow as pa
import pytest
from pyarrow import parquet

from graphfill import InputError, read
from graphfill.io.formats.parquet import ParquetRows, read_parquet


def part(path, options=None, **columns):
    path.parent.mkdir(parents=True, exist_ok=True)
    parquet.write_table(pa.table(columns), path, **options or {})


def test_parts_come_in_natural_order_with_every_column(tmp_path):
    for number in range(11):
        part(tmp_path / f"part.{number}.parquet", id=[number], size=pa.array([1], pa.int8()))
    part(tmp_path / "part.11.parquet", id=[11], size=[2.5], late=["x"])
    for name in ("_SUCCESS", ".part.0.parquet.crc", "README.txt"):
        (tmp_path / name).write_text("not data")
    assert read_parquet(tmp_path).cells.to_pydict() == {
        "id": list(range(12)),
        "size": [1] * 11 + [2.5],
        "late": [None] * 11 + ["x"],
    }


def test_hive_partitions_keep_their_text(tmp_path, save):
    for node, value in enumerate(["01234", "A%2Fb", "__HIVE_DEFAULT_PARTITION__"]):
        part(tmp_path / "run=1" / f"zip={value}" / "part-0.parquet", id=[node])
    graph = read(save("edges.csv", "source,target\n0,1\n1,2\n"), tmp_path / "run=1")
    assert graph.table.fillna("").to_dict("list") == {"id": [0, 1, 2], "zip": ["01234", "A/b", ""]}
    assert ParquetRows.open(tmp_path / "run=1")[1:].read(["zip"])["zip"].to_pylist() == ["A/b", None]


def test_sparks_last_day(tmp_path):
    days = [datetime(9999, 12, 31), datetime(1, 1, 1), datetime(2020, 2, 3, 4, 5, 6, 7)]
    options = {"use_deprecated_int96_timestamps": True, "store_schema": False}
    part(tmp_path / "a.parquet", options, until=days)
    assert read_parquet(tmp_path / "a.parquet").cells["until"].to_pylist() == days


def test_a_delta_table_is_its_latest_version_in_its_own_schema(tmp_path):
    deltalake = pytest.importorskip("deltalake")
    first = pa.table({"id": [1, 2, 3], "zip": ["007", "a b/c%", None], "year": [1999, 2000, 2001]})
    deltalake.write_deltalake(tmp_path, first, partition_by=["zip", "year"])
    deltalake.DeltaTable(tmp_path).delete("id = 1")
    later = pa.table({"id": [4], "zip": ["007"], "year": [2002], "late": [0.5]})
    deltalake.write_deltalake(tmp_path, later, mode="append", schema_mode="merge")
    part(tmp_path / "uncommitted.parquet", id=[9])
    assert read_parquet(tmp_path).cells.sort_by("id").to_pydict() == {
        "id": [2, 3, 4],
        "zip": ["a b/c%", None, "007"],
        "year": [2000, 2001, 2002],
        "late": [None, None, 0.5],
    }


def test_an_incomplete_checkpoint_loses_no_rows(tmp_path):
    deltalake = pytest.importorskip("deltalake")
    for number in range(4):
        deltalake.write_deltalake(tmp_path, pa.table({"id": [number]}), mode="append")
    deltalake.DeltaTable(tmp_path).create_checkpoint()
    log = tmp_path / "_delta_log"
    whole = log / f"{3:020}.checkpoint.parquet"
    parquet.write_table(parquet.read_table(whole)[:3], log / f"{3:020}.checkpoint.{1:010}.{2:010}.parquet")
    whole.unlink()
    (log / "_last_checkpoint").unlink()
    assert sorted(read_parquet(tmp_path).cells["id"].to_pylist()) == [0, 1, 2, 3]
    (log / f"{1:020}.json").unlink()
    with pytest.raises(InputError, match="as a Delta Lake table"):
        read_parquet(tmp_path)


def test_a_delta_feature_that_is_not_understood_is_named(tmp_path):
    deltalake = pytest.importorskip("deltalake")
    settings = {"delta.enableDeletionVectors": "true"}
    deltalake.write_deltalake(tmp_path, pa.table({"id": [1]}), configuration=settings)
    with pytest.raises(InputError, match="deletionVectors"):
        read_parquet(tmp_path)


def test_parts_that_disagree_are_not_called_damaged(tmp_path):
    part(tmp_path / "0.parquet", id=[1])
    part(tmp_path / "1.parquet", id=["x"])
    with pytest.raises(InputError, match=r"do not make one table.*id"):
        read_parquet(tmp_path)


def test_an_unnamed_pandas_index_is_kept_only_if_it_may_be_the_id(tmp_path, save):
    edges = save("edges.csv", "source,target\nb,a\n")
    pd.DataFrame({"age": [31, 45]}, ["a", "b"]).to_parquet(tmp_path / "indexed.parquet")
    pd.DataFrame({"id": ["a", "b"], "age": [31, 45]}, [9, 4]).to_parquet(tmp_path / "sorted.parquet")
    for name in ("indexed.parquet", "sorted.parquet"):
        graph = read(edges, tmp_path / name)
        assert (graph.ids.tolist(), graph.column_names.tolist()) == (["a", "b"], ["age"])
