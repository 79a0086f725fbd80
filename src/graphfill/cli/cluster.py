"""`graphfill cluster`."""

from typing import TYPE_CHECKING, Annotated, Any

import typer

from graphfill.cli.distributed import Scheduler, connected, run_partitioned, stays_partitioned
from graphfill.cli.keeping import Keeping
from graphfill.cli.methods import fit, make_clusterer
from graphfill.cli.options import ClusterCount, Output, Running, Source
from graphfill.cli.output import Destination

if TYPE_CHECKING:
    from graphfill.graph import Graph


def cluster(
    source: Source,
    running: Running,
    keeping: Keeping,
    clusters: ClusterCount = "auto",
    method: Annotated[str, typer.Option(metavar="auto|amgc", help="The clustering method.")] = "auto",
    output: Output = None,
    scheduler: Scheduler = None,
) -> None:
    """Group the nodes. Writes each node's id, cluster, confidence and evidence."""
    model = make_clusterer(method, clusters, running)
    if stays_partitioned(source, scheduler):
        return run_partitioned(source, model, scheduler, output, keeping.flags)
    destination = Destination(output, source.paths)
    keeping.check([*source.paths, output])
    graph = source.read()
    destination.check_size(graph.n_nodes, 4)
    with connected(model, scheduler):
        fit(model, graph)
    write_clusters(destination, graph, model.probabilities_)
    keeping.write(model, graph, source)


def write_clusters(destination: Destination, graph: "Graph", probabilities: Any) -> None:
    from graphfill.estimators.clusterer import assignments

    destination.write_frame(graph, assignments(graph, probabilities))
