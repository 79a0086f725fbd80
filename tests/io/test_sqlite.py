"""From a SQLite file, a folder or a workbook of tables to each kind of output."""

import shutil
import sqlite3
from contextlib import closing
from pathlib import Path

import networkx as nx
import numpy as np
import pandas as pd
import pytest

import graphfill as gf
from graphfill.graph.filling import as_frames, filled_blocks

pytestmark = pytest.mark.usefixtures("in_scratch_folder")

QUICK = "--method neighbours"


def frames(path):
    """Each table of an output, as another library reads it."""
    path = Path(path)
    if path.is_dir():
        readers = {".csv": pd.read_csv, ".parquet": pd.read_parquet}
        return {file.stem: readers[file.suffix](file) for file in path.glob("[!.]*")}
    if path.suffix == ".xlsx":
        return pd.read_excel(path, sheet_name=None)
    with closing(sqlite3.connect(path)) as connection:
        names = [
            name for (name,) in connection.execute("SELECT name FROM sqlite_master WHERE type = 'table'")
        ]
        return {name: pd.read_sql(f'SELECT * FROM "{name}"', connection) for name in names}


def test_rows_are_nodes_keys_are_relations_and_a_linking_table_is_edges(shop):
    graph = gf.read("shop.sqlite")
    assert graph.node_types.value_counts().to_dict() == {"categories": 4, "products": 120, "customers": 400}
    edges = {
        name: {(graph.ids[x], graph.ids[y]) for x, y in zip(*matrix.nonzero(), strict=True)}
        for name, matrix in graph.relations.items()
    }
    assert edges == {
        "products.category_id": {row[:2] for row in shop["products"] if row[0] % 3},
        "purchases": {row[:2] for row in shop["purchases"]},
    }


@pytest.mark.parametrize("output", ["out/", "out", "out.parquet/", "out.xlsx", "out.sqlite"])
def test_every_table_comes_back_with_only_its_gaps_changed(shop, run, output):
    before = Path("shop.sqlite").read_bytes()
    run(f"impute shop.sqlite --method propagation -o {output}")
    given, filled = frames("shop.sqlite"), frames(output)
    assert filled.keys() == given.keys()
    for name, table in given.items():
        pd.testing.assert_frame_equal(filled[name].where(table.notna()), table, check_dtype=False)
        assert filled[name].notna().all(axis=None)
    assert set(filled["products"]["category_id"]) == {1, 2, 3, 4}
    assert Path("shop.sqlite").read_bytes() == before


@pytest.mark.parametrize("source", ["tables", "tables.xlsx", "bare.db"])
def test_tables_without_declared_keys_give_the_same_graph_and_keys_in_the_output(sqlite, shop, run, source):
    tables = frames("shop.sqlite")
    Path("tables").mkdir()
    with pd.ExcelWriter("tables.xlsx") as book, closing(sqlite3.connect("bare.db")) as connection:
        for name, table in tables.items():
            table.to_csv(f"tables/{name}.csv", index=False, na_rep="NULL")
            table.to_excel(
                book, sheet_name=name, index=False
            ) if source == "tables.xlsx" or name == "categories" else None
            table.to_sql(name, connection, index=False)
    sizes = {name: matrix.nnz for name, matrix in gf.read("shop.sqlite").relations.items()}
    assert "purchases.product_id=products.id  found" in run(f"inspect {source}").out
    run(f"impute {source} --method propagation -o out.sqlite")
    assert {name: matrix.nnz for name, matrix in gf.read(source).relations.items()} == sizes
    # A database comes back with its own schema, which here has no keys.
    assert len(sqlite.query("out.sqlite", "PRAGMA foreign_key_list(purchases)")) == (
        0 if source == "bare.db" else 2
    )
    assert sqlite.query("out.sqlite", "PRAGMA foreign_key_check") == []
    assert sqlite.query(
        "out.sqlite", "SELECT count(*) FROM products JOIN categories c ON c.id = category_id"
    ) == [(120,)]


def test_a_table_called_links_is_one_among_the_others():
    Path("tables").mkdir()
    Path("tables/movies.csv").write_text("movieId,year\n1,1990\n2,2001\n3,2004\n")
    Path("tables/links.csv").write_text("movieId,imdbId\n1,114709\n2,113497\n3,113228\n")
    assert gf.read("tables").relation_names == ["links.movieId"]


@pytest.mark.parametrize("output", ["out/", "out.xlsx", "out.sqlite"])
def test_only_an_untouched_earlier_output_is_replaced(sqlite, shop, run, output):
    line = f"impute shop.sqlite {QUICK} -o {output}"
    run(line)
    if output == "out/":
        Path("out/.DS_Store").write_bytes(b"Bud1")
    run(line)
    if output == "out/":
        Path("out/products.csv").write_text("edited")
    elif output == "out.xlsx":
        pd.DataFrame({"mine": [1]}).to_excel(output)
    else:
        sqlite.execute(output, "UPDATE products SET price = 0")
    before = {file: file.read_bytes() for file in Path().rglob("*") if file.is_file()}
    assert "graphfill did not write" in run(line, 2).err
    assert {file: file.read_bytes() for file in Path().rglob("*") if file.is_file()} == before


def test_the_input_is_never_the_output(shop, run):
    run(f"impute shop.sqlite {QUICK} -o once.sqlite")
    assert "already reads" in run("impute once.sqlite -o once.sqlite", 2).err
    run(f"impute shop.sqlite {QUICK} -o once/")
    assert "this run reads" in run("impute once -o once/", 2).err
    assert "this run reads" in run("impute once -o once/inner/", 2).err


def test_results_are_keyed_by_each_table_s_own_columns(sqlite, shop, run):
    sqlite.execute(
        "shop.sqlite", "CREATE TABLE notes (customer_id, words); INSERT INTO notes VALUES (1, 'a'), (1, 'b')"
    )
    run("cluster shop.sqlite -k 4 -o groups/")
    run(f"impute shop.sqlite {QUICK} -o out/ --trust trust.xlsx")
    run("embed shop.sqlite --dimensions 4 -o features.sqlite")
    for result in map(frames, ["groups", "features.sqlite"]):
        assert {name: (len(table), table.columns[0]) for name, table in result.items()} == {
            "categories": (4, "id"),
            "products": (120, "id"),
            "customers": (400, "id"),
            "notes": (2, "row"),
        }
    assert frames("trust.xlsx")["products"]["category_id_filled"].tolist() == [
        x % 3 == 0 for x in range(1, 121)
    ]


@pytest.mark.parametrize("suffix", ["graphml", "gexf"])
def test_a_graph_file_tells_the_tables_apart(shop, run, suffix):
    run(f"impute shop.sqlite {QUICK} -o out.{suffix}")
    peer, (customer, product, quantity) = getattr(nx, f"read_{suffix}")(f"out.{suffix}"), shop["purchases"][0]
    edge = peer[f"customers:{customer}"][f"products:{product}"]
    assert (len(peer), edge["relation"], edge["quantity"]) == (524, "purchases", quantity)
    assert peer.nodes["products:1"]["price"] == shop["products"][0][2]


def test_one_file_stacks_the_tables_and_reads_back(shop):
    graph = gf.read("shop.sqlite")
    gf.write(graph, "edges.csv", "nodes.csv")
    again = gf.read("edges.csv", "nodes.csv")
    assert list(again.node_types) == list(graph.node_types)
    assert (again.adjacency != graph.adjacency).nnz == 0


def test_a_composite_key_is_filled_with_one_that_exists(sqlite, run):
    sqlite.execute(
        "rooms.db",
        """
        CREATE TABLE room (house TEXT, door INT, seats INT, PRIMARY KEY (house, door));
        CREATE TABLE course (id INTEGER PRIMARY KEY, site TEXT, nr INT, teacher TEXT,
            FOREIGN KEY (SITE, nr) REFERENCES Room);
        INSERT INTO room VALUES ('north', 1, 20), ('north', 2, 30), ('south', 1, 40), ('south', 7, 90);
        WITH n(i) AS (SELECT 1 UNION ALL SELECT i + 1 FROM n WHERE i < 60) INSERT INTO course
            SELECT i, iif(i % 2, 'north', 'south'), iif(i % 2, 2, 7), iif(i % 2, 'Ann', 'Bo') FROM n;
        UPDATE course SET site = NULL, nr = NULL WHERE id <= 8;
        UPDATE course SET nr = NULL WHERE id IN (9, 10);
        INSERT INTO course VALUES (61, 'NA', 2, 'Ann');
        """,
    )
    run("impute rooms.db -o out.db")
    assert set(sqlite.query("out.db", "SELECT teacher, site, nr FROM course")) == {
        ("Ann", "north", 2),
        ("Ann", "NA", 2),
        ("Bo", "south", 7),
    }
    assert list(frames("out.db")["course"]) == ["id", "site", "nr", "teacher"]


def test_the_known_part_of_a_composite_key_limits_the_choice():
    rooms = pd.DataFrame({"house": ["north", "north", "south"], "door": [1, 2, 7]})
    courses = pd.DataFrame(
        {"site": ["north", "north", "south", "north", "west"], "nr": [1, 2, 7, None, None]}
    )
    graph = gf.Graph.from_tables({"room": rooms, "course": courses}, key="course.site+nr=room.house+door")
    estimates = np.zeros((graph.n_nodes, graph.n_columns))
    estimates[:, graph.find_fields("course.site+nr")[0].columns] = [0.1, 0.3, 0.6]
    assert as_frames(graph, filled_blocks(graph, [estimates]))["course"]["nr"].fillna(0).tolist() == [
        1,
        2,
        7,
        2,
        0,
    ]


def test_a_folder_as_people_save_it(shop):
    tables = {name: table.convert_dtypes() for name, table in frames("shop.sqlite").items()}
    Path("tables").mkdir()
    tables["categories"].rename(columns=str.upper).to_csv("tables/CATEGORIES.CSV", sep=";", index=False)
    Path("tables/Customers 2024.csv").write_text(
        f"Our customers\n\n{tables['customers'].to_csv(index=False)}Total,9000,,,\n"
    )
    tables["products"].to_parquet("tables/products.parquet")
    tables["purchases"].to_csv("tables/purchases.csv.gz")
    Path("tables/returns.csv").write_text("id,customer_id,reason\n")
    Path("tables/README.txt").write_text("Exported on Monday.")
    graph, clean = gf.read("tables"), gf.read("shop.sqlite")
    assert graph.n_nodes == clean.n_nodes
    assert [x.nnz for x in graph.relations.values()] == [x.nnz for x in clean.relations.values()]


def test_awkward_names_an_empty_table_and_mixed_cells(sqlite, run, monkeypatch):
    monkeypatch.setattr("graphfill.io.databases.rows.FETCHED_CELLS", 12)
    sqlite.execute(
        "my #1 100%?.data",
        """
        CREATE TABLE "a ""b""; DROP TABLE x" ("se:lect" INTEGER PRIMARY KEY, "50% ?" REAL);
        CREATE TABLE "../ü" (n INTEGER PRIMARY KEY, "o.k" REFERENCES "a ""b""; DROP TABLE x", mixed,
            flag BOOLEAN, day DATE, picture BLOB, zip TEXT, gone REFERENCES nowhere);
        CREATE TABLE empty (id INTEGER PRIMARY KEY AUTOINCREMENT, n REFERENCES "../ü");
        CREATE VIEW everything AS SELECT n, zip FROM "../ü";
        CREATE VIRTUAL TABLE search USING fts5(words);
        INSERT INTO "a ""b""; DROP TABLE x" VALUES (1, 0.1), (9007199254740993, 1e-300);
        INSERT INTO "../ü" VALUES (1, 1, 7, 1, '2020-01-31', x'00ff', '01234', 1),
            (2, 9007199254740993, 'n/k', 0, 'soon', x'01', '20001', 2),
            (3, 1, 2.5, 1, '2021-05-06', x'', '20001', 3);
        """,
    )
    run(f"impute 'my #1 100%?.data' {QUICK} -o out.sqlite")
    for table in ('"../ü"', '"a ""b""; DROP TABLE x"', "empty"):
        assert sqlite.query("out.sqlite", f"SELECT * FROM {table}") == sqlite.query(
            "my #1 100%?.data", f"SELECT * FROM {table}"
        )
    run(f"impute 'my #1 100%?.data' {QUICK} -o out/")
    assert sorted(frames("out")) == ["_._ü", "a _b_; DROP TABLE x", "empty"]
    assert gf.read("my #1 100%?.data", table="everything").n_nodes == 3


def test_a_table_that_is_left_out_is_not_read(sqlite, shop):
    sqlite.execute(
        "shop.sqlite", "CREATE TABLE log (line TEXT); INSERT INTO log VALUES (CAST(x'ff' AS TEXT))"
    )
    with pytest.raises(gf.InputError, match=r"Cannot read shop\.sqlite: Could not decode"):
        gf.read("shop.sqlite")
    assert gf.read("shop.sqlite", no_table="log").n_nodes == 524


def test_unusable_databases_are_refused(sqlite, shop):
    Path("cut.sqlite").write_bytes(Path("shop.sqlite").read_bytes()[:5000])
    sqlite.execute("none.sqlite", "CREATE TABLE t (x); DROP TABLE t")
    sqlite.execute("bare.sqlite", "CREATE TABLE t (x INTEGER PRIMARY KEY)")
    cases = {
        "cut.sqlite": "malformed",
        "none.sqlite": "has no tables",
        "bare.sqlite": "no rows",
        "absent.sqlite": "does not exist",
        "sqlite:///shop.sqlite": "file's own path",
    }
    for name, message in cases.items():
        with pytest.raises(gf.InputError, match=message):
            gf.read(name)
    assert not Path("absent.sqlite").exists()


def test_a_saved_model_reads_later_tables_as_at_the_fit(sqlite, shop, run):
    run("impute shop.sqlite --no-table categories -o out/ --save shop.gf")
    shutil.copy("shop.sqlite", "later.sqlite")
    sqlite.execute(
        "later.sqlite",
        """
        INSERT INTO customers (id) VALUES (401);
        INSERT INTO purchases SELECT 401, id, NULL FROM products WHERE category_id = 4 LIMIT 9;
        """,
    )
    run("predict shop.gf later.sqlite -o later/")
    filled = frames("later")
    assert sorted(filled) == ["customers", "products", "purchases"]
    assert filled["customers"]["plan"].iloc[-1] == "senior"


def test_a_database_of_edges_and_nodes_is_an_edge_list(sqlite):
    sqlite.execute(
        "graph.db",
        """
        CREATE TABLE edges (id INTEGER PRIMARY KEY, source, target, weight);
        CREATE TABLE nodes (id INTEGER PRIMARY KEY, age);
        INSERT INTO edges VALUES (1, 1, 2, 0.5), (2, 2, 3, 2); INSERT INTO nodes VALUES (1, 30), (2, 40);
        """,
    )
    assert gf.read("graph.db").adjacency.toarray().tolist() == [[0, 0.5, 0], [0.5, 0, 2], [0, 2, 0]]
