"""The known rows and the gaps at each value of a feature by which rows can be sorted or grouped."""

from typing import NamedTuple

import numpy as np

from graphfill.imputation.features.feature import Batch, Feature, Role


class GapTally(NamedTuple):
    """A feature's distinct `values` in rising order, with the known rows and the gaps at each."""

    feature: Feature
    values: np.ndarray
    n_known: np.ndarray
    n_gaps: np.ndarray

    @classmethod
    def of(cls, feature: Feature, known: Batch, gaps: Batch) -> "GapTally":
        both = np.concatenate([known.column(feature.name), gaps.column(feature.name)])
        has_value = ~np.isnan(both)
        values, places = np.unique(both[has_value], return_inverse=True)
        n_gaps = np.bincount(places[has_value[: len(known)].sum() :], minlength=len(values))
        return cls(feature=feature, values=values, n_known=np.bincount(places) - n_gaps, n_gaps=n_gaps)

    @property
    def gap_rate(self) -> float:
        return float(self.n_gaps.sum() / max(self.n_gaps.sum() + self.n_known.sum(), 1))

    @property
    def is_ordered(self) -> bool:
        return self.feature.role in (Role.NUMBER, Role.DATE, Role.ORDER)


def is_ordering(feature: Feature) -> bool:
    """The row's own cells, its parents' identities, categories and dates, and its counts of links."""
    if feature.distance is None:
        return counts_links(feature)
    return feature.distance == 0 or feature.role is not Role.NUMBER


def counts_links(feature: Feature) -> bool:
    """Whether it is the log of one more than a row's neighbours or children."""
    return feature.units is np.expm1
