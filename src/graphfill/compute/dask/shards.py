"""Tall arrays on a Dask cluster. Row-wise steps are deferred, so that a chain of them runs as one task."""

import pickle
import weakref
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from functools import cached_property, partial
from typing import Any, NamedTuple

import cloudpickle
import dask.array
from distributed import Future

from graphfill.compute.dask.workers import Workers
from graphfill.matrices import Matrix

MOST_DEFERRED_STEPS = 32
"""A deferred step keeps its inputs in memory."""
LARGEST_REPEATED_FUNCTION = 2**18
"""A pickled function of more bytes passes through the scheduler once, not once for each partition."""


@dataclass(eq=False)
class _DeferredStep:
    """A function to call on each partition. Each input is another step, or a list with an item for each.

    `futures` is empty until the step is submitted. It then lets go of its function and inputs.
    """

    pickled_function: bytes | Future | None = None
    inputs: "list[_DeferredStep | Sequence[Any]]" = field(default_factory=list)
    futures: list[Future] = field(default_factory=list)
    n_readers: int = 0


class _FusedCall(NamedTuple):
    """What a task computes. Integers are positions among the task's arguments."""

    function: int
    inputs: "list[Any]"
    """Each is a position, or another `_FusedCall` whose result is needed."""


class Shards:
    """A tall array, as one future per partition."""

    def __init__(self, queue: "StepQueue", step: _DeferredStep) -> None:
        self._queue = queue
        self._step = step

    @property
    def futures(self) -> list[Future]:
        if not self._step.futures:
            self._queue.submit()
        return self._step.futures

    @cached_property
    def empty(self) -> Matrix:
        """No rows of the array, but its kind, width and precision."""
        return self._queue.workers.gather(lambda x: x[:0].copy(), self.futures[:1])[0]

    @property
    def shape(self) -> tuple[int, ...]:
        return (sum(self._queue.sizes), *self.empty.shape[1:])

    def to_dask(self) -> dask.array.Array:
        """A Dask array that keeps the shards alive on the workers."""
        chunks = [
            dask.array.from_delayed(future, (n_rows, *self.shape[1:]), meta=self.empty)
            for future, n_rows in zip(self.futures, self._queue.sizes, strict=True)
        ]
        return dask.array.concatenate(chunks)


class StepQueue:
    """The steps that are not yet submitted. `sizes` are the partitions' numbers of rows."""

    def __init__(self, workers: Workers, sizes: list[int]) -> None:
        self.workers = workers
        self.sizes = sizes
        self._deferred: list[tuple[weakref.ref[Shards], _DeferredStep]] = []

    def held(self, futures: list[Future]) -> Shards:
        """The array of tasks that have been submitted already."""
        return Shards(self, _DeferredStep(futures=futures))

    def defer(self, function: Callable[..., Any], *columns: Shards | Sequence[Any]) -> Shards:
        """Like `Workers.map`. The function is pickled now, so later changes to its arrays do not reach it."""
        if len(self._deferred) >= MOST_DEFERRED_STEPS:
            self.submit()
        pickled = cloudpickle.dumps(function)
        if len(pickled) > LARGEST_REPEATED_FUNCTION:
            pickled = self.workers.submit(0, bytes, pickled)

        step = _DeferredStep(pickled_function=pickled)
        for column in columns:
            if isinstance(column, Shards):
                column._step.n_readers += 1
                step.inputs.append(column._step)
            else:
                step.inputs.append(column)
        shards = Shards(self, step)
        self._deferred.append((weakref.ref(shards), step))
        return shards

    def submit(self) -> None:
        """A result that its caller has dropped, and that one step reads, is made in that step's task."""
        deferred = self._deferred
        self._deferred = []
        for reference, step in deferred:
            is_still_held = reference() is not None
            if is_still_held or step.n_readers > 1:
                columns: list[Sequence[Any]] = []
                call = self._fused(step, columns)
                step.futures = self.workers.map(partial(_run_fused, call), *columns)
                step.pickled_function = None
                step.inputs = []

    def _fused(self, step: _DeferredStep, columns: list[Sequence[Any]]) -> _FusedCall:
        """The call for a step and its unsubmitted inputs. Its arguments are appended to `columns`."""

        def position_of(column: Sequence[Any]) -> int:
            columns.append(column)
            return len(columns) - 1

        call = _FusedCall(function=position_of([step.pickled_function] * len(self.sizes)), inputs=[])
        for source in step.inputs:
            if not isinstance(source, _DeferredStep):
                call.inputs.append(position_of(source))
            elif source.futures:
                call.inputs.append(position_of(source.futures))
            else:
                call.inputs.append(self._fused(source, columns))
        return call


def _run_fused(call: _FusedCall, *arguments: Any) -> Any:
    function = pickle.loads(arguments[call.function])
    inputs = [arguments[x] if isinstance(x, int) else _run_fused(x, *arguments) for x in call.inputs]
    return function(*inputs)
