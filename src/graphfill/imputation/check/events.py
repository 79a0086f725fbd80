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
    nearest = min(earlier, key=lambda feature: np.nanmedian(delays[feature.name]))
    conditions = [
        Condition.is_known(feature.name).negated()
        for feature in dates
        if _is_mostly_positive(-delays[feature.name], target)
        and _is_next_event(feature, nearest, known, gaps)
    ]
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


def _is_next_event(later: Feature, first: Feature, known: Batch, gaps: Batch) -> bool:
    """Whether a later date shows that the target happened, as a delivery does of a shipment.

    It then moves with the `first` date, and lies as long after it in the gaps. The time of an export or of
    the row's last change does not.
    """
    known_starts, known_ends = _paired_seconds(first, later, known)
    gap_starts, gap_ends = _paired_seconds(first, later, gaps)
    if not len(known_starts) or not len(gap_starts):
        return True
    known_spans = known_ends - known_starts
    moves_with_it = known_ends.std() > known_starts.std() / 2
    return bool(moves_with_it and np.median(gap_ends - gap_starts) >= np.quantile(known_spans, 0.05))


def _paired_seconds(first: Feature, second: Feature, rows: Batch) -> tuple[np.ndarray, np.ndarray]:
    """The two dates, in the rows that have both."""
    assert first.units is not None and second.units is not None
    starts = first.units(rows.column(first.name))
    ends = second.units(rows.column(second.name))
    has_both = ~np.isnan(starts + ends)
    return starts[has_both], ends[has_both]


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
