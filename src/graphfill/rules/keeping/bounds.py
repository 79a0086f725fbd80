"""The least and the most that orders and equations allow a cell, given the rest of its row."""

from collections.abc import Mapping, Sequence

import numpy as np

from graphfill.columns.rules import Equation, Order
from graphfill.rules.keeping.draft import Bounds, Draft, Drafts, fields_of, members_of


def unbounded(n_rows: int) -> Bounds:
    return Bounds(low=np.full(n_rows, -np.inf), high=np.full(n_rows, np.inf))


class OrderChains:
    """Orders as a system of difference constraints, which shortest paths extend along every chain.

    Parameters
    ----------
    differences : for each of `orders`, the least and the most by which its second column exceeds its first
    """

    def __init__(self, orders: Sequence[Order], differences: Sequence[tuple[float, float]]) -> None:
        self.names = list(dict.fromkeys(name for rule in orders for name in rule.columns))
        self._places = {name: place for place, name in enumerate(self.names)}
        # Entry (i, j) is the most by which column j can exceed column i.
        excess = np.full((len(self.names), len(self.names)), np.inf)
        for rule, (least, most) in zip(orders, differences, strict=True):
            first, second = (self._places[name] for name in rule.columns)
            excess[first, second] = most
            excess[second, first] = -least
        self._excess = _shortest_paths(excess) if orders else excess

    def bounds(self, name: str, drafts: Drafts) -> Bounds:
        """What the fixed cells of the other columns imply for this one."""
        bounds = unbounded(len(drafts[name].values))
        if name not in self._places:
            return bounds
        place = self._places[name]
        most_below = self._excess[place]
        most_above = self._excess[:, place]
        for other in np.flatnonzero(np.isfinite(most_below) | np.isfinite(most_above)):
            if other != place:
                draft = drafts[self.names[other]]
                fixed = np.where(draft.free, np.nan, draft.values)
                implied = Bounds(low=fixed - most_below[other], high=fixed + most_above[other])
                bounds = bounds.intersected(implied)
        return bounds


def _shortest_paths(excess: np.ndarray) -> np.ndarray:
    # Slow to import, and most commands never come here.
    from scipy.sparse.csgraph import NegativeCycleError, csgraph_from_dense, floyd_warshall

    try:
        return np.asarray(floyd_warshall(csgraph_from_dense(excess, null_value=np.inf)))
    except NegativeCycleError:
        # Differences that were seen in different rows may contradict each other.
        return excess


def equation_bounds(rule: Equation, drafts: Drafts) -> Mapping[str, Bounds]:
    """What the other columns imply for each of an equation's columns, by interval arithmetic."""
    members = members_of(rule, drafts)
    errors = rule.rounding_errors(fields_of(members))
    extents = [_extent(member) for member in members]
    lows = np.column_stack([extent.low for extent in extents]) - errors
    highs = np.column_stack([extent.high for extent in extents]) + errors
    bounds = {}
    for place, name in enumerate(rule.columns):
        # A column falls as those on its own side of the equation rise.
        same_side = np.array(rule.signs) == rule.signs[place]
        bounds[name] = Bounds(
            low=rule.solved(np.where(same_side, highs, lows), place) - errors[place],
            high=rule.solved(np.where(same_side, lows, highs), place) + errors[place],
        )
    return bounds


def _extent(draft: Draft) -> Bounds:
    """A fixed cell is its value, a free one lies within its limits, and a blank is above the floor."""
    low = np.select([draft.fixed, draft.free], [draft.values, draft.limits.low], draft.floor)
    high = np.select([draft.fixed, draft.free], [draft.values, draft.limits.high], np.inf)
    return Bounds(low=low, high=high)
