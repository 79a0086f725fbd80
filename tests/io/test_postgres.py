"""Against a real PostgreSQL server, which these tests start on loopback and stop."""

import os
import shutil
import socket
import subprocess
import traceback
import zipfile
from datetime import UTC, date, datetime
from decimal import Decimal
from itertools import count
from pathlib import Path
from tempfile import TemporaryDirectory
from urllib.parse import quote

import pandas as pd
import pyarrow as pa
import pytest
from pyarrow import parquet

import graphfill as gf
from graphfill.graph.filling import without_refused
from graphfill.io.databases import rows
from graphfill.io.databases.postgres.snapshot import PostgresSnapshot

pytestmark = pytest.mark.usefixtures("in_scratch_folder")

psycopg = pytest.importorskip("psycopg")

PASSWORD = "hunter2@x/:?#% &"
NUMBERS = count()


@pytest.fixture(scope="module")
def port():
    found = shutil.which("initdb") or max(Path("/usr/lib/postgresql").glob("*/bin/initdb"), default=None)
    if found is None:
        (pytest.fail if os.environ.get("CI") else pytest.skip)("PostgreSQL is not installed")
    programs, user = Path(found).resolve().parent, "postgres" if os.geteuid() == 0 else None
    with socket.socket() as free:
        free.bind(("127.0.0.1", 0))
        port = free.getsockname()[1]
    # The server refuses to run as root, and pytest's own folders are closed to other users.
    with TemporaryDirectory() as folder:
        Path(folder, "secret").write_text(PASSWORD)
        if user:
            shutil.chown(folder, user)

        def call(program, *arguments):
            line = [programs / program, "-D", "data", *arguments]
            subprocess.run(line, cwd=folder, user=user, check=True, stdout=subprocess.DEVNULL)

        call(
            "initdb", "-U", "ann", "-A", "scram-sha-256", "--pwfile=secret", "-E", "UTF8", "--no-locale", "-N"
        )
        settings = f"-h 127.0.0.1 -p {port} -k '' -F -c datestyle=German -c timezone=Asia/Tokyo"
        call("pg_ctl", "-l", "log", "-w", "-o", settings, "start")
        try:
            yield port
        finally:
            call("pg_ctl", "-w", "-m", "immediate", "stop")


class Database:
    def __init__(self, port):
        self.port, self.name = port, "postgres"
        self.execute(f"CREATE DATABASE {(name := f'shop{next(NUMBERS)}')}")
        self.name = name

    def url(self, password=PASSWORD, user="ann"):
        return f"postgresql://{user}:{quote(password, safe='')}@127.0.0.1:{self.port}/{self.name}"

    def execute(self, script):
        with psycopg.connect(self.url(), autocommit=True) as connection:
            connection.execute(script)


@pytest.fixture
def server(port, monkeypatch):
    """A new database with teams and their people."""
    for name in [name for name in os.environ if name.startswith("PG")]:
        monkeypatch.delenv(name)
    monkeypatch.setenv("PGPASSFILE", str(Path("absent").resolve()))
    server = Database(port)
    server.execute("""
        CREATE TABLE teams (id int PRIMARY KEY, floor int);
        CREATE TABLE people (id serial PRIMARY KEY, squad int REFERENCES teams, pay numeric(9, 2), role text);
        INSERT INTO teams VALUES (1, 3), (2, 8);
        INSERT INTO people SELECT i, 1 + i % 2, 100.1 * (1 + i % 2) + i / 10,
            (ARRAY['cook', 'clerk'])[1 + i % 2] FROM generate_series(1, 60) i;
        UPDATE people SET squad = NULL WHERE id <= 10;
        UPDATE people SET pay = NULL WHERE id = 20;
    """)
    return server


def test_a_url_just_works_and_its_password_is_kept_nowhere(server, run):
    printed = run(f"impute '{server.url()}' -o out.parquet/ --save m.gf --report r.html --report r.json")
    people = parquet.read_table("out.parquet/people.parquet").to_pydict()
    assert people["id"] == list(range(1, 61))
    assert people["squad"] == [1 + number % 2 for number in people["id"]]
    assert (people["pay"][0], str(people["pay"][0])) == (Decimal("200.20"), "200.20")
    printed += run(f"predict m.gf '{server.url()}'") + run(f"inspect '{server.url()}' --json")
    with zipfile.ZipFile("m.gf") as model:
        stored = [model.read(name) for name in model.namelist()]
    stored += [file.read_bytes() for file in Path().rglob("*") if file.is_file()]
    assert not any(b"hunter2" in content for content in [*stored, "".join(printed).encode()])
    assert "PGPASSWORD" not in os.environ


def test_every_way_to_give_the_password(server, monkeypatch):
    bare = f"127.0.0.1:{server.port}/{server.name}"
    urls = [
        server.url(),
        server.url().replace("postgresql", "postgres"),
        server.url().replace("postgresql", "postgresql+psycopg2") + "?sslmode=disable",
        f"jdbc:postgresql://{bare}?user=ann&password={quote(PASSWORD, safe='')}",
    ]
    assert [gf.read(url).n_nodes for url in urls] == [62] * 4
    with pytest.raises(gf.InputError, match="PGPASSWORD"):
        gf.read(f"postgresql://ann@{bare}")
    monkeypatch.setenv("PGPASSWORD", PASSWORD)
    assert gf.read(f"postgresql://ann@{bare}").n_nodes == 62


@pytest.mark.parametrize(
    ("spoil", "message"),
    [
        (lambda url: url.replace("hunter2", "hunter2x"), "password authentication failed"),
        (lambda url: url + "x", "does not exist"),
        (lambda url: url + "?colour=red", "the URL is not"),
        (lambda url: url.replace("%40", "@hunter2"), "write @ as %40"),
        (lambda url: url.replace("hunter2", "/hunter2"), "write @ as %40"),
        (lambda url: url + "x?sslpassword=hunter2", "does not exist"),
        (lambda url: url + "?oauth_client_secret=hunter2&colour=red", "the URL is not"),
        (lambda url: url.replace("postgresql", "mysql"), "not read"),
        (lambda url: url.replace("postgresql", "postgersql"), "not read"),
        (lambda url: url.replace("://", ":/"), "not read"),
        (lambda url: "host=127.0.0.1 user=ann password=hunter2", "as a URL"),
    ],
)
def test_a_failure_names_its_cause_and_never_the_password(server, run, spoil, message):
    url = spoil(server.url())
    printed = run(f"inspect '{url}'", 2)
    with pytest.raises(gf.InputError, match=message) as caught:
        gf.read(url)
    assert message in printed.err
    assert "hunter2" not in "".join(
        [*printed, *traceback.format_exception(caught.value.with_traceback(None))]
    )


def test_a_dropped_connection_is_an_error_and_writes_nothing(server, run, monkeypatch):
    array = rows._chunk

    def drop_then_go_on(values):
        server.execute(
            "SELECT pg_terminate_backend(pid, 5000) FROM pg_stat_activity "
            "WHERE application_name = 'graphfill'"
        )
        return array(values)

    monkeypatch.setattr(rows, "FETCHED_CELLS", 40)
    monkeypatch.setattr(rows, "_chunk", drop_then_go_on)
    printed = run(f"impute '{server.url()}' -o out/", 2).err
    assert printed.startswith("Error: Cannot read postgresql://ann@127.0.0.1") and "connection" in printed
    assert (len(printed.splitlines()), list(Path().iterdir())) == (1, [])


def test_the_tables_are_one_snapshot_and_nothing_can_be_written(server, monkeypatch):
    read_table = PostgresSnapshot.read_table

    def read_then_change(*arguments):
        table = read_table(*arguments)
        server.execute("INSERT INTO teams SELECT max(id) + 1, 0 FROM teams")
        return table

    with monkeypatch.context() as patch:
        patch.setattr(PostgresSnapshot, "read_table", read_then_change)
        assert gf.read(server.url()).n_nodes == 62
    server.execute("CREATE VIEW ticket AS SELECT nextval('people_id_seq') AS id")
    with pytest.raises(gf.InputError, match="read-only transaction"):
        gf.read(server.url(), table="ticket")


def test_awkward_names_other_schemas_and_an_empty_table(server, run):
    server.execute("""
        CREATE SCHEMA "Old data";
        CREATE TABLE "Old data".teams ("a ""b""; --" int, "50% :x %(y)s" text,
            PRIMARY KEY ("a ""b""; --", "50% :x %(y)s"));
        CREATE TABLE "Select" ("From" int, "ü.ß" text, who int REFERENCES people, note text,
            FOREIGN KEY ("From", "ü.ß") REFERENCES "Old data".teams);
        CREATE TABLE "Old data"."100%" (id int PRIMARY KEY, team int REFERENCES public.teams);
        CREATE TABLE nothing ();
        INSERT INTO "Old data".teams VALUES (1, 'x'), (1, 'y');
        INSERT INTO "Select" VALUES (1, 'y', 5, 'hello'), (1, 'x', 6, '');
    """)
    assert {key["key"]: key["matched"] for key in gf.read(server.url()).account()["load"]["keys"]} == {
        "people.squad=teams.id": 50,
        "Select.who=people.id": 2,
        'Select.From+ü.ß=Old data.teams.a "b"; --+50% :x %(y)s': 2,
        "Old data.100%.team=teams.id": 0,
    }
    run(f"impute '{server.url()}' --method neighbours -o out/")
    run(f"impute '{server.url()}' --method neighbours -o out.sqlite")
    assert Path("out/Old data.100%.csv").read_text() == "id,team\n"
    assert list(pd.read_csv("out/Old data.teams.csv")) == ['a "b"; --', "50% :x %(y)s"]


def test_types_come_through_whatever_the_server_s_settings(server):
    server.execute("""
        CREATE TYPE mood AS ENUM ('low', 'high');
        CREATE DOMAIN score AS int;
        CREATE TABLE kinds (id uuid PRIMARY KEY, day date, at timestamptz, until date, ok boolean,
            tags text[], doc jsonb, mood mood, moods mood[], score score, ratio float8, big numeric,
            zip char(5), spot point, raw bytea, grid int[][]);
        INSERT INTO kinds VALUES ('00000000-0000-0000-0000-000000000001', '2024-02-01', '2024-02-01 10:00+01',
            'infinity', true, '{a,"b c"}', '{"k": [1]}', 'low', '{low}', 7, 0.1::float8 + 0.2::float8,
            12345678901234567890.123, '01234', '(1,2)', '\\x00ff', '{{1},{2}}');
    """)
    assert gf.read(server.url(), table="kinds").sources["kinds"].cells.to_pylist() == [
        {
            "id": "00000000-0000-0000-0000-000000000001",
            "day": date(2024, 2, 1),
            "at": datetime(2024, 2, 1, 9, tzinfo=UTC),
            "until": "infinity",
            "ok": True,
            "tags": ["a", "b c"],
            "doc": '{"k": [1]}',
            "mood": "low",
            "moods": "{low}",
            "score": 7,
            "ratio": 0.1 + 0.2,
            "big": "12345678901234567890.123",
            "zip": "01234",
            "spot": "(1,2)",
            "raw": b"\x00\xff",
            "grid": [[1], [2]],
        }
    ]


def test_each_row_is_read_once_and_closed_tables_are_named(server):
    server.execute(f"""
        CREATE TABLE visits (who int REFERENCES people, year int) PARTITION BY LIST (year);
        CREATE TABLE visits_1 PARTITION OF visits FOR VALUES IN (1);
        CREATE TABLE former (left_in int) INHERITS (people);
        INSERT INTO visits VALUES (1, 1), (2, 1);
        INSERT INTO former (id) VALUES (99);
        CREATE USER guest_{server.name} PASSWORD 'open';
        GRANT SELECT ON people, visits, visits_1, former TO guest_{server.name};
    """)
    graph = gf.read(server.url("open", f"guest_{server.name}"))
    assert graph.node_types.value_counts().to_dict() == {"people": 60, "visits": 2, "former": 1}
    assert "may not read 'teams'" in graph.summary()


def test_an_at_sign_in_a_parameter_does_not_change_the_host(server):
    bare = f"postgresql://127.0.0.1:{server.port}/{server.name}"
    url = f"{bare}?user=ann&password={quote(PASSWORD, safe='@')}&options=-cwork_mem%3D9MB"
    assert gf.read(url).n_nodes == 62


def test_rows_and_tables_that_are_not_read_are_named(server):
    server.execute(f"""
        CREATE FUNCTION is_low(id int) RETURNS boolean LANGUAGE plpgsql
            AS 'BEGIN RETURN id <= 10 * (SELECT count(*) FROM teams); END';
        CREATE VIEW juniors AS SELECT id, pay FROM people WHERE is_low(id);
        ALTER TABLE people ENABLE ROW LEVEL SECURITY;
        CREATE POLICY low ON people USING (is_low(id));
        CREATE TABLE old_teams () INHERITS (teams);
        CREATE FOREIGN DATA WRAPPER idle;
        CREATE SERVER nowhere FOREIGN DATA WRAPPER idle;
        CREATE FOREIGN TABLE abroad (id int) SERVER nowhere;
        CREATE USER clerk_{server.name} PASSWORD 'open';
        GRANT SELECT ON ALL TABLES IN SCHEMA public TO clerk_{server.name};
    """)
    graph = gf.read(server.url("open", f"clerk_{server.name}"))
    assert graph.node_types.value_counts()["people"] == 20
    summary = " ".join(graph.summary().split())
    assert "Row-level security may hide rows of 'people'" in summary
    assert "foreign tables 'abroad'" in summary
    assert "without the rows of 'old_teams'" in summary
    assert gf.read(server.url(), table="juniors").n_nodes == 20


def test_a_csv_result_loads_back_with_copy(server, run):
    server.execute(r"""
        CREATE TABLE posts (id int PRIMARY KEY, who int REFERENCES people, tags text[], marks int[],
            place float8[], title text, raw bytea, likes int CHECK (likes % 10 = 0));
        INSERT INTO posts SELECT i, i, ARRAY['a "b"', 'c,\d', 'NULL'], ARRAY[i, NULL],
            ARRAY[i / 8.0, 0.5 + i % 3], '', '\x00ff', nullif(i % 7, 0) * 10 FROM generate_series(1, 40) i;
        CREATE SCHEMA again;
        CREATE TABLE again.posts (LIKE posts INCLUDING ALL);
    """)
    run(f"impute '{server.url()}' --no-table again.posts --method mean -o out/")
    with psycopg.connect(server.url()) as connection:
        with connection.cursor().copy("COPY again.posts FROM STDIN (FORMAT csv, HEADER)") as copy:
            copy.write(Path("out/posts.csv").read_bytes())
        query = "SELECT id, who, tags, marks, place, title, raw FROM {} ORDER BY id"
        given = connection.execute(query.format("posts")).fetchall()
        assert connection.execute(query.format("again.posts")).fetchall() == given


@pytest.mark.parametrize(
    ("declaration", "column", "fills", "refused", "words"),
    [
        ("ALTER TABLE t ADD UNIQUE (n)", "n", [10, 7, 7], [1, 3], "UNIQUE (n)"),
        ("CREATE UNIQUE INDEX ON t (lower(s))", "s", ["ANN", "bo", "Bo"], [1, 3], "UNIQUE (lower(s))"),
        ("CREATE UNIQUE INDEX ON t (n) WHERE id <> 3", "n", [10, 10, 11], [1], "UNIQUE (n)"),
        ("ALTER TABLE t ADD CHECK (n > id)", "n", [3, 3, 3], [2, 3], "CHECK (n > id)"),
        ("ALTER TABLE t ADD CHECK (20 / n > 1)", "n", [5, 0, 5], [2], "CHECK ((20 / n) > 1)"),
        ("ALTER TABLE t ADD CHECK (twice < 30)", "n", [15, 14, 1], [1], "CHECK (twice < 30)"),
        (
            "ALTER TABLE t ALTER s TYPE varchar(3)",
            "s",
            ["a", "long", "b"],
            [2],
            "the type character varying(3)",
        ),
        (
            "ALTER TABLE t ADD FOREIGN KEY (n) REFERENCES people",
            "n",
            [1, 61, 60],
            [2],
            "FOREIGN KEY (n) REFERENCES people",
        ),
        (
            "ALTER TABLE t ADD EXCLUDE USING gist (int4range(n, n + 5) WITH &&) WHERE (n IS NOT NULL)",
            "n",
            [12, 20, 24],
            [1, 3],
            "EXCLUDE (int4range(n, n + 5))",
        ),
        ("SELECT", "twice", [2, 4, 6], [1, 2, 3], "GENERATED (twice)"),
    ],
)
def test_the_server_judges_fills(server, declaration, *, column, fills, refused, words):
    server.execute(f"""
        CREATE TABLE t (id int PRIMARY KEY, gone int, n int, s text,
            twice int GENERATED ALWAYS AS (2 * n) STORED);
        ALTER TABLE t DROP gone;
        INSERT INTO t (id, n, s) VALUES (1, 10, 'Ann'), (2, NULL, NULL), (3, NULL, NULL), (4, NULL, NULL);
        {declaration};
    """)
    graph = gf.read(server.url(), table="t")
    cells = graph.node_table.cells
    name = f"t.{column}"
    proposed = [cells[name][0].as_py(), *fills]
    filled = cells.set_column(cells.column_names.index(name), name, pa.array(proposed))
    allowed, refusals = without_refused(graph, filled)
    assert [(x.column, x.rows.tolist(), x.constraint) for x in refusals] == [(name, refused, words)]
    assert allowed[name].to_pylist() == [None if row in refused else x for row, x in enumerate(proposed)]


def test_a_table_of_many_types_and_constraints_loads_back_under_its_schema(server, run):
    server.execute("""
        CREATE DOMAIN even AS int CHECK (VALUE % 2 = 0);
        CREATE TYPE mood AS ENUM ('low', 'high');
        CREATE TABLE "Desks $1" (id uuid PRIMARY KEY DEFAULT gen_random_uuid(), place int NOT NULL,
            who int UNIQUE REFERENCES people, legs even, mood mood, since timestamptz, until date, ok boolean,
            rent numeric(6, 2), tags varchar(5)[], doc jsonb, raw bytea, wait interval,
            CHECK (until > since), CHECK (ok IS NULL OR jsonb_typeof(doc) = 'object'));
        INSERT INTO "Desks $1" (place, who, legs, mood, since, until, ok, rent, tags, doc, raw, wait)
            SELECT i, i, 100 * i + i % 2 * 2, (ARRAY['low', 'high'])[1 + i % 2]::mood,
                '2020-01-01'::date + 9 * i, '2020-01-09'::date + 9 * i, i > 9,
                i * 1.25, ARRAY['a,b', '"'], '{"k": "\\\\"}', '\\x00', i * interval '1 hour'
            FROM generate_series(1, 50) i;
        UPDATE "Desks $1" SET who = NULL, legs = NULL, mood = NULL, until = NULL, ok = NULL, rent = NULL,
            tags = NULL, wait = NULL WHERE place % 5 = 0;
        CREATE SCHEMA again;
        CREATE TABLE again.desks (LIKE "Desks $1" INCLUDING ALL);
    """)
    run(f"impute '{server.url()}' --table 'Desks $1' --method mean -o out/")
    with psycopg.connect(server.url()) as connection:
        with connection.cursor().copy("COPY again.desks FROM STDIN (FORMAT csv, HEADER)") as copy:
            copy.write(Path("out/Desks $1.csv").read_bytes())
        counts = "SELECT count(mood), count(ok), count(rent), count(tags), count(legs), count(until)"
        # The mean of `legs` is odd, and that of `until` is after `since` in five of the ten gaps.
        assert connection.execute(f"{counts} FROM again.desks").fetchone() == (50, 50, 50, 50, 40, 45)
