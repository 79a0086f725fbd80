"""Place nodes among fitted communities, and say how sure each placing is.

A node's *memberships* are a row of float32: the numbers of its own community and of its rivals, then
their probabilities. What these leave is spread evenly over the other communities. A node with no evidence
has probabilities of zero, which stand for the communities' shares.
"""

from typing import NamedTuple

import numpy as np
from scipy import sparse
from scipy.special import expit

from graphfill.clustering.communities import kernel
from graphfill.clustering.communities.blocks import Blocks
from graphfill.clustering.communities.moves import move, neighbourhoods
from graphfill.clustering.communities.objective import FIRST_SUM, OBSERVED, SIZE, VOLUME, Objective, fit_rates
from graphfill.clustering.communities.partition import Partition
from graphfill.compute import Tall, Workspace, blocks

MOST_COMPARED = 1000
"""A node without links is compared with this many of the largest communities."""
ROWS_AT_ONCE = 4096
MOST_DOUBT = 0.99


class Placer(NamedTuple):
    """A planted partition without its nodes. `totals` has a row per community, the largest first.

    `mean` and `axes` are as in `Blocks`. `doubt` is the share of each community's probability that is spread
    over all of them. Memberships have room for `n_options` communities.
    """

    objective: Objective
    mean: np.ndarray
    axes: np.ndarray
    totals: np.ndarray
    doubt: np.ndarray
    n_options: int = 2

    @classmethod
    def of(cls, partition: Partition, finest: Blocks, dispersion: float) -> "Placer":
        """For any partition whose totals are sums of the mass of the `finest` communities."""
        rates = fit_rates(partition.inside.sum(), partition.volumes, dispersion)
        objective = rates._replace(spread=finest.objective.spread)
        totals = partition.totals.astype(np.float32)
        return cls(objective, mean=finest.mean, axes=finest.axes, totals=totals, doubt=np.zeros(len(totals)))

    def calibrated(self, claimed: np.ndarray, kept: np.ndarray) -> "Placer":
        """With the doubt that lowers each community's mean confidence from `claimed` to `kept`."""
        doubt = (claimed - kept) / np.maximum(claimed - 1 / len(kept), 1e-9)
        return self._replace(doubt=np.clip(doubt, 0, MOST_DOUBT))


def extend(space: Workspace, mass: Tall, placer: Placer, labels: np.ndarray) -> np.ndarray:
    """Give a community to the nodes labelled -1: by their links, or else by their attributes.

    A node that neither reaches keeps the label -1.
    """
    rng = np.random.default_rng(0)
    if (labels >= 0).any():
        labels = move(space, mass, labels, placer.objective, rng, only_unplaced=True)
    if not len(placer.objective.spread):
        return labels
    rest = np.flatnonzero(labels < 0)
    own_totals = space.take(mass, rest)
    observed = own_totals[:, OBSERVED] > 0
    labels = labels.copy()
    labels[rest[observed]] = _by_attributes(own_totals[observed], placer).best
    if own_totals[observed, VOLUME].any():
        labels = move(space, mass, labels, placer.objective, rng, only_unplaced=True)
    return labels


def memberships(space: Workspace, mass: Tall, placer: Placer, labels: np.ndarray) -> Tall:
    """Each node's memberships, of shape (n_nodes, 2 * n_options), given the communities of all others."""
    held = space.put_all(labels.astype(np.int32))
    return space.map_edges(_memberships, [held], held, mass, placer=placer, n_edges=space.n_edges)


def sureness(space: Workspace, mass: Tall, placer: Placer, labels: np.ndarray) -> np.ndarray:
    """Each node's probability of its own community, or zero if it has no evidence."""
    rows = memberships(space, mass, placer, labels)
    return space.take_all(space.map_on_host(confidence, rows, shares=np.zeros(1)))


def dense_probabilities(rows: np.ndarray, shares: np.ndarray) -> np.ndarray:
    """Probabilities of shape (n_rows, n_communities), from memberships and the communities' `shares`."""
    options, chances = np.hsplit(rows, 2)
    n_others = np.maximum(len(shares) - np.count_nonzero(chances, axis=1), 1)
    each_other = np.maximum(1 - chances.sum(axis=1), 0) / n_others
    dense = np.repeat(each_other.astype(np.float32)[:, None], len(shares), axis=1)
    row, place = np.nonzero(chances)
    dense[row, options[row, place].astype(np.intp)] = chances[row, place]
    dense[chances[:, 0] == 0] = shares
    return dense


def confidence(rows: np.ndarray, *, shares: np.ndarray) -> np.ndarray:
    """Each row's largest probability, from its memberships."""
    own = np.hsplit(rows, 2)[1][:, 0]
    return np.where(own > 0, own, np.float32(shares.max()))


def _memberships(
    edges: sparse.csr_array,
    around: np.ndarray,
    own: np.ndarray,
    mass: np.ndarray,
    *,
    placer: Placer,
    n_edges: int,
) -> np.ndarray:
    graph = neighbourhoods(edges, around, own, mass, placer.totals)
    find_rivals = kernel.runnable(kernel.find_rivals, n_edges)
    rivals, leads = find_rivals(graph, placer.objective, kernel.new_tally(graph.indptr), np.arange(len(own)))
    log_odds = leads * max(placer.objective.strength, 1e-9)

    unlinked = mass[:, VOLUME] == 0
    by_attributes = unlinked & (mass[:, OBSERVED] > 0) & (len(placer.objective.spread) > 0)
    if by_attributes.any() and len(placer.totals) > 1:
        ranked = _by_attributes(mass[by_attributes], placer)
        agrees = ranked.best == own[by_attributes]
        rivals[by_attributes] = np.where(agrees, ranked.second, ranked.best)
        log_odds[by_attributes] = np.where(agrees, ranked.log_odds, 0)

    # A node's own community stays the likeliest, even where this likelihood would have moved it.
    sure = expit(np.maximum(log_odds, 1e-2))
    rows = np.zeros((len(own), 2 * placer.n_options), np.float32)
    options, chances = np.hsplit(rows, 2)
    options[:, :2] = np.column_stack([own, rivals])
    doubt = placer.doubt[own, None]
    chances[:, :2] = (1 - doubt) * np.column_stack([sure, 1 - sure]) + doubt / len(placer.doubt)
    chances[rivals == own, 1] = 0
    rows[(own < 0) | (unlinked & ~by_attributes & (own == 0))] = 0
    return rows


class _Ranked(NamedTuple):
    best: np.ndarray
    second: np.ndarray
    log_odds: np.ndarray


def _by_attributes(mass: np.ndarray, placer: Placer) -> _Ranked:
    """The two likeliest communities of nodes, by their attributes alone."""
    totals = placer.totals[:MOST_COMPARED]
    uncertainty = placer.objective.spread / (1 + totals[:, OBSERVED, None] * placer.objective.spread)
    centres = totals[:, FIRST_SUM:] * uncertainty
    precision = 1 / (1 + uncertainty)
    offsets = np.log(totals[:, SIZE] + 1e-9) + (np.log(precision) - centres**2 * precision).sum(axis=1) / 2
    options = []
    scores = []
    for points in np.array_split(mass[:, FIRST_SUM:], 1 + len(mass) // ROWS_AT_ONCE):
        every = points @ (centres * precision).T - points**2 @ precision.T / 2 + offsets
        options.append(blocks.top_k(every, min(2, len(totals))))
        scores.append(np.take_along_axis(every, options[-1], axis=1))
    best_two = np.concatenate(options)
    their_scores = np.concatenate(scores)
    return _Ranked(best_two[:, 0], second=best_two[:, -1], log_odds=their_scores[:, 0] - their_scores[:, -1])
