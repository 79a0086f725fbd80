"""The last word on each node: its own attributes and its neighbours' votes, under a block model."""

from typing import NamedTuple

import numpy as np

from graphfill.clustering.attributes import AttributeMap, coordinates
from graphfill.clustering.mixture import Mixture, log_likelihoods
from graphfill.clustering.sample import Sample
from graphfill.compute import Block, Tall, Workspace, blocks

LINK_STEPS = 10


class Links(NamedTuple):
    """A degree-corrected block model.

    `affinity[a, b]` is how many times more often than chance an edge joins clusters a and b, and
    `ends[a]` is the share of all edge ends that lie in cluster a.
    """

    affinity: np.ndarray
    ends: np.ndarray


def fit_links(sample: Sample, likelihoods: np.ndarray, prior: np.ndarray) -> Links:
    """Fit the model by expectation-maximisation to the sampled edges whose ends both have evidence."""
    informed = likelihoods.any(axis=1)
    used = informed[sample.sources] & informed[sample.targets]
    beliefs = blocks.softmax(likelihoods + np.log(prior))
    first, second, weights = (
        beliefs[sample.sources[used]],
        beliefs[sample.targets[used]],
        sample.weights[used],
    )
    # As many imagined edges as there are pairs of clusters, at random, temper a small sample.
    imagined = np.outer(prior, prior) * len(prior) ** 2
    affinity = np.ones_like(imagined)
    ends = prior
    for _ in range(LINK_STEPS):
        fit = np.einsum("ij,ij->i", first @ affinity, second)
        counts = affinity * ((first * (weights / fit)[:, None]).T @ second)
        counts = counts + counts.T + imagined
        ends = counts.sum(axis=1) / counts.sum()
        affinity = counts / counts.sum() / np.outer(ends, ends)
    return Links(affinity.astype(np.float32), ends.astype(np.float32))


def own_likelihoods(space: Workspace, mapping: AttributeMap, mixture: Mixture) -> Tall:
    """What each node's own attributes say of its cluster."""
    return space.map(_own, space.attributes, space.known, mapping=mapping, mixture=mixture)


def vote(space: Workspace, likelihoods: Tall, own: Tall | None, links: Links) -> Tall:
    """The mean of the log-likelihoods so far and of those from a node's attributes and neighbours.

    The two rest on the same evidence, so their sum would count it twice.
    """
    messages = space.map(_half_message, likelihoods, links=links)
    return space.product(messages, None, [(0.5, term) for term in (likelihoods, own) if term is not None])


def _own(attributes: Block, known: Block, *, mapping: AttributeMap, mixture: Mixture) -> Block:
    points = coordinates(attributes, known, mapping=mapping)
    return log_likelihoods(points[:, : len(mixture.slopes)], mixture=mixture)


def _half_message(likelihoods: Block, *, links: Links) -> Block:
    xp = blocks.namespace(likelihoods)
    return 0.5 * xp.log(blocks.softmax(likelihoods + xp.log(links.ends)) @ links.affinity)
