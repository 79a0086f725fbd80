"""A column that is blank wherever another is known, or has some value, may not apply there."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from graphfill.imputation.check.conditions import Condition, Exclusion, spelt
from graphfill.imputation.check.runs import FEWEST_UNITS, RUN_P_VALUE
from graphfill.imputation.check.tallies import GapTally
from graphfill.imputation.features.feature import Batch, Role


class _BlankSet(NamedTuple):
    exclusion: Exclusion
    n_gaps: int


def not_applicable(tallies: list[GapTally], known: Batch, gaps: Batch) -> list[Exclusion]:
    """Those that explain most gaps come first."""
    found = list(_wherever_known(known, gaps))
    for tally in tallies:
        found += _wherever_equal(tally)
    found.sort(key=lambda own: -own.n_gaps)
    return _covering([own.exclusion for own in found], gaps)


def _wherever_known(known: Batch, gaps: Batch) -> Iterator[_BlankSet]:
    """The features that only gaps have, and more of them than chance explains."""
    gap_rate = len(gaps) / (len(gaps) + len(known))
    counts = np.sum(~np.isnan(gaps.values), axis=0)
    is_only_in_gaps = np.isnan(known.values).all(axis=0)
    for place in np.flatnonzero(is_only_in_gaps & (gap_rate**counts < RUN_P_VALUE)):
        feature = known.features[place]
        reason = f"it is blank wherever {feature.source} is known"
        yield _BlankSet(Exclusion([Condition.is_known(feature.name)], reason), n_gaps=counts[place])


def _wherever_equal(tally: GapTally) -> Iterator[_BlankSet]:
    """The values of a cell that only gaps have, unless each is just one group of many."""
    feature = tally.feature
    if feature.distance is None or feature.role not in (Role.NUMBER, Role.CATEGORY):
        return
    expected_by_chance = tally.gap_rate**tally.n_gaps * len(tally.values)
    is_blank = (tally.n_known == 0) & (expected_by_chance < 10 * RUN_P_VALUE)
    if np.count_nonzero(tally.n_known) >= FEWEST_UNITS:
        largest_known_group = (tally.n_known + tally.n_gaps)[tally.n_known > 0].max()
        is_blank &= tally.n_gaps > 2 * largest_known_group
    for place in np.flatnonzero(is_blank):
        reason = f"it is blank wherever {feature.source} is {spelt(feature, tally.values[place])}"
        condition = Condition.among(feature.name, tally.values[[place]])
        yield _BlankSet(Exclusion([condition], reason), n_gaps=tally.n_gaps[place])


def _covering(exclusions: list[Exclusion], gaps: Batch) -> list[Exclusion]:
    """Those that leave out some gaps that the ones before them do not."""
    kept = []
    left = np.ones(len(gaps), bool)
    for exclusion in exclusions:
        own = exclusion.holds(gaps)
        if (own & left).any():
            kept.append(exclusion)
            left &= ~own
    return kept
