"""A date that follows another of its row, as a return or a death does, may not have happened yet."""

import numpy as np

from graphfill.columns import Date
from graphfill.imputation.check.conditions import Condition, Exclusion
from graphfill.imputation.features.feature import Batch, Feature, Role
from graphfill.imputation.features.tables import MOST_DENSE_LEVELS

FEWEST_ORDERED_ROWS = 5
ORDERED_SHARE = 0.98
"""Real tables have a few dates that were typed wrongly."""
FEWEST_OPEN_ROWS = 5


def find_pending(target: Date, cells: np.ndarray, known: Batch, gaps: Batch) -> Exclusion | None:
    """The gaps that may be events to come, given the target's `cells` in the `known` rows."""
    own = [
        feature
        for feature in known.features
        if feature.distance == 0 and feature.role in (Role.DATE, Role.CATEGORY)
    ]
    dates = [feature for feature in own if feature.role is Role.DATE and feature.units is not None]
    seconds = target.in_units(cells)
    delays = {
        feature.name: seconds - feature.units(known.column(feature.name))
        for feature in dates
        if feature.units
    }
    earlier = [feature for feature in dates if _is_mostly_positive(delays[feature.name], target)]
    if not earlier:
        return None
    later = [feature for feature in dates if _is_mostly_positive(-delays[feature.name], target)]
    conditions = [Condition.is_known(feature.name).negated() for feature in later]
    nearest = min(earlier, key=lambda feature: np.nanmedian(delays[feature.name]))
    has_begun = ~np.isnan(gaps.column(nearest.name))
    for feature in own:
        done = (
            _levels_that_show_it(feature, known, gaps.take(has_begun))
            if feature.role is Role.CATEGORY
            else None
        )
        if done is not None:
            conditions.append(Condition.among(feature.name, done).negated())
    return Exclusion(
        conditions, f"it follows {nearest.source}, so it may not have happened (--only fills it)"
    )


def _is_mostly_positive(delays: np.ndarray, target: Date) -> bool:
    delays = delays[~np.isnan(delays)]
    # Encoded dates are in single precision.
    slack = max(target.resolution / 2, 1e-6 * target.spread)
    is_ordered = np.mean(delays > -slack) >= ORDERED_SHARE if len(delays) >= FEWEST_ORDERED_ROWS else False
    return bool(is_ordered and np.any(delays > slack))


def _levels_that_show_it(feature: Feature, known: Batch, gaps: Batch) -> np.ndarray | None:
    """The levels with which the date is mostly known, if with another it almost never is (a status)."""
    if feature.column is None or feature.column.width > MOST_DENSE_LEVELS:
        return None
    unknown = feature.column.width
    n_known, n_gaps = (
        np.bincount(np.nan_to_num(rows.column(feature.name), nan=unknown).astype(int), minlength=unknown + 1)
        for rows in (known, gaps)
    )
    is_open = (n_gaps >= FEWEST_OPEN_ROWS) & (n_known <= (1 - ORDERED_SHARE) * n_gaps)
    if n_gaps[is_open].sum() < FEWEST_OPEN_ROWS:
        return None
    return np.flatnonzero((n_known > n_gaps)[:unknown])
