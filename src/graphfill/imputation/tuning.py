"""Tune the blend on held-out examples, and check it on examples that it was not tuned on."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from graphfill.compute import Workspace
from graphfill.imputation import blend, calibration, context, own_cells
from graphfill.imputation.examples import Examples, View
from graphfill.imputation.holdout import HoldOut, gap_patterns
from graphfill.imputation.layout import Scaling, Target, group_shares, parts, picked_part, standardised

N_PARTS = 5
ENOUGH_ROWS, ENOUGH_CELLS = 4000, 40_000
OWN_CELLS = 2**23
NARROW = 256


class Rule(NamedTuple):
    """What was tuned for one target. A number has `intervals`; the other kinds have a `curve`."""

    weights: np.ndarray
    curve: np.ndarray | None
    intervals: calibration.Intervals | None


class Outcome(NamedTuple):
    """One target's held-out cells on the common scale, of shape (n_rows, n_columns) or broadcasting to it."""

    rows: np.ndarray
    values: np.ndarray
    known: np.ndarray
    evidence: calibration.Evidence


class Tuner:
    """Fits the regression, the factors and the rules to any subset of the examples."""

    def __init__(
        self,
        examples: Examples,
        holdout: HoldOut,
        view: View,
        targets: Sequence[Target],
        checked: Sequence[np.ndarray],
        groups: np.ndarray,
        scaling: Scaling,
        rng: np.random.Generator,
    ) -> None:
        self._examples, self._holdout, self._view = examples, holdout, view
        self._targets, self._groups, self._scaling = targets, groups, scaling
        self._checked = np.concatenate(checked)
        self._places = np.split(np.arange(len(self._checked)), np.cumsum([len(x) for x in checked])[:-1])
        part = picked_part(groups, scaling, self._checked)
        self._values = standardised(examples.attributes, examples.nodes.known, part=part)
        self._known = examples.nodes.known[:, groups[self._checked]]
        self._size = np.log1p(examples.nodes.degree) - np.float32(view.log_degree)
        self._unreached = np.cumprod(
            np.concatenate([np.ones_like(examples.confidence[:1]), 1 - examples.confidence]), axis=0
        )
        self._own = np.zeros_like(self._values)
        self._share = np.zeros((len(self._values), 1), np.float32)
        self._seed, self._rng = int(rng.integers(2**31)), rng
        # Patches of the graph stay whole, or a part would be predicted from its own neighbours.
        self.parts = (
            holdout.example_folds.astype(int) if holdout.clumped else rng.permutation(len(self._values))
        )
        self.parts = np.unique(self.parts, return_inverse=True)[1] % N_PARTS

    def tune(self, with_own_cells: bool) -> tuple[context.Regression, own_cells.Factors | None, list[Rule]]:
        """The model of all the examples."""
        everyone = np.arange(len(self._values))
        regressions, penalties, left_out = self._regress(everyone)[:3]
        penalty = np.full(len(self._groups), len(context.PENALTIES) // 2)
        for target, places in zip(self._targets, self._places, strict=True):
            penalty[target.columns] = penalties[places[0]]
        n_rows = max(500, OWN_CELLS // len(self._groups)) if with_own_cells else 0
        coefficients, surprises = [], []
        for part in parts(self._groups, self._scaling):
            columns = slice(part.strip.start, part.strip.stop)
            values = standardised(self._examples.attributes, self._examples.nodes.known, part=part)
            solution, estimates = regressions.solve(values, self._groups[columns], penalty[columns])
            coefficients.append(solution)
            surprises.append(values[:n_rows] - estimates[:n_rows])
        factors = self._fit_own_cells(np.hstack(surprises)) if with_own_cells else None
        regression = context.compress(regressions.features, np.hstack(coefficients), self._examples.around)
        return regression, factors, self._fit_rules(everyone, left_out)

    def check(self, space: Workspace) -> list[list[tuple[Rule, Outcome]]]:
        """For each target, some parts of the examples, each with a rule tuned on the other parts alone."""
        per_part = self._known.sum(axis=0) / N_PARTS
        needed = max(
            min(ENOUGH_ROWS / max(per_part[x].mean(), 1), ENOUGH_CELLS / max(per_part[x].sum(), 1))
            if target.kind != "category"
            else ENOUGH_ROWS / max(per_part[x].mean(), 1)
            for target, x in zip(self._targets, self._places, strict=True)
        )
        chosen = np.unique(self.parts)[: N_PARTS if self._holdout.clumped else int(np.ceil(needed))]
        return [list(x) for x in zip(*space.each(self._check_part, list(chosen)), strict=True)]

    def _check_part(self, part: int) -> list[tuple[Rule, Outcome]]:
        training, rows = np.flatnonzero(self.parts != part), np.flatnonzero(self.parts == part)
        regressions, _, left_out, coefficients = self._regress(training)
        estimates = context.expand(self._examples.around[rows], regressions.features) @ coefficients
        rules = self._fit_rules(training, left_out)
        return [(rule, self._outcome(x, rows, estimates, rule.weights)) for x, rule in enumerate(rules)]

    def _regress(self, rows: np.ndarray) -> tuple[context.Regressions, np.ndarray, np.ndarray, np.ndarray]:
        """The regressions, and for the checked columns their penalties, left-out estimates and coefficients."""
        # Landmarks would let a patch's nodes give each other away.
        n_landmarks = 0 if self._holdout.clumped else 256 if len(self._groups) <= NARROW else 512
        rng, examples = np.random.default_rng(self._seed), self._examples
        design = context.Design(examples.around[rows], len(self._view.levels), n_landmarks, rng)
        regressions = context.Regressions(design, examples.weights[rows], examples.nodes.known[rows])
        values, groups = self._values[rows], self._groups[self._checked]
        errors = regressions.errors(values, groups)
        penalties = np.concatenate([np.full(len(x), errors[:, x].sum(axis=1).argmin()) for x in self._places])
        coefficients, left_out = regressions.solve(values, groups, penalties)
        return regressions, penalties, left_out, coefficients

    def _fit_own_cells(self, surprises: np.ndarray) -> own_cells.Factors:
        """Fit the factors, and predict each checked cell from a model and a row that both lack it."""
        n_rows, groups = len(surprises), self._groups
        rows = own_cells.completed(surprises, self._examples.nodes.known[:n_rows, groups], self._rng)
        models = own_cells.held_out_models(rows, self.parts[:n_rows])
        self._share = np.zeros_like(self._values)
        asked = self._rng.permutation(np.unique(groups[self._checked]))
        for hidden, left in gap_patterns(self._holdout, asked, self._rng):
            places, left = np.flatnonzero(np.isin(groups[self._checked], hidden)), left[:n_rows]
            self._share[:n_rows, places] = left @ group_shares(groups, self._scaling)
            for members, model in models:
                members = np.flatnonzero(members & left.any(axis=1))
                factors = own_cells.infer(surprises[members], left[members][:, groups], model)
                self._own[np.ix_(members, places)] = factors @ model.loadings[:, self._checked[places]]
        self._known[n_rows:] = False
        return own_cells.fit_factors(rows)

    def _cells(self, number: int, rows: np.ndarray, regressed: np.ndarray) -> blend.Cells:
        places = slice(self._places[number][0], self._places[number][-1] + 1)
        shared = len(np.unique(self._groups[self._checked[places]])) == 1

        def own(x: np.ndarray) -> np.ndarray:
            columns = slice(places.start, places.start + 1) if shared else places
            return x[..., rows, :] if x.shape[-1] == 1 else x[..., rows, columns]

        unreached = own(self._unreached)
        return blend.Cells(
            [*self._examples.averages[:, rows, places], regressed[:, places], self._own[rows, places]],
            [*unreached[:-1], unreached[1], unreached[1]],
            self._size[rows],
            own(self._share).mean(axis=1, keepdims=True),
            commonness(self._targets[number], self._scaling, self._checked[places]),
        )

    def _outcome(self, number: int, rows: np.ndarray, regressed: np.ndarray, weights: np.ndarray) -> Outcome:
        cells, places = self._cells(number, rows, regressed), self._places[number]
        remoteness = np.mean(self._unreached[1:, rows][..., places % self._unreached.shape[2]], axis=0)
        evidence = calibration.Evidence(blend.blended(cells, weights), remoteness, cells.size, cells.share)
        return Outcome(rows, self._values[rows][:, places], self._known[rows][:, places], evidence)

    def _fit_rules(self, rows: np.ndarray, regressed: np.ndarray) -> list[Rule]:
        values, weights = self._values[rows], self._known[rows] * self._examples.weights[rows]
        systems = [
            blend.equations(
                self._cells(number, rows, regressed), values[:, x], weights[:, x], self.parts[rows]
            )
            for number, x in enumerate(self._places)
        ]
        rules = []
        for number, tuned in enumerate(blend.fit_weights(systems)):
            outcome, columns = (
                self._outcome(number, rows, regressed, tuned),
                self._checked[self._places[number]],
            )
            if self._targets[number].kind == "number":
                rules.append(Rule(tuned, None, calibration.fit_intervals(*known_cells(outcome))))
            else:
                score, hit = claims(self._targets[number], outcome, self._scaling, columns)[:2]
                rules.append(Rule(tuned, calibration.fit_curve(score, hit), None))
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


def claims(target: Target, outcome: Outcome, scaling: Scaling, columns: np.ndarray) -> tuple[np.ndarray, ...]:
    """The score, truth, example and column of each claim: that a cell is 1, or that a category's best level is."""
    score, truth = (
        x * scaling.scale[columns] + scaling.mean[columns]
        for x in (outcome.evidence.estimate, outcome.values)
    )
    if target.kind == "category":
        rows = np.flatnonzero(outcome.known[:, 0])
        cells = rows, score[rows].argmax(axis=1)
    else:
        cells = np.nonzero(outcome.known)
    return score[cells], truth[cells] > 0.5, *cells
