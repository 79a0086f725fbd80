"""Edges that --near and --link-by make from a table's own columns."""

from pathlib import Path

import networkx as nx
import numpy as np
import pandas as pd
import pytest
from scipy.spatial.distance import cdist
from sklearn.metrics.pairwise import haversine_distances

from graphfill import Graph, InputError
from graphfill.ingest.edges.near import N_NEAREST

pytestmark = pytest.mark.usefixtures("in_scratch_folder")


def nearest(distances):
    """The dense matrix of weights: the reciprocal of the better of a pair's two ranks."""
    ranks = distances.argsort(axis=1).argsort(axis=1)
    weights = np.where((ranks > 0) & (ranks <= N_NEAREST), 1 / np.maximum(ranks, 1), 0)
    return np.maximum(weights, weights.T)


def places(n_rows=80):
    rng = np.random.default_rng(0)
    return pd.DataFrame({"lat": rng.uniform(60, 90, n_rows), "lon": rng.uniform(-180, 180, n_rows)})


@pytest.mark.parametrize("names", [("lat", "lon"), ("Store Latitude", "store_lng")])
@pytest.mark.parametrize("order", [1, -1])
def test_latitude_and_longitude_are_compared_by_great_circle(names, order):
    graph = Graph.from_table(places().set_axis(names, axis=1), near=names[::order])
    assert np.allclose(graph.adjacency.toarray(), nearest(haversine_distances(np.radians(places()))))


def test_axes_share_a_scale_and_other_columns_have_their_own():
    points = np.random.default_rng(1).normal(size=(60, 2)) * [1, 50]
    for names, scaled in ((["x", "y"], points), (["rooms", "area"], points / points.std(axis=0))):
        graph = Graph.from_table(pd.DataFrame(points, columns=names), near=names)
        assert np.allclose(graph.adjacency.toarray(), nearest(cdist(scaled, scaled)))


def test_dates_and_decimal_commas_are_read_as_the_model_reads_them():
    days = np.random.default_rng(2).permutation(13) ** 3 + 2 ** np.arange(13)
    table = pd.DataFrame(
        {
            "day": (pd.Timestamp("2000-01-20") + pd.to_timedelta(days, "D")).strftime("%d/%m/%Y"),
            "size": [f"{day / 8:.3f}".replace(".", ",") for day in days],
        }
    )
    for column in table:
        graph = Graph.from_table(table, near=column, decimal=",")
        assert np.allclose(graph.adjacency.toarray(), nearest(abs(days - days[:, None])))


def test_a_row_without_a_place_has_no_neighbours():
    table = places()
    table.iloc[:4] = [[np.nan, 3], [0, 0], [999, 999], [-1, -1]]
    assert np.flatnonzero(Graph.from_table(table, near="lat,lon", missing="-1").degrees == 0).tolist() == [
        0,
        1,
        2,
        3,
    ]


def test_rows_at_one_address_make_no_hubs():
    graph = Graph.from_table(places(3).iloc[np.arange(3000) % 3].reset_index(drop=True), near="lat,lon")
    sources, targets = graph.adjacency.nonzero()
    assert (sources % 3 == targets % 3).all()
    assert N_NEAREST <= graph.degrees.min() <= graph.degrees.max() < 4 * N_NEAREST


@pytest.mark.parametrize(
    ("near", "message"),
    [("street", "needs numbers or dates"), ("lat,nope", "no column 'nope'"), ("lat,once", "needs two rows")],
)
def test_unusable_columns_are_refused(near, message):
    with pytest.raises(InputError, match=message):
        Graph.from_table(places(3).assign(street=["a", "b", "b"], once=[1, None, None]), near=near)


@pytest.mark.parametrize(
    ("cells", "groups"),
    [
        (["Elm St", "elm st ", "Oak St", None, "NA", "NA", "Oak St", "Ash St"], [[0, 1], [2, 6]]),
        ([10115, 20095, 10115, 80331], [[0, 2]]),
        ([["a", "b"], ["b"], ["c"], None, ["a"]], [[0, 1], [0, 4]]),
        (["a;b", "b", "c;d", "a;b;e", "d;b"], [[0, 1, 3, 4], [0, 3], [2, 4]]),
    ],
)
def test_rows_that_share_a_value_meet_at_one_added_node(cells, groups):
    graph = Graph.from_table(pd.DataFrame({"id": range(len(cells)), "by": cells}), link_by="by")
    assert (
        sorted(np.flatnonzero(row).tolist() for row in graph.adjacency.toarray()[graph.auxiliary]) == groups
    )
    assert graph.n_edges == sum(map(len, groups))


def test_added_nodes_show_in_no_output_and_both_flags_add_to_given_edges(run):
    table = places(40).assign(street=[f"street {row % 4}" for row in range(40)])
    table["kind_of_house"] = [None if row < 6 else "ab"[row % 2] for row in range(40)]
    table.to_csv("houses.csv", index_label="id")
    Path("edges.csv").write_text("source,target\n0,1\n")
    graph = "edges.csv --nodes houses.csv --near lat,lon --link-by street"
    assert "Relations: edges (1), near" in run(f"inspect {graph}").out
    for command in ("impute --method neighbours --trust trust.csv", "cluster", "embed --dimensions 3"):
        run(f"{command} {graph} -o out.csv")
        assert (
            pd.read_csv("out.csv")["id"].tolist() == pd.read_csv("trust.csv")["id"].tolist() == [*range(40)]
        )
    run(f"embed {graph} --dimensions 3 -o out.npy")
    assert np.load("out.npy").shape == (40, 3)
    run(f"cluster {graph} -o out.graphml")
    assert len(nx.read_graphml("out.graphml")) == 40


def test_a_lone_table_is_filled_from_its_own_columns_and_the_flags_are_suggested(run):
    table = places(100).assign(street=[f"street {row % 20}" for row in range(100)])
    table["side"] = np.where(table["lon"] > 0, "east", "west")
    table.assign(side=table["side"].mask(table.index < 20)).to_csv("houses.csv", index=False)
    printed = run("impute houses.csv -o out.csv").err
    assert "--near lat,lon" in printed and "--link-by street" in printed
    filled = pd.read_csv("out.csv")
    assert list(filled) == list(table)
    assert (filled["side"] == table["side"])[:20].mean() >= 0.85
