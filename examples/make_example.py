"""Write the synthetic example beside this file: a made-up shop whose customers recommend it to each other.

No row describes a real person. Run it again and the files come out the same.
"""

from pathlib import Path

import numpy as np
import pandas as pd
from scipy import sparse

from graphfill.datasets import planted_graph

INTERESTS = np.array(
    [
        ["games", "music", "cycling"],
        ["toys", "cooking", "camping"],
        ["travel", "wine", "golf"],
        ["gardening", "books", "birds"],
    ]
)


def main() -> None:
    graph, group = planted_graph(600, 4, degree=9, inside=0.75, missing=0.5, seed=7)
    rng, n_nodes = np.random.default_rng(7), graph.n_nodes
    ids = np.array([f"C{number:03}" for number in range(n_nodes)])

    def mostly(usual: np.ndarray, share: float) -> np.ndarray:
        return usual[np.where(rng.random(n_nodes) < share, group, rng.integers(4, size=n_nodes))]

    interests = np.stack([mostly(column, 0.7) for column in INTERESTS.T], axis=1)
    customers = pd.DataFrame(
        {
            "age": rng.normal(np.array([25, 38, 50, 68])[group], 5).clip(18).round().astype(int),
            "spend": rng.lognormal(np.log([180, 520, 900, 300])[group], 0.3).round(2),
            "plan": mostly(np.array(["basic", "family", "premium", "basic"]), 0.8),
            "interests": [";".join(sorted(row[: rng.integers(2, 4)])) for row in interests],
            "shoe_size": rng.integers(36, 47, n_nodes),
        },
        index=pd.Index(ids, name="id"),
    ).convert_dtypes()
    known = graph.observed[:, None] & (rng.random(customers.shape) > 0.1)
    folder = Path(__file__).parent
    customers.where(known).to_csv(folder / "nodes.csv", lineterminator="\n")
    edges = sparse.triu(graph.adjacency, format="csr").tocoo()
    pd.DataFrame({"source": ids[edges.row], "target": ids[edges.col]}).to_csv(
        folder / "edges.csv", index=False, lineterminator="\n"
    )


if __name__ == "__main__":
    main()
