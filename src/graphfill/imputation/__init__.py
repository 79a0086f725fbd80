"""The default imputer, and the baselines that it is compared with."""

from graphfill.imputation.baselines import (
    ARB,
    PCFI,
    ColumnMean,
    Diffusion,
    FeaturePropagation,
    NeighbourMean,
)
from graphfill.imputation.imputer import Imputer

__all__ = [
    "ARB",
    "PCFI",
    "ColumnMean",
    "Diffusion",
    "FeaturePropagation",
    "Imputer",
    "NeighbourMean",
]
