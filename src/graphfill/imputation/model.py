"""A fitted model, how it is fitted, and how it estimates a graph's cells."""

from collections.abc import Iterator
from typing import Any, NamedTuple

import numpy as np

from graphfill.compute import Block, Tall, Workspace, blocks
from graphfill.imputation import blend, calibration, context, examples, layout, own_cells, verdicts
from graphfill.imputation.columns import Moments, Strip, strip_width
from graphfill.imputation.holdout import N_FOLDS, degree_weights, hold_out, random_folds
from graphfill.imputation.layout import Part, Scaling, Target
from graphfill.imputation.tuning import Rule, Tuner, commonness
from graphfill.imputation.walks import Walks, damped
from graphfill.progress import progress


class Estimators(NamedTuple):
    """The sources of a cell's estimates."""

    view: examples.View
    regression: context.Regression
    factors: own_cells.Factors | None


class Model(NamedTuple):
    """Without `estimators`, every gap gets its column's mean."""

    scaling: Scaling
    targets: list[Target]
    rules: list[Rule]
    estimators: Estimators | None


def fit(
    space: Workspace, graph: Any, moments: Moments, rng: np.random.Generator
) -> tuple[Model, list[verdicts.Judgement]]:
    """Hold out known values, see what the walks make of them, tune the blend, and check it."""
    groups = graph.groups
    with progress("Tuning", 4) as advance:
        holdout = hold_out(
            space, moments.count[np.unique(groups, return_index=True)[1]], layout.most_checked(graph), rng
        )
        attributes = space.take(space.attributes, holdout.examples.rows)
        targets, scaling = layout.lay_out(graph, moments, attributes, holdout.examples.known)
        if (
            len(np.unique(holdout.example_folds)) < 2
            or len(holdout.examples.rows) < verdicts.FEWEST_VALUES
            or not targets
        ):
            rule = Rule(np.zeros(0), None, None)
            judgements = [verdicts.unchecked(x, rule, int(moments.count[x.columns].max())) for x in targets]
            return Model(scaling, targets, [x.rule for x in judgements], None), judgements
        checked = layout.checked_columns(targets, scaling, rng)
        balanced = targets[0].kind == "binary" and len(targets[0].columns) == len(groups) >= layout.BLOCK_FROM
        view = examples.choose_view(space, holdout, attributes, groups, scaling, balanced)
        advance()
        seen = examples.gather(space, holdout, attributes, groups, scaling, view, np.concatenate(checked))
        advance()
        tuner = Tuner(seen, holdout, view, targets, checked, groups, scaling, rng)
        regression, factors, rules = tuner.tune(with_own_cells=groups.max() > 0)
        advance()
        judgements = [
            verdicts.judge(
                target, rule, check, degree_weights(holdout, np.unique(groups[columns])), scaling, columns
            )
            for target, rule, check, columns in zip(targets, rules, tuner.check(space), checked, strict=True)
        ]
        advance()
    rules = [x.rule for x in judgements]
    used = any(rule.weights.any() for rule in rules)
    return Model(scaling, targets, rules, Estimators(view, regression, factors) if used else None), judgements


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
        self._codes: list[tuple[Tall, np.ndarray]] = []
        if estimators is None:
            return
        decoder = estimators.regression.decoder
        self._codes.append((self._encode(share, estimators), decoder))
        if estimators.factors is not None:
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
        for part, weights in self._parts():
            curve = curves[:, part.strip.start : part.strip.stop]
            settings = {"part": part, "curve": curve if curve.any() else None}
            yield (
                part.strip,
                self._space.map(_in_units, self._blend(part, weights), self._space.attributes, **settings),
            )

    def evidence(self) -> Iterator[Tall]:
        """For each strip, the blend on the common scale and then each cell's remoteness."""
        for part, weights in self._parts():
            blended = self._blend(part, weights)
            yield blended
            unreached = [x for _, x in self._reach(part)] if self._model.estimators else []
            yield self._space.map(lambda x, *rest: 0 * x + sum(rest) / max(1, len(rest)), blended, *unreached)

    def _parts(self) -> Iterator[tuple[Part, np.ndarray]]:
        model = self._model
        n_estimates = model.estimators.view.n_levels + 2 if model.estimators else 0
        weights = np.zeros((n_estimates, 4, len(self._groups)), np.float32)
        for target, rule in zip(model.targets, model.rules, strict=True):
            if rule.weights.any():
                weights[..., target.columns] = blend.column_weights(
                    rule.weights, commonness(target, model.scaling, target.columns)
                )
        pieces = layout.parts(self._groups, model.scaling, strip_width(self._space.n_nodes))
        with progress("Filling", len(pieces)) as advance:
            for part in pieces:
                yield part, weights[..., part.strip.start : part.strip.stop]
                advance()

    def _blend(self, part: Part, weights: np.ndarray) -> Tall:
        space, columns = self._space, slice(part.strip.start, part.strip.stop)
        if not weights.any():
            return space.map(
                lambda x, zeros: x * zeros, space.degree, zeros=np.zeros(len(part.mean), np.float32)
            )
        sums = self._walks.sums(
            space.map(layout.standardised, space.attributes, space.known, part=part), len(weights) - 2
        )
        total, before = None, space.map(lambda x: 0 * x + 1, space.degree)
        for level, (state, (divisor, unreached)) in enumerate(zip(sums, self._reach(part), strict=True)):
            if level == 0:
                codes, decoders = zip(*self._codes, strict=True)
                settings = {"decoders": [x[:, columns] for x in decoders], "weights": weights[-2:]}
                total = space.map(_decoded, self.gates, unreached, *codes, **settings)
            total = space.map(_add_level, total, state, self.gates, before, divisor, weights=weights[level])
            before = unreached
        return total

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
            space.map(examples.part_mask, space.known, part=part), self._model.estimators.view.n_levels
        )
        for level, mass in enumerate(masses):
            divisor = space.map(damped, mass, space.degree, level=level)
            unreached = space.map(
                lambda before, mass, divisor: before * (1 - mass / divisor), unreached, mass, divisor
            )
            yield divisor, unreached

    def _encode(self, share: Tall, estimators: Estimators) -> Tall:
        """Each node's code. Walks would bring back a partly known row's own values, so it is hidden first."""
        space, view = self._space, estimators.view
        summary = examples.summarised(space, share, self._groups, self._model.scaling, view)
        if self._groups.max() == 0:
            sums = examples.context_sums(self._walks, summary, view)
            del summary
            sums = list(sums)
        else:
            folds = space.map(_partial_folds, space.known, space.index)
            sums = []
            for fold in range(N_FOLDS):
                hidden = space.map(examples.without, summary, folds, fold=float(fold))
                fresh = examples.context_sums(self._walks, hidden, view)
                if fold == 0:
                    sums = list(fresh)
                    continue
                for number, state in enumerate(fresh):
                    sums[number] = space.map(_replace, sums[number], state, folds, fold=float(fold))
        settings = {
            "levels": view.levels,
            "features": estimators.regression.features,
            "encoder": estimators.regression.encoder,
        }
        return space.map(context.encode, space.degree, *sums, **settings)


def _gates(degree: Block, share: Block, *, log_degree: float, own: bool) -> Block:
    xp = blocks.namespace(degree)
    return blocks.side_by_side(xp.ones_like(degree), xp.log1p(degree) - log_degree, share * own)


def _partial_folds(known: Block, index: Block) -> Block:
    xp = blocks.namespace(known)
    return xp.where(xp.all(known, axis=1, keepdims=True), -1.0, random_folds(index, seed=0))


def _replace(old: Block, new: Block, folds: Block, *, fold: float) -> Block:
    return blocks.namespace(old).where(folds == fold, new, old)


def _decoded(gates: Block, unreached: Block, *codes: Block, decoders: list[Block], weights: Block) -> Block:
    terms = zip(codes, decoders, weights, strict=False)
    return sum(
        blend.weighted(blocks.times(code, decoder), gates, unreached, own) for code, decoder, own in terms
    )


def _add_level(
    total: Block, sums: Block, gates: Block, unreached: Block, divisor: Block, *, weights: Block
) -> Block:
    if unreached.shape[1] < divisor.shape[1]:
        unreached = blocks.namespace(divisor).broadcast_to(unreached, divisor.shape)
    return total + blend.weighted(sums, gates, unreached, weights, divisor)


def _in_units(blended: Block, attributes: Block, *, part: Part, curve: Block | None) -> Block:
    xp = blocks.namespace(blended)
    estimate = blended * xp.astype(part.scale, attributes.dtype) + xp.astype(part.mean, attributes.dtype)
    return (
        estimate
        if curve is None
        else xp.where(curve[1] > 0, calibration.probability(estimate, curve), estimate)
    )
