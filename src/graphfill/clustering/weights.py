"""Make one adjacency of a graph's weights, relations and edge columns, in which no odd edge decides."""

from collections.abc import Sequence
from functools import partial
from typing import NamedTuple

import numpy as np
from scipy.special import entr, logit, rel_entr

from graphfill.clustering.communities.moves import fragments, merge
from graphfill.clustering.communities.objective import Objective
from graphfill.clustering.communities.partition import contract
from graphfill.clustering.inputs import SAMPLED_EDGES
from graphfill.compute import Workspace
from graphfill.compute.relations import Band, Direction

MOST_EDGE_COLUMNS = 3
CAPPED_FROM = 0.999
LEAST_EVENNESS = 0.5
"""Weights are capped at this quantile, and damped until they are worth this share of as many equal edges."""
MOST_LEFT_OUT = 4
LAYER_REFITS = 2
LEAST_FACTOR = 0.1
"""A layer that tells less than this share of what the best one does is left out."""
FULL_LOG_ODDS = 3.0
"""A relation counts in full from this log odds ratio up. A foreign key has no cycles, so can have any."""
SPLIT_GAIN = 1.05
"""A relation is split in two only if that raises its log-likelihood by this factor."""


class Layer(NamedTuple):
    """A relation, or the `Band` of it that one of its edge columns marks, and its weight."""

    relation: str
    values: str | None = None
    split: float = 0.0
    upper: bool = True
    factor: float = 1.0

    @property
    def key(self) -> str | Band:
        if self.values is None:
            return self.relation
        return Band(self.relation, values=self.values, split=self.split, upper=self.upper)

    @property
    def name(self) -> str:
        if self.values is None:
            return self.relation
        return f"{self.relation} ({self.values} {'>=' if self.upper else '<'} {self.split:g})"


class _SampledLayer(NamedTuple):
    """A layer's number of edges, and the ends of a sample of them."""

    layer: Layer
    n_edges: int
    sources: np.ndarray
    targets: np.ndarray

    def at_equal_noise(self) -> Layer:
        """The factor is one over the root of the mean degree of the nodes that the layer touches."""
        hits = np.unique(np.append(self.sources, self.targets), return_counts=True)[1]
        return self.layer._replace(factor=float(hits.mean() * self.n_edges / len(self.sources)) ** -0.5)


class _Weighing(NamedTuple):
    """Layers, and the log-likelihood of their edges under some communities."""

    likelihood: float
    layers: list[Layer]


Readings = list[list[_SampledLayer]]
"""The ways to read one relation: whole, which comes first, or split in two by an edge column."""


def weighted(space: Workspace, layers: Sequence[Layer]) -> Workspace:
    """The sum of the layers, or the adjacency if there are none, with weights on a logarithmic scale."""
    if layers:
        kept = [layer for layer in layers if layer.factor]
        return space.weighted_sum({x.key: _damping(space.weighted_sum({x.key: 1}), x.factor) for x in kept})
    weights = space.sample_edges(SAMPLED_EDGES, 0)[2]
    return space if np.allclose(weights, 1, atol=1e-6) else space.reweighted(_damping(space, 1))


def edge_columns(space: Workspace) -> list[tuple[str, str]]:
    """The first few numeric edge columns, each after its relation."""
    columns = dict.fromkeys((x.relation, x.values) for x in space.directions if x.values)
    return list(columns)[:MOST_EDGE_COLUMNS]


def fit_layers(space: Workspace, relations: list[str], rng: np.random.Generator) -> list[Layer]:
    """Weigh each relation by the log odds ratio with which its edges lie inside communities.

    Weights and communities are fitted in turn. At first each relation adds the same noise to a node.
    An edge column can split a relation in two, and its high and its low part are tried as starts.
    """
    columns = edge_columns(space)
    if len(relations) < 2 and not columns:
        return []
    whole = {name: _sample(space, Layer(name)) for name in relations}
    whole = {name: sampled for name, sampled in whole.items() if len(sampled.sources)}
    readings: dict[str, Readings] = {name: [[sampled]] for name, sampled in whole.items()}
    starts = [whole]
    for name, column in columns:
        if name in whole:
            splits = _splits(space, name, column)
            readings[name] += splits
            starts += [whole | {name: parts[0]} for parts in splits[:2]]
    if sum(map(len, readings.values())) < 2:
        return []

    def refit(layers: list[Layer]) -> _Weighing:
        return _weigh(list(readings.values()), _by_modularity(weighted(space, layers), rng))

    fits = [refit([sampled.at_equal_noise() for sampled in start.values()]) for start in starts]
    if max(fit.likelihood for fit in fits) < 0:
        # Communities that are no more than chance fit all relations alike, so each is left out in turn.
        for left_out in _rival_relations(space, whole):
            fits.append(refit([whole[name].at_equal_noise() for name in whole if name != left_out]))
    layers = max(fits, key=lambda fit: fit.likelihood).layers
    for _ in range(LAYER_REFITS):
        if all(layer.factor > 0.5 for layer in layers if layer.factor):
            break
        layers = refit(layers).layers
    return layers


def _by_modularity(space: Workspace, rng: np.random.Generator) -> np.ndarray:
    pieces = contract(space, space.degree, fragments(space, None, rng))
    return merge(pieces, Objective(1 / (2 * space.n_edges)), rng)[pieces.labels]


def _rival_relations(space: Workspace, whole: dict[str, _SampledLayer]) -> list[str]:
    """Those that join the same types of node as another relation does."""
    types = space.take_all(space.node_type)
    joined = [{types[sampled.sources[0]], types[sampled.targets[0]]} for sampled in whole.values()]
    return [name for name, own in zip(whole, joined, strict=True) if joined.count(own) > 1][:MOST_LEFT_OUT]


def _weigh(relations: list[Readings], labels: np.ndarray) -> _Weighing:
    """The best reading of each relation. The likelihood is less the description of `labels`."""
    likelihood = -len(labels) * entr(np.bincount(labels) / len(labels)).sum()
    layers = []
    for readings in relations:
        judged = [_judge(parts, labels) for parts in readings]
        best = max(judged, key=lambda reading: reading.likelihood)
        likelihood += best.likelihood
        layers += best.layers
    highest = max(layer.factor for layer in layers)
    factors = [layer.factor / highest if highest else 1.0 for layer in layers]
    scaled = [
        layer._replace(factor=factor if factor >= LEAST_FACTOR else 0.0)
        for layer, factor in zip(layers, factors, strict=True)
    ]
    return _Weighing(likelihood, scaled)


def _judge(parts: list[_SampledLayer], labels: np.ndarray) -> _Weighing:
    count = labels.max() + 1
    likelihood = 0.0
    layers = []
    for part in parts:
        first = labels[part.sources]
        second = labels[part.targets]
        expected = np.bincount(first, minlength=count) @ np.bincount(second, minlength=count) / len(first)
        inside = (np.count_nonzero(first == second) + 0.5) / (len(first) + 1)
        chance = (expected + 0.5) / (len(first) + 1)
        likelihood += part.n_edges * (rel_entr(inside, chance) + rel_entr(1 - inside, 1 - chance))
        log_odds = np.clip(logit(inside) - logit(chance), 0, FULL_LOG_ODDS)
        layers.append(part.layer._replace(factor=float(log_odds)))
    return _Weighing(likelihood / SPLIT_GAIN ** (len(parts) - 1), layers)


def _splits(space: Workspace, name: str, column: str) -> Readings:
    """The relation's highest third and the rest, its lowest third and the rest, then other bounds."""
    views = [space.along(Direction(name, reverse, column)) for reverse in (False, True)]
    values = np.concatenate([view.sample_edges(SAMPLED_EDGES, 0)[2] for view in views])
    above_least = values[values > values.min(initial=np.inf)]
    if not len(above_least):
        return []
    quantiles = np.quantile(values, [2 / 3, 1 / 3, 0.8, 0.5, 0.2], method="higher")
    high, low, *others = np.maximum(quantiles, above_least.min()).tolist()
    if values.min() < 0 < values.max():
        others.append(0.0)

    def halves(bound: float, upper_first: bool) -> list[_SampledLayer]:
        return [_sample(space, Layer(name, column, bound, upper)) for upper in (upper_first, not upper_first)]

    splits = [halves(high, True), halves(low, False)]
    splits += [halves(bound, True) for bound in sorted(set(others) - {high, low})]
    return [parts for parts in splits if all(len(part.sources) for part in parts)]


def _sample(space: Workspace, layer: Layer) -> _SampledLayer:
    view = space.weighted_sum({layer.key: 1})
    sources, targets, _ = view.sample_edges(SAMPLED_EDGES, 0)
    return _SampledLayer(layer, n_edges=view.n_edges, sources=sources, targets=targets)


def _damping(space: Workspace, factor: float) -> partial[np.ndarray]:
    """The knee is the highest decile, from the median up, that leaves the weights even enough."""
    weights = space.sample_edges(SAMPLED_EDGES, 0)[2]
    if not len(weights):
        weights = np.ones(1)
    cap, *knees = np.quantile(weights, [CAPPED_FROM, 0.9, 0.8, 0.7, 0.6, 0.5], method="lower").tolist()
    for knee in knees:
        damped = _damped(knee, cap, 1, weights)
        if damped.mean() ** 2 >= LEAST_EVENNESS * np.mean(damped**2):
            break
    return partial(_damped, knee, cap, factor / float(damped.mean()))


def _damped(knee: float, cap: float, factor: float, weights: np.ndarray) -> np.ndarray:
    """Proportional to the weight below the knee, to its logarithm above, and constant from the cap up."""
    return (factor * np.log1p(np.minimum(weights, cap, dtype=np.float64) / knee)).astype(np.float32)
