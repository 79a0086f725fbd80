import numpy as np
import pytest

from graphfill import Graph
from graphfill.neural import AMGC, SAGA


@pytest.fixture
def small():
    """Thirty nodes with weighted edges and binary attributes; half are missing, and node 0 is isolated."""
    rng = np.random.default_rng(0)
    upper = np.triu(rng.random((30, 30)) < 0.1, 1) * rng.integers(1, 4, (30, 30))
    upper[0] = 0
    return Graph(upper + upper.T, rng.random((30, 9)) < 0.3, np.arange(30) % 2 == 1)


@pytest.fixture
def smoother(small):
    """The small graph's normalised adjacency, densely."""
    weights = small.adjacency.toarray().astype(float)
    looped = weights / weights[weights > 0].mean() + np.eye(30)
    return looped / np.sqrt(np.outer(looped.sum(axis=1), looped.sum(axis=1)))


@pytest.fixture(params=["amgc", "saga"])
def quick(request):
    """Make a small model of each kind."""
    pytest.importorskip("torch")

    def make(n_clusters=2, **settings):
        settings = {"epochs": 3, "hidden_size": 16, "embedding_size": 8, "device": "cpu"} | settings
        return AMGC(n_clusters=n_clusters, **settings) if request.param == "amgc" else SAGA(**settings)

    return make
