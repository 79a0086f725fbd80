"""Features worked out from others in the user's units: differences, and a stand-in for the target."""

from itertools import combinations
from typing import NamedTuple

import numpy as np
from scipy.stats import rankdata

from graphfill.columns import Field
from graphfill.columns.fields import Scalar
from graphfill.imputation.features.feature import Batch, Feature, Role

DERIVATION_ROWS = 600
MOST_SUBTRACTED_FEATURES = 16
MOST_DIFFERENCES = 3
FEWEST_COMPARED_ROWS = 20
LEAST_CORRELATION = 0.15


class Difference(NamedTuple):
    """Trees cannot subtract, and a delay or a duration is often what tells."""

    first: str
    second: str

    @property
    def inputs(self) -> list[str]:
        return [self.first, self.second]

    def derive(self, batch: Batch, target: Field) -> Batch:
        first = batch.feature(self.first)
        second = batch.feature(self.second)
        feature = Feature(f"{self.first}|less|{self.second}", f"{first.source} less {second.source}")
        values = _in_units(batch, first) - _in_units(batch, second)
        return Batch([feature], values[:, None].astype(np.float32))


class StandIn(NamedTuple):
    """A feature on the target's own scale, where it is nearly proportional to it, as a sum is to a total."""

    feature: str

    @property
    def inputs(self) -> list[str]:
        return [self.feature]

    def derive(self, batch: Batch, target: Field) -> Batch:
        assert isinstance(target, Scalar)
        feature = batch.feature(self.feature)
        values = target.standardised(_in_units(batch, feature))
        return Batch(
            [Feature(f"{self.feature}|stand-in", feature.source)], values[:, None].astype(np.float32)
        )


Derivation = Difference | StandIn


def find_derivations(batch: Batch, target: Field, values: np.ndarray) -> list[Derivation]:
    """Those that tell more of the target's `values` (n_rows,) than the features that they are made from."""
    batch = Batch(batch.features, batch.values[:DERIVATION_ROWS])
    values = values[:DERIVATION_ROWS]
    n_known = np.sum(~np.isnan(batch.values), axis=0)
    features = [
        x
        for x, count in zip(batch.features, n_known, strict=True)
        if x.units and count >= FEWEST_COMPARED_ROWS
    ]
    if not features:
        return []
    in_units = np.column_stack([_in_units(batch, feature) for feature in features])
    found: list[Derivation] = list(_differences(features, in_units, values))
    if isinstance(target, Scalar):
        before = _correlations(batch.columns(feature.name for feature in features), values)
        after = _correlations(target.standardised(in_units), values)
        best = int(after.argmax())
        if after[best] > 0.8 and 1 - after[best] < 0.8 * (1 - before.max()):
            found.append(StandIn(features[best].name))
    return found


def _differences(features: list[Feature], in_units: np.ndarray, values: np.ndarray) -> list[Difference]:
    """Of two dates, or of two numbers that stay much nearer to each other than either does to its mean."""
    pairs: list[tuple[int, int]] = []
    for role in (Role.DATE, Role.NUMBER):
        places = [place for place, feature in enumerate(features) if feature.role is role]
        pairs += combinations(places[:MOST_SUBTRACTED_FEATURES], 2)
    if not pairs:
        return []
    first, second = np.array(pairs).T
    spreads = _mean_sizes(in_units - np.nanmean(in_units, axis=0))
    differences = in_units[:, first] - in_units[:, second]
    is_date = np.array([features[place].role is Role.DATE for place in first])
    is_near = np.abs(differences) < 0.5 * np.minimum(spreads[first], spreads[second])
    n_known = np.sum(~np.isnan(differences), axis=0)
    kept = np.flatnonzero((is_date | (is_near.sum(axis=0) > n_known / 2)) & (n_known >= FEWEST_COMPARED_ROWS))
    if not len(kept):
        return []
    ranks = rankdata(values)
    alone = _correlations(rankdata(in_units, axis=0, nan_policy="omit"), ranks)
    together = _correlations(rankdata(differences[:, kept], axis=0, nan_policy="omit"), ranks)
    gains = together - np.maximum(alone[first[kept]], alone[second[kept]])
    order = [
        place
        for place in np.argsort(-gains, kind="stable")
        if gains[place] > 0 and together[place] > LEAST_CORRELATION
    ]
    return [
        Difference(features[first[x]].name, features[second[x]].name) for x in kept[order[:MOST_DIFFERENCES]]
    ]


def _in_units(batch: Batch, feature: Feature) -> np.ndarray:
    assert feature.units is not None
    return feature.units(batch.column(feature.name).astype(float))


def _mean_sizes(columns: np.ndarray) -> np.ndarray:
    return np.nanmean(np.abs(columns), axis=0)


def _correlations(columns: np.ndarray, values: np.ndarray) -> np.ndarray:
    """The size of each column's correlation with `values`, over the rows in which it is known."""
    known = np.isfinite(columns)
    counts = np.maximum(known.sum(axis=0), 1)
    left = np.where(known, columns, 0)
    left = np.where(known, left - left.sum(axis=0) / counts, 0)
    right = np.where(known, values[:, None] - values @ known / counts, 0)
    return np.abs(np.sum(left * right, axis=0)) / np.sqrt(
        np.sum(left**2, axis=0) * np.sum(right**2, axis=0) + 1e-30
    )
