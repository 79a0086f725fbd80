"""What a fit learns, and how it gives each node its probabilities."""

from typing import NamedTuple

import numpy as np

from graphfill.clustering.attributes import AttributeMap, coordinates
from graphfill.clustering.mixture import Mixture, fit_gaussians, log_likelihoods
from graphfill.clustering.sample import Sample
from graphfill.clustering.search import Candidate
from graphfill.clustering.views import FIRST_WIDTH, Recipe
from graphfill.clustering.votes import Beliefs, Links, Round, fit_dispersion, fit_links, vote
from graphfill.compute import Block, Tall, Workspace, blocks
from graphfill.utils.records import saved_as

MOST_ROUNDS = 10
# The votes stop once a round moves less than this share of the probability, or a small part of
# what the block model fails to explain: further rounds would follow its errors.
SETTLED = 0.005


@saved_as("mapping", "recipe", "mixture", "rounds", "n_votes", "order")
class Model(NamedTuple):
    """Everything needed to place the nodes of a graph.

    `recipe` is absent if the clusters came from the edges alone. The fit took the first `n_votes` of
    `rounds`. `order` lists the mixture's clusters from the largest to the smallest.
    """

    mapping: AttributeMap | None
    recipe: Recipe | None
    mixture: Mixture
    rounds: list[Round]
    n_votes: int
    order: np.ndarray


def fit_model(space: Workspace, sample: Sample, best: Candidate, use_attributes: bool) -> tuple[Model, Tall]:
    """Complete the best candidate with rounds of votes. Returns the model and the probabilities."""
    prior = best.mixture.prior
    mapping = sample.mapping if use_attributes else None
    start = space.map(log_likelihoods, best.view.embedding, mixture=best.mixture)
    points = _points(space, mapping, len(prior))
    own_points = sample.coordinates[:, : _width(len(prior))]

    beliefs, n_votes = Beliefs(start), 0
    rounds: list[Round] = []
    posterior = space.map(_posterior, start, prior=prior)
    sizes, sampled = space.total(_sizes, posterior), space.take(posterior, sample.rows)
    links = Links(np.ones((len(prior), len(prior)), np.float32), prior)
    while len(sample.weights) and len(prior) > 1 and n_votes < MOST_ROUNDS:
        links = fit_links(space, sample, beliefs, links, steps=2 if rounds else 10)
        own = None if mapping is None else fit_gaussians(own_points, sampled[sample.observed])
        rounds.append(Round(own, links, fit_dispersion(space, posterior)))
        del posterior
        earlier, beliefs = beliefs.likelihoods, vote(space, beliefs, start, points, rounds[-1])
        posterior = space.map(_posterior, beliefs.likelihoods, prior=prior)
        new_sizes, new_sampled = space.total(_sizes, posterior), space.take(posterior, sample.rows)
        if np.count_nonzero(new_sizes) < np.count_nonzero(sizes):
            # This vote would take away a cluster that was asked for.
            posterior = space.map(_posterior, earlier, prior=prior)
            break
        del earlier
        moved = np.abs(new_sampled - sampled)[sample.nodes].sum(axis=1).mean() / 2
        sizes, sampled, n_votes = new_sizes, new_sampled, n_votes + 1
        if moved < max(SETTLED, rounds[-1].dispersion / 4):
            break
    order = np.argsort(-sizes, kind="stable")
    model = Model(mapping, best.view.recipe, best.mixture, rounds, n_votes, order)
    return model, space.map(_columns, posterior, order=order)


def probabilities(space: Workspace, model: Model, embedding: Tall) -> Tall:
    """Read the mixture at each node's place in the embedding, then repeat the fit's votes."""
    start = space.map(log_likelihoods, embedding, mixture=model.mixture)
    beliefs, points = Beliefs(start), _points(space, model.mapping, len(model.order))
    for parameters in model.rounds[: model.n_votes]:
        beliefs = vote(space, beliefs, start, points, parameters)
    posterior = space.map(_posterior, beliefs.likelihoods, prior=model.mixture.prior)
    return space.map(_columns, posterior, order=model.order)


def extended_probabilities(space: Workspace, model: Model, rows: np.ndarray, fixed: np.ndarray) -> Tall:
    """Keep the `fixed` probabilities of the nodes in `rows`, and let votes carry them to all others."""
    prior = model.mixture.prior
    fixed = fixed[:, np.argsort(model.order)]
    kept, start = space.put(rows, fixed), space.put(rows, np.log((fixed + 1e-12) / prior))
    beliefs, points = Beliefs(start), _points(space, model.mapping, len(prior))
    for parameters in model.rounds[-1:] * MOST_ROUNDS:
        beliefs = vote(space, beliefs, start, points, parameters)
        beliefs = beliefs._replace(likelihoods=space.map(_where_kept, kept, start, beliefs.likelihoods))
    posterior = space.map(_posterior, beliefs.likelihoods, prior=prior)
    return space.map(_columns, space.map(_where_kept, kept, kept, posterior), order=model.order)


def _width(n_clusters: int) -> int:
    return max(FIRST_WIDTH, n_clusters)


def _points(space: Workspace, mapping: AttributeMap | None, n_clusters: int) -> Tall:
    """The coordinates that a node's own vote is read from; any array will do where there is no such vote."""
    if mapping is None:
        return space.degree
    return space.map(_leading, space.attributes, space.known, mapping=mapping, width=_width(n_clusters))


def _leading(attributes: Block, known: Block, *, mapping: AttributeMap, width: int) -> Block:
    return coordinates(attributes, known, mapping=mapping)[:, :width]


def _posterior(likelihoods: Block, *, prior: Block) -> Block:
    return blocks.softmax(likelihoods + blocks.namespace(prior).log(prior))


def _columns(block: Block, *, order: Block) -> Block:
    return block[:, order]


def _sizes(block: Block) -> Block:
    xp = blocks.namespace(block)
    return xp.sum(blocks.one_hot(xp.argmax(block, axis=1), block.shape[1]), axis=0)


def _where_kept(kept: Block, first: Block, second: Block) -> Block:
    return blocks.namespace(kept).where(blocks.row_sums(kept) > 0, first, second)
