"""Cluster and fill graphs whose nodes lack attributes."""

from importlib import import_module
from importlib.metadata import version
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from graphfill.clustering import Clusterer as Clusterer
    from graphfill.errors import InputError as InputError
    from graphfill.graph import Graph as Graph
    from graphfill.imputation import ARB as ARB
    from graphfill.imputation import PCFI as PCFI
    from graphfill.imputation import ColumnMean as ColumnMean
    from graphfill.imputation import Diffusion as Diffusion
    from graphfill.imputation import FeaturePropagation as FeaturePropagation
    from graphfill.imputation import Imputer as Imputer
    from graphfill.imputation import NeighbourMean as NeighbourMean
    from graphfill.io import read as read
    from graphfill.io import write as write
    from graphfill.loading import load as load
    from graphfill.neural import AMGC as AMGC
    from graphfill.neural import SAGA as SAGA

__version__ = version("graphfill")

# Names load on first use, so that `graphfill --help` does not wait for scikit-learn.
_HOMES = {
    "AMGC": "neural",
    "Clusterer": "clustering",
    "Imputer": "imputation",
    "SAGA": "neural",
    "read": "io",
    "write": "io",
    "ColumnMean": "imputation",
    "NeighbourMean": "imputation",
    "FeaturePropagation": "imputation",
    "PCFI": "imputation",
    "ARB": "imputation",
    "Diffusion": "imputation",
    "load": "loading",
    "Graph": "graph",
    "InputError": "errors",
}
_MODULES = ("datasets", "evaluation", "masks", "metrics", "report")
__all__ = sorted(_HOMES)


def __getattr__(name: str) -> Any:
    if name in _HOMES:
        return getattr(import_module(f"graphfill.{_HOMES[name]}"), name)
    if name in _MODULES:
        return import_module(f"graphfill.{name}")
    raise AttributeError(f"module 'graphfill' has no attribute {name!r}")


def __dir__() -> list[str]:
    return sorted([*_HOMES, *_MODULES])
