"""Allocate the large arrays of a fit."""

import math
import weakref
from collections import deque
from contextlib import suppress

import numpy as np

CACHE_LINE = 64
LARGE = 2**22


class Buffers:
    """Large arrays start on a cache line, and reuse the memory of one just freed.

    A gathered row then touches the fewest lines, and an iteration does not pay the system to clear new pages.
    """

    def __init__(self) -> None:
        self._freed: deque[np.ndarray] = deque(maxlen=2)

    def empty(self, shape: tuple[int, ...], dtype: np.typing.DTypeLike) -> np.ndarray:
        """Like `numpy.empty`."""
        size = math.prod(shape) * np.dtype(dtype).itemsize
        if size < LARGE:
            return np.empty(shape, dtype)
        memory = self._reused(size)
        if memory is None:
            padded = np.empty(size + CACHE_LINE, np.uint8)
            memory = padded[-padded.ctypes.data % CACHE_LINE :][:size]
        # Behind a memoryview, this array is the base of every view of it, so it dies with the last of them.
        owner = np.frombuffer(memory.data, dtype)
        weakref.finalize(owner, _give_back, weakref.ref(self._freed), memory)
        return owner.reshape(shape)

    def _reused(self, size: int) -> np.ndarray | None:
        """Freed memory of this size. If there is none, the rest is let go, so that it adds to no peak."""
        others = []
        with suppress(IndexError):
            while (memory := self._freed.pop()).size != size:
                others.append(memory)
            self._freed.extend(others)
            return memory
        return None


def _give_back(reference: "weakref.ref[deque[np.ndarray]]", memory: np.ndarray) -> None:
    if (freed := reference()) is not None:
        freed.append(memory)
