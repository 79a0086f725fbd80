"""`graphfill benchmark`: the papers' experiments."""

import json
from pathlib import Path
from typing import Annotated, Any

import typer

from graphfill.cli.output import say
from graphfill.errors import InputError


def benchmark(
    experiment: Annotated[
        str,
        typer.Argument(
            help="clustering, profiling, classification, ablation, missing-rate, sensitivity or embedding."
        ),
    ],
    *,
    dataset: Annotated[
        list[str] | None,
        typer.Option(metavar="NAME", help="A graph, such as cora; repeat for more. Default: the paper's."),
    ] = None,
    method: Annotated[
        list[str] | None,
        typer.Option(metavar="NAME", help="auto, amgc, saga or a baseline; repeat for more. Default: all."),
    ] = None,
    runs: Annotated[int, typer.Option(metavar="N", help="Runs per figure, each with its own mask.")] = 5,
    output: Annotated[
        Path, typer.Option("--output", "-o", metavar="FOLDER", help="For tables, plots and finished runs.")
    ] = Path("benchmark-results"),
    settings: Annotated[
        list[str] | None,
        typer.Option("--set", metavar="NAME=VALUE", help="A method's parameter, such as epochs=200."),
    ] = None,
    same_mask: Annotated[
        bool, typer.Option("--same-mask", help="Keep the papers' mask, and vary only the model's seed.")
    ] = False,
    coarse: Annotated[
        bool, typer.Option("--coarse", help="Sweep only both ends and the usual value.")
    ] = False,
) -> None:
    """Repeat an experiment of the AMGC and SAGA papers, and print it beside the published figures."""
    from graphfill.evaluation import benchmark as run
    from graphfill.evaluation.papers.results import as_text

    summary = run(
        experiment,
        datasets=dataset or (),
        methods=method or (),
        runs=runs,
        output=output,
        settings=dict(map(_setting, settings or ())),
        same_mask=same_mask,
        coarse=coarse,
        log=say,
    )
    print(as_text(summary))
    say(f"Wrote {experiment}.csv, {experiment}-runs.csv and {experiment}.png in {output}.")


def _setting(text: str) -> tuple[str, Any]:
    """A parameter's name and its value: a number, true, false, null or a list, and otherwise text."""
    name, equals, value = text.partition("=")
    if not equals:
        raise InputError(f"--set needs NAME=VALUE, such as epochs=200, not {text!r}.")
    try:
        return name, json.loads(value.lower())
    except ValueError:
        return name, value
