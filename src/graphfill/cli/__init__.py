"""The command line: argument parsing and printing, with one module per command.

Commands import the library inside their bodies, so that `--help` answers at once. This module imports
next to nothing, so that Ctrl-C is handled from the start.
"""

import atexit
import gc
import signal
import sys
from collections.abc import Iterator, Sequence
from contextlib import contextmanager

from graphfill.cli.stderr import forgiving_stderr


def main(arguments: Sequence[str] | None = None) -> None:
    """Run a command and exit: with 0, with 2 after bad input, or with 128 plus the number of a signal."""
    gc.set_threshold(10_000)  # Imports make many objects and no garbage, so search for it less often.
    atexit.register(gc.freeze)  # Collecting every imported library's objects would delay the exit.
    with _exit_on_signals(), forgiving_stderr():
        from graphfill.cli.commands import app
        from graphfill.cli.output import say
        from graphfill.errors import InputError, MissingExtraError
        from graphfill.utils.passwords import secrets_aside

        try:
            with secrets_aside(sys.argv[1:] if arguments is None else arguments) as rest:
                app(rest, prog_name="graphfill", obj=rest)
        except MemoryError as error:
            say(f"Error: Out of memory. {error}")
            sys.exit(2)
        except (InputError, MissingExtraError, OSError) as error:
            say(f"Error: {error}")
            sys.exit(2)


@contextmanager
def _exit_on_signals() -> Iterator[None]:
    """Exit through an exception, which lets half-written files be removed. `nohup` is respected."""
    received: list[int] = []

    def stop(number: int, _: object) -> None:
        received.append(number)
        sys.exit(128 + number)

    previous = {}
    for number in signal.Signals:
        if number.name in ("SIGINT", "SIGTERM", "SIGHUP") and signal.getsignal(number) != signal.SIG_IGN:
            previous[number] = signal.signal(number, stop)
    try:
        yield
    finally:
        for number, handler in previous.items():
            signal.signal(number, handler)
        if received:
            # A library that is stopped while it loads raises an error of its own instead.
            sys.exit(128 + received[0])
