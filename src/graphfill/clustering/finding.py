"""One run of the method: measure, choose, and draw the chosen engine's clusters."""

from typing import NamedTuple

import numpy as np

from graphfill.clustering.choice import ClusterBasis, choose
from graphfill.clustering.communities import placing
from graphfill.clustering.communities.blocks import Blocks
from graphfill.clustering.communities.levels import Levels
from graphfill.clustering.communities.modularity import Optimum, revised
from graphfill.clustering.communities.partition import Partition, alone, by_size, contract, parent_of
from graphfill.clustering.inputs import ClusterInputs, ClusterRequest
from graphfill.clustering.measuring import Measured, measure
from graphfill.clustering.profiles.segments import segment, segment_count
from graphfill.clustering.search.model import Drawn
from graphfill.clustering.search.search import Search

MOST_GIVEN = 100
"""More clusters than this are always cut from the hierarchy of the blocks."""


class Found(NamedTuple):
    """The `clusters` are drawn by a mixture, or are a partition into communities. The largest comes first."""

    outcome: ClusterBasis
    measured: Measured
    clusters: Drawn | Partition

    @property
    def labels(self) -> np.ndarray:
        return self.clusters.labels


def find_clusters(
    inputs: ClusterInputs,
    request: ClusterRequest,
    previous: np.ndarray | None,
    rng: np.random.Generator,
    blocks: Blocks | None = None,
) -> Found:
    """`previous` has each node's earlier cluster, numbered from 0 with no gaps, or -1.

    `blocks` are fitted unless they are given.
    """
    measured = measure(inputs, request, blocks, rng)
    outcome = choose(measured.evidence)
    given = request.n_clusters
    if given and (outcome == "communities" or (outcome == "search" and given > MOST_GIVEN)):
        outcome = "blocks"

    clusters: Drawn | Partition
    if outcome == "search":
        clusters = _searched(inputs, request, measured, previous, rng)
    elif outcome in ("communities", "blocks") or (given and measured.blocks and not inputs.has_attributes):
        optimum = _optimum(inputs, measured, outcome)
        if previous is not None:
            optimum = revised(optimum, previous, rng)
        clusters = _communities(inputs, request, optimum, measured, rng)
    else:
        scores = measured.clumps.scores
        if given or outcome == "none":
            count = given or 1
        else:
            count, scores = segment_count(inputs, request, measured.clumps, previous, rng)
        clusters = segment(inputs, request, count, previous, rng)._replace(scores=scores)
    return Found(outcome, measured, clusters)


def _searched(
    inputs: ClusterInputs,
    request: ClusterRequest,
    measured: Measured,
    previous: np.ndarray | None,
    rng: np.random.Generator,
) -> Drawn:
    if measured.large_groups is not None and previous is None:
        return measured.large_groups
    count = request.n_clusters or measured.evidence.n_groups or None
    search = Search(inputs, request._replace(n_clusters=count), measured.evidence.reliability, rng)
    return search.run(count, measured.spectrum if measured.evidence.n_groups else None, previous)


def _optimum(inputs: ClusterInputs, measured: Measured, outcome: ClusterBasis) -> Optimum:
    blocks = measured.blocks
    assert blocks is not None and measured.modular is not None
    if outcome == "communities":
        return measured.modular
    return Optimum(
        inputs.space,
        mass=blocks.mass,
        objective=blocks.objective,
        units=alone(inputs.space.n_nodes),
        labels=blocks.partition.labels,
    )


def _communities(
    inputs: ClusterInputs,
    request: ClusterRequest,
    optimum: Optimum,
    measured: Measured,
    rng: np.random.Generator,
) -> Partition:
    """A node without links joins a community by its attributes, or else the largest."""
    blocks = measured.blocks
    assert blocks is not None
    partition = blocks.partition
    if optimum.labels is not partition.labels:
        partition = contract(inputs.space, blocks.mass, optimum.node_labels)
    if not inputs.linked.all():
        partition = partition.joined(by_size(alone(partition.n_groups), partition.volumes))
        placer = placing.Placer.of(partition, blocks, inputs.dispersion)
        placer = placer._replace(totals=placer.totals[partition.volumes > 0])
        labels = placing.extend(
            inputs.space, blocks.mass, placer, np.where(inputs.linked, partition.labels, -1)
        )
        labels[labels < 0] = np.bincount(labels[labels >= 0]).argmax()
        partition = partition.joined(parent_of(partition.labels, labels))
    return Levels(inputs, blocks.mass, request, rng).as_requested(partition)
