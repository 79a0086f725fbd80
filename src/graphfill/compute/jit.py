"""The one way that kernels are compiled. Importing this module imports Numba, so only large graphs do."""

import pickle
import zlib
from collections.abc import Callable
from contextlib import suppress
from typing import Any, TypeVar, cast

from numba import njit
from numba.core import caching, serialize

Kernel = TypeVar("Kernel", bound=Callable[..., Any])


def compiled(function: Kernel) -> Kernel:
    """`numba.njit` without the interpreter's lock, cached on disk wherever that works.

    A damaged entry is compiled again and replaced. Where nothing can be written, each process compiles.
    """
    kernel: Any = njit(nogil=True)(function)
    with suppress(RuntimeError):  # Numba found no folder that it may write to.
        kernel._cache = _Cache(function)
    return cast(Kernel, kernel)


class _CheckedResult(caching.CompileResultCacheImpl):
    """Machine code is stored with a checksum, since loading a damaged copy would crash the process."""

    def reduce(self, result: Any) -> tuple[int, bytes]:
        payload = serialize.dumps(super().reduce(result))
        return zlib.crc32(payload), payload

    def rebuild(self, context: Any, stored: tuple[int, bytes]) -> Any:
        checksum, payload = stored
        return super().rebuild(context, pickle.loads(payload)) if zlib.crc32(payload) == checksum else None


class _Cache(caching.FunctionCache):
    _impl_class = _CheckedResult

    def load_overload(self, signature: Any, context: Any) -> Any:
        try:
            return super().load_overload(signature, context)
        except Exception:  # Unpickling a damaged file may raise anything.
            with suppress(OSError):
                self.flush()
            return None

    def save_overload(self, signature: Any, result: Any) -> None:
        with suppress(Exception):  # Saving reads the index first, which may be damaged and read-only.
            super().save_overload(signature, result)
