"""Belief propagation under a block model: each node hears its own attributes and its neighbours' votes.

Messages are kept per node, not per edge. What a neighbour merely echoes of a node's own last message is
taken off to first order (the Onsager term), which keeps the probabilities from growing overconfident.
"""

from typing import NamedTuple

import numpy as np

from graphfill.clustering.search.mixture import Mixture, log_likelihoods
from graphfill.clustering.search.sample import Sample
from graphfill.compute import Block, Tall, Workspace, blocks


class BlockModel(NamedTuple):
    """A degree-corrected block model.

    `affinity[a, b]` is how many times more often than chance an edge joins clusters a and b, and
    `ends[a]` is the share of all edge ends that lie in cluster a.
    """

    affinity: np.ndarray
    ends: np.ndarray


class VoteRound(NamedTuple):
    """The parameters of one vote. `own` is absent if attributes have no say.

    `dispersion` is the correlation between two neighbours' clusters that the block model leaves
    unexplained. In so far as it is above zero, d neighbours are fewer than d witnesses, and the
    likelihoods that the vote started from keep a share of the say.
    """

    own: Mixture | None
    links: BlockModel
    dispersion: float


class Beliefs(NamedTuple):
    """Log-likelihoods, and the messages and dispersion of the vote that gave them, if one did."""

    likelihoods: Tall
    messages: Tall | None = None
    dispersion: float = 0.0


def vote(space: Workspace, beliefs: Beliefs, start: Tall, points: Tall, parameters: VoteRound) -> Beliefs:
    """One round. `points` are the nodes' coordinates, and `start` the likelihoods before any vote."""
    messages = space.map(_messages, beliefs.likelihoods, links=parameters.links)
    votes = space.product(messages)
    if beliefs.messages is not None:
        jacobian = space.map(
            _jacobian_diagonal,
            beliefs.likelihoods,
            space.degree,
            links=parameters.links,
            dispersion=beliefs.dispersion,
        )
        jacobian = space.product(jacobian)
        votes = space.map(_less_echo, votes, jacobian, beliefs.messages)
        del jacobian
    likelihoods = space.map(_weighed, start, votes, points, space.degree, parameters=parameters)
    return Beliefs(likelihoods, messages, parameters.dispersion)


def fit_links(
    space: Workspace, sample: Sample, beliefs: Beliefs, links: BlockModel, steps: int
) -> BlockModel:
    """Improve `links` by expectation-maximisation on the sampled edges."""
    likelihoods = space.take(beliefs.likelihoods, sample.rows)
    first = likelihoods[sample.sources]
    second = likelihoods[sample.targets]
    if beliefs.messages is not None:
        # Judge each edge by what its ends believe without it.
        messages = space.take(beliefs.messages, sample.rows)
        say = _vote_weight(space.take(space.degree, sample.rows), beliefs.dispersion)
        first -= say[sample.sources] * sample.weights[:, None] * messages[sample.targets]
        second -= say[sample.targets] * sample.weights[:, None] * messages[sample.sources]
    affinity = links.affinity
    ends = links.ends
    first = blocks.softmax(first + np.log(ends))
    second = blocks.softmax(second + np.log(ends))
    for _ in range(steps):
        fit = np.einsum("ij,ij->i", first @ affinity, second)
        counts = affinity * ((first * (sample.weights / fit)[:, None]).T @ second)
        # Half an imagined edge between each pair of clusters tempers a small sample.
        joint = (counts + counts.T + 1) / (2 * counts.sum() + counts.size)
        ends = joint.sum(axis=1)
        affinity = joint / np.outer(ends, ends)
    return BlockModel(affinity.astype(np.float32), ends.astype(np.float32))


def fit_dispersion(space: Workspace, posterior: Tall) -> float:
    """How much more often two neighbours of a node share a cluster than its own cluster accounts for."""
    around = space.product(posterior)
    repeats = space.product(space.map(_squares, posterior))
    mixing = space.total(blocks.cross, posterior, around)
    alike = ((mixing / np.maximum(mixing.sum(axis=1, keepdims=True), 1e-9)) ** 2).sum(axis=1)
    found, expected, pairs = space.total(
        _pair_shares, posterior, around, repeats, space.degree, alike=alike.astype(np.float32)
    )
    return float(np.clip((found - expected) / max(pairs - expected, 1e-9), 0, 1))


def _vote_weight(degree: Block, dispersion: float) -> Block:
    """The weight of one vote: the vote's share, over the design effect of a correlated sample."""
    return (1 - dispersion) / (1 + blocks.namespace(degree).clip(degree - 1, 0, None) * dispersion)


def _messages(likelihoods: Block, *, links: BlockModel) -> Block:
    xp = blocks.namespace(likelihoods)
    logs = xp.log(blocks.softmax(likelihoods + xp.log(links.ends)) @ links.affinity)
    return logs - blocks.row_sums(logs) / logs.shape[1]


def _jacobian_diagonal(likelihoods: Block, degree: Block, *, links: BlockModel, dispersion: float) -> Block:
    """How far a node's message moves with a message that it got: the diagonal of the Jacobian."""
    xp = blocks.namespace(likelihoods)
    n_clusters = likelihoods.shape[1]
    belief = blocks.softmax(likelihoods + xp.log(links.ends))
    contrast = (xp.linalg.diagonal(links.affinity) - 1) / (1 - links.ends) * n_clusters / (n_clusters - 1)
    return belief * (1 - belief) * contrast / (belief @ links.affinity) * _vote_weight(degree, dispersion)


def _less_echo(votes: Block, jacobian: Block, sent: Block) -> Block:
    return votes - jacobian * sent


def _weighed(start: Block, votes: Block, points: Block, degree: Block, *, parameters: VoteRound) -> Block:
    own = parameters.own
    dispersion = parameters.dispersion
    likelihoods = dispersion * start + _vote_weight(degree, dispersion) * votes
    if own is None:
        return likelihoods
    return likelihoods + (1 - dispersion) * log_likelihoods(points, mixture=own)


def _squares(block: Block) -> Block:
    return blocks.namespace(block).einsum("ij,ij->i", block, block)[:, None]


def _pair_shares(posterior: Block, around: Block, repeats: Block, degree: Block, *, alike: Block) -> Block:
    xp = blocks.namespace(degree)
    counted = blocks.floats(degree > 1.5)
    found = (_squares(around) - repeats) / xp.clip(degree * (degree - 1), 0.75, None)
    return xp.sum(blocks.side_by_side(found, posterior @ alike[:, None], counted) * counted, axis=0)
