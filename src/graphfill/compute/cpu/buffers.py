"""Allocate the large arrays of a fit."""

import math
import weakref
from collections import deque

import numpy as np

CACHE_LINE = 64
SMALLEST_REUSED_BYTES = 2**22


class Buffers:
    """Large arrays start on a cache line, and reuse the memory of one just freed.

    A gathered row then touches the fewest lines, and an iteration does not pay the system to clear new pages.
    """

    def __init__(self) -> None:
        self._freed: deque[np.ndarray] = deque(maxlen=2)

    def empty(self, shape: tuple[int, ...], dtype: np.typing.DTypeLike) -> np.ndarray:
        """Like `numpy.empty`."""
        size = math.prod(shape) * np.dtype(dtype).itemsize
        if size < SMALLEST_REUSED_BYTES:
            return np.empty(shape, dtype)
        memory = self._reused(size)
        if memory is None:
            padded = np.empty(size + CACHE_LINE, np.uint8)
            start = -padded.ctypes.data % CACHE_LINE
            memory = padded[start : start + size]
        # Behind a memoryview, this array is the base of every view of it, so it dies with the last of them.
        owner = np.frombuffer(memory.data, dtype)
        weakref.finalize(owner, _give_back, weakref.ref(self._freed), memory)
        return owner.reshape(shape)

    def _reused(self, size: int) -> np.ndarray | None:
        """Freed memory of this size. If there is none, the rest is let go, so that it adds to no peak."""
        others: list[np.ndarray] = []
        while True:
            try:
                memory = self._freed.pop()  # Other threads pop too, so it cannot be asked first.
            except IndexError:
                return None
            if memory.size == size:
                self._freed.extend(others)
                return memory
            others.append(memory)


def _give_back(reference: "weakref.ref[deque[np.ndarray]]", memory: np.ndarray) -> None:
    freed = reference()
    if freed is not None:
        freed.append(memory)
