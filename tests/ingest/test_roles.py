"""Files that could be read as another graph."""

from itertools import combinations, permutations

import networkx as nx
import numpy as np
import pandas as pd
import polars as pl
import pytest
from scipy import io as scipy_io
from scipy import sparse

from graphfill import Graph, InputError, read

RING = pd.DataFrame({"from": range(1, 21), "to": [*range(2, 21), 1]})


@pytest.fixture
def saved(tmp_path):
    def saved(frame, name="edges.csv", index=False, **options):
        frame.to_csv(tmp_path / name, index=index, **options)
        return tmp_path / name

    return saved


@pytest.mark.parametrize("header", ["", "Unnamed: 0", "X", "index", "#"])
@pytest.mark.parametrize("first", [0, 1])
def test_row_numbers_are_not_the_id(saved, header, first):
    members = [19, 4, 7, 25, 1, 12, 16, 9, 2, 11]
    nodes = pd.DataFrame({"member": members, "team": list("ab") * 5}, index=range(first, first + 10))
    graph = read(saved(RING), saved(nodes, "nodes.csv", True, index_label=header))
    assert (graph.ids[:10].astype(int).tolist(), graph.n_nodes) == (members, 21)


@pytest.mark.parametrize(
    ("columns", "chosen"),
    [
        ({"serial": range(1, 11), "tree": [19, 4, 7, 15, 1, 12, 16, 9, 2, 11]}, None),
        ({"id": range(1, 11), "member": [19, 4, 7, 15, 1, 12, 16, 9, 2, 11]}, None),
        ({"Unnamed: 0": range(1, 21), "rank": range(20, 0, -1)}, None),
        ({"Unnamed: 0": range(1, 21), "age": [30, 40] * 10}, "Unnamed: 0"),
        ({"id": range(1, 11), "rank": range(10, 0, -1)}, "id"),
        ({"id": range(1, 21), "partner_id": range(20, 0, -1)}, "id"),
        ({"id": range(1, 21), "user_id": range(20, 0, -1)}, "user_id"),
    ],
)
def test_a_counter_is_the_id_only_without_a_rival(columns, chosen):
    edges = RING.set_axis(["user_id", "partner_id"], axis=1)
    if chosen is None:
        with pytest.raises(InputError, match="--id"):
            Graph.from_frames(edges, pl.DataFrame(columns))
    else:
        assert Graph.from_frames(edges, pl.DataFrame(columns)).ids.name == chosen


def test_row_numbers_are_no_attribute(saved):
    nodes = pd.DataFrame({"id": range(1, 21), "team": ["a", "b", None, None] * 5})
    graph = read(saved(RING), saved(nodes.sample(frac=1, random_state=0), "nodes.csv", True))
    assert graph.has_attributes.sum() == 10


def random_columns(**ranges):
    rng = np.random.default_rng(0)
    return pd.DataFrame({name: rng.integers(*bounds, size=300) for name, bounds in ranges.items()})


@pytest.mark.parametrize(
    ("edges", "ends"),
    [
        (random_columns(debtor=(60,), creditor=(60,), bank_id=(100, 104), plan_id=(200, 205)), "debtor"),
        (random_columns(price=(500, 520), list_price=(500, 520), user_id=(99,), item_id=(300,)), "user_id"),
        (random_columns(amount=(99,), payer=(60,), payee=(60,)).reset_index(names="txn_id"), "payer"),
        (random_columns(fusion=(99,), gene1=(60,), gene2=(60,), homology=(99,)), "gene1"),
        (random_columns(debtor=(60,), creditor=(60,), day_from=(99, 400), day_to=(99, 400)), None),
    ],
)
def test_ends_among_other_columns_that_share_values(saved, edges, ends):
    if ends is None:
        with pytest.raises(InputError, match="--source and --target"):
            read(saved(edges))
    else:
        assert read(saved(edges)).account()["load"]["edges"]["source"] == ends


def test_a_counter_called_id_does_not_beat_a_column_that_matches_better():
    nodes = pd.DataFrame({"id": range(1, 11), "member": [19, 14, 7, 15, 20, 12, 16, 9, 18, 11]})
    with pytest.raises(InputError, match="--id"):
        Graph.from_frames(RING[6:], nodes)
    assert Graph.from_frames(RING[:9], nodes).ids.name == "id"


@pytest.mark.parametrize("names", [["V1", "V2"], ["0", "1"], ["ego", "alter"], ["V1", "V2", "V3"]])
def test_an_edge_list_with_row_numbers(saved, names):
    edges = RING.assign(more=3).iloc[::-1, : len(names)].set_axis(names, axis=1)
    graph = read(saved(edges, index=True))
    assert graph.degrees.tolist() == [2] * 20


def test_rows_without_ids_are_never_shifted(saved, tmp_path):
    np.save(tmp_path / "x.npy", np.arange(1.0, 22)[:, None])
    with pytest.raises(InputError, match="--first-id 0 or --first-id 1"):
        read(saved(RING), tmp_path / "x.npy")
    for first in (0, 1):
        graph = read(saved(RING), tmp_path / "x.npy", first_id=first)
        assert graph.attributes[graph.degrees == 0].tolist() == [[1 + 20 * first]]
    features = saved(
        pd.DataFrame({"a": np.arange(20) + 0.5, "b": 0.25 * np.arange(20)}), "x.csv", header=False
    )
    assert read(saved(RING), features).table.iloc[0].tolist() == ["1", "0.5", "0.0"]


@pytest.mark.parametrize("answers", [(0, 1), (0, 2.5), ("no", "yes"), (False, True), (0, -1)])
def test_zero_in_a_list_of_all_pairs_is_no_tie(answers):
    rows = [(a + c, b + c, answers[abs(a - b) == 1]) for c in (0, 10) for a, b in permutations(range(6), 2)]
    edges = pd.DataFrame(rows, columns=["ego", "alter", "advice"])
    assert (Graph.from_frames(edges).n_nodes, Graph.from_frames(edges).n_edges) == (12, 10)
    assert Graph.from_frames(edges, weight="none").n_edges == 30
    with pytest.raises(InputError, match="'advice', 'trust'"):
        Graph.from_frames(edges.assign(trust=edges["advice"]))


def test_a_blank_in_a_list_of_all_pairs_is_no_tie():
    edges = pd.DataFrame(combinations(range(12), 2), columns=["source", "target"])
    strengths = np.where(edges.index % 3 == 0, 2.5, np.nan)
    for name in ("weight", "advice"):
        assert Graph.from_frames(edges.assign(**{name: strengths})).n_edges == 22


def test_yes_and_no_are_weights_in_any_spelling():
    answers = ["yes", "Yes", "YES", "y", "Y", "no", "No", "NO", "N", "n"] * 2
    graph = Graph.from_frames(RING.assign(weight=answers))
    assert graph.n_edges == 10
    assert graph.account()["load"]["edges"]["dropped"] == {"weight zero": 10}


def test_zero_in_a_sparse_list_is_a_value():
    assert Graph.from_frames(RING.assign(fraud=[0, 1] * 10)).n_edges == 20
    assert Graph.from_frames(RING.assign(connected=[0, 1] * 10)).n_edges == 10


@pytest.mark.parametrize(("name", "n_ties"), [("label", 8), ("knows", 44), ("miles", 8)])
def test_zeros_under_any_name_but_a_distance(name, n_ties):
    edges = pd.DataFrame(combinations(range(10), 2), columns=["a", "b"])
    graph = Graph.from_frames(edges.assign(**{name: 1 * (edges.index < n_ties)}))
    assert (graph.n_edges, graph.relation_names) == (45 if name == "miles" else n_ties, ["edges"])


@pytest.mark.parametrize("name", ["Edge Weight", "combined_score", "count", "Freq", "n", "message_count"])
def test_weights_by_other_names(name):
    graph = Graph.from_frames(RING.assign(**{name: 3, "miles": 7, "overlap_index": 0.5, "note": "x"}))
    assert graph.adjacency.max() == 3
    assert "'miles', 'overlap_index'" in str(graph)
    assert "'note'" not in str(graph)


@pytest.mark.parametrize("spell", ["|".join, ";".join, ", ".join, " ".join, str, list])
def test_several_targets_in_a_cell(spell):
    targets = [["bo", "cy"], ["cy", "di"], ["di"], ["al", "bo"]]
    graph = Graph.from_frames(pd.DataFrame({"from": ["al", "bo", "cy", "di"], "to": map(spell, targets)}))
    assert (sorted(graph.ids), graph.n_edges) == (["al", "bo", "cy", "di"], 6)


@pytest.mark.parametrize("ids", [["Lee, Al", "Lee, Bo", "Ng, Al"], ["sp|P1|A", "sp|P2|A", "sp|P3|B"]])
def test_a_mark_inside_an_id_does_not_split_it(ids):
    for targets in (ids[1:], ids[2:] * 2):
        assert (
            Graph.from_frames(pd.DataFrame({"from": ids[:2], "to": targets})).ids.sort_values().tolist()
            == ids
        )


@pytest.mark.parametrize(
    ("sources", "targets", "n_nodes"),
    [
        (["ice", "cream", "milk", "cold"], ["cold", "milk", "ice cream", "cream"], 5),
        (["s1", "s1", "s2"], ["Fungi;Asco;Sordario", "Fungi;Asco", "Fungi;Basidio;Agarico"], 5),
        (["m1", "m2", "m3"], ["War|Comedy", "Comedy", "Drama|War"], 6),
    ],
)
def test_phrases_and_paths_are_ids_and_lists_are_not(sources, targets, n_nodes):
    assert Graph.from_frames(pd.DataFrame({"from": sources, "to": targets})).n_nodes == n_nodes


def test_one_table_may_list_each_nodes_neighbours():
    people = pd.DataFrame({"id": list("abc"), "age": [30, None, 50], "friends": ["b;c", "c", None]})
    graph = Graph.from_frames(people, people, source="id", target="friends")
    assert graph.degrees.tolist() == [2, 2, 2]


def test_a_workbooks_first_sheet_is_the_edges_if_no_key_joins_the_sheets(tmp_path):
    with pd.ExcelWriter(tmp_path / "book.xlsx") as book:
        RING.to_excel(book, sheet_name="Ties", index=False)
        pd.DataFrame({"topic": ["wave"], "remark": ["spring"]}).to_excel(
            book, sheet_name="Notes", index=False
        )
    graph = read(tmp_path / "book.xlsx")
    assert graph.degrees.tolist() == [2] * 20
    assert "not used: 'Notes'" in str(graph)


def test_a_table_keyed_by_name_joins_a_graph_file(saved, tmp_path):
    peer = nx.path_graph(3)
    nx.set_node_attributes(peer, dict(enumerate(["al", "bo", "cy"])), "name")
    nx.write_graphml(peer, tmp_path / "g.graphml")
    graph = read(tmp_path / "g.graphml", saved(pd.DataFrame({"name": ["bo", "al"], "age": [30, 40]})))
    assert dict(zip(graph.ids, graph.degrees, strict=True)) == {"bo": 2, "al": 1, "cy": 1}
    assert graph.table.columns.tolist() == ["name", "age"]


@pytest.mark.parametrize(
    ("columns", "ids"),
    [
        ({"person": ["BO", "AL"]}, ["BO", "AL"]),
        ({"": [1, 2], "who": ["bo", "al"]}, ["bo", "al"]),
        ({"id": [0, 2], "who": ["bo", "al"]}, ["bo", "al"]),
        ({"id": [1, 0], "who": ["bo", "al"]}, ["1", "0"]),
    ],
)
def test_names_under_any_header_outweigh_numbers_that_contradict_them(saved, tmp_path, columns, ids):
    peer = nx.path_graph(3)
    nx.set_node_attributes(peer, dict(enumerate(["al", "bo", "cy"])), "title")
    nx.write_graphml(peer, tmp_path / "g.graphml")
    graph = read(tmp_path / "g.graphml", saved(pd.DataFrame(columns).assign(age=[30, 40])))
    assert (graph.ids[:2].tolist(), graph.degrees.tolist()) == (ids, [2, 1, 1])


def test_a_table_knows_the_nodes_that_networkx_renumbered_by_their_labels(saved, tmp_path):
    nx.write_gml(nx.star_graph([2, 0, 1, 3]), tmp_path / "g.gml")
    graph = read(tmp_path / "g.gml", saved(pd.DataFrame({"id": range(4), "age": [30, 40, 50, 60]})))
    assert graph.degrees.tolist() == [1, 1, 3, 1]


def test_every_edge_of_a_graph_object_is_a_tie():
    peer = nx.complete_graph(6)
    nx.set_edge_attributes(peer, {edge: sum(edge) % 2 for edge in peer.edges}, "colour")
    assert Graph.from_networkx(peer).n_edges == 15


@pytest.mark.parametrize("first", [0, 1])
def test_a_table_beside_a_matrix_may_count_from_0_or_1(saved, tmp_path, first):
    matrix = np.array([[0, 1, 1], [1, 0, 0], [1, 0, 0]])
    np.save(tmp_path / "m.npy", matrix)
    scipy_io.mmwrite(tmp_path / "m.mtx", sparse.coo_array(matrix))
    nodes = saved(pd.DataFrame({"id": np.array([2, 0, 1]) + first, "age": [30, 40, 50]}))
    for name in ("m.npy", "m.mtx"):
        assert read(tmp_path / name, nodes).degrees.tolist() == [1, 2, 1]


@pytest.mark.parametrize("first", [{"name": ["al", "bo", "cy"]}, {"size": [7.5, 8.5, 9.5]}])
def test_a_table_without_a_matrixs_numbers_goes_by_its_order(saved, tmp_path, first):
    np.save(tmp_path / "m.npy", np.array([[0, 1, 1], [1, 0, 0], [1, 0, 0]]))
    nodes = pd.DataFrame(first).assign(age=[30, 40, 50])
    graph = read(tmp_path / "m.npy", saved(nodes))
    assert (graph.ids.tolist(), graph.degrees.tolist()) == (first.get("name", list("012")), [2, 1, 1])
    assert "in their order" in str(graph)
    with pytest.raises(InputError, match="does not match"):
        read(tmp_path / "m.npy", saved(nodes[:2]))


def test_row_numbers_before_ends_without_a_header(saved):
    edges = pd.DataFrame(combinations(range(7), 2))
    path = saved(edges, index=True, header=False)
    with pytest.raises(InputError, match="--source and --target"):
        read(path)
    assert read(path, source=2, target=3).degrees.tolist() == [6] * 7


def test_rows_without_ids_need_one_numbering(saved, tmp_path):
    np.save(tmp_path / "x.npy", np.arange(1.0, 5)[:, None])
    edges = pd.DataFrame({"user": [0, 1, 1], "item": [3, 2, 3]})
    assert read(saved(edges), tmp_path / "x.npy").degrees.tolist() == [1, 2, 1, 2]
    with pytest.raises(InputError, match="--nodes TYPE=FILE"):
        read(saved(edges.assign(item=[1, 0, 1])), tmp_path / "x.npy")


def test_a_stray_word_among_weights_is_pointed_out():
    with pytest.raises(InputError, match="row 20: the weight 'ca 3'"):
        Graph.from_frames(RING.assign(count=["2"] * 19 + ["ca 3"]))


def test_a_signed_matrix_is_read_without_weights(tmp_path):
    scipy_io.mmwrite(tmp_path / "m.mtx", sparse.coo_array([[0, -1, 0], [0, 0, 2], [0, 0, 0]]))
    with pytest.raises(InputError, match="--weight none"):
        read(tmp_path / "m.mtx")
    graph = read(tmp_path / "m.mtx", weight="none")
    assert (graph.adjacency.data.tolist(), graph.edge_values["edges"]["weight"].tolist()) == (
        [1] * 4,
        [-1, 2],
    )
