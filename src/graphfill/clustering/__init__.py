"""The default clustering method, and descriptions of any method's clusters."""

from graphfill.clustering.clusterer import Clusterer
from graphfill.clustering.describe.profiles import cluster_profiles

__all__ = ["Clusterer", "cluster_profiles"]
