"""The commands, as one Typer application."""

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
from graphfill.cli.predict import predict

app = typer.Typer(
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,
    context_settings={"help_option_names": ["-h", "--help"]},
)
for command in (inspect, cluster, impute, embed, predict, evaluate, benchmark):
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
