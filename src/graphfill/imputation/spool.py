"""Turn strips of columns into blocks of rows, through a temporary file if they are large."""

import os
import weakref
from collections.abc import Iterator
from tempfile import SpooledTemporaryFile
from typing import NamedTuple

import numpy as np

from graphfill.compute import Tall, Workspace

SPOOL_BYTES = 2**28
ROW_BLOCK_CELLS = 2**22


class _SpooledStrip(NamedTuple):
    offset: int
    width: int
    dtype: np.dtype


class Spool:
    """Takes strips of columns, and gives them back side by side in blocks of rows, as often as asked."""

    def __init__(self, n_rows: int) -> None:
        self._file = SpooledTemporaryFile(SPOOL_BYTES)  # noqa: SIM115 (it is closed with this object)
        weakref.finalize(self, self._file.close)
        self._n_rows = n_rows
        self._strips: list[_SpooledStrip] = []

    def add(self, space: Workspace, strip: Tall) -> None:
        offset = self._file.seek(0, os.SEEK_END)
        for block in space.stream(lambda x: x, strip):
            self._file.write(block.tobytes())
        self._strips.append(_SpooledStrip(offset, width=block.shape[1], dtype=block.dtype))

    def __iter__(self) -> Iterator[np.ndarray]:
        width = sum(strip.width for strip in self._strips)
        step = max(1, ROW_BLOCK_CELLS // max(1, width))
        for start in range(0, self._n_rows, step):
            count = min(step, self._n_rows - start)
            pieces = [self._read(strip, start, count) for strip in self._strips]
            yield np.hstack([np.empty((count, 0), np.float32), *pieces])

    def _read(self, strip: _SpooledStrip, start: int, count: int) -> np.ndarray:
        row_bytes = strip.width * strip.dtype.itemsize
        self._file.seek(strip.offset + start * row_bytes)
        return np.frombuffer(self._file.read(count * row_bytes), strip.dtype).reshape(count, strip.width)
