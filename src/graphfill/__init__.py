"""Cluster and fill graphs whose nodes lack attributes."""

from importlib import import_module
from importlib.metadata import version
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from graphfill.errors import InputError as InputError
    from graphfill.graph import Graph as Graph

__version__ = version("graphfill")

# Names load on first use, so that `graphfill --help` does not wait for scikit-learn.
_HOMES = {
    "Graph": "graph",
    "InputError": "errors",
}
_MODULES = ("datasets", "masks", "metrics")
__all__ = sorted(_HOMES)


def __getattr__(name: str) -> Any:
    if name in _HOMES:
        return getattr(import_module(f"graphfill.{_HOMES[name]}"), name)
    if name in _MODULES:
        return import_module(f"graphfill.{name}")
    raise AttributeError(f"module 'graphfill' has no attribute {name!r}")


def __dir__() -> list[str]:
    return sorted([*_HOMES, *_MODULES])
