"""Move numbers and dates until the sums, products and orders hold."""

from collections.abc import Mapping, Sequence
from itertools import permutations

import numpy as np

from graphfill.columns.fields import Number
from graphfill.columns.rules import Equation, Order
from graphfill.rules.keeping.bounds import OrderChains
from graphfill.rules.keeping.draft import Draft, Drafts, fields_of, members_of, values_of

MOST_PROJECTION_SWEEPS = 20
# The projections have converged when no cell moves by this share of its column's step.
LEAST_MOVE = 1 / 9
MOST_FACTOR_STEPS = 12


def keep_arithmetic(equations: Sequence[Equation], orders: Sequence[Order], drafts: Drafts) -> None:
    """Bring the fills near to all the rules by cyclic projections, then round them so that each holds."""
    names = dict.fromkeys(name for rule in (*orders, *equations) for name in rule.columns)
    drafts = {name: drafts[name] for name in names}
    settle_lone_cells(equations, drafts)
    _project(equations, orders, drafts)
    # A whole factor leaves a product few values, whereas a sum can take up any remainder.
    products = sorted((rule for rule in equations if rule.logarithmic), key=lambda rule: -len(rule.columns))
    sums = [rule for rule in equations if not rule.logarithmic]
    for rule in products + sums:
        if rule.logarithmic:
            _factorise(rule, members_of(rule, drafts))
        _settle_equation(rule, members_of(rule, drafts), most_free=len(rule.columns))
        settle_lone_cells(equations, drafts)
    _settle_orders(orders, drafts)
    for draft in drafts.values():
        rows = np.flatnonzero(draft.free)
        draft.settle(rows, draft.allowed(rows, draft.values[rows]))


def settle_lone_cells(equations: Sequence[Equation], drafts: Drafts) -> None:
    """Settle each cell that is the only free one of an equation, until none is left."""
    while sum(_settle_equation(rule, members_of(rule, drafts), most_free=1) for rule in equations):
        pass


def _project(equations: Sequence[Equation], orders: Sequence[Order], drafts: Drafts) -> None:
    leeway = {name: draft.leeway() for name, draft in drafts.items()}
    for _ in range(MOST_PROJECTION_SWEEPS):
        before = {name: draft.values.copy() for name, draft in drafts.items()}
        for order in orders:
            _project_on_order(order, drafts, leeway)
        for equation in equations:
            _project_on_equation(equation, drafts, leeway)
        if not any(
            (np.abs(draft.values - before[name]) > LEAST_MOVE * draft.step).any()
            for name, draft in drafts.items()
        ):
            return


def _project_on_order(rule: Order, drafts: Drafts, leeway: Mapping[str, np.ndarray]) -> None:
    """Bring each difference within the known ones. The two cells share the move by their squared leeway."""
    first, second = members_of(rule, drafts)
    differences = second.values - first.values
    outside = (differences < rule.least) | (differences > rule.most)
    rows = np.flatnonzero(outside & (first.free | second.free))
    first_weight, second_weight = (leeway[name][rows] ** 2 for name in rule.columns)
    shortfall = np.clip(differences[rows], rule.least, rule.most) - differences[rows]
    move = shortfall / (first_weight + second_weight)
    _move(first, rows, first.values[rows] - move * first_weight)
    _move(second, rows, second.values[rows] + move * second_weight)


def _project_on_equation(rule: Equation, drafts: Drafts, leeway: Mapping[str, np.ndarray]) -> None:
    """Move the free cells onto the equation by weighted least squares. A cell at its limit stays there."""
    members = members_of(rule, drafts)
    rows = np.flatnonzero(np.any([member.free for member in members], axis=0))
    values = values_of(members, rows)
    spreads = np.column_stack([leeway[name][rows] for name in rule.columns])
    at_low = values <= np.column_stack([member.limits.low[rows] for member in members])
    at_high = values >= np.column_stack([member.limits.high[rows] for member in members])
    with np.errstate(invalid="ignore", divide="ignore", over="ignore"):
        if rule.logarithmic:
            # A fill of zero could never be scaled up to a product that is not.
            zero = (spreads > 0) & (values <= 0)
            values = np.where(zero, [member.step / 4 for member in members], values)
            at_low &= ~zero
            spreads = spreads / (values + spreads)
        excess = (rule.terms(values) * rule.signs).sum(axis=1, keepdims=True) - rule.constant
        full_moves = -excess * rule.signs
        blocked = (at_low & (full_moves < 0)) | (at_high & (full_moves > 0))
        weights = np.where(blocked, 0, spreads**2)
        moves = full_moves * weights / weights.sum(axis=1, keepdims=True)
        moved = values * np.exp(moves) if rule.logarithmic else values + moves
    for place, member in enumerate(members):
        _move(member, rows, moved[:, place])


def _move(draft: Draft, rows: np.ndarray, values: np.ndarray) -> None:
    """Move the free cells among `rows` towards `values`, as far as their limits allow."""
    movable = draft.free[rows] & np.isfinite(values)
    rows = rows[movable]
    draft.values[rows] = np.clip(values[movable], draft.limits.low[rows], draft.limits.high[rows])


def _settle_equation(rule: Equation, members: list[Draft], most_free: int) -> int:
    """Settle the rows that have no blank and 1 to `most_free` free cells, and count them.

    Each free cell in turn is solved for and rounded, so the last takes up what the others' rounding left.
    """
    n_free = np.sum([member.free for member in members], axis=0)
    no_blank = ~np.isnan(values_of(members)).any(axis=1)
    rows = np.flatnonzero((n_free > 0) & (n_free <= most_free) & no_blank)
    if not len(rows):
        return 0
    values = values_of(members, rows)
    for place, draft in enumerate(members):
        free = draft.free[rows]
        values[free, place] = draft.allowed(rows[free], values[free, place])
    for place in _coarsest_first(rule, members, values):
        draft = members[place]
        solution = rule.solved(values, place)
        if rule.logarithmic:
            # A factor that is rounded to zero could not be made up for.
            shared = (n_free[rows] > 1) & (solution > 0)
            solution = np.where(shared, np.maximum(solution, draft.step), solution)
        free = draft.free[rows]
        solvable = free & np.isfinite(solution)
        values[solvable, place] = draft.allowed(rows[solvable], solution[solvable])
        draft.settle(rows[free], values[free, place])
    return len(rows)


def _coarsest_first(rule: Equation, members: list[Draft], values: np.ndarray) -> np.ndarray:
    """The members' places by falling step, which for a factor is relative. One with choices comes last."""
    steps = np.array([member.step for member in members], float)
    if rule.logarithmic:
        steps /= np.abs(values).mean(axis=0) + steps
    steps[[member.has_choices for member in members]] = 0
    return np.argsort(-steps, kind="stable")


def _factorise(rule: Equation, members: list[Draft]) -> None:
    """Where just two factors are free, find the nearest whole one that leaves the other a usual value."""
    fields = fields_of(members)
    numbers = [place for place, field in enumerate(fields) if isinstance(field, Number)]
    offsets = sorted(range(-MOST_FACTOR_STEPS, MOST_FACTOR_STEPS + 1), key=abs)
    for whole_place, other_place in permutations(numbers, 2):
        whole = members[whole_place]
        other = members[other_place]
        if whole.step < 1 or rule.signs[whole_place] != rule.signs[other_place]:
            continue
        n_free = np.sum([member.free for member in members], axis=0)
        rows = np.flatnonzero(whole.free & other.free & (n_free == 2))
        for offset in offsets:
            values = values_of(members, rows)
            values[:, whole_place] = whole.rounded(values[:, whole_place]) + offset * whole.step
            values[:, other_place] = other.rounded(rule.solved(values, other_place))
            usual = whole.is_usual(values[:, whole_place]) & other.is_usual(values[:, other_place])
            good = usual & ~rule.broken(fields, values)
            whole.settle(rows[good], values[good, whole_place])
            other.settle(rows[good], values[good, other_place])
            rows = rows[~good]


def _settle_orders(orders: Sequence[Order], drafts: Drafts) -> None:
    """Hold each column in turn to the bounds that the fixed ones imply.

    Where the row leaves no room for the known differences, the bare order has the last word.
    """
    with_differences = OrderChains(orders, [(rule.least, rule.most) for rule in orders])
    bare = OrderChains(orders, [(0.0, np.inf)] * len(orders))
    for name in bare.names:
        draft = drafts[name]
        rows = np.flatnonzero(draft.free)
        if not len(rows):
            continue
        values = draft.rounded(draft.values[rows])
        for chains in (with_differences, bare):
            bounds = draft.rounded_inwards(chains.bounds(name, drafts))
            values = np.clip(values, bounds.low[rows], bounds.high[rows])
        draft.settle(rows, draft.allowed(rows, values))
