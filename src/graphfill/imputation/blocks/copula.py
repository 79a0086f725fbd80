"""Draw the gaps of a row jointly, by a Gaussian copula with the factors' covariance."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from scipy.special import ndtr

from graphfill.imputation.blocks.outputs import TargetOutput
from graphfill.imputation.blocks.submodel import Submodel
from graphfill.imputation.normals import conditional_normals

MOST_JOINED_TARGETS = 64


class RowCopula(NamedTuple):
    """The first attribute of each target that is joined, and the inverse of their covariance."""

    attributes: np.ndarray
    precision: np.ndarray

    @classmethod
    def of(cls, submodel: Submodel, outputs: Sequence[TargetOutput]) -> "RowCopula | None":
        """None unless the submodel has factors, and several targets that can be joined."""
        targets = [output.target for output in outputs if output.joins_copula][:MOST_JOINED_TARGETS]
        if len(targets) < 2 or submodel.stages is None or submodel.stages.factors is None:
            return None
        factors = submodel.stages.factors
        columns = [target.columns[-1] for target in targets]
        loadings = factors.loadings[:, columns].astype(float)
        covariance = loadings.T @ loadings + np.diag(1 / factors.precision[columns])
        return cls(np.array([target.attributes[0] for target in targets]), np.linalg.inv(covariance))

    def chances(self, gaps: np.ndarray, rng: np.random.Generator) -> np.ndarray:
        """Uniform numbers shaped like `gaps`, correlated as a row's gaps are given its other cells."""
        return ndtr(conditional_normals(self.precision, gaps, rng))
