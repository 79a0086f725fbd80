"""Fit the factors, and try them on examples whose rows lack what the real gaps' rows lack."""

from typing import NamedTuple

import numpy as np

from graphfill.imputation.blocks.fitting.examples import TrainingNodes
from graphfill.imputation.blocks.layout import ColumnLayout
from graphfill.imputation.blocks.sampling import NodeSample
from graphfill.imputation.blocks.stages.factors import FactorModel, completed_rows

HIDDEN_AT_ONCE = 1 / 12
"""The share of a row's columns that are tried together."""
BLANKED_ROW_SHARE = 0.25
"""If the tried columns have no real gaps, this share of the examples lose their whole row."""


class FactorTrial(NamedTuple):
    """The factors' `estimates` of some columns, and the `shares` of the rows that they came from.

    Both have the shape (n_examples, n_columns).
    """

    model: FactorModel | None
    estimates: np.ndarray
    shares: np.ndarray

    @classmethod
    def blank(cls, model: FactorModel | None, shape: tuple[int, int]) -> "FactorTrial":
        """For rows that have no other cells."""
        return cls(model, estimates=np.zeros(shape, np.float32), shares=np.zeros(shape, np.float32))


def fit_factors(
    residuals: np.ndarray,
    columns: np.ndarray,
    *,
    examples: TrainingNodes,
    gaps: NodeSample,
    layout: ColumnLayout,
    rng: np.random.Generator,
) -> FactorTrial:
    """Fit to the regression's `residuals` (n_examples, n_columns), and cross-validate on these `columns`."""
    completed = completed_rows(residuals, examples.known[:, layout.groups], rng)
    trial = FactorTrial.blank(FactorModel.fit(completed), (len(examples), len(columns)))
    if len(gaps.rows) and not gaps.known.any():
        return trial
    models = {part: FactorModel.fit(completed[examples.parts != part]) for part in np.unique(examples.parts)}

    # A unit is hidden as a whole: columns that go missing together, or one that has no gaps yet.
    has_gaps = ~gaps.known[:, layout.groups].all(axis=0)
    keys = np.where(has_gaps, layout.groups, layout.groups.max() + 1 + np.arange(layout.n_columns))
    _, first_columns, unit_of = np.unique(keys, return_index=True, return_inverse=True)
    known = examples.known[:, layout.groups[first_columns]]
    real_gaps = ~gaps.known[:, layout.groups[first_columns]]
    unit_shares = np.bincount(unit_of, layout.scaling.share).astype(np.float32)[:, None]

    asked = rng.permutation(np.unique(unit_of[columns]))
    at_once = max(1, int(HIDDEN_AT_ONCE * len(first_columns)))
    for hidden in np.array_split(asked, int(np.ceil(len(asked) / at_once))):
        rows = np.flatnonzero(known[:, hidden].any(axis=1))
        left = _without_units(known[rows], hidden, real_gaps, rng)
        places = np.flatnonzero(np.isin(unit_of[columns], hidden))
        trial.shares[np.ix_(rows, places)] = left @ unit_shares
        for part, model in models.items():
            own = (examples.parts[rows] == part) & left.any(axis=1)
            factors = model.infer(residuals[rows[own]], left[own][:, unit_of])
            trial.estimates[np.ix_(rows[own], places)] = factors @ model.loadings[:, columns[places]]
    return trial


def imitate_gaps(
    known: np.ndarray, real_gaps: np.ndarray, odds: np.ndarray, rng: np.random.Generator
) -> np.ndarray:
    """The mask `known`, with each row as incomplete as a *donor*: a row of `real_gaps` drawn by its `odds`.

    The rows that lack most get the donors that lack most. A row loses only cells that its donor lacks, and
    only as many as it takes to lack as many.
    """
    donors = real_gaps[rng.choice(len(real_gaps), len(known), p=odds / odds.sum())]
    n_lacking = np.sum(~known, axis=1)
    ranks = np.argsort(np.argsort(n_lacking + rng.random(len(known))))
    donors = donors[np.argsort(donors.sum(axis=1), kind="stable")[ranks]]
    spare = donors & known
    chance = (donors.sum(axis=1) - n_lacking) / np.maximum(spare.sum(axis=1), 1)
    return known & ~(spare & (rng.random(known.shape, np.float32) < chance[:, None]))


def _without_units(
    known: np.ndarray, hidden: np.ndarray, real_gaps: np.ndarray, rng: np.random.Generator
) -> np.ndarray:
    """`known` without the `hidden` units, and without what else the real gaps in those units lack."""
    left = known.copy()
    left[:, hidden] = False
    odds = real_gaps[:, hidden].sum(axis=1)
    if odds.any():
        return imitate_gaps(left, real_gaps, odds, rng)
    return left & (rng.random((len(left), 1)) >= BLANKED_ROW_SHARE)
