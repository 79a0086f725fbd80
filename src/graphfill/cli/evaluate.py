"""`graphfill evaluate`."""

import json
from typing import Annotated, Any

import typer

from graphfill.cli.methods import EPOCHS_MISPLACED, cluster_count, configured
from graphfill.cli.options import Running, Source
from graphfill.cli.output import printable
from graphfill.errors import InputError


def evaluate(
    source: Source,
    running: Running,
    labels: Annotated[
        str | None,
        typer.Option(metavar="COLUMN", help="Score clusterings against this column. No method sees it."),
    ] = None,
    method: Annotated[
        list[str] | None,
        typer.Option(
            metavar="NAME",
            help="auto, amgc, edges, kmeans, saga, trees or a baseline imputer. Repeatable.",
        ),
    ] = None,
    only: Annotated[
        list[str] | None,
        typer.Option(
            metavar="COLUMN", help="Hide and score this column alone; the others inform. Repeatable."
        ),
    ] = None,
    clusters: Annotated[
        str | None,
        typer.Option(
            "-k", "--clusters", metavar="N", help="A number or auto. Default: as many as the labels have."
        ),
    ] = None,
    hide: Annotated[float, typer.Option(metavar="SHARE", help="The share of known values to hide.")] = 0.2,
    by: Annotated[
        str, typer.Option(metavar="auto|rows|cells", help="What to hide. auto imitates the graph's own gaps.")
    ] = "auto",
    repeats: Annotated[
        int, typer.Option("--repeats", "--runs", metavar="N", min=1, help="Runs of each method.")
    ] = 3,
    as_json: Annotated[bool, typer.Option("--json", help="Print every score as JSON.")] = False,
) -> None:
    """Compare methods on your own graph: hide known values, then print scores and times side by side."""
    from graphfill import evaluation
    from graphfill.evaluation.holdout.methods import named_methods

    names = [name.strip() for given in method or () for name in given.split(",")]
    if running.epochs is not None and not {"amgc", "saga"} & set(names):
        raise InputError(EPOCHS_MISPLACED)
    # Checks the names and flags before the graph is read, and gives PyTorch its threads.
    for name in names or ["auto"]:
        for _, model in named_methods(name):
            if name != "kmeans":
                configured(model, running.device, running.jobs)
    options: dict[str, Any] = {"n_clusters": clusters and cluster_count(clusters), "hide": hide, "by": by}
    parameters = {"device": running.device, "n_jobs": running.jobs, "epochs": running.epochs}
    result = evaluation.evaluate(
        source.read(),
        names or None,
        labels=labels,
        columns=only,
        repeats=repeats,
        seed=running.seed,
        parameters={name: value for name, value in parameters.items() if value is not None},
        **options,
    )
    if as_json:
        tables = {"summary": result.summary(), "scores": result.scores}
        records = {name: json.loads(table.to_json(orient="records")) for name, table in tables.items()}
        print(json.dumps({"settings": result.settings, **records}, indent=2))
    else:
        print(printable(str(result)))
