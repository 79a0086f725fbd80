"""Turn a request for an experiment into the list of its runs."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np

from graphfill.datasets.public import UnavailableError, load
from graphfill.errors import InputError
from graphfill.evaluation.methods import FillThenCluster, estimators, is_clusterer, with_settings
from graphfill.evaluation.papers.experiments import AUTHORS_SETTINGS, EXPERIMENTS, Variant
from graphfill.evaluation.papers.runs import MaskedRun
from graphfill.graph import Graph

FIRST_MASK_SEED = 72


class BenchmarkRequest(NamedTuple):
    """The arguments of `benchmark` that decide which runs are made."""

    experiment: str
    datasets: Mapping[str, Graph | None]
    """Each graph by its name; None for one that `datasets.load` has."""
    methods: Sequence[Any]
    runs: int
    settings: dict[str, Any]
    same_mask: bool
    coarse: bool


class PlannedRun(NamedTuple):
    """A run, how it is scored, and its place in the table."""

    run: MaskedRun
    task: str
    method: str
    variant: Variant
    number: int


class _EnteredMethod(NamedTuple):
    label: str
    estimator: Any
    task: str


def plan(request: BenchmarkRequest, log: Callable[[str], None]) -> list[PlannedRun]:
    """Every run of the request. Bad names and missing graphs come to light here, before any work."""
    if request.experiment not in EXPERIMENTS:
        raise InputError(
            f"There is no experiment called {request.experiment!r}. Choose from {', '.join(EXPERIMENTS)}."
        )
    experiment = EXPERIMENTS[request.experiment]
    entered = [entry for method in request.methods or experiment.methods for entry in _enter(request, method)]
    _check_settings(request, entered)

    graphs: dict[str, Graph | None] = {}
    planned: list[PlannedRun] = []
    for method in entered:
        for dataset in request.datasets or experiment.datasets[method.task]:
            if dataset not in graphs:
                graphs[dataset] = _graph_called(dataset, request, log)
            graph = graphs[dataset]
            if graph is not None:
                planned += _runs(request, method, dataset, graph)
    if not planned:
        raise InputError("None of the experiment's graphs could be had. Name one with --dataset.")
    return planned


def _enter(request: BenchmarkRequest, method: Any) -> list[_EnteredMethod]:
    """The estimators that a name or an estimator brings to this experiment."""
    experiment = EXPERIMENTS[request.experiment]
    tasks = list(experiment.datasets)
    label = method if isinstance(method, str) else " ".join(repr(method).split())
    entered = []
    for estimator in estimators(method):
        task = "clustering" if is_clusterer(estimator) else tasks[-1]
        if task in tasks and experiment.variants(estimator, True):
            entered.append(_EnteredMethod(label, estimator, task))
    if not entered:
        raise InputError(f"{label} has no part in the {request.experiment} experiment. Change --method.")
    if request.experiment in ("clustering", "embedding"):
        return entered[:1]  # There "auto" stands for the Clusterer alone.
    return entered


def _check_settings(request: BenchmarkRequest, entered: list[_EnteredMethod]) -> None:
    if request.runs < 1:
        raise InputError(f"--runs must be at least 1, not {request.runs}.")
    for name in request.settings:
        if not any(name in method.estimator.get_params() for method in entered):
            raise InputError(f"None of the chosen methods has a parameter called {name!r} (--set).")


def _graph_called(name: str, request: BenchmarkRequest, log: Callable[[str], None]) -> Graph | None:
    """None for a graph that cannot be had, unless the user asked for it."""
    try:
        return request.datasets.get(name) or load(name)
    except UnavailableError as error:
        if request.datasets:
            raise
        log(f"{name} is left unmeasured. {error}")
        return None


def _runs(
    request: BenchmarkRequest, method: _EnteredMethod, dataset: str, graph: Graph
) -> Iterator[PlannedRun]:
    """The runs of every variant of one method on one graph."""
    settings = AUTHORS_SETTINGS.get((method.label, dataset), {}) | request.settings
    estimator = with_settings(method.estimator, settings)
    for variant in EXPERIMENTS[request.experiment].variants(estimator, request.coarse):
        task = variant.task or method.task
        _check_graph(graph, dataset, task)
        model = with_settings(estimator, dict(variant.settings))
        if task == "clustering":
            if not is_clusterer(model):
                model = FillThenCluster(imputer=model)
            model = with_settings(model, {"n_clusters": len(np.unique(np.asarray(graph.labels)))})
        label = f"{method.label} + k-means" if isinstance(model, FillThenCluster) else method.label
        for number in range(request.runs):
            run = MaskedRun(
                estimator=with_settings(model, {"random_state": number}),
                dataset=dataset,
                graph=graph,
                mask_seed=FIRST_MASK_SEED if request.same_mask else FIRST_MASK_SEED + number,
                missing=variant.missing,
            )
            yield PlannedRun(run=run, task=task, method=label, variant=variant, number=number)


def _check_graph(graph: Graph, dataset: str, task: str) -> None:
    if task != "profiling" and graph.labels is None:
        raise InputError(f"{dataset} has no labels, which {task} is scored against. Set its `labels`.")
    if task != "clustering" and graph.encoding is not None:
        raise InputError(f"{dataset} has a table, and {task} is for a matrix. Use `evaluate` for a table.")
