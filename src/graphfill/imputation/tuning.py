"""Tune the blend on held-out examples, and check it on examples that it was not tuned on."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from graphfill.compute import Workspace
from graphfill.imputation import blend, calibration, context, own_cells
from graphfill.imputation.examples import Examples, View
from graphfill.imputation.holdout import HoldOut, gap_patterns
from graphfill.imputation.layout import (
    NARROW,
    Checked,
    Scaling,
    Target,
    group_shares,
    parts,
    picked_part,
    standardised,
)

N_PARTS = 5
ENOUGH_ROWS, ENOUGH_CELLS = 4000, 40_000
"""The check stops at this many nodes, or for a block at this many cells."""
OWN_CELLS = 2**23
FEW_LANDMARKS, MANY_LANDMARKS = 256, 768
PENALTY_COLUMNS = 64


class Rule(NamedTuple):
    """What was tuned for one target. A number has `intervals`; the other kinds have a `curve`."""

    weights: np.ndarray
    joint: np.ndarray
    curve: np.ndarray | None
    intervals: calibration.Intervals | None


class Outcome(NamedTuple):
    """One target's held-out cells on the common scale. Arrays broadcast to (n_rows, n_columns)."""

    rows: np.ndarray
    values: np.ndarray
    known: np.ndarray
    evidence: calibration.Evidence


class Claims(NamedTuple):
    """That a binary cell is 1, or that a category's best level is the true one; and where each is made."""

    score: np.ndarray
    hit: np.ndarray
    rows: np.ndarray
    places: np.ndarray


class Problem(NamedTuple):
    """The columns to be filled: for each, its mask group and the user's column that it is part of."""

    groups: np.ndarray
    cells: np.ndarray
    scaling: Scaling
    targets: Sequence[Target]
    checked: Sequence[Checked]


class Tuner:
    """Fits the regression, the factors and the rules to any subset of the examples."""

    def __init__(
        self, problem: Problem, examples: Examples, holdout: HoldOut, view: View, rng: np.random.Generator
    ) -> None:
        self._problem, self._examples, self._holdout, self._view = problem, examples, holdout, view
        self._columns = np.concatenate([x.columns for x in problem.checked])
        ends = np.cumsum([len(x.columns) for x in problem.checked])
        self._places = [
            slice(end - len(x.columns), end) for x, end in zip(problem.checked, ends, strict=True)
        ]
        self._groups = problem.groups[self._columns]
        part = picked_part(problem.groups, problem.scaling, self._columns)
        self._values = standardised(examples.attributes, examples.nodes.known, part=part)
        self._known = examples.nodes.known[:, self._groups]
        self._size = np.log1p(examples.nodes.degree) - np.float32(view.log_degree)
        doubts = np.concatenate([np.ones_like(examples.confidence[:1]), 1 - examples.confidence])
        self._unreached = np.cumprod(doubts, axis=0)
        self._own, self._share = np.zeros_like(self._values), np.zeros_like(self._size)
        self._seed, self._rng = int(rng.integers(2**31)), rng
        # Patches of the graph stay whole, or a part would be predicted from its own neighbours.
        order = holdout.example_folds if holdout.clumped else np.arange(len(self._values))
        self._parts = np.unique(order, return_inverse=True)[1] % N_PARTS

    def tune(self) -> tuple[context.Regression, own_cells.Factors | None, list[Rule]]:
        """The model of all the examples."""
        groups, _, scaling, targets, _ = self._problem
        everyone = np.arange(len(self._values))
        regressions, penalties, left_out, _ = self._regress(everyone)
        penalty = np.full(len(groups), len(context.PENALTIES) // 2)
        for target, places in zip(targets, self._places, strict=True):
            penalty[target.columns] = penalties[places.start]
        with_own_cells = len(groups) > 1 and (groups.max() > 0 or len(groups) <= NARROW)
        n_rows = max(500, OWN_CELLS // len(groups)) if with_own_cells else 0
        coefficients, surprises = [], []
        for part in parts(groups, scaling):
            columns = slice(part.strip.start, part.strip.stop)
            values = standardised(self._examples.attributes, self._examples.nodes.known, part=part)
            coefficients.append(regressions.coefficients(values, groups[columns], penalty[columns]))
            if with_own_cells:
                estimates = regressions.left_out(values, groups[columns], penalty[columns])
                surprises.append(values[:n_rows] - estimates[:n_rows])
        factors = self._fit_own_cells(np.hstack(surprises)) if with_own_cells else None
        regression = context.compress(regressions.features, np.hstack(coefficients), self._examples.around)
        return regression, factors, self._fit_rules(everyone, left_out)

    def check(self, space: Workspace) -> list[list[tuple[Rule, Outcome]]]:
        """For each target, some parts of the examples, each with a rule tuned on the other parts alone."""
        per_part, needed = np.maximum(self._known.sum(axis=0) / N_PARTS, 1), N_PARTS * self._holdout.clumped
        for target, places in zip(self._problem.targets, self._places, strict=True):
            by_cells = np.inf if target.kind == "category" else ENOUGH_CELLS / per_part[places].sum()
            needed = max(needed, int(np.ceil(min(ENOUGH_ROWS / per_part[places].mean(), by_cells))))
        results = space.each(self._check_part, list(np.unique(self._parts)[:needed]))
        return [list(x) for x in zip(*results, strict=True)]

    def _check_part(self, part: int) -> list[tuple[Rule, Outcome]]:
        training, rows = np.flatnonzero(self._parts != part), np.flatnonzero(self._parts == part)
        regressions, _, left_out, coefficients = self._regress(training)
        regressed = context.expand(self._examples.around[rows], regressions.features) @ coefficients
        pairs = []
        for number, rule in enumerate(self._fit_rules(training, left_out)):
            estimate = blend.joined(
                *blend.halves(self._cells(number, rows, regressed), rule.weights), rule.joint
            )
            pairs.append((rule, self._outcome(number, rows, estimate)))
        return pairs

    def _regress(self, rows: np.ndarray) -> tuple[context.Regressions, np.ndarray, np.ndarray, np.ndarray]:
        """The regressions, and the checked columns' penalties, left-out estimates and coefficients."""
        n_landmarks = FEW_LANDMARKS if len(self._problem.groups) <= NARROW else MANY_LANDMARKS
        # Landmarks would let the nodes of a patch give each other away.
        n_landmarks = 0 if self._holdout.clumped else min(n_landmarks, len(rows) // 3)
        rng, examples, values = np.random.default_rng(self._seed), self._examples, self._values[rows]
        design = context.Design(examples.around[rows], len(self._view.levels), n_landmarks, rng)
        regressions = context.Regressions(design, examples.weights[rows], examples.nodes.known[rows])
        tried = [np.arange(x.start, x.stop, 1 + (x.stop - x.start) // PENALTY_COLUMNS) for x in self._places]
        errors = regressions.errors(values[:, np.concatenate(tried)], self._groups[np.concatenate(tried)])
        starts = np.cumsum([0, *map(len, tried[:-1])])
        best = np.add.reduceat(errors, starts, axis=1).argmin(axis=0)
        penalties = np.repeat(best, [x.stop - x.start for x in self._places])
        settings = values, self._groups, penalties
        return regressions, penalties, regressions.left_out(*settings), regressions.coefficients(*settings)

    def _fit_own_cells(self, surprises: np.ndarray) -> own_cells.Factors:
        """Fit the factors, and predict each checked cell from a model and a row that both lack it."""
        groups, n_rows = self._problem.groups, len(surprises)
        known, real = self._examples.nodes.known[:n_rows], ~self._holdout.anyone.known
        mask = known[:, groups]
        final = own_cells.fit_factors(surprises, mask, self._rng)
        if groups.max() == 0 and real.any():
            return final
        if groups.max() == 0:
            # Nothing is missing yet, so any one column may be, later.
            groups = self._problem.cells
            known, real = (np.repeat(x, groups.max() + 1, axis=1) for x in (known, real))
        own_parts = self._parts[:n_rows]
        others = {part: own_parts != part for part in np.unique(own_parts)}
        models = {part: own_cells.fit_factors(surprises[x], mask[x], self._rng) for part, x in others.items()}
        self._share, self._known[n_rows:] = np.zeros_like(self._values), False
        asked = self._rng.permutation(np.unique(groups[self._columns]))
        for hidden, left in gap_patterns(known, real, asked, self._rng):
            places = np.flatnonzero(np.isin(groups[self._columns], hidden))
            self._share[:n_rows, places] = left @ group_shares(groups, self._problem.scaling)
            for part, model in models.items():
                members = np.flatnonzero((own_parts == part) & left.any(axis=1))
                factors = own_cells.infer(surprises[members], left[members][:, groups], model)
                self._own[np.ix_(members, places)] = factors @ model.loadings[:, self._columns[places]]
        return final

    def _narrowed(self, array: np.ndarray, number: int, rows: np.ndarray) -> np.ndarray:
        """A target's part of an array that has one column per checked column, or one for all."""
        places = self._places[number]
        if array.shape[-1] == 1:
            return array[..., rows, :]
        shared = (self._groups[places] == self._groups[places.start]).all()
        return array[..., rows, places.start : places.start + 1 if shared else places.stop]

    def _cells(self, number: int, rows: np.ndarray, regressed: np.ndarray) -> blend.Cells:
        places, unreached = self._places[number], self._narrowed(self._unreached, number, rows)
        return blend.Cells(
            [*self._examples.averages[:, rows, places], regressed[:, places], self._own[rows, places]],
            [*unreached[:-1], unreached[1], unreached[1]],
            self._size[rows],
            self._narrowed(self._share, number, rows).mean(axis=1, keepdims=True),
            commonness(self._problem.targets[number], self._problem.scaling, self._columns[places]),
        )

    def _outcome(self, number: int, rows: np.ndarray, estimate: np.ndarray) -> Outcome:
        remoteness = self._narrowed(self._unreached[1:], number, rows).mean(axis=0)
        share = self._narrowed(self._share, number, rows).mean(axis=1, keepdims=True)
        evidence, places = (
            calibration.Evidence(estimate, remoteness, self._size[rows], share),
            self._places[number],
        )
        return Outcome(rows, self._values[rows, places], self._known[rows, places], evidence)

    def _fit_rules(self, rows: np.ndarray, regressed: np.ndarray) -> list[Rule]:
        values, weights = self._values[rows], self._known[rows] * self._examples.weights[rows]
        cells = [self._cells(number, rows, regressed) for number in range(len(self._places))]
        pairs = zip(cells, self._places, strict=True)
        systems = [blend.equations(own, values[:, x], weights[:, x], self._parts[rows]) for own, x in pairs]
        rules = []
        for number, tuned in enumerate(blend.fit_weights(systems)):
            target, checked, places = (
                self._problem.targets[number],
                self._problem.checked[number],
                self._places[number],
            )
            halves = blend.halves(cells[number], tuned)
            joint = blend.fit_joint(*halves, values[:, places], weights[:, places])
            outcome = self._outcome(number, rows, blend.joined(*halves, joint))
            if target.kind == "number":
                rules.append(Rule(tuned, joint, None, calibration.fit_intervals(*known_cells(outcome))))
            else:
                made = claims(target, outcome, self._problem.scaling, checked.columns)
                curve = calibration.fit_curve(made.score, made.hit, checked.stands_for[made.places])
                rules.append(Rule(tuned, joint, curve, None))
        return rules


def commonness(target: Target, scaling: Scaling, columns: np.ndarray) -> np.ndarray:
    """How much each of these columns varies, beside the others of its target."""
    shares = scaling.share[target.columns]
    typical = np.average(np.log(shares), weights=shares)
    return np.clip((np.log(scaling.share[columns]) - typical) / 2, -3, 3).astype(np.float32)


def known_cells(outcome: Outcome) -> tuple[calibration.Evidence, np.ndarray]:
    """The evidence and the value of each known cell, flat."""
    flat = (np.broadcast_to(x, outcome.known.shape)[outcome.known] for x in outcome.evidence)
    return calibration.Evidence(*flat), outcome.values[outcome.known]


def claims(target: Target, outcome: Outcome, scaling: Scaling, columns: np.ndarray) -> Claims:
    """What the estimates of a binary or category target claim, on the scale of probabilities."""
    scale, mean = scaling.scale[columns], scaling.mean[columns]
    score, truth = outcome.evidence.estimate * scale + mean, outcome.values * scale + mean
    if target.kind == "category":
        rows = np.flatnonzero(outcome.known[:, 0])
        places = score[rows].argmax(axis=1)
    else:
        rows, places = np.nonzero(outcome.known)
    return Claims(score[rows, places], truth[rows, places] > 0.5, rows, places)
