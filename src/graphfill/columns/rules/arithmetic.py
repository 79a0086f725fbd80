"""Rules among numbers and dates: sums, products and orders."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from itertools import permutations
from typing import Self

import numpy as np
from scipy.sparse.csgraph import NegativeCycleError, csgraph_from_dense, floyd_warshall

from graphfill.columns.fields import Field, Number
from graphfill.columns.rules.base import Draft, Rule, resolution
from graphfill.utils.records import saved_as

N_SWEEPS = 20
MOST_FACTOR_STEPS = 12


@saved_as("columns", "sentence", "signs", "constant", "logarithmic", "exact")
@dataclass
class Equation(Rule):
    """``signs @ x == constant``, where x holds the columns or, for a product, their logarithms.

    Unless it is `exact`, it holds only as far as each column's rounding allows.
    """

    kind = "equation"

    signs: list[int] = field(default_factory=list)
    constant: float = 0.0
    logarithmic: bool = False
    exact: bool = True

    def terms(self, values: np.ndarray) -> np.ndarray:
        with np.errstate(divide="ignore", invalid="ignore"):
            return np.log(np.maximum(values, 0)) if self.logarithmic else values

    def obeyed(self, fields: Sequence[Field], values: np.ndarray) -> np.ndarray:
        """True for each row of `values`, of shape (n_rows, n_columns), that obeys it."""
        # Numbers with many decimals may have been stored in single precision.
        loose = not self.exact or any(isinstance(x, Number) and x.places is None for x in fields)
        slack = np.abs(values) * (3e-7 if loose else 1e-13)
        slack += 0 if self.exact else np.array([resolution(x) for x in fields]) / 2
        with np.errstate(invalid="ignore"):
            least, most = (
                (self.terms(values + side * slack) * self.signs).sum(axis=1)
                for side in np.outer([-1, 1], self.signs)
            )
        return ~(least > self.constant) & ~(most < self.constant)

    def summary_rows(self, fields: Sequence[Field], values: np.ndarray) -> np.ndarray:
        return values[~self.obeyed(fields, values)][:1]

    def settle(self, drafts: Mapping[str, Draft], most_free: int) -> bool:
        """Solve the rows with 1 to `most_free` free cells, and say whether there were any.

        Each free cell is rounded and takes up what remains, the finest last but for a list of choices.
        """
        members = [drafts[name] for name in self.columns]
        n_free = np.sum([draft.free for draft in members], axis=0)
        rows = np.flatnonzero(
            (n_free > 0) & (n_free <= most_free) & ~np.isnan(sum(x.values for x in members))
        )
        values = np.column_stack(
            [np.where(x.free[rows], x.rounded(x.values[rows]), x.values[rows]) for x in members]
        )
        steps = np.array([draft.step for draft in members], float)
        if self.logarithmic and len(rows):
            steps /= np.abs(values).mean(axis=0) + steps
        steps[[draft.listed for draft in members]] = 0
        for place in np.argsort(-steps, kind="stable"):
            draft, solved = members[place], self._solved(values, place)
            if self.logarithmic:
                # A factor that is rounded to zero could not be made up for.
                solved = np.maximum(solved, draft.step * ((n_free[rows] > 1) & (solved > 0)))
            with np.errstate(invalid="ignore", over="ignore"):
                solved = draft.rounded(solved)
            free = draft.free[rows]
            values[:, place] = np.where(free & np.isfinite(solved), solved, values[:, place])
            draft.settle(rows[free], values[free, place])
        return bool(len(rows))

    def factorise(self, drafts: Mapping[str, Draft]) -> None:
        """Where just two factors are free, find the nearest whole one that leaves the other a real value."""
        members = [drafts[name] for name in self.columns]
        fields = [x.field for x in members]
        for whole, other in permutations((i for i, x in enumerate(fields) if isinstance(x, Number)), 2):
            if members[whole].step < 1 or self.signs[whole] != self.signs[other]:
                continue
            free = np.array([x.free for x in members])
            rows = np.flatnonzero(free[whole] & free[other] & (free.sum(axis=0) == 2))
            for offset in sorted(range(-MOST_FACTOR_STEPS, MOST_FACTOR_STEPS + 1), key=abs):
                values = np.column_stack([x.values[rows] for x in members])
                values[:, whole] = members[whole].rounded(values[:, whole]) + offset * members[whole].step
                values[:, other] = members[other].rounded(self._solved(values, other))
                good = self.obeyed(fields, values)
                good &= members[whole].is_usual(values[:, whole]) & members[other].is_usual(values[:, other])
                for place in (whole, other):
                    members[place].settle(rows[good], values[good, place])
                rows = rows[~good]

    def _solved(self, values: np.ndarray, place: int) -> np.ndarray:
        """One column of `values` (n_rows, n_columns) as the others imply it."""
        others = np.arange(len(self.signs)) != place
        with np.errstate(invalid="ignore", over="ignore"):
            rest = (self.terms(values[:, others]) * np.array(self.signs)[others]).sum(axis=1)
            solved = (self.constant - rest) * self.signs[place]
            return np.asarray(np.exp(solved) if self.logarithmic else solved)

    def project(self, drafts: Mapping[str, Draft], leeway: Mapping[str, np.ndarray]) -> None:
        """Move the free cells onto it by the least weighted squares; a cell at its floor does not sink."""
        members = [drafts[name] for name in self.columns]
        values = np.column_stack([draft.values for draft in members])
        weights = np.column_stack([leeway[name] for name in self.columns])
        floors = [draft.floor for draft in members]
        with np.errstate(invalid="ignore", divide="ignore", over="ignore"):
            if self.logarithmic:
                # A fill of zero could never be scaled up to a product that is not.
                values = np.where((weights > 0) & (values <= 0), [x.step / 4 for x in members], values)
                weights = weights / (values + weights)
            excess = (self.terms(values) * self.signs).sum(axis=1, keepdims=True) - self.constant
            weights = weights**2 * ~((values <= floors) & (excess * self.signs > 0))
            moves = -excess * self.signs * weights / weights.sum(axis=1, keepdims=True)
            moved = np.maximum(values * np.exp(moves) if self.logarithmic else values + moves, floors)
        for draft, column in zip(members, moved.T, strict=True):
            np.copyto(draft.values, column, where=draft.free & np.isfinite(column))


@saved_as("columns", "sentence", "least", "most")
@dataclass
class Order(Rule):
    """The first column is never above the second, which exceeds it by between `least` and `most`."""

    kind = "order"

    least: float = 0.0
    most: float = 0.0

    def summary_rows(self, fields: Sequence[Field], values: np.ndarray) -> np.ndarray:
        gaps = values[:, 1] - values[:, 0]
        return values[[gaps.argmin(), gaps.argmax()]] if len(gaps) else values

    def confirmed(self, fields: Sequence[Field], values: np.ndarray) -> Self | None:
        gaps = values[:, 1] - values[:, 0]
        if gaps.min() < 0:
            return None
        first, second = self.columns
        sentence = f"{second} is never below {first}"
        if fields[0].kind == "date":
            sentence = f"{second} is never before {first} ({gaps.min():,.6g} to {gaps.max():,.6g} days later)"
        return replace(self, sentence=sentence, least=float(gaps.min()), most=float(gaps.max()))

    def project(self, drafts: Mapping[str, Draft], leeway: Mapping[str, np.ndarray]) -> None:
        first, second = (drafts[name] for name in self.columns)
        gaps = second.values - first.values
        lower, upper = (leeway[name] ** 2 for name in self.columns)
        rows = np.flatnonzero(((gaps < self.least) | (gaps > self.most)) & (lower + upper > 0))
        moves = (np.clip(gaps[rows], self.least, self.most) - gaps[rows]) / (lower + upper)[rows]
        first.values[rows] = np.maximum(first.values[rows] - moves * lower[rows], first.floor)
        second.values[rows] = np.maximum(second.values[rows] + moves * upper[rows], second.floor)


def enforce_arithmetic(
    equations: Sequence[Equation], orders: Sequence[Order], drafts: Mapping[str, Draft]
) -> None:
    """Bring the fills near to all the rules by cyclic projections, then round them so that each holds."""
    rules: list[Equation | Order] = [*orders, *equations]
    solve_lone_cells(equations, drafts)
    leeway = {name: drafts[name].leeway() for name in {name for rule in rules for name in rule.columns}}
    for _ in range(N_SWEEPS):
        before = {name: drafts[name].values.copy() for name in leeway}
        for rule in rules:
            rule.project(drafts, leeway)
        if not any((np.abs(drafts[x].values - before[x]) > drafts[x].step / 9).any() for x in leeway):
            break
    # A whole factor leaves a product few values, whereas a sum can take up any remainder.
    for equation in sorted(equations, key=lambda x: (not x.logarithmic, -len(x.columns) * x.logarithmic)):
        if equation.logarithmic:
            equation.factorise(drafts)
        equation.settle(drafts, len(equation.columns))
        solve_lone_cells(equations, drafts)
    _settle_orders(orders, drafts)
    for draft in (drafts[name] for name in leeway):
        draft.values[draft.free] = draft.rounded(draft.values[draft.free])


def solve_lone_cells(equations: Sequence[Equation], drafts: Mapping[str, Draft]) -> None:
    """Settle each cell that is the only free one of an equation, until none is left."""
    while sum(equation.settle(drafts, 1) for equation in equations):
        pass


def _settle_orders(orders: Sequence[Order], drafts: Mapping[str, Draft]) -> None:
    """Hold each column in turn to the bounds that the settled ones imply, by any chain of orders."""
    places = {
        name: place for place, name in enumerate(dict.fromkeys(x for rule in orders for x in rule.columns))
    }
    if not places:
        return
    # Entry (i, j) is the most by which column j can exceed column i.
    observed, ordered = np.full((2, len(places), len(places)), np.inf)
    for rule in orders:
        first, second = (places[name] for name in rule.columns)
        observed[first, second], observed[second, first] = rule.most, -rule.least
        ordered[second, first] = 0
    # Where the known cells leave no room for the observed differences, the order alone has the last word.
    closures = [_closure(observed), _closure(ordered)]
    members = [drafts[name] for name in places]
    settled = np.array([np.where(draft.free, np.nan, draft.values) for draft in members])
    for place, draft in enumerate(members):
        rows, step = np.flatnonzero(draft.free), draft.step
        values = draft.rounded(draft.values[rows])
        for limits in closures:
            linked = np.flatnonzero(np.isfinite(limits[place]) | np.isfinite(limits[:, place]))
            others = settled[np.ix_(linked, rows)]
            low = np.fmax.reduce(others - limits[place, linked, None], initial=-np.inf)
            high = np.fmin.reduce(others + limits[linked, place, None], initial=np.inf)
            values = draft.rounded(np.clip(values, low, high))
            values = draft.rounded(
                values + step * (values < low - step / 999) - step * (values > high + step / 999)
            )
        draft.settle(rows, values)
        settled[place] = draft.values


def _closure(limits: np.ndarray) -> np.ndarray:
    """The tightest limit along any chain. Limits seen in different rows may contradict each other."""
    try:
        return np.asarray(floyd_warshall(csgraph_from_dense(limits, null_value=np.inf)))
    except NegativeCycleError:
        return limits
