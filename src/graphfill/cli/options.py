"""Flags that several commands share. A command takes a group by naming its class as a parameter's type."""

import inspect
from collections.abc import Callable
from dataclasses import asdict, dataclass, is_dataclass
from functools import wraps
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from graphfill.cli.output import say
from graphfill.errors import InputError

if TYPE_CHECKING:
    from graphfill.graph import Graph


def with_flag_groups(command: Callable[..., None]) -> Callable[..., None]:
    """Show Typer the fields of each dataclass parameter as flags, and hand `command` the instance."""
    own = inspect.signature(command).parameters
    groups: dict[str, Any] = {
        name: given.annotation for name, given in own.items() if is_dataclass(given.annotation)
    }
    members = {name: inspect.signature(group).parameters for name, group in groups.items()}

    @wraps(command)
    def run(**values: Any) -> None:
        gathered = {
            name: groups[name](**{flag: values.pop(flag) for flag in members[name]}) for name in groups
        }
        command(**gathered, **values)

    flags = [flag for name, given in own.items() for flag in members.get(name, {name: given}).values()]
    run.__annotations__ = {flag.name: flag.annotation for flag in flags}
    run.__dict__["__signature__"] = inspect.Signature(
        [flag.replace(kind=flag.KEYWORD_ONLY) for flag in flags]
    )
    return run


def _flag(panel: str, metavar: str | None, help: str, *names: str) -> Any:
    return typer.Option(*names, metavar=metavar, help=help, rich_help_panel=panel, show_default=False)


_FILES, _ROLES, _COLUMNS, _RUN = "File layout", "Ends, ids and types", "Columns", "Running"


@dataclass
class Source:
    """The graph's files and how to read them."""

    graph: Annotated[
        Path, typer.Argument(metavar="GRAPH", help="An edge list or a graph file.", show_default=False)
    ]
    nodes: Annotated[Path | None, typer.Option(metavar="FILE", help="A table with a row per node.")] = None
    source: Annotated[
        str | None, _flag(_ROLES, "COLUMN", "One end of each edge: a name, or a number from 1.", "--source")
    ] = None
    target: Annotated[str | None, _flag(_ROLES, "COLUMN", "The other end.")] = None
    id: Annotated[str | None, _flag(_ROLES, "COLUMN", "The node table's id.")] = None
    weight: Annotated[
        str | None, _flag(_ROLES, "COLUMN", "The edges' weights, or none. Default: a column called weight.")
    ] = None
    edge_type: Annotated[
        list[str] | None, _flag(_ROLES, "TYPE", "Keep edges of this type: VALUE or COLUMN=VALUE. Repeatable.")
    ] = None
    node_type: Annotated[list[str] | None, _flag(_ROLES, "TYPE", "The same for nodes.")] = None
    kind: Annotated[
        list[str] | None,
        _flag(_COLUMNS, "COLUMN=KIND", "number, category, list, text, date or identifier. Repeatable."),
    ] = None
    ignore: Annotated[
        list[str] | None, _flag(_COLUMNS, "COLUMN", "Leave a column out of the model. Repeatable.")
    ] = None
    missing: Annotated[
        list[str] | None, _flag(_COLUMNS, "TEXT", "A further value that means missing. Repeatable.")
    ] = None
    decimal: Annotated[str | None, _flag(_COLUMNS, "MARK", "The decimal mark: a point or a comma.")] = None
    date_order: Annotated[str | None, _flag(_COLUMNS, "dmy|mdy", "How to read 01/02/2024.")] = None
    zero_rows: Annotated[
        str | None, _flag(_COLUMNS, "missing|known", "What a matrix's all-zero rows are.")
    ] = None
    header: Annotated[
        bool | None, _flag(_FILES, None, "Whether the edge list has a header.", "--header/--no-header")
    ] = None
    node_header: Annotated[
        bool | None, _flag(_FILES, None, "Whether the node table has one.", "--node-header/--no-node-header")
    ] = None
    delimiter: Annotated[
        str | None, _flag(_FILES, "MARK", "What separates cells: a character, tab or space.")
    ] = None
    encoding: Annotated[
        str | None, _flag(_FILES, "NAME", "For text that is not UTF-8, UTF-16 or Windows-1252.")
    ] = None
    sheet: Annotated[str | None, _flag(_FILES, "NAME", "The worksheet of the edges.")] = None
    node_sheet: Annotated[str | None, _flag(_FILES, "NAME", "The worksheet of the nodes.")] = None

    @property
    def paths(self) -> list[Path]:
        """The inputs, which no output may replace."""
        return [self.graph] if self.nodes is None else [self.graph, self.nodes]

    @property
    def options(self) -> dict[str, Any]:
        """The flags as keywords of `graphfill.read`."""
        options = {name: value for name, value in asdict(self).items() if name not in ("graph", "nodes")}
        pairs = [choice.rpartition("=") for choice in options.pop("kind") or []]
        if not all(column for column, _, _ in pairs):
            raise InputError("--kind takes COLUMN=KIND, as in --kind zip=category.")
        return options | {"kinds": {column: kind for column, _, kind in pairs}}

    def read(self, quiet: bool = False) -> "Graph":
        """Read the graph, and print the short account of the load."""
        from graphfill.io import read

        graph = read(self.graph, self.nodes, **self.options)
        if not quiet:
            say(graph.summary())
        return graph


Device = Annotated[
    str | None, _flag(_RUN, "cpu|cuda", "Default: cpu, but AMGC and SAGA use CUDA if there is one.")
]
Jobs = Annotated[int | None, _flag(_RUN, "N", "Threads. Default: one per processor.")]


@dataclass
class Running:
    """How a method is run."""

    seed: Annotated[
        int,
        typer.Option(
            metavar="N",
            min=0,
            max=2**32 - 1,
            help="The same seed gives the same result.",
            rich_help_panel=_RUN,
        ),
    ] = 0
    device: Device = None
    jobs: Jobs = None
    epochs: Annotated[int | None, _flag(_RUN, "N", "Training epochs of AMGC or SAGA.")] = None


ClusterCount = Annotated[
    str, typer.Option("-k", "--clusters", metavar="N", help="The number of clusters, or auto.")
]
Output = Annotated[
    Path | None,
    typer.Option(
        "-o",
        "--output",
        metavar="OUT",
        help="A .csv, .tsv, .parquet, .xlsx, .graphml or .gexf file. Default: CSV on stdout.",
    ),
]
