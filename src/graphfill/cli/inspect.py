"""`graphfill inspect`."""

import json
from typing import Annotated

import typer

from graphfill.cli.options import Source
from graphfill.cli.output import printable


def inspect(
    source: Source,
    as_json: Annotated[bool, typer.Option("--json", help="Print the account as JSON.")] = False,
) -> None:
    """Show how a graph is read: its rows, ids, columns and gaps."""
    graph = source.read(quiet=True)
    print(json.dumps(graph.account(), indent=2) if as_json else printable(graph.summary(full=True)))
