"""Flags that several commands share. A command takes a group by naming its class as a parameter's type."""

import inspect
from collections.abc import Callable, Iterator
from dataclasses import dataclass, is_dataclass
from functools import wraps
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from graphfill.cli.output import output_path, say
from graphfill.errors import InputError
from graphfill.ingest.options import FLAGS, REPEATABLE, flag_of, node_files

if TYPE_CHECKING:
    from graphfill.graph import Graph


def with_flag_groups(command: Callable[..., None]) -> Callable[..., None]:
    """Show Typer the fields of each dataclass parameter as flags, and hand `command` the instance."""
    flags: list[inspect.Parameter] = []
    groups: dict[str, Any] = {}
    for name, parameter in inspect.signature(command).parameters.items():
        if is_dataclass(parameter.annotation):
            groups[name] = parameter.annotation
            flags += inspect.signature(groups[name]).parameters.values()
        else:
            flags.append(parameter)

    @wraps(command)
    def run(**values: Any) -> None:
        instances = {}
        for name, group in groups.items():
            own_values = {flag: values.pop(flag) for flag in inspect.signature(group).parameters}
            instances[name] = group(**own_values)
        command(**instances, **values)

    # Typer reads a command's flags from these two.
    run.__annotations__ = {flag.name: flag.annotation for flag in flags}
    run.__dict__["__signature__"] = inspect.Signature(
        [flag.replace(kind=flag.KEYWORD_ONLY) for flag in flags]
    )
    return run


def _flag(panel: str, metavar: str | None, help: str, *names: str) -> Any:
    return typer.Option(*names, metavar=metavar, help=help, rich_help_panel=panel, show_default=False)


RUNNING_PANEL = "Running"
_GRAPH_HELP = "An edge list, a graph file, a table, a folder of tables, a SQLite file or a postgresql:// URL."
_NODES_HELP = "A table with a row per node. Repeat it as TYPE=FILE for several types."


def _reading_flags() -> Iterator[inspect.Parameter]:
    """GRAPH, --nodes, and a flag for each option of the schema."""
    kind = inspect.Parameter.KEYWORD_ONLY
    graph = typer.Argument(metavar="GRAPH", help=_GRAPH_HELP, show_default=False)
    nodes = typer.Option(metavar="[TYPE=]FILE", help=_NODES_HELP, show_default=False)
    yield inspect.Parameter("graph", kind, annotation=Annotated[str, graph])
    yield inspect.Parameter("nodes", kind, default=None, annotation=Annotated[list[str] | None, nodes])
    for name, flag in FLAGS.items():
        takes: Any = str if flag.metavar else bool
        help_text = flag.help
        if name in REPEATABLE:
            takes = list[str]
            help_text += " Repeatable."
        option = _flag(flag.panel, flag.metavar, help_text, flag_of(name))
        yield inspect.Parameter(name, kind, default=None, annotation=Annotated[takes | None, option])


def _kinds_by_column(choices: list[str]) -> dict[str, str]:
    kinds = {}
    for choice in choices:
        column, _, kind = choice.rpartition("=")
        if not column:
            raise InputError("--kind takes COLUMN=KIND, as in --kind zip=category.")
        kinds[column] = kind
    return kinds


@dataclass(init=False)
class Source:
    """The graph's files, and as `options` the keywords of `graphfill.read` that were given."""

    graph: str
    nodes: list[str]
    options: dict[str, Any]
    __signature__ = inspect.Signature(list(_reading_flags()))

    def __init__(self, graph: str, nodes: list[str] | None = None, **options: Any) -> None:
        self.graph = graph
        self.nodes = list(nodes or ())
        options["kinds"] = _kinds_by_column(options.get("kinds") or [])
        self.options = {name: value for name, value in options.items() if value not in (None, [], {})}

    @property
    def paths(self) -> list[Path]:
        """The inputs, which no output may replace."""
        tables = [path for _, path in node_files(self.nodes)]
        return tables if "://" in self.graph else [Path(self.graph), *tables]

    def read(self, quiet: bool = False, **more: Any) -> "Graph":
        """Read the graph, with `more` options where no flag is given, and print the short account."""
        import pyarrow as pa
        from joblib import cpu_count

        from graphfill.io import read

        pa.set_cpu_count(min(pa.cpu_count(), cpu_count()))  # Arrow does not see a container's limit.
        graph = read(self.graph, self.nodes, **(more | self.options))
        if not quiet:
            say(graph.summary())
        return graph


Device = Annotated[
    str | None, _flag(RUNNING_PANEL, "cpu|cuda", "Default: cpu, but AMGC and SAGA use CUDA if there is one.")
]
Jobs = Annotated[int | None, _flag(RUNNING_PANEL, "N", "Threads. Default: one per processor.")]


@dataclass
class RunFlags:
    """How a method is run."""

    seed: Annotated[
        int,
        typer.Option(
            metavar="N",
            min=0,
            max=2**32 - 1,
            help="The same seed gives the same result.",
            rich_help_panel=RUNNING_PANEL,
        ),
    ] = 0
    device: Device = None
    jobs: Jobs = None
    epochs: Annotated[int | None, _flag(RUNNING_PANEL, "N", "Training epochs of AMGC or SAGA.")] = None


ClusterCount = Annotated[
    str, typer.Option("-k", "--clusters", metavar="N", help="The number of clusters, or auto.")
]
Output = Annotated[
    Path | None,
    typer.Option(
        "-o",
        "--output",
        metavar="OUT",
        parser=output_path,
        help="A .csv, .tsv, .parquet, .xlsx, .sqlite, .graphml or .gexf file, or a folder/. Default: stdout.",
    ),
]
