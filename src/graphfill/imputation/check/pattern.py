"""What sets a column's gaps apart from its known rows."""

from enum import IntEnum
from typing import NamedTuple

import numpy as np

from graphfill.imputation.check.applicability import not_applicable
from graphfill.imputation.check.conditions import Condition, Exclusion
from graphfill.imputation.check.overlap import Leaf, find_leaves, without_overlap
from graphfill.imputation.check.runs import Apartness, find_apartness
from graphfill.imputation.check.tallies import GapTally, counts_links, is_ordering
from graphfill.imputation.features.feature import LEARNED_ROLES, Batch
from graphfill.imputation.gap_masks import excess_rates, imitated_gaps


class Region(IntEnum):
    """Where a gap lies."""

    AMONG_KNOWN = 0
    IN_RUN = 1
    BEYOND = 2


class GapPattern(NamedTuple):
    """The gaps that nothing vouches for, and how to tell the `Region` of the others."""

    exclusions: list[Exclusion]
    in_run: Condition | None = None
    beyond: Condition | None = None

    @property
    def inputs(self) -> list[str]:
        conditions = [
            self.in_run,
            self.beyond,
            *(x for exclusion in self.exclusions for x in exclusion.conditions),
        ]
        return [condition.feature for condition in conditions if condition is not None]

    def regions(self, batch: Batch) -> np.ndarray:
        regions = np.full(len(batch), Region.AMONG_KNOWN)
        if self.in_run is not None:
            regions[self.in_run.holds(batch)] = Region.IN_RUN
        if self.beyond is not None:
            regions[self.beyond.holds(batch)] = Region.BEYOND
        return regions

    def excluded_by(self, batch: Batch) -> np.ndarray:
        """For each row, the position of the first exclusion that holds, or -1."""
        places = np.full(len(batch), -1)
        for place, exclusion in reversed(list(enumerate(self.exclusions))):
            places[exclusion.holds(batch)] = place
        return places


class PatternSurvey(NamedTuple):
    """A pattern, and what the check needs to imitate it."""

    pattern: GapPattern
    apartness: Apartness | None
    leaves: list[Leaf]


def survey_gaps(known: Batch, gaps: Batch, known_per_gap: float, rng: np.random.Generator) -> PatternSurvey:
    """From a sample of each.

    `known_per_gap` is the rate at which known rows were sampled, over that of the gaps.
    """
    if not len(gaps) or not len(known):
        return PatternSurvey(pattern=GapPattern([]), apartness=None, leaves=[])
    known = known.without_bags()
    gaps = gaps.without_bags()
    orderings = [feature for feature in known.features if is_ordering(feature)]
    tallies = [GapTally.of(feature, known, gaps) for feature in orderings]
    pattern = GapPattern(not_applicable(tallies, known, gaps))
    if pattern.exclusions:
        gaps = gaps.take(pattern.excluded_by(gaps) < 0)
        tallies = [GapTally.of(feature, known, gaps) for feature in orderings]

    apartness = find_apartness(tallies, len(gaps), known_per_gap, rng)
    if apartness is not None:
        pattern = GapPattern([*pattern.exclusions, *apartness.exclusions], apartness.in_run, apartness.beyond)
    is_among = (pattern.excluded_by(gaps) < 0) & (pattern.regions(gaps) == Region.AMONG_KNOWN)
    # Gaps that come in runs are not independent, so a tree would find differences that are chance.
    if apartness is not None and apartness.in_run is None and apartness.run_share > 0.5:
        is_among[:] = False
    among_gaps = gaps.take(is_among)
    if apartness is not None and counts_links(known.feature(apartness.feature)):
        # The other features of the edges alone differ for the same reason.
        known = known.only({x.name for x in known.features if x.column is not None})
    leaves = _overlap_leaves(known, among_gaps, rng)
    among = [condition.negated() for condition in (pattern.in_run, pattern.beyond) if condition is not None]
    unlike = [Exclusion([*x.conditions, *among], x.reason) for x in without_overlap(leaves, known)]
    return PatternSurvey(
        pattern=pattern._replace(exclusions=pattern.exclusions + unlike), apartness=apartness, leaves=leaves
    )


def _overlap_leaves(known: Batch, gaps: Batch, rng: np.random.Generator) -> list[Leaf]:
    """What the gaps lack does not set them apart, since known rows can be made to lack it too."""
    gaps = gaps.only(known.names)
    rates = excess_rates(np.isnan(known.values), np.isnan(gaps.values))
    names = {
        x.name
        for x, rate in zip(known.features, rates, strict=True)
        if x.role in LEARNED_ROLES and rate < 0.5
    }
    known = known.only(names)
    gaps = gaps.only(names)
    return find_leaves(known.without(imitated_gaps(np.isnan(known.values), np.isnan(gaps.values), rng)), gaps)
