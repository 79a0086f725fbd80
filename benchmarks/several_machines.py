"""Run both defaults on a local Dask cluster whose workers each have less memory than the graph takes.

    python benchmarks/several_machines.py [--nodes N] [--columns N] [--workers N] [--limit GB]

Reports the time, the bytes that workers send each other, and each process's peak memory.
"""

import argparse
import math
import time
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import numpy as np
import pyarrow as pa
from processes import RESULTS, apart, peak_gb
from pyarrow import parquet
from scipy import sparse

import graphfill as gf
from graphfill.compute import blocks, place
from graphfill.compute.dask.workers import local_client
from graphfill.io.partitioned import read_partitioned, write_partitioned

N_CLUSTERS = 20
N_FILES = 16
STEP_COLUMNS = 32


def save_planted(folder: Path, n_nodes: int, n_columns: int) -> None:
    """Write the edges and the node table, with ids that are not row numbers, and last the true clusters."""
    graph, labels = gf.datasets.planted_graph(n_nodes, N_CLUSTERS, n_columns=n_columns)
    ids = np.arange(n_nodes) * 7919 + 10**12
    upper = sparse.triu(graph.adjacency, format="coo")
    gaps = ~graph.has_attributes
    columns = {f"x{number}": pa.array(column, mask=gaps) for number, column in enumerate(graph.attributes.T)}
    tables = {"edges": {"source": ids[upper.row], "target": ids[upper.col]}, "nodes": {"id": ids, **columns}}
    for name, cells in tables.items():
        table = pa.table(cells)
        (folder / name).mkdir(parents=True, exist_ok=True)
        step = math.ceil(len(table) / N_FILES)
        for part in range(N_FILES):
            parquet.write_table(
                table.slice(part * step, step), folder / name / f"{part}.parquet", use_dictionary=False
            )
    np.save(folder / "labels.npy", labels)


@contextmanager
def reported(client: Any, stage: str) -> Iterator[None]:
    def sent() -> int:
        return sum(client.run(lambda dask_worker: dask_worker.transfer_outgoing_bytes_total).values())

    before = sent()
    start = time.perf_counter()
    yield
    seconds = time.perf_counter() - start
    workers = max(client.run(peak_gb).values())
    print(
        f"{stage}: {seconds:.1f} s, {(sent() - before) / 1e9:.3f} GB sent; "
        f"peak so far {workers:.2f} GB in a worker, {peak_gb():.2f} GB in the driver and scheduler",
        flush=True,
    )


def measure_step(client: Any, graph: Any) -> None:
    """One product, exact and rough."""
    print(f"{len(graph.partitions.halos)} partitions")
    with place(graph) as space:
        x = space.map(blocks.uniform, space.index, n_columns=STEP_COLUMNS, seed=0)
        space.result(space.product(space.degree))
        for name, rough in (("exact", False), ("rough", True)):
            with reported(client, f"One {name} step of {STEP_COLUMNS} columns"):
                space.result(space.product(x, rough=rough))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("--nodes", type=int, default=1_000_000)
    parser.add_argument("--columns", type=int, default=256)
    parser.add_argument("--clusters", type=int, help="by default the Clusterer finds every level")
    parser.add_argument("--workers", type=int, default=4)
    parser.add_argument("--limit", type=float, default=1.0, help="each worker's memory, in GB")
    parser.add_argument(
        "--methods", nargs="*", choices=["clusterer", "imputer"], default=["clusterer", "imputer"]
    )
    options = parser.parse_args()
    inputs = RESULTS / f"parquet_{options.nodes}_{options.columns}"
    if not (inputs / "labels.npy").exists():
        apart(save_planted, inputs, options.nodes, options.columns)
    labels = np.load(inputs / "labels.npy")
    with TemporaryDirectory() as outputs, local_client(options.workers, 1, options.limit * 1e9) as client:
        started = set(client.nthreads())
        with reported(client, "Reading"):
            graph = read_partitioned(inputs / "edges", inputs / "nodes", client=client)
        size = 32 * graph.n_edges + 4 * graph.n_nodes * graph.n_columns
        print(f"{graph!r} takes {size / 1e9:.2f} GB, and a worker may use {options.limit:.2f} GB")
        measure_step(client, graph)
        if "clusterer" in options.methods:
            with reported(client, "Clustering and writing"):
                assigned = gf.Clusterer(n_clusters=options.clusters or "auto").fit(graph).assign()
                write_partitioned(graph.assignments(assigned), Path(outputs) / "clusters")
            del assigned
            found = parquet.read_table(Path(outputs) / "clusters", columns=["cluster"])["cluster"]
            print(f"NMI {100 * gf.metrics.clustering_scores(labels, found.to_numpy())['NMI']:.1f}")
        if "imputer" in options.methods:
            with reported(client, "Filling and writing"):
                write_partitioned(gf.Imputer(complete=True).fit_transform(graph), Path(outputs) / "filled")
        print(f"Workers restarted: {len(started - set(client.nthreads()))}")


if __name__ == "__main__":
    main()
