"""Which files of a folder are read, and which of them are one table."""

import pandas as pd
import pytest

from graphfill import InputError, read

PEOPLE = pd.DataFrame({"id": range(1, 31), "age": range(20, 50)})
GOODS = pd.DataFrame({"id": range(1, 6), "price": [9.5, 3.25, 8.0, 1.5, 2.75]})


def write(frame, path):
    path.parent.mkdir(exist_ok=True)
    if path.suffix == ".csv":
        frame.to_csv(path, index=False)
    else:
        frame.to_parquet(path, index=False)


@pytest.mark.parametrize("suffix", ["csv", "parquet"])
@pytest.mark.parametrize("second", [GOODS, GOODS.rename(columns={"id": "sku"})])
def test_numbered_files_with_other_columns_are_other_tables(tmp_path, suffix, second):
    write(PEOPLE, tmp_path / f"table1.{suffix}")
    write(second, tmp_path / f"table2.{suffix}")
    assert read(tmp_path).account()["node_types"] == {"table1": 30, "table2": 5}


@pytest.mark.parametrize("suffix", ["csv", "parquet"])
def test_numbered_files_with_the_same_columns_are_one_table(tmp_path, suffix):
    write(PEOPLE[:20], tmp_path / f"table1.{suffix}")
    write(PEOPLE[20:][["age", "id"]], tmp_path / f"table2.{suffix}")
    graph = read(tmp_path)
    assert graph.table.astype(int).equals(PEOPLE)
    assert "are read as one table" in graph.summary()


def test_the_parts_of_a_node_table_must_agree(tmp_path, save):
    write(PEOPLE, tmp_path / "nodes" / "1.csv")
    write(GOODS, tmp_path / "nodes" / "2.csv")
    with pytest.raises(InputError, match="no parts of one table"):
        read(save("edges.csv", "source,target\n1,2\n"), tmp_path / "nodes")


def test_a_table_called_licenses_is_read_and_every_other_file_is_named(tmp_path):
    write(PEOPLE, tmp_path / "drivers.csv")
    write(
        pd.DataFrame({"id": range(1, 31), "driver_id": range(1, 31), "points": 3}), tmp_path / "licenses.csv"
    )
    others = ["LICENSE", "README.md", "_old.csv", "datapackage.json", "x.npy"]
    for name in others:
        (tmp_path / name).write_text("{}")
    graph = read(tmp_path)
    assert graph.type_names == ["drivers", "licenses"]
    assert f"(5): {str(others)[1:-1]}" in graph.summary()


def test_only_text_and_workbooks_have_rows_of_totals(tmp_path):
    firms = pd.DataFrame({"name": ["Shell", "Eni", "Total"], "sales": [5, 7, 4]})
    write(firms, tmp_path / "firms.csv")
    write(firms, tmp_path / "firms.parquet")
    assert [read(tmp_path / name).n_nodes for name in ("firms.csv", "firms.parquet")] == [2, 3]
