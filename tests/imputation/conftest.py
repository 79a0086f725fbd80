import numpy as np
import pandas as pd
import pytest
from scipy import sparse

from graphfill import Graph
from graphfill.datasets import planted_graph


@pytest.fixture(scope="session")
def words():
    """A binary graph with nothing hidden."""
    graph = planted_graph(400, 4, degree=8, inside=0.9, n_columns=90, signal=1, missing=0).graph
    return Graph(graph.adjacency, sparse.csr_array(graph.attributes > 1.5), np.ones(400, bool))


@pytest.fixture(scope="session")
def people():
    """The edges and the complete table of a graph with one column of each kind."""
    graph, team = planted_graph(600, 3, degree=10, inside=0.9, n_columns=1)
    rng, pairs = np.random.default_rng(0), sparse.triu(graph.adjacency).tocoo()
    edges = pd.DataFrame({"source": pairs.row, "target": pairs.col})
    phrases = ["likes long walks by the sea", "repairs old bicycles at home", "reads about the deep ocean"]
    nodes = {
        "id": np.arange(600),
        "team": np.array(["red", "green", "blue"])[team],
        "age": 25 + 15 * team + rng.integers(0, 10, 600),
        "income": np.exp(team + rng.normal(0, 0.5, 600)).round(2),
        "joined": pd.Timestamp("2015-01-01") + pd.to_timedelta(900 * team + rng.integers(0, 400, 600), "D"),
        "tags": [
            f"t{x};u{rng.integers(3)}" if rng.random() < 0.5 else f"u{rng.integers(3)};t{x}" for x in team
        ],
        "bio": [f"{phrases[x]} and has done so for {rng.integers(999)} days" for x in team],
        "luck": rng.normal(50, 10, 600),
    }
    return edges, pd.DataFrame(nodes)


@pytest.fixture(scope="session")
def grid():
    """The adjacency of a 40 by 40 lattice, and each node's row and column."""
    line = sparse.diags_array([np.ones(39)], offsets=[1], shape=(40, 40))
    adjacency = sparse.kron(line, sparse.eye_array(40)) + sparse.kron(sparse.eye_array(40), line)
    return sparse.csr_array(adjacency + adjacency.T), *np.divmod(np.arange(1600), 40)
