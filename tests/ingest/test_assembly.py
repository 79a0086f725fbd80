import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

from graphfill import Graph, InputError


def build(pairs, ids=None, **options):
    edges = pd.DataFrame(pairs, columns=["source", "target", "weight"][: len(pairs[0])])
    nodes = None if ids is None else pd.DataFrame({"id": ids, "size": np.arange(len(ids)) * 1.5})
    return Graph.from_frames(edges, nodes, **options)


@given(
    st.lists(st.tuples(st.integers(0, 5), st.integers(0, 5), st.integers(0, 4)), min_size=1), st.booleans()
)
def test_repeats_add_and_directions_take_the_larger(rows, weighted):
    expected = np.zeros((6, 6))
    for source, target, weight in rows:
        expected[source, target] = expected[source, target] + weight if weighted else 1
    np.fill_diagonal(expected, 0)
    graph = build([row[: 2 + weighted] for row in rows], range(6))
    assert np.array_equal(graph.adjacency.toarray(), np.maximum(expected, expected.T))
    record = graph.account()["load"]["edges"]
    assert record["rows"] - sum(record["dropped"].values()) - sum(record["merged"].values()) == graph.n_edges


def test_only_a_column_called_weight_is_a_weight():
    edges = pd.DataFrame({"from": [1, 1], "to": [2, 2], "miles": [5, 6], "WEIGHT": [1, 1]})
    weights = [Graph.from_frames(edges, weight=name).adjacency[0, 1] for name in (None, "miles", "none")]
    assert weights == [2, 11, 1]
    assert Graph.from_frames(edges.drop(columns="WEIGHT")).adjacency[0, 1] == 1


@pytest.mark.parametrize(
    ("pairs", "table", "ids", "n_edges"),
    [
        ([("007", "7"), ("7", "NA")], None, ["007", "7", "NA"], 2),
        ([("007", "7")], ["7"], ["7", "007"], 1),
        ([("007", "8"), ("8", "09")], ["7", "09"], ["7", "09", "007", "8"], 2),
        ([("a", "A"), ("null", "None")], ["a"], ["a", "A", "null", "None"], 2),
        ([("1", "2"), ("2", "NA"), ("3", None), ("\\N", "1")], None, ["1", "2", "3"], 1),
        ([("1", "NA")], ["NA", "1"], ["NA", "1"], 1),
        ([("01001", "01003"), ("01003", "12001")], ["1001", "1003", "12001"], ["1001", "1003", "12001"], 2),
        ([("12", "13")], ["13.0", "12.0"], ["13.0", "12.0"], 1),
        ([("12", "13.0"), ("13", "14.0")], None, ["12", "13", "14"], 2),
        ([(12, 13.0), (13, np.nan)], [13, 12], [13, 12], 1),
        ([("12", "13")], [13], [13, 12], 1),
        ([("12", "013")], [12], ["12", "013"], 1),
        ([("ANN", "BO")], ["Ann", "Bo"], ["Ann", "Bo"], 1),
        ([("a ", " b"), ("b", "a")], None, ["a", "b"], 1),
        ([(2**63 - 1, 2**63 - 2)], [2**63 - 2], [2**63 - 2, 2**63 - 1], 1),
        ([(2**70, 2**70 + 1)], None, [str(2**70), str(2**70 + 1)], 1),
    ],
)
def test_ids_are_matched_but_never_merged_by_accident(pairs, table, ids, n_edges):
    graph = build(pairs, table)
    assert (graph.ids.tolist(), graph.n_edges) == (ids, n_edges)


@pytest.mark.parametrize(
    ("pairs", "table", "message"),
    [
        ([("7", "8")], ["007", "07", "8"], "'007', '07' would become one"),
        ([("07", "007")], ["7"], "would become one"),
        ([("a", "b")], ["x", "y"], "--id"),
        ([("1.23457E+17", "5")], ["123456789012345678", "5"], "scientific notation"),
        ([(2.0**60, 1.0)], None, "rounded"),
        (
            [("a", "b")],
            ["a", "b", "a"],
            r"disagree in column 'size':\s+data row 1: id='a', size=0.0\s+data row 3",
        ),
    ],
)
def test_ids_that_cannot_be_matched_are_refused(pairs, table, message):
    with pytest.raises(InputError, match=message):
        build(pairs, table)


def test_repeated_and_nameless_rows_are_accounted_for():
    nodes = pd.DataFrame({"id": ["a", "b", "a", None], "age": [1.0, 2, 1, 5]})
    graph = Graph.from_frames(pd.DataFrame([("a", "c")]), nodes)
    assert graph.table["id"].tolist() == ["a", "b", "c"]
    assert graph.account()["load"]["nodes"]["dropped"] == {"no id": 1}
    assert graph.account()["load"]["nodes"]["merged"] == {"repeats of an earlier row": 1}
    assert graph.account()["load"]["ids"]["match_rate"] == 0.5


def test_an_unnamed_id_is_the_best_match_unless_there_are_two():
    edges = pd.DataFrame({"from": [10, 20], "to": [20, 30]})
    nodes = pd.DataFrame({"age": [10, 55, 56], "member": [30, 20, 10]})
    assert Graph.from_frames(edges, nodes).ids.name == "member"
    nodes["boss"] = [10, 30, 20]
    with pytest.raises(InputError, match="--id"):
        Graph.from_frames(edges, nodes)
    assert Graph.from_frames(edges, nodes, id="BOSS").ids.tolist() == [10, 30, 20]


def test_unnamed_ends_are_the_pair_that_shares_values():
    edges = pd.DataFrame({"when": ["May", "June"], "payer": ["a", "b"], "payee": ["b", "c"]})
    assert Graph.from_frames(edges).ids.tolist() == ["a", "b", "c"]


def test_type_filters():
    edges = pd.DataFrame({"from": list("aab"), "to": list("bcc"), "type": ["knows", "owns", "owns"]})
    nodes = pd.DataFrame({"id": list("abc"), "what": ["person", "person", "car"]})
    assert Graph.from_frames(edges, nodes, edge_type="OWNS").degrees.tolist() == [1, 1, 2]
    assert Graph.from_frames(edges, nodes, node_type="what=person").degrees.tolist() == [1, 1]
    with pytest.raises(InputError, match="'knows', 'owns'"):
        Graph.from_frames(edges, edge_type="likes")
    with pytest.raises(InputError, match="--node-type COLUMN=car"):
        Graph.from_frames(edges, nodes, node_type="car")
    with pytest.raises(TypeError, match="edgetype"):
        Graph.from_frames(edges, edgetype="owns")


@pytest.mark.parametrize(("hubs_lack", "differs"), [(True, True), (False, False)])
def test_the_account_says_whether_gaps_follow_degree(hubs_lack, differs):
    rng = np.random.default_rng(0)
    edges = pd.DataFrame({"from": rng.integers(0, 100, 2000), "to": rng.integers(0, 400, 2000)})
    ids = np.arange(100, 400) if hubs_lack else rng.permutation(400)[:300]
    graph = Graph.from_frames(edges, pd.DataFrame({"id": ids, "x": rng.random(300)}))
    assert graph.account()["degree"]["differs"] is differs
