"""Score the default Clusterer on the real graphs in GRAPHFILL_DATA, with 60% of the nodes hidden.

python benchmarks/clustering.py given | auto | new-nodes | speed | constants [--masks N] [--graphs NAME ...]
"""

import argparse
import time
from collections.abc import Callable
from unittest.mock import patch

import numpy as np
import pandas as pd

from graphfill import Clusterer, Graph, datasets
from graphfill.masks import protocol_split
from graphfill.metrics import clustering_scores, matched_labels

GRAPHS = [
    "cora",
    "citeseer",
    "amazon_photo",
    "amazon_computers",
    "coauthor_cs",
    "coauthor_physics",
    "acm",
    "dblp",
    "wiki",
    "blogcatalog",
]


def given(graph: Graph, truth: np.ndarray) -> dict[str, float]:
    """The protocol's scores, and the accuracy of the more and of the less confident half of the nodes."""
    model = Clusterer(n_clusters=len(set(truth))).fit(graph)
    correct = matched_labels(truth, model.labels_) == truth
    unsure, sure = np.array_split(correct[np.argsort(model.probabilities_.max(axis=1), kind="stable")], 2)
    scores = clustering_scores(truth, model.labels_) | {
        "surer half": sure.mean(),
        "other half": unsure.mean(),
    }
    return {name: 100 * score for name, score in scores.items()}


def auto(graph: Graph, truth: np.ndarray) -> dict[str, float]:
    model, classes = Clusterer().fit(graph), len(set(truth))
    return {
        "classes": classes,
        "k": model.n_clusters_,
        "within 1.5 (%)": 100 * (1 / 1.5 <= model.n_clusters_ / classes <= 1.5),
        "ARI": 100 * clustering_scores(truth, model.labels_)["ARI"],
    }


def new_nodes(graph: Graph, truth: np.ndarray) -> dict[str, float]:
    """Accuracy on a tenth of the nodes, placed by a model of the rest or fitted with them."""
    is_new = np.random.default_rng(0).random(graph.n_nodes) < 0.1
    old = np.flatnonzero(~is_new)
    earlier = Graph(graph.adjacency[old][:, old], graph.attributes[old], graph.observed[old], ids=old)
    model = Clusterer(n_clusters=len(set(truth))).fit(earlier)
    result = {}
    for name, run in (("predict", model.predict), ("refit", model.fit_predict)):
        started = time.process_time()
        labels = run(graph)
        result[f"{name}, CPU ms"] = 1000 * (time.process_time() - started)
        result[f"{name}, ACC"] = 100 * np.mean((matched_labels(truth, labels) == truth)[is_new])
    return result


def speed(graph: Graph, truth: np.ndarray) -> dict[str, float]:
    result = {}
    for name, model in (("k given, ms", Clusterer(n_clusters=len(set(truth)))), ("auto, ms", Clusterer())):
        started = time.perf_counter()
        model.fit(graph)
        result[name] = 1000 * (time.perf_counter() - started)
    return result


def constants(graph: Graph, truth: np.ndarray) -> dict[str, float]:
    """The mean of ACC and NMI with the defaults, and with other values of the two fitted constants."""

    def score() -> float:
        scores = given(graph, truth)
        return (scores["ACC"] + scores["NMI"]) / 2

    result = {"default": score()}
    for name, value in (
        ("views.DEPTH", 0.88),
        ("views.DEPTH", 0.96),
        ("sample.RIDGE", 0),
        ("sample.RIDGE", 3),
    ):
        with patch(f"graphfill.clustering.{name}", value):
            result[f"{name}={value}"] = score()
    return result


def main() -> None:
    tasks: dict[str, Callable[[Graph, np.ndarray], dict[str, float]]] = {
        "given": given,
        "auto": auto,
        "new-nodes": new_nodes,
        "speed": speed,
        "constants": constants,
    }
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("task", choices=tasks)
    parser.add_argument("--masks", type=int, default=10)
    parser.add_argument("--graphs", nargs="+", default=GRAPHS)
    arguments = parser.parse_args()
    rows = {}
    for name in arguments.graphs:
        graph = datasets.load(name)
        masks = (protocol_split(graph.n_nodes, seed).observed for seed in range(arguments.masks))
        runs = [tasks[arguments.task](graph.hide(mask), np.asarray(graph.labels, int)) for mask in masks]
        rows[name] = pd.DataFrame(runs).mean()
    table = pd.DataFrame(rows).T
    if arguments.task == "constants":
        table["chosen on the others"] = [table.loc[name, table.drop(name).mean().idxmax()] for name in rows]
    table.loc["mean"] = table.mean()
    print(table.round(1).to_string())


if __name__ == "__main__":
    main()
