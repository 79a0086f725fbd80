"""Add a set of saved models that every later release must open: `python tests/saving/released.py FOLDER`.

Make a new folder under models/ whenever the format's version rises, and never change an earlier one.
"""

import sys
from pathlib import Path

import numpy as np
import pandas as pd
from scipy import sparse

import graphfill as gf
from graphfill.datasets import planted_graph

SMALL = {"epochs": 20, "hidden_size": 8, "embedding_size": 4, "device": "cpu"}
MODELS = {
    "clusterer": gf.Clusterer(n_clusters=3),
    "imputer": gf.Imputer(),
    "amgc": gf.AMGC(n_clusters=3, **SMALL),
    "saga": gf.SAGA(**SMALL),
    "diffusion": gf.Diffusion(alpha=0.8),
}


def write_graphs(folder):
    graph, groups = planted_graph(90, 3, degree=6, inside=0.8, n_columns=4, signal=2, missing=0.3)
    rng, words = np.random.default_rng(0), np.array(["red", "green", "blue"])
    ids = np.array([f"n{node:02}" for node in range(graph.n_nodes)])
    ends = sparse.triu(graph.adjacency).coords
    pd.DataFrame({"source": ids[ends[0]], "target": ids[ends[1]]}).to_csv(folder / "edges.csv", index=False)
    columns = {
        "id": ids,
        "price": [f"${1000 * group + rng.integers(900, 1500):,}" for group in groups],
        "colour": words[groups],
        "tags": [f"{words[group]};{rng.choice(['new', 'used'])}" for group in groups],
        "since": [f"{2010 + 4 * group}-05-{rng.integers(1, 29):02}" for group in groups],
        "about": [f"a {words[group]} thing that came in box {rng.integers(1000)}" for group in groups],
    }
    pd.DataFrame(columns)[graph.observed].to_csv(folder / "nodes.csv", index=False)
    gf.write(graph, folder / "matrix.npz")


def main(folder):
    folder.mkdir(parents=True)
    write_graphs(folder)
    graphs = {
        "table": gf.read(folder / "edges.csv", nodes=folder / "nodes.csv"),
        "matrix": gf.read(folder / "matrix.npz"),
        "edges": gf.read(folder / "edges.csv"),
    }
    expected = {}
    for kind, graph in graphs.items():
        for name in ["clusterer"] if kind == "edges" else MODELS:
            model = MODELS[name].fit(graph)
            model.save(folder / f"{name}-{kind}.gf")
            fills = hasattr(model, "transform")
            expected[f"{name}-{kind}"] = (
                np.vstack(list(model.iter_rows(graph))) if fills else model.probabilities_
            )
    np.savez_compressed(folder / "expected.npz", **expected)


if __name__ == "__main__":
    main(Path(sys.argv[1]))
