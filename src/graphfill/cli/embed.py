"""`graphfill embed`."""

from typing import Annotated

import typer

from graphfill.cli.methods import fit, make_clusterer, make_imputer
from graphfill.cli.options import ClusterCount, Output, Running, Source
from graphfill.cli.output import Destination
from graphfill.utils.parameters import check_choice


def embed(
    source: Source,
    running: Running,
    clusters: ClusterCount = "auto",
    method: Annotated[str, typer.Option(metavar="auto|amgc|saga", help="Whose embedding to write.")] = "auto",
    output: Output = None,
) -> None:
    """Give every node coordinates. Writes its id and a column per dimension; OUT may also be .npy or .npz."""
    destination = Destination(output, source.paths, extra=(".npy", ".npz"))
    check_choice("--method", method, ("auto", "amgc", "saga"))
    model = make_imputer(method, running) if method == "saga" else make_clusterer(method, clusters, running)
    graph = source.read()
    destination.check_size(graph.n_nodes, 1)
    fit(model, graph)
    names = [f"dim_{number}" for number in range(model.embedding_.shape[1])]
    destination.write_matrix(graph, [model.embedding_], names)
