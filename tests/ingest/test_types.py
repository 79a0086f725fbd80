"""Several node types: their ids, their columns and the relations between them."""

import json

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import io as scipy_io
from scipy import sparse

from graphfill import ColumnMean, Graph, InputError, read
from graphfill.graph.filling import as_frames, filled_blocks

USERS = pd.DataFrame({"id": [1, 2, 3], "age": [20.0, None, 40.0]})
MOVIES = pd.DataFrame({"id": [2, 1], "genre": ["drama", "horror"], "age": [5.0, 7.0]})
RATINGS = pd.DataFrame({"user_id": [1, 1, 2, 4], "movie_id": [1, 2, 3, 1], "rating": [5, -2, 0, None]})


def pairs(graph, relation="edges"):
    nodes = list(zip(graph.node_types, graph.ids, strict=True))
    return {(nodes[a], nodes[b]) for a, b in zip(*graph.relations[relation].nonzero(), strict=True)}


def rated(ratings=RATINGS):
    return {(("user", user), ("movie", movie)) for user, movie, *_ in ratings.itertuples(index=False)}


def random_ends(source, target, sizes=(30, 50), loops=True):
    ends = np.random.default_rng(0).integers(1, sizes, (400, 2))
    return pd.DataFrame(ends if loops else ends[ends[:, 0] != ends[:, 1]], columns=[source, target])


def test_each_type_has_its_own_ids_and_columns():
    graph = Graph.from_frames(RATINGS, {"user": USERS, "movie": MOVIES})
    assert (list(graph.node_types), graph.ids.tolist()) == (
        ["user"] * 4 + ["movie"] * 3,
        [1, 2, 3, 4, 2, 1, 3],
    )
    assert pairs(graph) == rated()
    np.testing.assert_array_equal(graph.edge_values["edges"]["rating"], [-2, 5, 0, np.nan])
    assert [field.name for field in graph.find_fields("AGE")] == ["user.age", "movie.age"]
    assert graph.gaps(*graph.find_fields("movie.age")).nonzero()[0].tolist() == [6]
    filled = ColumnMean().fit_transform(graph)
    assert filled["user"].to_dict("list") == {"id": [1, 2, 3, 4], "age": [20, 30, 40, 30]}
    assert filled["movie"]["age"].tolist() == [5, 7, 6]
    account = json.loads(json.dumps(graph.account(), allow_nan=False))
    assert account["relations"]["edges"]["between"] == [["user", "movie", 4]]
    assert account["column_details"]["user.age"]["missing"] == 0.5
    assert "Node types: user (4), movie (3)" in str(graph)


@given(st.lists(st.tuples(st.integers(1, 5), st.integers(1, 5)), min_size=1), st.booleans())
def test_no_edge_between_types_is_lost_or_merged(rows, with_table):
    ratings = pd.DataFrame([(1, 1), *rows], columns=["userId", "movieId"])
    graph = Graph.from_frames(ratings, {"user": USERS} if with_table else None)
    assert pairs(graph) == rated(ratings)
    assert graph.n_edges == len(ratings.drop_duplicates())


def test_one_table_describes_the_end_that_it_is_named_for(tmp_path):
    RATINGS.to_csv(tmp_path / "ratings.csv", index=False)
    covering = pd.DataFrame({"id": [1, 2, 3, 4], "age": [20, 30, None, 50]})
    for name in ("users.csv", "data.csv"):
        covering.to_csv(tmp_path / name, index=False)
    graph = read(tmp_path / "ratings.csv", tmp_path / "users.csv")
    assert graph.account()["node_types"] == {"user": 4, "movie": 3}
    assert graph.account()["nodes_without_attributes"] == 1
    with pytest.raises(InputError, match="--nodes user=FILE"):
        read(tmp_path / "ratings.csv", tmp_path / "data.csv")
    assert read(tmp_path / "ratings.csv", f"movie={tmp_path / 'data.csv'}").account()["node_types"] == {
        "movie": 4,
        "user": 3,
    }
    assert read(tmp_path / "ratings.csv", tmp_path / "data.csv", end_types="same").n_nodes == 4
    with pytest.raises(InputError, match="one type of node"):
        read(tmp_path / "ratings.csv", [tmp_path / "users.csv", tmp_path / "data.csv"])


@pytest.mark.parametrize(
    ("source", "target", "n_types"),
    [
        ("follower_id", "followee_id", 1),
        ("user_id", "friend_id", 1),
        ("from_user", "to_user", 1),
        ("caller_id", "callee_id", 1),
        ("paper_id", "cited_paper_id", 1),
        ("protein1", "protein2", 1),
        ("V1", "V2", 1),
        ("user", "item", 2),
        ("customerid", "productid", 2),
        ("plant_id", "bee_id", 2),
        ("uid", "iid", 2),
        ("rater_id", "movie_id", 2),
        ("manager_id", "team_id", 2),
        ("employee_id", "manager_id", 1),
        (":START_ID(User)", ":END_ID(Film)", 2),
        (":START_ID(User)", ":END_ID(User)", 1),
    ],
)
def test_the_ends_names_say_whether_they_share_ids(source, target, n_types):
    assert len(Graph.from_frames(random_ends(source, target)).type_names) == n_types


def test_values_decide_where_names_do_not():
    edges = random_ends("buyer_id", "seller_id")
    with pytest.raises(InputError, match="--end-types buyer,seller"):
        Graph.from_frames(edges)
    assert Graph.from_frames(edges, end_types="buyer,seller").n_nodes == 29 + 49
    for one_type in (
        Graph.from_frames(edges, pd.DataFrame({"id": range(1, 50), "x": range(49)})),
        Graph.from_frames(random_ends("buyer_id", "seller_id", loops=False)),
        Graph.from_frames(edges.map("n{}".format)),
    ):
        assert one_type.n_nodes == 49


def test_ends_that_one_table_covers_are_one_space_unless_they_count_apart():
    everyone = pd.DataFrame({"id": range(1, 50), "x": range(49)})
    owners = random_ends("person", "company", (50, 50), loops=False)
    assert Graph.from_frames(owners, everyone).n_nodes == 49
    visits = random_ends("doctor_id", "patient_id")
    assert "--end-types doctor,patient" in str(Graph.from_frames(visits, everyone))
    with pytest.raises(InputError, match="--end-types doctor,patient"):
        Graph.from_frames(visits, {"patient": everyone})
    assert Graph.from_frames(random_ends("user_id", "movie_id"), everyone).n_nodes == 29 + 49


def test_padding_and_letter_case_make_no_other_ids_types_or_relations():
    ratings = RATINGS.astype(str).assign(
        movie_id=[" 1", " 2", " 3", "1 "], type=["saw", "Saw", "saw", "owns"]
    )
    nodes = pd.concat([USERS.assign(type=["user", "User", "user"]), MOVIES.assign(type="movie")])
    graph = Graph.from_frames(ratings, nodes.reset_index(drop=True))
    assert (graph.type_names, graph.relation_names) == (["user", "movie"], ["saw", "owns"])
    assert pairs(graph, "saw") | pairs(graph, "owns") == rated()
    assert pairs(Graph.from_frames(ratings.drop(columns="type"))) == rated(RATINGS.astype(str))


def test_each_row_may_name_the_types_of_its_ends():
    edges = RATINGS.set_axis(["source", "target", "x"], axis=1).assign(
        source_type="user", target_type="movie"
    )
    assert pairs(Graph.from_frames(edges)) == rated()
    assert Graph.from_frames(edges.assign(target=edges["target"] + 10)).type_names == ["node"]


def test_every_edge_list_of_a_folder_is_read(tmp_path):
    files = {
        "people": "id:ID(Person),age:int\n1,30\n2,\n",
        "films": "id:ID(Film),year:int\n1,1990\n",
        "cast": ":START_ID(Person),:END_ID(Film),pay:int\n1,1,7\n",
        "ties": ":START_ID(Person),:END_ID(Person),:TYPE\n2,1,KNOWS\n",
    }
    for name, text in files.items():
        (tmp_path / f"{name}.csv").write_text(text)
    graph = read(tmp_path)
    assert pairs(graph, "cast") == {(("Person", "1"), ("Film", "1"))}
    assert pairs(graph, "KNOWS") == {(("Person", "2"), ("Person", "1"))}
    assert graph.edge_values["cast"]["pay:int"].tolist() == [7]


@pytest.mark.parametrize("name", ["type", "category", "record_kind"])
def test_types_with_columns_of_their_own_are_found_under_several_names(name):
    users = pd.DataFrame({name: "user", "age": [20, 30, None] * 10, "kind": ["a", "b"] * 15})
    nodes = pd.concat([users, pd.DataFrame({name: "film", "year": [1990, 2000] * 15})], ignore_index=True)
    filled = ColumnMean().fit_transform(Graph.from_frames(random_ends("source", "target"), nodes))
    assert filled[["age", "kind", "year"]].notna().to_numpy().tolist() == [[1, 1, 0]] * 30 + [[0, 0, 1]] * 30


def test_plain_ends_among_several_tables():
    edges, tables = RATINGS.set_axis(["source", "target", "x"], axis=1), {"user": USERS, "movie": MOVIES}
    with pytest.raises(InputError, match="--end-types user,movie"):
        Graph.from_frames(edges, tables)
    assert pairs(Graph.from_frames(edges, tables, end_types="user,movie")) == rated()
    assert pairs(Graph.from_frames(edges.assign(source_type="User", target_type="Movie"), tables)) == rated()
    apart = Graph.from_frames(
        edges.assign(target=edges["target"] + 10), tables | {"movie": MOVIES.assign(id=[12, 11])}
    )
    assert pairs(apart) == rated(RATINGS.assign(movie_id=RATINGS["movie_id"] + 10))
    assert Graph.from_frames(RATINGS, tables, node_type="movie").n_nodes == 3


@pytest.mark.parametrize("shift", [0, 10], ids=["ids of their own", "one space"])
def test_a_stacked_table_is_filled_only_where_a_column_applies(shift):
    users = USERS.assign(type="user", age=[20.0, 30, 40])
    movies = MOVIES.drop(columns="age").assign(type="movie", id=MOVIES["id"] + shift)
    ratings = RATINGS.assign(movie_id=RATINGS["movie_id"] + shift)
    graph = Graph.from_frames(ratings, pd.concat([users, movies], ignore_index=True))
    assert pairs(graph) == rated(ratings)
    filled = ColumnMean().fit_transform(graph).set_index(["type", "id"])
    assert filled.loc["user", "age"].tolist() == [20, 30, 40, 30]
    assert filled.loc["user", "genre"].isna().all()
    assert (filled.loc["movie"].notna().sum().to_dict()) == {"age": 0, "genre": 3}


def test_a_column_called_type_may_be_a_mere_category():
    rng = np.random.default_rng(0)
    nodes = pd.DataFrame(
        {"id": range(60), "type": ["rare", *rng.choice(["a", "b"], 59)], "x": rng.random(60)}
    )
    nodes.loc[::3, "x"] = None
    edges = random_ends("source", "target")
    assert Graph.from_frames(edges, nodes).type_names == ["node"]
    assert sorted(Graph.from_frames(edges, nodes, type_column="type").type_names) == ["a", "b", "rare"]
    nodes.loc[nodes["type"] == "a", "x"] = None
    assert len(Graph.from_frames(edges, nodes).type_names) == 3
    assert Graph.from_frames(edges, nodes, type_column="none").type_names == ["node"]


def test_a_node_with_several_labels_has_each():
    nodes = pd.DataFrame({"id": list("abc"), ":LABEL": ["Person", "Person;Actor", "Film"], "x": [1, 2, 3]})
    edges = pd.DataFrame({"from": list("aa"), "to": list("bc")})
    assert list(Graph.from_frames(edges, nodes).node_types) == ["Person", "Person", "Film"]
    assert Graph.from_frames(edges, nodes, node_type="Person").ids.tolist() == ["a", "b"]


@given(
    st.lists(
        st.tuples(*[st.integers(0, 4)] * 2, st.sampled_from(["likes", "owes"]), st.integers(-3, 3)),
        min_size=1,
    ),
    st.booleans(),
)
def test_relations_keep_their_direction_and_mean_values(rows, undirected):
    edges = pd.DataFrame(rows, columns=["source", "target", "relation", "sign"])
    nodes = pd.DataFrame({"id": range(5)})
    graph = Graph.from_frames(edges.assign(Type="Undirected") if undirected else edges, nodes, weight="none")
    edges = edges[edges["source"] != edges["target"]]
    if undirected:
        edges = pd.concat([edges, edges.rename(columns={"source": "target", "target": "source"})])
    union = np.zeros((5, 5))
    for name, own in edges.groupby("relation"):
        means = own.groupby(["source", "target"])["sign"].mean()
        assert list(zip(*graph.relations[name].nonzero(), strict=True)) == means.index.tolist()
        np.testing.assert_allclose(graph.edge_values[name]["sign"], means, rtol=1e-6)
        union[own["source"], own["target"]] = union[own["target"], own["source"]] = 1
    assert np.array_equal(graph.adjacency.toarray(), union)


def test_a_negative_rating_is_evidence_and_a_negative_weight_an_error():
    edges = pd.DataFrame({"from": [1, 2], "to": [2, 3], "rating": [-4, 0]})
    graph = Graph.from_frames(edges, weight="rating")
    assert (graph.n_edges, graph.edge_values["edges"]["rating"].tolist()) == (2, [-4, 0])
    with pytest.raises(InputError, match=r"is negative.*--weight none"):
        Graph.from_frames(edges.rename(columns={"rating": "weight"}))


def test_hiding_and_labels_and_a_models_encoding_keep_to_types():
    graph = Graph.from_frames(RATINGS, {"user": USERS, "movie": MOVIES})
    hidden = graph.hide(np.arange(7) != 0)
    assert hidden.gaps(hidden.encoding.fields[0]).tolist() == [True, True, False, True, False, False, False]
    rest, labels = graph.take_labels("genre")
    assert labels.tolist() == [None] * 4 + ["drama", "horror", None]
    assert rest.table["movie"].columns.tolist() == ["id", "age"]
    with pytest.raises(InputError, match=r"'user\.age', 'movie\.age'"):
        graph.take_labels("age")
    later = Graph.from_frames(RATINGS, {"movie": MOVIES, "user": USERS.assign(age=[None, None, 90.0])})
    conformed = later.with_encoding(graph.encoding)
    assert as_frames(conformed, filled_blocks(conformed, [np.zeros(conformed.attributes.shape)]))["user"][
        "age"
    ].tolist() == [
        30,
        30,
        90,
        30,
    ]


def test_two_mode_matrices(tmp_path):
    matrix = np.array([[1, 0, 2], [0, 0, -1]])
    scipy_io.mmwrite(tmp_path / "m.mtx", sparse.coo_array(abs(matrix)))
    graph = read(tmp_path / "m.mtx")
    assert graph.account()["node_types"] == {"row": 2, "column": 3}
    assert np.array_equal(graph.adjacency.toarray()[:2, 2:], abs(matrix))
    frame = pd.DataFrame(matrix, index=[3, 1], columns=list("abc"))
    graph = Graph.from_biadjacency(frame, {"user": USERS}, end_types="user,club")
    assert graph.ids.tolist() == list("123abc")
    assert graph.degrees.tolist() == [1, 0, 2, 1, 0, 2]
    assert sorted(graph.edge_values["edges"]["weight"]) == [-1, -1, 1, 1, 2, 2]


def test_ids_that_count_from_1_are_not_shifted_to_meet_a_frames_index():
    users = pd.DataFrame({"user_id": range(1, 9), "age": [31, 45, 22, 67, 38, 54, 29, 41]})
    seen = pd.DataFrame(np.tri(8, 5), index=users["user_id"], columns=range(1, 6))
    graph = Graph.from_biadjacency(seen, {"row": users})
    assert graph.table["row"].equals(users) and graph.degrees[:8].tolist() == [1, 2, 3, 4, 5, 5, 5, 5]
    ring = pd.DataFrame({"source": range(1, 9), "target": [*range(2, 9), 1]})
    assert Graph.from_frames(ring, users.rename(columns={"user_id": "ref"})).table.shape == (8, 2)


def test_row_numbers_do_not_shift_a_matrixs_nodes_by_one(tmp_path):
    ties = np.triu(np.ones((8, 8)), 1) * (np.add.outer(np.arange(8), np.arange(8)) < 8)
    np.save(tmp_path / "ties.npy", ties := ties + ties.T)
    np.savetxt(tmp_path / "ties.csv", ties, "%d", ",")
    nodes = pd.DataFrame({"ref": range(8), "degree": ties.sum(axis=1) + 0.5})
    nodes.to_csv(path := tmp_path / "nodes.csv")
    graph = read(tmp_path / "ties.npy", nodes=path)
    assert graph.table["degree"].astype(float).tolist() == (graph.degrees + 0.5).tolist()
    nodes.iloc[[3, 0, 6, 1, 7, 2, 5, 4]].reset_index(drop=True).to_csv(path)
    with pytest.raises(InputError, match="--id"):
        read(tmp_path / "ties.csv", nodes=path)
