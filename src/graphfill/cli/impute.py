"""`graphfill impute`."""

import math
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from graphfill.cli.distributed import Scheduler, connected, run_partitioned, stays_partitioned
from graphfill.cli.methods import fit, make_imputer
from graphfill.cli.options import Output, RunFlags, Source
from graphfill.cli.output import Destination, output_path
from graphfill.cli.side_files import SideFiles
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
        parser=output_path,
        metavar="FILE",
        help="Also write which cells were filled, with an interval or a probability for each.",
    ),
]
MinConfidence = Annotated[
    float | None,
    typer.Option(
        metavar="P", help="Leave a category, flag or list blank if it is less likely than P to be right."
    ),
]
Draws = Annotated[
    int | None,
    typer.Option(
        metavar="N", min=1, help="Write N tables whose fills are drawn at random, for statistics and totals."
    ),
]


def impute(
    source: Source,
    run_flags: RunFlags,
    side_files: SideFiles,
    method: Annotated[
        str,
        typer.Option(
            metavar="NAME",
            help="auto, saga, or a baseline: mean, neighbours, propagation, pcfi, arb or diffusion.",
        ),
    ] = "auto",
    output: Output = None,
    only: Annotated[
        list[str] | None,
        typer.Option(metavar="COLUMN", help="Fill this column only; the others still inform. Repeatable."),
    ] = None,
    min_confidence: MinConfidence = None,
    draws: Draws = None,
    top_k: TopK = None,
    trust: TrustFile = None,
    scheduler: Scheduler = None,
) -> None:
    """Fill the gaps. Writes the node table, known cells unchanged; for a matrix OUT may be .npy or .npz."""
    model = controlled(make_imputer(method, run_flags), only, min_confidence, draws)
    if stays_partitioned(source, scheduler):
        return run_partitioned(
            source,
            model,
            scheduler,
            output,
            {"--top-k": top_k, "--trust": trust, "--draws": draws, **side_files.flags},
        )
    destination = Destination(output, source.paths, extra=(".npy", ".npz"))
    figures = None if trust is None else Destination(trust, [*source.paths, output])
    side_files.check([*source.paths, output, trust])
    graph = source.read()
    check_fill(destination, figures, graph, top_k, draws)
    with connected(model, scheduler):
        fit(model, graph)
        write_fills(destination, figures, model, graph, top_k, draws)
    side_files.write(model, graph, source)


def controlled(model: Any, only: list[str] | None, min_confidence: float | None, draws: int | None) -> Any:
    """`model` with those of the flags that were given, which only the default method has."""
    from graphfill.utils.parameters import check_number

    flags = {"--only": only or None, "--min-confidence": min_confidence, "--draws": draws}
    for flag in (flag for flag, value in flags.items() if value is not None and not _checks_itself(model)):
        raise InputError(f"{flag} needs the default method of graphfill impute, not {type(model).__name__}.")
    if min_confidence is not None:
        model.set_params(min_confidence=check_number("--min-confidence", min_confidence, most=1))
    return model.set_params(columns=only) if only else model


def _checks_itself(model: Any) -> bool:
    return "min_confidence" in model.get_params()


def check_fill(
    destination: Destination,
    figures: Destination | None,
    graph: "Graph",
    top_k: int | None,
    draws: int | None,
) -> None:
    """Refuse, before the fit, a result that cannot be made or does not suit its file."""
    from graphfill.imputation.fills import require_trust_memory
    from graphfill.io.writing import ARRAYS

    destination.check(graph)
    if figures is not None:
        figures.check(graph)
        require_trust_memory(graph)
    if not graph.has_attributes.any():
        remedy = (
            "Its columns are only carried along; graphfill inspect says why, and --kind models one."
            if graph.node_table is not None and graph.node_table.cells.num_columns > 1
            else "Pass a node table with --nodes or, if GRAPH is itself the table to fill, --no-edges."
        )
        raise InputError(f"There is nothing to learn from: no node has a known attribute. {remedy}")
    mixed = graph.encoding is not None and not graph.encoding.is_wide
    if mixed and top_k is not None:
        raise InputError(
            "--top-k ranks the columns of a matrix or a wide block, but this table's columns are mixed."
        )
    if top_k is not None and (destination.is_graph or destination.format in ARRAYS):
        raise InputError("--top-k writes several rows per node, so -o must be CSV, TSV, Parquet or xlsx.")
    if draws is not None and top_k is not None:
        raise InputError("--top-k ranks expected values, and --draws writes random ones. Choose one.")
    if draws is not None and (destination.is_graph or destination.format in ARRAYS):
        raise InputError("--draws writes several rows per node, so -o must be CSV, TSV, Parquet or xlsx.")
    if mixed and destination.format in ARRAYS:
        raise InputError(
            f"A table of mixed columns cannot be written as {destination.format}. Use CSV or Parquet."
        )
    width = graph.node_table.cells.num_columns if graph.node_table else graph.n_columns + 1
    if top_k is None:
        destination.check_size(n_rows := graph.n_nodes * (draws or 1), width + bool(draws))
        destination.check_space(n_rows * width, "Pass --top-k to write each node's highest columns only.")
    else:
        destination.check_size(graph.n_nodes * min(top_k, graph.n_columns), 5)


def write_fills(
    destination: Destination,
    figures: Destination | None,
    model: Any,
    graph: "Graph",
    top_k: int | None,
    draws: int | None,
) -> None:
    """The result, and with --trust the figures per cell. They come first, since they may be refused."""
    from graphfill.graph.filling import own_columns
    from graphfill.io.results import ranking_table
    from graphfill.io.writing import ARRAYS

    fills = model.fill(graph) if _checks_itself(model) and (figures or draws) else None
    cells = None if figures is None else _gap_masks(graph) if fills is None else fills.trust()
    if top_k is not None:
        destination.write(graph, [ranking_table(graph, *model.top_k(graph, top_k))])
    elif fills is not None and draws is not None:
        destination.write_draws(graph, fills.draw_tables(draws) if graph.encoding else fills.draw_rows(draws))
    elif graph.encoding is None or destination.format in ARRAYS:
        rows = fills.rows() if fills else model.iter_rows(graph)
        destination.write_matrix(graph, own_columns(graph, rows, math.nan), graph.column_names)
    else:
        destination.write_filled(graph, fills.tables() if fills else model.iter_tables(graph))
    if figures is not None and cells is not None:
        figures.write_frame(graph, cells)


def _gap_masks(graph: "Graph") -> "pd.DataFrame":
    """All that a method which does not check itself can say of each cell."""
    import pandas as pd

    if graph.encoding is None:
        return pd.DataFrame(~graph.known[:, graph.groups], columns=graph.column_names).add_suffix("_filled")
    gaps = {f"{field.name}_filled": graph.gaps(field) for field in graph.encoding.fields if field.filled}
    return pd.DataFrame(gaps, index=graph.ids)[~graph.auxiliary]
