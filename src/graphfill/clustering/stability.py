"""Fit again, with another seed and half of the known rows, and turn what stays into confidence.

A refit measures and chooses afresh, so doubt about the engine, the level and the count shows in it too.
"""

from typing import NamedTuple

import numpy as np

from graphfill.clustering.agreement import Retention, jaccard_stability, kept_cluster
from graphfill.clustering.communities.blocks import Blocks
from graphfill.clustering.communities.moves import fragments, louvain
from graphfill.clustering.communities.objective import OBSERVED
from graphfill.clustering.finding import Found, find_clusters
from graphfill.clustering.inputs import ClusterInputs, ClusterRequest, new_seed
from graphfill.clustering.measuring import LARGE_EDGES
from graphfill.clustering.profiles.segments import FINAL_STARTS
from graphfill.clustering.search.mixture import best_centres, log_likelihoods, most_likely, nearest, refine
from graphfill.clustering.search.model import Drawn

REFIT_SHARE = 0.5
MOST_REFITS = 3
REFIT_BUDGET = 300_000
"""Refits go on while their edges add up to no more than this. There is always one."""
SETTLED_REFIT = 0.98
"""If the first refit keeps this share of the nodes, no other is needed."""
FITTING_DISPERSION = 0.05
PART_NODES = 5_000
PART_EDGES = 100_000


class Refits(NamedTuple):
    """For the nodes that were fitted again, their `rows`, their `labels`, and their labels in each refit."""

    rows: np.ndarray
    labels: np.ndarray
    others: list[np.ndarray]

    def stability(self, n_clusters: int) -> np.ndarray:
        """Each cluster's mean Jaccard overlap with its best match. One that was left out gets the mean."""
        if not len(self.rows):
            return np.zeros(n_clusters)
        overlaps = jaccard_stability(self.labels, self.others, n_clusters)
        covered = np.bincount(self.labels, minlength=n_clusters) > 0
        return np.where(covered, overlaps, overlaps[covered].mean())

    def retention(self, n_clusters: int) -> Retention:
        if not len(self.rows):
            return Retention(overall=1.0, by_cluster=np.ones(n_clusters), n_refits=np.zeros(n_clusters))
        kept = np.mean([kept_cluster(self.labels, other) for other in self.others], axis=0)
        sizes = np.bincount(self.labels, minlength=n_clusters)
        return Retention(
            overall=float(kept.mean()),
            by_cluster=np.bincount(self.labels, kept, n_clusters) / np.maximum(sizes, 1),
            n_refits=np.where(sizes > 0, len(self.others), 0),
        )


def refit(inputs: ClusterInputs, request: ClusterRequest, found: Found, rng: np.random.Generator) -> Refits:
    """Refits of the counted nodes that have any evidence."""
    space = inputs.space
    blocks = found.measured.blocks
    rows = inputs.informed(request.counted)
    if space.n_edges > LARGE_EDGES:
        part = _refit_part(inputs, request, found, rows, rng)
        if part is not None:
            return part
    labels = found.labels[rows]
    if not len(rows):
        return Refits(rows, labels=labels, others=[])
    # The blocks are the costliest candidate, so a sizeable graph does not fit them again once they have lost.
    shared_blocks = blocks if found.outcome != "blocks" and space.n_edges > PART_EDGES else None
    share = 1.0 if _block_model_fits(found) else REFIT_SHARE

    def fit_again(own_rng: np.random.Generator) -> np.ndarray:
        thinned = inputs.thinned(share, new_seed(own_rng))
        again = find_clusters(thinned, request._replace(is_refit=True), None, own_rng, shared_blocks)
        return again.labels[rows]

    first_rng, *other_rngs = rng.spawn(_refit_count(inputs, found))
    others = [fit_again(first_rng)]
    if kept_cluster(labels, others[0]).mean() < SETTLED_REFIT:
        others += space.each_on_graph(fit_again, other_rngs)
    return Refits(rows, labels=labels, others=others)


def _refit_count(inputs: ClusterInputs, found: Found) -> int:
    """A search that needed no blocks and no count costs about a third of a whole fit."""
    if not inputs.linked.any():
        return MOST_REFITS
    budget = 3 * REFIT_BUDGET if found.measured.blocks is None else REFIT_BUDGET
    return int(np.clip(budget // inputs.space.n_edges, 1, MOST_REFITS))


def _block_model_fits(found: Found) -> bool:
    """Its probabilities then hold the doubt that comes of the gaps, and only that of the seed is left."""
    if not isinstance(found.clusters, Drawn) or not found.clusters.model.rounds:
        return False
    return found.clusters.model.rounds[-1].dispersion < FITTING_DISPERSION


def _refit_part(
    inputs: ClusterInputs, request: ClusterRequest, found: Found, rows: np.ndarray, rng: np.random.Generator
) -> Refits | None:
    """Where a block model describes a large graph, a part of it shows how stable the whole is."""
    if isinstance(found.clusters, Drawn):
        return _refit_mixture(inputs, found.clusters, rows, rng) if _block_model_fits(found) else None
    blocks = found.measured.blocks
    are_plain_blocks = found.outcome == "blocks" and request.n_clusters is None and request.min_size == 1
    return _refit_blocks(inputs, blocks, found.labels, rng) if blocks and are_plain_blocks else None


def _refit_mixture(inputs: ClusterInputs, drawn: Drawn, rows: np.ndarray, rng: np.random.Generator) -> Refits:
    """Partition another sample of the embedding, and compare that with the fit before its votes."""
    model = drawn.model
    sampled = rng.choice(rows, min(len(rows), PART_NODES), replace=False)
    points = inputs.space.take(drawn.view.embedding, sampled)
    labels = log_likelihoods(points, mixture=model.mixture)[:, model.order].argmax(axis=1)
    first = nearest(points, best_centres(points, len(model.order), FINAL_STARTS, rng))
    again = most_likely(points, refine(points, first, len(model.order)))
    return Refits(sampled, labels=labels, others=[again])


def _refit_blocks(
    inputs: ClusterInputs, blocks: Blocks, labels: np.ndarray, rng: np.random.Generator
) -> Refits | None:
    """Fit a random set of whole blocks again, from single nodes, if it holds many.

    A block's likelihood does not depend on the others, and the nodes keep their full degrees.
    """
    space = inputs.space
    volumes = np.bincount(labels, space.take_all(space.degree)[:, 0])
    order = rng.permutation(len(volumes))
    chosen = order[np.cumsum(volumes[order]) < 2 * PART_EDGES]
    rows = np.flatnonzero(np.isin(labels, chosen) & inputs.linked)
    if len(chosen) < 10:
        return None
    places = np.full(space.n_nodes, len(rows), np.int32)
    places[rows] = np.arange(len(rows))
    part = space.beside(space.contracted(space.put_all(places), len(rows)))
    mass = space.take(blocks.mass, rows).copy()
    mass[rng.random(len(rows)) > REFIT_SHARE, OBSERVED:] = 0
    again = louvain(part, mass, fragments(part, None, rng), blocks.objective, rng)
    return Refits(rows, labels=labels[rows], others=[again])
