"""Fit, check and apply the stack of a target all of whose columns are estimated: a number, flag or block."""

from collections.abc import Sequence

import numpy as np

from graphfill.columns import Field
from graphfill.columns.fields import Scalar
from graphfill.imputation.blocks.check import verdicts
from graphfill.imputation.blocks.check.calibration import Errors, Evidence
from graphfill.imputation.blocks.check.importance import importances
from graphfill.imputation.blocks.check.resemblance import raked
from graphfill.imputation.blocks.check.verdicts import Check, Findings, Scores
from graphfill.imputation.blocks.features import NEIGHBOURS, Labelled
from graphfill.imputation.blocks.layout import Part, Target
from graphfill.imputation.blocks.linear import Estimates, Trial
from graphfill.imputation.blocks.stages.sparse_ridge import Particulars, SparseRidge
from graphfill.imputation.blocks.stages.stack import Stacked, fit_stack
from graphfill.imputation.blocks.targets import OTHER_COLUMNS, Examples, Inputs, TargetModel

SURE = 2.5
"""Standard errors by which the sparse ridge must correlate with the blend's errors to be kept."""
KEPT_CELLS, KEPT_CONTEXT = 32, 16
"""The trees always get this many of the row's cells, and of the context, which starts with the structure."""
TIE_COST = 0.02
"""In R²."""
MOST_MEDIAN_SHIFT = 0.2
"""In standard deviations. The median of a column with two modes is no more typical than its mean."""


def fit_dense(
    examples: Examples, trial: Trial | None, loops: Sequence[np.ndarray], part: Part, floor: np.ndarray
) -> tuple[TargetModel, Findings]:
    """Improve on the linear stages' `trial` of the checked columns, `part`; then calibrate and judge.

    The target's entry in `floor`, the least fill of each modelled column, may be raised in place.
    """
    target, field, values, weights, parts, labels, *_ = examples
    fallback = _fallback(field, values)
    if trial is None or trial.estimates is None or len(parts) < verdicts.FEWEST_VALUES:
        model = TargetModel(fallback=fallback, errors=Errors.unknown() if target.kind == "number" else None)
        return model, verdicts.unchecked(target, len(parts))
    model, stacked, held, helped = _stacked(examples, trial, trial.estimates, loops)
    rows = np.flatnonzero(held)
    weights, estimates = weights[rows] * raked(labels, rows), stacked.estimates[rows]
    if target.kind == "number":
        values, plain = values[rows], Scores(_as_written(field, 0 * estimates, part), values[rows])
        model = model._replace(fallback=fallback, radius=_tie_radius(estimates, values, fallback))
        estimates = np.where(np.abs(estimates - fallback) <= model.radius, fallback, estimates)
        lowest = -np.inf if model.radius else _lowest_typical(field, estimates, values)
        estimates = np.maximum(estimates, lowest)
        check = Check(target, field, Scores(_as_written(field, estimates, part), values), plain, weights)
        _, size, share = trial.gates[rows].T[:, :, None]
        evidence = Evidence(
            estimates, trial.estimates.remoteness[rows], size, share, stacked.log_error[rows, None]
        )
        if not (helps := check.helps(bool((trial.estimates.remoteness < 1).any()))):
            model, evidence = TargetModel(fallback=fallback), Evidence.of_constant(0 * estimates + fallback)
            check = check._replace(model=Scores(_as_written(field, evidence.estimate, part), values))
        else:
            floor[part.columns] = np.maximum(floor[part.columns], lowest * part.scale + part.mean)
        errors, findings = verdicts.judge_numbers(check, evidence, part, helps)
        model = model._replace(errors=errors)
    else:
        truth = values * part.scale + part.mean
        ours, mode = (Scores(x * part.scale + part.mean, truth[rows]) for x in (estimates, 0 * estimates))
        helps, curve, findings = verdicts.judge_claims(
            Check(target, field, ours, mode, weights, truth[rows].argmax(axis=1))
        )
        if target.kind == "category":
            model = model._replace(
                level_factors=_level_factors(stacked.estimates * part.scale + part.mean, truth)
            )
        model = model._replace(curve=curve) if helps else TargetModel()
    return model, verdicts.with_importances(findings, helped if helps else {})


def predict_dense(
    target: Target,
    model: TargetModel,
    links: SparseRidge | None,
    linear: Estimates,
    loops: Sequence[np.ndarray],
    inputs: Inputs,
) -> Stacked:
    """The stack's estimates of some rows. `linear` and `loops` have the target's columns alone."""
    assert model.stack is not None
    ridge = [model.particulars.predict(inputs.words, inputs.links, links)] if model.particulars else []
    free = free_columns(target)
    return _mirrored(
        model.stack.predict(linear.blend[:, free], _features(linear, loops, free, ridge, inputs)), free
    )


def free_columns(target: Target) -> slice:
    """The columns that are stacked. Of two levels, the second settles the first."""
    return slice(int(target.kind == "category" and len(target.columns) == 2), None)


def _stacked(
    examples: Examples, trial: Trial, linear: Estimates, loops: Sequence[np.ndarray]
) -> tuple[TargetModel, Stacked, np.ndarray, dict[str, float]]:
    """The model, its estimates, the rows for which these are held out, and what helped."""
    target, _, values, weights, parts, _, inputs, names = examples
    if inputs is None or names is None:
        whole, own_cells = (float(np.sum(x * values * weights)) for x in (linear.blend, trial.factors))
        stacked, helped = (
            Stacked(linear.blend, 0 * linear.blend[:, 0]),
            {NEIGHBOURS: whole - own_cells, OTHER_COLUMNS: own_cells},
        )
        return TargetModel(trial.blend), stacked, np.ones(len(parts), bool), helped
    free = free_columns(target)
    first, values = linear.blend[:, free], values[:, free]
    particulars, estimates, word_weights = Particulars.fit(inputs.words, inputs.links, values, parts)
    ridge = [estimates] if particulars and _adds_to(first, estimates, values) else []
    sources = [NEIGHBOURS] * (3 + len(loops)) + [names.heaviest(word_weights) for _ in ridge]
    sources = ["", *np.repeat(sources, values.shape[1])]
    kept = (
        [values.shape[1] == 1] * len(sources),
        np.arange(len(names.cells)) < KEPT_CELLS,
        np.arange(len(names.context)) < KEPT_CONTEXT,
    )
    features = Labelled(
        _features(linear, loops, free, ridge, inputs), [*sources, *names.cells, *names.context]
    )
    stack, stacked, held = fit_stack(first, features.values, values, parts, np.concatenate(kept))
    model = TargetModel(trial.blend, particulars=particulars if ridge and stack else None, stack=stack)
    return model, _mirrored(stacked, free), held, importances(features, stacked.estimates)


def _mirrored(stacked: Stacked, free: slice) -> Stacked:
    return (
        stacked._replace(estimates=stacked.estimates * np.array([-1, 1], np.float32))
        if free.start
        else stacked
    )


def _features(
    linear: Estimates, loops: Sequence[np.ndarray], free: slice, ridge: Sequence[np.ndarray], inputs: Inputs
) -> np.ndarray:
    averages = (x[:, free] for x in (linear.walks, linear.near, linear.far, *loops))
    return np.hstack(
        [linear.remoteness[:, :1], *averages, *ridge, inputs.cells, inputs.context], dtype=np.float32
    )


def _adds_to(first: np.ndarray, second: np.ndarray, values: np.ndarray) -> bool:
    """Whether the `second` estimates know something of the values that the `first` do not."""
    news = second - first * np.vdot(first, second) / (np.vdot(first, first) + 1e-9)
    products = np.sum((news - news.mean(axis=0)) * (values - first), axis=1)
    return bool(products.sum() > SURE * np.linalg.norm(products))


def _as_written(field: Field | None, estimates: np.ndarray, part: Part) -> np.ndarray:
    """A table rounds its fills, which can undo a small gain."""
    if not isinstance(field, Scalar):
        return estimates
    return (
        field.standardised(field.decode(estimates * part.scale + part.mean).astype(float))[:, None]
        - part.mean
    ) / part.scale


def _fallback(field: Field | None, values: np.ndarray) -> float:
    """A table's typical value, on the common scale: the one that most rows have, or near the median."""
    if not isinstance(field, Scalar) or field.wide or not len(values):
        return 0.0
    median = float(np.median(values))
    if len(values) < verdicts.FEWEST_VALUES or np.mean(values == median) > 0.5:
        return median
    is_skewed = field.scale.name != "plain" or abs(np.mean(values**3)) > 1
    return float(np.clip(median, -MOST_MEDIAN_SHIFT, MOST_MEDIAN_SHIFT)) * is_skewed


def _lowest_typical(field: Field | None, estimates: np.ndarray, values: np.ndarray) -> float:
    """The mean value of the lowest estimates, as far as they fall short of it: the first isotonic step.

    On the plain scale, the estimates of a skewed column overshoot its low end, and would all be its minimum.
    """
    if not isinstance(field, Scalar) or field.scale.name != "plain" or np.mean(values**3) <= 1:
        return -np.inf
    order = np.argsort(estimates.ravel())
    means = np.cumsum(values.ravel()[order]) / np.arange(1, len(order) + 1)
    short = np.flatnonzero(estimates.ravel()[order] < means)
    return float(means[short[-1]]) if len(short) else -np.inf


def _tie_radius(estimates: np.ndarray, values: np.ndarray, tie: float) -> float:
    """If most values are `tie`, such as zero: how near to it an estimate must be to become it.

    It goes as far as the tie is mostly right, and as costs no more than `TIE_COST`.
    """
    if values.shape[1] > 1 or np.mean(values == tie) <= 0.5:
        return 0.0
    order = np.argsort(distances := np.abs(estimates - tie).ravel())
    costs = np.cumsum(((values - tie) ** 2 - (values - estimates) ** 2).ravel()[order])
    right = np.cumsum(values.ravel()[order] == tie) > np.arange(len(order)) / 2
    return float(distances[order][right & (costs <= TIE_COST * values.var() * len(order))].max(initial=0))


def _level_factors(scores: np.ndarray, values: np.ndarray) -> np.ndarray:
    """Iterative scaling of the scores (n_rows, n_levels), until each level's add up to its count."""
    scores, factors = np.maximum(scores, 1e-4), np.ones(scores.shape[1])
    for _ in range(20):
        factors *= (values.sum(axis=0) + 1e-3) / (factors * (1 / (scores @ factors) @ scores))
    return factors / factors.max()
