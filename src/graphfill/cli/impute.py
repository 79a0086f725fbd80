"""`graphfill impute`."""

from typing import Annotated

import typer

from graphfill.cli.distributed import Scheduler, connected, run_partitioned, stays_partitioned
from graphfill.cli.fill_flags import FillFlags
from graphfill.cli.fill_output import FillOutput
from graphfill.cli.methods import make_imputer
from graphfill.cli.options import Output, RunFlags, Source
from graphfill.cli.side_files import SideFiles


def impute(
    source: Source,
    fill_flags: FillFlags,
    run_flags: RunFlags,
    side_files: SideFiles,
    *,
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
    scheduler: Scheduler = None,
) -> None:
    """Fill the gaps that a check can vouch for.

    Writes the tables, known cells unchanged; a matrix may be .npy.
    """
    model = fill_flags.applied_to(make_imputer(method, run_flags), only)
    if stays_partitioned(source, scheduler):
        run_partitioned(source, model, scheduler, output, fill_flags.output_flags | side_files.flags)
        return
    files = FillOutput(fill_flags, output, source.paths)
    side_files.check(files.paths)
    graph = source.read()
    files.check(graph)
    with connected(model, scheduler):
        fills = files.write(model.fit(graph), graph)
    side_files.write(model, graph, source, fills)
