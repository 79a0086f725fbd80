import numpy as np
import pandas as pd
import pytest
from scipy import sparse

import graphfill as gf
from graphfill.datasets import planted_graph
from graphfill.report import Report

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
