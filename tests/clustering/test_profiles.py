"""Profiles and names, on labels that are given."""

import json

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import sparse, stats

import graphfill as gf
from graphfill.clustering import cluster_profiles
from graphfill.clustering.describe import strata
from graphfill.clustering.describe.contrasts import rank_contrasts

SIZE = 400
LABELS = np.repeat([0, 1, 2], SIZE)


def described(labels=LABELS, ignore=None, **columns):
    table = pd.DataFrame({"id": np.arange(len(labels)), **columns})
    return cluster_profiles(gf.Graph.from_table(table, ignore=ignore), labels)


def shares(*rates):
    """True for exactly these shares of each cluster."""
    return np.concatenate([np.arange(SIZE) < rate * SIZE for rate in rates])


@given(st.integers(0, 1000))
def test_contrasts_are_those_of_numpy_and_scipy(seed):
    rng = np.random.default_rng(seed)
    labels = rng.integers(4, size=rng.integers(40, 90))
    values = rng.integers(6, size=len(labels)) + 3.0 * labels
    found = rank_contrasts(values, labels, np.ones(4), 0, 0)
    assert {0, 3} <= set(found.cluster)
    for place, cluster in enumerate(found.cluster):
        own, others = values[labels == cluster], values[labels != cluster]
        figures = [x[place] for x in (found.lower, found.inside, found.upper, found.outside, found.somers_d)]
        somers_d = 2 * stats.mannwhitneyu(own, others).statistic / len(own) / len(others) - 1
        assert figures == pytest.approx([*np.quantile(own, [0.25, 0.5, 0.75]), np.median(others), somers_d])


def test_a_few_huge_values_do_not_make_a_cluster_high():
    views = np.random.default_rng(0).lognormal(np.array([5, 8, 6.5])[LABELS], 0.7).round()
    views[:8] = 1e6 * np.arange(1, 9)
    views[8:40] = np.geomspace(3000, 1e6, 32).round()
    assert views[LABELS == 0].mean() > views[LABELS == 1].mean()
    low, high, _ = described(views=views)
    assert (low["name"], high["name"]) == ("low views", "high views")
    assert high["attributes"][0]["inside"] == np.median(views[LABELS == 1])
    assert high["attributes"][0]["quartiles"] == np.quantile(views[LABELS == 1], [0.25, 0.75]).tolist()


@pytest.mark.parametrize(("no", "yes"), [(False, True), ("No", "Yes"), (0, 1), ("n", "y")])
def test_a_yes_or_no_takes_one_slot_and_an_excess_is_worded_as_one(no, yes):
    found = described(partner=np.where(shares(0.2, 0.1, 0.1), yes, no))
    assert found[0]["name"] == "twice as often partner"
    [partner] = found[0]["attributes"]
    assert (partner["kind"], partner["inside"], partner["outside"]) == ("flag", 0.2, pytest.approx(0.1))
    found = described(partner=np.where(shares(0.95, 0.75, 0), yes, no))
    assert [x["name"] for x in found] == ["partner", "mostly partner", "not partner"]
    assert described(partner=np.where(shares(0.2, 0.9, 0.9), yes, no))[0]["name"] == "mostly not partner"


def test_a_category_names_a_cluster_only_by_what_most_members_have():
    others = [f"other {x}" for x in "abcdefghij"]
    cities = ["Oslo"] * 10, ["Rome", "Bari"] * 3 + others[:4], ["Lima"] * 3 + others[:7]
    found = described(city=np.concatenate([np.resize(own, SIZE) for own in cities]))
    assert [x["name"] for x in found] == [
        "city: Oslo",
        "city: mostly Bari or Rome",
        "city: far more often Lima",
    ]


def test_ignored_columns_describe_and_are_marked_but_never_name_a_member():
    names = [f"Person {row}" for row in range(len(LABELS))]
    found = described(ignore=["plan", "name"], plan=np.array(["free", "team", "pro"])[LABELS], name=names)
    assert found[1]["name"] == "plan: team (ignored)"
    assert [x["ignored"] for x in found[1]["attributes"]] == [True]
    assert "Person" not in json.dumps(found)


def test_text_gives_telling_words_and_members_show_their_titles():
    rng, filler = np.random.default_rng(0), [f"word{a}{b}" for a in "abcdef" for b in "abcdef"]
    topics = np.array(["the python", "a compiler", "some fonts"])[LABELS]
    summary = [f"{topic} for {' '.join(rng.choice(filler, 5))}" for topic in topics]
    found = described(summary=summary, book_title=[f"Tome{row}" for row in range(len(LABELS))])
    assert found[0]["name"] == "summary: has “python”"
    assert [x["level"] for x in found[0]["attributes"]] == ["python"]
    assert found[2]["member_names"] == [f"Tome{node}" for node in found[2]["members"]]
    assert (LABELS[found[2]["members"]] == 2).sum() == 5


def test_dates_are_spelt_as_dates():
    joined = pd.Timestamp("2001-01-01") + pd.to_timedelta(np.arange(len(LABELS)), "D")
    first = described(joined=joined)[0]
    assert first["name"] == "early joined"
    assert described(release_year=1900 + np.arange(len(LABELS)) // 10)[2]["name"] == "late release_year"
    assert first["attributes"][0]["inside"] == str(joined[:SIZE].to_series().median().date())


def test_noise_describes_nothing_and_no_two_names_are_the_same():
    rng = np.random.default_rng(0)
    found = described(**{f"x{a}": rng.normal(size=len(LABELS)) for a in "abcdefgh"})
    assert [x["attributes"] for x in found] == [[]] * 3
    assert found[0]["name"] == "around node {} and node {}".format(*found[0]["members"])
    found = described(np.append(LABELS, 3), plan=["free"] * 2 * SIZE + ["team"] * (SIZE + 1))
    assert found[0]["name"] == f"plan: free · around node {found[0]['members'][0]}"
    assert found[3]["name"] == f"only node {3 * SIZE}"


def test_a_bag_of_words_gives_the_words_that_are_present():
    words = np.random.default_rng(0).random((len(LABELS), 30)) < 0.05
    words[:, 7] = LABELS == 1
    graph = gf.Graph(sparse.eye_array(len(LABELS), k=1), sparse.csr_array(1.0 * words), LABELS >= 0)
    assert [x["name"] for x in cluster_profiles(graph, LABELS)][1] == "has column 7"


def test_each_type_is_compared_with_its_own_kind_and_keys_show_their_rows_names():
    shops = pd.DataFrame({"shop_id": [0, 1, 2], "name": ["North", "South", "West"]})
    orders = pd.DataFrame({"order_id": np.arange(len(LABELS)), "shop_id": LABELS, "total": 10.5 * LABELS})
    graph = gf.Graph.from_tables({"orders": orders, "shops": shops})
    labels = np.empty(graph.n_nodes, int)
    labels[graph.node_types == "orders"], labels[graph.node_types == "shops"] = LABELS, [0, 1, 2]
    last = cluster_profiles(graph, labels)[2]
    assert {name: part["size"] for name, part in last["types"].items()} == {"orders": SIZE, "shops": 1}
    assert set(last["types"]["orders"]["name"].split(" · ")) == {"shop: West", "high total"}
    assert last["types"]["shops"]["name"] == "only West"
    assert last["name"] == f"orders ({last['types']['orders']['name']})"
    one_type = cluster_profiles(graph, np.where(graph.node_types == "orders", labels, -1))
    assert [list(x["types"]) for x in one_type] == [["orders"]] * 3
    assert one_type[2]["name"] == last["types"]["orders"]["name"]


def test_added_nodes_are_in_no_profile():
    table = pd.DataFrame({"id": np.arange(len(LABELS)), "street": np.array(["Elm", "Oak", "Ash"])[LABELS]})
    found = cluster_profiles(
        gf.Graph.from_table(table, link_by=["street"]), LABELS, np.ones((len(LABELS), 2))
    )
    assert [(x["name"], x["size"]) for x in found] == [(f"street: {x}", SIZE) for x in ("Elm", "Oak", "Ash")]


def test_a_sample_keeps_sizes_exact_and_small_clusters_described(monkeypatch):
    monkeypatch.setattr(strata, "MOST_ROWS", 2000)
    labels = np.repeat([0, 1, 2], [30_000, 9_970, 30])
    values = np.random.default_rng(0).normal(np.array([0, 3, 9])[labels])
    found = cluster_profiles(gf.Graph(sparse.eye_array(len(labels), k=1), values[:, None]), labels)
    assert [x["size"] for x in found] == [30_000, 9_970, 30]
    for cluster, profile in enumerate(found):
        [number] = profile["attributes"]
        medians = [np.median(values[rows]) for rows in (labels == cluster, labels != cluster)]
        assert [number["inside"], number["outside"]] == pytest.approx(medians, abs=0.15)


def test_a_handful_of_known_rows_names_no_large_cluster():
    colour = np.where(LABELS == 0, "red", "blue").astype(object)
    colour[6:SIZE] = None
    assert described(colour=colour)[0]["attributes"] == []


def test_a_guessed_node_is_counted_and_never_typical():
    graph = gf.Graph(sparse.block_diag([np.ones((3, 3)), np.zeros((5, 5))]))
    linked, guessed = cluster_profiles(graph, np.array([0] * 6 + [1] * 2), np.eye(8))
    assert (sorted(linked["members"]), linked["guessed"]) == ([0, 1, 2], 3)
    assert (guessed["members"], guessed["guessed"]) == ([], 2)
