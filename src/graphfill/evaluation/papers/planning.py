"""Turn a request for an experiment into the list of its runs."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from functools import cache
from typing import Any, NamedTuple

import numpy as np

from graphfill.datasets.public import UnavailableError, load
from graphfill.errors import InputError
from graphfill.evaluation.papers.experiments import EXPERIMENTS, Variant
from graphfill.evaluation.papers.methods import (
    PRESETS,
    FillThenCluster,
    estimators,
    is_clusterer,
    with_settings,
)
from graphfill.evaluation.papers.runs import Run
from graphfill.graph import Graph

FIRST_MASK = 72


class Request(NamedTuple):
    """The arguments of `benchmark` that decide which runs are made."""

    experiment: str
    datasets: Mapping[str, Graph | None]
    """Each graph by its name; None for one that `datasets.load` has."""
    methods: Sequence[Any]
    runs: int
    settings: dict[str, Any]
    same_mask: bool
    coarse: bool


class Trial(NamedTuple):
    """A run, how it is scored, and its place in the table."""

    run: Run
    task: str
    method: str
    variant: Variant
    number: int


def plan(request: Request, log: Callable[[str], None]) -> list[Trial]:
    """Every run of the request. Bad names and missing graphs come to light here, before any work."""
    entries = list(_entries(request))
    _check(request, [estimator for _, estimator, _ in entries])

    @cache
    def graph_called(name: str) -> Graph | None:
        try:
            return request.datasets.get(name) or load(name)
        except UnavailableError as error:
            if request.datasets:
                raise
            log(f"{name} is left unmeasured. {error}")
            return None

    trials = [
        trial
        for method, estimator, task in entries
        for dataset in dict.fromkeys(request.datasets or EXPERIMENTS[request.experiment].datasets[task])
        if (graph := graph_called(dataset)) is not None
        for trial in _trials(request, method, estimator, task, dataset, graph)
    ]
    if not trials:
        raise InputError("None of the experiment's graphs could be had. Name one with --dataset.")
    return trials


def _entries(request: Request) -> Iterator[tuple[str, Any, str]]:
    """Each method's label, estimator and task."""
    if request.experiment not in EXPERIMENTS:
        raise InputError(
            f"There is no experiment called {request.experiment!r}. Choose from {', '.join(EXPERIMENTS)}."
        )
    experiment = EXPERIMENTS[request.experiment]
    tasks = list(experiment.datasets)
    for method in request.methods or experiment.methods:
        label = method if isinstance(method, str) else " ".join(repr(method).split())
        fitting = [
            estimator
            for estimator in estimators(method)
            if ("clustering" in tasks or not is_clusterer(estimator)) and experiment.variants(estimator, True)
        ]
        if not fitting:
            raise InputError(f"{label} has no part in the {request.experiment} experiment. Change --method.")
        for estimator in fitting[: 1 if request.experiment in ("clustering", "embedding") else None]:
            yield label, estimator, "clustering" if is_clusterer(estimator) else tasks[-1]


def _check(request: Request, entered: list[Any]) -> None:
    if request.runs < 1:
        raise InputError(f"--runs must be at least 1, not {request.runs}.")
    for name in request.settings:
        if not any(name in estimator.get_params() for estimator in entered):
            raise InputError(f"None of the chosen methods has a parameter called {name!r} (--set).")


def _trials(
    request: Request, method: str, estimator: Any, task: str, dataset: str, graph: Graph
) -> Iterator[Trial]:
    estimator = with_settings(estimator, PRESETS.get((method, dataset), {}) | request.settings)
    for variant in EXPERIMENTS[request.experiment].variants(estimator, request.coarse):
        scored, model = variant.task or task, with_settings(estimator, dict(variant.settings))
        if scored != "profiling" and graph.labels is None:
            raise InputError(f"{dataset} has no labels, which {scored} is scored against. Set its `labels`.")
        if scored != "clustering" and graph.encoding is not None:
            raise InputError(
                f"{dataset} has a table, and {scored} is for a matrix. Use `evaluate` for a table."
            )
        if scored == "clustering":
            model = model if is_clusterer(model) else FillThenCluster(imputer=model)
            model = with_settings(model, {"n_clusters": len(np.unique(np.asarray(graph.labels)))})
        label = f"{method} + k-means" if isinstance(model, FillThenCluster) else method
        for number in range(request.runs):
            mask_seed = FIRST_MASK + (0 if request.same_mask else number)
            run = Run(
                with_settings(model, {"random_state": number}), dataset, graph, mask_seed, variant.missing
            )
            yield Trial(run, scored, label, variant, number)
