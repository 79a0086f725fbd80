"""`graphfill cluster`."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from graphfill.cli.distributed import Scheduler, connected, run_partitioned, stays_partitioned
from graphfill.cli.methods import fit, make_clusterer
from graphfill.cli.options import ClusterCount, Output, RunFlags, Source
from graphfill.cli.output import Destination
from graphfill.cli.side_files import SideFiles
from graphfill.errors import InputError

if TYPE_CHECKING:
    import pandas as pd

    from graphfill.evidence import Assignment
    from graphfill.graph import Graph


def cluster(
    source: Source,
    run_flags: RunFlags,
    side_files: SideFiles,
    *,
    clusters: ClusterCount = "auto",
    min_size: Annotated[
        int | None, typer.Option(metavar="N", help="The fewest nodes in a cluster, at every level.")
    ] = None,
    only: Annotated[
        str | None,
        typer.Option("--only", metavar="TYPE", help="Segment only this type of node, by what it links to."),
    ] = None,
    previous: Annotated[
        Path | None,
        typer.Option(
            metavar="FILE", help="An earlier result. Start from its clusters, and keep their numbers."
        ),
    ] = None,
    method: Annotated[str, typer.Option(metavar="auto|amgc", help="The clustering method.")] = "auto",
    output: Output = None,
    scheduler: Scheduler = None,
) -> None:
    """Group the nodes. Writes each node's id, cluster, confidence and evidence, and every level."""
    model = make_clusterer(method, clusters, run_flags)
    if (min_size, only, previous) != (None, None, None):
        if "min_size" not in model.get_params():
            raise InputError("--min-size, --only and --previous apply only to --method auto.")
        model.set_params(min_size=1 if min_size is None else min_size, node_type=only)
    fit_arguments = {} if previous is None else {"previous": read_previous(previous)}
    if stays_partitioned(source, scheduler):
        return run_partitioned(source, model, scheduler, output, side_files.flags, **fit_arguments)
    destination = Destination(output, source.paths)
    side_files.check([*source.paths, output])
    graph = source.read()
    destination.check_size(graph.n_nodes, 4)
    with connected(model, scheduler):
        fit(model, graph, **fit_arguments)
    write_clusters(destination, graph, model, model.assign())
    side_files.write(model, graph, source)


def read_previous(path: Path) -> "pd.Series":
    """The column `cluster` of an earlier result, by id, and by type or table if there are several."""
    import pandas as pd

    from graphfill.io.files import existing
    from graphfill.io.formats import ReadRequest, read_tables

    found = {}
    for name, table in read_tables(ReadRequest(existing(path), {}, role="nodes")).items():
        names = table.cells.column_names
        if "cluster" in names[1:]:
            keys = names[:2] if names[0] == "type" and names[1] != "cluster" else names[:1]
            frame = table.cells.select([*keys, "cluster"]).to_pandas()
            found[name] = frame.set_index(keys)["cluster"].replace("", None)
    if not found:
        raise InputError(
            f"{path} (--previous) must have the ids in its first column, and a column 'cluster'."
        )
    return pd.concat(found) if len(found) > 1 else found.popitem()[1]


def write_clusters(destination: Destination, graph: "Graph", model: Any, found: "Assignment") -> None:
    from graphfill.estimators.clusterer import assignments
    from graphfill.io.results import has_several_tables

    frame = assignments(graph, found)
    chosen = found.labels >= 0
    if getattr(model, "node_type", None) is not None and has_several_tables(graph):
        return destination.write_frame(graph, {graph.node_types[chosen.argmax()]: frame[chosen]})
    if not chosen.all():
        # In one stacked table, the rows of the other types stay blank.
        frame = frame.astype(dict.fromkeys(frame.select_dtypes("integer"), "Int64"))
        frame.loc[~chosen] = None
    destination.write_frame(graph, frame)
