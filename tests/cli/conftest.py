import pandas as pd
import pytest
from scipy import sparse

from graphfill.datasets import planted_graph


@pytest.fixture(autouse=True)
def labels(tmp_path, monkeypatch):
    """Two planted groups of 45, in a mixed table that lacks the last 20 nodes and some cells."""
    monkeypatch.chdir(tmp_path)
    graph, labels = planted_graph(90, 2, degree=8, inside=0.95)
    ends = sparse.triu(graph.adjacency).coords
    pd.DataFrame({"From": ends[0], "To": ends[1]}).map("{:03}".format).to_csv("edges.csv", index=False)
    rows = [
        {
            "cluster": "ab"[group],
            "id": f"{node:03}",
            "pay": f"${30_000 * (1 + group) + 97 * node:,}" if node % 7 else "NA",
            "score": f"{group + node / 100:.2f}",
            "tags": ["x;y", "y;x", "z;w", "w"][2 * group + node % 2],
            "since": f"{2010 + 9 * group}-03-{1 + node % 28:02}",
            "about": f"likes {['cats', 'dogs'][group]} and walks of {node} miles",
        }
        for node, group in enumerate(labels[:70])
    ]
    pd.DataFrame(rows).to_csv("nodes.csv", index=False)
    return labels
