"""Progress on stderr: a bar on a terminal, and elsewhere a line now and then once a run proves long."""

import sys
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager, suppress
from contextvars import ContextVar
from time import monotonic
from typing import Any

SECONDS_BETWEEN_LINES = 30

_display: ContextVar[Any] = ContextVar("display", default=None)
"""The bars on show, which a nested step adds its own to."""


@contextmanager
def progress(description: str, total: int) -> Iterator[Callable[[], None]]:
    """Show progress through `total` steps, and give the function that advances it by one."""
    if sys.stderr is None or not sys.stderr.isatty():
        yield _line_printer(description, total)
        return
    from rich.console import Console
    from rich.markup import escape
    from rich.progress import Progress

    with ExitStack() as stack:
        bars = _display.get()
        if bars is None:
            bars = Progress(console=Console(stderr=True), transient=True, redirect_stdout=False)
            stack.enter_context(bars)
            stack.callback(_display.set, None)
            _display.set(bars)
        task = bars.add_task(escape(description), total=total)
        stack.callback(bars.remove_task, task)
        yield lambda: bars.advance(task)


def _line_printer(description: str, total: int) -> Callable[[], None]:
    done = 0
    printed_at = monotonic()

    def advance() -> None:
        nonlocal done, printed_at
        done += 1
        if monotonic() - printed_at >= SECONDS_BETWEEN_LINES and sys.stderr is not None:
            printed_at = monotonic()
            with suppress(OSError):  # The log's reader may have gone, which is no reason to stop.
                print(f"{description}: {done} of {total}", file=sys.stderr, flush=True)

    return advance
