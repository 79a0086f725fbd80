"""Messages are a courtesy, so a run goes on when they cannot be delivered."""

import os
import sys
from collections.abc import Iterator
from contextlib import contextmanager, redirect_stderr
from pathlib import Path
from typing import Any, TextIO


@contextmanager
def forgiving_stderr() -> Iterator[None]:
    """Drop messages once stderr fails, as it does after `2>&1 | head -1`, or if there is none."""
    with Path(os.devnull).open("w", encoding="utf-8") as nowhere:
        stream: Any = nowhere if sys.stderr is None else _ForgivingStream(sys.stderr)
        with redirect_stderr(stream):
            yield


class _ForgivingStream:
    def __init__(self, stream: TextIO) -> None:
        self._stream = stream

    def write(self, text: str) -> int:
        try:
            self._stream.write(text)
        except OSError:
            self._discard_the_rest()
        return len(text)

    def flush(self) -> None:
        try:
            self._stream.flush()
        except OSError:
            self._discard_the_rest()

    def __getattr__(self, name: str) -> Any:
        return getattr(self._stream, name)

    def _discard_the_rest(self) -> None:
        """The file descriptor itself is redirected, since Python flushes it once more as it exits."""
        with Path(os.devnull).open("wb") as nowhere:
            os.dup2(nowhere.fileno(), self._stream.fileno())
