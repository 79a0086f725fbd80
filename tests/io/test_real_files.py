import csv

import numpy as np
import pytest

from graphfill import InputError, read
from graphfill.graph.filling import as_frames, filled_blocks

AIR_ROUTES = "air_routes/air-routes-latest-edges.csv", "air_routes/air-routes-latest-nodes.csv"
BOOKS = "political_books/political-books-edges.csv", "political_books/political-books-nodes.csv"
OPENFLIGHTS = "openflights/routes.dat", "openflights/airports.dat"


@pytest.fixture
def real(files_folder):
    return lambda *names, **options: read(*(files_folder / name for name in names), **options)


def size(graph):
    account = graph.account()
    return account["nodes"], account["edges"], account["isolated_nodes"]


def test_airports(real):
    graph = real("airports/edges.csv", "airports/nodes.csv")
    account = graph.account()
    assert size(graph) == (3504, 25488, 28)
    assert {"NAN", "INF", "NUL"} <= set(graph.ids)
    assert "country=NA" in graph.column_names
    assert graph.known.all()
    assert not account["weighted"]
    numbers = dict.fromkeys(["runways", "longest", "elev", "lat", "lon"], "number")
    assert account["columns"] == {
        "code": "identifier",
        "name": "identifier",
        "country": "category",
        **numbers,
    }


def test_air_routes(real):
    graph = real(*AIR_ROUTES)
    assert size(graph) == (3749, 32496, 7)
    latitude = next(field for field in graph.encoding.fields if field.name == "lat:double")
    assert (graph.gaps(latitude).sum(), (~graph.applies(latitude)).sum()) == (0, 245)
    assert "--edge-type" in graph.summary()


def test_air_routes_filtered_by_type_is_the_airports_graph(real):
    assert size(real(*AIR_ROUTES, node_type="airport")) == (3504, 25488, 28)
    assert size(real(*AIR_ROUTES, edge_type="~label=route")) == (3749, 25488, 28 + 245)


def test_openflights(real):
    with pytest.raises(InputError, match="--source and --target"):
        real(*OPENFLIGHTS)
    graph = real(*OPENFLIGHTS, source=4, target=6)
    assert size(graph) == (7810, 19079, 4480)
    assert graph.account()["load"]["edges"]["dropped"]["a missing end"] == 423
    assert graph.account()["nodes_without_attributes"] == 112


def test_counties(real):
    graph = real("counties/edges.csv", "counties/nodes.csv")
    assert size(graph) == (3234, 9483, 10)
    assert graph.ids.str.startswith("0").sum() == 316
    assert graph.account()["nodes_without_attributes"] == 15


def test_unemployment(real, files_folder):
    graph = real("counties/edges.csv", "counties/unemployment.csv")
    assert graph.n_edges == 9483
    assert graph.account()["load"]["ids"]["matched"] == 3217
    filled = as_frames(graph, filled_blocks(graph, [np.zeros(graph.attributes.shape)])).set_index("FIPS")
    assert filled.loc["1001", "Civilian_labor_force_2007"] == 24383
    assert filled.loc["1001", "Median_Household_Income_2017"] == 58343
    with (files_folder / "counties/unemployment.csv").open() as file:
        assert graph.table.iloc[1].tolist() == list(csv.reader(file))[2]


def test_quakers(real):
    graph = real("quakers/quaker-edges.csv", "quakers/quaker-nodes.csv")
    kinds = graph.account()["columns"]
    assert size(graph) == (96, 162, 0)
    assert (kinds["other_id"], kinds["birthdate"], kinds["gender"]) == ("identifier", "number", "category")


def test_political_books(real):
    graph = real(*BOOKS)
    assert size(graph) == (105, 441, 0)
    assert graph.account()["load"]["edges"]["weight"] == "Weight"


def test_polblogs(real):
    graph = real("polblogs.gml")
    kinds = graph.account()["columns"]
    assert size(graph) == (1490, 16715, 266)
    assert (kinds["source"], kinds["value"]) == ("list", "category")
    assert graph.account()["load"]["edges"]["merged"]["repeats of an earlier edge"] == 65
    assert "directed input" in str(graph)


def test_airlines(real):
    graph = real("airlines.graphml")
    assert size(graph) == (235, 1297, 0)
    assert graph.account()["load"]["edges"]["rows"] == 2101
    assert graph.n_columns == 0


def test_marvel(real):
    graph = real("marvel.gexf")
    assert size(graph) == (523, 17990, 0)
    assert graph.account()["weighted"]
    assert [(field.name, field.kind) for field in graph.encoding.fields] == [
        ("stories", "number"),
        ("description", "text"),
    ]
    assert (~graph.gaps(graph.encoding.fields[1])).sum() == 133


def test_planetoid_equals_the_npz(real, data_folder):
    graph, expected = real("planetoid"), read(data_folder / "citeseer.npz")
    assert size(graph) == (3327, 4552, 48)
    assert (graph.adjacency != expected.adjacency).nnz == (graph.attributes != expected.attributes).nnz == 0
    assert np.array_equal(graph.labels, expected.labels)
    assert (~graph.has_attributes).sum() == 15
    assert real("planetoid/ind.citeseer.graph", zero_rows="known").has_attributes.all()
