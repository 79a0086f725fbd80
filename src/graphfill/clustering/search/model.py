"""From a mixture in a view to each node's probabilities: what a fit learns, and how it is applied."""

import operator
from typing import NamedTuple

import numpy as np

from graphfill.clustering.agreement import Retention
from graphfill.clustering.inputs import ClusterInputs, ClusterRequest, carriers
from graphfill.clustering.search.gaps import balancing_offsets, gaps_look_random
from graphfill.clustering.search.mixture import Mixture, cluster_means, fit_gaussians, log_likelihoods
from graphfill.clustering.search.sample import Sample
from graphfill.clustering.search.views import EmbeddingRecipe, SearchView, follow_recipe
from graphfill.clustering.search.votes import Beliefs, BlockModel, VoteRound, fit_dispersion, fit_links, vote
from graphfill.compute import Block, Tall, Workspace, blocks

MOST_VOTING_ROUNDS = 20
SETTLED_VOTE = 0.005
"""The votes stop once a round moves less than this share of the probability, or a small part of what the
block model fails to explain: further rounds would follow its errors."""
HOTTEST = 1000.0


class MixtureModel(NamedTuple):
    """Everything needed to place the nodes of a graph among a few clusters.

    Attributes
    ----------
    recipe : absent if the clusters came from the edges alone
    rounds, n_votes : the fit took the first `n_votes` of the rounds
    order : the mixture's clusters from the largest to the smallest, less any that were too small
    offsets : added to the log-probabilities of a node without attributes, one for each of the mixture's
    temperatures : divide the log-probabilities of each cluster's nodes
    """

    recipe: EmbeddingRecipe | None
    mixture: Mixture
    rounds: list[VoteRound]
    n_votes: int
    order: np.ndarray
    offsets: np.ndarray
    temperatures: np.ndarray

    def probabilities(self, space: Workspace, points: Tall) -> Tall:
        """Read the mixture at each node's place in the embedding, then repeat the fit's votes."""
        assert self.recipe is not None
        start = space.map(log_likelihoods, follow_recipe(space, points, self.recipe), mixture=self.mixture)
        beliefs = Beliefs(start)
        for parameters in self.rounds[: self.n_votes]:
            beliefs = vote(space, beliefs, start, points, parameters)
        return self.posteriors(space, beliefs.likelihoods, points)

    def extended(
        self, space: Workspace, points: Tall, rows: np.ndarray, fixed: np.ndarray, unreached: np.ndarray
    ) -> Tall:
        """The probabilities that votes carry to all nodes from the `fixed` ones of the nodes in `rows`.

        The `unreached` nodes get the prior: their votes would only echo each other.
        """
        logs = np.full((len(rows), len(self.mixture.prior)), -30, np.float32)
        logs[:, self.order] = np.log(fixed + 1e-12) * self.temperatures[fixed.argmax(axis=1), None]
        start = space.put(rows, logs - np.log(self.mixture.prior))
        beliefs = Beliefs(start)
        for parameters in self.rounds[-1:] * MOST_VOTING_ROUNDS:
            beliefs = vote(space, beliefs, start, points, parameters)
            beliefs = beliefs._replace(likelihoods=space.map(first_unless_zero, start, beliefs.likelihoods))
        reached = space.put_all((~unreached[:, None]).astype(np.float32))
        return self.posteriors(space, space.map(operator.mul, beliefs.likelihoods, reached), points)

    def posteriors(self, space: Workspace, likelihoods: Tall, points: Tall) -> Tall:
        """The probabilities of the kept clusters, of shape (n_nodes, n_clusters)."""
        settings = {"order": self.order, "offsets": self.offsets, "temperatures": self.temperatures}
        return space.map(_kept_posterior, likelihoods, points, prior=self.mixture.prior, **settings)

    def calibrated(self, likelihoods: np.ndarray, points: np.ndarray, refits: Retention) -> "MixtureModel":
        """With the temperatures at which confidence matches `refits`, on some nodes' `likelihoods`.

        One temperature for all says which clusters the model doubts. Each one's own fate then corrects that.
        """
        informed = likelihoods.any(axis=1)
        logs = _log_weights(likelihoods, points, self.mixture.prior, self.offsets)[informed][:, self.order]
        logs = np.asfortranarray(logs)
        labels = logs.argmax(axis=1)
        common = _least_temperatures(logs, np.zeros_like(labels), np.array([refits.overall]))
        confidence = blocks.softmax(logs / common).max(axis=1)
        expected = cluster_means(confidence[:, None], labels, len(self.order))[:, 0]
        return self._replace(temperatures=_least_temperatures(logs, labels, refits.shrunk_to(expected)))


class Drawn(NamedTuple):
    """The clusters that a model draws on the fitted graph, and the score of each count that was tried."""

    model: MixtureModel
    view: SearchView
    likelihoods: Tall
    labels: np.ndarray
    scores: dict[int, float]


def draw_clusters(
    inputs: ClusterInputs,
    sample: Sample,
    view: SearchView,
    mixture: Mixture,
    request: ClusterRequest,
    *,
    vote_on_attributes: bool,
) -> Drawn:
    """Complete a mixture with rounds of votes, and drop the clusters that come out too small."""
    space = inputs.space
    points = inputs.shared_points
    start = space.map(log_likelihoods, view.embedding, mixture=mixture)
    likelihoods, rounds, n_votes = _fit_votes(inputs, sample, start, mixture.prior, vote_on_attributes)
    if n_votes:
        # The votes may have moved many nodes, so the shares are estimated again.
        logs = space.take(likelihoods, sample.rows[sample.nodes]) + np.log(mixture.prior)
        mixture = mixture._replace(prior=blocks.softmax(logs).mean(axis=0) + np.float32(1e-9))
    order = np.arange(len(mixture.prior))
    offsets = np.zeros(len(order), np.float32)
    if vote_on_attributes and len(sample.weights):
        logs = space.take(likelihoods, sample.rows)
        observed = space.take(points, sample.rows).any(axis=1)
        if gaps_look_random(sample, observed):
            nodes = sample.nodes[logs[sample.nodes].any(axis=1)]
            offsets = balancing_offsets(logs[nodes] + np.log(mixture.prior), observed[nodes])

    def model_of(order: np.ndarray) -> MixtureModel:
        return MixtureModel(
            recipe=view.recipe,
            mixture=mixture,
            rounds=rounds,
            n_votes=n_votes,
            order=order,
            offsets=offsets,
            temperatures=np.ones(len(order), np.float32),
        )

    # A given count is kept even if some of its clusters stay empty.
    least = 0 if request.n_clusters and request.min_size == 1 else request.min_size
    while True:
        probabilities = model_of(order).posteriors(space, likelihoods, points)
        labels = space.take_all(space.map(most_probable, probabilities)).astype(np.int32)
        sizes = np.bincount(labels[request.counted], minlength=len(order))
        largest_first = np.argsort(-sizes, kind="stable")
        if sizes.min() < least and len(order) > 1:
            order = order[largest_first[:-1]]
        elif (np.diff(sizes) > 0).any():
            order = order[largest_first]
        else:
            return Drawn(model_of(order), view=view, likelihoods=likelihoods, labels=labels, scores={})


def most_probable(block: Block) -> Block:
    return blocks.namespace(block).argmax(block, axis=1)


def first_unless_zero(first: Block, second: Block) -> Block:
    """The rows of `first`, but those of `second` where they are all zero."""
    return blocks.namespace(first).where(carriers(first) > 0, first, second)


def _fit_votes(
    inputs: ClusterInputs, sample: Sample, start: Tall, prior: np.ndarray, on_attributes: bool
) -> tuple[Tall, list[VoteRound], int]:
    """The log-likelihoods after the votes, the rounds that were fitted, and how many of them were taken."""
    space = inputs.space
    rounds: list[VoteRound] = []
    if not len(sample.weights) or len(prior) == 1:
        return start, rounds, 0
    beliefs = Beliefs(start)
    links = BlockModel(affinity=np.ones((len(prior), len(prior)), np.float32), ends=prior)
    posterior = space.map(_posterior, start, prior=prior)
    sampled = space.take(posterior, sample.rows)
    while len(rounds) < MOST_VOTING_ROUNDS:
        links = fit_links(space, sample, beliefs, links, steps=2 if rounds else 10)
        own = fit_gaussians(sample.coordinates, sampled[sample.observed]) if on_attributes else None
        rounds.append(VoteRound(own=own, links=links, dispersion=fit_dispersion(space, posterior)))
        voted = vote(space, beliefs, start, inputs.shared_points, rounds[-1])
        posterior = space.map(_posterior, voted.likelihoods, prior=prior)
        earlier = sampled
        sampled = space.take(posterior, sample.rows)
        if len(np.unique(sampled.argmax(axis=1))) < len(np.unique(earlier.argmax(axis=1))):
            # This vote would take away a cluster.
            return beliefs.likelihoods, rounds, len(rounds) - 1
        beliefs = voted
        moved = np.abs(sampled - earlier)[sample.nodes].sum(axis=1).mean() / 2
        if moved < max(SETTLED_VOTE, rounds[-1].dispersion / 4):
            break
    return beliefs.likelihoods, rounds, len(rounds)


def _least_temperatures(logs: np.ndarray, groups: np.ndarray, limits: np.ndarray) -> np.ndarray:
    """For each group of rows, the least temperature from one up that keeps its mean confidence in its limit.

    They are found by bisection.
    """
    sizes = np.bincount(groups, minlength=len(limits))
    low = np.zeros(len(limits), np.float32)
    high = np.full(len(limits), np.log(HOTTEST), np.float32)
    for _ in range(12):
        middle = (low + high) / 2
        confidence = blocks.softmax(logs / np.exp(middle)[groups, None]).max(axis=1)
        is_too_sure = np.bincount(groups, confidence, len(limits)) > limits * sizes
        low = np.where(is_too_sure, middle, low)
        high = np.where(is_too_sure, high, middle)
    return np.exp(low)


def _posterior(likelihoods: Block, *, prior: Block) -> Block:
    return blocks.softmax(likelihoods + blocks.namespace(prior).log(prior))


def _kept_posterior(
    likelihoods: Block, points: Block, *, prior: Block, order: Block, offsets: Block, temperatures: Block
) -> Block:
    """A node with no evidence keeps the prior as it is."""
    logs = _log_weights(likelihoods, points, prior, offsets)[:, order]
    own = temperatures[most_probable(logs)][:, None]
    return blocks.softmax(logs / blocks.namespace(own).where(carriers(likelihoods) > 0, own, 1.0))


def _log_weights(likelihoods: Block, points: Block, prior: Block, offsets: Block) -> Block:
    lacks_attributes = carriers(likelihoods) * (1 - carriers(points))
    return likelihoods + blocks.namespace(prior).log(prior) + offsets * lacks_attributes
