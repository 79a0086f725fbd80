"""A fitted model, and how it is fitted."""

from typing import Any, NamedTuple

import numpy as np

from graphfill.compute import Workspace
from graphfill.imputation import context, examples, layout, own_cells, verdicts
from graphfill.imputation.columns import Moments
from graphfill.imputation.holdout import HoldOut, degree_weights, hold_out
from graphfill.imputation.layout import Scaling, Target
from graphfill.imputation.tuning import Problem, Rule, Tuner
from graphfill.utils.progress import progress


class Estimators(NamedTuple):
    """The sources of a cell's estimates."""

    view: examples.View
    regression: context.Regression
    factors: own_cells.Factors | None


class Model(NamedTuple):
    """Without `estimators`, every gap gets its column's mean."""

    scaling: Scaling
    floor: np.ndarray
    targets: list[Target]
    rules: list[Rule]
    estimators: Estimators | None


def fit(
    space: Workspace, graph: Any, moments: Moments, rng: np.random.Generator
) -> tuple[Model, list[verdicts.Judgement]]:
    """Hold out known values, see what the walks make of them, tune the blend, and check it."""
    groups = graph.groups
    holdout = hold_out(
        space, moments.n_known[np.unique(groups, return_index=True)[1]], layout.most_checked(graph), rng
    )
    attributes = space.take(space.attributes, holdout.examples.rows)
    targets, scaling = layout.lay_out(graph, moments, attributes, holdout.examples.known)
    floor = layout.floors(attributes, holdout.examples.known, groups, moments)
    n_examples, estimators = len(holdout.examples.rows), None
    if n_examples < verdicts.FEWEST_VALUES or not targets:
        judgements = [verdicts.unchecked(x, int(moments.n_known[x.columns].max())) for x in targets]
    else:
        checked = [layout.checked_columns(target, scaling, n_examples, rng) for target in targets]
        problem = Problem(groups, layout.user_columns(graph), scaling, targets, checked)
        estimators, judgements = _tune_and_check(space, problem, holdout, attributes, rng)
    rules = [x.rule for x in judgements]
    used = any(rule.weights.any() for rule in rules)
    return Model(scaling, floor, targets, rules, estimators if used else None), judgements


def _tune_and_check(
    space: Workspace, problem: Problem, holdout: HoldOut, attributes: Any, rng: np.random.Generator
) -> tuple[Estimators, list[verdicts.Judgement]]:
    groups, _, scaling, targets, checked = problem
    balanced = targets[0].kind == "binary" and len(targets[0].columns) == len(groups) >= layout.BLOCK_FROM
    with progress("Tuning", 4) as advance:
        view = examples.choose_view(space, holdout, attributes, groups, scaling, balanced)
        advance()
        columns = np.concatenate([x.columns for x in checked])
        seen = examples.gather(space, holdout, attributes, groups, scaling, view, columns)
        advance()
        tuner = Tuner(problem, seen, holdout, view, rng)
        regression, factors, rules = tuner.tune()
        advance()
        judgements = []
        for target, own, rule, parts in zip(targets, checked, rules, tuner.check(space), strict=True):
            weights = degree_weights(holdout, np.unique(groups[own.columns]))
            judgements.append(verdicts.judge(rule, verdicts.Check(target, own, scaling, parts, weights)))
        advance()
    return Estimators(view, regression, factors), judgements
