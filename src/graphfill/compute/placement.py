"""Choose a back end and put a graph on it."""

import re
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import numpy as np

from graphfill.compute.cpu.workspace import CpuWorkspace
from graphfill.compute.threads import Spread, thread_count, threads
from graphfill.compute.workspace import Placeable, Workspace
from graphfill.errors import InputError, require_extra
from graphfill.utils.memory import require_memory


@contextmanager
def place(
    graph: Any, *, device: str = "cpu", n_jobs: int | None = None, client: Any = None, columns: int = 0
) -> Iterator[Workspace]:
    """Give a workspace that holds `graph`, and release it afterwards.

    Parameters
    ----------
    graph : Graph or PartitionedGraph
    device : "cpu", "cuda" or "cuda:N"
    n_jobs : int, optional
        Threads in this process; by default one per processor.
    client : dask.distributed.Client, optional
        A partitioned graph needs none: it stays on the cluster that read it.
    columns : int
        The most float32 columns per node that the caller holds at once. A job that cannot fit is refused.
    """
    if not re.fullmatch(r"cpu|cuda(:\d+)?", str(device)):
        raise InputError(f"The device (--device) must be cpu, cuda or cuda:N, not {device!r}.")
    on_cluster = client is not None or hasattr(graph, "partitions")
    if on_cluster and str(device) != "cpu":
        raise InputError(
            "A Dask cluster works on its processors. Choose either --device cuda or --scheduler."
        )
    with threads(thread_count(n_jobs)) as spread:
        if on_cluster:
            yield _on_cluster(graph, spread, client, 4 * columns)
        elif str(device) == "cpu":
            yield _on_processors(graph, spread, 4 * columns)
        else:
            yield from _on_device(graph, spread, str(device), 4 * columns)


def _on_processors(graph: Placeable, spread: Spread, node_bytes: int) -> Workspace:
    n_nodes = len(graph.known)
    remedy = "Use a machine with more, or several machines (--scheduler)."
    require_memory(node_bytes * n_nodes, f"Beside the graph itself, a fit to {n_nodes:,} nodes", remedy)
    return CpuWorkspace(graph, spread)


def _on_device(graph: Placeable, spread: Spread, name: str, node_bytes: int) -> Iterator[Workspace]:
    require_extra("neural", "torch", f"The device {name!r}")
    import torch

    from graphfill.compute.cuda.workspace import DeviceWorkspace, open_device

    card, free = open_device(name)
    values = graph.attributes
    value_bytes = (
        values.nbytes if isinstance(values, np.ndarray) else (16 + values.dtype.itemsize) * values.nnz
    )
    needed = node_bytes * len(graph.known) + 8 * graph.adjacency.nnz + value_bytes + graph.known.nbytes
    remedy = "Use --device cpu, or a larger card."
    require_memory(needed, f"On {name}, this fit", remedy, free)
    try:
        yield DeviceWorkspace(graph, spread, card)
    except torch.cuda.OutOfMemoryError as error:
        raise MemoryError(f"The device {name!r} is full. {remedy}") from error


def _on_cluster(graph: Any, spread: Spread, client: Any, node_bytes: int) -> Workspace:
    require_extra("distributed", "distributed", "A Dask client")
    from graphfill.compute.dask.partitions import Partitions
    from graphfill.compute.dask.workers import Workers
    from graphfill.compute.dask.workspace import ClusterWorkspace

    gathered = not hasattr(graph, "partitions")
    partitions = Partitions.send(graph, Workers(client)) if gathered else graph.partitions.for_all_workers()
    if client is not None and client is not partitions.workers.client:
        raise InputError("This graph was read by another Dask client. Pass that one as `client`, or none.")
    # Workers put the partitions that they are not working on to disk.
    needed = node_bytes * np.diff(partitions.bounds).max()
    require_memory(
        needed, "On a worker, one partition of this fit", "Add workers.", partitions.workers.memory
    )
    return ClusterWorkspace(partitions, spread, gathered)
