"""Apply a fitted model to a graph."""

from collections.abc import Iterator

import numpy as np

from graphfill.compute import Block, Tall, Workspace, blocks
from graphfill.imputation import blend, calibration, context, examples, layout, own_cells
from graphfill.imputation.columns import Strip, strip_width
from graphfill.imputation.holdout import N_FOLDS, random_folds
from graphfill.imputation.layout import Part
from graphfill.imputation.model import Estimators, Model
from graphfill.imputation.tuning import commonness
from graphfill.imputation.walks import Walks, damped
from graphfill.utils.progress import progress


class Filler:
    """Estimates the cells of a graph, a strip of columns at a time."""

    def __init__(self, space: Workspace, groups: np.ndarray, model: Model) -> None:
        self._space, self._groups, self._model, self._walks = space, groups, model, Walks(space)
        self._masses: dict[int, list[tuple[Tall, Tall]]] = {}
        share = examples.known_share(space, groups, model.scaling)
        estimators = model.estimators
        self.gates = space.map(
            _gates,
            space.degree,
            share,
            log_degree=estimators.view.log_degree if estimators else 0.0,
            own=bool(estimators and estimators.factors),
        )
        self._weights, self._joint = _per_column(model)
        self._codes: list[tuple[Tall, np.ndarray]] = []
        if estimators is None:
            return
        decoder = estimators.regression.decoder
        self._codes.append((self._encode(share, estimators), decoder))
        if estimators.factors is not None and groups.max() > 0:
            settings = {
                "whole": layout.parts(groups, model.scaling, len(groups))[0],
                "decoder": decoder,
                "model": estimators.factors,
            }
            factors = space.map(
                own_cells.node_factors, space.attributes, space.known, self._codes[0][0], **settings
            )
            self._codes.append((factors, estimators.factors.loadings))

    def estimates(self) -> Iterator[tuple[Strip, Tall]]:
        """Each strip in the attributes' units, with binary columns as probabilities."""
        curves = np.zeros((3, len(self._groups)), np.float32)
        for target, rule in zip(self._model.targets, self._model.rules, strict=True):
            if target.kind == "binary" and rule.curve is not None:
                curves[:, target.columns] = rule.curve[:, None]
        for part in self._parts():
            columns = slice(part.strip.start, part.strip.stop)
            curve = curves[:, columns] if curves[:, columns].any() else None
            settings = {"part": part, "curve": curve, "floor": self._model.floor[columns]}
            yield (
                part.strip,
                self._space.map(_in_units, self._blend(part), self._space.attributes, **settings),
            )

    def evidence(self) -> Iterator[Tall]:
        """For each strip, the blend on the common scale and then each cell's remoteness."""
        for part in self._parts():
            blended = self._blend(part)
            yield blended
            unreached = [x for _, x in self._reach(part)] if self._model.estimators else []
            yield self._space.map(lambda x, *rest: 0 * x + sum(rest) / max(1, len(rest)), blended, *unreached)

    def _parts(self) -> Iterator[Part]:
        pieces = layout.parts(self._groups, self._model.scaling, strip_width(self._space.n_nodes))
        with progress("Filling", len(pieces)) as advance:
            for part in pieces:
                yield part
                advance()

    def _blend(self, part: Part) -> Tall:
        space, columns = self._space, slice(part.strip.start, part.strip.stop)
        weights = self._weights[..., columns]
        if not weights.any():
            zeros = np.zeros(len(part.mean), np.float32)
            return space.map(lambda x, zeros: x * zeros, space.degree, zeros=zeros)
        values = space.map(layout.standardised, space.attributes, space.known, part=part)
        sums = self._walks.sums(values, range(len(weights) - 2))
        del values
        walked = space.map(lambda x: 0 * x, space.degree)
        before = near = space.map(lambda x: x + 1, walked)
        for level, (divisor, unreached) in enumerate(self._reach(part)):
            walked = space.map(
                _add_level, walked, next(sums), self.gates, before, divisor, weights=weights[level]
            )
            before, near = unreached, unreached if level == 0 else near
        del sums
        codes, decoders = zip(*self._codes, strict=True)
        settings = {
            "decoders": [x[:, columns] for x in decoders],
            "weights": weights[-2:],
            "joint": self._joint[:, columns],
        }
        return space.map(_finish, walked, self.gates, near, *codes, **settings)

    def _reach(self, part: Part) -> Iterator[tuple[Tall, Tall]]:
        """For each level, its divisor and how far it and the shorter walks fail to find a known value."""
        if len(part.strip.groups) > 1:
            return self._walk_mask(part)
        group = int(part.strip.groups[0])
        if group not in self._masses:
            self._masses = {group: list(self._walk_mask(part))}
        return iter(self._masses[group])

    def _walk_mask(self, part: Part) -> Iterator[tuple[Tall, Tall]]:
        assert self._model.estimators is not None
        space = self._space
        unreached = space.map(lambda x: 0 * x + 1, space.degree)
        masses = self._walks.sums(
            space.map(examples.part_mask, space.known, part=part), range(self._model.estimators.view.n_levels)
        )
        for level, mass in enumerate(masses):
            divisor = space.map(damped, mass, space.degree, level=level)
            unreached = space.map(
                lambda before, mass, divisor: before * (1 - mass / divisor), unreached, mass, divisor
            )
            yield divisor, unreached

    def _encode(self, share: Tall, estimators: Estimators) -> Tall:
        """Each node's code."""
        space, view = self._space, estimators.view
        sums = self._surroundings(
            examples.summarised(space, share, self._groups, self._model.scaling, view), view
        )
        settings = {
            "levels": view.levels,
            "features": estimators.regression.features,
            "encoder": estimators.regression.encoder,
        }
        return space.map(context.encode, space.degree, *sums, **settings)

    def _surroundings(self, summary: Tall, view: examples.View) -> list[Tall]:
        """Walks would bring a partly known row's own values back to it, so such rows are hidden in turn."""
        if self._groups.max() == 0:
            return list(self._walks.sums(summary, view.levels))
        space = self._space
        folds, sums = space.map(_partial_folds, space.known, space.index), [summary] * len(view.levels)
        for fold in map(float, range(N_FOLDS)):
            hidden = space.map(examples.without, summary, folds, fold=fold)
            for number, state in enumerate(self._walks.sums(hidden, view.levels)):
                sums[number] = space.map(_replace, sums[number], state, folds, fold=fold) if fold else state
        return sums


def _per_column(model: Model) -> tuple[np.ndarray, np.ndarray]:
    """The weights and the joint of every column; zero for those that get their mean."""
    n_estimates, n_columns = model.estimators.view.n_levels + 2 if model.estimators else 0, len(model.floor)
    weights, joint = np.zeros((n_estimates, 4, n_columns), np.float32), np.zeros((3, n_columns), np.float32)
    for target, rule in zip(model.targets, model.rules, strict=True):
        if rule.weights.any():
            gate = commonness(target, model.scaling, target.columns)
            weights[..., target.columns] = blend.column_weights(rule.weights, gate)
            joint[:, target.columns] = rule.joint[:, None]
    return weights, joint


def _gates(degree: Block, share: Block, *, log_degree: float, own: bool) -> Block:
    xp = blocks.namespace(degree)
    return blocks.side_by_side(xp.ones_like(degree), xp.log1p(degree) - log_degree, share * own)


def _partial_folds(known: Block, index: Block) -> Block:
    xp = blocks.namespace(known)
    return xp.where(xp.all(known, axis=1, keepdims=True), -1.0, random_folds(index, seed=0))


def _replace(old: Block, new: Block, folds: Block, *, fold: float) -> Block:
    return blocks.namespace(old).where(folds == fold, new, old)


def _finish(
    walked: Block,
    gates: Block,
    unreached: Block,
    *codes: Block,
    decoders: list[Block],
    weights: Block,
    joint: Block,
) -> Block:
    terms = zip(codes, decoders, weights, strict=False)
    regressed = sum(
        blend.weighted(blocks.times(code, decoder), gates, unreached, x) for code, decoder, x in terms
    )
    return blend.joined(walked, regressed, joint)


def _add_level(
    total: Block, sums: Block, gates: Block, unreached: Block, divisor: Block, *, weights: Block
) -> Block:
    if unreached.shape[1] < divisor.shape[1]:
        unreached = blocks.namespace(divisor).broadcast_to(unreached, divisor.shape)
    return total + blend.weighted(sums, gates, unreached, weights, divisor)


def _in_units(blended: Block, attributes: Block, *, part: Part, curve: Block | None, floor: Block) -> Block:
    xp = blocks.namespace(blended)
    estimate = blended * xp.astype(part.scale, attributes.dtype) + xp.astype(part.mean, attributes.dtype)
    if curve is not None:
        estimate = xp.where(curve[1] > 0, calibration.probability(estimate, curve), estimate)
    return xp.maximum(estimate, xp.astype(floor, attributes.dtype))
