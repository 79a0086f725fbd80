"""Count what the default methods would move on a cluster, in bytes a node, from a run on one machine.

    python benchmarks/traffic.py [--nodes N] [--jobs JOB ...]

"halo" is what each range receives of a neighbour, over the whole run. "fetched" goes to the driver, and
"sent" comes from it. "contraction" is the share of the edges in the largest graph that the driver receives.
"""

import argparse
import time
from collections import Counter
from collections.abc import Callable
from typing import Any

import cloudpickle
from processes import show
from scipy import sparse
from uneven import uneven_graph

import graphfill as gf
from graphfill.compute.cpu.workspace import CpuWorkspace

JOBS: dict[str, tuple[str, Callable[[gf.Graph], Any]]] = {
    "planted-k": ("planted", lambda graph: gf.Clusterer(n_clusters=20, n_jobs=1).fit(graph)),
    "planted": ("planted", lambda graph: gf.Clusterer(n_jobs=1).fit(graph)),
    "uneven": ("uneven", lambda graph: gf.Clusterer(n_jobs=1).fit(graph)),
    "planted-fill": ("planted", lambda graph: gf.Imputer(n_jobs=1).fit_transform(graph)),
}


def size(x: Any) -> int:
    return x.data.nbytes + x.indices.nbytes + x.indptr.nbytes if sparse.issparse(x) else x.nbytes


def over_edges(
    out: Any, function: Any, neighbours: list[Any], *arrays: Any, **small: Any
) -> dict[str, float]:
    return {"halo": sum(map(size, neighbours)), "sent": len(cloudpickle.dumps(small))}


COSTS: dict[str, Callable[..., dict[str, float]]] = {
    "product": lambda out, x, scale=None, plus=(), rough=False: {"halo": size(x) / (1 + rough)},
    "contracted": lambda out, labels, _: {"halo": size(labels), "fetched": size(out), "entries": out.nnz},
    "put_all": lambda out, values: {"sent": size(values)},
    **dict.fromkeys(("map_edges", "total_edges"), over_edges),
    **dict.fromkeys(("take", "take_all", "group_sums"), lambda out, *_: {"fetched": size(out)}),
}


def measure(job: str, n_nodes: int) -> dict[str, Any]:
    name, run = JOBS[job]
    if name == "planted":
        graph = gf.datasets.planted_graph(n_nodes, 20, n_columns=64).graph
    else:
        graph = uneven_graph(n_nodes)[0].hide(gf.masks.protocol_split(n_nodes, seed=0).observed)
    calls: list[dict[str, float]] = []
    operations = {operation: getattr(CpuWorkspace, operation) for operation in COSTS}

    def counted(operation: str) -> Callable[..., Any]:
        def call(space: CpuWorkspace, *arguments: Any, **keywords: Any) -> Any:
            out = operations[operation](space, *arguments, **keywords)
            # A sample or a contracted graph is on the driver already.
            if space.n_nodes == n_nodes and hasattr(space, "attributes"):
                calls.append(COSTS[operation](out, *arguments, **keywords))
            return out

        return call

    for operation in operations:
        setattr(CpuWorkspace, operation, counted(operation))
    start = time.process_time()
    run(graph)
    row = {"job": job, "cpu_seconds": time.process_time() - start}
    for operation, function in operations.items():
        setattr(CpuWorkspace, operation, function)
    totals = sum(map(Counter, calls), Counter())
    row |= {name: totals[name] / n_nodes for name in ("halo", "fetched", "sent")}
    return row | {"contraction": max(call.get("entries", 0) for call in calls) / (2 * graph.n_edges)}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("--nodes", type=int, default=300_000)
    parser.add_argument("--jobs", nargs="+", choices=JOBS, default=list(JOBS))
    given = parser.parse_args()
    show([measure(job, given.nodes) for job in given.jobs])


if __name__ == "__main__":
    main()
