"""`graphfill cluster` with levels, a least size and one node type."""

from pathlib import Path

import networkx as nx
import numpy as np
import pandas as pd


def test_levels_follow_the_present_columns_and_predict_repeats_them(run):
    families = nx.disjoint_union_all([nx.planted_partition_graph(6, 10, 0.9, 0.06, seed=x) for x in range(3)])
    nx.to_pandas_edgelist(families).to_csv("nested.csv", index=False)
    run("cluster nested.csv -o out.csv --save model.gf")
    result = pd.read_csv("out.csv")
    # Modularity peaks between the three families and the eighteen groups, so that scale is a level too.
    levels = ["level_1", "level_2", "level_3"]
    assert result.columns.tolist() == ["id", "cluster", "confidence", "evidence", *levels]
    assert result.groupby("level_1")["id"].agg(lambda x: (x // 60).nunique()).tolist() == [1, 1, 1]
    assert result["level_3"].nunique() == result["cluster"].nunique() == 18
    assert run("predict model.gf nested.csv").out == Path("out.csv").read_text()
    run("cluster nested.csv --min-size 25 -o large.csv")
    assert pd.read_csv("large.csv")["cluster"].value_counts().min() >= 25


def test_only_one_type_is_written(run):
    rng = np.random.default_rng(0)
    users = rng.integers(90, size=900)
    pairs = pd.DataFrame({"user_id": users, "film_id": 3 * rng.integers(10, size=900) + users % 3})
    pairs.to_csv("seen.csv", index=False)
    run("cluster seen.csv --only User -o users.csv")
    result = pd.read_csv("users.csv")
    assert len(result) == 90
    assert len(set(zip(result.iloc[:, 0] % 3, result["cluster"], strict=True))) == 3


def test_an_earlier_result_gives_the_numbers_and_may_be_replaced(run):
    nx.to_pandas_edgelist(nx.ring_of_cliques(4, 8)).to_csv("edges.csv", index=False)
    pd.DataFrame({"id": range(24), "cluster": np.repeat([30, 10, 20], 8)}).to_csv("out.csv", index=False)
    said = run("cluster edges.csv --previous out.csv -o out.csv").err
    result = pd.read_csv("out.csv").sort_values("id")
    assert result["cluster"].tolist() == np.repeat([30, 10, 20, 31], 8).tolist()
    assert "100% of the 24 earlier nodes keep their number.\nNew: 31." in said
    assert "a column 'cluster'" in run("cluster edges.csv --previous edges.csv", status=2).err


def test_the_stacked_result_of_several_tables_serves_as_the_earlier_one(run, shop):
    run("cluster shop.sqlite -o first.csv")
    assert "keep their number" in run("cluster shop.sqlite --previous first.csv -o second.csv").err
    first, second = (pd.read_csv(name)["cluster"] for name in ("first.csv", "second.csv"))
    assert (first == second).mean() > 0.9
