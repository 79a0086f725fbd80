"""The two sets of nodes for which features are built: the held-out examples, and all nodes of a graph.

`features.py` is written once against `Nodes`, so that a model is fitted to what it later sees.
"""

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable, Iterator
from typing import Any, Literal

import numpy as np
from scipy import sparse

from graphfill.compute import Block, Tall, Workspace, blocks
from graphfill.imputation.blocks.check.holdout import N_FOLDS, HoldOut, Sample, random_folds

FOLD_CELLS = 2**19
"""Folds are spread side by side up to this size, which saves a cluster most of its tasks."""

Operator = Callable[[Tall], Iterable[Tall]]
"""A linear map along the edges that treats each column on its own, and gives one or more results."""

Reach = Literal["others", "own column", "own row"]
"""What an operator could bring back to a node: nothing of its own, the cell to fill, or its other cells."""


class Nodes(ABC):
    """Some nodes of `space`. Their arrays have a row for each, and are passed back to `map`."""

    space: Workspace
    degree: Any

    @abstractmethod
    def map(self, function: Callable[..., Block], *arrays: Any, **small: Any) -> Any:
        """As `Workspace.map`."""

    @abstractmethod
    def map_on_host(self, function: Callable[..., Block], *arrays: Any, **small: Any) -> Any:
        """As `Workspace.map_on_host`."""

    @abstractmethod
    def structure(self, x: Tall) -> Any:
        """These nodes' rows of something that depends on no value of their own type."""

    @abstractmethod
    def received(
        self, operator: Operator, values: Tall, reach: Reach, masks: Tall | None = None
    ) -> Iterable[Any]:
        """These nodes' rows of each of the operator's results, to which their own values add nothing.

        Give `masks`, which broadcast to `values`, if the operator averages over much of the graph.
        """


class AllNodes(Nodes):
    """Every node. `applies` (n_nodes, 1) marks those to fill; `partial`, that some are partly known."""

    def __init__(self, space: Workspace, applies: Tall, partial: bool) -> None:
        self.space, self.degree = space, space.degree
        self._folds = space.map(_gap_folds, space.known, space.index, applies) if partial else None

    def map(self, function: Callable[..., Block], *arrays: Any, **small: Any) -> Any:
        return self.space.map(function, *arrays, **small)

    def map_on_host(self, function: Callable[..., Block], *arrays: Any, **small: Any) -> Any:
        return self.space.map_on_host(function, *arrays, **small)

    def structure(self, x: Tall) -> Any:
        return x

    def received(
        self, operator: Operator, values: Tall, reach: Reach, masks: Tall | None = None
    ) -> Iterable[Any]:
        if reach != "own row" or self._folds is None:
            return operator(values)
        results: list[Tall] = []
        for batch in _batches(values, self.space, list(range(N_FOLDS))):
            for number, state in enumerate(operator(self.map(_without, values, self._folds, hidden=batch))):
                results += [values] * (number == len(results))
                results[number] = self.map(_keep_own, results[number], state, self._folds, hidden=batch)
        return results


class HeldOut(Nodes):
    """Some examples, by default all.

    Those marked as `cut` see no known value, and those marked as `isolated` no edge either, so that they
    stand for the gaps that are out of reach.
    """

    def __init__(self, space: Workspace, holdout: HoldOut, cut: np.ndarray, isolated: np.ndarray) -> None:
        self.space, self._holdout, self.cut, self._isolated = space, holdout, cut, isolated
        self.degree = holdout.examples.degree * ~isolated[:, None]

    def only(self, chosen: np.ndarray) -> "HeldOut":
        """The examples at these positions."""
        examples = Sample(*(x[chosen] for x in self._holdout.examples))
        holdout = self._holdout._replace(examples=examples, example_folds=self._holdout.example_folds[chosen])
        return HeldOut(self.space, holdout, self.cut[chosen], self._isolated[chosen])

    def map(self, function: Callable[..., Block], *arrays: Any, **small: Any) -> Any:
        return function(*arrays, **small)

    map_on_host = map

    def structure(self, x: Tall) -> Any:
        return kept_rows(self.space.take(x, self._holdout.examples.rows), ~self._isolated[:, None])

    def received(
        self, operator: Operator, values: Tall, reach: Reach, masks: Tall | None = None
    ) -> Iterable[Any]:
        space, rows, folds = self.space, self._holdout.examples.rows, self._holdout.example_folds
        if reach == "others" and not self._holdout.clumped:
            return [kept_rows(space.take(x, rows), ~self.cut[:, None]) for x in operator(values)]
        shifts = None if masks is None else self._shifts(values, masks)
        pieces, order = [], []
        for batch in _batches(values, space, np.unique(folds).tolist()):
            if shifts is None:
                source = space.map_on_host(_without, values, self._holdout.folds, hidden=batch)
            else:
                source = space.map(_without, values, self._holdout.folds, masks, hidden=batch, shifts=shifts)
            order.append(members := np.flatnonzero(np.isin(folds, batch)))
            places = np.searchsorted(batch, folds[members])
            pieces.append(
                [_own_run(space.take(x, rows[members]), places, len(batch)) for x in operator(source)]
            )
        back = np.argsort(np.concatenate(order))
        return [kept_rows(_stacked(x)[back], ~self.cut[:, None]) for x in zip(*pieces, strict=True)]

    def _shifts(self, values: Tall, masks: Tall) -> np.ndarray:
        """For each fold, what undoes the shift of the overall mean that hiding it causes.

        A very long walk sees just that mean, which is low when the hidden values are high, and leaks them.
        """
        sums, counts = self.space.total(_fold_totals, values, masks, self._holdout.folds, self.space.degree)
        total, count = sums.sum(axis=0), counts.sum(axis=0)
        shifts = total / np.maximum(count, 1e-9) - (total - sums) / np.maximum(count - counts, 1e-9)
        return shifts[1:].astype(np.float32)


def _batches(values: Tall, space: Workspace, folds: list[int]) -> Iterator[list[int]]:
    size = 1
    if space.n_nodes < FOLD_CELLS and not sparse.issparse(row := space.take(values, np.zeros(1, int))):
        size = max(1, FOLD_CELLS // (space.n_nodes * row.shape[1]))
    return (folds[start : start + size] for start in range(0, len(folds), size))


def _gap_folds(known: Block, index: Block, applies: Block) -> Block:
    xp = blocks.namespace(known)
    return xp.where(xp.all(known, axis=1, keepdims=True) | (applies == 0), -1.0, random_folds(index, seed=0))


def _without(
    values: Block, folds: Block, masks: Block = None, *, hidden: list[int], shifts: Any = None
) -> Block:
    """A copy of `values` for each hidden fold, side by side."""
    copies = [
        kept_rows(values if shifts is None else values + masks * shifts[fold], blocks.floats(folds != fold))
        for fold in hidden
    ]
    return copies[0] if len(copies) == 1 else blocks.side_by_side(*copies)


def _keep_own(result: Block, state: Block, folds: Block, *, hidden: list[int]) -> Block:
    width = result.shape[1]
    for place, fold in enumerate(hidden):
        own = folds == fold if fold else folds <= 0
        result = blocks.namespace(result).where(own, state[:, place * width : (place + 1) * width], result)
    return result


def _own_run(rows: Any, places: np.ndarray, n_runs: int) -> Any:
    """Of each row, the run of columns for which its own fold was hidden."""
    return rows if n_runs == 1 else rows.reshape(len(rows), n_runs, -1)[np.arange(len(rows)), places]


def _fold_totals(values: Block, masks: Block, folds: Block, degree: Block) -> Block:
    """Each node counts as much as it does on a very long walk. The first row is for the nodes of no fold."""
    xp = blocks.namespace(values)
    weights = blocks.one_hot(folds[:, 0] + 1, N_FOLDS + 1) * (degree + 1) ** 0.5
    sums = blocks.cross(weights, values)
    return xp.stack([sums, xp.broadcast_to(blocks.cross(weights, masks), sums.shape)])


def _stacked(pieces: Any) -> Any:
    return sparse.vstack(pieces, format="csr") if sparse.issparse(pieces[0]) else np.concatenate(pieces)


def kept_rows(block: Block, factors: Block) -> Block:
    """Zero the rows whose factor, of shape (n_rows, 1), is zero and not one."""
    if not sparse.issparse(block):
        return block * factors
    counts = np.diff(block.indptr)
    kept = np.repeat(factors[:, 0] != 0, counts)
    indptr = np.append(0, np.cumsum(counts * (factors[:, 0] != 0))).astype(block.indptr.dtype)
    return sparse.csr_array((block.data[kept], block.indices[kept], indptr), block.shape)
