"""Apply a submodel to a graph, a few columns at a time."""

from collections.abc import Iterator, Sequence
from copy import copy
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np

from graphfill.compute import Block, Tall, Workspace, blocks
from graphfill.graph.protocol import GraphLike
from graphfill.imputation.blocks.check import calibration
from graphfill.imputation.blocks.check.holdout import draw_rows
from graphfill.imputation.blocks.dense_targets import free_columns, predict_dense
from graphfill.imputation.blocks.features import Features, own_cells
from graphfill.imputation.blocks.layout import Layout, Part, Target, standardised
from graphfill.imputation.blocks.linear import Estimates, Predictor
from graphfill.imputation.blocks.nodes import AllNodes
from graphfill.imputation.blocks.projection import projected
from graphfill.imputation.blocks.ranked_targets import predict_ranked
from graphfill.imputation.blocks.stages.candidates import N_CANDIDATES, commonest
from graphfill.imputation.blocks.stages.sparse_ridge import SparseRidge
from graphfill.imputation.blocks.submodel import Submodel, sparse_columns, with_blanks
from graphfill.imputation.blocks.targets import Inputs, TargetModel
from graphfill.imputation.strips import Moments, strip_width
from graphfill.utils.progress import progress

MOST_SORTED = 250_000
"""A larger graph's ids are not brought together to be sorted."""


class NodePiece(NamedTuple):
    """Results for every node, in the attributes' units.

    "estimates" and "spreads" have a column for each of the `attributes`; a binary column's estimate is a
    probability. "candidates" are those of the ranked target with these attributes, and then their scores.
    """

    role: str
    attributes: np.ndarray
    values: Tall


class _Placed(NamedTuple):
    """A target's columns in a part, its mask group, and its ridge on this graph's links."""

    target: Target
    model: TargetModel
    places: np.ndarray
    group: int
    links: SparseRidge | None = None


class Prediction:
    """One submodel on one graph."""

    def __init__(self, space: Workspace, graph: GraphLike, model: Submodel, moments: Moments) -> None:
        self._model, self._moments = model, moments
        space = _numbered_by_id(space, graph) if model.view and graph.n_nodes <= MOST_SORTED else space
        self._raw = model.scope.edges(space, graph) if model.view else space
        self._space, groups = projected(self._raw, model.projection, graph.groups)
        self._layout = Layout(groups, model.scaling, model.targets)
        self._sources = np.arange(len(groups)) if model.projection is None else model.projection.sources
        self._applies = model.scope.applies(space, graph)

    def pieces(self, spreads: bool) -> Iterator[NodePiece]:
        """The dense targets, in the order of their columns if all are narrow; then the ranked ones."""
        pairs, layout = list(zip(self._model.targets, self._model.models, strict=True)), self._layout
        together = any(model.stack and not target.ranked for target, model in pairs)
        narrow, wide = (
            np.sort(
                np.concatenate(
                    [
                        np.zeros(0, int),
                        *(x.columns for x, _ in pairs if not x.ranked and (together and x.is_narrow) == own),
                    ]
                )
            )
            for own in (True, False)
        )
        parts = layout.parts(narrow, len(layout.groups)) + layout.parts(
            wide, strip_width(self._space.n_nodes)
        )
        ranked = [pair for pair in pairs if pair[0].ranked]
        with progress("Filling", len(parts) + len(ranked)) as advance:
            for part in parts:
                yield from self._dense(part, spreads)
                advance()
            for target, model in ranked:
                yield NodePiece("candidates", target.attributes, self._ranked(target, model))
                advance()

    @cached_property
    def _features(self) -> Features:
        assert self._model.view is not None
        space, groups = self._space, self._layout.groups
        partial = bool(groups.any())
        if partial and self._model.scope.node_types:
            filled = np.unique(groups[np.concatenate([x.columns for x in self._model.targets])])
            partial = bool(space.total(_count_partial, space.known, self._applies, groups=filled))
        return Features(AllNodes(space, self._applies, partial), self._layout, self._model.view)

    @cached_property
    def _shared(self) -> tuple[Predictor | None, Inputs | None]:
        """Both at once, so that the walks of the components can then be dropped."""
        model, space, features = self._model, self._space, self._features
        sums, inputs = features.component_sums(), None
        linear = model.linear and Predictor(features, sums, model.linear, [x.blend for x in model.models])
        if (sources := model.sources) is not None:
            has_links = any(x.particulars and x.particulars.has_links for x in model.models)
            chosen = self._applies if has_links else space.map(lambda x: 0 * x, self._applies)
            cells = space.map(own_cells, space.attributes, space.known, part=self._layout.part(sources.cells))
            words = space.map_on_host(sparse_columns, self._raw.attributes, columns=sources.words)
            words = space.map_on_host(with_blanks, words, cells, blanks=sources.blanks)
            context = features.context(sources.paths, sums).values
            inputs = Inputs(cells, context, words, features.links(sources.paths, chosen))
        return linear, inputs

    @cached_property
    def _examples(self) -> tuple[Any, ...]:
        """The words, links, modelled columns, attributes and mask of as many known rows as at the fit."""
        space, inputs = self._space, self._shared[1]
        assert inputs is not None and self._model.sources is not None
        groups = np.unique([self._layout.groups[x.columns[0]] for x in self._model.targets])
        usable = space.map(_any_known, space.known, self._applies, groups=groups)
        rate = self._model.sources.n_examples / max(
            float(space.total(lambda x: blocks.namespace(x).sum(x), usable)), 1
        )
        rows = draw_rows(space, space.map(lambda x, rate: x * rate, usable, rate=float(rate)), 0)
        rows = np.random.default_rng(0).permutation(rows[np.argsort(space.take(space.index, rows))])
        return tuple(
            space.take(x, rows)
            for x in (inputs.words, inputs.links, space.attributes, self._raw.attributes, space.known)
        )

    def _link_ridge(self, target: Target, model: TargetModel) -> SparseRidge | None:
        if model.particulars is None or not model.particulars.has_links:
            return None
        *_, known = self._examples
        words, links, columns, attributes, known = (
            x[known[:, self._layout.groups[target.columns[0]]]] for x in self._examples
        )
        if model.ranker is None:
            values = standardised(columns, known, part=self._layout.part(target.columns))[
                :, free_columns(target)
            ]
        else:
            values = model.ranker.ridge_values(sparse_columns(attributes, columns=target.attributes))
        return model.particulars.on_links(words, links, values)

    def _dense(self, part: Part, spreads: bool) -> Iterator[NodePiece]:
        space, placed = self._space, []
        curve, (fallback, radius) = (np.zeros((n, len(part.columns)), np.float32) for n in (3, 2))
        for target, model in zip(self._model.targets, self._model.models, strict=True):
            if not target.ranked and len(places := np.flatnonzero(np.isin(part.columns, target.columns))):
                placed.append(_Placed(target, model, places, int(self._layout.groups[target.columns[0]])))
                fallback[places], radius[places] = model.fallback, model.radius if model.blend else np.inf
                if target.kind == "binary" and model.curve is not None:
                    curve[:, places] = model.curve[:, None]
        stacked = [x._replace(links=self._link_ridge(x.target, x.model)) for x in placed if x.model.stack]
        numbers = [x for x in placed if x.model.errors is not None and spreads]
        zeros = space.map(lambda x: 0 * x, space.degree)
        linear, gates, log_errors = Estimates(zeros, remoteness=zeros), zeros, zeros
        if any(x.model.blend for x in placed):
            predictor, inputs = self._shared
            assert predictor is not None
            linear, gates = predictor.predict(part, bool(stacked or numbers)), predictor.gates
        estimates = linear.blend
        if stacked:
            assert inputs is not None and self._model.sources is not None
            loops = self._features.loop_means(self._model.sources.paths, part)
            both = space.map_on_host(
                _stack, space.known, self._applies, *inputs, *linear, *loops, placed=stacked
            )
            estimates = space.map(lambda x: x[:, : x.shape[1] // 2], both)
            log_errors = space.map(lambda x: x[:, x.shape[1] // 2 :], both)
        if fallback.any():
            estimates = space.map(_snapped, estimates, fallback=fallback, radius=radius)
        settings = {
            "part": part,
            "curve": curve if curve.any() else None,
            "floor": self._model.floor[part.columns],
        }
        yield NodePiece(
            "estimates",
            self._sources[part.columns],
            space.map(_in_units, estimates, space.attributes, **settings),
        )
        if numbers:
            arrays, places = (
                (estimates, linear.remoteness, log_errors, gates),
                np.concatenate([x.places for x in numbers]),
            )
            found = space.map_on_host(_spreads, *arrays, placed=numbers, scale=part.scale)
            yield NodePiece("spreads", self._sources[part.columns[places]], found)

    def _ranked(self, target: Target, model: TargetModel) -> Tall:
        space = self._space
        if model.ranker is None:
            row = np.concatenate(commonest(self._moments.mean[target.attributes]), dtype=np.float32)
            return space.map(lambda x, row: 0 * x + row, space.degree, row=row)
        inputs = self._shared[1]
        assert inputs is not None and self._model.sources is not None
        levels = space.map_on_host(sparse_columns, self._raw.attributes, columns=target.attributes)
        votes = self._features.votes(self._model.sources.paths, levels, len(target.attributes))
        group = int(self._layout.groups[target.columns[0]])
        placed = _Placed(target, model, target.columns, group, self._link_ridge(target, model))
        return space.map_on_host(_rank, space.known, self._applies, *inputs, *votes, placed=placed)


def _numbered_by_id(space: Workspace, graph: GraphLike) -> Workspace:
    """Folds and samples are drawn from `index`. If that is by type and id, row order does not matter."""
    ids, view = np.asarray(graph.ids[np.arange(graph.n_nodes)], object), copy(space)
    # By length first, so that numbers sort alike as text and as integers.
    keys = [
        (x, len(y), y) for x, y in zip(space.take_all(space.node_type).tolist(), map(str, ids), strict=True)
    ]
    view.index = space.put_all(np.argsort(sorted(range(len(keys)), key=keys.__getitem__)))
    return view


def _any_known(known: Block, applies: Block, *, groups: Block) -> Block:
    xp = blocks.namespace(known)
    return applies * xp.any(xp.take(known, groups, axis=1), axis=1, keepdims=True)


def _count_partial(known: Block, applies: Block, *, groups: Block) -> Block:
    xp = blocks.namespace(known)
    return xp.sum(_any_known(~known, applies, groups=groups) * xp.any(known, axis=1, keepdims=True))


def _stack(known: np.ndarray, applies: np.ndarray, *arrays: Any, placed: Sequence[_Placed]) -> np.ndarray:
    """The estimates, stacked in the gaps, then their log errors; from inputs, estimates and loops."""
    inputs, rest = Inputs(*arrays[: len(Inputs._fields)]), arrays[len(Inputs._fields) :]
    estimates, log_errors = rest[0].copy(), np.zeros_like(rest[0])
    for target, model, places, group, links in placed:
        if len(rows := np.flatnonzero(~known[:, group] & (applies[:, 0] > 0))):
            own = [np.broadcast_to(x, estimates.shape)[np.ix_(rows, places)] for x in rest]
            linear, loops = Estimates(*own[: len(Estimates._fields)]), own[len(Estimates._fields) :]
            found = predict_dense(target, model, links, linear, loops, inputs.rows(rows))
            estimates[np.ix_(rows, places)], log_errors[np.ix_(rows, places)] = (
                found.estimates,
                found.log_error[:, None],
            )
    return np.hstack([estimates, log_errors])


def _rank(known: np.ndarray, applies: np.ndarray, *arrays: Any, placed: _Placed) -> np.ndarray:
    found = np.zeros((len(known), 2 * N_CANDIDATES), np.float32)
    if len(rows := np.flatnonzero(~known[:, placed.group] & (applies[:, 0] > 0))):
        own = [x[rows] for x in arrays]
        inputs, votes = Inputs(*own[: len(Inputs._fields)]), own[len(Inputs._fields) :]
        found[rows] = predict_ranked(placed.model, placed.links, votes, inputs)
    return found


def _snapped(estimates: Block, *, fallback: Block, radius: Block) -> Block:
    xp = blocks.namespace(estimates)
    return xp.where(xp.abs(estimates - fallback) <= radius, fallback, estimates)


def _in_units(estimates: Block, attributes: Block, *, part: Part, curve: Block | None, floor: Block) -> Block:
    xp = blocks.namespace(estimates)
    found = estimates * xp.astype(part.scale, attributes.dtype) + xp.astype(part.mean, attributes.dtype)
    if curve is not None:
        found = xp.where(curve[1] > 0, calibration.probability(found, curve), found)
    return xp.maximum(found, xp.astype(floor, attributes.dtype))


def _spreads(*arrays: np.ndarray, placed: Sequence[_Placed], scale: np.ndarray) -> np.ndarray:
    """From the estimates, remoteness, log errors and gates."""
    estimates, remoteness, log_errors = (np.broadcast_to(x, (len(x), len(scale))) for x in arrays[:3])
    _, size, share = np.broadcast_to(arrays[3], (len(estimates), 3)).T[:, :, None]
    found = []
    for _, model, places, *_ in placed:
        assert model.errors is not None
        evidence = calibration.Evidence(
            estimates[:, places], remoteness[:, places], size, share, log_errors[:, places]
        )
        used = evidence if model.blend else evidence.of_constant(evidence.estimate)
        found.append(model.errors.spread(used) * scale[places])
    return np.hstack(found, dtype=np.float32)
