"""Averages of the known values that random walks from a node reach, after 1, 2, 4, ... steps."""

from collections.abc import Iterator, Sequence

import numpy as np

from graphfill.compute import Block, Tall, Workspace, blocks

MOST_LEVELS, MOST_LEVELS_WIDE = 6, 5
ENOUGH_VALUES = 150
"""Walks stop doubling once most gaps average this many known values."""
N_PROBES = 7
DOUBT = 0.1
"""An average is pulled to the column's mean as if that were this fraction of one more neighbour."""


class Walks:
    """Walks that may stay put, on which a known value counts for less the more neighbours its node has."""

    def __init__(self, space: Workspace) -> None:
        self._space = space
        self._step = space.map(lambda degree: 1 / (degree + 1), space.degree)
        self._typical = float(np.sqrt(1 + 2 * space.n_edges / space.n_nodes))

    def sums(self, values: Tall, levels: Sequence[int]) -> Iterator[Tall]:
        """What reaches each node after 2 ** level steps. `values` is zero wherever it is unknown."""
        state = self._space.map(_start, values, self._step, typical=self._typical)
        del values
        for step in range(1, 2 ** max(levels) + 1):
            state = self._space.product(state, self._step, [(self._step, state)])
            if any(step == 2**level for level in levels):
                yield state

    def levels_needed(self, known: Tall, rows: np.ndarray, most: int) -> int:
        """Average random signs in place of values: their variance is one over the number averaged."""
        probes = self._space.map(_random_signs, known, self._space.index)
        for level, state in enumerate(self.sums(probes, range(most)), start=1):
            sample = self._space.take(state, rows).astype(float)
            mass, noise = sample[:, 0] ** 2, np.mean(sample[:, 1:] ** 2, axis=1)
            if level > 2 and np.mean(mass > ENOUGH_VALUES * noise) > 0.75:
                break
        return level


def damped(mass: Block, degree: Block, level: int) -> Block:
    """What a level's sums are divided by. `mass` over this is the confidence in the average."""
    return mass + DOUBT / 4**level / (degree + 1)


def _start(values: Block, step: Block, *, typical: float) -> Block:
    return values * (typical * step**0.5)


def _random_signs(known: Block, index: Block) -> Block:
    signs = 2 * blocks.floats(blocks.uniform(index, N_PROBES, 0) < 0.5) - 1
    return blocks.side_by_side(known, known * signs)
