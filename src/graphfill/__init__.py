"""Cluster and fill graphs whose nodes lack attributes."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from graphfill.registry import METHODS as _METHODS

if TYPE_CHECKING:
    from graphfill.clustering import Clusterer as Clusterer
    from graphfill.embedding import Embedder as Embedder
    from graphfill.errors import DriftWarning as DriftWarning
    from graphfill.errors import InputError as InputError
    from graphfill.estimators.loading import load as load
    from graphfill.graph import Graph as Graph
    from graphfill.graph.partitioned import PartitionedGraph as PartitionedGraph
    from graphfill.imputation import ARB as ARB
    from graphfill.imputation import PCFI as PCFI
    from graphfill.imputation import ColumnMean as ColumnMean
    from graphfill.imputation import Diffusion as Diffusion
    from graphfill.imputation import FeaturePropagation as FeaturePropagation
    from graphfill.imputation import Imputer as Imputer
    from graphfill.imputation import NeighbourMean as NeighbourMean
    from graphfill.io import read as read
    from graphfill.io import write as write
    from graphfill.io.partitioned import read_partitioned as read_partitioned
    from graphfill.io.partitioned import write_partitioned as write_partitioned
    from graphfill.neural import AMGC as AMGC
    from graphfill.neural import SAGA as SAGA

# Names load on first use, so that `graphfill --help` does not wait for scikit-learn.
_MODULE_OF_NAME = {
    **{method.class_name: method.package for method in _METHODS},
    "read": "io",
    "write": "io",
    "load": "estimators.loading",
    "Graph": "graph",
    "DriftWarning": "errors",
    "InputError": "errors",
}
# These stay out of `import *`, since they need the extra `distributed`.
_MODULE_OF_DISTRIBUTED_NAME = {
    "PartitionedGraph": "graph.partitioned",
    "read_partitioned": "io.partitioned",
    "write_partitioned": "io.partitioned",
}
_PUBLIC_MODULES = ("clustering", "datasets", "evaluation", "masks", "metrics", "report")
__all__ = sorted(_MODULE_OF_NAME)


def __getattr__(name: str) -> Any:
    home = _MODULE_OF_NAME.get(name) or _MODULE_OF_DISTRIBUTED_NAME.get(name)
    if home is not None:
        return getattr(import_module(f"graphfill.{home}"), name)
    if name == "__version__":
        return import_module("importlib.metadata").version("graphfill")
    if name in _PUBLIC_MODULES:
        return import_module(f"graphfill.{name}")
    raise AttributeError(f"module 'graphfill' has no attribute {name!r}")


def __dir__() -> list[str]:
    return sorted([*_MODULE_OF_NAME, *_PUBLIC_MODULES])
