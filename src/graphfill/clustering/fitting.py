"""A whole fit: find the clusters, build the levels around them, and measure how sure they are."""

from typing import NamedTuple

import numpy as np

from graphfill.clustering.choice import ClusterBasis
from graphfill.clustering.communities import placing
from graphfill.clustering.communities.blocks import Blocks, edge_totals
from graphfill.clustering.communities.hierarchy import Hierarchy, one_level
from graphfill.clustering.communities.levels import Levels
from graphfill.clustering.communities.modularity import RESOLUTION
from graphfill.clustering.communities.objective import FIRST_SUM, Objective
from graphfill.clustering.communities.partition import Partition, by_size, compact, contract, main_parent
from graphfill.clustering.finding import Found, find_clusters
from graphfill.clustering.inputs import ClusterInputs, ClusterRequest
from graphfill.clustering.prediction import ClusterPredictor
from graphfill.clustering.search.model import Drawn, MixtureModel
from graphfill.clustering.stability import Refits, refit
from graphfill.compute import Block, Tall, blocks

CALIBRATED_ROWS = 20_000
CODE_WIDTH = 16
MODULARITY_GAIN = 0.02
"""A result that merging would raise by no more than this is itself at modularity's scale."""


class ClusterFit(NamedTuple):
    """`finest` has each node's community in the hierarchy, and `memberships` are as in `ClusterPredictor`."""

    outcome: ClusterBasis
    predictor: ClusterPredictor
    finest: np.ndarray
    memberships: Tall
    embedding: Tall
    stability: np.ndarray
    source: str
    reliability: float
    scores: dict[int, float]


class _Nesting(NamedTuple):
    """A hierarchy, each node's finest community in it, and the score of each of its levels."""

    hierarchy: Hierarchy
    finest: np.ndarray
    scores: dict[int, float]


def fit_clusters(
    inputs: ClusterInputs, request: ClusterRequest, previous: np.ndarray | None, rng: np.random.Generator
) -> ClusterFit:
    """`previous` is as for `find_clusters`."""
    found = find_clusters(inputs, request, previous, rng)
    nesting = _nest(inputs, request, found, rng)
    refits = refit(inputs, request, found, rng)
    clusters = found.clusters
    reliability = found.measured.evidence.reliability
    model = placer = None
    if isinstance(clusters, Drawn):
        n_clusters = len(clusters.model.order)
        model = _calibrated_model(inputs, clusters, refits)
        memberships = model.posteriors(inputs.space, clusters.likelihoods, inputs.points)
        embedding = clusters.view.embedding
        source = "edges" if found.outcome == "profiles" else clusters.view.source
        scores = clusters.scores or nesting.scores
    else:
        n_clusters = clusters.n_groups
        finest_blocks = found.measured.blocks
        assert finest_blocks is not None
        placer = _calibrated_placer(inputs, clusters, finest_blocks, refits)
        memberships = placing.memberships(inputs.space, finest_blocks.mass, placer, clusters.labels)
        embedding = _community_embedding(inputs, finest_blocks.mass, nesting, rng)
        uses_attributes = reliability if found.outcome == "communities" else len(placer.objective.spread)
        source = "both" if uses_attributes else "edges"
        scores = nesting.scores
    level = nesting.hierarchy.counts.index(n_clusters)
    return ClusterFit(
        outcome=found.outcome,
        predictor=ClusterPredictor(
            nesting.hierarchy, level, model=model, placer=placer, numbers=np.arange(n_clusters)
        ),
        finest=nesting.finest,
        memberships=memberships,
        embedding=embedding,
        stability=refits.stability(n_clusters),
        source=source,
        reliability=reliability,
        scores={} if request.n_clusters else scores,
    )


def _calibrated_model(inputs: ClusterInputs, drawn: Drawn, refits: Refits) -> MixtureModel:
    rows = refits.rows[:: 1 + len(refits.rows) // CALIBRATED_ROWS]
    likelihoods = inputs.space.take(drawn.likelihoods, rows)
    retention = refits.retention(len(drawn.model.order))
    return drawn.model.calibrated(likelihoods, inputs.space.take(inputs.points, rows), retention)


def _calibrated_placer(
    inputs: ClusterInputs, partition: Partition, finest: Blocks, refits: Refits
) -> placing.Placer:
    placer = placing.Placer.of(partition, finest, inputs.dispersion)
    sure = placing.sureness(inputs.space, finest.mass, placer, partition.labels)
    n_placed = np.bincount(partition.labels, sure > 0)
    claimed = np.bincount(partition.labels, sure) / np.maximum(n_placed, 1)
    retention = refits.retention(partition.n_groups)
    return placer.calibrated(claimed, retention.shrunk_to(retention.overall))


def _nest(inputs: ClusterInputs, request: ClusterRequest, found: Found, rng: np.random.Generator) -> _Nesting:
    """The result is one level. Modularity's communities and the blocks are others, cut to nest with it."""
    clusters = found.clusters
    has_levels = request.n_clusters is None and found.outcome in ("communities", "blocks", "search")
    if isinstance(clusters, Drawn):
        sizes = np.bincount(found.labels[request.counted], minlength=len(clusters.model.order))
        if not has_levels or not sizes.all() or len(sizes) == 1:
            centres = clusters.model.mixture.slopes.T[clusters.model.order]
            return _Nesting(one_level(sizes, centres), finest=found.labels, scores={})

    space = inputs.space
    finest_blocks = found.measured.blocks
    mass = space.map(edge_totals, space.degree) if finest_blocks is None else finest_blocks.mass
    levels = Levels(inputs, mass, request, rng)
    finest = clusters if isinstance(clusters, Partition) else contract(space, mass, found.labels)
    coarser: list[np.ndarray] = []
    if has_levels:
        finest, coarser = _around(found, finest, levels)
    hierarchy = levels.hierarchy(finest, coarser)
    if not has_levels:
        hierarchy = hierarchy._replace(levels=hierarchy.levels[:, -1:])
    return _Nesting(hierarchy, finest=finest.labels, scores=levels.scores(finest, hierarchy))


def _around(found: Found, result: Partition, levels: Levels) -> tuple[Partition, list[np.ndarray]]:
    """The finest level, and the node labels of those above it, the finest first."""
    finest_blocks = found.measured.blocks
    is_capped = result.n_groups == levels.request.max_clusters
    if finest_blocks is None or found.measured.modular is None or is_capped:
        return result, []
    counted = levels.request.counted
    communities = found.measured.modular.node_labels
    coarser = []
    finer = []
    if found.outcome != "communities":
        merged = result.joined(compact(main_parent(result.labels, communities)))
        if merged.n_groups > 1 and merged.modularity > result.modularity + MODULARITY_GAIN:
            coarser.append(by_size(merged.labels, counted))
        else:
            finer.append((communities, Objective(float(RESOLUTION / result.volumes.sum()))))
    if found.outcome != "blocks":
        finer.append((finest_blocks.partition.labels, finest_blocks.objective))

    finest = result
    for labels, objective in finer:
        divided = levels.divided(finest.labels, labels, objective)
        if divided is not None:
            coarser.insert(0, finest.labels)
            finest = divided
    return finest, coarser


def _community_embedding(
    inputs: ClusterInputs, mass: Tall, nesting: _Nesting, rng: np.random.Generator
) -> Tall:
    """Where no search ran: a random direction for each cluster of each level, beside the attributes along
    which the blocks differ most, both averaged over a node and its neighbours.
    """
    space = inputs.space
    codes = np.zeros((len(nesting.hierarchy.levels), CODE_WIDTH), np.float32)
    for level in nesting.hierarchy.levels.T:
        codes += rng.standard_normal((level.max() + 1, CODE_WIDTH), np.float32)[level]
    signal = space.map(_coded, space.put_all(nesting.finest), mass, codes=blocks.unit_rows(codes))
    return space.map(blocks.unit_rows, space.product(signal, None, [(1.0, signal)], rough=True))


def _coded(labels: Block, mass: Block, *, codes: Block) -> Block:
    return blocks.side_by_side(codes[labels], blocks.unit_rows(mass[:, FIRST_SUM:][:, -CODE_WIDTH:]))
