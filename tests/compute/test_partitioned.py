"""Methods and commands on partitioned Parquet, with two worker processes, against one machine."""

from contextlib import nullcontext
from dataclasses import replace
from pathlib import Path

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
from graphfill.compute.dask.workers import Workers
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


@pytest.fixture(scope="module")
def typed(tmp_path_factory, save):
    """Users in 3 x 4 nested groups rate films, and spend by a bend of their age. Paths, then the graph."""
    rng, n_users, n_films = np.random.default_rng(0), 480, 120
    users = rng.integers(n_users, size=5000)
    reach = rng.choice([1, 4, 12], len(users), p=[0.75, 0.23, 0.02])
    groups = users % 12 // reach * reach + rng.integers(reach)
    edges = {"user_id": users, "film_id": groups + 12 * rng.integers(n_films // 12, size=len(users))}
    edges["stars"] = rng.integers(1, 6, len(users))
    age = rng.uniform(20, 70, n_users).round(1)
    spend = (50 * np.sin(age / 6) + rng.normal(100, 3, n_users)).round(2)
    genres = np.array(["drama", "comedy", "horror"], object)[np.arange(n_films) % 12 // 4]
    tables = {
        "user": {"id": range(n_users), "age": age, "spend": pa.array(spend, mask=rng.random(n_users) < 0.3)},
        "film": {"id": range(n_films), "genre": pa.array(genres, mask=rng.random(n_films) < 0.3)},
    }
    folder = tmp_path_factory.mktemp("typed")
    paths = save(folder / "edges", edges), {name: save(folder / name, x) for name, x in tables.items()}
    return *paths, gf.read(*paths)


def assert_same_levels(levels, native):
    assert native.levels_.shape[1] > 1
    for found, expected in zip(np.asarray(levels).T, native.levels_.T, strict=True):
        assert gf.metrics.clustering_scores(expected, found)["ARI"] >= 0.98


def assert_same_fills(folder, native):
    users, films = (pd.read_parquet(folder / name) for name in ("user", "film"))
    assert_allclose(users[["id", "age"]], native["user"][["id", "age"]])
    assert_allclose(users["spend"], native["user"]["spend"], atol=0.02 * users["spend"].std())
    assert films.to_dict("list") == native["film"].to_dict("list")
    # No straight line comes near the bend.
    assert (users["spend"] - 100 - 50 * np.sin(users["age"] / 6)).std() < 10


def test_a_typed_hierarchy_agrees_with_one_machine_though_a_worker_is_killed(
    client, typed, tmp_path, kill_a_worker
):
    *paths, whole = typed
    graph = read_partitioned(*paths, client=client)
    kill_a_worker(at_step=30)
    model, native = (gf.Clusterer().fit(x) for x in (graph, whole))
    write_partitioned(graph.assignments(model.assign()), tmp_path / "out")
    written = pd.concat(pd.read_parquet(tmp_path / "out" / name) for name in ("user", "film"))
    assert list(written)[:5] == ["id", "cluster", "confidence", "evidence", "level_1"]
    assert written["id"].tolist() == whole.ids.tolist()
    assert written["evidence"].tolist() == native.evidence_.tolist()
    assert_array_equal(written["cluster"], model.labels_.compute())
    assert_same_levels(written.filter(like="level_"), native)


def test_typed_trees_agree_with_one_machine_though_a_worker_is_killed(client, typed, tmp_path, kill_a_worker):
    *paths, whole = typed
    graph = read_partitioned(*paths, client=client)
    kill_a_worker(at_step=30)
    write_partitioned(gf.Imputer().fit_transform(graph), tmp_path / "out")
    assert_same_fills(tmp_path / "out", gf.Imputer().fit_transform(whole))


def test_typed_graphs_agree_when_halos_are_exchanged(inline_client, typed, tmp_path, monkeypatch):
    monkeypatch.setattr(Workers, "partition_count", lambda self, n_bytes: 3)
    monkeypatch.setattr("graphfill.compute.dask.exchange.WHOLE_SHARD_NODES", 0)
    *paths, whole = typed
    graph = read_partitioned(*paths, client=inline_client)
    assert_same_levels(gf.Clusterer().fit(graph).levels_, gf.Clusterer().fit(whole))
    write_partitioned(gf.Imputer().fit_transform(graph), tmp_path / "out")
    assert_same_fills(tmp_path / "out", gf.Imputer().fit_transform(whole))


@pytest.fixture(scope="module")
def shop(tmp_path_factory, save):
    """Accounts with every kind of column, whose ids are in order of time, in a shuffled file."""
    rng = np.random.default_rng(0)
    graph, group = gf.datasets.planted_graph(400, 20, degree=8, inside=0.9, n_columns=1)
    sources, targets = sparse.triu(graph.adjacency).coords
    edges = pd.DataFrame({"source": 7 * sources, "target": 7 * targets})
    nodes = pd.DataFrame(
        {
            "balance": (1000 + rng.normal(0, 10, 400).cumsum()).round(2),
            "noise": rng.normal(size=400).round(3),
            "town": [f"town {chr(97 + number)}" for number in group],
            "tags": [f"{'abcd'[number % 4]}|{'vwxyz'[number % 5]}" for number in group],
        }
    )
    nodes = nodes.mask(rng.random(nodes.shape) < 0.25)
    nodes.loc[5, "balance"] = 1e12
    nodes.insert(0, "id", 7 * np.arange(400))
    folder = tmp_path_factory.mktemp("shop")
    return save(folder / "edges", edges), save(folder / "nodes", nodes.sample(frac=1, random_state=0))


def test_the_same_gaps_are_filled_and_left_as_on_one_machine(inline_client, shop):
    native = gf.Imputer()
    expected = native.fit_transform(gf.read(*shop))
    model = gf.Imputer()
    filled = pa.concat_tables(model.fit_transform(read_partitioned(*shop, client=inline_client))).to_pandas()
    pd.testing.assert_frame_equal(filled, expected, check_dtype=False, atol=0.02)
    pd.testing.assert_frame_equal(model.verdicts_, native.verdicts_, atol=1e-3)
    assert model.verdicts_.loc["balance", "score"] > 0.9
    assert filled["balance"].max() == 1e12
    assert filled["noise"].isna().sum() == pd.read_parquet(shop[1])["noise"].isna().sum()


def test_a_model_from_one_machine_completes_a_partitioned_graph(inline_client, shop):
    whole = gf.read(*shop)
    model = gf.Imputer(complete=True, skip="tags").fit(whole)
    filled = pa.concat_tables(model.transform(read_partitioned(*shop, client=inline_client))).to_pandas()
    pd.testing.assert_frame_equal(filled, model.transform(whole), check_dtype=False, atol=0.02)
    assert filled.columns[filled.isna().any()].tolist() == ["tags"]


def test_wide_columns_and_others_are_filled_together(inline_client, planted, save, tmp_path, monkeypatch):
    monkeypatch.setattr("graphfill.imputation.selection.MOST_SEPARATE_NUMBERS", 5)
    rng = np.random.default_rng(0)
    hidden = rng.normal(size=(1500, 2))
    nodes = pd.DataFrame((hidden @ rng.normal(size=(2, 6))).round(3)).add_prefix("x")
    nodes["side"] = np.where(hidden[:, 0] > 0, "left", "right")
    nodes = nodes.mask(rng.random(nodes.shape) < 0.2).assign(id=planted[2].ids)
    paths = planted[0], save(tmp_path / "nodes", nodes)
    filled = gf.Imputer(complete=True).fit_transform(read_partitioned(*paths, client=inline_client))
    expected = gf.Imputer(complete=True).fit_transform(gf.read(*paths))
    pd.testing.assert_frame_equal(
        pa.concat_tables(filled).to_pandas(), expected, check_dtype=False, atol=0.02
    )


def test_a_clusterer_of_edges_alone_predicts_its_own_graph(inline_client, planted):
    graph = read_partitioned(planted[0], client=inline_client)
    model = gf.Clusterer(n_clusters=4).fit(graph)
    assert_array_equal(model.predict(graph), model.labels_)
    assert_array_equal(model.predict(gf.read(planted[0])), model.labels_)
    written = pa.concat_tables(graph.assignments(model.probabilities_))
    assert written.column_names == ["id", "cluster", "confidence", "evidence"]
    assert_array_equal(written["cluster"], model.labels_)


def test_the_command_clusters_one_type(inline_client, typed, tmp_path, monkeypatch, capsys):
    monkeypatch.setattr(
        "graphfill.compute.dask.workers.remote_client", lambda address: nullcontext(inline_client)
    )
    edges, tables, whole = typed
    flags = [*(f"--nodes={name}={path}" for name, path in tables.items()), "--scheduler", "inline"]
    assert run("cluster", edges, *flags, "--only", "film", "-k", 3, "-o", tmp_path / "out") == 0
    assert [path.name for path in (tmp_path / "out").iterdir()] == ["film"]
    written = pd.read_parquet(tmp_path / "out" / "film")
    native = gf.Clusterer(n_clusters=3, node_type="film").fit_predict(whole)[whole.node_types == "film"]
    assert gf.metrics.clustering_scores(native, written["cluster"])["ARI"] >= 0.98
    assert run("impute", edges, *flags) == 2
    assert "Name a folder" in capsys.readouterr().err


def test_the_driver_reads_what_workers_cannot(inline_client, planted, tmp_path, monkeypatch, capsys):
    monkeypatch.setattr(
        "graphfill.compute.dask.workers.remote_client", lambda address: nullcontext(inline_client)
    )
    flags = "--method", "neighbours", "--near", "a,b", "--scheduler", "inline", "-o", tmp_path / "out.csv"
    assert run("impute", planted[1], *flags) == 0
    assert "So the graph is read here" in capsys.readouterr().err
    expected = NeighbourMean().fit_transform(gf.read(planted[1], near="a,b"))
    assert_allclose(pd.read_csv(tmp_path / "out.csv")["c"], expected["c"], atol=1e-4)


def test_the_command_starts_its_own_cluster(planted, tmp_path):
    edges, nodes, whole = planted
    flags = "--method", "neighbours", "--scheduler", "local", "-o", tmp_path / "out"
    assert run("impute", edges, "--nodes", nodes, *flags) == 0
    filled, native = pd.read_parquet(tmp_path / "out"), NeighbourMean().fit_transform(whole)
    assert len(list((tmp_path / "out").iterdir())) == 2
    assert parquet.read_schema(tmp_path / "out" / "graphfill-00000.parquet").field("e").type == pa.int32()
    assert_allclose(filled[list("abcd")], native[list("abcd")], atol=0.01)
    assert_allclose(filled["e"].to_numpy(float), native["e"].to_numpy(float), atol=1)
    assert_array_equal(filled["a"][whole.has_attributes], whole.table["a"][whole.has_attributes])


@pytest.fixture(scope="module")
def n_tasks_of_a_small_table(inline_client):
    """Release 0.1.0 took 6,362 for these 120 nodes."""
    examples = Path(__file__).parents[2] / "examples"
    edges, nodes = (pd.read_csv(examples / name) for name in ("edges.csv", "nodes.csv"))
    kept = nodes.iloc[:120, 0].tolist()
    graph = gf.Graph.from_frames(edges[edges.iloc[:, :2].isin(kept).all(axis=1)], nodes[:120])
    before = inline_client.n_tasks
    gf.Imputer(client=inline_client).fit_transform(graph)
    return inline_client.n_tasks - before


def test_filling_a_small_table_takes_under_half_the_tasks_of_the_first_release(n_tasks_of_a_small_table):
    assert 0 < n_tasks_of_a_small_table < 6362 / 2


@pytest.mark.xfail(strict=True, reason="It takes about 2,500: each trial of the check repeats the walks.")
def test_filling_a_small_table_takes_few_tasks(n_tasks_of_a_small_table):
    assert n_tasks_of_a_small_table < 6362 / 4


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
    table, out = ColumnMean().fit_transform(graph), tmp_path / "out"
    out.mkdir()
    (out / "graphfill-00007.parquet").write_text("earlier")
    failing = replace(table, runs=lambda *_: 1 / 0)
    with pytest.raises(ZeroDivisionError):
        write_partitioned(failing, out)
    assert [path.name for path in tmp_path.rglob("*")] == ["out", "graphfill-00007.parquet"]
    write_partitioned({"../user": table}, out)
    assert [path.name for path in out.iterdir()] == ["_._user"]
    write_partitioned(table, out)
    assert len(pd.read_parquet(out)) == graph.n_nodes
    (out / "thesis.txt").write_text("mine")
    with pytest.raises(gf.InputError, match=r"holds 'thesis\.txt'"):
        write_partitioned(table, out)


def test_methods_for_one_machine_refuse(inline_client, planted):
    with pytest.raises(gf.InputError, match="SAGA runs on one machine"):
        gf.SAGA().fit(read_partitioned(planted[0], client=inline_client))
