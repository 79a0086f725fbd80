"""Time the default methods beside their peers, and record peak memory and quality.

    python benchmarks/speed.py                                  # Clusterer and PLM on the uneven graph
    python benchmarks/speed.py --graphs planted cora --methods clusterer leiden --nodes 100_000

A graph is "uneven", "planted", a name for `graphfill.datasets.load`, or a folder in GRAPHFILL_CORPUS or
GRAPHFILL_TABLES, of which only the edges are used. The ratio is a method's time over the last method's.

Each measurement runs in a process of its own and is kept under benchmark-results/, so a stopped run resumes.
`--again` measures the chosen methods afresh.
"""

import argparse
import os
import pickle
import time
from pathlib import Path
from typing import Any

import numpy as np
from contenders import CONTENDERS
from processes import RESULTS, apart, kept, peak_gb, show
from sklearn.metrics import normalized_mutual_info_score
from uneven import uneven_graph

import graphfill as gf
from graphfill.compute import blocks
from graphfill.utils.atomic import replacing

SCORED_ROWS = 1000


def whole_graph(name: str, n_nodes: int) -> tuple[gf.Graph, np.ndarray | None]:
    """The graph with nothing hidden, and its classes if it has any."""
    if name == "planted":
        return gf.datasets.planted_graph(n_nodes, 20, missing=0)
    if name == "uneven":
        return uneven_graph(n_nodes)
    for variable in ("GRAPHFILL_CORPUS", "GRAPHFILL_TABLES"):
        edges = Path(os.environ.get(variable, "")) / name / "edges.csv.gz"
        if edges.exists():
            return gf.Graph(gf.read(edges).adjacency), None
    graph = gf.datasets.load(name)
    return graph, graph.labels


def prepare(name: str, n_nodes: int, path: Path) -> None:
    """Store the graph with 60% of its rows hidden, its labels, and a sample of the hidden rows."""
    whole, labels = whole_graph(name, n_nodes)
    observed = gf.masks.protocol_split(whole.n_nodes, seed=0).observed
    scored = np.random.default_rng(0).choice(np.flatnonzero(~observed), SCORED_ROWS)
    case = {
        "graph": whole.hide(observed) if whole.n_columns else whole,
        "labels": labels,
        "scored": scored,
        "truth": blocks.dense(whole.attributes[scored]),
    }
    with replacing(path) as scratch, scratch.open("wb") as file:
        pickle.dump(case, file, protocol=5)


def measure(method: str, path: Path) -> dict[str, Any]:
    """Seconds without the peers' imports and conversions; memory of the whole process, graph included."""
    with path.open("rb") as file:
        case = pickle.load(file)
    graph = case.pop("graph")
    labels = case["labels"]
    means = graph.attributes.sum(axis=0) / max(1, graph.has_attributes.sum())
    job = CONTENDERS[method](graph, 0 if labels is None else len(np.unique(labels)))
    del graph  # A peer holds its own copy.

    start = time.perf_counter()
    cpu_start = time.process_time()
    answer = job()
    result = {
        "seconds": time.perf_counter() - start,
        "cpu_seconds": time.process_time() - cpu_start,
        "peak_gb": peak_gb(),
    }
    if answer.ndim == 2:
        error = np.square(answer[case["scored"]] - case["truth"]).sum()
        return result | {"r2": 1 - float(error / np.square(means - case["truth"]).sum())}
    result["clusters"] = len(np.unique(answer))
    if labels is not None:
        result["nmi"] = 100 * normalized_mutual_info_score(labels, answer)
    return result


def measured(name: str, n_nodes: int, method: str, again: bool) -> dict[str, Any]:
    case = f"{name}_{n_nodes}" if name in ("planted", "uneven") else name
    stored = RESULTS / f"{case}.pickle"

    def afresh() -> dict[str, Any]:
        if not stored.exists():
            apart(prepare, name, n_nodes, stored)
        return apart(measure, method, stored)

    return {"graph": case, "method": method} | kept(f"{case}.{method}", again, afresh)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("--graphs", nargs="+", default=["uneven"])
    parser.add_argument("--methods", nargs="+", choices=CONTENDERS, default=["clusterer_no_k", "plm"])
    parser.add_argument("--nodes", type=int, default=1_000_000, help="of the synthetic graphs")
    parser.add_argument("--again", action="store_true")
    options = parser.parse_args()
    rows = []
    for name in options.graphs:
        runs = [measured(name, options.nodes, method, options.again) for method in options.methods]
        rows += [run | {"ratio": run["seconds"] / runs[-1]["seconds"]} for run in runs]
    show(rows)


if __name__ == "__main__":
    main()
