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
    "hierarchy": gf.Clusterer(),
    "embedder": gf.Embedder(n_dimensions=8),
}
FILES = {
    "table": ["edges.csv", "nodes.csv"],
    "matrix": ["matrix.npz"],
    "edges": ["edges.csv"],
    "typed": ["tables"],
}
FITTED = {
    "table": list(MODELS),
    "matrix": list(MODELS),
    "edges": ["clusterer", "hierarchy"],
    "typed": ["hierarchy", "imputer", "embedder"],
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


def write_tables(folder):
    """Tables joined by keys, with a skewed column, a bend for the trees, a rule, text and a link table."""
    rng, n_items = np.random.default_rng(0), 400
    shelf, size = rng.integers(20, size=n_items), rng.normal(size=n_items).round(2)
    items = pd.DataFrame(
        {
            "shelf_id": pd.array(shelf + 1, "Int64"),
            "aisle": np.array(list("ABCD"))[shelf % 4],
            "size": size,
            "price": np.exp(1 + 2 * np.abs(size) + rng.normal(0, 0.1, n_items)).round(2),
            "about": [f"a thing of kind{own % 4} that came in box {rng.integers(1000)}" for own in shelf],
        }
    )
    buyer = rng.integers(60, size=900)
    tables = {
        "shelves": pd.DataFrame({"id": range(1, 21), "height": rng.integers(100, 200, 20)}),
        "items": items.mask(rng.random(items.shape) < 0.2).assign(id=range(1, n_items + 1)),
        "buyers": pd.DataFrame(
            {"id": range(1, 61), "age": [None] * 10 + [20 + x % 20 * 3 for x in range(10, 60)]}
        ),
        "purchases": pd.DataFrame(
            {
                "buyer_id": buyer + 1,
                "item_id": [1 + rng.choice(np.flatnonzero(shelf == x % 20)) for x in buyer],
            }
        ),
    }
    folder.mkdir()
    for name, table in tables.items():
        table.to_csv(folder / f"{name}.csv", index=False)


def results(model, graph):
    if hasattr(model, "iter_rows"):
        return np.vstack(list(model.iter_rows(graph)))
    return model.transform(graph) if hasattr(model, "transform") else model.predict_proba(graph)


def main(folder):
    folder.mkdir(parents=True)
    write_graphs(folder)
    write_tables(folder / "tables")
    expected = {}
    for kind, names in FITTED.items():
        graph = gf.read(*(folder / file for file in FILES[kind]))
        for name in names:
            model = MODELS[name].fit(graph)
            model.save(folder / f"{name}-{kind}.gf")
            expected[f"{name}-{kind}"] = results(model, graph)
    np.savez_compressed(folder / "expected.npz", **expected)


if __name__ == "__main__":
    main(Path(sys.argv[1]))
