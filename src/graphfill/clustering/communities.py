"""The finest communities: alternate between moving nodes and fitting the likelihood."""

from typing import NamedTuple

import numpy as np
import pandas as pd
from scipy import sparse
from scipy.sparse.csgraph import connected_components

from graphfill.clustering.attributes import AttributeMap, coordinates, whitening
from graphfill.clustering.likelihood import (
    SIZE,
    SUMS,
    Likelihood,
    evidence,
    fit_rates,
    fit_spread,
    stands_alone,
    within,
)
from graphfill.clustering.moves import MOST_ROUNDS, ROUGHLY_SETTLED, Partition, compact, contract, merge, move
from graphfill.clustering.sample import Observed, has_attributes
from graphfill.compute import Block, Tall, Workspace, blocks

N_COORDINATES = 33
OPENING_ROUNDS = 3
MOST_REFITS = 4
# Refits end once the resolution changes by less than this factor.
SAME_RESOLUTION = 1.05
# Up to this size a refit starts again from single nodes, which can part what the last one joined.
RESTART_EDGES = 50_000
# Rewired copies with this many edges in all tell what modularity chance gives a small graph.
REWIRED_EDGES, MOST_COPIES, FEWEST_COPIES = 24_000, 24, 6
LEAST_ERRORS = 3.5
# The communities that are found in a random graph fall short of support by more than this many nats a node.
CHANCE_DEFICIT = 0.5


class Communities(NamedTuple):
    """A partition and the `likelihood` that it maximises.

    `mass` has each node's totals, whose sums are its coordinates less `mean`, times `axes`. `support` is the
    partition's `evidence`. `n_apart` counts the communities that stand out from a background without any.
    """

    partition: Partition
    likelihood: Likelihood
    mass: Tall
    mean: np.ndarray
    axes: np.ndarray
    support: float
    n_apart: int = 0


def node_totals(space: Workspace, mapping: AttributeMap | None, mean: np.ndarray, axes: np.ndarray) -> Tall:
    """Each node's own totals: (n_nodes, 3 + n_axes)."""
    arrays = space.attributes, space.known, space.degree
    return space.map(_totals, *arrays, mapping=mapping if axes.size else None, mean=mean, axes=axes)


def opening_moves(space: Workspace, rng: np.random.Generator) -> np.ndarray:
    """Labels after a few rounds. Small communities hold cycles by then; parts of large ones are trees."""
    return _first_moves(space, _alone(space), rng, OPENING_ROUNDS)


def first_fragments(
    space: Workspace, seen: Observed, opening: np.ndarray, dispersion: float, rng: np.random.Generator
) -> Communities:
    """What single nodes' moves make of the edges alone, from the `opening_moves` on."""
    points = seen.coordinates[:, :N_COORDINATES].astype(np.float64)
    mean = points.sum(axis=0) / max(len(points), 1)
    axes = whitening((points - mean).T @ (points - mean) / max(len(points), 1)).astype(np.float32)
    mass = node_totals(space, seen.mapping, mean.astype(np.float32), axes)
    found = contract(space, mass, _first_moves(space, opening, rng))
    plain = Likelihood(1 / (2 * space.n_edges))
    return Communities(found, plain, mass, mean.astype(np.float32), axes, support(found, dispersion))


def find_communities(
    space: Workspace, first: Communities, dispersion: float, rng: np.random.Generator
) -> Communities:
    """From `first_fragments`, refit the likelihood to each partition and the partition to it."""
    mass, found, likelihood = first.mass, first.partition, Likelihood(np.inf)
    if first.support <= 0:
        found = merge(space, found, first.likelihood, rng)
    for refit in range(MOST_REFITS):
        rates = fit_rates(found.inside.sum(), found.volumes, dispersion)
        if abs(np.log(rates.resolution / likelihood.resolution + 1e-30)) < np.log(SAME_RESOLUTION):
            break
        axes, spread = fit_spread(found.totals)
        likelihood = rates._replace(spread=spread)
        scaled, found = (
            space.map(_along, mass, axes=axes),
            found._replace(totals=_along(found.totals, axes=axes)),
        )
        if refit < MOST_REFITS - 1 and space.n_edges <= RESTART_EDGES:
            found = contract(
                space, scaled, move(space, scaled, _alone(space), likelihood, rng, settled=ROUGHLY_SETTLED)
            )
        elif refit and first.support <= 0 < support(found, dispersion):
            parts = _parted(space, first.partition, found, rng)
            found = contract(
                space, scaled, move(space, scaled, parts, likelihood, rng, settled=ROUGHLY_SETTLED)
            )
        labels = merge(space, found, likelihood, rng).labels
        found = contract(space, mass, move(space, scaled, labels, likelihood, rng))
    found = found._replace(totals=_along(found.totals, axes=axes))
    result = Communities(found, likelihood, scaled, first.mean, first.axes @ axes, support(found, dispersion))
    return _beside_background(result, dispersion)


def by_modularity(space: Workspace, rng: np.random.Generator) -> np.ndarray:
    """Labels by Louvain's method."""
    found = contract(space, space.degree, _first_moves(space, _alone(space), rng))
    plain = Likelihood(1 / (2 * space.n_edges))
    return move(
        space, space.degree, merge(space, found, plain, rng).labels, plain, rng, settled=ROUGHLY_SETTLED
    )


def intersection(first: np.ndarray, second: np.ndarray) -> np.ndarray:
    """Labels that are equal where both of these are."""
    return pd.factorize(first.astype(np.int64) * (int(second.max()) + 1) + second)[0].astype(np.int32)


def _first_moves(
    space: Workspace, labels: np.ndarray, rng: np.random.Generator, rounds: int = MOST_ROUNDS
) -> np.ndarray:
    """The resolution rises with the root of the graph's size, lest one label flood it."""
    plain = Likelihood(max(1, space.n_nodes**0.5 / 10) / (2 * space.n_edges))
    return move(space, space.degree, labels, plain, rng, settled=ROUGHLY_SETTLED, rounds=rounds)


def _parted(space: Workspace, fragments: Partition, found: Partition, rng: np.random.Generator) -> np.ndarray:
    """Labels that divide each community as modularity would divide it alone. Moves can join but not part."""
    pieces = contract(space, space.degree, intersection(fragments.labels, found.labels))
    parents = np.zeros(pieces.n_groups, int)
    parents[pieces.labels] = found.labels
    pieces = pieces._replace(links=within(pieces.links, parents))
    # At this resolution, the weight inside a community of the usual volume is just what chance would give.
    return merge(space, pieces, Likelihood(found.inside.sum() / (found.volumes @ found.volumes)), rng).labels


def split_into(
    space: Workspace,
    mass: Tall,
    partition: Partition,
    count: int,
    counted: np.ndarray,
    rng: np.random.Generator,
) -> Partition:
    """Divide the communities, at ever higher resolutions, until `count` of the parts have `counted` nodes."""
    resolution, labels = count / (2 * space.n_edges), partition.labels
    while np.count_nonzero(np.bincount(labels[counted])) < count:
        parts = move(space, space.degree, _alone(space), Likelihood(resolution), rng, settled=ROUGHLY_SETTLED)
        labels = intersection(partition.labels, parts)
        resolution *= 3
    return contract(space, mass, labels)


def support(partition: Partition, dispersion: float, parents: np.ndarray | None = None) -> float:
    """The partition's `evidence`, as a division of the whole graph or of `parents`."""
    inside, volumes = partition.inside, partition.volumes
    if parents is None:
        parents = np.zeros(partition.n_groups, int)
    else:
        volumes = inside + within(partition.links, parents).sum(axis=1)
    return evidence(inside, volumes, partition.totals[:, SIZE], parents, dispersion)


def beats_rewiring(space: Workspace, rng: np.random.Generator) -> bool:
    """Whether a small graph's modularity is far above that of random graphs with the same degrees.

    A description length asks too much of a graph with a few dozen nodes. The copies are solved as one graph.
    """
    n_copies, n_nodes = min(REWIRED_EDGES // space.n_edges, MOST_COPIES), space.n_nodes
    if n_copies < FEWEST_COPIES:
        return False
    *ends, weights = space.sample_edges(space.n_edges, 0)
    copies = [ends] * 2 + [_rewired(np.stack(ends), n_nodes, rng) for _ in range(n_copies)]
    first, second = np.hstack([np.add(pairs, n_nodes * number) for number, pairs in enumerate(copies)])
    links = sparse.csr_array((np.tile(weights, len(copies)), (first, second)), (len(copies) * n_nodes,) * 2)
    union, plain = space.beside(links + links.T), Likelihood(1 / (2 * weights.sum()))
    volumes = (links + links.T).sum(axis=1)[:, None].astype(np.float32)
    found = merge(space, contract(union, volumes, _alone(union)), plain, rng)
    copy = np.zeros(found.n_groups, int)
    copy[found.labels] = union.index // n_nodes
    scores = np.bincount(copy, found.inside - plain.resolution * found.volumes**2)
    return bool(scores[:2].mean() - scores[2:].mean() > LEAST_ERRORS * scores[2:].std(ddof=1) + 1e-3)


def _rewired(ends: np.ndarray, n_nodes: int, rng: np.random.Generator) -> np.ndarray:
    """Swap the ends of random pairs of edges, wherever that makes no loop and no edge twice."""

    def keys(pairs: np.ndarray) -> np.ndarray:
        return pairs.min(axis=0) * n_nodes + pairs.max(axis=0)

    half = ends.shape[1] // 2
    for _ in range(20):
        order = rng.permutation(ends.shape[1])
        ends = np.where(rng.random(len(order)) < 0.5, ends, ends[::-1])
        swapped = ends[:, order[: 2 * half]]
        swapped[1] = np.roll(swapped[1], half)
        _, places, counts = np.unique(
            np.r_[keys(swapped), keys(ends)], return_inverse=True, return_counts=True
        )
        fine = (counts[places[: 2 * half]] == 1) & (swapped[0] != swapped[1])
        fine &= np.roll(fine, half)
        ends[:, order[: 2 * half][fine]] = swapped[:, fine]
    return ends


def _beside_background(found: Communities, dispersion: float) -> Communities:
    """If most of the graph has no communities beyond chance, make that part one community."""
    partition = found.partition
    apart = stands_alone(partition.inside, partition.volumes, partition.totals[:, SIZE], dispersion)
    own = np.arange(partition.n_groups)
    pieces = (
        connected_components(within(partition.links, np.where(apart, own, -1)))[1] if apart.any() else own
    )
    largest = np.bincount(pieces, partition.volumes * ~apart).argmax()
    parents = compact(np.where(pieces == largest, partition.n_groups, own))
    n_pooled = partition.totals[pieces == largest, SIZE].sum()
    if not apart.any() or 2 * n_pooled < partition.totals[partition.volumes > 0, SIZE].sum():
        return found
    if support(partition, dispersion, parents) > -CHANCE_DEFICIT * n_pooled:
        return found
    pooled = partition.joined(parents)
    if (gained := support(pooled, dispersion)) <= max(found.support, 0):
        return found
    rates = fit_rates(pooled.inside.sum(), pooled.volumes, dispersion)._replace(
        spread=found.likelihood.spread
    )
    return found._replace(partition=pooled, likelihood=rates, support=gained, n_apart=int(apart.sum()))


def edge_totals(degree: Block) -> Block:
    """The totals of nodes whose attributes do not count."""
    return blocks.side_by_side(degree, degree * 0 + 1, degree * 0)


def _alone(space: Workspace) -> np.ndarray:
    return np.arange(space.n_nodes, dtype=np.int32)


def _totals(
    attributes: Block, known: Block, degree: Block, *, mapping: AttributeMap | None, mean: Block, axes: Block
) -> Block:
    if mapping is None:
        return edge_totals(degree)
    seen = has_attributes(known)
    points = coordinates(attributes, known, mapping=mapping)[:, : mean.shape[0]]
    return blocks.side_by_side(degree, degree * 0 + 1, seen, (points - mean) @ axes * seen)


def _along(totals: Block, *, axes: Block) -> Block:
    return blocks.side_by_side(totals[:, : SUMS.start], totals[:, SUMS] @ axes)
