"""`--scheduler`: run `cluster` and `impute` on Dask."""

from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from graphfill.cli.methods import fit
from graphfill.cli.options import RUNNING_PANEL, Source
from graphfill.cli.output import Destination, say
from graphfill.errors import InputError, require_extra

if TYPE_CHECKING:
    from graphfill.graph.partitioned.graph import PartitionedResult

Scheduler = Annotated[
    str | None,
    typer.Option(
        metavar="ADDRESS|local",
        help="Run on a Dask cluster. Parquet input then stays on the workers, and a Parquet OUT is a folder.",
        rich_help_panel=RUNNING_PANEL,
    ),
]
LOCAL_WORKERS = 2


@contextmanager
def connected(model: Any, scheduler: str | None) -> Iterator[None]:
    """Give `model` a client of the scheduler, if there is one."""
    if scheduler is None:
        yield
        return
    if "client" not in model.get_params():
        raise InputError(
            f"{type(model).__name__} runs on one machine. Drop --scheduler, or use --method auto."
        )
    require_extra("distributed", "distributed", "--scheduler")
    from graphfill.compute.dask.workers import local_client, remote_client
    from graphfill.compute.threads import thread_count

    connection: Any
    if scheduler == "local":
        connection = local_client(LOCAL_WORKERS, threads=max(1, thread_count(model.n_jobs) // LOCAL_WORKERS))
    else:
        connection = remote_client(scheduler)
    with connection as client:
        model.set_params(client=client)
        try:
            yield
        finally:
            model.set_params(client=None)


def stays_partitioned(source: Source, scheduler: str | None) -> bool:
    """Workers read an edge list and node tables in Parquet themselves. All else is read here and sent."""
    if scheduler is None:
        return False
    from graphfill.io.formats import is_parquet_table

    if "://" in source.graph or not is_parquet_table(source.paths[0].expanduser()):
        return False
    from graphfill.io.partitioned.reading import obstacle_to

    obstacle = obstacle_to(source.graph, source.nodes, source.options)
    if obstacle is not None:
        say(f"Note: {obstacle} So the graph is read here, and then sent to the workers.")
    return obstacle is None


def run_partitioned(
    source: Source,
    model: Any,
    scheduler: str | None,
    output: Path | None,
    other_flags: Mapping[str, Any],
    **fit_arguments: Any,
) -> None:
    """Read, fit and write without gathering the graph. None of `other_flags` can be served that way."""
    for flag, value in other_flags.items():
        if value is not None:
            raise InputError(f"{flag} needs the graph on one machine. Drop it, or drop --scheduler.")
    write = _writer(output, source.paths)
    with connected(model, scheduler):
        graph = _read_on_workers(source, model.client)
        say(graph.summary())
        node_table, _ = graph.tabular()
        if node_table.parts and not _is_folder(output):
            raise InputError("Each node type gets a table of its own. Name a folder for them with -o.")
        is_imputer = hasattr(model, "transform")
        write(_filled(model, graph) if is_imputer else _clustered(model, graph, fit_arguments))


def _read_on_workers(source: Source, client: Any) -> Any:
    from graphfill.ingest.options import TableOptions
    from graphfill.io.partitioned import read_partitioned

    options = {name: value for name, value in source.options.items() if name in TableOptions.__annotations__}
    return read_partitioned(source.graph, source.nodes, client=client, **options)


def _filled(model: Any, graph: Any) -> "PartitionedResult":
    if not graph.n_columns:
        raise InputError("There is nothing to learn from: no node has a known attribute. Pass --nodes.")
    fit(model, graph)
    return model.transform(graph)


def _clustered(model: Any, graph: Any, fit_arguments: Mapping[str, Any]) -> "PartitionedResult":
    fit(model, graph, **fit_arguments)
    tables = graph.assignments(model.assign())
    if model.node_type is None or not isinstance(tables, dict):
        return tables
    return {name: table for name, table in tables.items() if name.casefold() == model.node_type.casefold()}


def _writer(output: Path | None, inputs: list[Path]) -> "Callable[[PartitionedResult], None]":
    """Workers write Parquet. Delimited text passes through this process, a partition at a time."""
    from graphfill.io.partitioned.writing import is_our_part, write_partitioned
    from graphfill.utils.atomic import check_folder

    if output is None or not _is_folder(output):
        destination = Destination(output, inputs)
        if not destination.is_delimited:
            raise InputError(
                f"A partitioned graph's result is written as Parquet, CSV or TSV, not as {output}."
            )
        return lambda table: destination.write(None, table)
    check_folder(output, inputs, is_our_part)

    def write(table: "PartitionedResult") -> None:
        write_partitioned(table, output)
        say(f"Wrote Parquet files in {output}")

    return write


def _is_folder(output: Path | None) -> bool:
    if output is None or str(output) in ("-", "/dev/stdout"):
        return False
    return output.suffix in ("", ".parquet") or output.is_dir()
