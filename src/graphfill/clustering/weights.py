"""Make one adjacency of a graph's weights, relations and edge columns, in which no odd edge decides."""

from collections.abc import Sequence
from functools import partial
from typing import NamedTuple

import numpy as np
from scipy.special import entr, logit, rel_entr

from graphfill.clustering.communities import by_modularity
from graphfill.compute import Workspace
from graphfill.compute.relations import Band, Direction
from graphfill.graph.protocol import GraphLike
from graphfill.utils.records import saved_as

SAMPLED_EDGES = 20_000
MOST_COLUMNS = 3
# Weights are capped at this quantile, and damped until they are worth this share of as many equal edges.
CAPPED_FROM, LEAST_EVENNESS = 0.999, 0.5
MOST_LEFT_OUT = 4
MOST_REFITS = 3
# A layer that tells less than this share of what the best one does is left out.
LEAST_FACTOR = 0.1
# A relation counts in full from this log odds ratio up. A foreign key has no cycles, so can have any.
FULL_LOG_ODDS = 3.0
# A relation is split in two only if that raises its log-likelihood by this factor.
SPLIT_GAIN = 1.05


@saved_as("relation", "values", "split", "upper", "factor")
class Layer(NamedTuple):
    """A relation, or the `Band` of it that one of its edge columns marks, and its weight."""

    relation: str
    values: str | None = None
    split: float = 0.0
    upper: bool = True
    factor: float = 1.0

    @property
    def key(self) -> str | Band:
        return (
            self.relation if self.values is None else Band(self.relation, self.values, self.split, self.upper)
        )

    @property
    def name(self) -> str:
        sign = ">=" if self.upper else "<"
        return self.relation + f" ({self.values} {sign} {self.split:g})" * (self.values is not None)


class _Drawn(NamedTuple):
    """A layer's number of edges, and a sample of their ends and weights."""

    layer: Layer
    n_edges: int
    sources: np.ndarray
    targets: np.ndarray
    weights: np.ndarray


def weighted(space: Workspace, layers: Sequence[Layer]) -> Workspace:
    """The sum of the layers, or the adjacency if there are none, with weights on a logarithmic scale."""
    if layers:
        kept = [layer for layer in layers if layer.factor]
        return space.weighted_sum({x.key: _damping(space.weighted_sum({x.key: 1}), x.factor) for x in kept})
    weights = space.sample_edges(SAMPLED_EDGES, 0)[2]
    return space if np.allclose(weights, 1, atol=1e-6) else space.reweighted(_damping(space, 1))


def dispersion_of(space: Workspace) -> float:
    """The variance of the weight of a pair of nodes, linked or not, over its mean."""
    weights = space.sample_edges(SAMPLED_EDGES, 0)[2].astype(np.float64)
    density = 2 * space.n_edges / max(space.n_nodes * (space.n_nodes - 1), 1)
    return (
        max(float(weights @ weights / weights.sum() - density * weights.mean()), 0.01)
        if len(weights)
        else 1.0
    )


def fit_layers(space: Workspace, graph: GraphLike, rng: np.random.Generator) -> list[Layer]:
    """Weigh each relation by the log odds ratio with which its edges lie inside communities.

    Weights and communities are fitted in turn. At first each relation adds the same noise to a node.
    An edge column can split a relation in two, and its high and its low part are tried as starts.
    """
    columns = list(dict.fromkeys((x.relation, x.values) for x in space.directions if x.values))[:MOST_COLUMNS]
    if len(graph.relation_names) < 2 and not columns:
        return []
    ways = {name: [[_draw(space, Layer(name))]] for name in graph.relation_names}
    parts = []
    for name, column in columns:
        ways[name] += (splits := _splits(space, name, column))
        parts += [way[0] for way in splits[:2]]
    ways = {name: found for name, found in ways.items() if found[0][0].n_edges}
    if sum(map(len, ways.values())) < 2:
        return []
    whole = {name: found[0][0] for name, found in ways.items()}
    starts = [whole, *(whole | {part.layer.relation: part} for part in parts)]

    def refit(layers: list[Layer]) -> tuple[float, list[Layer]]:
        return _refit(list(ways.values()), by_modularity(weighted(space, layers), rng))

    fits = [refit([_at_equal_noise(x) for x in start.values()]) for start in starts]
    if max(score for score, _ in fits) < 0:
        # Communities that are no more than chance fit all relations between the same types of node alike.
        types = {
            name: set(space.take(space.node_type, np.r_[x.sources[:1], x.targets[:1]]))
            for name, x in whole.items()
        }
        rivals = [name for name in whole if list(types.values()).count(types[name]) > 1][:MOST_LEFT_OUT]
        fits += [refit([_at_equal_noise(whole[x]) for x in whole if x != name]) for name in rivals]
    layers = max(fits, key=lambda fit: fit[0])[1]
    for _ in range(MOST_REFITS - 1):
        if min(layer.factor or 1 for layer in layers) > 0.5:
            break
        layers = refit(layers)[1]
    return layers


def _refit(ways: list[list[list[_Drawn]]], labels: np.ndarray) -> tuple[float, list[Layer]]:
    """The log-likelihood of `labels`, less their description, and the best layers of each relation."""
    count = labels.max() + 1
    total, layers = -len(labels) * entr(np.bincount(labels) / len(labels)).sum(), []

    def judged(drawn: _Drawn) -> tuple[float, Layer]:
        first, second, size = labels[drawn.sources], labels[drawn.targets], len(drawn.weights)
        inside = (np.count_nonzero(first == second) + 0.5) / (size + 1)
        chance = (np.bincount(first, minlength=count) @ np.bincount(second, minlength=count) / size + 0.5) / (
            size + 1
        )
        gain = drawn.n_edges * (rel_entr(inside, chance) + rel_entr(1 - inside, 1 - chance))
        return gain, drawn.layer._replace(
            factor=float(np.clip(logit(inside) - logit(chance), 0, FULL_LOG_ODDS))
        )

    for relation in ways:
        options = [[judged(drawn) for drawn in way] for way in relation]
        gains = [sum(gain for gain, _ in way) / SPLIT_GAIN ** (len(way) - 1) for way in options]
        total += max(gains)
        layers += [layer for _, layer in options[int(np.argmax(gains))]]
    if not (best := max(layer.factor for layer in layers)):
        return total, [layer._replace(factor=1.0) for layer in layers]
    return total, [x._replace(factor=x.factor / best * (x.factor >= LEAST_FACTOR * best)) for x in layers]


def _splits(space: Workspace, name: str, column: str) -> list[list[_Drawn]]:
    """The relation's edges with high values and the rest, and those with low values and the rest.

    The bound is zero if the column has both signs. Otherwise high and low are the outer thirds, and
    further bounds follow these two.
    """
    views = (space.along(Direction(name, reverse, column)) for reverse in (False, True))
    values = np.concatenate([view.sample_edges(SAMPLED_EDGES, 0)[2] for view in views])
    if not len(above := values[values > values.min(initial=np.inf)]):
        return []
    bounds = np.maximum(np.quantile(values, [2 / 3, 1 / 3, 0.8, 0.5, 0.2], method="higher"), above.min())
    bounds *= not values.min() < 0 < values.max()
    tried = [
        (bounds[0], True),
        (bounds[1], False),
        *((x, True) for x in np.setdiff1d(bounds[2:], bounds[:2])),
    ]
    ways = [
        [_draw(space, Layer(name, column, float(x), upper)) for upper in (high, not high)]
        for x, high in tried
    ]
    return [way for way in ways if all(len(part.weights) for part in way)]


def _draw(space: Workspace, layer: Layer) -> _Drawn:
    view = space.weighted_sum({layer.key: 1})
    return _Drawn(layer, view.n_edges, *view.sample_edges(SAMPLED_EDGES, 0))


def _at_equal_noise(drawn: _Drawn) -> Layer:
    """The factor is one over the root of the mean degree of the nodes that the layer touches."""
    hits = np.unique(np.r_[drawn.sources, drawn.targets], return_counts=True)[1]
    return drawn.layer._replace(factor=float(hits.mean() * drawn.n_edges / len(drawn.weights)) ** -0.5)


def _damping(space: Workspace, factor: float) -> partial[np.ndarray]:
    """The knee is the highest decile, from the median up, that leaves the weights even enough."""
    weights = space.sample_edges(SAMPLED_EDGES, 0)[2]
    weights = weights if len(weights) else np.ones(1)
    cap, *knees = np.quantile(weights, [CAPPED_FROM, 0.9, 0.8, 0.7, 0.6, 0.5], method="lower").tolist()
    for knee in knees:
        damped = _damped(knee, cap, 1, weights)
        if damped.mean() ** 2 >= LEAST_EVENNESS * np.mean(damped**2):
            break
    return partial(_damped, knee, cap, factor / float(damped.mean()))


def _damped(knee: float, cap: float, factor: float, weights: np.ndarray) -> np.ndarray:
    """Proportional to the weight below the knee, to its logarithm above, and constant from the cap up."""
    return (factor * np.log1p(np.minimum(weights, cap, dtype=np.float64) / knee)).astype(np.float32)
