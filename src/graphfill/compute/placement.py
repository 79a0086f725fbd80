"""Choose a back end and put a graph on it."""

import re
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import numpy as np

from graphfill.compute.cpu.workspace import CpuWorkspace
from graphfill.compute.placeable import Placeable
from graphfill.compute.threads import Spread, thread_count, threads
from graphfill.compute.workspace import Workspace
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
    check_placement(graph, device=device, client=client)
    device = str(device)
    with threads(thread_count(n_jobs)) as spread:
        if _is_on_cluster(graph, client):
            yield _on_dask(graph, spread, client, columns)
        elif device == "cpu":
            yield _on_processors(graph, spread, columns)
        else:
            with _on_card(graph, spread, device, columns) as space:
                yield space


def check_placement(graph: Any, *, device: str, client: Any) -> None:
    """Refuse a device that is none, or that cannot go with a cluster."""
    device = str(device)
    if not re.fullmatch(r"cpu|cuda(:\d+)?", device):
        raise InputError(f"The device (--device) must be cpu, cuda or cuda:N, not {device!r}.")
    if _is_on_cluster(graph, client) and device != "cpu":
        raise InputError(
            "A Dask cluster works on its processors. Choose either --device cuda or --scheduler."
        )


def _is_on_cluster(graph: Any, client: Any) -> bool:
    return client is not None or hasattr(graph, "partitions")


def _on_processors(graph: Placeable, spread: Spread, columns: int) -> Workspace:
    n_nodes = len(graph.known)
    remedy = "Use a machine with more, or several machines (--scheduler)."
    require_memory(4 * columns * n_nodes, f"Beside the graph itself, a fit to {n_nodes:,} nodes", remedy)
    return CpuWorkspace.of_graph(graph, spread)


@contextmanager
def _on_card(graph: Placeable, spread: Spread, name: str, columns: int) -> Iterator[Workspace]:
    require_extra("neural", "torch", f"The device {name!r}")
    import torch

    from graphfill.compute.cuda.workspace import CudaWorkspace, open_device

    card, free = open_device(name)
    values = graph.attributes
    if isinstance(values, np.ndarray):
        attribute_bytes = values.nbytes
    else:
        attribute_bytes = (16 + values.dtype.itemsize) * values.nnz  # With a row and a column for each.
    graph_bytes = attribute_bytes + graph.known.nbytes + 8 * graph.adjacency.nnz
    remedy = "Use --device cpu, or a larger card."
    require_memory(graph_bytes + 4 * columns * len(graph.known), f"On {name}, this fit", remedy, free)
    try:
        yield CudaWorkspace.of_graph(graph, spread, device=card)
    except torch.cuda.OutOfMemoryError as error:
        raise MemoryError(f"The device {name!r} is full. {remedy}") from error


def _on_dask(graph: Any, spread: Spread, client: Any, columns: int) -> Workspace:
    require_extra("distributed", "distributed", "A Dask client")
    from graphfill.compute.dask.partitions import Partitions
    from graphfill.compute.dask.workers import Workers
    from graphfill.compute.dask.workspace import DaskWorkspace

    is_in_memory = not hasattr(graph, "partitions")
    if is_in_memory:
        partitions = Partitions.send(graph, Workers(client))
        n_columns = graph.attributes.shape[1]
    elif client is None or client is graph.partitions.workers.client:
        partitions = graph.partitions.for_all_workers()
        n_columns = graph.n_columns
    else:
        raise InputError("This graph was read by another Dask client. Pass that one as `client`, or none.")
    # Workers put the partitions that they are not working on to disk.
    needed = 4 * columns * np.diff(partitions.bounds).max()
    require_memory(
        needed, "On a worker, one partition of this fit", "Add workers.", partitions.workers.memory
    )
    return DaskWorkspace(
        partitions, spread, n_columns=n_columns, working_columns=columns, gather_results=is_in_memory
    )
