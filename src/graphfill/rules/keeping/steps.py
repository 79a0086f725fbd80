"""The steps by which the fills of a run of rows come to obey the rules."""

from collections.abc import Mapping, Sequence

import numpy as np

from graphfill.columns.fields import Scalar
from graphfill.columns.rules import STEP_TOLERANCE, Dependency, Equation, OneHot, Order, Rule
from graphfill.rules.keeping.arithmetic import keep_arithmetic
from graphfill.rules.keeping.bounds import OrderChains, equation_bounds, unbounded
from graphfill.rules.keeping.draft import Bounds, Draft, Drafts, fields_of, members_of, values_of
from graphfill.rules.keeping.exact import solve_exactly
from graphfill.rules.keeping.levels import keep_dependencies, keep_one_hot


def keep_rules(rules: Sequence[Rule], drafts: Drafts, complete: bool) -> dict[str, Bounds]:
    """Fill the gaps of `drafts` in place, and return the bounds that each row's known cells imply.

    Unless the result is to be `complete`, a fill that still breaks a rule is taken back.
    """
    equations = [rule for rule in rules if isinstance(rule, Equation)]
    orders = [rule for rule in rules if isinstance(rule, Order)]
    chains = OrderChains(orders, [rule.stated_differences(drafts[rule.columns[0]].field) for rule in orders])
    within_range = all(rule.within_range for rule in rules)
    if within_range:
        for draft in drafts.values():
            draft.hold_to_known_range()

    solve_exactly(rules, drafts)
    implied = _implied_bounds(equations, chains, drafts)

    for draft in drafts.values():
        draft.take_estimates()
    if within_range:
        _narrow_limits(equations, implied, drafts)
    keep_dependencies([rule for rule in rules if isinstance(rule, Dependency)], equations, drafts)
    for rule in rules:
        if isinstance(rule, OneHot):
            keep_one_hot(rule, drafts)
    keep_arithmetic(equations, orders, drafts)

    if not complete:
        for rule in rules:
            _refuse_broken(rule, members_of(rule, drafts))
        for name in chains.names:
            _refuse_outside(drafts[name], chains.bounds(name, drafts))
    return implied


def _implied_bounds(equations: Sequence[Equation], chains: OrderChains, drafts: Drafts) -> dict[str, Bounds]:
    """For each number and date, what the fixed cells allow. Where they allow nothing, it is unbounded."""
    scalars = [name for name, draft in drafts.items() if isinstance(draft.field, Scalar) and draft.gaps.any()]
    found = {name: chains.bounds(name, drafts) for name in scalars}
    for rule in equations:
        for name, bounds in equation_bounds(rule, drafts).items():
            if name in found:
                found[name] = found[name].intersected(bounds)
    return {name: _possible(drafts[name], bounds) for name, bounds in found.items()}


def _possible(draft: Draft, bounds: Bounds) -> Bounds:
    bounds = draft.rounded_inwards(bounds)
    possible = (bounds.low <= bounds.high) & (bounds.low < np.inf) & (bounds.high > -np.inf)
    anything = unbounded(len(possible))
    return Bounds(
        low=np.select([draft.exact, possible], [draft.values, bounds.low], anything.low),
        high=np.select([draft.exact, possible], [draft.values, bounds.high], anything.high),
    )


def _narrow_limits(equations: Sequence[Equation], implied: Mapping[str, Bounds], drafts: Drafts) -> None:
    """Hold each fill to the values that leave the others of its row room within their own limits."""
    for name, bounds in implied.items():
        drafts[name].narrow(bounds)
    # The way back carries each equation's limits to those before it.
    for rule in (*equations, *reversed(equations[:-1])):
        for name, bounds in equation_bounds(rule, drafts).items():
            drafts[name].narrow(bounds)
    for name in implied:
        draft = drafts[name]
        np.clip(draft.values, draft.limits.low, draft.limits.high, out=draft.values, where=draft.free)


def _refuse_broken(rule: Rule, members: list[Draft]) -> None:
    """Take back the fills of each row that breaks the rule: the exact ones only if it has no others."""
    broken = rule.broken(fields_of(members), values_of(members))
    has_estimate = np.any([member.filled & ~member.exact for member in members], axis=0)
    for member in members:
        spared = member.exact & has_estimate
        member.refuse(np.flatnonzero(broken & member.filled & ~spared))


def _refuse_outside(draft: Draft, bounds: Bounds) -> None:
    """Take back the fills that break a chain of orders, in which the cells between them are blank."""
    tolerance = STEP_TOLERANCE * draft.step
    outside = (draft.values < bounds.low - tolerance) | (draft.values > bounds.high + tolerance)
    draft.refuse(np.flatnonzero(outside & draft.filled & ~draft.exact))
