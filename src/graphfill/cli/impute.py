"""`graphfill impute`."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from graphfill.cli.distributed import Scheduler, connected, run_partitioned, stays_partitioned
from graphfill.cli.keeping import Keeping
from graphfill.cli.methods import fit, make_imputer
from graphfill.cli.options import Output, Running, Source
from graphfill.cli.output import Destination
from graphfill.errors import InputError

if TYPE_CHECKING:
    import pandas as pd

    from graphfill.graph import Graph

TopK = Annotated[
    int | None,
    typer.Option(
        metavar="K", min=1, help="For wide attributes: write only each node's K highest, a row each."
    ),
]
TrustFile = Annotated[
    Path | None,
    typer.Option(
        "--trust",
        metavar="FILE",
        help="Also write which cells were filled, with an interval or a probability for each.",
    ),
]


def impute(
    source: Source,
    running: Running,
    keeping: Keeping,
    method: Annotated[
        str,
        typer.Option(
            metavar="NAME",
            help="auto, saga, or a baseline: mean, neighbours, propagation, pcfi, arb or diffusion.",
        ),
    ] = "auto",
    output: Output = None,
    top_k: TopK = None,
    trust: TrustFile = None,
    scheduler: Scheduler = None,
) -> None:
    """Fill the gaps. Writes the node table, known cells unchanged; for a matrix OUT may be .npy or .npz."""
    model = make_imputer(method, running)
    if stays_partitioned(source, scheduler):
        return run_partitioned(
            source, model, scheduler, output, {"--top-k": top_k, "--trust": trust, **keeping.flags}
        )
    destination = Destination(output, source.paths, extra=(".npy", ".npz"))
    figures = None if trust is None else Destination(trust, [*source.paths, output])
    keeping.check([*source.paths, output, trust])
    graph = source.read()
    check_fill(destination, graph, top_k)
    with connected(model, scheduler):
        fit(model, graph)
        write_fills(destination, figures, model, graph, top_k)
    keeping.write(model, graph, source)


def check_fill(destination: Destination, graph: "Graph", top_k: int | None) -> None:
    """Refuse, before the fit, a result that cannot be made or does not suit its file."""
    from graphfill.io.writing import ARRAYS

    destination.check(graph)
    if not graph.has_attributes.any():
        raise InputError(
            "There is nothing to learn from: no node has a known attribute. Pass a node table with --nodes, "
            "and see how its columns are read with graphfill inspect."
        )
    mixed = graph.encoding is not None and not graph.encoding.is_wide
    if mixed and top_k is not None:
        raise InputError(
            "--top-k ranks the columns of a matrix or a wide block, but this table's columns are mixed."
        )
    if top_k is not None and (destination.is_graph or destination.format in ARRAYS):
        raise InputError("--top-k writes several rows per node, so -o must be CSV, TSV, Parquet or xlsx.")
    if mixed and destination.format in ARRAYS:
        raise InputError(
            f"A table of mixed columns cannot be written as {destination.format}. Use CSV or Parquet."
        )
    width = graph.node_table.cells.num_columns if graph.node_table else graph.n_columns + 1
    if top_k is None:
        destination.check_size(graph.n_nodes, width)
        destination.check_space(
            graph.n_nodes * width, "Pass --top-k to write each node's highest columns only."
        )
    else:
        destination.check_size(graph.n_nodes * min(top_k, graph.n_columns), 5)


def write_fills(
    destination: Destination, figures: Destination | None, model: Any, graph: "Graph", top_k: int | None
) -> None:
    """The result, and with --trust the figures per cell. They come first, since they may be refused."""
    cells = None if figures is None else _trust_figures(model, graph)
    _write_filled(destination, model, graph, top_k)
    if figures is not None and cells is not None:
        figures.write_frame(graph, cells)


def _write_filled(destination: Destination, model: Any, graph: "Graph", top_k: int | None) -> None:
    from graphfill.graph.filling import filled_blocks
    from graphfill.io.results import ranking_table
    from graphfill.io.writing import ARRAYS

    if top_k is not None:
        destination.write(graph, [ranking_table(graph, *model.top_k(graph, top_k))])
    elif graph.encoding is None or destination.format in ARRAYS:
        destination.write_matrix(graph, model.iter_rows(graph), graph.column_names)
    else:
        destination.write_filled(graph, filled_blocks(graph, model.iter_rows(graph)))


def _trust_figures(model: Any, graph: "Graph") -> "pd.DataFrame":
    """The default imputer's figures per cell. Other methods have only the mask of filled cells."""
    import pandas as pd

    if hasattr(model, "trust"):
        return model.trust(graph)
    if graph.encoding is None:
        return pd.DataFrame(~graph.known[:, graph.groups], columns=graph.column_names).add_suffix("_filled")
    gaps = {f"{field.name}_filled": graph.gaps(field) for field in graph.encoding.fields if field.filled}
    return pd.DataFrame(gaps, index=graph.ids)
