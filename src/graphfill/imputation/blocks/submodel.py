"""The fitted model of the columns that share a scope, as it is saved."""

from typing import NamedTuple

import numpy as np

from graphfill.imputation.blocks.layout import BlockTarget, CommonScale
from graphfill.imputation.blocks.projection import ColumnProjection
from graphfill.imputation.blocks.scopes import FillScope
from graphfill.imputation.blocks.stages.blend import GatedBlend
from graphfill.imputation.blocks.stages.factors import FactorModel
from graphfill.imputation.blocks.stages.intervals import ErrorQuantiles
from graphfill.imputation.blocks.stages.regression import KernelRegression
from graphfill.imputation.blocks.stages.surroundings import WalkSettings
from graphfill.utils.records import saved_as


class TargetModel(NamedTuple):
    """Without a `blend`, the gaps get the mean.

    A number has `errors`, and a binary target with a blend has a `curve` from scores to probabilities.
    """

    blend: GatedBlend | None = None
    curve: np.ndarray | None = None
    errors: ErrorQuantiles | None = None


class SharedStages(NamedTuple):
    """The stages that serve all targets."""

    regression: KernelRegression
    factors: FactorModel | None


@saved_as(walks="view", stages="linear")
class Submodel(NamedTuple):
    """`models` has one for each of the `targets`. `walks` and `stages` are None if no target needs them.

    `floor` has the least fill of each modelled column.
    """

    scope: FillScope
    projection: ColumnProjection | None
    scaling: CommonScale
    floor: np.ndarray
    targets: list[BlockTarget]
    models: list[TargetModel]
    walks: WalkSettings | None = None
    stages: SharedStages | None = None

    def with_models(self, models: list[TargetModel]) -> "Submodel":
        if any(model.blend for model in models):
            return self._replace(models=models)
        return self._replace(models=models, walks=None, stages=None)
