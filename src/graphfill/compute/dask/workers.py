"""The workers of a Dask cluster, and the partition that lives on each."""

import logging
import math
import warnings
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from functools import partial
from importlib import import_module
from importlib.util import find_spec
from operator import getitem
from pathlib import Path
from time import monotonic
from typing import Any
from uuid import uuid4

import dask
from distributed import Client, Future, KilledWorker, LocalCluster

from graphfill.errors import InputError
from graphfill.utils.memory import available_memory

PARTITIONS_PER_MEMORY = 6
"""A task holds a few arrays of its partition, so a partition may take this fraction of a worker's memory."""
UNSTATED_WORKER_MEMORY = 16e9
SECONDS_TO_CONNECT = 15
SECONDS_FOR_A_WORKER = 60
SECONDS_BETWEEN_SURVEYS = 1
LOCAL_CLUSTER_SETTINGS = {
    "scheduler.work-stealing": False,  # Stealing a task would drag its partition to another worker.
    # Dask has the C library return all but the smallest freed arrays to the system at once. Each block of
    # rows would then pay for its temporaries' pages anew.
    "nanny.pre-spawn-environ.MALLOC_MMAP_THRESHOLD_": 2**22,
    "nanny.pre-spawn-environ.MALLOC_TRIM_THRESHOLD_": 2**25,
    # These only feed a dashboard, and keep idle processes busy.
    "worker.profile.enabled": False,
    "admin.tick.interval": "1s",
    "admin.system-monitor.interval": "10s",
}


class Workers:
    """Run each partition's tasks on the worker that holds its data.

    Nothing is scattered: all data comes from tasks, which Dask reruns if the worker that held it is lost.
    `memory` is the bytes that the smallest worker may use.
    """

    def __init__(self, client: Client) -> None:
        if not isinstance(client, Client):
            raise InputError(f"`client` must be a dask.distributed.Client, not {type(client).__name__}.")
        self.client = client
        self.memory = math.inf
        self._surveyed_at = -math.inf
        self._homes: list[str] = []
        _require_graphfill("The Dask scheduler", client.run_on_scheduler(_version_probe()))
        self.survey()

    @property
    def count(self) -> int:
        return len(self._homes)

    def survey(self) -> None:
        """Give partitions to the workers that have joined, and take them from those that have left."""
        alive = self.client.nthreads() or self._await_worker()
        self._surveyed_at = monotonic()
        newcomers = sorted(set(alive) - set(self._homes))
        if newcomers:
            self._inspect_workers()
        homes = []
        for home in self._homes:
            if home in alive:
                homes.append(home)
            elif newcomers:
                # A newcomer takes a lost worker's place, so that the other partitions stay where they are.
                homes.append(newcomers.pop())
        self._homes = homes + newcomers

    def _inspect_workers(self) -> None:
        """Check each worker's version of graphfill, and note the memory of the smallest."""
        version = _version_probe()

        def describe(dask_worker: Any) -> dict[str, Any]:
            return {"version": version(), "memory": dask_worker.memory_manager.memory_limit}

        # A worker that has left again by now gives an error in place of an answer.
        answers = self.client.run(describe, on_error="ignore")
        for address, answer in answers.items():
            _require_graphfill(f"The Dask worker {address}", answer["version"])
        limits = [answer["memory"] or UNSTATED_WORKER_MEMORY for answer in answers.values()]
        self.memory = min(limits, default=UNSTATED_WORKER_MEMORY)

    def _await_worker(self) -> dict[str, int]:
        """An adaptive cluster starts its first worker only when a task is waiting."""
        waiting = self.client.submit(int, pure=False)
        try:
            self.client.wait_for_workers(1, timeout=SECONDS_FOR_A_WORKER)
        except TimeoutError:
            raise InputError(
                f"The Dask cluster has started no worker in {SECONDS_FOR_A_WORKER} seconds. "
                "Start some with `dask worker ADDRESS`, or wait for them with `client.wait_for_workers(1)`."
            ) from None
        finally:
            self._placeholder = waiting  # Its result keeps that worker from being retired at once.
        return self.client.nthreads() or self._await_worker()

    @property
    def task_bytes(self) -> float:
        """The most data that one task should start from."""
        return self.memory / PARTITIONS_PER_MEMORY

    def partition_count(self, n_bytes: float) -> int:
        """As few as memory allows, with the same number on each worker, since every cut adds traffic."""
        return self.count * max(1, math.ceil(n_bytes / (self.count * self.task_bytes)))

    def require_shared(self, path: Path) -> None:
        """Refuse a path that some worker does not see."""
        for address, seen in self.client.run(Path.exists, path).items():
            if not seen:
                raise InputError(
                    f"The worker {address} does not see {path}. Use a file system that all share."
                )

    def submit(self, part: int, function: Callable[..., Any], *arguments: Any) -> Future:
        """Start a task at the home of partition number `part`, or anywhere if that worker is gone."""
        named = function.func if isinstance(function, partial) else function
        name = getattr(named, "__name__", "task")
        with warnings.catch_warnings():
            warnings.filterwarnings("ignore", "Sending large graph")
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

    def total(self, function: Callable[..., Any], *columns: Sequence[Any]) -> Any:
        """The sum of what `gather` gives."""
        return sum(self.gather(function, *columns))

    def fetch(self, futures: list[Future]) -> list[Any]:
        """Bring results to the driver."""
        with self._waiting():
            return self.client.gather(futures)

    def exchange(self, parcels: Sequence[Future], count: int) -> list[list[Future]]:
        """Each parcel is a list with an item for each of `count` receivers; give every receiver's items."""
        return [self.map(getitem, parcels, [receiver] * len(parcels)) for receiver in range(count)]

    def finish(self, futures: list[Future]) -> None:
        """Wait for tasks and raise their error, if any."""
        with self._waiting():
            for future in futures:
                error = future.exception()
                if error is not None:
                    raise error

    @contextmanager
    def _waiting(self) -> Iterator[None]:
        """Explain a task that kills its workers. Afterwards, look for workers that have come or gone."""
        try:
            yield
        except KilledWorker as error:
            raise InputError(
                "One step killed several workers in a row, most likely because they ran out of memory. "
                "Give each more (--memory-limit of `dask worker`), or add workers."
            ) from error
        if monotonic() - self._surveyed_at > SECONDS_BETWEEN_SURVEYS:
            self.survey()


def _version_probe() -> Callable[[], Any]:
    """A function that is pickled by value, so that it runs where graphfill is missing."""
    return lambda: find_spec("graphfill") and import_module("graphfill").__version__


def _require_graphfill(process: str, version: str | None) -> None:
    ours = _version_probe()()
    if version != ours:
        found = f"has graphfill {version}" if version else "cannot import graphfill"
        raise InputError(f"{process} {found}. Install graphfill {ours} on the scheduler and on every worker.")


@contextmanager
def local_client(n_workers: int, threads: int = 1, memory_limit: float | None = None) -> Iterator[Client]:
    """A cluster of worker processes on this machine, which listens on loopback only and has no dashboard."""
    with dask.config.set({f"distributed.{name}": value for name, value in LOCAL_CLUSTER_SETTINGS.items()}):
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
