"""What a saved submodel has beyond the linear model."""

from typing import NamedTuple

import numpy as np

from graphfill.imputation.earlier.candidates import LevelProposer
from graphfill.imputation.earlier.paths import SavedPaths
from graphfill.imputation.earlier.sparse_ridge import WordRidge
from graphfill.imputation.earlier.stack import SavedStack
from graphfill.utils.records import saved_as


class StackSources(NamedTuple):
    """What the stacks read. `cells` are modelled columns, and `words` are attributes.

    `blanks` are the places among the cells that tell whether each column of words is known.
    """

    paths: SavedPaths
    cells: np.ndarray
    words: np.ndarray
    blanks: np.ndarray
    n_examples: int


@saved_as(proposer="ranker", word_ridge="particulars")
class StackedTarget(NamedTuple):
    """One target's further stages. Its kind may also be "category".

    Attributes
    ----------
    ranked : whether it has so many levels that only a few candidates are scored for each cell
    joint : the blend's coefficients of w, w tanh r and r, for the walks' sum w and the other stages' sum r
    fallback, radius : an estimate within `radius` of `fallback` becomes that, on the common scale
    level_factors : they scale a category's scores so that draws keep each level's share
    log_error_slope : of a number's log spread on the log error of its stack's branch
    """

    ranked: bool
    joint: np.ndarray
    proposer: LevelProposer | None
    word_ridge: WordRidge | None
    stack: SavedStack | None
    fallback: float
    radius: float
    level_factors: np.ndarray | None
    log_error_slope: float


class SubmodelStacks(NamedTuple):
    """`targets` has one for each of the submodel's. `sources` is None unless one of them reads it."""

    sources: StackSources | None
    targets: list[StackedTarget]
