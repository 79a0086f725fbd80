"""What every clusterer and every imputer has in common."""

from graphfill.estimators.base import GraphEstimator
from graphfill.estimators.clusterer import GraphClusterer
from graphfill.estimators.imputer import GraphImputer

__all__ = ["GraphClusterer", "GraphEstimator", "GraphImputer"]
