"""How well a linear model learns classes from the features: `python benchmarks/embedding.py graphs|tables`.

60% of the rows are hidden. Logistic regression (C = 0.1) is trained on a fifth of the nodes, on 64
standardised coordinates. Set GRAPHFILL_DATA and GRAPHFILL_TABLES.
"""

import argparse
import os
from pathlib import Path

import numpy as np
import pandas as pd
from sklearn.linear_model import LogisticRegression
from sklearn.preprocessing import scale
from sklearn.utils.extmath import randomized_svd

import graphfill as gf

GRAPHS = (
    *("cora", "citeseer", "amazon_photo", "amazon_computers", "coauthor_cs", "coauthor_physics", "acm"),
    *("dblp", "wiki", "blogcatalog", "pubmed", "flickr", "cora_ml"),
)
CATEGORIES = {
    "us_counties": ("state", "rural_urban_code", "economic_type"),
    "twitch": ("mature", "partner"),
    "tolokers": ("education", "english_profile", "english_tested", "banned"),
    "roads": ("link_type",),
    "movies": ("color", "language", "country", "content_rating"),
    "debian": ("section", "priority", "architecture"),
    "flights": ("country", "dst"),
    "email": ("department",),
    "football": ("conference",),
    "lawyers": ("status", "gender", "office", "practice", "law_school"),
}
METHODS = {
    "embedder": lambda graph, seed: gf.Embedder(random_state=seed).fit_transform(graph),
    "clusterer": lambda graph, seed: gf.Clusterer(random_state=seed).fit(graph).embedding_[:, :64],
    "svd": lambda graph, seed: randomized_svd(graph.adjacency, 64, random_state=seed)[0],
}


def accuracy(features, classes, seed):
    """The mean over three choices of the training nodes, in percent. A class of -1 is unknown."""
    features, classes = scale(features.astype(float))[classes >= 0], classes[classes >= 0]
    scores = []
    for training in np.random.default_rng([seed, 1]).random((3, len(classes))) < 0.2:
        model = LogisticRegression(C=0.1, max_iter=300, tol=1e-3).fit(features[training], classes[training])
        scores.append(model.score(features[~training], classes[~training]))
    return 100 * np.mean(scores)


def graphs(seed):
    for name in GRAPHS:
        graph = gf.datasets.load(name)
        yield name, graph.hide(gf.masks.protocol_split(graph.n_nodes, 72 + seed).observed), graph.labels


def tables(seed):
    for name, columns in CATEGORIES.items():
        edges, nodes = (
            pd.read_csv(Path(os.environ["GRAPHFILL_TABLES"], name, file), keep_default_na=False, na_values="")
            for file in ("edges.csv.gz", "nodes.csv.gz")
        )
        kept = nodes.set_index("id")[np.random.default_rng(seed).random(len(nodes)) >= 0.6].reindex(
            nodes["id"]
        )
        for column in columns:
            graph = gf.Graph.from_frames(edges, kept.drop(columns=column).reset_index())
            yield f"{name}.{column}", graph, pd.factorize(nodes[column])[0]


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("task", choices=["graphs", "tables"])
    parser.add_argument("--masks", type=int, default=2)
    parser.add_argument("--method", action="append", choices=METHODS)
    given = parser.parse_args()
    scores = pd.DataFrame(
        {"name": name, "seed": seed}
        | {
            method: accuracy(METHODS[method](graph, seed), classes, seed)
            for method in given.method or METHODS
        }
        for seed in range(given.masks)
        for name, graph, classes in globals()[given.task](seed)
    )
    means = scores.groupby("seed", as_index=False).mean(numeric_only=True).assign(name="mean")
    scores = pd.concat([scores, means]).drop(columns="seed")
    print(scores.groupby("name", sort=False).agg(["mean", "std"]).round(1).to_string())
