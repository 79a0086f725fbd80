"""Share work among threads so that the result does not depend on how many there are."""

import sys
import threading
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from contextvars import copy_context
from functools import lru_cache
from numbers import Integral
from typing import Any

from joblib import cpu_count
from threadpoolctl import ThreadpoolController

from graphfill.errors import InputError

Spread = Callable[[Callable[[Any], Any], Sequence[Any]], Iterator[Any]]
"""Like the built-in `map`: results come in the order of the items."""


def thread_count(n_jobs: int | None) -> int:
    """For None, the processors that this process or its container may use; negative numbers count back."""
    if n_jobs is None:
        return cpu_count()
    if not isinstance(n_jobs, Integral) or n_jobs == 0:
        raise InputError(f"n_jobs (--jobs) must be a whole number other than zero, not {n_jobs!r}.")
    return n_jobs if n_jobs > 0 else max(1, cpu_count() + 1 + n_jobs)


@contextmanager
def threads(count: int) -> Iterator[Spread]:
    """Give a `map` that runs on `count` threads. On an error or Ctrl-C, work not yet begun is dropped."""
    libraries = _threaded_libraries(len(sys.modules))
    local = threading.local()

    def enter_thread() -> None:
        local.in_pool = True
        libraries.select(user_api="openmp").limit(limits=1)  # OpenMP's limit is per thread.

    def spread(function: Callable[[Any], Any], items: Sequence[Any]) -> Iterator[Any]:
        if count == 1 or len(items) < 2 or hasattr(local, "in_pool"):
            return map(function, items)
        context = copy_context()  # It holds np.errstate.
        return pool.map(lambda item: context.copy().run(function, item), items)

    pool = ThreadPoolExecutor(count, initializer=enter_thread)
    # BLAS gets one thread, because its rounding depends on how many it has.
    with libraries.limit(limits=1):
        try:
            yield spread
        finally:
            pool.shutdown(wait=False, cancel_futures=True)


@lru_cache(maxsize=1)
def _threaded_libraries(n_modules: int) -> ThreadpoolController:
    """The loaded BLAS and OpenMP libraries. The search takes milliseconds, and only an import adds one."""
    return ThreadpoolController()
