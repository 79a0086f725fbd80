"""The workers of a Dask cluster, and the partition that lives on each."""

import logging
import math
from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from functools import partial
from operator import getitem
from pathlib import Path
from typing import Any
from uuid import uuid4

import dask
from distributed import Client, Future, KilledWorker, LocalCluster

from graphfill.errors import InputError
from graphfill.utils.memory import available_memory

PARTITIONS_PER_MEMORY = 6
"""A task holds a few arrays of its partition, so a partition may take this fraction of a worker's memory."""
UNSTATED_MEMORY = 16e9
SECONDS_TO_CONNECT, SECONDS_FOR_A_WORKER = 15, 60


class Workers:
    """Run each partition's tasks on the worker that holds its data.

    Nothing is scattered: all data comes from tasks, which Dask reruns if the worker that held it is lost.
    """

    def __init__(self, client: Client) -> None:
        if not isinstance(client, Client):
            raise InputError(f"`client` must be a dask.distributed.Client, not {type(client).__name__}.")
        try:
            client.wait_for_workers(1, timeout=SECONDS_FOR_A_WORKER)
        except TimeoutError:
            raise InputError(
                "The Dask cluster has no workers. Start some with `dask worker ADDRESS`."
            ) from None
        self.client = client
        limits = client.run(lambda dask_worker: dask_worker.memory_manager.memory_limit or UNSTATED_MEMORY)
        self.memory = min(limits.values())
        self.count = len(limits)
        self._homes = sorted(limits)

    def partition_count(self, n_bytes: float) -> int:
        """As few as memory allows, with the same number on each worker, since every cut adds traffic."""
        return self.count * max(1, math.ceil(n_bytes * PARTITIONS_PER_MEMORY / (self.count * self.memory)))

    def require_shared(self, path: Path) -> None:
        """Refuse a path that some worker does not see."""
        for address, seen in self.client.run(Path.exists, path).items():
            if not seen:
                raise InputError(
                    f"The worker {address} does not see {path}. Use a file system that all share."
                )

    def submit(self, part: int, function: Callable[..., Any], *arguments: Any) -> Future:
        """Start a task at the home of partition number `part`, or anywhere if that worker is gone."""
        name = getattr(function.func if isinstance(function, partial) else function, "__name__", "task")
        return self.client.submit(
            function,
            *arguments,
            key=f"{name.strip('_<>')}-{uuid4().hex}",
            workers=[self._homes[part % self.count]],
            allow_other_workers=True,
        )

    def map(self, function: Callable[..., Any], *columns: Sequence[Any]) -> list[Future]:
        """One task per partition, on that partition's item of each column."""
        return [self.submit(part, function, *items) for part, items in enumerate(zip(*columns, strict=True))]

    def gather(self, function: Callable[..., Any], *columns: Sequence[Any]) -> list[Any]:
        """Like `map`, for small results that the driver needs."""
        return self.fetch(self.map(function, *columns))

    def fetch(self, futures: list[Future]) -> list[Any]:
        """Bring results to the driver."""
        _wait(futures)
        return self.client.gather(futures)

    def exchange(self, parcels: Sequence[Future], count: int) -> list[list[Future]]:
        """Each parcel is a list with an item for each of `count` receivers; give every receiver's items."""
        return [self.map(getitem, parcels, [receiver] * len(parcels)) for receiver in range(count)]

    def finish(self, futures: list[Future]) -> None:
        """Wait for tasks and raise their error, if any. Partitions of a lost worker then get a new home."""
        _wait(futures)
        alive = self.client.nthreads()
        for slot, home in enumerate(self._homes):
            if alive and home not in alive:
                self._homes[slot] = min(alive, key=Counter(self._homes).__getitem__)


def _wait(futures: list[Future]) -> None:
    for future in futures:
        error = future.exception()
        if isinstance(error, KilledWorker):
            raise InputError(
                "One step killed several workers in a row, most likely because they ran out of memory. "
                "Give each more (--memory-limit of `dask worker`), or add workers."
            ) from error
        if error is not None:
            raise error


@contextmanager
def local_client(n_workers: int, threads: int = 1, memory_limit: float | None = None) -> Iterator[Client]:
    """A cluster of worker processes on this machine, which listens on loopback only and has no dashboard."""
    # Stealing a task would drag its partition to another worker.
    with dask.config.set(
        {"distributed.scheduler.work-stealing": False, "distributed.worker.profile.enabled": False}
    ):
        cluster = LocalCluster(
            n_workers=n_workers,
            threads_per_worker=threads,
            memory_limit=int(memory_limit or available_memory() / n_workers),
            host="127.0.0.1",
            dashboard_address=None,
            scheduler_kwargs={"dashboard": False, "dashboard_address": "127.0.0.1:0"},
            silence_logs=logging.CRITICAL,
        )
    with cluster, Client(cluster) as client:
        yield client


def remote_client(address: str) -> Client:
    """A client of the scheduler at `address`."""
    try:
        return Client(address, timeout=SECONDS_TO_CONNECT)
    except (OSError, ValueError) as error:
        raise InputError(f"Cannot reach a Dask scheduler at {address!r} (--scheduler): {error}") from None
