"""A SQLite result is a copy of the input, which obeys the input's own schema."""

import os
import shutil
import sqlite3
from contextlib import closing
from pathlib import Path

import numpy as np
import pandas as pd
import pyarrow as pa
import pytest

import graphfill as gf
from graphfill.cli.output import Destination
from graphfill.graph.filling import without_refused
from graphfill.io.databases.sqlite.files import _uri

pytestmark = pytest.mark.usefixtures("in_scratch_folder")

COUNT = "WITH n(i) AS (SELECT 1 UNION ALL SELECT i + 1 FROM n WHERE i < 40)"
PARCELS = f"""
    CREATE TABLE parcels (id INTEGER PRIMARY KEY, kilos INT, size TEXT);
    {COUNT} INSERT INTO parcels SELECT i, nullif(i % 8, 0) * 11, iif(i % 2, 'big', 'small') FROM n;
"""


def dump(path):
    with closing(sqlite3.connect(path)) as connection:
        return set(connection.iterdump())


def with_fills(graph, **fills):
    """The node table with these values in the last rows of the table t."""
    cells = graph.node_table.cells
    for column, values in fills.items():
        name = f"t.{column}"
        whole = pa.array(cells[name].to_pylist()[: -len(values)] + values)
        cells = cells.set_column(cells.column_names.index(name), name, whole)
    return cells


def test_only_the_filled_cells_differ_and_no_trigger_fires(sqlite, run):
    sqlite.execute(
        "in.db",
        f"""
        PRAGMA application_id = 77; PRAGMA user_version = 12;
        {PARCELS}
        CREATE TABLE odds (rowid TEXT, anything, n SMALLINT DEFAULT 3 /* remark */);
        INSERT INTO odds VALUES ('a', '1', 1), ('b', 1, 2), ('c', x'01', 3), ('Total', 1.0, 6);
        CREATE TABLE log (line); CREATE TABLE aside (secret); INSERT INTO aside VALUES ('kept');
        CREATE INDEX by_size ON parcels (size); CREATE VIEW big AS SELECT * FROM parcels WHERE size = 'big';
        CREATE TRIGGER watch AFTER UPDATE ON PARCELS BEGIN INSERT INTO log VALUES ('fired'); END;
        CREATE VIRTUAL TABLE search USING fts5(words); INSERT INTO search VALUES ('hello there');
        """,
    )
    Path("in.db").chmod(0o600)
    printed = run("impute in.db --no-table aside --method mean -o out.db").err
    assert "virtual tables 'search'" in printed
    assert sqlite.query("out.db", "SELECT DISTINCT kilos FROM parcels WHERE id % 8 = 0") == [(44,)]
    changed = dump("in.db") ^ dump("out.db")
    assert len(changed) == 10
    assert all(line.startswith('INSERT INTO "parcels"') for line in changed)
    assert sqlite.query("out.db", "SELECT * FROM pragma_application_id, pragma_user_version") == [(77, 12)]
    assert sqlite.query("out.db", "PRAGMA integrity_check") == [("ok",)]
    assert Path("out.db").stat().st_mode & 0o777 == 0o600
    first = Path("out.db").read_bytes()
    run("impute in.db --no-table aside --method mean -o out.db")
    assert Path("out.db").read_bytes() == first


def test_rows_without_a_rowid_and_columns_without_a_type(sqlite, run):
    sqlite.execute(
        "in.db",
        f"""
        CREATE TABLE t (a, b TEXT, x, PRIMARY KEY (a, b)) WITHOUT ROWID;
        {COUNT} INSERT INTO t SELECT iif(i % 2, i, 'k' || i), 'b',
            iif(i = 1, 'many', nullif(i % 8, 0) * 11) FROM n;
        """,
    )
    run("impute in.db --method mean -o out.db")
    assert sqlite.query("out.db", "SELECT typeof(x), count(*) FROM t GROUP BY 1") == [
        ("integer", 39),
        ("text", 1),
    ]


def test_fills_find_their_rows_when_others_are_left_out(sqlite, run):
    sqlite.execute(
        "in.db",
        f"""
        CREATE TABLE t (type TEXT, kilos INT, twice AS (2 * kilos));
        {COUNT} INSERT INTO t SELECT iif(i % 3, 'van', 'car'), iif(i % 8, 11 * (i % 8), -999) FROM n;
        """,
    )
    run("impute in.db --no-edges --node-type van --missing=-999 --method mean -o out.db")
    gaps = sqlite.query("out.db", "SELECT kilos > 0, twice = 2 * kilos FROM t WHERE rowid % 8 = 0")
    assert gaps == [(1, 1), (1, 1), (0, 1), (1, 1), (1, 1)]
    others = "SELECT rowid, * FROM t WHERE rowid % 8"
    assert sqlite.query("out.db", others) == sqlite.query("in.db", others)


def test_a_key_that_looks_like_a_marker_is_a_value(sqlite, run):
    sqlite.execute(
        "in.db",
        f"""
        CREATE TABLE lands (code TEXT PRIMARY KEY, size INT); INSERT INTO lands VALUES ('NA', 8), ('ZA', 12);
        CREATE TABLE t (id INTEGER PRIMARY KEY, land TEXT REFERENCES lands, pay INT);
        {COUNT} INSERT INTO t SELECT i, CASE WHEN i > 30 THEN 'ZA' WHEN i > 5 THEN 'NA' END, i FROM n;
        UPDATE t SET land = 'null' WHERE id = 40;
        """,
    )
    run("impute in.db --method mean -o out/")
    assert pd.read_csv("out/t.csv", keep_default_na=False)["land"].tolist() == ["NA"] * 30 + ["ZA"] * 9 + [
        "null"
    ]


def test_a_binary_key_is_filled_with_its_bytes(sqlite, run):
    sqlite.execute(
        "in.db",
        f"""
        CREATE TABLE teams (id BLOB PRIMARY KEY, floor INT);
        INSERT INTO teams VALUES (x'cf00', 1), (x'27ff', 2);
        CREATE TABLE t (id INTEGER PRIMARY KEY, team BLOB REFERENCES teams, pay INT);
        {COUNT} INSERT INTO t SELECT i, CASE WHEN i > 30 THEN x'cf00' WHEN i > 5 THEN x'27ff' END, i FROM n;
        """,
    )
    run("impute in.db --method mean -o out.db")
    assert sqlite.query("out.db", "SELECT DISTINCT team FROM t WHERE id <= 5") == [(b"\x27\xff",)]


@pytest.mark.parametrize("output", ["out.db", "out/"])
def test_edges_and_nodes_both_come_back(sqlite, run, output):
    sqlite.execute(
        "in.db",
        f"""
        CREATE TABLE Nodes (id INT, age INT); CREATE TABLE Edges (source INT, target INT);
        {COUNT} INSERT INTO Nodes SELECT 41 - i, nullif(i % 8, 0) * 11 FROM n;
        INSERT INTO Nodes VALUES (1, NULL);
        {COUNT} INSERT INTO Edges SELECT i, i + 1 FROM n;
        """,
    )
    run(f"impute in.db --method mean -o {output}")
    if output == "out/":
        assert [len(pd.read_csv(f"out/{name}.csv")) for name in ("Nodes", "Edges")] == [41, 40]
    else:
        assert sqlite.query(output, "SELECT * FROM Edges") == sqlite.query("in.db", "SELECT * FROM Edges")
        assert sqlite.query(output, "SELECT * FROM Nodes WHERE id IN (1, 41)") == [(1, 44), (1, 44), (41, 44)]


def test_a_row_that_changed_during_the_fit_is_left_as_it_is(sqlite, capsys):
    sqlite.execute("in.db", PARCELS)
    graph = gf.read("in.db")
    runs = list(gf.ColumnMean().fit(graph).iter_tables(graph))
    sqlite.execute(
        "in.db", "UPDATE parcels SET kilos = 1 WHERE id = 8; INSERT INTO parcels VALUES (41, NULL, 'big')"
    )
    Destination(Path("out.db"), []).write_filled(graph, runs)
    assert sqlite.query("out.db", "SELECT kilos FROM parcels WHERE id IN (8, 16, 41)") == [
        (1,),
        (44,),
        (None,),
    ]
    assert "1 row of 'parcels' are not in the copy" in capsys.readouterr().err


@pytest.mark.parametrize(
    ("columns", "then", "fills", "refused"),
    [
        ("n INT UNIQUE ON CONFLICT REPLACE, s", "", {"n": [10, 7, 7]}, {"n": [1, 3]}),
        ("n, s TEXT COLLATE NOCASE UNIQUE", "", {"s": ["ANN", "bo", "Bo"]}, {"s": [1, 3]}),
        ("n, s", "CREATE UNIQUE INDEX i ON t (n) WHERE id <> 3", {"n": [10, 10, 11]}, {"n": [1]}),
        ("n CHECK (n > id), s", "", {"n": [3, 3, 3], "s": ["a", "b", "c"]}, {"n": [2, 3]}),
        ("n, s, CHECK ((n IS NULL) = (s IS NULL))", "", {"n": [1, 2, 3], "s": ["a", None, "c"]}, {"n": [2]}),
        (
            "n CHECK (n > 5), s CHECK (s < 'b')",
            "",
            {"n": [1, 6, 6], "s": ["c", "a", "a"]},
            {"n": [1], "s": [1]},
        ),
        (
            "n, s, g AS (2 * n) CHECK (g < 30)",
            "",
            {"n": [15, 1, 1], "g": [2, None, None]},
            {"n": [1], "g": [1]},
        ),
        ("n REFERENCES unread DEFERRABLE INITIALLY DEFERRED, s", "", {"n": [10, 11, 12]}, {"n": [2]}),
    ],
)
def test_sqlite_judges_fills(sqlite, columns, then, fills, refused):
    sqlite.execute(
        "in.db",
        f"""
        CREATE TABLE unread (id INTEGER PRIMARY KEY); INSERT INTO unread VALUES (10), (12);
        CREATE TABLE t (id INTEGER PRIMARY KEY, {columns});
        INSERT INTO t (id, n, s) VALUES (1, 10, 'Ann'), (2, NULL, NULL), (3, NULL, NULL), (4, NULL, NULL);
        CREATE TRIGGER frozen BEFORE UPDATE ON t BEGIN SELECT RAISE(ABORT, 'no'); END;
        {then}
        """,
    )
    before = Path("in.db").read_bytes()
    graph = gf.read("in.db", table="t")
    allowed, refusals = without_refused(graph, with_fills(graph, **fills))
    assert {x.column: x.rows.tolist() for x in refusals} == {f"t.{x}": rows for x, rows in refused.items()}
    for column, values in fills.items():
        kept = [None if row in refused.get(column, ()) else x for row, x in enumerate(values, 1)]
        assert allowed[f"t.{column}"].to_pylist()[1:] == kept
    assert Path("in.db").read_bytes() == before


@pytest.mark.parametrize("seed", range(5))
def test_whatever_is_proposed_the_result_loads_under_its_schema(sqlite, seed):
    schema = """CREATE TABLE t (id INTEGER PRIMARY KEY, a INT UNIQUE, b INT, c INT REFERENCES t,
        CHECK (a <> b), CHECK (c <> id), CHECK (b IS NULL OR a IS NOT NULL), UNIQUE (b, c));"""
    sqlite.execute(
        "in.db", f"{schema} {COUNT} INSERT INTO t (id) SELECT i FROM n; UPDATE t SET a = 0 WHERE id = 1"
    )
    graph = gf.read("in.db")
    rng = np.random.default_rng(seed)
    fills = {
        column: rng.integers(high, size=39).tolist() for column, high in {"a": 30, "b": 4, "c": 8}.items()
    }
    allowed, refusals = without_refused(graph, with_fills(graph, **fills))
    rows = list(zip(*(allowed[f"t.{name}"].to_pylist() for name in ("id", "a", "b", "c")), strict=True))
    with closing(sqlite3.connect(":memory:")) as fresh:
        fresh.execute(schema)
        fresh.executemany("INSERT INTO t VALUES (?, ?, ?, ?)", rows)
        assert fresh.execute("PRAGMA foreign_key_check").fetchall() == []
    n_blank = sum(row.count(None) for row in rows[1:])
    assert 0 < n_blank == sum(len(x.rows) for x in refusals) < 80


def test_every_output_obeys_a_constraint_and_it_is_named(sqlite, run):
    sqlite.execute("in.db", f"{PARCELS} CREATE UNIQUE INDEX one ON parcels (kilos) WHERE id % 8 = 0")
    run("impute in.db --method mean -o out.csv")
    graph = gf.read("in.db")
    frame = gf.ColumnMean().fit_transform(graph)["parcels"]
    assert frame["kilos"].isna().sum() == pd.read_csv("out.csv")["kilos"].isna().sum() == 4
    cells = graph.node_table.cells
    place = cells.column_names.index("parcels.kilos")
    _, [refusal] = without_refused(graph, cells.set_column(place, "parcels.kilos", cells[place].fill_null(5)))
    assert refusal.constraint == "UNIQUE (parcels.kilos)"


def test_the_database_does_not_betray_hidden_values(sqlite):
    sqlite.execute(
        "in.db",
        f"CREATE TABLE t (id INTEGER PRIMARY KEY, n UNIQUE); {COUNT} INSERT INTO t SELECT i, 7 * i FROM n",
    )
    hidden = gf.read("in.db").hide(np.arange(40) < 38)
    assert without_refused(hidden, with_fills(hidden, n=[7 * 40, 7 * 40]))[1] == []


def test_a_key_that_was_deleted_since_the_fit_is_not_written():
    teams = pd.DataFrame({"id": [1, 2, 3], "floor": [4, 5, 6]})
    people = pd.DataFrame({"id": range(12), "team_id": [1, 2, *[3] * 8, None, None]})
    model = gf.ColumnMean().fit(gf.Graph.from_tables({"teams": teams, "people": people}))
    later = {"teams": teams[:2], "people": people.replace({"team_id": {3: np.nan}})}
    graph = gf.Graph.from_tables(later, key="people.team_id=teams.id")
    assert model.transform(graph)["people"]["team_id"].dropna().tolist() == [1, 2]


def test_a_wal_database_is_read_and_copied_with_nothing_left_beside_it(sqlite, run):
    Path("data").mkdir()
    sqlite.execute(
        "data/in.db", f"PRAGMA journal_mode = WAL; {PARCELS} CREATE UNIQUE INDEX one ON parcels (id, kilos)"
    )
    Path("data").chmod(0o555)
    run("impute data/in.db --method mean -o out.db")
    Path("data").chmod(0o755)
    assert sorted(file.name for file in Path().rglob("*")) == ["data", "in.db", "out.db"]
    assert sqlite.query("out.db", "SELECT count(kilos), journal_mode FROM parcels, pragma_journal_mode") == [
        (40, "wal")
    ]
    run("impute data/in.db --method mean -o out.db")
    sqlite.execute("out.db", "UPDATE parcels SET size = 'own' WHERE id = 1")
    assert "has changed since" in run("impute data/in.db --method mean -o out.db", 2).err


def test_rows_that_are_still_in_the_log_are_read():
    with closing(sqlite3.connect("live.db")) as writer:
        writer.executescript(f"PRAGMA journal_mode = WAL; {PARCELS}")
        assert gf.read("live.db").n_nodes == 40
        Path("saved").mkdir()
        for name in ("live.db", "live.db-wal"):
            shutil.copy(name, "saved")
    assert gf.read("saved/live.db").n_nodes == 40
    assert len(list(Path("saved").iterdir())) == 2


def test_a_journal_that_was_left_behind_is_named(sqlite, run):
    sqlite.execute("in.db", PARCELS)
    with closing(sqlite3.connect("in.db")) as writer:
        writer.executescript("PRAGMA cache_size = 1; BEGIN; UPDATE parcels SET size = zeroblob(9000);")
        shutil.copy("in.db", "crashed.db")
        shutil.copy("in.db-journal", "crashed.db-journal")
    assert "left the journal crashed.db-journal" in run("inspect crashed.db", 2).err
    assert "crashed.db-journal shows" in run("impute in.db -o crashed.db", 2).err
    assert sqlite.query("crashed.db", "SELECT count(*) FROM parcels WHERE size = 'big'") == [(20,)]


def test_a_path_that_starts_like_a_windows_share_is_not_taken_for_a_host(sqlite):
    sqlite.execute("in.db", PARCELS)
    share = Path(f"/{Path('in.db').resolve()}")
    assert os.fspath(share).startswith("//")
    with closing(sqlite3.connect(_uri(share, "mode=ro"), uri=True)) as connection:
        assert connection.execute("SELECT count(*) FROM parcels").fetchall() == [(40,)]
