"""Averages of the known values that lazy random walks from a node reach, after 1, 2, 4, ... steps.

With degrees D and the adjacency A, a step is P = (D + I)^-1 (A + I). Level l sums P^(2^l) (D + I)^-1/2 x
over the values x, so that a value counts for less the more neighbours its node has. The same sum over the
mask is the *mass* that the walks find, and the two give the average.
"""

import operator
from collections.abc import Callable, Iterable, Iterator, Sequence
from typing import Any, NamedTuple

import numpy as np

from graphfill.compute import Block, Tall, Workspace, blocks

MOST_WALK_LEVELS = 5
ENOUGH_AVERAGED = 150
"""Walks stop doubling once most nodes average this many known values, or no longer find new ones."""
LEAST_WALK_GROWTH = 1.15
N_SIGN_PROBES = 7
AVERAGE_PRIOR = 0.1
"""An average is pulled to the column's mean as if that were this fraction of one more neighbour."""
FOLD_BATCH_CELLS = 2**19
"""Folds are walked side by side up to this size, which saves a cluster most of its tasks."""


class WalkReach(NamedTuple):
    """What one level finds of a mask. Arrays have a column per column of the mask.

    The level's sums over `divisor` are its averages. `before` and `after`, from 0 to 1, say how far the
    shorter walks, and these too, fail to find a known value.
    """

    divisor: Any
    before: Any
    after: Any


class LazyWalks:
    """The walks on one graph. If `rough`, a large graph may gather its neighbours in half precision."""

    def __init__(self, space: Workspace, rough: bool = False) -> None:
        self._space = space
        self._rough = rough
        self._step = space.map(lambda degree: 1 / (degree + 1), space.degree)
        self._typical_root = float(np.sqrt(1 + 2 * space.n_edges / space.n_nodes))

    def step(self, state: Tall) -> Tall:
        """Each node's mean over itself and its neighbours."""
        return self._space.product(state, self._step, [(self._step, state)], rough=self._rough)

    def sums(self, values: Tall, levels: Sequence[int]) -> Iterator[Tall]:
        """For each of the rising `levels`, the sums of `values` (n_nodes, any), zero in the gaps."""
        state = self._space.map(_damped, values, self._step, typical_root=self._typical_root)
        del values
        lengths = {2**level for level in levels}
        for length in range(1, max(lengths) + 1):
            state = self.step(state)
            if length in lengths:
                yield state

    def sums_without_folds(
        self, values: Tall, width: int, levels: Sequence[int], *, folds: Tall, numbers: Sequence[int]
    ) -> Iterator[tuple[list[int], Iterator[Tall]]]:
        """Batches of the fold `numbers`, each with `sums` that have `width` columns for each of its folds.

        In a fold's own columns, the values of its nodes are left out.
        """
        size = max(1, FOLD_BATCH_CELLS // (self._space.n_nodes * width))
        for start in range(0, len(numbers), size):
            batch = list(numbers[start : start + size])
            yield batch, self.sums(self._space.map(_without_folds, values, folds, batch=batch), levels)

    def levels_needed(self, known: Tall, rows: np.ndarray) -> int:
        """How many levels these rows need to reach the values that `known` (n_nodes, 1) marks.

        Random signs are averaged in place of values: their variance is one over the number averaged.
        """
        if not len(rows):
            return 1
        probes = self._space.map(_random_signs, known, self._space.index)
        previous = 0.0
        for count, state in enumerate(self.sums(probes, range(MOST_WALK_LEVELS)), start=1):
            sample = self._space.take(state, rows).astype(float)
            n_averaged = sample[:, 0] ** 2 / np.maximum(np.mean(sample[:, 1:] ** 2, axis=1), 1e-60)
            typical = float(np.exp(np.log1p(n_averaged).mean()))
            has_enough = np.mean(n_averaged > ENOUGH_AVERAGED) > 0.75
            if count > 2 and (has_enough or typical < LEAST_WALK_GROWTH * previous):
                return count
            previous = typical
        return MOST_WALK_LEVELS


def reach_by_level(
    masses: Iterable[Any], degree: Any, apply: Callable[..., Any] = operator.call
) -> list[WalkReach]:
    """From the sums of a mask at the levels 0, 1, .... For a workspace's arrays, `apply` is its `map`."""
    found = []
    before = apply(lambda degree: 0 * degree + 1, degree)
    for level, mass in enumerate(masses):
        divisor = apply(_divisor, mass, degree, level=level)
        after = apply(_still_unreached, before, mass, divisor)
        found.append(WalkReach(divisor=divisor, before=before, after=after))
        before = after
    return found


def remoteness(*unreached: Block) -> Block:
    """From each level's `WalkReach.after`: 0 beside known values, and 1 out of reach."""
    return sum(unreached) / len(unreached)


def _damped(values: Block, step: Block, *, typical_root: float) -> Block:
    return values * (typical_root * step**0.5)


def _without_folds(values: Block, folds: Block, *, batch: list[int]) -> Block:
    copies = [values * blocks.floats(folds != fold) for fold in batch]
    return copies[0] if len(copies) == 1 else blocks.side_by_side(*copies)


def _divisor(mass: Block, degree: Block, *, level: int) -> Block:
    return mass + AVERAGE_PRIOR / 4**level / (degree + 1)


def _still_unreached(before: Block, mass: Block, divisor: Block) -> Block:
    return before * (1 - mass / divisor)


def _random_signs(known: Block, index: Block) -> Block:
    signs = 2 * blocks.floats(blocks.uniform(index, N_SIGN_PROBES, 0) < 0.5) - 1
    return blocks.side_by_side(known, known * signs)
