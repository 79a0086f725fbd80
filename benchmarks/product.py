"""Time one sparse product on a planted graph with shuffled nodes, beside SciPy's and the memory's limit.

    python benchmarks/product.py [NODES]

The floor is the time that the gathered rows alone take at the speed at which all threads copy memory.
"""

import sys
from collections.abc import Callable
from functools import partial
from timeit import repeat
from typing import Any

import numpy as np

from graphfill.compute import Workspace, place
from graphfill.compute.threads import thread_count
from graphfill.datasets import planted_graph


def fastest(job: Callable[[], Any], runs: int = 4) -> float:
    return min(repeat(job, number=1, repeat=runs))


def copy_bandwidth(space: Workspace) -> float:
    """Bytes read plus bytes written per second."""
    pairs = np.ones((thread_count(None), 2, 2**29 // thread_count(None)), np.uint8)
    return pairs.nbytes / fastest(lambda: space.each(lambda pair: np.copyto(*pair), list(pairs)))


def main() -> None:
    graph = planted_graph(int(sys.argv[1]) if sys.argv[1:] else 1_000_000, 20).graph
    with place(graph) as space, place(graph, n_jobs=1) as single:
        bandwidth = copy_bandwidth(space)
        print(f"Copying moves {bandwidth / 1e9:.0f} GB/s. Seconds per product:")
        print("columns    SciPy  1 thread  threads    rough    floor  SciPy/threads  threads/floor")
        for width in (2, 8, 16, 32, 64):
            x = space.map(lambda block, width: block[:, :width], space.attributes, width=width)
            scipy = fastest(partial(graph.adjacency.dot, x), runs=2)
            alone = fastest(partial(single.product, x), runs=2)
            ours = fastest(partial(space.product, x))
            rough = fastest(partial(space.product, x, rough=True))
            floor = graph.adjacency.nnz * 4 * (width + 1) / bandwidth
            times = "".join(f"{seconds:9.3f}" for seconds in (scipy, alone, ours, rough, floor))
            print(f"{width:7} {times}{scipy / ours:14.1f}{ours / floor:15.1f}")


if __name__ == "__main__":
    main()
