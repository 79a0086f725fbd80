"""Time the default methods beside their peers, and record peak memory and quality.

    python benchmarks/speed.py                                  # the defaults on the uneven graph
    python benchmarks/speed.py --graphs shuffled cora --methods clusterer leiden --nodes 100_000

Each measurement runs in a process of its own and is kept under benchmark-results/, so a stopped run resumes.
`--again` measures the chosen methods afresh.
"""

import argparse
import os
import pickle
import signal
import time
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from contenders import CONTENDERS
from processes import RESULTS, apart, kept, peak_gb, show
from sklearn.metrics import normalized_mutual_info_score
from uneven import uneven_graph

import graphfill as gf
from graphfill.compute import blocks
from graphfill.utils.atomic import replacing

PLANTED: dict[str, dict[str, Any]] = {
    "ordered": {"shuffle": False},
    "shuffled": {},
    "power_law": {"power_law": True},
}
REAL = "cora citeseer amazon_photo amazon_computers coauthor_cs coauthor_physics acm dblp wiki blogcatalog"
SCORED_ROWS = 1000


def prepare(name: str, n_nodes: int, path: Path) -> None:
    """Store the graph with 60% of its rows hidden, its labels, and a sample of the hidden rows."""
    if name in PLANTED:
        whole, labels = gf.datasets.planted_graph(n_nodes, 20, missing=0, **PLANTED[name])
    elif name == "uneven":
        whole, labels = uneven_graph(n_nodes)
    elif name == "dblp_large":
        whole, labels = gf.read(Path(os.environ["GRAPHFILL_TABLES"]) / name / "edges.csv.gz"), None
    else:
        whole = gf.datasets.load(name)
        labels = whole.labels
    observed = gf.masks.protocol_split(whole.n_nodes, seed=0).observed
    hidden = np.random.default_rng(0).choice(np.flatnonzero(~observed), SCORED_ROWS)
    graph = whole.hide(observed) if whole.n_columns else gf.Graph(whole.adjacency)
    case = (graph, labels, hidden, blocks.dense(whole.attributes[hidden]))
    with replacing(path) as scratch, scratch.open("wb") as file:
        pickle.dump(case, file, protocol=5)


def measure(method: str, path: Path, limit: int) -> dict[str, Any]:
    """Seconds without the peers' imports and conversions; memory of the whole process, graph included."""
    with path.open("rb") as file:
        graph, labels, hidden, truth = pickle.load(file)
    means = graph.attributes.sum(axis=0) / max(1, graph.has_attributes.sum())
    job = CONTENDERS[method](graph, 0 if labels is None else len(np.unique(labels)))
    del graph
    signal.signal(signal.SIGALRM, signal.default_int_handler)
    signal.alarm(limit)
    start, cpu_start = time.perf_counter(), time.process_time()
    try:
        answer = job()
    except KeyboardInterrupt:
        if not 0 < limit <= time.perf_counter() - start + 1:
            raise
        answer = None
    signal.alarm(0)
    cost = {
        "seconds": time.perf_counter() - start,
        "cpu_seconds": time.process_time() - cpu_start,
        "peak_gb": peak_gb(),
    }
    if answer is None:
        return cost | {"stopped": "unfinished"}
    if answer.ndim == 1:
        cost["clusters"] = len(np.unique(answer))
        return cost if labels is None else cost | {"nmi": 100 * normalized_mutual_info_score(labels, answer)}
    return cost | {"r2": 1 - float(np.square(answer[hidden] - truth).sum() / np.square(means - truth).sum())}


def measured(name: str, n_nodes: int, method: str, again: bool = False, limit: int = 0) -> dict[str, Any]:
    case = f"{name}_{n_nodes}" if name in (*PLANTED, "uneven") else name
    stored = RESULTS / f"{case}.pickle"

    def afresh() -> dict[str, Any]:
        if not stored.exists():
            apart(prepare, name, n_nodes, stored)
        return apart(measure, method, stored, limit)

    return {"graph": case, "method": method} | kept(f"{case}.{method}", again, afresh)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    graphs = ["uneven", *PLANTED, "dblp_large", *REAL.split()]
    parser.add_argument("--graphs", nargs="+", choices=graphs, default=["uneven"])
    parser.add_argument("--methods", nargs="+", choices=CONTENDERS, default=["clusterer_no_k", "imputer"])
    parser.add_argument("--nodes", type=int, default=1_000_000, help="of the synthetic graphs")
    parser.add_argument("--limit", type=int, default=0, help="stop a method after this many seconds")
    parser.add_argument("--again", action="store_true")
    given = parser.parse_args()
    rows = [
        measured(x, given.nodes, y, given.again, given.limit) for x in given.graphs for y in given.methods
    ]
    show(rows)
    totals = pd.DataFrame(rows).groupby("method")[["seconds", "cpu_seconds"]].sum()
    print("\nIn all:", totals.round(1), sep="\n")


if __name__ == "__main__":
    main()
