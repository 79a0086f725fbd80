"""`graphfill evaluate`."""

import json
from typing import TYPE_CHECKING, Annotated

import typer

from graphfill.cli.methods import EPOCHS_MISPLACED, cluster_count, configured
from graphfill.cli.options import RunFlags, Source
from graphfill.cli.output import printable
from graphfill.errors import InputError

if TYPE_CHECKING:
    from graphfill.evaluation.holdout.runner import Evaluation


def evaluate(
    source: Source,
    run_flags: RunFlags,
    *,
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

    names = [name.strip() for given in method or () for name in given.split(",")]
    _check_methods(names or ["auto"], run_flags)
    n_clusters = None if clusters is None else cluster_count(clusters)
    parameters = {"device": run_flags.device, "n_jobs": run_flags.jobs, "epochs": run_flags.epochs}
    result = evaluation.evaluate(
        source.read(),
        names or None,
        labels=labels,
        columns=only,
        n_clusters=n_clusters,
        hide=hide,
        by=by,  # type: ignore[arg-type]
        repeats=repeats,
        seed=run_flags.seed,
        parameters={name: value for name, value in parameters.items() if value is not None},
    )
    print(_as_json(result) if as_json else printable(str(result)))


def _check_methods(names: list[str], run_flags: RunFlags) -> None:
    """Refuse bad names and flags before the graph is read. This also gives PyTorch its threads."""
    from graphfill.evaluation.holdout.methods import named_methods

    if run_flags.epochs is not None and "amgc" not in names and "saga" not in names:
        raise InputError(EPOCHS_MISPLACED)
    for name in names:
        if name == "kmeans":  # It takes none of the flags.
            continue
        for entrant in named_methods(name):
            configured(entrant.estimator, device=run_flags.device, jobs=run_flags.jobs)


def _as_json(result: "Evaluation") -> str:
    content = {
        "settings": result.settings,
        # pandas writes NaN as null.
        "summary": json.loads(result.summary().to_json(orient="records")),
        "scores": json.loads(result.scores.to_json(orient="records")),
    }
    return json.dumps(content, indent=2)
