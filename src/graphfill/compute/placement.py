"""Choose a back end and put a graph on it."""

from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from typing import Any

from threadpoolctl import threadpool_limits

from graphfill.compute.cpu import CpuWorkspace, thread_count
from graphfill.compute.workspace import Placeable, Workspace
from graphfill.errors import InputError


@contextmanager
def place(
    graph: Placeable, *, device: str = "cpu", n_jobs: int | None = None, client: Any = None
) -> Iterator[Workspace]:
    """Give a workspace that holds `graph`, and release it afterwards."""
    if device != "cpu" or client is not None:
        raise InputError("Only the CPU back end exists.")
    # BLAS gets one thread, because its rounding depends on how many it has.
    with threadpool_limits(1), ThreadPoolExecutor(thread_count(n_jobs)) as pool:
        yield CpuWorkspace(graph, pool)
