"""Score the default Clusterer beside Leiden and Infomap, with 60% of the nodes' attributes hidden.

    python benchmarks/clustering.py TASK [--masks N] [--graphs NAME ...]

TASK is given, auto, tables, lfr, new-nodes or previous.

Each mask has its own model seed. GRAPHFILL_DATA and GRAPHFILL_TABLES name the folders of real graphs.
"kept" is the share of nodes that keep their cluster from one mask and seed to another, which the mean
confidence should equal. Leiden and Infomap are igraph's, and see only the edges, so they run once
on a real graph. `--no-peers` skips them.
"""

import argparse
import os
import random
import time
from collections.abc import Callable
from functools import cache
from itertools import combinations
from pathlib import Path

import numpy as np
import pandas as pd
from scipy import sparse
from sklearn.metrics import adjusted_mutual_info_score, adjusted_rand_score

from graphfill import Clusterer, Graph, datasets
from graphfill.clustering.agreement import kept_cluster
from graphfill.masks import protocol_split
from graphfill.metrics import clustering_scores, matched_labels

TEN = "cora citeseer amazon_photo amazon_computers coauthor_cs coauthor_physics acm dblp wiki blogcatalog"
CLASSES = {
    "football": "conference",
    "email": "department",
    "us_counties": "state",
    "flights": "country",
    "debian": "section",
}

Case = tuple[Graph, np.ndarray]
Scores = dict[str, float]
load = cache(datasets.load)


def benchmark_graph(name: str, seed: int) -> Case:
    graph = load(name)
    return graph.hide(protocol_split(graph.n_nodes, seed).observed), np.asarray(graph.labels, int)


def table_graph(name: str, seed: int) -> Case:
    """The class column is removed, and whole rows are blanked."""
    folder = Path(os.environ["GRAPHFILL_TABLES"]) / name
    edges, nodes = (
        pd.read_csv(folder / f"{x}.csv.gz", keep_default_na=False, na_values=[""]) for x in ("edges", "nodes")
    )
    truth = pd.factorize(nodes.pop(CLASSES[name]))[0]
    blank = np.random.default_rng(seed).random(len(nodes)) < 0.6
    nodes = nodes.assign(**{column: nodes[column].mask(blank) for column in nodes.columns.drop("id")})
    return Graph.from_frames(edges, nodes), truth


def lfr_graph(mixing: str, seed: int, n_nodes: int = 20_000) -> Case:
    """About 270 groups. The 32 columns are unit noise around a centre of scale 0.7 for each."""
    import networkit

    networkit.setNumberOfThreads(1)
    networkit.setSeed(seed, False)
    maker = networkit.generators.LFRGenerator(n_nodes)
    maker.generatePowerlawDegreeSequence(15, 100, -2)
    maker.generatePowerlawCommunitySizeSequence(20, 200, -1)
    maker.setMu(float(mixing))
    ends = np.array(list(maker.generate().iterEdges())).T
    truth, rng = pd.factorize(np.array(maker.getPartition().getVector()))[0], np.random.default_rng(seed)
    values = rng.standard_normal((n_nodes, 32)) + 0.7 * rng.standard_normal((truth.max() + 1, 32))[truth]
    adjacency = sparse.coo_array((np.ones(ends.shape[1]), tuple(ends)), (n_nodes, n_nodes))
    return Graph(adjacency, values, protocol_split(n_nodes, seed).observed), truth


def peers(graph: Graph, seed: int) -> dict[str, list[int]]:
    import igraph

    random.seed(seed)
    network = igraph.Graph(graph.n_nodes, np.column_stack(sparse.triu(graph.adjacency).coords))
    found = {"Leiden": network.community_leiden("modularity"), "Infomap": network.community_infomap(trials=1)}
    return {name: clusters.membership for name, clusters in found.items()}


def given(graph: Graph, truth: np.ndarray, model: Clusterer) -> Scores:
    """The protocol's scores, and the accuracy of the more and of the less confident half of the nodes."""
    model.set_params(n_clusters=len(set(truth))).fit(graph)
    correct = matched_labels(truth, model.labels_) == truth
    unsure, sure = np.array_split(correct[np.argsort(model.confidence_, kind="stable")], 2)
    scores = clustering_scores(truth, model.labels_) | {
        "surer half": sure.mean(),
        "other half": unsure.mean(),
    }
    return {name: 100 * score for name, score in scores.items()}


def auto(graph: Graph, truth: np.ndarray, model: Clusterer) -> Scores:
    model.fit(graph)
    return {
        "classes": len(set(truth)),
        "k": model.n_clusters_,
        "levels": len(model.level_counts_),
        "ARI": 100 * adjusted_rand_score(truth, model.labels_),
    }


def by_level(graph: Graph, truth: np.ndarray, model: Clusterer) -> Scores:
    scores = [100 * adjusted_mutual_info_score(truth, level) for level in model.fit(graph).levels_.T]
    return {
        "classes": len(set(truth)),
        "k": model.n_clusters_,
        "AMI": scores[model.level_],
        "best level": max(scores),
    }


def new_nodes(graph: Graph, truth: np.ndarray, model: Clusterer) -> Scores:
    """Accuracy on a tenth of the nodes, placed by a model of the rest or fitted with them."""
    is_new = np.random.default_rng(0).random(graph.n_nodes) < 0.1
    old = np.flatnonzero(~is_new)
    earlier = Graph(graph.adjacency[old][:, old], graph.attributes[old], graph.observed[old], ids=old)
    model.set_params(n_clusters=len(set(truth))).fit(earlier)
    result = {}
    for name, run in (("predict", model.predict), ("refit", model.fit_predict)):
        started = time.process_time()
        labels = run(graph)
        result[f"{name}, CPU ms"] = 1000 * (time.process_time() - started)
        result[f"{name}, ACC"] = 100 * np.mean((matched_labels(truth, labels) == truth)[is_new])
    return result


def previous(graph: Graph, truth: np.ndarray, model: Clusterer) -> Scores:
    """A fit that starts from the clusters of nine tenths of the edges, beside one from nothing."""
    edges = sparse.triu(graph.adjacency, format="coo")
    edges.data = edges.data * (np.random.default_rng(7).random(edges.nnz) >= 0.1)
    edges.eliminate_zeros()
    earlier = model.fit_predict(Graph(edges, graph.attributes, graph.observed))
    whole = Graph(graph.adjacency, graph.attributes, graph.observed)
    afresh = model.fit_predict(whole)
    labels = model.fit_predict(whole, previous=pd.Series(earlier))
    return {
        "same number": 100 * np.mean(labels == earlier),
        "AMI": 100 * adjusted_mutual_info_score(truth, labels),
        "AMI afresh": 100 * adjusted_mutual_info_score(truth, afresh),
    }


def any_graph(name: str, seed: int) -> Case:
    return table_graph(name, seed) if name in CLASSES else benchmark_graph(name, seed)


# For each task: how to make a graph, how to score a model, how to score a peer, and the graphs.
TASKS: dict[str, tuple[Callable[..., Case], Callable[..., Scores], Callable[..., float] | None, str]] = {
    "given": (benchmark_graph, given, None, f"{TEN} pubmed flickr cora_ml"),
    "auto": (benchmark_graph, auto, adjusted_rand_score, TEN),
    "tables": (table_graph, by_level, adjusted_mutual_info_score, " ".join(CLASSES)),
    "lfr": (lfr_graph, auto, adjusted_rand_score, "0.3 0.6 0.7"),
    "new-nodes": (benchmark_graph, new_nodes, None, TEN),
    "previous": (any_graph, previous, None, "cora citeseer acm amazon_photo email us_counties flights"),
}


def runs(task: str, name: str, masks: int, with_peers: bool) -> pd.DataFrame:
    """A row of scores for each mask."""
    make, score, metric, _ = TASKS[task]
    rows = []
    labels = []
    for seed in range(masks):
        graph, truth = make(name, seed)
        model = Clusterer(random_state=seed)
        rows.append(score(graph, truth, model) | {"confidence": 100 * model.confidence_.mean()})
        labels.append(model.labels_)
        if metric and with_peers and (seed == 0 or make is lfr_graph):
            rows[-1] |= {peer: 100 * metric(truth, found) for peer, found in peers(graph, seed).items()}
    table = pd.DataFrame(rows)
    if masks > 1 and make is not lfr_graph:
        table["kept"] = 100 * np.mean([kept_cluster(*pair).mean() for pair in combinations(labels, 2)])
        table["gap"] = abs(table.confidence.mean() - table.kept)
    return table


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("task", choices=TASKS)
    parser.add_argument("--masks", type=int, default=5)
    parser.add_argument("--graphs", nargs="+")
    parser.add_argument("--no-peers", action="store_true")
    arguments = parser.parse_args()
    names = arguments.graphs or TASKS[arguments.task][-1].split()
    tables = {name: runs(arguments.task, name, arguments.masks, not arguments.no_peers) for name in names}
    tables["mean"] = sum(tables.values()) / len(tables)
    cells = {
        name: {x: f"{y.mean():.1f}" + f" ±{y.std():.1f}" * bool(y.std() > 0.05) for x, y in table.items()}
        for name, table in tables.items()
    }
    print(pd.DataFrame(cells).T.to_string())


if __name__ == "__main__":
    main()
