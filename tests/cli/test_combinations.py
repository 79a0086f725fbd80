"""Commands and flags on typed graphs, on keyed tables and on a table without edges."""

import io

import networkx as nx
import numpy as np
import pandas as pd
import pytest

import graphfill as gf
from graphfill.clustering import cluster_profiles
from graphfill.evaluation import evaluate
from graphfill.report import Report


@pytest.fixture(autouse=True)
def homes(labels):
    """Homes in twelve streets and three towns, and people who like the films of their own kind."""
    rng, n = np.random.default_rng(0), np.arange(72)
    homes = pd.DataFrame({"id": [f"h{x}" for x in n], "street": [f"Street {x % 12}" for x in n]})
    homes["town"] = np.array(["Ayr", "Bath", "Cork"])[n % 3]
    homes["price"] = np.where(n % 5, (100 * (n % 3) + rng.normal(50, 9, 72)).round(1), np.nan)
    homes.to_csv("homes.csv", index=False)
    likes = [(f"u{x}", f"m{y}") for x in range(40) for y in range(x % 2, 20, 2) if rng.random() < 0.7]
    pd.DataFrame(likes, columns=["user_id", "movie_id"]).to_csv("likes.csv", index=False)
    users = pd.DataFrame(
        [(f"u{x}", 20 + x % 2 * 30 + x / 8 if x % 7 else None) for x in range(40)], columns=["user_id", "age"]
    )
    users.to_csv("users.csv", index=False)
    films = pd.DataFrame({"id": [f"m{y}" for y in range(20)], "year": 1980 + np.arange(20), "type": "film"})
    stacked = pd.concat([users.rename(columns={"user_id": "id"}).assign(type="user"), films])
    stacked.to_csv("stacked.csv", index=False)
    return homes


def frame(printed):
    return pd.read_csv(io.StringIO(printed.out))


def test_a_model_finds_the_groups_of_link_by_in_any_order_of_the_rows(run, homes):
    fitted = frame(run("embed homes.csv --link-by street --dimensions 8 --save m.gf")).set_index("id")
    homes.sample(frac=1, random_state=0).to_csv("shuffled.csv", index=False)
    again = frame(run("predict m.gf shuffled.csv")).set_index("id")
    assert np.allclose(again.loc[fitted.index], fitted, atol=1e-3)


def test_link_by_gives_the_edges_no_direction(run, homes):
    assert "directed" not in run("inspect homes.csv --link-by street").out
    pairs = pd.DataFrame({"source": ["h0", "h1"], "target": ["h1", "h0"]})
    assert not gf.Graph.from_frames(pairs, homes, link_by="street").was_directed
    assert gf.Graph.from_frames(pairs[:1], homes, link_by="street").was_directed


def test_the_neural_methods_show_no_added_node(homes):
    pytest.importorskip("torch")
    graph = gf.Graph.from_table(homes, link_by="street")
    model = gf.AMGC(n_clusters=3, epochs=1, pretrain_epochs=1, hidden_size=8, embedding_size=8).fit(graph)
    assert len(model.labels_) == len(model.embedding_) == len(model.predict(graph)) == 72
    assert Report(model, graph).results["n_nodes"] == 72
    assert len(gf.SAGA(epochs=1).fit(graph).embedding_) == 72


@pytest.mark.parametrize("nodes", ["user=users.csv", "stacked.csv"])
def test_one_clustered_type_leaves_the_others_blank_in_a_graph_file(run, nodes):
    run(f"cluster likes.csv --nodes {nodes} --only user -k 2 -o out.graphml")
    found = dict(nx.read_graphml("out.graphml").nodes(data="cluster"))
    assert {found[f"m{y}"] for y in range(20)} == {None}
    assert {(x % 2, found[f"u{x}"]) for x in range(40)} in ({(0, 0), (1, 1)}, {(0, 1), (1, 0)})


def test_a_type_without_a_table_is_not_in_the_filled_one(run):
    given, filled = pd.read_csv("users.csv"), frame(run("impute likes.csv --nodes users.csv"))
    assert filled.mask(given.isna()).equals(given) and filled.notna().all().all()
    run("impute likes.csv --nodes users.csv -o out.graphml --trust trust.graphml")
    assert len(nx.read_graphml("out.graphml")) == len(nx.read_graphml("trust.graphml")) == 60


def test_link_by_keeps_every_sheet_of_a_workbook(homes):
    with pd.ExcelWriter("book.xlsx") as book:
        pd.DataFrame({"town": ["Ayr", "Bath", "Cork"]}).to_excel(book, sheet_name="towns", index=False)
        homes.to_excel(book, sheet_name="homes", index=False)
    graph = gf.read("book.xlsx", link_by="homes.street")
    assert graph.type_names == ["towns", "homes"] and graph.relations["homes.street"].nnz == 72


def test_columns_count_from_1_in_a_table_without_ids(homes):
    homes.drop(columns="id").to_csv("plain.csv", index=False)
    graph = gf.read("plain.csv", link_by="1", ignore="3", type_column="2")
    assert (list(graph.relations), graph.type_names) == (["street"], ["Ayr", "Bath", "Cork"])
    assert graph.account()["column_details"]["price"]["role"] == "ignored"


def test_evaluate_leaves_out_what_needs_edges_if_there_are_none(homes):
    result = evaluate(gf.Graph.from_table(homes), labels="town", repeats=1)
    assert set(result.scores["method"]) == {"auto", "kmeans", "mean"}


def test_with_nothing_to_learn_from_the_advice_fits_the_input(run):
    assert "--nodes" in run("impute edges.csv", 2).err
    refusal = run("impute homes.csv --ignore street --ignore town --ignore price", 2).err.splitlines()[-1]
    assert "--kind" in refusal and "--nodes" not in refusal


@pytest.mark.parametrize("method", ["auto", "diffusion"])
def test_a_node_ranks_and_fills_only_its_own_types_columns(run, method):
    rng = np.random.default_rng(0)
    for name, count in (("user", 40), ("movie", 20)):
        flags = pd.DataFrame(rng.integers(2, size=(count - 3, 20))).add_prefix(name[0])
        flags.set_axis([f"{name[0]}{x}" for x in flags.index]).to_csv(f"{name}.csv", index_label="id")
    line = f"impute likes.csv --nodes user.csv --nodes movie.csv --method {method}"
    ranked = frame(run(f"{line} --top-k 25"))
    assert len(ranked) == 60 * 20 and (ranked["attribute"].str.split(".").str[0] == ranked["type"]).all()
    run(f"{line} -o out.npy")
    assert np.array_equal(np.isnan(np.load("out.npy")), np.not_equal.outer(np.r_[:60] < 40, np.r_[:40] < 20))


def test_masks_and_labels_have_an_entry_for_each_row_that_link_by_joins(homes):
    graph, keep = gf.Graph.from_table(homes, link_by="street"), np.arange(72) % 2 == 0
    assert graph.take_labels("town")[1].tolist() == homes["town"].tolist()
    assert graph.hide(keep).table["town"].notna().tolist() == keep.tolist()


def test_a_networkx_graph_serves_wherever_a_graph_does():
    club = nx.karate_club_graph()
    model = gf.Clusterer(n_clusters=2).fit(club)
    assert Report(model, club).results["n_nodes"] == 34
    assert sum(profile["size"] for profile in cluster_profiles(club, model.labels_)) == 34
    assert evaluate(club, ["auto"], labels="club", repeats=1).settings["labelled_nodes"] == 34
    gf.write(club, "club.graphml")
    assert nx.read_graphml("club.graphml").number_of_edges() == 78
