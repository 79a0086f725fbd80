"""What a fit learns, and how it gives each node its probabilities."""

from typing import NamedTuple

import numpy as np

from graphfill.clustering.attributes import AttributeMap, coordinates
from graphfill.clustering.diffusion import carriers
from graphfill.clustering.mixture import Mixture, fit_gaussians, log_likelihoods
from graphfill.clustering.sample import Sample
from graphfill.clustering.search import Candidate
from graphfill.clustering.views import Recipe
from graphfill.clustering.votes import Beliefs, Links, Round, fit_dispersion, fit_links, vote
from graphfill.compute import Block, Tall, Workspace, blocks
from graphfill.utils.records import saved_as

MOST_ROUNDS = 10
# The votes stop once a round moves less than this share of the probability, or a small part of
# what the block model fails to explain: further rounds would follow its errors.
SETTLED = 0.005


@saved_as("mapping", "recipe", "mixture", "rounds", "n_votes", "order", "temperatures")
class Model(NamedTuple):
    """Everything needed to place the nodes of a graph.

    `recipe` is absent if the clusters came from the edges alone. The fit took the first `n_votes` of
    `rounds`. `order` lists the mixture's clusters from the largest to the smallest, less any that were too
    small. The log-probabilities of a node are divided by the temperature of its cluster.
    """

    mapping: AttributeMap | None
    recipe: Recipe | None
    mixture: Mixture
    rounds: list[Round]
    n_votes: int
    order: np.ndarray
    temperatures: np.ndarray

    @property
    def slopes(self) -> np.ndarray:
        """The mixture's slopes, with a row per cluster."""
        return self.mixture.slopes.T[self.order]


def fit_model(
    space: Workspace,
    sample: Sample,
    best: Candidate,
    use_attributes: bool,
    counted: np.ndarray,
    min_size: int,
) -> tuple[Model, Tall]:
    """Complete the best candidate with rounds of votes. Returns the model and the log-likelihoods.

    Clusters with fewer than `min_size` of the `counted` nodes are dropped.
    """
    prior = best.mixture.prior
    mapping = sample.mapping if use_attributes else None
    start = space.map(log_likelihoods, best.view.embedding, mixture=best.mixture)
    points = _points(space, mapping)

    beliefs, n_votes = Beliefs(start), 0
    rounds: list[Round] = []
    posterior = space.map(_posterior, start, prior=prior)
    sizes, sampled = space.total(_sizes, posterior), space.take(posterior, sample.rows)
    links = Links(np.ones((len(prior), len(prior)), np.float32), prior)
    while len(sample.weights) and len(prior) > 1 and n_votes < MOST_ROUNDS:
        links = fit_links(space, sample, beliefs, links, steps=2 if rounds else 10)
        own = None if mapping is None else fit_gaussians(sample.coordinates, sampled[sample.observed])
        rounds.append(Round(own, links, fit_dispersion(space, posterior)))
        del posterior
        earlier, beliefs = beliefs.likelihoods, vote(space, beliefs, start, points, rounds[-1])
        posterior = space.map(_posterior, beliefs.likelihoods, prior=prior)
        new_sizes, new_sampled = space.total(_sizes, posterior), space.take(posterior, sample.rows)
        if np.count_nonzero(new_sizes) < np.count_nonzero(sizes):
            # This vote would take away a cluster that was asked for.
            beliefs = Beliefs(earlier)
            break
        del earlier
        moved = np.abs(new_sampled - sampled)[sample.nodes].sum(axis=1).mean() / 2
        sizes, sampled, n_votes = new_sizes, new_sampled, n_votes + 1
        if moved < max(SETTLED, rounds[-1].dispersion / 4):
            break
    del posterior
    order = np.arange(len(prior))
    while True:
        labels = space.take_all(space.map(_best, beliefs.likelihoods, prior=prior, order=order))
        sizes = np.bincount(labels[counted], minlength=len(order))
        order = order[np.argsort(-sizes, kind="stable")]
        if sizes.min() >= min_size or len(order) == 1:
            break
        order = order[:-1]
    model = Model(
        mapping, best.view.recipe, best.mixture, rounds, n_votes, order, np.ones(len(order), np.float32)
    )
    return model, beliefs.likelihoods


def probabilities(space: Workspace, model: Model, embedding: Tall) -> Tall:
    """Read the mixture at each node's place in the embedding, then repeat the fit's votes."""
    start = space.map(log_likelihoods, embedding, mixture=model.mixture)
    beliefs, points = Beliefs(start), _points(space, model.mapping)
    for parameters in model.rounds[: model.n_votes]:
        beliefs = vote(space, beliefs, start, points, parameters)
    return posteriors(space, model, beliefs.likelihoods)


def extended_probabilities(space: Workspace, model: Model, rows: np.ndarray, fixed: np.ndarray) -> Tall:
    """Keep the `fixed` probabilities of the nodes in `rows`, and let votes carry them to all others."""
    prior = model.mixture.prior
    logs = np.full((len(rows), len(prior)), -30, np.float32)
    logs[:, model.order] = np.log(fixed + 1e-12) * model.temperatures[fixed.argmax(axis=1), None]
    kept, start = space.put(rows, fixed), space.put(rows, logs - np.log(prior))
    beliefs, points = Beliefs(start), _points(space, model.mapping)
    for parameters in model.rounds[-1:] * MOST_ROUNDS:
        beliefs = vote(space, beliefs, start, points, parameters)
        beliefs = beliefs._replace(likelihoods=space.map(_where_kept, kept, start, beliefs.likelihoods))
    return space.map(_where_kept, kept, kept, posteriors(space, model, beliefs.likelihoods))


def most_probable(block: Block) -> Block:
    return blocks.namespace(block).argmax(block, axis=1)


def posteriors(space: Workspace, model: Model, likelihoods: Tall) -> Tall:
    """The probabilities of the kept clusters, of shape (n_nodes, n_clusters)."""
    return space.map(
        _tempered, likelihoods, prior=model.mixture.prior, order=model.order, heat=model.temperatures
    )


def _points(space: Workspace, mapping: AttributeMap | None) -> Tall:
    """The coordinates that a node's own vote is read from; any array will do where there is no such vote."""
    return (
        space.degree
        if mapping is None
        else space.map(coordinates, space.attributes, space.known, mapping=mapping)
    )


def _posterior(likelihoods: Block, *, prior: Block) -> Block:
    return blocks.softmax(likelihoods + blocks.namespace(prior).log(prior))


def _best(likelihoods: Block, *, prior: Block, order: Block) -> Block:
    return most_probable((likelihoods + blocks.namespace(prior).log(prior))[:, order])


def _tempered(likelihoods: Block, *, prior: Block, order: Block, heat: Block) -> Block:
    """A node with no evidence keeps the prior as it is."""
    logs = (likelihoods + blocks.namespace(prior).log(prior))[:, order]
    return blocks.softmax(logs / (1 + (heat[most_probable(logs)][:, None] - 1) * carriers(likelihoods)))


def _sizes(block: Block) -> Block:
    xp = blocks.namespace(block)
    return xp.sum(blocks.one_hot(xp.argmax(block, axis=1), block.shape[1]), axis=0)


def _where_kept(kept: Block, first: Block, second: Block) -> Block:
    return blocks.namespace(kept).where(blocks.row_sums(kept) > 0, first, second)
