"""The one way that kernels are compiled. Importing this module imports Numba, which takes a while."""

from collections.abc import Callable
from typing import Any, TypeVar, cast

from numba import njit

Compilable = TypeVar("Compilable", bound=Callable[..., Any])


def compiled(function: Compilable) -> Compilable:
    """`numba.njit` without the interpreter's lock, and cached on disk.

    Numba keeps its cache beside the source or, if that is read-only, in the user's cache folder.
    """
    try:
        return cast(Compilable, njit(function, nogil=True, cache=True))
    except RuntimeError:  # Neither can be written, so each process compiles its own.
        return cast(Compilable, njit(function, nogil=True))
