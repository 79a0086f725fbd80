"""Run one of the papers' experiments, for our methods or anyone's."""

from collections.abc import Callable, Mapping, Sequence
from pathlib import Path
from typing import Any

import pandas as pd

from graphfill.errors import InputError
from graphfill.evaluation.papers.planning import BenchmarkRequest, PlannedRun, plan
from graphfill.evaluation.papers.results import summarise
from graphfill.evaluation.papers.runs import RunStore
from graphfill.graph import Graph
from graphfill.utils.atomic import replacing


def benchmark(
    experiment: str,
    *,
    datasets: Sequence[str | Graph] | Mapping[str, Graph] = (),
    methods: Sequence[Any] = (),
    runs: int = 5,
    output: str | Path = "benchmark-results",
    settings: Mapping[str, Any] | None = None,
    same_mask: bool = False,
    coarse: bool = False,
    log: Callable[[str], None] = lambda message: None,
) -> pd.DataFrame:
    """Run an experiment, write its tables and plot, and return its summary.

    Every finished run is kept under `output`, so a second call resumes, and experiments share runs.
    A run is made again once its code has changed, and always if that code is in no module, as in a notebook.

    Parameters
    ----------
    experiment : str
        clustering, profiling, classification, ablation, missing-rate, sensitivity or embedding.
    datasets : names for `datasets.load`, your own graphs, or a dict of those by name
        By default the paper's graphs, less those that cannot be had. A graph's classes are its `labels`.
    methods : names or unfitted estimators; by default all of ours that take part
        An estimator needs `get_params`, and `fit_predict(graph)` or `fit_transform(graph)`. Its
        `n_clusters` and `random_state` are set for it, if it has them.
    runs : int
        Run i has the mask of seed 72 + i and the model seed i.
    output : folder for EXPERIMENT.csv, EXPERIMENT-runs.csv, EXPERIMENT.png and the kept runs
    settings : parameters for each method that has them, such as ``{"epochs": 200}``
    same_mask : give every run the mask of seed 72
    coarse : sweep only both ends and the usual value
    log : called with a line of text before each run

    Returns
    -------
    DataFrame
        A row per graph, method, variant and metric, with `mean`, `spread` (the standard deviation),
        `published`, `runs`, `unconverged` and the mean `epochs` and CPU `seconds` of a fit.
    """
    from graphfill.evaluation.papers import plots

    request = BenchmarkRequest(
        experiment=experiment,
        datasets=_named(datasets),
        methods=_listed(methods),
        runs=runs,
        settings=dict(settings or {}),
        same_mask=same_mask,
        coarse=coarse,
    )
    trials = plan(request, log)
    folder = Path(output)
    try:
        store = RunStore(folder / "runs")
    except OSError as error:
        raise InputError(
            f"Cannot write to {folder}: {error.strerror}. Choose another folder with -o."
        ) from None

    rows = []
    for position, trial in enumerate(trials, start=1):
        variant = f" {trial.variant.parameter}={trial.variant.value}" if trial.variant.parameter else ""
        log(
            f"[{position}/{len(trials)}] {trial.run.dataset}: {trial.method}{variant}, run {trial.number + 1}"
        )
        rows += _rows(trial, store.record(trial.run, trial.task))
    results = pd.DataFrame(rows)
    summary = summarise(results)

    for name, table in ((experiment, summary), (f"{experiment}-runs", results)):
        with replacing(folder / f"{name}.csv") as scratch:
            table.to_csv(scratch, index=False, float_format="%.5g")
    figure = plots.embeddings(trials, store) if experiment == "embedding" else plots.scores(summary)
    with replacing(folder / f"{experiment}.png") as scratch:
        figure.savefig(scratch, dpi=110)
    return summary


def _listed(values: Any) -> list[Any]:
    is_single = isinstance(values, str | Graph) or hasattr(values, "get_params")
    return [values] if is_single else list(values)


def _named(datasets: Any) -> dict[str, Graph | None]:
    """Each graph by its name, or None for a name that `datasets.load` is to find."""
    if not isinstance(datasets, Mapping):
        datasets = {f"graph {number}": dataset for number, dataset in enumerate(_listed(datasets), start=1)}
    named: dict[str, Graph | None] = {}
    for name, dataset in datasets.items():
        if isinstance(dataset, str):
            named[dataset] = None
        elif isinstance(dataset, Graph):
            named[str(name)] = dataset
        else:
            raise InputError(f"A dataset is a name or a graphfill.Graph, not {type(dataset).__name__}.")
    return named


def _rows(trial: PlannedRun, record: dict[str, Any]) -> list[dict[str, Any]]:
    place = {
        "task": trial.task,
        "dataset": trial.run.dataset,
        "method": trial.method,
        "parameter": trial.variant.parameter,
        "value": trial.variant.value,
        "mask_seed": trial.run.mask_seed,
        "model_seed": trial.number,
    }
    facts = {name: record[name] for name in ("converged", "epochs", "seconds")}
    return [
        place | {"metric": metric, "score": score} | facts
        for metric, score in record["scores"][trial.task].items()
    ]
