"""A target's own stages and the rows that they work on. These run on the host, one target at a time."""

from typing import Any, NamedTuple

import numpy as np

from graphfill.columns import Field
from graphfill.imputation.blocks.check.calibration import Errors
from graphfill.imputation.blocks.check.resemblance import Labels
from graphfill.imputation.blocks.layout import Target
from graphfill.imputation.blocks.stages.blend import Blend
from graphfill.imputation.blocks.stages.candidates import Ranker
from graphfill.imputation.blocks.stages.sparse_ridge import Particulars
from graphfill.imputation.blocks.stages.stack import Stack
from graphfill.utils.records import saved_as

OTHER_COLUMNS = "other columns"


@saved_as("blend", "ranker", "particulars", "stack", "fallback", "radius", "curve", "errors", "level_factors")
class TargetModel(NamedTuple):
    """With neither `blend` nor `ranker`, the gaps get `fallback`, which is on the common scale.

    So does an estimate within `radius` of it.
    A number has `errors`, and the other kinds have a `curve` from scores to probabilities.
    `level_factors` scale a category's scores so that draws keep each level's share.
    """

    blend: Blend | None = None
    ranker: Ranker | None = None
    particulars: Particulars | None = None
    stack: Stack | None = None
    fallback: float = 0.0
    radius: float = 0.0
    curve: np.ndarray | None = None
    errors: Errors | None = None
    level_factors: np.ndarray | None = None


class Inputs(NamedTuple):
    """What all targets share, a row per node: dense `cells` and `context`, sparse `words` and `links`."""

    cells: Any
    context: Any
    words: Any
    links: Any

    def rows(self, rows: np.ndarray) -> "Inputs":
        return Inputs(*(x[rows] for x in self))

    @property
    def dense(self) -> np.ndarray:
        return np.hstack([self.cells, self.context])


class SourceNames(NamedTuple):
    """In the user's words, where each column of the `Inputs` comes from. The links have one name."""

    cells: list[str]
    context: list[str]
    words_and_links: np.ndarray

    def heaviest(self, weights: np.ndarray) -> str:
        """The source that weighs most, given the weights of `Particulars.fit`."""
        names, owners = np.unique(self.words_and_links, return_inverse=True)
        return str(names[np.bincount(owners, weights).argmax()])


class Examples(NamedTuple):
    """One target's held-out nodes, in random order.

    Attributes
    ----------
    values : its checked columns on the common scale, or the sparse levels of a ranked target
    weights : for how many cells each of `values` stands; zero if it is unknown
    labels : by which to weigh the nodes like the gaps
    inputs, names : None unless it is stacked
    """

    target: Target
    field: Field | None
    values: Any
    weights: np.ndarray
    parts: np.ndarray
    labels: Labels
    inputs: Inputs | None = None
    names: SourceNames | None = None
