"""The Clusterer's time, refits included, over that of NetworKit's PLM: `python benchmarks/cluster_speed.py`.

Each graph lacks the attributes of 60% of its nodes, and no count is given. PLM reads no attributes. Both use
every processor, and each time is the median of its runs. GRAPHFILL_DATA, GRAPHFILL_TABLES and
GRAPHFILL_CORPUS name the folders of real graphs.
"""

import os
import statistics
import sys
import time
from collections.abc import Callable
from pathlib import Path

import numpy as np
from contenders import clusterer_no_k, plm
from sklearn.metrics import normalized_mutual_info_score
from uneven import uneven_graph

import graphfill as gf

GRAPHS = ("wordnet", "debian", "coauthor_physics", "gene_papers", "uneven")
CLASS_COLUMNS = {"wordnet": ["lexfile", "pos"], "debian": ["section"]}
ONE_RUN_FROM_EDGES = 5_000_000


def load(name: str) -> tuple[gf.Graph, np.ndarray | None]:
    """The whole graph, and its planted groups if it has any."""
    if name == "uneven":
        return uneven_graph(1_000_000)
    for variable in ("GRAPHFILL_CORPUS", "GRAPHFILL_TABLES"):
        folder = Path(os.environ[variable]) / name
        if folder.exists():
            graph = gf.read(folder / "edges.csv.gz", folder / "nodes.csv.gz")
            for column in CLASS_COLUMNS.get(name, []):
                graph = graph.take_labels(column)[0]
            return graph, None
    return gf.datasets.load(name), None


def timed(job: Callable[[], np.ndarray], n_runs: int) -> tuple[float, np.ndarray]:
    seconds = []
    for _ in range(n_runs):
        start = time.perf_counter()
        labels = job()
        seconds.append(time.perf_counter() - start)
    return statistics.median(seconds), labels


def main() -> None:
    # The first fit loads the compiled kernels.
    gf.Clusterer().fit(gf.datasets.planted_graph(20_000, 200).graph)
    for name in sys.argv[1:] or GRAPHS:
        whole, groups = load(name)
        graph = whole.hide(gf.masks.protocol_split(whole.n_nodes, seed=0).observed)
        n_runs = 3 if graph.n_edges < ONE_RUN_FROM_EDGES else 1
        ours, labels = timed(clusterer_no_k(graph, 0), n_runs)
        theirs, _ = timed(plm(graph, 0), n_runs)
        line = f"{name:18} Clusterer {ours:6.2f} s   PLM {theirs:6.2f} s   ratio {ours / theirs:5.1f}"
        if groups is not None:
            line += f"   NMI {100 * normalized_mutual_info_score(groups, labels):.1f}"
        print(line, flush=True)


if __name__ == "__main__":
    main()
