"""A fitted model on a later table that lacks something, or has drifted."""

import sqlite3
from contextlib import closing

import numpy as np
import pandas as pd
import pytest

import graphfill as gf
from graphfill.cli import main


def people(n_rows=200):
    rng = np.random.default_rng(0)
    frame = pd.DataFrame({"id": range(n_rows), "height": rng.normal(170, 9, n_rows).round(1)})
    frame["team"] = rng.choice(["red", "blue"], n_rows)
    frame["rooms"] = pd.array(np.where(np.arange(n_rows) % 5, rng.integers(1, 6, n_rows), None), "Int64")
    return frame


def linked(frame):
    return gf.Graph.from_frames(
        pd.DataFrame({"source": frame["id"], "target": np.roll(frame["id"], 1)}), frame
    )


def shop():
    orders = pd.DataFrame({"id": range(400), "person_id": np.arange(400) % 200, "sum": np.arange(400) / 4})
    return {"person": people(), "orders": orders}


@pytest.mark.parametrize(("model", "method"), [(gf.ColumnMean(), "transform"), (gf.Clusterer(), "predict")])
def test_an_absent_column_that_the_model_relies_on_is_an_error(model, method):
    model.fit(linked(people()))
    with pytest.raises(gf.InputError, match="relies on 'height'"):
        getattr(model, method)(linked(people().drop(columns="height")))


def test_an_absent_table_is_an_error():
    model = gf.ColumnMean().fit(gf.Graph.from_tables(shop()))
    with pytest.raises(gf.InputError, match="relies on the table 'person'"):
        model.transform(gf.Graph.from_tables({"orders": shop()["orders"]}))


def test_an_absent_table_of_links_is_an_error_after_saving_too(tmp_path):
    tables = shop() | {"visits": pd.DataFrame({"person_id": range(199), "orders_id": range(1, 399, 2)})}
    gf.ColumnMean().fit(gf.Graph.from_tables(tables)).save(tmp_path / "model.gf")
    with pytest.raises(gf.InputError, match="relies on the links 'visits"):
        gf.load(tmp_path / "model.gf").transform(gf.Graph.from_tables(shop()))


def test_an_absent_column_that_the_model_fills_is_created():
    model = gf.ColumnMean().fit(gf.Graph.from_tables(shop()))
    later = gf.Graph.from_tables(shop() | {"person": people().drop(columns="rooms")})
    assert model.transform(later)["person"]["rooms"].tolist() == [3] * 200
    assert "rooms" not in later.table["person"]


@pytest.mark.parametrize(
    ("moments", "fill"),
    [
        (["2024-03-01 08:00", "2024-03-01 10:00"], "2024-03-01 09:00"),
        (["2024-03-01", "2024-03-03"], "2024-03-02"),
    ],
)
def test_a_created_column_of_dates_keeps_their_time(moments, fill):
    frame = pd.DataFrame({"size": [1.5, 2, 4], "seen": pd.to_datetime([*moments, None])})
    model = gf.ColumnMean().fit(gf.Graph.from_table(frame))
    filled = model.transform(gf.Graph.from_table(frame[["size"]]))
    assert pd.to_datetime(filled["seen"]).tolist() == [pd.Timestamp(fill)] * 3


@pytest.mark.parametrize(
    "change",
    [
        lambda frame: frame.assign(height=frame["height"] / 100),
        lambda frame: frame.assign(height=frame["height"] * np.where(frame["id"] < 20, 10, 1)),
        lambda frame: frame.assign(team=frame["team"].str[0]),
    ],
)
def test_drift_gives_a_warning(change):
    model = gf.ColumnMean().fit(linked(people()))
    with pytest.warns(gf.DriftWarning):
        model.transform(linked(change(people())))


@pytest.mark.filterwarnings("error")
def test_more_rows_of_the_same_kind_and_a_sentinel_are_no_drift():
    later = people(600)
    later.loc[:50, "height"] = -999
    assert gf.ColumnMean().fit(linked(people())).transform(linked(later))["rooms"].notna().all()


def run(*arguments):
    with pytest.raises(SystemExit) as stopped:
        main([str(argument) for argument in arguments])
    return stopped.value.code


def database(path, person):
    with closing(sqlite3.connect(path)) as connection:
        for name, frame in (shop() | {"person": person}).items():
            frame.to_sql(name, connection, index=False, dtype={"id": "integer primary key"})
    return path


@pytest.mark.filterwarnings("error::graphfill.DriftWarning")
def test_the_command_creates_refuses_and_tells_of_drift(tmp_path, capsys):
    model = tmp_path / "model.gf"
    gf.ColumnMean().fit(gf.read(database(tmp_path / "first.sqlite", people()))).save(model)

    later = database(tmp_path / "later.sqlite", people().drop(columns="rooms").eval("height = height / 100"))
    assert run("predict", model, later, "-o", tmp_path / "out.sqlite") == 0
    assert "'person.height' is on a very different scale" in " ".join(capsys.readouterr().err.split())
    with closing(sqlite3.connect(tmp_path / "out.sqlite")) as connection:
        assert connection.execute("select distinct rooms from person").fetchall() == [(3,)]

    broken = database(tmp_path / "broken.sqlite", people().drop(columns="team"))
    assert run("predict", model, broken, "-o", tmp_path / "never.sqlite") == 2
    assert not (tmp_path / "never.sqlite").exists()
