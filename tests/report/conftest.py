import numpy as np
import pandas as pd
import pytest
from scipy import sparse

import graphfill as gf
from graphfill.datasets import planted_graph
from graphfill.report import Report, node_map

MARKUP = "</script><img src=x onerror=alert(1)>\"'<!--&amp;{{7}}$^$"


@pytest.fixture(scope="session")
def markup():
    """Text that would act, or break a plot, wherever it was not escaped."""
    return MARKUP


@pytest.fixture(scope="session")
def table():
    """Three planted groups, a third of them without attributes, with markup in every name and value."""
    graph, groups = planted_graph(150, 3, degree=12, inside=0.9, n_columns=1, missing=1 / 3)
    ids, ends = np.array([f"{node}{MARKUP}" for node in range(150)]), sparse.triu(graph.adjacency).coords
    nodes = {
        "id": ids,
        "name": [f"{MARKUP}{node}" for node in range(150)],
        MARKUP: np.array([f"$\\a$<b>{group}\x07東" for group in range(3)])[groups],
        f"n{MARKUP}": 10 * groups + graph.attributes[:, 0].round(2),
        "since": pd.to_datetime([f"{2000 + 5 * group}-01-{1 + i % 28}" for i, group in enumerate(groups)]),
        "tags": [f"t{group};u{i % 2}" for i, group in enumerate(groups)],
    }
    edges = pd.DataFrame({"source": ids[ends[0]], "target": ids[ends[1]]})
    return gf.Graph.from_frames(edges, pd.DataFrame(nodes)[graph.observed])


@pytest.fixture(scope="session")
def clustering(table):
    return Report(gf.Clusterer(max_clusters=5).fit(table), table, command=f"graphfill cluster {MARKUP}")


@pytest.fixture(scope="session")
def imputation(table):
    return Report(gf.Imputer().fit(table), table, command=f"graphfill impute {MARKUP}")


class Given(gf.Clusterer):
    """The results of a fit, made up from nested labels of shape (n_nodes, n_levels)."""

    level_ = stability_ = relation_weights_ = None

    @classmethod
    def of(cls, graph, levels, level, confidence=0.99):
        model = cls()
        model.levels_, model.level_, model.labels_ = levels, level, levels[:, level]
        model.n_clusters_, model.confidence_ = model.labels_.max() + 1, confidence * np.ones(len(levels))
        model.embedding_ = np.random.default_rng(0).normal(3 * levels).astype(np.float32)
        model.stability_, model.relation_weights_, model.scores_ = np.ones(model.n_clusters_), {}, {}
        model.has_structure_, model.source_, model.reliability_ = True, "both", 1.0
        model.outcome_ = "blocks"
        model.n_features_in_, model.encoding_ = graph.n_columns, graph.encoding
        return model


@pytest.fixture(scope="session")
def given():
    return Given.of


def random_places(values, *, limit, seed):
    return np.arange(limit), np.random.default_rng(seed).random((limit, 2))


@pytest.fixture
def no_tsne(monkeypatch):
    monkeypatch.setattr(node_map, "project", random_places)


@pytest.fixture(scope="session")
def nested():
    """240 people in 2 regions of 3 towns each, as a report on the regions."""
    rows = np.arange(240)
    region = rows // 120
    town = rows // 40
    people = {
        "id": [f"p{row}" for row in rows],
        "name": [f"Zoë{row}x" for row in rows],
        "town": np.array(["=1+1", "Bari", "Lima", "Oslo", "Rome", 'Sale, "Old"'])[town],
        "born": 1950 + 10 * town + rows % 9,
        "latitude": 47.6 + region / 100 + rows / 1e6,
        "visits": 1 + rows % 12,
        "street": [f"Street {row % 20}" for row in rows],
        "plan": np.array(["free", "team"])[region],
    }
    ends = {"source": people["id"], "target": [f"p{40 * (row // 40) + (row + 1) % 40}" for row in rows]}
    graph = gf.Graph.from_frames(pd.DataFrame(ends), pd.DataFrame(people), ignore=["plan"])
    model = Given.of(graph, np.column_stack([region, town]), 0, np.where(rows % 4, 0.99, 0.6))
    return Report(model, graph)


@pytest.fixture(scope="session")
def shop():
    """Tables of three shops and their orders, a fifth of which lack their shop and their total.

    Four of the buyers have no order and no age.
    """
    rows = np.arange(180)
    gap = rows % 5 == 0
    orders = {
        "order_id": rows,
        "shop_id": pd.array(np.where(gap, None, rows // 60), "Int64"),
        "buyer_id": rows // 10,
        "total": np.where(gap, np.nan, 100 * (rows // 60) + rows % 7 + 0.5),
    }
    tables = {
        "orders": pd.DataFrame(orders),
        "shops": pd.DataFrame({"shop_id": [0, 1, 2], "name": ["North", "South", MARKUP]}),
        "buyers": pd.DataFrame({"buyer_id": np.arange(22), "age": [*range(20, 56, 2), *[None] * 4]}),
    }
    return gf.Graph.from_tables(tables)
