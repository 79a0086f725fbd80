"""`graphfill embed`."""

from dataclasses import asdict
from typing import TYPE_CHECKING, Annotated, Any

import typer

from graphfill import registry
from graphfill.cli.methods import configured, fit, make_clusterer, make_imputer
from graphfill.cli.options import Output, RunFlags, Source
from graphfill.cli.output import Destination
from graphfill.cli.side_files import Save, SideFiles
from graphfill.errors import InputError
from graphfill.utils.parameters import check_choice

if TYPE_CHECKING:
    from graphfill.graph import Graph


def embed(
    context: typer.Context,
    source: Source,
    run_flags: RunFlags,
    *,
    dimensions: Annotated[
        int | None, typer.Option(metavar="N", help="The number of features. Default: 64.")
    ] = None,
    labels: Annotated[
        str | None,
        typer.Option(
            metavar="COLUMN",
            help="What your model will predict. A node's own value stays out of its features.",
        ),
    ] = None,
    clusters: Annotated[
        str | None,
        typer.Option("-k", "--clusters", metavar="N", help="Write a clustering's coordinates: N, or auto."),
    ] = None,
    method: Annotated[str, typer.Option(metavar="auto|amgc|saga", help="Whose embedding to write.")] = "auto",
    output: Output = None,
    save: Save = None,
) -> None:
    """Give every node features for another model. Writes its id and each one; OUT may be .npy or .npz."""
    destination = Destination(output, source.paths, extra=(".npy", ".npz"))
    side_files = SideFiles(context, save=save)
    side_files.check([*source.paths, output])
    check_choice("--method", method, ("auto", "amgc", "saga"))
    settings = {name: x for name, x in (("n_dimensions", dimensions), ("target", labels)) if x is not None}
    if method == "auto" and clusters is None:
        model = configured(registry.find(method, "embed")[0].estimator(**settings), **asdict(run_flags))
    elif settings:
        raise InputError("--dimensions and --labels are for the default embedding. Drop -k and --method.")
    elif method == "saga":
        model = make_imputer(method, run_flags)
    else:
        model = make_clusterer(method, clusters or "auto", run_flags)
    graph = source.read()
    destination.check(graph)
    destination.check_size(graph.n_nodes, 1)
    fit(model, graph)
    write_embedding(destination, graph, model.embedding_)
    side_files.write(model, graph, source)


def write_embedding(destination: Destination, graph: "Graph", embedding: Any) -> None:
    """`embedding` has the shape (n_nodes, n_dimensions)."""
    destination.write_matrix(graph, [embedding], [f"dim_{number}" for number in range(embedding.shape[1])])
