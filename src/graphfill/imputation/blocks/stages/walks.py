"""Sums of the known values that random walks from a node reach, after 1, 2, 4, ... steps."""

from collections.abc import Iterator, Sequence

import numpy as np

from graphfill.compute import Block, Tall, Workspace, blocks

MOST_LEVELS = 5
ENOUGH_VALUES = 150
"""Walks stop doubling once most nodes average this many known values, or no longer find new ones."""
LEAST_GROWTH = 1.15
N_PROBES = 7
DOUBT = 0.1
"""An average is pulled to the column's mean as if that were this fraction of one more neighbour."""


class Walks:
    """Walks that may stay put, on which a known value counts for less the more neighbours its node has."""

    def __init__(self, space: Workspace) -> None:
        self._space = space
        self._step = space.map(lambda degree: 1 / (degree + 1), space.degree)
        self._typical = float(np.sqrt(1 + 2 * space.n_edges / space.n_nodes))

    def fit(self, known: Tall, rows: np.ndarray) -> int:
        """How many levels these rows need to reach the values that `known` (n_nodes, 1) marks.

        Random signs are averaged in place of values: their variance is one over the number averaged.
        """
        if not len(rows):
            return 1
        probes, before = self._space.map(_random_signs, known, self._space.index), 0.0
        for level, state in enumerate(self.predict(probes, range(MOST_LEVELS)), start=1):
            sample = self._space.take(state, rows).astype(float)
            counts = sample[:, 0] ** 2 / np.maximum(np.mean(sample[:, 1:] ** 2, axis=1), 1e-60)
            typical = float(np.exp(np.log1p(counts).mean()))
            if level > 2 and (np.mean(counts > ENOUGH_VALUES) > 0.75 or typical < LEAST_GROWTH * before):
                break
            before = typical
        return level

    def predict(self, values: Tall, levels: Sequence[int]) -> Iterator[Tall]:
        """What reaches each node after 2 ** level steps, of `values` (n_nodes, any), zero in the gaps."""
        state = self._space.map(_start, values, self._step, typical=self._typical)
        del values
        for step in range(1, 2 ** max(levels) + 1):
            state = self._space.product(state, self._step, [(self._step, state)])
            if any(step == 2**level for level in levels):
                yield state


def divisor(mass: Block, degree: Block, *, level: int) -> Block:
    """What a level's sums are divided by, given their mask's. `mass` over this is the confidence."""
    return mass + DOUBT / 4**level / (degree + 1)


def _start(values: Block, step: Block, *, typical: float) -> Block:
    return values * (typical * step**0.5)


def _random_signs(known: Block, index: Block) -> Block:
    signs = 2 * blocks.floats(blocks.uniform(index, N_PROBES, 0) < 0.5) - 1
    return blocks.side_by_side(known, known * signs)
