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
    ids = np.array([f"{node}{MARKUP}" for node in range(150)])
    sources, targets = sparse.triu(graph.adjacency).coords
    nodes = {
        "id": ids,
        "name": [f"{MARKUP}{node}" for node in range(150)],
        MARKUP: np.array([f"$\\a$<b>{group}\x07東" for group in range(3)])[groups],
        f"n{MARKUP}": 10 * groups + graph.attributes[:, 0].round(2),
        "since": pd.to_datetime([f"{2000 + 5 * group}-01-{1 + i % 28}" for i, group in enumerate(groups)]),
        "tags": [f"t{group};u{i % 2}" for i, group in enumerate(groups)],
    }
    edges = pd.DataFrame({"source": ids[sources], "target": ids[targets]})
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

    @property
    def cluster_numbers_(self):
        return np.unique(self.labels_[self.labels_ >= 0])

    @classmethod
    def of(cls, graph, levels, level, confidence=0.99):
        model = cls()
        model.levels_ = levels
        model.level_ = level
        model.labels_ = levels[:, level]
        model.n_clusters_ = len(model.cluster_numbers_)
        model.confidence_ = confidence * np.ones(len(levels))
        model.embedding_ = np.random.default_rng(0).normal(3 * levels).astype(np.float32)
        model.stability_ = np.ones(model.n_clusters_)
        model.relation_weights_ = {}
        model.scores_ = {}
        model.changes_ = None
        model.outcome_ = "communities"
        model.has_structure_ = True
        model.source_ = "both"
        model.reliability_ = 1.0
        model.n_features_in_ = graph.n_columns
        model.encoding_ = graph.encoding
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


@pytest.fixture(scope="session")
def members_table():
    """1,500 members, whose columns have gaps of every fate.

    `plan` follows `income` loosely, so some of its fills are unsure. `churned` is rare, and likelier with
    many complaints. Nothing foretells the twelve `noise` columns, and `comment` is free text.
    """
    rng = np.random.default_rng(0)
    n_rows = 1500
    income = rng.normal(size=n_rows)
    complaints = rng.normal(size=n_rows)
    plans = np.array(["free", "basic", "team", "corporate"])
    table = pd.DataFrame(
        {
            "id": [f"m{row}" for row in range(n_rows)],
            "income": income.round(3),
            "complaints": complaints.round(3),
            "plan": plans[np.digitize(income + rng.normal(0, 0.6, n_rows), [-0.7, 0, 0.7])],
            "spend": (100 + 20 * income + rng.normal(0, 3, n_rows)).round(2),
            "churned": np.where(complaints + rng.normal(0, 0.7, n_rows) > 1.7, "yes", "no"),
            "comment": [f"note {row} on the {rng.choice(plans)} desk and its call" for row in range(n_rows)],
        }
    )
    n_gaps = {"plan": 400, "churned": 300, "spend": 200, "comment": 100}
    for number in range(12):
        table[f"noise{number}"] = rng.normal(size=n_rows).round(3)
        n_gaps[f"noise{number}"] = 20 + number
    for column, count in n_gaps.items():
        table.loc[rng.choice(n_rows, count, replace=False), column] = None
    return table


@pytest.fixture(scope="session")
def members(members_table):
    """The report of a run with a threshold."""
    graph = gf.Graph.from_table(members_table)
    return Report(gf.Imputer(min_confidence=0.6).fit(graph), graph)
