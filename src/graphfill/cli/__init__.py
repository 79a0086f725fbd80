"""The command line: argument parsing and printing, with one module per command.

Commands import the library inside their bodies, so that `--help` answers at once.
"""

import signal
import sys
from collections.abc import Sequence
from typing import Annotated

import typer

import graphfill
from graphfill.cli.benchmark import benchmark
from graphfill.cli.cluster import cluster
from graphfill.cli.embed import embed
from graphfill.cli.evaluate import evaluate
from graphfill.cli.impute import impute
from graphfill.cli.inspect import inspect
from graphfill.cli.options import with_flag_groups
from graphfill.cli.output import say
from graphfill.cli.predict import predict
from graphfill.errors import InputError, MissingExtraError

COMMANDS = (inspect, cluster, impute, embed, predict, evaluate, benchmark)

app = typer.Typer(
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,
    context_settings={"help_option_names": ["-h", "--help"]},
)
for command in COMMANDS:
    app.command(no_args_is_help=True)(with_flag_groups(command))


def _show_version(asked: bool) -> None:
    if asked:
        print(f"graphfill {graphfill.__version__}")
        raise typer.Exit


@app.callback()
def _graphfill(
    version: Annotated[
        bool, typer.Option("--version", callback=_show_version, is_eager=True, help="Show the version.")
    ] = False,
) -> None:
    """Cluster and fill graphs whose nodes lack attributes."""


def main(arguments: Sequence[str] | None = None) -> None:
    """Run a command and exit: with 0, with 2 after bad input, or with 130 after Ctrl-C."""
    # Exiting through an exception lets half-written files be removed.
    previous = signal.signal(signal.SIGTERM, lambda number, _: sys.exit(128 + number))
    try:
        app(arguments, prog_name="graphfill", obj=sys.argv[1:] if arguments is None else arguments)
    except (InputError, MissingExtraError, OSError, MemoryError) as error:
        say(f"Error: {'Out of memory. ' * isinstance(error, MemoryError)}{error}")
        sys.exit(2)
    finally:
        signal.signal(signal.SIGTERM, previous)
