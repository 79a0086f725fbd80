"""Let each engine offer its candidate, and measure the `Evidence` for the choice between them.

What reads the attributes has random numbers of its own, so attributes that tell nothing change nothing.
"""

from collections.abc import Callable
from functools import cache, partial
from typing import NamedTuple

import numpy as np
from scipy.sparse.csgraph import connected_components

from graphfill.clustering.choice import CUT_UP, Evidence
from graphfill.clustering.communities import placing
from graphfill.clustering.communities.blocks import Blocks, edge_totals, fit_blocks
from graphfill.clustering.communities.modularity import Optimum, fit_modularity
from graphfill.clustering.communities.moves import fragments, merge
from graphfill.clustering.communities.objective import Objective
from graphfill.clustering.communities.partition import (
    Partition,
    alone,
    compact,
    contract,
    intersection,
    main_parent,
    parent_of,
)
from graphfill.clustering.communities.support import (
    attribute_support,
    beats_rewiring,
    merge_support,
    split_support,
    touching_share,
)
from graphfill.clustering.inputs import (
    SAMPLED_EDGES,
    ClusterInputs,
    ClusterRequest,
    effective_count,
    new_seed,
)
from graphfill.clustering.profiles.segments import Clumps, find_clumps
from graphfill.clustering.reliability import diffuse_halves
from graphfill.clustering.search.candidates import NEAR_BEST
from graphfill.clustering.search.model import Drawn
from graphfill.clustering.search.search import MOST_SEARCHED, Search
from graphfill.clustering.search.spectrum import EdgeSpectrum, leading_spectrum
from graphfill.clustering.search.views import view_width

LARGE_EDGES = 1_000_000
"""In a graph with more edges, modularity's communities are made of whole fragments or blocks."""
REWIRED_EDGES = 2_000
OPENING_ROUNDS = 3
LOWER_RESOLUTION = 0.7
UNMERGED_SHARE = 0.98
SURE_NODES = 0.995
"""Blocks leave no doubt if nearly all stay unmerged at a lower resolution, and their nodes are sure."""
LEAST_TOUCHING = 2 / 3
"""Blocks are no tiles of a map if this share of their pairs touch. Set on twelve real graphs."""


class Measured(NamedTuple):
    """The evidence, and the candidates that were made on the way."""

    evidence: Evidence = Evidence()
    blocks: Blocks | None = None
    modular: Optimum | None = None
    spectrum: EdgeSpectrum | None = None
    large_groups: Drawn | None = None
    clumps: Clumps = Clumps({})


def measure(
    inputs: ClusterInputs, request: ClusterRequest, blocks: Blocks | None, rng: np.random.Generator
) -> Measured:
    """Run the engines that could win. Where a few large groups are certain, no communities are needed.

    `blocks` are fitted unless they are given.
    """
    if not inputs.linked.any():
        return _with_clumps(Measured(Evidence(profile_signal=inputs.profile_signal)), inputs, request, rng)
    space = inputs.space
    is_small_count = request.n_clusters is not None and request.n_clusters <= MOST_SEARCHED
    opening = None
    if space.n_edges > LARGE_EDGES and not is_small_count:
        opening = fragments(space, None, rng, OPENING_ROUNDS)
    measured = Measured()
    if is_small_count or (opening is not None and _holds_few_edges(inputs, opening)):
        measured = _by_spectrum(inputs, request, rng)
        if measured.evidence.n_groups and measured.evidence.edges_tell and not measured.clumps.nats:
            return measured

    first = cache(partial(fragments, space, opening, rng))
    blocks = blocks or fit_blocks(inputs, first(), rng)
    measured = _with_communities(measured._replace(blocks=blocks), inputs, _units(inputs, first, blocks), rng)
    if request.n_clusters is None:
        measured = _with_large_groups(measured, inputs, request, rng)
    if not measured.evidence.edges_tell and space.n_edges <= REWIRED_EDGES:
        is_modular = beats_rewiring(space.whole_adjacency(), rng)
        measured = measured._replace(evidence=measured.evidence._replace(beats_rewiring=is_modular))
    return _with_clumps(measured, inputs, request, rng)


def _holds_few_edges(inputs: ClusterInputs, labels: np.ndarray) -> bool:
    """Small communities hold cycles after a few moves, where the parts of large ones are still trees."""
    sources, targets, _ = inputs.space.sample_edges(SAMPLED_EDGES, 0)
    share = np.mean(labels[sources] == labels[targets])
    return bool(share < 0.25 and share * inputs.space.n_edges < inputs.linked.sum())


def _by_spectrum(inputs: ClusterInputs, request: ClusterRequest, rng: np.random.Generator) -> Measured:
    """The large groups are as many as were asked for, or as a gap in the spectrum sets off."""
    width = view_width(request.n_clusters or MOST_SEARCHED) + 2
    spectrum = leading_spectrum(inputs.space, width, new_seed(rng))
    n_groups = request.n_clusters or 0
    if not n_groups and spectrum.has_gap and spectrum.n_groups <= request.max_clusters:
        n_groups = spectrum.n_groups
    reliability = diffuse_halves(inputs, None, *rng.spawn(1)).reliability
    if spectrum.n_groups < 2 and not reliability:
        n_groups = 0
    evidence = Evidence(n_spectral=spectrum.n_groups, reliability=reliability, n_groups=n_groups)
    return _with_clumps(Measured(evidence, spectrum=spectrum), inputs, request, rng)


def _with_communities(
    measured: Measured, inputs: ClusterInputs, units: Partition, rng: np.random.Generator
) -> Measured:
    space = inputs.space
    blocks = measured.blocks
    assert blocks is not None
    halves = diffuse_halves(inputs, units, *rng.spawn(1))
    modular = fit_modularity(space, units, halves.directions(), rng)
    communities = modular.node_labels

    components = connected_components(blocks.partition.links, directed=False)[1][blocks.partition.labels]
    in_largest = components == np.bincount(components).argmax()
    suffice = blocks.support > 0 and _blocks_suffice(inputs, blocks, communities, rng)
    are_rivals = blocks.support > 0 and not suffice
    evidence = measured.evidence._replace(
        edge_support=blocks.support,
        reliability=halves.reliability,
        blocks_suffice=suffice,
        blocks_describe_better=are_rivals and _blocks_describe_better(inputs, blocks, communities),
        n_dimensions=effective_count(inputs.coordinates.var(axis=0)) if inputs.has_attributes else 0.0,
        n_blocks=effective_count(np.bincount(blocks.partition.labels[in_largest])),
        n_communities=effective_count(np.bincount(communities[in_largest])),
    )
    return measured._replace(evidence=evidence, blocks=blocks, modular=modular)


def _units(inputs: ClusterInputs, first: Callable[[], np.ndarray], blocks: Blocks) -> Partition:
    """The finest of the nodes, the `first` fragments and the blocks whose graph is not large."""
    space = inputs.space
    totals = space.map(edge_totals, space.degree)
    if space.n_edges <= LARGE_EDGES:
        return Partition(alone(space.n_nodes), links=space.whole_adjacency(), totals=space.take_all(totals))
    if blocks.partition.links.nnz > 2 * LARGE_EDGES:
        return blocks.partition
    return contract(space, totals, first())


def _blocks_suffice(
    inputs: ClusterInputs, blocks: Blocks, communities: np.ndarray, rng: np.random.Generator
) -> bool:
    """Modularity merges small groups and cuts large ones, whether or not the edges give a reason."""
    partition = blocks.partition
    merged = compact(main_parent(partition.labels, communities))
    are_beyond_chance = merge_support(partition, merged, np.zeros_like(merged), inputs.dispersion) > 0
    # A sparse graph has too few links between its blocks for that test, however orderly they are.
    merges_tell = are_beyond_chance or partition.within(merged).links.sum() > partition.links.sum() / 4
    if merges_tell and not _leave_no_doubt(inputs, blocks, rng):
        return False
    return not _cuts_tell(inputs, blocks, partition.labels, communities)


def _blocks_describe_better(inputs: ClusterInputs, blocks: Blocks, communities: np.ndarray) -> bool:
    """Whether the blocks save more nats than the `communities`, on the edges and the attributes together.

    Smaller tiles always describe a map better, so that counts only if most pairs of blocks touch.
    """
    if touching_share(blocks.partition) < LEAST_TOUCHING:
        return False
    spread = blocks.objective.spread
    modular = contract(inputs.space, blocks.mass, communities)
    on_edges = blocks.support - split_support(modular, inputs.dispersion)
    on_attributes = attribute_support(blocks.partition, spread) - attribute_support(modular, spread)
    # The known rows stand for all nodes, lest the share of gaps decide the scale.
    return on_edges + on_attributes * inputs.space.n_nodes / max(inputs.n_known, 1) > 0


def _leave_no_doubt(inputs: ClusterInputs, blocks: Blocks, rng: np.random.Generator) -> bool:
    partition = blocks.partition
    coarser = merge(partition, Objective(LOWER_RESOLUTION * blocks.objective.resolution), rng)
    stays = np.bincount(coarser)[coarser] == 1
    return np.average(stays, weights=partition.volumes) >= UNMERGED_SHARE and _are_sure(inputs, blocks)


def _are_sure(inputs: ClusterInputs, blocks: Blocks) -> bool:
    partition = blocks.partition
    placer = placing.Placer.of(partition, blocks, inputs.dispersion)
    sure = placing.sureness(inputs.space, blocks.mass, placer, partition.labels)
    return bool(sure[inputs.linked].mean() >= SURE_NODES)


def _cuts_tell(inputs: ClusterInputs, blocks: Blocks, labels: np.ndarray, cuts: np.ndarray) -> bool:
    """Whether the edges support dividing the clusters of `labels` along the borders of `cuts`."""
    cells = intersection(labels, cuts)
    if cells.max() == labels.max():
        return False
    divided = contract(inputs.space, blocks.mass, cells)
    return split_support(divided, inputs.dispersion, parent_of(cells, labels)) > 0


def _with_large_groups(
    measured: Measured, inputs: ClusterInputs, request: ClusterRequest, rng: np.random.Generator
) -> Measured:
    """Moves find a few large, sparse groups badly. If the spectrum counts such, the search offers them.

    They are taken if they describe the edges as well as the blocks do, and hold no communities.
    """
    blocks = measured.blocks
    modular = measured.modular
    assert blocks is not None and modular is not None
    most = min(MOST_SEARCHED, request.max_clusters)
    n_blocks = effective_count(blocks.partition.volumes)
    if blocks.support > 0 and n_blocks > most:
        return measured
    spectrum = measured.spectrum or leading_spectrum(inputs.space, most + 2, new_seed(rng))
    measured = measured._replace(evidence=measured.evidence._replace(n_spectral=spectrum.n_groups))
    are_cut_up = blocks.support <= 0 or measured.evidence.n_communities > CUT_UP * spectrum.n_groups
    are_the_blocks = spectrum.has_gap and spectrum.n_groups == round(n_blocks)
    if are_the_blocks:
        # The search's votes place doubtful nodes better than moves do.
        are_the_blocks = not _are_sure(inputs, blocks)
    if not 2 <= spectrum.n_groups <= most or not (are_cut_up or are_the_blocks):
        return measured
    search = Search(
        inputs, request._replace(n_clusters=spectrum.n_groups), measured.evidence.reliability, rng
    )
    found = search.run(spectrum.n_groups, spectrum, None)
    support = split_support(contract(inputs.space, blocks.mass, found.labels), inputs.dispersion)
    is_as_good = support > NEAR_BEST * blocks.support or blocks.support <= 0
    if not is_as_good or _cuts_tell(inputs, blocks, compact(found.labels), modular.node_labels):
        return measured
    evidence = measured.evidence._replace(n_groups=spectrum.n_groups)
    return measured._replace(evidence=evidence, spectrum=spectrum, large_groups=found)


def _with_clumps(
    measured: Measured, inputs: ClusterInputs, request: ClusterRequest, rng: np.random.Generator
) -> Measured:
    evidence = measured.evidence
    most_nats = inputs.n_known * np.log(MOST_SEARCHED)
    if evidence.attributes_follow_communities or evidence.edge_support > most_nats:
        return measured
    clumps = measured.clumps if measured.clumps.scores else find_clumps(inputs, request, *rng.spawn(1))
    evidence = evidence._replace(attribute_support=clumps.nats * inputs.n_known)
    return measured._replace(evidence=evidence, clumps=clumps)
