"""Tall arrays on a Dask cluster. Row-wise steps are deferred, so that a chain of them runs as one task."""

import pickle
import weakref
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field
from functools import cached_property, partial
from typing import Any

import cloudpickle
import dask.array
from distributed import Future

from graphfill.compute.dask.workers import Workers
from graphfill.matrices import Matrix

MOST_DEFERRED = 32
"""A deferred step keeps its inputs in memory."""

SHARED_BYTES = 2**18
"""A pickled function that is larger passes through the scheduler once, not once for each partition."""

Expression = list[Any]
"""For a pickled function and each of its arguments: an `Expression`, or None for the task's next argument."""


@dataclass(eq=False)
class _Step:
    """The first of `inputs` is the pickled function. `futures` is empty until the step is submitted."""

    inputs: "list[_Step | Sequence[Any]]" = field(default_factory=list)
    futures: list[Future] = field(default_factory=list)
    n_readers: int = 0


class Shards:
    """A tall array, as one future per partition."""

    def __init__(self, plan: "Plan", step: _Step) -> None:
        self._plan, self._step = plan, step

    @property
    def futures(self) -> list[Future]:
        if not self._step.futures:
            self._plan.submit()
        return self._step.futures

    @cached_property
    def empty(self) -> Matrix:
        """No rows of the array, but its kind, width and precision."""
        return self._plan.workers.gather(lambda x: x[:0].copy(), self.futures[:1])[0]

    @property
    def shape(self) -> tuple[int, ...]:
        return (sum(self._plan.sizes), *self.empty.shape[1:])

    def to_dask(self) -> dask.array.Array:
        """A Dask array that keeps the shards alive on the workers."""
        return dask.array.concatenate(
            [
                dask.array.from_delayed(future, (n_rows, *self.shape[1:]), meta=self.empty)
                for future, n_rows in zip(self.futures, self._plan.sizes, strict=True)
            ]
        )


class Plan:
    """The steps that are not yet submitted. `sizes` are the partitions' numbers of rows."""

    def __init__(self, workers: Workers, sizes: list[int]) -> None:
        self.workers, self.sizes = workers, sizes
        self._deferred: list[tuple[weakref.ref[Shards], _Step]] = []

    def held(self, futures: list[Future]) -> Shards:
        return Shards(self, _Step(futures=futures))

    def defer(self, function: Callable[..., Any], *columns: Shards | Sequence[Any]) -> Shards:
        """Like `Workers.map`. The function is pickled now, so later changes to its arrays do not reach it."""
        if len(self._deferred) >= MOST_DEFERRED:
            self.submit()
        pickled: Any = cloudpickle.dumps(function)
        if len(pickled) > SHARED_BYTES:
            pickled = self.workers.submit(0, bytes, pickled)
        step = _Step(
            [[pickled] * len(self.sizes), *(x._step if isinstance(x, Shards) else x for x in columns)]
        )
        for source in step.inputs:
            if isinstance(source, _Step):
                source.n_readers += 1
        shards = Shards(self, step)
        self._deferred.append((weakref.ref(shards), step))
        return shards

    def submit(self) -> None:
        """A result that its caller has dropped, and that one step reads, is made in that step's task."""
        deferred, self._deferred = self._deferred, []
        for shards, step in deferred:
            if shards() is not None or step.n_readers > 1:
                columns: list[Sequence[Any]] = []
                step.futures = self.workers.map(partial(_step, _fused(step, columns)), *columns)
                step.inputs = []


def _fused(source: _Step | Sequence[Any], columns: list[Sequence[Any]]) -> Expression | None:
    """The expression for a step. The columns that it reads are appended to `columns`."""
    if isinstance(source, _Step) and not source.futures:
        return [_fused(x, columns) for x in source.inputs]
    columns.append(source.futures if isinstance(source, _Step) else source)
    return None


def _step(expression: Expression | None, *arguments: Any) -> Any:
    return _evaluate(expression, iter(arguments))


def _evaluate(expression: Expression | None, arguments: Iterator[Any]) -> Any:
    if expression is None:
        return next(arguments)
    function, *inputs = [_evaluate(x, arguments) for x in expression]
    return pickle.loads(function)(*inputs)
