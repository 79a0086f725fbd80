"""Place nodes among fitted communities, and say how sure each placing is.

A node's *memberships* are a row of float32: the numbers of its own community and of the next best, then
their probabilities. What these leave is spread evenly over the other communities. A node with no evidence
has probabilities of zero, which stand for the communities' shares.
"""

from typing import NamedTuple

import numpy as np
from scipy import sparse

from graphfill.clustering.communities import Communities
from graphfill.clustering.likelihood import OBSERVED, SIZE, SUMS, VOLUME, Likelihood
from graphfill.clustering.moves import Scoring, move, scored_options
from graphfill.clustering.shortlist import N_OPTIONS
from graphfill.compute import Tall, Workspace, blocks
from graphfill.utils.records import saved_as

# A node without links is compared with this many of the largest communities.
MOST_COMPARED = 1000
ROWS_AT_ONCE = 4096


@saved_as("likelihood", "mean", "axes", "totals", "temperature")
class Placer(NamedTuple):
    """The fitted `Communities` without their nodes. `totals` has a row for each, the largest first."""

    likelihood: Likelihood
    mean: np.ndarray
    axes: np.ndarray
    totals: np.ndarray
    temperature: float = 1.0

    @classmethod
    def of(cls, found: Communities, totals: np.ndarray) -> "Placer":
        return cls(found.likelihood, found.mean, found.axes, totals.astype(np.float32))


def extend(space: Workspace, mass: Tall, placer: Placer, labels: np.ndarray) -> np.ndarray:
    """Give a community to each node labelled -1: by its links, else its attributes, else the largest."""
    rng, free = np.random.default_rng(0), labels < 0
    linked = space.take_all(space.degree)[:, 0] > 0
    if (free & linked).any() and not free.all():
        labels = move(space, mass, labels, placer.likelihood, rng, free)
    labels, rest = labels.copy(), np.flatnonzero(labels < 0)
    points = space.take(mass, rest)
    seen = (points[:, OBSERVED] > 0) & (len(placer.likelihood.spread) > 0)
    labels[rest[seen]] = _by_attributes(points[seen], placer)[0][:, 0]
    if linked[rest[seen]].any():
        labels = move(space, mass, labels, placer.likelihood, rng, free)
    return np.maximum(labels, 0)


def memberships(space: Workspace, mass: Tall, placer: Placer, labels: np.ndarray) -> Tall:
    """Each node's memberships, of shape (n_nodes, 2 * N_OPTIONS), given the communities of all others."""
    held = space.put_all(labels.astype(np.int32))
    return space.map_edges(_memberships, [held], held, mass, placer=placer, n_entries=2 * space.n_edges)


def log_odds(
    edges: sparse.csr_array,
    around: np.ndarray,
    own: np.ndarray,
    mass: np.ndarray,
    placer: Placer,
    n_entries: int,
) -> tuple[np.ndarray, np.ndarray]:
    """Each row's options and their log odds against its own. The odds end with those of any one other."""
    likelihood, totals = placer.likelihood, placer.totals
    likelihood = likelihood._replace(strength=likelihood.strength or 1e-9)
    scoring = Scoring(
        likelihood, totals, likelihood.resolution * totals[:, VOLUME].astype(np.float64), n_entries
    )
    options, gains = scored_options(edges, around, np.arange(len(own)), own, mass, scoring, every=True)
    elsewhere = -likelihood.strength * mass[:, VOLUME] * scoring.penalty.mean()
    gains = np.column_stack([gains, elsewhere])
    lone = np.flatnonzero((mass[:, VOLUME] == 0) & (mass[:, OBSERVED] > 0))
    if len(lone) and len(likelihood.spread):
        found, scores = _by_attributes(mass[lone], placer)
        gains[lone], options[lone] = -np.inf, own[lone, None]
        gains[lone, : found.shape[1]], gains[lone, -1] = scores, scores[:, -1]
        options[lone, 1 : found.shape[1]] = found[:, 1:]
    return options, np.minimum(gains - gains[:, :1], [0] + [-1e-3] * N_OPTIONS)


def tempered(odds: np.ndarray, n_communities: int, temperature: float | np.ndarray) -> np.ndarray:
    """The probabilities of the options, from their `log_odds`."""
    weights = np.exp(odds / temperature)
    weights[:, -1] *= n_communities - np.count_nonzero(odds[:, :-1] > -np.inf, axis=1)
    return weights[:, :-1] / blocks.row_sums(weights)


def dense_probabilities(rows: np.ndarray, shares: np.ndarray) -> np.ndarray:
    """Probabilities of shape (n_rows, n_communities), from memberships and the communities' `shares`."""
    options, chances = rows[:, :N_OPTIONS].astype(np.intp), rows[:, N_OPTIONS:]
    n_others = np.maximum(len(shares) - np.count_nonzero(chances, axis=1), 1)
    out = np.repeat((np.maximum(1 - chances.sum(axis=1), 0) / n_others)[:, None], len(shares), axis=1).astype(
        np.float32
    )
    row, place = np.nonzero(chances)
    out[row, options[row, place]] = chances[row, place]
    out[chances[:, 0] == 0] = shares
    return out


def confidence(rows: np.ndarray, *, shares: np.ndarray) -> np.ndarray:
    """Each row's largest probability, from its memberships."""
    return np.where(rows[:, N_OPTIONS] > 0, rows[:, N_OPTIONS], np.float32(shares.max()))


def _memberships(
    edges: sparse.csr_array,
    around: np.ndarray,
    own: np.ndarray,
    mass: np.ndarray,
    *,
    placer: Placer,
    n_entries: int,
) -> np.ndarray:
    options, odds = log_odds(edges, around, own, mass, placer, n_entries)
    informed = (mass[:, VOLUME] > 0) | (mass[:, OBSERVED] > 0) & (len(placer.likelihood.spread) > 0)
    chances = tempered(odds, len(placer.totals), placer.temperature) * (informed | (own > 0))[:, None]
    return np.hstack([options, chances], dtype=np.float32)


def _by_attributes(mass: np.ndarray, placer: Placer) -> tuple[np.ndarray, np.ndarray]:
    """For nodes without links, the best few communities in order, and their log-likelihoods."""
    totals, spread = placer.totals[:MOST_COMPARED], placer.likelihood.spread
    shrunk = spread / (1 + totals[:, OBSERVED, None] * spread)
    centres, precision = totals[:, SUMS] * shrunk, 1 / (1 + shrunk)
    offsets = np.log(totals[:, SIZE] + 1e-9) + (np.log(precision) - centres**2 * precision).sum(axis=1) / 2
    options, scores = [], []
    for points in np.array_split(mass[:, SUMS], 1 + len(mass) // ROWS_AT_ONCE):
        every = points @ (centres * precision).T - points**2 @ precision.T / 2 + offsets
        options.append(blocks.top_k(every, min(N_OPTIONS, len(totals))))
        scores.append(np.take_along_axis(every, options[-1], axis=1))
    return np.concatenate(options), np.concatenate(scores)
