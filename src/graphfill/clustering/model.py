"""What a fit learns, and how it gives each node its probabilities."""

from typing import NamedTuple

import numpy as np

from graphfill.clustering.attributes import AttributeMap
from graphfill.clustering.mixture import Mixture, fit_gaussians, log_likelihoods
from graphfill.clustering.sample import Sample
from graphfill.clustering.search import Candidate, explained_entropy
from graphfill.clustering.views import FIRST_WIDTH, Recipe
from graphfill.clustering.votes import Links, fit_links, own_likelihoods, vote
from graphfill.compute import Block, Tall, Workspace, blocks

# Where no diffusion has carried the evidence along the edges, the votes must.
CARRYING_ROUNDS = 6


class Model(NamedTuple):
    """Everything needed to place the nodes of a graph.

    `recipe` is absent if the clusters came from the edges alone, and `own` if attributes have no say.
    `order` lists the mixture's clusters from the largest to the smallest.
    """

    mapping: AttributeMap | None
    recipe: Recipe | None
    mixture: Mixture
    own: Mixture | None
    links: Links
    rounds: int
    order: np.ndarray


def fit_model(space: Workspace, sample: Sample, best: Candidate, use_attributes: bool) -> tuple[Model, Tall]:
    """Complete the best candidate with a model of the votes. Returns it and the probabilities."""
    view, mixture = best.view, best.mixture
    likelihoods = log_likelihoods(view.points, mixture=mixture)
    own = None
    if use_attributes and view.source != "attributes":
        beliefs = blocks.softmax(likelihoods[sample.observed] + np.log(mixture.prior))
        own = fit_gaussians(sample.coordinates[:, : max(FIRST_WIDTH, len(mixture.prior))], beliefs)
    links = fit_links(sample, likelihoods, mixture.prior)
    rounds = CARRYING_ROUNDS if view.source == "attributes" else 1
    model = Model(sample.mapping, view.recipe, mixture, own, links, rounds, np.arange(len(mixture.prior)))
    result = probabilities(space, model, view.embedding)
    sizes = space.total(_sizes, result)
    if np.count_nonzero(sizes) < len(np.unique(best.labels)):
        # The votes would take away a cluster that was asked for.
        model = model._replace(rounds=0)
        result = probabilities(space, model, view.embedding)
        sizes = space.total(_sizes, result)
    order = np.argsort(-sizes, kind="stable")
    return model._replace(order=order), space.map(_columns, result, order=order)


def probabilities(space: Workspace, model: Model, embedding: Tall) -> Tall:
    """Read the mixture at each node's place in the embedding, then let the neighbours vote."""
    likelihoods = space.map(log_likelihoods, embedding, mixture=model.mixture)
    own = likelihoods if model.recipe is not None and not model.recipe.depth else _own(space, model)
    for _ in range(model.rounds):
        likelihoods = vote(space, likelihoods, own, model.links)
    return space.map(
        _columns, space.map(_posterior, likelihoods, prior=model.mixture.prior), order=model.order
    )


def extended_probabilities(space: Workspace, model: Model, rows: np.ndarray, fixed: np.ndarray) -> Tall:
    """Keep the `fixed` probabilities of the nodes in `rows`, and let votes carry them to all others."""
    kept = space.put(rows, fixed[:, np.argsort(model.order)])
    own = _own(space, model)
    likelihoods = space.map(lambda block: block * 0, kept) if own is None else own
    for _ in range(CARRYING_ROUNDS):
        likelihoods = space.map(_keep_likelihoods, likelihoods, kept, prior=model.mixture.prior)
        likelihoods = vote(space, likelihoods, own, model.links)
    posterior = space.map(_posterior, likelihoods, prior=model.mixture.prior)
    return space.map(_columns, space.map(_keep, posterior, kept), order=model.order)


def link_information(links: Links) -> float:
    """The share of a node's cluster that one neighbour gives away, under the model."""
    return explained_entropy(links.affinity * np.outer(links.ends, links.ends))


def _own(space: Workspace, model: Model) -> Tall | None:
    if model.own is None or model.mapping is None:
        return None
    return own_likelihoods(space, model.mapping, model.own)


def _posterior(likelihoods: Block, *, prior: Block) -> Block:
    return blocks.softmax(likelihoods + blocks.namespace(prior).log(prior))


def _columns(block: Block, *, order: Block) -> Block:
    return block[:, order]


def _sizes(block: Block) -> Block:
    xp = blocks.namespace(block)
    return xp.sum(blocks.one_hot(xp.argmax(block, axis=1), block.shape[1]), axis=0)


def _keep(block: Block, kept: Block) -> Block:
    xp = blocks.namespace(block)
    return xp.where(xp.sum(kept, axis=1, keepdims=True) > 0, kept, block)


def _keep_likelihoods(likelihoods: Block, kept: Block, *, prior: Block) -> Block:
    xp = blocks.namespace(kept)
    return xp.where(xp.sum(kept, axis=1, keepdims=True) > 0, xp.log((kept + 1e-12) / prior), likelihoods)
