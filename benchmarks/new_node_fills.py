"""Fill new nodes with a model that never saw them, and with a refit: `python benchmarks/new_node_fills.py`.

60% of the nodes have no attributes, and a random tenth of all nodes are new. The new ones without
attributes are scored. Times are CPU seconds.
"""

import sys
from time import process_time

import numpy as np

import graphfill as gf
from graphfill.masks import protocol_split
from graphfill.metrics import top_k_scores


def compare(name: str) -> None:
    full = gf.datasets.load(name)
    grown = full.hide(protocol_split(full.n_nodes).observed)
    new = np.random.default_rng(0).random(full.n_nodes) < 0.1
    earlier = gf.Graph(grown.adjacency[~new][:, ~new], grown.attributes[~new], grown.observed[~new])
    fitted = gf.Imputer().fit(earlier)
    scored = new & ~grown.observed
    for way in ("fitted earlier", "refit"):
        start = process_time()
        model = gf.Imputer().fit(grown) if way == "refit" else fitted
        ranked = model.top_k(grown, 50).columns
        seconds = process_time() - start
        scores = top_k_scores(full.attributes[scored], ranked[scored])
        figures = ", ".join(f"{measure} {scores[measure]:.3f}" for measure in ("Recall@10", "NDCG@50"))
        print(f"{name}, {way}: {figures}, {seconds:.1f} s")


if __name__ == "__main__":
    for name in sys.argv[1:] or ["cora", "coauthor_cs"]:
        compare(name)
