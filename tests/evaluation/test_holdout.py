import numpy as np
import pandas as pd
import pytest
from sklearn.base import BaseEstimator
from sklearn.metrics import adjusted_rand_score, r2_score

import graphfill as gf
from graphfill.datasets import planted_graph
from graphfill.evaluation import evaluate
from graphfill.evaluation.holdout.fills import HiddenColumn, fill_scores
from graphfill.evaluation.holdout.masks import gap_shape, hide_known
from graphfill.evaluation.holdout.methods import MOST_BASELINE_CELLS
from graphfill.masks import cell_mask

GRAPH, GROUPS = planted_graph(200, 2, degree=10, inside=0.9, n_columns=2, signal=2, missing=0.25)
EDGES = pd.DataFrame(dict(zip(("source", "target"), GRAPH.adjacency.nonzero(), strict=True)))


def table(**columns):
    return gf.Graph.from_frames(EDGES, pd.DataFrame({"id": range(200), **columns}))


def values(result, measure, column=""):
    scores = result.scores
    return scores[(scores["measure"] == measure) & (scores["column"] == column)]["value"].tolist()


class Oracle(BaseEstimator):
    """Returns the planted groups, and keeps what it was shown."""

    shown = None

    def fit_predict(self, graph):
        Oracle.shown = graph
        return GROUPS


@pytest.mark.parametrize("by", ["rows", "cells"])
def test_the_asked_share_of_known_values_is_hidden(by):
    hidden = hide_known(GRAPH, 0.2, by, seed=0)
    assert hidden.known[:, hidden.groups].sum(axis=0).tolist() == [120, 120]
    assert not hidden.has_attributes[~GRAPH.observed].any()
    assert hidden.known.shape[1] == (1 if by == "rows" else 2)
    assert (hidden.known != hide_known(GRAPH, 0.2, by, seed=1).known).any()


def test_the_gaps_shape_is_imitated():
    full = gf.Graph(GRAPH.adjacency, np.ones((200, 6)))
    assert [gap_shape(x) for x in (GRAPH, full, full.hide(cell_mask((200, 6))))] == ["rows", "rows", "cells"]


@pytest.mark.parametrize("by", ["rows", "cells"])
def test_table_scores_equal_those_of_the_filled_table(by):
    rng = np.random.default_rng(0)
    truth = {
        "pay": (1000 * GROUPS + rng.normal(0, 300, 200)).round(1),
        # Rare levels vanish with the hidden rows, which shifts the encoded columns.
        "kind": np.where(np.arange(200) % 10, np.array(["x", "y"])[GROUPS], [f"a{i}" for i in range(200)]),
        "height": rng.normal(size=200).round(3) + GROUPS,
    }
    graph = table(**truth)
    hidden = hide_known(graph, 0.3, by, seed=5)
    filled, lost = gf.NeighbourMean().fit_transform(hidden), hidden.table.isna()
    result = evaluate(graph, ["neighbours"], hide=0.3, by=by, repeats=1, seed=5)
    for name in ("pay", "height"):
        expected = r2_score(truth[name][lost[name]], filled[name][lost[name]])
        assert values(result, "R²", name) == [pytest.approx(expected, abs=1e-4)]
    assert values(result, "accuracy", "kind") == [(filled["kind"] == truth["kind"])[lost["kind"]].mean()]


def test_a_skewed_column_is_scored_on_its_own_scale():
    spend = np.exp(3 * GROUPS + np.random.default_rng(0).normal(4, 1.5, 200)).round()
    hidden = hide_known(table(spend=spend), 0.3, "rows", seed=0)
    filled, lost = gf.NeighbourMean().fit_transform(hidden)["spend"], hidden.table["spend"].isna()
    result = evaluate(table(spend=spend), ["neighbours"], hide=0.3, repeats=1)
    expected = r2_score(np.log1p(spend[lost]), np.log1p(filled[lost]))
    assert values(result, "log R²", "spend") == [pytest.approx(expected)]
    assert "logarithms" in str(result)


def test_the_trees_know_the_other_columns_and_not_the_edges():
    x, noise = np.random.default_rng(0).normal(size=(2, 200))
    graph = table(x=x, follows=2 * x + 0.1 * noise, local=10 * GROUPS + np.roll(noise, 1))
    result = evaluate(graph, ["auto", "trees"], columns=["follows", "local"], by="cells", repeats=1)
    (_, from_cells), (with_edges, without) = (values(result, "R²", name) for name in ("follows", "local"))
    assert from_cells > 0.9 and with_edges > 0.7 and without < 0.1
    assert not values(result, "R²", "x")


def shop():
    rng = np.random.default_rng(0)
    maker = rng.integers(20, size=300)
    items = pd.DataFrame({"item_id": range(300), "maker_id": maker, "price": 3.0 * maker + rng.random(300)})
    items["shelf"] = np.array(["a", "b"])[maker % 2]
    return {"item": items, "maker": pd.DataFrame({"maker_id": range(20), "staff": rng.normal(size=20)})}


def test_keys_are_kept_unless_named_and_then_their_edges_go_too():
    graph = gf.Graph.from_tables(shop())
    assert gap_shape(graph) == "rows"
    assert hide_known(graph, 0.2, "rows", 0).n_edges == 300
    assert hide_known(graph, 0.2, "rows", 0, ["item.maker_id"]).n_edges == 240
    result = evaluate(graph, repeats=1)
    assert set(result.scores["column"]) == {"", "item.price", "item.shelf", "maker.staff"}
    prices = result.scores.query("column == 'item.price'").set_index("method")["value"]
    assert prices["auto"] > 0.9 and prices["mean"] < 0.1
    named = evaluate(graph, columns="item.maker_id", repeats=1).scores
    assert set(named["task"]) == {"imputation"} and set(named["column"]) == {"", "item.maker_id"}


def test_a_table_linked_by_a_column_is_clustered_and_filled():
    items = shop()["item"]
    graph = gf.Graph.from_table(items.drop(columns="shelf"), link_by="maker_id")
    result = evaluate(graph, labels=items["maker_id"].to_numpy(), repeats=1)
    assert values(result, "R²", "price")[0] > 0.9
    assert values(result, "NMI")[0] > 0.8 and values(result, "edges inside")[0] > 0.8


def test_block_and_list_scores_by_hand():
    actual = np.array([[1, 0, np.nan], [np.nan, 1, 0]])
    scores = fill_scores(
        HiddenColumn("", "binary", actual, np.array([[0.9, 0.1, np.nan], [np.nan, 0.2, 0.7]]))
    )
    assert scores == pytest.approx({"NDCG@50": (1 + 1 / np.log2(3)) / 2, "Recall@10": 1})
    scores = fill_scores(
        HiddenColumn("", "numbers", np.array([[0, np.nan], [4, 7]]), np.array([[1, np.nan], [3, 6]]))
    )
    assert scores == pytest.approx({"R²": 1 - 3 / 8, "RMSE": 1})
    assert fill_scores(HiddenColumn("", "list", [["a", "b"], ["c"]], [["a"], ["c"]])) == {"overlap": 0.75}


def test_a_blank_fill_earns_as_little_as_the_mean():
    column = HiddenColumn("", "number", actual=np.array([10.0, 14.0]), predicted=np.array([10.0, np.nan]))
    assert fill_scores(column) == pytest.approx({"R²": 0.5})


def test_scores_without_labels_match_their_definitions():
    networkx = pytest.importorskip("networkx")
    result = evaluate(GRAPH, [Oracle()], n_clusters=2, repeats=2)
    parts = [np.flatnonzero(group == GROUPS).tolist() for group in range(2)]
    modularity = networkx.community.modularity(networkx.from_scipy_sparse_array(GRAPH.adjacency), parts)
    assert values(result, "modularity") == pytest.approx([modularity] * 2)
    assert values(result, "agreement") == [1]
    seen, data = Oracle.shown.observed, GRAPH.attributes
    lost = GRAPH.observed & ~seen
    means = np.array([data[seen & (group == GROUPS)].mean(axis=0) for group in range(2)])
    errors = [np.square(data[lost] - guess).sum() for guess in (means[GROUPS[lost]], data[seen].mean(axis=0))]
    assert values(result, "hidden R²")[1] == pytest.approx(1 - errors[0] / errors[1], abs=1e-5)
    assert not Oracle.shown.attributes[lost].any()


def test_labels_may_be_partly_known_and_no_method_sees_them():
    classes = np.array(["a", "b"], object)[GROUPS ^ (np.arange(200) < 10)]
    classes[100:] = None
    result = evaluate(table(team=classes, size=GROUPS + 0.5), [Oracle()], labels="team", repeats=1)
    assert values(result, "ACC") == [0.9]
    assert values(result, "ARI") == [pytest.approx(adjusted_rand_score(classes[:100], GROUPS[:100]))]
    assert "team" not in Oracle.shown.table
    assert Oracle.shown.column_names.tolist() == ["size"]
    assert "2 classes on 100 nodes" in str(result)


def test_the_table_has_methods_side_by_side_with_spread():
    result = evaluate(GRAPH, ["mean", "neighbours", gf.Diffusion(), gf.Diffusion(alpha=0.5)], repeats=2)
    lines = str(result).splitlines()
    assert lines[2].split() == ["Imputation", "mean", "neighbours", "Diffusion", "Diffusion'"]
    mean = result.scores.query("method == 'mean' and column == '0'")["value"]
    assert f"{mean.mean():z.3f} ± {mean.std():.3f}" in lines[3]
    assert lines[5].split()[0] == "seconds"


def test_the_edges_baseline_ignores_attributes():
    graph, groups = planted_graph(200, 2, inside=0, n_columns=8, signal=3, missing=0)
    auto, edges = values(evaluate(graph, ["auto", "edges"], labels=groups, hide=0, repeats=1), "ACC")
    assert auto > 0.95
    assert edges < 0.7


def test_a_graph_without_attributes_is_only_clustered():
    result = evaluate(gf.Graph(GRAPH.adjacency), labels=GROUPS, repeats=1)
    assert result.scores[["task", "method"]].drop_duplicates().to_numpy().tolist() == [["clustering", "auto"]]
    assert values(result, "ACC")[0] > 0.95


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"hide": 20}, "--hide"),
        ({"by": "columns"}, "--by"),
        ({"columns": "colour"}, "--only"),
        ({"repeats": 0}, "--repeats"),
        ({"methods": ["best"]}, "--method must be one of"),
        ({"methods": ["mean"], "hide": 0}, "--hide above 0"),
        ({"labels": np.arange(200)}, "200 different values"),
        ({"labels": [1, 2]}, "each of the 200 nodes"),
        ({"n_clusters": 500}, "500 clusters"),
    ],
)
def test_bad_settings_are_named(options, message):
    with pytest.raises(gf.InputError, match=message):
        evaluate(GRAPH, **options)


def test_k_means_is_no_default_where_there_are_many_clusters(monkeypatch):
    monkeypatch.setitem(MOST_BASELINE_CELLS, "kmeans", 200 * 5)
    graph = planted_graph(200, 3, n_columns=4).graph

    def ran(n_clusters, methods=None):
        return set(evaluate(graph, methods, n_clusters=n_clusters, hide=0, repeats=1).scores["method"])

    assert ran(5) - ran(6) == ran(6, ["kmeans"]) == {"kmeans"}


def test_the_default_imputer_is_asked_for_every_hidden_value():
    asked = []

    class Watched(gf.Imputer):
        def fit(self, graph, y=None):
            asked.append(self.complete)
            return super().fit(graph)

    coin = np.random.default_rng(0).choice(["heads", "tails"], 200)
    result = evaluate(table(coin=coin), [Watched()], hide=0.4, repeats=1)
    assert asked == [True]
    # A blank is never right, and a guess is right half of the time.
    assert values(result, "accuracy", "coin")[0] > 0.3
