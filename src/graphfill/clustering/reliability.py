"""How far the attributes follow the edges: diffuse two random halves of them apart, and compare."""

from typing import NamedTuple

import numpy as np

from graphfill.clustering.communities.modularity import with_loops
from graphfill.clustering.communities.objective import SIZE
from graphfill.clustering.communities.partition import Partition
from graphfill.clustering.inputs import ClusterInputs, carriers, new_seed, random_rows
from graphfill.clustering.search.diffusion import centred_source, diffuse
from graphfill.compute import Block, blocks

HALF_DEPTH = 0.85
N_DIRECTIONS = 16
N_JUDGED = 8
"""The reliability is that of so many leading coordinates."""
COMPARED_ROWS = 6_000
LEAST_RELIABILITY = 0.1
CHANCE_ERRORS = 6


class Halves(NamedTuple):
    """The two diffusions side by side, of shape (n_rows, 2 * width), and their `reliability` from 0 to 1."""

    diffused: np.ndarray
    reliability: float

    def directions(self) -> np.ndarray:
        """Centred unit rows, along the axes on which the halves agree, each weighed by that agreement.

        There are no columns if the attributes are not reliable.
        """
        if not self.reliability:
            return self.diffused[:, :0]
        first, second = np.hsplit(self.diffused, 2)
        whole = blocks.unit_rows(first + second)
        step = 1 + len(whole) // COMPARED_ROWS
        first = _centred(blocks.unit_rows(first[::step]))
        second = _centred(blocks.unit_rows(second[::step]))
        covariances, axes = np.linalg.eigh(first.T @ second + second.T @ first)
        variances = ((first @ axes) ** 2 + (second @ axes) ** 2).sum(axis=0)
        agreement = np.maximum(covariances, 0) / (variances + 1e-9)
        return blocks.unit_rows(_centred(whole) @ (axes * agreement))


def diffuse_halves(inputs: ClusterInputs, units: Partition | None, rng: np.random.Generator) -> Halves:
    """A row for each of `units`, which are single nodes or larger. Without any, for a sample of the nodes."""
    space = inputs.space
    if not inputs.has_attributes or not space.n_edges:
        return Halves(np.zeros((0 if units is None else units.n_groups, 0), np.float32), 0.0)
    mean = inputs.coordinates[:, : N_JUDGED if units is None else N_DIRECTIONS].mean(axis=0)
    signal = space.map(_deviations, inputs.shared_points, mean=mean)
    first = space.map(random_rows, signal, space.index, share=0.5, seed=new_seed(rng))
    second = space.map(lambda whole, part: whole - part, signal, first)
    source = space.map(blocks.side_by_side, centred_source(space, first), centred_source(space, second))
    if units is None:
        diffused = space.take(diffuse(space, source, HALF_DEPTH), _some(inputs.linked, rng))
        return Halves(diffused, _reliability(diffused, len(inputs.rows)))
    means = space.group_sums(space.put_all(units.labels), source, units.n_groups) / units.totals[:, [SIZE]]
    diffused = diffuse(space.beside(with_loops(units)), means.astype(np.float32), HALF_DEPTH)
    sampled = diffused[units.labels[_some(inputs.linked, rng)]]
    return Halves(diffused, _reliability(sampled, len(inputs.rows)))


def _reliability(diffused: np.ndarray, n_observed: int) -> float:
    """The mean cosine between the halves, stepped up to the whole by the Spearman-Brown formula.

    What chance could give counts as zero.
    """
    first, second = (blocks.unit_rows(half[:, :N_JUDGED]) for half in np.hsplit(diffused, 2))
    cosines = np.einsum("ij,ij->i", first, second)
    agreement = max(float(cosines.sum() / max(np.count_nonzero(cosines), 1)), 0.0)
    reliability = 2 * agreement / (1 + agreement)
    by_chance = CHANCE_ERRORS / np.sqrt(n_observed * first.shape[1])
    return reliability if reliability > max(LEAST_RELIABILITY, by_chance) else 0.0


def _some(mask: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    rows = np.flatnonzero(mask)
    return rng.choice(rows, min(COMPARED_ROWS, len(rows)), replace=False)


def _deviations(points: Block, *, mean: Block) -> Block:
    return blocks.unit_rows(points[:, : mean.shape[0]] - mean) * carriers(points)


def _centred(rows: np.ndarray) -> np.ndarray:
    """A row that no signal reached stays zero."""
    reached = carriers(rows)
    return (rows - rows.sum(axis=0) / max(reached.sum(), 1)) * reached
