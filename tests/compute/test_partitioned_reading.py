"""A Parquet input gives the same graph and encoding with and without Dask."""

import numpy as np
import pandas as pd
import pyarrow as pa
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal
from pyarrow import parquet

import graphfill as gf
from graphfill.compute import blocks, place

pytest.importorskip("distributed")
from graphfill.compute.dask.workers import Workers
from graphfill.graph.partitioned import node_tables
from graphfill.io.partitioned import nodes, sampling

pytestmark = pytest.mark.distributed


@pytest.fixture(scope="module")
def client(inline_client):
    return inline_client


def as_if_large(patch, n_parts=3):
    """Take the paths of a large input: samples, several buckets of ids, and batches of columns."""
    patch.setattr(Workers, "partition_count", lambda self, n_bytes: n_parts)
    patch.setattr(nodes, "ONE_BUCKET_ROWS", 0)
    patch.setattr(node_tables, "UNDIVIDED_BYTES", 0)


def assert_same_graph(spread, whole):
    everyone = np.arange(whole.n_nodes)
    assert (spread.n_nodes, spread.n_edges) == (whole.n_nodes, whole.n_edges)
    assert (spread.type_names, spread.relation_names) == (whole.type_names, whole.relation_names)
    assert spread.ids[everyone].tolist() == whole.ids.tolist()
    assert spread.encoding.to_dict() == whole.encoding.to_dict()
    names = [field.name for field in whole.encoding.fields]
    assert spread.cells(names, everyone[::-3]).to_pydict() == whole.cells(names, everyone[::-3]).to_pydict()
    with place(spread) as there, place(whole) as here:
        assert there.directions == here.directions
        found = [there.take(x, everyone) for x in (there.attributes, there.known, there.node_type)]
        assert_array_equal(blocks.dense(found[0]), blocks.dense(whole.attributes))
        assert_array_equal(found[1][:, spread.groups], whole.known[:, whole.groups])
        assert_array_equal(found[2], whole.node_types.codes)
        assert_allclose(*(neighbour_sums(space, whole.relation_names) for space in (there, here)), atol=1e-4)


def neighbour_sums(space, relations):
    """Products with random numbers, which differ if any edge, weight or value does."""
    x = space.map(blocks.uniform, space.index, n_columns=1, seed=0)
    views = [space, space.weighted_sum(dict.fromkeys(relations, 1)), *map(space.along, space.directions)]
    return space.take(
        space.map(blocks.side_by_side, *(view.product(x) for view in views)), np.arange(space.n_nodes)
    )


@pytest.fixture
def compare(client, tmp_path, save):
    """Give a function that saves frames, reads them both ways, and returns the two equal graphs."""

    def compare(edges, tables=None, **options):
        if isinstance(tables, pd.DataFrame):
            tables = save(tmp_path / "nodes", tables)
        elif tables:
            tables = {name: save(tmp_path / name, frame) for name, frame in tables.items()}
        paths = save(tmp_path / "edges", edges), tables
        graphs = gf.read_partitioned(*paths, client=client, **options), gf.read(*paths, **options)
        assert_same_graph(*graphs)
        return graphs

    return compare


SPELLINGS = [np.asarray, lambda x: x * 10**12 - 5, lambda x: np.char.add("né", x.astype(str)), np.float64]
ANSWERS = ["yes", "Yes", "YES", "y", "Y", "no", "No", "NO", "N", "n"]
WEIGHT_COLUMNS = [
    {},
    {"Weight": lambda rng, n: rng.integers(0, 5, n) / 2},
    {"Weight": lambda rng, n: np.where(rng.random(n) < 0.6, np.nan, rng.integers(1, 5, n))},
    {"Weight": lambda rng, n: rng.choice(ANSWERS, n)},
    {"advice": lambda rng, n: np.where(rng.random(n) < 0.6, np.nan, 1)},
    {"advice": lambda rng, n: rng.choice([0, 0, 2, -1], n)},
    {"linked": lambda rng, n: rng.choice(ANSWERS, n)},
]
EDGE_COLUMNS = {
    "type": lambda rng, n: np.sort(rng.choice(["friend", "Friend", "FRIEND ", "pays", "Pays", ""], n)),
    "km": lambda rng, n: np.where(rng.random(n) < 0.2, np.nan, rng.integers(-2, 3, n)),
}
NODE_COLUMNS = {
    "height": lambda rng, n: rng.normal(170, 9, n),
    "spend": lambda rng, n: np.append(rng.lognormal(3, 2, n - 1).round(2), 1e15),
    "office": lambda rng, n: rng.choice([20457, 31188, 77301, 90012], n),
    "colour": lambda rng, n: rng.choice(
        ["red", "Red", "blue", "NA", "rare"], n, p=[0.3, 0.1, 0.5, 0.08, 0.02]
    ),
    "joined": lambda rng, n: np.datetime64("2020-01-01", "s") + 86400 * rng.integers(999, size=n),
    "tags": lambda rng, n: [list(rng.choice(list("abcd"), rng.integers(1, 3), False)) for _ in range(n)],
    "vector": lambda rng, n: list(rng.normal(size=(n, 3))),
    "about": lambda rng, n: [" ".join(rng.choice(["tea", "jazz", "maps", "golf"], 9)) for _ in range(n)],
    "active": lambda rng, n: rng.random(n) < 0.5,
}


def any_edges(rng, ids, weights):
    """Random pairs or all pairs of a few nodes, one way or both, with any of the columns that edges have."""
    pairs = rng.integers(5, 90, (400, 2))
    if rng.random() < 0.5:
        pairs = 48 + np.transpose(np.triu_indices(rng.integers(12, 26), 1))
    edges = pd.DataFrame(ids[pairs], columns=["from", "to"])
    columns = weights | {name: make for name, make in EDGE_COLUMNS.items() if rng.random() < 0.4}
    edges = edges.assign(**{name: make(rng, len(edges)) for name, make in columns.items()})
    if rng.random() < 0.3:
        edges = pd.concat([edges, edges.rename(columns={"from": "to", "to": "from"})], ignore_index=True)
    return edges


@pytest.mark.parametrize("variant", range(len(WEIGHT_COLUMNS)))
@settings(max_examples=3)
@given(seed=st.integers(0, 2**30))
def test_any_input(client, tmp_path_factory, save, variant, seed):
    """Repeats, both directions, loops, blank ends, rows without an id, and ids that one side lacks."""
    rng = np.random.default_rng([seed, variant])
    folder = tmp_path_factory.mktemp("any")
    ids = SPELLINGS[rng.integers(len(SPELLINGS))](rng.permutation(90))
    edges = any_edges(rng, ids, WEIGHT_COLUMNS[variant])
    table = pd.DataFrame({name: make(rng, 60) for name, make in NODE_COLUMNS.items() if rng.random() < 0.4})
    table = table.convert_dtypes().mask(rng.random(table.shape) < 0.3).assign(id=ids[:60])
    table = table.iloc[[*range(60), *rng.integers(60, size=rng.integers(3))]].reset_index(drop=True)
    if rng.random() < 0.5:
        edges, table = (x.convert_dtypes() if ids.dtype != float else x for x in (edges, table))
        edges.loc[[3, 50], "to"] = table.loc[len(table), "id"] = None
    paths = save(folder / "edges", edges, 12), save(folder / "nodes", table)
    with pytest.MonkeyPatch.context() as patch:
        if rng.random() < 0.7:
            as_if_large(patch, rng.integers(2, 4))
        spread = gf.read_partitioned(*paths, client=client)
    whole = gf.read(*paths)
    assert_same_graph(spread, whole)
    assert spread.summary().split("Without attributes")[0] == whole.summary().split("Without attributes")[0]
    assert spread.options == whole.options
    assert sorted(spread.notes) == sorted(whole.account()["load"]["notes"])


def ratings(rng, n_users=30, n_films=20):
    edges = {"user_id": rng.integers(n_users + 3, size=200), "film_id": rng.integers(n_films + 2, size=200)}
    users = pd.DataFrame({"id": range(n_users), "age": rng.normal(40, 9, n_users)})
    films = pd.DataFrame({"id": range(n_films), "genre": rng.choice(["drama", "comedy", None], n_films)})
    return pd.DataFrame(edges), {"user": users, "film": films}


def test_a_table_for_each_type(compare, monkeypatch):
    as_if_large(monkeypatch)
    edges, tables = ratings(np.random.default_rng(0))
    spread, _ = compare(edges.assign(weight=[*[1.5] * 199, -1]), tables)
    assert spread.type_sizes == {"user": 33, "film": 22}
    assert [field.name for field in spread.find_fields("genre")] == ["film.genre"]


def test_a_type_that_has_no_table(compare):
    edges, tables = ratings(np.random.default_rng(0))
    assert compare(edges, {"film": tables["film"]})[0].type_names == ["film", "user"]


def test_types_of_ends_in_columns(compare):
    rng = np.random.default_rng(0)
    edges, tables = ratings(rng)
    kinds = {f"{end}_type": rng.choice(["user", "film", "tag"], 200) for end in ("source", "target")}
    compare(edges.set_axis(["source", "target"], axis=1).assign(**kinds), tables)


def test_types_told_by_the_table_that_has_the_id(compare):
    rng = np.random.default_rng(0)
    tables = ratings(rng)[1]
    tables["film"]["id"] += 30
    compare(pd.DataFrame(rng.integers(50, size=(200, 2)), columns=["source", "target"]), tables)


def test_a_stacked_table_and_nodes_that_it_lacks(compare, monkeypatch):
    as_if_large(monkeypatch)
    edges, tables = ratings(np.random.default_rng(0))
    edges = pd.DataFrame({"source": edges["user_id"], "target": edges["film_id"] + 100})
    tables["film"]["id"] += 100
    spread, whole = compare(edges, pd.concat(frame.assign(type=name) for name, frame in tables.items()))
    assert spread.type_sizes == {"user": 33, "film": 22}
    filled = pa.concat_tables(gf.ColumnMean().fit_transform(spread)).to_pandas()
    assert filled["age"].notna().tolist() == (whole.node_types == "user").tolist()


def test_samples_settle_what_all_rows_would(compare, monkeypatch):
    """The id is not called so, and one relation, one level and one length of list are in a single row."""
    as_if_large(monkeypatch, 2)
    for name, value in {"SAMPLED_FILE_ROWS": 30, "SAMPLED_NODE_CELLS": 0, "FEWEST_SAMPLED": 200}.items():
        monkeypatch.setattr(sampling if name == "SAMPLED_FILE_ROWS" else node_tables, name, value)
    rng, n = np.random.default_rng(0), 45_000
    ids = np.char.add("u", rng.permutation(n).astype(str))
    edges = pd.DataFrame({"source": ids[-25_000:], "target": rng.permutation(ids[-25_000:]), "type": "pays"})
    table = pd.DataFrame(rng.random((n, 20)) < 0.3).add_prefix("bit").assign(login=ids, plan="free")
    table["scores"] = [[0.5, 1.5]] * (n - 31) + [[0.5]] + [[1.5, 0.5]] * 30
    edges.loc[23_001, "type"], table.loc[31_001, "plan"] = "sues", "gold"
    spread, _ = compare(edges, table)
    assert spread.relation_names == ["pays", "sues"]
    assert [field.kind for field in spread.encoding.fields] == ["binary"] * 20 + ["category", "list"]


def test_three_floats_are_three_numbers(compare):
    table = pd.DataFrame({"id": range(120), "v": list(np.random.default_rng(0).normal(size=(120, 3)))})
    spread, _ = compare({"source": range(119), "target": range(1, 120)}, table)
    assert spread.column_names.tolist() == ["v_0", "v_1", "v_2"]


def test_ids_that_are_spelt_differently(compare, monkeypatch):
    as_if_large(monkeypatch)
    table = pd.DataFrame({"code": ["007", "008", "10"], "x": [0.5, 1.5, None]})
    spread, _ = compare({"source": [7, 8, 10], "target": [8, 10, 11]}, table)
    assert spread.ids[np.arange(spread.n_nodes)].tolist() == ["007", "008", "10", "11"]


def test_lists_of_targets_and_no_table(compare):
    spread, _ = compare({"source": ["a", "b", "e"], "target": [["b", "c"], ["d"], []]})
    assert (spread.n_nodes, spread.n_edges) == (5, 3)


def test_all_pairs_with_zero_for_no_tie(compare):
    pairs = pd.DataFrame(np.transpose(np.triu_indices(8, 1)), columns=["source", "target"])
    assert compare(pairs.assign(advice=[0, 2] * 14))[0].n_edges == 14


def test_lists_of_targets_as_text(compare):
    spread, _ = compare({"source": ["a", "b", "c"], "target": ["b|c", "c", "a"]})
    assert (spread.n_nodes, spread.n_edges) == (3, 3)


def test_the_commonest_spelling_of_a_relation_is_found_in_all_rows(compare, monkeypatch):
    """The sample is the head and every hundredth row, and they all have the rarer spelling."""
    monkeypatch.setattr(sampling, "SAMPLED_FILE_ROWS", 500)
    rows = np.arange(50_000)
    types = np.where((rows < 20_000) | (rows % 100 == 0), "Friend", "friend")
    spread, _ = compare(pd.DataFrame({"source": rows % 997, "target": rows % 991, "type": types}))
    assert spread.relation_names == ["friend"]


@pytest.mark.parametrize("class_size", [20, 230])
def test_more_pairs_than_are_sampled_need_the_column_of_ties(client, tmp_path, save, monkeypatch, class_size):
    monkeypatch.setattr(sampling, "SAMPLED_FILE_ROWS", 15_000)
    pairs = np.transpose(np.triu_indices(class_size, 1))
    pairs = np.concatenate([pairs + class_size * number for number in range(50_000 // len(pairs))])
    frame = pd.DataFrame(pairs, columns=["source", "target"]).assign(advice=np.arange(len(pairs)) % 3 // 2)
    path = save(tmp_path / "edges", frame)
    with pytest.raises(gf.InputError, match=r"may list all pairs.*'advice'"):
        gf.read_partitioned(path, client=client)
    assert gf.read_partitioned(path, client=client, weight="advice").n_edges == gf.read(path).n_edges


def test_a_models_encoding(compare):
    edges = pd.DataFrame({"source": [1, 2, 3], "target": [2, 3, 4]})
    first = pd.DataFrame({"id": [1, 2, 3], "age": [30, 41, 52], "plan": ["a", "b", "a"], "x": [0.5, 1, 2]})
    model = gf.ColumnMean().fit(gf.Graph.from_frames(edges, first))
    later = pd.DataFrame({"id": [1, 2], "Age": [35, None], "plan": ["c", "b"], "x": [1, 0.5]})
    spread, _ = compare(edges, later, model=model)
    assert pa.concat_tables(model.transform(spread))["Age"].to_pylist() == [35, 41, 41, 41]
    wider = gf.ColumnMean().fit(gf.Graph.from_frames(edges, first.assign(y=[1.5, 2, 4])))
    with pytest.raises(gf.InputError, match="relies on 'y'"):
        wider.transform(spread)


def test_files_that_differ_in_their_columns(client, tmp_path, save):
    parts = {
        "region=north/0.parquet": {"id": pa.array([1, 2], pa.int32()), "x": pa.nulls(2)},
        "region=south/0.parquet": {"id": [3, 4], "x": [0.5, 2.5], "__index_level_0__": [8, 9]},
        "region=south/1.parquet": {"id": [5]},
    }
    for name, cells in parts.items():
        (tmp_path / "nodes" / name).parent.mkdir(parents=True, exist_ok=True)
        parquet.write_table(pa.table(cells), tmp_path / "nodes" / name)
    edges = save(tmp_path / "edges", {"source": [1, 2, 3], "target": [2, 3, 6]})
    filled = gf.ColumnMean().fit_transform(gf.read_partitioned(edges, tmp_path / "nodes", client=client))
    assert pa.concat_tables(filled).to_pydict() == {
        "id": [1, 2, 3, 4, 5, 6],
        "x": [1.5, 1.5, 0.5, 2.5, 1.5, 1.5],
        "region": ["north", "north", "south", "south", "south", "south"],
    }


def test_ids_that_pandas_keeps_as_a_range(client, tmp_path, save):
    table = pd.DataFrame({"x": np.arange(9) / 7}, pd.RangeIndex(10, 28, 2, name="id"))
    table.to_parquet(tmp_path / "nodes.parquet", row_group_size=3)
    edges = save(tmp_path / "edges", {"source": [10, 12, 14], "target": [12, 14, 26]})
    graph = gf.read_partitioned(edges, tmp_path / "nodes.parquet", client=client)
    assert graph.ids[np.arange(graph.n_nodes)].tolist() == table.index.tolist()


@pytest.mark.parametrize(
    ("edges", "table", "options", "message"),
    [
        ({"weight": [1, 1, -2]}, {}, {}, "after its first 1 rows, data row 2: the weight '-2'.*is negative"),
        ({}, {"id": [1, 2, 1]}, {}, "rows with the same id that disagree in column 'x'"),
        ({}, {"id": [7, 8, 9]}, {}, "No column of .* holds the ids"),
        ({}, {"id": [7, 8, 9]}, {"id": "id"}, "do not match"),
        ({}, {"x": ["01/02/2024", "03/04/2024", None]}, {}, "--date-order"),
        ({}, {}, {"link_by": "x"}, "--link-by needs all rows in one process"),
    ],
)
def test_bad_input_names_its_cause(client, tmp_path, save, *, edges, table, options, message):
    edges = save(tmp_path / "edges", {"source": [1, 2, 3], "target": [2, 3, 1]} | edges)
    table = save(tmp_path / "nodes", {"id": [1, 2, 3], "x": [0.5, 1.5, None]} | table)
    with pytest.raises(gf.InputError, match=message):
        gf.read_partitioned(edges, table, client=client, **options)
